/* The ABI of the Neuron runtime, libnrt.so.1, as its clients use it in runtime 2.36.
 * adapters/nrt implements it, and device/device.h calls it. docs/nrt.md has the semantics.
 *
 * A core index counts the logical cores that are visible to the process, from 0. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NRT_SONAME "libnrt.so.1"

/* X(name without the NRT_ prefix, value) */
#define NRT_STATUSES(X)                                                                            \
    X(SUCCESS, 0)                                                                                  \
    X(FAILURE, 1)                                                                                  \
    X(INVALID, 2)                                                                                  \
    X(INVALID_HANDLE, 3)                                                                           \
    X(RESOURCE, 4)                                                                                 \
    X(TIMEOUT, 5)                                                                                  \
    X(HW_ERROR, 6)                                                                                 \
    X(QUEUE_FULL, 7)                                                                               \
    X(LOAD_NOT_ENOUGH_NC, 9)                                                                       \
    X(UNSUPPORTED_NEFF_VERSION, 10)                                                                \
    X(UNINITIALIZED, 13)                                                                           \
    X(CLOSED, 14)                                                                                  \
    X(EXEC_BAD_INPUT, 1002)                                                                        \
    X(EXEC_COMPLETED_WITH_NUM_ERR, 1003)                                                           \
    X(EXEC_COMPLETED_WITH_ERR, 1004)                                                               \
    X(EXEC_OOB, 1006)

enum nrt_status : int {
#define X(name, value) NRT_##name = (value),
    NRT_STATUSES(X)
#undef X
};

static inline const char *nrt_get_status_name(enum nrt_status status)
{
    switch (status) {
#define X(name, value)                                                                             \
    case NRT_##name:                                                                               \
        return "NRT_" #name;
        NRT_STATUSES(X)
#undef X
    }
    return "unknown";
}

enum nrt_dtype : int {
    NRT_DTYPE_UNKNOWN,
    NRT_DTYPE_UINT64,
    NRT_DTYPE_INT8,
    NRT_DTYPE_UINT8,
    NRT_DTYPE_INT16,
    NRT_DTYPE_UINT16,
    NRT_DTYPE_BFLOAT16,
    NRT_DTYPE_FLOAT16,
    NRT_DTYPE_INT32,
    NRT_DTYPE_UINT32,
    NRT_DTYPE_FLOAT32,
    NRT_DTYPE_FP32R,
    NRT_DTYPE_INT64,
};

/* ---- The runtime ---- */

constexpr int NRT_FRAMEWORK_NONE = 1;
/* As a core index: the runtime chooses the core. */
constexpr int NRT_ANY_CORE = -1;

struct nrt_version {
    uint64_t major, minor, patch, maintenance;
    char detail[128], git_hash[64];
};

struct nrt_instance_info {
    uint32_t family, size;
    char arch_name[16], device_revision[8];
};

struct nrt_memory_stats {
    size_t used_bytes, limit_bytes;
};

enum nrt_status nrt_init(int framework, const char *framework_version, const char *adapter_version);
void nrt_close(void);
const char *nrt_get_status_as_str(enum nrt_status status);
enum nrt_status nrt_get_version(struct nrt_version *version, size_t size);
enum nrt_status nrt_get_instance_info(struct nrt_instance_info *info, size_t size);
enum nrt_status nrt_get_total_nc_count(uint32_t *count);
enum nrt_status nrt_get_total_vnc_count(uint32_t *count);
enum nrt_status nrt_get_visible_nc_count(uint32_t *count);
enum nrt_status nrt_get_visible_vnc_count(uint32_t *count);
enum nrt_status nrt_get_vnc_memory_stats(uint32_t core_index, struct nrt_memory_stats *stats,
                                         size_t size, size_t *written_size);
enum nrt_status nrt_debug_log_oom_report(uint32_t core_index);
enum nrt_status nrt_barrier(int32_t core_index, uint32_t rank, uint32_t rank_count);

