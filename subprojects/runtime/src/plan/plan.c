/* Plans frames, records their offsets in the module, and checks offsets that a file recorded. */
#include "plan/plan.h"

#include <search.h>

struct rt_frame *rt_get_planned_frame(const struct rt_planner *planner,
                                      const struct hlo_computation *computation)
{
    return nx_map_get(planner->frames, &computation, sizeof(void *));
}

struct rt_buffer **rt_sort_by_last_use(struct nx_arena *arena, const struct rt_frame *frame)
{
    size_t times = frame->computation->instructions.count + 1;
    size_t *starts = NX_NEW(arena, size_t, times + 1);
    for (size_t i = 0; i < frame->temporaries.count; i++)
        starts[frame->temporaries.items[i]->last + 1]++;
    for (size_t time = 1; time < times; time++)
        starts[time] += starts[time - 1];
    struct rt_buffer **sorted = NX_NEW(arena, struct rt_buffer *, frame->temporaries.count);
    for (size_t i = 0; i < frame->temporaries.count; i++)
        sorted[starts[frame->temporaries.items[i]->last]++] = frame->temporaries.items[i];
    return sorted;
}

/* Returns the number of consecutive temporaries from `index` on that have the same producer. */
static size_t count_buffers_of_producer(const struct rt_frame *frame, size_t index)
{
    struct rt_buffer *const *buffers = frame->temporaries.items;
    size_t end = index + 1;
    while (end < frame->temporaries.count && buffers[end]->first == buffers[index]->first)
        end++;
    return end - index;
}

static struct hlo_instruction *get_producer(const struct rt_frame *frame, size_t index)
{
    return frame->computation->instructions.items[frame->temporaries.items[index]->first];
}

static void record_offsets(struct nx_arena *arena, struct nx_arena *scratch,
                           const struct rt_frame *frame)
{
    const struct hlo_computation *computation = frame->computation;
    for (size_t i = 0; i < computation->instructions.count; i++)
        hlo_set_ints(arena, computation->instructions.items[i], HLO_ATTR_BUFFER_OFFSETS,
                     (struct hlo_ints){0});
    int64_t *offsets = NX_NEW(scratch, int64_t, frame->temporaries.count);
    for (size_t i = 0; i < frame->temporaries.count; i++)
        offsets[i] = (int64_t)frame->temporaries.items[i]->location;
    for (size_t index = 0, count; index < frame->temporaries.count; index += count) {
        count = count_buffers_of_producer(frame, index);
        hlo_set_ints(arena, get_producer(frame, index), HLO_ATTR_BUFFER_OFFSETS,
                     (struct hlo_ints){offsets + index, count});
    }
}

[[nodiscard]] static bool report_corrupt_buffer(struct nx_arena *arena,
                                                const struct hlo_instruction *instruction,
                                                const char *reason, struct nx_error *error)
{
    nx_fail(error, "the buffer recorded for %s %s", hlo_describe_instruction(arena, instruction),
            reason);
    return nx_set_hint(error, "the program is corrupt; compile the model again");
}

/* Overlapping buffers compare equal. */
static int compare_extents(const void *left, const void *right)
{
    const struct rt_buffer *a = left, *b = right;
    return a->location + a->bytes <= b->location ? -1 : b->location + b->bytes <= a->location;
}

static void skip_free(void *)
{
}

[[nodiscard]] static bool check_disjoint(struct nx_arena *scratch, const struct rt_frame *frame,
                                         struct nx_error *error)
{
    struct rt_buffer **expiring = rt_sort_by_last_use(scratch, frame);
    void *live = nullptr;
    struct rt_buffer **found = nullptr;
    size_t index = 0;
    for (; index < frame->temporaries.count; index++) {
        struct rt_buffer *buffer = frame->temporaries.items[index];
        for (; (*expiring)->last < buffer->first; expiring++)
            tdelete(*expiring, &live, compare_extents);
        found = tsearch(buffer, &live, compare_extents);
        if (!found || *found != buffer)
            break;
    }
    tdestroy(live, skip_free);
    if (index == frame->temporaries.count)
        return true;
    if (!found)
        return nx_fail(error, "out of memory while checking the program's buffers");
    return report_corrupt_buffer(scratch, get_producer(frame, index), "overlaps one that is in use",
                                 error);
}

