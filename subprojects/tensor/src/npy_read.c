/* The data of a file is used in place if it has the representation that tensor/type.h describes.
 * Otherwise it is copied and converted. */
#include "base/number.h"
#include "dtype.h"
#include "npy_header.h"
#include "tensor/file_range.h"

#include <jansson.h>
#include <stdckdint.h>
#include <string.h>
#include <unistd.h>

constexpr int MAX_META_BYTES = 64 << 10;
constexpr int MAX_HEADER_BYTES = 1 << 20;

[[nodiscard]] static bool parse_meta_type(struct nx_bytes meta, size_t item_bytes,
                                          enum nx_type *out, struct nx_error *error)
{
    json_t *document = json_loadb((const char *)meta.data, meta.size, 0, nullptr);
    const char *name = json_string_value(json_object_get(document, "ml_dtype"));
    char escaped_name[64] = "";
    *out = name ? nx_find_dtype_by_name(name) : NX_INVALID;
    if (name)
        nx_escape_text(escaped_name, sizeof escaped_name, name, strlen(name));
    json_decref(document);

    if (!escaped_name[0])
        nx_fail(error, "expected JSON with the key \"ml_dtype\" in its .meta file");
    else if (*out == NX_INVALID)
        nx_fail(error, "its .meta file names the unknown dtype %s", escaped_name);
    else if (nx_types[*out].bytes != item_bytes)
        nx_fail(error, "its .meta file specifies %s, of %u bytes, but its elements have %zu",
                escaped_name, nx_types[*out].bytes, item_bytes);
    else
        return true;
    return nx_set_hint(error, "a .meta file contains JSON such as {\"ml_dtype\": \"bfloat16\"}");
}

[[nodiscard]] static bool find_type(const struct npy_header *header, const struct nx_bytes *meta,
                                    enum nx_type expected, enum nx_type *out,
                                    struct nx_error *error)
{
    if (header->kind != NPY_VOID) {
        *out = nx_find_dtype_by_descr(header->kind, header->item_bytes);
        return *out != NX_INVALID ||
               nx_fail(error, "the dtype '%c%zu' is not an element type of HLO", header->kind,
                       header->item_bytes);
    }
    if (meta)
        return parse_meta_type(*meta, header->item_bytes, out, error);
    *out = expected;
    if (nx_get_dtype_kind(expected) == NPY_VOID && nx_types[expected].bytes == header->item_bytes)
        return true;
    nx_fail(error, "expected %s, found the dtype 'V%zu' with no .meta file",
            expected == NX_INVALID ? "a numeric dtype" : nx_get_dtype_name(expected),
            header->item_bytes);
    return nx_set_hint(error,
                       "NumPy saves types that it lacks, such as bfloat16, that way; convert "
                       "the array with astype()");
}

[[nodiscard]] static bool count_elements(const struct npy_header *header, size_t *out,
                                         struct nx_error *error)
{
    size_t bound = header->item_bytes; /* counts an empty dimension as 1 */
    size_t count = 1;
    for (size_t i = 0; i < header->rank; i++) {
        if (ckd_mul(&bound, bound, NX_MAX(header->dims[i], 1)) || bound > NX_NPY_MAX_BYTES)
            return nx_fail(error, "the shape's size is beyond the limit of %s",
                           nx_format_size(NX_NPY_MAX_BYTES).text);
        count *= (size_t)header->dims[i];
    }
    *out = count;
    return true;
}

[[nodiscard]] static bool check_data_size(const struct npy_header *header, size_t count,
                                          struct nx_bytes file, struct nx_error *error)
{
    size_t available = file.size - header->data_offset;
    /* Like NumPy, ignore whatever follows the array. */
    return count * header->item_bytes <= available ||
           nx_fail(error, "truncated: expected %zu bytes of data from byte %zu, found %zu",
                   count * header->item_bytes, header->data_offset, available);
}

/* Returns the unit of byte swapping and alignment: the element size, or half of it for a complex
 * type. */
static size_t get_scalar_bytes(enum nx_type type)
{
    return nx_types[type].bytes / (nx_is_complex(type) ? 2 : 1);
}

