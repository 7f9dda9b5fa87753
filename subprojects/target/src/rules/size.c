/* Rules on device memory. Only the inputs and outputs are certain to occupy it: the compiler may
 * fuse or tile any other value. */
#include "rules.h"

#include <inttypes.h>
#include <string.h>

static const char memory_remedy[] =
    "use a smaller batch, shorter sequences or narrower types, or split "
    "the model across more cores";

static const struct rule io_exceeds_memory = {TARGET_ERROR, "memory-exceeded", "NCC_EVRF009",
                                              memory_remedy};
static const struct rule io_requires_aliasing = {TARGET_WARNING, "memory-needs-aliasing",
                                                 "NCC_EVRF009", memory_remedy};
static const struct rule tensor_exceeds_memory = {TARGET_WARNING, "tensor-exceeds-memory",
                                                  "NCC_EOOM001", memory_remedy};

static const struct rule collective_scratchpad = {TARGET_WARNING, "collective-scratchpad",
                                                  "NCC_EOOM001",
                                                  "split the collective into several smaller ones"};

static void **get_shape_slot(struct nx_arena *arena, struct nx_map *counts,
                             const struct hlo_shape *shape)
{
    const char *key = nx_format(arena, "%s[%" PRIu64 "]", nx_types[shape->type].name,
                                (uint64_t)hlo_count_elements(shape));
    void **slot = nx_map_get_slot(counts, key, strlen(key));
    if (!*slot)
        *slot = NX_NEW(arena, int64_t, 1);
    return slot;
}

/* Adds `increment` to the count of each leaf's type and size. Returns false if a count becomes
 * negative. */
static bool count_leaves(struct nx_arena *arena, struct nx_map *counts,
                         const struct hlo_shape *shape, int increment)
{
    bool is_nonnegative = true;
    for (size_t i = 0; i < shape->element_count; i++)
        is_nonnegative &= count_leaves(arena, counts, shape->elements[i], increment);
    if (!hlo_is_array(shape))
        return is_nonnegative;
    int64_t *count = *get_shape_slot(arena, counts, shape);
    *count += increment;
    return *count >= 0;
}

/* Returns true if each donated input has an output of its type and size to reuse its buffer. */
static bool are_donations_usable(struct nx_arena *arena, const struct hlo_module *module)
{
    const struct hlo_computation *entry = module->entry;
    struct nx_map *counts = nx_map_new(arena);
    bool *is_counted = NX_NEW(arena, bool, entry->parameters.count);
    bool is_usable = count_leaves(arena, counts, entry->root->shape, 1);
    for (size_t i = 0; i < module->aliases.count; i++) {
        uint64_t parameter = (uint64_t)module->aliases.items[i].parameter;
        if (parameter >= entry->parameters.count || is_counted[parameter])
            continue;
        is_counted[parameter] = true;
        is_usable &= count_leaves(arena, counts, entry->parameters.items[parameter]->shape, -1);
    }
    return is_usable;
}

void check_io_size(struct checker *checker, const struct hlo_module *module)
{
    struct target_memory memory = compute_io_memory(checker->arena, module, &checker->shard_sizes);
    const char *target = checker->options->target.name;
    checker->io_bytes = memory.required;
    if (memory.required > memory.available)
        report_finding(checker, &io_exceeds_memory,
                       "inputs and outputs need %s (%" PRIu64
                       " bytes)%s, but a logical core of %s has %s "
                       "(%" PRIu64 " bytes)",
                       nx_format_size(memory.required).text, memory.required,
                       checker->shard_sizes.ranks.count > 1 ? " on each rank" : "", target,
                       nx_format_size(memory.available).text, memory.available);
    else if (memory.required + memory.aliased > memory.available &&
             !are_donations_usable(checker->arena, module))
        report_finding(
            checker, &io_requires_aliasing,
            "inputs and outputs fit the %s of a logical core of %s only if the %s that is donated "
            "counts once, but a donated input has no output of its size",
            nx_format_size(memory.available).text, target, nx_format_size(memory.aliased).text);
}

/* In one report, the scratchpad of an all-reduce was as large as its operand and result together.
 */
static void check_collective_scratchpad(struct checker *checker)
{
    uint64_t capacity = checker->options->target.core_memory;
    if (checker->instruction->opcode == HLO_ALL_REDUCE && checker->io_bytes <= capacity &&
        get_shard(&checker->shard_sizes, checker->computation, checker->instruction).bytes >
            (capacity - checker->io_bytes) / 2)
        report_finding(checker, &collective_scratchpad,
                       "an all-reduce can need twice its size as scratchpad, which does not fit "
                       "beside the inputs and outputs");
}

void check_tensor_size(struct checker *checker)
{
    check_collective_scratchpad(checker);
    const struct target *target = &checker->options->target;
    if (writes_tensor(checker->instruction) && hlo_is_array(checker->instruction->shape) &&
        get_shard(&checker->shard_sizes, checker->computation, checker->instruction).bytes >
            target->core_memory)
        report_finding(checker, &tensor_exceeds_memory,
                       "a computed tensor is larger than the %s of a logical core of %s",
                       nx_format_size(target->core_memory).text, target->name);
}
