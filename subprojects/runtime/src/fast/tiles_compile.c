/* Compiles a fused computation to tile steps, one instruction at a time. */
#include "fast/tiles.h"

#include "base/number.h"
#include "fast/maps.h"
#include "hlo/build.h"
#include "hlo/rows.h"

/* f32 elements per register, chosen so that the few live registers of a loop fit in the L1
 * cache. */
constexpr int TILE_ELEMENTS = 1024;
constexpr int CHAIN_BLOCK = 128; /* a multiple of the chain block size of every instruction set */
constexpr int MAX_SHORT_WIDTH = 8;
constexpr int MAX_WIDTH = 1 << 20;
constexpr int FUNCTION_COST = 8;

struct value {
    bool is_defined;
    bool scalar; /* one element, broadcast over the tile */
    size_t step;
};

struct compiler {
    struct nx_arena *arena;
    struct rt_tiles *tiles;
    struct value *values; /* by instruction */
    bool *is_piece;       /* by instruction: a view that only concatenations read, from memory */
};

static bool *find_pieces(struct nx_arena *arena, const struct hlo_computation *computation)
{
    bool *is_piece = NX_NEW(arena, bool, computation->instructions.count);
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        is_piece[i] = hlo_is_view_or_reshape(instruction) && instruction != computation->root;
        for (size_t k = 0; k < instruction->operand_count; k++)
            is_piece[instruction->operands[k]->index] &= hlo_concatenates_long_rows(instruction);
    }
    return is_piece;
}

static size_t get_width(const struct compiler *c, const struct hlo_instruction *instruction)
{
    size_t size = hlo_is_array(instruction->shape) ? hlo_count_elements(instruction->shape) : 0;
    size_t width = size % c->tiles->rows ? 0 : size / c->tiles->rows;
    return width <= MAX_WIDTH ? width : 0;
}

static struct rt_tile_step make_step(const struct compiler *c, enum rt_tile_action action,
                                     const struct hlo_instruction *instruction)
{
    return (struct rt_tile_step){
        .action = action,
        .width = get_width(c, instruction),
        .element_size = nx_types[instruction->shape->type].bytes,
        .result = RT_TILE_NO_RESULT,
    };
}

static struct value add_step(struct compiler *c, const struct rt_tile_step *step, size_t cost)
{
    NX_PUSH(c->arena, &c->tiles->steps, *step);
    c->tiles->row_cost += cost * step->width;
    return (struct value){true, false, c->tiles->steps.count - 1};
}

static struct value add_unary(struct compiler *c, enum rt_tile_action action,
                              const struct hlo_instruction *instruction, struct value input)
{
    struct rt_tile_step step = make_step(c, action, instruction);
    step.inputs[step.input_count++] = input.step;
    return add_step(c, &step, 1);
}

/* Returns the longest period of at most `tile` elements with which `view` repeats for at least two
 * tiles, and sets `*span`. Returns 0 if there is none. */
static size_t find_period(const struct hlo_view *view, size_t tile, size_t *span)
{
    size_t found = 0;
    for (size_t i = view->count, inner = 1; i-- > 0 && inner <= tile;
         inner *= (size_t)view->axes[i].size) {
        if (view->count > 1 && view->axes[i].stride == 0 &&
            inner * (size_t)view->axes[i].size >= 2 * tile) {
            found = inner;
            *span = inner * (size_t)view->axes[i].size;
        }
    }
    return found;
}

/* `reader` is the parameter itself, or a view or reshape of it. */
static struct value read_operand(struct compiler *c, const struct hlo_instruction *reader,
                                 const struct hlo_instruction *parameter)
{
    struct hlo_view view;
    hlo_get_view(reader, &view);
    bool uniform = hlo_view_is_uniform(&view), direct = uniform || hlo_view_is_contiguous(&view);
    struct rt_tile_step step = make_step(c, direct ? RT_TILE_ALIAS : RT_TILE_GATHER, reader);
    step.operand = (size_t)hlo_get_int(parameter, HLO_ATTR_PARAMETER_NUMBER);
    if (direct) {
        step.offset = (size_t)view.offset * step.element_size;
    } else {
        step.view = rt_compact_view(c->arena, &view);
        step.period = find_period(&view, c->tiles->tile_rows * step.width, &step.span);
    }
    if (uniform)
        step.width = 0;
    struct value value = add_step(c, &step, 2);
    value.scalar = uniform;
    return value;
}

