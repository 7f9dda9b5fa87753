/* The vendor back end: runs AWS's compiler under the supervisor, with the user's arguments. */
#include "cached.h"
#include "findings.h"
#include "hlo/verify.h"
#include "keep_f32.h"
#include "paths.h"
#include "vendor_failure.h"
#include "vendor_watch.h"

#include <stdio.h>
#include <sys/stat.h>

struct precheck {
    struct command *command;
    const struct compile_options *request;
};

[[nodiscard]] static bool check_model(struct nx_arena *arena, void *context, struct nx_error *error)
{
    const struct precheck *precheck = context;
    struct command *command = precheck->command;
    const struct compile_options *request = precheck->request;
    const struct hlo_module *module = reread_model(arena, request, error);
    if (!module)
        return false;
    struct nxcc_host *host = command->host;
    if (hlo_verify_module(module, &command->activity, error))
        report_findings(command, request, module);
    else
        host->warning(host, error->code, error->message, nullptr);
    return true;
}

/* Only warns, because AWS's compiler reads formats that nxcc does not. */
static void precheck_model(struct command *command, const struct compile_options *request)
{
    struct nxcc_host *host = command->host;
    if (!request->model || !request->target.lnc || request->skip_target_check)
        return;
    /* Reported as a pass: a job would add a progress dot to those of AWS's compiler. */
    host->activity(host, NXCC_ACTIVITY_PASS, "target-check", nullptr);
    struct nx_error check_error = {0};
    if (!nx_run_guarded(check_model, &(struct precheck){command, request}, &check_error))
        LOG(command, INFO, "The model goes to AWS's compiler unchecked: %s", check_error.message);
    host->activity(host, NXCC_ACTIVITY_PASS, nullptr, nullptr);
}