/* Other writers may leave arbitrary values in the unused bits of a pred or a sub-byte type. */
static uint8_t canonicalize_byte(enum nx_type type, uint8_t byte)
{
    if (type == NX_PRED)
        return byte != 0;
    unsigned mask = (1U << nx_types[type].bits) - 1;
    bool negative = nx_types[type].class == NX_CLASS_SIGNED && (byte & mask) > mask / 2;
    return (uint8_t)(negative ? byte | ~mask : byte & mask);
}

static bool is_usable_in_place(const struct npy_header *header, enum nx_type type,
                               const uint8_t *data, size_t count)
{
    if ((header->fortran_order && header->rank > 1) || header->big_endian ||
        (uintptr_t)data % get_scalar_bytes(type))
        return false;
    for (size_t i = 0; nx_types[type].bits < 8 && i < count; i++)
        if (data[i] != canonicalize_byte(type, data[i]))
            return false;
    return true;
}

static void copy_from_column_major(const struct npy_header *header, const uint8_t *from,
                                   uint8_t *to, size_t count)
{
    size_t strides[NX_NPY_MAX_RANK];
    int64_t index[NX_NPY_MAX_RANK] = {0};
    for (size_t d = 0, stride = header->item_bytes; d < header->rank; d++) {
        strides[d] = stride;
        stride *= (size_t)header->dims[d];
    }
    for (size_t i = 0, offset = 0; i < count; i++) {
        memcpy(to + i * header->item_bytes, from + offset, header->item_bytes);
        for (size_t d = header->rank; d-- > 0; index[d] = 0) {
            offset += strides[d];
            if (++index[d] < header->dims[d])
                break;
            offset -= strides[d] * (size_t)header->dims[d];
        }
    }
}

static void swap_bytes(uint8_t *data, size_t size, size_t unit)
{
    for (uint8_t *scalar = data; scalar < data + size; scalar += unit)
        for (size_t i = 0; i < unit / 2; i++) {
            uint8_t byte = scalar[i];
            scalar[i] = scalar[unit - 1 - i];
            scalar[unit - 1 - i] = byte;
        }
}

[[nodiscard]] static const void *convert_elements(struct nx_arena *arena,
                                                  const struct npy_header *header,
                                                  enum nx_type type, const uint8_t *data,
                                                  size_t count, struct nx_error *error)
{
    size_t size = count * header->item_bytes;
    uint8_t *copy = nx_try_alloc(arena, NX_MAX(size, 1));
    if (!copy) {
        nx_fail(error, "converting it needs %s of memory, which is not available",
                nx_format_size(size).text);
        nx_set_hint(error, "save it little-endian and in C order, which needs no copy");
        return nullptr;
    }
    if (header->fortran_order)
        copy_from_column_major(header, data, copy, count);
    else
        memcpy(copy, data, size);
    if (header->big_endian)
        swap_bytes(copy, size, get_scalar_bytes(type));
    for (size_t i = 0; nx_types[type].bits < 8 && i < count; i++)
        copy[i] = canonicalize_byte(type, copy[i]);
    return copy;
}

bool nx_npy_parse(struct nx_arena *arena, struct nx_bytes file, const struct nx_bytes *meta,
                  enum nx_type expected, struct nx_tensor *out, struct nx_error *error)
{
    struct npy_header header;
    enum nx_type type;
    size_t count = 0;
    if (!nx_npy_parse_header(file, &header, error) ||
        !find_type(&header, meta, expected, &type, error) ||
        !count_elements(&header, &count, error) || !check_data_size(&header, count, file, error))
        return false;

    const void *data = file.data + header.data_offset;
    if (!is_usable_in_place(&header, type, data, count))
        data = convert_elements(arena, &header, type, data, count, error);
    if (!data)
        return false;
    *out = (struct nx_tensor){
        type, header.rank, nx_copy_array(arena, header.dims, header.rank, sizeof(int64_t)), data};
    return true;
}

[[nodiscard]] static bool describe_array(struct nx_arena *arena, struct nx_bytes start,
                                         const struct nx_bytes *meta, enum nx_type expected,
                                         struct nx_tensor *out, size_t *file_size,
                                         struct nx_error *error)
{
    struct npy_header header;
    enum nx_type type;
    size_t count = 0;
    if (!nx_npy_parse_header(start, &header, error) ||
        !find_type(&header, meta, expected, &type, error) ||
        !count_elements(&header, &count, error))
        return false;
    *out = (struct nx_tensor){type, header.rank,
                              nx_copy_array(arena, header.dims, header.rank, sizeof(int64_t)),
                              nullptr};
    *file_size = header.data_offset + count * header.item_bytes;
    return true;
}

