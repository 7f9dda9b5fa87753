/* Builds the program of one core, as XLA's SPMD partitioner would: each array is a tile, and a
 * collective reshards every operand and result that an operation needs in another sharding. */
#include "profile/program.h"

#include "base/number.h"

#include <math.h>
#include <string.h>

struct value_tensors {
    uint32_t tensor;
    /* The most recent resharded copy, which users in the same control-flow block share. */
    uint32_t resharded_tensor, resharded_block;
    struct hlo_partition resharded_partition;
    bool is_reassigned; /* by a loop body or a branch */
};

struct partitioner {
    struct nx_arena *arena;
    struct program program;
    const struct hlo_propagation *propagation;
    const struct donations *donations;
    const bool *is_first_site;
    struct value_tensors *values;
    struct hlo_partition *partitions; /* of the current node */
    uint32_t block;                   /* increases at each fence; never 0 */
    NX_LIST(size_t) open_loops;       /* the HLO_NODE_LOOP_BEGIN index of each enclosing loop */
};

static uint32_t add_tensor(struct partitioner *p, uint32_t value,
                           const struct hlo_partition *partition)
{
    const struct hlo_shape *shape = p->program.graph->values.items[value].shape;
    uint32_t producer = (uint32_t)p->program.operations.count - 1;
    p->program.operations.items[producer].output_count++;
    NX_PUSH(p->arena, &p->program.tensors,
            (struct tensor){.shape = shape,
                            .bytes = compute_tile_bytes(p->program.shard_sizes, partition, shape),
                            .producer = producer});
    return (uint32_t)p->program.tensors.count - 1;
}

/* The result is valid until the next call. Following calls of add_tensor() add its outputs. */
static struct operation *add_operation(struct partitioner *p, const struct hlo_node *node,
                                       enum operation_class class, const uint32_t *inputs,
                                       size_t input_count)
{
    p->block += class == CLASS_FENCE;
    NX_PUSH(
        p->arena, &p->program.operations,
        (struct operation){.node = node,
                           .inputs = nx_copy_array(p->arena, inputs, input_count, sizeof *inputs),
                           .input_count = (uint32_t)input_count,
                           .first_output = (uint32_t)p->program.tensors.count,
                           .class = class});
    return &p->program.operations.items[p->program.operations.count - 1];
}

/* Converts `tensor`, which holds `value` in the sharding `source`, to the sharding `destination`.
 */
static uint32_t add_reshard(struct partitioner *p, const struct hlo_node *node, uint32_t value,
                            uint32_t tensor, const struct hlo_partition *source,
                            const struct hlo_partition *destination)
{
    if ((source->count | destination->count) == 0)
        return tensor;
    struct hlo_reshard plan = hlo_plan_reshard(p->propagation, source, destination);
    bool needs_data = plan.all_to_all_count > 1 || plan.all_gather_count > 1;
    if (!needs_data && plan.slice_count == 1)
        return tensor;
    struct tensor input = p->program.tensors.items[tensor];
    if (needs_data && !input.is_generated)
        add_operation(p, node, CLASS_COLLECTIVE, &tensor, 1)->sent_bytes =
            (double)input.bytes / (double)plan.slice_count *
            (get_sent_ratio(HLO_ALL_TO_ALL, (double)plan.all_to_all_count) +
             get_sent_ratio(HLO_ALL_GATHER, (double)plan.all_gather_count));
    else
        add_operation(p, node, CLASS_MOVE, &tensor, 1);
    uint32_t result = add_tensor(p, value, destination);
    p->program.tensors.items[result].is_generated = input.is_generated;
    return result;
}

/* Sums the `partial_count` partial results of `value`, which have the sharding `computed`. */
static void add_all_reduce(struct partitioner *p, const struct hlo_node *node, uint32_t value,
                           const struct hlo_partition *computed, int64_t partial_count)
{
    uint32_t *tensor = &p->values[value].tensor;
    double bytes = (double)p->program.tensors.items[*tensor].bytes,
           group_size = (double)partial_count;
    /* An all-reduce is a reduce-scatter and an all-gather; a sharded result shortens the latter. */
    struct hlo_reshard plan =
        hlo_plan_reshard(p->propagation, computed, hlo_get_partition(p->propagation, value));
    double gather_count = fmax(group_size / (double)plan.slice_count, 1);
    struct operation *operation = add_operation(p, node, CLASS_COLLECTIVE, tensor, 1);
    operation->is_all_reduce = true;
    operation->sent_bytes = bytes * get_sent_ratio(HLO_REDUCE_SCATTER, group_size) +
                            bytes / group_size * get_sent_ratio(HLO_ALL_GATHER, gather_count);
    *tensor = add_tensor(p, value, computed);
}