/* A parameter gets a step only when an instruction uses it directly. */
static struct value get_value(struct compiler *c, const struct hlo_instruction *instruction)
{
    struct value *value = &c->values[instruction->index];
    if (!value->is_defined && instruction->opcode == HLO_PARAMETER && get_width(c, instruction))
        *value = read_operand(c, instruction, instruction);
    return *value;
}

static struct value materialize_value(struct compiler *c, const struct hlo_instruction *instruction)
{
    struct value value = get_value(c, instruction);
    return value.is_defined && value.scalar ? add_unary(c, RT_TILE_FILL, instruction, value)
                                            : value;
}

static struct value compile_view(struct compiler *c, const struct hlo_instruction *instruction)
{
    const struct hlo_instruction *source = instruction->operands[0];
    if (source->opcode == HLO_PARAMETER)
        return read_operand(c, instruction, source);
    struct value value = get_value(c, source);
    if (instruction->opcode == HLO_RESHAPE || !value.is_defined)
        return value;
    struct hlo_view view;
    hlo_get_view(instruction, &view);
    if (get_width(c, source) != 1 || !hlo_view_is_row_broadcast(&view, c->tiles->rows))
        return (struct value){0};
    if (value.scalar || c->tiles->tile_rows == 1)
        return (struct value){true, true, value.step};
    return add_unary(c, RT_TILE_BROADCAST, instruction, value);
}

static bool can_be_scalar(const struct rt_tile_step *step, size_t operand, size_t operand_count)
{
    if (step->action != RT_TILE_MAP)
        return false;
    return operand_count == 2 ? step->options.scalars == 0 : operand > 0;
}

static struct value compile_elementwise(struct compiler *c,
                                        const struct hlo_instruction *instruction)
{
    struct rt_tile_step step = make_step(c, RT_TILE_MAP, instruction);
    enum rt_map_id map = rt_find_map(instruction, &step.options);
    step.map_id = map;
    step.map = c->tiles->vectors->maps[map];
    if (map == RT_MAP_NONE) {
        struct nx_error ignored_error;
        step.action = RT_TILE_REFERENCE;
        if (!rt_elementwise_prepare(c->arena, instruction, &step.reference, &ignored_error))
            return (struct value){0};
    }
    for (size_t k = 0; k < instruction->operand_count; k++) {
        const struct hlo_instruction *operand = instruction->operands[k];
        bool accepts_scalar = can_be_scalar(&step, k, instruction->operand_count);
        struct value input = accepts_scalar ? get_value(c, operand) : materialize_value(c, operand);
        if (!input.is_defined || get_width(c, operand) != step.width)
            return (struct value){0};
        if (input.scalar)
            step.options.scalars |= 1U << k;
        step.inputs[step.input_count++] = input.step;
    }
    bool cheap = map != RT_MAP_NONE && (map < RT_MAP_SQRT || map > RT_MAP_COS);
    return add_step(c, &step, cheap ? 1 : FUNCTION_COST);
}

static struct value compile_reduce(struct compiler *c, const struct hlo_instruction *reduce)
{
    enum rt_fold_id fold = rt_find_fold(reduce);
    if (fold == RT_FOLD_COUNT || reduce->operands[1]->opcode != HLO_PARAMETER)
        return (struct value){0};
    struct rt_tile_step step = make_step(c, RT_TILE_FOLD, reduce);
    step.fold = c->tiles->vectors->folds[fold];
    step.fold_width = hlo_get_row_reduce_width(reduce);
    step.operand = (size_t)hlo_get_int(reduce->operands[1], HLO_ATTR_PARAMETER_NUMBER);
    struct value input = materialize_value(c, reduce->operands[0]);
    if (!input.is_defined || step.width != 1 || step.fold_width == 0)
        return (struct value){0};
    step.inputs[step.input_count++] = input.step;
    return add_step(c, &step, step.fold_width);
}

/* Appends `operand` to the inputs of `step`. Returns false if it cannot be computed. */
[[nodiscard]] static bool add_input(struct compiler *c, struct rt_tile_step *step,
                                    const struct hlo_instruction *operand)
{
    if (step->input_count == RT_TILE_MAX_INPUTS || get_width(c, operand) == 0)
        return false;
    struct value input = materialize_value(c, operand);
    step->inputs[step->input_count++] = input.step;
    return input.is_defined;
}

