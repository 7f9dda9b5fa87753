#include "command.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>

struct invocation {
    struct command command;
    const char *name;
    command_body *body;
};

static void report_item(void *context, const char *name, const char *source)
{
    struct nxcc_host *host = ((struct invocation *)context)->command.host;
    host->activity(host, NXCC_ACTIVITY_ITEM, name, source);
}

static void report_step(void *context, const char *name, size_t, size_t)
{
    struct nxcc_host *host = ((struct invocation *)context)->command.host;
    host->activity(host, NXCC_ACTIVITY_PASS, name, nullptr);
}

static void report_note(void *context, const char *line)
{
    struct invocation *invocation = context;
    struct nxcc_host *host = invocation->command.host;
    host->log(host, NXCC_LOG_INFO, invocation->name, "%s", line);
}

static void report_warning(void *context, const char *code, const char *message, const char *hint)
{
    struct nxcc_host *host = ((struct invocation *)context)->command.host;
    host->warning(host, code, message, hint);
}

[[nodiscard]] static bool invoke_body(struct nx_arena *arena, void *context, struct nx_error *error)
{
    struct invocation *invocation = context;
    invocation->command.arena = arena;
    return invocation->body(&invocation->command, error);
}

/* Passes repeatedly free and allocate scratch arenas, and memory returned to the kernel causes page
 * faults when it is reused. */
static void configure_malloc(void)
{
    constexpr int MMAP_THRESHOLD_BYTES = 4 << 20;
    constexpr int TRIM_THRESHOLD_BYTES = 16 << 20;
    constexpr int TOP_PAD_BYTES = 1 << 20;
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES);
    mallopt(M_TOP_PAD, TOP_PAD_BYTES);
}

int command_main(struct nxcc_host *host, int argc, char **argv, unsigned parse_options,
                 command_body *body)
{
    configure_malloc();
    int status = NXCC_EXIT_OK;
    const struct nxcc_arguments *arguments = host->parse(host, argc, argv, parse_options, &status);
    if (!arguments)
        return status;

    struct invocation invocation = {
        .command = {.host = host,
                    .arguments = arguments,
                    .activity = {report_item, &invocation, report_step, report_note,
                                 report_warning}},
        .name = argv[0],
        .body = body,
    };
    struct nx_error error = {0};
    if (nx_run_guarded(invoke_body, &invocation, &error))
        return invocation.command.status;
    if (error.internal)
        return host->internal_error(host, "InternalError", nullptr, error.message);
    host->error(host, error.code, error.message, error.hint[0] ? error.hint : nullptr);
    return invocation.command.status ? invocation.command.status : NXCC_EXIT_FAILURE;
}

const struct nxcc_value *command_get_value(const struct command *command, const char *flag)
{
    return command->host->value(command->host, flag);
}

bool command_fail_usage(struct command *command, struct nx_error *error, const char *format, ...)
{
    *error = (struct nx_error){0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    command->status = NXCC_EXIT_USAGE;
    return false;
}
