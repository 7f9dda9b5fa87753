/* compare --json. docs/compare.md lists the keys. */
#include "comparison.h"
#include "support/io/io_json.h"

#include <stdlib.h>

constexpr int REPORT_VERSION = 1;

static json_t *site_to_json(struct nx_arena *arena, const struct compare_site *site)
{
    const struct hlo_instruction *instruction = site->instruction;
    if (!instruction)
        return json_null();
    const struct compare_position *position = &site->position;
    json_t *iterations = json_array();
    for (size_t i = 0; i < position->loop_depth; i++)
        json_array_append_new(iterations, json_integer((json_int_t)position->iterations[i]));
    return json_pack(
        "{so ss so so so so sO? so so}", "instruction", nx_string_to_json(arena, instruction->name),
        "opcode", hlo_get_opcode_name(instruction), "op_type",
        nx_string_to_json(arena, instruction->origin->op_type), "op_name",
        nx_string_to_json(arena, instruction->origin->op_name), "source",
        nx_string_to_json(arena, instruction->origin->source), "scope",
        nx_string_to_json(arena, site->scope), "iteration",
        json_array_get(iterations, position->loop_depth - 1), "iterations", iterations, "rank",
        position->rank == RT_NO_RANK ? json_null() : json_integer((json_int_t)position->rank));
}

/* Returns `site` with the keys of `fields`, or null if there is no site. Releases `fields`. */
static json_t *extend_site(struct nx_arena *arena, const struct compare_site *site, json_t *fields)
{
    json_t *object = site_to_json(arena, site);
    json_object_update_new(object, fields);
    return object;
}