/* ---- Tensors and tensor sets ---- */

enum nrt_placement : int { NRT_PLACEMENT_DEVICE, NRT_PLACEMENT_HOST, NRT_PLACEMENT_VIRTUAL };

struct nrt_tensor;
struct nrt_tensor_set;

enum nrt_status nrt_tensor_allocate(enum nrt_placement placement, int core_index, size_t size,
                                    const char *name, struct nrt_tensor **tensor);
enum nrt_status nrt_tensor_allocate_slice(const struct nrt_tensor *source, size_t offset,
                                          size_t size, const char *name, struct nrt_tensor **slice);
enum nrt_status nrt_tensor_allocate_empty(const char *name, struct nrt_tensor **tensor);
enum nrt_status nrt_tensor_attach_buffer(struct nrt_tensor *tensor, void *buffer, size_t size);
void nrt_tensor_free(struct nrt_tensor **tensor);
enum nrt_status nrt_tensor_read(const struct nrt_tensor *tensor, void *buffer, size_t offset,
                                size_t size);
enum nrt_status nrt_tensor_write(struct nrt_tensor *tensor, const void *buffer, size_t offset,
                                 size_t size);
enum nrt_status nrt_tensor_copy(const struct nrt_tensor *source, size_t source_offset,
                                struct nrt_tensor *destination, size_t destination_offset,
                                size_t size);
enum nrt_status nrt_tensor_memset(struct nrt_tensor *tensor, uint64_t offset, int value,
                                  size_t size);
size_t nrt_tensor_get_size(const struct nrt_tensor *tensor);
void *nrt_tensor_get_va(const struct nrt_tensor *tensor);
uint64_t nrt_tensor_get_trace_id(const struct nrt_tensor *tensor);
enum nrt_status nrt_tensor_get_lnc_index(const struct nrt_tensor *tensor, int *core_index);
void *nrt_pinned_malloc(size_t size, int flags);
enum nrt_status nrt_pinned_free(void *memory);

enum nrt_status nrt_allocate_tensor_set(struct nrt_tensor_set **set);
void nrt_destroy_tensor_set(struct nrt_tensor_set **set);
enum nrt_status nrt_add_tensor_to_tensor_set(struct nrt_tensor_set *set, const char *name,
                                             struct nrt_tensor *tensor);
enum nrt_status nrt_get_tensor_from_tensor_set(struct nrt_tensor_set *set, const char *name,
                                               struct nrt_tensor **tensor);

/* ---- Models ---- */

enum nrt_tensor_usage : int { NRT_USAGE_INPUT, NRT_USAGE_OUTPUT };

struct nrt_tensor_info {
    char name[256];
    enum nrt_tensor_usage usage;
    size_t size;
    enum nrt_dtype dtype;
    uint32_t *dimensions;
    uint32_t rank;
};
static_assert(sizeof(struct nrt_tensor_info) == 296);

struct nrt_tensor_info_array {
    uint64_t count;
    struct nrt_tensor_info items[];
};

struct nrt_model_info {
    uint32_t core_index;
};

struct nrt_model;

enum nrt_status nrt_load(const void *neff, size_t size, int32_t core_index, int32_t core_count,
                         struct nrt_model **model);
enum nrt_status nrt_load_collectives(const void *neff, size_t size, int32_t core_index,
                                     int32_t core_count, uint32_t rank, uint32_t rank_count,
                                     struct nrt_model **model);
enum nrt_status nrt_unload(struct nrt_model *model);
enum nrt_status nrt_get_model_info(const struct nrt_model *model, struct nrt_model_info *info,
                                   size_t size, size_t *written_size);
enum nrt_status nrt_get_model_nc_count(const struct nrt_model *model, uint32_t *count);
enum nrt_status nrt_get_model_tensor_info(struct nrt_model *model,
                                          struct nrt_tensor_info_array **array);
