#include "probe.h"

#include "base/clock.h"
#include "hlo/verify.h"
#include "isolated.h"

#include <math.h>
#include <unistd.h>

/* The runtime has its own timeout for an execution. This one also covers a hang in loading. */
constexpr double DEVICE_TIMEOUT_SECONDS = 900;

/* Returns the path of the NEFF, or null with `probe->error` set. The NEFF and its log stay in
 * SMALL.tries/, and the result store lists those that the current compiler produced. */
[[nodiscard]] static const char *compile_for_device(struct session *s, struct probe *probe,
                                                    const char *model_path)
{
    struct candidate candidate = make_candidate(s, probe->subgraph.module);
    struct digest digest = digest_candidate(candidate.bytes, candidate.flags);
    const char *neff_path = nx_format(probe->arena, "%s/%s.neff", s->directory, digest.text);
    probe->log_path = nx_format(probe->arena, "%s/%s.log", s->directory, digest.text);
    if (result_store_lookup(&s->results, digest) != RESULT_UNKNOWN &&
        access(neff_path, R_OK) == 0) {
        s->cache_hit_count++;
        return neff_path;
    }
    s->is_out_of_attempts = s->attempts >= s->max_attempts;
    struct attempt_result result;
    if (s->is_out_of_attempts ||
        !compile_candidate(s, model_path, candidate, neff_path, probe->log_path, &result)) {
        nx_fail(&probe->error, "no try was left");
        return nullptr;
    }
    if (result.ending != ATTEMPT_PASSED) {
        nx_fail(&probe->error, "the compile %s%s", result.description,
                format_stderr_tail(s, &result));
        nx_set_hint(&probe->error, "to shrink a failing compile, omit --mismatch and the inputs");
        return nullptr;
    }
    /* The store has no header until the first probe has run. */
    s->has_error = !result_store_record(&s->results, digest, RESULT_REPRODUCED,
                                        s->first.signature != nullptr, s->error);
    return neff_path;
}

[[nodiscard]] static bool execute_probe(struct prober *prober, struct probe *probe,
                                        const char *model_path)
{
    const struct hlo_module *module = probe->subgraph.module;
    const struct engine_executable *executable =
        hlo_verify_module(module, nullptr, &probe->error)
            ? host_compile(probe->arena, &prober->host, module, PRECISION_AS_FLAGS, &probe->error)
            : nullptr;
    if (!executable)
        return false;
    probe->signature = &engine_get_program(executable)->signature;
    uint64_t start_time = nx_get_monotonic_ns();
    probe->host_outputs = host_execute(probe->arena, executable, probe->inputs, &probe->error);
    probe->host_seconds = (double)(nx_get_monotonic_ns() - start_time) / NX_NANOSECONDS_PER_SECOND;
    const char *neff_path =
        probe->host_outputs ? compile_for_device(prober->s, probe, model_path) : nullptr;
    struct isolated_execution execution = {probe->signature, probe->inputs, DEVICE_TIMEOUT_SECONDS};
    if (neff_path)
        probe->device_outputs =
            execute_on_device(probe->arena, &execution, neff_path, &probe->error);
    return probe->device_outputs != nullptr;
}

static void compare_outputs(const struct prober *prober, struct probe *probe)
{
    const struct hlo_io_specs *specs = &probe->signature->outputs;
    probe->outputs = NX_NEW(probe->arena, struct probe_output, specs->count);
    for (size_t i = 0; i < specs->count; i++) {
        const struct hlo_shape *shape = specs->items[i].shape;
        struct nx_difference difference =
            nx_compare_tensors(shape->type, probe->device_outputs[i], probe->host_outputs[i],
                               hlo_count_elements(shape), prober->tolerance);
        probe->outputs[i] = (struct probe_output){
            difference, difference.mismatch_count > 0 ? OUTPUT_WRONG : OUTPUT_MATCHES};
    }
    classify_rounding(prober, probe);
}

struct probe *run_probe_on_inputs(struct prober *prober, struct nx_arena *arena,
                                  struct subgraph subgraph, const void *const *inputs,
                                  const char *model_path)
{
    struct probe *probe = NX_NEW(arena, struct probe, 1);
    *probe = (struct probe){.arena = arena, .subgraph = subgraph, .inputs = inputs};
    if (execute_probe(prober, probe, model_path))
        compare_outputs(prober, probe);
    return probe;
}

struct probe *run_probe(struct prober *prober, const struct scope *scope,
                        struct selection instructions, size_t group_size, size_t shift)
{
    struct session *s = prober->s;
    struct nx_arena *arena = nx_arena_new(s->arena);
    struct subgraph subgraph =
        build_subgraph(arena, scope->module, instructions, group_size, shift);
    const void **inputs =
        host_compute_values(arena, &prober->host, scope, subgraph.inputs, s->error);
    if (!inputs) {
        s->has_error = true;
        return nx_copy_array(arena, &(struct probe){.arena = arena}, 1, sizeof(struct probe));
    }
    struct probe *probe = run_probe_on_inputs(prober, arena, subgraph, inputs, nullptr);
    probe->scope_description = scope->description;
    if (probe->outputs || s->has_error || s->is_out_of_attempts)
        return probe;
    s->inconclusive_count++;
    s->command->host->log(s->command->host, NXCC_LOG_INFO, "shrink",
                          "A graph of %zu instructions is inconclusive: %s", instructions.count,
                          probe->error.message);
    return probe;
}

size_t find_output(const struct probe *probe, enum output_status status)
{
    for (size_t i = 0; probe->outputs && i < probe->subgraph.outputs.count; i++)
        if (probe->outputs[i].status >= status)
            return i;
    return SIZE_MAX;
}

void record_rounding_error(struct prober *prober, const struct probe *probe)
{
    for (size_t i = 0; probe->outputs && i < probe->subgraph.outputs.count; i++) {
        double error = probe->outputs[i].difference.norm_error;
        if (probe->outputs[i].status == OUTPUT_MATCHES && error <= prober->tolerance.relative)
            prober->rounding_error = fmax(prober->rounding_error, error);
    }
}