/* Returns a tensor with operand `index` of `node`, in the sharding that `node` requires. */
static uint32_t get_operand_tensor(struct partitioner *p, const struct hlo_node *node, size_t index)
{
    uint32_t value = node->values[index];
    struct value_tensors *entry = &p->values[value];
    const struct hlo_partition *required = &p->partitions[index];
    if (entry->resharded_block == p->block &&
        memcmp(&entry->resharded_partition, required, sizeof *required) == 0)
        return entry->resharded_tensor;
    uint32_t tensor = add_reshard(p, node, value, entry->tensor,
                                  hlo_get_partition(p->propagation, value), required);
    if (tensor != entry->tensor)
        *entry = (struct value_tensors){entry->tensor, tensor, p->block, *required,
                                        entry->is_reassigned};
    return tensor;
}

static enum operation_class classify_instruction(const struct hlo_instruction *instruction)
{
    if (hlo_has_trait(instruction, HLO_ELEMENTWISE))
        return CLASS_ELEMENTWISE;
    switch (instruction->opcode) {
    case HLO_CONSTANT:
        return CLASS_RESIDENT;
    case HLO_BITCAST_CONVERT:
    case HLO_COPY:
        return CLASS_ELEMENTWISE;
    case HLO_BROADCAST:
    case HLO_CONCATENATE:
    case HLO_DYNAMIC_SLICE:
    case HLO_GATHER:
    case HLO_IOTA:
    case HLO_PAD:
    case HLO_REVERSE:
    case HLO_SLICE:
    case HLO_TRANSPOSE:
        return CLASS_MOVE;
    case HLO_REDUCE:
    case HLO_REDUCE_WINDOW:
        return CLASS_REDUCE;
    case HLO_DYNAMIC_UPDATE_SLICE:
    case HLO_SCATTER:
        return CLASS_UPDATE;
    default:
        return CLASS_OPAQUE;
    }
}

/* Returns true if the result of `node` is its first operand's buffer. A matrix transpose becomes a
 * layout of its users. */
static bool is_alias(const struct hlo_flat_graph *graph, const struct hlo_node *node)
{
    const struct hlo_instruction *instruction = node->instruction;
    if (node->kind != HLO_NODE_OPERATION)
        return true;
    if (node->operand_count == 0 || node->result_count != 1)
        return false;
    return instruction->opcode == HLO_RESHAPE || instruction->opcode == HLO_BITCAST ||
           instruction->opcode == HLO_ADD_DEPENDENCY ||
           (instruction->opcode == HLO_TRANSPOSE && instruction->shape->rank <= 2) ||
           (instruction->opcode == HLO_BROADCAST &&
            hlo_count_elements(instruction->shape) ==
                hlo_count_elements(graph->values.items[node->values[0]].shape));
}

static void add_computation_node(struct partitioner *p, const struct hlo_node *node,
                                 const uint32_t *inputs, struct hlo_node_partitioning partitioning)
{
    const struct hlo_instruction *instruction = node->instruction;
    const uint32_t *results = hlo_get_node_results(node);
    const struct hlo_partition *computed = p->partitions + node->operand_count;
    if (is_alias(p->program.graph, node)) {
        p->values[results[0]].tensor = inputs[0];
        p->program.tensors.items[inputs[0]].is_pinned |= instruction->opcode == HLO_OPT_BARRIER;
    } else {
        enum operation_class class = classify_instruction(instruction);
        bool is_generated = class == CLASS_ELEMENTWISE || class == CLASS_MOVE;
        for (size_t k = 0; k < node->operand_count; k++) {
            const struct tensor *input = &p->program.tensors.items[inputs[k]];
            is_generated &= input->is_generated || input->shape->rank == 0;
        }
        struct operation *operation = add_operation(p, node, class, inputs, node->operand_count);
        operation->flops =
            target_count_instruction_flops(instruction) / (double)partitioning.split_count;
        operation->is_all_reduce = instruction->opcode == HLO_ALL_REDUCE;
        if (hlo_is_data_collective(instruction))
            operation->sent_bytes =
                (double)describe_collective(p->program.shard_sizes, instruction).sent_bytes;
        for (size_t i = 0; i < node->result_count; i++) {
            uint32_t tensor = p->values[results[i]].tensor =
                add_tensor(p, results[i], &computed[i]);
            p->program.tensors.items[tensor].is_generated = is_generated;
            /* All call sites of a function use the same constants. */
            p->program.tensors.items[tensor].shares_buffer =
                class == CLASS_RESIDENT && !p->is_first_site[node->site];
        }
    }
    for (size_t i = 0; i < node->result_count; i++) {
        if (partitioning.partial_count > 1)
            add_all_reduce(p, node, results[i], &computed[i], partitioning.partial_count);
        p->values[results[i]].tensor =
            add_reshard(p, node, results[i], p->values[results[i]].tensor, &computed[i],
                        hlo_get_partition(p->propagation, results[i]));
    }
}

