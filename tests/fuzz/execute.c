/* Executes each small module that the verifier accepts: as `compile` would at -O0 and -O2, and
 * without passes, as `run` would a third-party NEFF. Besides sanitizer reports, it aborts if a pass
 * produces an invalid module or an error is internal. */
#include "compiler/compiler.h"
#include "fuzz.h"

#include "base/number.h"
#include "compiler/passes.h"
#include "hlo/build.h"
#include "hlo/random.h"
#include "hlo/signature.h"
#include "hlo/verify.h"
#include "import/read.h"
#include "runtime/runtime.h"
#include "target/cost.h"
#include "target/findings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_INSTRUCTIONS = 400;
constexpr int MAX_BYTES = 1 << 16;
constexpr int MAX_WORK = 1 << 21;
constexpr int MEAN_TRIP_COUNT = 4;
constexpr int MAX_RANKS = 12;

static void abort_with_error(const char *stage, const struct nx_error *error)
{
    fprintf(stderr, "%s: %s\n", stage, error->message);
    abort();
}

/* Returns `ok`. Aborts on an internal error; other errors are valid rejections. */
static bool check_result(bool ok, const char *stage, const struct nx_error *error)
{
    if (!ok && error->internal)
        abort_with_error(stage, error);
    return ok;
}

/* Returns a high estimate of the operation count of `instruction`. */
static double estimate_work(const struct hlo_instruction *instruction, const double *callee_work)
{
    double elements = 1, callees = 0;
    for (size_t i = 0; i <= instruction->operand_count; i++) {
        const struct hlo_shape *shape =
            i < instruction->operand_count ? instruction->operands[i]->shape : instruction->shape;
        if (hlo_get_shape_bytes(shape) > MAX_BYTES)
            return MAX_WORK;
        elements +=
            (double)(hlo_is_array(shape) ? hlo_count_elements(shape) : hlo_get_shape_bytes(shape));
    }
    for (size_t i = 0; i < instruction->callee_count; i++)
        callees += callee_work[instruction->callees[i]->index];
    if (instruction->opcode == HLO_CALL || instruction->opcode == HLO_FUSION ||
        instruction->opcode == HLO_CONDITIONAL || instruction->opcode == HLO_NXCC_MANUAL)
        return elements + callees;
    if (instruction->opcode == HLO_WHILE)
        return MEAN_TRIP_COUNT * (elements + callees);

    struct hlo_ints window = hlo_get_ints(instruction, HLO_ATTR_WINDOW_SIZE);
    double repeats = 1;
    for (size_t i = 0; i < window.count; i++)
        repeats *= (double)NX_MAX(window.items[i], 1); /* unverified for opcodes that ignore it */
    if (instruction->opcode == HLO_FFT || instruction->opcode == HLO_CHOLESKY ||
        instruction->opcode == HLO_TRIANGULAR_SOLVE)
        repeats = elements / 8;
    return elements * repeats * (1 + callees / 4);
}

static bool is_small(struct nx_arena *arena, const struct hlo_module *module)
{
    double *work = NX_NEW(arena, double, module->computations.count);
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++)
            work[c] += estimate_work(computation->instructions.items[i], work);
        if (work[c] >= MAX_WORK)
            return false;
    }
    return hlo_count_instructions(module) <= MAX_INSTRUCTIONS &&
           hlo_infer_ranks(module).count <= MAX_RANKS;
}

/* Makes `condition` false with a fixed probability in each iteration. Every loop then terminates,
 * with its state and body unchanged. */
static void add_random_exit(struct hlo_module *module, struct hlo_computation *condition)
{
    struct nx_arena *arena = module->arena;
    struct hlo_builder b = {module, condition, condition->root};
    struct hlo_instruction *one = hlo_emit_scalar(&b, NX_F32, 1);
    struct hlo_instruction *sample =
        HLO_EMIT(&b, HLO_RNG, one->shape, hlo_emit_scalar(&b, NX_F32, 0),
                 hlo_emit_scalar(&b, NX_F32, MEAN_TRIP_COUNT));
    hlo_set_int(arena, sample, HLO_ATTR_DISTRIBUTION, HLO_RNG_UNIFORM);
    struct hlo_instruction *should_continue =
        HLO_EMIT(&b, HLO_COMPARE, condition->root->shape, sample, one);
    hlo_set_int(arena, should_continue, HLO_ATTR_DIRECTION, HLO_GT);
    condition->root = hlo_emit_binary(&b, HLO_AND, condition->root, should_continue);
}

static void bound_loops(struct hlo_module *module)
{
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++)
            if (computation->instructions.items[i]->opcode == HLO_WHILE)
                add_random_exit(module, computation->instructions.items[i]->callees[1]);
    }
}

