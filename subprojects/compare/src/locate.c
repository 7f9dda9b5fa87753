/* Finds the cast that causes a mismatch. The trace proposes candidates: the origin of a NaN, and
 * the values at which the error jumps. Each candidate is then tested in a run with only its cast,
 * so that a harmless jump is not reported. If no candidate fails alone, a small model is
 * bisected. */
#include "findings.h"
#include "trace.h"
#include "variant.h"

#include <math.h>
#include <stdlib.h>

constexpr size_t MAX_REPORTED_CASTS = 5;
/* Above this estimate for one execution, the search uses as few executions as it can. */
constexpr double LARGE_MODEL_FLOPS = 2e9;
/* A cast qualifies as the cause with an error of at least 1 / SIMILAR_ERROR_FACTOR of the largest,
 * or of at least SIMILAR_ERROR_FACTOR times the tolerance. */
constexpr double SIMILAR_ERROR_FACTOR = 4;
constexpr size_t MAX_ANCESTORS = 24;
constexpr int MAX_ANCESTOR_DEPTH = 4;

struct search_limits {
    size_t min_candidates, max_candidates; /* tested even if one fails, and if none does */
    size_t max_ancestors;                  /* tested for the cause */
    bool is_small_model;                   /* permits a bisection, and more tests */
};

struct candidate {
    const struct compare_value *cast;
    struct compare_event event; /* the first wrong value, if the trace has one */
    double error_ratio;
};

struct search {
    struct compare_session *session;
    struct search_limits limits;
    bool has_non_finite_mismatch;
    NX_LIST(struct candidate) tested;
    struct nx_error *error;
};

/* A value and those that it is computed from, nearest first. */
struct ancestors {
    const struct compare_value *items[MAX_ANCESTORS];
    size_t count;
};

static const struct compare_value_trace *get_trace(const struct search *search,
                                                   const struct compare_value *value)
{
    return &search->session->trace->values[value->index];
}

static struct ancestors collect_ancestors(const struct compare_value *value)
{
    struct ancestors ancestors = {{value}, 1};
    int depths[MAX_ANCESTORS] = {};
    for (size_t next = 0; next < ancestors.count && depths[next] < MAX_ANCESTOR_DEPTH; next++) {
        const struct compare_producers *producers = &ancestors.items[next]->producers;
        for (size_t i = 0; i < producers->count && ancestors.count < MAX_ANCESTORS; i++) {
            depths[ancestors.count] = depths[next] + 1;
            ancestors.items[ancestors.count++] = producers->items[i].value;
        }
    }
    return ancestors;
}

/* Returns the cast that most likely causes an error at `value`, or null: the farthest ancestor
 * that loses integers, otherwise the nearest cast. */
static const struct compare_value *find_likeliest_cast(const struct search *search,
                                                       const struct compare_value *value)
{
    struct ancestors ancestors = collect_ancestors(value);
    const struct compare_value *cast = nullptr;
    for (size_t i = 0; i < ancestors.count; i++)
        if (ancestors.items[i]->is_cast &&
            (!cast || get_trace(search, ancestors.items[i])->has_lost_integers))
            cast = ancestors.items[i];
    return cast;
}

[[nodiscard]] static bool measure_casts(struct search *search,
                                        const struct compare_value *const *casts, size_t count,
                                        double *error_ratio)
{
    struct compare_variant variant = compare_make_cast_variant(search->session, "test casts");
    variant.casts = casts;
    variant.cast_count = count;
    return compare_measure_variant(search->session, &variant, error_ratio, search->error);
}

/* Does nothing if `cast` is null or is no cast. If it was tested, retains the earlier event. */
[[nodiscard]] static bool test_candidate(struct search *search, const struct compare_value *cast,
                                         struct compare_event event)
{
    if (!cast || !cast->is_cast)
        return true;
    for (size_t i = 0; i < search->tested.count; i++) {
        struct compare_event *known = &search->tested.items[i].event;
        if (search->tested.items[i].cast != cast)
            continue;
        if (event.value && known->value &&
            get_trace(search, event.value)->sequence < get_trace(search, known->value)->sequence)
            *known = event;
        return true;
    }
    struct candidate candidate = {cast, event, 0};
    if (!measure_casts(search, &cast, 1, &candidate.error_ratio))
        return false;
    NX_PUSH(search->session->arena, &search->tested, candidate);
    return true;
}

