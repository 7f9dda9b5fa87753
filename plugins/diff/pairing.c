/* Traverses two graphs in lockstep from their results to where they diverge. Each instruction is
 * paired at most once, so the traversal is linear. */
#include "diff/comparison.h"

struct pair {
    const struct hlo_instruction *sides[2];
    const struct hlo_instruction *user; /* in the second file; NULL for a result */
    size_t operand;                     /* operand index in `user` */
    const struct hlo_origin *origin;    /* of the nearest user that has a source line, or NULL */
};

struct computation_pair {
    const struct hlo_computation *sides[2];
    size_t position;
    const struct hlo_origin *origin;
};

struct traversal {
    struct comparison *c;
    NX_LIST(struct computation_pair) computations;
    /* The remaining fields describe the current pair of computations. */
    struct computation_pair current;
    bool in_entry;
    struct numbers *numbers[2];
    size_t generation, *seen[2]; /* by deep number: `generation` if that side computes it */
    NX_LIST(struct pair) pending;
};

static struct numbers *get_numbers(const struct traversal *w, const struct pair *pair, size_t side)
{
    return &w->numbers[side][pair->sides[side]->index];
}

static bool is_in_other_file(const struct traversal *w, const struct pair *pair, size_t side)
{
    return w->seen[!side][get_numbers(w, pair, side)->recursive] == w->generation;
}

static const struct hlo_origin *get_metadata(const struct pair *pair, size_t side)
{
    const struct hlo_origin *metadata = pair->sides[side]->origin;
    /* Frameworks hoist constants, so the source line of their user is more accurate. */
    bool is_reliable = metadata->source && pair->sides[side]->operand_count > 0;
    return is_reliable || !pair->origin ? metadata : pair->origin;
}

static struct inspect_cause create_cause(const struct traversal *w, const struct pair *pair,
                                         size_t side)
{
    const struct hlo_instruction *instruction = pair->sides[side];
    const struct hlo_origin *origin = get_metadata(pair, side);
    size_t index = pair->sides[1]->index;
    return (struct inspect_cause){.kind = INSPECT_INSTRUCTION,
                                  .subject = instruction->name,
                                  .op_name = origin->op_name ? origin->op_name : origin->op_type,
                                  .source = origin->source,
                                  .position = w->in_entry ? index : w->current.position,
                                  .order = index};
}

/* Returns a string such as "add f32[4]". */
static const char *format_instruction(const struct traversal *w,
                                      const struct hlo_instruction *instruction)
{
    return nx_format(w->c->arena, "%s %s", hlo_get_opcode_name(instruction),
                     hlo_shape_to_text(w->c->arena, instruction->shape));
}

static void report_extra_instruction(struct traversal *w, const struct pair *pair, size_t side)
{
    const char *text = format_instruction(w, pair->sides[side]);
    diff_add_cause(w->c, create_cause(w, pair, side), side ? "added" : "removed",
                   side ? nullptr : text, side ? text : nullptr);
}

static const char *get_value_name(const struct traversal *w, const struct hlo_instruction *value)
{
    if (value->opcode != HLO_PARAMETER)
        return value->name;
    return nx_format(w->c->arena, "%s %d", w->in_entry ? "input" : "parameter",
                     (int)hlo_get_int(value, HLO_ATTR_PARAMETER_NUMBER));
}

/* Reports an operand that differs although both files compute both values. */
static void report_changed_operand(struct traversal *w, const struct pair *pair)
{
    struct pair user_pair = {{pair->user, pair->user}, .origin = pair->origin};
    const char *a = get_value_name(w, pair->sides[0]), *b = get_value_name(w, pair->sides[1]);
    diff_add_cause(w->c, create_cause(w, pair->user ? &user_pair : pair, 1),
                   pair->user ? nx_format(w->c->arena, "operand %zu", pair->operand) : "result", a,
                   strcmp(a, b) != 0 ? b : nx_format(w->c->arena, "another %s", b));
}

/* If file `side` has an extra instruction here, reports it and continues from its operand. Unless
 * `exact`, an operand matches by its opcode alone. */
