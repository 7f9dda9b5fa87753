/* Describes the differences between paired values and instructions. */
#include "diff/comparison.h"

#include "base/map.h"

#include <inttypes.h>

constexpr int MAX_VALUE_LENGTH = 120;
constexpr int LEADING_CONTEXT_LENGTH = 40;

/* Truncates a long `value` to the part around `offset`. */
static const char *format_excerpt(struct nx_arena *arena, const char *value, size_t offset)
{
    if (!value)
        return nullptr;
    size_t length = strlen(value),
           start = length > MAX_VALUE_LENGTH && offset > LEADING_CONTEXT_LENGTH
                       ? offset - LEADING_CONTEXT_LENGTH
                       : 0;
    return nx_make_printable(arena, nx_format(arena, "%s%.*s%s", start ? "..." : "",
                                              MAX_VALUE_LENGTH, value + start,
                                              length - start > MAX_VALUE_LENGTH ? "..." : ""));
}

static const char *escape_optional(struct nx_arena *arena, const char *text)
{
    return text ? nx_make_printable(arena, text) : nullptr;
}

bool diff_add_cause(struct comparison *c, struct inspect_cause base_cause, const char *aspect,
                    const char *a, const char *b)
{
    if (a && b ? strcmp(a, b) == 0 : a == b)
        return false;
    size_t offset = 0;
    while (a && b && a[offset] == b[offset])
        offset++;
    base_cause.subject = escape_optional(c->arena, base_cause.subject);
    base_cause.op_name = escape_optional(c->arena, base_cause.op_name);
    base_cause.source = escape_optional(c->arena, base_cause.source);
    base_cause.aspect = escape_optional(c->arena, aspect);
    base_cause.values[0] = format_excerpt(c->arena, a, offset);
    base_cause.values[1] = format_excerpt(c->arena, b, offset);
    NX_PUSH(c->arena, &c->result->causes, base_cause);
    return true;
}

bool diff_add_counts(struct comparison *c, struct inspect_cause base_cause, const char *aspect,
                     uint64_t a, uint64_t b)
{
    return a != b && diff_add_cause(c, base_cause, aspect, nx_format(c->arena, "%" PRIu64, a),
                                    nx_format(c->arena, "%" PRIu64, b));
}

static struct nx_map *index_by_name(struct nx_arena *arena, struct nx_bytes entries)
{
    struct nx_map *values = nx_map_new(arena);
    for (struct hlo_entry entry; hlo_read_next_entry(&entries, &entry);)
        *nx_map_get_slot(values, entry.name.data, entry.name.size) = (void *)entry.value.data;
    return values;
}

bool diff_add_entries(struct comparison *c, struct inspect_cause base_cause, struct nx_bytes a,
                      struct nx_bytes b)
{
    const struct nx_map *in_a = index_by_name(c->arena, a), *in_b = index_by_name(c->arena, b);
    bool added = false;
    for (struct hlo_entry entry; hlo_read_next_entry(&a, &entry);)
        added |= diff_add_cause(c, base_cause, (const char *)entry.name.data,
                                (const char *)entry.value.data,
                                nx_map_get(in_b, entry.name.data, entry.name.size));
    for (struct hlo_entry entry; hlo_read_next_entry(&b, &entry);)
        if (!nx_map_get(in_a, entry.name.data, entry.name.size))
            added |= diff_add_cause(c, base_cause, (const char *)entry.name.data, nullptr,
                                    (const char *)entry.value.data);
    return added;
}

const char *diff_format_shape(struct nx_arena *arena, const struct hlo_shape *shape)
{
    struct nx_text text = nx_text_new(arena);
    hlo_print_shape(&text, shape);
    return text.data;
}

static const char *format_element(struct nx_arena *arena, enum nx_type type, const void *element)
{
    struct nx_text text = nx_text_new(arena);
    hlo_print_literal(&text, hlo_make_array_shape(arena, type, (struct hlo_ints){0}), &element);
    return text.data;
}

static const char *format_index(struct nx_arena *arena, const struct hlo_shape *shape, size_t index)
{
    int64_t strides[HLO_MAX_RANK];
    hlo_compute_strides(shape, strides);
    struct nx_text text = nx_text_new(arena);
    for (size_t d = 0; d < shape->rank; d++)
        nx_text_printf(&text, "%s%" PRId64, d ? "," : "",
                       (int64_t)index / strides[d] % shape->dims[d]);
    return text.data;
}

