/* `nxcc shrink`: confirms the failure, searches for a small graph that reproduces it, removes
 * unneeded flags, and confirms the failure again. */
#include "session.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/process.h"
#include "base/quantity.h"
#include "hlo/io.h"
#include "hlo/lookup.h"
#include "import/import.h"
#include "mismatch/mismatch.h"
#include "support/io/inputs.h"
#include "support/model.h"

#include <string.h>

/* ---- Setup ---- */

static bool read_options(struct session *s)
{
    struct command *command = s->command;
    const struct nxcc_value *max_tries = command_get_value(command, "max-tries");
    int64_t job_count = command_get_value(command, "jobs")->integer;
    if (job_count < 1)
        return command_fail_usage(command, s->error, "--jobs must be 1 or more");
    if (max_tries->text && max_tries->integer < 1)
        return command_fail_usage(command, s->error, "--max-tries must be 1 or more");
    s->jobs = (size_t)NX_MIN(job_count, (int64_t)SHRINK_MAX_BATCH_SIZE);
    s->max_attempts = max_tries->text ? (size_t)max_tries->integer : SIZE_MAX;

    const char *limit_text = command_get_value(command, "memory-limit")->text;
    uint64_t limit = 0;
    s->memory_budget = command->host->available_memory(command->host);
    if (limit_text && nx_parse_size(limit_text, &limit) && limit > 0)
        s->memory_budget = NX_MIN(s->memory_budget, limit);
    return true;
}

/* Returns NULL if the model came from a pipe, which cannot be read again; only the serialized model
 * can then be run. */
static const char *get_original_model_path(struct session *s)
{
    struct stat status;
    const char *path = s->test_case.model;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) || nx_path_to_descriptor(path) >= 0)
        return nullptr;
    return make_absolute_path(s->arena, path);
}

/* ---- The search ---- */

struct search_context {
    struct session *s;
    size_t instructions; /* of the search's current module */
    bool switched_to_previous;
};

/* Returns true if the previous result is smaller and `next` has no stored result. A previous run
 * with another --jobs tested other candidates, so its stored results soon stop matching. */
static bool is_previous_result_smaller(const struct search_context *state, struct candidate next)
{
    const struct session *s = state->s;
    return s->previous && hlo_count_instructions(s->previous) < state->instructions &&
           result_store_lookup(&s->results, digest_candidate(next.bytes, next.flags)) ==
               RESULT_UNKNOWN;
}

static size_t evaluate_candidates(void *context, const struct shrink_candidate *candidates,
                                  size_t count)
{
    struct search_context *state = context;
    struct candidate inputs[SHRINK_MAX_BATCH_SIZE] = {0};
    for (size_t i = 0; i < count; i++) {
        inputs[i] = (struct candidate){
            candidates[i].bytes, hlo_count_instructions(candidates[i].module), state->s->flags};
    }
    state->switched_to_previous = is_previous_result_smaller(state, inputs[0]);
    size_t first =
        state->switched_to_previous ? SHRINK_STOP : find_first_failing(state->s, inputs, count);
    if (first < count)
        state->instructions = inputs[first].instructions;
    return first;
}

static void report_step(void *context, const char *name, size_t, size_t)
{
    report_session_step(context, name);
}

static void run_search(struct session *s, const struct hlo_module *module,
                       const char *reported_name)
{
    struct search_context state = {.s = s, .instructions = hlo_count_instructions(module)};
    struct nx_activity activity = {.on_step = report_step, .context = s};
    struct shrink_oracle oracle = {evaluate_candidates, &state, s->jobs, &activity,
                                   &s->has_stopped_early};
    const struct hlo_module *reduced = shrink_module(s->arena, module, reported_name, &oracle);
    if (state.switched_to_previous ||
        (s->previous && hlo_count_instructions(s->previous) < hlo_count_instructions(reduced))) {
        module = s->previous;
        s->previous = nullptr;
        set_best_result(s, make_candidate(s, module));
        reduced = shrink_module(s->arena, module, reported_name, &oracle);
    }
    /* Only the final module has reduced dimensions, so it is preferred even if a previous one has
     * one instruction fewer. */
    if (!s->is_out_of_attempts && hlo_count_instructions(reduced) <= s->instructions_before)
        set_best_result(s, make_candidate(s, reduced));
}

