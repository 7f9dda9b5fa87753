#include "isolated.h"

#include "base/file.h"
#include "base/isolate.h"
#include "base/map.h"
#include "base/number.h"
#include "device/device.h"
#include "neff/neff.h"

#include <stdio.h>
#include <unistd.h>

constexpr size_t OUTPUT_ALIGNMENT = 64;
constexpr double INIT_TIMEOUT_SECONDS = 300;

/* The start of the memory that the child shares. The outputs follow it. */
struct reply {
    bool succeeded;
    struct nx_error error;
    char runtime_version[256];
};

struct job {
    const char *name; /* for messages */
    nx_guarded_function *run;
    const struct isolated_execution *execution;
    const char *neff_path;
    const struct engine_executable *executable;
    struct reply *reply;
};

static size_t get_padded_size(const struct hlo_io_spec *spec)
{
    return nx_round_up(hlo_get_shape_bytes(spec->shape), OUTPUT_ALIGNMENT);
}

/* Returns the addresses of the outputs in the shared memory. */
static void **locate_outputs(struct nx_arena *arena, const struct job *job)
{
    const struct hlo_io_specs *specs = &job->execution->signature->outputs;
    void **outputs = NX_NEW(arena, void *, specs->count);
    char *address = (char *)(job->reply + 1);
    address += -(uintptr_t)address % OUTPUT_ALIGNMENT;
    for (size_t i = 0; i < specs->count; i++) {
        outputs[i] = address;
        address += get_padded_size(&specs->items[i]);
    }
    return outputs;
}

