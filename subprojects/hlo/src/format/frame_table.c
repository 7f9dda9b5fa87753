/* Assigns one id to each frame, location and name that a module's instructions refer to. */
#include "format/frame_table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct hlo_frame_table hlo_frame_table_new(struct nx_arena *arena)
{
    return (struct hlo_frame_table){
        .arena = arena,
        .file_ids = nx_map_new(arena),
        .function_ids = nx_map_new(arena),
        .location_ids = nx_map_new(arena),
        .frame_ids = nx_map_new(arena),
        .source_ids = nx_map_new(arena),
    };
}

/* Returns a pointer to the id of `key`, which is 0 for a new key. */
static int64_t *get_id_slot(struct hlo_frame_table *table, struct nx_map *ids, const void *key,
                            size_t size)
{
    void **slot = nx_map_get_slot(ids, key, size);
    if (!*slot)
        *slot = NX_NEW(table->arena, int64_t, 1);
    return *slot;
}

static int64_t intern_name(struct hlo_frame_table *table, struct nx_map *ids,
                           struct nx_string_list *names, const char *name)
{
    name = name ? name : "";
    int64_t *id = get_id_slot(table, ids, name, strlen(name));
    if (*id == 0) {
        NX_PUSH(table->arena, names, name);
        *id = (int64_t)names->count;
    }
    return *id;
}

static int64_t add_frame(struct hlo_frame_table *table, const struct hlo_location *source_location,
                         int64_t parent_id)
{
    struct hlo_table_location location = {
        intern_name(table, table->file_ids, &table->files, source_location->file),
        intern_name(table, table->function_ids, &table->functions, source_location->function),
        source_location->line,
        source_location->end_line,
        source_location->column,
        source_location->end_column,
    };
    int64_t *id = get_id_slot(table, table->location_ids, &location, sizeof location);
    if (*id == 0) {
        NX_PUSH(table->arena, &table->locations, location);
        *id = (int64_t)table->locations.count;
    }
    NX_PUSH(table->arena, &table->frames, (struct hlo_table_frame){*id, parent_id});
    return (int64_t)table->frames.count;
}

static int64_t *get_frame_id_slot(struct hlo_frame_table *table, const struct hlo_frame *frame)
{
    return get_id_slot(table, table->frame_ids, &frame, sizeof(void *));
}

int64_t hlo_intern_stack(struct hlo_frame_table *table, const struct hlo_origin *origin)
{
    /* Parents are numbered first, and a stack may be too deep to recurse on. */
    NX_LIST(const struct hlo_frame *) unnumbered = {0};
    const struct hlo_frame *frame =
        origin->source && origin->explicit_frame ? origin->explicit_frame->parent : nullptr;
    for (; frame && *get_frame_id_slot(table, frame) == 0; frame = frame->parent)
        NX_PUSH(table->arena, &unnumbered, frame);
    int64_t id = frame ? *get_frame_id_slot(table, frame) : 0;
    while (unnumbered.count > 0) {
        frame = unnumbered.items[--unnumbered.count];
        id = add_frame(table, &frame->location, id);
        *get_frame_id_slot(table, frame) = id;
    }
    return id;
}

static struct hlo_location split_source(struct nx_arena *arena, const char *source)
{
    const char *colon = strrchr(source, ':');
    if (colon && colon > source && colon[1] >= '1' && colon[1] <= '9') {
        char *end;
        errno = 0;
        int64_t line = strtoll(colon + 1, &end, 10);
        if (*end == '\0' && errno == 0)
            return (struct hlo_location){
                .file = nx_strndup(arena, source, (size_t)(colon - source)), .line = line};
    }
    return (struct hlo_location){.file = source};
}

int64_t hlo_intern_source(struct hlo_frame_table *table, const char *source)
{
    int64_t *id = get_id_slot(table, table->source_ids, source, strlen(source));
    if (*id == 0) {
        struct hlo_location source_location = split_source(table->arena, source);
        *id = add_frame(table, &source_location, 0);
    }
    return *id;
}

struct hlo_location hlo_get_explicit_location(struct nx_arena *arena,
                                              const struct hlo_origin *origin)
{
    if (!origin->source)
        return (struct hlo_location){0};
    return origin->explicit_frame ? origin->explicit_frame->location
                                  : split_source(arena, origin->source);
}
