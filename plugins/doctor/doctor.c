/* `nxcc doctor`: checks an installation, so that errors appear before a long compile. */
#include "doctor.h"

#include "base/json.h"
#include "support/print.h"

#include <stdio.h>

constexpr int REPORT_VERSION = 1;
constexpr int MAX_CAPTURED_BYTES = 16 << 20;
constexpr int SUBPROCESS_TIMEOUT_SECONDS = 120;

static const struct nxcc_flag flags[] = {
    {.name = "vendor-cc",
     .type = NXCC_FLAG_PATH,
     .value_name = "PROGRAM",
     .environment = "NXCC_VENDOR_CC",
     .help = "AWS's compiler. Without it: the first neuronx-cc on PATH that is not nxcc."},
    {.name = "json", .type = NXCC_FLAG_BOOL, .help = "Print the findings as JSON."},
};

static const struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Check this installation, and suggest fixes",
    .flags = NXCC_FLAGS(flags),
    .usage = "[flags]",
    .description = "Looks at AWS's compiler and whether nxcc is in front of it, the plugins, the "
                   "host back end's kernels, memory and the cache. Exits with 70 if any has a "
                   "problem. A note is no problem.",
};

static const char *const status_names[] = {"ok", "note", "problem"};

void record_result(struct doctor_context *context, const char *check, enum check_status status,
                   const char *next_step, const char *format, ...)
{
    struct nx_text detail = nx_text_new(context->command->arena);
    va_list arguments;
    va_start(arguments, format);
    nx_text_vprintf(&detail, format, arguments);
    va_end(arguments);
    NX_PUSH(context->command->arena, &context->results,
            (struct check_result){check, status, detail.data, next_step});
}

struct nxcc_process run_subprocess(struct doctor_context *context, const char *const *argv)
{
    struct nxcc_host *host = context->command->host;
    struct nxcc_tool tool = {.size = sizeof tool,
                             .argv = argv,
                             .options = NXCC_TOOL_QUIET | NXCC_TOOL_NO_INPUT,
                             .capture_bytes = MAX_CAPTURED_BYTES,
                             .time_limit = SUBPROCESS_TIMEOUT_SECONDS};
    struct nxcc_process *process = host->start_tool(host, &tool);
    host->wait_tools(host, &process, 1, -1);
    struct nxcc_process result = *process;
    result.output = nx_strdup(context->command->arena, process->output);
    result.errors = nx_strdup(context->command->arena, process->errors);
    host->release_tool(host, process);
    return result;
}

[[nodiscard]] static bool print_text(const struct doctor_context *context, struct nx_error *error)
{
    struct nx_arena *arena = context->command->arena;
    printf("nxcc %s, at %s\n", context->command->host->version,
           nx_make_printable(arena, context->command->host->program_path));
    for (size_t i = 0; i < context->results.count; i++) {
        const struct check_result *result = &context->results.items[i];
        printf("%-8s %-8s %s\n", status_names[result->status], result->check,
               nx_make_printable(arena, result->detail));
        if (result->next_step)
            printf("%17s next: %s\n", "", nx_make_printable(arena, result->next_step));
    }
    return flush_standard_output(error);
}

[[nodiscard]] static bool print_json(const struct doctor_context *context, bool ok,
                                     struct nx_error *error)
{
    struct nx_arena *arena = context->command->arena;
    struct nxcc_host *host = context->command->host;
    json_t *checks = json_array();
    for (size_t i = 0; i < context->results.count; i++) {
        const struct check_result *result = &context->results.items[i];
        json_array_append_new(checks,
                              json_pack("{ss ss so so}", "check", result->check, "status",
                                        status_names[result->status], "detail",
                                        nx_string_to_json(arena, result->detail), "next_step",
                                        nx_string_to_json(arena, result->next_step)));
    }
    return print_json_report(json_pack("{si sb ss so so so sb so}", "version", REPORT_VERSION, "ok",
                                       ok, "nxcc_version", host->version, "program",
                                       nx_string_to_json(arena, host->program_path), "vendor",
                                       nx_string_to_json(arena, context->vendor), "vendor_version",
                                       nx_string_to_json(arena, context->vendor_version),
                                       "in_front", context->is_first_on_path, "checks", checks),
                             error);
}

[[nodiscard]] static bool run_doctor(struct command *command, struct nx_error *error)
{
    static void (*const checks[])(struct doctor_context *) = {
        check_vendor, check_path_order, check_plugins, check_executor, check_memory, check_cache,
    };
    if (command->arguments->positional_count > 0)
        return command_fail_usage(
            command, error, "doctor takes no arguments, but got '%s'",
            nx_make_printable(command->arena, command->arguments->positionals[0]));
    struct doctor_context context = {.command = command};
    for (size_t i = 0; i < NX_COUNT(checks); i++)
        checks[i](&context);
    for (size_t i = 0; i < context.results.count; i++)
        if (context.results.items[i].status == CHECK_ERROR)
            command->status = NXCC_EXIT_FAILURE;
    return command_get_value(command, "json")->integer
               ? print_json(&context, command->status == NXCC_EXIT_OK, error)
               : print_text(&context, error);
}

const char *get_command_name(void)
{
    return "doctor";
}

const struct nxcc_command_info *get_command_info(void)
{
    return &info;
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, run_doctor);
}
