/* Runs one attempt as a subprocess. A compile is a complete `nxcc compile` in its own directory, so
 * its report has the same signature that the user saw. */
#include "attempt.h"

#include "base/json.h"
#include "base/number.h"
#include "base/process.h"
#include "vendor/failure.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int STDERR_CAPTURE_BYTES = 2048;
constexpr int MAX_REPORT_BYTES = 64 << 20;
constexpr int MAX_OPEN_DIRECTORIES = 16;

static const char *join_attempt_path(const struct attempt *attempt, const char *name)
{
    return nx_format(attempt->arena, "%s/%s", attempt->config.directory, name);
}

const char *attempt_get_log_path(const struct attempt *attempt)
{
    return join_attempt_path(attempt, "log-neuron-cc.txt");
}

const char *attempt_get_neff_path(const struct attempt *attempt)
{
    return join_attempt_path(attempt, "file.neff");
}

/* ---- Job tracking ---- */

static void process_log_line(void *context, int, const char *line)
{
    struct attempt *attempt = context;
    struct failure_line parsed = failure_read_line(line);
    const char *job = parsed.job;
    if (!*job)
        return;
    if (!nx_string_list_contains(attempt->jobs, job))
        NX_PUSH(attempt->arena, &attempt->jobs, nx_strdup(attempt->arena, job));
    struct nx_string_list failing = attempt->config.failing_jobs;
    if (failing.count > 0 && strcmp(job, failing.items[failing.count - 1]) == 0)
        attempt->reached_failing_job = true;
    attempt->is_past_failing_job |=
        attempt->reached_failing_job && !nx_string_list_contains(failing, job);
}

static void read_log(struct attempt *attempt)
{
    struct nx_arena *scratch = nx_arena_new(attempt->arena);
    FILE *log = fopen(nx_format(scratch, "%s/log-neuron-cc.txt", attempt->config.directory), "re");
    nx_arena_free(scratch);
    if (!log)
        return;
    char line[4096];
    bool seek_succeeded = fseek(log, attempt->log_offset, SEEK_SET) == 0;
    /* An incomplete last line is read again on the next call. */
    while (seek_succeeded && fgets(line, sizeof line, log) && !feof(log)) {
        attempt->log_offset = ftell(log);
        process_log_line(attempt, 0, line);
    }
    fclose(log);
}

void attempt_poll(struct attempt *attempt)
{
    if (attempt->config.test_case->test)
        return;
    read_log(attempt);
    if (attempt->is_past_failing_job)
        attempt->host->cancel_tool(attempt->host, attempt->process, NXCC_CANCEL_NOW);
}

/* ---- Starting ---- */

static struct nx_string_list build_compile_argv(struct attempt *attempt, const char *model)
{
    struct nx_arena *arena = attempt->arena;
    const char *vendor = attempt->config.test_case->vendor;
    const char *const prefix[] = {
        attempt->host->program_path,
        "--report=report.json",
        "--crash-dir=.",
        "compile",
        model,
        "--output",
        attempt_get_neff_path(attempt),
    };
    struct nx_string_list line = {0};
    for (size_t i = 0; i < NX_COUNT(prefix); i++)
        NX_PUSH(arena, &line, prefix[i]);
    for (size_t i = 0; i < attempt->config.flags.count; i++)
        for (size_t k = 0; k < attempt->config.flags.items[i].arguments.count; k++)
            NX_PUSH(arena, &line, attempt->config.flags.items[i].arguments.items[k]);
    /* Last, so that no flag of a reproducer can override them. */
    NX_PUSH(arena, &line, vendor ? "--backend=vendor" : "--backend=host");
    if (vendor)
        NX_PUSH(arena, &line, nx_format(arena, "--vendor-cc=%s", vendor));
    return line;
}

/* `model` is passed as a shell argument, so it is never parsed as script text. */
static struct nx_string_list build_test_argv(struct attempt *attempt, const char *model)
{
    const char *const arguments[] = {
        "/bin/sh", "-c", nx_format(attempt->arena, "%s \"$1\"", attempt->config.test_case->test),
        "sh", model};
    return (struct nx_string_list){
        nx_copy_array(attempt->arena, arguments, NX_COUNT(arguments), sizeof *arguments),
        NX_COUNT(arguments), NX_COUNT(arguments)};
}

/* Disables the cache, since candidates would evict real entries. Makes the plugin path absolute,
 * since an attempt runs in another directory. */
static const char *const *build_environment(struct nx_arena *arena)
{
    struct nx_string_list directories = {0};
    for (const char *const *entry = split_search_path(arena, getenv("NXCC_PLUGIN_PATH")); *entry;
         entry++)
        NX_PUSH(arena, &directories, *entry);
    const char *const settings[] = {
        "NXCC_CACHE=",
        nx_format(arena, "NXCC_PLUGIN_PATH=%s", nx_join_strings(arena, directories, ":")), nullptr};
    return nx_copy_array(arena, settings, NX_COUNT(settings), sizeof *settings);
}

