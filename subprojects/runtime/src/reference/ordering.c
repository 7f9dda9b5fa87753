#include "reference/ordering.h"

constexpr int INSERTION_SORT_LENGTH = 8;
constexpr int MIN_RADIX_SORT_LENGTH = 96;
constexpr int DIGIT_BITS = 8;
constexpr int BUCKET_COUNT = 1 << DIGIT_BITS;

/* `self->state` points to an XOR mask: all ones for descending order, or 0. */
#define KEY_LOOP(name, T, key) RT_LOOP(name, T, u64, 1, *(const u64 *)self->state ^ (key))

KEY_LOOP(compute_total_key_f32, f32, get_total_order_key_f32(a))
KEY_LOOP(compute_total_key_f64, f64, get_total_order_key_f64(a))
KEY_LOOP(compute_key_f32, f32, get_total_order_key_f32(a == 0 ? 0 : a))
KEY_LOOP(compute_key_f64, f64, get_total_order_key_f64(a == 0 ? 0 : a))
KEY_LOOP(compute_key_s32, u32, a ^ UINT32_C(1) << 31)
KEY_LOOP(compute_key_s64, u64, a ^ UINT64_C(1) << 63)
KEY_LOOP(compute_key_u32, u32, a)
KEY_LOOP(compute_key_u64, u64, a)

struct rt_elementwise rt_make_key_encoder(struct nx_arena *arena, enum nx_type type,
                                          bool total_order, bool descending)
{
    static const u64 masks[] = {0, UINT64_MAX};
    static rt_loop *const loops[NX_TYPE_COUNT][2] = {
        [NX_F32] = {compute_key_f32, compute_total_key_f32},
        [NX_F64] = {compute_key_f64, compute_total_key_f64},
        [NX_S32] = {compute_key_s32, compute_key_s32},
        [NX_S64] = {compute_key_s64, compute_key_s64},
        [NX_U32] = {compute_key_u32, compute_key_u32},
        [NX_U64] = {compute_key_u64, compute_key_u64},
    };
    enum nx_type work = rt_get_work_type(type);
    struct rt_pipeline steps = {
        .before = rt_make_converter_if_needed(arena, type, work),
        .loop = {loops[work][total_order], &masks[descending]},
        .arity = 1,
        .operand_bytes = nx_types[type].bytes,
        .result_bytes = sizeof(u64),
    };
    return rt_make_pipeline(arena, steps);
}

/* Compares the entries' keys if `less` is NULL. */
struct comparison {
    bool (*less)(void *context, size_t a, size_t b);
    void *context;
};

RT_INLINE bool is_less(struct comparison comparison, const struct rt_sort_entry *a,
                       const struct rt_sort_entry *b)
{
    return comparison.less ? comparison.less(comparison.context, a->index, b->index)
                           : a->key < b->key;
}

RT_INLINE void insertion_sort(struct comparison comparison, struct rt_sort_entry *entries,
                              size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct rt_sort_entry entry = entries[i];
        size_t j = i;
        for (; j > 0 && is_less(comparison, &entry, &entries[j - 1]); j--)
            entries[j] = entries[j - 1];
        entries[j] = entry;
    }
}

RT_INLINE void merge_runs(struct comparison comparison, struct rt_sort_entry *to,
                          const struct rt_sort_entry *from, size_t middle, size_t count)
{
    size_t left = 0;
    size_t right = middle;
    while (left < middle && right < count) {
        bool right_first = is_less(comparison, &from[right], &from[left]);
        *to++ = from[right_first ? right : left];
        right += right_first;
        left += !right_first;
    }
    memcpy(to, from + left, (middle - left) * sizeof *to);
    memcpy(to + middle - left, from + right, (count - right) * sizeof *to);
}

RT_INLINE void merge_sort(struct comparison comparison, struct rt_sort_entry *entries,
                          struct rt_sort_entry *scratch, size_t count)
{
    struct rt_sort_entry *from = entries;
    for (size_t start = 0; start < count; start += INSERTION_SORT_LENGTH)
        insertion_sort(comparison, entries + start, NX_MIN(count - start, INSERTION_SORT_LENGTH));
    for (size_t run = INSERTION_SORT_LENGTH; run < count; run *= 2) {
        struct rt_sort_entry *to = from == entries ? scratch : entries;
        for (size_t start = 0; start < count; start += 2 * run)
            merge_runs(comparison, to + start, from + start, NX_MIN(count - start, run),
                       NX_MIN(count - start, 2 * run));
        from = to;
    }
    if (from != entries)
        memcpy(entries, from, count * sizeof *entries);
}

static void distribute_by_digit(struct rt_sort_entry *to, const struct rt_sort_entry *from,
                                size_t count, unsigned shift)
{
    size_t next[BUCKET_COUNT] = {0};
    for (size_t i = 0; i < count; i++)
        next[(from[i].key >> shift) % BUCKET_COUNT]++;
    for (size_t digit = 0, total = 0; digit < BUCKET_COUNT; digit++) {
        total += next[digit];
        next[digit] = total - next[digit];
    }
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].key >> shift) % BUCKET_COUNT]++] = from[i];
}

/* LSD radix sort that skips the digits in which all keys are equal. */
static void radix_sort(struct rt_sort_entry *entries, struct rt_sort_entry *scratch, size_t count)
{
    u64 varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= entries[i].key ^ entries[0].key;
    struct rt_sort_entry *from = entries;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % BUCKET_COUNT == 0)
            continue;
        struct rt_sort_entry *to = from == entries ? scratch : entries;
        distribute_by_digit(to, from, count, shift);
        from = to;
    }
    if (from != entries)
        memcpy(entries, from, count * sizeof *entries);
}

void rt_sort_by_key(struct rt_sort_entry *entries, struct rt_sort_entry *scratch, size_t count)
{
    if (count < MIN_RADIX_SORT_LENGTH)
        merge_sort((struct comparison){0}, entries, scratch, count);
    else
        radix_sort(entries, scratch, count);
}

void rt_sort_by_comparator(struct rt_sort_entry *entries, struct rt_sort_entry *scratch,
                           size_t count, bool (*less)(void *context, size_t a, size_t b),
                           void *context)
{
    merge_sort((struct comparison){less, context}, entries, scratch, count);
}
