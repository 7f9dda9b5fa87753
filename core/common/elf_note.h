/* The ELF note that identifies an nxcc executable under any name. It survives `strip`. */
#pragma once

/* Returns true if `path` is an ELF file with the nxcc note in one of its PT_NOTE segments. */
bool has_nxcc_note(const char *path);
