/* The search for instructions that are wrong only together, as after a faulty fusion. */
#include "search.h"

#include "base/number.h"

/* The size of the first windows. With two shifts, they contain every run of half that length. */
constexpr size_t SMALL_WINDOW_SIZE = 8;
/* No window, and no chunk to remove, is smaller than this fraction of a large selection. */
constexpr size_t MAX_PART_COUNT = 16;

struct combination {
    struct prober *prober;
    const struct scope *scope;
    struct nx_arena *arena;
    struct selection instructions;
    bool is_wrong; /* `instructions` are known to give a wrong output */
};

/* Probes `instructions`. If an output is wrong, continues with the instructions that compute it. */
static bool try_selection(struct combination *combination, struct selection instructions,
                          size_t group_size, size_t shift)
{
    if (instructions.count == 0 || is_search_stopped(combination->prober))
        return false;
    struct probe *probe =
        run_probe(combination->prober, combination->scope, instructions, group_size, shift);
    size_t output = find_output(probe, OUTPUT_WRONG);
    if (output != SIZE_MAX) {
        combination->instructions =
            select_dependencies(combination->arena, combination->scope->module,
                                (struct values){&probe->subgraph.outputs.items[output], 1, 1},
                                probe->subgraph.group_ids);
        combination->is_wrong = true;
    }
    nx_arena_free(probe->arena);
    return output != SIZE_MAX;
}

/* Returns true if one window of the current instructions is wrong. A probe tests all windows. */
static bool narrow_to_window(struct combination *combination)
{
    struct selection instructions = combination->instructions;
    const size_t sizes[] = {SMALL_WINDOW_SIZE, instructions.count / MAX_PART_COUNT,
                            nx_divide_up(instructions.count, 2)};
    for (size_t i = 0; i < NX_COUNT(sizes) && instructions.count > SMALL_WINDOW_SIZE; i++)
        if ((i == 0 || sizes[i] > SMALL_WINDOW_SIZE) &&
            (try_selection(combination, instructions, sizes[i], 0) ||
             try_selection(combination, instructions, sizes[i], sizes[i] / 2)))
            return true;
    return false;
}

static bool try_without_chunk(struct combination *combination, size_t start, size_t size)
{
    struct selection remaining = {};
    for (size_t i = 0; i < combination->instructions.count; i++)
        if (i < start || i >= start + size)
            NX_PUSH(combination->arena, &remaining, combination->instructions.items[i]);
    /* Each instruction has already been tested alone. */
    return remaining.count > 1 && try_selection(combination, remaining, remaining.count, 0);
}

static void remove_chunks(struct combination *combination)
{
    for (size_t size = combination->instructions.count / 2;
         size > 0 && size >= combination->instructions.count / MAX_PART_COUNT; size /= 2)
        for (size_t start = 0; start < combination->instructions.count;)
            if (!try_without_chunk(combination, start, size))
                start += size;
}

struct probe *find_faulty_combination(struct prober *prober, const struct scope *scope,
                                      struct selection suspects, bool is_wrong)
{
    struct combination combination = {prober, scope, nx_arena_new(prober->s->arena), suspects,
                                      false};
    report_session_step(prober->s, "combinations");
    while (narrow_to_window(&combination))
        continue;
    if (!combination.is_wrong && is_wrong)
        try_selection(&combination, suspects, suspects.count, 0);
    struct probe *fault = nullptr;
    if (combination.is_wrong)
        remove_chunks(&combination);
    if (combination.is_wrong && !is_search_stopped(prober))
        fault =
            run_probe(prober, scope, combination.instructions, combination.instructions.count, 0);
    nx_arena_free(combination.arena);
    if (!fault || find_output(fault, OUTPUT_WRONG) != SIZE_MAX)
        return fault;
    nx_arena_free(fault->arena);
    return nullptr;
}
