/* The names of the rules, and the range of neuronx-cc releases that each applies to. */
#pragma once

#include "target/target.h"

struct target_rule {
    const char *name;
    int first_release, last_release; /* inclusive release range; 0 means unbounded */
};

extern const struct target_rule target_rules[];
extern const size_t target_rule_count;

/* Returns nullptr if no rule is called `name`. */
[[nodiscard]] const struct target_rule *target_find_rule(const char *name);
