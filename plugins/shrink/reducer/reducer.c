/* The reduction steps, in order: test the reported instruction alone; inline the calls; from the
 * entry computation inwards, remove instructions and inline the remaining loops and branches;
 * shorten the remaining lists; reduce the dimensions. */
#include "base/number.h"
#include "base/string_list.h"
#include "edit.h"
#include "hlo/lookup.h"
#include "search.h"

#include <string.h>

/* A combiner or comparator of at most this many instructions is not searched. */
constexpr int MAX_SKIPPED_COMBINER_SIZE = 8;
/* At most this many instructions with the reported name are tested alone. */
constexpr int MAX_REPORTED_MATCHES = 8;

struct plan {
    struct search search;
    struct nx_string_list searched;      /* computations */
    struct nx_string_list not_inlinable; /* instructions with callees that could not be inlined */
};

/* ---- The reported instruction ---- */

static bool reaches_reported_instruction(const struct hlo_instruction *instruction,
                                         const char *reported_name, const bool *contains_reported)
{
    bool found = reported_name && strcmp(instruction->name, reported_name) == 0;
    for (size_t k = 0; k < instruction->callee_count; k++)
        found |= contains_reported[instruction->callees[k]->index];
    /* A parameter or a constant is kept through its users. */
    for (size_t k = 0; reported_name && k < instruction->operand_count; k++)
        found |= is_retained_with_users(instruction->operands[k]) &&
                 strcmp(instruction->operands[k]->name, reported_name) == 0;
    return found;
}

/* Returns, per computation, whether it or one of its callees contains the reported instruction. */
static bool *locate_reported_instruction(struct nx_arena *arena, const struct hlo_module *module,
                                         const char *reported_name)
{
    bool *contains_reported = NX_NEW(arena, bool, module->computations.count);
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count && !contains_reported[c]; i++)
            contains_reported[c] = reaches_reported_instruction(computation->instructions.items[i],
                                                                reported_name, contains_reported);
    }
    return contains_reported;
}

/* Marks one path to the reported instruction, and every instruction outside [begin, end). */
static bool *mark_likely_instructions(const struct search *search,
                                      const struct hlo_computation *computation, size_t begin,
                                      size_t end)
{
    const bool *contains_reported =
        locate_reported_instruction(search->arena, search->current, search->reported_name);
    bool *likely = NX_NEW(search->arena, bool, computation->instructions.count), seen = false;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        bool leads =
            !seen && !is_retained_with_users(instruction) &&
            reaches_reported_instruction(instruction, search->reported_name, contains_reported);
        seen |= leads;
        likely[i] = leads || i < begin || i >= end;
    }
    return likely;
}

/* ---- One computation ---- */

/* Indices change as computations are removed, but clones share the `name` pointer. */
static const struct hlo_computation *find_computation(const struct search *search, const char *name)
{
    const struct hlo_module *module = search->current;
    size_t c = module->computations.count - 1;
    while (c > 0 && module->computations.items[c]->name != name)
        c--;
    return module->computations.items[c];
}

struct inline_site {
    const struct hlo_module *base;
    const struct hlo_computation *computation;
    const struct hlo_instruction *instruction;
    size_t first_callee;
};

static struct hlo_module *make_inlined(struct nx_arena *arena, void *context, size_t k)
{
    const struct inline_site *site = context;
    return inline_callee(arena, site->base, site->computation->index, site->instruction->index,
                         (site->first_callee + k) % site->instruction->callee_count);
}

/* Returns the callee that contains the reported instruction, or else the largest. */
static size_t select_callee(const struct search *search, const struct hlo_instruction *instruction)
{
    const bool *contains_reported =
        locate_reported_instruction(search->arena, search->current, search->reported_name);
    size_t best = 0;
    for (size_t k = 0; k < instruction->callee_count; k++) {
        if (contains_reported[instruction->callees[k]->index])
            return k;
        if (instruction->callees[k]->instructions.count >
            instruction->callees[best]->instructions.count)
            best = k;
    }
    return best;
}

static const struct hlo_instruction *find_next_to_inline(struct plan *plan,
                                                         const struct hlo_computation *computation)
{
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (is_control_flow(instruction) &&
            !nx_string_list_contains(plan->not_inlinable, instruction->name))
            return instruction;
    }
    return nullptr;
}

