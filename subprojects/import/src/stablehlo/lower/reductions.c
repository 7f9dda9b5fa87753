/* Lowers operators whose regions compute on scalars. */
#include "lower/lowering.h"

void shlo_widen_values(struct lowering *lowering, struct value_list values, size_t first,
                       size_t count, const struct mlir_region *reducer)
{
    for (size_t i = 0; i < count && i < reducer->argument_count && first + i < values.count; i++) {
        struct hlo_instruction **value = &values.items[first + i];
        const struct hlo_shape *from = (*value)->shape, *to = reducer->arguments[i].shape;
        const struct nx_type_info *narrow = &nx_types[from->type], *wide = &nx_types[to->type];
        bool is_same_kind =
            narrow->class == wide->class || (nx_is_integer(from->type) && nx_is_integer(to->type));
        if (hlo_is_array(from) && is_same_kind && wide->bits >= narrow->bits)
            *value = hlo_emit_convert(&lowering->builder, *value, to->type);
    }
}

static void set_list_or_default(struct lowering *lowering, struct hlo_instruction *instruction,
                                enum hlo_attribute_key key, struct hlo_ints list, size_t rank,
                                int64_t default_value)
{
    int64_t defaults[HLO_MAX_RANK];
    for (size_t d = 0; d < rank; d++)
        defaults[d] = default_value;
    hlo_set_ints(lowering->arena, instruction, key,
                 list.count > 0 ? list : (struct hlo_ints){defaults, rank});
}

void shlo_set_window(struct lowering *lowering, struct hlo_instruction *instruction,
                     struct window window)
{
    size_t rank = window.sizes.count;
    if (rank > HLO_MAX_RANK || (window.padding.count > 0 && window.padding.count != 2 * rank))
        shlo_fail_invalid(lowering,
                          "expected a low and a high padding for each of the %zu window dimensions",
                          rank);
    int64_t low[HLO_MAX_RANK] = {0}, high[HLO_MAX_RANK] = {0};
    for (size_t d = 0; 2 * d < window.padding.count; d++) {
        low[d] = window.padding.items[2 * d];
        high[d] = window.padding.items[2 * d + 1];
    }
    hlo_set_ints(lowering->arena, instruction, HLO_ATTR_WINDOW_SIZE, window.sizes);
    hlo_set_ints(lowering->arena, instruction, HLO_ATTR_WINDOW_PAD_LOW,
                 (struct hlo_ints){low, rank});
    hlo_set_ints(lowering->arena, instruction, HLO_ATTR_WINDOW_PAD_HIGH,
                 (struct hlo_ints){high, rank});
    set_list_or_default(lowering, instruction, HLO_ATTR_WINDOW_STRIDE, window.strides, rank, 1);
    set_list_or_default(lowering, instruction, HLO_ATTR_WINDOW_DILATION, window.dilations, rank, 1);
    set_list_or_default(lowering, instruction, HLO_ATTR_BASE_DILATION, window.base_dilations, rank,
                        1);
    set_list_or_default(lowering, instruction, HLO_ATTR_WINDOW_REVERSAL, window.reversal, rank, 0);
}

static struct hlo_instruction *emit_with_region(struct lowering *lowering, struct value_list values)
{
    struct hlo_instruction *instruction =
        shlo_emit_results(lowering, lowering->operation->definition->opcode, values);
    hlo_set_callee(lowering->arena, instruction, shlo_region_to_computation(lowering, 0));
    return instruction;
}

/* The operands are the inputs, then an initial value for each. */
void shlo_lower_reduce(struct lowering *lowering)
{
    struct value_list values = shlo_get_all_operands(lowering);
    size_t count = values.count / 2;
    shlo_widen_values(lowering, values, 0, count, lowering->operation->regions);
    shlo_widen_values(lowering, values, count, count, lowering->operation->regions);
    emit_with_region(lowering, values);
}

