/* The executor's entry points: check, load, evaluate. */
#include "run/program.h"

#include "hlo/callback.h"
#include "hlo/compound.h"
#include "hlo/unknown.h"
#include "parallel.h"
#include "ranks/ranks.h"
#include "run/routine.h"

[[nodiscard]] static struct rt_setup
create_setup(struct nx_arena *arena, const struct rt_options *options, struct nx_error *error)
{
    struct rt_program *program = NX_NEW(arena, struct rt_program, 1);
    program->ranks.count = 1;
    program->options = *options;
    /* Threads beyond the usable cores would only spin against each other. */
    unsigned usable = options->threads == 1 ? 1 : options->cpu_count;
    if (usable == 0)
        usable = rt_count_available_threads();
    program->options.threads = options->threads ? NX_MIN(options->threads, usable) : usable;
    program->planner = (struct rt_planner){arena, RT_ALLOCATOR_COLORING, true, nx_map_new(arena)};
    program->routines = nx_map_new(arena);
    program->fusions = nx_map_new(arena);
    return (struct rt_setup){arena, program, program->options.threads, error};
}

static const struct rt_options serial_reference_options = {.reference = true, .threads = 1};

typedef bool instruction_check(struct rt_setup *setup, const struct hlo_instruction *instruction);

[[nodiscard]] static bool check_instructions(struct rt_setup *setup,
                                             const struct hlo_module *module,
                                             instruction_check *check)
{
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++)
            if (!check(setup, computation->instructions.items[i]))
                return false;
    }
    return true;
}

/* Lowering rejects these cases with a hint, so here they indicate a corrupt program. */
static bool is_concrete(struct rt_setup *setup, const struct hlo_instruction *instruction)
{
    if (instruction->shape->dynamic ||
        (instruction->opcode == HLO_CONSTANT && !instruction->literal))
        return nx_fail(setup->error, "cannot execute %s: it has %s",
                       hlo_describe_instruction(setup->arena, instruction),
                       instruction->shape->dynamic ? "a dynamic shape" : "no value");
    if (hlo_is_compound(instruction) || hlo_find_unknown_type(instruction->shape))
        return nx_fail(setup->error,
                       "cannot execute %s: it has a form or type that no kernel takes",
                       hlo_describe_instruction(setup->arena, instruction));
    return true;
}

static bool has_kernel(struct rt_setup *setup, const struct hlo_instruction *instruction)
{
    bool needs_none = rt_is_alias_only(instruction) || rt_is_control_flow(instruction) ||
                      instruction->opcode == HLO_FUSION || instruction->opcode == HLO_NXCC_MANUAL ||
                      hlo_get_shape_bytes(instruction->shape) == 0;
    bool supported = !hlo_has_trait(instruction, HLO_NO_HOST);
    if (supported && needs_none)
        return true;
    struct rt_kernel kernel = {0};
    return rt_prepare_step(setup, instruction, &kernel);
}

[[nodiscard]] static bool validate_module(struct rt_setup *setup, const struct hlo_module *module)
{
    setup->program->ranks = hlo_infer_ranks(module);
    setup->program->has_callbacks = hlo_module_has_callback(module);
    return check_instructions(setup, module, is_concrete) &&
           rt_check_rank_use(setup->arena, module, setup->program->ranks, setup->error);
}

bool rt_check_module(const struct hlo_module *module, struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    struct rt_setup setup = create_setup(scratch, &serial_reference_options, error);
    bool runnable =
        validate_module(&setup, module) && check_instructions(&setup, module, has_kernel);
    nx_arena_free(scratch);
    return runnable;
}

size_t rt_get_rank_count(const struct rt_program *program)
{
    return program->ranks.style == HLO_PER_RANK ? (size_t)program->ranks.count : 1;
}

/* Appends the array leaves of `shape`, whose first leaf has the index `first_leaf`. */
static void add_array_leaves(struct nx_arena *arena, struct rt_leaf_indices *indices,
                             const struct hlo_shape *shape, size_t first_leaf)
{
    const struct hlo_shape *const *leaves = hlo_get_leaf_shapes(arena, &shape);
    for (size_t i = 0; i < shape->leaf_count; i++)
        if (hlo_is_array(leaves[i]))
            NX_PUSH(arena, indices, first_leaf + i);
}

[[nodiscard]] static struct rt_program *load_computation(struct rt_setup *setup,
                                                         const struct hlo_computation *computation)
{
    struct rt_program *program = setup->program;
    program->computation = computation;
    program->entry = rt_routine_prepare(setup, computation);
    if (!program->entry)
        return nullptr;
    size_t rank_count = rt_get_rank_count(program);
    if (rank_count > 1 || program->entry->needs_scheduler)
        program->scheduler = rt_scheduler_new(setup, program->entry, rank_count, rank_count > 1);

    program->argument_count = rt_get_planned_frame(&program->planner, computation)->arguments.count;
    program->result_count = computation->root->shape->leaf_count;
    for (size_t i = 0, first_leaf = 0; i < computation->parameters.count; i++) {
        const struct hlo_shape *shape = computation->parameters.items[i]->shape;
        add_array_leaves(setup->arena, &program->input_leaves, shape, first_leaf);
        first_leaf += shape->leaf_count;
    }
    add_array_leaves(setup->arena, &program->output_leaves, computation->root->shape, 0);
    program->argument_inputs = NX_NEW(setup->arena, size_t, program->argument_count);
    for (size_t i = 0; i < program->input_leaves.count; i++)
        program->argument_inputs[program->input_leaves.items[i]] = i;
    return program;
}

struct rt_program *rt_load_program(struct nx_arena *arena, const struct hlo_module *module,
                                   const struct rt_options *options, struct nx_error *error)
{
    struct rt_setup setup = create_setup(arena, options, error);
    return validate_module(&setup, module) ? load_computation(&setup, module->entry) : nullptr;
}

bool rt_evaluate_instruction(struct nx_arena *scratch, const struct hlo_instruction *instruction,
                             void *const *results, struct nx_error *error)
{
    struct hlo_computation wrapper = {.name = instruction->name};
    wrapper.root = hlo_instruction_clone(scratch, instruction);
    for (size_t k = 0; k < instruction->operand_count; k++) {
        wrapper.root->operands[k] = hlo_instruction_clone(scratch, instruction->operands[k]);
        hlo_append_instruction(scratch, &wrapper, wrapper.root->operands[k]);
    }
    hlo_append_instruction(scratch, &wrapper, wrapper.root);
    struct rt_setup setup = create_setup(scratch, &serial_reference_options, error);
    if (!load_computation(&setup, &wrapper))
        return false;
    struct rt_execution execution = {.workspace =
                                         rt_allocate_workspace(scratch, setup.program, error)};
    return execution.workspace && rt_execute_leaves(setup.program, results, &execution, error);
}