/* Each later operation rounds an unrepresentable value again, and fails alone too. So of the casts
 * with a large error, the earliest is the cause. Returns null if no cast fails alone. */
static struct candidate *find_cause(const struct search *search)
{
    double largest = 0;
    for (size_t i = 0; i < search->tested.count; i++)
        largest = fmax(largest, search->tested.items[i].error_ratio);
    double threshold = search->has_non_finite_mismatch
                           ? INFINITY
                           : fmin(largest / SIMILAR_ERROR_FACTOR, SIMILAR_ERROR_FACTOR);
    struct candidate *cause = nullptr;
    for (size_t i = 0; i < search->tested.count; i++) {
        struct candidate *candidate = &search->tested.items[i];
        if (candidate->error_ratio > 1 && candidate->error_ratio >= threshold &&
            (!cause || get_trace(search, candidate->cast)->sequence <
                           get_trace(search, cause->cast)->sequence))
            cause = candidate;
    }
    return cause;
}

static bool should_test_more(const struct search *search)
{
    return search->tested.count <
           (find_cause(search) ? search->limits.min_candidates : search->limits.max_candidates);
}

static struct compare_event origin_to_event(const struct search *search,
                                            const struct compare_origin *origin)
{
    return (struct compare_event){origin->value, origin->position,
                                  get_trace(search, origin->value)->non_finite_difference};
}

