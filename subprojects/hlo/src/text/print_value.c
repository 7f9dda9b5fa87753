/* Strings, numbers, shapes and constants as HLO text. */
#include "text/nan.h"
#include "text/printer.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

static void restore_locale(void *previous)
{
    freelocale(uselocale(previous));
}

/* The arena's destructor restores the locale, because it also runs after an allocation failure. */
struct nx_text hlo_open_printer(struct nx_arena *parent)
{
    struct nx_arena *arena = nx_arena_new(parent);
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
    if (c_locale)
        nx_arena_own(arena, restore_locale, uselocale(c_locale));
    return nx_text_new(arena);
}

static void print_list(struct nx_text *out, struct hlo_ints ints)
{
    for (size_t i = 0; i < ints.count; i++)
        nx_text_printf(out, "%s%" PRId64, i ? "," : "", ints.items[i]);
}

void hlo_print_ints(struct nx_text *out, struct hlo_ints ints)
{
    nx_text_add(out, "{");
    print_list(out, ints);
    nx_text_add(out, "}");
}

void hlo_print_string(struct nx_text *out, struct nx_bytes bytes)
{
    nx_text_add(out, "\"");
    size_t printed = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t c = bytes.data[i];
        bool is_printable = c >= ' ' && c <= '~';
        if (is_printable && c != '"' && c != '\\')
            continue;
        nx_text_add_bytes(out, bytes.data + printed, i - printed);
        nx_text_printf(out, is_printable ? "\\%c" : "\\%03o", c);
        printed = i + 1;
    }
    nx_text_add_bytes(out, bytes.data + printed, bytes.size - printed);
    nx_text_add(out, "\"");
}

static void print_nan(struct nx_text *out, enum nx_type type, uint64_t bits)
{
    uint64_t mask = hlo_get_payload_mask(hlo_get_infinity_bits(type)),
             default_payload = mask / 2 + 1;
    /* A type with a single NaN uses its top bit for something other than a sign. */
    double positive = 0;
    nx_set_double(type, &positive, 0, NAN);
    bool negative = (bits & ~hlo_get_float_bits(type, &positive, 0)) >> (nx_types[type].bits - 1);
    nx_text_add(out, negative ? "-nan" : "nan");
    if (mask != 0 && (bits & mask) != default_payload)
        nx_text_printf(out, "(0x%" PRIx64 ")", bits & mask);
}

void hlo_print_float(struct nx_text *out, enum nx_type type, const void *data, size_t index)
{
    static const int precisions[] = {6, 9, 17};
    uint64_t bits = hlo_get_float_bits(type, data, index);
    double value = nx_get_double(type, data, index);
    if (isnan(value)) {
        print_nan(out, type, bits);
        return;
    }
    char digits[32];
    for (size_t i = 0; i < NX_COUNT(precisions); i++) {
        snprintf(digits, sizeof digits, "%.*g", precisions[i], value);
        double element = 0;
        nx_set_double(type, &element, 0, strtod(digits, nullptr));
        if (hlo_get_float_bits(type, &element, 0) == bits)
            break;
    }
    /* XLA reads -0 as an integer, which has no sign. */
    nx_text_add(out, strcmp(digits, "-0") == 0 ? "-0.0" : digits);
}

static void print_dimensions(struct nx_text *out, const struct hlo_shape *shape)
{
    nx_text_add(out, "[");
    for (size_t i = 0; i < shape->rank; i++) {
        nx_text_add(out, i ? "," : "");
        if (shape->unbounded >> i & 1)
            nx_text_add(out, "?");
        else
            nx_text_printf(out, "%s%" PRId64, hlo_is_dynamic_dimension(shape, i) ? "<=" : "",
                           shape->dims[i]);
    }
    nx_text_add(out, "]");
}

static void print_setting(struct nx_text *out, char letter, int64_t value)
{
    if (value != 0)
        nx_text_printf(out, "%c(%" PRId64 ")", letter, value);
}

static void print_placement(struct nx_text *out, const struct hlo_placement *placement)
{
    const int64_t *tiles = placement->tiles.items;
    nx_text_add(out, placement->tiles.count ? ":T" : ":");
    for (size_t i = 0; i < placement->tiles.count; i += (size_t)tiles[i] + 1) {
        nx_text_add(out, "(");
        for (size_t k = 1; k <= (size_t)tiles[i]; k++) {
            nx_text_add(out, k > 1 ? "," : "");
            if (tiles[i + k] == INT64_MIN)
                nx_text_add(out, "*");
            else
                nx_text_printf(out, "%" PRId64, tiles[i + k]);
        }
        nx_text_add(out, ")");
    }
    print_setting(out, 'L', placement->tail_alignment);
    print_setting(out, 'E', placement->element_bits);
    print_setting(out, 'S', placement->memory_space);
}

