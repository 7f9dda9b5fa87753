/* Confirmation runs before and after the search: the original model must fail, and so must nxcc's
 * serialization of it and the final result. */
#include "session.h"

#include "hlo/io.h"

#include <string.h>

constexpr int MAX_FLAKY_RUNS = 3;
constexpr int MAX_STDERR_LINES = 6;

static void report_warning(struct session *s, const char *message, const char *hint)
{
    s->command->host->warning(s->command->host, nullptr, message, hint);
}

const char *format_stderr_tail(struct session *s, const struct attempt_result *result)
{
    struct nx_string_list lines = nx_split_string(s->arena, result->errors, "\n");
    struct nx_text text = nx_text_new(s->arena);
    for (size_t i = lines.count > MAX_STDERR_LINES ? lines.count - MAX_STDERR_LINES : 0;
         i < lines.count; i++)
        nx_text_printf(&text, "\n  %.160s", nx_make_printable(s->arena, lines.items[i]));
    return text.data;
}

static const char *describe_other_result(struct session *s, const struct attempt_result *result)
{
    if (result->ending == ATTEMPT_INCONCLUSIVE || s->test_case.test)
        return nx_format(s->arena, "the try %s", result->description);
    if (result->ending == ATTEMPT_PASSED)
        return "it compiles";
    return nx_format(
        s->arena, "it fails in another way: %s",
        nx_make_printable(s->arena, result->signature ? result->signature : result->description));
}

static bool has_attempts_left(const struct session *s)
{
    return s->attempts < s->max_attempts;
}

static bool explain_no_failure(struct session *s, const struct attempt_result *result)
{
    const char *model = nx_make_printable(s->arena, s->test_case.model);
    if (s->test_case.test) {
        nx_fail(s->error, "%s does not fail: the command of --test %s on it%s", model,
                result->description, format_stderr_tail(s, result));
        return nx_set_hint(s->error,
                           "the command must exit with 0 if the binary HLO file that it is "
                           "given has the fault");
    }
    if (result->ending == ATTEMPT_PASSED) {
        nx_fail(s->error,
                "%s does not fail: the compiler exits with 0, so there is nothing to shrink",
                model);
        return nx_set_hint(s->error, "pass the flags of the compile that failed after --");
    }
    if (result->ending == ATTEMPT_FAILED)
        return nx_fail(s->error, "the compile of %s failed before it reached the graph%s", model,
                       format_stderr_tail(s, result));
    nx_fail(s->error, "the compile of %s %s, which is inconclusive%s", model, result->description,
            format_stderr_tail(s, result));
    return nx_set_hint(
        s->error,
        "to shrink a hang or an out-of-memory failure, pass a command that detects it to --test");
}

static void report_flaky(struct session *s, size_t failure_count, size_t run_count)
{
    s->is_flaky = true;
    report_warning(
        s,
        nx_format(s->arena, "the failure is flaky: one graph had it in %zu of %zu runs",
                  failure_count, run_count),
        "a try that passes by chance retains unneeded instructions; shrink the result again");
}

/* Reruns to distinguish a flaky failure from one that serialization removes. Called when the model
 * failed but its serialized form gave the different result `rewritten`. */
static bool check_for_flakiness(struct session *s, const char *model, struct candidate original,
                                const struct attempt_result *rewritten)
{
    struct attempt_result rerun;
    for (size_t run = 2; run <= MAX_FLAKY_RUNS && has_attempts_left(s); run++) {
        if (!run_uncached(s, nullptr, original, &rerun))
            return false;
        if (is_original_failure(s, &rerun)) {
            report_flaky(s, 1, run);
            return true;
        }
    }
    bool reruns = has_attempts_left(s);
    if (reruns && !run_uncached(s, model, original, &rerun))
        return false;
    if (reruns && !is_original_failure(s, &rerun)) {
        nx_fail(s->error, "the failure is flaky: the model had it once, but on a second run %s",
                describe_other_result(s, &rerun));
        return nx_set_hint(s->error, "pass --test a command that compiles several times");
    }
    nx_fail(s->error, "the failure vanishes when nxcc rewrites the model%s: %s",
            reruns ? "" : ", or is flaky", describe_other_result(s, rewritten));
    return nx_set_hint(s->error,
                       "it depends on the file's format, or on something that nxcc does not "
                       "preserve; report the original model");
}

