/* Optimizes `while` loops. Loop-invariant values are hoisted and carried as state, and dead state
 * is removed.
 *
 * Only the canonical form that frameworks emit is handled: the state is a tuple, the body and the
 * condition only read its elements, the body returns a new tuple, and neither has another
 * caller. */
#include "optimize/effects.h"

enum variance {
    VARIANT,
    TRIVIAL, /* invariant, but not profitable to hoist */
    FUSIBLE, /* invariant broadcasts and iotas, which fuse and need no memory */
    HOISTED,
};

struct analysis {
    struct nx_arena *scratch;
    const bool *effects;
    const size_t *caller_counts; /* by computation */
    bool **is_read;              /* by loop instruction index, then by result element */
};

struct loop {
    struct nx_arena *scratch;
    struct hlo_instruction *instruction;
    struct hlo_computation *body, *condition;
    size_t state_count;
    /* Indexed by state element. */
    bool *live;
    size_t *slot;
    /* Indexed by instruction of the body. */
    enum variance *variance;
    bool *needed;
    NX_LIST(struct hlo_instruction *) worklist;
};

static bool is_loop(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_WHILE && instruction->shape->type == NX_TUPLE;
}

static size_t get_tuple_index(const struct hlo_instruction *instruction)
{
    return (size_t)hlo_get_int(instruction, HLO_ATTR_TUPLE_INDEX);
}

static bool reads_state(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_GET_TUPLE_ELEMENT &&
           instruction->operands[0]->opcode == HLO_PARAMETER;
}

static bool only_unpacks_state(const struct hlo_computation *computation)
{
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *user = computation->instructions.items[i];
        for (size_t k = 0; k < user->operand_count; k++)
            if (user->operands[k]->opcode == HLO_PARAMETER && !reads_state(user))
                return false;
    }
    return true;
}

static bool is_canonical_loop(const struct loop *loop, const size_t *caller_counts)
{
    return caller_counts[loop->body->index] == 1 && caller_counts[loop->condition->index] == 1 &&
           loop->body->root->opcode == HLO_TUPLE && only_unpacks_state(loop->body) &&
           only_unpacks_state(loop->condition);
}

static bool is_unchanged(const struct loop *loop, size_t element)
{
    const struct hlo_instruction *next_values = loop->body->root->operands[element];
    return reads_state(next_values) && get_tuple_index(next_values) == element;
}

static enum variance classify_variance(const struct loop *loop, const struct hlo_instruction *x,
                                       const bool *effects)
{
    if (reads_state(x))
        return is_unchanged(loop, get_tuple_index(x)) ? TRIVIAL : VARIANT;
    /* An inner loop is never hoisted: it might not terminate, even though the outer loop has zero
     * iterations. */
    if (x->opcode == HLO_PARAMETER || opt_is_control_flow(x) || opt_has_effect(x, effects))
        return VARIANT;
    bool is_fusible = true;
    for (size_t k = 0; k < x->operand_count; k++) {
        enum variance variance = loop->variance[x->operands[k]->index];
        if (variance == VARIANT)
            return VARIANT;
        is_fusible &= variance == FUSIBLE;
    }
    if (x->opcode == HLO_BROADCAST || x->opcode == HLO_IOTA)
        return FUSIBLE;
    if (x->opcode == HLO_RESHAPE)
        return is_fusible ? FUSIBLE : TRIVIAL;
    if (x->operand_count == 0 || !hlo_is_array(x->shape))
        return TRIVIAL;
    return is_fusible && hlo_has_trait(x, HLO_ELEMENTWISE) ? FUSIBLE : HOISTED;
}

static void mark_needed(struct loop *loop, struct hlo_instruction *x)
{
    if (!loop->needed[x->index])
        NX_PUSH(loop->scratch, &loop->worklist, x);
    loop->needed[x->index] = true;
}

static void mark_element_live(struct loop *loop, size_t element)
{
    loop->live[element] = true;
    mark_needed(loop, loop->body->root->operands[element]);
}

