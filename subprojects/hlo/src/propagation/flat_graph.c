#include "hlo/flat_graph.h"

#include "hlo/frontend.h"
#include "hlo/ranks.h"
#include "hlo/sharding.h"

/* The inlining budget, in instructions. Nested calls can expand exponentially. */
constexpr size_t BASE_BUDGET = 1 << 20;
constexpr size_t BUDGET_PER_INSTRUCTION = 8;

struct builder {
    struct nx_arena *arena, *scratch;
    struct hlo_flat_graph *graph;
    size_t visited_count, budget;
};

/* The values of one instruction. */
struct binding {
    const uint32_t *leaves;
    size_t *element_offsets; /* of a tuple: the first leaf of each element; computed on demand */
};

/* One instruction at one call site. */
struct position {
    const struct hlo_instruction *instruction;
    uint32_t site;
    bool is_local;
};

static uint32_t add_value(struct builder *b, const struct hlo_shape *shape, bool is_local)
{
    NX_PUSH(b->arena, &b->graph->values,
            (struct hlo_value){shape, (uint32_t)b->graph->nodes.count, is_local});
    return (uint32_t)b->graph->values.count - 1;
}

/* `operand` and `result` may be nullptr. */
static void add_leaf_node(struct builder *b, struct position at, enum hlo_node_kind kind,
                          size_t leaf, const uint32_t *operand, const uint32_t *result)
{
    uint32_t *values = NX_NEW(b->arena, uint32_t, 2);
    if (operand)
        values[0] = *operand;
    if (result)
        values[operand != nullptr] = *result;
    NX_PUSH(b->arena, &b->graph->nodes,
            (struct hlo_node){at.instruction, values, operand != nullptr, result != nullptr,
                              at.site, (uint32_t)leaf, kind});
}

/* Adds a node and a value for each leaf of the instruction. `operands` may be nullptr. */
static const uint32_t *add_leaf_nodes(struct builder *b, struct position at,
                                      enum hlo_node_kind kind, const uint32_t *operands)
{
    size_t count = at.instruction->shape->leaf_count;
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(b->scratch, &at.instruction->shape);
    uint32_t *results = NX_NEW(b->arena, uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        struct hlo_value operand =
            operands ? b->graph->values.items[operands[i]] : (struct hlo_value){};
        bool is_local = kind == HLO_NODE_REGION_ENTRY ||
                        (kind != HLO_NODE_REGION_EXIT && (at.is_local || operand.is_local));
        bool is_identity = operands && kind == HLO_NODE_FORWARD;
        results[i] = add_value(b, is_identity ? operand.shape : shapes[i], is_local);
        add_leaf_node(b, at, kind, i, operands ? &operands[i] : nullptr, &results[i]);
    }
    return results;
}

static size_t count_operand_leaves(const struct hlo_instruction *instruction)
{
    size_t count = 0;
    for (size_t k = 0; k < instruction->operand_count; k++)
        count += instruction->operands[k]->shape->leaf_count;
    return count;
}

/* Returns the leaves of all operands, followed by `extra_count` unset entries. */
static uint32_t *concatenate_operands(struct builder *b, const struct hlo_instruction *instruction,
                                      const struct binding *bindings, size_t extra_count)
{
    uint32_t *values = NX_NEW(b->arena, uint32_t, count_operand_leaves(instruction) + extra_count);
    uint32_t *next = values;
    for (size_t k = 0; k < instruction->operand_count; k++) {
        const struct hlo_instruction *operand = instruction->operands[k];
        for (size_t i = 0; i < operand->shape->leaf_count; i++)
            *next++ = bindings[operand->index].leaves[i];
    }
    return values;
}

static const uint32_t *add_operation(struct builder *b, struct position at,
                                     const struct binding *bindings)
{
    const struct hlo_instruction *instruction = at.instruction;
    size_t operand_count = count_operand_leaves(instruction),
           result_count = instruction->shape->leaf_count;
    uint32_t *values = concatenate_operands(b, instruction, bindings, result_count);
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(b->scratch, &instruction->shape);
    for (size_t i = 0; i < result_count; i++)
        values[operand_count + i] = add_value(b, shapes[i], at.is_local);
    NX_PUSH(b->arena, &b->graph->nodes,
            (struct hlo_node){instruction, values, (uint32_t)operand_count, (uint32_t)result_count,
                              at.site, 0, HLO_NODE_OPERATION});
    return values + operand_count;
}

