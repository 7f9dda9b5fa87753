/* Reads the description of an NKI kernel from its custom call. AWS does not document the fields. */
#pragma once

#include "hlo/ir.h"

#define TARGET_NKI_CACHE_PLACEHOLDER "{nki_cache}"

struct target_kernel {
    const char *name;   /* the kernel's function, or nullptr */
    const char *path;   /* its compiled file, with the cache placeholder expanded; or nullptr */
    int64_t core_count; /* the LNC that it was traced for; 0 if unspecified */
    bool has_version;
};

/* Returns false unless `instruction` calls an NKI kernel and has a valid backend_config. */
[[nodiscard]] bool target_read_kernel(struct nx_arena *arena,
                                      const struct hlo_instruction *instruction,
                                      struct target_kernel *out);
/* Returns the directory that AWS's compiler substitutes for TARGET_NKI_CACHE_PLACEHOLDER. */
const char *target_get_nki_cache(struct nx_arena *arena);
/* Returns a copy of `path`, with the cache directory in place of a leading "{nki_cache}/". */
const char *target_expand_kernel_path(struct nx_arena *arena, const char *path);
