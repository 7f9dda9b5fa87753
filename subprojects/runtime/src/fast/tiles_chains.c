/* Groups adjacent tile steps into chains. The steps are retained, and process the remainder
 * elements that do not fill a block. */
#include "fast/tiles.h"

constexpr int NO_VALUE = -1;

struct chain_builder {
    struct nx_arena *arena;
    struct rt_tiles *tiles;
    size_t *uses; /* per step: the number of uses that read it from memory */
};

/* Fills `link` for a `step` whose input with index `accumulator` is in the accumulator. */
static bool make_step_link(const struct rt_tiles *tiles, const struct rt_tile_step *step,
                           size_t accumulator, struct rt_link *link)
{
    if (step->action != RT_TILE_MAP || step->input_count > 2 ||
        (step->options.scalars >> accumulator & 1))
        return false;
    link->value = step->inputs[step->input_count == 1 ? 0 : !accumulator];
    enum rt_link_form form =
        (step->options.scalars ? RT_LINK_LEFT_OF_SCALAR : RT_LINK_LEFT) + accumulator;
    if (link->value == step->inputs[accumulator] && !step->options.scalars)
        form = RT_LINK_UNARY;
    return tiles->vectors->chain->make_link(step->map_id, form, step->options.rounding, link);
}

static size_t get_array_input(const struct rt_tile_step *step)
{
    return step->action == RT_TILE_MAP && (step->options.scalars & 1);
}

static bool can_link(const struct rt_tiles *tiles, const struct rt_tile_step *step)
{
    return tiles->tile_rows * step->width >= tiles->vectors->chain->block &&
           make_step_link(tiles, step, get_array_input(step), &(struct rt_link){0});
}

static void add_transfer(const struct chain_builder *c, struct rt_tile_step *first,
                         enum rt_link_form form, size_t value)
{
    struct rt_link link = {.value = value};
    c->tiles->vectors->chain->make_link(RT_MAP_NONE, form, (struct nx_rounding){0}, &link);
    NX_PUSH(c->arena, &first->links, link);
}

static void store_if_needed(const struct chain_builder *c, struct rt_tile_step *first, size_t value)
{
    if (c->uses[value] > 0 || c->tiles->steps.items[value].result != RT_TILE_NO_RESULT)
        add_transfer(c, first, RT_LINK_STORE, value);
}

static bool is_map(const struct rt_tile_step *step, enum rt_map_id map, unsigned scalars)
{
    return step->action == RT_TILE_MAP && step->map_id == map && step->options.scalars == scalars;
}

static bool reads_both(const struct rt_tile_step *step, size_t first, size_t second)
{
    return (step->inputs[0] == first && step->inputs[1] == second) ||
           (step->inputs[0] == second && step->inputs[1] == first);
}

enum threefry_step { SHIFT_LEFT_STEP = 1, SHIFT_RIGHT_STEP, OR_STEP, XOR_STEP, ROUND_STEPS };

/* Returns true if the steps from `i` on are a Threefry round: add, two shifts by scalars, or,
 * xor. */
static bool is_threefry_round(const struct chain_builder *c, size_t i, size_t end)
{
    const struct rt_tile_step *s = &c->tiles->steps.items[i];
    if (end - i < ROUND_STEPS || !is_map(s, RT_MAP_INT_ADD, 0) ||
        !is_map(s + SHIFT_LEFT_STEP, RT_MAP_INT_SHIFT_LEFT, 2) ||
        !is_map(s + SHIFT_RIGHT_STEP, RT_MAP_INT_SHIFT_RIGHT, 2) ||
        !is_map(s + OR_STEP, RT_MAP_INT_OR, 0) || !is_map(s + XOR_STEP, RT_MAP_INT_XOR, 0))
        return false;
    for (size_t k = SHIFT_LEFT_STEP; k <= OR_STEP; k++)
        if (c->uses[i + k] != 1 || s[k].result != RT_TILE_NO_RESULT)
            return false;
    size_t y = s->inputs[1];
    return s->inputs[0] != y && s[SHIFT_LEFT_STEP].inputs[0] == y &&
           s[SHIFT_RIGHT_STEP].inputs[0] == y &&
           reads_both(s + OR_STEP, i + SHIFT_LEFT_STEP, i + SHIFT_RIGHT_STEP) &&
           reads_both(s + XOR_STEP, i, i + OR_STEP);
}

static void add_threefry_round(const struct chain_builder *c, struct rt_tile_step *first, size_t i,
                               size_t accumulator)
{
    const struct rt_tile_step *s = &c->tiles->steps.items[i];
    size_t y = s->inputs[1];
    if (accumulator == y)
        c->uses[y] -= 3;
    if (accumulator != (size_t)NO_VALUE)
        store_if_needed(c, first, accumulator);
    if (accumulator != y)
        add_transfer(c, first, RT_LINK_LOAD, y);
    const size_t values[] = {s->inputs[0], i, s[SHIFT_LEFT_STEP].inputs[1],
                             s[SHIFT_RIGHT_STEP].inputs[1]};
    for (size_t k = 0; k < NX_COUNT(values); k++)
        add_transfer(c, first, RT_LINK_THREEFRY, values[k]);
}

static void make_chain(const struct chain_builder *c, size_t begin, size_t end)
{
    struct rt_tile_step *steps = c->tiles->steps.items, *first = &steps[begin];
    size_t accumulator = (size_t)NO_VALUE;
    for (size_t i = begin; i < end; i++) {
        const struct rt_tile_step *step = &steps[i];
        if (step->action == RT_TILE_ALIAS)
            continue;
        if (is_threefry_round(c, i, end)) {
            add_threefry_round(c, first, i, accumulator);
            accumulator = i += XOR_STEP;
            continue;
        }
        struct rt_link link;
        bool uses_accumulator = false;
        for (size_t k = 0; k < step->input_count && !uses_accumulator; k++)
            uses_accumulator =
                step->inputs[k] == accumulator && make_step_link(c->tiles, step, k, &link);
        for (size_t k = 0; k < step->input_count && uses_accumulator; k++)
            c->uses[accumulator] -= step->inputs[k] == accumulator;
        if (i > begin)
            store_if_needed(c, first, accumulator);
        if (!uses_accumulator) {
            add_transfer(c, first, RT_LINK_LOAD, step->inputs[get_array_input(step)]);
            make_step_link(c->tiles, step, get_array_input(step), &link);
        }
        NX_PUSH(c->arena, &first->links, link);
        accumulator = i;
    }
    store_if_needed(c, first, accumulator);
    add_transfer(c, first, RT_LINK_END, accumulator);
    c->tiles->vectors->chain->finalize(first->links.items);
    first->chain_end = end;
}

void rt_tiles_find_chains(struct nx_arena *arena, struct rt_tiles *tiles)
{
    const struct rt_tile_step *steps = tiles->steps.items;
    size_t count = tiles->steps.count;
    struct chain_builder c = {arena, tiles, NX_NEW(arena, size_t, count)};
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < steps[i].input_count; k++)
            c.uses[steps[i].inputs[k]]++;
    for (size_t begin = 0, end; begin < count; begin = end) {
        end = begin + 1;
        if (!can_link(tiles, &steps[begin]))
            continue;
        /* An ALIAS step does no work, so it does not end the chain. */
        for (size_t i = end; i < count; i++) {
            if (steps[i].width == steps[begin].width && can_link(tiles, &steps[i]))
                end = i + 1;
            else if (steps[i].action != RT_TILE_ALIAS)
                break;
        }
        if (end > begin + 1 || steps[begin].map_id == RT_MAP_ROUND)
            make_chain(&c, begin, end);
    }
}
