/* Each leaf of each instruction is a node. A tuple or a get-tuple-element shares the nodes of its
 * operands; control flow connects those of its operands and callees. The producers of a value are
 * the traced values, constants and inputs that a search backwards from its operands reaches. */
#include "graph.h"

/* Bounds one search, so that a long chain of data movement costs linear time in total. */
constexpr size_t MAX_SEARCHED_NODES = 128;

struct node {
    struct compare_value *value;
    size_t input_index;
    bool is_float;
    size_t search_serial; /* of the last search that visited the node */
    NX_LIST(struct node *) sources;
};

struct builder {
    struct compare_graph *graph;
    struct nx_arena *arena, *scratch;
    struct node ***leaves; /* by value index, then leaf */
    size_t search_serial;
};

struct compare_value *compare_find_value(const struct compare_graph *graph,
                                         const struct hlo_instruction *instruction)
{
    size_t index =
        ((uintptr_t)instruction->origin - (uintptr_t)graph->values) / sizeof *graph->values;
    return index < graph->value_count ? &graph->values[index] : nullptr;
}

struct compare_site compare_make_site(const struct compare_value *value,
                                      const struct compare_position *position)
{
    return (struct compare_site){
        value->instruction, value->names.scope[0] ? value->names.scope : nullptr,
        position ? *position : (struct compare_position){.rank = RT_NO_RANK}};
}

static bool has_float_elements(const struct hlo_shape *shape)
{
    return nx_is_float(shape->type) || nx_is_complex(shape->type);
}

/* A slice or a gather counts as computed, because it can drop a NaN. */
static bool is_computed(const struct hlo_instruction *instruction)
{
    if (instruction->opcode == HLO_GET_TUPLE_ELEMENT)
        instruction = instruction->operands[0];
    enum hlo_category category = hlo_get_category(instruction);
    return category == HLO_CATEGORY_COMPUTE || category == HLO_CATEGORY_SELECT ||
           instruction->opcode == HLO_GATHER || instruction->opcode == HLO_SLICE;
}

static void create_values(struct compare_graph *graph, struct nx_arena *arena)
{
    struct hlo_module *module = graph->module;
    graph->values = NX_NEW(arena, struct compare_value, hlo_count_instructions(module));
    bool *is_body = NX_NEW(arena, bool, module->computations.count);
    is_body[module->entry->index] = true;
    for (size_t c = module->computations.count; c-- > 0;) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            struct hlo_instruction *instruction = computation->instructions.items[i];
            struct compare_value *value = &graph->values[graph->value_count];
            *value = (struct compare_value){
                .origin = *instruction->origin,
                .index = graph->value_count++,
                .instruction = instruction,
                .computation = computation,
                .names = opt_get_names(arena, instruction),
                .is_observable = is_body[c] && hlo_is_array(instruction->shape),
            };
            value->is_traced = value->is_observable && has_float_elements(instruction->shape) &&
                               is_computed(instruction);
            instruction->origin = &value->origin;
            if (!is_body[c] || hlo_get_category(instruction) != HLO_CATEGORY_CONTROL_FLOW)
                continue;
            size_t body_count = instruction->opcode == HLO_WHILE ? 1 : instruction->callee_count;
            for (size_t k = 0; k < body_count; k++)
                is_body[instruction->callees[k]->index] = true;
        }
    }
}

static struct node **get_leaves(const struct builder *builder,
                                const struct hlo_instruction *instruction)
{
    return builder->leaves[compare_find_value(builder->graph, instruction)->index];
}

/* Adds each leaf of `source` as a source of the corresponding leaf of `target`. */
static void connect_leaves(struct builder *builder, const struct hlo_instruction *target,
                           const struct hlo_instruction *source)
{
    for (size_t i = 0; i < target->shape->leaf_count && i < source->shape->leaf_count; i++)
        NX_PUSH(builder->scratch, &get_leaves(builder, target)[i]->sources,
                get_leaves(builder, source)[i]);
}

static void connect_control_flow(struct builder *builder, const struct hlo_instruction *instruction)
{
    bool is_loop = instruction->opcode == HLO_WHILE;
    for (size_t k = 0; k < (is_loop ? 1 : instruction->callee_count); k++) {
        const struct hlo_computation *callee = instruction->callees[k];
        size_t first_operand = instruction->opcode == HLO_CONDITIONAL ? k + 1 : 0;
        for (size_t p = 0;
             p < callee->parameters.count && first_operand + p < instruction->operand_count; p++)
            connect_leaves(builder, callee->parameters.items[p],
                           instruction->operands[first_operand + p]);
        connect_leaves(builder, instruction, callee->root);
        if (is_loop) {
            connect_leaves(builder, callee->parameters.items[0], callee->root);
            connect_leaves(builder, instruction, instruction->operands[0]);
        }
    }
}

