/* Derives scopes from operation names, and matches patterns against them. */
#include "compiler/scopes.h"

#include "hlo/op_name.h"

struct opt_names opt_get_names(struct nx_arena *arena, const struct hlo_instruction *instruction)
{
    struct opt_names names = {instruction, "", "", ""};
    const char *op_name = instruction->origin->op_name;
    struct nx_string_list components = nx_split_string(arena, op_name, "/");
    if (components.count == 0 || instruction->opcode == HLO_PARAMETER)
        return names;
    bool is_jax = hlo_is_jax_root(op_name), ends_in_loop = false;
    const char *last = components.items[components.count - 1];
    bool has_operation = components.count > 1 && (is_jax || hlo_is_torch_operator(last));
    struct nx_string_list path = {}, plain_path = {};
    for (size_t i = is_jax; i < components.count - has_operation; i++) {
        const char *component = components.items[i];
        if (is_jax && hlo_is_structural_component(component)) {
            ends_in_loop |= strcmp(component, "body") == 0;
            continue;
        }
        ends_in_loop = false;
        NX_PUSH(arena, &path, component);
        const char *plain = hlo_strip_transformations(arena, component);
        if (plain[0])
            NX_PUSH(arena, &plain_path, plain);
    }
    names.scope = nx_join_strings(arena, path, "/");
    /* A loop body without a scope of its own must still differ from the scope around the loop. */
    if (ends_in_loop)
        names.scope = nx_format(arena, "%s%swhile/body", names.scope, path.count ? "/" : "");
    if (has_operation) {
        NX_PUSH(arena, &path, last);
        NX_PUSH(arena, &plain_path, last);
    }
    names.path = nx_join_strings(arena, path, "/");
    names.plain_path = nx_join_strings(arena, plain_path, "/");
    return names;
}

/* Returns true if the glob `pattern` matches a prefix of `text` that ends a component. fnmatch()
 * does not apply: brackets are literal, since torch-xla's names contain them. */
static bool match_prefix(const char *pattern, const char *text)
{
    const char *retry_pattern = nullptr, *retry_text = nullptr;
    while (*pattern || (*text && *text != '/')) {
        if (*pattern == '*') {
            retry_pattern = ++pattern;
            retry_text = text;
        } else if (*text && (*pattern == *text || *pattern == '?')) {
            pattern++;
            text++;
        } else if (retry_pattern && *retry_text) {
            pattern = retry_pattern;
            text = ++retry_text;
        } else {
            return false;
        }
    }
    return true;
}

/* Returns true if `pattern` matches consecutive components of `text`, which may be null. */
static bool match_components(const char *pattern, const char *text)
{
    while (text && !match_prefix(pattern, text)) {
        text = pattern[0] == '*' ? nullptr : strchr(text, '/');
        text = text ? text + 1 : nullptr;
    }
    return text != nullptr;
}

bool opt_match_pattern(const char *pattern, const struct opt_names *names)
{
    const struct hlo_instruction *instruction = names->instruction;
    if (!pattern[0] || instruction->opcode == HLO_PARAMETER)
        return false;
    return match_components(pattern, names->path) || match_components(pattern, names->scope) ||
           match_components(pattern, names->plain_path) ||
           match_components(pattern, instruction->origin->op_name) ||
           match_components(pattern, instruction->name) ||
           (strchr(pattern, ':') && match_components(pattern, instruction->origin->source));
}
