/* Constant folding. It uses the executor's reference kernels, so the results equal those of -O0.
 * Only small tensors are folded, and an operation on splats remains a splat: a constant costs
 * compile time and NEFF space, whereas a fused broadcast or iota is almost free. */
#include "pass.h"
#include "runtime/runtime.h"

constexpr int MAX_ELEMENTS = 1024;
constexpr int MAX_ELEMENTWISE_OPERANDS = 3;

static bool is_small_array(const struct hlo_shape *shape)
{
    return hlo_is_array(shape) && hlo_count_elements(shape) <= MAX_ELEMENTS;
}

/* Returns true if each result element is an element of the only operand. */
static bool is_reindexing(const struct hlo_instruction *instruction)
{
    return hlo_get_category(instruction) == HLO_CATEGORY_REINDEX;
}

/* Returns true if `instruction` is cheap to evaluate when its operands and result are small. */
static bool is_cheap(const struct hlo_instruction *instruction)
{
    enum hlo_opcode combiner;
    switch (instruction->opcode) {
    case HLO_BROADCAST:
        return false;
    case HLO_BITCAST_CONVERT:
    case HLO_CONCATENATE:
    case HLO_DOT:
    case HLO_DYNAMIC_SLICE:
    case HLO_DYNAMIC_UPDATE_SLICE:
    case HLO_GATHER:
    case HLO_PAD:
        return true;
    case HLO_REDUCE:
        return instruction->callees[0]->instructions.count == 3 &&
               hlo_is_binary_combiner(instruction->callees[0], &combiner);
    default:
        return is_reindexing(instruction) || hlo_has_trait(instruction, HLO_ELEMENTWISE);
    }
}

static bool is_foldable(const struct hlo_instruction *instruction)
{
    for (size_t k = 0; k < instruction->operand_count; k++) {
        const struct hlo_instruction *operand = instruction->operands[k];
        if (operand->opcode != HLO_CONSTANT || !is_small_array(operand->shape))
            return false;
    }
    return is_cheap(instruction) && is_small_array(instruction->shape) &&
           hlo_count_elements(instruction->shape) > 0;
}

static struct hlo_instruction *emit_constant(struct hlo_builder *b, const struct hlo_shape *shape,
                                             const void *data)
{
    struct hlo_instruction *result = hlo_emit_instruction(b, HLO_CONSTANT, shape, nullptr, 0);
    result->literal = nx_copy_array(b->module->arena, &data, 1, sizeof data);
    return result;
}

/* Returns NULL if `instruction` has no kernel; rt_check_module() reports that later. */
static struct hlo_instruction *evaluate_instruction(struct hlo_builder *b,
                                                    const struct hlo_instruction *instruction)
{
    if (instruction->opcode == HLO_RESHAPE)
        return emit_constant(b, instruction->shape, instruction->operands[0]->literal[0]);
    void *data = nx_alloc(b->module->arena, hlo_get_shape_bytes(instruction->shape), 1);
    struct nx_arena *scratch = nx_arena_new(b->module->arena);
    struct nx_error unsupported;
    bool evaluated = rt_evaluate_instruction(scratch, instruction, &data, &unsupported);
    nx_arena_free(scratch);
    return evaluated ? emit_constant(b, instruction->shape, data) : nullptr;
}

/* Returns the one-element constant that `x` is or broadcasts, or NULL. */
static struct hlo_instruction *find_splat_source(struct hlo_instruction *x)
{
    if (x->opcode == HLO_BROADCAST)
        x = x->operands[0];
    bool has_one_element =
        x->opcode == HLO_CONSTANT && hlo_is_array(x->shape) && hlo_count_elements(x->shape) == 1;
    return has_one_element ? x : nullptr;
}

static const struct hlo_shape *get_scalar_shape(struct hlo_builder *b,
                                                const struct hlo_shape *shape)
{
    return shape->rank == 0
               ? shape
               : hlo_make_array_shape(b->module->arena, shape->type, (struct hlo_ints){0});
}

static struct hlo_instruction *get_splat_scalar(struct hlo_builder *b,
                                                struct hlo_instruction *splat)
{
    struct hlo_instruction *source = find_splat_source(splat);
    if (source->shape->rank == 0)
        return source;
    return emit_constant(b, get_scalar_shape(b, source->shape), source->literal[0]);
}

static bool produces_splat(const struct hlo_instruction *instruction)
{
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (!find_splat_source(instruction->operands[k]))
            return false;
    if (instruction->opcode == HLO_BROADCAST)
        return instruction->operands[0]->shape->rank > 0;
    return is_reindexing(instruction) || hlo_has_trait(instruction, HLO_ELEMENTWISE);
}

static struct hlo_instruction *fold_splat(struct hlo_builder *b,
                                          struct hlo_instruction *instruction)
{
    struct hlo_instruction *scalars[MAX_ELEMENTWISE_OPERANDS] = {0};
    for (size_t k = 0; k < instruction->operand_count; k++)
        scalars[k] = get_splat_scalar(b, instruction->operands[k]);
    struct hlo_instruction *value = scalars[0];
    if (!is_reindexing(instruction)) {
        struct hlo_instruction on_scalars = *instruction;
        on_scalars.operands = scalars;
        on_scalars.shape = get_scalar_shape(b, instruction->shape);
        value = evaluate_instruction(b, &on_scalars);
    }
    return value ? hlo_emit_broadcast(b, value, hlo_get_dims(instruction->shape),
                                      (struct hlo_ints){0})
                 : nullptr;
}

static bool can_fold(const struct hlo_instruction *instruction)
{
    if (instruction->operand_count == 0)
        return false;
    enum hlo_opcode first = instruction->operands[0]->opcode;
    return (first == HLO_CONSTANT || first == HLO_BROADCAST) &&
           (is_foldable(instruction) || produces_splat(instruction));
}

[[nodiscard]] static struct hlo_instruction *fold_instruction(struct hlo_builder *b,
                                                              struct hlo_instruction *instruction,
                                                              void *, struct nx_error *)
{
    if (!can_fold(instruction))
        return instruction;
    struct hlo_instruction *value = is_foldable(instruction) ? evaluate_instruction(b, instruction)
                                                             : fold_splat(b, instruction);
    return value ? value : instruction;
}

bool opt_fold_constants(struct hlo_module *module, const struct opt_settings *settings,
                        struct nx_error *error)
{
    return opt_rewrite_module(module, settings, can_fold, fold_instruction, error);
}
