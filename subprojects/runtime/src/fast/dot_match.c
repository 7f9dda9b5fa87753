#include "fast/dot.h"

#include "fast/maps.h"

enum dimension_group { BATCH, ROWS, COLUMNS, GROUP_COUNT };

/* The dimensions of one array that make up its batch, its rows and its columns. */
struct groups {
    int64_t dims[GROUP_COUNT][HLO_MAX_RANK];
    size_t counts[GROUP_COUNT];
};

static void add_dimensions(struct groups *groups, int group, struct hlo_ints dims)
{
    for (size_t i = 0; i < dims.count; i++)
        groups->dims[group][groups->counts[group]++] = dims.items[i];
}

static void group_operand(const struct hlo_instruction *dot, int side, struct groups *groups)
{
    bool left = side == RT_DOT_A;
    struct hlo_ints batch = hlo_get_ints(dot, left ? HLO_ATTR_LHS_BATCH : HLO_ATTR_RHS_BATCH);
    struct hlo_ints contracting =
        hlo_get_ints(dot, left ? HLO_ATTR_LHS_CONTRACTING : HLO_ATTR_RHS_CONTRACTING);
    add_dimensions(groups, BATCH, batch);
    add_dimensions(groups, left ? COLUMNS : ROWS, contracting);
    for (int64_t d = 0; d < (int64_t)dot->operands[side]->shape->rank; d++)
        if (hlo_ints_find(batch, d) < 0 && hlo_ints_find(contracting, d) < 0)
            add_dimensions(groups, left ? ROWS : COLUMNS, HLO_INTS(d));
}

static size_t get_group_size(const struct groups *groups, int group, const struct hlo_shape *shape)
{
    size_t size = 1;
    for (size_t i = 0; i < groups->counts[group]; i++)
        size *= (size_t)shape->dims[groups->dims[group][i]];
    return size;
}

static void add_group(struct hlo_view *view, const struct hlo_split_view *split,
                      const struct groups *groups, int group)
{
    for (size_t i = 0; i < groups->counts[group]; i++)
        hlo_view_add_dimension(view, split, groups->dims[group][i]);
}

/* Fills `batch` and `matrix`. Returns false unless the rows and the columns each have a single
 * stride, and one of the two is contiguous. */
[[nodiscard]] static bool match_matrices(struct nx_arena *arena, const struct hlo_split_view *split,
                                         int64_t offset, const struct groups *groups,
                                         struct rt_view *batch, struct rt_matrix *matrix)
{
    struct hlo_axis axes[GROUP_COUNT];
    struct hlo_view view;
    for (int group = COLUMNS; group >= BATCH; group--) {
        hlo_init_view(&view, offset);
        add_group(&view, split, groups, group);
        if (group != BATCH && view.count > 1)
            return false;
        axes[group] = view.count ? view.axes[0] : (struct hlo_axis){1, 0};
    }
    *batch = rt_compact_view(arena, &view);
    matrix->row = axes[ROWS].stride;
    matrix->column = axes[COLUMNS].stride;
    return rt_matrix_has_contiguous_axis(matrix, (size_t)axes[ROWS].size,
                                         (size_t)axes[COLUMNS].size);
}

static void plan_reorder(struct nx_arena *arena, const struct hlo_split_view *split, int64_t offset,
                         const struct groups *groups, const struct hlo_shape *shape,
                         struct rt_dot_operand *operand, struct rt_matrix *matrix)
{
    struct hlo_view view;
    hlo_init_view(&view, offset);
    for (int group = BATCH; group < GROUP_COUNT; group++)
        add_group(&view, split, groups, group);
    operand->reordered = rt_compact_view(arena, &view);
    operand->reordered_count = hlo_count_elements(shape);
    matrix->column = 1;
    matrix->row = (ptrdiff_t)get_group_size(groups, COLUMNS, shape);
    hlo_init_view(&view, 0);
    hlo_view_add_axis(&view, (int64_t)get_group_size(groups, BATCH, shape),
                      (int64_t)get_group_size(groups, ROWS, shape) * matrix->row);
    operand->batch = rt_compact_view(arena, &view);
}

/* If `value` is a cast that the GEMM can apply on load, returns its operand and sets
 * `matrix->rounding`. Otherwise returns `value`. */
static const struct hlo_instruction *absorb_cast(const struct hlo_instruction *value,
                                                 struct rt_matrix *matrix)
{
    struct rt_map_options options = {0};
    bool is_cast = value->opcode == HLO_CONVERT || value->opcode == HLO_NXCC_ROUND;
    enum rt_map_id map = is_cast ? rt_find_map(value, &options) : RT_MAP_NONE;
    matrix->rounding = options.rounding;
    bool absorbed = map == RT_MAP_ROUND || map == RT_MAP_FROM_BF16 || map == RT_MAP_FROM_F16;
    return absorbed ? value->operands[0] : value;
}

