/* An index of instructions or computations by id. Ids are arbitrary 64-bit values, in any order. */
#pragma once

#include "binary/reader.h"

struct entity {
    int64_t id;
    void *object;
    const uint8_t *position;
};

struct registry {
    NX_LIST(struct entity) entities; /* in the order read */
    /* Built by registry_build_index(): indexed by id - min_id if `dense`, and otherwise sorted by
     * id. */
    const struct entity **table;
    size_t table_size;
    int64_t min_id;
    bool dense;
};

void registry_add(struct reader *r, struct registry *registry, int64_t id, void *object,
                  const uint8_t *position);
/* Builds the table; `registry` must not be empty. Fails on a duplicate id, with `description` in
 * the message. */
void registry_build_index(struct reader *r, struct registry *registry, const char *description);
/* Returns the object with `id`, or NULL. */
[[nodiscard]] void *registry_find(const struct registry *registry, int64_t id);
