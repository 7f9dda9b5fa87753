#include "hlo/build.h"

#include "tensor/element.h"

struct hlo_instruction *hlo_emit_instruction(struct hlo_builder *b, enum hlo_opcode opcode,
                                             const struct hlo_shape *shape,
                                             struct hlo_instruction *const *operands, size_t count)
{
    struct hlo_instruction *result =
        hlo_instruction_new(b->module->arena, opcode, shape, operands, count);
    if (b->prototype) {
        result->name = b->prototype->name;
        result->origin = b->prototype->origin;
    }
    hlo_append_instruction(b->module->arena, b->computation, result);
    return result;
}

static struct hlo_instruction *emit_array(struct hlo_builder *b, enum hlo_opcode opcode,
                                          struct hlo_instruction *x, struct hlo_ints dims,
                                          struct hlo_ints dimensions)
{
    struct nx_arena *arena = b->module->arena;
    struct hlo_instruction *result =
        HLO_EMIT(b, opcode, hlo_make_array_shape(arena, x->shape->type, dims), x);
    hlo_set_ints(arena, result, HLO_ATTR_DIMENSIONS, dimensions);
    return result;
}

struct hlo_instruction *hlo_emit_parameter(struct hlo_builder *b, const struct hlo_shape *shape)
{
    struct hlo_instruction *result = hlo_emit_instruction(b, HLO_PARAMETER, shape, nullptr, 0);
    hlo_set_int(b->module->arena, result, HLO_ATTR_PARAMETER_NUMBER,
                (int64_t)b->computation->parameters.count);
    NX_PUSH(b->module->arena, &b->computation->parameters, result);
    return result;
}

struct hlo_instruction *hlo_emit_scalar(struct hlo_builder *b, enum nx_type type, double value)
{
    struct nx_arena *arena = b->module->arena;
    void *data = nx_alloc(arena, 1, nx_types[type].bytes);
    enum nx_type real_type = type == NX_C64 ? NX_F32 : type == NX_C128 ? NX_F64 : type;
    nx_set_double(real_type, data, 0, value);
    struct hlo_instruction *result = hlo_emit_instruction(
        b, HLO_CONSTANT, hlo_make_array_shape(arena, type, (struct hlo_ints){0}), nullptr, 0);
    result->literal = nx_copy_array(arena, &data, 1, sizeof data);
    return result;
}

struct hlo_instruction *hlo_emit_splat(struct hlo_builder *b, const struct hlo_shape *shape,
                                       double value)
{
    return hlo_emit_broadcast(b, hlo_emit_scalar(b, shape->type, value), hlo_get_dims(shape),
                              (struct hlo_ints){0});
}

struct hlo_instruction *hlo_emit_unary(struct hlo_builder *b, enum hlo_opcode opcode,
                                       struct hlo_instruction *x)
{
    return HLO_EMIT(b, opcode, x->shape, x);
}

struct hlo_instruction *hlo_emit_binary(struct hlo_builder *b, enum hlo_opcode opcode,
                                        struct hlo_instruction *x, struct hlo_instruction *y)
{
    return HLO_EMIT(b, opcode, x->shape, x, y);
}

struct hlo_instruction *hlo_emit_convert(struct hlo_builder *b, struct hlo_instruction *x,
                                         enum nx_type type)
{
    if (x->shape->type == type)
        return x;
    return HLO_EMIT(b, HLO_CONVERT, hlo_change_element_type(b->module->arena, x->shape, type), x);
}

struct hlo_instruction *hlo_emit_reshape(struct hlo_builder *b, struct hlo_instruction *x,
                                         struct hlo_ints dims)
{
    if (hlo_ints_equal(hlo_get_dims(x->shape), dims))
        return x;
    return emit_array(b, HLO_RESHAPE, x, dims, (struct hlo_ints){0});
}

static bool is_identity_permutation(struct hlo_ints ints)
{
    for (size_t i = 0; i < ints.count; i++)
        if (ints.items[i] != (int64_t)i)
            return false;
    return true;
}

struct hlo_instruction *hlo_emit_transpose(struct hlo_builder *b, struct hlo_instruction *x,
                                           struct hlo_ints permutation)
{
    if (is_identity_permutation(permutation))
        return x;
    int64_t dims[HLO_MAX_RANK];
    for (size_t i = 0; i < permutation.count; i++)
        dims[i] = x->shape->dims[permutation.items[i]];
    return emit_array(b, HLO_TRANSPOSE, x, (struct hlo_ints){dims, permutation.count}, permutation);
}

