/* MLIR types. A type that the IR lacks is stored by name, and rejected only if a value has it. */
#pragma once

#include "mlir/file.h"

enum mlir_type_kind {
    MLIR_SHAPE,   /* a tensor, a tuple or a token */
    MLIR_ELEMENT, /* such as f32 */
    MLIR_FUNCTION,
    MLIR_UNSUPPORTED,
};

struct mlir_types {
    const struct mlir_type **items;
    size_t count;
};

struct mlir_type {
    enum mlir_type_kind kind;
    enum nx_type element;
    const struct hlo_shape *shape;
    size_t node_count;                 /* nodes in `shape`, including nested ones */
    struct mlir_types inputs, results; /* of a function */
    const char *name;                  /* of an element type or an unsupported type */
    const char *hint;                  /* for an unsupported type, or nullptr */
};

constexpr int64_t MLIR_DYNAMIC = INT64_MIN;

/* `name` is, for example, "bf16", "ui8" or "none". */
const struct mlir_type *mlir_make_named_type(struct mlir_file *file, struct nx_bytes name);
const struct mlir_type *mlir_make_quantized_type(struct mlir_file *file);
const struct mlir_type *mlir_make_unranked_type(struct mlir_file *file);
const struct mlir_type *mlir_make_unsupported_type(struct mlir_file *file, const char *name);
const struct mlir_type *mlir_make_token_type(struct mlir_file *file);
const struct mlir_type *mlir_make_complex_type(struct mlir_file *file,
                                               const struct mlir_type *part);
/* `bounds` is empty, or has one entry per dimension. Both lists may contain MLIR_DYNAMIC. */
const struct mlir_type *mlir_make_tensor_type(struct mlir_file *file, mlir_position position,
                                              struct hlo_ints dims, struct hlo_ints bounds,
                                              const struct mlir_type *element);
const struct mlir_type *mlir_make_tuple_type(struct mlir_file *file, mlir_position position,
                                             struct mlir_types elements);
const struct mlir_type *mlir_make_function_type(struct mlir_file *file, struct mlir_types inputs,
                                                struct mlir_types results);

/* Returns the shape of a value of `type`. Throws if `type` is unsupported. */
const struct hlo_shape *mlir_type_to_shape(struct mlir_file *file, mlir_position position,
                                           const struct mlir_type *type);
