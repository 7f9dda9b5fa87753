/* Reading and writing HLO. Readers check structure (references, cycles, parameter numbers, literal
 * sizes, hlo/limits.h); hlo_verify_module() checks semantics. For a user's file, see import/read.h.
 */
#pragma once

#include "hlo/ir.h"

/* `name` appears in error messages, and must be printable. The module may point into the input,
 * which must live as long as `arena`. `text` is UTF-8 without a byte order mark. */
[[nodiscard]] struct hlo_module *hlo_read_text(struct nx_arena *arena, struct nx_bytes text,
                                               const char *name, struct nx_error *error);
/* Parses an HloModuleProto, bare or in any of XLA's wrapper messages. */
[[nodiscard]] struct hlo_module *hlo_read_binary(struct nx_arena *arena, struct nx_bytes bytes,
                                                 const char *name, struct nx_error *error);

/* Serializes `module` as an HloModuleProto, deterministically and losslessly. */
struct nx_bytes hlo_write_binary(struct nx_arena *arena, const struct hlo_module *module);
/* Serializes `module` for a host NEFF. Omits data that execution and its error messages do not
 * need, such as aliases and all stack frames except the innermost. */
struct nx_bytes hlo_write_program(struct nx_arena *arena, const struct hlo_module *module);
/* Serializes `module` as HLO text, which hlo_read_text() parses losslessly. */
struct nx_bytes hlo_write_text(struct nx_arena *arena, const struct hlo_module *module);
