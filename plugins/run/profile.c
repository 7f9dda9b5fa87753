/* Observes the executor, and accumulates the time of each kernel. */
#include "profile.h"

#include "base/map.h"
#include "support/print.h"
#include "trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_OPERATIONS = 8;

struct kernel {
    const struct hlo_instruction *instruction;
    size_t order; /* of first use; the tie-breaker for sorting */
    uint64_t calls, nanoseconds;
    const char *trace_json;
    bool has_nested_kernels; /* its time includes nested kernels, which have separate rows */
};

struct profile {
    struct nx_arena *arena;
    struct rt_observer observer;
    struct trace *trace; /* may be NULL */
    struct nx_map *by_instruction;
    uint64_t last_end;
    NX_LIST(struct kernel *) kernels;
    size_t rank, rank_count; /* the current rank, and the number of ranks observed */
};

/* Adds `name` to a list of "scope/operation" names. It drops a scope that the first one shows. */
static void add_operation(struct nx_text *text, const char *name, const char *first)
{
    const char *slash = strrchr(name, '/');
    size_t scope = slash && name != first ? (size_t)(slash + 1 - name) : 0;
    nx_text_printf(text, "%s%s", name == first ? "" : ", ",
                   strncmp(name, first, scope) == 0 ? name + scope : name);
}

/* What the framework calls the instruction and, for a fusion, its parts. NULL if it has no name. */
static const char *format_operations(struct nx_arena *arena,
                                     const struct hlo_instruction *instruction)
{
    const struct hlo_computation *fused =
        instruction->opcode == HLO_FUSION ? instruction->callees[0] : nullptr;
    struct nx_map *seen = nx_map_new(arena);
    struct nx_text text = nx_text_new(arena);
    const char *first = nullptr;
    size_t count = 0;
    for (size_t i = 0; i <= (fused ? fused->instructions.count : 0); i++) {
        const struct hlo_instruction *part = i ? fused->instructions.items[i - 1] : instruction;
        const char *name = part->origin->op_name ? part->origin->op_name : part->origin->op_type;
        if (!name || !name[0] || part->opcode == HLO_PARAMETER ||
            nx_map_get(seen, name, strlen(name)))
            continue;
        *nx_map_get_slot(seen, name, strlen(name)) = seen;
        first = first ? first : name;
        if (count++ < MAX_OPERATIONS)
            add_operation(&text, name, first);
    }
    if (count > MAX_OPERATIONS)
        nx_text_printf(&text, " and %zu more", count - MAX_OPERATIONS);
    return count ? nx_make_printable(arena, text.data) : nullptr;
}

static struct trace_label create_label(struct nx_arena *arena,
                                       const struct hlo_instruction *instruction)
{
    const char *source = instruction->origin->source;
    struct trace_label label = {.category = hlo_opcodes[instruction->opcode].name,
                                .instruction = nx_make_printable(arena, instruction->name),
                                .shape = hlo_shape_to_text(arena, instruction->shape),
                                .operations = format_operations(arena, instruction),
                                .source = source ? nx_make_printable(arena, source) : nullptr};
    label.name = label.operations ? label.operations : label.instruction;
    return label;
}

static struct kernel *get_kernel(struct profile *profile, const struct hlo_instruction *instruction)
{
    uintptr_t key = (uintptr_t)instruction;
    void **slot = nx_map_get_slot(profile->by_instruction, &key, sizeof key);
    if (*slot)
        return *slot;
    struct kernel *kernel = NX_NEW(profile->arena, struct kernel, 1);
    *kernel = (struct kernel){.instruction = instruction, .order = profile->kernels.count};
    if (profile->trace) {
        struct trace_label label = create_label(profile->arena, instruction);
        kernel->trace_json = trace_prepare(profile->trace, &label);
    }
    NX_PUSH(profile->arena, &profile->kernels, kernel);
    *slot = kernel;
    return kernel;
}