static const uint32_t *select_tuple_element(struct builder *b,
                                            const struct hlo_instruction *instruction,
                                            struct binding *bindings)
{
    const struct hlo_shape *shape = instruction->operands[0]->shape;
    struct binding *tuple = &bindings[instruction->operands[0]->index];
    if (!tuple->element_offsets) {
        tuple->element_offsets = NX_NEW(b->scratch, size_t, shape->element_count);
        for (size_t i = 1; i < shape->element_count; i++)
            tuple->element_offsets[i] =
                tuple->element_offsets[i - 1] + shape->elements[i - 1]->leaf_count;
    }
    return tuple->leaves + tuple->element_offsets[hlo_get_int(instruction, HLO_ATTR_TUPLE_INDEX)];
}

static const uint32_t *add_computation(struct builder *b, uint32_t site, bool is_local,
                                       const uint32_t *const *arguments);

static const uint32_t *inline_callee(struct builder *b, struct position at, size_t callee,
                                     const uint32_t *const *arguments)
{
    NX_PUSH(b->arena, &b->graph->sites,
            (struct hlo_call_site){at.instruction, at.instruction->callees[callee], at.site});
    return add_computation(b, (uint32_t)b->graph->sites.count - 1, at.is_local, arguments);
}

static const uint32_t *add_call(struct builder *b, struct position at,
                                const struct binding *bindings)
{
    const uint32_t **arguments =
        NX_NEW(b->scratch, const uint32_t *, at.instruction->operand_count);
    for (size_t k = 0; k < at.instruction->operand_count; k++)
        arguments[k] = bindings[at.instruction->operands[k]->index].leaves;
    return inline_callee(b, at, 0, arguments);
}

static const uint32_t *add_loop(struct builder *b, struct position at, const uint32_t *initial)
{
    const uint32_t *carried = add_leaf_nodes(b, at, HLO_NODE_LOOP_INIT, initial);
    add_leaf_node(b, at, HLO_NODE_LOOP_BEGIN, 0, nullptr, nullptr);
    const uint32_t *predicate = inline_callee(b, at, 1, &carried);
    const uint32_t *next = inline_callee(b, at, 0, &carried);
    for (size_t i = 0; i < at.instruction->shape->leaf_count; i++)
        if (next[i] != carried[i])
            add_leaf_node(b, at, HLO_NODE_YIELD, i, &next[i], &carried[i]);
    add_leaf_node(b, at, HLO_NODE_LOOP_END, 0, predicate, nullptr);
    return carried;
}

static const uint32_t *add_conditional(struct builder *b, struct position at,
                                       const struct binding *bindings)
{
    const struct hlo_instruction *conditional = at.instruction;
    /* A node without a result keeps the branch index live. */
    add_leaf_node(b, at, HLO_NODE_OPERATION, 0, bindings[conditional->operands[0]->index].leaves,
                  nullptr);
    const uint32_t *results = nullptr;
    for (size_t k = 0; k < conditional->callee_count; k++) {
        const uint32_t *yielded =
            inline_callee(b, at, k, &bindings[conditional->operands[k + 1]->index].leaves);
        for (size_t i = 0; results && i < conditional->shape->leaf_count; i++)
            add_leaf_node(b, at, HLO_NODE_YIELD, i, &yielded[i], &results[i]);
        if (!results)
            results = add_leaf_nodes(b, at, HLO_NODE_YIELD, yielded);
    }
    return results;
}

/* Returns the values of an instruction that only passes values on, or nullptr for any other. */
static const uint32_t *find_forwarded_values(struct builder *b, struct position at,
                                             struct binding *bindings,
                                             const uint32_t *const *arguments)
{
    switch (at.instruction->opcode) {
    case HLO_PARAMETER:
        return arguments ? arguments[hlo_get_int(at.instruction, HLO_ATTR_PARAMETER_NUMBER)]
                         : nullptr;
    case HLO_TUPLE:
        return concatenate_operands(b, at.instruction, bindings, 0);
    case HLO_GET_TUPLE_ELEMENT:
        return select_tuple_element(b, at.instruction, bindings);
    case HLO_CALL:
    case HLO_FUSION:
        return b->visited_count < b->budget ? add_call(b, at, bindings) : nullptr;
    default:
        return nullptr;
    }
}

