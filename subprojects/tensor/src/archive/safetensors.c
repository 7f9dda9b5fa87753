/* A .safetensors file: the size of a JSON header in 8 bytes, the header, and then the data, of
 * which only the requested arrays are mapped. */
#include "base/json.h"
#include "format.h"
#include "tensor/file_range.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <string.h>

constexpr int MAX_HEADER_BYTES = 100000000; /* the format's own limit */

static const struct {
    const char *name;
    enum nx_type type;
} dtypes[] = {
    {"BOOL", NX_PRED},
    {"U8", NX_U8},
    {"I8", NX_S8},
    {"U16", NX_U16},
    {"I16", NX_S16},
    {"U32", NX_U32},
    {"I32", NX_S32},
    {"U64", NX_U64},
    {"I64", NX_S64},
    {"F16", NX_F16},
    {"BF16", NX_BF16},
    {"F32", NX_F32},
    {"F64", NX_F64},
    {"C64", NX_C64},
    {"F8_E5M2", NX_F8E5M2},
    {"F8_E4M3", NX_F8E4M3FN},
    {"F8_E8M0", NX_F8E8M0FNU},
    {"F8_E4M3FNUZ", NX_F8E4M3FNUZ},
    {"F8_E5M2FNUZ", NX_F8E5M2FNUZ},
};

static uint64_t read_header_size(struct nx_bytes file)
{
    uint64_t size;
    memcpy(&size, file.data, sizeof size);
    return size;
}

static bool has_safetensors_magic(struct nx_bytes start)
{
    return start.size >= TENSOR_ARCHIVE_MAGIC_BYTES && start.data[sizeof(uint64_t)] == '{' &&
           read_header_size(start) <= UINT32_MAX;
}

static bool report_truncation(const char *subject, uint64_t required_bytes, size_t file_size,
                              struct nx_error *error)
{
    nx_fail(error, "truncated: %s needs %" PRIu64 " bytes, but the file has %zu", subject,
            required_bytes, file_size);
    return nx_set_hint(error, "copy or download the file again");
}

/* The caller has checked that the range is inside the file. */
[[nodiscard]] static bool read_range(const struct tensor_archive *archive, uint64_t offset,
                                     size_t size, struct nx_bytes *out, struct nx_error *error)
{
    if (archive->path)
        return nx_file_read_range(archive->arena, archive->path, offset, size, out, error);
    *out = (struct nx_bytes){archive->bytes.data + offset, size};
    return true;
}

[[nodiscard]] static bool list_arrays(struct tensor_archive *archive, struct nx_error *error)
{
    struct nx_bytes header = {.size = read_header_size(archive->bytes)};
    if (header.size > MAX_HEADER_BYTES)
        return nx_fail(error, "its header has %zu bytes, beyond the limit of %d", header.size,
                       MAX_HEADER_BYTES);
    if (header.size > archive->file_size - sizeof(uint64_t))
        return report_truncation("its header", header.size + sizeof(uint64_t), archive->file_size,
                                 error);
    if (!read_range(archive, sizeof(uint64_t), header.size, &header, error))
        return false;
    json_t *document =
        nx_json_parse(archive->arena, header, JSON_REJECT_DUPLICATES, "its header", error);
    if (!document)
        return false;
    archive->is_mapped = true;
    const char *key;
    json_t *description;
    json_object_foreach(document, key, description)
    {
        struct tensor_archive_array array = {.key = key, .description = description};
        if (strcmp(key, "__metadata__") != 0 && !tensor_add_array(archive, array, error))
            return false;
    }
    return true;
}

[[nodiscard]] static bool find_type(struct nx_arena *arena, const char *name, enum nx_type *out,
                                    struct nx_error *error)
{
    for (size_t i = 0; i < NX_COUNT(dtypes); i++)
        if (strcmp(dtypes[i].name, name) == 0) {
            *out = dtypes[i].type;
            return true;
        }
    nx_fail(error, "the dtype %.40s is not one that nxcc reads", nx_make_printable(arena, name));
    return nx_set_hint(error, "pass this array as a .npy file, with --input");
}

[[nodiscard]] static bool read_shape(struct nx_arena *arena, const json_t *shape,
                                     struct nx_tensor *tensor, uint64_t *bytes,
                                     struct nx_error *error)
{
    tensor->rank = json_array_size(shape);
    if (!json_is_array(shape) || tensor->rank > NX_NPY_MAX_RANK)
        return nx_fail(error, "expected a shape of at most %d dimensions", NX_NPY_MAX_RANK);
    int64_t *dims = NX_NEW(arena, int64_t, tensor->rank);
    *bytes = nx_types[tensor->type].bytes;
    for (size_t i = 0; i < tensor->rank; i++) {
        const json_t *size = json_array_get(shape, i);
        dims[i] = json_integer_value(size);
        if (!json_is_integer(size) || dims[i] < 0 || ckd_mul(bytes, *bytes, (uint64_t)dims[i]))
            return nx_fail(
                error, "dimension %zu is not a non-negative integer, or overflows the array size",
                i);
    }
    tensor->dims = dims;
    return true;
}

[[nodiscard]] static bool describe_array(struct tensor_archive *archive,
                                         struct tensor_archive_array *array, enum nx_type,
                                         struct nx_error *error)
{

    const char *dtype;
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack((json_t *)array->description, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape",
                    &shape, "data_offsets", &begin, &end) != 0)
        return nx_fail(error, "expected a dtype, a shape and two data_offsets");
    struct nx_tensor *tensor = &array->tensor;
    uint64_t bytes = 0;
    if (!find_type(archive->arena, dtype, &tensor->type, error) ||
        !read_shape(archive->arena, shape, tensor, &bytes, error))
        return false;
    if (begin < 0 || end < begin || (uint64_t)(end - begin) != bytes)
        return nx_fail(error, "its shape needs %" PRIu64 " bytes, but its offsets are %lld to %lld",
                       bytes, (long long)begin, (long long)end);
    uint64_t start = sizeof(uint64_t) + read_header_size(archive->bytes);
    if ((uint64_t)end > archive->file_size - start)
        return report_truncation("it", start + (uint64_t)end, archive->file_size, error);
    array->data_offset = start + (uint64_t)begin;
    array->member_size = bytes;
    return true;
}

[[nodiscard]] static bool load_array(struct tensor_archive *archive,
                                     struct tensor_archive_array *array, struct nx_error *error)
{
    struct nx_tensor *tensor = &array->tensor;
    struct nx_bytes bytes;
    if (!read_range(archive, array->data_offset, array->member_size, &bytes, error))
        return false;
    tensor->data = nx_canonicalize_elements(archive->arena, tensor->type, bytes.data,
                                            bytes.size / nx_types[tensor->type].bytes, error);
    return tensor->data != nullptr;
}

[[nodiscard]] static bool load_arrays(struct tensor_archive *archive, struct nx_error *error)
{
    for (size_t i = 0; i < archive->arrays.count; i++) {
        struct tensor_archive_array *array = &archive->arrays.items[i];
        if (array->is_requested && !load_array(archive, array, error))
            return tensor_add_key_context(archive, array, error);
    }
    return true;
}

const struct tensor_archive_format safetensors_format = {".safetensors", has_safetensors_magic,
                                                         list_arrays, describe_array, load_arrays};
