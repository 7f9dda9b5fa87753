/* Origins propagate forwards. A value inherits the origin of an operand only if it has non-finite
 * numbers itself, and only of a kind that its opcode can turn into them. So an infinity that an
 * operation absorbs, as 1 / (1 + exp(x)) does, does not reach the outputs. */
#include "non_finite.h"

#include "base/map.h"

#include <math.h>

/* In the order of preference as the cause of a NaN. */
enum kind { KIND_NAN, KIND_INFINITY, KIND_MINUS_INFINITY, KIND_COUNT };

struct occurrence {
    struct compare_origin origin;
    bool is_current;    /* the latest execution has this kind; otherwise an earlier one had it */
    size_t first_index; /* of the first number of this kind */
};

struct value_state {
    struct occurrence kinds[KIND_COUNT];
    double lowest; /* of an input or a constant */
};

struct compare_tracker {
    struct nx_arena *arena;
    const struct compare_session *session;
    bool is_cast, has_ranks;
    struct value_state *values; /* by value index */
    struct nx_map *sources;     /* the states of inputs and constants, computed on demand */
    size_t sequence;
};

struct compare_tracker *compare_tracker_new(struct nx_arena *arena,
                                            const struct compare_session *session, bool is_cast)
{
    struct compare_tracker *tracker = NX_NEW(arena, struct compare_tracker, 1);
    *tracker = (struct compare_tracker){
        .arena = arena,
        .session = session,
        .is_cast = is_cast,
        .values = NX_NEW(arena, struct value_state, session->graph->value_count),
        .sources = nx_map_new(arena)};
    return tracker;
}

/* Sets `is_current` and `first_index` of each of `kinds`. */
static void scan_kinds(const struct hlo_shape *shape, const void *data,
                       const struct nx_tensor_stats *stats, struct occurrence *kinds)
{
    for (int kind = 0; kind < KIND_COUNT; kind++)
        kinds[kind].is_current = false;
    size_t nan_count = stats->nan_count, infinity_count = stats->infinity_count;
    for (size_t i = 0; infinity_count > 0 || (nan_count > 0 && !kinds[KIND_NAN].is_current); i++) {
        double number = nx_get_number(shape->type, data, i);
        if (isfinite(number))
            continue;
        enum kind kind = isnan(number) ? KIND_NAN
                         : number > 0  ? KIND_INFINITY
                                       : KIND_MINUS_INFINITY;
        infinity_count -= kind != KIND_NAN;
        if (!kinds[kind].is_current)
            kinds[kind].first_index = i;
        kinds[kind].is_current = true;
    }
}

static const struct value_state *get_source_state(struct compare_tracker *tracker,
                                                  const struct compare_producer *producer,
                                                  size_t rank)
{
    const struct compare_session *session = tracker->session;
    const struct hlo_instruction *instruction = producer->value->instruction;
    bool is_input = producer->input_index != COMPARE_NO_INPUT;
    if (!is_input || session->rank_count == 1)
        rank = RT_NO_RANK;
    size_t key[] = {producer->value->index, producer->input_index, rank};
    void **slot = nx_map_get_slot(tracker->sources, key, sizeof key);
    if (*slot)
        return *slot;
    struct value_state *state = *slot = NX_NEW(tracker->arena, struct value_state, 1);
    size_t index = producer->input_index;
    if (rank != RT_NO_RANK)
        index += rank * (session->signature.inputs.count / session->rank_count);
    const struct hlo_shape *shape =
        is_input ? session->signature.inputs.items[index].shape : instruction->shape;
    if (!hlo_is_array(shape))
        return state;
    const void *data = is_input ? session->inputs[index] : instruction->literal[0];
    struct nx_tensor_stats stats =
        nx_compute_tensor_stats(shape->type, data, hlo_count_elements(shape));
    scan_kinds(shape, data, &stats, state->kinds);
    state->lowest = stats.lowest;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (state->kinds[kind].is_current)
            state->kinds[kind].origin = (struct compare_origin){
                .value = producer->value,
                .position.rank = rank,
                .sequence = is_input ? 0 : SIZE_MAX,
                .is_mask = kind == KIND_MINUS_INFINITY || (kind == KIND_INFINITY && !is_input)};
    return state;
}

/* Returns true if the cast of `reader` turns a mask value of `producer`, such as -1e9, into minus
 * infinity. */
static bool is_overflowing_mask(const struct compare_tracker *tracker,
                                const struct compare_value *reader,
                                const struct compare_producer *producer, double lowest)
{
    enum hlo_opcode opcode = reader->instruction->opcode;
    bool applies_mask = opcode == HLO_SELECT || opcode == HLO_ADD || opcode == HLO_CONVERT ||
                        producer->value->instruction->shape->rank == 0;
    return tracker->is_cast && reader->is_cast && applies_mask && !producer->value->is_traced &&
           nx_round_to(opt_get_rounding(reader->format), lowest) == -INFINITY;
}