[[nodiscard]] static bool guard_output(struct command *command, const char *path,
                                       struct nx_error *error)
{
    /* Check that `path` is writable now; AWS's compiler would detect it only at the end, perhaps
     * hours later. A FIFO is not opened, since closing it would send EOF to its reader. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return true;
    struct nx_arena *scratch = nx_arena_new(command->arena);
    bool writable = nx_output_open(scratch, path, error) != nullptr;
    nx_arena_free(scratch);
    if (!writable)
        return false;
    int result = command->host->guard_output(command->host, path);
    return result == 0 ||
           nx_fail_errno(error, -result, "cannot back up the existing output file %s",
                         nx_make_printable(command->arena, path));
}

/* An unrecognized pipeline has no jobs, and is assumed to write the output. */
static bool may_write_output(const struct compile_options *request)
{
    return request->jobs.count == 0 || compile_options_has_job(request, JOB_KELPER);
}

/* Exit status 0 without a NEFF is a failure: the caller would continue with a missing or stale
 * output. */
[[nodiscard]] static bool check_output(struct command *command,
                                       const struct compile_options *request,
                                       bool had_existing_output, struct nx_error *error)
{
    const char *output = request->flags.output;
    struct stat status;
    bool exists = stat(output, &status) == 0;
    if (!compile_options_has_job(request, JOB_KELPER) || request->flags.query_compute_placement ||
        (exists && (status.st_size > 0 || !S_ISREG(status.st_mode))))
        return true;
    const char *message =
        nx_format(command->arena, "%s succeeded, but wrote %s %s",
                  nx_make_printable(command->arena, request->vendor), exists ? "an empty" : "no",
                  nx_make_printable(command->arena, output));
    const char *hint = exists ? "look for a full disk, and compile again" : "its log may say why";
    nx_fail(error, "%s%s", message,
            had_existing_output ? "; the file there is from a previous compile" : "");
    return nx_set_hint(error, "%s", hint);
}

/* With --query-compute-placement, a nonzero status without a message is the result "no". */
static bool is_query_result(const struct compile_options *request,
                            struct failure_compiler_output compiler_output)
{
    return request->flags.query_compute_placement &&
           failure_classify(request->arena, compiler_output).kind == FAILURE_SILENT;
}

[[nodiscard]] static bool run_and_diagnose(struct command *command,
                                           const struct compile_options *request, const char *model,
                                           struct cached *cached, bool had_existing_output,
                                           struct nx_error *error)
{
    struct nx_string_list argv = compile_options_build_vendor_argv(request);
    for (size_t i = 0; i < argv.count; i++)
        if (argv.items[i] == request->model)
            argv.items[i] = model;
    LOG(command, INFO, "Running AWS's compiler: %s",
        format_shell_command(command->arena, argv.items));
    struct nxcc_tool tool = {.size = sizeof tool, .argv = argv.items};
    struct vendor_watch *watch = vendor_watch_new(command, request->flags.logfile, &tool);
    int status = command->host->run_tool(command->host, &tool);
    if (status < 0) {
        nx_fail_errno(error, -status, "cannot start AWS's compiler, %s",
                      nx_make_printable(command->arena, request->vendor));
        return nx_set_hint(error, "name it with --vendor-cc or NXCC_VENDOR_CC");
    }
    command->status = status;
    struct failure_compiler_output compiler_output = vendor_watch_get_output(watch, status);
    if (status == 0) {
        if (!check_output(command, request, had_existing_output, error))
            return false;
        cached_store_result(cached);
    } else if (!is_query_result(request, compiler_output) &&
               !explain_vendor_failure(command, request, compiler_output).retry_may_help) {
        cached_share_failure(cached, compiler_output);
    }
    return true;
}

static void replay_shared_failure(struct command *command, const struct compile_options *request,
                                  struct failure_compiler_output compiler_output)
{
    WARN(command, nullptr,
         "another run has just compiled the same model with the same flags; "
         "its failure follows");
    fwrite(compiler_output.output.data, 1, compiler_output.output.size, stdout);
    fflush(stdout);
    fwrite(compiler_output.errors.data, 1, compiler_output.errors.size, stderr);
    explain_vendor_failure(command, request, compiler_output);
    /* A status of 128 or more would be mistaken for a signal that terminated this process. */
    command->status = compiler_output.status < 128 ? compiler_output.status : NXCC_EXIT_FAILURE;
}

bool run_vendor(struct command *command, const struct compile_options *request,
                struct nx_error *error)
{
    const char *output = request->flags.output;
    bool may_write = may_write_output(request);
    declare_paths(command, request);
    if ((may_write && !command_register_output(command, output, error)) ||
        (request_has_wrapper(request) &&
         !command_register_output(command, "wrapped_neff.hlo", error)))
        return false;

    const char *model = request->model;
    struct compile_options *keyed_request =
        nx_copy_array(command->arena, request, 1, sizeof *request);
    if (request->flags.keep_f32.count > 0) {
        model = write_exempted_model(command, request, error);
        if (!model)
            return false;
    }
    /* The cache key omits source lines, so it must cover the effect of a file:line pattern. */
    if (strchr(nx_join_strings(command->arena, request->flags.keep_f32, ""), ':')) {
        keyed_request->positionals = (struct nx_string_list){};
        NX_PUSH(command->arena, &keyed_request->positionals, model);
    }
    struct cached *cached = cached_new(command, keyed_request);
    struct failure_compiler_output shared = {0};
    enum cached_step step = cached_look_up(cached, &shared, error);
    if (step == CACHED_SHARED_FAILURE)
        replay_shared_failure(command, request, shared);
    if (step != CACHED_RUN_VENDOR)
        return step != CACHED_CANNOT_WRITE;

    precheck_model(command, request);
    struct stat existing;
    bool had_existing_output = stat(output, &existing) == 0 && existing.st_size > 0;
    if (may_write && !guard_output(command, output, error))
        return false;
    cached_start(cached);
    return run_and_diagnose(command, request, model, cached, had_existing_output, error);
}
