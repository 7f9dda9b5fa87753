/* NEFF detection. Header-only, for code that does not link the NEFF library. */
#pragma once

#include "base/text.h"

#include <string.h>

#define NEFF_HEADER_BYTES 1024
#define NEFF_HOST_FEATURE (UINT64_C(1) << 62)

/* Byte offsets of 64-bit header fields. */
constexpr int NEFF_PACKAGE_VERSION_OFFSET = 0x000;
constexpr int NEFF_HEADER_SIZE_OFFSET = 0x008;
constexpr int NEFF_FEATURES_OFFSET = 0x220;

enum neff_kind { NEFF_KIND_NONE, NEFF_KIND_VENDOR, NEFF_KIND_HOST };

static inline uint64_t neff_read_header_field(struct nx_bytes start, size_t offset)
{
    uint64_t value = 0;
    if (start.size >= offset + sizeof value)
        memcpy(&value, start.data + offset, sizeof value);
    return value;
}

/* A NEFF has no magic number: it starts with a small package version and the header size. */
static inline enum neff_kind neff_detect_kind(struct nx_bytes start)
{
    if (neff_read_header_field(start, NEFF_PACKAGE_VERSION_OFFSET) > UINT8_MAX ||
        neff_read_header_field(start, NEFF_HEADER_SIZE_OFFSET) != NEFF_HEADER_BYTES)
        return NEFF_KIND_NONE;
    return neff_read_header_field(start, NEFF_FEATURES_OFFSET) & NEFF_HOST_FEATURE
               ? NEFF_KIND_HOST
               : NEFF_KIND_VENDOR;
}
