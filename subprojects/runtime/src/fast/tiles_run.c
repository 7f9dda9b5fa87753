#include "fast/tiles.h"

#include "base/number.h"
#include "fast/fast.h"
#include "reference/reference.h"
#include "reference/short_rows.h"

#include <string.h>

RT_INLINE void look_up_keys(char *restrict to, const char *table, const uint16_t *keys,
                            size_t count, const size_t size)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, table + keys[i] * size, size);
}

/* Computes `rows` rows of `step` and returns their address: `out`, or the operand if no copy is
 * needed. */
static const void *run_step(const struct rt_tile_step *step, const void *const *values,
                            const uintptr_t *operands, size_t row, size_t rows, void *out)
{
    const void *inputs[RT_TILE_MAX_INPUTS] = {values[step->inputs[0]], values[step->inputs[1]],
                                              values[step->inputs[2]], values[step->inputs[3]]};
    size_t count = rows * step->width, size = step->element_size;
    switch (step->action) {
    case RT_TILE_ALIAS:
        break;
    case RT_TILE_GATHER:
        return rt_gather_view(&step->view, (const void *)operands[step->operand], size,
                              row * step->width, count, out);
    case RT_TILE_MAP:
        step->map(count, out, inputs, &step->options);
        break;
    case RT_TILE_REFERENCE:
        step->reference.run(&step->reference, count, out, inputs);
        break;
    case RT_TILE_FOLD:
        step->fold(rows, step->fold_width, out, inputs[0], *(const float *)operands[step->operand]);
        break;
    case RT_TILE_BROADCAST:
        rt_repeat_elements(out, inputs[0], size, rows, step->width);
        break;
    case RT_TILE_FILL:
        rt_repeat_elements(out, inputs[0], size, 1, count);
        break;
    case RT_TILE_LOOKUP:
        if (size == sizeof(uint32_t))
            look_up_keys(out, (const char *)operands[step->operand], inputs[0], count,
                         sizeof(uint32_t));
        else
            look_up_keys(out, (const char *)operands[step->operand], inputs[0], count,
                         sizeof(uint16_t));
        break;
    case RT_TILE_INDEX:
        rt_gather_rows(step->gather, (const void *)operands[step->operand], inputs[0], row, rows,
                       out);
        break;
    case RT_TILE_CONCATENATE_ROWS:
        rt_concatenate_rows(&step->concatenation, inputs, size, rows, out);
        break;
    case RT_TILE_CONCATENATE_VIEWS:
        const void *data = rt_concatenate_views(&step->concatenation, operands, size,
                                                row * step->width, count, out);
        if (data == out || step->result == RT_TILE_NO_RESULT)
            return data;
        memcpy(out, data, count * size);
        break;
    case RT_TILE_COPY:
        memmove(out, inputs[0], count * size);
        break;
    }
    return out;
}

/* Prefetches part `pass` of the tile that starts at `row`. */
static void prefetch_tile(const struct rt_tiles *tiles, const uintptr_t *operands,
                          const uintptr_t *results, size_t row, size_t pass)
{
    for (size_t i = 0; i < tiles->streams.count; i++) {
        struct rt_tile_stream stream = tiles->streams.items[i];
        const struct rt_tile_step *step = stream.step;
        uintptr_t start = step->action == RT_TILE_ALIAS ? operands[step->operand] + step->offset
                                                        : results[step->result];
        start += row * step->width * step->element_size + pass * stream.bytes_per_step;
        for (size_t byte = 0; byte < stream.bytes_per_step; byte += RT_CACHE_LINE)
            __builtin_prefetch((const void *)(start + byte), 0, 2);
    }
}

struct tile {
    const struct rt_tiles *tiles;
    const uintptr_t *operands, *results;
    const void **values;  /* at the start of scratch */
    size_t *cached_spans; /* per periodic gather: the 1-based index of the span cached in its
                             register */
    size_t row, rows;
};

static inline const void *get_value_address(const struct tile *tile,
                                            const struct rt_tile_step *step)
{
    size_t row_offset = tile->row * step->width * step->element_size;
    if (step->action == RT_TILE_ALIAS)
        return (const void *)(tile->operands[step->operand] + step->offset + row_offset);
    if (step->result == RT_TILE_NO_RESULT)
        return (const char *)tile->values + step->offset;
    return (const void *)(tile->results[step->result] + row_offset);
}

static void run_chain(const struct tile *tile, size_t begin)
{
    const struct rt_tile_step *steps = tile->tiles->steps.items, *first = &steps[begin];
    const struct rt_chain_kernels *chain = tile->tiles->vectors->chain;
    const void **values = tile->values;
    for (size_t i = begin; i < first->chain_end; i++)
        values[i] = get_value_address(tile, &steps[i]);
    size_t count = tile->rows * first->width, block_end = count & -chain->block;
    if (block_end)
        chain->run(first->links.items, values, block_end);
    for (size_t i = begin; block_end < count && i < first->chain_end; i++) {
        const struct rt_tile_step *step = &steps[i];
        if (step->action == RT_TILE_ALIAS)
            continue;
        const void *inputs[2];
        for (size_t k = 0; k < step->input_count; k++)
            inputs[k] = (const float *)values[step->inputs[k]] +
                        (step->options.scalars >> k & 1 ? 0 : block_end);
        step->map(count - block_end, (float *)values[i] + block_end, inputs, &step->options);
    }
}

