#include "diagnosis/findings.h"

#include "base/process.h"
#include "vendor/failure.h"

#include <string.h>

static void read_activity(struct nx_arena *arena, const struct activity *levels,
                          struct findings *findings)
{
    findings->job = LOAD_STRING(arena, levels[NXCC_ACTIVITY_JOB].name);
    findings->pass = LOAD_STRING(arena, levels[NXCC_ACTIVITY_PASS].name);
    findings->item = LOAD_STRING(arena, levels[NXCC_ACTIVITY_ITEM].name);
    for (int level = ACTIVITY_LEVELS - 1; level >= 0 && !findings->source; level--)
        findings->source = LOAD_STRING(arena, levels[level].source);
}

static void read_failure_details(struct nx_arena *arena, const struct failure_record *record,
                                 struct findings *findings)
{
    findings->failure_details = (struct failure_details){
        .is_present = true,
        .options = record->options,
        .summary = LOAD_STRING(arena, record->summary),
        .signature = LOAD_STRING(arena, record->signature),
        .retry_reason = LOAD_STRING(arena, record->retry_reason),
        .detail = LOAD_STRING(arena, record->detail),
        .advice = LOAD_STRING(arena, record->advice),
    };
    findings->error_code = LOAD_STRING(arena, record->code);
    findings->error_message = LOAD_STRING(arena, record->message);
    const struct activity *activity = record->activity;
    if (*activity[0].name || *activity[1].name || *activity[2].name) {
        findings->source = nullptr;
        read_activity(arena, activity, findings);
    }
}

static void read_shared_state(struct nx_arena *arena, const struct shared_state *shared_state,
                              struct findings *findings)
{
    struct termination termination = findings->termination;
    const struct activity *activity = shared_state->activity;
    if (termination.in_tool)
        activity = shared_state->tool.activity;
    else if (termination.kind == TERMINATION_INTERNAL_ERROR)
        activity = shared_state->bug.activity;
    read_activity(arena, activity, findings);
    /* A later crash or internal error of the command takes precedence over the explained
     * failure. */
    if (shared_state->has_failure &&
        (termination.in_tool || termination.kind == TERMINATION_FAILURE))
        read_failure_details(arena, &shared_state->failure, findings);
    if (termination.signal == SIGKILL && (shared_state->failure.options & NXCC_FAILURE_IF_KILLED))
        findings->kill_advice = LOAD_STRING(arena, shared_state->failure.advice);

    if (termination.in_tool)
        findings->tool = LOAD_STRING(arena, shared_state->tool.failed_name);
    else if (shared_state->tool.running ||
             (shared_state->has_failure && termination.kind == TERMINATION_FAILURE))
        findings->tool = LOAD_STRING(arena, shared_state->tool.running_name);
    findings->tool_printed_banner = termination.in_tool && shared_state->tool.printed_banner;
    findings->bug_class = LOAD_STRING(arena, shared_state->bug.error_class);
    findings->bug_location = LOAD_STRING(arena, shared_state->bug.location);
    findings->bug_message = LOAD_STRING(arena, shared_state->bug.message);
    if (termination.kind == TERMINATION_CRASH && !termination.in_tool &&
        shared_state->fault.signal == termination.signal)
        findings->trace = trace_read(arena, &shared_state->fault, shared_state->worker);
}

struct findings findings_gather(const struct outcome *outcome, struct termination termination)
{
    const struct invocation *invocation = outcome->invocation;
    const struct error_record *error =
        outcome->shared_state ? &outcome->shared_state->last_error : outcome->last_error;
    struct findings findings = {
        .invocation = invocation,
        .plugin_path = outcome->plugin_path,
        .exit_info = outcome->exit_info,
        .termination = termination,
        .elapsed_ms = get_monotonic_ms() - invocation->started_ms,
        .peak_bytes = outcome->shared_state ? outcome->peak_bytes : memory_get_peak_rss(),
        .limit = memory_get_effective_limit(invocation->arena, "", invocation->memory_limit),
        .counter = outcome->oom,
        .error_code = LOAD_STRING(invocation->arena, error->code),
        .error_message = LOAD_STRING(invocation->arena, error->message),
    };
    if (termination.kind == TERMINATION_MEMORY_LIMIT)
        findings.oom_class = OOM_NXCC_LIMIT;
    else if (termination.kind == TERMINATION_KILLED)
        findings.oom_class = oom_counter_finish(&findings.counter);
    if (outcome->shared_state)
        read_shared_state(invocation->arena, outcome->shared_state, &findings);
    return findings;
}

struct retry findings_get_retry_advice(const struct findings *findings)
{
    /* For SIGKILL or a `ulimit` signal, the driver's advice overrides the command's. */
    int signal_number = findings->termination.signal;
    if (findings->failure_details.retry_reason && signal_number != SIGKILL &&
        signal_number != SIGXCPU && signal_number != SIGXFSZ)
        return (struct retry){findings->failure_details.options & NXCC_FAILURE_MAY_RETRY,
                              findings->failure_details.retry_reason};
    switch (findings->termination.kind) {
    case TERMINATION_CRASH:
        if (findings->trace.is_external_signal)
            return (struct retry){true, "the signal came from outside"};
        if (findings->termination.signal == SIGXCPU || findings->termination.signal == SIGXFSZ)
            return (struct retry){false, "the same `ulimit` would be reached again"};
        [[fallthrough]];
    case TERMINATION_INTERNAL_ERROR:
        return (struct retry){false, "the same input is likely to fail in the same way"};
    case TERMINATION_KILLED:
        if (findings->oom_class == OOM_KERNEL)
            return (struct retry){true, "it can succeed when more memory is free"};
        return (struct retry){true, "nothing points to the input as the cause"};
    case TERMINATION_MEMORY_LIMIT:
        return (struct retry){false, "the same --memory-limit would be reached again"};
    case TERMINATION_TIMEOUT:
        return (struct retry){true, "with a longer --timeout, or on a machine that is less busy"};
    case TERMINATION_INTERRUPTED:
        return (struct retry){true, "the command was stopped, and did not fail"};
    default:
        return (struct retry){0};
    }
}

static const char *find_innermost_function(const struct trace *trace)
{
    /* Skip libc frames: every abort() starts there, whatever its cause. */
    for (size_t i = 0; i < trace->frames.count; i++) {
        const struct frame *frame = &trace->frames.items[i];
        if (frame->function && !(frame->module && strstr(frame->module, "/libc.so")))
            return frame->function;
    }
    return nullptr;
}

const char *findings_get_signature(const struct findings *findings)
{
    struct nx_arena *arena = findings->invocation->arena;
    struct termination termination = findings->termination;
    const char *banner = nx_format(arena, "F%d", get_banner_number(termination));
    if (termination.kind == TERMINATION_SUCCESS || termination.kind == TERMINATION_INTERRUPTED)
        return nullptr;
    if (findings->failure_details.signature)
        return findings->failure_details.signature;
    switch (termination.kind) {
    case TERMINATION_TIMEOUT:
        return "timeout";
    case TERMINATION_CRASH:
        return failure_compute_signature(arena, banner, findings->job,
                                         find_innermost_function(&findings->trace));
    case TERMINATION_INTERNAL_ERROR:
        return failure_compute_signature(arena, findings->bug_class, findings->bug_location,
                                         findings->bug_message);
    case TERMINATION_FAILURE:
        return failure_compute_signature(arena, findings->error_code, nullptr,
                                         findings->error_message ? findings->error_message
                                                                 : "no message");
    default:
        return banner;
    }
}
