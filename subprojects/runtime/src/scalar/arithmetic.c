/* Inlines elementwise operations, dots and reductions of small values, one element at a time. */
#include "scalar/compiler.h"

#include "hlo/view.h"
#include "reference/space.h"

constexpr int REFERENCE_COST = 12;
constexpr int MAX_ARITY = 3;
constexpr int MAX_REDUCE_INPUTS = 8;
/* Pseudo opcode: no operation is emitted, and the result is the operand's register. */
constexpr int IDENTITY = -1;

#define TYPE_f32 NX_F32
#define TYPE_f64 NX_F64
#define TYPE_s32 NX_S32
#define TYPE_u32 NX_U32
#define TYPE_s64 NX_S64
#define TYPE_u64 NX_U64
#define ENTRY(name, T, ...) {HLO_##name, TYPE_##T, RT_OP_##name##_##T},

struct entry {
    int name;
    enum nx_type type;
    enum rt_code code;
};

static const struct entry arithmetic[] = {RT_ARITHMETIC(ENTRY){0}};
static const struct entry comparisons[] = {RT_ALL_COMPARISONS(ENTRY){0}};

static enum rt_code find_code(const struct entry *entry, int name, enum nx_type type)
{
    while (entry->code != RT_NO_CODE && (entry->name != name || entry->type != type))
        entry++;
    return entry->code;
}

static bool is_32_bit_integer(enum nx_type type)
{
    return type == NX_S32 || type == NX_U32;
}

static int get_conversion_code(enum nx_type from, enum nx_type to)
{
    if (is_32_bit_integer(to) &&
        (is_32_bit_integer(from) || from == NX_PRED || from == NX_U8 || from == NX_U16))
        return IDENTITY;
    return to == NX_F32 && (from == NX_S32 || from == NX_PRED) ? RT_OP_TO_FLOAT_s32 : RT_NO_CODE;
}

/* Returns true for GT and GE, which are emitted as LT and LE with swapped operands. */
static bool has_swapped_operands(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_COMPARE &&
           hlo_get_int(instruction, HLO_ATTR_DIRECTION) >= HLO_GT;
}

static int select_code(const struct hlo_instruction *instruction)
{
    enum hlo_opcode opcode = instruction->opcode;
    enum nx_type from = instruction->operands[0]->shape->type, to = instruction->shape->type;
    int direction = (int)hlo_get_int(instruction, HLO_ATTR_DIRECTION);
    switch (opcode) {
    case HLO_CONVERT:
        return get_conversion_code(from, to);
    case HLO_BITCAST_CONVERT:
        return hlo_is_same_width_bitcast(instruction) ? IDENTITY : RT_NO_CODE;
    case HLO_SELECT:
        return nx_types[to].bytes > sizeof(u32) ? RT_OP_SELECT_u64 : RT_OP_SELECT_u32;
    case HLO_COMPARE:
        if (hlo_get_int(instruction, HLO_ATTR_TOTAL_ORDER))
            return RT_NO_CODE;
        return find_code(comparisons,
                         has_swapped_operands(instruction) ? direction - HLO_GT + HLO_LT
                                                           : direction,
                         from == NX_PRED ? NX_U32 : from);
    default:
        break;
    }
    if (from != to)
        return RT_NO_CODE;
    if (from == NX_PRED && (opcode == HLO_AND || opcode == HLO_OR || opcode == HLO_XOR))
        from = NX_U32;
    enum rt_code code = find_code(arithmetic, opcode, from);
    if (code == RT_NO_CODE && (from == NX_S32 || from == NX_S64))
        code = find_code(arithmetic, opcode, from == NX_S32 ? NX_U32 : NX_U64);
    return code;
}

