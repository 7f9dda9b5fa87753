/* Format definitions that the reader and the writer share. */
#pragma once

#include "base/number.h"
#include "neff/host.h"

#define MEMBER_INFO "info.json"
#define MEMBER_GRAPH "neff.json"
#define MEMBER_KELF "kelf-0.json"
#define HOST_SUBGRAPH "sg00"
#define MEMBER_DEFINITION HOST_SUBGRAPH "/def.json"
#define MEMBER_HOST "host.json"
#define MEMBER_SETTINGS "settings.json"
#define MEMBER_PROGRAM HOST_SUBGRAPH "/program.hlo"

/* The header name of every host NEFF. The real name is a path, which would make the bytes
 * nondeterministic. */
#define HOST_NAME "file.neff"
#define HOST_FEATURE_NAME "nxcc_host"

constexpr int PACKAGE_SHA256 = 1;
constexpr int PACKAGE_MD5 = 2;
constexpr int GZIP_WINDOW_BITS = 15 + 16; /* +16 selects zlib's gzip wrapper */

/* Returns the maximum inflated size of `stored` bytes of payload. */
static inline uint64_t neff_get_inflation_limit(uint64_t stored)
{
    return NX_MIN(NEFF_MAX_TAR_BYTES, NEFF_INFLATE_ALLOWANCE + stored * NEFF_INFLATE_RATIO);
}

/* Encodes `header` into `bytes`, which must be NEFF_HEADER_BYTES zero bytes. */
void neff_header_encode(const struct neff_header *header, uint8_t *bytes);
enum neff_hash_order neff_detect_hash_order(const struct neff_digest *digest,
                                            const uint8_t *stored);
/* Prefixes `error` with the path, and adds a hint that the file is corrupt unless it has a hint.
 * Returns false. */
bool neff_report_corruption(const struct neff *neff, struct nx_error *error);

/* Serializes a NEFF with `members`, whose data must all be loaded. Computes the sizes, hash and
 * UUID of `header`. */
[[nodiscard]] bool neff_pack(struct nx_arena *arena, struct neff_header header,
                             const struct neff_member *members, size_t count, bool compressed,
                             struct nx_bytes *out, struct nx_error *error);
