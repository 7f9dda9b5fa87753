/* With a specialized reducer (`fold`), totals use its wide type and are rounded once at the end.
 * Otherwise they have the input types, and the vectorized combiner updates many lanes per call.
 *
 * Sequential floating-point summation accumulates rounding error, and eventually stagnates. So
 * partial totals form a tree: each level accumulates FAN_IN values, and is then flushed into the
 * next level. Element order is preserved, so the combiner need only be associative. */
#include "reference/accumulator.h"

#include "hlo/build.h"
#include "reference/copy.h"

/* Extra lanes after the first RT_LANES, in which a long run is reduced in segments. */
constexpr int EXTRA_LANES = 128;
constexpr int MIN_SEGMENTED_LENGTH = 16;
constexpr int MAX_SEGMENT_LENGTH = 7;
/* The maximum reduction length that needs no partial totals, and the values combined per level. */
constexpr int MAX_SEQUENTIAL_LENGTH = 32;
constexpr int FAN_IN = 4;
constexpr int FIRST_PARTIAL_LANE = RT_LANES + EXTRA_LANES;

struct rt_combiner_array {
    size_t element_bytes, total_bytes;
    size_t totals, gathered; /* scratch offsets; scratch starts with the combiner's arguments */
};

static void prepare_fold(struct nx_arena *arena, enum nx_type type, struct rt_combiner *combiner)
{
    enum nx_type work = rt_get_work_type(type);
    enum nx_type total = combiner->fold->total_type;
    combiner->widen = rt_make_converter_if_needed(arena, type, work);
    combiner->to_total = rt_make_converter(arena, type, total);
    combiner->from_total = rt_make_converter(arena, total, type);
    combiner->cost = 1;
}

static size_t count_levels(const struct hlo_instruction *instruction, size_t max_length)
{
    bool is_inexact = false;
    for (size_t i = 0; i < instruction->operand_count; i++) {
        enum nx_type type = instruction->operands[i]->shape->type;
        is_inexact |= !nx_is_integer(type) && type != NX_PRED;
    }
    size_t levels = 0;
    for (size_t remaining = is_inexact && max_length > MAX_SEQUENTIAL_LENGTH ? max_length : 0;
         remaining > 1; remaining /= FAN_IN)
        levels++;
    return levels;
}

bool rt_combiner_prepare(struct rt_setup *setup, const struct hlo_instruction *instruction,
                         size_t max_length, struct rt_combiner *combiner, size_t *scratch_bytes)
{
    enum nx_type first_type = instruction->operands[0]->shape->type;
    enum hlo_opcode opcode;
    size_t bytes = 0;
    combiner->arity = instruction->operand_count / 2;
    rt_reserve_scratch(&bytes, 2 * combiner->arity, sizeof(void *));
    if (hlo_is_binary_combiner(instruction->callees[0], &opcode))
        combiner->fold = rt_find_reducer(opcode, rt_get_work_type(first_type));
    if (combiner->fold) {
        prepare_fold(setup->arena, first_type, combiner);
    } else {
        combiner->vectorized = rt_vectorize_computation(setup, instruction->callees[0]);
        if (!combiner->vectorized)
            return false;
        combiner->vectorized_scratch =
            rt_reserve_scratch(&bytes, 1, rt_vectorized_get_scratch_bytes(combiner->vectorized));
        combiner->cost = rt_vectorized_get_cost(combiner->vectorized) + combiner->arity;
        combiner->levels = count_levels(instruction, max_length);
        combiner->counts_offset = rt_reserve_scratch(&bytes, combiner->levels, RT_LANES);
    }
    combiner->arrays = NX_NEW(setup->arena, struct rt_combiner_array, combiner->arity);
    for (size_t i = 0; i < combiner->arity; i++) {
        struct rt_combiner_array *array = &combiner->arrays[i];
        array->element_bytes = rt_get_element_bytes(instruction->operands[i]->shape);
        array->total_bytes =
            combiner->fold ? nx_types[combiner->fold->total_type].bytes : array->element_bytes;
        array->totals = rt_reserve_scratch(&bytes, FIRST_PARTIAL_LANE + combiner->levels * RT_LANES,
                                           array->total_bytes);
        array->gathered = rt_reserve_scratch(&bytes, RT_LANES, array->element_bytes);
    }
    combiner->scratch = rt_reserve_thread_scratch(
        scratch_bytes, rt_combiner_get_thread_count(combiner, setup->threads), bytes);
    return true;
}

unsigned rt_combiner_get_thread_count(const struct rt_combiner *combiner, unsigned available)
{
    return combiner->fold ? available
                          : rt_vectorized_get_thread_count(combiner->vectorized, available);
}

