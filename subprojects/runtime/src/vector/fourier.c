/* Stockham FFT, as in reference/fft.c, with one line per lane. Each point is a pair of vectors, so
 * the butterflies need no shuffles. */
#include "vector/variant.h"

#include "reference/fft.h"
#include "strided.h"

struct point {
    f32_vector real, imaginary;
};

INLINE struct point add_points(struct point a, struct point b)
{
    return (struct point){a.real + b.real, a.imaginary + b.imaginary};
}

INLINE struct point subtract_points(struct point a, struct point b)
{
    return (struct point){a.real - b.real, a.imaginary - b.imaginary};
}

INLINE struct point conjugate_point(struct point a)
{
    return (struct point){a.real, -a.imaginary};
}

/* Multiplies `a` by -i. */
INLINE struct point multiply_by_minus_i(struct point a)
{
    return (struct point){a.imaginary, -a.real};
}

INLINE struct point scale_point(struct point a, float factor)
{
    return (struct point){a.real * factor, a.imaginary * factor};
}

INLINE struct point apply_twiddle(struct point a, const float *roots, size_t power)
{
    float real = roots[2 * power], imaginary = roots[2 * power + 1];
    return (struct point){a.real * real - a.imaginary * imaginary,
                          a.real * imaginary + a.imaginary * real};
}

/* One stage maps `radix` inputs with stride `input_stride` to outputs with stride `span`. `roots`
 * is the table for `root_stride` times the transform length. */
struct stage {
    size_t radix, input_stride, span, root_stride;
    const float *roots;
};

INLINE void run_radix4_butterfly(struct stage s, size_t twiddle_index, struct point *to,
                                 const struct point *x)
{
    struct point even_sum = add_points(x[0], x[2 * s.input_stride]),
                 even_difference = subtract_points(x[0], x[2 * s.input_stride]);
    struct point odd_sum = add_points(x[s.input_stride], x[3 * s.input_stride]);
    struct point odd_difference =
        multiply_by_minus_i(subtract_points(x[s.input_stride], x[3 * s.input_stride]));
    to[0] = add_points(even_sum, odd_sum);
    to[s.span] = apply_twiddle(add_points(even_difference, odd_difference), s.roots, twiddle_index);
    to[2 * s.span] = apply_twiddle(subtract_points(even_sum, odd_sum), s.roots, 2 * twiddle_index);
    to[3 * s.span] =
        apply_twiddle(subtract_points(even_difference, odd_difference), s.roots, 3 * twiddle_index);
}

INLINE void run_butterfly(struct stage s, const size_t radix, size_t twiddle_index,
                          struct point *to, const struct point *x)
{
    for (size_t k = 0; k < radix; k++) {
        struct point sum = x[0];
        for (size_t r = 1, power = k; r < radix; r++, power += power + k < radix ? k : k - radix)
            sum = add_points(sum, power ? apply_twiddle(x[r * s.input_stride], s.roots,
                                                        power * s.input_stride * s.root_stride)
                                        : x[r * s.input_stride]);
        to[k * s.span] = k ? apply_twiddle(sum, s.roots, k * twiddle_index) : sum;
    }
}

INLINE void run_stage(struct stage s, const size_t radix, struct point *to,
                      const struct point *from)
{
    for (size_t twiddle_index = 0; twiddle_index < s.input_stride; twiddle_index += s.span) {
        for (size_t q = 0; q < s.span; q++) {
            if (radix == 4)
                run_radix4_butterfly(s, twiddle_index * s.root_stride,
                                     to + radix * twiddle_index + q, from + twiddle_index + q);
            else
                run_butterfly(s, radix, twiddle_index * s.root_stride,
                              to + radix * twiddle_index + q, from + twiddle_index + q);
        }
    }
}

struct buffers {
    struct point *current, *next;
};

INLINE void swap_buffers(struct buffers *buffers)
{
    *buffers = (struct buffers){buffers->next, buffers->current};
}

