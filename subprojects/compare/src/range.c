/* Finds the first value that the format of one cast cannot represent: an overflow, or distinct
 * integers, such as position ids, that round to the same value. */
#include "findings.h"
#include "variant.h"

#include <math.h>

struct monitor {
    struct compare_session *session;
    enum opt_cast_format format;
};

/* Returns the instruction that computed `value`, skipping data movement, since users identify a
 * value by that instruction. */
static const struct hlo_instruction *skip_movement(const struct hlo_instruction *value)
{
    while (hlo_get_category(value) == HLO_CATEGORY_REINDEX && value->opcode != HLO_SLICE)
        value = value->operands[0];
    return value;
}

static void inspect_value(void *context, const struct compare_value *value,
                          const struct compare_position *position, const void *data)
{
    struct monitor *monitor = context;
    struct compare_report *report = &monitor->session->report;
    if (report->overflow.site.instruction)
        return;
    struct nx_rounding rounding = opt_get_rounding(monitor->format);
    const struct hlo_shape *shape = value->instruction->shape;
    struct compare_range_error range_error = {.site = compare_make_site(value, position),
                                              .format = opt_get_format_name(monitor->format),
                                              .total = hlo_count_elements(shape)};
    rounding.saturate = true;
    double limit = nx_round_to(rounding, INFINITY);
    rounding.saturate = false;
    size_t overflow_count = 0, changed_count = 0;
    bool has_only_integers = true;
    for (size_t i = 0; i < range_error.total; i++) {
        double number = fabs(nx_get_number(shape->type, data, i));
        if (!isfinite(number))
            continue;
        has_only_integers &= number == floor(number);
        overflow_count += number > limit && isinf(nx_round_to(rounding, number));
        changed_count += has_only_integers && nx_round_to(rounding, number) != number;
        range_error.peak = fmax(range_error.peak, number);
    }
    if (overflow_count > 0) {
        range_error.count = overflow_count;
        range_error.limit = limit;
        report->overflow = range_error;
    } else if (has_only_integers && changed_count > 0 && range_error.peak < 0x1p24 &&
               !report->integer_loss.site.instruction) {
        /* From 2^24 on every f32 is an integer, so a larger `peak` does not indicate integer
         * data. */
        range_error.count = changed_count;
        range_error.limit = ldexp(2, rounding.mantissa_bits);
        report->integer_loss = range_error;
    }
}

static void select_value(const struct compare_graph *graph,
                         const struct hlo_instruction *instruction, bool *is_probed)
{
    const struct compare_value *value = compare_find_value(graph, skip_movement(instruction));
    is_probed[value->index] = value->is_observable && nx_is_float(instruction->shape->type);
}

bool compare_find_range_errors(struct compare_session *session, const struct compare_value *cast,
                               struct nx_error *error)
{
    const struct hlo_instruction *instruction = cast->instruction;
    bool *is_probed = NX_NEW(session->arena, bool, session->graph->value_count);
    for (size_t k = 0; k < instruction->operand_count; k++)
        select_value(session->graph, instruction->operands[k], is_probed);
    if (session->options.settings.precision.scope == OPT_CAST_ALL)
        select_value(session->graph, instruction, is_probed);
    struct compare_variant variant = compare_make_reference_variant(session, "value ranges");
    variant.probes = &(struct compare_probes){is_probed, inspect_value,
                                              &(struct monitor){session, cast->format}};
    return compare_execute_variant(session, &variant, session->cast_outputs, error);
}
