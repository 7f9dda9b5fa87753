/* Finds the mask of an attention and its unmasked columns. The mask is read at run time, so the
 * same code handles causal and padding masks. */
#include "fast/attention_mask.h"

#include "base/number.h"

#include <string.h>

/* Returns the user of `value` if it has exactly one use in `computation`, or else NULL. */
static const struct hlo_instruction *find_single_user(const struct hlo_computation *computation,
                                                      const struct hlo_instruction *value)
{
    const struct hlo_instruction *found = nullptr;
    for (size_t i = value->index + 1; i < computation->instructions.count; i++) {
        const struct hlo_instruction *user = computation->instructions.items[i];
        for (size_t k = 0; k < user->operand_count; k++) {
            if (user->operands[k] == value && found)
                return nullptr;
            found = user->operands[k] == value ? user : found;
        }
    }
    return found;
}

/* Returns the parameter for `scores` if it is an operand of `loop` exactly once, or else NULL. */
static const struct hlo_instruction *find_parameter(const struct hlo_instruction *loop,
                                                    const struct hlo_instruction *scores)
{
    const struct hlo_instruction *found = nullptr;
    for (size_t k = 0; k < loop->operand_count; k++) {
        if (loop->operands[k] == scores && found)
            return nullptr;
        found = loop->operands[k] == scores ? loop->callees[0]->parameters.items[k] : found;
    }
    return found;
}

static struct rt_mask make_mask(struct nx_arena *arena, const struct hlo_instruction *predicate,
                                bool discards, size_t columns)
{
    struct hlo_view view;
    hlo_get_view(predicate, &view);
    const struct hlo_instruction *source =
        hlo_is_view_or_reshape(predicate) ? predicate->operands[0] : predicate;
    if (source->opcode != HLO_PARAMETER || view.count == 0 ||
        view.axes[view.count - 1].stride != 1 || (size_t)view.axes[view.count - 1].size % columns)
        return (struct rt_mask){0};
    return (struct rt_mask){true, (size_t)hlo_get_int(source, HLO_ATTR_PARAMETER_NUMBER),
                            rt_compact_view(arena, &view), discards};
}

struct rt_mask rt_mask_find(struct nx_arena *arena, const struct hlo_instruction *loop,
                            const struct hlo_instruction *scores, size_t columns)
{
    constexpr int MAX_STEPS = 16;
    const struct hlo_computation *body = loop->callees[0];
    const struct hlo_instruction *value = find_parameter(loop, scores);
    for (size_t step = 0; step < MAX_STEPS && value && value != body->root; step++) {
        const struct hlo_instruction *user = find_single_user(body, value);
        if (!user || !(hlo_has_trait(user, HLO_ELEMENTWISE) || user->opcode == HLO_RESHAPE) ||
            hlo_count_elements(user->shape) != hlo_count_elements(scores->shape))
            break;
        if (user->opcode == HLO_SELECT && user->operands[0] != value &&
            hlo_count_elements(user->operands[0]->shape) == hlo_count_elements(scores->shape))
            return make_mask(arena, user->operands[0], user->operands[2] == value, columns);
        value = user;
    }
    return (struct rt_mask){0};
}

/* Returns the length of `row` without its trailing `filler` bytes, but at least `min_length`. */
static size_t get_trimmed_length(const uint8_t *row, size_t length, size_t min_length,
                                 uint8_t filler)
{
    uint64_t words[4], fillers = filler * UINT64_C(0x0101010101010101);
    for (; length >= min_length + sizeof words; length -= sizeof words) {
        memcpy(words, row + length - sizeof words, sizeof words);
        if ((words[0] ^ fillers) | (words[1] ^ fillers) | (words[2] ^ fillers) |
            (words[3] ^ fillers))
            break;
    }
    while (length > min_length && row[length - 1] == filler)
        length--;
    return length;
}

size_t rt_count_unmasked_columns(const struct rt_mask *mask, const uint8_t *data, size_t first_row,
                                 size_t rows, size_t columns)
{
    size_t prefix_length = 1;
    for (size_t row = first_row + rows; prefix_length < columns && row-- > first_row;)
        prefix_length = get_trimmed_length(data + rt_view_get_offset(&mask->view, row * columns),
                                           columns, prefix_length, mask->discards);
    return prefix_length;
}

size_t rt_count_nonzero_columns(const void *matrix, size_t rows, size_t columns,
                                size_t element_bytes)
{
    size_t prefix_length = 1, length = columns * element_bytes;
    for (size_t row = rows; prefix_length < length && row-- > 0;)
        prefix_length =
            get_trimmed_length((const uint8_t *)matrix + row * length, length, prefix_length, 0);
    return nx_divide_up(prefix_length, element_bytes);
}
