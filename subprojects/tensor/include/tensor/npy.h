/* Tensors, and NumPy's .npy files. Types that NumPy lacks use a void descr and FILE.npy.meta. */
#pragma once

#include "base/file.h"
#include "tensor/type.h"

#include <stdint.h>

#define NX_NPY_META_SUFFIX ".meta"
#define NX_NPY_MAX_RANK 64
#define NX_NPY_MAX_BYTES (UINT64_C(1) << 50)

struct nx_tensor {
    enum nx_type type;
    size_t rank;
    const int64_t *dims;
    const void *data;
};

/* Returns the NumPy or ml_dtypes name of an array type, such as "float32" or "bfloat16". */
const char *nx_get_dtype_name(enum nx_type type);
/* Returns NX_INVALID if no type has that name. */
enum nx_type nx_find_dtype_by_name(const char *name);

/* Memory-maps the file if possible. `expected` resolves a void descr that has no .meta file. */
[[nodiscard]] bool nx_npy_read(struct nx_arena *arena, const char *path, enum nx_type expected,
                               struct nx_tensor *out, struct nx_error *error);
/* As nx_npy_read(), but `out->data` may be NULL if the type or dimensions differ from `required`.
 * The caller checks them, and reports the mismatch. */
[[nodiscard]] bool nx_npy_read_matching(struct nx_arena *arena, const char *path,
                                        struct nx_tensor required, struct nx_tensor *out,
                                        struct nx_error *error);
/* As nx_npy_read(), from memory. `meta` may be NULL. The error does not name a file. */
[[nodiscard]] bool nx_npy_parse(struct nx_arena *arena, struct nx_bytes file,
                                const struct nx_bytes *meta, enum nx_type expected,
                                struct nx_tensor *out, struct nx_error *error);
/* Parses the header in `start`. Sets `out`, without data, and the expected `*file_size`. */
[[nodiscard]] bool nx_npy_parse_shape(struct nx_arena *arena, struct nx_bytes start,
                                      enum nx_type expected, struct nx_tensor *out,
                                      size_t *file_size, struct nx_error *error);
/* Returns `count` little-endian, row-major elements in canonical form: `data` itself if it is
 * aligned and canonical, otherwise a converted copy. */
[[nodiscard]] const void *nx_canonicalize_elements(struct nx_arena *arena, enum nx_type type,
                                                   const uint8_t *data, size_t count,
                                                   struct nx_error *error);

/* Writes the file, and its .meta file if the type needs one. */
[[nodiscard]] bool nx_npy_write(struct nx_arena *arena, const char *path,
                                const struct nx_tensor *tensor, struct nx_error *error);
/* The two steps of nx_npy_write(), for a caller that opens and commits the files. */
[[nodiscard]] bool nx_npy_write_array(struct nx_arena *arena, struct nx_output *output,
                                      const struct nx_tensor *tensor, struct nx_error *error);
/* Returns the contents of the .meta file, or NULL if NumPy supports `type`. */
const char *nx_npy_format_meta(struct nx_arena *arena, enum nx_type type);
