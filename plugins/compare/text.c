/* The report of `compare`, as text. */
#include "comparison.h"
#include "support/print.h"

#include <math.h>
#include <stdio.h>

constexpr size_t MAX_PRINTED_OUTPUTS = 12;

static void append_output(struct nx_text *text, const struct comparison *comparison, size_t index,
                          const struct compare_output *output)
{
    const struct hlo_io_specs *specs = &comparison->program.signature.outputs;
    const struct hlo_io_spec *spec = &specs->items[index % specs->count];
    nx_text_printf(text, "%s%s %s: %s\n",
                   format_rank_prefix(text->arena, &comparison->program, index / specs->count),
                   format_io_spec_title(text->arena, spec),
                   hlo_shape_to_text(text->arena, spec->shape),
                   compare_describe_output(text->arena, output));
}

/* Lists all of a few outputs, or the first failing ones of many. */
static void append_outputs(struct nx_text *text, const struct comparison *comparison,
                           const struct compare_output *outputs)
{
    size_t count = comparison->session->signature.outputs.count, printed = 0, failed = 0;
    bool prints_all =
        count <= MAX_PRINTED_OUTPUTS || command_get_value(comparison->command, "all")->integer;
    for (size_t i = 0; i < count; i++) {
        failed += !outputs[i].passed;
        if (prints_all || (!outputs[i].passed && printed++ < MAX_PRINTED_OUTPUTS))
            append_output(text, comparison, i, &outputs[i]);
    }
    if (!prints_all)
        nx_text_printf(text, "(%zu of %zu outputs are outside tolerance; --all prints every one)\n",
                       failed, count);
}

static void append_non_finite(struct nx_text *text, const char *run,
                              const struct compare_site *site)
{
    if (site->instruction)
        nx_text_printf(text, "\nfirst NaN or infinity that reaches an output of the %s run: %s%s",
                       run, site->instruction->opcode == HLO_PARAMETER ? "the input " : "",
                       compare_describe_site(text->arena, site));
}

static void append_argument(struct nx_text *text, const char *argument)
{
    nx_text_add(text, " ");
    nx_text_add_shell_quoted(text, argument);
}

const char *format_shrink_command(const struct comparison *comparison)
{
    static const char *const input_flags[] = {"input", "input-dir", "random-inputs"};
    const struct compile_options *request = comparison->request;
    struct nx_text inputs = nx_text_new(request->arena), flags = nx_text_new(request->arena);
    for (size_t i = 0; i < request->uses.count; i++) {
        const struct compile_flag_use *use = &request->uses.items[i];
        bool is_input = use->positional;
        for (size_t k = 0; use->name && k < NX_COUNT(input_flags); k++)
            is_input |= strcmp(use->name, input_flags[k]) == 0;
        bool affects_values =
            use->traits & (COMPILE_FLAG_AFFECTS_CHECK | COMPILE_FLAG_AFFECTS_LOWERING);
        for (size_t k = 0; (is_input || affects_values) && k < use->arguments.count; k++)
            append_argument(is_input ? &inputs : &flags, use->arguments.items[k]);
    }
    return nx_format(request->arena, "nxcc shrink --mismatch%s -o small.pb --%s", inputs.data,
                     flags.data);
}

static void append_device(struct nx_text *text, const struct comparison *comparison)
{
    const struct compare_device *device = &comparison->device;
    const char *cast = device->other_flags ? device->other_flags : "the given precision flags";
    nx_text_add(text, "\nthe device's outputs, against the uncast run:\n");
    append_outputs(text, comparison, device->versus_reference);
    if (comparison->session->cast_count > 0)
        nx_text_printf(text, "they are nearer to the %s run\n",
                       device->is_nearer_to_cast ? "cast" : "uncast");
    switch (device->result) {
    case COMPARE_DEVICE_MATCHES_UNCAST:
        nx_text_add(text, "they match the uncast run\n");
        break;
    case COMPARE_DEVICE_MATCHES_CAST:
        nx_text_printf(text, "the casts explain the difference: it matches a run with %s\n", cast);
        break;
    case COMPARE_DEVICE_SIMILAR_ERROR:
        nx_text_printf(text,
                       "the casts can explain the difference: a run with %s has an error of "
                       "the same size\n",
                       cast);
        break;
    case COMPARE_DEVICE_UNEXPLAINED:
        nx_text_printf(text,
                       "no cast explains the difference. To find the first instruction that "
                       "the device gets wrong, run this on it:\n  %s\n",
                       format_shrink_command(comparison));
    }
}

