/* The search for a single wrong instruction. Each one is tested alone, on the host's values of its
 * operands, so no error can accumulate or be masked. One probe tests many instructions at once. */
#include "search.h"

#include "base/number.h"
#include "shrink/reducer/edit.h"

/* A probe tests this many instructions, or 1 / MAX_BATCH_COUNT of the suspects if that is more. */
constexpr size_t MIN_BATCH_SIZE = 1024;
constexpr size_t MAX_BATCH_COUNT = 8;
/* The limit on the operands and results of one probe, which must fit in a core's memory. */
constexpr uint64_t MAX_BATCH_BYTES = UINT64_C(2) << 30;
/* The number of independent segments in the probe that orders the suspects. */
constexpr size_t SEGMENT_COUNT = 32;
constexpr size_t MAX_INCONCLUSIVE_COUNT = 32;

bool is_search_stopped(const struct prober *prober)
{
    const struct session *s = prober->s;
    return s->has_error || s->is_out_of_attempts || s->inconclusive_count >= MAX_INCONCLUSIVE_COUNT;
}

static struct selection slice_selection(struct selection selection, size_t start, size_t count)
{
    return (struct selection){selection.items + start, count, count};
}

static struct values collect_mismatched_values(struct nx_arena *arena, const struct probe *probe)
{
    struct values values = {};
    for (size_t i = 0; probe->outputs && i < probe->subgraph.outputs.count; i++)
        if (probe->outputs[i].status != OUTPUT_MATCHES)
            NX_PUSH(arena, &values, probe->subgraph.outputs.items[i]);
    return values;
}

/* ---- Testing instructions alone ---- */

/* Runs the instruction as a module of its own. */
static struct probe *confirm_instruction(struct prober *prober, const struct scope *scope,
                                         const struct hlo_instruction *instruction)
{
    struct probe *probe = run_probe(prober, scope, (struct selection){&instruction, 1, 1}, 1, 0);
    if (find_output(probe, OUTPUT_WRONG) != SIZE_MAX)
        return probe;
    prober->s->inconclusive_count += probe->outputs && !is_control_flow(instruction);
    nx_arena_free(probe->arena);
    return nullptr;
}

static struct probe *examine_output(struct prober *prober, const struct scope *scope,
                                    const struct hlo_instruction *instruction,
                                    enum output_status status)
{
    struct probe *fault =
        is_control_flow(instruction) ? find_fault_in_callees(prober, scope, instruction) : nullptr;
    if (fault || status != OUTPUT_WRONG || is_search_stopped(prober))
        return fault;
    return confirm_instruction(prober, scope, instruction);
}

/* Examines the instructions of `probe` that have a mismatch, in program order. */
static struct probe *examine_outputs(struct prober *prober, const struct scope *scope,
                                     const struct probe *probe)
{
    struct values outputs = probe->subgraph.outputs;
    struct probe *fault = nullptr;
    for (size_t i = 0; i < outputs.count && !fault && !is_search_stopped(prober);) {
        const struct hlo_instruction *instruction = outputs.items[i].instruction;
        enum output_status worst_status = OUTPUT_MATCHES;
        for (; i < outputs.count && outputs.items[i].instruction == instruction; i++)
            worst_status = NX_MAX(worst_status, probe->outputs[i].status);
        if (worst_status != OUTPUT_MATCHES)
            fault = examine_output(prober, scope, instruction, worst_status);
    }
    return fault;
}

/* Halves a batch that does not compile or run, so that one such instruction hides no other. */
static struct probe *test_batch(struct prober *prober, const struct scope *scope,
                                struct selection batch)
{
    if (is_search_stopped(prober))
        return nullptr;
    struct probe *probe = run_probe(prober, scope, batch, 1, 0);
    bool is_conclusive = probe->outputs != nullptr;
    record_rounding_error(prober, probe);
    struct probe *fault = is_conclusive ? examine_outputs(prober, scope, probe) : nullptr;
    nx_arena_free(probe->arena);
    if (is_conclusive || batch.count == 1)
        return fault;
    size_t half = batch.count / 2;
    fault = test_batch(prober, scope, slice_selection(batch, 0, half));
    return fault ? fault
                 : test_batch(prober, scope, slice_selection(batch, half, batch.count - half));
}

