#include "common/invocation.h"

#include "base/list.h"
#include "base/process.h"
#include "base/quantity.h"
#include "config.h"

#include <stdlib.h>
#include <string.h>

static const struct nxcc_value *get_setting(const struct invocation *invocation, const char *name)
{
    return flags_get_value(&invocation->line->result, name);
}

static const char *describe_source(const struct invocation *invocation, const char *name)
{
    const struct nxcc_command_info *driver = invocation->line->driver.info;
    if (get_setting(invocation, name)->origin == NXCC_ORIGIN_ENVIRONMENT)
        for (size_t i = 0; i < driver->flag_count; i++)
            if (strcmp(driver->flags[i].name, name) == 0)
                return nx_format(invocation->arena, "environment variable %s",
                                 driver->flags[i].environment);
    return nx_format(invocation->arena, "argument --%s", name);
}

static bool reject_value(const struct invocation *invocation, const char *name,
                         const char *expected)
{
    const char *argument = get_setting(invocation, name)->text;
    log_error(nullptr,
              nx_format(invocation->arena, "%s: invalid value: %s (expected %s)",
                        describe_source(invocation, name),
                        *argument ? nx_make_printable(invocation->arena, argument) : "''",
                        expected),
              nullptr);
    return false;
}

[[nodiscard]] static bool read_level(const struct invocation *invocation, const char *name,
                                     struct log_threshold *level)
{
    const char *argument = get_setting(invocation, name)->text;
    if (log_parse_threshold(argument, level))
        return true;
    log_error(nullptr,
              nx_format(invocation->arena,
                        "argument --%s: invalid choice: %s (choose from debug, info, warning, "
                        "error, critical, user, or a number from 0 to 70)",
                        name, nx_make_printable(invocation->arena, argument)),
              nullptr);
    return false;
}

[[nodiscard]] static bool read_path(const struct invocation *invocation, const char *name,
                                    const char **path)
{
    const struct nxcc_value *value = get_setting(invocation, name);
    if (value->origin != NXCC_ORIGIN_COMMAND_LINE)
        return true;
    if (!*value->text)
        return reject_value(invocation, name, "a path");
    *path = make_absolute_path(invocation->arena, value->text);
    return true;
}

[[nodiscard]] static bool read_limits(struct invocation *invocation)
{
    static const double max_seconds = 1e9;
    const char *timeout_text = get_setting(invocation, "timeout")->text;
    double seconds = 0;
    if (timeout_text && !nx_parse_duration(timeout_text, &seconds))
        return reject_value(invocation, "timeout",
                            "seconds, a time such as 30m or 2h, or 0 for no limit");
    if (seconds > 0)
        invocation->timeout_ms =
            (int64_t)((seconds < max_seconds ? seconds : max_seconds) * 1000 + 0.999);
    const char *size_text = get_setting(invocation, "memory-limit")->text;
    if (size_text && !nx_parse_size(size_text, &invocation->memory_limit))
        return reject_value(invocation, "memory-limit",
                            "a size such as 200M or 32G, or 0 for no limit");
    return true;
}

/* Returns false for a limit on the command line. A limit from the environment only causes a
 * warning, so that it does not prevent debugging. */
static bool report_unenforceable_limit(const struct invocation *invocation, const char *name)
{
    bool is_on_command_line = get_setting(invocation, name)->origin == NXCC_ORIGIN_COMMAND_LINE;
    (is_on_command_line ? log_error : log_warning)(
        nullptr,
        nx_format(invocation->arena, "%s: only the supervisor can enforce a limit, and it is off",
                  describe_source(invocation, name)),
        "remove --no-fork-subcommand, or the limit");
    return !is_on_command_line;
}

[[nodiscard]] static bool read_isolation(struct invocation *invocation)
{
    const struct nxcc_value *value = get_setting(invocation, "fork-subcommand");
    if (!value->numeric)
        return reject_value(invocation, "fork-subcommand",
                            "an integer, or a word such as true or false");
    invocation->supervised = value->integer != 0;
    if (invocation->supervised)
        return true;
    bool allowed =
        (!invocation->timeout_ms || report_unenforceable_limit(invocation, "timeout")) &&
        (!invocation->memory_limit || report_unenforceable_limit(invocation, "memory-limit"));
    invocation->timeout_ms = 0;
    invocation->memory_limit = 0;
    return allowed;
}

const char *get_program_name(struct nx_arena *arena, const char *argv0)
{
    return argv0 && *get_base_name(argv0) ? nx_make_printable(arena, get_base_name(argv0)) : "nxcc";
}

int invocation_read(struct nx_arena *arena, int argc, char **argv, struct invocation *invocation)
{
    struct flags_driver driver = flags_get_nxcc_driver(get_program_name(arena, argv[0]));
    *invocation = (struct invocation){
        .arena = arena,
        .line = flags_parse_driver(arena, &driver, argc, argv),
        .program = driver.program,
        .started_ms = get_monotonic_ms(),
    };
    invocation->version = get_setting(invocation, "version")->integer;
    if (invocation->version)
        return NXCC_EXIT_OK;

    const struct nxcc_arguments *arguments = &invocation->line->result.arguments;
    log_parse_errors(log_error, arguments->problems, arguments->problem_count);
    if (!read_path(invocation, "report", &invocation->report_path))
        return NXCC_EXIT_USAGE;
    if (arguments->problem_count)
        return arguments->problems[0]->status;
    if (!read_level(invocation, "verbose", &invocation->console_level) ||
        !read_level(invocation, "logfile-verbose", &invocation->file_level) ||
        !read_path(invocation, "logfile", &invocation->log_path) ||
        !read_path(invocation, "crash-dir", &invocation->crash_root) || !read_limits(invocation) ||
        !read_isolation(invocation))
        return NXCC_EXIT_USAGE;
    log_configure(invocation->program, invocation->console_level, invocation->file_level);
    return NXCC_EXIT_OK;
}

void invocation_log_start(const struct invocation *invocation)
{
    const struct flags_command_line *line = invocation->line;
    struct nx_text text = nx_text_new(invocation->arena);
    for (int i = 0; i < line->original_argc; i++) {
        nx_text_add(&text, i ? " " : "");
        nx_text_add_shell_quoted(&text, line->original_argv[i]);
    }
    log_to_file(NXCC_LOG_INFO, nx_make_printable(invocation->arena, text.data));
    log_to_file(NXCC_LOG_INFO, "nxcc version " NXCC_VERSION);
}