[[nodiscard]] static bool adopt_offsets(struct nx_arena *scratch, struct rt_frame *frame,
                                        struct nx_error *error)
{
    for (size_t index = 0, count; index < frame->temporaries.count; index += count) {
        count = count_buffers_of_producer(frame, index);
        struct hlo_ints offsets = hlo_get_ints(get_producer(frame, index), HLO_ATTR_BUFFER_OFFSETS);
        if (offsets.count != count)
            return report_corrupt_buffer(scratch, get_producer(frame, index), "is missing", error);
        for (size_t i = 0; i < count; i++) {
            struct rt_buffer *buffer = frame->temporaries.items[index + i];
            buffer->location = (size_t)offsets.items[i];
            if (buffer->location % RT_ALIGNMENT || buffer->location > RT_MAX_FRAME_BYTES ||
                buffer->bytes > RT_MAX_FRAME_BYTES - buffer->location)
                return report_corrupt_buffer(scratch, get_producer(frame, index),
                                             "has a misaligned or out-of-range offset", error);
        }
    }
    return check_disjoint(scratch, frame, error);
}

[[nodiscard]] static bool assign_offsets(const struct rt_planner *planner, struct nx_arena *scratch,
                                         struct rt_frame *frame, struct nx_error *error)
{
    if (planner->use_recorded &&
        hlo_get_ints(get_producer(frame, 0), HLO_ATTR_BUFFER_OFFSETS).count)
        return adopt_offsets(scratch, frame, error);
    if (planner->allocator == RT_ALLOCATOR_COLORING ? rt_allocate_coloring(scratch, frame)
                                                    : rt_allocate_linear_scan(scratch, frame))
        return true;
    nx_fail(error, "the values of %s need more than the limit of %s at once",
            nx_make_printable(scratch, frame->computation->name),
            nx_format_size(RT_MAX_FRAME_BYTES).text);
    return nx_set_hint(error, "use smaller shapes");
}

struct rt_frame *rt_plan_frame(struct rt_planner *planner,
                               const struct hlo_computation *computation, struct nx_error *error)
{
    struct rt_frame *frame = rt_get_planned_frame(planner, computation);
    if (frame)
        return frame;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        for (size_t k = 0; rt_is_control_flow(instruction) && k < instruction->callee_count; k++)
            if (!rt_plan_frame(planner, instruction->callees[k], error))
                return nullptr;
    }

    frame = NX_NEW(planner->arena, struct rt_frame, 1);
    frame->computation = computation;
    rt_find_buffers(planner, frame);
    if (frame->temporaries.count) {
        struct nx_arena *scratch = nx_arena_new(planner->arena);
        bool is_assigned = assign_offsets(planner, scratch, frame, error);
        nx_arena_free(scratch);
        if (!is_assigned)
            return nullptr;
    }
    for (size_t i = 0; i < frame->temporaries.count; i++) {
        const struct rt_buffer *buffer = frame->temporaries.items[i];
        frame->bytes = NX_MAX(frame->bytes, buffer->location + rt_align_size(buffer->bytes));
    }
    *nx_map_get_slot(planner->frames, &computation, sizeof(void *)) = frame;
    return frame;
}

/* Plans the manual regions, which have one frame per rank. Sets `bytes` to the largest total. */
[[nodiscard]] static bool plan_regions(struct rt_planner *planner, const struct hlo_module *module,
                                       size_t *bytes, struct nx_error *error)
{
    size_t ranks = (size_t)NX_MAX(module->resolved_rank_count, 1);
    for (size_t c = 0; module->has_global_shapes && c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            const struct hlo_instruction *instruction = computation->instructions.items[i];
            if (instruction->opcode != HLO_NXCC_MANUAL)
                continue;
            const struct rt_frame *body = rt_plan_frame(planner, instruction->callees[0], error);
            if (!body)
                return false;
            *bytes = NX_MAX(*bytes, NX_MIN(body->bytes, RT_MAX_FRAME_BYTES / ranks) * ranks);
        }
    }
    return true;
}

bool rt_assign_buffers(struct hlo_module *module, enum rt_allocator allocator, size_t *arena_bytes,
                       struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    struct rt_planner planner = {scratch, allocator, false, nx_map_new(scratch)};
    size_t region_bytes = 0;
    const struct rt_frame *entry = plan_regions(&planner, module, &region_bytes, error)
                                       ? rt_plan_frame(&planner, module->entry, error)
                                       : nullptr;
    for (size_t i = 0; entry && i < module->computations.count; i++) {
        const struct rt_frame *frame =
            rt_get_planned_frame(&planner, module->computations.items[i]);
        if (frame)
            record_offsets(module->arena, scratch, frame);
    }
    if (entry)
        *arena_bytes = entry->bytes + region_bytes;
    nx_arena_free(scratch);
    return entry != nullptr;
}