static void create_nodes(struct builder *builder, const struct hlo_instruction *instruction)
{
    struct compare_value *value = compare_find_value(builder->graph, instruction);
    size_t leaf_count = instruction->shape->leaf_count;
    if (instruction->opcode == HLO_GET_TUPLE_ELEMENT && !value->is_traced) {
        struct node **leaves = get_leaves(builder, instruction->operands[0]);
        for (int64_t k = hlo_get_int(instruction, HLO_ATTR_TUPLE_INDEX); k-- > 0;)
            leaves += instruction->operands[0]->shape->elements[k]->leaf_count;
        builder->leaves[value->index] = leaves;
        return;
    }
    NX_LIST(struct node *) operand_leaves = {};
    for (size_t k = 0; k < instruction->operand_count; k++)
        for (size_t i = 0; i < instruction->operands[k]->shape->leaf_count; i++)
            NX_PUSH(builder->scratch, &operand_leaves,
                    get_leaves(builder, instruction->operands[k])[i]);
    if (instruction->opcode == HLO_TUPLE) {
        builder->leaves[value->index] = operand_leaves.items;
        return;
    }
    bool is_control_flow = hlo_get_category(instruction) == HLO_CATEGORY_CONTROL_FLOW;
    const struct hlo_shape *const *shapes =
        hlo_get_leaf_shapes(builder->scratch, &instruction->shape);
    struct node **leaves = NX_NEW(builder->scratch, struct node *, leaf_count);
    builder->leaves[value->index] = leaves;
    for (size_t i = 0; i < leaf_count; i++) {
        struct node *node = leaves[i] = NX_NEW(builder->scratch, struct node, 1);
        *node = (struct node){value, COMPARE_NO_INPUT, has_float_elements(shapes[i]), 0, {}};
        node->sources.items = is_control_flow ? nullptr : operand_leaves.items;
        node->sources.count = node->sources.capacity = is_control_flow ? 0 : operand_leaves.count;
    }
    if (is_control_flow)
        connect_control_flow(builder, instruction);
}

static void number_inputs(struct builder *builder)
{
    const struct hlo_computation *entry = builder->graph->module->entry;
    for (size_t p = 0, input_index = 0; p < entry->parameters.count; p++) {
        const struct hlo_instruction *parameter = entry->parameters.items[p];
        const struct hlo_shape *const *shapes =
            hlo_get_leaf_shapes(builder->scratch, &parameter->shape);
        for (size_t i = 0; i < parameter->shape->leaf_count; i++)
            if (hlo_is_array(shapes[i]))
                get_leaves(builder, parameter)[i]->input_index = input_index++;
    }
}

static void collect_producers(struct builder *builder, struct node *start, size_t operand_index,
                              struct compare_producers *producers)
{
    struct {
        struct node *node;
        bool is_direct;
    } queue[MAX_SEARCHED_NODES] = {{start, start->is_float}};
    start->search_serial = ++builder->search_serial;
    for (size_t next = 0, count = 1; next < count; next++) {
        const struct node *node = queue[next].node;
        if (node->value->is_traced || node->input_index != COMPARE_NO_INPUT ||
            node->value->instruction->opcode == HLO_CONSTANT) {
            if (node->is_float)
                NX_PUSH(builder->arena, producers,
                        (struct compare_producer){node->value, node->input_index, operand_index,
                                                  queue[next].is_direct});
            continue;
        }
        for (size_t k = 0; k < node->sources.count && count < MAX_SEARCHED_NODES; k++) {
            struct node *source = node->sources.items[k];
            if (source->search_serial == builder->search_serial)
                continue;
            source->search_serial = builder->search_serial;
            queue[count].node = source;
            queue[count++].is_direct = queue[next].is_direct && source->is_float;
        }
    }
}

static void find_producers(struct builder *builder)
{
    struct compare_graph *graph = builder->graph;
    for (size_t v = 0; v < graph->value_count; v++) {
        struct compare_value *value = &graph->values[v];
        const struct hlo_instruction *instruction = value->instruction;
        for (size_t k = 0; (value->is_traced || value->is_cast) && k < instruction->operand_count;
             k++)
            if (instruction->operands[k]->shape->leaf_count > 0)
                collect_producers(builder, get_leaves(builder, instruction->operands[k])[0], k,
                                  &value->producers);
    }
    const struct hlo_instruction *root = graph->module->entry->root;
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(builder->scratch, &root->shape);
    graph->output_producers =
        NX_NEW(builder->arena, struct compare_producers, root->shape->leaf_count);
    for (size_t i = 0, output_index = 0; i < root->shape->leaf_count; i++)
        if (hlo_is_array(shapes[i]))
            collect_producers(builder, get_leaves(builder, root)[i], 0,
                              &graph->output_producers[output_index++]);
}

[[nodiscard]] static bool mark_casts(struct builder *builder, const struct opt_settings *settings,
                                     struct nx_error *error)
{
    struct opt_cast_sites sites;
    if (!opt_cast_module(hlo_module_clone(builder->scratch, builder->graph->module), settings,
                         &sites, error))
        return false;
    for (size_t i = 0; i < sites.count; i++) {
        struct compare_value *value =
            compare_find_value(builder->graph, sites.items[i].instruction);
        value->is_cast = true;
        value->format = sites.items[i].format;
    }
    return true;
}

struct compare_graph *compare_graph_new(struct nx_arena *arena, struct hlo_module *module,
                                        const struct opt_settings *settings, struct nx_error *error)
{
    struct compare_graph *graph = NX_NEW(arena, struct compare_graph, 1);
    graph->module = module;
    create_values(graph, arena);
    struct builder builder = {.graph = graph, .arena = arena, .scratch = nx_arena_new(arena)};
    if (!mark_casts(&builder, settings, error))
        return nullptr;
    builder.leaves = NX_NEW(builder.scratch, struct node **, graph->value_count);
    for (size_t c = 0; c < module->computations.count; c++)
        for (size_t i = 0; i < module->computations.items[c]->instructions.count; i++)
            create_nodes(&builder, module->computations.items[c]->instructions.items[i]);
    number_inputs(&builder);
    find_producers(&builder);
    nx_arena_free(builder.scratch);
    return graph;
}
