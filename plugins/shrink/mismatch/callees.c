/* The search inside loops, conditionals and calls. The host steps through a loop, and the device
 * runs single iterations from the host's state. One NEFF serves all iterations. */
#include "search.h"

#include "base/number.h"
#include "tensor/element.h"

/* The number of iterations that are searched after a mismatch, which may be only rounding. */
constexpr size_t MAX_SEARCHED_ITERATIONS = 3;

struct callee_search {
    struct prober *prober;
    struct nx_arena *arena;
    const struct hlo_instruction *caller;
    const char *outer_description;
    size_t search_count;
    struct probe *fault;
};

static bool is_finished(const struct callee_search *search)
{
    return search->fault || is_search_stopped(search->prober);
}

/* Runs the whole of `module`, and searches it if it has a mismatch. `role` precedes the caller's
 * name in the description of the scope. */
static void test_callee(struct callee_search *search, const struct hlo_module *module,
                        const void *const *inputs, const char *role)
{
    struct nx_arena *arena = search->arena;
    const char *outer = search->outer_description;
    struct scope scope = {module, inputs,
                          nx_format(arena, "%s %s%s%s", role, search->caller->name,
                                    outer ? ", in " : "", outer ? outer : "")};
    struct nx_arena *scratch = nx_arena_new(arena);
    struct selection instructions =
        select_dependencies(scratch, module, wrap_module(scratch, module).outputs, nullptr);
    if (instructions.count > 0 && !is_finished(search)) {
        struct probe *probe =
            run_probe(search->prober, &scope, instructions, instructions.count, 0);
        record_rounding_error(search->prober, probe);
        if (find_output(probe, OUTPUT_ROUNDED) != SIZE_MAX) {
            search->search_count++;
            search->fault = find_fault(search->prober, &scope, probe);
        }
        nx_arena_free(probe->arena);
    }
    nx_arena_free(scratch);
}

/* The first 16 iterations, and then four for each doubling. */
static bool is_sampled_iteration(size_t iteration)
{
    size_t stride = 1;
    while (iteration >= 16 && iteration / stride >= 8)
        stride *= 2;
    return iteration % stride == 0;
}

struct loop_part {
    const struct hlo_module *module;
    const struct engine_executable *executable;
};

[[nodiscard]] static bool prepare_loop_part(struct callee_search *search, const struct scope *scope,
                                            size_t callee, struct loop_part *part)
{
    part->module =
        extract_computation(search->arena, scope->module, search->caller->callees[callee]);
    part->executable = host_compile(search->arena, &search->prober->host, part->module,
                                    PRECISION_AS_FLAGS, search->prober->s->error);
    return part->executable != nullptr;
}

/* Tests the sampled iterations and the last one. */
[[nodiscard]] static bool test_loop(struct callee_search *search, const struct scope *scope,
                                    const void *const *state)
{
    struct nx_error *error = search->prober->s->error;
    struct loop_part body, condition;
    if (!prepare_loop_part(search, scope, 0, &body) ||
        !prepare_loop_part(search, scope, 1, &condition))
        return false;
    /* These arenas hold the states before and after the previous iteration. */
    struct nx_arena *state_arenas[2] = {};
    const void *const *previous_state = nullptr;
    for (size_t iteration = 0;; iteration++) {
        struct nx_arena *next_arena = nx_arena_new(search->arena);
        void **predicate = host_execute(next_arena, condition.executable, state, error);
        if (!predicate)
            return false;
        bool continues = *(const uint8_t *)predicate[0];
        if (!continues && iteration > 0 && !is_sampled_iteration(iteration - 1))
            test_callee(search, body.module, previous_state,
                        nx_format(next_arena, "iteration %zu of", iteration - 1));
        if (!continues || iteration == 0)
            test_callee(search, condition.module, state,
                        nx_format(next_arena, "the condition before iteration %zu of", iteration));
        if (continues && is_sampled_iteration(iteration))
            test_callee(search, body.module, state,
                        nx_format(next_arena, "iteration %zu of", iteration));
        if (!continues || is_finished(search) || search->search_count >= MAX_SEARCHED_ITERATIONS)
            return true;
        previous_state = state;
        state = (const void *const *)host_execute(next_arena, body.executable, state, error);
        if (!state)
            return false;
        if (state_arenas[0])
            nx_arena_free(state_arenas[0]);
        state_arenas[0] = state_arenas[1];
        state_arenas[1] = next_arena;
    }
}

/* Returns the index of the callee that a conditional selects. */
static size_t select_branch(const struct hlo_instruction *conditional, const void *selector)
{
    enum nx_type type = conditional->operands[0]->shape->type;
    int64_t value = nx_get_integer(type, selector, 0);
    return type == NX_PRED ? value == 0 : NX_MIN((size_t)value, conditional->callee_count - 1);
}

[[nodiscard]] static bool test_callees(struct callee_search *search, const struct scope *scope)
{
    const struct hlo_instruction *caller = search->caller;
    struct values operands = {};
    size_t *first_indices = NX_NEW(search->arena, size_t, caller->operand_count);
    for (size_t k = 0; k < caller->operand_count; k++) {
        first_indices[k] = operands.count;
        add_leaf_values(search->arena, caller->operands[k], &operands);
    }
    const void **arguments = host_compute_values(search->arena, &search->prober->host, scope,
                                                 operands, search->prober->s->error);
    if (!arguments)
        return false;
    if (caller->opcode == HLO_WHILE)
        return test_loop(search, scope, arguments);
    bool is_conditional = caller->opcode == HLO_CONDITIONAL;
    size_t callee = is_conditional ? select_branch(caller, arguments[0]) : 0;
    test_callee(search, extract_computation(search->arena, scope->module, caller->callees[callee]),
                arguments + (is_conditional ? first_indices[1 + callee] : 0),
                is_conditional ? nx_format(search->arena, "branch %zu of", callee)
                               : "the callee of");
    return true;
}

struct probe *find_fault_in_callees(struct prober *prober, const struct scope *scope,
                                    const struct hlo_instruction *caller)
{
    struct callee_search search = {.prober = prober,
                                   .arena = nx_arena_new(prober->s->arena),
                                   .caller = caller,
                                   .outer_description = scope->description};
    prober->s->has_error |= !test_callees(&search, scope);
    /* A fault refers to the module and the inputs of its scope. */
    if (!search.fault)
        nx_arena_free(search.arena);
    return search.fault;
}
