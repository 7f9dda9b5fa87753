/* Determines which axes of a module's values must be resized together. */
#pragma once

#include "hlo/ir.h"

/* An equivalence class of axes that must have equal size. */
struct axis_class {
    int64_t size;
    int64_t min_size; /* equals `size` if the size is fixed */
    bool derived;     /* a formula computes the size */
};

/* Computes the size of class `result` from the classes `terms`. */
struct axis_formula {
    enum axis_formula_kind { AXIS_SUM, AXIS_PRODUCT, AXIS_WINDOW } kind;
    size_t result;
    NX_LIST(size_t) terms;
    /* A window, or padding: ((term - 1) * dilation + offset) / stride + 1. */
    int64_t dilation, offset, stride;
};

struct axes {
    struct nx_arena *arena;
    const struct hlo_module *module;
    size_t **first; /* first axis by computation and instruction; a tuple's axes are consecutive */
    size_t count;
    size_t *parent;             /* union-find */
    struct axis_class *classes; /* indexed by axis; valid only for representatives */
    NX_LIST(struct axis_formula) formulas;
};

struct axes axes_analyze(struct nx_arena *arena, const struct hlo_module *module);
/* Returns the representative of the class of `axis`. */
size_t axes_find_representative(const struct axes *axes, size_t axis);

/* Returns the module with `requested` sizes, indexed by representative, for the classes that are
 * not derived. Returns NULL if an axis would become empty or grow. */
struct hlo_module *axes_resize(struct nx_arena *arena, const struct axes *axes,
                               const int64_t *requested);
