/* Unknown attributes in binary HLO. */
#pragma once

#include "hlo.pb-c.h"
#include "hlo/ir.h"

/* Marks the field numbers below WIRE_FIRST_PRIVATE_FIELD that are not attributes, or are ignorable.
 */
void hlo_mark_skipped_fields(bool *is_marked);
void hlo_decode_unknown(struct nx_arena *scratch, struct nx_arena *arena, Wire__Attributes *message,
                        struct hlo_instruction *instruction);
void hlo_encode_unknown(struct nx_arena *arena, const struct hlo_instruction *instruction,
                        Wire__Attributes *out);
