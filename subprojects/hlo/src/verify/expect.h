/* The primitives of the shape rules. Each expect_ function returns true, or sets the error to the
 * actual and the expected value, so a rule is a chain of calls joined by &&. */
#pragma once

#include "hlo/ir.h"

#include <inttypes.h>

/* The first shape that failed a check, for infer.c. */
struct mismatch {
    const struct hlo_shape *actual, *expected;
    size_t tuple_size; /* used if `expected` is NULL */
};

struct verifier {
    const struct hlo_instruction *instruction;
    struct nx_arena *arena; /* scratch */
    struct nx_error *error;
    struct mismatch mismatch;
};

/* Sets of element classes. */
constexpr int PREDS = 1 << NX_CLASS_PRED;
constexpr int SIGNED = 1 << NX_CLASS_SIGNED;
constexpr int INTEGERS = SIGNED | 1 << NX_CLASS_UNSIGNED;
constexpr int FLOATS = 1 << NX_CLASS_FLOAT;
constexpr int COMPLEXES = 1 << NX_CLASS_COMPLEX;
constexpr int INEXACT = FLOATS | COMPLEXES;
constexpr int NUMBERS = INTEGERS | INEXACT;
constexpr int ORDERED = PREDS | INTEGERS | FLOATS;
constexpr int ELEMENTS = PREDS | NUMBERS;

/* Dimensions being inferred. The capacity is the maximum rank of two operands, plus one. */
struct dims {
    int64_t items[2 * HLO_MAX_RANK + 1];
    size_t count;
};

/* A bitmask of dimension numbers. */
typedef uint64_t dim_set;

/* A shape with its name for error messages: "operand 1", "the result". */
struct named_shape {
    const struct hlo_shape *shape;
    const char *noun;
    int64_t number; /* follows `noun`, unless negative */
};

static inline const struct hlo_shape *get_operand_shape(const struct verifier *v, size_t index)
{
    return v->instruction->operands[index]->shape;
}

static inline struct named_shape get_operand(const struct verifier *v, size_t index)
{
    return (struct named_shape){get_operand_shape(v, index), "operand", (int64_t)index};
}

static inline struct named_shape get_result(const struct verifier *v)
{
    return (struct named_shape){v->instruction->shape, "the result", -1};
}

/* The caller must have checked that the result is a tuple with element `index`. */
static inline struct named_shape get_result_element(const struct verifier *v, size_t index)
{
    return (struct named_shape){v->instruction->shape->elements[index], "result element",
                                (int64_t)index};
}

static inline void append_dimension(struct dims *dims, int64_t size)
{
    dims->items[dims->count++] = size;
}

static inline struct hlo_ints dims_to_ints(const struct dims *dims)
{
    return (struct hlo_ints){dims->items, dims->count};
}

static inline bool contains_dimension(dim_set set, size_t dimension)
{
    return (set >> dimension & 1) != 0;
}

struct dims shape_to_dims(const struct hlo_shape *shape);
/* Appends the sizes of the dimensions that are not in `omitted`. */
void append_other_dimensions(struct dims *dims, const struct hlo_shape *shape, dim_set omitted);
/* Returns the maximum offset along `dimension` for which a byte offset cannot overflow. */
int64_t get_max_offset(const struct hlo_shape *shape, size_t dimension);
/* Returns the real type of a complex `type`, and any other `type` unchanged. */
enum nx_type get_component_type(enum nx_type type);

/* Sets the error to "operand 1 is f32[2], expected " followed by `format`. Returns false. */
bool fail_unexpected_shape(struct verifier *v, struct named_shape actual, const char *format, ...)
    NX_PRINTF(3, 4);

[[nodiscard]] bool expect_shape(struct verifier *v, struct named_shape actual,
                                const struct hlo_shape *expected);
[[nodiscard]] bool expect_array(struct verifier *v, struct named_shape actual, enum nx_type type,
                                struct hlo_ints dims);
