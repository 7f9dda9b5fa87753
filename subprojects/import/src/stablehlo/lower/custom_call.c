/* Lowers custom calls. Most are preserved. A few encode an operation that StableHLO lacks; XLA
 * expands those on import, so no back end receives them. */
#include "lower/lowering.h"

static const struct mlir_attribute *get_backend_config(struct lowering *lowering,
                                                       const char *override_name)
{
    const struct mlir_attribute *config = shlo_find_attribute(lowering, "backend_config");
    const struct mlir_attribute *override = shlo_find_attribute(lowering, override_name);
    return override ? override : config;
}

static struct mlir_list get_callee_names(struct lowering *lowering)
{
    if (!shlo_find_attribute(lowering, "called_computations"))
        return (struct mlir_list){0};
    struct mlir_list names = shlo_get_attribute(lowering, "called_computations", MLIR_LIST)->list;
    mlir_charge_budget(lowering->file, lowering->operation->position, names.count, sizeof(void *));
    for (size_t i = 0; i < names.count; i++)
        if (names.items[i]->kind != MLIR_STRING)
            shlo_fail_invalid(lowering, "expected called_computations to be symbols");
    return names;
}

/* Expands ApproxTopK to an exact sort and slice. The operands are the inputs, then an initial value
 * for each. */
static void expand_approximate_top_k(struct lowering *lowering)
{
    const struct mlir_attribute *axis = mlir_find_member(
        get_backend_config(lowering, "mhlo.backend_config"), "reduction_dim", MLIR_INTEGER);
    struct mlir_list names = get_callee_names(lowering);
    if (!axis || names.count != 1 ||
        lowering->operation->operand_count != 2 * lowering->operation->result_count)
        shlo_fail_invalid(
            lowering,
            "expected ApproxTopK to have a reduction_dim, a comparator, and two operands for "
            "each result");
    struct hlo_computation *comparator = shlo_lower_function(lowering, names.items[0]->string);
    struct value_list inputs = shlo_get_operands(lowering, 0, lowering->operation->result_count);
    const struct hlo_shape *shape =
        inputs.count == 1 ? inputs.items[0]->shape : shlo_make_tuple_shape(lowering, inputs);
    struct hlo_instruction *sorted =
        hlo_emit_instruction(&lowering->builder, HLO_SORT, shape, inputs.items, inputs.count);
    shlo_set_dimension(lowering, sorted, axis->integer);
    hlo_set_int(lowering->arena, sorted, HLO_ATTR_IS_STABLE, 1);
    hlo_set_callee(lowering->arena, sorted, comparator);

    int64_t zeros[HLO_MAX_RANK] = {0}, ones[HLO_MAX_RANK];
    for (size_t d = 0; d < NX_COUNT(ones); d++)
        ones[d] = 1;
    for (size_t i = 0; i < inputs.count; i++) {
        const struct hlo_shape *result_shape = shlo_get_array_result_shape(lowering, i);
        struct hlo_instruction *slice = HLO_EMIT(
            &lowering->builder, HLO_SLICE, result_shape,
            inputs.count == 1 ? sorted : hlo_emit_tuple_element(&lowering->builder, sorted, i));
        hlo_set_ints(lowering->arena, slice, HLO_ATTR_SLICE_START,
                     (struct hlo_ints){zeros, result_shape->rank});
        hlo_set_ints(lowering->arena, slice, HLO_ATTR_SLICE_LIMIT, hlo_get_dims(result_shape));
        hlo_set_ints(lowering->arena, slice, HLO_ATTR_SLICE_STRIDE,
                     (struct hlo_ints){ones, result_shape->rank});
        shlo_set_result(lowering, i, slice);
    }
}