/* Resumes from a previous run's result, if that still has the same failure. */
static bool resume_previous_run(struct session *s, struct candidate original)
{
    const char *const paths[] = {s->output, s->named_best_path};
    for (size_t i = 0; i < NX_COUNT(paths) && s->first.ending == ATTEMPT_FAILED; i++) {
        struct nx_error ignored_error;
        struct candidate previous = {.flags = s->flags};
        if (!nx_file_read(s->arena, paths[i], HLO_MAX_FILE_BYTES, &previous.bytes,
                          &ignored_error) ||
            result_store_lookup(&s->results, digest_candidate(previous.bytes, s->flags)) !=
                RESULT_REPRODUCED)
            continue;
        const struct hlo_module *module =
            hlo_read_binary(s->arena, previous.bytes, paths[i], &ignored_error);
        if (!module)
            continue;
        previous.instructions = hlo_count_instructions(module);
        struct attempt_result result;
        if (!run_uncached(s, nullptr, previous, &result))
            return false;
        s->is_resumed = is_original_failure(s, &result);
        s->previous = s->is_resumed ? module : nullptr;
        break;
    }
    if (s->is_resumed)
        set_best_result(s, original);
    return true;
}

bool confirm_initial_failure(struct session *s, const char *model, struct candidate original)
{
    report_session_step(s, "first run");
    if (!resume_previous_run(s, original) || s->is_resumed)
        return s->is_resumed;
    if (!has_attempts_left(s))
        return nx_fail(
            s->error,
            "the previous result no longer fails, and --max-tries leaves no try to restart");

    /* --test always receives binary HLO, so one run covers the original and the serialized model.
     * So must the last allowed attempt. */
    bool runs_both = !s->test_case.test && s->attempts + 1 < s->max_attempts;
    struct attempt_result first, rewritten;
    s->first = (struct attempt_result){0};
    if (!run_uncached(s, runs_both ? model : nullptr, original, &first))
        return false;
    if (first.ending != ATTEMPT_FAILED || !(first.signature || s->test_case.test))
        return explain_no_failure(s, &first);
    s->first = first;
    if (first.is_transient)
        report_warning(s, "this kind of failure may be unrelated to the graph", nullptr);

    if (runs_both) {
        if (!run_uncached(s, nullptr, original, &rewritten) ||
            (!is_original_failure(s, &rewritten) &&
             !check_for_flakiness(s, model, original, &rewritten)))
            return false;
        /* If the input format has no value names, only this run can report an instruction name. */
        if (is_original_failure(s, &rewritten) && rewritten.instruction)
            s->first.instruction = rewritten.instruction;
    }
    set_best_result(s, original);
    return result_store_reset(&s->results, &s->first, s->error) &&
           result_store_record(&s->results, digest_candidate(original.bytes, original.flags),
                               RESULT_REPRODUCED, true, s->error);
}

bool confirm_final_failure(struct session *s)
{
    report_session_step(s, "last run");
    struct attempt_result result;
    size_t run_count = 0;
    while (run_count < MAX_FLAKY_RUNS && has_attempts_left(s)) {
        run_count++;
        if (!run_uncached(s, nullptr, get_best_candidate(s), &result))
            return false;
        if (!is_original_failure(s, &result))
            continue;
        if (run_count > 1)
            report_flaky(s, 2, run_count + 1);
        return true;
    }
    if (run_count == 0)
        return true;
    nx_fail(s->error, "the failure is flaky: %s had it once, but not in %zu more run%s; now %s",
            nx_make_printable(s->arena, s->best_path), run_count, run_count == 1 ? "" : "s",
            describe_other_result(s, &result));
    return nx_set_hint(s->error, "pass --test a command that compiles several times");
}