/* ---- Flags ---- */

/* Returns the best candidate without the optional flag `flag_index`, or without any optional flag
 * if that is SIZE_MAX. */
static struct candidate remove_optional_flags(struct session *s, size_t flag_index)
{
    struct candidate candidate = get_best_candidate(s);
    candidate.flags = (struct flags){0};
    for (size_t i = 0; i < s->flags.count; i++)
        if (!s->flags.items[i].is_optional || (flag_index != SIZE_MAX && i != flag_index))
            NX_PUSH(s->arena, &candidate.flags, s->flags.items[i]);
    return candidate;
}

static bool try_removing_flags(struct session *s, size_t flag_index)
{
    struct candidate candidate = remove_optional_flags(s, flag_index);
    if (candidate.flags.count == s->flags.count || find_first_failing(s, &candidate, 1) != 0)
        return false;
    s->flags = candidate.flags;
    return true;
}

static void remove_unneeded_flags(struct session *s)
{
    report_session_step(s, "flags");
    if (!try_removing_flags(s, SIZE_MAX))
        for (size_t i = s->flags.count; i-- > 0;)
            try_removing_flags(s, i);
}

/* ---- Anonymization ---- */

static const struct hlo_module *parse_best_module(struct session *s)
{
    struct nx_bytes bytes = {nx_copy_array(s->arena, s->best.bytes.data, s->best.bytes.size, 1),
                             s->best.bytes.size};
    const struct hlo_module *module = hlo_read_binary(s->arena, bytes, s->best_path, s->error);
    s->error->internal |= !module;
    return module;
}

/* Returns the anonymized `module` if it still fails, else NULL. On success, the best result is
 * saved to SMALL from then on. */
static const struct hlo_module *try_anonymizing(struct session *s, const struct hlo_module *module,
                                                bool keeps_small_constants)
{
    report_session_step(s, "names");
    const struct hlo_module *anonymous = shrink_anonymize(s->arena, module, keeps_small_constants);
    struct candidate candidate = make_candidate(s, anonymous);
    if (find_first_failing(s, &candidate, 1) != 0)
        return nullptr;
    switch_to_anonymized_result(s, candidate);
    return anonymous;
}

/* Returns NULL if `name` is NULL, unknown or ambiguous. */
static const char *find_anonymized_name(const struct hlo_module *module,
                                        const struct hlo_module *anonymous, const char *name)
{
    struct hlo_matches matches =
        name ? hlo_find_instructions(anonymous->arena, module, name) : (struct hlo_matches){0};
    if (matches.count != 1)
        return nullptr;
    struct hlo_match match = matches.items[0];
    return anonymous->computations.items[match.computation->index]
        ->instructions.items[match.instruction->index]
        ->name;
}

/* Anonymizing the full model removed the failure, but anonymizing the reduced module may not. */
static bool anonymize_result(struct session *s, const struct hlo_module *reduced)
{
    return try_anonymizing(s, reduced, false) ||
           (save_best_result(s) && report_failed_anonymization(s));
}

/* ---- The command ---- */

/* An unlisted dependency may have changed since the stored results were recorded. They then only
 * give a starting module, from which the search is repeated without them. */
static void repeat_without_stored_results(struct session *s)
{
    if (!s->is_resumed || !s->dependencies.is_incomplete || s->is_out_of_attempts || s->has_error)
        return;
    const struct hlo_module *module = parse_best_module(s);
    s->has_error = !module;
    if (!module)
        return;
    size_t instruction_count = s->best.instructions;
    s->previous = nullptr;
    result_store_clear(&s->results);
    run_search(s, module, nullptr);
    remove_unneeded_flags(s);
    /* Otherwise a --max-tries below the length of this search would never let a run finish. */
    s->is_out_of_attempts &= s->best.instructions < instruction_count;
}

static void warn_if_ambiguous(struct session *s, const struct hlo_module *module, const char *name)
{
    struct hlo_matches matches = hlo_find_instructions(s->arena, module, name);
    if (matches.count > 1)
        s->command->host->warning(s->command->host, nullptr,
                                  nx_format(s->arena,
                                            "the instruction that the error names is ambiguous: %s",
                                            hlo_describe_matches(s->arena, matches)),
                                  "the search assumes none of them, so it may take more tries");
}