static void *get_totals(const struct rt_accumulator *self, size_t i, size_t lane)
{
    const struct rt_combiner_array *array = &self->combiner->arrays[i];
    return self->scratch + array->totals + lane * array->total_bytes;
}

static const void *get_input(const struct rt_accumulator *self, size_t i, ptrdiff_t offset)
{
    return rt_get_element(self->call->operands[i], offset, self->combiner->arrays[i].element_bytes);
}

/* Returns `run` of input `i` as a contiguous array. `run.count` is at most RT_LANES. */
static const void *get_dense_input(const struct rt_accumulator *self, size_t i,
                                   struct rt_strided_range run)
{
    const struct rt_combiner_array *array = &self->combiner->arrays[i];
    const void *first = get_input(self, i, run.offset);
    if (run.stride == 1 || run.count == 1)
        return first;
    void *gathered = self->scratch + array->gathered;
    rt_copy_line(gathered, 1, first, run.stride, run.count, array->element_bytes);
    return gathered;
}

/* Returns up to `max_count` elements of `run`, starting at index `start`. */
static struct rt_strided_range slice_run(struct rt_strided_range run, size_t start,
                                         size_t max_count)
{
    return (struct rt_strided_range){NX_MIN(run.count - start, max_count),
                                     run.offset + (ptrdiff_t)start * run.stride, run.stride};
}

/* Returns `run` of input 0, contiguous and in the work type. `run.count` is at most RT_BLOCK_SIZE.
 */
static const void *widen_input(const struct rt_accumulator *self, struct rt_strided_range run,
                               struct rt_block_buffer *block)
{
    const void *dense = get_dense_input(self, 0, run);
    if (!self->combiner->widen.run)
        return dense;
    rt_convert_elements(&self->combiner->widen, run.count, block, dense);
    return block;
}

/* Returns the array of right-hand operand pointers that combine_lanes() reads. */
static const void **get_rhs_arguments(const struct rt_accumulator *self)
{
    return (const void **)self->scratch + self->combiner->arity;
}

static void combine_lanes(const struct rt_accumulator *self, size_t first_lane, size_t count)
{
    const struct rt_combiner *combiner = self->combiner;
    void **arguments = (void **)self->scratch;
    for (size_t i = 0; i < combiner->arity; i++)
        arguments[i] = get_totals(self, i, first_lane);
    rt_vectorized_run(combiner->vectorized, count, arguments, (const void *const *)arguments,
                      self->scratch + combiner->vectorized_scratch, self->call);
}

/* Returns the storage index of `lane` at `level`. Level 0 is the lowest; the level above the
 * highest holds the totals. */
static size_t get_lane_index(const struct rt_accumulator *self, size_t level, size_t lane)
{
    return level == self->combiner->levels ? lane : FIRST_PARTIAL_LANE + level * RT_LANES + lane;
}

/* Returns the number of values accumulated in each lane of `level`. */
static uint8_t *get_value_counts(const struct rt_accumulator *self, size_t level)
{
    return (uint8_t *)self->scratch + self->combiner->counts_offset + level * RT_LANES;
}

/* Returns the length of the prefix of `counts` whose entries equal counts[0]. */
static size_t count_equal_prefix(const uint8_t *counts, size_t count)
{
    if (memcmp(counts, counts + 1, count - 1) == 0)
        return count;
    size_t equal_count = 1;
    while (counts[equal_count] == counts[0])
        equal_count++;
    return equal_count;
}

/* Accumulates `count` lanes starting at `from` into those starting at `to`, or copies them if
 * `empty`. If `from` is FROM_ARGUMENTS, the values come from get_rhs_arguments(). */
#define FROM_ARGUMENTS SIZE_MAX

static void accumulate_lanes(const struct rt_accumulator *self, size_t to, size_t from,
                             size_t count, bool empty)
{
    const struct rt_combiner *combiner = self->combiner;
    for (size_t i = 0; from != FROM_ARGUMENTS && i < combiner->arity; i++)
        get_rhs_arguments(self)[i] = get_totals(self, i, from);
    if (!empty)
        combine_lanes(self, to, count);
    for (size_t i = 0; i < combiner->arity; i++) {
        size_t bytes = count * combiner->arrays[i].element_bytes;
        if (empty)
            memcpy(get_totals(self, i, to), get_rhs_arguments(self)[i], bytes);
        get_rhs_arguments(self)[i] = (const char *)get_rhs_arguments(self)[i] + bytes;
    }
}

static void flush_lanes(const struct rt_accumulator *self, size_t level, size_t first, size_t count,
                        unsigned min_count);

