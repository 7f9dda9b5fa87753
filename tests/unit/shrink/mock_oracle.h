/* A mock oracle for the search tests: it parses each candidate, and checks for an injected
 * fault. */
#pragma once

#include "../unit.h"
#include "base/string_list.h"
#include "shrink/reducer/reducer.h"

struct fault {
    struct nx_string_list required; /* instructions, by name */
    const char *producer;           /* if set, must be an operand of required[0] */
    int64_t min_element_count;      /* the minimum element count of required[0] */
    const char *inhibitor,
        *inhibitor_override; /* the inhibitor without the override changes the failure */
    bool needs_loop;
    const char *reported_name;
    size_t batch_size; /* 0 for 1 */
};

struct shrink_result {
    const struct hlo_module *reduced;
    size_t attempt_count, instructions;
};

struct hlo_module *parse_module(const char *text);
const struct hlo_instruction *find_instruction(const struct hlo_module *module, const char *name);
struct nx_string_list split_names(const char *list);
/* Asserts that every candidate is valid, and that the result still has the fault. */
struct shrink_result shrink_with_fault(const struct hlo_module *module, struct fault fault);
