/* Compiles and executes models in the caller's process. docs/engine.md has an overview.
 *
 * No function here prints, exits or needs an enclosing nx_run_guarded(): exhausted memory is an
 * error of kind NX_ERROR_OUT_OF_MEMORY. Threads may share clients, options, executables, and
 * buffers that are only read. A client must outlive its executables and buffers. Every destructor
 * accepts null.
 */
#pragma once

#include "base/string_list.h"
#include "hlo/signature.h"
#include "runtime/runtime.h"
#include "target/findings.h"

/* ---- Clients ---- */

/* A core index for memory that is charged to no core. */
constexpr size_t ENGINE_NO_CORE = SIZE_MAX;

/* A field that is 0 selects the default in its comment. */
struct engine_client_options {
    unsigned thread_count;      /* including the calling thread; the usable CPUs */
    size_t core_count;          /* 1 */
    uint64_t core_memory_limit; /* in bytes, for each core; no limit */
    uint64_t cache_limit;       /* bytes of freed memory that are retained for reuse; 1 GiB */
};

struct engine_memory_stats {
    uint64_t limit_bytes, in_use_bytes, peak_bytes;
};

struct engine_client;

[[nodiscard]] struct engine_client *engine_client_new(const struct engine_client_options *options,
                                                      struct nx_error *error);
/* Joins the worker threads. No execution may be in progress. */
void engine_client_free(struct engine_client *client);
size_t engine_get_core_count(const struct engine_client *client);
/* `core_index` must be below engine_get_core_count(). */
struct engine_memory_stats engine_get_memory_stats(const struct engine_client *client,
                                                   size_t core_index);
/* Adds `bytes` to the account of a core, for a caller that shares host memory between cores. Fails
 * if the core does not exist, or if its limit would be exceeded. Both functions do nothing for
 * ENGINE_NO_CORE. */
[[nodiscard]] bool engine_charge_core(struct engine_client *client, size_t core_index,
                                      uint64_t bytes, struct nx_error *error);
void engine_credit_core(struct engine_client *client, size_t core_index, uint64_t bytes);
/* Returns the size of the freed blocks that `client` retains for reuse. */
uint64_t engine_get_cached_bytes(const struct engine_client *client);
/* Returns those blocks to the system. */
void engine_trim_cache(struct engine_client *client);

/* ---- Buffers ---- */

struct engine_buffer;

/* Returns uninitialized memory, aligned for any element type. Fails before the host allocates
 * anything if the core's limit would be exceeded. */
[[nodiscard]] struct engine_buffer *engine_buffer_new(struct engine_client *client,
                                                      size_t core_index, size_t size,
                                                      struct nx_error *error);
/* Releases the memory of `buffer`, as donating it does. The handle stays valid until it is freed.
 */
void engine_delete_buffer_data(struct engine_buffer *buffer);
void engine_buffer_free(struct engine_buffer *buffer);
/* Returns null if and only if the data was deleted or donated. */
void *engine_get_buffer_data(const struct engine_buffer *buffer);
size_t engine_get_buffer_size(const struct engine_buffer *buffer);
size_t engine_get_buffer_core(const struct engine_buffer *buffer);

/* ---- Compile options ---- */

struct engine_options;
struct compile_options;

/* Parses and validates the flags of `nxcc compile`, for the host back end and any number of
 * compiles. Flags that select jobs or name output files have no effect. */
[[nodiscard]] struct engine_options *engine_options_new(struct nx_string_list flags,
                                                        struct nx_error *error);
/* Executables that were compiled with `options` stay valid. */
void engine_options_free(struct engine_options *options);
/* Returns the resolved flags, with their warnings in `messages`. */
const struct compile_options *engine_get_compile_options(const struct engine_options *options);

/* ---- Executables ---- */

constexpr size_t ENGINE_NO_OUTPUT = SIZE_MAX;

/* An input that the model declares as donated. Both indices refer to the signature. */
struct engine_alias {
    size_t input_index;
    size_t output_index; /* ENGINE_NO_OUTPUT if any output may reuse the input */
};

struct engine_aliases {
    const struct engine_alias *items;
    size_t count;
};

/* An instruction of the model. `op_name` and `source` ("file:line") may be null. */
struct engine_site {
    const char *name, *op_name, *source;
};

/* A struct target_finding that does not refer to the model's module. */
struct engine_finding {
    enum target_severity severity;
    const char *rule, *code, *cause, *remedy; /* `code` may be null */
    const struct engine_site *sites;
    size_t site_count;
};

/* Sizes in bytes, which saturate at UINT64_MAX. */
struct engine_memory_usage {
    uint64_t input_bytes, output_bytes; /* of one rank */
    /* The constants and intermediates of one core, as `nxcc check` estimates them. A NEFF stores no
     * shardings, so for a loaded executable it is the size of the host's buffer plan. */
    uint64_t temporary_bytes;
    uint64_t workspace_bytes; /* host memory of one execution: all ranks' values, and scratch */
};