/* Accumulates one value into each of `count` lanes of `level`, and flushes the full lanes. */
static void accumulate_level(const struct rt_accumulator *self, size_t level, size_t first,
                             size_t count, size_t from)
{
    if (level == self->combiner->levels) {
        accumulate_lanes(self, first, from, count, false);
        return;
    }
    uint8_t *counts = get_value_counts(self, level) + first;
    for (size_t start = 0, equal_count; start < count; start += equal_count) {
        equal_count = count_equal_prefix(counts + start, count - start);
        accumulate_lanes(self, get_lane_index(self, level, first + start),
                         from == FROM_ARGUMENTS ? from : from + start, equal_count,
                         counts[start] == 0);
        memset(counts + start, counts[start] + 1, equal_count);
    }
    flush_lanes(self, level, first, count, FAN_IN);
}

/* Flushes the lanes that hold at least `min_count` values into the next level. */
static void flush_lanes(const struct rt_accumulator *self, size_t level, size_t first, size_t count,
                        unsigned min_count)
{
    uint8_t *counts = get_value_counts(self, level);
    for (size_t lane = first, equal_count; lane < first + count; lane += equal_count) {
        equal_count = count_equal_prefix(counts + lane, first + count - lane);
        if (counts[lane] < min_count)
            continue;
        memset(counts + lane, 0, equal_count);
        accumulate_level(self, level + 1, lane, equal_count, get_lane_index(self, level, lane));
    }
}

void rt_accumulator_start(const struct rt_accumulator *self, size_t count)
{
    const struct rt_combiner *combiner = self->combiner;
    for (size_t i = 0; i < combiner->arity; i++) {
        const void *initial = self->call->operands[combiner->arity + i];
        c128 converted;
        if (combiner->fold) {
            rt_convert_elements(&combiner->to_total, 1, &converted, initial);
            initial = &converted;
        }
        rt_copy_line(get_totals(self, i, 0), 1, initial, 0, count, combiner->arrays[i].total_bytes);
    }
    for (size_t level = 0; level < combiner->levels; level++)
        memset(get_value_counts(self, level), 0, count);
}

static void accumulate_row(const struct rt_accumulator *self, size_t first_lane,
                           struct rt_strided_range row)
{
    const struct rt_combiner *combiner = self->combiner;
    if (!combiner->fold) {
        for (size_t i = 0; i < combiner->arity; i++)
            get_rhs_arguments(self)[i] = get_dense_input(self, i, row);
        if (first_lane == RT_LANES)
            combine_lanes(self, first_lane, row.count);
        else
            accumulate_level(self, 0, first_lane, row.count, FROM_ARGUMENTS);
        return;
    }
    for (size_t start = 0; start < row.count; start += RT_BLOCK_SIZE) {
        struct rt_strided_range part = slice_run(row, start, RT_BLOCK_SIZE);
        struct rt_block_buffer block;
        combiner->fold->reduce_columns(get_totals(self, 0, first_lane + start), part.count,
                                       widen_input(self, part, &block), 1, 1, 0);
    }
}

void rt_accumulate_rows(const struct rt_accumulator *self, size_t first_lane,
                        struct rt_strided_range input, size_t rows, ptrdiff_t row_stride)
{
    const struct rt_combiner *combiner = self->combiner;
    if (combiner->fold && !combiner->widen.run) {
        combiner->fold->reduce_columns(get_totals(self, 0, first_lane), input.count,
                                       get_input(self, 0, input.offset), input.stride, rows,
                                       row_stride);
        return;
    }
    for (size_t row = 0; row < rows; row++, input.offset += row_stride)
        accumulate_row(self, first_lane, input);
}

static void reduce_run(const struct rt_accumulator *self, size_t lane, struct rt_strided_range run)
{
    size_t step = self->combiner->widen.run ? RT_BLOCK_SIZE : run.count;
    for (size_t start = 0; start < run.count; start += step) {
        struct rt_strided_range part = slice_run(run, start, step);
        struct rt_block_buffer block;
        self->combiner->fold->reduce_row(get_totals(self, 0, lane), part.count,
                                         widen_input(self, part, &block));
    }
}

/* Reduces `segments` extra lanes pairwise to one value, and accumulates it into `lane`. */
static void merge_segments(const struct rt_accumulator *self, size_t lane, size_t segments)
{
    const struct rt_combiner *combiner = self->combiner;
    for (size_t pairs = segments / 2; pairs > 0; pairs /= 2) {
        for (size_t i = 0; i < combiner->arity; i++) {
            size_t size = combiner->arrays[i].element_bytes;
            char *extra = get_totals(self, i, RT_LANES);
            char *odd = self->scratch + combiner->arrays[i].gathered;
            char *even = odd + pairs * size;
            rt_copy_line(odd, 1, extra + size, 2, pairs, size);
            rt_copy_line(even, 1, extra, 2, pairs, size);
            memcpy(extra, even, pairs * size);
            get_rhs_arguments(self)[i] = odd;
        }
        combine_lanes(self, RT_LANES, pairs);
    }
    accumulate_level(self, 0, lane, 1, RT_LANES);
}