static void explain_array(struct comparison *c, struct inspect_cause base_cause,
                          const struct hlo_shape *shape, const char *a, const char *b)
{
    size_t size = hlo_count_elements(shape), width = nx_types[shape->type].bytes, first = 0,
           count = 0;
    for (size_t i = size; width > 0 && i-- > 0;)
        if (memcmp(a + i * width, b + i * width, width) != 0) {
            first = i;
            count++;
        }
    if (count == 0)
        return;
    const char *aspect = size == 1 ? "value"
                                   : nx_format(c->arena, "%zu of %zu values, first at [%s]", count,
                                               size, format_index(c->arena, shape, first));
    diff_add_cause(c, base_cause, aspect, format_element(c->arena, shape->type, a + first * width),
                   format_element(c->arena, shape->type, b + first * width));
}

static void explain_values(struct comparison *c, struct inspect_cause base_cause,
                           const struct hlo_instruction *a, const struct hlo_instruction *b)
{
    if (!a->literal || !b->literal) {
        diff_add_cause(c, base_cause, "values", a->literal ? "given" : "elided",
                       b->literal ? "given" : "elided");
        return;
    }
    const struct hlo_shape *const *leaves = hlo_get_leaf_shapes(c->arena, &a->shape);
    for (size_t i = 0; i < a->shape->leaf_count; i++)
        explain_array(c, base_cause, leaves[i], a->literal[i], b->literal[i]);
}

static bool is_size_attribute(enum hlo_attribute_key key)
{
    static const int64_t sizes[] = {
        HLO_ATTR_SLICE_START,    HLO_ATTR_SLICE_LIMIT,     HLO_ATTR_SLICE_SIZES, HLO_ATTR_PAD_LOW,
        HLO_ATTR_PAD_HIGH,       HLO_ATTR_WINDOW_SIZE,     HLO_ATTR_FFT_LENGTH,  HLO_ATTR_VIEW,
        HLO_ATTR_WINDOW_PAD_LOW, HLO_ATTR_WINDOW_PAD_HIGH, HLO_ATTR_RANK_TILES,
    };
    return hlo_ints_find((struct hlo_ints){sizes, NX_COUNT(sizes)}, key) >= 0;
}

static bool differs_beyond_sizes(const struct hlo_instruction *a, const struct hlo_instruction *b)
{
    for (size_t i = 0; i < a->attribute_count; i++) {
        const struct hlo_attribute *attribute = &a->attributes[i];
        struct nx_bytes other = hlo_get_bytes(b, attribute->key);
        if (!is_size_attribute(attribute->key) &&
            (other.size != attribute->value.size ||
             memcmp(other.data, attribute->value.data, other.size) != 0))
            return true;
    }
    return false;
}

void diff_explain_pair(struct comparison *c, struct inspect_cause base_cause,
                       const struct hlo_instruction *const pair[2], bool resized)
{
    struct hlo_attribute buffers[2][HLO_ATTRIBUTE_COUNT];
    struct hlo_instruction a = diff_canonicalize_instruction(pair[0], buffers[0]),
                           b = diff_canonicalize_instruction(pair[1], buffers[1]);
    bool explained = diff_explain_kernels(c, base_cause, &a, &b);
    if (explained) {
        hlo_set_bytes(c->arena, &a, HLO_ATTR_BACKEND_CONFIG, "", 0);
        hlo_set_bytes(c->arena, &b, HLO_ATTR_BACKEND_CONFIG, "", 0);
    }
    if (!resized || differs_beyond_sizes(&a, &b) || differs_beyond_sizes(&b, &a))
        explained |= diff_add_entries(c, base_cause, hlo_format_attributes(c->arena, &a),
                                      hlo_format_attributes(c->arena, &b));
    if (a.opcode == HLO_CONSTANT && hlo_shape_equal(a.shape, b.shape))
        explain_values(c, base_cause, &a, &b);
    if (!explained && !resized)
        diff_add_cause(c, base_cause, "shape", diff_format_shape(c->arena, a.shape),
                       diff_format_shape(c->arena, b.shape));
}
