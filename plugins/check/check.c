/* `nxcc check`: reports every construct in the models that a target would reject, and their
 * estimated cost. */
#include "base/json.h"
#include "import/read.h"
#include "policy.h"
#include "support/annotations.h"
#include "support/compile_options.h"
#include "support/model.h"
#include "support/print.h"

static void analyze_model(struct command *command, const char *path, int64_t ranks,
                          struct report *report)
{
    struct nxcc_host *host = command->host;
    struct nx_error error = {0};
    host->activity(host, NXCC_ACTIVITY_JOB, "Read", nullptr);
    struct hlo_module *module = read_model_path(report->arena, path, &error);
    if (module && report_analyze_module(command, report, module, ranks, &error))
        return;
    host->error(host, error.code, error.message, error.hint[0] ? error.hint : nullptr);
    report->read_error = nx_strdup(report->arena, error.message);
}

/* Prints the report of the model at `path`, or appends it to `results` if that is not NULL. Returns
 * whether the model passes. Frees the model, so peak memory is that of the largest one. */
static bool check_model(struct command *command, const struct policy *policy, const char *path,
                        bool list_all, json_t *results)
{
    const struct compile_options *request = policy->request;
    struct report report = report_create(nx_arena_new(command->arena), request, path);
    report.list_all = list_all;
    report.has_multiple_models = request->positionals.count > 1;
    report.memory_budget = policy->memory_budget;
    analyze_model(command, path, request->flags.ranks, &report);
    policy_apply(policy, &report);
    command->host->activity(command->host, NXCC_ACTIVITY_JOB, nullptr, nullptr);
    if (results)
        json_array_append_new(results, report_to_json(&report));
    else
        report_print(&report);
    fflush(stdout); /* the next model's error goes to stderr */
    bool passes = report_is_passing(&report);
    nx_arena_free(report.arena);
    return passes;
}

[[nodiscard]] static bool print_annotations(struct nx_arena *arena, const char *format,
                                            struct nx_string_list models, const json_t *results,
                                            struct nx_error *error)
{
    struct annotations annotations = {};
    for (size_t i = 0; i < models.count; i++)
        collect_annotations(arena, json_array_get(results, i), models.items[i], &annotations);
    return print_document(strcmp(format, "sarif") == 0
                              ? format_sarif_log(arena, annotations)
                              : format_github_annotations(arena, annotations),
                          error);
}

[[nodiscard]] static bool run_check(struct command *command, struct nx_error *error)
{
    struct compile_options *request = command_parse_compile_options(command, get_command_info());
    if (!command_resolve_compile_options(
            command, request, (struct compile_options_context){.purpose = OPTIONS_FOR_CHECK}))
        return true;
    struct nx_string_list models = request->positionals;
    struct policy policy;
    if (models.count == 0)
        return command_fail_usage(command, error, "expected at least one model");
    for (size_t i = 0; i < models.count; i++)
        command_declare_model_input(command, models.items[i]);
    const char *format = command_read_format(command, error);
    if (!format || !policy_read(command, request, &policy, error))
        return false;

    bool is_text = strcmp(format, "text") == 0;
    bool is_annotations = !is_text && strcmp(format, "json") != 0;
    bool list_all = is_annotations || command_get_value(command, "all")->integer;
    json_t *results = is_text ? nullptr : nx_json_own(command->arena, json_array());
    size_t failed_count = 0;
    for (size_t i = 0; i < models.count; i++)
        failed_count += !check_model(command, &policy, models.items[i], list_all, results);
    if (failed_count > 0)
        command->status = NXCC_EXIT_FAILURE;
    if (is_annotations)
        return print_annotations(command->arena, format, models, results, error);
    if (results)
        return print_json_report(report_combine_json(results, failed_count == 0), error);
    if (models.count > 1)
        printf("%zu of %zu models pass\n", models.count - failed_count, models.count);
    return flush_standard_output(error);
}

const char *get_command_name(void)
{
    return "check";
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, run_check);
}
