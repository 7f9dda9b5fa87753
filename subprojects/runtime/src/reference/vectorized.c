/* An elementwise computation is compiled to a list of array operations on blocks of lanes, which
 * amortizes the interpreter overhead over a block. Any other computation is called once per
 * lane. */
#include "reference/vectorized.h"

#include "reference/copy.h"
#include "reference/loops.h"

/* Each caller compiles its own copy, so longer computations use the executor's shared routine. */
constexpr int MAX_INSTRUCTIONS = 512;
constexpr int MAX_ARITY = 3;
constexpr int CALL_COST = 100;

/* Values are indexed by slot: first the arguments, then one slot per instruction. */
struct step {
    struct rt_elementwise operation;
    size_t operands[MAX_ARITY], arity;
    size_t slot, buffer;
};

struct constant {
    size_t slot;
    const void *block;
};

struct array_spec {
    size_t element_bytes;
    size_t slot;   /* result slot, for an elementwise computation */
    size_t buffer; /* scratch offset of the result, for a called computation */
};

struct rt_vectorized {
    struct array_spec *arguments, *results;
    size_t argument_count, result_count;
    size_t scratch_bytes;
    NX_LIST(struct step) steps;
    NX_LIST(struct constant) constants;
    bool last_step_is_result;
    const struct rt_routine *routine;
    size_t routine_scratch;
};

static bool is_identity(const struct hlo_instruction *instruction)
{
    enum hlo_opcode opcode = instruction->opcode;
    return opcode == HLO_BROADCAST || opcode == HLO_COPY || opcode == HLO_RESHAPE;
}

static bool is_lane_operation(const struct hlo_instruction *instruction)
{
    if (!hlo_is_array(instruction->shape) || hlo_count_elements(instruction->shape) != 1)
        return false;
    switch (instruction->opcode) {
    case HLO_PARAMETER:
        return true;
    case HLO_CONSTANT:
        return instruction->literal != nullptr;
    case HLO_BITCAST_CONVERT:
        return true;
    default:
        return is_identity(instruction) || hlo_has_trait(instruction, HLO_ELEMENTWISE);
    }
}

bool rt_is_elementwise(const struct hlo_computation *computation)
{
    if (computation->instructions.count > MAX_INSTRUCTIONS)
        return false;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        bool root_tuple = instruction == computation->root && instruction->opcode == HLO_TUPLE;
        if (!root_tuple && !is_lane_operation(instruction))
            return false;
    }
    return true;
}

static struct rt_vectorized *allocate_vectorized(struct nx_arena *arena,
                                                 const struct hlo_computation *computation,
                                                 size_t result_count)
{
    struct rt_vectorized *vectorized = NX_NEW(arena, struct rt_vectorized, 1);
    vectorized->argument_count = computation->parameters.count;
    vectorized->arguments = NX_NEW(arena, struct array_spec, vectorized->argument_count);
    for (size_t i = 0; i < vectorized->argument_count; i++)
        vectorized->arguments[i].element_bytes =
            hlo_get_shape_bytes(computation->parameters.items[i]->shape);
    vectorized->result_count = result_count;
    vectorized->results = NX_NEW(arena, struct array_spec, result_count);
    return vectorized;
}

static size_t get_slot(const struct rt_vectorized *vectorized,
                       const struct hlo_instruction *instruction)
{
    while (is_identity(instruction))
        instruction = instruction->operands[0];
    if (instruction->opcode == HLO_PARAMETER)
        return (size_t)hlo_get_int(instruction, HLO_ATTR_PARAMETER_NUMBER);
    return vectorized->argument_count + instruction->index;
}

[[nodiscard]] static bool add_instruction(struct rt_setup *setup, struct rt_vectorized *vectorized,
                                          const struct hlo_instruction *instruction)
{
    size_t slot = get_slot(vectorized, instruction);
    size_t element_bytes = rt_get_element_bytes(instruction->shape);
    if (instruction->opcode == HLO_PARAMETER || is_identity(instruction))
        return true;
    if (instruction->opcode == HLO_CONSTANT) {
        void *block = nx_alloc(setup->arena, RT_BLOCK_SIZE, element_bytes);
        rt_copy_line(block, 1, instruction->literal[0], 0, RT_BLOCK_SIZE, element_bytes);
        NX_PUSH(setup->arena, &vectorized->constants, (struct constant){slot, block});
        return true;
    }
    struct step step = {
        .arity = instruction->operand_count,
        .slot = slot,
        .buffer = rt_reserve_scratch(&vectorized->scratch_bytes, RT_BLOCK_SIZE, element_bytes),
    };
    for (size_t i = 0; i < step.arity; i++)
        step.operands[i] = get_slot(vectorized, instruction->operands[i]);
    if (!rt_elementwise_prepare(setup->arena, instruction, &step.operation, setup->error))
        return false;
    NX_PUSH(setup->arena, &vectorized->steps, step);
    return true;
}