/* Returns how many of `instructions`, from the first, one probe can test. */
static size_t compute_batch_size(const struct prober *prober, struct selection instructions,
                                 size_t suspect_count)
{
    size_t limit = NX_MAX(MIN_BATCH_SIZE, nx_divide_up(suspect_count, MAX_BATCH_COUNT));
    /* The host, the device's copy and the variants each hold the values once. */
    uint64_t byte_limit = NX_MIN(MAX_BATCH_BYTES, prober->s->memory_budget / 8), bytes = 0;
    size_t count = 0;
    for (; count < NX_MIN(instructions.count, limit); count++) {
        const struct hlo_instruction *instruction = instructions.items[count];
        bytes += hlo_get_shape_bytes(instruction->shape);
        for (size_t k = 0; k < instruction->operand_count; k++)
            bytes += hlo_get_shape_bytes(instruction->operands[k]->shape);
        if (bytes > byte_limit && count > 0)
            break;
    }
    return count;
}

static struct probe *test_instructions(struct prober *prober, const struct scope *scope,
                                       struct selection instructions, size_t suspect_count)
{
    struct probe *fault = nullptr;
    while (instructions.count > 0 && !fault && !is_search_stopped(prober)) {
        size_t count = compute_batch_size(prober, instructions, suspect_count);
        fault = test_batch(prober, scope, slice_selection(instructions, 0, count));
        instructions = slice_selection(instructions, count, instructions.count - count);
    }
    return fault;
}

/* ---- Ordering the suspects ---- */

/* Returns, by instruction index, whether an instruction contributes to a mismatch of its segment.
 */
static bool *mark_likely_suspects(struct nx_arena *arena, struct prober *prober,
                                  const struct scope *scope, struct selection suspects)
{
    bool *is_likely = NX_NEW(arena, bool, scope->module->entry->instructions.count);
    struct probe *probe =
        run_probe(prober, scope, suspects, nx_divide_up(suspects.count, SEGMENT_COUNT), 0);
    struct selection likely = select_dependencies(probe->arena, scope->module,
                                                  collect_mismatched_values(probe->arena, probe),
                                                  probe->subgraph.group_ids);
    for (size_t i = 0; i < likely.count; i++)
        is_likely[likely.items[i]->index] = true;
    nx_arena_free(probe->arena);
    return is_likely;
}

struct probe *find_fault(struct prober *prober, const struct scope *scope,
                         const struct probe *mismatch)
{
    struct nx_arena *scratch = nx_arena_new(prober->s->arena);
    struct selection suspects = select_dependencies(
        scratch, scope->module, collect_mismatched_values(scratch, mismatch), nullptr);
    const bool *is_likely = compute_batch_size(prober, suspects, suspects.count) < suspects.count
                                ? mark_likely_suspects(scratch, prober, scope, suspects)
                                : nullptr;
    struct selection likely = {}, unlikely = {};
    for (size_t i = 0; i < suspects.count; i++)
        if (hlo_get_category(suspects.items[i]) != HLO_CATEGORY_STRUCTURAL)
            NX_PUSH(scratch, is_likely && is_likely[suspects.items[i]->index] ? &likely : &unlikely,
                    suspects.items[i]);
    struct probe *fault = test_instructions(prober, scope, likely, suspects.count);
    if (!fault)
        fault = test_instructions(prober, scope, unlikely, suspects.count);
    if (!fault && suspects.count > 1)
        fault = find_faulty_combination(prober, scope, suspects,
                                        find_output(mismatch, OUTPUT_WRONG) != SIZE_MAX);
    nx_arena_free(scratch);
    return fault;
}
