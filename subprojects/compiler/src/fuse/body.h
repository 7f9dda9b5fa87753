/* Builds fusion instructions. A body is first recorded as a key, so that identical bodies, as in
 * the layers of a deep model, share one computation. */
#pragma once

#include "base/map.h"
#include "hlo/build.h"

struct opt_body_entry {
    const struct hlo_instruction *original; /* to clone; for a parameter, the operand */
    bool is_parameter;
    size_t first_input;
};

struct opt_body {
    struct hlo_module *module;
    struct nx_arena *scratch;
    struct nx_map *computations_by_key; /* the bodies built so far */
    NX_LIST(struct opt_body_entry) entries;
    NX_LIST(size_t) inputs;
    NX_LIST(struct hlo_instruction *) operands;
    struct nx_text key;
};

struct opt_body opt_body_new(struct hlo_module *module, struct nx_arena *scratch);

/* Both return the index of the new entry, for the `inputs` of later entries. */
size_t opt_body_add_parameter(struct opt_body *body, struct hlo_instruction *operand);
size_t opt_body_add_instruction(struct opt_body *body, const struct hlo_instruction *original,
                                const size_t *inputs);

/* Returns an unattached fusion whose result is the entry in `results`, or a tuple of those entries.
 * It has the name and metadata of `metadata_source`. Resets `body` for the next fusion. */
struct hlo_instruction *opt_body_build_fusion(struct opt_body *body, const char *kind,
                                              const struct hlo_instruction *metadata_source,
                                              const size_t *results, size_t result_count);