static int compare_jumps(const void *left, const void *right)
{
    const struct compare_value_trace *a = *(const struct compare_value_trace *const *)left;
    const struct compare_value_trace *b = *(const struct compare_value_trace *const *)right;
    if (a->jump != b->jump)
        return a->jump < b->jump ? 1 : -1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

[[nodiscard]] static bool test_jumps(struct search *search)
{
    const struct compare_session *session = search->session;
    NX_LIST(const struct compare_value_trace *) jumps = {};
    for (size_t v = 0; v < session->graph->value_count; v++)
        if (session->trace->values[v].jump > 0)
            NX_PUSH(session->arena, &jumps, &session->trace->values[v]);
    if (jumps.count > 0)
        qsort(jumps.items, jumps.count, sizeof(void *), compare_jumps);
    for (size_t i = 0; i < jumps.count && should_test_more(search); i++) {
        const struct compare_origin *absorbed = &jumps.items[i]->absorbed;
        struct compare_event event = absorbed->value && !absorbed->is_mask
                                         ? origin_to_event(search, absorbed)
                                         : jumps.items[i]->jump_event;
        if (!test_candidate(search, find_likeliest_cast(search, event.value), event))
            return false;
    }
    return true;
}

/* A lost update is no jump, since its output stays close to the reference. Tests the producer of
 * the failing output with the largest error. */
[[nodiscard]] static bool test_worst_output(struct search *search)
{
    const struct compare_session *session = search->session;
    const struct compare_output *outputs = session->report.outputs;
    size_t worst = 0, count = session->signature.outputs.count;
    for (size_t i = 1; i < count; i++)
        if (outputs[i].error_ratio > outputs[worst].error_ratio)
            worst = i;
    const struct compare_producers *producers =
        &session->graph->output_producers[worst % (count / session->rank_count)];
    if (outputs[worst].updated_input == COMPARE_NO_INPUT || producers->count == 0)
        return true;
    struct compare_event event = {
        producers->items[0].value,
        {.rank = session->rank_count > 1 ? worst / (count / session->rank_count) : RT_NO_RANK},
        outputs[worst].difference};
    return test_candidate(search, event.value, event);
}

/* Tests whether a cast just before that of `cause` fails too: first the readers of altered
 * constants, then the direct operands. */
[[nodiscard]] static bool test_ancestors(struct search *search, struct candidate cause)
{
    struct ancestors ancestors = collect_ancestors(cause.cast);
    size_t limit = search->tested.count + search->limits.max_ancestors;
    for (size_t i = 1; i < ancestors.count && search->tested.count < limit; i++)
        if (compare_reads_altered_constant(ancestors.items[i]) &&
            (search->limits.is_small_model || i <= cause.cast->producers.count) &&
            !test_candidate(search, ancestors.items[i], cause.event))
            return false;
    for (size_t i = 0; search->limits.is_small_model && i < cause.cast->producers.count &&
                       search->tested.count <= limit;
         i++)
        if (!test_candidate(search, cause.cast->producers.items[i].value, cause.event))
            return false;
    return true;
}

/* Halves the set of casts towards the larger error, and tests the one that remains. */
[[nodiscard]] static bool bisect_casts(struct search *search)
{
    const struct compare_graph *graph = search->session->graph;
    NX_LIST(const struct compare_value *) casts = {};
    for (size_t v = 0; v < graph->value_count; v++)
        if (graph->values[v].is_cast)
            NX_PUSH(search->session->arena, &casts, &graph->values[v]);
    while (casts.count > 1) {
        size_t half = casts.count / 2;
        double first_error, second_error;
        if (!measure_casts(search, casts.items, half, &first_error) ||
            !measure_casts(search, casts.items + half, casts.count - half, &second_error))
            return false;
        bool is_second_worse = second_error > first_error;
        casts.items += is_second_worse ? half : 0;
        casts.count = is_second_worse ? casts.count - half : half;
    }
    return casts.count == 0 || test_candidate(search, casts.items[0], (struct compare_event){});
}

[[nodiscard]] static bool test_candidates(struct search *search)
{
    const struct compare_trace *trace = search->session->trace;
    if (trace->cast_origin.value &&
        !test_candidate(search, find_likeliest_cast(search, trace->cast_origin.value),
                        origin_to_event(search, &trace->cast_origin)))
        return false;
    bool has_non_finite_cause = find_cause(search) != nullptr;
    if (!has_non_finite_cause && (!test_jumps(search) || !test_worst_output(search)))
        return false;
    if (!find_cause(search) && search->limits.is_small_model && !bisect_casts(search))
        return false;
    if (search->tested.count == 0 && trace->first_outside.value &&
        !test_candidate(search, find_likeliest_cast(search, trace->first_outside.value),
                        trace->first_outside))
        return false;
    return has_non_finite_cause || !find_cause(search) ||
           test_ancestors(search, *find_cause(search));
}

static int compare_errors(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->error_ratio != b->error_ratio)
        return a->error_ratio < b->error_ratio ? 1 : -1;
    return (a->cast->index > b->cast->index) - (a->cast->index < b->cast->index);
}

static void report_cast(struct compare_session *session, const struct candidate *candidate)
{
    const struct compare_event *event = &candidate->event;
    if (candidate->error_ratio == 0 || session->report.casts.count == MAX_REPORTED_CASTS)
        return;
    bool has_position = event->value && event->value->computation == candidate->cast->computation;
    NX_PUSH(session->arena, &session->report.casts,
            (struct compare_cast){
                compare_make_site(candidate->cast, has_position ? &event->position : nullptr),
                opt_get_format_name(candidate->cast->format), candidate->error_ratio});
}

/* Sets `out` to the first failing output of `value`, a part of the entry computation's result.
 * `*output_index` counts the outputs visited so far. */
static void find_failing_output(const struct compare_session *session,
                                const struct hlo_instruction *value, size_t *output_index,
                                struct compare_event *out)
{
    if (value->opcode == HLO_TUPLE) {
        for (size_t k = 0; k < value->operand_count; k++)
            find_failing_output(session, value->operands[k], output_index, out);
        return;
    }
    const struct hlo_shape *const *leaves = hlo_get_leaf_shapes(session->arena, &value->shape);
    for (size_t leaf = 0; leaf < value->shape->leaf_count && !out->value; leaf++) {
        if (!hlo_is_array(leaves[leaf]) || session->report.outputs[(*output_index)++].passed)
            continue;
        out->value = compare_find_value(session->graph, value);
        out->difference = session->report.outputs[*output_index - 1].difference;
    }
}

