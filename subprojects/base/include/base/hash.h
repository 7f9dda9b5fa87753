/* The non-cryptographic hash (XXH3), for values that are never stored. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Hashes `size` bytes. To hash several pieces, pass the previous result as `seed`. */
uint64_t nx_hash(uint64_t seed, const void *bytes, size_t size);

static inline uint64_t nx_hash_integer(uint64_t seed, uint64_t value)
{
    return nx_hash(seed, &value, sizeof value);
}