/* Returns true if `loop` has a value to hoist or a dead state element. */
static bool analyze_loop(struct loop *loop, const bool *is_read, const bool *effects)
{
    for (size_t i = 0; i < loop->body->instructions.count; i++) {
        struct hlo_instruction *x = loop->body->instructions.items[i];
        loop->variance[i] = classify_variance(loop, x, effects);
        if (opt_has_effect(x, effects))
            mark_needed(loop, x);
    }
    for (size_t i = 0; i < loop->condition->instructions.count; i++)
        if (reads_state(loop->condition->instructions.items[i]))
            mark_element_live(loop, get_tuple_index(loop->condition->instructions.items[i]));
    for (size_t element = 0; element < loop->state_count; element++)
        if ((!is_read || is_read[element]) && !is_unchanged(loop, element))
            mark_element_live(loop, element);

    bool is_profitable = false;
    while (loop->worklist.count > 0) {
        struct hlo_instruction *x = loop->worklist.items[--loop->worklist.count];
        if (reads_state(x))
            mark_element_live(loop, get_tuple_index(x));
        else if (loop->variance[x->index] == HOISTED)
            is_profitable = true;
        else
            for (size_t k = 0; k < x->operand_count; k++)
                mark_needed(loop, x->operands[k]);
    }
    for (size_t element = 0; element < loop->state_count; element++)
        is_profitable |= !loop->live[element];
    return is_profitable;
}

/* Clones every invariant value before the loop. The unused clones are dead code. */
static struct hlo_instruction **copy_invariants(struct hlo_builder *b, const struct loop *loop)
{
    size_t count = loop->body->instructions.count;
    struct hlo_instruction **copies = NX_NEW(loop->scratch, struct hlo_instruction *, count);
    for (size_t i = 0; i < count; i++) {
        const struct hlo_instruction *x = loop->body->instructions.items[i];
        if (loop->variance[i] == VARIANT)
            continue;
        if (reads_state(x)) {
            copies[i] =
                opt_get_tuple_element(b, loop->instruction->operands[0], get_tuple_index(x));
            continue;
        }
        copies[i] = hlo_instruction_clone(b->module->arena, x);
        for (size_t k = 0; k < x->operand_count; k++)
            copies[i]->operands[k] = copies[x->operands[k]->index];
        hlo_append_instruction(b->module->arena, b->computation, copies[i]);
    }
    return copies;
}

static void renumber_state(struct nx_arena *arena, const struct loop *loop,
                           struct hlo_computation *computation)
{
    for (size_t i = 0; i < computation->instructions.count; i++) {
        struct hlo_instruction *x = computation->instructions.items[i];
        if (reads_state(x))
            hlo_set_int(arena, x, HLO_ATTR_TUPLE_INDEX, (int64_t)loop->slot[get_tuple_index(x)]);
    }
}

/* Rewrites `x` in place into a read of state element `slot`, so that its users need no update. */
static void read_from_state(struct nx_arena *arena, const struct loop *loop,
                            struct hlo_instruction *x, size_t slot)
{
    x->opcode = HLO_GET_TUPLE_ELEMENT;
    x->operands[0] = loop->body->parameters.items[0];
    x->operand_count = 1;
    x->callee_count = x->attribute_count = 0;
    hlo_set_int(arena, x, HLO_ATTR_TUPLE_INDEX, (int64_t)slot);
}

static void move_parameter_first(struct hlo_computation *computation)
{
    struct hlo_instruction **instructions = computation->instructions.items;
    struct hlo_instruction *parameter = computation->parameters.items[0];
    for (size_t i = parameter->index; i > 0; i--) {
        instructions[i] = instructions[i - 1];
        instructions[i]->index = i;
    }
    instructions[0] = parameter;
    parameter->index = 0;
}

/* Replaces the loop state with the live elements, followed by the hoisted values. */
static void replace_state(struct hlo_builder *b, struct loop *loop)
{
    struct nx_arena *arena = b->module->arena;
    struct hlo_computation *body = loop->body;
    size_t capacity = loop->state_count + body->instructions.count;
    struct hlo_instruction **initial_values =
        NX_NEW(loop->scratch, struct hlo_instruction *, capacity);
    struct hlo_instruction **next_values =
        NX_NEW(loop->scratch, struct hlo_instruction *, capacity);
    struct hlo_instruction **copies = copy_invariants(b, loop);
    size_t count = 0;
    for (size_t element = 0; element < loop->state_count; element++) {
        if (!loop->live[element])
            continue;
        loop->slot[element] = count;
        initial_values[count] = opt_get_tuple_element(b, loop->instruction->operands[0], element);
        next_values[count++] = body->root->operands[element];
    }
    renumber_state(arena, loop, body);
    renumber_state(arena, loop, loop->condition);
    for (size_t i = 0; i < body->instructions.count; i++) {
        if (!loop->needed[i] || loop->variance[i] != HOISTED)
            continue;
        read_from_state(arena, loop, body->instructions.items[i], count);
        initial_values[count] = copies[i];
        next_values[count++] = body->instructions.items[i];
    }

    move_parameter_first(body);
    body->root =
        hlo_emit_tuple(&(struct hlo_builder){b->module, body, body->root}, next_values, count);
    hlo_remove_dead_code(b->module, body);
    loop->instruction->operands[0] = hlo_emit_tuple(b, initial_values, count);
    loop->instruction->shape = body->parameters.items[0]->shape =
        loop->condition->parameters.items[0]->shape = body->root->shape;
}

