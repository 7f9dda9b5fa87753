/* Output aliases, operand layouts and tolerances in binary HLO. */
#pragma once

#include "binary/reader.h"

/* On failure, the caller adds the byte offset to the error. */
[[nodiscard]] bool hlo_decode_annotations(struct reader *r, const Wire__Attributes *message,
                                          struct hlo_instruction *instruction);
/* Omits the operand layouts, which are written with the operand shapes. */
void hlo_encode_annotations(struct nx_arena *arena, const struct hlo_instruction *instruction,
                            Wire__Attributes *out);
