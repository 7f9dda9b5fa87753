/* Formats the findings of a comparison as text. */
#include "compare/compare.h"

#include <math.h>

const char *compare_describe_instruction(struct nx_arena *arena,
                                         const struct hlo_instruction *instruction)
{
    const char *opcode = hlo_opcodes[instruction->opcode].name;
    if (instruction->opcode == HLO_CUSTOM_CALL)
        opcode = nx_format(
            arena, "%s %s", opcode,
            nx_make_printable(arena, hlo_get_string(instruction, HLO_ATTR_CUSTOM_CALL_TARGET)));
    return nx_format(arena, "%s [%s]", hlo_describe_instruction(arena, instruction), opcode);
}

const char *compare_describe_position(struct nx_arena *arena,
                                      const struct compare_position *position)
{
    struct nx_text text = nx_text_new(arena);
    for (size_t i = 0; i < position->loop_depth; i++)
        nx_text_printf(&text, "%s%zu", i == 0 ? " in iteration " : ".", position->iterations[i]);
    if (position->rank != RT_NO_RANK)
        nx_text_printf(&text, " on rank %zu", position->rank);
    return text.data;
}

const char *compare_describe_site(struct nx_arena *arena, const struct compare_site *site)
{
    return nx_format(arena, "%s%s", compare_describe_instruction(arena, site->instruction),
                     compare_describe_position(arena, &site->position));
}

const char *compare_describe_output(struct nx_arena *arena, const struct compare_output *output)
{
    const char *difference = nx_format_difference(arena, &output->difference);
    if (output->updated_input == COMPARE_NO_INPUT)
        return difference;
    bool is_update_wrong = output->update_error > output->allowed_update_error;
    return nx_format(arena, "%s; %s its update has a mean error of %.3g%% (%.3g%% allowed)",
                     difference,
                     is_update_wrong && !output->difference.mismatch_count ? "but" : "and",
                     100 * output->update_error, 100 * output->allowed_update_error);
}

static void append_range_errors(struct nx_text *text, const struct compare_report *report)
{
    const struct compare_range_error *range_error = &report->overflow;
    if (range_error->site.instruction) {
        nx_text_printf(text,
                       "\nfirst value to overflow: %s overflows %s%s\n  %zu of its %zu numbers are "
                       "beyond %g; the largest is %g",
                       compare_describe_instruction(text->arena, range_error->site.instruction),
                       range_error->format,
                       compare_describe_position(text->arena, &range_error->site.position),
                       range_error->count, range_error->total, range_error->limit,
                       range_error->peak);
        return;
    }
    range_error = &report->integer_loss;
    if (range_error->site.instruction)
        nx_text_printf(
            text,
            "\nfirst value to lose integer precision: %s\n  its magnitude is up to %.0f, and %s "
            "skips integers above %.0f: %zu of its %zu change",
            compare_describe_site(text->arena, &range_error->site), range_error->peak,
            range_error->format, range_error->limit, range_error->count, range_error->total);
}

static const char *format_error_alone(struct nx_arena *arena, double error_ratio)
{
    if (isnan(error_ratio))
        return "";
    return isinf(error_ratio) ? ": alone, it changes which results are NaN or infinite"
                              : nx_format(arena, ": alone, %.3g times the tolerance", error_ratio);
}

static void append_constants(struct nx_text *text, const struct compare_report *report,
                             size_t max_bytes)
{
    for (size_t i = 0; i < report->constants.count && text->size < max_bytes / 3; i++) {
        const struct compare_constant *constant = &report->constants.items[i];
        nx_text_printf(text, "\nthe constant %.7g rounds to %.7g in %s%s\n  it is an operand of %s",
                       constant->value, constant->rounded_value, constant->cast.format,
                       format_error_alone(text->arena, constant->cast.error_ratio),
                       compare_describe_site(text->arena, &constant->cast.site));
    }
}

void compare_explain_findings(struct nx_text *text, const struct compare_report *report,
                              size_t cast_count, size_t max_bytes)
{
    struct nx_arena *arena = text->arena;
    append_range_errors(text, report);
    if (report->first_mismatch.instruction) {
        nx_text_printf(text, "\nfirst instruction to leave the tolerance: %s",
                       compare_describe_site(arena, &report->first_mismatch));
        if (report->first_difference.mismatch_count > 0)
            nx_text_printf(text, "\n  %s", nx_format_difference(arena, &report->first_difference));
    }
    append_constants(text, report, max_bytes);
    if (report->casts.count > 0)
        nx_text_printf(text, "\ncasts that contribute most, of %zu:", cast_count);
    for (size_t i = 0; i < report->casts.count; i++) {
        const struct compare_cast *cast = &report->casts.items[i];
        const char *line = nx_format(arena, "\n  %s to %s%s",
                                     compare_describe_instruction(arena, cast->site.instruction),
                                     cast->format, format_error_alone(arena, cast->error_ratio));
        if (i > 0 && text->size + strlen(line) >= max_bytes)
            break;
        nx_text_add(text, line);
    }
}