static void expand_top_k(struct lowering *lowering)
{
    const struct mlir_attribute *config = get_backend_config(lowering, "mhlo.attributes");
    const struct mlir_attribute *k = mlir_find_member(config, "k", MLIR_INTEGER);
    const struct mlir_attribute *largest = mlir_find_member(config, "largest", MLIR_INTEGER);
    if (!k)
        shlo_fail_invalid(lowering, "expected mhlo.topk to have k among its mhlo.attributes");
    struct hlo_instruction *top_k =
        shlo_emit_results(lowering, HLO_TOPK, shlo_get_all_operands(lowering));
    hlo_set_int(lowering->arena, top_k, HLO_ATTR_K, k->integer);
    hlo_set_int(lowering->arena, top_k, HLO_ATTR_LARGEST, !largest || largest->integer);
}

/* Older artifacts encode an elementwise XLA opcode as the target "mhlo.<opcode>". */
[[nodiscard]] static bool parse_elementwise_target(struct nx_bytes target, enum hlo_opcode *opcode)
{
    size_t prefix_length = strlen("mhlo.");
    return mlir_starts_with(target, "mhlo.") &&
           hlo_find_opcode((const char *)target.data + prefix_length, target.size - prefix_length,
                           opcode) &&
           hlo_opcodes[*opcode].traits == HLO_ELEMENTWISE &&
           hlo_opcodes[*opcode].operand_count == 1;
}

static void emit_custom_call(struct lowering *lowering, struct nx_bytes target)
{
    struct mlir_list names = get_callee_names(lowering);
    struct hlo_computation **callees =
        NX_NEW(lowering->arena, struct hlo_computation *, names.count);
    for (size_t i = 0; i < names.count; i++)
        callees[i] = shlo_lower_function(lowering, names.items[i]->string);
    struct hlo_instruction *call =
        shlo_emit_results(lowering, HLO_CUSTOM_CALL, shlo_get_all_operands(lowering));
    hlo_set_int(lowering->arena, call, HLO_ATTR_API_VERSION, 1); /* the default */
    call->callees = callees;
    call->callee_count = names.count;
    shlo_set_text(lowering, call, HLO_ATTR_CUSTOM_CALL_TARGET, target);
    hlo_set_int(lowering->arena, call, HLO_ATTR_HAS_SIDE_EFFECT,
                shlo_get_integer_or_default(lowering, "has_side_effect", 0) != 0);

    const struct mlir_attribute *config = get_backend_config(lowering, "mhlo.backend_config");
    if (config && config->kind == MLIR_STRING) {
        shlo_set_text(lowering, call, HLO_ATTR_BACKEND_CONFIG, config->string);
    } else if (config) {
        struct nx_text printed = nx_text_new(lowering->file->scratch);
        mlir_print_attribute(lowering->file, lowering->operation->position, &printed, config);
        hlo_set_bytes(lowering->arena, call, HLO_ATTR_BACKEND_CONFIG, printed.data, printed.size);
    }
}

void shlo_lower_custom_call(struct lowering *lowering)
{
    struct nx_bytes target = shlo_get_attribute(lowering, "call_target_name", MLIR_STRING)->string;
    enum hlo_opcode opcode;
    bool needs_sizes = mlir_equals_text(target, "shape_assertion") ||
                       mlir_starts_with(target, "stablehlo.dynamic_");
    if (needs_sizes && lowering->has_dynamic_inputs)
        shlo_lower_placeholder(lowering);
    else if (mlir_equals_text(target, "ApproxTopK"))
        expand_approximate_top_k(lowering);
    else if (mlir_equals_text(target, "mhlo.topk"))
        expand_top_k(lowering);
    else if (parse_elementwise_target(target, &opcode))
        shlo_emit_results(lowering, opcode, shlo_get_all_operands(lowering));
    else
        emit_custom_call(lowering, target);
    /* Mark these as used: an artifact includes them even if they are empty. */
    shlo_find_attribute(lowering, "backend_config");
    shlo_find_attribute(lowering, "called_computations");
    shlo_find_attribute(lowering, "has_side_effect");
}