[[nodiscard]] static bool report_result(struct session *s, const struct hlo_module *model)
{
    const struct hlo_module *reduced = parse_best_module(s);
    return reduced && (!s->ticket_path || write_ticket(s, model)) && print_summary(s, reduced);
}

static bool shrink_model(struct session *s, const struct hlo_module *module)
{
    const char *reported_name = s->first.instruction;
    if (reported_name)
        warn_if_ambiguous(s, module, reported_name);
    /* Anonymize first if possible, so that SMALL can be shared whenever the search stops. */
    const struct hlo_module *anonymous = s->anonymizes ? try_anonymizing(s, module, true) : nullptr;
    bool anonymizes_later = s->anonymizes && !anonymous;
    /* If a reserved attempt would leave none for the search, the next run confirms the result. */
    s->reserved_attempts =
        anonymizes_later + (s->attempts + anonymizes_later + 1 < s->max_attempts);
    run_search(s, anonymous ? anonymous : module,
               anonymous ? find_anonymized_name(module, anonymous, reported_name) : reported_name);
    remove_unneeded_flags(s);
    repeat_without_stored_results(s);
    s->reserved_attempts = 0;
    const struct hlo_module *reduced = s->has_error ? nullptr : parse_best_module(s);
    if (!reduced)
        return false;
    collect_sources(s, module, anonymous ? anonymous : module, reduced);
    return (!anonymizes_later || anonymize_result(s, reduced)) && save_best_result(s) &&
           confirm_final_failure(s) && report_result(s, module);
}

/* Declares the inputs first, so that an output that is also an input is rejected. */
static bool prepare_files(struct session *s)
{
    command_declare_model_input(s->command, s->test_case.model);
    if (s->test_case.is_mismatch)
        declare_input_paths(s->command, s->test_case.input_files);
    s->dependencies = dependencies_collect(s->command, &s->test_case);
    return prepare_output(s);
}

/* Called after the command has failed; preserves its error message. */
static void remove_names_from_output(struct session *s)
{
    if (!s->anonymizes || !s->test_case.model)
        return;
    s->error = NX_NEW(s->arena, struct nx_error, 1);
    if (prepare_files(s))
        remove_unused_directory(s);
}

[[nodiscard]] static bool run_shrink(struct command *command, struct nx_error *error)
{
    struct session *s = NX_NEW(command->arena, struct session, 1);
    *s = (struct session){.command = command,
                          .arena = command->arena,
                          .error = error,
                          .start_time = nx_get_monotonic_ns()};
    s->anonymizes = command_get_value(command, "anonymize")->integer;
    s->output = command_get_value(command, "output")->text;
    if (!check_mismatch_flags(command, error))
        return false;
    if (!test_case_resolve(command, &s->test_case, error) || !read_options(s)) {
        remove_names_from_output(s);
        return !error->message[0];
    }
    s->flags = s->test_case.flags;
    if (!prepare_files(s))
        return false;
    const struct hlo_module *module =
        import_load_module(s->arena, s->test_case.model, &command->activity, error);
    if (!module) {
        remove_unused_directory(s);
        return false;
    }
    if (s->test_case.vendor)
        dependencies_identify_compiler(command, s->test_case.vendor, s->work_directory,
                                       &s->dependencies);
    s->best_path = s->anonymizes ? s->named_best_path : s->output;
    struct candidate original = make_candidate(s, module);
    s->instructions_before = original.instructions;
    struct digest configuration =
        digest_configuration(&s->dependencies, original.bytes, s->flags, s->anonymizes);
    if (s->test_case.is_mismatch) {
        if (shrink_mismatch(s, module, get_original_model_path(s), configuration))
            return report_result(s, module);
        remove_unused_directory(s);
        return false;
    }
    result_store_load(&s->results, configuration, s->dependencies.files, &s->first);
    if (!confirm_initial_failure(s, get_original_model_path(s), original)) {
        remove_unused_directory(s);
        return false;
    }
    s->memory_per_attempt = s->first.peak_bytes + s->first.peak_bytes / 4;
    return shrink_model(s, module);
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, run_shrink);
}