[[nodiscard]] static bool match_operand(struct nx_arena *arena, const struct hlo_instruction *dot,
                                        bool fused, int side, const struct groups *groups,
                                        struct rt_dot *out)
{
    struct rt_dot_operand *operand = &out->operands[side];
    struct rt_matrix *matrix = side == RT_DOT_A ? &out->gemm.a : &out->gemm.b;
    const struct hlo_instruction *value = dot->operands[side];
    const struct hlo_shape *shape = value->shape;
    struct hlo_view view;
    hlo_init_view(&view, 0);
    hlo_view_add_axis(&view, (int64_t)hlo_count_elements(shape), 1);
    operand->index = (size_t)side;
    if (fused) {
        value = absorb_cast(value, matrix);
        hlo_get_view(value, &view);
        if (hlo_is_view_or_reshape(value))
            value = value->operands[0];
        if (value->opcode != HLO_PARAMETER)
            return false;
        operand->index = (size_t)hlo_get_int(value, HLO_ATTR_PARAMETER_NUMBER);
    }
    matrix->type = value->shape->type;

    struct hlo_split_view split;
    if ((matrix->type != NX_F32 && matrix->type != NX_BF16 && matrix->type != NX_F16) ||
        !hlo_view_split(&view, hlo_get_dims(shape), &split))
        return false;
    if (!match_matrices(arena, &split, view.offset, groups, &operand->batch, matrix))
        plan_reorder(arena, &split, view.offset, groups, shape, operand, matrix);
    return true;
}

/* `last` is `dot` itself, or a view of its result. */
[[nodiscard]] static bool match_result(struct nx_arena *arena, const struct hlo_instruction *dot,
                                       const struct hlo_instruction *last,
                                       const struct groups operands[2], struct rt_dot *out)
{
    const size_t counts[GROUP_COUNT] = {operands[RT_DOT_A].counts[BATCH],
                                        operands[RT_DOT_A].counts[ROWS],
                                        operands[RT_DOT_B].counts[COLUMNS]};
    struct groups groups = {0};
    int64_t d = 0;
    for (int group = BATCH; group < GROUP_COUNT; group++)
        for (size_t i = 0; i < counts[group]; i++, d++)
            add_dimensions(&groups, group, HLO_INTS(d));

    struct hlo_view read, written;
    struct hlo_split_view split;
    hlo_get_view(last, &read);
    out->gemm.c.type = NX_F32;
    return hlo_count_elements(last->shape) == hlo_count_elements(dot->shape) &&
           hlo_view_invert(&read, &written) &&
           hlo_view_split(&written, hlo_get_dims(dot->shape), &split) &&
           match_matrices(arena, &split, 0, &groups, &out->result_batch, &out->gemm.c);
}

bool rt_has_only_array_operands(const struct hlo_instruction *instruction)
{
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (!hlo_is_array(instruction->operands[k]->shape))
            return false;
    return true;
}

bool rt_dot_match(struct nx_arena *arena, const struct hlo_instruction *instruction,
                  struct rt_dot *out)
{
    bool fused = instruction->opcode == HLO_FUSION;
    const struct hlo_instruction *last = fused ? instruction->callees[0]->root : instruction;
    const struct hlo_instruction *dot =
        fused && last->opcode == HLO_NXCC_VIEW ? last->operands[0] : last;
    if (dot->opcode != HLO_DOT || dot->shape->type != NX_F32 ||
        !rt_has_only_array_operands(instruction) ||
        hlo_count_elements(dot->operands[0]->shape) == 0 ||
        hlo_count_elements(dot->operands[1]->shape) == 0)
        return false;

    struct groups groups[2] = {0};
    group_operand(dot, RT_DOT_A, &groups[RT_DOT_A]);
    group_operand(dot, RT_DOT_B, &groups[RT_DOT_B]);
    const struct hlo_shape *left = dot->operands[0]->shape, *right = dot->operands[1]->shape;
    *out = (struct rt_dot){
        .batch_count = get_group_size(&groups[RT_DOT_A], BATCH, left),
        .gemm.m = get_group_size(&groups[RT_DOT_A], ROWS, left),
        .gemm.k = get_group_size(&groups[RT_DOT_A], COLUMNS, left),
        .gemm.n = get_group_size(&groups[RT_DOT_B], COLUMNS, right),
        .gemm.vectors = rt_get_vector_kernels(),
    };
    return match_operand(arena, dot, fused, RT_DOT_A, &groups[RT_DOT_A], out) &&
           match_operand(arena, dot, fused, RT_DOT_B, &groups[RT_DOT_B], out) &&
           match_result(arena, dot, last, groups, out);
}

static const void *get_matrix_data(const struct rt_matrix *matrix, const struct rt_view *starts,
                                   size_t batch, const void *data)
{
    int64_t offset = rt_view_get_offset(starts, batch);
    return data ? (const char *)data + offset * nx_types[matrix->type].bytes : nullptr;
}

struct rt_gemm rt_dot_get_gemm(const struct rt_dot *dot, size_t batch, const void *a, const void *b,
                               void *result)
{
    struct rt_gemm gemm = dot->gemm;
    gemm.a.data = get_matrix_data(&gemm.a, &dot->operands[RT_DOT_A].batch, batch, a);
    gemm.b.data = get_matrix_data(&gemm.b, &dot->operands[RT_DOT_B].batch, batch, b);
    gemm.c.data = get_matrix_data(&gemm.c, &dot->result_batch, batch, result);
    return gemm;
}
