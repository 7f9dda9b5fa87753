/* Diagnoses file formats that users commonly pass instead of HLO. */
#pragma once

#include "base/text.h"

/* If `bytes` is in a known unsupported format, sets `error` to name the format and returns true.
 * `name` must be printable. */
[[nodiscard]] bool diagnose_unsupported_format(struct nx_bytes bytes, bool is_text,
                                               const char *name, struct nx_error *error);
