/* cholesky and triangular-solve, in f64 or c128. Both types share one implementation on rows of
 * doubles, in which a complex element is two doubles. Only the specified triangle of A is read. */
#include "reference/staging.h"

struct matrices {
    struct rt_staging a, b, result;
    size_t batches, order, columns;
    size_t width; /* doubles per element */
    bool lower, unit_diagonal, conjugate;
};

struct matrices_job {
    const struct matrices *plan;
    const double *a, *b;
    double *result;
};

static c128 get_element(const struct matrices *plan, const double *matrix, size_t row,
                        size_t column)
{
    const double *parts = matrix + (row * plan->order + column) * plan->width;
    return __builtin_complex(parts[0], plan->width == 2 ? parts[1] : 0.0);
}

/* y -= factor * x */
RT_AVX2_CLONE static void subtract_multiple(size_t width, size_t count, double *y, c128 factor,
                                            const double *x)
{
    double real = creal(factor);
    RT_SIMD
    for (size_t i = 0; i < count * width; i++)
        y[i] -= real * x[i];
    for (size_t i = 0; width == 2 && i < 2 * count; i += 2) {
        y[i] += cimag(factor) * x[i + 1];
        y[i + 1] -= cimag(factor) * x[i];
    }
}

static void divide_row(size_t width, size_t count, double *row, c128 divisor)
{
    for (size_t i = 0; i < count; i++) {
        if (width == 2)
            ((c128 *)row)[i] /= divisor;
        else
            row[i] /= creal(divisor);
    }
}

/* Computes the upper factor `u` of A = U* U, row by row. Returns false if `a` is not positive
 * definite. */
[[nodiscard]] static bool factor_matrix(const struct matrices *plan, const double *a, double *u)
{
    size_t n = plan->order;
    size_t width = plan->width;
    for (size_t i = 0; i < n; i++) {
        size_t diagonal = (i * n + i) * width;
        memset(u + i * n * width, 0, i * width * sizeof *u);
        memcpy(u + diagonal, a + diagonal, (n - i) * width * sizeof *u);
        for (size_t k = 0; k < i; k++)
            subtract_multiple(width, n - i, u + diagonal, conj(get_element(plan, u, k, i)),
                              u + (k * n + i) * width);
        if (!(u[diagonal] > 0))
            return false;
        divide_row(width, n - i, u + diagonal, sqrt(u[diagonal]));
        if (width == 2)
            u[diagonal + 1] = 0;
    }
    return true;
}

static void factor_batches(void *context, size_t begin, size_t end, unsigned)
{
    const struct matrices_job *job = context;
    size_t size = job->plan->order * job->plan->order * job->plan->width;
    for (size_t batch = begin; batch < end; batch++) {
        double *u = job->result + batch * size;
        if (!factor_matrix(job->plan, job->a + batch * size, u))
            rt_fill_array(1, u, &(double){NAN}, size, sizeof *u);
    }
}

/* Solves A X = B by forward substitution if A is lower triangular, and back substitution
 * otherwise. */
static void solve_triangular(const struct matrices *plan, const double *a, const double *b,
                             double *x)
{
    size_t n = plan->order;
    size_t pitch = plan->columns * plan->width;
    memcpy(x, b, n * pitch * sizeof *x);
    for (size_t step = 0; step < n; step++) {
        size_t i = plan->lower ? step : n - 1 - step;
        for (size_t previous = 0; previous <= step; previous++) {
            size_t k = plan->lower ? previous : n - 1 - previous;
            c128 weight = get_element(plan, a, i, k);
            weight = plan->conjugate ? conj(weight) : weight;
            if (k != i)
                subtract_multiple(plan->width, plan->columns, x + i * pitch, weight, x + k * pitch);
            else if (!plan->unit_diagonal)
                divide_row(plan->width, plan->columns, x + i * pitch, weight);
        }
    }
}

static void solve_batches(void *context, size_t begin, size_t end, unsigned)
{
    const struct matrices_job *job = context;
    const struct matrices *plan = job->plan;
    for (size_t batch = begin; batch < end; batch++) {
        size_t rows = batch * plan->order * plan->width;
        solve_triangular(plan, job->a + rows * plan->order, job->b + rows * plan->columns,
                         job->result + rows * plan->columns);
    }
}

