/* Decodes types. The builtin dialect and VHLO use different codes for the same types. */
#include "bytecode/decoder.h"

#include <inttypes.h>

/* A capitalized name denotes a type that mlir_decode_type() handles specially. */
static const char *const builtin_types[] = {
    [0] = "Integer",
    [1] = "index",
    [2] = "Function",
    [3] = "bf16",
    [4] = "f16",
    [5] = "f32",
    [6] = "f64",
    [7] = "f80",
    [8] = "f128",
    [9] = "Complex",
    [10] = "memref",
    [11] = "memref",
    [12] = "none",
    [13] = "Tensor",
    [14] = "EncodedTensor",
    [15] = "Tuple",
    [18] = "Unranked",
    [19] = "vector",
    [21] = "tf32",
    [22] = "f8E5M2",
    [23] = "f8E4M3",
    [24] = "f8E4M3FN",
    [25] = "f8E5M2FNUZ",
    [26] = "f8E4M3FNUZ",
    [27] = "f8E4M3B11FNUZ",
    [28] = "f8E3M4",
    [29] = "f4E2M1FN",
    [30] = "f6E2M3FN",
    [31] = "f6E3M2FN",
    [32] = "f8E8M0FNU",
};

static const char *const vhlo_types[] = {
    "i1",        "Complex",   "bf16",     "f16",           "f32",        "f64",
    "f8E4M3FN",  "f8E5M2",    "Function", "index",         "i4",         "i8",
    "i16",       "i32",       "i64",      "ui4",           "ui8",        "ui16",
    "ui32",      "ui64",      "Tensor",   "EncodedTensor", "Token",      "Tuple",
    "Quantized", "Unranked",  "witness",  "f8E4M3FNUZ",    "f8E5M2FNUZ", "f8E4M3B11FNUZ",
    "Quantized", "i2",        "ui2",      "none",          "tf32",       "f8E4M3",
    "f8E3M4",    "f4E2M1FN",  "f6E2M3FN", "f6E3M2FN",      "f8E8M0FNU",  "memref",
    "Future",    "f8E5M3FNU",
};

static const char *const stablehlo_types[] = {"Token", "Future"};

static const char *get_type_name(enum dialect dialect, uint64_t code)
{
    switch (dialect) {
    case DIALECT_BUILTIN:
        return code < NX_COUNT(builtin_types) ? builtin_types[code] : nullptr;
    case DIALECT_VHLO:
        return code < NX_COUNT(vhlo_types) ? vhlo_types[code] : nullptr;
    case DIALECT_STABLEHLO:
        return code < NX_COUNT(stablehlo_types) ? stablehlo_types[code] : nullptr;
    case DIALECT_QUANT:
        return "Quantized";
    default:
        return nullptr;
    }
}

static struct mlir_types read_types(struct decoder *decoder, struct cursor *cursor)
{
    struct mlir_types types = {.count = read_count(cursor)};
    types.items = NX_NEW(decoder->file->scratch, const struct mlir_type *, types.count);
    for (size_t i = 0; i < types.count; i++)
        types.items[i] = mlir_read_type(decoder, cursor);
    return types;
}

/* The encoding is width * 4 + signedness, where 1 is signed and 2 is unsigned. */
static const struct mlir_type *decode_integer(struct decoder *decoder, struct cursor *cursor)
{
    static const char *const prefixes[] = {"i", "si", "ui", "?"};
    uint64_t number = read_varint(cursor);
    return mlir_make_named_type(decoder->file,
                                mlir_string_to_bytes(nx_format(decoder->file->scratch, "%s%" PRIu64,
                                                               prefixes[number % 4], number / 4)));
}

/* The only tensor encoding in StableHLO is a list of bounds. */
static const struct mlir_type *decode_tensor(struct decoder *decoder, struct cursor *cursor,
                                             bool is_encoded)
{
    mlir_position position = cursor->position;
    const struct mlir_attribute *bounds =
        is_encoded ? mlir_read_attribute(decoder, cursor) : nullptr;
    if (bounds && bounds->kind != MLIR_INTEGERS)
        return mlir_make_unsupported_type(decoder->file, "tensor<...> with an encoding");
    struct hlo_ints dims = mlir_read_signed_list(cursor);
    return mlir_make_tensor_type(decoder->file, position, dims,
                                 bounds ? bounds->integers : (struct hlo_ints){0},
                                 mlir_read_type(decoder, cursor));
}

/* Execution is synchronous, so a future has the type of its value. */
static const struct mlir_type *decode_future(struct decoder *decoder, struct cursor *cursor)
{
    struct mlir_types types = read_types(decoder, cursor);
    return types.count == 1 ? types.items[0]
                            : mlir_make_unsupported_type(decoder->file, "future of several values");
}

const struct mlir_type *mlir_decode_type(struct decoder *decoder, struct cursor *cursor,
                                         enum dialect dialect)
{
    struct mlir_file *file = decoder->file;
    mlir_position position = cursor->position;
    uint64_t code = read_varint(cursor);
    const char *name = get_type_name(dialect, code);
    if (!name)
        return mlir_make_unsupported_type(
            file, nx_format(file->scratch, "with the code %" PRIu64 " at byte %zu", code,
                            (size_t)(position - file->bytes.data)));
    if (strcmp(name, "Tensor") == 0 || strcmp(name, "EncodedTensor") == 0)
        return decode_tensor(decoder, cursor, name[0] == 'E');
    if (strcmp(name, "Integer") == 0)
        return decode_integer(decoder, cursor);
    if (strcmp(name, "Complex") == 0)
        return mlir_make_complex_type(file, mlir_read_type(decoder, cursor));
    if (strcmp(name, "Tuple") == 0)
        return mlir_make_tuple_type(file, position, read_types(decoder, cursor));
    if (strcmp(name, "Function") == 0) {
        struct mlir_types inputs = read_types(decoder, cursor);
        return mlir_make_function_type(file, inputs, read_types(decoder, cursor));
    }
    if (strcmp(name, "Token") == 0)
        return mlir_make_token_type(file);
    if (strcmp(name, "Future") == 0)
        return decode_future(decoder, cursor);
    if (strcmp(name, "Quantized") == 0)
        return mlir_make_quantized_type(file);
    if (strcmp(name, "Unranked") == 0)
        return mlir_make_unranked_type(file);
    return mlir_make_named_type(file, mlir_string_to_bytes(name));
}
