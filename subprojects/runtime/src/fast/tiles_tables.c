/* Lookup tables. A value that depends only on scalars and one float of at most 16 bits (its key)
 * has at most 65,536 possible values. An example is an activation function in bf16 or under
 * auto-cast, with a dozen operations that each round. The steps are first run on every key to fill
 * a table, and the loop then does one lookup. */
#include "fast/tiles.h"

#include "base/number.h"

/* Costs relative to a cheap map. */
constexpr int FUNCTION_COST = 12;
constexpr int ROUNDING_COST = 3;
constexpr int LOOKUP_COST = 14;
constexpr int MIN_ELEMENTS = 4 * RT_TABLE_KEYS;
constexpr int TABLE_TILE_ROWS = 1024;

/* Special `key` values: the value is constant over the array, or does not depend on a single
 * key. */
#define UNIFORM SIZE_MAX
#define NO_KEY (SIZE_MAX - 1)

struct analysis {
    struct nx_arena *arena;
    struct rt_tiles *tiles;
    const struct rt_tile_step *steps; /* the original steps */
    size_t count, operand_count;
    /* Indexed by step. */
    size_t *key;                  /* the step that defines the 16-bit float it depends on */
    bool *escapes;                /* it is a result, or a step with another key uses it */
    size_t *cost, *escape_counts; /* totals over the steps with this key */
};

/* Returns the map that converts the result of `step` to 16 bits exactly, or RT_MAP_NONE. */
static enum rt_map_id get_narrowing_map(const struct rt_tile_step *step)
{
    if (step->action != RT_TILE_MAP)
        return RT_MAP_NONE;
    struct nx_rounding format = step->options.rounding;
    bool rounds = step->map_id == RT_MAP_ROUND;
    if (step->map_id == RT_MAP_FROM_BF16 || (rounds && format.mantissa_bits <= 7))
        return RT_MAP_TO_BF16;
    bool fits_f16 = rounds && format.exponent_bits <= 5 && format.mantissa_bits <= 10;
    return step->map_id == RT_MAP_FROM_F16 || fits_f16 ? RT_MAP_TO_F16 : RT_MAP_NONE;
}

static size_t find_key(const struct analysis *a, size_t index)
{
    const struct rt_tile_step *step = &a->steps[index];
    if (step->action == RT_TILE_ALIAS)
        return step->width == 0 ? UNIFORM : NO_KEY;
    size_t key = UNIFORM;
    for (size_t k = 0; k < step->input_count; k++) {
        size_t other = a->key[step->inputs[k]];
        key = other == UNIFORM || other == key ? key : key == UNIFORM ? other : NO_KEY;
    }
    if (step->action != RT_TILE_MAP && step->action != RT_TILE_REFERENCE)
        return step->action == RT_TILE_FILL && key == UNIFORM ? UNIFORM : NO_KEY;
    /* A per-row value that is broadcast along the row is not a valid key. */
    if (key < NO_KEY && a->steps[key].width != step->width)
        key = NO_KEY;
    return key == NO_KEY && get_narrowing_map(step) != RT_MAP_NONE ? index : key;
}

static size_t estimate_cost(const struct rt_tile_step *step)
{
    if (step->action != RT_TILE_MAP || (step->map_id >= RT_MAP_EXP && step->map_id <= RT_MAP_COS))
        return FUNCTION_COST;
    return step->map_id == RT_MAP_ROUND ? ROUNDING_COST : 1;
}

static bool depends_on_key(const struct analysis *a, size_t index)
{
    return a->key[index] < NO_KEY && a->key[index] != index;
}

static void analyze_steps(struct analysis *a)
{
    for (size_t i = 0; i < a->count; i++) {
        a->key[i] = find_key(a, i);
        a->escapes[i] = a->steps[i].result != RT_TILE_NO_RESULT;
        for (size_t k = 0; k < a->steps[i].input_count; k++)
            a->escapes[a->steps[i].inputs[k]] |= a->key[a->steps[i].inputs[k]] != a->key[i];
    }
    for (size_t i = 0; i < a->count; i++) {
        if (depends_on_key(a, i)) {
            a->cost[a->key[i]] += estimate_cost(&a->steps[i]);
            a->escape_counts[a->key[i]] += a->escapes[i];
        }
    }
}

static bool should_use_table(const struct analysis *a, size_t index)
{
    if (!depends_on_key(a, index) || !a->escapes[index])
        return false;
    const struct rt_tile_step *step = &a->steps[index];
    return a->cost[a->key[index]] > LOOKUP_COST * a->escape_counts[a->key[index]] &&
           (step->element_size == sizeof(uint32_t) || step->element_size == sizeof(uint16_t)) &&
           a->tiles->rows * step->width >= MIN_ELEMENTS;
}

/* Appends `step` to `to` and returns its index. `new_indices`, unless NULL, remaps its inputs. */
static size_t append_step(const struct analysis *a, struct rt_tiles *to, struct rt_tile_step step,
                          const size_t *new_indices)
{
    for (size_t k = 0; new_indices && k < step.input_count; k++)
        step.inputs[k] = new_indices[step.inputs[k]];
    NX_PUSH(a->arena, &to->steps, step);
    return to->steps.count - 1;
}

