/* Reads a NEFF as neff-info and run do. Mutated inputs would almost never pass the checksums, so
 * the tar header checksums are recomputed, and the payload hash is assumed to match. */
#include "fuzz.h"

#include "neff/contents.h"

#include <stdio.h>
#include <string.h>

constexpr int BLOCK_BYTES = 512;
constexpr int CHECKSUM_OFFSET = 148;
constexpr int CHECKSUM_BYTES = 8;
constexpr int MAGIC_OFFSET = 257;

static void repair_checksum(uint8_t *block)
{
    unsigned sum = 0;
    memset(block + CHECKSUM_OFFSET, ' ', CHECKSUM_BYTES);
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        sum += block[i];
    snprintf((char *)block + CHECKSUM_OFFSET, CHECKSUM_BYTES, "%06o", sum);
}

[[nodiscard]] static bool read_neff(struct nx_arena *arena, void *context, struct nx_error *error)
{
    const struct nx_bytes *input = context;
    uint8_t *bytes = nx_copy_array(arena, input->data, input->size, 1);
    for (size_t offset = NEFF_HEADER_BYTES; offset + BLOCK_BYTES <= input->size;
         offset += BLOCK_BYTES)
        if (memcmp(bytes + offset + MAGIC_OFFSET, "ustar", strlen("ustar")) == 0)
            repair_checksum(bytes + offset);

    struct neff for_info;
    if (!neff_open(arena, (struct nx_bytes){bytes, input->size}, "input", &for_info, error))
        return false;
    struct neff for_run = for_info;
    for_run.hash_order = NEFF_HASH_DIGEST_ORDER;

    struct neff_contents contents;
    struct neff_host host;
    (void)neff_read_contents(arena, &for_info, &contents, error);
    if (!neff_read_host(arena, &for_run, &host, error))
        return false;
    neff_compute_md5(host.program); /* reads every byte, to detect an out-of-bounds range */
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nx_error error = {0};
    (void)nx_run_guarded(read_neff, &(struct nx_bytes){data, size}, &error);
    return 0;
}
