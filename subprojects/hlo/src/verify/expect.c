/* Checks on shapes and attributes. They format and allocate only on failure. */
#include "expect.h"

#include "base/number.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct dims shape_to_dims(const struct hlo_shape *shape)
{
    struct dims dims;
    dims.count = 0;
    append_other_dimensions(&dims, shape, 0);
    return dims;
}

void append_other_dimensions(struct dims *dims, const struct hlo_shape *shape, dim_set omitted)
{
    for (size_t d = 0; d < shape->rank; d++)
        if (!contains_dimension(omitted, d))
            append_dimension(dims, shape->dims[d]);
}

int64_t get_max_offset(const struct hlo_shape *shape, size_t dimension)
{
    int64_t step = nx_types[shape->type].bytes;
    for (size_t d = 0; d < shape->rank; d++)
        if (d != dimension)
            step *= NX_MAX(shape->dims[d], 1);
    return (INT64_C(1) << 56) / step;
}

enum nx_type get_component_type(enum nx_type type)
{
    if (!nx_is_complex(type))
        return type;
    return type == NX_C64 ? NX_F32 : NX_F64;
}

static const char *format_shape_name(struct verifier *v, struct named_shape named_shape)
{
    if (named_shape.number < 0)
        return named_shape.noun;
    return nx_format(v->arena, "%s %" PRId64, named_shape.noun, named_shape.number);
}

/* Truncates a long tuple, so that the rest of the message fits in the error buffer. */
static const char *format_shape(struct verifier *v, const struct hlo_shape *shape)
{
    constexpr int MAX_LENGTH = 400;
    const char *text = hlo_shape_to_text(v->arena, shape);
    return strlen(text) <= MAX_LENGTH ? text : nx_format(v->arena, "%.*s...", MAX_LENGTH, text);
}

bool fail_unexpected_shape(struct verifier *v, struct named_shape actual, const char *format, ...)
{
    char expected[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(expected, sizeof expected, format, arguments);
    va_end(arguments);
    return nx_fail(v->error, "%s is %s, expected %s", format_shape_name(v, actual),
                   format_shape(v, actual.shape), expected);
}

static void record_mismatch(struct verifier *v, struct mismatch mismatch)
{
    if (!v->mismatch.actual)
        v->mismatch = mismatch;
}

bool expect_shape(struct verifier *v, struct named_shape actual, const struct hlo_shape *expected)
{
    if (hlo_shape_equal(actual.shape, expected))
        return true;
    record_mismatch(v, (struct mismatch){actual.shape, expected, 0});
    /* For a tuple, report only the first element that differs. */
    if (actual.shape->element_count == expected->element_count)
        for (size_t i = 0; i < expected->element_count; i++)
            if (!hlo_shape_equal(actual.shape->elements[i], expected->elements[i])) {
                const char *noun = nx_format(v->arena, "%s, element", format_shape_name(v, actual));
                struct named_shape element = {actual.shape->elements[i], noun, (int64_t)i};
                return expect_shape(v, element, expected->elements[i]);
            }
    return fail_unexpected_shape(v, actual, "%s", format_shape(v, expected));
}

bool expect_array(struct verifier *v, struct named_shape actual, enum nx_type type,
                  struct hlo_ints dims)
{
    if (actual.shape->type == type && hlo_ints_equal(hlo_get_dims(actual.shape), dims))
        return true;
    const struct hlo_shape *expected = hlo_make_array_shape(v->arena, type, dims);
    record_mismatch(v, (struct mismatch){actual.shape, expected, 0});
    return fail_unexpected_shape(v, actual, "%s", format_shape(v, expected));
}

bool expect_scalar(struct verifier *v, struct named_shape actual, enum nx_type type)
{
    return expect_array(v, actual, type, (struct hlo_ints){0});
}

bool expect_token(struct verifier *v, struct named_shape actual)
{
    static const struct hlo_shape token = {.type = NX_TOKEN, .leaf_count = 1};
    if (actual.shape->type == NX_TOKEN)
        return true;
    record_mismatch(v, (struct mismatch){actual.shape, &token, 0});
    return fail_unexpected_shape(v, actual, "a token");
}

bool expect_tuple(struct verifier *v, struct named_shape actual, size_t count)
{
    if (actual.shape->type == NX_TUPLE && actual.shape->element_count == count)
        return true;
    record_mismatch(v, (struct mismatch){actual.shape, nullptr, count});
    return fail_unexpected_shape(v, actual, "a tuple of %zu", count);
}

bool expect_element(struct verifier *v, struct named_shape actual, int64_t index)
{
    return (uint64_t)index < actual.shape->element_count ||
           fail_unexpected_shape(v, actual, "a tuple with an element %" PRId64, index);
}

bool expect_class(struct verifier *v, struct named_shape actual, unsigned classes)
{
    if (classes >> nx_types[actual.shape->type].class & 1 || actual.shape->type == NX_UNKNOWN)
        return true;
    if (classes == ELEMENTS)
        return fail_unexpected_shape(v, actual, "an array");

    const char *names[4];
    size_t count = 0;
    if (classes & PREDS)
        names[count++] = "pred";
    if (classes & INTEGERS)
        names[count++] = (classes & INTEGERS) == SIGNED ? "signed integer" : "integer";
    if (classes & FLOATS)
        names[count++] = "floating-point";
    if (classes & COMPLEXES)
        names[count++] = "complex";
    struct nx_text text = nx_text_new(v->arena);
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            nx_text_add(&text, i + 1 < count ? ", " : " or ");
        nx_text_add(&text, names[i]);
    }
    return fail_unexpected_shape(v, actual, "an array of %s elements", text.data);
}

