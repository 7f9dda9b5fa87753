/* Buffer assignment for the values of a computation.
 *
 * Every leaf of every instruction maps to a buffer. Tuples, reshapes and the like only rename
 * buffers. Arguments and results belong to the caller; the rest lie in the computation's frame,
 * which in turn is a buffer (the workspace) of the instruction that calls it.
 */
#pragma once

#include "base/map.h"
#include "kernel.h"
#include "runtime/runtime.h"

#define RT_MAX_FRAME_BYTES ((size_t)1 << 56)

enum rt_storage { RT_IN_FRAME, RT_IN_ARGUMENT, RT_IN_RESULT, RT_IN_CONSTANT };

struct rt_buffer {
    enum rt_storage storage;
    size_t bytes;
    size_t first, last; /* instructions that first write it and last read it */
    size_t location;    /* byte offset in the frame, or leaf number among arguments or results */
    size_t last_reads;  /* how many times that last instruction reads it */
    const void *constant;
    struct rt_buffer
        *updates; /* an operand buffer with no later use, which the producer can update in place */
};

/* How a loop stores one leaf of its state. */
enum rt_carry {
    RT_CARRY_INVARIANT,
    RT_CARRY_IN_PLACE, /* the old value is dead by the time the new one is written */
    RT_CARRY_SWAPPED,  /* alternates between the loop's result and a back buffer in its workspace */
};

struct rt_frame {
    const struct hlo_computation *computation;
    struct rt_buffer ***leaves;    /* by instruction */
    struct rt_buffer **workspaces; /* by instruction; NULL for most */
    size_t **element_starts;       /* by instruction: the first leaf index of each tuple element */
    NX_LIST(struct rt_buffer *) arguments;
    NX_LIST(struct rt_buffer *) temporaries; /* those in the frame, in order of `first` */
    enum rt_carry *carry;                    /* by leaf; set if this frame is a loop body */
    size_t bytes;
};

struct rt_planner {
    struct nx_arena *arena;
    enum rt_allocator allocator;
    bool use_recorded;
    struct nx_map *frames; /* by computation */
};

/* Plans a computation and those that its control flow reaches, each once. */
[[nodiscard]] struct rt_frame *rt_plan_frame(struct rt_planner *planner,
                                             const struct hlo_computation *computation,
                                             struct nx_error *error);

/* Returns true if result leaf `result_leaf` of `frame` may be written over argument leaf
 * `argument_leaf`. `is_same_address` states that both start at the same address. */
bool rt_can_overwrite_argument(const struct rt_frame *frame, size_t argument_leaf,
                               size_t result_leaf, bool is_same_address);

/* Returns true if `instruction` only aliases buffers, and so has no kernel. */
bool rt_is_alias_only(const struct hlo_instruction *instruction);

/* Fills all of `frame` but the offsets. The frames of callees must be planned. */
void rt_find_buffers(struct rt_planner *planner, struct rt_frame *frame);
struct rt_frame *rt_get_planned_frame(const struct rt_planner *planner,
                                      const struct hlo_computation *computation);

/* Returns the temporaries of `frame`, sorted by `last`. */
struct rt_buffer **rt_sort_by_last_use(struct nx_arena *arena, const struct rt_frame *frame);
/* Each sets the offset of every temporary, and fails only if the frame exceeds
 * RT_MAX_FRAME_BYTES. */
[[nodiscard]] bool rt_allocate_coloring(struct nx_arena *scratch, struct rt_frame *frame);
[[nodiscard]] bool rt_allocate_linear_scan(struct nx_arena *scratch, struct rt_frame *frame);
