/* What the users of a value require of it. Each analysis fills its fields of a table that has one
 * entry for each node, propagating from users to operands. */
#pragma once

#include "random/dataflow.h"

/* In increasing order of precedence. */
enum usage_role { ROLE_NONE, ROLE_OTHER, ROLE_BIAS, ROLE_GAIN, ROLE_ACTIVATION, ROLE_WEIGHT };

struct usage {
    /* Set by usage_infer_roles(). */
    enum usage_role role;
    double fan_in; /* of ROLE_WEIGHT */
    /* Set by usage_infer_domains(). */
    bool is_positive, is_mask, is_compared_with_zero;
    bool is_signed_base_exponent; /* an exponent whose base may be negative */
    int64_t index_limit;          /* exclusive; 0 if the value is not an index */
};

/* The function of each input in a neural network, which determines its magnitude. */
void usage_infer_roles(struct nx_arena *arena, const struct flow_graph *graph,
                       struct usage *usages);
/* The values for which the users of each input are defined. */
void usage_infer_domains(const struct flow_graph *graph, struct usage *usages);
