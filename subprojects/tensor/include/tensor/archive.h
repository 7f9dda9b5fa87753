/* Tensor archives: .npz and .safetensors files, which store arrays by key, and the index of
 * a sharded checkpoint, model.safetensors.index.json. The caller inspects the
 * shapes first, and only the arrays that it requests are loaded. */
#pragma once

#include "base/list.h"
#include "tensor/npy.h"

constexpr int TENSOR_ARCHIVE_MAX_ARRAYS = 100000;

struct tensor_archive_array {
    const char *key; /* unescaped */
    struct nx_tensor
        tensor; /* tensor_request_array() sets the shape, and tensor_load_arrays() the data */

    /* Private to the format reader. */
    bool is_requested;
    size_t member, member_size;
    uint64_t data_offset;
    struct nx_bytes header;
    const struct json_t *description;
    struct tensor_archive *shard; /* in an index: the archive whose array `member` this is */
};

struct tensor_archive {
    const char *name; /* escaped for messages */
    NX_LIST(struct tensor_archive_array) arrays;
    bool is_mapped;                          /* loading allocates no memory */
    NX_LIST(struct tensor_archive *) shards; /* of an index */
    const char *source_path;                 /* as opened; NULL after tensor_parse_archive() */

    /* Private to the format reader. */
    struct nx_arena *arena;
    const struct tensor_archive_format *format;
    const char *path;      /* of a regular file, which is read on demand; otherwise NULL */
    struct nx_bytes bytes; /* the contents if `path` is NULL; otherwise only the first bytes */
    uint64_t file_size;
};

/* Returns true if the suffix of `path` or, for a regular file, its first bytes indicate a tensor
 * archive. */
bool tensor_is_archive_file(const char *path);
bool tensor_has_archive_suffix(const char *path);

/* Lists the arrays. Rejects an archive that contains a pickle. */
[[nodiscard]] struct tensor_archive *tensor_open_archive(struct nx_arena *arena, const char *path,
                                                         struct nx_error *error);
[[nodiscard]] struct tensor_archive *tensor_parse_archive(struct nx_arena *arena,
                                                          struct nx_bytes bytes, const char *name,
                                                          struct nx_error *error);

/* Reads the type and shape of `array`, and marks it for loading. `expected` resolves a void
 * dtype. */
[[nodiscard]] bool tensor_request_array(struct tensor_archive *archive,
                                        struct tensor_archive_array *array, enum nx_type expected,
                                        struct nx_error *error);
[[nodiscard]] bool tensor_load_arrays(struct tensor_archive *archive, struct nx_error *error);
