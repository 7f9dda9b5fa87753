#include "diagnosis/report.h"

#include "base/process.h"
#include "common/json.h"
#include "config.h"

constexpr int REPORT_VERSION = 1;

static const char *const termination_names[] = {
    [TERMINATION_SUCCESS] = "success",
    [TERMINATION_FAILURE] = "failure",
    [TERMINATION_INTERNAL_ERROR] = "internal-error",
    [TERMINATION_CRASH] = "crash",
    [TERMINATION_KILLED] = "killed",
    [TERMINATION_MEMORY_LIMIT] = "memory-limit",
    [TERMINATION_TIMEOUT] = "timeout",
    [TERMINATION_INTERRUPTED] = "interrupted",
};

static const char *const oom_class_names[] = {
    [OOM_UNKNOWN] = "unknown",
    [OOM_NOT_SEEN] = "no-oom-seen",
    [OOM_KERNEL] = "kernel-oom",
    [OOM_NXCC_LIMIT] = "own-limit",
};

static json_t *arguments_to_json(struct nx_arena *arena, const struct flags_command_line *line)
{
    json_t *arguments = json_array();
    for (int i = 0; i < line->original_argc; i++)
        json_array_append_new(arguments, nx_string_to_json(arena, line->original_argv[i]));
    return arguments;
}

static json_t *activity_to_json(struct nx_arena *arena, const struct findings *findings)
{
    return JSON_OBJECT_NEW({"job", nx_string_to_json(arena, findings->job)},
                           {"pass", nx_string_to_json(arena, findings->pass)},
                           {"instruction", nx_string_to_json(arena, findings->item)},
                           {"source", nx_string_to_json(arena, findings->source)}, );
}

static json_t *frames_to_json(struct nx_arena *arena, const struct trace *trace)
{
    json_t *frames = json_array();
    for (size_t i = 0; i < trace->frames.count; i++) {
        const struct frame *frame = &trace->frames.items[i];
        json_array_append_new(
            frames, JSON_OBJECT_NEW({"function", nx_string_to_json(arena, frame->function)},
                                    {"file", nx_string_to_json(arena, frame->file)},
                                    {"line", nonzero_to_json(frame->line)},
                                    {"inlined", json_boolean(frame->inlined)},
                                    {"module", nx_string_to_json(arena, frame->module)},
                                    {"offset", json_integer((json_int_t)frame->offset)}, ));
    }
    return frames;
}

static json_t *oom_counter_to_json(struct nx_arena *arena, const struct findings *findings)
{
    const struct oom_counter *counter = &findings->counter;
    if (findings->oom_class != OOM_KERNEL && findings->oom_class != OOM_NOT_SEEN)
        return json_null();
    return JSON_OBJECT_NEW({"path", nx_string_to_json(arena, counter->path)},
                           {"before", json_integer((json_int_t)counter->before)},
                           {"after", json_integer((json_int_t)counter->after)}, );
}

static json_t *memory_to_json(struct nx_arena *arena, const struct findings *findings)
{
    const char *oom_class =
        findings->termination.signal == SIGKILL ? oom_class_names[findings->oom_class] : nullptr;
    return JSON_OBJECT_NEW({"peak_bytes", json_integer((json_int_t)findings->peak_bytes)},
                           {"limit_bytes", nonzero_to_json((int64_t)findings->limit.bytes)},
                           {"limit_source", nx_string_to_json(arena, findings->limit.source)},
                           {"verdict", nx_string_to_json(arena, oom_class)},
                           {"oom_counter", oom_counter_to_json(arena, findings)}, );
}

static json_t *error_to_json(struct nx_arena *arena, const struct findings *findings)
{
    bool is_bug = findings->termination.kind == TERMINATION_INTERNAL_ERROR;
    if (!is_bug && (findings->termination.kind == TERMINATION_SUCCESS ||
                    !(findings->error_message || findings->error_code)))
        return json_null();
    return JSON_OBJECT_NEW(
        {"code", nx_string_to_json(arena, is_bug ? nullptr : findings->error_code)},
        {"message",
         nx_string_to_json(arena, is_bug ? findings->bug_message : findings->error_message)},
        {"class", nx_string_to_json(arena, findings->bug_class)},
        {"location", nx_string_to_json(arena, findings->bug_location)}, );
}

static json_t *retry_to_json(const struct findings *findings)
{
    struct retry retry = findings_get_retry_advice(findings);
    if (!retry.reason)
        return json_null();
    return JSON_OBJECT_NEW({"may_help", json_boolean(retry.may_help)},
                           {"reason", json_string(retry.reason)}, );
}

static json_t *inputs_to_json(struct nx_arena *arena, const struct findings *findings)
{
    json_t *inputs = json_array();
    for (size_t i = 0; i < findings->inputs.count; i++) {
        const struct saved_input *input = &findings->inputs.items[i];
        json_array_append_new(
            inputs, JSON_OBJECT_NEW({"path", nx_string_to_json(arena, input->path)},
                                    {"bytes", json_integer((json_int_t)input->bytes)},
                                    {"copy", nx_string_to_json(arena, input->copy)},
                                    {"sha256", nx_string_to_json(arena, input->sha256)}, ));
    }
    return inputs;
}

const char *format_report(struct nx_arena *arena, const struct findings *findings)
{
    const struct invocation *invocation = findings->invocation;
    struct termination termination = findings->termination;
    struct nx_short_text name = get_signal_name(termination.signal);
    const char *code = get_banner_number(termination)
                           ? nx_format(arena, "F%d", get_banner_number(termination))
                           : nullptr;
    json_t *report = JSON_OBJECT_NEW(
        {"version", json_integer(REPORT_VERSION)}, {"nxcc_version", json_string(NXCC_VERSION)},
        {"argv", arguments_to_json(arena, invocation->line)},
        {"command", nx_string_to_json(arena, invocation->line->command)},
        {"plugin", nx_string_to_json(arena, findings->plugin_path)},
        {"tool", nx_string_to_json(arena, findings->tool)},
        {"ending", json_string(termination_names[termination.kind])},
        {"code", nx_string_to_json(arena, code)},
        {"exit_status", json_integer(termination.exit_status)},
        {"signal", nx_string_to_json(arena, termination.signal ? name.text : nullptr)},
        {"signal_number", nonzero_to_json(termination.signal)},
        {"cause", nx_string_to_json(arena, findings->trace.cause)},
        {"error", error_to_json(arena, findings)},
        {"signature", nx_string_to_json(arena, findings_get_signature(findings))},
        {"elapsed_seconds", json_real((double)findings->elapsed_ms / 1000)},
        {"timeout_seconds",
         invocation->timeout_ms ? json_real((double)invocation->timeout_ms / 1000) : json_null()},
        {"activity", activity_to_json(arena, findings)},
        {"frames", frames_to_json(arena, &findings->trace)},
        {"memory", memory_to_json(arena, findings)}, {"retry", retry_to_json(findings)},
        {"reproducer", nx_string_to_json(arena, findings->reproducer)},
        {"inputs", inputs_to_json(arena, findings)}, );
    return json_serialize_and_free(arena, report);
}
