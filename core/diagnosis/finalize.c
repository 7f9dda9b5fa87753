#include "diagnosis/finalize.h"

#include "base/file.h"
#include "base/number.h"
#include "base/process.h"
#include "common/driver_files.h"
#include "diagnosis/diagnosis.h"
#include "diagnosis/report.h"
#include "diagnosis/reproducer.h"

#include <string.h>

static void log_termination(const struct outcome *outcome, struct termination termination)
{
    const struct exit_info *exit_info = &outcome->exit_info;
    const struct invocation *invocation = outcome->invocation;
    const char *default_log = LOAD_STRING(invocation->arena, outcome->shared_state->default_log);
    if (default_log && invocation->supervised && !outcome->shared_state->files.log_cancelled)
        (void)log_open(default_log); /* on failure, the worker has already warned */
    if (outcome->shared_state->files.log_cancelled)
        roll_back_log_file(outcome->shared_state->files.log_is_input);
    if (outcome->shared_state->files.stdout_is_data)
        log_redirect_stdout();
    if (get_banner_number(termination) || outcome->shared_state->has_failure)
        log_set_tail_buffer(&outcome->shared_state->log);
    log_record(termination.kind == TERMINATION_SUCCESS ? NXCC_LOG_INFO : NXCC_LOG_ERROR, nullptr,
               "Subcommand returned with exitcode=%d",
               exit_info->signal ? -exit_info->signal : exit_info->status);
}

/* After `| head`, the final log record gets EPIPE, which is not a failure of the command. */
static bool is_stdout_pipe_closed(void)
{
    sigset_t pending;
    return ferror(stdout) && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE);
}

static void print_diagnosis(struct findings *findings, const struct shared_state *shared_state)
{
    struct nx_arena *arena = findings->invocation->arena;
    if (get_banner_number(findings->termination) ||
        (findings->failure_details.options & NXCC_FAILURE_IS_BUG))
        reproducer_create(findings);
    const char *brief = format_diagnosis(arena, findings, DIAGNOSIS_BRIEF);
    if (*brief)
        log_print_raw(brief);
    log_to_file(NXCC_LOG_ERROR, format_diagnosis(arena, findings, DIAGNOSIS_FULL));
    if (findings->reproducer)
        reproducer_populate(findings, shared_state);
}

[[nodiscard]] static bool write_report(struct nx_output *output, const struct findings *findings,
                                       struct nx_error *error)
{
    const char *text = format_report(findings->invocation->arena, findings);
    if (!text)
        return nx_fail(error, "out of memory");
    return nx_output_write(output, text, strlen(text), error) && nx_output_commit(output, error);
}

int finalize_run(struct outcome *outcome)
{
    const struct shared_state *shared_state = outcome->shared_state;
    outcome->exit_info.tool_signal =
        shared_state && shared_state->tool_signal < NSIG ? NX_MAX(shared_state->tool_signal, 0) : 0;
    outcome->exit_info.reported_bug = shared_state && shared_state->has_bug;
    struct termination termination = classify_termination(&outcome->exit_info);
    if (shared_state)
        log_termination(outcome, termination);
    if (termination.kind == TERMINATION_SUCCESS && !is_stdout_pipe_closed() &&
        log_check_stdout(NXCC_EXIT_OK) != NXCC_EXIT_OK)
        termination =
            (struct termination){.kind = TERMINATION_FAILURE, .exit_status = NXCC_EXIT_FAILURE};

    bool needs_diagnosis = shared_state && termination.kind != TERMINATION_SUCCESS &&
                           (termination.kind != TERMINATION_FAILURE || shared_state->has_failure);
    int status = termination.exit_status;
    if (shared_state && shared_state->files.report_cancelled)
        outcome->report = nullptr;
    if (needs_diagnosis || outcome->report) {
        struct findings findings = findings_gather(outcome, termination);
        struct nx_error error;
        if (needs_diagnosis)
            print_diagnosis(&findings, shared_state);
        if (outcome->report && !write_report(outcome->report, &findings, &error)) {
            nx_add_error_context(&error, "--report");
            log_failure(&error);
            status = status == NXCC_EXIT_OK ? NXCC_EXIT_FAILURE : status;
        }
    }
    /* Re-raise the signal: after exit status 130, a shell loop would continue despite Ctrl-C. */
    if (termination.kind == TERMINATION_INTERRUPTED)
        die_by_signal(termination.signal);
    return status;
}
