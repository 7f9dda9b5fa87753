/* Compiles a loop and all its callees into one register program. Large values use their planned
 * buffers, so they are updated in place as in the executor. */
#include "scalar/compiler.h"

#include "ranks/ranks.h"
#include "run/program.h"

constexpr int MAX_VISITED_INSTRUCTIONS = 1 << 14;
constexpr int MAX_OPERATIONS = 1 << 16;
/* A loop that calls a kernel on more f32 elements than this gains little, and is left to the
 * executor, where it can be profiled. */
constexpr int MAX_CALL_ELEMENTS = 4096;
/* The cost of a fused kernel, in operations: per call, and per instruction. */
constexpr int CALL_COST = 64;
constexpr int STEP_COST = 6;

static struct rt_address get_buffer_address(const struct rt_value_locations *site,
                                            const struct rt_buffer *buffer)
{
    switch (buffer->storage) {
    case RT_IN_ARGUMENT:
        return site->arguments[buffer->location].address;
    case RT_IN_RESULT:
        return site->results[buffer->location].address;
    case RT_IN_CONSTANT:
        return (struct rt_address){RT_ZERO, (int64_t)(uintptr_t)buffer->constant};
    default:
        return (struct rt_address){site->workspace.base,
                                   site->workspace.offset + (int64_t)buffer->location};
    }
}

static rt_inliner *find_inliner(const struct hlo_instruction *instruction)
{
    rt_inliner *inliner = rt_find_arithmetic_inliner(instruction);
    return inliner ? inliner : rt_find_movement_inliner(instruction);
}

static bool has_callees(const struct hlo_computation *computation)
{
    for (size_t i = 0; i < computation->instructions.count; i++)
        if (computation->instructions.items[i]->callee_count > 0)
            return true;
    return false;
}

/* Without a frame, large values have no buffer. Nesting is limited to the combiners of a fusion,
 * because inlining a tree of callees could take exponential time. */
bool rt_is_inlinable(const struct hlo_computation *computation)
{
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        bool nests = instruction->callee_count > 0 && has_callees(instruction->callees[0]);
        if (!rt_is_alias_only(instruction) &&
            (nests || !rt_is_small(instruction->shape) || !find_inliner(instruction)))
            return false;
    }
    return rt_is_small(computation->root->shape);
}

void rt_inline_combiner(struct rt_compiler *c, const struct hlo_computation *combiner,
                        uint32_t *arguments)
{
    size_t count = combiner->parameters.count;
    const uint32_t *registers = nx_copy_array(c->arena, arguments, count, sizeof *arguments);
    struct rt_leaf *leaves = NX_NEW(c->arena, struct rt_leaf, count);
    for (size_t i = 0; i < count; i++)
        leaves[i].elements = &registers[i];
    const struct rt_leaf *results =
        rt_compile_computation(c, combiner, (struct rt_value_locations){.arguments = leaves});
    for (size_t i = 0; results && i < combiner->root->shape->leaf_count; i++)
        arguments[i] = results[i].elements[0];
}

static bool should_inline(const struct hlo_computation *fused)
{
    if (!rt_is_inlinable(fused))
        return false;
    size_t cost = 0;
    for (size_t i = 0; i < fused->instructions.count; i++)
        cost += rt_estimate_inlined_cost(fused->instructions.items[i]);
    return cost <= CALL_COST + STEP_COST * fused->instructions.count;
}

struct rt_leaf *rt_concatenate_leaves(struct rt_compiler *c,
                                      const struct hlo_instruction *instruction,
                                      rt_operands operands)
{
    NX_LIST(struct rt_leaf) leaves = {0};
    for (size_t k = 0; k < instruction->operand_count; k++)
        for (size_t i = 0; i < instruction->operands[k]->shape->leaf_count; i++)
            NX_PUSH(c->arena, &leaves, operands[k][i]);
    return leaves.items ? leaves.items : NX_NEW(c->arena, struct rt_leaf, 1);
}

static bool can_call_kernel(const struct hlo_instruction *instruction)
{
    enum hlo_opcode opcode = instruction->opcode;
    if (rt_needs_scheduler(instruction))
        return false;
    bool updates = opcode == HLO_DYNAMIC_UPDATE_SLICE || opcode == HLO_SCATTER;
    bool reads_part =
        opcode == HLO_DYNAMIC_SLICE || opcode == HLO_GATHER || opcode == HLO_NXCC_VIEW;
    size_t bytes = updates ? 0 : hlo_get_shape_bytes(instruction->shape);
    for (size_t k = updates || reads_part; k < instruction->operand_count; k++)
        bytes = NX_MAX(bytes, hlo_get_shape_bytes(instruction->operands[k]->shape));
    return bytes <= MAX_CALL_ELEMENTS * sizeof(float);
}

