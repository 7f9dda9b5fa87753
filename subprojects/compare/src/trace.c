#include "trace.h"

#include "recording.h"
#include "target/cost.h"
#include "variant.h"

#include <math.h>

/* A jump is an error of at least MIN_JUMP_ROUNDOFFS unit roundoffs, and at least MIN_JUMP times
 * that of the operands. A later iteration replaces it only with a jump MIN_JUMP times larger. */
constexpr double MIN_JUMP = 3;
constexpr double MIN_JUMP_ROUNDOFFS = 4;
/* The cost of an element of any value, in matmul FLOPs. */
constexpr double ELEMENT_COST = 16;

struct tracer {
    struct compare_session *session;
    struct compare_trace *trace;
    struct compare_tracker *tracker;
    size_t sequence;
    struct compare_event first_outside;
};

double compare_count_matmul_flops(const struct compare_session *session,
                                  const struct compare_value *value)
{
    return compare_is_matmul(value->instruction)
               ? target_count_instruction_flops(value->instruction) *
                     (double)session->trace->values[value->index].execution_count
               : 0;
}

static void observe_reference(void *context, const struct compare_value *value,
                              const struct compare_position *position, const void *data)
{
    struct tracer *tracer = context;
    struct compare_value_trace *state = &tracer->trace->values[value->index];
    struct nx_tensor_stats stats = compare_compute_stats(value, data);
    if (state->execution_count++ == 0)
        state->sequence = ++tracer->sequence;
    state->reference_peak = fmax(state->reference_peak, stats.peak);
    compare_track_value(tracer->tracker, value, position, data, &stats);
    if (tracer->trace->recording)
        compare_record_value(tracer->trace->recording, value, position, data, &stats);
}

static void update_jump(struct tracer *tracer, const struct compare_event *event, double error)
{
    const struct compare_value *value = event->value;
    struct compare_value_trace *states = tracer->trace->values, *state = &states[value->index];
    enum opt_cast_format format = tracer->session->options.settings.precision.format;
    double roundoff = ldexp(0.5, -opt_get_rounding(format).mantissa_bits);
    double operand_error = roundoff / 2;
    for (size_t i = 0; i < value->producers.count; i++)
        operand_error =
            fmax(operand_error, states[value->producers.items[i].value->index].max_error);
    state->max_error = fmax(state->max_error, error);
    double jump = error / operand_error;
    if (error < MIN_JUMP_ROUNDOFFS * roundoff || jump < MIN_JUMP * fmax(state->jump, 1))
        return;
    state->jump = jump;
    state->jump_event = *event;
    state->absorbed = compare_find_origin(tracer->tracker, &value->producers, event->position.rank);
}

/* Sets `tracer->first_outside`. Returns false if the reference has no record of the value. */
[[nodiscard]] static bool measure_event(struct tracer *tracer, struct compare_event *event,
                                        const void *data, const struct nx_tensor_stats *stats,
                                        struct compare_measurement *measurement)
{
    if (!compare_measure_value(tracer->trace->recording, event->value, &event->position, data,
                               stats, measurement))
        return false;
    event->difference = measurement->difference;
    if (!tracer->first_outside.value &&
        event->difference.mismatch_count > event->difference.non_finite_mismatch_count)
        tracer->first_outside = *event;
    return true;
}

static void observe_cast(void *context, const struct compare_value *value,
                         const struct compare_position *position, const void *data)
{
    struct tracer *tracer = context;
    struct compare_event event = {value, *position, {}};
    struct nx_tensor_stats stats = compare_compute_stats(value, data);
    struct compare_measurement measurement;
    if (measure_event(tracer, &event, data, &stats, &measurement)) {
        struct compare_value_trace *state = &tracer->trace->values[value->index];
        state->has_lost_integers |= measurement.has_lost_integers;
        /* The cap keeps a value whose reference is almost zero from outranking real jumps. */
        update_jump(tracer, &event, fmin(measurement.error, 1));
        const struct nx_tensor_stats *reference = &event.difference.reference;
        if (state->non_finite_difference.count == 0 &&
            stats.nan_count + stats.infinity_count >
                reference->nan_count + reference->infinity_count)
            state->non_finite_difference = event.difference;
    }
    compare_track_value(tracer->tracker, event.value, position, data, &stats);
}