static struct value compile_gather(struct compiler *c, const struct hlo_instruction *gather)
{
    const struct hlo_instruction *source = gather->operands[0];
    struct rt_tile_step step = make_step(c, RT_TILE_INDEX, gather);
    if (source->opcode != HLO_PARAMETER || hlo_count_elements(source->shape) == 0 ||
        hlo_count_movement_rows(gather) != c->tiles->rows ||
        !add_input(c, &step, gather->operands[1]))
        return (struct value){0};
    step.operand = (size_t)hlo_get_int(source, HLO_ATTR_PARAMETER_NUMBER);
    step.gather = rt_plan_gather(c->arena, gather);
    return add_step(c, &step, FUNCTION_COST);
}

/* Returns false unless `operand` is a parameter, or a view or reshape of one. */
[[nodiscard]] static bool read_piece(struct nx_arena *arena, const struct hlo_instruction *operand,
                                     struct rt_piece *piece)
{
    const struct hlo_instruction *source =
        hlo_is_view_or_reshape(operand) ? operand->operands[0] : operand;
    if (source->opcode != HLO_PARAMETER || piece->width == 0)
        return false;
    struct hlo_view view;
    hlo_get_view(operand, &view);
    piece->operand = (size_t)hlo_get_int(source, HLO_ATTR_PARAMETER_NUMBER);
    piece->view = rt_compact_view(arena, &view);
    return true;
}

static struct value compile_concatenate(struct compiler *c,
                                        const struct hlo_instruction *concatenate)
{
    bool reads_memory = hlo_concatenates_long_rows(concatenate);
    size_t rows = hlo_count_concatenated_rows(concatenate), width = 0;
    if (!reads_memory && rows != c->tiles->rows)
        return (struct value){0};
    struct rt_tile_step step = make_step(
        c, reads_memory ? RT_TILE_CONCATENATE_VIEWS : RT_TILE_CONCATENATE_ROWS, concatenate);
    struct rt_piece *pieces = NX_NEW(c->arena, struct rt_piece, concatenate->operand_count);
    for (size_t k = 0; k < concatenate->operand_count; width += pieces[k++].width) {
        const struct hlo_instruction *operand = concatenate->operands[k];
        pieces[k].start = width;
        pieces[k].width = hlo_count_elements(operand->shape) / rows;
        if (reads_memory ? !read_piece(c->arena, operand, &pieces[k])
                         : !add_input(c, &step, operand))
            return (struct value){0};
    }
    step.concatenation = (struct rt_concatenation){width, concatenate->operand_count, pieces};
    return add_step(c, &step, 2);
}

static struct value compile_instruction(struct compiler *c,
                                        const struct hlo_instruction *instruction)
{
    if (get_width(c, instruction) == 0)
        return (struct value){0};
    if (hlo_is_view_or_reshape(instruction))
        return compile_view(c, instruction);
    if (hlo_is_same_width_bitcast(instruction))
        return get_value(c, instruction->operands[0]);
    if (instruction->opcode == HLO_REDUCE)
        return compile_reduce(c, instruction);
    if (instruction->opcode == HLO_GATHER)
        return compile_gather(c, instruction);
    if (instruction->opcode == HLO_CONCATENATE)
        return compile_concatenate(c, instruction);
    if (hlo_has_trait(instruction, HLO_ELEMENTWISE))
        return compile_elementwise(c, instruction);
    return (struct value){0};
}

[[nodiscard]] static bool bind_result(struct compiler *c, const struct hlo_instruction *instruction,
                                      int result)
{
    struct value value = materialize_value(c, instruction);
    if (!value.is_defined)
        return false;
    const struct rt_tile_step *step = &c->tiles->steps.items[value.step];
    if (step->action == RT_TILE_ALIAS || step->action == RT_TILE_GATHER ||
        step->result != RT_TILE_NO_RESULT)
        value = add_unary(c, RT_TILE_COPY, instruction, value);
    c->tiles->steps.items[value.step].result = result;
    return true;
}

/* Returns the largest multiple of `period` that fits in a tile and, if possible, is a multiple of
 * the chain block size. */
static size_t round_tile_to_period(size_t period)
{
    size_t unit = period;
    while (unit % CHAIN_BLOCK && unit <= TILE_ELEMENTS * 3 / 4)
        unit *= 2;
    return unit * NX_MAX(TILE_ELEMENTS / unit, 1);
}

/* Selects the tile size for a loop without reductions. A tile within one contiguous run of each
 * view needs no gather, and a tile that is a multiple of the period needs only one. */
