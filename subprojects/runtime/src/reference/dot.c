/* A dot is staged as [batch, rows, depth] times [batch, depth, columns]. */
#include "reference/matmul.h"
#include "reference/staging.h"

struct dot {
    struct rt_matmul matmul;
    struct rt_staging lhs, rhs, result;
    size_t batches, rows, depth, columns;
};

struct dot_job {
    const struct dot *dot;
    const char *lhs, *rhs;
    char *result;
    size_t row_tiles, column_tiles;
};

static void multiply_tiles(void *context, size_t begin, size_t end, unsigned)
{
    const struct dot_job *job = context;
    const struct dot *dot = job->dot;
    size_t size = nx_types[dot->matmul.type].bytes;
    for (size_t tile = begin; tile < end; tile++) {
        size_t column = tile % job->column_tiles * RT_PRODUCT_COLUMNS;
        size_t row = tile / job->column_tiles % job->row_tiles * RT_PRODUCT_ROWS;
        size_t batch = tile / job->column_tiles / job->row_tiles;
        struct rt_matrices product = {
            .rows = NX_MIN(dot->rows - row, RT_PRODUCT_ROWS),
            .depth = dot->depth,
            .columns = NX_MIN(dot->columns - column, RT_PRODUCT_COLUMNS),
            .a = job->lhs + (batch * dot->rows + row) * dot->depth * size,
            .b = job->rhs + (batch * dot->depth * dot->columns + column) * size,
            .c = job->result + ((batch * dot->rows + row) * dot->columns + column) * size,
            .a_pitch = dot->depth,
            .b_pitch = dot->columns,
            .c_pitch = dot->columns,
        };
        rt_clear_product(&product, size);
        dot->matmul.add_product(&product);
    }
}

static void run_dot(const void *state, const struct rt_call *call)
{
    const struct dot *dot = state;
    struct dot_job job = {
        .dot = dot,
        .lhs = rt_load_staged_operand(&dot->lhs, call, 0),
        .rhs = rt_load_staged_operand(&dot->rhs, call, 1),
        .result = rt_get_staged_result(&dot->result, call, 0),
        .row_tiles = nx_divide_up(dot->rows, RT_PRODUCT_ROWS),
        .column_tiles = nx_divide_up(dot->columns, RT_PRODUCT_COLUMNS),
    };
    size_t tile = NX_MIN(dot->rows, RT_PRODUCT_ROWS) * NX_MIN(dot->columns, RT_PRODUCT_COLUMNS);
    rt_parallel_for(call->threads, dot->batches * job.row_tiles * job.column_tiles,
                    tile * (dot->depth / 2 + 1), multiply_tiles, &job);
    rt_store_staged_result(&dot->result, call, 0);
}

struct dimension_order {
    const struct hlo_shape *shape;
    int64_t dimensions[HLO_MAX_RANK];
    size_t count;
};

/* Both append dimensions to `order`, and return the product of their sizes. */
static size_t append_dimensions(struct dimension_order *order, struct hlo_ints dimensions)
{
    size_t size = 1;
    for (size_t i = 0; i < dimensions.count; i++) {
        order->dimensions[order->count++] = dimensions.items[i];
        size *= (size_t)order->shape->dims[dimensions.items[i]];
    }
    return size;
}

static size_t append_free_dimensions(struct dimension_order *order, struct hlo_ints batch,
                                     struct hlo_ints contracting)
{
    size_t size = 1;
    for (int64_t d = 0; d < (int64_t)order->shape->rank; d++) {
        if (hlo_ints_find(batch, d) < 0 && hlo_ints_find(contracting, d) < 0)
            size *= append_dimensions(order, HLO_INTS(d));
    }
    return size;
}

bool rt_prepare_dot(struct rt_setup *setup, const struct hlo_instruction *instruction,
                    struct rt_kernel *kernel)
{
    struct hlo_ints lhs_batch = hlo_get_ints(instruction, HLO_ATTR_LHS_BATCH);
    struct hlo_ints rhs_batch = hlo_get_ints(instruction, HLO_ATTR_RHS_BATCH);
    struct hlo_ints lhs_contracting = hlo_get_ints(instruction, HLO_ATTR_LHS_CONTRACTING);
    struct hlo_ints rhs_contracting = hlo_get_ints(instruction, HLO_ATTR_RHS_CONTRACTING);
    struct dimension_order lhs = {.shape = instruction->operands[0]->shape};
    struct dimension_order rhs = {.shape = instruction->operands[1]->shape};
    struct dot *dot = NX_NEW(setup->arena, struct dot, 1);
    dot->batches = append_dimensions(&lhs, lhs_batch);
    dot->rows = append_free_dimensions(&lhs, lhs_batch, lhs_contracting);
    dot->depth = append_dimensions(&lhs, lhs_contracting);
    append_dimensions(&rhs, rhs_batch);
    append_dimensions(&rhs, rhs_contracting);
    dot->columns = append_free_dimensions(&rhs, rhs_batch, rhs_contracting);

    dot->matmul = rt_select_matmul(instruction);
    enum nx_type type = dot->matmul.type;
    size_t *scratch = &kernel->scratch_bytes;
    dot->lhs = rt_stage_operand(setup->arena, lhs.shape, lhs.dimensions, type, scratch);
    dot->rhs = rt_stage_operand(setup->arena, rhs.shape, rhs.dimensions, type, scratch);
    dot->result = rt_stage_result(setup->arena, instruction->shape, nullptr, type, scratch);
    return rt_install_kernel(kernel, run_dot, dot);
}