/* The readable part of an executable. It is valid until the executable is freed. */
struct engine_program {
    const char *name;                /* printable, for messages */
    const struct hlo_module *module; /* lowered; nothing may be allocated in its arena */
    struct hlo_signature signature;
    size_t rank_count; /* sets of inputs and outputs: 1 unless the module is per-rank */
    struct engine_aliases aliases;
    const struct engine_finding *findings; /* errors first; none after loading a NEFF */
    size_t finding_count;
    struct engine_memory_usage memory;
};

/* Each field may be zero. */
struct engine_load_options {
    unsigned thread_count; /* a maximum; with 0, the NEFF's --jobs or else the client decides */
    struct engine_aliases aliases; /* of the serialized executable, since a NEFF stores none */
    const struct nx_activity *activity;
};

struct engine_executable;

/* Compiles a model in any supported format. The executable does not refer to `model` or `name`.
 * `activity` may be null. */
[[nodiscard]] struct engine_executable *engine_compile(struct engine_client *client,
                                                       struct nx_bytes model, const char *name,
                                                       struct engine_options *options,
                                                       const struct nx_activity *activity,
                                                       struct nx_error *error);
/* Compiles a verified module, which is neither modified nor retained. */
[[nodiscard]] struct engine_executable *engine_compile_module(struct engine_client *client,
                                                              const struct hlo_module *module,
                                                              struct engine_options *options,
                                                              const struct nx_activity *activity,
                                                              struct nx_error *error);
/* Verifies and loads a host NEFF. The executable does not refer to `neff` or `name`. */
[[nodiscard]] struct engine_executable *engine_load(struct engine_client *client,
                                                    struct nx_bytes neff, const char *name,
                                                    const struct engine_load_options *options,
                                                    struct nx_error *error);
/* Like engine_load(), for a file, a pipe or "-". */
[[nodiscard]] struct engine_executable *engine_load_file(struct engine_client *client,
                                                         const char *path,
                                                         const struct engine_load_options *options,
                                                         struct nx_error *error);
void engine_executable_free(struct engine_executable *executable);
const struct engine_program *engine_get_program(const struct engine_executable *executable);

/* Returns a NEFF of `executable` in a host buffer. After a compile, it has the bytes that `nxcc
 * compile --backend host` of version `tool_version` writes for the same flags. */
[[nodiscard]] struct engine_buffer *engine_serialize(const struct engine_executable *executable,
                                                     const char *tool_version,
                                                     struct nx_error *error);

/* Fails if the machine lacks the memory for the outputs and the workspace of `program`, plus
 * `pending_input_bytes` of inputs that the caller has yet to allocate. */
[[nodiscard]] bool engine_check_host_memory(const struct engine_program *program,
                                            uint64_t pending_input_bytes, struct nx_error *error);
/* Fills `error` with the memory that `program` needs, followed by `reason`. Returns false. */
bool engine_report_memory_shortage(const struct engine_program *program, const char *reason,
                                   struct nx_error *error);

/* ---- Execution ---- */

/* Each field may be zero. */
struct engine_execute_options {
    /* The cores that are charged, in equal parts, for the intermediate values of all ranks. */
    const size_t *core_indices;
    size_t core_count;
    uint64_t *random_state; /* two words, which are advanced; null starts from zero */
    /* Another thread or a signal handler may set it. The execution then stops before its next
     * kernel or loop iteration, with an error of kind NX_ERROR_CANCELLED. */
    const atomic_bool *cancel_flag;
    const struct rt_observer *observer; /* called on the executing thread */
    const struct nx_activity *activity; /* likewise; it must not allocate from an arena */
    const struct rt_callback_handler *callback_handler; /* for a program with host callbacks */
};

/* `inputs` and `outputs` have, for each rank in turn, one pointer for each entry of the signature,
 * aligned for its type. Outputs may overlap inputs in any way, but not each other. After a failure,
 * the contents of the outputs are unspecified. */
[[nodiscard]] bool engine_execute(const struct engine_executable *executable,
                                  const void *const *inputs, void *const *outputs,
                                  const struct engine_execute_options *options,
                                  struct nx_error *error);

/* Like engine_execute(), but fills `outputs` with new buffers, or with null on failure. Those of
 * rank R are on `options->core_indices[R]` if `core_count` is the rank count, else on no core.
 *
 * `is_donated` is null, or has one flag for each of `inputs`. An output replaces a donated input in
 * the core's account, and is computed in place where possible. Donated inputs are deleted once the
 * kernels have started; an earlier failure leaves them intact. */
[[nodiscard]] bool engine_execute_buffers(const struct engine_executable *executable,
                                          struct engine_buffer *const *inputs,
                                          const bool *is_donated, struct engine_buffer **outputs,
                                          const struct engine_execute_options *options,
                                          struct nx_error *error);
