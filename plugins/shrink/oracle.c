/* The search's oracle: evaluates candidates from stored results, or by parallel attempts within the
 * memory budget. It also tracks the best result, which is saved to disk before any attempt
 * starts. */
#include "session.h"

#include "base/clock.h"
#include "base/number.h"
#include "hlo/io.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* An attempt that takes TIMEOUT_FACTOR times as long as the original model has probably hung. */
constexpr int TIMEOUT_FACTOR = 10;
constexpr int MIN_TIMEOUT_SECONDS = 60;
static const double poll_interval_seconds = 0.05;

struct candidate make_candidate(const struct session *s, const struct hlo_module *module)
{
    return (struct candidate){hlo_write_binary(module->arena, module),
                              hlo_count_instructions(module), s->flags};
}

struct candidate get_best_candidate(const struct session *s)
{
    return (struct candidate){s->best.bytes, s->best.instructions, s->flags};
}

/* ---- Progress ---- */

static void show_progress(struct session *s)
{
    struct nxcc_host *host = s->command->host;
    size_t size = s->best.arena ? s->best.instructions : s->instructions_before;
    const char *line = nx_format(s->arena, "%zu of %zu instructions, try %zu", size,
                                 s->instructions_before, s->attempts);
    host->activity(host, NXCC_ACTIVITY_PASS, line, nullptr);
}

void report_session_step(struct session *s, const char *step)
{
    s->command->host->activity(s->command->host, NXCC_ACTIVITY_JOB, step, nullptr);
    show_progress(s);
}

/* Logs at INFO level on a terminal, which already shows the progress line. */
static void log_reduction(struct session *s)
{
    double seconds = (double)(nx_get_monotonic_ns() - s->start_time) / NX_NANOSECONDS_PER_SECOND;
    s->command->host->log(s->command->host, isatty(STDERR_FILENO) ? NXCC_LOG_INFO : NXCC_LOG_USER,
                          "shrink", "Down to %zu of %zu instructions, after %zu tries and %.1f s",
                          s->best.instructions, s->instructions_before, s->attempts, seconds);
}

static void log_attempt(struct session *s, struct candidate candidate,
                        const struct attempt_result *result)
{
    const char *classification =
        result->ending == ATTEMPT_PASSED         ? "does not fail"
        : result->ending == ATTEMPT_INCONCLUSIVE ? result->description
        : s->first.ending != ATTEMPT_FAILED || is_original_failure(s, result)
            ? "fails"
            : "fails in another way";
    s->command->host->log(s->command->host, NXCC_LOG_INFO, "shrink",
                          "A graph of %zu instructions %s, after %.3f s", candidate.instructions,
                          classification, result->seconds);
}

/* ---- The best result ---- */

void set_best_result(struct session *s, struct candidate candidate)
{
    struct nx_bytes old = s->best.bytes;
    if (old.data && old.size == candidate.bytes.size &&
        memcmp(old.data, candidate.bytes.data, old.size) == 0)
        return;
    struct nx_arena *arena = nx_arena_new(s->arena);
    struct nx_bytes bytes = {nx_copy_array(arena, candidate.bytes.data, candidate.bytes.size, 1),
                             candidate.bytes.size};
    if (s->best.arena)
        nx_arena_free(s->best.arena);
    s->best = (struct best_result){
        .arena = arena, .bytes = bytes, .instructions = candidate.instructions};
}

bool save_best_result(struct session *s)
{
    if (s->has_error || !s->best.arena || s->best.is_saved)
        return !s->has_error;
    bool is_anonymized = s->anonymizes && s->best_path == s->output;
    s->best.is_saved =
        (!is_anonymized || result_store_record_anonymized(&s->results, s->best.bytes, s->error)) &&
        nx_file_write(s->best.arena, s->best_path, s->best.bytes, s->error);
    s->has_error = !s->best.is_saved;
    return s->best.is_saved;
}

void switch_to_anonymized_result(struct session *s, struct candidate candidate)
{
    set_best_result(s, candidate);
    s->best_path = s->output;
    s->best.is_saved = false;
    /* The log has the model's names, and must not reach the ticket. */
    unlink(s->log);
    if (unlink(s->named_best_path) == 0)
        s->previous = nullptr;
}