bool nx_npy_parse_shape(struct nx_arena *arena, struct nx_bytes start, enum nx_type expected,
                        struct nx_tensor *out, size_t *file_size, struct nx_error *error)
{
    return describe_array(arena, start, nullptr, expected, out, file_size, error);
}

const void *nx_canonicalize_elements(struct nx_arena *arena, enum nx_type type, const uint8_t *data,
                                     size_t count, struct nx_error *error)
{
    struct npy_header header = {.item_bytes = nx_types[type].bytes};
    return is_usable_in_place(&header, type, data, count)
               ? data
               : convert_elements(arena, &header, type, data, count, error);
}

/* Returns true if more bytes must be read. A header that does not parse may only be incomplete. */
static bool lacks_data(struct nx_arena *, struct nx_bytes start)
{
    struct npy_header header;
    struct nx_error ignored;
    size_t count = 0;
    if (!nx_npy_parse_header(start, &header, &ignored))
        return nx_npy_has_magic(start) && start.size < MAX_HEADER_BYTES;
    return count_elements(&header, &count, &ignored) &&
           !check_data_size(&header, count, start, &ignored);
}

static bool have_same_shape(const struct nx_tensor *a, const struct nx_tensor *b)
{
    return a->type == b->type && a->rank == b->rank &&
           (a->rank == 0 || memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0);
}

/* Reads the header first, then only the bytes of the array, and those only if it has the shape of
 * `required`, which may be NULL. */
[[nodiscard]] static bool read_large_file(struct nx_arena *arena, const char *path,
                                          uint64_t file_size, const struct nx_bytes *meta,
                                          enum nx_type expected, const struct nx_tensor *required,
                                          struct nx_tensor *out, struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    struct nx_bytes bytes;
    size_t array_end = 0;
    bool is_valid = nx_file_read_range(scratch, path, 0, MAX_HEADER_BYTES, &bytes, error) &&
                    describe_array(arena, bytes, meta, expected, out, &array_end, error);
    nx_arena_free(scratch);
    if (!is_valid || (required && !have_same_shape(out, required)))
        return is_valid;
    return nx_file_read_range(arena, path, 0, NX_MIN(array_end, file_size), &bytes, error) &&
           nx_npy_parse(arena, bytes, meta, expected, out, error);
}

[[nodiscard]] static bool read_file(struct nx_arena *arena, const char *path, enum nx_type expected,
                                    const struct nx_tensor *required, struct nx_tensor *out,
                                    struct nx_error *error)
{
    struct nx_bytes file = {0}, meta_bytes;
    const char *meta_path = nx_format(arena, "%s" NX_NPY_META_SUFFIX, path);
    const struct nx_bytes *meta = access(meta_path, F_OK) == 0 ? &meta_bytes : nullptr;
    uint64_t file_size = nx_get_regular_file_size(path);
    bool is_large = file_size > MAX_HEADER_BYTES;
    if ((!is_large && !nx_file_read_if(arena, path, NX_NPY_MAX_BYTES, lacks_data, &file, error)) ||
        (meta && !nx_file_read(arena, meta_path, MAX_META_BYTES, &meta_bytes, error)))
        return false;
    if (is_large ? read_large_file(arena, path, file_size, meta, expected, required, out, error)
                 : nx_npy_parse(arena, file, meta, expected, out, error))
        return true;
    if (!error->hint[0])
        nx_set_hint(error, "write the array with numpy.save()");
    return nx_add_error_context(error, "%s", nx_make_printable(arena, path));
}

bool nx_npy_read(struct nx_arena *arena, const char *path, enum nx_type expected,
                 struct nx_tensor *out, struct nx_error *error)
{
    return read_file(arena, path, expected, nullptr, out, error);
}

bool nx_npy_read_matching(struct nx_arena *arena, const char *path, struct nx_tensor required,
                          struct nx_tensor *out, struct nx_error *error)
{
    return read_file(arena, path, required.type, &required, out, error);
}
