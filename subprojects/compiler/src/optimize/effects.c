#include "optimize/effects.h"

const bool *opt_find_effects(struct nx_arena *arena, const struct hlo_module *module)
{
    bool *effects = NX_NEW(arena, bool, module->computations.count);
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        /* The entry computation has no caller, and contains most of the instructions. */
        if (computation == module->entry)
            continue;
        for (size_t i = 0; i < computation->instructions.count && !effects[c]; i++)
            effects[c] = opt_has_effect(computation->instructions.items[i], effects);
    }
    return effects;
}
