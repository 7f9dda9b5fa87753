/* A headline, then one labelled line for each fact. Other programs match the start of a banner and
 * the labels of the internal error block, which are those of AWS's compiler. */
#include "diagnosis/diagnosis.h"

#include "base/number.h"
#include "base/process.h"
#include "config.h"
#include "vendor/failure.h"

#include <inttypes.h>
#include <string.h>

constexpr int MAX_BRIEF_FRAMES = 10;
constexpr int MAX_BRIEF_MESSAGE_LENGTH = 400;
constexpr int MAX_ADVICE_LINES = 4;

struct writer {
    struct nx_arena *arena;
    const struct findings *findings;
    struct nx_text text;
};

static void add_line(struct writer *writer, const char *label, const char *format, ...)
    NX_PRINTF(3, 4);

/* Appends an escaped line. If `label` is NULL, the line is not indented. */
static void add_line(struct writer *writer, const char *label, const char *format, ...)
{
    struct nx_text line = nx_text_new(writer->arena);
    if (label)
        nx_text_printf(&line, "  %-12s", label);
    va_list arguments;
    va_start(arguments, format);
    nx_text_vprintf(&line, format, arguments);
    va_end(arguments);
    nx_text_printf(&writer->text, "%s\n", nx_make_printable(writer->arena, line.data));
}

static const char *format_seconds(struct nx_arena *arena, int64_t milliseconds)
{
    return nx_format(arena, "%" PRId64 ".%03d s", milliseconds / 1000, (int)(milliseconds % 1000));
}

static const char *describe_failed_process(const struct writer *writer)
{
    const struct findings *findings = writer->findings;
    if (findings->termination.in_tool && findings->tool)
        return nx_format(writer->arena, "the tool %s", get_base_name(findings->tool));
    return nx_format(writer->arena, "the command '%s'", findings->invocation->line->command);
}

static const char *format_summary(const struct writer *writer)
{
    const struct findings *findings = writer->findings;
    struct nx_short_text name = get_signal_name(findings->termination.signal);
    if (findings->oom_class == OOM_NXCC_LIMIT)
        return nx_format(writer->arena, "%s exceeded its --memory-limit of %s",
                         describe_failed_process(writer),
                         nx_format_size(findings->invocation->memory_limit).text);
    if (findings->oom_class == OOM_KERNEL)
        return "most likely for insufficient system memory";
    if (findings->termination.kind == TERMINATION_KILLED || findings->trace.is_external_signal)
        return nx_format(writer->arena, "%s received %s", describe_failed_process(writer),
                         name.text);
    return nx_format(writer->arena, "%s crashed with %s", describe_failed_process(writer),
                     name.text);
}

static void add_banner(struct writer *writer)
{
    const struct findings *findings = writer->findings;
    const char *program = findings->invocation->program;
    if (findings->tool_printed_banner)
        add_line(writer, nullptr, "%s" FAILURE_DIAGNOSIS_PREFIX "%s", program,
                 format_summary(writer));
    else
        add_line(writer, nullptr, "[F%d] %s %s - %s", get_banner_number(findings->termination),
                 program,
                 findings->termination.signal == SIGKILL ? "was forcibly killed"
                                                         : "terminated abnormally",
                 format_summary(writer));
}

static const char *default_to_unknown(const char *text)
{
    return text ? text : "unknown";
}

static void add_bug(struct writer *writer)
{
    const struct findings *findings = writer->findings;
    add_line(writer, nullptr, "An Internal Compiler Error has occurred");
    add_line(writer, nullptr, "Error message: %s", default_to_unknown(findings->bug_message));
    add_line(writer, nullptr, "Error class: %s", default_to_unknown(findings->bug_class));
    add_line(writer, nullptr, "Error location: %s", default_to_unknown(findings->bug_location));
    add_line(writer, nullptr, "Version information: nxcc " NXCC_VERSION ", plugin ABI %d",
             NXCC_PLUGIN_ABI);
}

static void add_signal(struct writer *writer)
{
    const struct findings *findings = writer->findings;
    const char *cause = findings->trace.cause;
    if (findings->termination.kind == TERMINATION_MEMORY_LIMIT)
        cause = "sent by the supervisor";
    else if (!findings->termination.in_tool && !findings->exit_info.signal)
        cause = nx_format(writer->arena, "relayed as exit status %d", findings->exit_info.status);
    add_line(writer, "signal:", "%s (%d)%s%s%s", get_signal_name(findings->termination.signal).text,
             findings->termination.signal, cause ? ", " : "", cause ? cause : "",
             findings->trace.frames.count && !findings->trace.in_main_thread
                 ? ", in a worker thread"
                 : "");
}

static void add_activity(struct writer *writer)
{
    const struct findings *findings = writer->findings;
    const char *parts[][2] = {{"job", findings->job},
                              {"pass", findings->pass},
                              {"instruction", findings->item},
                              {"from", findings->source}};
    struct nx_text text = nx_text_new(writer->arena);
    for (size_t i = 0; i < NX_COUNT(parts); i++)
        if (parts[i][1])
            nx_text_printf(&text, "%s%s %s", text.size ? ", " : "", parts[i][0], parts[i][1]);
    if (text.size)
        add_line(writer, "activity:", "%s", text.data);
}

