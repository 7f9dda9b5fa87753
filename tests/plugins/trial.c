/* A test command that executes each argument as a step, in order: `trial job=Front die=segv`. */
#include "crashes.h"

#include <nxcc/plugin.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct nxcc_host *host;
static int status;

static int parse_integer(const char *text)
{
    return (int)strtol(text, nullptr, 10);
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        exit(EXIT_FAILURE);
}

[[noreturn]] static void block_forever(void)
{
    for (;;)
        pause();
}

static void allocate_memory(const char *mebibytes)
{
    static char *volatile block;
    size_t size = (size_t)parse_integer(mebibytes) << 20;
    block = malloc(size);
    if (block)
        memset(block, 1, size);
}

static void log_at_every_level(const char *text)
{
    for (int level = NXCC_LOG_TRACE; level <= NXCC_LOG_USER; level += 10)
        host->log(host, level, "job.Trial.0", "%s at %d", text, level);
}

/* Starts a daemon: a descendant in a new session that ignores SIGTERM and SIGHUP. */
static void start_daemon(const char *ready_file)
{
    if (fork() != 0)
        return;
    setsid();
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    if (fork() != 0)
        _exit(EXIT_SUCCESS);
    write_file(ready_file, "");
    block_forever();
}

static void start_allocating_child(const char *mebibytes)
{
    if (fork() != 0)
        return;
    allocate_memory(mebibytes);
    block_forever();
}

static void log_output_line(void *, int stream, const char *line)
{
    host->log(host, NXCC_LOG_INFO, "tool", "%d:%s", stream, line);
}

static void run_tool(const char *const *argv)
{
    const char *const environment[] = {"TRIAL_ADDED=yes", nullptr};
    struct nxcc_tool tool = {sizeof tool, argv, .on_line = log_output_line,
                             .environment = environment};
    int result = host->run_tool(host, &tool);
    status = result < 0 ? NXCC_EXIT_FAILURE : result;
}

static void run_shell(const char *script)
{
    run_tool((const char *const[]){"sh", "-c", script, nullptr});
}

/* Forwards its command line, as the vendor back end does. */
static void run_vendor(void)
{
    const char *vendor = host->find_vendor_compiler(host, nullptr);
    if (vendor) {
        run_tool((const char *const[]){vendor, "trial", "vendor", nullptr});
        return;
    }
    host->error(host, nullptr, "no vendor", nullptr);
    status = NXCC_EXIT_FAILURE;
}

static void wait_for_file(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(5000);
}

static void echo_line(void)
{
    char line[256];
    printf("read %s\n", fgets(line, sizeof line, stdin) ? line : "nothing");
}

static void run_process_step(const char *step, const char *value)
{
    if (strcmp(step, "die") == 0)
        trigger_crash(value);
    else if (strcmp(step, "raise") == 0)
        raise(parse_integer(value));
    else if (strcmp(step, "ignore") == 0)
        signal(parse_integer(value), SIG_IGN);
    else if (strcmp(step, "return") == 0)
        status = parse_integer(value);
    else if (strcmp(step, "exit") == 0)
        exit(parse_integer(value));
    else if (strcmp(step, "hang") == 0)
        block_forever();
    else if (strcmp(step, "await") == 0)
        wait_for_file(value);
    else if (strcmp(step, "write") == 0)
        write_file(value, "new");
    else if (strcmp(step, "print") == 0)
        puts(value);
    else if (strcmp(step, "read") == 0)
        echo_line();
    else if (strcmp(step, "flood") == 0)
        while (puts("line") >= 0)
            continue;
    else if (strcmp(step, "occupy") == 0)
        allocate_memory(value);
    else if (strcmp(step, "hog") == 0)
        start_allocating_child(value);
    else if (strcmp(step, "daemon") == 0)
        start_daemon(value);
}

static void run_host_step(const char *step, const char *value)
{
    if (strcmp(step, "job") == 0)
        host->activity(host, NXCC_ACTIVITY_JOB, value, nullptr);
    else if (strcmp(step, "pass") == 0)
        host->activity(host, NXCC_ACTIVITY_PASS, value, nullptr);
    else if (strcmp(step, "item") == 0)
        host->activity(host, NXCC_ACTIVITY_ITEM, value, "model.py:12");
    else if (strcmp(step, "progress") == 0)
        host->progress(host, parse_integer(value), 10);
    else if (strcmp(step, "log") == 0)
        log_at_every_level(value);
    else if (strcmp(step, "default-log") == 0)
        host->open_default_log(host);
    else if (strcmp(step, "status-line") == 0)
        host->status_line(host, value);
    else if (strcmp(step, "error") == 0)
        host->error(host, "NCC_ETRY001", value, "try again");
    else if (strcmp(step, "bug") == 0)
        status = host->internal_error(host, "TrialError", "trial.c", value);
    else if (strcmp(step, "input") == 0)
        host->declare_input(host, value);
    else if (strcmp(step, "temporary") == 0)
        host->declare_temporary(host, value);
    else if (strcmp(step, "guard") == 0 && host->guard_output(host, value) != 0)
        exit(EXIT_FAILURE);
    else if (strcmp(step, "sh") == 0)
        run_shell(value);
    else if (strcmp(step, "vendor") == 0)
        run_vendor();
}

const char *get_command_name(void)
{
    return "trial";
}

const struct nxcc_command_info *get_command_info(void)
{
    static const struct nxcc_flag flags[] = {
        {.name = "model", .type = NXCC_FLAG_PATH, .help = "An input that must exist"},
        {.name = "output",
         .type = NXCC_FLAG_PATH,
         .help = "A file to write first",
         .aliases = "-o"},
    };
    static const struct nxcc_command_info info = {
        .size = sizeof info, .summary = "Does as it is \033[1mtold", .flags = NXCC_FLAGS(flags)};
    return &info;
}

int run_command(struct nxcc_host *plugin_host, int argc, char **argv)
{
    host = plugin_host;
    const struct nxcc_arguments *arguments = host->parse(host, argc, argv, 0, &status);
    if (!arguments)
        return status;
    const char *model = host->value(host, "model")->text,
               *output = host->value(host, "output")->text;
    if (model) {
        host->declare_input(host, model);
        if (access(model, R_OK) != 0)
            return EXIT_FAILURE;
    }
    if (output) {
        run_host_step("guard", output);
        write_file(output, "new");
    }
    for (size_t i = 0; i < arguments->positional_count; i++) {
        const char *argument = arguments->positionals[i];
        size_t length = strcspn(argument, "=");
        char step[32];
        snprintf(step, sizeof step, "%.*s", (int)length, argument);
        const char *value = argument + length + (argument[length] == '=');
        run_process_step(step, value);
        run_host_step(step, value);
    }
    return status;
}
