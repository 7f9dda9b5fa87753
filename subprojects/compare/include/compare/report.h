/* The results of a comparison of a model's cast run with its reference, the uncast run. */
#pragma once

#include "base/string_list.h"
#include "hlo/ir.h"
#include "tensor/compare.h"

constexpr size_t COMPARE_MAX_LOOP_DEPTH = 4;
constexpr size_t COMPARE_NO_INPUT = SIZE_MAX;

/* Identifies one execution of an instruction. It has no padding, so it can be a map key. */
struct compare_position {
    size_t rank; /* RT_NO_RANK if the model, or this part of it, has one rank */
    size_t loop_depth;
    size_t iterations[COMPARE_MAX_LOOP_DEPTH]; /* from 0; the outermost loop first */
};

struct compare_site {
    const struct hlo_instruction *instruction; /* null if there is no such site */
    const char *scope;                         /* null if the instruction has none */
    struct compare_position position;
};

struct compare_output {
    struct nx_difference difference;
    /* If the output is an input plus a small change: that input's index in the signature, and the
     * mean absolute error of the change with its limit, as fractions of the mean change. */
    size_t updated_input;
    double update_error, allowed_update_error;
    double error_ratio; /* the larger of both errors, as a multiple of its tolerance */
    bool passed;
};

/* The output of one scope, in one iteration and on one rank. */
struct compare_row {
    struct compare_site site; /* `site.scope` is the row's scope */
    size_t depth;             /* the number of enclosing scopes */
    double error; /* relative, in Euclidean norms, over the finite samples; NaN if there are none */
    struct nx_tensor_stats cast, reference;
};

/* A value that the format of a cast cannot represent. */
struct compare_range_error {
    struct compare_site site;
    const char *format;
    size_t count, total; /* unrepresentable numbers, and all numbers */
    double peak, limit;  /* the largest magnitude in the value, and the format's limit */
};

struct compare_cast {
    struct compare_site site;
    const char *format; /* such as "bf16" */
    /* With only this cast applied, the largest output error as a multiple of the tolerance. */
    double error_ratio;
};

struct compare_constant {
    struct compare_cast cast;    /* its reader; `error_ratio` is for the constant alone, or NaN */
    double value, rounded_value; /* of the element with the largest relative change */
};

enum compare_device_result {
    COMPARE_DEVICE_MATCHES_UNCAST,
    COMPARE_DEVICE_MATCHES_CAST,
    COMPARE_DEVICE_SIMILAR_ERROR, /* a cast causes an error of the same size */
    COMPARE_DEVICE_UNEXPLAINED,
};

struct compare_device {
    enum compare_device_result result;
    const char *other_flags; /* the flags of the cast in `result`, unless they are the user's */
    bool is_nearer_to_cast;
    struct compare_output *versus_reference, *versus_cast; /* indexed by output */
};

struct compare_suggestion {
    bool is_verified; /* false if no set of patterns brings the outputs within tolerance */
    struct nx_string_list patterns;
    double cast_flop_share; /* of all matmul FLOPs; NaN if the model has no matmul */
};

struct compare_report {
    bool passed;
    struct compare_output *outputs; /* indexed like the session's signature */

    NX_LIST(struct compare_row) rows; /* in execution order */
    bool has_omitted_rows;            /* late iterations exceeded the memory limit */

    /* The origin of a NaN or infinity in the outputs of the reference, and that of one that only
     * the cast run has. */
    struct compare_site reference_non_finite, cast_non_finite;
    NX_LIST(struct compare_constant) constants;

    /* The remaining fields are set only on a mismatch. */
    struct compare_site first_mismatch;
    struct nx_difference first_difference; /* over a sample, if the value is large */
    NX_LIST(struct compare_cast) casts;    /* the likeliest cause, then by descending error */
    struct compare_range_error overflow, integer_loss; /* at `casts[0]` */
};

/* Returns hlo_describe_instruction() of `instruction`, followed by its opcode. */
const char *compare_describe_instruction(struct nx_arena *arena,
                                         const struct hlo_instruction *instruction);
/* Returns text such as " in iteration 2 on rank 1", or "". */
const char *compare_describe_position(struct nx_arena *arena,
                                      const struct compare_position *position);
const char *compare_describe_site(struct nx_arena *arena, const struct compare_site *site);
/* Returns nx_format_difference() of `output`, and the result for its update if it has one. */
const char *compare_describe_output(struct nx_arena *arena, const struct compare_output *output);
/* Appends the findings about casts to `text`, each after a newline. Omits the casts with the
 * smallest errors to keep `text` within `max_bytes`. `cast_count` is the model's total. */
void compare_explain_findings(struct nx_text *text, const struct compare_report *report,
                              size_t cast_count, size_t max_bytes);
