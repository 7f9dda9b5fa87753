/* Rewrites nxcc-specific operations as standard XLA operations. */
#include "show/show.h"

#include "hlo/build.h"
#include "hlo/frontend.h"
#include "hlo/view.h"
#include "tensor/element.h"

#include <math.h>
#include <stdlib.h>

/* A view expressed as a slice of its reshaped source. The last dimension has size 1. */
struct slice {
    size_t rank;
    int64_t source[HLO_MAX_RANK], start[HLO_MAX_RANK], size[HLO_MAX_RANK];
    int64_t axis[HLO_MAX_RANK]; /* of the view, for each dimension but the last */
};

[[nodiscard]] static bool match_slice(const struct hlo_view *view, int64_t source_size,
                                      struct slice *slice)
{
    if (view->count >= HLO_MAX_RANK)
        return false;
    size_t count = 0;
    int64_t min_offset = view->offset;
    for (size_t a = 0; a < view->count; a++) {
        int64_t stride = view->axes[a].stride;
        if (stride == 0)
            continue;
        min_offset += stride < 0 ? stride * (view->axes[a].size - 1) : 0;
        size_t index = count++;
        for (; index > 0 && llabs(view->axes[slice->axis[index - 1]].stride) < llabs(stride);
             index--)
            slice->axis[index] = slice->axis[index - 1];
        slice->axis[index] = (int64_t)a;
    }
    slice->rank = count + 1;
    int64_t outer = source_size;
    for (size_t d = 0; d < slice->rank; d++) {
        struct hlo_axis axis = d < count ? view->axes[slice->axis[d]] : (struct hlo_axis){1, 1};
        int64_t stride = llabs(axis.stride);
        slice->source[d] = outer / stride;
        slice->start[d] = min_offset % outer / stride;
        slice->size[d] = axis.size;
        if (outer % stride != 0 || slice->start[d] + axis.size > slice->source[d])
            return false;
        outer = stride;
    }
    return true;
}

static struct hlo_instruction *emit_slice(struct hlo_builder *b, struct hlo_instruction *x,
                                          const struct slice *slice)
{
    struct nx_arena *arena = b->module->arena;
    size_t rank = slice->rank - (slice->source[slice->rank - 1] == 1);
    struct hlo_ints source = {slice->source, rank}, size = {slice->size, rank};
    if (!hlo_ints_equal(source, size)) {
        int64_t limit[HLO_MAX_RANK], stride[HLO_MAX_RANK];
        for (size_t d = 0; d < rank; d++) {
            limit[d] = slice->start[d] + slice->size[d];
            stride[d] = 1;
        }
        x = hlo_emit_reshape(b, x, source);
        x = HLO_EMIT(b, HLO_SLICE, hlo_make_array_shape(arena, x->shape->type, size), x);
        hlo_set_ints(arena, x, HLO_ATTR_SLICE_START, (struct hlo_ints){slice->start, rank});
        hlo_set_ints(arena, x, HLO_ATTR_SLICE_LIMIT, (struct hlo_ints){limit, rank});
        hlo_set_ints(arena, x, HLO_ATTR_SLICE_STRIDE, (struct hlo_ints){stride, rank});
    }
    return hlo_emit_reshape(b, x, (struct hlo_ints){slice->size, slice->rank - 1});
}

static struct hlo_instruction *emit_sliced_view(struct hlo_builder *b, struct hlo_instruction *x,
                                                const struct hlo_view *view,
                                                const struct slice *slice)
{
    int64_t sizes[HLO_MAX_RANK], order[HLO_MAX_RANK], broadcast_dims[HLO_MAX_RANK],
        reversed_dims[HLO_MAX_RANK];
    size_t count = 0, reversed_count = 0;
    for (size_t a = 0; a < view->count; a++) {
        sizes[a] = view->axes[a].size;
        if (view->axes[a].stride < 0)
            reversed_dims[reversed_count++] = (int64_t)count;
        if (view->axes[a].stride == 0)
            continue;
        order[count] = hlo_ints_find((struct hlo_ints){slice->axis, slice->rank - 1}, (int64_t)a);
        broadcast_dims[count++] = (int64_t)a;
    }
    x = hlo_emit_transpose(b, emit_slice(b, x, slice), (struct hlo_ints){order, count});
    if (reversed_count > 0) {
        x = hlo_emit_unary(b, HLO_REVERSE, x);
        hlo_set_ints(b->module->arena, x, HLO_ATTR_DIMENSIONS,
                     (struct hlo_ints){reversed_dims, reversed_count});
    }
    return hlo_emit_broadcast(b, x, (struct hlo_ints){sizes, view->count},
                              (struct hlo_ints){broadcast_dims, count});
}

