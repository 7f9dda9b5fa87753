/* State of a comparison. Each array of two elements is indexed by file. */
#pragma once

#include "diff/diff.h"
#include "hlo/print.h"

/* Value numbers of an instruction. Equal numbers denote equal structures, across both files. */
struct numbers {
    uint32_t shape;
    uint32_t local;       /* its opcode, shape, attributes and value */
    uint32_t recursive;   /* `local`, and recursively its operands and callees */
    uint32_t opcode_tree; /* only the opcodes, of it and recursively of its operands */
    bool used, paired;
};

struct numbered_computation {
    struct numbers *instructions;
    uint32_t recursive;
    bool paired;
};

struct comparison {
    struct nx_arena *arena;
    struct inspect_diff *result;
    const struct hlo_module *modules[2];
    struct numbered_computation *computations[2];
    uint32_t number_count; /* every number is below this */
    bool inputs_differ;
};

/* ---- numbering.c ---- */

void diff_number_values(struct comparison *c);
/* Returns a copy of `instruction` with only the compared attributes, which are stored in
 * `buffer`. */
struct hlo_instruction
diff_canonicalize_instruction(const struct hlo_instruction *instruction,
                              struct hlo_attribute buffer[HLO_ATTRIBUTE_COUNT]);

/* ---- causes.c ---- */

/* Adds a copy of `base_cause` with `aspect` and the values `a` and `b`, which may be NULL. Returns
 * false, and adds nothing, if they are equal. */
bool diff_add_cause(struct comparison *c, struct inspect_cause base_cause, const char *aspect,
                    const char *a, const char *b);
/* Calls diff_add_cause() for each entry name in `a` or `b`. */
bool diff_add_entries(struct comparison *c, struct inspect_cause base_cause, struct nx_bytes a,
                      struct nx_bytes b);
bool diff_add_counts(struct comparison *c, struct inspect_cause base_cause, const char *aspect,
                     uint64_t a, uint64_t b);
const char *diff_format_shape(struct nx_arena *arena, const struct hlo_shape *shape);
/* Adds the causes for two instructions with the same opcode and different `local` numbers. If
 * `resized`, differences in sizes are not reported. */
void diff_explain_pair(struct comparison *c, struct inspect_cause base_cause,
                       const struct hlo_instruction *const pair[2], bool resized);

/* ---- kernels.c ---- */

/* Adds a cause for each member that differs in the decoded backend_config of two NKI kernel calls.
 * Returns false if it adds none, or if either is not such a call. */
bool diff_explain_kernels(struct comparison *c, struct inspect_cause base_cause,
                          const struct hlo_instruction *a, const struct hlo_instruction *b);

/* ---- pairing.c ---- */

void diff_pair_instructions(struct comparison *c);

/* ---- neffs.c ---- */

void diff_compare_neffs(struct comparison *c, const struct inspect_file files[2]);
/* Compares the machine code and data of two NEFFs for Neuron hardware. */
[[nodiscard]] bool diff_compare_neff_members(struct comparison *c,
                                             const struct inspect_file files[2],
                                             struct nx_error *error);
