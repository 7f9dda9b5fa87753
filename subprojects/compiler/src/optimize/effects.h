/* Side-effect analysis: an instruction with a side effect must not be merged or moved. */
#pragma once

#include "pass.h"

/* Returns, for each computation index, whether the computation has a side effect. */
const bool *opt_find_effects(struct nx_arena *arena, const struct hlo_module *module);

static inline bool opt_has_effect(const struct hlo_instruction *instruction, const bool *effects)
{
    for (size_t k = 0; k < instruction->callee_count; k++)
        if (effects[instruction->callees[k]->index])
            return true;
    return hlo_has_trait(instruction, HLO_EFFECT) || hlo_has_trait(instruction, HLO_COLLECTIVE) ||
           hlo_get_int(instruction, HLO_ATTR_HAS_SIDE_EFFECT);
}
