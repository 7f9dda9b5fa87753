/* The metadata in the JSON members of any NEFF. Strings are unescaped. */
#pragma once

#include "neff/host.h"

struct json_t;

struct neff_names {
    const char *const *items;
    size_t count;
};

/* A field that the file does not specify is NULL or empty. */
struct neff_contents {
    const char *tool_version, *target;
    struct neff_names subgraphs;
    struct neff_names features; /* as the first subgraph lists them */
    struct neff_ports inputs, outputs;
    struct neff_names missing; /* required members that are absent */
    /* Host NEFFs of any format version only: JSON objects that the arena owns. */
    struct json_t *host, *settings;
};

/* Unpacks an opened NEFF. On failure, `out` holds what was read so far. */
[[nodiscard]] bool neff_read_contents(struct nx_arena *arena, struct neff *neff,
                                      struct neff_contents *out, struct nx_error *error);

/* Returns the name of one bit of feature_bits, or NULL if it is unknown. */
const char *neff_get_feature_name(uint64_t bit);
/* Returns the instance type of `target`, such as "trn2" for "cayman", or NULL if it is unknown. */
const char *neff_get_target_hardware(const char *target);
