/* Fused attention: a dot, a loop over the rows of its result, and a second dot. Each block of rows
 * passes through all three, so the full score matrix is never materialized. */
#include "fast/attention_mask.h"
#include "fast/dot.h"
#include "fast/fast.h"
#include "fast/tiles.h"
#include "parallel.h"

/* Each block reads both other operands in full, which takes a few dozen rows to amortize. */
constexpr int SCORES_BYTES = 192 << 10;
constexpr int MAX_PACKED_BYTES = 4 << 20;
constexpr int MIN_BLOCK_ROWS = 48;
constexpr int ROW_MULTIPLE = 6;
constexpr int SCORES = -1;

struct attention {
    struct rt_dot first, second; /* operand indices refer to the outer fusion */
    const struct rt_tiles *tiles;
    const int *loop_operands; /* operand index in the fusion, or SCORES */
    size_t loop_operand_count;
    struct rt_mask mask;
    int scores_side; /* operand of the second dot that holds the scores */
    size_t block_rows, block_count, loop_rows_per_row;
    size_t scores_row_bytes, weights_row_bytes;
    size_t table_offset, scores_offset, weights_offset, thread_bytes;
    size_t packed_offsets[2]; /* packed non-score operand of each dot; 0 if not cached */
};

struct attention_run {
    const struct attention *attention;
    const struct rt_call *call;
};

static void run_block(const struct attention *plan, const struct rt_call *call, size_t batch,
                      size_t row, size_t rows, char *scratch, struct rt_packed packed[2])
{
    const void *const *operands = call->operands;
    char *scores = scratch + plan->scores_offset, *weights = scratch + plan->weights_offset;
    struct rt_gemm first =
        rt_dot_get_gemm(&plan->first, batch, operands[plan->first.operands[0].index],
                        operands[plan->first.operands[1].index], nullptr);
    size_t start = batch * first.m + row;
    first.m = rows;
    first.is_block = true;
    first.a = rt_get_submatrix(first.a, row, 0);
    first.c.data = scores;
    first.packed = plan->packed_offsets[0] ? &packed[0] : nullptr;
    if (first.packed && plan->mask.exists)
        packed[0].required_n = rt_count_unmasked_columns(
            &plan->mask, operands[plan->loop_operands[plan->mask.operand]], start, rows, first.n);
    rt_gemm_run(&first, 0, 1, scratch);

    /* The loop indexes rows from 0, so the block's addresses are rebased to row 0. */
    uintptr_t *table = (uintptr_t *)(scratch + plan->table_offset);
    for (size_t i = 0; i < plan->loop_operand_count; i++)
        table[i] = plan->loop_operands[i] == SCORES
                       ? (uintptr_t)scores - start * plan->scores_row_bytes
                       : (uintptr_t)operands[plan->loop_operands[i]];
    uintptr_t result = (uintptr_t)weights - start * plan->weights_row_bytes;
    rt_tiles_run(plan->tiles, table, &result, start * plan->loop_rows_per_row,
                 (start + rows) * plan->loop_rows_per_row, scratch);

    const void *values = operands[plan->second.operands[!plan->scores_side].index];
    bool on_left = plan->scores_side == RT_DOT_A;
    struct rt_gemm second = rt_dot_get_gemm(&plan->second, batch, on_left ? nullptr : values,
                                            on_left ? values : nullptr, call->results[0]);
    if (!on_left)
        second = rt_gemm_transpose(&second);
    second.m = rows;
    second.is_block = true;
    second.a.data = weights;
    second.packed = plan->packed_offsets[1] ? &packed[1] : nullptr;
    if (second.packed)
        packed[1].nonzero_k =
            rt_count_nonzero_columns(weights, rows, second.k, nx_types[second.a.type].bytes);
    second.c = rt_get_submatrix(second.c, row, 0);
    rt_gemm_run(&second, 0, 1, scratch);
}

static void run_blocks(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct attention_run *run = context;
    const struct attention *plan = run->attention;
    char *scratch = (char *)run->call->scratch + thread * plan->thread_bytes;
    struct rt_packed packed[2] = {{.panels = (float *)(scratch + plan->packed_offsets[0])},
                                  {.panels = (float *)(scratch + plan->packed_offsets[1])}};
    for (size_t task = begin; task < end; task++) {
        size_t row = task % plan->block_count * plan->block_rows;
        run_block(plan, run->call, task / plan->block_count, row,
                  NX_MIN(plan->block_rows, plan->first.gemm.m - row), scratch, packed);
    }
}