static size_t choose_tile_size(const struct compiler *c, const struct hlo_computation *computation)
{
    size_t min_run = 0, period = 0, span;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (c->is_piece[i])
            continue;
        struct hlo_view view;
        hlo_get_view(instruction, &view);
        period = NX_MAX(period, find_period(&view, TILE_ELEMENTS, &span));
        struct hlo_axis inner = view.count > 1 ? view.axes[view.count - 1] : (struct hlo_axis){0};
        if (inner.stride == 1 && inner.size >= TILE_ELEMENTS / 4 &&
            (!min_run || (size_t)inner.size < min_run))
            min_run = (size_t)inner.size;
    }
    if (period > 1 && (!min_run || min_run == period))
        return round_tile_to_period(period);
    while (min_run > 3 * TILE_ELEMENTS / 2 && min_run % 2 == 0)
        min_run /= 2;
    return min_run && min_run <= 2 * TILE_ELEMENTS ? min_run : TILE_ELEMENTS;
}

[[nodiscard]] static bool choose_rows(struct compiler *c, const struct hlo_computation *computation)
{
    struct rt_tiles *tiles = c->tiles;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (instruction->opcode == HLO_PARAMETER && !hlo_is_array(instruction->shape))
            return false;
        if (hlo_count_movement_rows(instruction))
            tiles->rows = hlo_count_movement_rows(instruction);
        else if (instruction->opcode == HLO_REDUCE ||
                 (tiles->rows == 0 && (hlo_has_trait(instruction, HLO_ELEMENTWISE) ||
                                       hlo_is_same_width_bitcast(instruction) ||
                                       instruction->opcode == HLO_CONCATENATE)))
            tiles->rows = hlo_count_elements(instruction->shape);
    }
    if (tiles->rows == 0)
        return false;
    size_t max_width = 1;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (instruction->opcode != HLO_PARAMETER && !c->is_piece[i])
            max_width = NX_MAX(max_width, get_width(c, instruction));
    }
    size_t preferred_rows =
        max_width <= 1 ? choose_tile_size(c, computation) : TILE_ELEMENTS / max_width;
    if (max_width > 1 && max_width <= MAX_SHORT_WIDTH)
        preferred_rows = nx_round_up(preferred_rows, CHAIN_BLOCK);
    tiles->tile_rows = NX_MIN(tiles->rows, NX_MAX(preferred_rows, 1));
    return true;
}

/* Selects the arrays to prefetch. A tile is read in its first steps and written in its last, so
 * memory bandwidth would be unused in between. */
static void find_streams(struct nx_arena *arena, struct rt_tiles *tiles)
{
    constexpr int UNCACHED_BYTES = 1 << 20;
    constexpr int MIN_PASSES = 3;
    size_t passes = 0;
    for (size_t i = 0; i < tiles->steps.count; i = NX_MAX(tiles->steps.items[i].chain_end, i + 1))
        passes += tiles->steps.items[i].action != RT_TILE_ALIAS;
    for (size_t i = 0; passes >= MIN_PASSES && i < tiles->steps.count; i++) {
        const struct rt_tile_step *step = &tiles->steps.items[i];
        bool in_memory = step->action == RT_TILE_ALIAS || step->result != RT_TILE_NO_RESULT;
        size_t row_bytes = step->width * step->element_size;
        size_t pass_bytes = nx_divide_up(tiles->tile_rows * row_bytes, passes);
        if (in_memory && tiles->rows * row_bytes >= UNCACHED_BYTES)
            NX_PUSH(arena, &tiles->streams,
                    (struct rt_tile_stream){step, nx_round_up(pass_bytes, RT_CACHE_LINE)});
    }
}

/* Returns true for a view of a parameter that is read once for many or all tiles. */
static bool repeats_operand(const struct compiler *c, const struct hlo_instruction *instruction)
{
    if (instruction->opcode != HLO_NXCC_VIEW || instruction->operands[0]->opcode != HLO_PARAMETER)
        return false;
    struct hlo_view view;
    hlo_get_view(instruction, &view);
    size_t tile = c->tiles->tile_rows * get_width(c, instruction);
    return tile > 0 && (hlo_view_is_uniform(&view) || find_period(&view, tile, &(size_t){0}) > 0);
}

/* If `root` is `xor(sum, or(shift, shift))`, and both shifts are of the second operand of `sum`,
 * returns `sum`. Otherwise returns NULL. */
