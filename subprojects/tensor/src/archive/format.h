/* The interface of an archive format. Errors name neither the file nor the array. */
#pragma once

#include "tensor/archive.h"

constexpr int TENSOR_ARCHIVE_MAGIC_BYTES = 9;

struct tensor_archive_format {
    const char *suffix;                     /* NULL if the suffix does not identify the format */
    bool (*matches)(struct nx_bytes start); /* `start` has TENSOR_ARCHIVE_MAGIC_BYTES, unless the
                                               file is shorter */
    bool (*list)(struct tensor_archive *archive, struct nx_error *error);
    bool (*describe)(struct tensor_archive *archive, struct tensor_archive_array *array,
                     enum nx_type expected, struct nx_error *error);
    bool (*load)(struct tensor_archive *archive, struct nx_error *error);
};

extern const struct tensor_archive_format npz_format, safetensors_format, shard_index_format;

/* Like tensor_open_archive(), but rejects an index, so that indices cannot form a cycle. */
[[nodiscard]] struct tensor_archive *tensor_open_shard(struct nx_arena *arena, const char *path,
                                                       struct nx_error *error);

[[nodiscard]] bool tensor_add_array(struct tensor_archive *archive,
                                    struct tensor_archive_array array, struct nx_error *error);
bool tensor_reject_pickle(const char *subject, struct nx_error *error);
/* Prefixes the message of `error` with the key of `array`. Returns false. */
bool tensor_add_key_context(const struct tensor_archive *archive,
                            const struct tensor_archive_array *array, struct nx_error *error);
