/* Decides whether rounding explains a mismatch, by running variants of the subgraph on the host.
 *
 * Any output is explained if it matches the host at another precision. An output of several
 * instructions is also explained if a variant moves it about as far as the device does. */
#include "isolated.h"
#include "probe.h"

#include "shrink/reducer/edit.h"

#include <math.h>

/* A device error of up to this multiple of a variant's error counts as rounding. */
constexpr double ERROR_MARGIN = 4;
/* A variant may never leave a loop that ends on its data. */
constexpr double MIN_TIMEOUT_SECONDS = 10;
constexpr double TIMEOUT_FACTOR = 20;

/* ---- Perturbation ---- */

struct perturbation {
    double relative_error; /* the minimum; each type has at least its own rounding error */
    bool alternates_sign;
    size_t count;
};

static double get_type_epsilon(enum nx_type type)
{
    return type == NX_BF16 ? 0x1p-7 : type == NX_F16 ? 0x1p-10 : 0x1p-22;
}

static struct hlo_instruction *perturb_result(struct hlo_builder *b,
                                              struct hlo_instruction *instruction, void *context,
                                              struct nx_error *)
{
    struct perturbation *perturbation = context;
    enum nx_type type = instruction->shape->type;
    if (hlo_get_category(instruction) == HLO_CATEGORY_STRUCTURAL || is_control_flow(instruction) ||
        !nx_is_float(type) || nx_types[type].bits < 16)
        return instruction;
    double error = fmax(perturbation->relative_error, get_type_epsilon(type));
    if (perturbation->alternates_sign && perturbation->count++ % 2)
        error = -error;
    hlo_append_instruction(b->module->arena, b->computation, instruction);
    return hlo_emit_binary(b, HLO_MULTIPLY, instruction,
                           hlo_emit_splat(b, instruction->shape, 1 + error));
}

/* Returns `base` with every computed float scaled by a rounding error, or null. Scalar functions,
 * such as comparators, are unchanged. */
[[nodiscard]] static const struct hlo_module *perturb_module(struct nx_arena *arena,
                                                             const struct hlo_module *base,
                                                             struct perturbation perturbation)
{
    struct hlo_module *module = hlo_module_clone(arena, base);
    struct hlo_rewrite rewrite = {.rule = perturb_result, .context = &perturbation};
    bool *is_subprogram = NX_NEW(arena, bool, module->computations.count);
    is_subprogram[module->entry->index] = true;
    for (size_t c = module->computations.count; c-- > 0;) {
        struct hlo_computation *computation = module->computations.items[c];
        struct nx_error ignored_error;
        if (!is_subprogram[c])
            continue;
        for (size_t i = 0; i < computation->instructions.count; i++) {
            const struct hlo_instruction *caller = computation->instructions.items[i];
            for (size_t k = 0; is_control_flow(caller) && k < caller->callee_count; k++)
                is_subprogram[caller->callees[k]->index] = true;
        }
        if (!hlo_rewrite_computation(module, computation, &rewrite, &ignored_error))
            return nullptr;
    }
    return module;
}

/* ---- Classification ---- */

struct variant {
    enum host_precision precision;
    bool is_perturbed, alternates_sign;
};

/* Returns true if the output depends on the result of another instruction in its group, or comes
 * from a loop, call or conditional. */
static bool is_compound_output(const struct subgraph *subgraph, size_t output)
{
    const struct hlo_instruction *instruction = subgraph->outputs.items[output].instruction;
    for (size_t k = 0; k < instruction->operand_count; k++) {
        const struct hlo_instruction *operand = instruction->operands[k];
        if (subgraph->group_ids[operand->index] == subgraph->group_ids[instruction->index] &&
            operand->operand_count > 0)
            return true;
    }
    return is_control_flow(instruction);
}

static bool is_explained(const struct prober *prober, const struct probe *probe, size_t output,
                         struct variant variant, const void *variant_data)
{
    const struct hlo_shape *shape = probe->signature->outputs.items[output].shape;
    size_t count = hlo_count_elements(shape);
    if (!variant.is_perturbed && nx_compare_tensors(shape->type, probe->device_outputs[output],
                                                    variant_data, count, prober->tolerance)
                                         .mismatch_count == 0)
        return true;
    if (!is_compound_output(&probe->subgraph, output))
        return false;
    const struct nx_difference *actual = &probe->outputs[output].difference;
    struct nx_difference rounded = nx_compare_tensors(
        shape->type, variant_data, probe->host_outputs[output], count, prober->tolerance);
    return (double)actual->non_finite_mismatch_count <=
               ERROR_MARGIN * (double)rounded.non_finite_mismatch_count &&
           actual->norm_error <= ERROR_MARGIN * rounded.norm_error;
}

/* A variant that cannot run explains nothing. */
static void apply_variant(const struct prober *prober, struct probe *probe, struct variant variant)
{
    struct nx_arena *scratch = nx_arena_new(probe->arena);
    struct nx_error ignored_error;
    const struct hlo_module *module = probe->subgraph.module;
    if (variant.is_perturbed)
        module = perturb_module(scratch, module,
                                (struct perturbation){.relative_error = prober->rounding_error,
                                                      .alternates_sign = variant.alternates_sign});
    const struct engine_executable *executable =
        module ? host_compile(scratch, &prober->host, module, variant.precision, &ignored_error)
               : nullptr;
    struct isolated_execution execution = {
        probe->signature, probe->inputs,
        fmax(MIN_TIMEOUT_SECONDS, TIMEOUT_FACTOR * probe->host_seconds)};
    void **outputs =
        executable ? execute_on_host(scratch, &execution, executable, &ignored_error) : nullptr;
    for (size_t i = 0; outputs && i < probe->subgraph.outputs.count; i++)
        if (probe->outputs[i].status == OUTPUT_WRONG &&
            is_explained(prober, probe, i, variant, outputs[i]))
            probe->outputs[i].status = OUTPUT_ROUNDED;
    nx_arena_free(scratch);
}

static bool has_wrong_compound_output(const struct probe *probe)
{
    for (size_t i = 0; i < probe->subgraph.outputs.count; i++)
        if (probe->outputs[i].status == OUTPUT_WRONG && is_compound_output(&probe->subgraph, i))
            return true;
    return false;
}

void classify_rounding(const struct prober *prober, struct probe *probe)
{
    static const struct variant variants[] = {
        {.precision = PRECISION_BF16},
        {.precision = PRECISION_UNCAST},
        {.precision = PRECISION_UNCAST, .is_perturbed = true},
        {.precision = PRECISION_UNCAST, .is_perturbed = true, .alternates_sign = true},
    };
    for (size_t i = 0; i < NX_COUNT(variants); i++)
        if (variants[i].is_perturbed ? has_wrong_compound_output(probe)
                                     : find_output(probe, OUTPUT_WRONG) != SIZE_MAX)
            apply_variant(prober, probe, variants[i]);
}