static void run_attention(const void *state, const struct rt_call *call)
{
    const struct attention *plan = state;
    struct attention_run run = {plan, call};
    size_t products = rt_gemm_get_cost(&plan->first.gemm) + rt_gemm_get_cost(&plan->second.gemm);
    size_t loop = plan->block_rows * plan->loop_rows_per_row * plan->tiles->row_cost;
    rt_parallel_for(call->threads, plan->first.batch_count * plan->block_count,
                    products / plan->block_count + loop, run_blocks, &run);
}

static int get_parameter_number(const struct hlo_instruction *instruction)
{
    return (int)hlo_get_int(instruction, HLO_ATTR_PARAMETER_NUMBER);
}

/* Returns the only non-parameter operand of `user` if it is a fusion, or else NULL. */
static const struct hlo_instruction *find_inner_fusion(const struct hlo_instruction *user)
{
    const struct hlo_instruction *found = nullptr;
    for (size_t k = 0; user->opcode == HLO_FUSION && k < user->operand_count; k++) {
        const struct hlo_instruction *operand = user->operands[k];
        if (operand->opcode == HLO_PARAMETER)
            continue;
        if (operand->opcode != HLO_FUSION || found)
            return nullptr;
        found = operand;
    }
    return found;
}

/* Matches a dot and maps its operand indices to those of the outer fusion. Sets `*inner_side` to
 * the side whose operand is not a parameter. */
[[nodiscard]] static bool match_dot(struct nx_arena *arena, const struct hlo_instruction *fusion,
                                    struct rt_dot *dot, int *inner_side)
{
    if (!rt_dot_match(arena, fusion, dot))
        return false;
    for (int side = RT_DOT_A; side <= RT_DOT_B; side++) {
        const struct hlo_instruction *operand = fusion->operands[dot->operands[side].index];
        if (dot->operands[side].reordered_count)
            return false;
        if (operand->opcode == HLO_PARAMETER)
            dot->operands[side].index = (size_t)get_parameter_number(operand);
        else if (*inner_side < 0)
            *inner_side = side;
        else
            return false;
    }
    return true;
}

static bool is_dense(const struct rt_view *batch, const struct rt_matrix *matrix, size_t rows,
                     size_t columns)
{
    bool batch_dense = batch->count == 0 ||
                       (batch->count == 1 && batch->axes[0].stride == (int64_t)(rows * columns));
    return batch_dense && batch->offset == 0 && rows > 1 && matrix->row == (ptrdiff_t)columns &&
           matrix->column == 1;
}

/* Returns true if the loop reads `operand` only at the rows of the current tile. */
static bool reads_only_current_rows(const struct rt_tiles *tiles, size_t operand, size_t size)
{
    for (size_t i = 0; i < tiles->steps.count; i++) {
        const struct rt_tile_step *step = &tiles->steps.items[i];
        bool reads = step->operand == operand &&
                     (step->action == RT_TILE_ALIAS || step->action == RT_TILE_GATHER ||
                      step->action == RT_TILE_FOLD || step->action == RT_TILE_INDEX);
        if (step->action == RT_TILE_CONCATENATE_VIEWS)
            for (size_t k = 0; k < step->concatenation.piece_count; k++)
                reads |= step->concatenation.pieces[k].operand == operand;
        if (reads && (step->action != RT_TILE_ALIAS || step->width * tiles->rows != size))
            return false;
    }
    return true;
}

[[nodiscard]] static bool match_loop(struct nx_arena *arena, const struct hlo_instruction *loop,
                                     const struct hlo_instruction *scores, struct attention *plan)
{
    size_t rows = plan->first.batch_count * plan->first.gemm.m;
    plan->tiles = rt_tiles_compile(arena, loop->callees[0], false);
    if (!plan->tiles || plan->tiles->rows % rows)
        return false;
    plan->loop_rows_per_row = plan->tiles->rows / rows;
    plan->scores_row_bytes = hlo_get_shape_bytes(scores->shape) / rows;
    plan->weights_row_bytes = hlo_get_shape_bytes(loop->shape) / rows;
    int *operand_indices = NX_NEW(arena, int, loop->operand_count);
    for (size_t k = 0; k < loop->operand_count; k++) {
        operand_indices[k] =
            loop->operands[k] == scores ? SCORES : get_parameter_number(loop->operands[k]);
        if (operand_indices[k] == SCORES &&
            !reads_only_current_rows(plan->tiles, k, hlo_count_elements(scores->shape)))
            return false;
    }
    plan->loop_operands = operand_indices;
    plan->loop_operand_count = loop->operand_count;
    plan->mask = rt_mask_find(arena, loop, scores, plan->first.gemm.n);
    return true;
}