static void run_batches(const struct matrices *plan, const struct rt_call *call, rt_task *task,
                        const double *b)
{
    struct matrices_job job = {plan, rt_load_staged_operand(&plan->a, call, 0), b,
                               rt_get_staged_result(&plan->result, call, 0)};
    rt_parallel_for(call->threads, plan->batches, plan->order * plan->order * plan->columns, task,
                    &job);
    rt_store_staged_result(&plan->result, call, 0);
}

static void run_cholesky(const void *state, const struct rt_call *call)
{
    run_batches(state, call, factor_batches, nullptr);
}

static void run_triangular_solve(const void *state, const struct rt_call *call)
{
    const struct matrices *plan = state;
    run_batches(plan, call, solve_batches, rt_load_staged_operand(&plan->b, call, 1));
}

static const int64_t *get_dimension_order(const struct hlo_shape *shape, bool transposed,
                                          int64_t *order)
{
    for (size_t d = 0; d < shape->rank; d++)
        order[d] = (int64_t)(transposed && d + 2 >= shape->rank ? 2 * shape->rank - 3 - d : d);
    return order;
}

/* Stages A transposed if `transposes_a`, and B and the result transposed if `transposes_result`. */
static struct matrices *plan_matrices(struct nx_arena *arena,
                                      const struct hlo_instruction *instruction, bool transposes_a,
                                      bool transposes_result, size_t *scratch)
{
    const struct hlo_shape *a = instruction->operands[0]->shape;
    const struct hlo_shape *result = instruction->shape;
    enum nx_type type = nx_is_complex(a->type) ? NX_C128 : NX_F64;
    int64_t order[HLO_MAX_RANK];
    struct matrices *plan = NX_NEW(arena, struct matrices, 1);
    plan->batches = rt_get_extent(a, 0, a->rank - 2);
    plan->order = (size_t)a->dims[a->rank - 1];
    plan->columns = (size_t)result->dims[a->rank - (transposes_result ? 2 : 1)];
    plan->width = nx_types[type].bytes / sizeof(double);
    plan->a =
        rt_stage_operand(arena, a, get_dimension_order(a, transposes_a, order), type, scratch);
    plan->result = rt_stage_result(
        arena, result, get_dimension_order(result, transposes_result, order), type, scratch);
    if (instruction->operand_count > 1)
        plan->b = rt_stage_operand(arena, result, order, type, scratch);
    return plan;
}

/* The transpose of the lower factor is the upper factor of the transpose. */
bool rt_prepare_cholesky(struct rt_setup *setup, const struct hlo_instruction *instruction,
                         struct rt_kernel *kernel)
{
    bool lower = hlo_get_int(instruction, HLO_ATTR_LOWER);
    return rt_install_kernel(
        kernel, run_cholesky,
        plan_matrices(setup->arena, instruction, lower, lower, &kernel->scratch_bytes));
}

/* X A = B is solved as its transpose. */
bool rt_prepare_triangular_solve(struct rt_setup *setup, const struct hlo_instruction *instruction,
                                 struct rt_kernel *kernel)
{
    int64_t operation = hlo_get_int(instruction, HLO_ATTR_TRANSPOSE_A);
    bool right_side = !hlo_get_int(instruction, HLO_ATTR_LEFT_SIDE);
    bool transposes_a = (operation != HLO_A_NO_TRANSPOSE) != right_side;
    struct matrices *plan =
        plan_matrices(setup->arena, instruction, transposes_a, right_side, &kernel->scratch_bytes);
    plan->lower = (bool)hlo_get_int(instruction, HLO_ATTR_LOWER) != transposes_a;
    plan->unit_diagonal = hlo_get_int(instruction, HLO_ATTR_UNIT_DIAGONAL);
    plan->conjugate = operation == HLO_A_ADJOINT;
    return rt_install_kernel(kernel, run_triangular_solve, plan);
}