bool report_failed_anonymization(struct session *s)
{
    nx_fail(s->error, "%s, so %s was not written",
            s->is_out_of_attempts ? "no try was left to check the anonymized graph"
                                  : "the failure vanishes when the graph is anonymized",
            nx_make_printable(s->arena, s->output));
    return nx_set_hint(
        s->error,
        "%s has the failure in %zu instructions, with its names, attributes and constants",
        nx_make_printable(s->arena, s->named_best_path), s->best.instructions);
}

/* ---- Attempts ---- */

bool is_original_failure(const struct session *s, const struct attempt_result *result)
{
    if (result->ending != ATTEMPT_FAILED || s->test_case.test)
        return result->ending == ATTEMPT_FAILED;
    return result->signature && s->first.signature &&
           strcmp(result->signature, s->first.signature) == 0;
}

static double compute_timeout(const struct session *s)
{
    if (s->test_case.has_time_limit || s->first.ending != ATTEMPT_FAILED)
        return s->test_case.time_limit;
    return NX_MAX(TIMEOUT_FACTOR * s->first.seconds, (double)MIN_TIMEOUT_SECONDS);
}

static struct attempt *start_attempt(struct session *s, const char *model,
                                     struct candidate candidate, bool may_stop_early)
{
    if (!save_best_result(s))
        return nullptr;
    struct attempt_config config = {
        .test_case = &s->test_case,
        .flags = candidate.flags,
        .directory = nx_format(s->arena, "%s/%zu", s->work_directory, s->attempts),
        .model = model,
        .bytes = candidate.bytes,
        .time_limit = compute_timeout(s),
        .failing_jobs = may_stop_early ? s->first.jobs : (struct nx_string_list){0},
    };
    struct attempt *attempt = attempt_start(s->command, &config, s->error);
    s->has_error = !attempt;
    s->attempts += attempt != nullptr;
    show_progress(s);
    return attempt;
}

/* Returns the index of an attempt that has terminated. At least one must be running. */
static size_t wait_for_any(struct session *s, struct attempt *const *attempts, size_t count)
{
    struct nxcc_host *host = s->command->host;
    struct nxcc_process *processes[SHRINK_MAX_BATCH_SIZE];
    for (size_t i = 0; i < count; i++)
        processes[i] = attempts[i] ? attempts[i]->process : nullptr;
    for (;;) {
        int index = host->wait_tools(host, processes, count, poll_interval_seconds);
        if (index >= 0)
            return (size_t)index;
        for (size_t i = 0; i < count; i++)
            if (attempts[i])
                attempt_poll(attempts[i]);
    }
}

void copy_log(const struct session *s, const char *source_path, const char *destination_path)
{
    struct nx_arena *scratch = nx_arena_new(s->arena);
    struct nx_error ignored_error;
    struct nx_bytes log;
    if (nx_file_read(scratch, source_path, UINT64_MAX, &log, &ignored_error))
        (void)nx_file_write(scratch, destination_path, log, &ignored_error);
    nx_arena_free(scratch);
}

/* Returns the terminated attempt, which the caller frees, or NULL. */
[[nodiscard]] static struct attempt *run_to_completion(struct session *s, const char *model,
                                                       struct candidate candidate,
                                                       struct attempt_result *result)
{
    struct attempt *attempt = start_attempt(s, model, candidate, false);
    if (attempt) {
        wait_for_any(s, &attempt, 1);
        *result = attempt_get_result(s->arena, attempt);
    }
    return attempt;
}

bool compile_candidate(struct session *s, const char *model, struct candidate candidate,
                       const char *neff_path, const char *log_path, struct attempt_result *result)
{
    struct attempt *attempt = run_to_completion(s, model, candidate, result);
    if (!attempt)
        return false;
    if (result->ending == ATTEMPT_PASSED) {
        copy_log(s, attempt_get_log_path(attempt), log_path);
        if (rename(attempt_get_neff_path(attempt), neff_path) != 0) {
            result->ending = ATTEMPT_INCONCLUSIVE;
            result->description = nx_format(s->arena, "left no NEFF to move: %s", strerror(errno));
        }
    }
    attempt_free(attempt);
    return true;
}

bool run_uncached(struct session *s, const char *model, struct candidate candidate,
                  struct attempt_result *result)
{
    struct attempt *attempt = run_to_completion(s, model, candidate, result);
    if (!attempt)
        return false;
    log_attempt(s, candidate, result);
    /* AWS's bug report form requires the compiler's log. */
    if (result->ending != ATTEMPT_PASSED && !s->test_case.test)
        copy_log(s, attempt_get_log_path(attempt), s->log);
    attempt_free(attempt);
    return true;
}