/* Appends a step that copies the argument `value` to `slot`. An argument that is returned must be
 * copied first, because writing another result may overwrite it. */
static size_t add_copy(struct nx_arena *arena, struct rt_vectorized *vectorized,
                       const struct hlo_instruction *value, size_t slot)
{
    enum nx_type type = value->shape->type;
    NX_PUSH(arena, &vectorized->steps,
            (struct step){
                .operation = rt_make_converter(arena, type, type),
                .operands = {get_slot(vectorized, value)},
                .arity = 1,
                .slot = slot,
                .buffer = rt_reserve_scratch(&vectorized->scratch_bytes, RT_BLOCK_SIZE,
                                             nx_types[type].bytes),
            });
    return slot;
}

const struct rt_vectorized *rt_vectorize_values(struct rt_setup *setup,
                                                const struct hlo_computation *computation,
                                                struct hlo_instruction *const *values, size_t count)
{
    struct rt_vectorized *vectorized = allocate_vectorized(setup->arena, computation, count);
    size_t length = computation->instructions.count;
    size_t first_copy = vectorized->argument_count + length;
    rt_reserve_scratch(&vectorized->scratch_bytes, first_copy + count, sizeof(void *));

    bool needed[MAX_INSTRUCTIONS] = {0};
    for (size_t i = 0; i < count; i++)
        needed[values[i]->index] = true;
    for (size_t i = length; i-- > 0;) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        for (size_t j = 0; needed[i] && j < instruction->operand_count; j++)
            needed[instruction->operands[j]->index] = true;
    }
    for (size_t i = 0; i < length; i++) {
        if (needed[i] && !add_instruction(setup, vectorized, computation->instructions.items[i]))
            return nullptr;
    }
    for (size_t i = 0; i < count; i++) {
        size_t slot = get_slot(vectorized, values[i]);
        if (slot < vectorized->argument_count)
            slot = add_copy(setup->arena, vectorized, values[i], first_copy + i);
        vectorized->results[i] =
            (struct array_spec){rt_get_element_bytes(values[i]->shape), .slot = slot};
    }
    vectorized->last_step_is_result = count == 1 && vectorized->steps.count > 0;
    return vectorized;
}

const struct rt_vectorized *rt_vectorize_computation(struct rt_setup *setup,
                                                     const struct hlo_computation *computation)
{
    const struct hlo_instruction *root = computation->root;
    if (rt_is_elementwise(computation)) {
        if (root->opcode == HLO_TUPLE)
            return rt_vectorize_values(setup, computation, root->operands, root->operand_count);
        return rt_vectorize_values(setup, computation, &computation->root, 1);
    }
    size_t count = root->shape->leaf_count;
    struct rt_vectorized *vectorized = allocate_vectorized(setup->arena, computation, count);
    vectorized->routine = rt_routine_prepare(setup, computation);
    if (!vectorized->routine)
        return nullptr;
    const struct hlo_shape **leaves = NX_NEW(setup->arena, const struct hlo_shape *, count);
    hlo_collect_leaf_shapes(root->shape, leaves);
    rt_reserve_scratch(&vectorized->scratch_bytes, vectorized->argument_count + count,
                       sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        size_t bytes = hlo_get_shape_bytes(leaves[i]);
        vectorized->results[i] = (struct array_spec){
            bytes, .buffer = rt_reserve_scratch(&vectorized->scratch_bytes, 1, bytes)};
    }
    vectorized->routine_scratch = rt_reserve_scratch(
        &vectorized->scratch_bytes, 1, rt_routine_get_scratch_bytes(vectorized->routine));
    return vectorized;
}

unsigned rt_vectorized_get_thread_count(const struct rt_vectorized *vectorized, unsigned available)
{
    return vectorized->routine ? 1 : available;
}

size_t rt_vectorized_get_cost(const struct rt_vectorized *vectorized)
{
    return vectorized->routine ? CALL_COST : vectorized->steps.count + 1;
}

size_t rt_vectorized_get_scratch_bytes(const struct rt_vectorized *vectorized)
{
    return vectorized->scratch_bytes;
}

static void *get_result(const struct rt_vectorized *vectorized, const struct rt_call *call,
                        size_t i, size_t lane)
{
    return (char *)call->results[i] + lane * vectorized->results[i].element_bytes;
}