static void run_in_child(void *context, size_t, void *shared_memory)
{
    struct job *job = context;
    job->reply = shared_memory;
    /* A runtime may log to stdout, which is reserved for the report. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    job->reply->succeeded = nx_run_guarded(job->run, job, &job->reply->error);
}

/* Returns the outputs, and sets `job->reply`. */
[[nodiscard]] static void **run_job(struct nx_arena *arena, struct job *job, struct nx_error *error)
{
    const struct hlo_io_specs *specs = &job->execution->signature->outputs;
    double timeout_seconds = job->execution->timeout_seconds;
    struct isolation_config config = {
        .job = run_in_child,
        .context = job,
        .count = 1,
        .result_size = sizeof(struct reply) + OUTPUT_ALIGNMENT,
        .timeout_ms = (int)NX_MIN(timeout_seconds * 1000, INT32_MAX),
    };
    for (size_t i = 0; i < specs->count; i++)
        config.result_size += get_padded_size(&specs->items[i]);
    const struct isolated_result *result = run_isolated(arena, &config);
    job->reply = result->result;
    if (result->termination == ISOLATED_RETURNED && job->reply->succeeded)
        return locate_outputs(arena, job);
    if (result->termination == ISOLATED_RETURNED)
        *error = job->reply->error;
    else if (result->termination == ISOLATED_TIMED_OUT)
        nx_fail(error, "%s timed out after %.0f s", job->name, timeout_seconds);
    else if (result->termination == ISOLATED_NOT_RUN)
        nx_fail(error, "cannot start a process with %s of shared memory for %s",
                nx_format_size(config.result_size).text, job->name);
    else
        nx_fail(error, "%s terminated with %s %d", job->name,
                result->termination == ISOLATED_SIGNALLED ? "signal" : "exit status", result->code);
    return nullptr;
}

/* ---- The device ---- */

[[nodiscard]] static bool run_version_job(struct nx_arena *arena, void *context,
                                          struct nx_error *error)
{
    struct reply *reply = ((struct job *)context)->reply;
    const struct device *device = device_open(arena, error);
    if (device)
        snprintf(reply->runtime_version, sizeof reply->runtime_version, "%s",
                 device_get_runtime_version(device));
    return device != nullptr;
}

const char *query_runtime_version(struct nx_arena *arena, struct nx_error *error)
{
    struct isolated_execution execution = {&(struct hlo_signature){}, nullptr,
                                           INIT_TIMEOUT_SECONDS};
    struct job job = {
        .name = "the Neuron runtime", .run = run_version_job, .execution = &execution};
    return run_job(arena, &job, error) ? job.reply->runtime_version : nullptr;
}

/* Returns, for each of `device_specs`, the entry of `data` that has its name in `host_specs`. */
[[nodiscard]] static void **match_by_name(struct nx_arena *arena,
                                          const struct hlo_io_specs *host_specs, void *const *data,
                                          const struct hlo_io_specs *device_specs,
                                          struct nx_error *error)
{
    struct nx_map *specs_by_name = nx_map_new(arena);
    for (size_t i = 0; i < host_specs->count; i++) {
        struct hlo_io_spec *spec = &host_specs->items[i];
        *nx_map_get_slot(specs_by_name, spec->name, strlen(spec->name)) = spec;
    }
    void **matched = NX_NEW(arena, void *, device_specs->count);
    for (size_t i = 0; i < device_specs->count; i++) {
        const struct hlo_io_spec *spec = &device_specs->items[i];
        const struct hlo_io_spec *match = nx_map_get(specs_by_name, spec->name, strlen(spec->name));
        if (!match || hlo_get_shape_bytes(match->shape) != hlo_get_shape_bytes(spec->shape)) {
            nx_fail(error, "the NEFF's tensor %s is %s, but the graph has %s",
                    nx_make_printable(arena, spec->name), hlo_shape_to_text(arena, spec->shape),
                    match ? hlo_shape_to_text(arena, match->shape) : "no tensor of that name");
            return nullptr;
        }
        matched[i] = data[match - host_specs->items];
    }
    return matched;
}

static size_t count_nonempty_tensors(const struct hlo_io_specs *specs)
{
    size_t count = 0;
    for (size_t i = 0; i < specs->count; i++)
        count += hlo_get_shape_bytes(specs->items[i].shape) > 0;
    return count;
}

/* A compiler may omit unused inputs and empty outputs from the NEFF. */
[[nodiscard]] static bool run_device_job(struct nx_arena *arena, void *context,
                                         struct nx_error *error)
{
    const struct job *job = context;
    struct nx_bytes neff;
    struct device *device = nx_file_read(arena, job->neff_path, NEFF_MAX_FILE_BYTES, &neff, error)
                                ? device_open(arena, error)
                                : nullptr;
    struct device_model *model =
        device ? device_load(device, neff, "the compiled graph", error) : nullptr;
    if (!model)
        return false;
    const struct hlo_signature *expected = job->execution->signature;
    const struct hlo_signature *actual = device_get_signature(model);
    if (count_nonempty_tensors(&actual->outputs) != count_nonempty_tensors(&expected->outputs))
        return nx_fail(error, "the NEFF has %zu outputs, but the graph has %zu",
                       actual->outputs.count, expected->outputs.count);
    void **inputs = match_by_name(arena, &expected->inputs, (void *const *)job->execution->inputs,
                                  &actual->inputs, error);
    void **outputs = inputs ? match_by_name(arena, &expected->outputs, locate_outputs(arena, job),
                                            &actual->outputs, error)
                            : nullptr;
    return outputs && device_write_inputs(model, (const void *const *)inputs, error) &&
           device_execute(model, error) && device_read_outputs(model, outputs, error);
}

void **execute_on_device(struct nx_arena *arena, const struct isolated_execution *execution,
                         const char *neff_path, struct nx_error *error)
{
    struct job job = {.name = "the execution on the device",
                      .run = run_device_job,
                      .execution = execution,
                      .neff_path = neff_path};
    return run_job(arena, &job, error);
}

/* ---- The host ---- */

[[nodiscard]] static bool run_host_job(struct nx_arena *arena, void *context,
                                       struct nx_error *error)
{
    const struct job *job = context;
    return engine_execute(job->executable, job->execution->inputs, locate_outputs(arena, job),
                          &(struct engine_execute_options){}, error);
}

void **execute_on_host(struct nx_arena *arena, const struct isolated_execution *execution,
                       const struct engine_executable *executable, struct nx_error *error)
{
    struct job job = {.name = "the execution on the host",
                      .run = run_host_job,
                      .execution = execution,
                      .executable = executable};
    return run_job(arena, &job, error);
}
