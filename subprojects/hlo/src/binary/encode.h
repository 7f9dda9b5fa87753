/* Internal interface of the binary writer. */
#pragma once

#include "binary/memo.h"
#include "format/frame_table.h"
#include "hlo.pb-c.h"
#include "hlo/ir.h"
#include "hlo/wire.h"

/* Returns the attribute fields of the HloInstructionProto. Unless `is_lossless`, omits those that
 * only frameworks and other compilers read. */
struct nx_bytes hlo_encode_attributes(struct nx_arena *arena,
                                      const struct hlo_instruction *instruction, bool is_lossless);
/* `shape` must outlive the memo. */
struct nx_bytes hlo_encode_shape(struct nx_arena *arena, struct memo memo,
                                 const struct hlo_shape *shape);
/* Returns the OpMetadata of `origin`, and adds its stack to `frames`, which are written later. */
struct nx_bytes hlo_encode_origin(struct hlo_frame_table *frames, const struct hlo_origin *origin,
                                  bool is_lossless);
void hlo_write_frames(struct wire_output *out, const struct hlo_frame_table *table);
Wire__Frontend *hlo_encode_frontend(struct nx_arena *arena, struct nx_bytes entries);

/* The first writes all module-level fields; the second writes only the output labels. */
void hlo_write_settings(struct wire_output *out, const struct hlo_module *module);
void hlo_write_labels(struct wire_output *out, const struct hlo_module *module);
