/* The stack frame table that both writers emit. Ids start at 1. */
#pragma once

#include "base/map.h"
#include "base/string_list.h"
#include "hlo/ir.h"

struct hlo_table_location {
    int64_t file_id, function_id, line, end_line, column, end_column;
};

struct hlo_table_frame {
    int64_t location_id, parent_id;
};

struct hlo_frame_table {
    struct nx_arena *arena;
    struct nx_string_list files, functions;
    NX_LIST(struct hlo_table_location) locations;
    NX_LIST(struct hlo_table_frame) frames;
    struct nx_map *file_ids, *function_ids, *location_ids, *frame_ids, *source_ids;
};

struct hlo_frame_table hlo_frame_table_new(struct nx_arena *arena);
/* Adds the stack of `origin`. Returns the id of its innermost frame, or 0 if it has no stack. */
int64_t hlo_intern_stack(struct hlo_frame_table *table, const struct hlo_origin *origin);
/* Adds a frame without a parent for `source` ("file:line"), and returns its id. */
int64_t hlo_intern_source(struct hlo_frame_table *table, const char *source);
/* Returns the location in the metadata itself. Its `file` is NULL if there is none. */
struct hlo_location hlo_get_explicit_location(struct nx_arena *arena,
                                              const struct hlo_origin *origin);
