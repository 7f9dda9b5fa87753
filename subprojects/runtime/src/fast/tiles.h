/* A fused loop as a short program of vector kernels.
 *
 * All values are matrices with the same row count. A row holds the inputs of one reduction result,
 * one index vector of a gather and its window, or one short row of a concatenation. In a loop
 * without these, it holds one element. The program runs on a tile of a few rows at a time, so all
 * intermediate values stay in the L1 cache. */
#pragma once

#include "fast/concatenate.h"
#include "fast/gather.h"
#include "reference/elementwise.h"
#include "reference/gather_rows.h"
#include "vector/vector.h"

enum rt_tile_action {
    RT_TILE_ALIAS,  /* the value aliases an operand */
    RT_TILE_GATHER, /* read an operand through a view */
    RT_TILE_MAP,
    RT_TILE_REFERENCE, /* an elementwise operation without a vector kernel */
    RT_TILE_FOLD,
    RT_TILE_BROADCAST, /* broadcast one element per row along the row */
    RT_TILE_FILL,      /* broadcast one scalar to all elements */
    RT_TILE_COPY,
    RT_TILE_LOOKUP,            /* table lookup with 16-bit keys */
    RT_TILE_INDEX,             /* an HLO gather: read an operand at the indices in the input */
    RT_TILE_CONCATENATE_ROWS,  /* concatenate the inputs */
    RT_TILE_CONCATENATE_VIEWS, /* concatenate views of operands */
};

constexpr int RT_TILE_MAX_INPUTS = 4;
constexpr int RT_TILE_NO_RESULT = -1;

/* Step i defines value i. */
struct rt_tile_step {
    enum rt_tile_action action;
    size_t width, element_size;
    size_t input_count, inputs[RT_TILE_MAX_INPUTS];
    /* ALIAS, GATHER and INDEX: the source; FOLD: the initial value; LOOKUP: the table. */
    size_t operand;
    int result;    /* result index, or RT_TILE_NO_RESULT */
    size_t offset; /* register offset if not a result; for ALIAS, byte offset in the operand */
    /* The steps from this one up to `chain_end` can run as one chain, `links`. */
    size_t chain_end;
    NX_LIST(struct rt_link) links;
    union {
        struct {
            struct rt_view view;
            /* If `period` is not 0, the view repeats every `period` elements within each `span`.
             * The step then has a dedicated register, whose contents later tiles may reuse. */
            size_t period, span;
        };
        struct {
            rt_map *map;
            enum rt_map_id map_id;
            struct rt_map_options options;
        };
        struct rt_elementwise reference;
        const struct rt_gather *gather;
        struct rt_concatenation concatenation;
        struct {
            rt_fold *fold;
            size_t fold_width;
        };
    };
};

/* An operand or result that is prefetched one tile ahead. */
struct rt_tile_stream {
    const struct rt_tile_step *step;
    size_t bytes_per_step;
};

constexpr int RT_TABLE_KEYS = 1 << 16;

struct rt_tiles {
    const struct rt_vectors *vectors;
    size_t rows, tile_rows;
    NX_LIST(struct rt_tile_step) steps;
    size_t table_bytes, scratch_bytes; /* for one thread; the registers follow the table */
    size_t row_cost;
    NX_LIST(struct rt_tile_stream) streams;
    /* Programs that run first and each fill one lookup table. For them and for this program, the
     * computation's operands are followed by an array of all keys in order, and then the tables. */
    NX_LIST(struct rt_tiles *) tables;
};

/* Returns NULL if `computation` is not a supported fused loop. */
[[nodiscard]] const struct rt_tiles *rt_tiles_compile(struct nx_arena *arena,
                                                      const struct hlo_computation *computation,
                                                      bool with_tables);
/* Replaces expensive functions of one 16-bit float with table lookups. */
void rt_tiles_find_tables(struct nx_arena *arena, struct rt_tiles *tiles, size_t operand_count);
/* Groups consecutive cheap maps into chains. */
void rt_tiles_find_chains(struct nx_arena *arena, struct rt_tiles *tiles);
/* Assigns a register to each step, and sets the tile and scratch sizes of `tiles`. */
void rt_tiles_assign_registers(struct nx_arena *arena, struct rt_tiles *tiles);

/* Runs rows [begin, end). `operands` and `results` hold the addresses of row 0. */
void rt_tiles_run(const struct rt_tiles *tiles, const uintptr_t *operands, const uintptr_t *results,
                  size_t begin, size_t end, void *scratch);
