/* An output that is an input plus a small change passes the golden rule even if the change is lost,
 * so the change is compared too. Its error is a mean and not a maximum: an optimizer such as Adam
 * turns any rounding of a gradient near zero into a full step in the opposite direction. */
#include "outputs.h"

#include <float.h>
#include <math.h>

/* The largest mean change, relative to the input, of an output that counts as an update. */
constexpr double MAX_RELATIVE_CHANGE = 0.1;
constexpr double MIN_UPDATE_TOLERANCE = 0.05;
constexpr int MAX_UPDATE_DEPTH = 3;
constexpr size_t MAX_UPDATE_SAMPLES = 1 << 14;

/* Sums of magnitudes over a sample of the finite elements. */
struct update_sums {
    double input, change, error;
};

static struct update_sums sum_update(const struct hlo_shape *shape, const void *input,
                                     const void *actual, const void *reference)
{
    struct update_sums sums = {};
    size_t count = hlo_count_elements(shape);
    /* An odd stride visits every column of a matrix whose width is a power of 2. */
    for (size_t i = 0, stride = (count / MAX_UPDATE_SAMPLES) | 1; i < count; i += stride) {
        double before = nx_get_number(shape->type, input, i);
        double after = nx_get_number(shape->type, reference, i);
        double error = fabs(nx_get_number(shape->type, actual, i) - after);
        if (!isfinite(error) || !isfinite(before) || after == before)
            continue;
        sums.input += fabs(before);
        sums.change += fabs(after - before);
        /* The order of f32 operations alone can change the last bit. */
        sums.error += fmax(error - FLT_EPSILON * fabs(after), 0);
    }
    return sums;
}

/* Returns true if an update can pass its input through `instruction`. */
static bool is_update_step(const struct hlo_instruction *instruction)
{
    enum hlo_opcode opcode = instruction->opcode;
    return opcode == HLO_ADD || opcode == HLO_SUBTRACT || opcode == HLO_MULTIPLY ||
           opcode == HLO_SELECT || opcode == HLO_CONVERT || opcode == HLO_SCATTER;
}

struct update_search {
    const struct compare_session *session;
    const struct hlo_shape *shape;
    size_t first_input; /* of the output's rank */
    const void *actual, *reference;
    struct compare_output *output;
};

static void evaluate_update(const struct update_search *search, size_t input_index)
{
    const struct compare_session *session = search->session;
    if (!hlo_shape_equal(session->signature.inputs.items[input_index].shape, search->shape))
        return;
    struct update_sums sums =
        sum_update(search->shape, session->inputs[input_index], search->actual, search->reference);
    if (sums.change == 0 || sums.change > MAX_RELATIVE_CHANGE * sums.input)
        return;
    struct nx_tolerance tolerance = session->options.tolerance;
    search->output->updated_input = input_index;
    search->output->update_error = sums.error / sums.change;
    search->output->allowed_update_error =
        fmax(tolerance.relative, MIN_UPDATE_TOLERANCE) + tolerance.absolute;
}

static void find_update(const struct update_search *search,
                        const struct compare_producers *producers, int depth)
{
    for (size_t i = 0; i < producers->count && search->output->updated_input == COMPARE_NO_INPUT;
         i++) {
        const struct compare_producer *producer = &producers->items[i];
        if (!producer->is_direct)
            continue;
        if (producer->input_index != COMPARE_NO_INPUT && depth > 0)
            evaluate_update(search, search->first_input + producer->input_index);
        else if (depth < MAX_UPDATE_DEPTH && is_update_step(producer->value->instruction))
            find_update(search, &producer->value->producers, depth + 1);
    }
}

static struct compare_output evaluate_output(const struct compare_session *session, size_t index,
                                             const void *actual, const void *reference)
{
    const struct hlo_shape *shape = session->signature.outputs.items[index].shape;
    size_t inputs_per_rank = session->signature.inputs.count / session->rank_count;
    size_t outputs_per_rank = session->signature.outputs.count / session->rank_count;
    struct compare_output output = {.difference = nx_compare_tensors(shape->type, actual, reference,
                                                                     hlo_count_elements(shape),
                                                                     session->options.tolerance),
                                    .updated_input = COMPARE_NO_INPUT};
    struct update_search search = {session, shape,     index / outputs_per_rank * inputs_per_rank,
                                   actual,  reference, &output};
    if (nx_is_float(shape->type))
        find_update(&search, &session->graph->output_producers[index % outputs_per_rank], 0);
    double update_ratio = output.updated_input == COMPARE_NO_INPUT
                              ? 0
                              : output.update_error / output.allowed_update_error;
    output.error_ratio = fmax(output.difference.error_ratio, update_ratio);
    output.passed = output.difference.mismatch_count == 0 && update_ratio <= 1;
    return output;
}

bool compare_evaluate_outputs(const struct compare_session *session, const void *const *actual,
                              void *const *reference, struct compare_output *outputs)
{
    bool passed = true;
    for (size_t i = 0; i < session->signature.outputs.count; i++) {
        outputs[i] = evaluate_output(session, i, actual[i], reference[i]);
        passed &= outputs[i].passed;
    }
    return passed;
}

void compare_report_outputs(struct compare_session *session)
{
    struct compare_report *report = &session->report;
    report->outputs =
        NX_NEW(session->arena, struct compare_output, session->signature.outputs.count);
    report->passed = compare_evaluate_outputs(session, (const void *const *)session->cast_outputs,
                                              session->reference_outputs, report->outputs);
}

double compare_compute_error_ratio(const struct compare_session *session)
{
    double ratio = 0;
    for (size_t i = 0; i < session->signature.outputs.count; i++)
        ratio = fmax(ratio, evaluate_output(session, i, session->cast_outputs[i],
                                            session->reference_outputs[i])
                                .error_ratio);
    return ratio;
}
