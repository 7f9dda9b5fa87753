/* Files may list instructions and computations in any order. One depth-first topological sort
 * orders both. It uses an explicit stack, so the length of a chain is not limited. */
#include "hlo/reading.h"

#include "base/number.h"

struct node {
    NX_LIST(size_t) dependencies;
    size_t next_dependency;
    enum visit_state { UNVISITED, VISITING, VISITED } state;
};

/* Returns the node indices in topological order. On a cycle, returns NULL and sets `error_index` to
 * a node of the cycle. */
[[nodiscard]] static size_t *sort_nodes(struct nx_arena *scratch, struct node *nodes, size_t count,
                                        size_t *error_index)
{
    size_t *order = NX_NEW(scratch, size_t, count), *stack = NX_NEW(scratch, size_t, count);
    size_t sorted_count = 0, depth = 0;
    for (size_t start = 0; start < count; start++) {
        if (nodes[start].state == UNVISITED)
            stack[depth++] = start;
        while (depth > 0) {
            struct node *node = &nodes[stack[depth - 1]];
            node->state = VISITING;
            if (node->next_dependency == node->dependencies.count) {
                node->state = VISITED;
                order[sorted_count++] = stack[--depth];
                continue;
            }
            size_t dependency = node->dependencies.items[node->next_dependency++];
            if (nodes[dependency].state == VISITING) {
                *error_index = dependency;
                return nullptr;
            }
            if (nodes[dependency].state == UNVISITED)
                stack[depth++] = dependency;
        }
    }
    return order;
}

static bool is_ordered(const struct hlo_computation *computation)
{
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        for (size_t j = 0; j < instruction->operand_count; j++)
            if (instruction->operands[j]->index >= i)
                return false;
    }
    return true;
}

[[nodiscard]] static bool sort_instructions(struct nx_arena *scratch,
                                            struct hlo_computation *computation,
                                            size_t *error_index, struct nx_error *error)
{
    size_t count = computation->instructions.count;
    struct hlo_instruction **unsorted =
        nx_copy_array(scratch, computation->instructions.items, count, sizeof(void *));
    struct node *nodes = NX_NEW(scratch, struct node, count);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < unsorted[i]->operand_count; j++)
            NX_PUSH(scratch, &nodes[i].dependencies, unsorted[i]->operands[j]->index);

    const size_t *order = sort_nodes(scratch, nodes, count, error_index);
    if (!order)
        return nx_fail(error, "instruction '%s' depends on itself: its operands form a cycle",
                       nx_make_printable(scratch, unsorted[*error_index]->name));
    for (size_t i = 0; i < count; i++) {
        computation->instructions.items[i] = unsorted[order[i]];
        unsorted[order[i]]->index = i;
    }
    return true;
}

/* Returns the index of the first parameter whose number is out of range or a duplicate. */
static size_t find_invalid_parameter(struct nx_arena *arena,
                                     const struct hlo_computation *computation)
{
    size_t count = 0;
    for (size_t i = 0; i < computation->instructions.count; i++)
        count += computation->instructions.items[i]->opcode == HLO_PARAMETER;
    bool *is_used = NX_NEW(arena, bool, count);
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (instruction->opcode != HLO_PARAMETER)
            continue;
        uint64_t number = (uint64_t)hlo_get_int(instruction, HLO_ATTR_PARAMETER_NUMBER);
        if (number >= count || is_used[number])
            return i;
        is_used[number] = true;
    }
    return 0;
}

bool hlo_order_instructions(struct nx_arena *arena, struct hlo_computation *computation,
                            size_t *error_index, struct nx_error *error)
{
    if (!hlo_collect_parameters(arena, computation, error)) {
        *error_index = find_invalid_parameter(arena, computation);
        return false;
    }
    if (is_ordered(computation))
        return true;
    struct nx_arena *scratch = nx_arena_new(arena);
    bool sorted = sort_instructions(scratch, computation, error_index, error);
    nx_arena_free(scratch);
    return sorted;
}

static struct node *build_call_graph(struct nx_arena *scratch, const struct hlo_module *module)
{
    struct node *nodes = NX_NEW(scratch, struct node, module->computations.count);
    for (size_t i = 0; i < module->computations.count; i++) {
        const struct hlo_computation *caller = module->computations.items[i];
        for (size_t j = 0; j < caller->instructions.count; j++) {
            const struct hlo_instruction *instruction = caller->instructions.items[j];
            for (size_t k = 0; k < instruction->callee_count; k++)
                NX_PUSH(scratch, &nodes[i].dependencies, instruction->callees[k]->index);
        }
    }
    return nodes;
}

[[nodiscard]] static bool check_calls(struct nx_arena *scratch, const struct hlo_module *module,
                                      size_t *error_index, struct nx_error *error)
{
    size_t count = module->computations.count;
    struct node *nodes = build_call_graph(scratch, module);
    const size_t *order = sort_nodes(scratch, nodes, count, error_index);
    if (!order)
        return nx_fail(error, "computation '%s' calls itself: its calls form a cycle",
                       nx_make_printable(scratch, module->computations.items[*error_index]->name));

    size_t *depths = NX_NEW(scratch, size_t, count);
    for (size_t i = 0; i < count; i++) {
        size_t caller = order[i], callee_depth = 0;
        for (size_t j = 0; j < nodes[caller].dependencies.count; j++)
            callee_depth = NX_MAX(callee_depth, depths[nodes[caller].dependencies.items[j]]);
        depths[caller] = callee_depth + 1;
        if (depths[caller] > HLO_MAX_CALL_DEPTH) {
            *error_index = caller;
            return nx_fail(error, "calls from '%s' are nested more than %d deep, the limit",
                           nx_make_printable(scratch, module->computations.items[caller]->name),
                           HLO_MAX_CALL_DEPTH);
        }
    }
    return true;
}

bool hlo_order_computations(struct hlo_module *module, size_t *error_index, struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    bool is_valid = check_calls(scratch, module, error_index, error);
    nx_arena_free(scratch);
    if (!is_valid)
        return false;
    hlo_canonicalize_module(module);
    hlo_propagate_source_locations(module);
    return true;
}
