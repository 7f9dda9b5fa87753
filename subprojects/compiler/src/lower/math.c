#include "lower/math.h"

struct hlo_instruction *opt_emit_add(struct hlo_builder *b, struct hlo_instruction *x,
                                     struct hlo_instruction *y)
{
    return hlo_emit_binary(b, HLO_ADD, x, y);
}

struct hlo_instruction *opt_emit_subtract(struct hlo_builder *b, struct hlo_instruction *x,
                                          struct hlo_instruction *y)
{
    return hlo_emit_binary(b, HLO_SUBTRACT, x, y);
}

struct hlo_instruction *opt_emit_multiply(struct hlo_builder *b, struct hlo_instruction *x,
                                          struct hlo_instruction *y)
{
    return hlo_emit_binary(b, HLO_MULTIPLY, x, y);
}

struct hlo_instruction *opt_emit_scalar_op(struct hlo_builder *b, enum hlo_opcode opcode,
                                           struct hlo_instruction *x, double scalar)
{
    return hlo_emit_binary(b, opcode, x, hlo_emit_splat(b, x->shape, scalar));
}

struct hlo_instruction *opt_emit_compare(struct hlo_builder *b, enum hlo_direction direction,
                                         struct hlo_instruction *x, struct hlo_instruction *y)
{
    struct nx_arena *arena = b->module->arena;
    struct hlo_instruction *compare =
        HLO_EMIT(b, HLO_COMPARE, hlo_change_element_type(arena, x->shape, NX_PRED), x, y);
    hlo_set_int(arena, compare, HLO_ATTR_DIRECTION, direction);
    return compare;
}

struct hlo_instruction *opt_emit_iota(struct hlo_builder *b, enum nx_type type,
                                      struct hlo_ints dims, int64_t dimension)
{
    struct nx_arena *arena = b->module->arena;
    struct hlo_instruction *iota =
        hlo_emit_instruction(b, HLO_IOTA, hlo_make_array_shape(arena, type, dims), nullptr, 0);
    hlo_set_ints(arena, iota, HLO_ATTR_DIMENSIONS, HLO_INTS(dimension));
    return iota;
}

struct hlo_instruction *opt_emit_sum(struct hlo_builder *b, struct hlo_instruction *x,
                                     struct hlo_ints dimensions)
{
    return hlo_emit_reduce(b, HLO_ADD, x, hlo_emit_scalar(b, x->shape->type, 0), dimensions);
}

struct hlo_ints opt_list_other_dimensions(size_t rank, int64_t dimension,
                                          int64_t buffer[HLO_MAX_RANK])
{
    size_t count = 0;
    for (int64_t i = 0; i < (int64_t)rank; i++)
        if (i != dimension)
            buffer[count++] = i;
    return (struct hlo_ints){buffer, count};
}
