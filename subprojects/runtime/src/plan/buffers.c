/* Finds a computation's buffers in three passes: liveness analysis, merging of in-place updates
 * with their dead operands, and binding of the root's values to the caller's results. */
#include "plan/plan.h"

#include "base/number.h"

bool rt_is_alias_only(const struct hlo_instruction *instruction)
{
    switch (instruction->opcode) {
    case HLO_PARAMETER:
    case HLO_CONSTANT:
    case HLO_TUPLE:
    case HLO_GET_TUPLE_ELEMENT:
    case HLO_RESHAPE:
    case HLO_COPY:
    case HLO_OPT_BARRIER:
    case HLO_ADD_DEPENDENCY:
    case HLO_DOMAIN:
    case HLO_AFTER_ALL:
        return true;
    default:
        return false;
    }
}

bool rt_is_control_flow(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_CALL || instruction->opcode == HLO_WHILE ||
           instruction->opcode == HLO_CONDITIONAL;
}

static struct rt_buffer **get_leaves(const struct rt_frame *frame,
                                     const struct hlo_instruction *instruction)
{
    return frame->leaves[instruction->index];
}

static struct rt_buffer **create_buffers(struct nx_arena *arena,
                                         const struct hlo_instruction *instruction,
                                         enum rt_storage storage)
{
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(arena, &instruction->shape);
    size_t count = instruction->shape->leaf_count;
    struct rt_buffer **leaves = NX_NEW(arena, struct rt_buffer *, count);
    struct rt_buffer *buffers = NX_NEW(arena, struct rt_buffer, count);
    for (size_t i = 0; i < count; i++) {
        leaves[i] = &buffers[i];
        buffers[i] = (struct rt_buffer){
            .storage = storage,
            .bytes = hlo_get_shape_bytes(shapes[i]),
            .first = instruction->index,
            .last = instruction->index,
            .constant = storage == RT_IN_CONSTANT ? instruction->literal[i] : nullptr,
        };
    }
    return leaves;
}

static struct rt_buffer **concatenate_leaves(struct nx_arena *arena, const struct rt_frame *frame,
                                             const struct hlo_instruction *tuple)
{
    struct rt_buffer **leaves = NX_NEW(arena, struct rt_buffer *, tuple->shape->leaf_count);
    for (size_t k = 0, count = 0; k < tuple->operand_count; k++)
        for (size_t i = 0; i < tuple->operands[k]->shape->leaf_count; i++)
            leaves[count++] = get_leaves(frame, tuple->operands[k])[i];
    return leaves;
}

static struct rt_buffer **get_element_leaves(struct nx_arena *arena, const struct rt_frame *frame,
                                             const struct hlo_instruction *element)
{
    const struct hlo_instruction *tuple = element->operands[0];
    size_t **starts = &frame->element_starts[tuple->index];
    if (!*starts) {
        *starts = NX_NEW(arena, size_t, tuple->shape->element_count);
        for (size_t k = 1; k < tuple->shape->element_count; k++)
            (*starts)[k] = (*starts)[k - 1] + tuple->shape->elements[k - 1]->leaf_count;
    }
    return get_leaves(frame, tuple) + (*starts)[hlo_get_int(element, HLO_ATTR_TUPLE_INDEX)];
}

/* The operand buffer that result `leaf` may share, provided that the instruction reads it once. */
static struct rt_buffer *find_updated_operand(const struct rt_frame *frame,
                                              const struct hlo_instruction *instruction,
                                              size_t leaf)
{
    struct rt_buffer *updated;
    if (instruction->opcode == HLO_WHILE)
        updated = get_leaves(frame, instruction->operands[0])[leaf];
    else if (instruction->opcode == HLO_DYNAMIC_UPDATE_SLICE || instruction->opcode == HLO_SCATTER)
        updated = get_leaves(frame, instruction->operands[leaf])[0];
    else
        return nullptr;
    return updated->last == instruction->index && updated->last_reads == 1 ? updated : nullptr;
}

