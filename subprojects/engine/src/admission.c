/* Linux overcommits memory, and kills the process that then uses it. So an allocation or a program
 * that cannot fit is rejected in advance. */
#include "admission.h"

#include "base/machine.h"
#include "base/number.h"

#include <stdio.h>
#include <sys/resource.h>

/* Below this size, querying the kernel costs more than it can save. */
constexpr uint64_t MIN_CHECKED_BYTES = 64 << 20;

[[nodiscard]] static bool query_available_memory(struct nx_arena *, void *context,
                                                 struct nx_error *)
{
    struct rlimit address_space = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &address_space);
    uint64_t swap_kib;
    if (!nx_read_keyed_integer("/proc/meminfo", "SwapFree:", &swap_kib))
        swap_kib = 0;
    uint64_t available = engine_add_saturating(nx_get_available_memory(""), swap_kib * 1024);
    *(uint64_t *)context = NX_MIN(available, address_space.rlim_cur);
    return true;
}

uint64_t engine_get_available_memory(uint64_t requested_bytes)
{
    if (requested_bytes < MIN_CHECKED_BYTES)
        return UINT64_MAX;
    uint64_t available;
    struct nx_error error;
    /* The query fails only if memory is already exhausted. */
    return nx_run_guarded(query_available_memory, &available, &error) ? available : 0;
}

static bool mark_out_of_memory(struct nx_error *error)
{
    error->kind = NX_ERROR_OUT_OF_MEMORY;
    return nx_set_hint(error, "use smaller shapes or batches, or a machine with more memory");
}

void engine_report_allocation_failure(size_t size, struct nx_error *error)
{
    nx_fail(error, "out of memory: cannot allocate %s on the host", nx_format_size(size).text);
    mark_out_of_memory(error);
}

static uint64_t get_total_output_bytes(const struct engine_program *program)
{
    return engine_multiply_saturating(program->memory.output_bytes, program->rank_count);
}

static uint64_t get_required_bytes(const struct engine_program *program, uint64_t input_bytes)
{
    return engine_add_saturating(
        engine_add_saturating(input_bytes, get_total_output_bytes(program)),
        program->memory.workspace_bytes);
}

bool engine_report_memory_shortage(const struct engine_program *program, const char *reason,
                                   struct nx_error *error)
{
    const struct engine_memory_usage *usage = &program->memory;
    nx_fail(error, "%s needs %s of memory (inputs %s, outputs %s, working space %s), but %s",
            program->name, nx_format_size(get_required_bytes(program, usage->input_bytes)).text,
            nx_format_size(usage->input_bytes).text,
            nx_format_size(get_total_output_bytes(program)).text,
            nx_format_size(usage->workspace_bytes).text, reason);
    return mark_out_of_memory(error);
}

bool engine_check_host_memory(const struct engine_program *program, uint64_t pending_input_bytes,
                              struct nx_error *error)
{
    uint64_t required = get_required_bytes(program, pending_input_bytes);
    uint64_t available = engine_get_available_memory(required);
    if (required <= available)
        return true;
    char reason[64];
    snprintf(reason, sizeof reason, "only %s is available", nx_format_size(available).text);
    return engine_report_memory_shortage(program, reason, error);
}
