/* The CPU executor. Every module given to it must be verified and lowered. */
#pragma once

#include "base/activity.h"
#include "hlo/ranks.h"

#include <stdatomic.h>

constexpr int RT_MAX_RANKS = 4096;
#define RT_NO_RANK SIZE_MAX

/* Fails, naming the instruction, unless everything in the module can be executed. */
[[nodiscard]] bool rt_check_module(const struct hlo_module *module, struct nx_error *error);
/* Checks only the rank count and the replica groups. `module` need not be lowered. */
[[nodiscard]] bool rt_check_groups(const struct hlo_module *module, struct hlo_ranks ranks,
                                   struct nx_error *error);

/* Returns true if `instruction` executes its callees in frames of their own. */
bool rt_is_control_flow(const struct hlo_instruction *instruction);

enum rt_allocator { RT_ALLOCATOR_COLORING, RT_ALLOCATOR_LINEAR_SCAN };

/* Records each buffer's offset in `module`, and sets `arena_bytes` to the total size. */
[[nodiscard]] bool rt_assign_buffers(struct hlo_module *module, enum rt_allocator allocator,
                                     size_t *arena_bytes, struct nx_error *error);

/* Sees each instruction that ran a kernel, in any computation but scalar ones. Times are
 * CLOCK_MONOTONIC nanoseconds. `results` has one pointer for each leaf. */
struct rt_observer {
    void (*step)(void *context, const struct hlo_instruction *instruction, void *const *results,
                 uint64_t start, uint64_t end);
    void *context;
    /* Optional. Receives the rank of the following steps, or RT_NO_RANK outside the manual regions
     * of a global module. Observed ranks run serially, in a deterministic order. */
    void (*rank)(void *context, size_t rank);
};

/* Runs the host callbacks (hlo/callback.h) of an execution, in program order, on the executing
 * thread. `operands` and `results` have one pointer for each leaf. To fail, `call` sets the
 * execution's cancel flag. */
struct rt_callback_handler {
    void (*call)(void *context, const struct hlo_instruction *instruction,
                 const void *const *operands, void *const *results);
    void *context;
};

struct rt_options {
    bool reference;     /* one reference kernel for each instruction, as -O0 requires */
    unsigned threads;   /* the maximum thread count; 0 for `cpu_count` */
    unsigned cpu_count; /* the usable CPUs; 0 to query the affinity mask and the cgroup */
};

struct rt_program;

/* Checks the recorded buffers, or assigns them if there are none, and prepares every kernel. The
 * program lives in `arena`. It is immutable, and holds no working memory. */
[[nodiscard]] struct rt_program *rt_load_program(struct nx_arena *arena,
                                                 const struct hlo_module *module,
                                                 const struct rt_options *options,
                                                 struct nx_error *error);
/* Returns the number of input and output sets: 1 unless the module is per-rank. */
size_t rt_get_rank_count(const struct rt_program *program);
/* Returns the size of rt_execution.workspace. */
size_t rt_get_workspace_bytes(const struct rt_program *program);

/* Worker threads that concurrent executions share. They start on demand, also in a child process
 * after fork(), and are joined when `arena` is freed. `thread_count` includes the calling thread; 0
 * selects the number of usable CPUs. */
struct rt_thread_pool *rt_thread_pool_new(struct nx_arena *arena, unsigned thread_count);
unsigned rt_get_thread_count(const struct rt_thread_pool *pool);

/* All the mutable state of one execution. Each field from `thread_pool` on may be null. */
struct rt_execution {
    /* For each rank in turn, one pointer for each entry of hlo_get_signature(), aligned for its
     * type. An output may overlap an input only if rt_can_overlap() allows it. */
    const void *const *inputs;
    void *const *outputs;
    void *workspace; /* rt_get_workspace_bytes() bytes, aligned to 64, with any contents */
    struct rt_thread_pool *thread_pool;
    uint64_t *random_state;         /* two words, which are advanced; null starts from zero */
    const atomic_bool *cancel_flag; /* polled before each kernel and each loop iteration */
    const struct nx_activity *activity;
    const struct rt_observer *observer;
    const struct rt_callback_handler *callback_handler; /* required if there are callbacks */
};

/* Fails if the ranks deadlock, the execution is cancelled, or the observer runs out of memory. */
[[nodiscard]] bool rt_execute(const struct rt_program *program,
                              const struct rt_execution *execution, struct nx_error *error);
/* Calls rt_execute() with a temporary `workspace` and `thread_pool`. */
[[nodiscard]] bool rt_execute_standalone(const struct rt_program *program,
                                         struct rt_execution execution, struct nx_error *error);

/* Returns true if results stay correct when an input and an output of one rank share memory.
 * `is_same_address` states that both start at the same address. */
bool rt_can_overlap(const struct rt_program *program, size_t input_index, size_t output_index,
                    bool is_same_address);
/* Returns the input that an output equals or updates in place, or SIZE_MAX. Giving both the same
 * address saves a copy. */
size_t rt_find_updated_input(const struct rt_program *program, size_t output_index);

/* Evaluates `instruction`, whose operands are all constants, with the reference kernel. */
[[nodiscard]] bool rt_evaluate_instruction(struct nx_arena *scratch,
                                           const struct hlo_instruction *instruction,
                                           void *const *results, struct nx_error *error);