/* General case: computes the source index of each element of `view`, and gathers them. */
static struct hlo_instruction *gather_view(struct hlo_builder *b, struct hlo_instruction *x,
                                           const struct hlo_view *view, int64_t count)
{
    struct nx_arena *arena = b->module->arena;
    const struct hlo_shape *shape = hlo_make_array_shape(arena, NX_S64, HLO_INTS(count));
    struct hlo_instruction *quotient = hlo_emit_instruction(b, HLO_IOTA, shape, nullptr, 0);
    hlo_set_ints(arena, quotient, HLO_ATTR_DIMENSIONS, HLO_INTS(0));
    struct hlo_instruction *index = hlo_emit_splat(b, shape, (double)view->offset);
    for (size_t a = view->count; a-- > 0;) {
        struct hlo_instruction *size = hlo_emit_splat(b, shape, (double)view->axes[a].size);
        struct hlo_instruction *stride = hlo_emit_splat(b, shape, (double)view->axes[a].stride);
        struct hlo_instruction *coordinate = hlo_emit_binary(b, HLO_REMAINDER, quotient, size);
        index = hlo_emit_binary(b, HLO_ADD, index,
                                hlo_emit_binary(b, HLO_MULTIPLY, coordinate, stride));
        quotient = a > 0 ? hlo_emit_binary(b, HLO_DIVIDE, quotient, size) : nullptr;
    }
    x = hlo_emit_reshape(b, x, HLO_INTS((int64_t)hlo_count_elements(x->shape)));
    x = HLO_EMIT(b, HLO_GATHER, hlo_change_element_type(arena, shape, x->shape->type), x, index);
    hlo_set_ints(arena, x, HLO_ATTR_COLLAPSED_DIMS, HLO_INTS(0));
    hlo_set_ints(arena, x, HLO_ATTR_INDEX_MAP, HLO_INTS(0));
    hlo_set_ints(arena, x, HLO_ATTR_SLICE_SIZES, HLO_INTS(1));
    hlo_set_int(arena, x, HLO_ATTR_INDEX_VECTOR_DIM, 1);
    return x;
}

static struct hlo_instruction *rewrite_view(struct hlo_builder *b,
                                            const struct hlo_instruction *instruction)
{
    struct hlo_view view;
    struct slice slice;
    hlo_get_view(instruction, &view);
    struct hlo_instruction *x = instruction->operands[0];
    if (hlo_view_is_uniform(&view) && x->shape->rank == 0)
        return hlo_emit_broadcast(b, x, hlo_get_dims(instruction->shape), (struct hlo_ints){0});
    x = match_slice(&view, (int64_t)hlo_count_elements(x->shape), &slice)
            ? emit_sliced_view(b, x, &view, &slice)
            : gather_view(b, x, &view, (int64_t)hlo_count_elements(instruction->shape));
    return hlo_emit_reshape(b, x, hlo_get_dims(instruction->shape));
}

static struct hlo_instruction *rewrite_round(struct hlo_builder *b,
                                             const struct hlo_instruction *instruction)
{
    /* Convert through these types, because reduce-precision flushes their subnormal numbers. */
    static const struct {
        int exponent_bits, mantissa_bits;
        enum nx_type type;
    } narrow_types[] = {{5, 10, NX_F16}, {5, 2, NX_F8E5M2}, {4, 3, NX_F8E4M3}};
    struct nx_rounding rounding = {(int)hlo_get_int(instruction, HLO_ATTR_EXPONENT_BITS),
                                   (int)hlo_get_int(instruction, HLO_ATTR_MANTISSA_BITS), true};
    struct hlo_instruction *x = instruction->operands[0];
    if (hlo_get_int(instruction, HLO_ATTR_SATURATE)) {
        double largest = nx_round_to(rounding, INFINITY);
        struct hlo_instruction *low = hlo_emit_splat(b, x->shape, -largest);
        x = HLO_EMIT(b, HLO_CLAMP, x->shape, low, x, hlo_emit_splat(b, x->shape, largest));
    }
    for (size_t i = 0; i < NX_COUNT(narrow_types); i++)
        if (narrow_types[i].exponent_bits == rounding.exponent_bits &&
            narrow_types[i].mantissa_bits == rounding.mantissa_bits)
            return hlo_emit_convert(b, hlo_emit_convert(b, x, narrow_types[i].type),
                                    instruction->shape->type);
    x = hlo_emit_unary(b, HLO_REDUCE_PRECISION, x);
    hlo_set_int(b->module->arena, x, HLO_ATTR_EXPONENT_BITS, rounding.exponent_bits);
    hlo_set_int(b->module->arena, x, HLO_ATTR_MANTISSA_BITS, rounding.mantissa_bits);
    return x;
}

/* Converts `fusion` to a call: XLA has different fusion kinds, and forbids a shared fused
 * computation. */
static void convert_fusion_to_call(struct nx_arena *arena, struct hlo_instruction *fusion)
{
    struct nx_text entries = nx_text_new(arena);
    hlo_entries_add(&entries, hlo_string_to_bytes("nxcc_fusion"),
                    hlo_get_bytes(fusion, HLO_ATTR_FUSION_KIND));
    hlo_add_frontend_attributes(arena, fusion, hlo_text_to_bytes(&entries));
    hlo_set_bytes(arena, fusion, HLO_ATTR_FUSION_KIND, "", 0);
    fusion->opcode = HLO_CALL;
}

[[nodiscard]] static struct hlo_instruction *
rewrite_instruction(struct hlo_builder *b, struct hlo_instruction *instruction, void *,
                    struct nx_error *)
{
    hlo_set_ints(b->module->arena, instruction, HLO_ATTR_BUFFER_OFFSETS, (struct hlo_ints){0});
    if (instruction->opcode == HLO_NXCC_VIEW)
        return rewrite_view(b, instruction);
    if (instruction->opcode == HLO_NXCC_ROUND)
        return rewrite_round(b, instruction);
    if (instruction->opcode == HLO_FUSION)
        convert_fusion_to_call(b->module->arena, instruction);
    return instruction;
}

void inspect_make_portable(struct hlo_module *module)
{
    struct nx_error unused_error; /* rewrite_instruction() cannot fail */
    for (size_t c = 0; c < module->computations.count; c++)
        (void)hlo_rewrite_computation(module, module->computations.items[c],
                                      &(struct hlo_rewrite){.rule = rewrite_instruction},
                                      &unused_error);
    module->resolved_rank_count = 0;
    module->has_global_shapes = false;
}
