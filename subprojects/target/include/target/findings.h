/* Reports what a target would reject in a module, or would change silently. */
#pragma once

#include "hlo/ir.h"
#include "target/target.h"

enum target_severity {
    TARGET_WARNING, /* an inferred rule, or silent narrowing */
    TARGET_ERROR,   /* AWS documents the rejection, or it was observed */
};

static inline const char *target_get_severity_name(enum target_severity severity)
{
    return severity == TARGET_ERROR ? "error" : "warning";
}

/* One cause, and the instructions that it applies to. All strings are printable. */
struct target_finding {
    enum target_severity severity;
    const char *rule;  /* a stable name, such as "unsupported-opcode" */
    const char *code;  /* such as "NCC_EVRF001", or nullptr */
    const char *cause; /* one line */
    const char *remedy;
    /* Empty for a module-level finding. */
    NX_LIST(const struct hlo_instruction *) sites;
};

struct target_finding_list {
    struct target_finding **items;
    size_t count, capacity;
};

struct target_findings {
    struct target_finding_list list; /* errors first */
    size_t error_count, warning_count;
    /* If no release was specified: the findings that apply only to releases before the newest. */
    struct target_finding_list older_release_findings;
};

/* Sets `findings->list` and the counts from `unsorted`. */
void target_set_findings(struct nx_arena *arena, struct target_findings *findings,
                         struct target_finding_list unsorted);

/* `module` must be verified, and not yet changed by any pass. */
struct target_findings target_check_module(struct nx_arena *arena, const struct hlo_module *module,
                                           const struct target_options *options);

/* Returns one line with the cause, one site and the site count, but no code or remedy. */
const char *target_format_finding_summary(struct nx_arena *arena,
                                          const struct target_finding *finding);