static void inline_elementwise(struct rt_compiler *c, const struct hlo_instruction *instruction,
                               rt_operands operands, struct rt_leaf *result)
{
    int code = select_code(instruction);
    if (code == IDENTITY) {
        result->elements = operands[0]->elements;
        return;
    }
    struct rt_operation operation = {.code = code == RT_NO_CODE ? RT_OP_REFERENCE : code};
    if (code == RT_NO_CODE) {
        struct rt_elementwise *reference = NX_NEW(c->setup->arena, struct rt_elementwise, 1);
        c->failed |=
            !rt_elementwise_prepare(c->setup->arena, instruction, reference, c->setup->error);
        operation.data = reference;
    }
    size_t count = hlo_count_elements(instruction->shape);
    uint32_t *elements = NX_NEW(c->arena, uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t in[MAX_ARITY] = {0};
        /* clamp and select may have scalar operands. */
        for (size_t k = 0; k < instruction->operand_count; k++)
            in[k] = operands[k]->elements[instruction->operands[k]->shape->rank ? i : 0];
        bool selects = instruction->opcode == HLO_SELECT,
             swaps = code != RT_NO_CODE && has_swapped_operands(instruction);
        operation.a = in[selects || swaps];
        operation.b = selects ? in[2] : in[!swaps];
        operation.c = in[selects ? 0 : 2];
        elements[i] = rt_emit_value(c, operation);
    }
    result->elements = elements;
}

static enum rt_code get_dot_code(const struct hlo_instruction *dot)
{
    enum nx_type type = dot->shape->type;
    if (dot->operands[0]->shape->type != type || dot->operands[1]->shape->type != type)
        return RT_NO_CODE;
    if (type == NX_F32 || type == NX_F64)
        return type == NX_F32 ? RT_OP_MULTIPLY_ADD_f32 : RT_OP_MULTIPLY_ADD_f64;
    return is_32_bit_integer(type) ? RT_OP_MULTIPLY_ADD_u32 : RT_NO_CODE;
}

/* Appends to `space` the paired dimensions `left` and `right` of the operands of `dot`. */
static void add_paired_axes(struct rt_space *space, const struct hlo_instruction *dot,
                            struct hlo_ints left, struct hlo_ints right)
{
    const struct hlo_shape *a = dot->operands[0]->shape, *b = dot->operands[1]->shape;
    for (size_t i = 0; i < left.count; i++)
        rt_space_add_axis(space, (struct rt_axis){(size_t)a->dims[left.items[i]],
                                                  {rt_get_strides(a).values[left.items[i]],
                                                   rt_get_strides(b).values[right.items[i]]}});
}

static void inline_dot(struct rt_compiler *c, const struct hlo_instruction *dot,
                       rt_operands operands, struct rt_leaf *result)
{
    const struct hlo_ints batch[] = {hlo_get_ints(dot, HLO_ATTR_LHS_BATCH),
                                     hlo_get_ints(dot, HLO_ATTR_RHS_BATCH)};
    const struct hlo_ints contracting[] = {hlo_get_ints(dot, HLO_ATTR_LHS_CONTRACTING),
                                           hlo_get_ints(dot, HLO_ATTR_RHS_CONTRACTING)};
    struct rt_space outputs = rt_space_new(c->arena, dot->shape->rank),
                    terms = rt_space_new(c->arena, contracting[0].count);
    add_paired_axes(&outputs, dot, batch[0], batch[1]);
    add_paired_axes(&terms, dot, contracting[0], contracting[1]);
    for (size_t side = 0; side < 2; side++) {
        const struct hlo_shape *shape = dot->operands[side]->shape;
        for (int64_t d = 0; d < (int64_t)shape->rank; d++) {
            struct rt_axis axis = {.size = (size_t)shape->dims[d]};
            axis.strides[side] = rt_get_strides(shape).values[d];
            if (hlo_ints_find(batch[side], d) < 0 && hlo_ints_find(contracting[side], d) < 0)
                rt_space_add_axis(&outputs, axis);
        }
    }
    /* The outer loop is over terms, so that consecutive operations have no data dependency. */
    uint32_t *sums = NX_NEW(c->arena, uint32_t, outputs.count);
    for (size_t i = 0; i < terms.count * outputs.count; i++) {
        struct rt_cursor term, output;
        rt_cursor_seek(&term, &terms, i / outputs.count);
        rt_cursor_seek(&output, &outputs, i % outputs.count);
        uint32_t *sum = &sums[i % outputs.count];
        *sum = rt_emit_value(c, (struct rt_operation){
                                    get_dot_code(dot),
                                    .a = operands[0]->elements[output.offsets[0] + term.offsets[0]],
                                    .b = operands[1]->elements[output.offsets[1] + term.offsets[1]],
                                    .c = *sum});
    }
    result->elements = sums;
}

