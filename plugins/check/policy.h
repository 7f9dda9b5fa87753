/* The flags that select which findings count toward the exit status, and their severity. */
#pragma once

#include "report.h"
#include "support/compile_options.h"

struct policy {
    const struct compile_options *request;
    struct nx_string_list allowed; /* names of rules, and codes without "NCC_" */
    bool warnings_as_errors;
    uint64_t memory_budget; /* in bytes; 0 for no limit */
};

[[nodiscard]] bool policy_read(struct command *command, const struct compile_options *request,
                               struct policy *out, struct nx_error *error);
/* Adds the memory-budget finding, moves allowed findings to `report->allowed`, and recounts errors
 * and warnings. */
void policy_apply(const struct policy *policy, struct report *report);
