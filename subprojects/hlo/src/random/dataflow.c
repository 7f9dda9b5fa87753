#include "random/dataflow.h"

#include "base/number.h"
#include "tensor/element.h"

#include <math.h>
#include <string.h>

/* Inlining can be exponential. Past MAX_INLINED_VALUES more than the module has, calls are opaque.
 */
constexpr int MAX_INLINED_VALUES = 1 << 20;
constexpr int MAX_COMPARISON_DEPTH = 6;

struct builder {
    struct nx_arena *arena;
    struct flow_graph graph;
    int64_t remaining_values;
};

/* One node for each leaf of a shape. */
typedef struct flow_node **leaf_nodes;

size_t flow_count_forwarded_operands(const struct flow_node *node)
{
    if (node->kind == FLOW_PHI)
        return node->operand_count;
    switch (flow_get_opcode(node)) {
    case HLO_CONCATENATE:
        return node->operand_count;
    case HLO_DYNAMIC_UPDATE_SLICE:
        return 2;
    case HLO_ALL_GATHER:
    case HLO_ALL_TO_ALL:
    case HLO_BITCAST:
    case HLO_BROADCAST:
    case HLO_COLLECTIVE_PERMUTE:
    case HLO_CONVERT:
    case HLO_DYNAMIC_SLICE:
    case HLO_GATHER:
    case HLO_NXCC_ROUND:
    case HLO_NXCC_VIEW:
    case HLO_PAD:
    case HLO_REDUCE_PRECISION:
    case HLO_RESHAPE:
    case HLO_REVERSE:
    case HLO_SLICE:
    case HLO_TRANSPOSE:
        return NX_MIN(node->operand_count, 1);
    default:
        return 0;
    }
}

static const struct flow_node *skip_conversions(const struct flow_node *node)
{
    for (int depth = 0; depth < MAX_COMPARISON_DEPTH; depth++)
        if (flow_get_opcode(node) == HLO_CONVERT || flow_get_opcode(node) == HLO_NXCC_ROUND)
            node = node->operands[0];
    return node;
}

static bool has_same_attributes(const struct hlo_instruction *a, const struct hlo_instruction *b)
{
    for (size_t i = 0; i < a->attribute_count; i++) {
        struct hlo_attribute attribute = a->attributes[i];
        struct nx_bytes other = hlo_get_bytes(b, attribute.key);
        if (attribute.key != HLO_ATTR_BUFFER_OFFSETS &&
            (other.size != attribute.value.size ||
             memcmp(other.data, attribute.value.data, other.size) != 0))
            return false;
    }
    return true;
}

static bool compare_expressions(const struct flow_node *a, const struct flow_node *b, int depth)
{
    a = skip_conversions(a);
    b = skip_conversions(b);
    if (a == b || a->constant == b->constant)
        return true;
    if (depth == 0 || !a->instruction || flow_get_opcode(a) != flow_get_opcode(b) ||
        a->operand_count != b->operand_count || a->operand_count == 0 || a->operand_count > 3 ||
        !has_same_attributes(a->instruction, b->instruction))
        return false;
    for (size_t i = 0; i < a->operand_count; i++)
        if (!compare_expressions(a->operands[i], b->operands[i], depth - 1))
            return false;
    return true;
}

bool flow_is_same_value(const struct flow_node *a, const struct flow_node *b)
{
    return compare_expressions(a, b, MAX_COMPARISON_DEPTH);
}

static struct flow_node *add_node(struct builder *builder, enum flow_kind kind,
                                  const struct hlo_shape *shape, leaf_nodes operands, size_t count)
{
    struct flow_node *node = NX_NEW(builder->arena, struct flow_node, 1);
    *node = (struct flow_node){.kind = kind,
                               .index = builder->graph.nodes.count,
                               .shape = shape,
                               .operand_count = count,
                               .operands = operands,
                               .constant = NAN};
    NX_PUSH(builder->arena, &builder->graph.nodes, node);
    return node;
}

static leaf_nodes inline_computation(struct builder *builder,
                                     const struct hlo_computation *computation,
                                     const leaf_nodes *arguments);

