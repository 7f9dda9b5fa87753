/* FFT in double precision, one axis at a time.
 *
 * Each line uses Stockham's mixed-radix algorithm. A length with a large prime factor uses
 * Bluestein's algorithm, a convolution of power-of-two length, so every length is O(n log n). The
 * inverse is the forward transform between two conjugations. */
#include "reference/fft.h"

#include "reference/staging.h"

constexpr int COST_PER_POINT = 64;

struct fft {
    struct rt_staging operand, result;
    struct rt_fft_plan plan;
    size_t tables, intermediate; /* scratch offsets */
    struct rt_thread_scratch lines;
};

static size_t get_padded_length(size_t length)
{
    size_t remaining = length;
    while (remaining > 1 && rt_find_radix(remaining) != 0)
        remaining /= rt_find_radix(remaining);
    if (remaining <= 1)
        return length;
    size_t padded = 1;
    while (padded < 2 * length - 1)
        padded *= 2;
    return padded;
}

/* One stage maps `radix` inputs with stride `input_stride` to outputs with stride `span`. */
struct stage {
    size_t radix, input_stride, span;
    const c128 *roots;
};

static void run_radix4_butterflies(struct stage stage, size_t twiddle_index, c128 *to,
                                   const c128 *from)
{
    for (size_t q = 0; q < stage.span; q++) {
        const c128 *x = from + q;
        c128 even_sum = x[0] + x[2 * stage.input_stride];
        c128 even_difference = x[0] - x[2 * stage.input_stride];
        c128 odd_sum = x[stage.input_stride] + x[3 * stage.input_stride];
        c128 odd_difference = x[stage.input_stride] - x[3 * stage.input_stride];
        c128 rotated = __builtin_complex(cimag(odd_difference), -creal(odd_difference));
        to[q] = even_sum + odd_sum;
        to[q + stage.span] =
            rt_multiply_complex(even_difference + rotated, stage.roots[twiddle_index]);
        to[q + 2 * stage.span] =
            rt_multiply_complex(even_sum - odd_sum, stage.roots[2 * twiddle_index]);
        to[q + 3 * stage.span] =
            rt_multiply_complex(even_difference - rotated, stage.roots[3 * twiddle_index]);
    }
}

static void run_butterflies(struct stage stage, size_t twiddle_index, c128 *to, const c128 *from)
{
    for (size_t k = 0; k < stage.radix; k++) {
        for (size_t q = 0; q < stage.span; q++) {
            c128 sum = from[q];
            for (size_t r = 1, power = k; r < stage.radix; r++) {
                sum += rt_multiply_complex(from[q + r * stage.input_stride],
                                           stage.roots[power * stage.input_stride]);
                power += power + k < stage.radix ? k : k - stage.radix;
            }
            to[q + k * stage.span] = rt_multiply_complex(sum, stage.roots[k * twiddle_index]);
        }
    }
}

/* Returns the buffer that holds the result: `from` or `to`. */
static c128 *run_stockham(size_t length, const c128 *roots, c128 *from, c128 *to)
{
    for (size_t span = 1; span < length;) {
        size_t radix = rt_find_radix(length / span);
        struct stage stage = {radix, length / radix, span, roots};
        for (size_t twiddle_index = 0; twiddle_index < stage.input_stride; twiddle_index += span)
            (radix == 4 ? run_radix4_butterflies : run_butterflies)(
                stage, twiddle_index, to + radix * twiddle_index, from + twiddle_index);
        c128 *written = to;
        to = from;
        from = written;
        span *= radix;
    }
    return from;
}

struct pass_job {
    const struct fft *fft;
    const struct rt_fft_pass *pass;
    const struct rt_call *call;
    const c128 *from;
    c128 *to;
    c128 *roots, *chirp, *filter; /* `padded` elements each; the last two only for Bluestein */
};

static c128 compute_root_of_unity(size_t numerator, size_t denominator)
{
    double angle = -2 * M_PI * (double)numerator / (double)denominator;
    return __builtin_complex(cos(angle), sin(angle));
}

static void make_tables(const struct pass_job *job, c128 *scratch)
{
    size_t length = job->pass->length;
    size_t padded = job->pass->padded;
    for (size_t i = 0; i < padded; i++)
        job->roots[i] =
            2 * i > padded ? conj(job->roots[padded - i]) : compute_root_of_unity(i, padded);
    if (padded == length)
        return;
    memset(job->filter, 0, padded * sizeof(c128));
    for (size_t i = 0, square = 0; i < length; i++) {
        job->chirp[i] = compute_root_of_unity(square, 2 * length);
        job->filter[i] = job->filter[i == 0 ? 0 : padded - i] =
            conj(job->chirp[i]) / (double)padded;
        square = (square + 2 * i + 1) % (2 * length);
    }
    memmove(job->filter, run_stockham(padded, job->roots, job->filter, scratch),
            padded * sizeof(c128));
}