bool rt_can_overwrite_argument(const struct rt_frame *frame, size_t argument_leaf,
                               size_t result_leaf, bool is_same_address)
{
    const struct hlo_computation *computation = frame->computation;
    const struct rt_buffer *argument = frame->arguments.items[argument_leaf];
    const struct rt_buffer *result = get_leaves(frame, computation->root)[result_leaf];
    if (argument == result)
        return is_same_address;
    /* Any other result is copied to its address after the last instruction. */
    bool is_written_directly = result->storage == RT_IN_RESULT && result->location == result_leaf;
    size_t write_time = is_written_directly ? result->first : computation->instructions.count;
    return argument->last_reads == 0 || argument->last < write_time ||
           (is_same_address && is_written_directly && result->updates == argument);
}

static enum rt_carry classify_carry(const struct rt_frame *body, size_t leaf)
{
    if (body->arguments.items[leaf] == get_leaves(body, body->computation->root)[leaf])
        return RT_CARRY_INVARIANT;
    return rt_can_overwrite_argument(body, leaf, leaf, true) ? RT_CARRY_IN_PLACE : RT_CARRY_SWAPPED;
}

static const enum rt_carry *get_loop_carry(struct rt_planner *planner,
                                           const struct hlo_instruction *loop)
{
    struct rt_frame *body = rt_get_planned_frame(planner, loop->callees[0]);
    if (!body->carry) {
        body->carry = NX_NEW(planner->arena, enum rt_carry, body->arguments.count);
        for (size_t i = 0; i < body->arguments.count; i++)
            body->carry[i] = classify_carry(body, i);
    }
    return body->carry;
}

/* Allocates a workspace for the largest callee frame. A loop's double buffers follow that frame. */
static struct rt_buffer *create_workspace(struct rt_planner *planner,
                                          const struct hlo_instruction *instruction)
{
    struct rt_buffer *workspace = NX_NEW(planner->arena, struct rt_buffer, 1);
    workspace->first = workspace->last = instruction->index;
    for (size_t k = 0; k < instruction->callee_count; k++) {
        size_t bytes = rt_get_planned_frame(planner, instruction->callees[k])->bytes;
        workspace->bytes = NX_MAX(workspace->bytes, bytes);
    }
    return workspace;
}

static struct rt_buffer **create_loop_leaves(struct rt_planner *planner, struct rt_frame *frame,
                                             const struct hlo_instruction *loop)
{
    const enum rt_carry *carry = get_loop_carry(planner, loop);
    struct rt_buffer **leaves = create_buffers(planner->arena, loop, RT_IN_FRAME);
    for (size_t i = 0; i < loop->shape->leaf_count; i++) {
        if (carry[i] == RT_CARRY_INVARIANT)
            leaves[i] = get_leaves(frame, loop->operands[0])[i];
        if (carry[i] == RT_CARRY_SWAPPED)
            frame->workspaces[loop->index]->bytes += rt_align_size(leaves[i]->bytes);
    }
    return leaves;
}

static struct rt_buffer **assign_leaves(struct rt_planner *planner, struct rt_frame *frame,
                                        const struct hlo_instruction *instruction)
{
    switch (instruction->opcode) {
    case HLO_PARAMETER:
        return create_buffers(planner->arena, instruction, RT_IN_ARGUMENT);
    case HLO_CONSTANT:
        return create_buffers(planner->arena, instruction, RT_IN_CONSTANT);
    case HLO_TUPLE:
        return concatenate_leaves(planner->arena, frame, instruction);
    case HLO_GET_TUPLE_ELEMENT:
        return get_element_leaves(planner->arena, frame, instruction);
    case HLO_WHILE:
        return create_loop_leaves(planner, frame, instruction);
    default:
        if (rt_is_alias_only(instruction) && instruction->opcode != HLO_AFTER_ALL)
            return get_leaves(frame, instruction->operands[0]);
        return create_buffers(planner->arena, instruction, RT_IN_FRAME);
    }
}

