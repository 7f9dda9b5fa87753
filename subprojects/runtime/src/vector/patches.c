/* Convolution microkernels. As in matrix.c, a strip of C stays in registers, but each row of A has
 * its own offset and is read in segments. A partial last strip is padded with copies of its last
 * row. */
#include "vector/variant.h"

#include "base/number.h"

struct strip {
    const float *a[STRIP_HEIGHT];
    float *c[STRIP_HEIGHT];
    size_t rows;
};

INLINE struct strip get_strip(const struct rt_patches *p, size_t first)
{
    struct strip strip = {.rows = NX_MIN(p->m - first, STRIP_HEIGHT)};
    UNROLLED
    for (size_t r = 0; r < STRIP_HEIGHT; r++) {
        size_t row = first + NX_MIN(r, strip.rows - 1);
        strip.a[r] = p->a + p->a_rows[row];
        strip.c[r] = p->c + p->c_rows[row];
    }
    return strip;
}

[[gnu::noinline]] static void store_part(float *to, const float *values, size_t count,
                                         bool accumulate)
{
    for (size_t j = 0; j < count; j++)
        to[j] = accumulate ? to[j] + values[j] : values[j];
}

/* Stores `count` lanes of `sum`, starting at lane `first`. */
INLINE void store_lanes(float *to, f32_vector sum, size_t first, size_t count, bool accumulate)
{
    if (count >= LANES) {
        store_vector(to, accumulate ? sum + load_vector(to) : sum);
    } else {
        float values[LANES];
        store_vector(values, sum);
        store_part(to, values + first, count, accumulate);
    }
}

INLINE void multiply_panel(const size_t vectors, const struct rt_patches *p,
                           const struct strip *strip, size_t j, const float *b)
{
    f32_vector sums[STRIP_HEIGHT][2];
    UNROLLED
    for (size_t r = 0; r < STRIP_HEIGHT; r++) {
        sums[r][0] = sums[r][1] = (f32_vector){0};
        __builtin_prefetch(strip->c[r] + j, 1);
    }
    const struct rt_segment *segment = p->segments, *last = segment + p->segment_count;
    for (; segment < last; segment++) {
        ptrdiff_t k = segment->offset, end = k + (ptrdiff_t)segment->length;
        do {
            f32_vector left = load_vector(b), right = vectors == 2 ? load_vector(b + LANES) : left;
            UNROLLED
            for (size_t r = 0; r < STRIP_HEIGHT; r++) {
                f32_vector factor = splat_float(strip->a[r][k]);
                sums[r][0] += factor * left;
                if (vectors == 2)
                    sums[r][1] += factor * right;
            }
            b += PANEL_WIDTH;
        } while (++k < end);
    }
    UNROLLED
    for (size_t r = 0; r < STRIP_HEIGHT; r++) {
        if (r >= strip->rows)
            break;
        store_lanes(strip->c[r] + j, sums[r][0], 0, p->n - j, p->accumulate);
        if (vectors == 2)
            store_lanes(strip->c[r] + j + LANES, sums[r][1], 0, p->n - j - LANES, p->accumulate);
    }
}

static void multiply_panels(const struct rt_patches *p)
{
    for (size_t i = 0; i < p->m; i += STRIP_HEIGHT) {
        const struct strip strip = get_strip(p, i);
        const float *panel = p->b;
        for (size_t j = 0; j < p->n; j += PANEL_WIDTH, panel += p->b_stride) {
            if (p->n - j > LANES)
                multiply_panel(2, p, &strip, j, panel);
            else
                multiply_panel(1, p, &strip, j, panel);
        }
    }
}

/* A final partial vector is shifted back to overlap the preceding columns. */
static void multiply_lanes(const struct rt_patches *p)
{
    for (size_t i = 0; i < p->m; i += STRIP_HEIGHT) {
        const struct strip strip = get_strip(p, i);
        for (size_t j = 0; j < p->n; j += LANES) {
            size_t overlap = LANES - NX_MIN(p->n - j, LANES);
            ptrdiff_t column = (ptrdiff_t)j - (ptrdiff_t)overlap;
            f32_vector sums[STRIP_HEIGHT] = {{0}};
            for (size_t s = 0; s < p->segment_count; s++) {
                f32_vector weights = load_vector(p->b + s * p->b_stride + column);
                ptrdiff_t k = p->segments[s].offset + column;
                UNROLLED
                for (size_t r = 0; r < STRIP_HEIGHT; r++)
                    sums[r] += load_vector(strip.a[r] + k) * weights;
            }
            UNROLLED
            for (size_t r = 0; r < STRIP_HEIGHT; r++)
                if (r < strip.rows)
                    store_lanes(strip.c[r] + j, sums[r], overlap, LANES - overlap, p->accumulate);
        }
    }
}

const struct rt_patch_kernels RT_VARIANT(rt_patches) = {multiply_panels, multiply_lanes};
