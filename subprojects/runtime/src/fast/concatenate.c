#include "fast/concatenate.h"

#include "base/number.h"
#include "reference/short_rows.h"

#include <string.h>

void rt_concatenate_rows(const struct rt_concatenation *concatenation, const void *const *inputs,
                         size_t size, size_t rows, void *result)
{
    size_t width = concatenation->width;
    if (size == sizeof(uint32_t) && width == concatenation->piece_count && width >= 2 &&
        width <= RT_MAX_INTERLEAVED_COLUMNS) {
        rt_interleave_u32(result, inputs, width, rows);
        return;
    }
    for (size_t k = 0; k < concatenation->piece_count; k++) {
        const struct rt_piece *piece = &concatenation->pieces[k];
        rt_copy_rows((char *)result + piece->start * size, (ptrdiff_t)width, inputs[k],
                     (ptrdiff_t)piece->width, rows, piece->width, size);
    }
}

/* Returns the number of elements of `piece` that precede element `index` of the result. */
static size_t count_preceding_elements(const struct rt_piece *piece, size_t width, size_t index)
{
    size_t column = NX_MAX(index % width, piece->start) - piece->start;
    return index / width * piece->width + NX_MIN(column, piece->width);
}

/* Copies elements [begin, end) of `piece` to `buffer`, which starts at element `first` of the
 * result. Short rows are gathered several at a time, to amortize the view's index arithmetic. */
static void copy_piece(const struct rt_piece *piece, const void *source, size_t size, size_t width,
                       size_t begin, size_t end, char *buffer, size_t first)
{
    constexpr int STAGING_BYTES = 4096;
    constexpr int MAX_STAGED_ROW_BYTES = 512;
    alignas(64) char staging[STAGING_BYTES];
    size_t row_bytes = piece->width * size, row = begin / piece->width;
    size_t max_rows = row_bytes <= MAX_STAGED_ROW_BYTES ? STAGING_BYTES / row_bytes : 1;
    for (size_t column = begin % piece->width; begin < end; column = 0) {
        char *to = buffer + (row * width + piece->start + column - first) * size;
        size_t rows = column ? 1 : NX_MIN(NX_MAX((end - begin) / piece->width, 1), max_rows);
        size_t count = NX_MIN(rows * piece->width - column, end - begin);
        const void *from =
            rt_gather_view(&piece->view, source, size, begin, count, rows > 1 ? staging : to);
        if (rows > 1)
            rt_copy_rows(to, (ptrdiff_t)width, from, (ptrdiff_t)piece->width, rows, piece->width,
                         size);
        else if (from != to)
            memcpy(to, from, count * size);
        begin += count;
        row += rows;
    }
}

const void *rt_concatenate_views(const struct rt_concatenation *concatenation,
                                 const uintptr_t *operands, size_t size, size_t first, size_t count,
                                 void *buffer)
{
    for (size_t k = 0; k < concatenation->piece_count; k++) {
        const struct rt_piece *piece = &concatenation->pieces[k];
        const void *source = (const void *)operands[piece->operand];
        size_t begin = count_preceding_elements(piece, concatenation->width, first);
        size_t end = count_preceding_elements(piece, concatenation->width, first + count);
        if (end - begin == count)
            return rt_gather_view(&piece->view, source, size, begin, count, buffer);
        if (begin < end)
            copy_piece(piece, source, size, concatenation->width, begin, end, buffer, first);
    }
    return buffer;
}