/* Returns true if the register of step `step_index` still holds the right value from the previous
 * tile, and updates `cached_spans`. */
static bool is_value_cached(const struct tile *tile, size_t step_index)
{
    const struct rt_tile_step *step = &tile->tiles->steps.items[step_index];
    if (step->action != RT_TILE_GATHER || !step->period)
        return false;
    size_t first = tile->row * step->width, span = first / step->span + 1;
    bool repeats =
        first % step->period == 0 && first + tile->rows * step->width <= span * step->span;
    bool is_cached = repeats && tile->cached_spans[step_index] == span;
    tile->cached_spans[step_index] = repeats ? span : 0;
    return is_cached;
}

void rt_tiles_run(const struct rt_tiles *tiles, const uintptr_t *operands, const uintptr_t *results,
                  size_t begin, size_t end, void *scratch)
{
    struct tile tile = {tiles, operands, results, scratch, (size_t *)scratch + tiles->steps.count,
                        begin, 0};
    memset(tile.cached_spans, 0, tiles->steps.count * sizeof(size_t));
    for (; tile.row < end; tile.row += tile.rows) {
        tile.rows = NX_MIN(tiles->tile_rows, end - tile.row);
        for (size_t i = 0, next, pass = 0; i < tiles->steps.count; i = next) {
            const struct rt_tile_step *step = &tiles->steps.items[i];
            next = NX_MAX(step->chain_end, i + 1);
            if (step->action == RT_TILE_ALIAS) {
                tile.values[i] = get_value_address(&tile, step);
                continue;
            }
            if (step->chain_end)
                run_chain(&tile, i);
            else if (!is_value_cached(&tile, i))
                tile.values[i] = run_step(step, tile.values, operands, tile.row, tile.rows,
                                          (void *)get_value_address(&tile, step));
            if (tiles->streams.count && tile.row + tile.rows < end)
                prefetch_tile(tiles, operands, results, tile.row + tile.rows, pass++);
        }
    }
}

constexpr int TABLE_BYTES = RT_TABLE_KEYS * sizeof(uint32_t);

/* Scratch starts with the addresses of the operands, the keys, the tables and the results. */
struct loop {
    const struct rt_tiles *tiles;
    size_t operand_count, result_count, tables_offset;
    const uint16_t *keys;
    struct rt_thread_scratch registers;
};

struct loop_run {
    const struct loop *loop;
    const struct rt_call *call;
    const struct rt_tiles *tiles;
    const uintptr_t *results;
};

static void run_tiles(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct loop_run *run = context;
    const struct rt_tiles *tiles = run->tiles;
    rt_tiles_run(tiles, run->call->scratch, run->results, begin * tiles->tile_rows,
                 NX_MIN(end * tiles->tile_rows, tiles->rows),
                 rt_get_thread_scratch(run->call, run->loop->registers, thread));
}

static void run_tiles_parallel(struct loop_run run)
{
    const struct rt_tiles *tiles = run.tiles;
    rt_parallel_for(run.call->threads, nx_divide_up(tiles->rows, tiles->tile_rows),
                    tiles->tile_rows * tiles->row_cost, run_tiles, &run);
}

static void run_loop(const void *state, const struct rt_call *call)
{
    const struct loop *loop = state;
    uintptr_t *address = call->scratch;
    for (size_t i = 0; i < loop->operand_count; i++)
        *address++ = (uintptr_t)call->operands[i];
    *address++ = (uintptr_t)loop->keys;
    for (size_t i = 0; i < loop->tiles->tables.count; i++, address++) {
        *address = (uintptr_t)rt_get_scratch(call, loop->tables_offset + i * TABLE_BYTES);
        run_tiles_parallel((struct loop_run){loop, call, loop->tiles->tables.items[i], address});
    }
    for (size_t i = 0; i < loop->result_count; i++)
        address[i] = (uintptr_t)call->results[i];
    run_tiles_parallel((struct loop_run){loop, call, loop->tiles, address});
}

static const uint16_t *make_all_keys(struct nx_arena *arena)
{
    uint16_t *keys = NX_NEW(arena, uint16_t, RT_TABLE_KEYS);
    for (size_t i = 0; i < RT_TABLE_KEYS; i++)
        keys[i] = (uint16_t)i;
    return keys;
}

bool rt_prepare_fast_loop(struct rt_setup *setup, const struct hlo_instruction *fusion,
                          struct rt_kernel *kernel)
{
    const struct rt_tiles *tiles = rt_tiles_compile(setup->arena, fusion->callees[0], true);
    if (!tiles)
        return false;
    struct loop loop = {tiles, fusion->operand_count, fusion->shape->leaf_count,
                        .keys = tiles->tables.count ? make_all_keys(setup->arena) : nullptr};
    size_t scratch = 0, register_bytes = tiles->scratch_bytes;
    for (size_t i = 0; i < tiles->tables.count; i++)
        register_bytes = NX_MAX(register_bytes, tiles->tables.items[i]->scratch_bytes);
    rt_reserve_scratch(&scratch, loop.operand_count + 1 + tiles->tables.count + loop.result_count,
                       sizeof(uintptr_t));
    loop.tables_offset = rt_reserve_scratch(&scratch, tiles->tables.count, TABLE_BYTES);
    loop.registers = rt_reserve_thread_scratch(&scratch, setup->threads, register_bytes);
    *kernel =
        (struct rt_kernel){run_loop, nx_copy_array(setup->arena, &loop, 1, sizeof loop), scratch};
    return true;
}
