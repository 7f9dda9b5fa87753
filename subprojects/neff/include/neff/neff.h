/* Reads any NEFF, from neuronx-cc or nxcc: a 1024-byte header, then a tar archive, usually gzipped.
 * All results have the lifetime of the arena, and may point into the file's bytes. */
#pragma once

#include "base/file.h"
#include "base/list.h"
#include "neff/kind.h"

#define NEFF_VERSION_MAJOR 2 /* the newest supported container version */
#define NEFF_MAX_FILE_BYTES (UINT64_C(64) << 30)
/* At every offset, the inflated size is limited to NEFF_INFLATE_ALLOWANCE plus NEFF_INFLATE_RATIO
 * times the compressed bytes consumed, and to NEFF_MAX_TAR_BYTES. */
#define NEFF_MAX_TAR_BYTES (UINT64_C(64) << 30)
#define NEFF_INFLATE_ALLOWANCE (UINT64_C(256) << 20)
#define NEFF_INFLATE_RATIO 64
#define NEFF_MAX_MEMBERS 1000000
/* Limits on the total size of the loaded JSON members, and on each summary member, whose size is
 * independent of the model. Real summary members have about a kilobyte. */
#define NEFF_MAX_JSON_BYTES (UINT64_C(64) << 20)
#define NEFF_MAX_SUMMARY_BYTES (UINT64_C(1) << 20)

struct neff_header {
    uint64_t pkg_version, header_size, data_size;
    uint64_t version_major, version_minor;
    uint64_t feature_bits;
    uint32_t num_tpb, num_tpb_requested, logical_core_size;
    uint8_t hash[32], uuid[16];
    char build_version[128 + 1], name[256 + 1];
};

enum neff_hash_order { NEFF_HASH_MISMATCH, NEFF_HASH_DIGEST_ORDER, NEFF_HASH_WORD_SWAPPED };

struct neff_digest {
    const char *algorithm; /* "MD5" or "SHA-256" */
    size_t size;
    uint8_t bytes[32];
};

struct neff_member {
    const char *name; /* as stored, without "./"; not safe as a path */
    uint64_t size;
    const uint8_t *data; /* NULL unless the member was loaded */
};

struct neff {
    const char *path; /* escaped for messages */
    struct nx_bytes file, payload;
    struct neff_header header;
    bool compressed;
    struct neff_digest digest;       /* of the payload, by the package version's algorithm */
    enum neff_hash_order hash_order; /* byte order of `digest` in the header */

    /* Set by neff_unpack(). */
    bool unpacked;
    uint64_t gzip_size, tar_size;        /* gzip_size excludes the padding */
    NX_LIST(struct neff_member) members; /* regular files, in stored order */
    struct nx_map *members_by_name;
    size_t special_count; /* links and devices, which `members` excludes */
};

/* An input or output. */
struct neff_port {
    const char *name;
    const char *dtype; /* NumPy's name, such as "float32" or "bfloat16" */
    size_t rank;
    const int64_t *dims;
    uint64_t bytes;    /* or NEFF_UNKNOWN_BYTES */
    const char *label; /* the framework's name, or NULL; host NEFFs only */
};

#define NEFF_UNKNOWN_BYTES UINT64_MAX

struct neff_ports {
    const struct neff_port *items;
    size_t count;
};

/* Reads the header and hashes the payload. neff_check_hash() reports a hash mismatch. */
[[nodiscard]] bool neff_open(struct nx_arena *arena, struct nx_bytes file, const char *path,
                             struct neff *out, struct nx_error *error);
/* Returns true if a stream that begins with `start` may be a NEFF. */
bool neff_is_possible_prefix(struct nx_arena *arena, struct nx_bytes start);
/* neff_open() of a file, a pipe or "-". */
[[nodiscard]] bool neff_open_path(struct nx_arena *arena, const char *path, struct neff *out,
                                  struct nx_error *error);
[[nodiscard]] bool neff_check_hash(const struct neff *neff, struct nx_error *error);
/* Lists the members, and loads the data of those whose name `should_load` accepts. */
[[nodiscard]] bool neff_unpack(struct nx_arena *arena, struct neff *neff,
                               bool (*should_load)(const char *name), struct nx_error *error);
/* Requires neff_unpack(). Returns NULL if `name` is absent. Of duplicates it returns the last, as
 * tar does. */
const struct neff_member *neff_find_member(const struct neff *neff, const char *name);
/* Requires neff_unpack(). Writes each member atomically under `directory`. If a name resolves
 * outside `directory`, even through an existing symbolic link, nothing is written. */
[[nodiscard]] bool neff_extract(struct nx_arena *arena, const struct neff *neff,
                                const char *directory, struct nx_error *error);

struct neff_digest neff_compute_md5(struct nx_bytes bytes);
struct neff_digest neff_compute_sha256(struct nx_bytes bytes);
const char *neff_format_hex(struct nx_arena *arena, const uint8_t *bytes, size_t size);
