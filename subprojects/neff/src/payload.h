/* Iterates over the entries of a payload in constant memory. Errors do not name the file. */
#pragma once

#include "neff/neff.h"

struct payload;

enum payload_kind { PAYLOAD_END, PAYLOAD_FILE, PAYLOAD_DIRECTORY, PAYLOAD_SPECIAL };

struct payload_entry {
    enum payload_kind kind;
    const char *name; /* without "./"; valid until the next entry */
    uint64_t size;
};

/* `arena` owns the result. */
[[nodiscard]] struct payload *payload_open(struct nx_arena *arena, const struct neff *neff,
                                           struct nx_error *error);
[[nodiscard]] bool payload_read_entry(struct payload *payload, struct payload_entry *out,
                                      struct nx_error *error);
/* Reads the next `size` bytes of the current entry. */
[[nodiscard]] bool payload_read(struct payload *payload, void *buffer, size_t size,
                                struct nx_error *error);
/* Returns a pointer to the current entry's data in the file, or NULL if it is compressed or
 * sparse. */
const uint8_t *payload_get_mapped_data(const struct payload *payload);
/* Call after the last entry. Validates the remaining data, including the gzip checksum. */
[[nodiscard]] bool payload_finish(struct payload *payload, uint64_t *gzip_size, uint64_t *tar_size,
                                  struct nx_error *error);