/* Returns the second GEMM, transposed if necessary so that the scores are operand A. */
static struct rt_gemm get_second_gemm(const struct attention *plan)
{
    return plan->scores_side == RT_DOT_A ? plan->second.gemm
                                         : rt_gemm_transpose(&plan->second.gemm);
}

[[nodiscard]] static bool match_attention(struct nx_arena *arena,
                                          const struct hlo_instruction *fusion,
                                          struct attention *plan)
{
    const struct hlo_instruction *second = fusion->callees[0]->root,
                                 *loop = find_inner_fusion(second);
    const struct hlo_instruction *first = loop ? find_inner_fusion(loop) : nullptr;
    int first_inner = -1;
    plan->scores_side = -1;
    if (!first || !rt_has_only_array_operands(fusion) ||
        !match_dot(arena, first, &plan->first, &first_inner) ||
        !match_dot(arena, second, &plan->second, &plan->scores_side) || first_inner >= 0 ||
        plan->scores_side < 0)
        return false;

    const struct rt_gemm *first_gemm = &plan->first.gemm;
    struct rt_gemm second_gemm = get_second_gemm(plan);
    return plan->first.batch_count == plan->second.batch_count && first_gemm->m == second_gemm.m &&
           hlo_count_elements(loop->shape) ==
               plan->second.batch_count * second_gemm.m * second_gemm.k &&
           is_dense(&plan->first.result_batch, &first_gemm->c, first_gemm->m, first_gemm->n) &&
           is_dense(&plan->second.operands[plan->scores_side].batch, &second_gemm.a, second_gemm.m,
                    second_gemm.k) &&
           match_loop(arena, loop, first, plan);
}

static void choose_blocks(struct attention *plan, unsigned threads)
{
    size_t m = plan->first.gemm.m,
           row_bytes = NX_MAX(plan->scores_row_bytes, plan->weights_row_bytes);
    size_t block_count = nx_divide_up(m, NX_MAX(SCORES_BYTES / row_bytes, MIN_BLOCK_ROWS));
    if (plan->first.batch_count % threads)
        block_count = nx_round_up(block_count, threads);
    plan->block_rows = NX_MIN(nx_round_up(nx_divide_up(m, block_count), ROW_MULTIPLE), m);
    plan->block_count = nx_divide_up(m, plan->block_rows);

    /* The GEMMs and the loop share the start of each thread's scratch. */
    plan->table_offset = NX_MAX(plan->tiles->scratch_bytes, RT_GEMM_SCRATCH_BYTES);
    plan->scores_offset =
        plan->table_offset + rt_align_size(plan->loop_operand_count * sizeof(uintptr_t));
    /* If only the last step of the loop writes the result, the result can overwrite the scores. */
    const struct rt_tile_step *last = &plan->tiles->steps.items[plan->tiles->steps.count - 1];
    bool in_place = plan->scores_row_bytes == plan->weights_row_bytes && last->result == 0 &&
                    last->element_size == sizeof(float);
    size_t scores_bytes = rt_align_size(plan->block_rows * plan->scores_row_bytes);
    plan->weights_offset = plan->scores_offset + (in_place ? 0 : scores_bytes);
    plan->thread_bytes =
        plan->weights_offset + rt_align_size(plan->block_rows * plan->weights_row_bytes);

    const struct rt_gemm products[2] = {plan->first.gemm, get_second_gemm(plan)};
    for (int i = 0; i < 2 && plan->block_count > 1; i++) {
        size_t bytes = rt_gemm_get_packed_bytes(&products[i]);
        if (bytes <= MAX_PACKED_BYTES) {
            plan->packed_offsets[i] = plan->thread_bytes;
            plan->thread_bytes += rt_align_size(bytes);
        }
    }
}

bool rt_prepare_fast_attention(struct rt_setup *setup, const struct hlo_instruction *fusion,
                               struct rt_kernel *kernel)
{
    struct attention plan = {0};
    if (!match_attention(setup->arena, fusion, &plan))
        return false;
    choose_blocks(&plan, setup->threads);
    *kernel = (struct rt_kernel){run_attention, nx_copy_array(setup->arena, &plan, 1, sizeof plan),
                                 setup->threads * plan.thread_bytes};
    return true;
}