static const struct hlo_instruction *match_threefry_round(const struct hlo_instruction *root)
{
    if (root->opcode != HLO_XOR || root->operands[0]->opcode != HLO_ADD ||
        root->operands[1]->opcode != HLO_OR)
        return nullptr;
    for (size_t k = 0; k < 2; k++) {
        const struct hlo_instruction *shift = root->operands[1]->operands[k];
        if (shift->opcode != (k ? HLO_SHIFT_RIGHT_LOGICAL : HLO_SHIFT_LEFT) ||
            shift->operands[0] != root->operands[0]->operands[1] ||
            shift->operands[1]->opcode != HLO_NXCC_VIEW ||
            shift->operands[1]->operands[0]->opcode != HLO_PARAMETER)
            return nullptr;
    }
    return root->operands[0];
}

/* Compiles `instruction`, after any of its operands that are not yet compiled. */
[[nodiscard]] static bool compile_with_operands(struct compiler *c,
                                                const struct hlo_instruction *instruction)
{
    struct value *value = &c->values[instruction->index];
    if (value->is_defined || instruction->opcode == HLO_PARAMETER ||
        c->is_piece[instruction->index])
        return true;
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (!compile_with_operands(c, instruction->operands[k]))
            return false;
    *value = compile_instruction(c, instruction);
    return value->is_defined;
}

/* Returns true if `instruction` becomes a step that reads memory and cannot join a chain. */
static bool is_indirect_read(const struct compiler *c, const struct hlo_instruction *instruction)
{
    return !c->is_piece[instruction->index] && !c->values[instruction->index].is_defined &&
           (hlo_concatenates_long_rows(instruction) ||
            (instruction->opcode == HLO_NXCC_VIEW &&
             instruction->operands[0]->opcode == HLO_PARAMETER));
}

/* Compiles the next few reads from instruction `first` on, such as the neighbors in a stencil. */
[[nodiscard]] static bool compile_reads(struct compiler *c,
                                        const struct hlo_computation *computation, size_t first)
{
    constexpr int MAX_READS = 4;
    constexpr int MAX_DISTANCE = 24;
    size_t end = NX_MIN(first + MAX_DISTANCE, computation->instructions.count);
    for (size_t i = first, read_count = 0; i < end && read_count < MAX_READS; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (!is_indirect_read(c, instruction))
            continue;
        if (!compile_with_operands(c, instruction))
            return false;
        read_count++;
    }
    return true;
}

/* Compiles in program order, with three exceptions that produce longer chains: repeating views come
 * first, before any register can be reused, other reads are grouped, and the steps of a Threefry
 * round stay adjacent. */
[[nodiscard]] static bool compile_instructions(struct compiler *c,
                                               const struct hlo_computation *computation)
{
    size_t count = computation->instructions.count;
    const struct hlo_instruction **rounds = NX_NEW(c->arena, const struct hlo_instruction *, count);
    for (size_t i = 0; i < count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (!c->is_piece[i] && repeats_operand(c, instruction))
            c->values[i] = compile_view(c, instruction);
        if (match_threefry_round(instruction))
            rounds[match_threefry_round(instruction)->index] = instruction;
    }
    for (size_t i = 0; i < count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (is_indirect_read(c, instruction) && !compile_reads(c, computation, i))
            return false;
        bool is_root_tuple = instruction == computation->root && instruction->opcode == HLO_TUPLE;
        if (!is_root_tuple && !compile_with_operands(c, rounds[i] ? rounds[i] : instruction))
            return false;
    }
    return true;
}

static void finalize_program(struct nx_arena *arena, struct rt_tiles *tiles)
{
    rt_tiles_assign_registers(arena, tiles);
    rt_tiles_find_chains(arena, tiles);
    find_streams(arena, tiles);
}

const struct rt_tiles *rt_tiles_compile(struct nx_arena *arena,
                                        const struct hlo_computation *computation, bool with_tables)
{
    struct compiler c = {arena, NX_NEW(arena, struct rt_tiles, 1),
                         NX_NEW(arena, struct value, computation->instructions.count),
                         find_pieces(arena, computation)};
    c.tiles->vectors = rt_get_vector_kernels();
    if (!choose_rows(&c, computation))
        return nullptr;
    const struct hlo_instruction *root = computation->root;
    bool is_tuple = root->opcode == HLO_TUPLE;
    if (!compile_instructions(&c, computation))
        return nullptr;
    for (size_t k = 0; k < (is_tuple ? root->operand_count : 1); k++)
        if (!bind_result(&c, is_tuple ? root->operands[k] : root, (int)k))
            return nullptr;
    if (with_tables)
        rt_tiles_find_tables(arena, c.tiles, computation->parameters.count);
    for (size_t i = 0; i < c.tiles->tables.count; i++)
        finalize_program(arena, c.tiles->tables.items[i]);
    finalize_program(arena, c.tiles);
    return c.tiles;
}
