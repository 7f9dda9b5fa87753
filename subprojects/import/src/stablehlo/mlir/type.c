/* Type constructors, and conversion of types to IR shapes. */
#include "mlir/type.h"

#include "base/number.h"

#include <ctype.h>

constexpr int MAX_NAME_LENGTH = 40;

static const struct mlir_type *copy_type(struct mlir_file *file, struct mlir_type type)
{
    return nx_copy_array(file->scratch, &type, 1, sizeof type);
}

const struct mlir_type *mlir_make_unsupported_type(struct mlir_file *file, const char *name)
{
    return copy_type(file, (struct mlir_type){MLIR_UNSUPPORTED, .name = name});
}

const struct mlir_type *mlir_make_quantized_type(struct mlir_file *file)
{
    return copy_type(file,
                     (struct mlir_type){
                         MLIR_UNSUPPORTED, .name = "!quant.uniform (a quantized type)",
                         .hint = "export the model with integer tensors and explicit scales; "
                                 "`stablehlo-opt --stablehlo-legalize-quant-to-math` writes that"});
}

const struct mlir_type *mlir_make_unranked_type(struct mlir_file *file)
{
    return copy_type(file, (struct mlir_type){MLIR_UNSUPPORTED, .name = "tensor<*x...> (unranked)",
                                              .hint = "export the model with fixed sizes"});
}

/* XLA's type names are MLIR's in lower case, except for integers: i8 and si8 are s8, and ui8 is
 * u8. */
static enum nx_type find_element_type(const char *name)
{
    if (strcmp(name, "i1") == 0)
        return NX_PRED;
    if (strcmp(name, "index") == 0)
        return NX_S64;
    char xla_name[MAX_NAME_LENGTH + 1] = {name[0]};
    size_t length = 1;
    if (name[0] == 'i')
        xla_name[0] = 's';
    else if ((name[0] == 's' || name[0] == 'u') && name[1] == 'i')
        name++;
    else if (name[0] != 'f' && name[0] != 'b')
        return NX_INVALID;
    while (*++name)
        xla_name[length++] = (char)tolower((unsigned char)*name);
    return nx_find_type_by_name(xla_name, length);
}

const struct mlir_type *mlir_make_named_type(struct mlir_file *file, struct nx_bytes name)
{
    const char *text =
        nx_strndup(file->scratch, (const char *)name.data, NX_MIN(name.size, MAX_NAME_LENGTH));
    enum nx_type element = find_element_type(text);
    if (element == NX_INVALID)
        return mlir_make_unsupported_type(file, text);
    return copy_type(file, (struct mlir_type){MLIR_ELEMENT, element, .name = text});
}

const struct mlir_type *mlir_make_token_type(struct mlir_file *file)
{
    const struct hlo_shape *shape =
        hlo_make_array_shape(file->arena, NX_TOKEN, (struct hlo_ints){0});
    return copy_type(file, (struct mlir_type){MLIR_SHAPE, .shape = shape, .node_count = 1});
}

const struct mlir_type *mlir_make_complex_type(struct mlir_file *file, const struct mlir_type *part)
{
    if (part->element != NX_F32 && part->element != NX_F64)
        return mlir_make_unsupported_type(file, "complex<...> of parts other than f32 or f64");
    return copy_type(file,
                     (struct mlir_type){MLIR_ELEMENT, part->element == NX_F32 ? NX_C64 : NX_C128,
                                        .name = "complex"});
}

const struct mlir_type *mlir_make_tensor_type(struct mlir_file *file, mlir_position position,
                                              struct hlo_ints dims, struct hlo_ints bounds,
                                              const struct mlir_type *element)
{
    if (element->kind == MLIR_UNSUPPORTED)
        return element;
    if (element->kind != MLIR_ELEMENT)
        mlir_fail_at(file, position, "expected a tensor of numbers, such as tensor<2x3xf32>");
    if (bounds.count > 0 && bounds.count != dims.count)
        mlir_fail_at(file, position, "expected %zu bounds, found %zu", dims.count, bounds.count);

    int64_t sizes[HLO_MAX_RANK + 1];
    struct hlo_ints static_dims = {sizes, NX_MIN(dims.count, NX_COUNT(sizes))};
    uint64_t bounded = 0, unbounded = 0;
    for (size_t i = 0; i < static_dims.count; i++) {
        sizes[i] = dims.items[i];
        if (sizes[i] != MLIR_DYNAMIC)
            continue;
        bool has_bound = bounds.count > 0 && bounds.items[i] != MLIR_DYNAMIC;
        sizes[i] = has_bound ? bounds.items[i] : HLO_UNBOUNDED_DIMENSION;
        *(has_bound ? &bounded : &unbounded) |= UINT64_C(1) << i;
    }
    struct hlo_shape *shape =
        hlo_make_checked_array(file->arena, element->element, static_dims, (struct hlo_ints){0},
                               bounded || unbounded, file->error);
    if (!shape)
        mlir_throw_error(file, position);
    shape->bounded = (uint32_t)bounded;
    shape->unbounded = (uint32_t)unbounded;
    return copy_type(file, (struct mlir_type){MLIR_SHAPE, .shape = shape, .node_count = 1});
}

const struct mlir_type *mlir_make_tuple_type(struct mlir_file *file, mlir_position position,
                                             struct mlir_types elements)
{
    const struct hlo_shape **shapes =
        NX_NEW(file->scratch, const struct hlo_shape *, elements.count);
    size_t node_count = 1;
    for (size_t i = 0; i < elements.count; i++) {
        if (elements.items[i]->kind == MLIR_UNSUPPORTED)
            return elements.items[i];
        shapes[i] = mlir_type_to_shape(file, position, elements.items[i]);
        node_count += elements.items[i]->node_count;
    }
    /* Shared nested tuples can double in size at each level, which makes every traversal
     * exponential. */
    if (node_count > file->bytes.size)
        mlir_fail_at(
            file, position,
            "a tuple has more nested elements than the file has bytes, which is the limit");
    const struct hlo_shape *shape =
        hlo_make_checked_tuple(file->arena, shapes, elements.count, file->error);
    if (!shape)
        mlir_throw_error(file, position);
    return copy_type(file,
                     (struct mlir_type){MLIR_SHAPE, .shape = shape, .node_count = node_count});
}

const struct mlir_type *mlir_make_function_type(struct mlir_file *file, struct mlir_types inputs,
                                                struct mlir_types results)
{
    return copy_type(file, (struct mlir_type){MLIR_FUNCTION, .inputs = inputs, .results = results,
                                              .name = "of a function"});
}

const struct hlo_shape *mlir_type_to_shape(struct mlir_file *file, mlir_position position,
                                           const struct mlir_type *type)
{
    /* Each value of a tuple type requires a traversal of the type. */
    if (type->node_count > 1)
        mlir_charge_budget(file, position, type->node_count, sizeof(void *));
    if (type->kind == MLIR_SHAPE)
        return type->shape;
    mlir_fail_with_hint(
        file, position,
        type->hint ? type->hint
                   : "a value must be a tensor of one of XLA's element types, a tuple or "
                     "a token; finish lowering the model to StableHLO",
        "the type %s is not supported", nx_make_printable(file->scratch, type->name));
}
