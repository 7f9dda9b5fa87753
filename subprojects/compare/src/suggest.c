/* Searches for a small set of --keep-f32 patterns that removes a mismatch.
 *
 * The casts are grouped into patterns, and these are ordered by how suspect the trace makes them.
 * Exempting all of them passes. The search finds the shortest passing prefix, whose last pattern is
 * therefore required, and repeats that on the patterns before it. Each test applies the patterns as
 * `compile` does, so the result is verified by construction. */
#include "base/map.h"
#include "compiler/compiler.h"
#include "outputs.h"
#include "trace.h"
#include "variant.h"

#include <math.h>
#include <stdlib.h>

/* The search ends at MAX_EXECUTIONS for the session, but not before MIN_TESTS of its own. */
constexpr size_t MAX_EXECUTIONS = 40;
constexpr size_t MIN_TESTS = 20;
/* A scope with a larger share of the matmul FLOPs in its inner scopes is split by source line. */
constexpr double MAX_INNER_FLOP_SHARE = 0.25;

/* In ascending order of suspicion. */
enum suspicion {
    SUSPICION_NONE,
    SUSPICION_JUMP,
    SUSPICION_UPDATE,
    SUSPICION_RANGE,
    SUSPICION_FAILS_ALONE
};

struct group {
    const char *pattern;
    enum suspicion suspicion;
    double jump;
    size_t sequence;
};

struct suggester {
    struct compare_session *session;
    NX_LIST(struct group *) groups;
    struct nx_string_list required;
    size_t test_count;
    struct nx_error *error;
};

/* Returns a map from each scope to the matmul FLOPs of the scopes within it, as a double. */
static struct nx_map *sum_inner_flops(const struct compare_session *session, double *total)
{
    struct nx_map *sums = nx_map_new(session->arena);
    for (size_t v = 0; v < session->graph->value_count; v++) {
        const char *scope = session->graph->values[v].names.scope;
        double flops = compare_count_matmul_flops(session, &session->graph->values[v]);
        *total += flops;
        for (const char *end = strchr(scope, '/'); end && flops > 0; end = strchr(end + 1, '/')) {
            void **slot = nx_map_get_slot(sums, scope, (size_t)(end - scope));
            if (!*slot)
                *slot = NX_NEW(session->arena, double, 1);
            *(double *)*slot += flops;
        }
    }
    return sums;
}

static const char *choose_pattern(const struct compare_value *value,
                                  const struct nx_map *inner_flops, double total_flops)
{
    const char *scope = value->names.scope, *source = value->origin.source;
    const double *flops = nx_map_get(inner_flops, scope, strlen(scope));
    if (scope[0] && !strstr(scope, "while/body") &&
        (!flops || *flops <= MAX_INNER_FLOP_SHARE * total_flops))
        return scope;
    if (source && strchr(source, ':'))
        return strrchr(source, '/') ? strrchr(source, '/') + 1 : source;
    return scope[0] ? value->names.path : value->instruction->name;
}

static bool is_out_of_range(const struct compare_session *session,
                            const struct compare_value *value, enum opt_cast_format format)
{
    const struct compare_value_trace *trace = &session->trace->values[value->index];
    struct nx_rounding rounding = opt_get_rounding(format);
    rounding.saturate = false;
    return trace->has_lost_integers || isinf(nx_round_to(rounding, trace->reference_peak));
}

static enum suspicion rate_value(const struct compare_session *session,
                                 const struct compare_value *value)
{
    const struct compare_report *report = &session->report;
    for (size_t i = 0; i < report->casts.count; i++)
        if (report->casts.items[i].site.instruction == value->instruction &&
            report->casts.items[i].error_ratio > 1)
            return SUSPICION_FAILS_ALONE;
    if (value->instruction == report->first_mismatch.instruction)
        return SUSPICION_FAILS_ALONE;
    bool has_range_error = is_out_of_range(session, value, value->format);
    for (size_t i = 0; i < value->producers.count; i++)
        has_range_error |= is_out_of_range(session, value->producers.items[i].value, value->format);
    if (has_range_error)
        return SUSPICION_RANGE;
    size_t outputs_per_rank = session->signature.outputs.count / session->rank_count;
    for (size_t i = 0; i < outputs_per_rank; i++)
        if (!report->outputs[i].passed && report->outputs[i].updated_input != COMPARE_NO_INPUT &&
            session->graph->output_producers[i].items[0].value == value)
            return SUSPICION_UPDATE;
    return session->trace->values[value->index].jump > 0 ? SUSPICION_JUMP : SUSPICION_NONE;
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    if (a->suspicion != b->suspicion)
        return a->suspicion < b->suspicion ? 1 : -1;
    if (a->jump != b->jump)
        return a->jump < b->jump ? 1 : -1;
    if (a->sequence != b->sequence)
        return a->sequence > b->sequence ? 1 : -1;
    return strcmp(a->pattern, b->pattern);
}