/* Scratch starts with the table of slots. */
static const void **bind_arguments(const struct rt_vectorized *vectorized,
                                   const struct rt_call *call, size_t lane)
{
    const void **slots = call->scratch;
    for (size_t i = 0; i < vectorized->argument_count; i++)
        slots[i] = (const char *)call->operands[i] + lane * vectorized->arguments[i].element_bytes;
    return slots;
}

static void run_block(const struct rt_vectorized *vectorized, const struct rt_call *call,
                      size_t lane, size_t count)
{
    const void **slots = bind_arguments(vectorized, call, lane);
    for (size_t i = 0; i < vectorized->constants.count; i++)
        slots[vectorized->constants.items[i].slot] = vectorized->constants.items[i].block;
    for (size_t i = 0; i < vectorized->steps.count; i++) {
        const struct step *step = &vectorized->steps.items[i];
        const void *operands[MAX_ARITY];
        for (size_t j = 0; j < step->arity; j++)
            operands[j] = slots[step->operands[j]];
        bool is_last_step = vectorized->last_step_is_result && i + 1 == vectorized->steps.count;
        void *result = is_last_step ? get_result(vectorized, call, 0, lane)
                                    : rt_get_scratch(call, step->buffer);
        step->operation.run(&step->operation, count, result, operands);
        slots[step->slot] = result;
    }
    for (size_t i = 0; !vectorized->last_step_is_result && i < vectorized->result_count; i++) {
        const struct array_spec *array_spec = &vectorized->results[i];
        memcpy(get_result(vectorized, call, i, lane), slots[array_spec->slot],
               count * array_spec->element_bytes);
    }
}

static void call_lane(const struct rt_vectorized *vectorized, const struct rt_call *call,
                      size_t lane)
{
    const void **arguments = bind_arguments(vectorized, call, lane);
    void **results = (void **)call->scratch + vectorized->argument_count;
    for (size_t i = 0; i < vectorized->result_count; i++)
        results[i] = rt_get_scratch(call, vectorized->results[i].buffer);
    rt_routine_run(vectorized->routine,
                   &(struct rt_call){
                       .operands = arguments,
                       .results = results,
                       .scratch = rt_get_scratch(call, vectorized->routine_scratch),
                       .random_state = call->random_state,
                       .cancel_flag = call->cancel_flag,
                       .threads = 1,
                   });
    for (size_t i = 0; i < vectorized->result_count; i++)
        memcpy(get_result(vectorized, call, i, lane), results[i],
               vectorized->results[i].element_bytes);
}

static void run_range(const struct rt_vectorized *vectorized, size_t begin, size_t end,
                      const struct rt_call *call)
{
    if (vectorized->routine) {
        for (size_t lane = begin; lane < end; lane++)
            call_lane(vectorized, call, lane);
        return;
    }
    for (size_t lane = begin; lane < end; lane += RT_BLOCK_SIZE)
        run_block(vectorized, call, lane, NX_MIN(end - lane, RT_BLOCK_SIZE));
}

void rt_vectorized_run(const struct rt_vectorized *vectorized, size_t count, void *const *results,
                       const void *const *arguments, void *scratch, const struct rt_call *caller)
{
    struct rt_call call = *caller;
    call.operands = arguments;
    call.results = results;
    call.scratch = scratch;
    run_range(vectorized, 0, count, &call);
}

struct map {
    const struct rt_vectorized *function;
    struct rt_thread_scratch scratch;
    size_t count;
};

static void map_range(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct rt_job *job = context;
    const struct map *map = job->state;
    struct rt_call call = *job->call;
    call.scratch = rt_get_thread_scratch(job->call, map->scratch, thread);
    run_range(map->function, begin, end, &call);
}

static void run_map(const void *state, const struct rt_call *call)
{
    const struct map *map = state;
    rt_parallel_for(rt_vectorized_get_thread_count(map->function, call->threads), map->count,
                    rt_vectorized_get_cost(map->function), map_range,
                    &(struct rt_job){state, call});
}

bool rt_prepare_map(struct rt_setup *setup, const struct hlo_instruction *instruction,
                    struct rt_kernel *kernel)
{
    struct map *map = NX_NEW(setup->arena, struct map, 1);
    map->function = rt_vectorize_computation(setup, instruction->callees[0]);
    if (!map->function)
        return false;
    map->count = hlo_count_elements(instruction->shape);
    map->scratch = rt_reserve_thread_scratch(
        &kernel->scratch_bytes, rt_vectorized_get_thread_count(map->function, setup->threads),
        map->function->scratch_bytes);
    return rt_install_kernel(kernel, run_map, map);
}
