/* JAX lowers linear algebra to LAPACK calls for the CPU, which is its default platform on a machine
 * without Neuron's plugin. No Neuron compiler supports those calls. */
#pragma once

#include "base/text.h"
#include "hlo/ir.h"

#define HLO_LAPACK_HINT                                                                            \
    "the model was lowered for the CPU; lower it with "                                            \
    "jax.jit(f).trace(*args).lower(lowering_platforms=(\"neuron\",)), or pass "                    \
    "platforms=[\"neuron\"] to jax.export.export"

static inline bool hlo_is_lapack_call(const struct hlo_instruction *call)
{
    const char *target = hlo_get_string(call, HLO_ATTR_CUSTOM_CALL_TARGET);
    return nx_starts_with(target, "lapack_") || nx_starts_with(target, "blas_");
}