static void print_shape(struct nx_text *out, const struct hlo_shape *shape, bool print_all_layouts)
{
    if (shape->is_buffer) {
        struct hlo_shape inner = *shape;
        inner.is_buffer = false;
        nx_text_add(out, "b(");
        print_shape(out, &inner, print_all_layouts);
        nx_text_add(out, ")");
        return;
    }
    if (shape->type == NX_TUPLE) {
        nx_text_add(out, "(");
        for (size_t i = 0; i < shape->element_count; i++) {
            nx_text_add(out, i ? ", " : "");
            print_shape(out, shape->elements[i], print_all_layouts);
        }
        nx_text_add(out, ")");
        return;
    }
    nx_text_add(out, hlo_get_type_name(shape));
    print_dimensions(out, shape);
    if (!shape->layout && !shape->placement && !(print_all_layouts && shape->rank > 0))
        return;
    int64_t buffer[HLO_MAX_RANK];
    nx_text_add(out, "{");
    print_list(out, hlo_get_minor_to_major(shape, buffer));
    if (shape->placement)
        print_placement(out, shape->placement);
    nx_text_add(out, "}");
}

void hlo_print_shape(struct nx_text *out, const struct hlo_shape *shape)
{
    print_shape(out, shape, false);
}

void hlo_print_shape_with_layout(struct nx_text *out, const struct hlo_shape *shape)
{
    print_shape(out, shape, true);
}

static void print_element(struct nx_text *out, enum nx_type type, const void *data, size_t index)
{
    if (nx_is_float(type)) {
        hlo_print_float(out, type, data, index);
    } else if (nx_is_complex(type)) {
        for (size_t part = 0; part < 2; part++) {
            nx_text_add(out, part ? ", " : "(");
            hlo_print_float(out, type == NX_C64 ? NX_F32 : NX_F64, data, 2 * index + part);
        }
        nx_text_add(out, ")");
    } else if (type == NX_PRED) {
        nx_text_add(out, nx_get_integer(type, data, index) ? "true" : "false");
    } else if (type == NX_U64) {
        nx_text_printf(out, "%" PRIu64, (uint64_t)nx_get_integer(type, data, index));
    } else {
        nx_text_printf(out, "%" PRId64, nx_get_integer(type, data, index));
    }
}

static void print_rows(struct nx_text *out, const struct hlo_shape *shape, const void *data,
                       size_t axis, size_t *printed)
{
    if (axis == shape->rank) {
        print_element(out, shape->type, data, (*printed)++);
        return;
    }
    nx_text_add(out, "{");
    for (int64_t i = 0; i < shape->dims[axis]; i++) {
        nx_text_add(out, i ? ", " : "");
        print_rows(out, shape, data, axis + 1, printed);
    }
    nx_text_add(out, "}");
}

/* XLA prints every row of an array with no elements, and there could be billions of rows. */
static bool has_too_many_empty_rows(const struct hlo_shape *shape)
{
    constexpr int MAX_EMPTY_ROWS = 256;
    int64_t rows = 1;
    for (size_t i = 0; i < shape->rank && shape->dims[i] > 0; i++)
        rows *= shape->dims[i];
    return hlo_count_elements(shape) == 0 && rows > MAX_EMPTY_ROWS;
}

void hlo_print_literal(struct nx_text *out, const struct hlo_shape *shape,
                       const void *const *leaves)
{
    if (!leaves) {
        nx_text_add(out, "{...}");
    } else if (shape->type == NX_TUPLE) {
        nx_text_add(out, "(");
        for (size_t i = 0; i < shape->element_count; i++) {
            nx_text_add(out, i ? ", " : "");
            hlo_print_literal(out, shape->elements[i], leaves);
            leaves += shape->elements[i]->leaf_count;
        }
        nx_text_add(out, ")");
    } else if (!hlo_is_array(shape)) {
        nx_text_add(out, nx_types[shape->type].name);
    } else if (has_too_many_empty_rows(shape)) {
        nx_text_add(out, "{}");
    } else {
        print_rows(out, shape, *leaves, 0, &(size_t){0});
    }
}
