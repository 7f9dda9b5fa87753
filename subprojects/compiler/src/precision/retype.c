/* The two flags that change element types throughout a module: the fp8 relabel and the upcast. */
#include "pass.h"

typedef enum nx_type type_map(enum nx_type type);

/* Returns `shape` itself if `map` changes none of its types. */
static const struct hlo_shape *map_shape_types(struct nx_arena *arena,
                                               const struct hlo_shape *shape, type_map *map)
{
    if (shape->type != NX_TUPLE)
        return map(shape->type) == shape->type
                   ? shape
                   : hlo_change_element_type(arena, shape, map(shape->type));
    const struct hlo_shape **elements =
        NX_NEW(arena, const struct hlo_shape *, shape->element_count);
    bool changed = false;
    for (size_t i = 0; i < shape->element_count; i++) {
        elements[i] = map_shape_types(arena, shape->elements[i], map);
        changed |= elements[i] != shape->elements[i];
    }
    return changed ? hlo_make_tuple_shape(arena, elements, shape->element_count) : shape;
}

static enum nx_type get_relabeled_type(enum nx_type type)
{
    return type == NX_F8E4M3FN ? NX_F8E4M3 : type;
}

static struct hlo_instruction *bitcast_leaf(struct hlo_builder *b, struct hlo_instruction *leaf,
                                            const struct hlo_shape *shape, void *)
{
    return leaf->shape->type == shape->type ? leaf : HLO_EMIT(b, HLO_BITCAST_CONVERT, shape, leaf);
}

/* Constants keep their bits. The entry keeps its declared types, so that the same files serve as
 * inputs with and without the flag. */
[[nodiscard]] static struct hlo_instruction *
relabel_instruction(struct hlo_builder *b, struct hlo_instruction *instruction, void *,
                    struct nx_error *)
{
    struct nx_arena *arena = b->module->arena;
    const struct hlo_shape *declared = instruction->shape;
    const struct hlo_shape *shape = map_shape_types(arena, declared, get_relabeled_type);
    if (shape == declared)
        return instruction;
    bool in_entry = b->computation == b->module->entry;
    bool is_result = in_entry && instruction == b->computation->root;
    if (in_entry && instruction->opcode == HLO_PARAMETER)
        return opt_map_leaves(b, instruction, shape, bitcast_leaf, nullptr);
    instruction->shape = shape;
    if (!is_result)
        return instruction;
    hlo_append_instruction(arena, b->computation, instruction);
    return opt_map_leaves(b, instruction, declared, bitcast_leaf, nullptr);
}

bool opt_relabel_fp8(struct hlo_module *module, const struct opt_settings *settings,
                     struct nx_error *error)
{
    if (!settings->precision.relabel_f8e4m3fn)
        return true;
    opt_log_decision(settings,
                     "f8e4m3fn is read as f8e4m3: magnitudes above 240 become infinity or NaN");
    struct hlo_instruction *root = module->entry->root;
    if (!opt_rewrite_module(module, settings, nullptr, relabel_instruction, error))
        return false;
    /* A parameter's users read the relabeled value, but as the root it retains its declared
     * type. */
    if (root->opcode == HLO_PARAMETER)
        module->entry->root = root;
    return true;
}

static enum nx_type get_upcast_type(enum nx_type type)
{
    if (type == NX_C128)
        return NX_C64;
    return nx_is_float(type) ? NX_F32 : type;
}

/* Returns NULL if allocation fails. */
static const void *upcast_array(struct nx_arena *arena, const struct hlo_shape *shape,
                                const void *data)
{
    if (get_upcast_type(shape->type) == shape->type)
        return data;
    bool is_complex = shape->type == NX_C128;
    size_t count = hlo_count_elements(shape) * (is_complex ? 2 : 1);
    float *values = nx_try_alloc(arena, count * sizeof *values);
    for (size_t i = 0; values && i < count; i++)
        values[i] = (float)nx_get_double(is_complex ? NX_F64 : shape->type, data, i);
    return values;
}

[[nodiscard]] static bool upcast_literal(struct nx_arena *arena, struct hlo_instruction *constant,
                                         struct nx_error *error)
{
    size_t count = constant->shape->leaf_count;
    const struct hlo_shape **leaves = NX_NEW(arena, const struct hlo_shape *, count);
    const void **literal = NX_NEW(arena, const void *, count);
    hlo_collect_leaf_shapes(constant->shape, leaves);
    for (size_t i = 0; i < count; i++) {
        literal[i] = upcast_array(arena, leaves[i], constant->literal[i]);
        if (!literal[i] && constant->literal[i]) {
            opt_reject_instruction(arena, constant, error,
                                   "there is not enough memory to upcast this %s",
                                   hlo_shape_to_text(arena, leaves[i]));
            return nx_set_hint(error, "free some memory, or leave out --upcast-all-to-fp32");
        }
    }
    constant->literal = literal;
    return true;
}

static struct hlo_instruction *convert_leaf(struct hlo_builder *b, struct hlo_instruction *leaf,
                                            const struct hlo_shape *shape, void *)
{
    return hlo_emit_convert(b, leaf, shape->type);
}

/* The results of these opcodes depend on the width of their types, so their types are not
 * upcast. */
static bool depends_on_bit_width(const struct hlo_instruction *instruction)
{
    enum hlo_opcode opcode = instruction->opcode;
    return opcode == HLO_BITCAST_CONVERT || opcode == HLO_STOCHASTIC_CONVERT ||
           opcode == HLO_RNG_BIT_GENERATOR;
}

/* The context holds the declared type of each instruction's first operand. */
[[nodiscard]] static struct hlo_instruction *upcast_instruction(struct hlo_builder *b,
                                                                struct hlo_instruction *instruction,
                                                                void *context,
                                                                struct nx_error *error)
{
    const enum nx_type *operand_types = context;
    struct nx_arena *arena = b->module->arena;
    const struct hlo_shape *shape = map_shape_types(arena, instruction->shape, get_upcast_type);
    if (depends_on_bit_width(instruction)) {
        instruction->operands[0] =
            hlo_emit_convert(b, instruction->operands[0], operand_types[instruction->index]);
        hlo_append_instruction(arena, b->computation, instruction);
        return opt_map_leaves(b, instruction, shape, convert_leaf, nullptr);
    }
    if (instruction->opcode == HLO_CONVERT && instruction->operands[0]->shape->type == shape->type)
        return instruction->operands[0];
    if (instruction->opcode == HLO_CONSTANT && shape != instruction->shape &&
        !upcast_literal(arena, instruction, error))
        return nullptr;
    instruction->shape = shape;
    return instruction;
}

bool opt_upcast_floats(struct hlo_module *module, const struct opt_settings *settings,
                       struct nx_error *error)
{
    if (!settings->precision.upcast_to_f32)
        return true;
    opt_log_decision(settings,
                     "every floating-point type becomes f32, in the inputs and outputs too");
    for (size_t c = 0; c < module->computations.count; c++) {
        struct hlo_computation *computation = module->computations.items[c];
        struct hlo_instruction **instructions = computation->instructions.items;
        enum nx_type *types = NX_NEW(module->arena, enum nx_type, computation->instructions.count);
        for (size_t i = 0; i < computation->instructions.count; i++)
            if (depends_on_bit_width(instructions[i]))
                types[i] = instructions[i]->operands[0]->shape->type;
        struct hlo_rewrite rewrite = {upcast_instruction, types, settings->activity};
        if (!opt_rewrite_computation(module, computation, &rewrite, error))
            return false;
    }
    return true;
}