struct attempt *attempt_start(struct command *command, const struct attempt_config *config,
                              struct nx_error *error)
{
    struct nx_arena *arena = nx_arena_new(command->arena);
    struct attempt *attempt = NX_NEW(arena, struct attempt, 1);
    *attempt = (struct attempt){.arena = arena, .host = command->host, .config = *config};
    attempt->config.directory = nx_strdup(arena, config->directory);
    const char *model = config->model ? config->model : join_attempt_path(attempt, "candidate.pb");
    if (!nx_make_directories(config->directory, error) ||
        (!config->model && !nx_file_write(arena, model, config->bytes, error))) {
        attempt_free(attempt);
        return nullptr;
    }
    const struct test_case *test_case = config->test_case;
    struct nx_string_list line =
        test_case->test ? build_test_argv(attempt, model) : build_compile_argv(attempt, model);
    NX_PUSH(arena, &line, nullptr);
    struct nxcc_tool tool = {
        .size = sizeof tool,
        .argv = line.items,
        .directory = test_case->test ? nullptr : config->directory,
        .on_line = test_case->test ? nullptr : process_log_line,
        .context = attempt,
        .environment = build_environment(arena),
        .options = NXCC_TOOL_QUIET | NXCC_TOOL_NO_INPUT,
        .capture_bytes = STDERR_CAPTURE_BYTES,
        .time_limit = config->time_limit,
        .memory_limit = test_case->memory_limit,
    };
    attempt->process = command->host->start_tool(command->host, &tool);
    return attempt;
}

/* ---- Termination ---- */

static const char *copy_json_string(struct nx_arena *arena, const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? nx_strdup(arena, text) : nullptr;
}

static void read_report(struct nx_arena *arena, struct attempt *attempt,
                        struct attempt_result *result)
{
    struct nx_error ignored_error;
    struct nx_bytes bytes;
    const json_t *report = nullptr;
    if (nx_file_read(attempt->arena, join_attempt_path(attempt, "report.json"), MAX_REPORT_BYTES,
                     &bytes, &ignored_error))
        report = nx_json_parse(attempt->arena, bytes, 0, "report.json", &ignored_error);
    const char *ending = copy_json_string(arena, report, "ending");
    if (!ending)
        return;
    /* Unlike the sampled value, the report's value includes short peaks. */
    json_int_t peak =
        json_integer_value(json_object_get(json_object_get(report, "memory"), "peak_bytes"));
    result->peak_bytes = NX_MAX(result->peak_bytes, (uint64_t)peak);
    if (strcmp(ending, "success") == 0) {
        result->ending = ATTEMPT_PASSED;
    } else if (nx_string_list_contains(
                   nx_split_string(attempt->arena, "failure crash internal-error", " "), ending)) {
        result->ending = ATTEMPT_FAILED;
        /* A usage error, or a vendor compiler that never started, would fail on every graph. */
        bool ran = !attempt->config.test_case->vendor || copy_json_string(arena, report, "tool");
        if (ran && attempt->process->status != NXCC_EXIT_USAGE)
            result->signature = copy_json_string(arena, report, "signature");
        result->instruction =
            copy_json_string(arena, json_object_get(report, "activity"), "instruction");
        result->is_transient =
            json_is_true(json_object_get(json_object_get(report, "retry"), "may_help"));
    } else {
        result->description = strcmp(ending, "timeout") == 0 ? "timed out" : "was killed";
    }
}

static const char *describe_termination(struct nx_arena *arena, const struct nxcc_process *process)
{
    switch (process->ending) {
    case NXCC_TOOL_TIMED_OUT:
        return "timed out";
    case NXCC_TOOL_NOT_STARTED:
        return nx_format(arena, "could not start: %s", strerror(-process->status));
    case NXCC_TOOL_SUCCEEDED:
    case NXCC_TOOL_FAILED:
    case NXCC_TOOL_CRASHED:
        return nx_format(arena, "exited with %d", process->status);
    default:
        return "was killed";
    }
}

struct attempt_result attempt_get_result(struct nx_arena *arena, struct attempt *attempt)
{
    const struct nxcc_process *process = attempt->process;
    struct attempt_result result = {
        .ending = ATTEMPT_INCONCLUSIVE,
        .description = describe_termination(arena, process),
        .errors = nx_strdup(arena, process->errors ? process->errors : ""),
        .seconds = process->seconds,
        .peak_bytes = process->peak_bytes,
    };
    bool exited = process->ending == NXCC_TOOL_SUCCEEDED || process->ending == NXCC_TOOL_FAILED ||
                  process->ending == NXCC_TOOL_CRASHED;
    if (attempt->config.test_case->test) {
        if (exited)
            result.ending = process->status == 0 ? ATTEMPT_FAILED : ATTEMPT_PASSED;
        return result;
    }
    if (process->ending == NXCC_TOOL_CANCELLED && attempt->is_past_failing_job)
        result.ending = ATTEMPT_PASSED;
    else if (exited)
        read_report(arena, attempt, &result);
    read_log(attempt);
    for (size_t i = 0; i < attempt->jobs.count; i++)
        NX_PUSH(arena, &result.jobs, nx_strdup(arena, attempt->jobs.items[i]));
    return result;
}

/* Errors are ignored: any remaining entry is removed with the work directory. */
static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    (void)remove(path);
    return 0;
}

void attempt_free(struct attempt *attempt)
{
    attempt->host->release_tool(attempt->host, attempt->process);
    nftw(attempt->config.directory, remove_entry, MAX_OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    nx_arena_free(attempt->arena);
}
