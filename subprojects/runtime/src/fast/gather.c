#include "fast/gather.h"

#include "base/number.h"
#include "reference/short_rows.h"
#include "strided.h"

struct rt_view rt_compact_view(struct nx_arena *arena, const struct hlo_view *view)
{
    return (struct rt_view){view->offset, view->count,
                            nx_copy_array(arena, view->axes, view->count, sizeof *view->axes)};
}

int64_t rt_view_get_offset(const struct rt_view *view, size_t element)
{
    int64_t offset = view->offset;
    for (size_t i = view->count; element && i-- > 0;) {
        offset += (int64_t)(element % (size_t)view->axes[i].size) * view->axes[i].stride;
        element /= (size_t)view->axes[i].size;
    }
    return offset;
}

/* Copies `rows` rows to the dense array `to`. Short strided rows are copied by column, because the
 * per-row overhead would dominate. */
static void copy_rows(char *to, const char *from, size_t size, size_t rows, int64_t row_stride,
                      struct hlo_axis columns)
{
    constexpr int MAX_SHORT_ROW = 6;
    size_t width = (size_t)columns.size;
    if (columns.stride == 1) {
        rt_copy_rows(to, columns.size, from, row_stride, rows, width, size);
    } else if (columns.stride == 0 && row_stride == 1) {
        rt_repeat_elements(to, from, size, rows, width);
    } else if (width <= MAX_SHORT_ROW && width < rows) {
        for (int64_t j = 0; j < columns.size; j++, to += size)
            rt_copy_strided(to, columns.size, from + j * columns.stride * (int64_t)size, row_stride,
                            rows, size);
    } else {
        for (int64_t i = 0; i < (int64_t)rows; i++, to += width * size)
            rt_copy_strided(to, 1, from + i * row_stride * (int64_t)size, columns.stride, width,
                            size);
    }
}

const void *rt_gather_view(const struct rt_view *view, const void *source, size_t size,
                           size_t first, size_t count, void *buffer)
{
    int64_t index[HLO_MAX_AXES], offset = view->offset;
    if (view->count == 0)
        return (const char *)source + offset * (int64_t)size;
    for (size_t i = view->count; i-- > 0;) {
        index[i] = (int64_t)(first % (size_t)view->axes[i].size);
        first /= (size_t)view->axes[i].size;
        offset += index[i] * view->axes[i].stride;
    }
    size_t last = view->count - 1;
    struct hlo_axis inner = view->axes[last];
    if (inner.stride == 1 && index[last] + (int64_t)count <= inner.size)
        return (const char *)source + offset * (int64_t)size;

    for (char *to = buffer; count;) {
        const char *from = (const char *)source + offset * (int64_t)size;
        size_t run = NX_MIN(count, (size_t)(inner.size - index[last]));
        if (last > 0 && index[last] == 0 && run > 0 && count >= 2 * run) {
            struct hlo_axis outer = view->axes[last - 1];
            int64_t rows = NX_MIN((int64_t)(count / run), outer.size - index[last - 1]);
            copy_rows(to, from, size, (size_t)rows, outer.stride, inner);
            run *= (size_t)rows;
            index[last - 1] += rows - 1;
            offset += (rows - 1) * outer.stride;
        } else {
            rt_copy_rows(to, 1, from, inner.stride, run, 1, size);
        }
        to += run * size;
        count -= run;
        offset -= index[last] * inner.stride;
        index[last] = 0;
        for (size_t i = last; i-- > 0;) {
            offset += view->axes[i].stride;
            if (++index[i] < view->axes[i].size)
                break;
            offset -= index[i] * view->axes[i].stride;
            index[i] = 0;
        }
    }
    return buffer;
}