[[nodiscard]] bool expect_scalar(struct verifier *v, struct named_shape actual, enum nx_type type);
[[nodiscard]] bool expect_token(struct verifier *v, struct named_shape actual);
[[nodiscard]] bool expect_tuple(struct verifier *v, struct named_shape actual, size_t count);
/* Checks that `actual` is a tuple with element `index`. */
[[nodiscard]] bool expect_element(struct verifier *v, struct named_shape actual, int64_t index);
/* Checks that `actual` is an array whose element type is in one of `classes`. */
[[nodiscard]] bool expect_class(struct verifier *v, struct named_shape actual, unsigned classes);
[[nodiscard]] bool expect_rank(struct verifier *v, struct named_shape actual, size_t rank);
[[nodiscard]] bool expect_min_rank(struct verifier *v, struct named_shape actual, size_t rank);
/* Checks that the result has the shape of element `index` of operand 0. */
[[nodiscard]] bool expect_result_is_element(struct verifier *v, int64_t index);
/* Checks that the result has one array of `dims` with the type of each of the first `count`
 * operands. It is a tuple unless `count` is 1. */
[[nodiscard]] bool expect_results(struct verifier *v, size_t count, struct hlo_ints dims);
/* Checks that the `count` operands from `first` on have `dims`, ignoring their types. */
[[nodiscard]] bool expect_operand_dims(struct verifier *v, size_t first, size_t count,
                                       struct hlo_ints dims);

[[nodiscard]] bool expect_operand_count(struct verifier *v, size_t count);
[[nodiscard]] bool expect_min_operands(struct verifier *v, size_t count);

/* `name` is the attribute's name in HLO text. `min` and `max` are inclusive. */
[[nodiscard]] bool expect_range(struct verifier *v, const char *name, int64_t value, int64_t min,
                                int64_t max);
[[nodiscard]] bool expect_length(struct verifier *v, const char *name, struct hlo_ints list,
                                 size_t count);
[[nodiscard]] bool expect_ascending(struct verifier *v, const char *name, struct hlo_ints list);
/* Checks that `list` has distinct dimensions below `rank` and not in `*used`, and adds them to
 * it. */
[[nodiscard]] bool expect_dimensions(struct verifier *v, const char *name, struct hlo_ints list,
                                     size_t rank, dim_set *used);
/* Checks that the `dimensions` attribute has one element, and stores it in `dimension`. */
[[nodiscard]] bool expect_one_dimension(struct verifier *v, size_t rank, size_t *dimension);
/* Checks that a slice of `sizes` fits in operand 0. */
[[nodiscard]] bool expect_within_operand(struct verifier *v, const char *name,
                                         struct hlo_ints sizes);
/* Checks that `a_dimension` of `a` and `b_dimension` of `b` have the same size. */
[[nodiscard]] bool expect_same_size(struct verifier *v, struct named_shape a, int64_t a_dimension,
                                    struct named_shape b, int64_t b_dimension);

[[nodiscard]] bool expect_parameter_count(struct verifier *v, size_t callee, size_t count);
struct named_shape get_callee_parameter(const struct verifier *v, size_t callee, size_t number);
struct named_shape get_callee_result(const struct verifier *v, size_t callee);
/* Prefixes the error with the name of `callee`. Returns false. */
bool add_callee_context(struct verifier *v, size_t callee);
/* Checks that `callee` takes the `count` operands from `first` on, and returns `root`. */
[[nodiscard]] bool expect_call(struct verifier *v, size_t callee, size_t first, size_t count,
                               const struct hlo_shape *root);
/* Checks that `callee` reduces two sets of scalars, typed as the first `count` operands, to one. */
[[nodiscard]] bool expect_combiner(struct verifier *v, size_t callee, size_t count);
/* Checks that `callee` maps two scalars for each of the first `count` operands to a pred. */
[[nodiscard]] bool expect_comparator(struct verifier *v, size_t callee, size_t count);

/* Checks the window over `axes` of operand 0, and sets `positions` to the output size per axis. */
[[nodiscard]] bool expect_window(struct verifier *v, struct hlo_ints axes, struct dims *positions);