bool expect_rank(struct verifier *v, struct named_shape actual, size_t rank)
{
    return actual.shape->rank == rank || fail_unexpected_shape(v, actual, "rank %zu", rank);
}

bool expect_min_rank(struct verifier *v, struct named_shape actual, size_t rank)
{
    return actual.shape->rank >= rank || fail_unexpected_shape(v, actual, "rank %zu or more", rank);
}

bool expect_results(struct verifier *v, size_t count, struct hlo_ints dims)
{
    if (count == 1)
        return expect_array(v, get_result(v), get_operand_shape(v, 0)->type, dims);
    if (!expect_tuple(v, get_result(v), count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!expect_array(v, get_result_element(v, i), get_operand_shape(v, i)->type, dims))
            return false;
    return true;
}

bool expect_operand_dims(struct verifier *v, size_t first, size_t count, struct hlo_ints dims)
{
    for (size_t i = first; i < first + count; i++)
        if (!expect_array(v, get_operand(v, i), get_operand_shape(v, i)->type, dims))
            return false;
    return true;
}

bool expect_operand_count(struct verifier *v, size_t count)
{
    return v->instruction->operand_count == count ||
           nx_fail(v->error, "the operand count is %zu, expected %zu",
                   v->instruction->operand_count, count);
}

bool expect_min_operands(struct verifier *v, size_t count)
{
    return v->instruction->operand_count >= count ||
           nx_fail(v->error, "the operand count is %zu, expected %zu or more",
                   v->instruction->operand_count, count);
}

bool expect_range(struct verifier *v, const char *name, int64_t value, int64_t min, int64_t max)
{
    if (value >= min && value <= max)
        return true;
    if (min == max)
        return nx_fail(v->error, "%s is %" PRId64 ", expected %" PRId64, name, value, min);
    return nx_fail(v->error, "%s is %" PRId64 ", expected %" PRId64 " to %" PRId64, name, value,
                   min, max);
}

bool expect_length(struct verifier *v, const char *name, struct hlo_ints list, size_t count)
{
    return list.count == count ||
           nx_fail(v->error, "%s has length %zu, expected %zu", name, list.count, count);
}

bool expect_ascending(struct verifier *v, const char *name, struct hlo_ints list)
{
    for (size_t i = 1; i < list.count; i++)
        if (list.items[i] < list.items[i - 1])
            return nx_fail(v->error,
                           "%s has %" PRId64 " after %" PRId64 ", expected ascending order", name,
                           list.items[i], list.items[i - 1]);
    return true;
}

bool expect_dimensions(struct verifier *v, const char *name, struct hlo_ints list, size_t rank,
                       dim_set *used)
{
    for (size_t i = 0; i < list.count; i++) {
        int64_t dimension = list.items[i];
        if (dimension < 0 || (size_t)dimension >= rank)
            return nx_fail(v->error, "%s has %" PRId64 ", expected a dimension of a rank-%zu array",
                           name, dimension, rank);
        if (contains_dimension(*used, (size_t)dimension))
            return nx_fail(v->error,
                           "%s uses dimension %" PRId64 " again, expected one use of each", name,
                           dimension);
        *used |= (dim_set)1 << dimension;
    }
    return true;
}

bool expect_one_dimension(struct verifier *v, size_t rank, size_t *dimension)
{
    struct hlo_ints list = hlo_get_ints(v->instruction, HLO_ATTR_DIMENSIONS);
    if (!expect_length(v, "dimensions", list, 1) ||
        !expect_dimensions(v, "dimensions", list, rank, &(dim_set){0}))
        return false;
    *dimension = (size_t)list.items[0];
    return true;
}

bool expect_same_size(struct verifier *v, struct named_shape a, int64_t a_dimension,
                      struct named_shape b, int64_t b_dimension)
{
    int64_t size = b.shape->dims[b_dimension];
    return a.shape->dims[a_dimension] == size ||
           fail_unexpected_shape(v, a,
                                 "size %" PRId64 " in dimension %" PRId64
                                 ", to match dimension %" PRId64 " of %s, %s",
                                 size, a_dimension, b_dimension, format_shape_name(v, b),
                                 format_shape(v, b.shape));
}

bool expect_within_operand(struct verifier *v, const char *name, struct hlo_ints sizes)
{
    const struct hlo_shape *input = get_operand_shape(v, 0);
    if (!expect_length(v, name, sizes, input->rank))
        return false;
    for (size_t d = 0; d < input->rank; d++)
        if (!expect_range(v, "the size", sizes.items[d], 0, input->dims[d]))
            return nx_add_error_context(v->error, "dimension %zu of %s", d, name);
    return true;
}

bool expect_result_is_element(struct verifier *v, int64_t index)
{
    return expect_element(v, get_operand(v, 0), index) &&
           expect_shape(v, get_result(v), get_operand_shape(v, 0)->elements[index]);
}