static bool skip_extra_instruction(struct traversal *w, const struct pair *pair, size_t side,
                                   bool exact)
{
    const struct hlo_instruction *extra = pair->sides[side];
    for (size_t i = 0; i < extra->operand_count; i++) {
        struct pair next = *pair;
        next.sides[side] = extra->operands[i];
        if (exact ? get_numbers(w, &next, 0)->opcode_tree != get_numbers(w, &next, 1)->opcode_tree
                  : next.sides[0]->opcode != next.sides[1]->opcode)
            continue;
        report_extra_instruction(w, pair, side);
        get_numbers(w, pair, !side)->paired = false;
        NX_PUSH(w->c->arena, &w->pending, next);
        return true;
    }
    return false;
}

/* Enqueues the operands and callees of `pair`. Returns true if their shapes differ, which can
 * explain a different result shape. */
static bool enqueue_children(struct traversal *w, const struct pair *pair)
{
    const struct hlo_instruction *a = pair->sides[0], *b = pair->sides[1];
    /* The broadcast of a constant is hoisted with it. */
    bool is_splat = b->opcode == HLO_BROADCAST && b->operand_count == 1 &&
                    b->operands[0]->opcode == HLO_CONSTANT;
    const struct hlo_origin *origin =
        is_splat && pair->origin ? pair->origin : get_metadata(pair, 1);
    origin = origin->source ? origin : nullptr;
    bool resized = false;
    for (size_t i = a->operand_count < b->operand_count ? a->operand_count : b->operand_count;
         i-- > 0;) {
        struct pair next = {{a->operands[i], b->operands[i]}, b, i, origin};
        resized |= get_numbers(w, &next, 0)->shape != get_numbers(w, &next, 1)->shape;
        NX_PUSH(w->c->arena, &w->pending, next);
    }
    for (size_t i = 0; i < a->callee_count && i < b->callee_count; i++) {
        struct computation_pair next = {
            {a->callees[i], b->callees[i]}, create_cause(w, pair, 1).position, origin};
        resized |= !hlo_shape_equal(next.sides[0]->root->shape, next.sides[1]->root->shape);
        NX_PUSH(w->c->arena, &w->computations, next);
    }
    return resized;
}

static void compare_same_opcode(struct traversal *w, const struct pair *pair)
{
    const struct hlo_instruction *a = pair->sides[0], *b = pair->sides[1];
    struct inspect_cause base_cause = create_cause(w, pair, 1);
    if (a->opcode == HLO_CONSTANT)
        base_cause.kind = INSPECT_CONSTANT;
    bool resized = enqueue_children(w, pair) || w->c->inputs_differ;
    resized |= diff_add_counts(w->c, base_cause, "operands", a->operand_count, b->operand_count);
    resized |= diff_add_counts(w->c, base_cause, "computations", a->callee_count, b->callee_count);
    if (get_numbers(w, pair, 0)->local != get_numbers(w, pair, 1)->local)
        diff_explain_pair(w->c, base_cause, pair->sides, resized);
}

static void compare_different_opcodes(struct traversal *w, const struct pair *pair)
{
    bool is_shared[2] = {is_in_other_file(w, pair, 0), is_in_other_file(w, pair, 1)};
    bool same_arity = pair->sides[0]->operand_count == pair->sides[1]->operand_count;
    if (!same_arity &&
        (skip_extra_instruction(w, pair, 1, false) || skip_extra_instruction(w, pair, 0, false)))
        return;
    if (is_shared[0] != is_shared[1] && pair->sides[is_shared[0]]->operand_count > 0) {
        report_extra_instruction(w, pair, is_shared[0]);
        return;
    }
    diff_add_cause(w->c, create_cause(w, pair, 1), "opcode", hlo_get_opcode_name(pair->sides[0]),
                   hlo_get_opcode_name(pair->sides[1]));
    if (same_arity)
        enqueue_children(w, pair);
}

