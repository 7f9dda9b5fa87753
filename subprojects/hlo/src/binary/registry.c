#include "binary/registry.h"

#include "base/number.h"

#include <inttypes.h>
#include <stdlib.h>

constexpr int MAX_SLOTS_PER_ENTITY = 4;

void registry_add(struct reader *r, struct registry *registry, int64_t id, void *object,
                  const uint8_t *position)
{
    NX_PUSH(r->scratch, &registry->entities, (struct entity){id, object, position});
}

static uint64_t get_id_offset(const struct registry *registry, int64_t id)
{
    return (uint64_t)id - (uint64_t)registry->min_id;
}

static int compare_ids(const void *a, const void *b)
{
    int64_t left = (*(const struct entity *const *)a)->id;
    int64_t right = (*(const struct entity *const *)b)->id;
    return (left > right) - (left < right);
}

/* Both fill functions return an entity with a duplicate id, or NULL. */
static const struct entity *fill_dense_table(struct registry *registry)
{
    const struct entity *duplicate = nullptr;
    for (size_t i = 0; i < registry->entities.count; i++) {
        const struct entity *entity = &registry->entities.items[i];
        const struct entity **slot = &registry->table[get_id_offset(registry, entity->id)];
        duplicate = *slot ? entity : duplicate;
        *slot = entity;
    }
    return duplicate;
}

static const struct entity *fill_sorted_table(struct registry *registry)
{
    for (size_t i = 0; i < registry->table_size; i++)
        registry->table[i] = &registry->entities.items[i];
    qsort(registry->table, registry->table_size, sizeof(void *), compare_ids);
    for (size_t i = 1; i < registry->table_size; i++)
        if (registry->table[i]->id == registry->table[i - 1]->id)
            return registry->table[i];
    return nullptr;
}

void registry_build_index(struct reader *r, struct registry *registry, const char *description)
{
    size_t count = registry->entities.count;
    int64_t max_id = INT64_MIN;
    registry->min_id = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        registry->min_id = NX_MIN(registry->min_id, registry->entities.items[i].id);
        max_id = NX_MAX(max_id, registry->entities.items[i].id);
    }
    registry->dense = get_id_offset(registry, max_id) < MAX_SLOTS_PER_ENTITY * count;
    registry->table_size = registry->dense ? get_id_offset(registry, max_id) + 1 : count;
    registry->table = NX_NEW(r->scratch, const struct entity *, registry->table_size);
    const struct entity *duplicate =
        registry->dense ? fill_dense_table(registry) : fill_sorted_table(registry);
    if (duplicate)
        reader_fail(r, duplicate->position,
                    "expected each %s to have its own id, found two with id %" PRId64, description,
                    duplicate->id);
}

void *registry_find(const struct registry *registry, int64_t id)
{
    const struct entity *const *slot = nullptr;
    if (!registry->dense)
        slot = bsearch(&(const struct entity *){&(struct entity){.id = id}}, registry->table,
                       registry->table_size, sizeof(void *), compare_ids);
    else if (get_id_offset(registry, id) < registry->table_size)
        slot = &registry->table[get_id_offset(registry, id)];
    return slot && *slot ? (*slot)->object : nullptr;
}
