/* MLIR attributes, in one representation for all dialects and file formats. */
#pragma once

#include "mlir/type.h"

enum mlir_attribute_kind {
    MLIR_OPAQUE,  /* from an unknown dialect */
    MLIR_INTEGER, /* includes booleans and unit attributes */
    MLIR_REAL,
    MLIR_STRING,     /* includes symbols, and enumerators in text */
    MLIR_ENUMERATOR, /* an enumerator's numeric value, in bytecode */
    MLIR_TYPE,
    MLIR_INTEGERS,
    MLIR_LIST,
    MLIR_DICTIONARY,
    /* A struct attribute, such as dimension numbers. mlir_add_attribute() flattens its fields into
     * attributes of the operation, as VHLO does. */
    MLIR_FIELDS,
    MLIR_TENSOR,
};

struct mlir_entry {
    struct nx_bytes name;
    const struct mlir_attribute *value;
    bool used; /* read by the lowering; unused entries are reported */
};

struct mlir_entries {
    struct mlir_entry *items;
    size_t count, capacity;
};

struct mlir_list {
    const struct mlir_attribute **items;
    size_t count, capacity;
};

/* A tensor's raw bytes in the file. A resource may be defined after its use, or be missing. */
struct mlir_blob {
    struct nx_bytes key;
    struct nx_bytes bytes;
    bool present;
};

struct mlir_tensor {
    const struct hlo_shape *shape;
    const struct mlir_blob *blob;
    /* Set by mlir_get_elements(). */
    const void *elements;
    bool is_splat; /* one stored element is the value of every element */
};

struct mlir_attribute {
    enum mlir_attribute_kind kind;
    union {
        int64_t integer;
        double real;
        struct nx_bytes string;
        const struct mlir_type *type;
        struct hlo_ints integers;
        struct mlir_list list;
        struct mlir_entries entries;
        struct mlir_tensor *tensor;
    };
};

#define MLIR_ATTRIBUTE(file, ...)                                                                  \
    ((const struct mlir_attribute *)nx_copy_array(                                                 \
        (file)->scratch, &(struct mlir_attribute){__VA_ARGS__}, 1, sizeof(struct mlir_attribute)))

const struct mlir_attribute *mlir_make_integer(struct mlir_file *file, int64_t value);
const struct mlir_attribute *mlir_make_string(struct mlir_file *file, struct nx_bytes value);
/* References the items of `value`; does not copy them. */
const struct mlir_attribute *mlir_make_integers(struct mlir_file *file, struct hlo_ints value);
const struct mlir_attribute *mlir_make_tensor(struct mlir_file *file, const struct hlo_shape *shape,
                                              const struct mlir_blob *blob);
const struct mlir_blob *mlir_make_blob(struct mlir_file *file, struct nx_bytes bytes);

void mlir_add_entry(struct mlir_file *file, struct mlir_entries *entries, const char *name,
                    const struct mlir_attribute *value);
/* Adds an attribute to an operation's `attributes`, flattening an MLIR_FIELDS value. */
void mlir_add_attribute(struct mlir_file *file, mlir_position position,
                        struct mlir_entries *attributes, struct nx_bytes name,
                        const struct mlir_attribute *value);
/* Returns nullptr if `dictionary` is nullptr, is not a dictionary, or has no entry with this `name`
 * and `kind`. */
[[nodiscard]] const struct mlir_attribute *mlir_find_member(const struct mlir_attribute *dictionary,
                                                            const char *name,
                                                            enum mlir_attribute_kind kind);

/* Returns the elements in the layout of tensor/type.h, without a copy if the file has that layout.
 * Returns nullptr if the producer elided them. */
[[nodiscard]] const void *mlir_get_elements(struct mlir_file *file, mlir_position position,
                                            struct mlir_tensor *tensor);
/* Converts an integer, or a list, array or tensor of integers. Returns false for any other
 * attribute. */
bool mlir_attribute_to_integers(struct mlir_file *file, mlir_position position,
                                const struct mlir_attribute *attribute, struct hlo_ints *out);
/* Prints `attribute` in approximately MLIR's syntax, so that it can be preserved uninterpreted. */
void mlir_print_attribute(struct mlir_file *file, mlir_position position, struct nx_text *text,
                          const struct mlir_attribute *attribute);

/* The nine field names of convolution dimension numbers: three each for input, kernel and
 * output. */
extern const char *const mlir_convolution_fields[9];