static void run_stockham(size_t length, size_t root_stride, const float *roots, struct buffers *b)
{
    for (size_t span = 1, radix; span < length; span *= radix, swap_buffers(b)) {
        radix = rt_find_radix(length / span);
        struct stage stage = {radix, length / radix, span, root_stride, roots};
        /* clang-format off */
        switch (radix) {
        case 2: run_stage(stage, 2, b->next, b->current); break;
        case 3: run_stage(stage, 3, b->next, b->current); break;
        case 4: run_stage(stage, 4, b->next, b->current); break;
        case 5: run_stage(stage, 5, b->next, b->current); break;
        default: run_stage(stage, radix, b->next, b->current);
        }
        /* clang-format on */
    }
}

/* Real FFT post-processing. With even samples as real parts and odd samples as imaginary parts,
 * their spectra are the symmetric and antisymmetric parts of one packed spectrum. Converts points 0
 * to `half` between the packed spectrum and that of the full line. If `inverse`, both are
 * conjugated and the result is doubled. */
static void convert_real_spectrum(size_t half, const float *roots, bool inverse, struct buffers *b)
{
    for (size_t k = 0; k <= half; k++) {
        struct point value = b->current[k], mirrored = conjugate_point(b->current[half - k]);
        struct point odd =
            multiply_by_minus_i(apply_twiddle(subtract_points(value, mirrored), roots, k));
        b->next[k] = scale_point(add_points(add_points(value, mirrored), odd), inverse ? 1 : 0.5F);
    }
    swap_buffers(b);
}

/* Transposes `pairs` float pairs of each line into the lanes if `to_lanes`, or else out of them. */
INLINE void transpose_lines(const struct rt_lines *lines, float *line, ptrdiff_t pitch,
                            size_t pairs, struct point *points, const bool to_lanes)
{
    float *lanes = (float *)points;
    size_t block_end = lines->step == 2 && lines->count == LANES
                           ? pairs * 2 / RT_TRANSPOSE_SIZE * RT_TRANSPOSE_SIZE
                           : 0;
    for (size_t j = 0; j < block_end; j += RT_TRANSPOSE_SIZE) {
        UNROLLED
        for (ptrdiff_t lane = 0; lane < LANES; lane += RT_TRANSPOSE_SIZE) {
            if (to_lanes)
                rt_transpose_4x4(lanes + j * LANES + lane, LANES, line + lane * pitch + j, pitch);
            else
                rt_transpose_4x4(line + lane * pitch + j, pitch, lanes + j * LANES + lane, LANES);
        }
    }
    for (size_t j = block_end; j < 2 * pairs; j++) {
        float *element = line + (ptrdiff_t)(j / 2) * lines->step + j % 2;
        if (to_lanes)
            store_vector(lanes + j * LANES, (f32_vector){0});
        for (size_t lane = 0; lane < lines->count; lane++, element += pitch)
            *(to_lanes ? &lanes[j * LANES + lane] : element) =
                to_lanes ? *element : lanes[j * LANES + lane];
    }
}

static void conjugate_all(struct point *points, size_t count, float factor)
{
    for (size_t j = 0; j < count; j++)
        points[j] = scale_point(conjugate_point(points[j]), factor);
}

rt_fourier_kernel RT_VARIANT(rt_transform);

/* The inverse is the forward transform between two conjugations. */
void RT_VARIANT(rt_transform)(const struct rt_lines *lines)
{
    size_t root_stride = lines->real ? 2 : 1, points = lines->length / root_stride;
    struct buffers b = {(struct point *)lines->scratch,
                        (struct point *)lines->scratch + points + 1};
    size_t input_count = points + (lines->real && lines->inverse),
           output_count = points + (lines->real && !lines->inverse);
    transpose_lines(lines, (float *)lines->from, lines->from_pitch, input_count, b.current, true);
    if (lines->inverse)
        conjugate_all(b.current, input_count, 1);
    if (input_count > points) {
        b.current[0].imaginary = b.current[points].imaginary = (f32_vector){0};
        convert_real_spectrum(points, lines->roots, true, &b);
    }
    run_stockham(points, root_stride, lines->roots, &b);
    if (output_count > points) {
        b.current[points] = b.current[0];
        convert_real_spectrum(points, lines->roots, false, &b);
    }
    if (lines->inverse)
        conjugate_all(b.current, output_count, 1 / (float)lines->length);
    transpose_lines(lines, lines->to, lines->to_pitch, output_count, b.current, false);
}