static void compare_pair(struct traversal *w, const struct pair *pair)
{
    const struct hlo_instruction *a = pair->sides[0], *b = pair->sides[1];
    struct numbers *x = get_numbers(w, pair, 0), *y = get_numbers(w, pair, 1);
    if (x->recursive == y->recursive)
        return;
    if (a->opcode == HLO_PARAMETER && b->opcode == HLO_PARAMETER) {
        /* An added parameter renumbers all later ones, so compare numbers only for equal counts. */
        if (w->current.sides[0]->parameters.count == w->current.sides[1]->parameters.count &&
            hlo_get_int(a, HLO_ATTR_PARAMETER_NUMBER) != hlo_get_int(b, HLO_ATTR_PARAMETER_NUMBER))
            report_changed_operand(w, pair);
        return;
    }
    if (is_in_other_file(w, pair, 0) && is_in_other_file(w, pair, 1) &&
        x->opcode_tree != y->opcode_tree) {
        report_changed_operand(w, pair);
        return;
    }
    if (x->paired || y->paired)
        return;
    x->paired = y->paired = true;
    if (x->opcode_tree != y->opcode_tree &&
        (skip_extra_instruction(w, pair, 1, true) || skip_extra_instruction(w, pair, 0, true)))
        return;
    if (a->opcode == b->opcode)
        compare_same_opcode(w, pair);
    else
        compare_different_opcodes(w, pair);
}

/* Returns the next instruction from `*index` on that has no users and is absent from the other
 * file, or NULL. */
static const struct hlo_instruction *find_next_unused(const struct traversal *w, size_t side,
                                                      size_t *index)
{
    const struct hlo_computation *computation = w->current.sides[side];
    while (*index < computation->instructions.count) {
        const struct hlo_instruction *instruction = computation->instructions.items[(*index)++];
        const struct numbers *numbers = &w->numbers[side][instruction->index];
        if (!numbers->used && instruction->opcode != HLO_PARAMETER &&
            w->seen[!side][numbers->recursive] != w->generation)
            return instruction;
    }
    return nullptr;
}

static void enqueue_results(struct traversal *w)
{
    for (size_t index[2] = {0, 0};;) {
        const struct hlo_instruction *a = find_next_unused(w, 0, &index[0]),
                                     *b = find_next_unused(w, 1, &index[1]);
        struct pair pair = {{a ? a : b, b ? b : a}, .origin = w->current.origin};
        if (!a && !b)
            break;
        if (a && b)
            NX_PUSH(w->c->arena, &w->pending, pair);
        else
            report_extra_instruction(w, &pair, b != nullptr);
    }
    struct pair roots = {{w->current.sides[0]->root, w->current.sides[1]->root},
                         .origin = w->current.origin};
    NX_PUSH(w->c->arena, &w->pending, roots);
}

static void compare_computations(struct traversal *w)
{
    struct numbered_computation *a = &w->c->computations[0][w->current.sides[0]->index];
    struct numbered_computation *b = &w->c->computations[1][w->current.sides[1]->index];
    if (a->recursive == b->recursive || a->paired || b->paired)
        return;
    a->paired = b->paired = true;
    w->numbers[0] = a->instructions;
    w->numbers[1] = b->instructions;
    w->generation++;
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < w->current.sides[side]->instructions.count; i++)
            w->seen[side][w->numbers[side][i].recursive] = w->generation;
    enqueue_results(w);
    while (w->pending.count > 0) {
        struct pair pair = w->pending.items[--w->pending.count];
        compare_pair(w, &pair);
    }
}

void diff_pair_instructions(struct comparison *c)
{
    struct traversal w = {.c = c,
                          .seen = {NX_NEW(c->arena, size_t, c->number_count),
                                   NX_NEW(c->arena, size_t, c->number_count)}};
    struct computation_pair entries = {.sides = {c->modules[0]->entry, c->modules[1]->entry}};
    NX_PUSH(c->arena, &w.computations, entries);
    for (size_t i = 0; i < w.computations.count; i++) {
        w.current = w.computations.items[i];
        w.in_entry = i == 0;
        compare_computations(&w);
    }
}
