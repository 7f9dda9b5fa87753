/* The metadata that frameworks record. An operation name has components joined by "/". */
#pragma once

#include "hlo/ir.h"

/* Returns true if `op_name` starts with a compiled JAX function, as in "jit(f)/mlp/mul". */
bool hlo_is_jax_root(const char *op_name);
/* Returns true if both names have the same first component. */
bool hlo_has_same_root(const char *op_name, const char *other_name);
/* Returns true for a component that JAX adds for control flow, and that names no layer. */
bool hlo_is_structural_component(const char *component);
bool hlo_is_torch_operator(const char *component);
/* Returns "Llama" for "transpose(jvp(Llama))". */
const char *hlo_strip_transformations(struct nx_arena *arena, const char *component);

/* Returns true if `origin` has a source that hlo_inherit_source() did not supply. */
bool hlo_has_explicit_source(const struct hlo_origin *origin);