/* Returns true if `source_kind` in operand `operand_index` can cause `kind` in the result. */
static bool can_propagate(enum hlo_opcode opcode, size_t operand_index, enum kind source_kind,
                          enum kind kind)
{
    if (source_kind == KIND_NAN)
        return kind == KIND_NAN;
    switch (opcode) {
    case HLO_EXPONENTIAL:
    case HLO_LOG:
    case HLO_SQRT:
        return kind == KIND_NAN ? source_kind == KIND_MINUS_INFINITY && opcode != HLO_EXPONENTIAL
                                : source_kind == KIND_INFINITY && kind == KIND_INFINITY;
    case HLO_RSQRT:
        return kind == KIND_NAN && source_kind == KIND_MINUS_INFINITY;
    case HLO_DIVIDE:
        return operand_index == 0;
    case HLO_ADD:
    case HLO_REDUCE:
    case HLO_SELECT:
    case HLO_MAXIMUM:
    case HLO_MINIMUM:
    case HLO_CONVERT:
        return kind == KIND_NAN || kind == source_kind;
    default:
        return true;
    }
}

struct search {
    const struct compare_value *reader; /* null for an output */
    enum kind kind;                     /* of `reader` */
    size_t first_index;
    struct compare_origin best;
    int best_score;
};

static void consider_occurrence(struct search *search, const struct occurrence *occurrence,
                                enum kind source_kind)
{
    /* An elementwise operation keeps the index of a NaN that it passes on. */
    bool has_same_index = search->reader && occurrence->first_index == search->first_index;
    int score = 1 + 32 * !occurrence->origin.is_mask + 16 * occurrence->is_current +
                8 * (source_kind == KIND_NAN) + 4 * has_same_index +
                2 * (source_kind == KIND_INFINITY);
    if (score > search->best_score ||
        (score == search->best_score && occurrence->origin.sequence < search->best.sequence)) {
        search->best = occurrence->origin;
        search->best_score = score;
    }
}

static void search_producers(struct compare_tracker *tracker, struct search *search,
                             const struct compare_producers *producers, size_t rank)
{
    const struct compare_value *reader = search->reader;
    for (size_t i = 0; i < producers->count; i++) {
        const struct compare_producer *producer = &producers->items[i];
        if (!producer->is_direct)
            continue;
        struct value_state state = producer->value->is_traced
                                       ? tracker->values[producer->value->index]
                                       : *get_source_state(tracker, producer, rank);
        if (reader && is_overflowing_mask(tracker, reader, producer, state.lowest))
            state.kinds[KIND_MINUS_INFINITY] = (struct occurrence){
                {.value = producer->value, .sequence = SIZE_MAX, .is_mask = true}, true, SIZE_MAX};
        /* A loop can stack the values of earlier iterations, and ranks share one state. */
        bool reads_earlier_values =
            !reader || reader->computation != producer->value->computation || tracker->has_ranks;
        for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
            const struct occurrence *occurrence = &state.kinds[kind];
            if (occurrence->origin.value && (occurrence->is_current || reads_earlier_values) &&
                (!reader || can_propagate(reader->instruction->opcode, producer->operand_index,
                                          kind, search->kind)))
                consider_occurrence(search, occurrence, kind);
        }
    }
}

void compare_track_value(struct compare_tracker *tracker, const struct compare_value *value,
                         const struct compare_position *position, const void *data,
                         const struct nx_tensor_stats *stats)
{
    struct value_state state = tracker->values[value->index];
    tracker->has_ranks |= position->rank != RT_NO_RANK;
    tracker->sequence++;
    scan_kinds(value->instruction->shape, data, stats, state.kinds);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (!state.kinds[kind].is_current)
            continue;
        struct search search = {value, kind, state.kinds[kind].first_index, {}, 0};
        search_producers(tracker, &search, &value->producers, position->rank);
        /* A constant NaN is a fill value, so the operation that selects it is the origin. */
        bool is_origin =
            !search.best.value ||
            (kind == KIND_NAN && (search.best.is_mask || search.best.sequence == SIZE_MAX));
        state.kinds[kind].origin =
            is_origin ? (struct compare_origin){value, *position, tracker->sequence, false}
                      : search.best;
    }
    tracker->values[value->index] = state;
}

struct compare_origin compare_find_origin(struct compare_tracker *tracker,
                                          const struct compare_producers *producers, size_t rank)
{
    struct search search = {};
    search_producers(tracker, &search, producers, rank);
    return search.best;
}
