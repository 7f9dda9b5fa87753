/* AWS's compiler renames instructions. It prepends the framework's operation, as in
 * "aten__add_add.31", replaces "-" with "_", and appends suffixes, as in "slice.3.636_sub0". */
#include "failure_site.h"

#include "base/map.h"
#include "base/number.h"

#include <stdlib.h>
#include <string.h>

constexpr int MAX_PRINTED_OPERANDS = 4;
constexpr int MAX_SHAPE_LENGTH = 80;
constexpr int MAX_NAME_LENGTH = 512;

static char *normalize_name(struct nx_arena *arena, const char *name)
{
    char *copy = nx_strdup(arena, name + (*name == '%'));
    for (char *dash = copy; (dash = strchr(dash, '-'));)
        *dash = '_';
    return copy;
}

/* Maps each normalized name to its struct hlo_matches, with callers before callees. */
static struct nx_map *index_names(struct nx_arena *arena, const struct hlo_module *module)
{
    struct nx_map *by_name = nx_map_new(arena);
    for (size_t c = module->computations.count; c-- > 0;) {
        struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            const char *name = normalize_name(arena, computation->instructions.items[i]->name);
            void **slot = nx_map_get_slot(by_name, name, strlen(name));
            struct hlo_matches *matches = *slot ?: NX_NEW(arena, struct hlo_matches, 1);
            *slot = matches;
            NX_PUSH(arena, matches,
                    (struct hlo_match){computation, computation->instructions.items[i]});
        }
    }
    return by_name;
}

/* Returns the instructions whose name is the longest suffix of `name`, or else the longest
 * substring that ends with a number; or NULL. */
static const struct hlo_matches *find_by_substring(const struct nx_map *by_name, const char *name)
{
    size_t length = strnlen(name, MAX_NAME_LENGTH);
    for (size_t end = length; end > 0; end--) {
        bool ends_number = name[end - 1] >= '0' && name[end - 1] <= '9' && strchr("._", name[end]);
        for (size_t start = 0; start < end && (end == length || ends_number); start++) {
            if (start > 0 && !strchr("_/% ", name[start - 1]))
                continue;
            const struct hlo_matches *matches = nx_map_get(by_name, name + start, end - start);
            if (matches)
                return matches;
        }
    }
    return nullptr;
}

/* AWS's back end names parameter 3 "input3". */
static struct hlo_instruction *find_input(const struct hlo_module *module, const char *name)
{
    if (!nx_starts_with(name, "input"))
        return nullptr;
    char *end;
    const char *digits = name + strlen("input");
    unsigned long number = strtoul(digits, &end, 10);
    bool is_valid =
        end != digits && (!*end || *end == '_') && number < module->entry->parameters.count;
    return is_valid ? module->entry->parameters.items[number] : nullptr;
}

/* Returns those of `matches` whose op_name is the prefix that the compiler added to `name`, or all
 * of them if there is none. */
static struct hlo_matches filter_by_operation(struct nx_arena *arena, struct hlo_matches matches,
                                              const char *name)
{
    struct hlo_matches filtered = {0};
    for (size_t i = 0; i < matches.count; i++) {
        const struct hlo_instruction *instruction = matches.items[i].instruction;
        const char *op_name = instruction->origin->op_name;
        if (op_name && nx_starts_with(name, normalize_name(arena, nx_format(arena, "%s_%s", op_name,
                                                                            instruction->name))))
            NX_PUSH(arena, &filtered, matches.items[i]);
    }
    return filtered.count > 0 ? filtered : matches;
}

struct hlo_matches find_failure_sites(struct nx_arena *arena, const struct hlo_module *module,
                                      struct nx_string_list names)
{
    const struct nx_map *by_name = index_names(arena, module);
    struct hlo_matches inputs = {0};
    for (size_t i = 0; i < names.count && inputs.count == 0; i++) {
        const char *name = normalize_name(arena, names.items[i]);
        const struct hlo_matches *matches = find_by_substring(by_name, name);
        if (matches)
            return filter_by_operation(arena, *matches, name);
        struct hlo_instruction *input = find_input(module, name);
        if (input)
            NX_PUSH(arena, &inputs, (struct hlo_match){module->entry, input});
    }
    return inputs;
}

static void add_shape(struct nx_text *text, const struct hlo_shape *shape)
{
    const char *shape_text = hlo_shape_to_text(text->arena, shape);
    nx_text_printf(text, "%.*s%s", MAX_SHAPE_LENGTH, shape_text,
                   strlen(shape_text) > MAX_SHAPE_LENGTH ? "..." : "");
}

const char *format_failure_site(struct nx_arena *arena, const struct hlo_instruction *instruction)
{
    struct nx_text text = nx_text_new(arena);
    nx_text_printf(&text, "%s = ", instruction->name);
    add_shape(&text, instruction->shape);
    nx_text_printf(&text, " %s(", hlo_get_opcode_name(instruction));
    for (size_t i = 0; i < NX_MIN(instruction->operand_count, MAX_PRINTED_OPERANDS); i++) {
        nx_text_add(&text, i ? ", " : "");
        add_shape(&text, instruction->operands[i]->shape);
    }
    nx_text_add(&text, instruction->operand_count > MAX_PRINTED_OPERANDS ? ", ...)" : ")");
    if (instruction->opcode == HLO_CUSTOM_CALL)
        nx_text_printf(&text, " %s", hlo_get_string(instruction, HLO_ATTR_CUSTOM_CALL_TARGET));
    const struct hlo_origin *origin = instruction->origin;
    if (origin->op_type)
        nx_text_printf(&text, ", %s", origin->op_type);
    if (origin->op_name && !(origin->op_type && strcmp(origin->op_name, origin->op_type) == 0))
        nx_text_printf(&text, ", %s", origin->op_name);
    if (origin->source)
        nx_text_printf(&text, " at %s", origin->source);
    return text.data;
}