void shlo_lower_reduce_window(struct lowering *lowering)
{
    shlo_lower_reduce(lowering);
    shlo_set_window(
        lowering, lowering->main_instruction,
        (struct window){.sizes = shlo_get_list(lowering, "window_dimensions"),
                        .strides = shlo_get_list_or_empty(lowering, "window_strides"),
                        .padding = shlo_get_list_or_empty(lowering, "padding"),
                        .dilations = shlo_get_list_or_empty(lowering, "window_dilations"),
                        .base_dilations = shlo_get_list_or_empty(lowering, "base_dilations")});
}

/* XLA requires one element type for both regions, so the select computation converts its `wide`
 * parameters back to `narrow`. */
static struct hlo_computation *lower_select_region(struct lowering *lowering, enum nx_type wide,
                                                   enum nx_type narrow)
{
    const struct hlo_shape *scalar =
        hlo_make_array_shape(lowering->arena, wide, (struct hlo_ints){0});
    struct outer_scope outer_scope = shlo_open_computation(lowering, lowering->operation->name);
    struct hlo_instruction *pair[2];
    for (size_t i = 0; i < NX_COUNT(pair); i++)
        pair[i] = hlo_emit_convert(&lowering->builder,
                                   hlo_emit_parameter(&lowering->builder, scalar), narrow);
    struct value_list results =
        shlo_lower_region(lowering, &lowering->operation->regions[0], VALUES(pair[0], pair[1]));
    return shlo_close_computation(lowering, outer_scope, shlo_pack_values(lowering, results));
}

void shlo_lower_select_and_scatter(struct lowering *lowering)
{
    enum nx_type narrow = shlo_get_array_operand(lowering, 0)->shape->type;
    struct value_list values = shlo_get_all_operands(lowering);
    for (size_t i = 0; i < values.count; i++)
        shlo_widen_values(lowering, values, i, 1, &lowering->operation->regions[1]);
    struct hlo_instruction *instruction =
        shlo_emit_results(lowering, HLO_SELECT_AND_SCATTER, values);
    instruction->callees = NX_NEW(lowering->arena, struct hlo_computation *, 2);
    instruction->callees[instruction->callee_count++] =
        lower_select_region(lowering, values.items[0]->shape->type, narrow);
    instruction->callees[instruction->callee_count++] = shlo_region_to_computation(lowering, 1);

    int64_t ones[HLO_MAX_RANK];
    struct hlo_ints sizes = shlo_get_list_or_empty(lowering, "window_dimensions");
    for (size_t d = 0; d < NX_COUNT(ones); d++)
        ones[d] = 1;
    if (sizes.count == 0)
        sizes = (struct hlo_ints){ones, values.items[0]->shape->rank};
    shlo_set_window(lowering, instruction,
                    (struct window){.sizes = sizes,
                                    .strides = shlo_get_list_or_empty(lowering, "window_strides"),
                                    .padding = shlo_get_list_or_empty(lowering, "padding")});
}

/* The operands are the inputs, the indices, then an update for each input. */
void shlo_lower_scatter(struct lowering *lowering)
{
    struct value_list values = shlo_get_all_operands(lowering);
    size_t count = values.count / 2;
    shlo_widen_values(lowering, values, 0, count, lowering->operation->regions);
    shlo_widen_values(lowering, values, count + 1, count, lowering->operation->regions);
    emit_with_region(lowering, values);
}

void shlo_lower_sort(struct lowering *lowering)
{
    int64_t dimension = shlo_get_integer_or_default(lowering, "dimension", -1);
    if (dimension < 0)
        dimension += (int64_t)shlo_get_array_operand(lowering, 0)->shape->rank;
    shlo_set_dimension(lowering, emit_with_region(lowering, shlo_get_all_operands(lowering)),
                       dimension);
}

void shlo_lower_map(struct lowering *lowering)
{
    emit_with_region(lowering, shlo_get_all_operands(lowering));
}
