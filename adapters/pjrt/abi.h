/* The part of the PJRT C ABI, version 0.112, that this plugin implements. Every function takes one
 * argument struct. Functions whose structs have the same layout share one declaration here, and
 * functions.def says which. */
#pragma once

#include <stddef.h>
#include <stdint.h>

constexpr int PJRT_MAJOR_VERSION = 0;
constexpr int PJRT_MINOR_VERSION = 112;
constexpr int PJRT_SLOT_COUNT = 138;

enum pjrt_error_code : int32_t {
    PJRT_CANCELLED = 1,
    PJRT_INVALID_ARGUMENT = 3,
    PJRT_RESOURCE_EXHAUSTED = 8,
    PJRT_UNIMPLEMENTED = 12,
    PJRT_INTERNAL = 13,
};

struct pjrt_error;
struct pjrt_event;
struct pjrt_client;
struct pjrt_device;
struct pjrt_memory;
struct pjrt_buffer;
struct pjrt_executable;

/* The start of every struct. `struct_size` ends at the last field that the caller knows. */
struct pjrt_header {
    size_t struct_size;
    const void *extensions;
};

/* Returns null on success. */
typedef struct pjrt_error *pjrt_function(void *arguments);

enum pjrt_extension_type : int32_t { PJRT_EXTENSION_LAYOUTS = 4, PJRT_EXTENSION_SHARDINGS = 19 };

/* The functions of an extension follow this header. */
struct pjrt_extension {
    size_t struct_size;
    enum pjrt_extension_type type;
    const struct pjrt_extension *next;
};

struct pjrt_api {
    struct pjrt_header header;
    struct {
        struct pjrt_header header;
        int32_t major, minor;
    } version;
    pjrt_function *slots[PJRT_SLOT_COUNT];
};

[[gnu::visibility("default")]] const struct pjrt_api *GetPjrtApi();

enum pjrt_value_type : int32_t { PJRT_VALUE_INT64_LIST = 2, PJRT_VALUE_FLOAT = 3 };

struct pjrt_named_value {
    struct pjrt_header header;
    const char *name;
    size_t name_size;
    enum pjrt_value_type type;
    union {
        const int64_t *int64_list;
        float float_value;
    };
    size_t value_size;
};

struct pjrt_program {
    struct pjrt_header header;
    char *code;
    size_t code_size;
    const char *format;
    size_t format_size;
};

struct pjrt_memory_layout {
    struct pjrt_header header;
    union {
        struct {
            struct pjrt_header header;
            const int64_t *minor_to_major;
            size_t rank;
            const void *tile_dims, *tile_dim_sizes;
            size_t tile_count;
        } tiled;
        struct {
            struct pjrt_header header;
            const int64_t *byte_strides;
            size_t rank;
        } strided;
    };
    enum : int32_t { PJRT_LAYOUT_TILED, PJRT_LAYOUT_STRIDED } type;
};

/* The leading fields of PJRT_ExecuteOptions. */
struct pjrt_execute_options {
    struct pjrt_header header;
    const void *send_callbacks, *receive_callbacks;
    size_t send_count, receive_count;
    int32_t launch_id;
    const int64_t *non_donatable_indices;
    size_t non_donatable_count;
};

/* ---- Argument structs that several functions share ---- */

/* The object that a function applies to. */
union pjrt_object {
    struct pjrt_error *error;
    struct pjrt_client *client;
    struct pjrt_device *device; /* also its description */
    struct pjrt_memory *memory;
    struct pjrt_buffer *buffer;
    struct pjrt_executable *executable; /* loaded or not */
    const char *layout;
};

struct pjrt_empty_args {
    struct pjrt_header header;
};

struct pjrt_object_args {
    struct pjrt_header header;
    union pjrt_object self;
};

struct pjrt_bool_args {
    struct pjrt_header header;
    union pjrt_object self;
    bool value;
};

struct pjrt_int_args {
    struct pjrt_header header;
    union pjrt_object self;
    int32_t value;
};

struct pjrt_size_args {
    struct pjrt_header header;
    union pjrt_object self;
    size_t value;
};

struct pjrt_pointer_args {
    struct pjrt_header header;
    union pjrt_object self;
    void *value;
};

/* For a string or an array that `self` owns. */
struct pjrt_list_args {
    struct pjrt_header header;
    union pjrt_object self;
    const void *items;
    size_t count;
};