struct hlo_instruction *hlo_emit_broadcast(struct hlo_builder *b, struct hlo_instruction *x,
                                           struct hlo_ints dims, struct hlo_ints mapping)
{
    if (hlo_ints_equal(hlo_get_dims(x->shape), dims) && is_identity_permutation(mapping))
        return x;
    return emit_array(b, HLO_BROADCAST, x, dims, mapping);
}

struct hlo_computation *hlo_build_binary_combiner(const struct hlo_builder *outer,
                                                  enum hlo_opcode opcode, enum nx_type type)
{
    struct hlo_builder b = *outer;
    const struct hlo_shape *scalar =
        hlo_make_array_shape(b.module->arena, type, (struct hlo_ints){0});
    b.computation = hlo_computation_new(b.module, hlo_opcodes[opcode].name);
    struct hlo_instruction *x = hlo_emit_parameter(&b, scalar);
    struct hlo_instruction *y = hlo_emit_parameter(&b, scalar);
    b.computation->root = hlo_emit_binary(&b, opcode, x, y);
    return b.computation;
}

struct hlo_instruction *hlo_emit_reduce(struct hlo_builder *b, enum hlo_opcode opcode,
                                        struct hlo_instruction *x, struct hlo_instruction *initial,
                                        struct hlo_ints dimensions)
{
    struct nx_arena *arena = b->module->arena;
    int64_t result_dims[HLO_MAX_RANK];
    size_t rank = 0;
    for (size_t i = 0; i < x->shape->rank; i++)
        if (hlo_ints_find(dimensions, (int64_t)i) < 0)
            result_dims[rank++] = x->shape->dims[i];
    const struct hlo_shape *shape =
        hlo_make_array_shape(arena, x->shape->type, (struct hlo_ints){result_dims, rank});
    struct hlo_instruction *result = HLO_EMIT(b, HLO_REDUCE, shape, x, initial);
    hlo_set_ints(arena, result, HLO_ATTR_DIMENSIONS, dimensions);
    hlo_set_callee(arena, result, hlo_build_binary_combiner(b, opcode, initial->shape->type));
    return result;
}

void hlo_set_callee(struct nx_arena *arena, struct hlo_instruction *instruction,
                    struct hlo_computation *callee)
{
    instruction->callees = nx_copy_array(arena, &callee, 1, sizeof(void *));
    instruction->callee_count = 1;
}

struct hlo_instruction *hlo_emit_tuple(struct hlo_builder *b,
                                       struct hlo_instruction *const *elements, size_t count)
{
    struct nx_arena *arena = b->module->arena;
    const struct hlo_shape **shapes = NX_NEW(arena, const struct hlo_shape *, count);
    for (size_t i = 0; i < count; i++)
        shapes[i] = elements[i]->shape;
    return hlo_emit_instruction(b, HLO_TUPLE, hlo_make_tuple_shape(arena, shapes, count), elements,
                                count);
}

struct hlo_instruction *hlo_emit_tuple_element(struct hlo_builder *b, struct hlo_instruction *tuple,
                                               size_t index)
{
    struct hlo_instruction *result =
        HLO_EMIT(b, HLO_GET_TUPLE_ELEMENT, tuple->shape->elements[index], tuple);
    hlo_set_int(b->module->arena, result, HLO_ATTR_TUPLE_INDEX, (int64_t)index);
    return result;
}

bool hlo_is_binary_combiner(const struct hlo_computation *computation, enum hlo_opcode *opcode)
{
    const struct hlo_instruction *root = computation->root;
    if (computation->parameters.count != 2 || root->operand_count != 2 ||
        !hlo_has_trait(root, HLO_ELEMENTWISE))
        return false;
    const struct hlo_instruction *x = computation->parameters.items[0];
    const struct hlo_instruction *y = computation->parameters.items[1];
    bool in_order = root->operands[0] == x && root->operands[1] == y;
    bool swapped = root->operands[0] == y && root->operands[1] == x;
    if (!in_order && !(swapped && hlo_has_trait(root, HLO_COMMUTATIVE)))
        return false;
    *opcode = root->opcode;
    return true;
}
