/* The window of a convolution, reduce-window or select-and-scatter. Every size derived from it
 * stays within get_max_offset(), so a kernel's index arithmetic cannot overflow. */
#include "expect.h"

#include "base/number.h"

#include <stdckdint.h>

struct window {
    struct hlo_ints size, stride, low, high, dilation, base_dilation, reversal;
};

/* Sets `span` to the extent of `count` points that are `dilation` apart. */
[[nodiscard]] static bool compute_dilated_size(struct verifier *v, const char *name, int64_t count,
                                               int64_t dilation, int64_t max_offset, int64_t *span)
{
    if (!expect_range(v, name, dilation, 1, max_offset / NX_MAX(count, 1)))
        return false;
    *span = count == 0 ? 0 : (count - 1) * dilation + 1;
    return true;
}

[[nodiscard]] static bool count_positions(struct verifier *v, const struct window *window, size_t i,
                                          size_t axis, int64_t *positions)
{
    const struct hlo_shape *input = get_operand_shape(v, 0);
    int64_t max_offset = get_max_offset(input, axis), base = 0, span = 0;
    int64_t size = window->size.items[i], stride = window->stride.items[i];
    int64_t low = window->low.items[i], high = window->high.items[i];
    if (!expect_range(v, "size", size, 1, max_offset) ||
        !expect_range(v, "stride", stride, 1, max_offset) ||
        !expect_range(v, "low padding", low, -max_offset, max_offset) ||
        !expect_range(v, "high padding", high, -max_offset, max_offset) ||
        !expect_range(v, "rhs_reversal", window->reversal.items[i], 0, 1) ||
        !compute_dilated_size(v, "lhs_dilate", input->dims[axis], window->base_dilation.items[i],
                              max_offset, &base) ||
        !compute_dilated_size(v, "rhs_dilate", size, window->dilation.items[i], max_offset, &span))
        return nx_add_error_context(v->error, "window dimension %zu", i);
    int64_t padded = low + base + high;
    *positions = padded < span ? 0 : (padded - span) / stride + 1;
    return true;
}

[[nodiscard]] static bool read_window_list(struct verifier *v, enum hlo_attribute_key key,
                                           size_t rank, struct hlo_ints *list)
{
    *list = hlo_get_ints(v->instruction, key);
    return list->count == rank ||
           nx_fail(v->error, "the window has rank %zu, expected %zu", list->count, rank);
}

bool expect_window(struct verifier *v, struct hlo_ints axes, struct dims *positions)
{
    struct window window;
    if (!read_window_list(v, HLO_ATTR_WINDOW_SIZE, axes.count, &window.size) ||
        !read_window_list(v, HLO_ATTR_WINDOW_STRIDE, axes.count, &window.stride) ||
        !read_window_list(v, HLO_ATTR_WINDOW_PAD_LOW, axes.count, &window.low) ||
        !read_window_list(v, HLO_ATTR_WINDOW_PAD_HIGH, axes.count, &window.high) ||
        !read_window_list(v, HLO_ATTR_WINDOW_DILATION, axes.count, &window.dilation) ||
        !read_window_list(v, HLO_ATTR_BASE_DILATION, axes.count, &window.base_dilation) ||
        !read_window_list(v, HLO_ATTR_WINDOW_REVERSAL, axes.count, &window.reversal))
        return false;

    positions->count = axes.count;
    uint64_t elements = 1;
    for (size_t i = 0; i < axes.count; i++) {
        if (!count_positions(v, &window, i, (size_t)axes.items[i], &positions->items[i]))
            return false;
        if (ckd_mul(&elements, elements, window.size.items[i]) || elements > HLO_MAX_SHAPE_BYTES)
            return nx_fail(v->error, "the window has more than the limit of %" PRIu64 " elements",
                           HLO_MAX_SHAPE_BYTES);
    }
    return true;
}
