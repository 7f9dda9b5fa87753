/* The distribution of a value over ranks. HLO_ATTR_SHARDING stores GSPMD's form as XLA's text;
 * Shardy's form is MLIR text in frontend attributes. Both convert to a struct hlo_tiling. */
#pragma once

#include "hlo/reading.h"

/* The enumerators use XLA's numbers. */
enum hlo_sharding_kind {
    HLO_SHARDING_REPLICATED,
    HLO_SHARDING_MAXIMAL, /* the entire value is on one device */
    HLO_SHARDING_TUPLE,
    HLO_SHARDING_TILED,
    HLO_SHARDING_MANUAL,
    HLO_SHARDING_UNKNOWN, /* chosen by the compiler */
    HLO_SHARDING_UNREDUCED,
    HLO_SHARDING_KIND_COUNT
};

enum hlo_shard_group { HLO_SHARD_UNGROUPED, HLO_SHARD_AS, HLO_SHARD_LIKE };

/* XLA's OpSharding. */
struct hlo_sharding {
    enum hlo_sharding_kind kind;
    /* The devices fill a grid with an axis for each dimension, then one for each of `last_kinds`.
     */
    struct hlo_ints grid, last_kinds;
    struct hlo_device_order devices; /* its ids, or its dims */
    enum hlo_shard_group group;
    int64_t group_id;
    NX_LIST(struct hlo_sharding) leaves; /* of a tuple */
};

/* Returns false if `text` is not a supported sharding. */
[[nodiscard]] bool hlo_parse_sharding(struct nx_arena *arena, struct nx_bytes text,
                                      struct hlo_sharding *out);
const char *hlo_sharding_to_text(struct nx_arena *arena, const struct hlo_sharding *sharding);
/* Returns a serialized OpSharding. */
struct nx_bytes hlo_serialize_sharding(struct nx_arena *arena, const struct hlo_sharding *sharding);
/* Sets the instruction's sharding from a serialized OpSharding. */
[[nodiscard]] bool hlo_decode_sharding(struct nx_arena *scratch, struct nx_arena *arena,
                                       struct nx_bytes message, struct hlo_instruction *instruction,
                                       struct nx_error *error);
/* Fails on the first sharding, in either form, that does not parse or whose devices do not fill its
 * grid. */
[[nodiscard]] bool hlo_check_shardings(const struct hlo_module *module, struct nx_error *error);

/* Returns true if `instruction` has a sharding in either form. */
bool hlo_has_sharding(const struct hlo_instruction *instruction);
/* Each matches an identity custom call that carries a sharding: of a value, or of a result. */
bool hlo_is_sharding_constraint(const struct hlo_instruction *instruction);
bool hlo_is_result_sharding(const struct hlo_instruction *instruction);

/* The backend_config of such a call lists its open dimensions: this prefix, then "[0,2]". */
#define HLO_OPEN_DIMENSIONS "unspecified_dims="
/* A frontend attribute of each such call, and of each region marker, that a reader generates. */
#define HLO_GENERATED_MARKER "nxcc_generated"
/* A module frontend attribute with the axis sizes of the mesh, such as "[2,4]". */
#define HLO_MESH_AXIS_SIZES "nxcc_mesh_axis_sizes"

/* An array partitioned into equal tiles, numbered row-major. */
struct hlo_tiling {
    bool is_known;               /* if false, the compiler chooses or may partition further */
    struct hlo_ints tile_counts; /* the tile count in each dimension; empty if unpartitioned */
    int64_t rank_count;          /* 0 if the sharding does not specify it */
    uint32_t open_dimensions;    /* a bitmask of those that the compiler may partition further */
    /* By rank: the tile index, and the index of the array replica that the tile belongs to. Filled
     * only on request, and may be NULL if the array is unpartitioned. */
    const int64_t *tiles, *copies;
    /* By rank: the index of the partial sum that it holds. The value is the sum over all indices.
     * Filled only on request, and NULL unless a TILED sharding has an unreduced axis. */
    const int64_t *partial_sums;
};

struct hlo_tilings {
    struct hlo_tiling *items;
    size_t count, capacity;
};

int64_t hlo_count_tiles(const struct hlo_tiling *tiling);
/* `sharding` must not be a tuple. A tile has ceil(size / tile count) elements in each dimension. */
struct hlo_tiling hlo_sharding_to_tiling(struct nx_arena *arena,
                                         const struct hlo_sharding *sharding, bool with_tiles);
/* Returns the tilings from the sharding of `instruction`, in either form: none, one for all leaves,
 * or one per leaf. */
struct hlo_tilings hlo_get_tilings(struct nx_arena *arena, const struct hlo_module *module,
                                   const struct hlo_instruction *instruction, bool with_tiles);

/* Parses `#sdy.sharding<...>` or `#sdy.sharding_per_value<...>`. If `manual_axes` (the text of that
 * attribute) is set, only those axes partition, and `tiles` is filled. Returns an empty list on a
 * parse error. */
struct hlo_tilings hlo_parse_shardy_tilings(struct nx_arena *arena, const struct hlo_module *module,
                                            const char *text, const char *manual_axes);
/* Returns the size of the largest Shardy mesh of `module`, or 0. */
int64_t hlo_count_shardy_ranks(struct nx_arena *arena, const struct hlo_module *module);
/* Like hlo_parse_shardy_tilings() with all axes, but also fills `tiles`. */
struct hlo_tilings hlo_parse_shardy_tiles(struct nx_arena *arena, const struct hlo_module *module,
                                          const char *text);
/* Returns the axis sizes of the largest mesh of `module`, major to minor, or an empty list. */
struct hlo_ints hlo_get_mesh_axis_sizes(struct nx_arena *arena, const struct hlo_module *module);
