/* Finds the instructions of one computation that the failure needs.
 *
 * Any subset forms a valid module, so this is group testing. The module always consists of the
 * `needed` instructions and a pool of undecided ones. Each round finds the shortest prefix of the
 * pool that still fails: its last instruction is needed, and all later ones are removed. That takes
 * log2(n) attempts per needed instruction, and fewer for adjacent ones, which are tested first.
 *
 * If the failure depends on a count, such as the graph's size, every few instructions cost a round.
 * The search therefore ends once a window of rounds removes too small a fraction, which keeps the
 * number of rounds logarithmic. */
#include "base/number.h"
#include "edit.h"
#include "order.h"
#include "search.h"

#include <string.h>

/* After this many rounds, the failure is assumed to need many instructions. */
constexpr int GUESSING_ROUNDS = 3;
/* The maximum number of needed instructions to retest individually. */
constexpr int MAX_RECHECKED = 16;
/* Each window of this many rounds must remove 1 / MIN_GAIN_DIVISOR of the instructions. */
constexpr int WINDOW_ROUNDS = 12;
constexpr int MIN_GAIN_DIVISOR = 3;
/* The interval, in rounds, between attempts to remove the opcodes that no needed instruction has.
 */
constexpr int OPCODE_FILTER_INTERVAL = 4;

struct subset {
    struct search *search;
    struct nx_arena *arena;
    const struct hlo_module *base;
    const struct hlo_computation *computation;
    bool *needed;      /* by instruction */
    struct pool found; /* the needed instructions, in discovery order */
    struct pool pool;
    /* A pool prefix of `upper_bound` instructions fails. One shorter than `lower_bound` does
     * not. */
    size_t lower_bound, upper_bound;
    const size_t *lengths; /* of the prefixes being tried */
    size_t first_rechecked;
};

static struct hlo_module *retain_subset(struct nx_arena *arena, const struct subset *s,
                                        const bool *keep)
{
    if (s->computation == s->base->entry)
        return cut_entry(arena, s->base, keep);
    return cut_callee(arena, s->base, s->computation->index, keep);
}

static bool *mark_needed_and_prefix(struct nx_arena *arena, const struct subset *s, size_t length)
{
    bool *keep = nx_copy_array(arena, s->needed, s->computation->instructions.count, sizeof *keep);
    for (size_t i = 0; i < length; i++)
        keep[s->pool.items[i]] = true;
    return keep;
}

static struct hlo_module *make_prefix(struct nx_arena *arena, void *context, size_t k)
{
    const struct subset *s = context;
    return retain_subset(arena, s, mark_needed_and_prefix(arena, s, s->lengths[k]));
}

/* Tests the ascending `lengths` that are within the current bounds. Returns true if one fails. */
static bool try_prefixes(struct subset *s, const size_t *lengths, size_t count)
{
    size_t untested[SHRINK_MAX_BATCH_SIZE], used = 0;
    for (size_t i = 0; i < count; i++)
        if (lengths[i] >= (used ? untested[used - 1] + 1 : s->lower_bound) &&
            lengths[i] < s->upper_bound)
            untested[used++] = lengths[i];
    s->lengths = untested;
    size_t first = search_find_first_failing(s->search, used, make_prefix, s);
    s->lengths = nullptr;
    if (first > 0)
        s->lower_bound = untested[first - 1] + 1;
    if (first < used)
        s->upper_bound = untested[first];
    return first < used;
}

/* Each step divides the range into batch_size + 1 parts. */
static void bisect_pool(struct subset *s)
{
    size_t batch_size = s->search->oracle->batch_size, lengths[SHRINK_MAX_BATCH_SIZE];
    while (s->lower_bound < s->upper_bound && !s->search->stopped) {
        for (size_t i = 0; i < batch_size; i++)
            lengths[i] =
                s->lower_bound + (s->upper_bound - s->lower_bound) * (i + 1) / (batch_size + 1);
        try_prefixes(s, lengths, batch_size);
    }
}

/* Removes chunks of doubling size from the end of the pool, until the failure disappears. */
static void search_exponentially(struct subset *s, size_t chunk)
{
    for (bool dropped = true; dropped && s->upper_bound > 0; chunk *= 2)
        dropped = try_prefixes(s, &(size_t){s->upper_bound - NX_MIN(chunk, s->upper_bound)}, 1);
}

