#include "hlo/shape.h"

#include "base/number.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <string.h>

bool hlo_ints_equal(struct hlo_ints a, struct hlo_ints b)
{
    if (a.count != b.count)
        return false;
    for (size_t i = 0; i < a.count; i++)
        if (a.items[i] != b.items[i])
            return false;
    return true;
}

int hlo_ints_find(struct hlo_ints ints, int64_t value)
{
    for (size_t i = 0; i < ints.count; i++)
        if (ints.items[i] == value)
            return (int)i;
    return -1;
}

struct hlo_shape *hlo_make_array_shape(struct nx_arena *arena, enum nx_type type,
                                       struct hlo_ints dims)
{
    struct hlo_shape *shape = nx_alloc(arena, sizeof *shape + dims.count * sizeof(int64_t), 1);
    int64_t *dims_copy = (int64_t *)(shape + 1);
    for (size_t i = 0; i < dims.count; i++)
        dims_copy[i] = dims.items[i];
    *shape =
        (struct hlo_shape){.type = type, .rank = dims.count, .dims = dims_copy, .leaf_count = 1};
    return shape;
}

struct hlo_shape *hlo_make_tuple_shape(struct nx_arena *arena,
                                       const struct hlo_shape *const *elements, size_t count)
{
    struct hlo_shape *shape = hlo_make_array_shape(arena, NX_TUPLE, (struct hlo_ints){0});
    shape->elements = nx_copy_array(arena, elements, count, sizeof(void *));
    shape->element_count = count;
    shape->leaf_count = 0;
    for (size_t i = 0; i < count; i++) {
        shape->leaf_count += elements[i]->leaf_count;
        shape->dynamic |= elements[i]->dynamic;
    }
    return shape;
}

const struct hlo_shape *hlo_change_element_type(struct nx_arena *arena,
                                                const struct hlo_shape *shape, enum nx_type type)
{
    if (shape->type == type)
        return shape;
    struct hlo_shape *copy = nx_copy_array(arena, shape, 1, sizeof *shape);
    copy->type = type;
    return copy;
}

[[nodiscard]] static bool add_bounded_bytes(const struct hlo_shape *shape, size_t depth,
                                            uint64_t *total, struct nx_error *error)
{
    if (depth > HLO_MAX_TUPLE_DEPTH)
        return nx_fail(error, "tuples nest deeper than the limit of %d", HLO_MAX_TUPLE_DEPTH);
    for (size_t i = 0; i < shape->element_count; i++)
        if (!add_bounded_bytes(shape->elements[i], depth + 1, total, error))
            return false;
    if (shape->rank > HLO_MAX_RANK)
        return nx_fail(error, "rank %zu is above the limit of %d", shape->rank, HLO_MAX_RANK);

    uint64_t bytes = nx_types[shape->type].bytes;
    bool overflow = false;
    for (size_t i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0)
            return nx_fail(error, "dimension %zu is %" PRId64 "; expected 0 or more", i,
                           shape->dims[i]);
        overflow |= ckd_mul(&bytes, bytes, (uint64_t)NX_MAX(shape->dims[i], 1));
    }
    if (overflow || bytes > HLO_MAX_SHAPE_BYTES - *total)
        return nx_fail(error, "the shape is larger than the limit of %s",
                       nx_format_size(HLO_MAX_SHAPE_BYTES).text);
    *total += bytes;
    return true;
}

bool hlo_check_shape(const struct hlo_shape *shape, struct nx_error *error)
{
    uint64_t total = 0;
    return add_bounded_bytes(shape, 0, &total, error);
}

size_t hlo_count_elements(const struct hlo_shape *shape)
{
    size_t size = 1;
    for (size_t i = 0; i < shape->rank; i++)
        size *= (size_t)shape->dims[i];
    return size;
}

size_t hlo_get_shape_bytes(const struct hlo_shape *shape)
{
    size_t bytes = hlo_count_elements(shape) * nx_types[shape->type].bytes;
    for (size_t i = 0; i < shape->element_count; i++)
        bytes += hlo_get_shape_bytes(shape->elements[i]);
    return bytes;
}

void hlo_collect_leaf_shapes(const struct hlo_shape *shape, const struct hlo_shape **leaves)
{
    if (shape->type != NX_TUPLE)
        *leaves = shape;
    for (size_t i = 0; i < shape->element_count; i++) {
        hlo_collect_leaf_shapes(shape->elements[i], leaves);
        leaves += shape->elements[i]->leaf_count;
    }
}

const struct hlo_shape *const *hlo_get_leaf_shapes(struct nx_arena *arena,
                                                   const struct hlo_shape *const *shape)
{
    if ((*shape)->type != NX_TUPLE)
        return shape;
    const struct hlo_shape **leaves = NX_NEW(arena, const struct hlo_shape *, (*shape)->leaf_count);
    hlo_collect_leaf_shapes(*shape, leaves);
    return leaves;
}

void hlo_compute_strides(const struct hlo_shape *shape, int64_t *strides)
{
    int64_t stride = 1;
    for (size_t i = shape->rank; i-- > 0;) {
        strides[i] = stride;
        stride *= shape->dims[i];
    }
}

struct hlo_ints hlo_get_minor_to_major(const struct hlo_shape *shape, int64_t buffer[HLO_MAX_RANK])
{
    for (size_t i = 0; !shape->layout && i < shape->rank; i++)
        buffer[i] = (int64_t)(shape->rank - 1 - i);
    return (struct hlo_ints){shape->layout ? shape->layout : buffer, shape->rank};
}

bool hlo_shape_equal(const struct hlo_shape *a, const struct hlo_shape *b)
{
    if (a == b)
        return true;
    if (a->type != b->type || a->element_count != b->element_count ||
        !hlo_ints_equal(hlo_get_dims(a), hlo_get_dims(b)))
        return false;
    for (size_t i = 0; i < a->element_count; i++)
        if (!hlo_shape_equal(a->elements[i], b->elements[i]))
            return false;
    return true;
}

static void add_shape(struct nx_text *text, const struct hlo_shape *shape)
{
    if (shape->type == NX_TUPLE) {
        nx_text_add(text, "(");
        for (size_t i = 0; i < shape->element_count; i++) {
            nx_text_add(text, i ? ", " : "");
            add_shape(text, shape->elements[i]);
        }
        nx_text_add(text, ")");
        return;
    }
    nx_text_printf(text, "%s[", hlo_get_type_name(shape));
    for (size_t i = 0; i < shape->rank; i++)
        nx_text_printf(text, "%s%" PRId64, i ? "," : "", shape->dims[i]);
    nx_text_add(text, "]");
}

const char *hlo_shape_to_text(struct nx_arena *arena, const struct hlo_shape *shape)
{
    struct nx_text text = nx_text_new(arena);
    add_shape(&text, shape);
    return text.data;
}