static const uint32_t *add_instruction(struct builder *b, struct position at,
                                       struct binding *bindings, const uint32_t *const *arguments)
{
    const struct hlo_instruction *instruction = at.instruction;
    const uint32_t *forwarded = find_forwarded_values(b, at, bindings, arguments);
    if (forwarded)
        return hlo_has_sharding(instruction) ? add_leaf_nodes(b, at, HLO_NODE_FORWARD, forwarded)
                                             : forwarded;
    enum hlo_opcode opcode = instruction->opcode;
    if (opcode == HLO_PARAMETER)
        return b->graph->parameters[hlo_get_int(instruction, HLO_ATTR_PARAMETER_NUMBER)] =
                   add_leaf_nodes(b, at, HLO_NODE_PARAMETER, nullptr);
    if (opcode == HLO_WHILE && b->visited_count < b->budget)
        return add_loop(b, at, bindings[instruction->operands[0]->index].leaves);
    if (opcode == HLO_CONDITIONAL && b->visited_count < b->budget)
        return add_conditional(b, at, bindings);
    bool is_identity = opcode == HLO_OPT_BARRIER || opcode == HLO_DOMAIN ||
                       hlo_is_sharding_constraint(instruction) ||
                       hlo_is_result_sharding(instruction);
    bool is_entry = hlo_is_region_entry(instruction);
    if (!(is_identity || is_entry || hlo_is_region_exit(instruction)) ||
        count_operand_leaves(instruction) != instruction->shape->leaf_count)
        return add_operation(b, at, bindings);
    const uint32_t *operands = concatenate_operands(b, instruction, bindings, 0);
    if (!is_identity && !is_entry)
        return add_leaf_nodes(b, at, HLO_NODE_REGION_EXIT, operands);
    /* At a region entry, this node is the global array in the sharding that the region requires. */
    operands = add_leaf_nodes(b, at, HLO_NODE_FORWARD, operands);
    return is_entry ? add_leaf_nodes(b, at, HLO_NODE_REGION_ENTRY, operands) : operands;
}

/* Returns which instructions are between region markers, by index. A region may have no operands,
 * so its call is also found from its exit markers. */
static const bool *find_local_instructions(struct builder *b,
                                           const struct hlo_computation *computation)
{
    size_t count = computation->instructions.count;
    struct hlo_instruction *const *instructions = computation->instructions.items;
    bool *is_local = NX_NEW(b->scratch, bool, count);
    for (size_t i = count; i-- > 0;) {
        bool has_local_operands = hlo_is_region_exit(instructions[i]) ||
                                  (is_local[i] && !hlo_is_region_entry(instructions[i]) &&
                                   instructions[i]->opcode != HLO_CALL);
        for (size_t k = 0; has_local_operands && k < instructions[i]->operand_count; k++)
            is_local[instructions[i]->operands[k]->index] = true;
    }
    for (size_t i = 0; i < count; i++) {
        is_local[i] &= !hlo_is_region_entry(instructions[i]);
        for (size_t k = 0; k < instructions[i]->operand_count; k++) {
            const struct hlo_instruction *operand = instructions[i]->operands[k];
            is_local[i] |= hlo_is_region_entry(operand) ||
                           (is_local[operand->index] && !hlo_is_region_exit(operand));
        }
    }
    return is_local;
}

/* `arguments` has the leaves of each parameter, and is nullptr for the entry computation. */
static const uint32_t *add_computation(struct builder *b, uint32_t site, bool is_local,
                                       const uint32_t *const *arguments)
{
    const struct hlo_computation *computation = b->graph->sites.items[site].computation;
    size_t count = computation->instructions.count;
    struct binding *bindings = NX_NEW(b->scratch, struct binding, count);
    const bool *is_in_region = find_local_instructions(b, computation);
    b->visited_count += count;
    for (size_t i = 0; i < count; i++) {
        struct position at = {computation->instructions.items[i], site,
                              is_local || is_in_region[i]};
        bindings[i].leaves = add_instruction(b, at, bindings, arguments);
    }
    return bindings[computation->root->index].leaves;
}

const struct hlo_flat_graph *hlo_flatten_module(struct nx_arena *arena,
                                                const struct hlo_module *module)
{
    struct hlo_flat_graph *graph = NX_NEW(arena, struct hlo_flat_graph, 1);
    struct builder b = {.arena = arena,
                        .scratch = nx_arena_new(arena),
                        .graph = graph,
                        .budget =
                            BASE_BUDGET + BUDGET_PER_INSTRUCTION * hlo_count_instructions(module)};
    graph->module = module;
    graph->parameters = NX_NEW(arena, const uint32_t *, module->entry->parameters.count);
    NX_PUSH(arena, &graph->sites, (struct hlo_call_site){.computation = module->entry});
    const uint32_t *returned = add_computation(&b, 0, false, nullptr);
    graph->results = add_leaf_nodes(&b, (struct position){.instruction = module->entry->root},
                                    HLO_NODE_RESULT, returned);
    nx_arena_free(b.scratch);
    return graph;
}

bool hlo_is_removable_node(const struct hlo_node *node)
{
    const struct hlo_instruction *instruction = node->instruction;
    if (node->kind != HLO_NODE_OPERATION)
        return node->kind == HLO_NODE_FORWARD;
    return node->result_count > 0 && hlo_get_category(instruction) != HLO_CATEGORY_CONTROL_FLOW &&
           !hlo_has_trait(instruction, HLO_EFFECT) &&
           !hlo_get_int(instruction, HLO_ATTR_HAS_SIDE_EFFECT);
}
