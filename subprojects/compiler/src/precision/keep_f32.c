/* --keep-f32: exempts instructions from auto-cast, as the model's own attribute does. */
#include "compiler/cast.h"
#include "compiler/scopes.h"
#include "pass.h"

/* Sets `is_matched` for each of `patterns` that matches `instruction`. */
static bool match_any_pattern(struct nx_arena *scratch, const struct hlo_instruction *instruction,
                              struct nx_string_list patterns, bool *is_matched)
{
    struct opt_names names = opt_get_names(scratch, instruction);
    bool has_match = false;
    for (size_t i = 0; i < patterns.count; i++)
        if (opt_match_pattern(patterns.items[i], &names))
            has_match = is_matched[i] = true;
    return has_match;
}

void opt_keep_f32(struct hlo_module *module, struct nx_string_list patterns,
                  const struct nx_activity *activity)
{
    if (patterns.count == 0)
        return;
    opt_qualify_names(module);
    struct nx_arena *scratch = nx_arena_new(module->arena);
    bool *is_matched = NX_NEW(scratch, bool, patterns.count);
    /* By computation: whether control flow calls it, and whether any such call is cast. */
    bool *is_called = NX_NEW(scratch, bool, module->computations.count);
    bool *has_cast_caller = NX_NEW(scratch, bool, module->computations.count);
    is_called[module->entry->index] = has_cast_caller[module->entry->index] = true;
    for (size_t c = module->computations.count; c-- > 0;) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; is_called[c] && i < computation->instructions.count; i++) {
            struct hlo_instruction *instruction = computation->instructions.items[i];
            bool is_exempt = match_any_pattern(scratch, instruction, patterns, is_matched) ||
                             (!has_cast_caller[c] && instruction->opcode != HLO_PARAMETER);
            if (is_exempt)
                opt_set_exempt(module->arena, instruction);
            for (size_t k = 0; opt_is_control_flow(instruction) && k < instruction->callee_count;
                 k++) {
                is_called[instruction->callees[k]->index] = true;
                has_cast_caller[instruction->callees[k]->index] |= !is_exempt;
            }
        }
    }
    for (size_t i = 0; i < patterns.count; i++)
        if (!is_matched[i])
            nx_report_warning(activity, nullptr,
                              nx_format(scratch, "--keep-f32 %s matches no instruction",
                                        nx_make_printable(scratch, patterns.items[i])),
                              "`nxcc compare` lists the scopes of the model");
    nx_arena_free(scratch);
}
