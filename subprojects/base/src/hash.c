#include "base/hash.h"

/* xxHash is inlined: another shared library would add to the startup time of every command. */
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t nx_hash(uint64_t seed, const void *bytes, size_t size)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}
