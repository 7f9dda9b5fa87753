/* The findings and costs of one model, for `check` and `show`. A plugin adds
 * support_model_report_sources to use it. */
#pragma once

#include "support/compile_options.h"
#include "target/cost.h"
#include "target/findings.h"

#include <jansson.h>

struct report {
    struct nx_arena *arena;
    bool list_all;            /* --all: do not truncate lists */
    bool has_multiple_models; /* if true, the text omits the costs unless `list_all` */
    const char *path;         /* escaped for printing */
    struct target_options options;
    const char *release_origin; /* "given", "installed" or "newest" */
    uint64_t memory_budget;     /* --max-device-memory, or 0 */

    const struct hlo_module *module; /* NULL if the file cannot be read, or contradicts --ranks */
    const char *read_error;          /* the error message if `module` is NULL */
    struct target_findings findings; /* excludes those in `allowed` */
    struct target_finding_list allowed;
    const struct target_cost *cost; /* NULL if the module is unreadable or invalid */
};

static inline bool report_is_passing(const struct report *report)
{
    return report->module && report->findings.error_count == 0;
}

/* Returns an empty report on the model at `path`, for the target of `request`. */
struct report report_create(struct nx_arena *arena, const struct compile_options *request,
                            const char *path);
/* Verifies `module`, applies --ranks, and sets the findings and the cost. Fails, and leaves
 * `report->module` NULL, only if `module` contradicts `ranks`. */
[[nodiscard]] bool report_analyze_module(struct command *command, struct report *report,
                                         struct hlo_module *module, int64_t ranks,
                                         struct nx_error *error);
const char *report_format_flops(struct nx_arena *arena, double flops);

json_t *report_to_json(const struct report *report);
/* Combines the per-model objects in `results`. A single result is returned unwrapped. */
json_t *report_combine_json(json_t *results, bool all_pass);