static void create_groups(struct suggester *suggester)
{
    const struct compare_session *session = suggester->session;
    double total_flops = 0;
    const struct nx_map *inner_flops = sum_inner_flops(session, &total_flops);
    struct nx_map *by_pattern = nx_map_new(session->arena);
    for (size_t v = 0; v < session->graph->value_count; v++) {
        const struct compare_value *value = &session->graph->values[v];
        if (!value->is_cast)
            continue;
        const char *pattern = choose_pattern(value, inner_flops, total_flops);
        void **slot = nx_map_get_slot(by_pattern, pattern, strlen(pattern));
        struct group *group = *slot;
        if (!group) {
            group = *slot = NX_NEW(session->arena, struct group, 1);
            *group =
                (struct group){.pattern = pattern, .sequence = session->trace->values[v].sequence};
            NX_PUSH(session->arena, &suggester->groups, group);
        }
        enum suspicion suspicion = rate_value(session, value);
        if (suspicion > group->suspicion)
            group->suspicion = suspicion;
        group->jump = fmax(group->jump, session->trace->values[v].jump);
    }
    if (suggester->groups.count > 0)
        qsort(suggester->groups.items, suggester->groups.count, sizeof(void *), compare_groups);
}

/* Returns the required patterns, and those of the first `prefix_length` groups. */
static struct nx_string_list list_patterns(const struct suggester *suggester, size_t prefix_length)
{
    struct nx_string_list patterns = {};
    for (size_t i = 0; i < prefix_length; i++)
        NX_PUSH(suggester->session->arena, &patterns, suggester->groups.items[i]->pattern);
    for (size_t i = suggester->required.count; i-- > 0;)
        NX_PUSH(suggester->session->arena, &patterns, suggester->required.items[i]);
    return patterns;
}

[[nodiscard]] static bool test_prefix(struct suggester *suggester, size_t prefix_length,
                                      bool *passed)
{
    struct compare_session *session = suggester->session;
    struct compare_variant variant = compare_make_cast_variant(session, "test patterns");
    struct nx_arena *scratch = nx_arena_new(session->arena);
    struct hlo_module *module = hlo_module_clone(scratch, session->source);
    opt_keep_f32(module, list_patterns(suggester, prefix_length), nullptr);
    bool succeeded =
        opt_run_passes(module, &variant.settings, OPT_ALL_PASSES, nullptr, suggester->error);
    if (succeeded) {
        compiler_schedule(module);
        succeeded = compare_execute_module(session, module, &variant, nullptr,
                                           session->cast_outputs, suggester->error);
    }
    nx_arena_free(scratch);
    suggester->test_count++;
    *passed = succeeded && compare_compute_error_ratio(session) <= 1;
    return succeeded;
}

static bool can_test(const struct suggester *suggester)
{
    return suggester->test_count < MIN_TESTS ||
           suggester->session->execution_count + 1 < MAX_EXECUTIONS;
}

/* Lowers `*length`, for which the prefix passes, as far as the tests permit. Prefixes shorter than
 * `min_length` fail. Doubles the length until one passes, and then bisects. */
[[nodiscard]] static bool shorten_prefix(struct suggester *suggester, size_t min_length,
                                         size_t *length, bool *is_verified)
{
    bool is_doubling = true;
    while (min_length < *length && can_test(suggester)) {
        size_t middle = min_length + (*length - min_length) / 2;
        size_t tested_length = is_doubling && 2 * min_length < middle ? 2 * min_length : middle;
        bool passed;
        if (!test_prefix(suggester, tested_length, &passed))
            return false;
        if (passed)
            *length = tested_length;
        else
            min_length = tested_length + 1;
        *is_verified |= passed;
        is_doubling &= !passed;
    }
    return true;
}

/* Removes each pattern that is a scope within another one. */
static struct nx_string_list remove_nested_patterns(struct nx_arena *arena,
                                                    struct nx_string_list patterns)
{
    struct nx_string_list outermost = {};
    for (size_t i = 0; i < patterns.count; i++) {
        bool is_nested = false;
        for (size_t k = 0; k < patterns.count; k++)
            is_nested |= nx_starts_with(patterns.items[i], patterns.items[k]) &&
                         patterns.items[i][strlen(patterns.items[k])] == '/';
        if (!is_nested)
            NX_PUSH(arena, &outermost, patterns.items[i]);
    }
    return outermost;
}

static double compute_cast_flop_share(const struct compare_session *session,
                                      struct nx_string_list patterns)
{
    double total = 0, cast = 0;
    for (size_t v = 0; v < session->graph->value_count; v++) {
        const struct compare_value *value = &session->graph->values[v];
        double flops = compare_count_matmul_flops(session, value);
        bool is_cast = flops > 0 && value->is_cast;
        for (size_t i = 0; is_cast && i < patterns.count; i++)
            is_cast = !opt_match_pattern(patterns.items[i], &value->names);
        total += flops;
        cast += is_cast ? flops : 0;
    }
    return total > 0 ? cast / total : NAN;
}

bool compare_suggest_patterns(struct compare_session *session, struct compare_suggestion *out,
                              struct nx_error *error)
{
    *out =
        (struct compare_suggestion){.is_verified = session->report.passed, .cast_flop_share = NAN};
    if (session->report.passed)
        return true;
    struct suggester suggester = {.session = session, .error = error};
    create_groups(&suggester);
    size_t length = suggester.groups.count;
    if (!shorten_prefix(&suggester, 1, &length, &out->is_verified) ||
        (length > 0 && !out->is_verified && !test_prefix(&suggester, length, &out->is_verified)))
        return false;
    if (!out->is_verified)
        return true;
    while (length > 0 && can_test(&suggester)) {
        NX_PUSH(session->arena, &suggester.required, suggester.groups.items[--length]->pattern);
        if (!shorten_prefix(&suggester, 0, &length, &out->is_verified))
            return false;
    }
    out->patterns = remove_nested_patterns(session->arena, list_patterns(&suggester, length));
    out->cast_flop_share = compute_cast_flop_share(session, out->patterns);
    return true;
}
