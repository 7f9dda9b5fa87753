/* Decodes a tensor's raw bytes into elements. The layouts differ only for sub-byte types, so a
 * large constant is used in place, or copied once if it is misaligned. */
#include "mlir/tensor.h"

#include "base/number.h"
#include "mlir/attribute.h"
#include "tensor/element.h"

constexpr int MIN_LARGE_TENSOR_BYTES = 1 << 16;

uint8_t *mlir_allocate_tensor(struct mlir_file *file, mlir_position position, size_t bytes)
{
    uint8_t *memory = bytes < MIN_LARGE_TENSOR_BYTES ? nx_alloc(file->arena, bytes, 1)
                                                     : nx_try_alloc(file->arena, bytes);
    if (!memory)
        mlir_fail_with_hint(file, position, "free some memory, or use a larger machine",
                            "this constant needs %s of memory, which is not available",
                            nx_format_size(bytes).text);
    return memory;
}

static uint8_t *allocate_copy(struct mlir_file *file, mlir_position position, size_t bytes)
{
    mlir_charge_budget(file, position, bytes, 1);
    return mlir_allocate_tensor(file, position, bytes);
}

/* Booleans are bit-packed, least significant bit first, or stored one per byte. The byte count
 * determines which. */
[[nodiscard]] static const void *decode_booleans(struct mlir_file *file, mlir_position position,
                                                 struct mlir_tensor *tensor)
{
    struct nx_bytes bytes = tensor->blob->bytes;
    size_t count = hlo_count_elements(tensor->shape);
    tensor->is_splat =
        bytes.size == 1 && (bytes.data[0] == 0 || bytes.data[0] == 0xff || count > 8);
    if (tensor->is_splat)
        count = 1;
    if (bytes.size != count && bytes.size != nx_divide_up(count, 8))
        return nullptr;
    uint8_t *elements = allocate_copy(file, position, count);
    for (size_t i = 0; i < count; i++)
        elements[i] = bytes.size == count ? bytes.data[i] != 0 : bytes.data[i / 8] >> i % 8 & 1;
    return elements;
}

[[nodiscard]] static const void *decode_numbers(struct mlir_file *file, mlir_position position,
                                                struct mlir_tensor *tensor)
{
    struct nx_bytes bytes = tensor->blob->bytes;
    enum nx_type type = tensor->shape->type;
    const struct nx_type_info *info = &nx_types[type];
    tensor->is_splat = bytes.size == info->bytes;
    if (!tensor->is_splat && bytes.size != hlo_get_shape_bytes(tensor->shape))
        return nullptr;
    if (info->bits >= 8 && (uintptr_t)bytes.data % info->bytes == 0)
        return bytes.data;

    uint8_t *elements = memcpy(allocate_copy(file, position, bytes.size), bytes.data, bytes.size);
    for (size_t i = 0; info->bits < 8 && i < bytes.size; i++) {
        if (nx_is_integer(type))
            nx_set_integer(type, elements, i, elements[i]);
        else
            elements[i] &= (1 << info->bits) - 1;
    }
    return elements;
}

const void *mlir_get_elements(struct mlir_file *file, mlir_position position,
                              struct mlir_tensor *tensor)
{
    const struct mlir_blob *blob = tensor->blob;
    if (tensor->elements || mlir_equals_text(blob->key, "__elided__"))
        return tensor->elements;
    if (!blob->present)
        mlir_fail_with_hint(
            file, position,
            "in text, resources follow the module between {-# and #-}; save the entire "
            "file, with nothing elided",
            "the file does not contain the resource %s", mlir_quote_text(file, blob->key));
    tensor->elements = tensor->shape->type == NX_PRED ? decode_booleans(file, position, tensor)
                                                      : decode_numbers(file, position, tensor);
    if (!tensor->elements)
        mlir_fail_at(file, position, "expected %zu bytes for a constant %s, found %zu",
                     hlo_get_shape_bytes(tensor->shape),
                     hlo_shape_to_text(file->scratch, tensor->shape), blob->bytes.size);
    return tensor->elements;
}
