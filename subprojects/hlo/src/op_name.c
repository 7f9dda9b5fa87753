#include "hlo/op_name.h"

#include "base/list.h"
#include "base/text.h"

#include <string.h>

bool hlo_is_jax_root(const char *op_name)
{
    return nx_starts_with(op_name, "jit(") || nx_starts_with(op_name, "pjit(") ||
           nx_starts_with(op_name, "pmap(");
}

bool hlo_has_same_root(const char *op_name, const char *other_name)
{
    size_t length = strcspn(other_name, "/");
    return strncmp(op_name, other_name, length) == 0 && strcspn(op_name, "/") == length;
}

bool hlo_is_structural_component(const char *component)
{
    static const char *const names[] = {"while",       "body",       "cond",
                                        "closed_call", "checkpoint", "rematted_computation",
                                        "jit(main)",   "shard_map",  "remat"};
    for (size_t i = 0; i < NX_COUNT(names); i++)
        if (strcmp(component, names[i]) == 0)
            return true;
    return false;
}

bool hlo_is_torch_operator(const char *component)
{
    return nx_starts_with(component, "aten__") || nx_starts_with(component, "xla__") ||
           nx_starts_with(component, "prim__");
}

const char *hlo_strip_transformations(struct nx_arena *arena, const char *component)
{
    const char *open = strrchr(component, '(');
    return open ? nx_strndup(arena, open + 1, strcspn(open + 1, ")")) : component;
}
