/* The differences between two models or two NEFFs. Names, ids, metadata and instruction order are
 * ignored. */
#pragma once

#include "support/model_file.h"

/* In the order in which they are reported. */
enum inspect_cause_kind {
    INSPECT_TARGET,
    INSPECT_INPUT,
    INSPECT_CONSTANT,
    INSPECT_INSTRUCTION,
    INSPECT_OUTPUT,
    INSPECT_SETTING,
    INSPECT_MEMBER, /* of a NEFF for Neuron hardware */
};

/* All strings are escaped for printing. */
struct inspect_cause {
    enum inspect_cause_kind kind;
    const char *subject;   /* such as "input 0 (tokens)" or "dot.3"; NULL for the whole file */
    const char *aspect;    /* such as "shape", "opcode" or an attribute's name */
    const char *values[2]; /* in each file; NULL where it has none */
    const char *op_name, *source; /* may be NULL */
    size_t repeat_count;          /* later instructions with the same change and source */
    size_t position;              /* index of the entry instruction that contains the cause */
    size_t order;                 /* sort key among causes with the same `position` */
};

struct inspect_diff {
    bool same; /* there is no cause, and nothing is elided */
    NX_LIST(struct inspect_cause) causes;
    size_t elided_count; /* constants without values, in the file that has more of them */
    /* For the file with more affected instructions: the count of those that are causes or depend on
     * one, and the total count. Both are 0 if no graphs were compared. */
    size_t affected_count, instructions;
};

/* Both must be models, or both NEFFs. */
[[nodiscard]] bool inspect_diff(struct nx_arena *arena, struct inspect_file files[2],
                                struct inspect_diff *out, struct nx_error *error);