static void record_reads(const struct rt_frame *frame, const struct hlo_instruction *value,
                         size_t time)
{
    struct rt_buffer **leaves = get_leaves(frame, value);
    for (size_t i = 0; i < value->shape->leaf_count; i++) {
        leaves[i]->last_reads = leaves[i]->last == time ? leaves[i]->last_reads + 1 : 1;
        leaves[i]->last = time;
    }
}

static void find_values(struct rt_planner *planner, struct rt_frame *frame)
{
    const struct hlo_computation *computation = frame->computation;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (rt_is_control_flow(instruction))
            frame->workspaces[i] = create_workspace(planner, instruction);
        frame->leaves[i] = assign_leaves(planner, frame, instruction);
        for (size_t k = 0; !rt_is_alias_only(instruction) && k < instruction->operand_count; k++)
            record_reads(frame, instruction->operands[k], i);
    }
    record_reads(frame, computation->root, computation->instructions.count);

    for (size_t p = 0; p < computation->parameters.count; p++) {
        const struct hlo_instruction *parameter = computation->parameters.items[p];
        for (size_t i = 0; i < parameter->shape->leaf_count; i++) {
            get_leaves(frame, parameter)[i]->location = frame->arguments.count;
            NX_PUSH(planner->arena, &frame->arguments, get_leaves(frame, parameter)[i]);
        }
    }
}

static struct rt_buffer *resolve_merged_buffer(struct rt_buffer *buffer)
{
    bool merged = buffer->updates && buffer->updates->storage == RT_IN_FRAME;
    return merged ? buffer->updates : buffer;
}

static void merge_updates(struct rt_frame *frame)
{
    const struct hlo_computation *computation = frame->computation;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        struct rt_buffer **leaves = frame->leaves[i];
        for (size_t leaf = 0; leaf < instruction->shape->leaf_count; leaf++) {
            struct rt_buffer *value = leaves[leaf];
            if (value->first == i && !rt_is_alias_only(instruction))
                value->updates = find_updated_operand(frame, instruction, leaf);
            leaves[leaf] = resolve_merged_buffer(value);
            if (leaves[leaf] != value && value->first == i) {
                leaves[leaf]->last = value->last;
                leaves[leaf]->last_reads = value->last_reads;
            }
        }
    }
}

static void add_if_temporary(struct nx_arena *arena, struct rt_frame *frame,
                             struct rt_buffer *buffer, size_t writer)
{
    if (buffer && buffer->storage == RT_IN_FRAME && buffer->first == writer && buffer->bytes)
        NX_PUSH(arena, &frame->temporaries, buffer);
}

void rt_find_buffers(struct rt_planner *planner, struct rt_frame *frame)
{
    const struct hlo_computation *computation = frame->computation;
    size_t count = computation->instructions.count;
    frame->leaves = NX_NEW(planner->arena, struct rt_buffer **, count);
    frame->workspaces = NX_NEW(planner->arena, struct rt_buffer *, count);
    frame->element_starts = NX_NEW(planner->arena, size_t *, count);
    find_values(planner, frame);
    merge_updates(frame);

    struct rt_buffer **results = get_leaves(frame, computation->root);
    for (size_t i = 0; i < computation->root->shape->leaf_count; i++) {
        if (results[i]->storage == RT_IN_FRAME) {
            results[i]->storage = RT_IN_RESULT;
            results[i]->location = i;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        for (size_t k = 0; !rt_is_alias_only(instruction) && k < instruction->shape->leaf_count;
             k++)
            add_if_temporary(planner->arena, frame, frame->leaves[i][k], i);
        add_if_temporary(planner->arena, frame, frame->workspaces[i], i);
    }
}