/* Adds an operation whose one output is the result of `node`. */
static struct tensor *define_result(struct partitioner *p, const struct hlo_node *node,
                                    enum operation_class class, const uint32_t *inputs)
{
    uint32_t value = hlo_get_node_results(node)[0];
    add_operation(p, node, class, inputs, node->operand_count);
    uint32_t tensor = p->values[value].tensor =
        add_tensor(p, value, hlo_get_partition(p->propagation, value));
    return &p->program.tensors.items[tensor];
}

static void add_result(struct partitioner *p, const struct hlo_node *node, uint32_t input)
{
    struct tensor *tensor = &p->program.tensors.items[input];
    bool is_aliased = p->donations->is_aliased_result[node->leaf];
    if (tensor->is_output || p->program.operations.items[tensor->producer].class == CLASS_RESIDENT)
        tensor = define_result(p, node, CLASS_MOVE, &input);
    tensor->is_output = tensor->is_pinned = true;
    tensor->shares_buffer = is_aliased;
}

/* The operand is computed directly into the buffer of the result, if the current block computes it.
 */
static void add_yield(struct partitioner *p, const struct hlo_node *node, uint32_t input,
                      bool is_first)
{
    if (is_first) {
        define_result(p, node, CLASS_ASSIGN, &input);
        return;
    }
    uint32_t target = p->values[node->values[1]].tensor;
    p->program.tensors.items[input].shares_buffer |= input > target;
    add_operation(p, node, CLASS_FENCE, (const uint32_t[]){input, target}, 2);
}

/* Keeps every loop-carried tensor live until the end of the body. */
static void add_loop_end(struct partitioner *p, const struct hlo_node *node, uint32_t predicate)
{
    size_t begin = p->open_loops.items[--p->open_loops.count],
           count = node->instruction->shape->leaf_count;
    uint32_t *inputs = NX_NEW(p->arena, uint32_t, count + 1);
    for (size_t i = 0; i < count; i++)
        inputs[i] = p->values[p->program.graph->nodes.items[begin - count + i].values[1]].tensor;
    inputs[count] = predicate;
    add_operation(p, node, CLASS_FENCE, inputs, count + 1);
}

static void add_node(struct partitioner *p, size_t index, uint32_t *inputs)
{
    const struct hlo_node *node = &p->program.graph->nodes.items[index];
    struct hlo_node_partitioning partitioning =
        hlo_partition_node(p->propagation, node, p->partitions);
    for (size_t k = 0; k < node->operand_count; k++)
        inputs[k] = get_operand_tensor(p, node, k);
    switch (node->kind) {
    case HLO_NODE_PARAMETER:
        define_result(p, node, CLASS_RESIDENT, inputs)->is_persistent =
            p->donations->is_donated_value[node->values[0]];
        break;
    case HLO_NODE_RESULT:
        add_result(p, node, inputs[0]);
        break;
    case HLO_NODE_LOOP_INIT:
        if (p->values[node->values[1]].is_reassigned)
            define_result(p, node, CLASS_ASSIGN, inputs)->is_persistent = true;
        else
            p->values[node->values[1]].tensor = inputs[0];
        break;
    case HLO_NODE_LOOP_BEGIN:
        NX_PUSH(p->arena, &p->open_loops, index);
        add_operation(p, node, CLASS_FENCE, inputs, 0);
        break;
    case HLO_NODE_LOOP_END:
        add_loop_end(p, node, inputs[0]);
        break;
    case HLO_NODE_YIELD:
        add_yield(p, node, inputs[0],
                  p->program.graph->values.items[node->values[1]].producer == index);
        break;
    default:
        add_computation_node(p, node, inputs, partitioning);
    }
}

static bool is_live(const struct usage *usage, const struct hlo_call_site *site,
                    const struct hlo_instruction *instruction)
{
    return usage->bits[site->computation->index][instruction->index] & USAGE_LIVE;
}

