/* Decoding of text that starts with a byte order mark (BOM), as Windows editors and shells write
 * it. */
#pragma once

#include "base/text.h"

/* Returns "UTF-16" or "UTF-32" if `bytes` starts with that BOM, otherwise nullptr. */
const char *detect_bom_encoding(struct nx_bytes bytes);
struct nx_bytes strip_utf8_bom(struct nx_bytes utf8);
/* Converts text with a BOM to UTF-8 without one. Leaves other input unchanged. */
[[nodiscard]] bool decode_bom_text(struct nx_arena *arena, struct nx_bytes *bytes, const char *name,
                                   struct nx_error *error);
