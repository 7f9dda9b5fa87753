/* Every chain of instructions that only move elements becomes one view of the chain's source. */
#include "simplify/simplify.h"

static bool is_cast(const struct hlo_instruction *x)
{
    return x->opcode == HLO_CONVERT || x->opcode == HLO_NXCC_ROUND;
}

struct hlo_instruction *opt_emit_view(struct hlo_builder *b, struct hlo_instruction *source,
                                      const struct hlo_view *view, const struct hlo_shape *shape)
{
    if (source->opcode == HLO_RESHAPE)
        source = source->operands[0];
    if (hlo_view_is_contiguous(view) &&
        hlo_count_elements(shape) == hlo_count_elements(source->shape))
        return hlo_shape_equal(shape, source->shape) ? source
                                                     : HLO_EMIT(b, HLO_RESHAPE, shape, source);
    struct hlo_instruction *result = HLO_EMIT(b, HLO_NXCC_VIEW, shape, source);
    hlo_set_view(b->module->arena, result, view);
    return result;
}

struct hlo_instruction *opt_emit_splat(struct hlo_builder *b, struct hlo_instruction *x,
                                       const struct hlo_shape *shape)
{
    struct hlo_view view;
    hlo_get_view(x, &view);
    hlo_init_view(&view, view.offset);
    hlo_view_add_axis(&view, (int64_t)hlo_count_elements(shape), 0);
    return opt_emit_view(b, x->opcode == HLO_NXCC_VIEW ? x->operands[0] : x, &view,
                         hlo_change_element_type(b->module->arena, shape, x->shape->type));
}

static void compose_broadcast(const struct hlo_instruction *broadcast,
                              const struct hlo_split_view *in, struct hlo_view *out)
{
    struct hlo_ints mapping = hlo_get_ints(broadcast, HLO_ATTR_DIMENSIONS);
    for (size_t d = 0; d < broadcast->shape->rank; d++) {
        int from = hlo_ints_find(mapping, (int64_t)d);
        if (from >= 0 && broadcast->operands[0]->shape->dims[from] > 1)
            hlo_view_add_dimension(out, in, from);
        else
            hlo_view_add_axis(out, broadcast->shape->dims[d], 0);
    }
}

static void compose_reverse(const struct hlo_instruction *reverse, const struct hlo_split_view *in,
                            struct hlo_view *out)
{
    struct hlo_ints reversed = hlo_get_ints(reverse, HLO_ATTR_DIMENSIONS);
    for (size_t d = 0; d < reverse->shape->rank; d++) {
        bool is_reversed = hlo_ints_find(reversed, (int64_t)d) >= 0;
        for (size_t i = in->starts[d]; i < in->starts[d + 1]; i++) {
            struct hlo_axis axis = in->axes[i];
            out->offset += is_reversed ? (axis.size - 1) * axis.stride : 0;
            hlo_view_add_axis(out, axis.size, is_reversed ? -axis.stride : axis.stride);
        }
    }
}

static bool compose_slice(const struct hlo_instruction *slice, const struct hlo_split_view *in,
                          struct hlo_view *out)
{
    struct hlo_ints start = hlo_get_ints(slice, HLO_ATTR_SLICE_START);
    struct hlo_ints step = hlo_get_ints(slice, HLO_ATTR_SLICE_STRIDE);
    for (size_t d = 0; d < slice->shape->rank; d++) {
        int64_t size = slice->shape->dims[d];
        if (size == slice->operands[0]->shape->dims[d]) {
            hlo_view_add_dimension(out, in, (int64_t)d);
            continue;
        }
        if (in->starts[d + 1] - in->starts[d] != 1)
            return false;
        int64_t stride = in->axes[in->starts[d]].stride;
        out->offset += start.items[d] * stride;
        hlo_view_add_axis(out, size, size > 1 ? step.items[d] * stride : 0);
    }
    return true;
}

/* Sets `out` to the view that `instruction` reads, given the view `in` of its operand. Returns
 * false if no view can express it. */