/* Returns the execution count of each call site, or -1 for one in dead code. */
static const double *count_site_executions(struct nx_arena *arena,
                                           const struct hlo_flat_graph *graph,
                                           const struct usage *usage)
{
    double *counts = NX_NEW(arena, double, graph->sites.count);
    counts[0] = 1;
    for (size_t s = 1; s < graph->sites.count; s++) {
        const struct hlo_call_site *site = &graph->sites.items[s];
        size_t callee = site->computation != site->caller->callees[0];
        counts[s] = counts[site->parent] < 0 ||
                            !is_live(usage, &graph->sites.items[site->parent], site->caller)
                        ? -1
                        : fmin(counts[site->parent] *
                                   count_callee_executions(site->caller, callee, &(size_t){0}),
                               MAX_COUNT);
    }
    return counts;
}

/* Returns which nodes are live. Unlike `usage`, this omits the unused results of a call. */
static const bool *find_live_nodes(struct nx_arena *arena, const struct program *program,
                                   const struct usage *usage)
{
    const struct hlo_flat_graph *graph = program->graph;
    bool *is_live_node = NX_NEW(arena, bool, graph->nodes.count);
    bool *is_used = NX_NEW(arena, bool, graph->values.count);
    for (size_t n = graph->nodes.count; n-- > 0;) {
        const struct hlo_node *node = &graph->nodes.items[n];
        is_live_node[n] =
            node->kind == HLO_NODE_PARAMETER ||
            (!hlo_is_removable_node(node) && program->execution_counts[node->site] >= 0 &&
             is_live(usage, &graph->sites.items[node->site], node->instruction));
        for (size_t i = 0; i < node->result_count; i++)
            is_live_node[n] |= is_used[hlo_get_node_results(node)[i]];
        for (size_t k = 0; is_live_node[n] && k < node->operand_count; k++)
            is_used[node->values[k]] = true;
    }
    return is_live_node;
}

/* Returns which call sites are the first live one of their computation. */
static const bool *find_first_sites(struct nx_arena *arena, const struct program *program)
{
    const struct hlo_flat_graph *graph = program->graph;
    bool *is_first = NX_NEW(arena, bool, graph->sites.count);
    bool *is_visited = NX_NEW(arena, bool, graph->module->computations.count);
    for (size_t s = 0; s < graph->sites.count; s++) {
        size_t computation = graph->sites.items[s].computation->index;
        is_first[s] = !is_visited[computation] && program->execution_counts[s] >= 0;
        is_visited[computation] |= is_first[s];
    }
    return is_first;
}

struct program partition_program(struct nx_arena *arena, const struct usage *usage,
                                 const struct shard_sizes *shard_sizes)
{
    const struct hlo_flat_graph *graph = hlo_get_propagation_graph(shard_sizes->propagation);
    struct nx_arena *scratch = nx_arena_new(arena);
    struct donations donations = match_donations(scratch, shard_sizes);
    struct partitioner p = {.arena = arena,
                            .program = {shard_sizes, graph},
                            .propagation = shard_sizes->propagation,
                            .donations = nx_copy_array(scratch, &donations, 1, sizeof donations),
                            .values = NX_NEW(scratch, struct value_tensors, graph->values.count),
                            .block = 1};
    /* Most nodes become one operation, and most values one tensor. */
    p.program.operations.capacity = graph->nodes.count;
    p.program.operations.items = NX_NEW(arena, struct operation, graph->nodes.count);
    p.program.tensors.capacity = graph->values.count;
    p.program.tensors.items = NX_NEW(arena, struct tensor, graph->values.count);
    p.open_loops.capacity = 1;
    p.open_loops.items = NX_NEW(scratch, size_t, p.open_loops.capacity);
    p.program.execution_counts = count_site_executions(arena, graph, usage);
    p.is_first_site = find_first_sites(scratch, &p.program);
    size_t max_value_count = 0;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const struct hlo_node *node = &graph->nodes.items[n];
        max_value_count = NX_MAX(max_value_count, node->operand_count + node->result_count);
        if (node->kind == HLO_NODE_YIELD)
            p.values[node->values[1]].is_reassigned = true;
    }
    p.partitions = NX_NEW(scratch, struct hlo_partition, max_value_count);
    uint32_t *inputs = NX_NEW(scratch, uint32_t, max_value_count);
    const bool *is_live_node = find_live_nodes(scratch, &p.program, usage);
    for (size_t n = 0; n < graph->nodes.count; n++)
        if (is_live_node[n])
            add_node(&p, n, inputs);
    nx_arena_free(scratch);
    return p.program;
}
