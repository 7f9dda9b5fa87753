/* Reports the unknown attributes, types and opcodes that readers preserved. */
#include "hlo/unknown.h"

#include "format/attribute_specs.h"
#include "hlo/entries.h"
#include "hlo/reading.h"

#include <string.h>

/* For an unknown sharding type, the binary reader preserves the message and sets the sharding text
 * to {unknown}. */
static bool has_unknown_sharding_type(const struct hlo_instruction *instruction)
{
    return hlo_get_bytes(instruction, HLO_ATTR_SHARDING_MESSAGE).size > 0 &&
           strstr(hlo_get_string(instruction, HLO_ATTR_SHARDING), "unknown");
}

struct nx_string_list hlo_list_unknown_attributes(struct nx_arena *arena,
                                                  const struct hlo_instruction *instruction)
{
    struct nx_string_list names = {0};
    struct nx_bytes remaining = hlo_get_bytes(instruction, HLO_ATTR_UNKNOWN);
    for (struct hlo_entry entry; hlo_read_next_entry(&remaining, &entry);) {
        const char *number = hlo_get_field_number_text(entry.name);
        NX_PUSH(arena, &names,
                number ? nx_format(arena, "field %s", number)
                       : nx_format(arena, "the attribute %s", hlo_quote_text(arena, entry.name)));
    }
    if (has_unknown_sharding_type(instruction))
        NX_PUSH(arena, &names, "the sharding type");
    return names;
}

bool hlo_check_attributes(const struct hlo_module *module, struct nx_error *error)
{
    struct nx_arena *arena = module->arena;
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            const struct hlo_instruction *instruction = computation->instructions.items[i];
            /* An unknown opcode is rejected separately, regardless of flags. */
            if (instruction->opcode == HLO_UNKNOWN)
                continue;
            struct nx_string_list names = hlo_list_unknown_attributes(arena, instruction);
            if (names.count == 0)
                continue;
            nx_fail(error, "%s: nxcc does not know %s of this %s, which may change its result",
                    hlo_describe_instruction(arena, instruction),
                    nx_join_strings(arena, names, " or "), hlo_opcodes[instruction->opcode].name);
            return nx_set_hint(error, "upgrade nxcc; or, if it changes no value, pass "
                                      "--ignore-unknown-attributes");
        }
    }
    return true;
}

const char *hlo_find_unknown_type(const struct hlo_shape *shape)
{
    const char *name = shape->type == NX_UNKNOWN ? hlo_get_type_name(shape) : nullptr;
    for (size_t i = 0; !name && i < shape->element_count; i++)
        name = hlo_find_unknown_type(shape->elements[i]);
    return name;
}

const char *hlo_get_opcode_hint(struct nx_arena *arena, const char *opcode)
{
    const char *known[HLO_OPCODE_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < HLO_OPCODE_COUNT; i++)
        if (!(hlo_opcodes[i].traits & HLO_PRIVATE))
            known[count++] = hlo_opcodes[i].name;
    const char *nearest = nx_find_closest_match(opcode, known, count);
    return nearest
               ? nx_format(arena, "did you mean '%s'? If it is from a newer XLA, upgrade nxcc",
                           nearest)
               : "upgrade nxcc; `nxcc list-operators --json` lists the opcodes that this one knows";
}