static void record_step(void *context, const struct hlo_instruction *instruction, void *const *,
                        uint64_t start, uint64_t end)
{
    struct profile *profile = context;
    struct kernel *kernel = get_kernel(profile, instruction);
    kernel->calls++;
    kernel->has_nested_kernels |= instruction->callee_count > 0 && profile->last_end > start;
    profile->last_end = end;
    kernel->nanoseconds += end - start;
    if (profile->trace)
        trace_add_span(profile->trace, kernel->trace_json, profile->rank, start, end);
}

static void record_rank(void *context, size_t rank)
{
    struct profile *profile = context;
    profile->rank = rank;
    if (rank != RT_NO_RANK && rank >= profile->rank_count)
        profile->rank_count = rank + 1;
}

struct profile *profile_new(struct command *command, const char *trace_path, uint64_t origin,
                            struct nx_error *error)
{
    struct profile *profile = NX_NEW(command->arena, struct profile, 1);
    *profile = (struct profile){.arena = command->arena,
                                .observer = {record_step, profile, record_rank},
                                .rank = RT_NO_RANK,
                                .by_instruction = nx_map_new(command->arena)};
    if (trace_path)
        profile->trace = trace_open(command, trace_path, origin, error);
    return !trace_path || profile->trace ? profile : nullptr;
}

const struct rt_observer *profile_get_observer(const struct profile *profile)
{
    return profile ? &profile->observer : nullptr;
}

void profile_record_stage(struct profile *profile, const char *name, uint64_t start, uint64_t end)
{
    struct trace_label label = {.name = name, .category = "stage"};
    if (profile && profile->trace)
        trace_add_span(profile->trace, trace_prepare(profile->trace, &label), RT_NO_RANK, start,
                       end);
}

static int compare_time_descending(const void *left, const void *right)
{
    const struct kernel *a = left, *b = right;
    if (a->nanoseconds != b->nanoseconds)
        return a->nanoseconds > b->nanoseconds ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static void print_row(struct nx_arena *arena, const struct kernel *kernel, double executions,
                      double total)
{
    struct trace_label label = create_label(arena, kernel->instruction);
    printf("%10.3f %5.1f%% %7.0f  %-12s %-22s %-20s %s",
           (double)kernel->nanoseconds / 1e6 / executions,
           total > 0 ? 100 * (double)kernel->nanoseconds / total : 0,
           (double)kernel->calls / executions, label.category, label.instruction, label.shape,
           label.operations ? label.operations : "-");
    if (label.source)
        printf(" at %s", label.source);
    putchar('\n');
}

bool profile_print(const struct profile *profile, int64_t executions, uint64_t nanoseconds,
                   struct nx_error *error)
{
    struct kernel *rows = NX_NEW(profile->arena, struct kernel, profile->kernels.count);
    size_t count = 0;
    double total = 0;
    for (size_t i = 0; i < profile->kernels.count; i++)
        if (!profile->kernels.items[i]->has_nested_kernels) {
            rows[count] = *profile->kernels.items[i];
            total += (double)rows[count++].nanoseconds;
        }
    qsort(rows, count, sizeof *rows, compare_time_descending);

    printf("%10s %6s %7s  %-12s %-22s %-20s %s\n", "ms", "share", "calls", "kernel", "instruction",
           "shape", "operations");
    for (size_t i = 0; i < count; i++)
        print_row(profile->arena, &rows[i], (double)executions, total);
    printf("%10.3f ms in %zu kernels, of %.3f ms for an execution (mean of %" PRId64 ")\n",
           total / 1e6 / (double)executions, count, (double)nanoseconds / 1e6 / (double)executions,
           executions);
    if (profile->rank_count > 0)
        printf("Times and calls are summed over %zu ranks, which took turns\n",
               profile->rank_count);
    return flush_standard_output(error);
}

bool profile_finish(struct profile *profile, struct nx_error *error)
{
    return !profile || !profile->trace || trace_commit(profile->trace, error);
}
