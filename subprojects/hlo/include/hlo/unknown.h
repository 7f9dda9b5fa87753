/* Unrecognized attributes, types and opcodes. They may change what an instruction computes, so
 * readers preserve them, `check` reports them and the host back end rejects them. */
#pragma once

#include "base/string_list.h"
#include "hlo/ir.h"

/* Returns each unknown attribute as printable text: "the attribute 'name'" or "field 123". */
struct nx_string_list hlo_list_unknown_attributes(struct nx_arena *arena,
                                                  const struct hlo_instruction *instruction);
/* Fails on the first instruction that has an unknown attribute. */
[[nodiscard]] bool hlo_check_attributes(const struct hlo_module *module, struct nx_error *error);

/* Returns the printable name of an unknown element type in `shape`, or NULL. */
const char *hlo_find_unknown_type(const struct hlo_shape *shape);
/* Returns the error hint for the unknown `opcode`, with a suggestion if it looks misspelled. */
const char *hlo_get_opcode_hint(struct nx_arena *arena, const char *opcode);