enum nrt_status nrt_free_model_tensor_info(struct nrt_tensor_info_array *array);
enum nrt_status nrt_execute(struct nrt_model *model, const struct nrt_tensor_set *inputs,
                            struct nrt_tensor_set *outputs);
enum nrt_status nrt_execute_repeat(struct nrt_model *model, const struct nrt_tensor_set *inputs,
                                   struct nrt_tensor_set *outputs, int repeat_count);

/* ---- Queues. On completion, a request stores its status in `*result`. ---- */

enum nrta_unit : int { NRTA_UNIT_TENSOR, NRTA_UNIT_COMPUTE, NRTA_UNIT_COLLECTIVES };

/* A sequence id has the id of its queue above a counter of this width. */
constexpr int NRTA_COUNTER_BITS = 48;

struct nrt_typed_tensor {
    struct nrt_tensor *tensor;
    uint64_t element_offset;
    enum nrt_dtype dtype;
};

enum nrt_status nrta_tensor_write(struct nrt_tensor *tensor, const void *buffer, uint64_t offset,
                                  uint64_t size, int core_index, int queue_index,
                                  enum nrt_status *result, uint64_t *sequence_id);
enum nrt_status nrta_tensor_read(void *buffer, struct nrt_tensor *tensor, uint64_t offset,
                                 uint64_t size, int core_index, int queue_index,
                                 enum nrt_status *result, uint64_t *sequence_id);
enum nrt_status nrta_tensor_copy(struct nrt_tensor *source, uint64_t source_offset,
                                 struct nrt_tensor *destination, uint64_t destination_offset,
                                 uint64_t size, int core_index, int queue_index,
                                 enum nrt_status *result, uint64_t *sequence_id);
enum nrt_status nrta_tensor_cast(const struct nrt_typed_tensor *source,
                                 const struct nrt_typed_tensor *destination, uint64_t element_count,
                                 int core_index, int queue_index, enum nrt_status *result,
                                 uint64_t *sequence_id);
enum nrt_status nrta_execute_schedule(struct nrt_model *model, const struct nrt_tensor_set *inputs,
                                      struct nrt_tensor_set *outputs, int queue_index,
                                      enum nrt_status *result, uint64_t *sequence_id);
enum nrt_status nrta_is_completed(uint64_t sequence_id, bool *is_completed);
/* Gets the id of the last request that the queue has completed. */
enum nrt_status nrta_get_sequence(uint32_t core_index, enum nrta_unit unit, int queue_index,
                                  uint64_t *sequence_id);
enum nrt_status nrta_event_register_xu_completion(int core_index, enum nrta_unit unit,
                                                  int queue_index, int event_fd);
enum nrt_status nrta_event_register_seq_id_completion(uint64_t sequence_id, int event_fd);

/* ---- The system trace ---- */

struct nrt_trace_config;
struct nrt_trace_fetch_options;

enum nrt_status nrt_sys_trace_config_allocate(struct nrt_trace_config **config);
void nrt_sys_trace_config_free(struct nrt_trace_config *config);
void nrt_sys_trace_config_set_capture_enabled_for_nc(struct nrt_trace_config *config,
                                                     uint32_t core_index, bool is_enabled);
enum nrt_status nrt_sys_trace_start(struct nrt_trace_config *config);
enum nrt_status nrt_sys_trace_stop(void);
enum nrt_status nrt_sys_trace_fetch_options_allocate(struct nrt_trace_fetch_options **options);
void nrt_sys_trace_fetch_options_free(struct nrt_trace_fetch_options *options);
void nrt_sys_trace_fetch_options_set_nc_idx(struct nrt_trace_fetch_options *options,
                                            uint64_t core_index);
enum nrt_status nrt_sys_trace_fetch_events(char **json, size_t *size,
                                           const struct nrt_trace_fetch_options *options);
void nrt_sys_trace_buffer_free(char *json);