/* Candidates in order of preference. When one fails, those after it are cancelled. */
struct candidate_batch {
    const struct candidate *inputs;
    size_t count;
    struct digest digests[SHRINK_MAX_BATCH_SIZE];
    enum test_result results[SHRINK_MAX_BATCH_SIZE];
    struct attempt *attempts[SHRINK_MAX_BATCH_SIZE];
    size_t running_count;
};

static void record_failing(struct session *s, struct candidate candidate)
{
    if (candidate.instructions <= s->best.instructions)
        set_best_result(s, candidate);
}

static bool has_capacity(const struct session *s, const struct candidate_batch *batch)
{
    return batch->running_count == 0 ||
           (batch->running_count < s->jobs &&
            (batch->running_count + 1) * s->memory_per_attempt <= s->memory_budget);
}

static void release_attempt(struct candidate_batch *batch, size_t i)
{
    if (!batch->attempts[i])
        return;
    attempt_free(batch->attempts[i]);
    batch->attempts[i] = nullptr;
    batch->running_count--;
}

static void finish_next_attempt(struct session *s, struct candidate_batch *batch)
{
    size_t i = wait_for_any(s, batch->attempts, batch->count);
    struct attempt_result result =
        attempt_get_result(batch->attempts[i]->arena, batch->attempts[i]);
    log_attempt(s, batch->inputs[i], &result);
    bool fails = is_original_failure(s, &result);
    bool is_conclusive = fails || (result.ending != ATTEMPT_INCONCLUSIVE && !result.is_transient);
    s->inconclusive_count += !is_conclusive;
    batch->results[i] = fails ? RESULT_REPRODUCED : RESULT_NOT_REPRODUCED;
    s->has_error |= !result_store_record(&s->results, batch->digests[i], batch->results[i],
                                         is_conclusive, s->error);
    /* Later candidates are subgraphs of a failing one, so its peak memory bounds theirs. */
    if (fails || result.peak_bytes > s->memory_per_attempt)
        s->memory_per_attempt = result.peak_bytes + result.peak_bytes / 4;
    release_attempt(batch, i);
    if (!fails)
        return;
    size_t previous_count = s->best.instructions;
    record_failing(s, batch->inputs[i]);
    if (save_best_result(s) && s->best.instructions < previous_count)
        log_reduction(s);
    while (batch->count > i + 1)
        release_attempt(batch, --batch->count);
}

static void start_pending_attempts(struct session *s, struct candidate_batch *batch)
{
    for (size_t i = 0; i < batch->count && has_capacity(s, batch) && !s->has_error; i++) {
        if (batch->results[i] != RESULT_UNKNOWN || batch->attempts[i])
            continue;
        if (s->attempts + s->reserved_attempts >= s->max_attempts) {
            s->is_out_of_attempts = true;
            return;
        }
        batch->attempts[i] = start_attempt(s, nullptr, batch->inputs[i], true);
        batch->running_count += batch->attempts[i] != nullptr;
    }
}

size_t find_first_failing(struct session *s, const struct candidate *inputs, size_t count)
{
    struct candidate_batch batch = {.inputs = inputs};
    for (size_t i = 0; i < count && (i == 0 || batch.results[i - 1] != RESULT_REPRODUCED); i++) {
        batch.digests[i] = digest_candidate(inputs[i].bytes, inputs[i].flags);
        batch.results[i] = result_store_lookup(&s->results, batch.digests[i]);
        s->cache_hit_count += batch.results[i] != RESULT_UNKNOWN;
        if (batch.results[i] == RESULT_REPRODUCED)
            record_failing(s, inputs[i]);
        batch.count++;
    }
    for (start_pending_attempts(s, &batch); batch.running_count > 0 && !s->has_error;
         start_pending_attempts(s, &batch))
        finish_next_attempt(s, &batch);
    for (size_t i = 0; i < batch.count; i++)
        release_attempt(&batch, i);
    for (size_t i = 0; i < batch.count && !s->has_error; i++)
        if (batch.results[i] != RESULT_NOT_REPRODUCED)
            return batch.results[i] == RESULT_REPRODUCED ? i : SHRINK_STOP;
    return s->has_error ? SHRINK_STOP : count;
}
