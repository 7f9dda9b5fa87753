/* The index of a sharded checkpoint: JSON whose "weight_map" maps each key to the name of a file in
 * the same directory. */
#include "format.h"

#include "base/json.h"
#include "base/map.h"
#include "tensor/file_range.h"

#include <ctype.h>
#include <string.h>

constexpr int MAX_INDEX_BYTES = 64 << 20;

struct shard {
    struct tensor_archive *archive;
    struct nx_map *arrays_by_key;
};

/* Removes a UTF-8 byte order mark and leading whitespace. */
static struct nx_bytes skip_preamble(struct nx_bytes text)
{
    size_t offset = text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (offset < text.size && isspace(text.data[offset]))
        offset++;
    return offset ? (struct nx_bytes){text.data + offset, text.size - offset} : text;
}

static bool is_json_object(struct nx_bytes start)
{
    start = skip_preamble(start);
    return start.size > 0 && start.data[0] == '{';
}

[[nodiscard]] static json_t *read_weight_map(const struct tensor_archive *index,
                                             struct nx_error *error)
{
    struct nx_bytes text = index->bytes;
    if (index->file_size > MAX_INDEX_BYTES) {
        nx_fail(error, "it is larger than the limit for an index, which is %d bytes",
                MAX_INDEX_BYTES);
        return nullptr;
    }
    if (index->path &&
        !nx_file_read_range(index->arena, index->path, 0, index->file_size, &text, error))
        return nullptr;
    json_t *document = nx_json_parse(index->arena, skip_preamble(text), JSON_REJECT_DUPLICATES,
                                     "the index", error);
    json_t *weight_map = json_object_get(document, "weight_map");
    if (json_is_object(weight_map))
        return weight_map;
    if (document) {
        nx_fail(error, "expected an index of shards, but this JSON has no weight_map object");
        nx_set_hint(error,
                    "pass model.safetensors.index.json, or a .npy, .npz or .safetensors file");
    }
    return nullptr;
}

[[nodiscard]] static struct shard *open_shard(struct tensor_archive *index, const char *name,
                                              struct nx_error *error)
{
    struct nx_arena *arena = index->arena;
    const char *index_path = index->source_path ? index->source_path : "",
               *slash = strrchr(index_path, '/');
    const char *path =
        nx_format(arena, "%.*s%s", slash ? (int)(slash + 1 - index_path) : 0, index_path, name);
    if (!index->source_path || nx_get_regular_file_size(path) == 0) {
        nx_fail(error, "its shard %.300s is missing, empty, or not a regular file",
                nx_make_printable(arena, path));
        nx_set_hint(error, "put every shard in the directory of the index");
        return nullptr;
    }
    struct tensor_archive *archive = tensor_open_shard(arena, path, error);
    if (!archive)
        return nullptr;
    NX_PUSH(arena, &index->shards, archive);
    index->is_mapped &= archive->is_mapped;
    struct shard *shard = NX_NEW(arena, struct shard, 1);
    *shard = (struct shard){archive, nx_map_new(arena)};
    for (size_t i = 0; i < archive->arrays.count; i++) {
        struct tensor_archive_array *array = &archive->arrays.items[i];
        *nx_map_get_slot(shard->arrays_by_key, array->key, strlen(array->key)) = array;
    }
    return shard;
}

[[nodiscard]] static bool add_indexed_array(struct tensor_archive *index,
                                            struct nx_map *shards_by_name, const char *key,
                                            const char *name, struct nx_error *error)
{
    if (!name || strchr(name, '/'))
        return nx_fail(error, "expected the shard of %.200s to be a file name without a directory",
                       nx_make_printable(index->arena, key));
    void **slot = nx_map_get_slot(shards_by_name, name, strlen(name));
    if (!*slot)
        *slot = open_shard(index, name, error);
    const struct shard *shard = *slot;
    if (!shard)
        return false;
    const struct tensor_archive_array *array = nx_map_get(shard->arrays_by_key, key, strlen(key));
    if (!array) {
        nx_fail(error, "its shard %s has no array %.200s", shard->archive->name,
                nx_make_printable(index->arena, key));
        return nx_set_hint(error, "use the index that was saved with these shards");
    }
    return tensor_add_array(
        index,
        (struct tensor_archive_array){.key = key,
                                      .shard = shard->archive,
                                      .member = (size_t)(array - shard->archive->arrays.items)},
        error);
}

[[nodiscard]] static bool list_indexed_arrays(struct tensor_archive *index, struct nx_error *error)
{
    json_t *weight_map = read_weight_map(index, error), *name;
    if (!weight_map)
        return false;
    struct nx_map *shards_by_name = nx_map_new(index->arena);
    index->is_mapped = true;
    const char *key;
    json_object_foreach(weight_map, key, name)
    {
        if (!add_indexed_array(index, shards_by_name, key, json_string_value(name), error))
            return false;
    }
    return true;
}

[[nodiscard]] static bool describe_indexed_array(struct tensor_archive *,
                                                 struct tensor_archive_array *array,
                                                 enum nx_type expected, struct nx_error *error)
{
    struct tensor_archive_array *stored = &array->shard->arrays.items[array->member];
    stored->is_requested = array->shard->format->describe(array->shard, stored, expected, error);
    array->tensor = stored->tensor;
    return stored->is_requested || nx_add_error_context(error, "%s", array->shard->name);
}

[[nodiscard]] static bool load_shards(struct tensor_archive *index, struct nx_error *error)
{
    for (size_t i = 0; i < index->shards.count; i++)
        if (!tensor_load_arrays(index->shards.items[i], error))
            return false;
    for (size_t i = 0; i < index->arrays.count; i++) {
        struct tensor_archive_array *array = &index->arrays.items[i];
        array->tensor = array->shard->arrays.items[array->member].tensor;
    }
    return true;
}

const struct tensor_archive_format shard_index_format = {
    nullptr, is_json_object, list_indexed_arrays, describe_indexed_array, load_shards};
