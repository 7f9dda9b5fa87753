/* The inputs and outputs of a module. */
#pragma once

#include "hlo/ir.h"

struct hlo_io_spec {
    const char *name; /* the name in the model, or inputN or outputN */
    const struct hlo_shape *shape;
    const char *label; /* the framework's name for it, such as params['emb'], or NULL */
};

struct hlo_io_specs {
    struct hlo_io_spec *items;
    size_t count, capacity;
};

/* One entry for each array leaf of the parameters and of the result. */
struct hlo_signature {
    struct hlo_io_specs inputs, outputs;
};

/* An input's label is the op_name of its parameter. An output's label is the module frontend
 * attribute named by this prefix and the output index. */
#define HLO_OUTPUT_LABEL "nxcc_output_label_"
/* `labels` has one entry per output, which is NULL for an output without a label. */
void hlo_set_output_labels(struct hlo_module *module, const char *const *labels, size_t count);

struct hlo_signature hlo_get_signature(struct nx_arena *arena, const struct hlo_module *module);
