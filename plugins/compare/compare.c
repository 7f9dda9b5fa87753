/* `nxcc compare`: runs a model uncast and cast, and locates the cause of a difference. */
#include "comparison.h"
#include "engine/stages.h"
#include "support/compile_options.h"
#include "support/io/expect.h"
#include "support/model.h"
#include "support/page/page.h"
#include "support/print.h"

static void begin_job(struct command *command, const char *name)
{
    command->host->activity(command->host, NXCC_ACTIVITY_JOB, name, nullptr);
}

static struct nx_string_list get_dump_patterns(const struct command *command)
{
    const struct nxcc_value *value = command_get_value(command, "dump");
    struct nx_string_list patterns = {};
    for (size_t i = 0; i < value->count; i++)
        NX_PUSH(command->arena, &patterns, value->words[i]);
    return patterns;
}

[[nodiscard]] static bool check_usage(struct command *command,
                                      const struct compile_options *request, struct nx_error *error)
{
    if (command->arguments->positional_count == 0)
        return command_fail_usage(command, error,
                                  "expected a model to compare, but was given no file");
    if (command_get_value(command, "dump")->count > 0 &&
        !command_get_value(command, "output")->text)
        return command_fail_usage(command, error, "--dump requires a directory: add -o DIR");
    if (request->flags.images.count > 0)
        return command_fail_usage(command, error,
                                  "--images is a flag of compile; list the inputs after the model");
    return check_input_flags(command, error);
}

static void declare_paths(struct command *command)
{
    const char *expect = command_get_value(command, "expect")->text;
    command_declare_model_input(command, command->arguments->positionals[0]);
    declare_input_paths(command, get_positional_inputs(command));
    if (expect)
        command_declare_input(command, expect);
    if (command_get_value(command, "dump")->count > 0)
        command->host->declare_output(command->host, command_get_value(command, "output")->text);
}

static uint64_t sum_bytes(const struct hlo_io_specs *specs)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < specs->count; i++)
        bytes += hlo_get_shape_bytes(specs->items[i].shape);
    return bytes;
}

[[nodiscard]] static bool load_model(struct comparison *comparison, struct nx_error *error)
{
    struct command *command = comparison->command;
    const struct compile_options *request = comparison->request;
    const char *path = command->arguments->positionals[0];
    begin_job(command, "Read");
    struct hlo_module *module = import_load_module(command->arena, path, &command->activity, error);
    if (!module || !engine_admit_module(module, request, &command->activity, error))
        return false;
    struct compare_options options = {
        .settings = engine_get_compiler_options(request, &command->activity).passes,
        .reference_level = request->optimization_level,
        .thread_count = request->max_threads,
        .tolerance = {request->flags.rtol, request->flags.atol}};
    struct compare_session *session = compare_session_new(command->arena, module, &options, error);
    if (!session) {
        import_add_error_context(command->arena, path, error);
        return false;
    }
    comparison->session = session;
    struct hlo_signature signature = hlo_get_signature(command->arena, session->reference);
    comparison->program =
        (struct engine_program){.name = nx_make_printable(command->arena, path),
                                .module = session->reference,
                                .signature = signature,
                                .rank_count = session->rank_count,
                                /* Both runs keep their outputs. */
                                .memory = {.input_bytes = sum_bytes(&signature.inputs),
                                           .output_bytes = 2 * sum_bytes(&signature.outputs)}};
    return compare_check_dump_patterns(session, get_dump_patterns(command), error);
}

[[nodiscard]] static bool bind_inputs(struct comparison *comparison, struct nx_error *error)
{
    struct command *command = comparison->command;
    const struct engine_program *program = &comparison->program;
    const char *expect = command_get_value(command, "expect")->text;
    begin_job(command, "Inputs");
    if (!inputs_read(command, program, get_positional_inputs(command), &comparison->inputs,
                     error) ||
        !save_generated_inputs(command, program, &comparison->inputs, error))
        return false;
    comparison->session->inputs = comparison->inputs.data;
    comparison->expected =
        expect ? read_expected_outputs(command, program, expect, error) : nullptr;
    return !expect || comparison->expected;
}

[[nodiscard]] static bool analyze_model(struct comparison *comparison, struct nx_error *error)
{
    struct command *command = comparison->command;
    struct compare_session *session = comparison->session;
    struct nx_string_list dump_patterns = get_dump_patterns(command);
    begin_job(command, "Dump");
    if (dump_patterns.count > 0 && !dump_values(comparison, dump_patterns, error))
        return false;
    begin_job(command, "Compare");
    if (!compare_run_by_scope(session, error) ||
        (comparison->expected &&
         !compare_check_device(session, comparison->expected, &comparison->device, error)))
        return false;
    begin_job(command, "Locate");
    if (!compare_locate_faults(session, error))
        return false;
    comparison->has_suggestion =
        command_get_value(command, "suggest")->integer && !session->report.passed;
    begin_job(command, "Suggest");
    if (comparison->has_suggestion &&
        !compare_suggest_patterns(session, &comparison->suggestion, error))
        return false;
    begin_job(command, nullptr);
    return true;
}

static bool is_device_accepted(const struct compare_device *device)
{
    return device->result == COMPARE_DEVICE_MATCHES_UNCAST ||
           (device->result == COMPARE_DEVICE_MATCHES_CAST && !device->other_flags);
}

[[nodiscard]] static bool print_comparison(const struct comparison *comparison, const char *format,
                                           struct nx_error *error)
{
    struct nx_arena *arena = comparison->command->arena;
    if (strcmp(format, "text") == 0)
        return print_text(comparison, error);
    json_t *report = comparison_to_json(comparison);
    if (strcmp(format, "json") == 0)
        return print_json_report(report, error);
    return print_document(render_page(arena, "comparison", nx_json_own(arena, report)), error);
}

[[nodiscard]] static bool run_compare(struct command *command, struct nx_error *error)
{
    struct compile_options *request = command_parse_compile_options(command, get_command_info());
    struct comparison comparison = {.command = command, .request = request};
    const char *format = command_read_format(command, error);
    if (!format || !check_usage(command, request, error))
        return false;
    if (!command_resolve_compile_options(
            command, request, (struct compile_options_context){.purpose = OPTIONS_FOR_COMPARE}))
        return true;
    declare_paths(command);
    if (!load_model(&comparison, error) || !bind_inputs(&comparison, error) ||
        !analyze_model(&comparison, error))
        return false;

    const struct compare_report *report = &comparison.session->report;
    for (size_t i = 0; i < comparison.session->signature.outputs.count; i++)
        comparison.unverified_count +=
            comparison.inputs.random_count > 0 && nx_has_only_nans(&report->outputs[i].difference);
    comparison.passed = report->passed && comparison.unverified_count == 0 &&
                        (!comparison.expected || is_device_accepted(&comparison.device));
    if (!comparison.passed)
        command->status = NXCC_EXIT_FAILURE;
    return print_comparison(&comparison, format, error);
}

const char *get_command_name(void)
{
    return "compare";
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, run_compare);
}