struct pjrt_counted_list_args {
    struct pjrt_header header;
    union pjrt_object self;
    size_t count;
    const void *items;
};

/* For one string or array for each parameter or output. */
struct pjrt_lists_args {
    struct pjrt_header header;
    union pjrt_object self;
    size_t count;
    const void *items;
    const size_t *sizes;
};

/* For a list that stays valid until the caller calls `deleter(owner)`. */
struct pjrt_owned_list_args {
    struct pjrt_header header;
    union pjrt_object self;
    const void *items;
    size_t count;
    void *owner;
    void (*deleter)(void *owner);
};

struct pjrt_lookup_args {
    struct pjrt_header header;
    union pjrt_object self;
    int32_t id;
    struct pjrt_device *device;
};

struct pjrt_copy_args {
    struct pjrt_header header;
    union pjrt_object self, destination;
    struct pjrt_buffer *copy;
};

/* ---- Argument structs of single functions ---- */

struct pjrt_plugin_attributes_args {
    struct pjrt_header header;
    const struct pjrt_named_value *items;
    size_t count;
};

struct pjrt_on_ready_args {
    struct pjrt_header header;
    struct pjrt_event *event;
    void (*callback)(struct pjrt_error *error, void *context);
    void *context;
};

struct pjrt_create_client_args {
    struct pjrt_header header;
    const struct pjrt_named_value *options;
    size_t option_count;
    const void *key_value_store[4];
    struct pjrt_client *client;
};

struct pjrt_compile_args {
    struct pjrt_header header;
    struct pjrt_client *client;
    const struct pjrt_program *program;
    const uint8_t *options;
    size_t options_size;
    struct pjrt_executable *executable;
};

struct pjrt_deserialize_args {
    struct pjrt_header header;
    struct pjrt_client *client;
    const uint8_t *data;
    size_t size;
    struct pjrt_executable *executable;
    const uint8_t *options; /* if not empty, they replace the serialized ones */
    size_t options_size;
};

struct pjrt_default_assignment_args {
    struct pjrt_header header;
    struct pjrt_client *client;
    int32_t replica_count, partition_count;
    size_t capacity;
    int32_t *device_ids;
};

struct pjrt_from_host_args {
    struct pjrt_header header;
    struct pjrt_client *client;
    const void *data;
    int32_t type;
    const int64_t *dims;
    size_t rank;
    const int64_t *byte_strides;
    size_t byte_stride_count;
    int32_t semantics;
    struct pjrt_device *device;
    struct pjrt_memory *memory;
    const struct pjrt_memory_layout *device_layout;
    struct pjrt_event *done_event;
    struct pjrt_buffer *buffer;
};

struct pjrt_to_host_args {
    struct pjrt_header header;
    struct pjrt_buffer *buffer;
    const struct pjrt_memory_layout *layout;
    void *destination; /* null to query `size` */
    size_t size;
    struct pjrt_event *event;
};

struct pjrt_optional_int64 {
    int64_t value;
    bool is_set;
};

struct pjrt_memory_stats_args {
    struct pjrt_header header;
    struct pjrt_device *device;
    int64_t in_use_bytes;
    struct pjrt_optional_int64 peak_bytes, allocation_count, largest_allocation_bytes, limit_bytes,
        allocator_statistics[6];
};

struct pjrt_compiled_memory_args {
    struct pjrt_header header;
    struct pjrt_executable *executable;
    struct pjrt_memory_sizes {
        int64_t code, arguments, outputs, aliased, temporaries;
    } device, host;
    int64_t peak_bytes, total_bytes, allocated_bytes, indefinite_bytes, peak_heap_bytes;
};

struct pjrt_execute_args {
    struct pjrt_header header;
    struct pjrt_executable *executable;
    const struct pjrt_execute_options *options;
    struct pjrt_buffer *const *const *arguments; /* by device, then parameter */
    size_t device_count, argument_count;
    struct pjrt_buffer **const *outputs; /* by device, then output */
    struct pjrt_event **events;          /* by device; may be null */
    struct pjrt_device *device;          /* if set, it replaces the executable's only device */
};

struct pjrt_default_layout_args {
    struct pjrt_header header;
    union pjrt_object self;
    int32_t type;
    const int64_t *dims;
    size_t rank;
    const char *layout;
};