/* Returns a tuple with the old state's shape. Dropped elements get their initial values. */
static struct hlo_instruction *rebuild_loop(struct hlo_builder *b, struct loop *loop)
{
    struct hlo_instruction *initial = loop->instruction->operands[0];
    replace_state(b, loop);
    hlo_append_instruction(b->module->arena, b->computation, loop->instruction);
    struct hlo_instruction **results =
        NX_NEW(loop->scratch, struct hlo_instruction *, loop->state_count);
    for (size_t element = 0; element < loop->state_count; element++)
        results[element] = loop->live[element]
                               ? hlo_emit_tuple_element(b, loop->instruction, loop->slot[element])
                               : opt_get_tuple_element(b, initial, element);
    return hlo_emit_tuple(b, results, loop->state_count);
}

[[nodiscard]] static struct hlo_instruction *optimize_loop(struct hlo_builder *b,
                                                           struct hlo_instruction *instruction,
                                                           void *context, struct nx_error *)
{
    if (!is_loop(instruction))
        return opt_fold_tuple_element(instruction);
    const struct analysis *analysis = context;
    struct loop loop = {
        .scratch = analysis->scratch,
        .instruction = instruction,
        .body = instruction->callees[0],
        .condition = instruction->callees[1],
        .state_count = instruction->shape->element_count,
    };
    if (!is_canonical_loop(&loop, analysis->caller_counts))
        return instruction;
    loop.live = NX_NEW(loop.scratch, bool, loop.state_count);
    loop.slot = NX_NEW(loop.scratch, size_t, loop.state_count);
    loop.variance = NX_NEW(loop.scratch, enum variance, loop.body->instructions.count);
    loop.needed = NX_NEW(loop.scratch, bool, loop.body->instructions.count);
    if (!analyze_loop(&loop, analysis->is_read[instruction->index], analysis->effects))
        return instruction;
    return rebuild_loop(b, &loop);
}

/* Returns which result elements of each loop are read. An entry is NULL if the entire tuple is
 * used. */
static bool **find_reads(struct nx_arena *scratch, const struct hlo_computation *computation)
{
    bool **is_read = NX_NEW(scratch, bool *, computation->instructions.count);
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *x = computation->instructions.items[i];
        if (is_loop(x) && x != computation->root)
            is_read[i] = NX_NEW(scratch, bool, x->shape->element_count);
        for (size_t k = 0; k < x->operand_count; k++) {
            bool **elements = &is_read[x->operands[k]->index];
            if (x->opcode != HLO_GET_TUPLE_ELEMENT)
                *elements = nullptr;
            else if (*elements)
                (*elements)[get_tuple_index(x)] = true;
        }
    }
    return is_read;
}

static const size_t *count_callers(struct nx_arena *scratch, const struct hlo_module *module)
{
    size_t *caller_counts = NX_NEW(scratch, size_t, module->computations.count);
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            const struct hlo_instruction *x = computation->instructions.items[i];
            for (size_t k = 0; k < x->callee_count; k++)
                caller_counts[x->callees[k]->index]++;
        }
    }
    return caller_counts;
}

bool opt_optimize_loops(struct hlo_module *module, const struct opt_settings *settings,
                        struct nx_error *error)
{
    struct analysis analysis = {.scratch = nx_arena_new(module->arena)};
    struct hlo_rewrite rewrite = {optimize_loop, &analysis, settings->activity};
    bool succeeded = true;
    /* Inner loops are visited first, so a hoisted value can then be hoisted out of the enclosing
     * loop. */
    for (size_t c = 0; succeeded && c < module->computations.count; c++) {
        struct hlo_computation *computation = module->computations.items[c];
        if (!opt_has_instruction(computation, is_loop))
            continue;
        if (!analysis.caller_counts) {
            analysis.caller_counts = count_callers(analysis.scratch, module);
            analysis.effects = opt_find_effects(analysis.scratch, module);
        }
        analysis.is_read = find_reads(analysis.scratch, computation);
        succeeded = opt_rewrite_computation(module, computation, &rewrite, error);
    }
    if (analysis.caller_counts)
        hlo_canonicalize_module(module);
    nx_arena_free(analysis.scratch);
    return succeeded;
}