static void inline_reduce(struct rt_compiler *c, const struct hlo_instruction *reduce,
                          rt_operands operands, struct rt_leaf *results)
{
    const struct hlo_shape *input = reduce->operands[0]->shape;
    struct rt_space outputs = rt_space_new(c->arena, input->rank),
                    reduced = rt_space_new(c->arena, input->rank);
    for (size_t d = 0; d < input->rank; d++) {
        bool is_output = hlo_ints_find(hlo_get_ints(reduce, HLO_ATTR_DIMENSIONS), (int64_t)d) < 0;
        rt_space_add_axis(
            is_output ? &outputs : &reduced,
            (struct rt_axis){(size_t)input->dims[d], {rt_get_strides(input).values[d]}});
    }
    size_t arity = reduce->operand_count / 2;
    uint32_t *totals = NX_NEW(c->arena, uint32_t, arity *outputs.count);
    for (size_t i = 0; i < outputs.count; i++) {
        uint32_t arguments[2 * MAX_REDUCE_INPUTS];
        struct rt_cursor output, term;
        rt_cursor_seek(&output, &outputs, i);
        for (size_t k = 0; k < arity; k++)
            arguments[k] = operands[arity + k]->elements[0];
        for (size_t j = 0; j < reduced.count; j++) {
            rt_cursor_seek(&term, &reduced, j);
            for (size_t k = 0; k < arity; k++)
                arguments[arity + k] = operands[k]->elements[output.offsets[0] + term.offsets[0]];
            rt_inline_combiner(c, reduce->callees[0], arguments);
        }
        for (size_t k = 0; k < arity; k++)
            totals[k * outputs.count + i] = arguments[k];
    }
    for (size_t k = 0; k < arity; k++)
        results[k].elements = totals + k * outputs.count;
}

/* Excludes floats narrower than 32 bits, which the reference kernel accumulates in a wider type. */
static bool can_inline_reduce(const struct hlo_instruction *reduce)
{
    enum nx_type type = reduce->operands[0]->shape->type;
    return reduce->operand_count <= 2 * MAX_REDUCE_INPUTS &&
           (!nx_is_float(type) || nx_types[type].bits >= 32) && rt_is_inlinable(reduce->callees[0]);
}

static bool is_elementwise(const struct hlo_instruction *instruction)
{
    return hlo_has_trait(instruction, HLO_ELEMENTWISE) ||
           (instruction->opcode == HLO_BITCAST_CONVERT &&
            instruction->shape->rank == instruction->operands[0]->shape->rank);
}

rt_inliner *rt_find_arithmetic_inliner(const struct hlo_instruction *instruction)
{
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (!rt_is_small(instruction->operands[k]->shape))
            return nullptr;
    if (!rt_is_small(instruction->shape))
        return nullptr;
    if (instruction->opcode == HLO_DOT)
        return get_dot_code(instruction) != RT_NO_CODE ? inline_dot : nullptr;
    if (instruction->opcode == HLO_REDUCE)
        return can_inline_reduce(instruction) ? inline_reduce : nullptr;
    return is_elementwise(instruction) ? inline_elementwise : nullptr;
}

size_t rt_estimate_inlined_cost(const struct hlo_instruction *instruction)
{
    if (instruction->opcode == HLO_REDUCE)
        return hlo_count_elements(instruction->operands[0]->shape);
    if (!is_elementwise(instruction))
        return 0;
    return hlo_count_elements(instruction->shape) *
           (select_code(instruction) == RT_NO_CODE ? REFERENCE_COST : 1);
}