static leaf_nodes add_phis(struct builder *builder, const struct hlo_shape *shape,
                           size_t operand_count)
{
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(builder->arena, &shape);
    leaf_nodes phis = NX_NEW(builder->arena, struct flow_node *, shape->leaf_count);
    for (size_t i = 0; i < shape->leaf_count; i++)
        phis[i] =
            add_node(builder, FLOW_PHI, shapes[i],
                     NX_NEW(builder->arena, struct flow_node *, operand_count), operand_count);
    return phis;
}

static void set_phi_operands(const struct hlo_shape *shape, leaf_nodes phis, size_t operand_index,
                             leaf_nodes values)
{
    for (size_t i = 0; i < shape->leaf_count; i++)
        phis[i]->operands[operand_index] = values[i];
}

static leaf_nodes inline_while(struct builder *builder, const struct hlo_instruction *loop,
                               leaf_nodes initial)
{
    leaf_nodes phis = add_phis(builder, loop->shape, 2);
    set_phi_operands(loop->shape, phis, 0, initial);
    size_t first = builder->graph.nodes.count;
    inline_computation(builder, loop->callees[1], &phis);
    for (size_t i = first; i < builder->graph.nodes.count; i++)
        builder->graph.nodes.items[i]->is_in_loop_condition = true;
    set_phi_operands(loop->shape, phis, 1, inline_computation(builder, loop->callees[0], &phis));
    return phis;
}

static leaf_nodes inline_conditional(struct builder *builder,
                                     const struct hlo_instruction *conditional,
                                     const leaf_nodes *operands)
{
    leaf_nodes *results = NX_NEW(builder->arena, leaf_nodes, conditional->callee_count);
    for (size_t i = 0; i < conditional->callee_count; i++)
        results[i] = inline_computation(builder, conditional->callees[i], &operands[i + 1]);
    leaf_nodes phis = add_phis(builder, conditional->shape, conditional->callee_count);
    for (size_t i = 0; i < conditional->callee_count; i++)
        set_phi_operands(conditional->shape, phis, i, results[i]);
    return phis;
}

/* Every leaf of the result refers to one node. Operands without leaves are omitted. */
static leaf_nodes add_operation(struct builder *builder, const struct hlo_instruction *instruction,
                                const leaf_nodes *operands)
{
    leaf_nodes first_leaves =
        NX_NEW(builder->arena, struct flow_node *, instruction->operand_count);
    size_t count = 0;
    for (size_t i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i]->shape->leaf_count > 0)
            first_leaves[count++] = operands[i][0];
    struct flow_node *node =
        add_node(builder, FLOW_OPERATION, instruction->shape, first_leaves, count);
    node->instruction = instruction;
    leaf_nodes result = NX_NEW(builder->arena, struct flow_node *, instruction->shape->leaf_count);
    for (size_t i = 0; i < instruction->shape->leaf_count; i++)
        result[i] = node;
    return result;
}

static leaf_nodes build_tuple(struct builder *builder, const struct hlo_instruction *tuple,
                              const leaf_nodes *operands)
{
    leaf_nodes result = NX_NEW(builder->arena, struct flow_node *, tuple->shape->leaf_count);
    for (size_t i = 0, count = 0; i < tuple->operand_count; i++)
        for (size_t leaf = 0; leaf < tuple->operands[i]->shape->leaf_count; leaf++)
            result[count++] = operands[i][leaf];
    return result;
}

static size_t get_leaf_offset(const struct hlo_instruction *element)
{
    const struct hlo_shape *tuple = element->operands[0]->shape;
    size_t index = (size_t)hlo_get_int(element, HLO_ATTR_TUPLE_INDEX), offset = 0;
    for (size_t i = 0; i < index; i++)
        offset += tuple->elements[i]->leaf_count;
    return offset;
}