static const c128 *transform_line(const struct pass_job *job, c128 *line, c128 *scratch)
{
    size_t length = job->pass->length;
    size_t padded = job->pass->padded;
    if (padded == length)
        return run_stockham(length, job->roots, line, scratch);
    for (size_t i = 0; i < padded; i++)
        line[i] = i < length ? rt_multiply_complex(line[i], job->chirp[i]) : 0;
    const c128 *spectrum = run_stockham(padded, job->roots, line, scratch);
    for (size_t i = 0; i < padded; i++)
        line[i] = conj(rt_multiply_complex(spectrum[i], job->filter[i]));
    const c128 *convolved = run_stockham(padded, job->roots, line, scratch);
    for (size_t i = 0; i < length; i++)
        line[i] = rt_multiply_complex(conj(convolved[i]), job->chirp[i]);
    return line;
}

static void transform_lines(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct pass_job *job = context;
    const struct rt_fft_pass *pass = job->pass;
    bool inverse = job->fft->plan.inverse;
    double scale = 1 / (double)pass->length;
    c128 *line = (c128 *)rt_get_thread_scratch(job->call, job->fft->lines, thread);
    for (size_t i = begin; i < end; i++) {
        size_t outer = i / pass->inner * pass->inner;
        const c128 *from = job->from + outer * pass->from + i % pass->inner;
        c128 *to = job->to + outer * pass->to + i % pass->inner;
        for (size_t j = 0; j < pass->from; j++)
            line[j] = inverse ? conj(from[j * pass->inner]) : from[j * pass->inner];
        for (size_t j = pass->from; j < pass->length; j++)
            line[j] = conj(line[pass->length - j]);
        const c128 *result = transform_line(job, line, line + pass->padded);
        for (size_t j = 0; j < pass->to; j++)
            to[j * pass->inner] = inverse ? conj(result[j]) * scale : result[j];
    }
}

static void run_fft(const void *state, const struct rt_call *call)
{
    const struct fft *fft = state;
    struct pass_job job = {
        .fft = fft,
        .call = call,
        .from = rt_load_staged_operand(&fft->operand, call, 0),
        .roots = rt_get_scratch(call, fft->tables),
    };
    for (size_t i = 0; i < fft->plan.pass_count; i++) {
        const struct rt_fft_pass *pass = job.pass = &fft->plan.passes[i];
        job.to = i + 1 < fft->plan.pass_count ? rt_get_scratch(call, fft->intermediate)
                                              : rt_get_staged_result(&fft->result, call, 0);
        job.chirp = job.roots + pass->padded;
        job.filter = job.chirp + pass->padded;
        make_tables(&job, (c128 *)rt_get_thread_scratch(call, fft->lines, 0));
        rt_parallel_for(call->threads, pass->outer * pass->inner, pass->padded * COST_PER_POINT,
                        transform_lines, &job);
        job.from = job.to;
    }
    rt_store_staged_result(&fft->result, call, 0);
}

struct rt_fft_plan rt_plan_fft(const struct hlo_instruction *instruction)
{
    const struct hlo_shape *operand = instruction->operands[0]->shape;
    const struct hlo_shape *result = instruction->shape;
    struct hlo_ints lengths = hlo_get_ints(instruction, HLO_ATTR_FFT_LENGTH);
    int64_t kind = hlo_get_int(instruction, HLO_ATTR_FFT_TYPE);
    struct rt_fft_plan plan = {0};
    plan.inverse = kind == HLO_FFT_INVERSE || kind == HLO_FFT_INVERSE_REAL;
    plan.pass_count = lengths.count;

    /* Only the last axis can change size. It is transformed first in a forward FFT and last in an
     * inverse FFT, so that all other passes run in place on the spectrum's shape. */
    const struct hlo_shape *spectrum = plan.inverse ? operand : result;
    for (size_t i = 0; i < lengths.count; i++) {
        size_t length_index = plan.inverse ? i : lengths.count - 1 - i;
        size_t axis = result->rank - lengths.count + length_index;
        plan.passes[i] = (struct rt_fft_pass){
            .length = (size_t)lengths.items[length_index],
            .padded = get_padded_length((size_t)lengths.items[length_index]),
            .from = (size_t)operand->dims[axis],
            .to = (size_t)result->dims[axis],
            .outer = rt_get_extent(spectrum, 0, axis),
            .inner = rt_get_extent(spectrum, axis + 1, spectrum->rank),
        };
    }
    plan.intermediate = lengths.count > 1 ? hlo_count_elements(spectrum) : 0;
    return plan;
}

bool rt_prepare_fft(struct rt_setup *setup, const struct hlo_instruction *instruction,
                    struct rt_kernel *kernel)
{
    const struct hlo_shape *operand = instruction->operands[0]->shape, *result = instruction->shape;
    struct fft *fft = NX_NEW(setup->arena, struct fft, 1);
    fft->plan = rt_plan_fft(instruction);
    size_t max_length = 0;
    for (size_t i = 0; i < fft->plan.pass_count; i++)
        max_length = NX_MAX(max_length, fft->plan.passes[i].padded);
    size_t *scratch = &kernel->scratch_bytes;
    fft->operand = rt_stage_operand(setup->arena, operand, nullptr, NX_C128, scratch);
    fft->result = rt_stage_result(setup->arena, result, nullptr, NX_C128, scratch);
    fft->intermediate = rt_reserve_scratch(scratch, fft->plan.intermediate, sizeof(c128));
    fft->tables = rt_reserve_scratch(scratch, 3 * max_length, sizeof(c128));
    fft->lines = rt_reserve_thread_scratch(scratch, setup->threads, 2 * max_length * sizeof(c128));
    return rt_install_kernel(kernel, run_fft, fft);
}
