/* The payload hash. AWS's compiler stores it in digest order up to 2.14, and from 2.23 with each
 * group of four bytes reversed. No header field indicates the order, so both are accepted. */
#include "layout.h"

#include <nettle/base16.h>
#include <nettle/md5.h>
#include <nettle/sha2.h>
#include <string.h>

struct neff_digest neff_compute_md5(struct nx_bytes bytes)
{
    struct neff_digest digest = {.algorithm = "MD5", .size = MD5_DIGEST_SIZE};
    struct md5_ctx state;
    md5_init(&state);
    md5_update(&state, bytes.size, bytes.data);
    md5_digest(&state, digest.size, digest.bytes);
    return digest;
}

struct neff_digest neff_compute_sha256(struct nx_bytes bytes)
{
    struct neff_digest digest = {.algorithm = "SHA-256", .size = SHA256_DIGEST_SIZE};
    struct sha256_ctx state;
    sha256_init(&state);
    sha256_update(&state, bytes.size, bytes.data);
    sha256_digest(&state, digest.size, digest.bytes);
    return digest;
}

const char *neff_format_hex(struct nx_arena *arena, const uint8_t *bytes, size_t size)
{
    char *text = NX_NEW(arena, char, 2 * size + 1);
    base16_encode_update(text, size, bytes);
    return text;
}

enum neff_hash_order neff_detect_hash_order(const struct neff_digest *digest, const uint8_t *stored)
{
    if (memcmp(digest->bytes, stored, digest->size) == 0)
        return NEFF_HASH_DIGEST_ORDER;
    for (size_t i = 0; i < digest->size; i++)
        if (digest->bytes[i] != stored[i ^ 3])
            return NEFF_HASH_MISMATCH;
    return NEFF_HASH_WORD_SWAPPED;
}

bool neff_check_hash(const struct neff *neff, struct nx_error *error)
{
    if (neff->hash_order != NEFF_HASH_MISMATCH)
        return true;
    char stored[2 * sizeof neff->digest.bytes + 1] = "";
    char computed[sizeof stored] = "";
    base16_encode_update(stored, neff->digest.size, neff->header.hash);
    base16_encode_update(computed, neff->digest.size, neff->digest.bytes);
    nx_fail(error, "bad hash: the header contains %s at byte 172, but the payload's %s is %s",
            stored, neff->digest.algorithm, computed);
    return neff_report_corruption(neff, error);
}
