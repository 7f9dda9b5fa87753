/* Generated inputs for a module. Each input's distribution follows from how the graph uses it, so
 * that outputs are finite and depend on the graph's structure. docs/run.md lists the rules. */
#pragma once

#include "hlo/ir.h"
#include "tensor/random.h"

/* One distribution for each input of hlo_get_signature(). `module` must be verified. */
struct nx_distribution *hlo_infer_distributions(struct nx_arena *arena,
                                                const struct hlo_module *module);

/* One buffer for each input of hlo_get_signature(), or NULL if an allocation fails. With
 * `is_selected`, only the marked inputs are generated, and the other entries are NULL. */
[[nodiscard]] const void **hlo_generate_inputs(struct nx_arena *arena,
                                               const struct hlo_module *module,
                                               const struct nx_distribution *distributions,
                                               uint64_t seed, const bool *is_selected,
                                               struct nx_error *error);

/* Generates every input from its inferred distribution. */
[[nodiscard]] const void **hlo_generate_random_inputs(struct nx_arena *arena,
                                                      const struct hlo_module *module,
                                                      uint64_t seed, struct nx_error *error);