void rt_accumulate_range(const struct rt_accumulator *self, size_t lane, size_t count,
                         ptrdiff_t offset)
{
    const struct rt_combiner *combiner = self->combiner;
    if (combiner->fold) {
        reduce_run(self, lane, (struct rt_strided_range){count, offset, 1});
        return;
    }
    while (count >= MIN_SEGMENTED_LENGTH) {
        size_t segments = EXTRA_LANES;
        while (segments > count)
            segments /= 2;
        /* An odd `length` avoids cache set conflicts between the segments. */
        size_t length = (count / segments - 1) | 1;
        if (combiner->levels)
            length = NX_MIN(length, MAX_SEGMENT_LENGTH);
        for (size_t i = 0; i < combiner->arity; i++)
            rt_copy_line(get_totals(self, i, RT_LANES), 1, get_input(self, i, offset),
                         (ptrdiff_t)length, segments, combiner->arrays[i].element_bytes);
        rt_accumulate_rows(self, RT_LANES,
                           (struct rt_strided_range){segments, offset + 1, (ptrdiff_t)length},
                           length - 1, 1);
        merge_segments(self, lane, segments);
        count -= segments * length;
        offset += (ptrdiff_t)(segments * length);
    }
    rt_accumulate_rows(self, lane, (struct rt_strided_range){1, offset, 1}, count, 1);
}

static void write_lanes(const struct rt_accumulator *self, size_t first_lane,
                        struct rt_strided_range output)
{
    const struct rt_combiner *combiner = self->combiner;
    for (size_t i = 0; i < combiner->arity; i++) {
        const struct rt_combiner_array *array = &combiner->arrays[i];
        void *to = rt_get_element(self->call->results[i], output.offset, array->element_bytes);
        void *from = get_totals(self, i, first_lane);
        if (combiner->fold) {
            void *rounded = output.stride == 1 ? to : self->scratch + array->gathered;
            rt_convert_elements(&combiner->from_total, output.count, rounded, from);
            from = rounded;
        }
        if (from != to)
            rt_copy_line(to, output.stride, from, 1, output.count, array->element_bytes);
    }
}

void rt_accumulator_finish(const struct rt_accumulator *self, struct rt_strided_range output)
{
    for (size_t level = 0; level < self->combiner->levels; level++)
        flush_lanes(self, level, 0, output.count, 1);
    write_lanes(self, 0, output);
}

void rt_accumulate_scan(const struct rt_accumulator *self, struct rt_strided_range line)
{
    const struct rt_combiner *combiner = self->combiner;
    for (size_t start = 0; start < line.count; start += RT_BLOCK_SIZE) {
        struct rt_strided_range part = slice_run(line, start, RT_BLOCK_SIZE);
        struct rt_block_buffer block;
        combiner->fold->scan_row(get_totals(self, 0, 0), part.count,
                                 widen_input(self, part, &block));
        memcpy(get_totals(self, 0, 0), get_totals(self, 0, part.count),
               combiner->arrays[0].total_bytes);
        write_lanes(self, 1, part);
    }
}

void rt_copy_to_results(const struct rt_accumulator *self, struct rt_strided_range run)
{
    for (size_t i = 0; i < self->combiner->arity; i++) {
        size_t size = self->combiner->arrays[i].element_bytes;
        rt_copy_line(rt_get_element(self->call->results[i], run.offset, size), run.stride,
                     get_input(self, i, run.offset), run.stride, run.count, size);
    }
}

void rt_combine_results(const struct rt_accumulator *self, struct rt_strided_range run,
                        const ptrdiff_t *left, ptrdiff_t right)
{
    const struct rt_combiner *combiner = self->combiner;
    for (size_t start = 0; start < run.count; start += RT_LANES) {
        struct rt_strided_range part = slice_run(run, start, RT_LANES);
        if (!left)
            rt_accumulator_start(self, part.count);
        for (size_t i = 0; i < combiner->arity; i++) {
            size_t size = combiner->arrays[i].element_bytes;
            const void *current = rt_get_element(self->call->results[i], part.offset, size);
            void *gathered = self->scratch + combiner->arrays[i].gathered;
            if (left)
                rt_copy_line(get_totals(self, i, 0), 1, rt_get_element(current, *left, size),
                             part.stride, part.count, size);
            rt_copy_line(gathered, 1, rt_get_element(current, right, size), part.stride, part.count,
                         size);
            get_rhs_arguments(self)[i] = gathered;
        }
        combine_lanes(self, 0, part.count);
        write_lanes(self, 0, part);
    }
}