static json_t *rows_to_json(struct nx_arena *arena, const struct compare_report *report)
{
    json_t *list = json_array();
    for (size_t i = 0; i < report->rows.count; i++) {
        const struct compare_row *row = &report->rows.items[i];
        json_t *object = extend_site(arena, &row->site,
                                     json_pack("{sI so so}", "depth", (json_int_t)row->depth,
                                               "error", real_to_json(row->error), "uncast",
                                               stats_to_json(&row->reference)));
        json_object_update_new(object, stats_to_json(&row->cast));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *update_to_json(const struct comparison *comparison,
                              const struct compare_output *output)
{
    if (output->updated_input == COMPARE_NO_INPUT)
        return json_null();
    const char *input_name =
        comparison->session->signature.inputs.items[output->updated_input].name;
    return json_pack("{so so so}", "input",
                     nx_string_to_json(comparison->command->arena, input_name), "error",
                     real_to_json(output->update_error), "allowed_error",
                     real_to_json(output->allowed_update_error));
}

static json_t *outputs_to_json(const struct comparison *comparison,
                               const struct compare_output *outputs)
{
    json_t *list = json_array();
    for (size_t i = 0; i < comparison->session->signature.outputs.count; i++) {
        const struct nx_difference *difference = &outputs[i].difference;
        json_t *object = output_to_json(comparison->command->arena, &comparison->program, i,
                                        nullptr, &difference->actual, difference);
        json_object_set_new(json_object_get(object, "comparison"), "passed",
                            json_boolean(outputs[i].passed));
        json_object_set_new(object, "update", update_to_json(comparison, &outputs[i]));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *cast_to_json(struct nx_arena *arena, const struct compare_cast *cast)
{
    return extend_site(arena, &cast->site,
                       json_pack("{ss so sb}", "format", cast->format, "error_ratio",
                                 real_to_json(cast->error_ratio), "fails_alone",
                                 cast->error_ratio > 1));
}

static json_t *range_error_to_json(struct nx_arena *arena, const struct compare_range_error *range)
{
    return extend_site(arena, &range->site,
                       json_pack("{ss? sI sI so so}", "format", range->format, "count",
                                 (json_int_t)range->count, "total", (json_int_t)range->total,
                                 "peak", real_to_json(range->peak), "limit",
                                 real_to_json(range->limit)));
}

static json_t *findings_to_json(struct nx_arena *arena, const struct compare_report *report)
{
    json_t *casts = json_array(), *constants = json_array();
    for (size_t i = 0; i < report->casts.count; i++)
        json_array_append_new(casts, cast_to_json(arena, &report->casts.items[i]));
    for (size_t i = 0; i < report->constants.count; i++) {
        const struct compare_constant *constant = &report->constants.items[i];
        json_t *object = cast_to_json(arena, &constant->cast);
        /* The constant is an f32, whose further digits the user never wrote. */
        json_object_set_new(
            object, "value",
            real_to_json(strtod(nx_format(arena, "%.7g", constant->value), nullptr)));
        json_object_set_new(object, "rounded_value", real_to_json(constant->rounded_value));
        json_array_append_new(constants, object);
    }
    return json_pack(
        "{so so so so so so}", "first_non_finite",
        extend_site(
            arena, get_first_non_finite(report),
            json_pack("{ss}", "run", report->cast_non_finite.instruction ? "cast" : "uncast")),
        "first_mismatch", site_to_json(arena, &report->first_mismatch), "casts", casts, "constants",
        constants, "overflow", range_error_to_json(arena, &report->overflow), "integer_loss",
        range_error_to_json(arena, &report->integer_loss));
}

static json_t *device_to_json(const struct comparison *comparison)
{
    static const char *const results[] = {[COMPARE_DEVICE_MATCHES_UNCAST] = "matches-uncast",
                                          [COMPARE_DEVICE_MATCHES_CAST] = "matches-cast",
                                          [COMPARE_DEVICE_SIMILAR_ERROR] = "similar-error",
                                          [COMPARE_DEVICE_UNEXPLAINED] = "unexplained"};
    if (!comparison->expected)
        return json_null();
    const struct compare_device *device = &comparison->device;
    bool is_explained = device->result != COMPARE_DEVICE_UNEXPLAINED;
    return json_pack("{ss sb ss ss? so so}", "result", results[device->result], "explained",
                     is_explained, "nearer_to", device->is_nearer_to_cast ? "cast" : "uncast",
                     "other_flags", device->other_flags, "shrink_command",
                     nx_string_to_json(comparison->command->arena,
                                       is_explained ? nullptr : format_shrink_command(comparison)),
                     "outputs", outputs_to_json(comparison, device->versus_reference));
}

static json_t *suggestion_to_json(const struct comparison *comparison)
{
    if (!comparison->has_suggestion)
        return json_null();
    return json_pack(
        "{sb so so}", "verified", comparison->suggestion.is_verified, "flags",
        nx_string_to_json(comparison->command->arena, format_suggested_flags(comparison)),
        "cast_flop_share", real_to_json(comparison->suggestion.cast_flop_share));
}

static json_t *dumps_to_json(const struct comparison *comparison)
{
    struct nx_arena *arena = comparison->command->arena;
    json_t *list = json_array();
    for (size_t i = 0; i < comparison->dumps.count; i++) {
        const struct dumped_value *dump = &comparison->dumps.items[i];
        json_array_append_new(
            list, extend_site(arena, &dump->site,
                              json_pack("{ss so}", "run", dump->is_cast ? "cast" : "uncast", "file",
                                        nx_string_to_json(arena, dump->path))));
    }
    return list;
}

json_t *comparison_to_json(const struct comparison *comparison)
{
    struct nx_arena *arena = comparison->command->arena;
    const struct compare_session *session = comparison->session;
    const struct nx_string_list *patterns = &comparison->suggestion.patterns;
    json_t *report = json_pack(
        "{si sb so sI so so sI sI so so so sb}", "version", REPORT_VERSION, "passed",
        comparison->passed, "model", nx_string_to_json(arena, comparison->program.name), "ranks",
        (json_int_t)session->rank_count, "rtol", real_to_json(session->options.tolerance.relative),
        "atol", real_to_json(session->options.tolerance.absolute), "cast_count",
        (json_int_t)session->cast_count, "executions", (json_int_t)session->execution_count,
        "inputs", inputs_to_json(arena, &comparison->program, &comparison->inputs), "outputs",
        outputs_to_json(comparison, session->report.outputs), "scopes",
        rows_to_json(arena, &session->report), "scopes_truncated",
        session->report.has_omitted_rows);
    json_object_update_new(report, findings_to_json(arena, &session->report));
    json_object_update_new(
        report, json_pack("{so so so so}", "device", device_to_json(comparison), "keep_f32",
                          nx_strings_to_json(arena, patterns->items, patterns->count), "suggestion",
                          suggestion_to_json(comparison), "dumps", dumps_to_json(comparison)));
    json_object_set_new(report, "summary", nx_string_to_json(arena, format_summary(comparison)));
    return report;
}