static void free_block(void *block)
{
    free(block);
}

/* Uses malloc, so that AddressSanitizer detects accesses past the end. */
static void *allocate_exact_buffer(struct nx_arena *arena, const struct hlo_shape *shape,
                                   const void *values)
{
    size_t bytes = hlo_get_shape_bytes(shape);
    void *buffer = malloc(NX_MAX(bytes, 1));
    if (!buffer)
        abort();
    nx_arena_own(arena, free_block, buffer);
    return values ? memcpy(buffer, values, bytes) : buffer;
}

static void execute_module(const struct hlo_module *module, bool reference, struct nx_error *error)
{
    struct nx_arena *arena = module->arena;
    struct rt_options options = {.reference = reference, .threads = 1};
    struct rt_program *program = rt_load_program(arena, module, &options, error);
    if (!check_result(program != nullptr, "rt_load", error))
        return;
    const void **values = hlo_generate_random_inputs(arena, module, 1, error);
    if (!values)
        return;
    struct hlo_signature signature = hlo_get_signature(arena, module);
    size_t rank_count = rt_get_rank_count(program), input_count = signature.inputs.count,
           output_count = signature.outputs.count;
    const void **inputs = NX_NEW(arena, const void *, rank_count *input_count);
    void **outputs = NX_NEW(arena, void *, rank_count *output_count);
    for (size_t rank = 0; rank < rank_count; rank++) {
        for (size_t i = 0; i < input_count; i++)
            inputs[rank * input_count + i] =
                allocate_exact_buffer(arena, signature.inputs.items[i].shape, values[i]);
        for (size_t i = 0; i < output_count; i++)
            outputs[rank * output_count + i] =
                allocate_exact_buffer(arena, signature.outputs.items[i].shape, nullptr);
    }
    struct rt_execution execution = {.inputs = inputs, .outputs = outputs};
    check_result(rt_execute_standalone(program, execution, error), "rt_execute", error);
}

[[nodiscard]] static bool compile_module(struct hlo_module *module,
                                         const struct opt_settings *settings,
                                         struct nx_error *error)
{
    for (size_t i = 0; i < opt_pass_count; i++) {
        const struct opt_pass *pass = &opt_passes[i];
        if (pass->level > settings->level)
            continue;
        if (!check_result(pass->run(module, settings, error), pass->name, error))
            return false;
        if (!hlo_verify_module(module, nullptr, error))
            abort_with_error(pass->name, error);
    }
    if (!check_result(rt_check_module(module, error), "rt_check", error))
        return false;
    if (settings->level > 0)
        compiler_schedule(module);
    enum rt_allocator allocator =
        settings->level ? RT_ALLOCATOR_COLORING : RT_ALLOCATOR_LINEAR_SCAN;
    return check_result(rt_assign_buffers(module, allocator, &(size_t){0}, error), "buffers",
                        error);
}

/* Derives the precision flags from the input's `size`, so that replays are deterministic. */
static struct opt_precision select_precision(size_t size)
{
    return (struct opt_precision){
        .scope = size % 3,
        .format = size / 3 % 4,
        .lossy_transposes = size % 5 == 0,
        .saturate_infinity = size % 7 == 0,
        .narrow_accumulation = size % 2 == 0,
        .upcast_to_f32 = size % 11 == 0,
        .relabel_f8e4m3fn = size % 13 == 0,
    };
}

[[nodiscard]] static bool test_module(struct nx_arena *arena, void *context, struct nx_error *error)
{
    const struct nx_bytes *input = context;
    struct hlo_module *module = read_model_bytes(arena, *input, "input", error);
    if (!module || !hlo_verify_module(module, nullptr, error))
        return true;
    struct target_options options = {.lnc = 1};
    if (!target_find_by_name("trn1", &options.target))
        abort();
    target_check_module(arena, module, &options);
    target_estimate_cost(arena, module, &options);
    if (!is_small(arena, module))
        return true;

    bound_loops(module);
    execute_module(hlo_module_clone(arena, module), false, error);
    const struct opt_settings settings[] = {
        {.level = 0},
        {.level = 2},
        {.level = 2,
         .precision = select_precision(input->size),
         .expand_batch_norm_training = true},
    };
    for (size_t i = 0; i < NX_COUNT(settings); i++) {
        struct hlo_module *compiled = hlo_module_clone(arena, module);
        if (compile_module(compiled, &settings[i], error))
            execute_module(compiled, settings[i].level == 0, error);
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nx_error error = {0};
    if (!nx_run_guarded(test_module, &(struct nx_bytes){data, size}, &error))
        abort_with_error("a small module", &error);
    return 0;
}