static const char *format_frame(struct nx_arena *arena, const struct frame *frame, bool brief)
{
    struct nx_text text = nx_text_new(arena);
    if (frame->function)
        nx_text_printf(&text, "%s ", frame->function);
    if (frame->file)
        nx_text_printf(&text, "at %s:%d ", brief ? get_base_name(frame->file) : frame->file,
                       frame->line);
    if (frame->inlined)
        nx_text_add(&text, "(inlined)");
    else if (frame->module)
        nx_text_printf(&text, "(%s+0x%" PRIx64 ")",
                       brief ? get_base_name(frame->module) : frame->module, frame->offset);
    else
        nx_text_printf(&text, "(0x%" PRIx64 ")", frame->offset);
    return text.data;
}

static bool is_same_call(const struct frame *a, const struct frame *b)
{
    return a->offset == b->offset && a->module == b->module && !a->inlined && !b->inlined;
}

static void add_frames(struct writer *writer, bool brief)
{
    const struct frame *frames = writer->findings->trace.frames.items;
    size_t count = writer->findings->trace.frames.count;
    for (size_t index = 0, line_count = 0, repeat_count; index < count;
         index += repeat_count, line_count++) {
        if (brief && line_count == MAX_BRIEF_FRAMES) {
            add_line(writer, "", "... and %zu more in the log", count - index);
            return;
        }
        for (repeat_count = 1; index + repeat_count < count &&
                               is_same_call(&frames[index], &frames[index + repeat_count]);)
            repeat_count++;
        add_line(writer, index ? "" : "stack:", "#%zu %s%s", index,
                 format_frame(writer->arena, &frames[index], brief),
                 repeat_count > 1 ? nx_format(writer->arena, ", %zu times%s", repeat_count,
                                              index + repeat_count == count ? " or more" : "")
                                  : "");
        /* The frames below run_command() belong to nxcc's startup code. */
        if (brief && frames[index].function && strcmp(frames[index].function, "run_command") == 0)
            return;
    }
}

static void add_memory(struct writer *writer)
{
    const struct findings *findings = writer->findings;
    const char *limit = "no limit is known";
    if (findings->limit.source)
        limit = nx_format(writer->arena, "limit %s (%s)",
                          nx_format_size(findings->limit.bytes).text, findings->limit.source);
    add_line(writer, "memory:", "peak %s resident (%" PRIu64 " kB); %s",
             nx_format_size(findings->peak_bytes).text, findings->peak_bytes / 1024, limit);
}

static void add_oom_classification(struct writer *writer)
{
    const struct oom_counter *counter = &writer->findings->counter;
    switch (writer->findings->oom_class) {
    case OOM_NXCC_LIMIT:
        add_line(writer, "verdict:", "nxcc's own limit: the supervisor killed it, not the kernel");
        add_line(writer, "advice:", "raise --memory-limit, or use smaller shapes or batches");
        break;
    case OOM_KERNEL:
        add_line(writer, "verdict:",
                 "likely the kernel's OOM killer: oom_kill rose from %" PRIu64 " to %" PRIu64
                 " in %s (%s)",
                 counter->before, counter->after, counter->path, counter->kind);
        add_line(writer, "advice:",
                 "use narrower types, smaller shapes or batches, fewer compiles "
                 "at once, or a host with more memory");
        break;
    case OOM_NOT_SEEN:
        add_line(writer, "verdict:", "no OOM seen: the %s oom_kill counter did not change",
                 counter->kind);
        add_line(writer, "advice:", "find what sent the signal: a user, a script or a scheduler");
        break;
    case OOM_UNKNOWN:
        add_line(writer, "verdict:", "unknown: no OOM counter could be read");
        break;
    }
}

/* Truncates `text` for stderr, which callers store and which already has the tool's full
 * message. */
static const char *truncate_if_brief(struct writer *writer, const char *text, bool brief)
{
    if (!brief || strlen(text) <= MAX_BRIEF_MESSAGE_LENGTH)
        return text;
    return nx_format(writer->arena, "%.*s...", MAX_BRIEF_MESSAGE_LENGTH, text);
}

static void add_error(struct writer *writer, bool brief)
{
    const struct findings *findings = writer->findings;
    const char *code = findings->error_code, *message = findings->error_message;
    if (findings->termination.signal == SIGKILL ||
        (!message && (!code || findings->termination.signal)))
        return;
    add_line(writer, "error:", "%s%s%s", code ? code : "", code && message ? ": " : "",
             message ? truncate_if_brief(writer, message, brief) : "");
}

