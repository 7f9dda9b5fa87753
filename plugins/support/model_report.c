#include "model_report.h"

#include "hlo/verify.h"

static const char *get_release_origin(const struct compile_options *request)
{
    if (!request->target.release)
        return "newest";
    return compile_options_get_position(request, &request->flags.compiler_version) ? "given"
                                                                                   : "installed";
}

struct report report_create(struct nx_arena *arena, const struct compile_options *request,
                            const char *path)
{
    return (struct report){.arena = arena,
                           .path = nx_make_printable(arena, path),
                           .options = request->target,
                           .release_origin = get_release_origin(request)};
}

/* Returns the single finding for a module that fails verification; no other rule can run on it. */
static struct target_findings create_invalid_module_findings(struct nx_arena *arena,
                                                             const struct nx_error *error)
{
    struct target_finding *finding = NX_NEW(arena, struct target_finding, 1);
    *finding = (struct target_finding){
        .severity = TARGET_ERROR,
        .rule = "invalid-module",
        .code = error->code,
        .cause = nx_make_printable(arena, error->message),
        .remedy = nx_make_printable(arena, error->hint),
    };
    struct target_findings findings = {.error_count = 1};
    NX_PUSH(arena, &findings.list, finding);
    return findings;
}

bool report_analyze_module(struct command *command, struct report *report,
                           struct hlo_module *module, int64_t ranks, struct nx_error *error)
{
    struct nxcc_host *host = command->host;
    struct nx_arena *arena = report->arena;
    struct nx_error verify_error = {};
    host->activity(host, NXCC_ACTIVITY_JOB, "Verify", nullptr);
    if (!hlo_verify_module(module, &command->activity, &verify_error)) {
        report->module = module;
        report->findings = create_invalid_module_findings(arena, &verify_error);
        return true;
    }
    if (!hlo_set_rank_count(module, ranks, error)) {
        nx_add_error_context(error, "%s", report->path);
        return false;
    }
    host->activity(host, NXCC_ACTIVITY_JOB, "Check", nullptr);
    report->module = module;
    report->findings = target_check_module(arena, module, &report->options);
    struct target_cost cost = target_estimate_cost(arena, module, &report->options);
    report->cost = nx_copy_array(arena, &cost, 1, sizeof cost);
    return true;
}

const char *report_format_flops(struct nx_arena *arena, double flops)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E", "Z", "Y"};
    size_t prefix_index = 0;
    double scaled = flops;
    for (; scaled >= 999.95 && prefix_index + 1 < NX_COUNT(prefixes); prefix_index++)
        scaled /= 1000;
    if (scaled >= 999.95)
        return nx_format(arena, "%.1e FLOP", flops);
    return nx_format(arena, "%.*f %sFLOP", prefix_index > 0, scaled, prefixes[prefix_index]);
}
