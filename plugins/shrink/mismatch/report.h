/* The files and the description of the result of `shrink --mismatch`. */
#pragma once

#include "probe.h"

/* Writes the log of `probe`, its inputs and both results to SMALL.tries/, and lists the arrays in
 * `s->mismatch.file_names`. */
[[nodiscard]] bool save_probe_files(struct session *s, const struct probe *probe);
/* Fills the rest of `s->mismatch`, and the signature. Without `is_located`, `probe` is of the whole
 * model, and no instruction is named. */
void describe_result(struct session *s, const struct probe *probe, bool is_located);
/* Removes the files in `directory` whose names match the extended regular expression `pattern`. */
void remove_matching_files(const struct session *s, const char *directory, const char *pattern);
