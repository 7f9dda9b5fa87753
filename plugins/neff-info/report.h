/* The text and JSON reports. For a corrupt file, both show the fields that could be read. */
#pragma once

#include "neff/contents.h"

#include <jansson.h>

void print_text_report(struct nx_arena *arena, const struct neff *neff,
                       const struct neff_contents *contents);
json_t *build_json_report(struct nx_arena *arena, const struct neff *neff,
                          const struct neff_contents *contents);

static inline const char *format_uuid(struct nx_arena *arena, const struct neff_header *header)
{
    const char *hex = neff_format_hex(arena, header->uuid, sizeof header->uuid);
    return nx_format(arena, "%.8s-%.4s-%.4s-%.4s-%s", hex, hex + 8, hex + 12, hex + 16, hex + 20);
}

/* Returns NULL if the hash matches in neither byte order. */
static inline const char *get_hash_order_name(const struct neff *neff)
{
    static const char *const names[] = {[NEFF_HASH_DIGEST_ORDER] = "plain",
                                        [NEFF_HASH_WORD_SWAPPED] = "word-swapped"};
    return names[neff->hash_order];
}

static inline uint64_t sum_member_bytes(const struct neff *neff)
{
    uint64_t total = 0;
    for (size_t i = 0; i < neff->members.count; i++)
        total += neff->members.items[i].size;
    return total;
}