const char *format_suggested_flags(const struct comparison *comparison)
{
    struct nx_string_list arguments = {};
    for (size_t i = 0; i < comparison->suggestion.patterns.count; i++) {
        NX_PUSH(comparison->command->arena, &arguments, "--keep-f32");
        NX_PUSH(comparison->command->arena, &arguments, comparison->suggestion.patterns.items[i]);
    }
    return nx_format_shell_command(comparison->command->arena, arguments);
}

static void append_suggestion(struct nx_text *text, const struct comparison *comparison)
{
    const struct compare_suggestion *suggestion = &comparison->suggestion;
    if (!suggestion->is_verified) {
        nx_text_add(text, "\nno --keep-f32 pattern brings the outputs within tolerance\n");
        return;
    }
    nx_text_printf(text, "\nverified: the outputs are within tolerance with\n  %s\n",
                   nx_make_printable(text->arena, format_suggested_flags(comparison)));
    if (!isnan(suggestion->cast_flop_share))
        nx_text_printf(text, "%.1f%% of the matmul FLOPs stay cast\n",
                       100 * suggestion->cast_flop_share);
    nx_text_add(text,
                "in JAX, put that code under\n"
                "  with jax.experimental.xla_metadata.set_xla_metadata(auto_cast=\"none\"):\n");
}

static void append_result(struct nx_text *text, const struct comparison *comparison)
{
    const struct compare_session *session = comparison->session;
    const char *inputs = comparison->inputs.random_count > 0 ? " on random inputs" : "";
    if (!session->report.passed)
        nx_text_printf(text,
                       "mismatch%s: the cast run differs from the uncast run by more than "
                       "--rtol %g and --atol %g%s\n",
                       inputs, session->options.tolerance.relative,
                       session->options.tolerance.absolute,
                       comparison->has_suggestion ? "" : "; --suggest finds what to keep in f32");
    else if (comparison->unverified_count > 0)
        nx_text_printf(text,
                       "cannot verify %zu of %zu outputs: on random inputs, both runs have only "
                       "NaN; give real values with --input KEY=FILE\n",
                       comparison->unverified_count, session->signature.outputs.count);
    else if (!comparison->passed)
        nx_text_add(text, "mismatch: the device's outputs differ from both runs\n");
    else
        nx_text_printf(text, "passed%s%s\n", inputs,
                       session->cast_count == 0 ? "; the flags cast nothing (see --auto-cast)"
                                                : "");
}

const char *format_summary(const struct comparison *comparison)
{
    const struct compare_report *report = &comparison->session->report;
    struct nx_text text = nx_text_new(comparison->command->arena);
    append_outputs(&text, comparison, report->outputs);
    size_t size_before_findings = text.size;
    append_non_finite(&text, "uncast", &report->reference_non_finite);
    append_non_finite(&text, "cast", &report->cast_non_finite);
    compare_explain_findings(&text, report, comparison->session->cast_count, SIZE_MAX);
    nx_text_add(&text, text.size > size_before_findings ? "\n" : "");
    if (comparison->expected)
        append_device(&text, comparison);
    if (comparison->has_suggestion)
        append_suggestion(&text, comparison);
    if (comparison->dumps.count > 0)
        nx_text_printf(
            &text, "\nwrote %zu values to the subdirectories uncast and cast of %s\n",
            comparison->dumps.count,
            nx_make_printable(text.arena, command_get_value(comparison->command, "output")->text));
    nx_text_add(&text, "\n");
    append_result(&text, comparison);
    return text.data;
}

bool print_text(const struct comparison *comparison, struct nx_error *error)
{
    struct nx_text table = nx_text_new(comparison->command->arena);
    append_table(&table, comparison);
    printf("%s%s", table.data, format_summary(comparison));
    return flush_standard_output(error);
}