static struct rt_tile_step make_conversion_step(const struct analysis *a, enum rt_map_id map,
                                                size_t input, size_t width, size_t element_size)
{
    return (struct rt_tile_step){RT_TILE_MAP,
                                 width,
                                 element_size,
                                 1,
                                 {input},
                                 .result = RT_TILE_NO_RESULT,
                                 .map = a->tiles->vectors->maps[map],
                                 .map_id = map};
}

/* Removes the steps that no result depends on. */
static void eliminate_dead_steps(const struct analysis *a, struct rt_tiles *tiles)
{
    const struct rt_tile_step *steps = tiles->steps.items;
    size_t count = tiles->steps.count, *new_indices = NX_NEW(a->arena, size_t, count);
    bool *needed = NX_NEW(a->arena, bool, count);
    for (size_t i = count; i-- > 0;) {
        needed[i] |= steps[i].result != RT_TILE_NO_RESULT;
        for (size_t k = 0; needed[i] && k < steps[i].input_count; k++)
            needed[steps[i].inputs[k]] = true;
    }
    tiles->steps.count = 0;
    for (size_t i = 0; i < count; i++)
        if (needed[i])
            new_indices[i] = append_step(a, tiles, steps[i], new_indices);
}

/* Adds a program that fills the table for step `last`, and returns the table's operand index. */
static size_t add_table(const struct analysis *a, size_t last)
{
    struct rt_tiles *table = NX_NEW(a->arena, struct rt_tiles, 1);
    size_t key = a->key[last], *new_indices = NX_NEW(a->arena, size_t, a->count);
    *table = (struct rt_tiles){a->tiles->vectors, RT_TABLE_KEYS, TABLE_TILE_ROWS,
                               .row_cost = a->cost[key]};
    size_t keys =
        append_step(a, table,
                    (struct rt_tile_step){RT_TILE_ALIAS, 1, sizeof(uint16_t),
                                          .operand = a->operand_count, .result = RT_TILE_NO_RESULT},
                    nullptr);
    enum rt_map_id widening =
        get_narrowing_map(&a->steps[key]) == RT_MAP_TO_BF16 ? RT_MAP_FROM_BF16 : RT_MAP_FROM_F16;
    new_indices[key] =
        append_step(a, table, make_conversion_step(a, widening, keys, 1, sizeof(float)), nullptr);
    for (size_t i = 0; i <= last; i++) {
        struct rt_tile_step step = a->steps[i];
        step.width = step.width != 0;
        step.result = i == last ? 0 : RT_TILE_NO_RESULT;
        if (i != key && (a->key[i] == key || a->key[i] == UNIFORM))
            new_indices[i] = append_step(a, table, step, new_indices);
    }
    eliminate_dead_steps(a, table);
    NX_PUSH(a->arena, &a->tiles->tables, table);
    return a->operand_count + a->tiles->tables.count;
}

/* Returns the step that holds the 16 bits of `key`. A rounding to the same format is folded into
 * the narrowing conversion. */
static size_t add_keys(const struct analysis *a, size_t key, const size_t *new_indices)
{
    const struct rt_tile_step *step = &a->steps[key];
    if (step->map_id != RT_MAP_ROUND)
        return new_indices[step->inputs[0]];
    enum rt_map_id narrowing = get_narrowing_map(step);
    struct nx_rounding narrow_format = narrowing == RT_MAP_TO_BF16
                                           ? (struct nx_rounding){8, 7, false}
                                           : (struct nx_rounding){5, 10, false};
    struct nx_rounding format = step->options.rounding;
    bool is_same_format = format.exponent_bits == narrow_format.exponent_bits &&
                          format.mantissa_bits == narrow_format.mantissa_bits && !format.saturate;
    return append_step(a, a->tiles,
                       make_conversion_step(a, narrowing, is_same_format ? step->inputs[0] : key,
                                            step->width, sizeof(uint16_t)),
                       new_indices);
}

void rt_tiles_find_tables(struct nx_arena *arena, struct rt_tiles *tiles, size_t operand_count)
{
    size_t count = tiles->steps.count, max_width = 0;
    for (size_t i = 0; i < count; i++)
        max_width = NX_MAX(
            max_width, get_narrowing_map(&tiles->steps.items[i]) ? tiles->steps.items[i].width : 0);
    if (tiles->rows * max_width < MIN_ELEMENTS)
        return;
    struct analysis a = {arena,
                         tiles,
                         nx_copy_array(arena, tiles->steps.items, count, sizeof *a.steps),
                         count,
                         operand_count,
                         NX_NEW(arena, size_t, count),
                         NX_NEW(arena, bool, count),
                         NX_NEW(arena, size_t, count),
                         NX_NEW(arena, size_t, count)};
    analyze_steps(&a);
    size_t *new_indices = NX_NEW(arena, size_t, count);
    tiles->steps.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct rt_tile_step *step = &a.steps[i];
        if (!should_use_table(&a, i)) {
            new_indices[i] = append_step(&a, tiles, *step, new_indices);
            continue;
        }
        struct rt_tile_step lookup = {RT_TILE_LOOKUP, step->width, step->element_size, 1,
                                      .result = step->result};
        lookup.inputs[0] = add_keys(&a, a.key[i], new_indices);
        lookup.operand = add_table(&a, i);
        new_indices[i] = append_step(&a, tiles, lookup, nullptr);
    }
    eliminate_dead_steps(&a, tiles);
}