/* Returns the expected distance of the next needed instruction from the end of the pool. */
static size_t find_needed_instruction(struct subset *s, size_t round, size_t gap)
{
    size_t before = s->pool.count;
    s->lower_bound = 0;
    s->upper_bound = before;
    bool on_a_path = false;
    if (s->found.count == 0) {
        /* An empty callee is valid, and often sufficient. An empty entry computation is invalid. */
        s->lower_bound = s->computation == s->base->entry;
        try_prefixes(s, &(size_t){0}, 1);
    } else {
        struct neighborhood_sizes prefixes =
            order_by_distance(s->arena, s->computation, s->needed, &s->pool);
        /* In round 0, only the reported instruction is known and the entire pool remains to be
         * bisected, so a fourth guess is worth one attempt. */
        size_t guesses[] = {0, prefixes.between, prefixes.adjacent, prefixes.near};
        if (round < GUESSING_ROUNDS && gap > 1)
            on_a_path =
                try_prefixes(s, guesses, round == 0 ? 4 : 3) && s->upper_bound == prefixes.between;
        if (round >= GUESSING_ROUNDS || gap == 1 || on_a_path)
            search_exponentially(s, on_a_path ? 1 : gap);
    }
    bisect_pool(s);
    s->pool.count = s->upper_bound;
    if (s->pool.count > 0) {
        size_t last = s->pool.items[--s->pool.count];
        s->needed[last] = true;
        NX_PUSH(s->arena, &s->found, last);
    }
    if (on_a_path)
        return 1;
    return round + 1 < GUESSING_ROUNDS && gap > 1 ? gap : before - s->pool.count;
}

/* Tests the pool without the opcodes that no needed instruction has. If the failure depends on the
 * count of one opcode, this replaces a round for each of its instructions. */
static void filter_pool_by_opcode(struct subset *s)
{
    struct hlo_instruction *const *instructions = s->computation->instructions.items;
    bool is_needed[HLO_OPCODE_COUNT] = {0};
    for (size_t i = 0; i < s->found.count; i++)
        is_needed[instructions[s->found.items[i]]->opcode] = true;
    struct pool unfiltered = s->pool;
    s->pool = (struct pool){0};
    for (size_t i = 0; i < unfiltered.count; i++)
        if (is_needed[instructions[unfiltered.items[i]]->opcode])
            NX_PUSH(s->arena, &s->pool, unfiltered.items[i]);
    s->lower_bound = 0;
    s->upper_bound = unfiltered.count;
    if (!try_prefixes(s, &s->pool.count, 1))
        s->pool = unfiltered;
}

/* Runs rounds until the pool is empty, or the gains become too small. */
static void run_rounds(struct subset *s)
{
    size_t gap = SIZE_MAX / 2, window_start_count = s->found.count + s->pool.count;
    for (size_t round = 1; s->pool.count > 0 && !s->search->stopped; round++) {
        gap = find_needed_instruction(s, round - 1, gap);
        if (round % OPCODE_FILTER_INTERVAL == 0)
            filter_pool_by_opcode(s);
        if (round % WINDOW_ROUNDS != 0 || s->pool.count <= WINDOW_ROUNDS)
            continue;
        size_t count = s->found.count + s->pool.count;
        if (window_start_count - count < window_start_count / MIN_GAIN_DIVISOR) {
            if (s->search->oracle->has_stopped_early && !s->search->stopped)
                *s->search->oracle->has_stopped_early = true;
            return;
        }
        window_start_count = count;
    }
}

static struct hlo_module *make_without_one(struct nx_arena *arena, void *context, size_t k)
{
    const struct subset *s = context;
    bool *keep = mark_needed_and_prefix(arena, s, 0);
    keep[s->found.items[s->first_rechecked + k]] = false;
    return retain_subset(arena, s, keep);
}

/* Retests the needed instructions individually. The `likely` ones were never tested, and a compiler
 * is not monotonic: an instruction may no longer be needed once the pool is removed. The last
 * `confirmed_count` are known to be needed. */
static void recheck_needed(struct subset *s, size_t confirmed_count)
{
    while (s->first_rechecked + confirmed_count < s->found.count && !s->search->stopped) {
        size_t count = s->found.count - confirmed_count - s->first_rechecked;
        size_t removed_index = search_find_first_failing(s->search, count, make_without_one, s);
        if (removed_index == count)
            return;
        removed_index += s->first_rechecked;
        s->needed[s->found.items[removed_index]] = false;
        s->found.count--;
        memmove(&s->found.items[removed_index], &s->found.items[removed_index + 1],
                (s->found.count - removed_index) * sizeof(size_t));
        s->first_rechecked = 0;
        confirmed_count = 0;
    }
}

void search_subset(struct search *search, size_t computation, const bool *likely)
{
    struct subset s = {.search = search, .arena = nx_arena_new(search->arena)};
    s.base = search_retain_current(search);
    s.computation = s.base->computations.items[computation];
    s.needed = NX_NEW(s.arena, bool, s.computation->instructions.count);
    struct pool removable = order_by_output(s.arena, s.computation);
    for (size_t i = 0; i < removable.count; i++) {
        size_t index = removable.items[i];
        /* A callee's parameters are always retained. */
        if (s.computation != s.base->entry &&
            s.computation->instructions.items[index]->opcode == HLO_PARAMETER)
            continue;
        s.needed[index] = likely[index];
        NX_PUSH(s.arena, likely[index] ? &s.found : &s.pool, index);
    }
    size_t likely_count = s.found.count;
    run_rounds(&s);
    if (s.pool.count == 0 && s.found.count <= MAX_RECHECKED)
        recheck_needed(&s, s.found.count > likely_count);
    nx_arena_free(s.arena);
}
