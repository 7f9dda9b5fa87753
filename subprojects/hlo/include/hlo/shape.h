/* Shapes. They are immutable, so instructions share them. */
#pragma once

#include "base/text.h"
#include "hlo/limits.h"
#include "tensor/type.h"

struct hlo_ints {
    const int64_t *items;
    size_t count;
};

#define HLO_INTS(...)                                                                              \
    ((struct hlo_ints){(const int64_t[]){__VA_ARGS__},                                             \
                       sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)})

bool hlo_ints_equal(struct hlo_ints a, struct hlo_ints b);
/* Returns the index of `value` in `ints`, or -1. */
int hlo_ints_find(struct hlo_ints ints, int64_t value);

/* Layout properties other than the dimension order. Only the writers use them. */
struct hlo_placement {
    struct hlo_ints tiles; /* for each tile, its rank and then its sizes */
    int64_t tail_alignment, element_bits, memory_space;
};

struct hlo_shape {
    enum nx_type type;
    bool dynamic;   /* at least one dimension is only an upper bound */
    bool is_buffer; /* XLA's mutable buffer of this array, which only custom calls handle */
    uint32_t bounded, unbounded; /* dimension bitmasks; if both are 0, all are bounded */
    size_t rank;
    const int64_t *dims;
    /* Minor to major, or NULL for row-major. It affects the result of `bitcast` only. */
    const int64_t *layout;
    const struct hlo_placement *placement; /* usually NULL */
    const char *unknown_type; /* the name of NX_UNKNOWN; "type37" for a number in binary HLO */
    size_t element_count;     /* of a tuple */
    const struct hlo_shape *const *elements;
    size_t leaf_count; /* arrays and tokens within, depth first; 1 unless this is a tuple */
};

/* Both constructors copy their arrays. A reader may set `dynamic` and `layout` on the result. */
struct hlo_shape *hlo_make_array_shape(struct nx_arena *arena, enum nx_type type,
                                       struct hlo_ints dims);
struct hlo_shape *hlo_make_tuple_shape(struct nx_arena *arena,
                                       const struct hlo_shape *const *elements, size_t count);
const struct hlo_shape *hlo_change_element_type(struct nx_arena *arena,
                                                const struct hlo_shape *shape, enum nx_type type);

static inline struct hlo_ints hlo_get_dims(const struct hlo_shape *shape)
{
    return (struct hlo_ints){shape->dims, shape->rank};
}

static inline bool hlo_is_array(const struct hlo_shape *shape)
{
    return nx_types[shape->type].class != NX_CLASS_NONE;
}

static inline const char *hlo_get_type_name(const struct hlo_shape *shape)
{
    return shape->type == NX_UNKNOWN && shape->unknown_type ? shape->unknown_type
                                                            : nx_types[shape->type].name;
}

static inline bool hlo_is_dynamic_dimension(const struct hlo_shape *shape, size_t dimension)
{
    uint32_t marked = shape->bounded | shape->unbounded;
    return shape->dynamic && (marked == 0 || marked >> dimension & 1);
}

/* Fails if a dimension is negative or `shape` exceeds hlo/limits.h. The size functions below
 * require a shape that passes this check. */
[[nodiscard]] bool hlo_check_shape(const struct hlo_shape *shape, struct nx_error *error);
/* Returns the number of elements of an array shape. */
size_t hlo_count_elements(const struct hlo_shape *shape);
/* Returns the total size of all leaves, in bytes. */
size_t hlo_get_shape_bytes(const struct hlo_shape *shape);
/* Writes `shape->leaf_count` shapes to `leaves`. */
void hlo_collect_leaf_shapes(const struct hlo_shape *shape, const struct hlo_shape **leaves);
/* Returns the leaf shapes as an array. For a non-tuple, returns `shape` without allocating. */
const struct hlo_shape *const *hlo_get_leaf_shapes(struct nx_arena *arena,
                                                   const struct hlo_shape *const *shape);
/* Writes the row-major strides of `shape`, in elements. */
void hlo_compute_strides(const struct hlo_shape *shape, int64_t *strides);
/* Returns the layout of `shape`. A row-major layout is written to `buffer`. */
struct hlo_ints hlo_get_minor_to_major(const struct hlo_shape *shape, int64_t buffer[HLO_MAX_RANK]);
/* Compares types and dimensions, ignoring layouts. */
bool hlo_shape_equal(const struct hlo_shape *a, const struct hlo_shape *b);
/* Returns text such as "f32[2,3]" or "(s32[], pred[4])". */
const char *hlo_shape_to_text(struct nx_arena *arena, const struct hlo_shape *shape);
