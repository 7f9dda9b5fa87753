/* Checks a module against its size limit and against the target's rules. */
#include "import/import.h"
#include "target/findings.h"

#include <inttypes.h>

/* Frameworks capture all of stderr and replay it, so limit the number of warnings. */
constexpr int MAX_PRINTED_FINDINGS = 6;

bool import_check_size(const struct hlo_module *module, struct import_limit limit,
                       const struct nx_activity *activity, struct nx_error *error)
{
    size_t count = hlo_count_instructions(module);
    nx_report_log_line(activity, nx_format(module->arena,
                                           "The module has %zu instructions in %zu computations",
                                           count, module->computations.count));
    if ((int64_t)count <= limit.max_instructions)
        return true;
    nx_fail(error, "the module has %zu instructions, but --%s allows %" PRId64, count, limit.flag,
            limit.max_instructions);
    error->code = limit.code;
    return nx_set_hint(error, "raise the limit, or compile the model in smaller parts");
}

size_t import_check_target(const struct hlo_module *module, const struct target_options *target,
                           const struct import_suppression *suppression,
                           const struct nx_activity *activity)
{
    struct nx_arena *arena = nx_arena_new(module->arena);
    struct target_findings findings = target_check_module(arena, module, target);
    const char *name = target->target.name;
    size_t count = 0, error_count = 0;
    for (size_t i = 0; i < findings.list.count; i++) {
        const struct target_finding *finding = findings.list.items[i];
        if (suppression && suppression->is_suppressed(suppression->context, finding->code))
            continue;
        bool is_error = finding->severity == TARGET_ERROR;
        error_count += is_error;
        const char *line = nx_format(arena, is_error ? "%s would reject this: %s" : "on %s: %s",
                                     name, target_format_finding_summary(arena, finding));
        if (++count <= MAX_PRINTED_FINDINGS)
            nx_report_warning(activity, finding->code, line, nullptr);
        else
            nx_report_log_line(activity, line);
    }
    if (error_count > 0 || count > MAX_PRINTED_FINDINGS) {
        const char *line = nx_format(arena,
                                     "%zu finding%s in total; `nxcc check MODEL --target %s` lists "
                                     "every location and remedy",
                                     count, count == 1 ? "" : "s", name);
        nx_report_warning(activity, nullptr, line, nullptr);
    }
    nx_arena_free(arena);
    return error_count;
}