static bool compose_view(const struct hlo_instruction *instruction, const struct hlo_view *in,
                         struct hlo_view *out)
{
    hlo_init_view(out, in->offset);
    if (instruction->opcode == HLO_RESHAPE) {
        for (size_t i = 0; i < in->count; i++)
            hlo_view_add_axis(out, in->axes[i].size, in->axes[i].stride);
        return true;
    }
    struct hlo_split_view split;
    if (!hlo_view_split(in, hlo_get_dims(instruction->operands[0]->shape), &split))
        return false;
    if (instruction->opcode == HLO_SLICE && !compose_slice(instruction, &split, out))
        return false;
    if (instruction->opcode == HLO_BROADCAST)
        compose_broadcast(instruction, &split, out);
    if (instruction->opcode == HLO_REVERSE)
        compose_reverse(instruction, &split, out);
    struct hlo_ints order = hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS);
    for (size_t d = 0; instruction->opcode == HLO_TRANSPOSE && d < order.count; d++)
        hlo_view_add_dimension(out, &split, order.items[d]);
    return out->count <= HLO_MAX_RANK;
}

static struct hlo_instruction *convert_to_view(struct hlo_builder *b,
                                               struct hlo_instruction *instruction)
{
    struct hlo_instruction *x = instruction->operands[0];
    struct hlo_view in, out;
    hlo_get_view(x, &in);
    if (x->opcode == HLO_NXCC_VIEW && compose_view(instruction, &in, &out))
        return opt_emit_view(b, x->operands[0], &out, instruction->shape);
    hlo_init_view(&in, 0);
    hlo_view_add_axis(&in, (int64_t)hlo_count_elements(x->shape), 1);
    return compose_view(instruction, &in, &out) ? opt_emit_view(b, x, &out, instruction->shape)
                                                : nullptr;
}

/* A cast of a materialized value is placed after the data movement, where a dot can fuse both. */
static bool should_move_before_cast(const struct hlo_instruction *instruction)
{
    const struct hlo_instruction *cast = instruction->operands[0];
    if (!is_cast(cast) || hlo_count_elements(instruction->shape) > hlo_count_elements(cast->shape))
        return false;
    const struct hlo_instruction *source = cast->operands[0];
    return !opt_is_computed_in_loop(hlo_is_view_or_reshape(source) ? source->operands[0] : source);
}

struct hlo_instruction *opt_simplify_movement(struct hlo_builder *b,
                                              struct hlo_instruction *instruction)
{
    if (should_move_before_cast(instruction)) {
        struct hlo_instruction *cast = instruction->operands[0], moved = *instruction;
        moved.operands = cast->operands;
        moved.shape = hlo_change_element_type(b->module->arena, instruction->shape,
                                              cast->operands[0]->shape->type);
        struct hlo_instruction *view = convert_to_view(b, &moved);
        if (view) {
            cast = opt_clone_with_shape(b, cast, instruction->shape);
            cast->operands[0] = view;
            hlo_append_instruction(b->module->arena, b->computation, cast);
            return cast;
        }
    }
    struct hlo_instruction *view = convert_to_view(b, instruction);
    return view ? view : instruction;
}

struct hlo_instruction *opt_emit_reshape(struct hlo_builder *b, struct hlo_instruction *x,
                                         struct hlo_ints dims)
{
    if (hlo_ints_equal(hlo_get_dims(x->shape), dims))
        return x;
    const struct hlo_shape *shape = hlo_make_array_shape(b->module->arena, x->shape->type, dims);
    return opt_append_simplified(b, opt_create_unattached(b, HLO_RESHAPE, shape, x));
}

struct hlo_instruction *opt_emit_broadcast(struct hlo_builder *b, struct hlo_instruction *x,
                                           const struct hlo_shape *shape,
                                           struct hlo_ints dimension_map)
{
    struct hlo_instruction *broadcast = opt_create_unattached(b, HLO_BROADCAST, shape, x);
    hlo_set_ints(b->module->arena, broadcast, HLO_ATTR_DIMENSIONS, dimension_map);
    return opt_append_simplified(b, broadcast);
}

/* Rewrites a multidimensional iota as a broadcast of a one-dimensional iota. */
struct hlo_instruction *opt_simplify_iota(struct hlo_builder *b, struct hlo_instruction *iota)
{
    const struct hlo_shape *shape = iota->shape;
    if (shape->rank < 2)
        return iota;
    struct nx_arena *arena = b->module->arena;
    struct hlo_ints iota_dimension = hlo_get_ints(iota, HLO_ATTR_DIMENSIONS);
    struct hlo_ints length = {&shape->dims[iota_dimension.items[0]], 1};
    struct hlo_instruction *vector = hlo_emit_instruction(
        b, HLO_IOTA, hlo_make_array_shape(arena, shape->type, length), nullptr, 0);
    hlo_set_ints(arena, vector, HLO_ATTR_DIMENSIONS, HLO_INTS(0));
    return opt_emit_broadcast(b, vector, shape, iota_dimension);
}