static void observe_single_cast(void *context, const struct compare_value *value,
                                const struct compare_position *position, const void *data)
{
    struct tracer *tracer = context;
    if (tracer->first_outside.value)
        return;
    struct compare_event event = {value, *position, {}};
    struct nx_tensor_stats stats = compare_compute_stats(value, data);
    struct compare_measurement measurement;
    /* A value without a record cannot be the result, so the failure needs no handling. */
    (void)measure_event(tracer, &event, data, &stats, &measurement);
}

static const bool *select_traced_values(struct nx_arena *arena, const struct compare_graph *graph)
{
    bool *is_probed = NX_NEW(arena, bool, graph->value_count);
    for (size_t v = 0; v < graph->value_count; v++)
        is_probed[v] = graph->values[v].is_traced;
    return is_probed;
}

/* Returns the earliest origin among the outputs that are non-finite in the reference or, if
 * `is_cast`, that differ from it in their non-finite numbers. */
static struct compare_origin find_output_origin(const struct tracer *tracer, bool is_cast)
{
    const struct compare_session *session = tracer->session;
    size_t outputs_per_rank = session->signature.outputs.count / session->rank_count;
    struct compare_origin earliest = {};
    for (size_t i = 0; i < session->signature.outputs.count; i++) {
        const struct nx_difference *difference = &session->report.outputs[i].difference;
        if (is_cast ? difference->non_finite_mismatch_count == 0
                    : difference->reference.nan_count + difference->reference.infinity_count == 0)
            continue;
        struct compare_origin origin = compare_find_origin(
            tracer->tracker, &session->graph->output_producers[i % outputs_per_rank],
            i / outputs_per_rank);
        if (origin.value && !origin.is_mask &&
            (!earliest.value || origin.sequence < earliest.sequence))
            earliest = origin;
    }
    return earliest;
}

static double estimate_flops(const struct compare_session *session)
{
    double flops = 0;
    for (size_t v = 0; v < session->graph->value_count; v++) {
        const struct compare_value *value = &session->graph->values[v];
        if (value->is_traced)
            flops += compare_count_matmul_flops(session, value) +
                     ELEMENT_COST * (double)hlo_count_elements(value->instruction->shape) *
                         (double)session->trace->values[v].execution_count;
    }
    return flops;
}

bool compare_trace_runs(struct compare_session *session, struct nx_error *error)
{
    struct nx_arena *arena = session->arena;
    const bool *is_probed = select_traced_values(arena, session->graph);
    struct compare_trace *trace = session->trace = NX_NEW(arena, struct compare_trace, 1);
    trace->values = NX_NEW(arena, struct compare_value_trace, session->graph->value_count);
    if (!session->report.passed)
        trace->recording = compare_recording_new(arena, session, is_probed);

    struct tracer tracer = {session, trace, compare_tracker_new(arena, session, false), 0, {}};
    struct compare_variant variant = compare_make_reference_variant(session, "trace uncast run");
    variant.probes = &(struct compare_probes){is_probed, observe_reference, &tracer};
    if (!compare_execute_variant(session, &variant, session->cast_outputs, error))
        return false;
    trace->reference_origin = find_output_origin(&tracer, false);
    trace->flops = estimate_flops(session);
    if (session->report.passed)
        return true;

    tracer.tracker = compare_tracker_new(arena, session, true);
    variant = compare_make_cast_variant(session, "trace cast run");
    variant.probes = &(struct compare_probes){is_probed, observe_cast, &tracer};
    if (!compare_execute_variant(session, &variant, session->cast_outputs, error))
        return false;
    trace->cast_origin = find_output_origin(&tracer, true);
    trace->first_outside = tracer.first_outside;
    return true;
}

bool compare_trace_single_cast(struct compare_session *session, const struct compare_value *cast,
                               struct compare_event *out, struct nx_error *error)
{
    struct tracer tracer = {.session = session, .trace = session->trace};
    struct compare_variant variant = compare_make_cast_variant(session, "trace one cast");
    variant.casts = &cast;
    variant.cast_count = 1;
    variant.probes = &(struct compare_probes){select_traced_values(session->arena, session->graph),
                                              observe_single_cast, &tracer};
    bool succeeded = compare_execute_variant(session, &variant, session->cast_outputs, error);
    *out = tracer.first_outside;
    return succeeded;
}