static void report_first_mismatch(const struct search *search, struct compare_event event)
{
    struct compare_session *session = search->session;
    const struct compare_trace *trace = session->trace;
    if (!event.value && trace->cast_origin.value)
        event = origin_to_event(search, &trace->cast_origin);
    if (!event.value)
        event = trace->first_outside;
    /* The trace misses integers, moved values, and elements that were not sampled. */
    for (size_t rank = 0, output_index = 0; !event.value && rank < session->rank_count; rank++) {
        find_failing_output(session, session->graph->module->entry->root, &output_index, &event);
        event.position.rank = session->rank_count > 1 ? rank : RT_NO_RANK;
    }
    session->report.first_mismatch = compare_make_site(event.value, &event.position);
    session->report.first_difference = event.difference;
}

[[nodiscard]] static bool report_findings(struct search *search)
{
    struct compare_session *session = search->session;
    if (search->tested.count > 0)
        qsort(search->tested.items, search->tested.count, sizeof(struct candidate), compare_errors);
    struct candidate *cause = find_cause(search);
    /* The largest jump need not be on the first rank that is wrong. */
    bool needs_trace =
        cause && (!cause->event.value ||
                  (cause->event.position.rank != RT_NO_RANK && search->limits.is_small_model &&
                   cause->event.difference.non_finite_mismatch_count == 0));
    struct compare_event event = {};
    if (needs_trace && !compare_trace_single_cast(session, cause->cast, &event, search->error))
        return false;
    if (event.value)
        cause->event = event;
    report_first_mismatch(search, cause ? cause->event : (struct compare_event){});
    if (cause)
        report_cast(session, cause);
    for (size_t i = 0; i < search->tested.count; i++)
        if (&search->tested.items[i] != cause)
            report_cast(session, &search->tested.items[i]);
    /* Many overflows are harmless, such as that of a mask. Only a proven one is reported. */
    const struct compare_value *origin = session->trace->cast_origin.value;
    if (!cause)
        return !origin || !origin->is_cast ||
               compare_find_range_errors(session, origin, search->error);
    if (!compare_find_range_errors(session, cause->cast, search->error) ||
        !compare_measure_constants(session, cause->cast, search->error))
        return false;
    for (size_t i = 0; search->limits.is_small_model && i < search->tested.count; i++)
        if (&search->tested.items[i] != cause && search->tested.items[i].error_ratio > 1 &&
            !compare_measure_constants(session, search->tested.items[i].cast, search->error))
            return false;
    return true;
}

static struct compare_site origin_to_site(const struct compare_origin *origin)
{
    return origin->value ? compare_make_site(origin->value, &origin->position)
                         : (struct compare_site){};
}

bool compare_locate_faults(struct compare_session *session, struct nx_error *error)
{
    struct compare_report *report = &session->report;
    struct search search = {.session = session, .error = error};
    bool needs_trace = !report->passed;
    for (size_t i = 0; i < session->signature.outputs.count; i++) {
        const struct nx_difference *difference = &report->outputs[i].difference;
        search.has_non_finite_mismatch |= difference->non_finite_mismatch_count > 0;
        needs_trace |= difference->reference.nan_count + difference->reference.infinity_count > 0;
    }
    if (needs_trace) {
        if (!compare_trace_runs(session, error))
            return false;
        report->reference_non_finite = origin_to_site(&session->trace->reference_origin);
        report->cast_non_finite = origin_to_site(&session->trace->cast_origin);
        search.limits = session->trace->flops > LARGE_MODEL_FLOPS
                            ? (struct search_limits){1, 4, 1, false}
                            : (struct search_limits){3, 10, 2, true};
    }
    if (!report->passed && (!test_candidates(&search) || !report_findings(&search)))
        return nx_add_error_context(error, "while locating the mismatch");
    compare_list_degenerate_constants(session);
    return true;
}