static leaf_nodes inline_instruction(struct builder *builder,
                                     const struct hlo_instruction *instruction,
                                     const leaf_nodes *operands)
{
    if (instruction->callee_count > 0 && builder->remaining_values <= 0)
        return add_operation(builder, instruction, operands);
    switch (instruction->opcode) {
    case HLO_ADD_DEPENDENCY:
    case HLO_COPY:
    case HLO_DOMAIN:
    case HLO_OPT_BARRIER:
        return operands[0];
    case HLO_TUPLE:
        return build_tuple(builder, instruction, operands);
    case HLO_GET_TUPLE_ELEMENT:
        return operands[0] + get_leaf_offset(instruction);
    case HLO_CALL:
    case HLO_FUSION:
    case HLO_MAP:
    case HLO_NXCC_MANUAL:
        return inline_computation(builder, instruction->callees[0], operands);
    case HLO_WHILE:
        return inline_while(builder, instruction, operands[0]);
    case HLO_CONDITIONAL:
        return inline_conditional(builder, instruction, operands);
    default:
        return add_operation(builder, instruction, operands);
    }
}

static leaf_nodes inline_computation(struct builder *builder,
                                     const struct hlo_computation *computation,
                                     const leaf_nodes *arguments)
{
    leaf_nodes *values = NX_NEW(builder->arena, leaf_nodes, computation->instructions.count);
    for (size_t n = 0; n < computation->instructions.count; n++) {
        const struct hlo_instruction *instruction = computation->instructions.items[n];
        builder->remaining_values -= 1 + (int64_t)instruction->shape->leaf_count / 16;
        leaf_nodes *operands = NX_NEW(builder->arena, leaf_nodes, instruction->operand_count);
        for (size_t i = 0; i < instruction->operand_count; i++)
            operands[i] = values[instruction->operands[i]->index];
        values[n] = instruction->opcode == HLO_PARAMETER
                        ? arguments[hlo_get_int(instruction, HLO_ATTR_PARAMETER_NUMBER)]
                        : inline_instruction(builder, instruction, operands);
    }
    return values[computation->root->index];
}

/* A loop-carried value keeps its source only if the body returns it unchanged. */
static bool is_loop_variant(const struct flow_node *node)
{
    return node->kind == FLOW_PHI && node->operands[node->operand_count - 1] != node;
}

static void annotate_node(struct flow_node *node)
{
    enum nx_type type = node->shape->type;
    for (size_t i = 0; i < node->operand_count; i++)
        node->depends_on_input |= node->operands[i]->depends_on_input;
    if (flow_get_opcode(node) == HLO_CONSTANT && (nx_is_float(type) || nx_is_integer(type)) &&
        hlo_count_elements(node->shape) == 1 && node->instruction->literal &&
        node->instruction->literal[0])
        node->constant = nx_get_double(type, node->instruction->literal[0], 0);
    if (flow_count_forwarded_operands(node) > 0 && !is_loop_variant(node)) {
        node->source = node->operands[0]->source;
        if (node->operand_count == 1 || node->kind == FLOW_PHI)
            node->constant = node->operands[0]->constant;
    }
}

struct flow_graph flow_build_graph(struct nx_arena *arena, const struct hlo_module *module)
{
    struct builder builder = {.arena = arena,
                              .remaining_values =
                                  (int64_t)hlo_count_instructions(module) + MAX_INLINED_VALUES};
    const struct hlo_computation *entry = module->entry;
    leaf_nodes *arguments = NX_NEW(arena, leaf_nodes, entry->parameters.count);
    for (size_t p = 0; p < entry->parameters.count; p++) {
        const struct hlo_shape *shape = entry->parameters.items[p]->shape;
        const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(arena, &shape);
        arguments[p] = NX_NEW(arena, struct flow_node *, shape->leaf_count);
        for (size_t i = 0; i < shape->leaf_count; i++) {
            struct flow_node *input = add_node(&builder, FLOW_INPUT, shapes[i], nullptr, 0);
            input->source = input;
            input->depends_on_input = true;
            arguments[p][i] = input;
        }
    }
    builder.graph.input_count = builder.graph.nodes.count;
    inline_computation(&builder, entry, arguments);
    for (size_t i = 0; i < builder.graph.nodes.count; i++)
        annotate_node(builder.graph.nodes.items[i]);
    return builder.graph;
}
