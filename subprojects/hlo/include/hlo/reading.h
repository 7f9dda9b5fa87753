/* Functions shared by the readers of all formats. Their errors have no file position: the calling
 * reader adds it. */
#pragma once

#include "base/string_list.h"
#include "hlo/ir.h"

typedef NX_LIST(int64_t) hlo_int_list;

static inline struct hlo_ints hlo_list_to_ints(const hlo_int_list *list)
{
    return (struct hlo_ints){list->items, list->count};
}

/* Returns `text` escaped, truncated and in single quotes. */
const char *hlo_quote_text(struct nx_arena *arena, struct nx_bytes text);
/* Returns true if `name` is not a known element type, but could be one in a newer XLA. */
bool hlo_is_possible_type_name(struct nx_bytes name);
/* Sets `out` to HLO_UNKNOWN if `name` could be a newer opcode; the caller sets HLO_ATTR_OPCODE. */
[[nodiscard]] bool hlo_read_opcode(struct nx_arena *arena, struct nx_bytes name,
                                   enum hlo_opcode *out, struct nx_error *error);
/* Sets omitted attributes to XLA's default values. */
void hlo_fill_defaults(struct nx_arena *arena, struct hlo_instruction *instruction);

void hlo_set_thread(struct nx_arena *arena, struct hlo_computation *computation,
                    struct nx_bytes name);

/* Sets `field` (a replica, partition or rank count of `module`). Fails above HLO_MAX_RANKS. */
[[nodiscard]] bool hlo_declare_ranks(struct hlo_module *module, int64_t *field, int64_t count,
                                     struct nx_error *error);

/* Both constructors enforce hlo/limits.h. An empty `layout` means row-major. */
[[nodiscard]] struct hlo_shape *hlo_make_checked_array(struct nx_arena *arena, enum nx_type type,
                                                       struct hlo_ints dims, struct hlo_ints layout,
                                                       bool dynamic, struct nx_error *error);
[[nodiscard]] const struct hlo_shape *
hlo_make_checked_tuple(struct nx_arena *arena, const struct hlo_shape *const *elements,
                       size_t count, struct nx_error *error);
/* Returns a shallow copy of `placement`, or NULL if all of its fields have default values. */
const struct hlo_placement *hlo_copy_placement(struct nx_arena *arena,
                                               struct hlo_placement placement);
[[nodiscard]] bool hlo_check_tuple_depth(size_t depth, struct nx_error *error);
/* The size stored for an unbounded dimension. Its shape is marked dynamic. */
constexpr int HLO_UNBOUNDED_DIMENSION = 1;

/* The ids 0, 1, 2... reshaped to `dims` and transposed by `permutation`, if it is not empty. */
struct hlo_device_order {
    struct hlo_ints dims, permutation;
    struct hlo_ints ids; /* if not empty, replaces 0, 1, 2... */
};

/* Returns the explicit ids, or NULL unless there are `total` of them, within HLO_MAX_RANKS. */
[[nodiscard]] const int64_t *
hlo_expand_device_ids(struct nx_arena *arena, const struct hlo_device_order *ranks, int64_t total);

/* Replica groups in iota form: `ranks` split into `group_count` groups of `group_size`. */
struct hlo_iota_groups {
    int64_t group_count, group_size;
    struct hlo_device_order ranks;
};

/* A mesh axis, or its sub-axis of `size` that follows a factor of `pre_size`. */
struct hlo_mesh_span {
    int64_t axis, pre_size, size; /* a size of 0 means the entire axis */
};

/* Replica groups in mesh form: each group extends along the axes in `spans`. */
struct hlo_mesh_groups {
    struct hlo_ints axis_sizes;
    struct hlo_device_order devices; /* its ids, or its dims, or neither for 0, 1, 2... */
    NX_LIST(struct hlo_mesh_span) spans;
};

/* Both store the groups as explicit ids. `expanded_count` accumulates the entries of the entire
 * module, which HLO_MAX_EXPANDED_RANKS limits. */
[[nodiscard]] bool hlo_set_iota_groups(struct nx_arena *arena, struct hlo_instruction *instruction,
                                       const struct hlo_iota_groups *groups, size_t *expanded_count,
                                       struct nx_error *error);
[[nodiscard]] bool hlo_set_mesh_groups(struct nx_arena *arena, struct hlo_instruction *instruction,
                                       const struct hlo_mesh_groups *mesh, size_t *expanded_count,
                                       struct nx_error *error);

struct hlo_frame_entry {
    const struct hlo_frame *frame; /* NULL if the entry is malformed */
    const char *source;            /* formatted at first use */
};

/* A module's stack frame table, filled in field order. Ids start at 1. */
struct hlo_frames {
    struct nx_string_list files, functions; /* from hlo_copy_location_name() */
    NX_LIST(struct hlo_location) locations;
    NX_LIST(struct hlo_frame_entry) frames;
};

/* Returns a copy of a file or function name, or NULL if `name` is empty. */
const char *hlo_copy_location_name(struct nx_arena *arena, struct nx_bytes name);
void hlo_add_location(struct nx_arena *scratch, struct hlo_frames *frames, int64_t file_id,
                      int64_t function_id, struct hlo_location location);
void hlo_add_frame(struct nx_arena *arena, struct hlo_frames *frames, int64_t location_id,
                   int64_t parent_id);

struct hlo_metadata {
    struct nx_bytes op_type, op_name, file;
    struct hlo_location location; /* only the line and column numbers are set */
    int64_t frame_id;
};

const struct hlo_origin *hlo_metadata_to_origin(struct nx_arena *arena, struct hlo_frames *frames,
                                                const struct hlo_metadata *metadata);

/* Sorts operands before their users, preserving a valid order, and collects the parameters. On
 * failure, `error_index` is the original index of the invalid instruction. */
[[nodiscard]] bool hlo_order_instructions(struct nx_arena *arena,
                                          struct hlo_computation *computation, size_t *error_index,
                                          struct nx_error *error);
/* Rejects recursion and excessive call depth, then canonicalizes `module` and propagates source
 * locations. On failure, `error_index` is the index of the invalid computation. */
[[nodiscard]] bool hlo_order_computations(struct hlo_module *module, size_t *error_index,
                                          struct nx_error *error);