static void add_failure_details(struct writer *writer, size_t advice_lines, bool brief)
{
    const struct failure_details *failure_details = &writer->findings->failure_details;
    if (failure_details->detail)
        add_line(writer, "at:", "%s", failure_details->detail);
    struct nx_string_list advice = nx_split_string(writer->arena, failure_details->advice, "\n");
    /* If there are more than `advice_lines`, print the last ones: they end with the command to
     * run. */
    for (size_t i = advice.count - NX_MIN(advice.count, advice_lines); i < advice.count; i++)
        add_line(writer, "advice:", "%s", advice.items[i]);
    add_line(writer, "signature:", "%s",
             truncate_if_brief(writer, findings_get_signature(writer->findings), brief));
}

static void add_next_steps(struct writer *writer)
{
    const struct findings *findings = writer->findings;
    struct retry retry = findings_get_retry_advice(findings);
    bool is_bug =
        findings->termination.kind == TERMINATION_INTERNAL_ERROR ||
        (findings->termination.kind == TERMINATION_CRASH && !findings->trace.is_external_signal);
    if (is_bug && !findings->failure_details.advice)
        add_line(writer, "advice:", "report this bug to the authors of %s, with the %s",
                 describe_failed_process(writer), findings->reproducer ? "reproducer" : "log");
    if (retry.reason)
        add_line(writer, "retry:", "%s: %s", retry.may_help ? "may help" : "will not help",
                 retry.reason);
    if (findings->reproducer)
        add_line(writer, "reproducer:", "%s", findings->reproducer);
    else if (findings->reproducer_error)
        add_line(writer, "reproducer:", "none: %s", findings->reproducer_error);
}

static void add_details(struct writer *writer, bool brief)
{
    const struct findings *findings = writer->findings;
    if (!findings->failure_details.is_present)
        add_line(writer, "command:", "%s (%s)", findings->invocation->line->command,
                 default_to_unknown(findings->plugin_path));
    if (findings->tool)
        add_line(writer, "tool:", "%s", findings->tool);
    if (findings->termination.signal)
        add_signal(writer);
    add_line(writer, "elapsed:", "%s", format_seconds(writer->arena, findings->elapsed_ms));
    if (findings->failure_details.is_present)
        add_error(writer, brief);
    add_activity(writer);
    if (findings->failure_details.is_present)
        add_failure_details(writer, 1, brief);
    add_frames(writer, brief);
    add_memory(writer);
    if (findings->termination.signal == SIGKILL)
        add_oom_classification(writer);
    if (findings->kill_advice)
        add_line(writer, "advice:", "%s", findings->kill_advice);
    add_next_steps(writer);
}

static void add_explained_failure(struct writer *writer, bool brief)
{
    const struct findings *findings = writer->findings;
    const char *headline = findings->failure_details.summary;
    add_line(writer, nullptr, "%s" FAILURE_DIAGNOSIS_PREFIX "%s (status %d)",
             findings->invocation->program,
             headline ? headline
                      : nx_format(writer->arena, "%s failed", describe_failed_process(writer)),
             findings->termination.exit_status);
    add_error(writer, brief);
    add_activity(writer);
    add_failure_details(writer, MAX_ADVICE_LINES, brief);
    add_next_steps(writer);
}

/* The brief form is empty if nxcc itself was interrupted, and for Ctrl-C or a closed pipe. A signal
 * sent only to the worker or its tool is reported, or nxcc would exit without a message. */
static void add_interruption(struct writer *writer, bool brief)
{
    const struct findings *findings = writer->findings;
    int signal_number = findings->termination.signal;
    /* A tool's pipe leads to the worker, so its SIGPIPE is not caused by the user's pipeline. */
    bool is_routine =
        signal_number == SIGINT || (signal_number == SIGPIPE && !findings->termination.in_tool);
    if (brief && (findings->exit_info.interrupt || is_routine))
        return;
    add_line(writer, nullptr, "%s: %s was stopped by %s", findings->invocation->program,
             describe_failed_process(writer), get_signal_name(signal_number).text);
    add_activity(writer);
}

const char *format_diagnosis(struct nx_arena *arena, const struct findings *findings,
                             enum diagnosis_length length)
{
    struct writer writer = {arena, findings, nx_text_new(arena)};
    switch (findings->termination.kind) {
    case TERMINATION_SUCCESS:
        return "";
    case TERMINATION_FAILURE:
        add_explained_failure(&writer, length == DIAGNOSIS_BRIEF);
        return writer.text.data;
    case TERMINATION_INTERRUPTED:
        add_interruption(&writer, length == DIAGNOSIS_BRIEF);
        return writer.text.data;
    case TERMINATION_INTERNAL_ERROR:
        add_bug(&writer);
        break;
    case TERMINATION_TIMEOUT:
        add_line(&writer, nullptr, "%s: timed out: %s reached its --timeout of %s",
                 findings->invocation->program, describe_failed_process(&writer),
                 format_seconds(arena, findings->invocation->timeout_ms));
        break;
    default:
        add_banner(&writer);
    }
    add_details(&writer, length == DIAGNOSIS_BRIEF);
    return writer.text.data;
}