static void search_computation(struct plan *plan, const char *name)
{
    struct search *search = &plan->search;
    const struct hlo_computation *computation = find_computation(search, name);
    plan->not_inlinable.count = 0; /* instruction names repeat across computations */
    search_report_step(search,
                       computation == search->current->entry ? "the entry" : "inside callees");
    search_subset(search, computation->index,
                  mark_likely_instructions(search, computation, 0, SIZE_MAX));
    while (!search->stopped) {
        struct inline_site site = {.base = search_retain_current(search),
                                   .computation = find_computation(search, name)};
        site.instruction = find_next_to_inline(plan, site.computation);
        if (!site.instruction)
            return;
        search_report_step(search, "inside callees");
        site.first_callee = select_callee(search, site.instruction);
        size_t count = site.instruction->callee_count;
        if (search_find_first_failing(search, count, make_inlined, &site) == count) {
            NX_PUSH(search->arena, &plan->not_inlinable, site.instruction->name);
            continue;
        }
        /* The instructions around the inlined one were needed, and probably still are. */
        computation = find_computation(search, name);
        size_t after = site.computation->instructions.count - site.instruction->index - 1;
        search_subset(search, computation->index,
                      mark_likely_instructions(search, computation, site.instruction->index,
                                               computation->instructions.count - after));
    }
}

/* Visits callers first, in reverse module order, since removing a caller also removes its
 * callees. */
static const char *find_next_callee(const struct plan *plan)
{
    const struct hlo_module *module = plan->search.current;
    for (size_t c = module->computations.count; c-- > 0;)
        for (size_t i = 0; i < module->computations.items[c]->instructions.count; i++) {
            const struct hlo_instruction *instruction =
                module->computations.items[c]->instructions.items[i];
            /* Visit a loop's condition before its body, which may then drop its counter. */
            for (size_t k = instruction->callee_count; k-- > 0;)
                if ((is_control_flow(instruction) ||
                     instruction->callees[k]->instructions.count > MAX_SKIPPED_COMBINER_SIZE) &&
                    !nx_string_list_contains(plan->searched, instruction->callees[k]->name))
                    return instruction->callees[k]->name;
        }
    return nullptr;
}

/* ---- Module-level edits ---- */

typedef struct hlo_module *module_edit(struct nx_arena *arena, const struct hlo_module *base);

struct edit_context {
    module_edit *edit;
    const struct hlo_module *base;
};

static struct hlo_module *make_edited(struct nx_arena *arena, void *context, size_t)
{
    const struct edit_context *edit_context = context;
    return edit_context->edit(arena, edit_context->base);
}

static bool try_edit(struct search *search, const char *step, module_edit *edit)
{
    search_report_step(search, step);
    struct edit_context edit_context = {edit, search_retain_current(search)};
    return search_find_first_failing(search, 1, make_edited, &edit_context) == 0;
}

struct reported_matches {
    const struct hlo_module *base;
    struct hlo_matches matches;
};

static struct hlo_module *make_match_only(struct nx_arena *arena, void *context, size_t k)
{
    const struct reported_matches *reported = context;
    struct hlo_match match = reported->matches.items[k];
    return extract_instruction(arena, reported->base, match.computation->index,
                               match.instruction->index);
}

/* Tests each instruction with the reported name alone. A name that then remains ambiguous is not
 * used to guide the search. */
static void search_reported_instruction(struct search *search)
{
    search_report_step(search, "reported instruction");
    if (!search->reported_name)
        return;
    struct reported_matches reported = {.base = search_retain_current(search)};
    reported.matches = hlo_find_instructions(search->arena, reported.base, search->reported_name);
    size_t count = NX_MIN(reported.matches.count, (size_t)MAX_REPORTED_MATCHES);
    if (search_find_first_failing(search, count, make_match_only, &reported) == count && count > 1)
        search->reported_name = nullptr;
}

const struct hlo_module *shrink_module(struct nx_arena *arena, const struct hlo_module *module,
                                       const char *reported_name,
                                       const struct shrink_oracle *oracle)
{
    struct plan plan = {
        .search = {
            .arena = arena, .oracle = oracle, .reported_name = reported_name, .current = module}};
    struct search *search = &plan.search;
    search_reported_instruction(search);
    try_edit(search, "calls", inline_calls);
    for (const char *name = search->current->entry->name; name && !search->stopped;
         name = find_next_callee(&plan)) {
        NX_PUSH(arena, &plan.searched, name);
        search_computation(&plan, name);
    }
    while (try_edit(search, "lists", narrow_signatures))
        continue;
    try_edit(search, "lists", narrow_operands);
    search_dimensions(search);
    /* Runs after the dimension search, since merged parameters would unify their dimensions. */
    try_edit(search, "lists", narrow_parameters);
    return search_retain_current(search);
}
