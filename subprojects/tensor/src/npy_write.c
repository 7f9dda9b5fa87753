/* Writes version 1, little-endian and in C order. */
#include "base/number.h"
#include "dtype.h"
#include "tensor/npy.h"

#include <inttypes.h>
#include <string.h>

constexpr int LENGTH_OFFSET = NPY_MAGIC_BYTES + 2;
constexpr int DATA_ALIGNMENT = 64;

static struct nx_text format_header(struct nx_arena *arena, const struct nx_tensor *tensor)
{
    char kind = nx_get_dtype_kind(tensor->type);
    unsigned bytes = nx_types[tensor->type].bytes;
    struct nx_text text = nx_text_new(arena);
    nx_text_add_bytes(&text, NPY_MAGIC "\1\0\0\0", LENGTH_OFFSET + sizeof(uint16_t));
    size_t start = text.size;
    nx_text_printf(&text, "{'descr': '%c%c%u', 'fortran_order': False, 'shape': (",
                   kind == NPY_VOID || bytes == 1 ? '|' : '<', kind, bytes);
    for (size_t i = 0; i < tensor->rank; i++)
        nx_text_printf(&text, "%s%" PRId64, i ? ", " : "", tensor->dims[i]);
    nx_text_add(&text, tensor->rank == 1 ? ",), }" : "), }");
    nx_text_printf(&text, "%*s", (int)(nx_round_up(text.size + 1, DATA_ALIGNMENT) - text.size),
                   "\n");

    uint16_t length = (uint16_t)(text.size - start);
    memcpy(text.data + LENGTH_OFFSET, &length, sizeof length);
    return text;
}

bool nx_npy_write_array(struct nx_arena *arena, struct nx_output *output,
                        const struct nx_tensor *tensor, struct nx_error *error)
{
    struct nx_text header = format_header(arena, tensor);
    size_t size = nx_types[tensor->type].bytes;
    for (size_t i = 0; i < tensor->rank; i++)
        size *= (size_t)tensor->dims[i];
    return nx_output_write(output, header.data, header.size, error) &&
           nx_output_write(output, tensor->data, size, error);
}

const char *nx_npy_format_meta(struct nx_arena *arena, enum nx_type type)
{
    if (nx_get_dtype_kind(type) != NPY_VOID)
        return nullptr;
    return nx_format(arena, "{\"ml_dtype\": \"%s\"}\n", nx_get_dtype_name(type));
}

bool nx_npy_write(struct nx_arena *arena, const char *path, const struct nx_tensor *tensor,
                  struct nx_error *error)
{
    struct nx_output *output = nx_output_open(arena, path, error);
    if (!output || !nx_npy_write_array(arena, output, tensor, error))
        return false;
    const char *meta = nx_npy_format_meta(arena, tensor->type);
    if (meta && !nx_file_write(arena, nx_format(arena, "%s" NX_NPY_META_SUFFIX, path),
                               (struct nx_bytes){(const uint8_t *)meta, strlen(meta)}, error))
        return false;
    return nx_output_commit(output, error);
}