static void emit_kernel_call(struct rt_compiler *c, const struct hlo_instruction *instruction,
                             rt_operands operands, struct rt_leaf *results)
{
    struct rt_kernel_call *call = NX_NEW(c->setup->arena, struct rt_kernel_call, 1);
    if (!can_call_kernel(instruction) || !rt_prepare_step(c->setup, instruction, &call->kernel)) {
        c->failed = true;
        return;
    }
    NX_LIST(struct rt_address) addresses = {0};
    for (size_t k = 0; k < instruction->operand_count; k++) {
        const struct hlo_shape *const *shapes =
            hlo_get_leaf_shapes(c->arena, &instruction->operands[k]->shape);
        for (size_t i = 0; i < instruction->operands[k]->shape->leaf_count; i++) {
            struct rt_address address = rt_spill_leaf(c, shapes[i], &operands[k][i]);
            NX_PUSH(c->setup->arena, &addresses, address);
        }
    }
    call->operand_count = addresses.count;
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(c->arena, &instruction->shape);
    rt_emit_operation(c, (struct rt_operation){RT_OP_CALL, .data = call});
    for (size_t i = 0; i < instruction->shape->leaf_count; i++) {
        struct rt_address address =
            rt_is_small(shapes[i]) ? rt_allocate_spill(c, shapes[i]) : results[i].address;
        NX_PUSH(c->setup->arena, &addresses, address);
        results[i] = rt_load_leaf(c, shapes[i], address);
    }
    call->addresses = addresses.items;
    call->address_count = addresses.count;
    c->max_addresses = NX_MAX(c->max_addresses, addresses.count);
    c->kernel_scratch_bytes = NX_MAX(c->kernel_scratch_bytes, call->kernel.scratch_bytes);
    c->call_count++;
}

static const struct rt_leaf *get_aliased_leaves(struct rt_compiler *c,
                                                const struct hlo_instruction *instruction,
                                                rt_operands operands)
{
    if (instruction->opcode == HLO_TUPLE)
        return rt_concatenate_leaves(c, instruction, operands);
    if (instruction->opcode != HLO_GET_TUPLE_ELEMENT)
        return operands[0];
    const struct rt_leaf *leaves = operands[0];
    for (int64_t k = hlo_get_int(instruction, HLO_ATTR_TUPLE_INDEX); k-- > 0;)
        leaves += instruction->operands[0]->shape->elements[k]->leaf_count;
    return leaves;
}

static const struct rt_leaf *compile_instruction(struct rt_compiler *c,
                                                 const struct hlo_instruction *instruction,
                                                 rt_operands operands,
                                                 const struct rt_value_locations *site)
{
    enum hlo_opcode opcode = instruction->opcode;
    if (rt_is_alias_only(instruction) && opcode != HLO_CONSTANT && opcode != HLO_AFTER_ALL)
        return get_aliased_leaves(c, instruction, operands);
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(c->arena, &instruction->shape);
    struct rt_leaf *results = NX_NEW(c->arena, struct rt_leaf, instruction->shape->leaf_count);
    for (size_t i = 0; i < instruction->shape->leaf_count; i++) {
        if (opcode == HLO_CONSTANT)
            results[i] = rt_make_constant_leaf(c, shapes[i], instruction->literal[i]);
        else if (!rt_is_small(shapes[i]) && site->frame)
            results[i] = rt_load_leaf(
                c, shapes[i], get_buffer_address(site, site->frame->leaves[instruction->index][i]));
    }
    if (opcode == HLO_CONSTANT || hlo_get_shape_bytes(instruction->shape) == 0)
        return results;

    rt_inliner *inliner = find_inliner(instruction);
    if (inliner) {
        inliner(c, instruction, operands, results);
        c->inlined_count++;
    } else if (opcode == HLO_FUSION && should_inline(instruction->callees[0])) {
        return rt_compile_computation(
            c, instruction->callees[0],
            (struct rt_value_locations){.arguments =
                                            rt_concatenate_leaves(c, instruction, operands)});
    } else if (!rt_is_control_flow(instruction) || !site->frame) {
        emit_kernel_call(c, instruction, operands, results);
    } else if (opcode == HLO_WHILE) {
        rt_inline_loop(c, instruction, operands[0], results,
                       get_buffer_address(site, site->frame->workspaces[instruction->index]));
    } else {
        rt_inline_conditional(
            c, instruction, operands, results,
            get_buffer_address(site, site->frame->workspaces[instruction->index]));
    }
    return results;
}

const struct rt_leaf *rt_compile_computation(struct rt_compiler *c,
                                             const struct hlo_computation *computation,
                                             struct rt_value_locations site)
{
    c->visited_count += computation->instructions.count;
    c->failed |= c->visited_count > MAX_VISITED_INSTRUCTIONS;
    if (c->failed)
        return nullptr;
    const struct rt_leaf **values =
        NX_NEW(c->arena, const struct rt_leaf *, computation->instructions.count);
    for (size_t p = 0, first = 0; p < computation->parameters.count; p++) {
        values[computation->parameters.items[p]->index] = site.arguments + first;
        first += computation->parameters.items[p]->shape->leaf_count;
    }
    for (size_t i = 0; i < computation->instructions.count && !c->failed; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        const struct rt_leaf **operands =
            NX_NEW(c->arena, const struct rt_leaf *, instruction->operand_count);
        for (size_t k = 0; k < instruction->operand_count; k++)
            operands[k] = values[instruction->operands[k]->index];
        c->failed |= instruction->shape->leaf_count > RT_MAX_LEAVES ||
                     c->program.operations.count > MAX_OPERATIONS;
        /* An observer must see a call with a side effect, and sees no step of a scalar loop. */
        c->failed |=
            instruction->opcode == HLO_CALL && hlo_get_int(instruction, HLO_ATTR_HAS_SIDE_EFFECT);
        if (instruction->opcode != HLO_PARAMETER && !c->failed)
            values[i] = compile_instruction(c, instruction, operands, &site);
    }
    if (c->failed)
        return nullptr;
    const struct hlo_instruction *root = computation->root;
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(c->arena, &root->shape);
    for (size_t i = 0; site.results && i < root->shape->leaf_count; i++)
        if (!rt_is_small(shapes[i]))
            rt_write_leaf(c, shapes[i], &values[root->index][i], site.results[i].address);
    return values[root->index];
}
