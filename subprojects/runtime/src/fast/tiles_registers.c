/* Register allocation for tile steps. The most recently freed register is reused first, to keep the
 * working set small. */
#include "fast/tiles.h"

#include "kernel.h"

struct tile_register {
    size_t offset, bytes;
};

struct registers {
    struct tile_register *free;
    size_t free_count, end;
};

static bool has_register(const struct rt_tile_step *step)
{
    return step->action != RT_TILE_ALIAS && step->result == RT_TILE_NO_RESULT;
}

static bool has_dedicated_register(const struct rt_tile_step *step)
{
    return step->action == RT_TILE_GATHER && step->period;
}

static size_t get_register_bytes(const struct rt_tiles *tiles, const struct rt_tile_step *step)
{
    /* A chain accesses the same offset in every register at once. Registers a multiple of the page
     * size apart would conflict in one cache set and cause false store-to-load dependencies (4K
     * aliasing). */
    constexpr int MIN_PADDED_BYTES = 1024;
    constexpr int PADDING_BYTES = 9 * RT_CACHE_LINE;
    size_t bytes = rt_align_size(tiles->tile_rows * step->width * step->element_size);
    return bytes < MIN_PADDED_BYTES ? bytes : bytes + PADDING_BYTES;
}

static size_t allocate_register(struct registers *registers, size_t bytes)
{
    for (size_t i = registers->free_count; i-- > 0;) {
        struct tile_register candidate = registers->free[i];
        if (candidate.bytes == bytes) {
            registers->free[i] = registers->free[--registers->free_count];
            return candidate.offset;
        }
    }
    registers->end += bytes;
    return registers->end - bytes;
}

static bool can_overwrite(const struct rt_tile_step *step, const struct rt_tile_step *input)
{
    return (step->action == RT_TILE_MAP || step->action == RT_TILE_REFERENCE) &&
           step->width == input->width && step->element_size == input->element_size;
}

void rt_tiles_assign_registers(struct nx_arena *arena, struct rt_tiles *tiles)
{
    struct rt_tile_step *steps = tiles->steps.items;
    size_t count = tiles->steps.count, *last_use = NX_NEW(arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < steps[i].input_count; k++)
            last_use[steps[i].inputs[k]] = i;

    tiles->table_bytes = rt_align_size(count * (sizeof(void *) + sizeof(size_t)));
    struct registers registers = {NX_NEW(arena, struct tile_register, count), 0,
                                  tiles->table_bytes};
    for (size_t i = 0; i < count; i++) {
        struct rt_tile_step *step = &steps[i];
        const struct rt_tile_step *released[RT_TILE_MAX_INPUTS], *overwritten = nullptr;
        size_t released_count = 0;
        for (size_t k = 0; k < step->input_count; k++) {
            const struct rt_tile_step *input = &steps[step->inputs[k]];
            if (last_use[step->inputs[k]] != i || !has_register(input) ||
                has_dedicated_register(input))
                continue;
            last_use[step->inputs[k]] = 0; /* the same value may be another input too */
            if (!overwritten && has_register(step) && can_overwrite(step, input))
                overwritten = input;
            else
                released[released_count++] = input;
        }
        if (has_register(step))
            step->offset = overwritten
                               ? overwritten->offset
                               : allocate_register(&registers, get_register_bytes(tiles, step));
        for (size_t k = 0; k < released_count; k++)
            registers.free[registers.free_count++] =
                (struct tile_register){released[k]->offset, get_register_bytes(tiles, released[k])};
    }
    tiles->scratch_bytes = registers.end;
}
