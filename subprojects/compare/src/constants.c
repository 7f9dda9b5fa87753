/* Finds the constants that a cast alters enough to matter. */
#include "findings.h"
#include "variant.h"

#include <math.h>

constexpr size_t MAX_REPORTED_CONSTANTS = 10;

static bool is_rounded_constant(const struct compare_value *reader,
                                const struct compare_producer *producer)
{
    const struct hlo_instruction *instruction = producer->value->instruction;
    return reader->is_cast && producer->is_direct && instruction->opcode == HLO_CONSTANT &&
           nx_is_float(instruction->shape->type) && instruction->shape->type != NX_F64;
}

/* Describes the element of `constant` with the largest relative change, and writes all rounded
 * elements to `rounded_data` unless that is null. `value` equals `rounded_value` if none changes.
 */
static struct compare_constant round_constant(const struct compare_value *reader,
                                              const struct hlo_instruction *constant,
                                              void *rounded_data)
{
    struct compare_constant result = {
        .cast = {compare_make_site(reader, nullptr), opt_get_format_name(reader->format), NAN}};
    double largest_change = 0;
    for (size_t i = 0, count = hlo_count_elements(constant->shape); i < count; i++) {
        double value = nx_get_double(constant->shape->type, constant->literal[0], i);
        double rounded = nx_round_to(opt_get_rounding(reader->format), value);
        if (rounded_data)
            nx_set_double(constant->shape->type, rounded_data, i, rounded);
        if (fabs(rounded / value - 1) > largest_change) {
            largest_change = fabs(rounded / value - 1);
            result.value = value;
            result.rounded_value = rounded;
        }
    }
    return result;
}

bool compare_reads_altered_constant(const struct compare_value *value)
{
    for (size_t i = 0; i < value->producers.count; i++) {
        const struct compare_producer *producer = &value->producers.items[i];
        if (is_rounded_constant(value, producer) &&
            round_constant(value, producer->value->instruction, nullptr).value != 0)
            return true;
    }
    return false;
}

/* A model repeats a constant for each layer or parameter, so each number is listed once. */
static bool should_list(const struct compare_report *report,
                        const struct compare_constant *constant)
{
    for (size_t i = 0; i < report->constants.count; i++)
        if (report->constants.items[i].value == constant->value)
            return false;
    return constant->value != constant->rounded_value &&
           report->constants.count < MAX_REPORTED_CONSTANTS;
}

bool compare_measure_constants(struct compare_session *session, const struct compare_value *cast,
                               struct nx_error *error)
{
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < cast->producers.count; i++) {
        const struct compare_producer *producer = &cast->producers.items[i];
        if (!is_rounded_constant(cast, producer))
            continue;
        struct nx_arena *scratch = nx_arena_new(session->arena);
        const struct hlo_instruction *instruction = producer->value->instruction;
        void *rounded_data = nx_alloc(scratch, 1, hlo_get_shape_bytes(instruction->shape));
        struct compare_constant constant = round_constant(cast, instruction, rounded_data);
        struct compare_variant variant = compare_make_reference_variant(session, "one constant");
        variant.constant = producer->value;
        variant.constant_data = rounded_data;
        if (should_list(&session->report, &constant))
            succeeded =
                compare_measure_variant(session, &variant, &constant.cast.error_ratio, error);
        if (constant.cast.error_ratio > 1)
            NX_PUSH(session->arena, &session->report.constants, constant);
        nx_arena_free(scratch);
    }
    return succeeded;
}

void compare_list_degenerate_constants(struct compare_session *session)
{
    for (size_t v = 0; v < session->graph->value_count; v++) {
        const struct compare_value *value = &session->graph->values[v];
        for (size_t i = 0; i < value->producers.count; i++) {
            const struct compare_producer *producer = &value->producers.items[i];
            const struct hlo_instruction *instruction = producer->value->instruction;
            if (!is_rounded_constant(value, producer) ||
                hlo_count_elements(instruction->shape) != 1)
                continue;
            struct compare_constant constant = round_constant(value, instruction, nullptr);
            if ((constant.rounded_value == 0 || fabs(constant.rounded_value) == 1) &&
                should_list(&session->report, &constant))
                NX_PUSH(session->arena, &session->report.constants, constant);
        }
    }
}
