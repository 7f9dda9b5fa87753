/* Packs and unpacks the aliases and layouts of an instruction's operands. */
#include "format/annotations.h"

static void add_ints(struct nx_arena *arena, hlo_int_list *list, struct hlo_ints values)
{
    NX_PUSH(arena, list, (int64_t)values.count);
    for (size_t i = 0; i < values.count; i++)
        NX_PUSH(arena, list, values.items[i]);
}

static struct hlo_ints read_ints(struct hlo_ints *remaining)
{
    if (remaining->count == 0 || (uint64_t)remaining->items[0] >= remaining->count) {
        remaining->count = 0;
        return *remaining;
    }
    struct hlo_ints values = {remaining->items + 1, (size_t)remaining->items[0]};
    *remaining =
        (struct hlo_ints){values.items + values.count, remaining->count - values.count - 1};
    return values;
}

void hlo_add_output_alias(struct nx_arena *arena, hlo_int_list *list, struct hlo_alias alias)
{
    NX_PUSH(arena, list, alias.parameter);
    add_ints(arena, list, alias.output_index);
    add_ints(arena, list, alias.parameter_index);
}

bool hlo_read_next_output_alias(struct hlo_ints *remaining, struct hlo_alias *alias)
{
    if (remaining->count == 0)
        return false;
    *alias = (struct hlo_alias){.kind = HLO_MUST_ALIAS, .parameter = remaining->items[0]};
    *remaining = (struct hlo_ints){remaining->items + 1, remaining->count - 1};
    alias->output_index = read_ints(remaining);
    alias->parameter_index = read_ints(remaining);
    return true;
}

void hlo_add_layouts(struct nx_arena *arena, hlo_int_list *list, const struct hlo_shape *shape)
{
    int64_t buffer[HLO_MAX_RANK];
    if (shape->type != NX_TUPLE)
        add_ints(arena, list, hlo_get_minor_to_major(shape, buffer));
    for (size_t i = 0; i < shape->element_count; i++)
        hlo_add_layouts(arena, list, shape->elements[i]);
}

const struct hlo_shape *hlo_apply_next_layouts(struct nx_arena *arena,
                                               const struct hlo_shape *shape,
                                               struct hlo_ints *remaining)
{
    if (shape->type == NX_TUPLE) {
        const struct hlo_shape **elements =
            NX_NEW(arena, const struct hlo_shape *, shape->element_count);
        for (size_t i = 0; i < shape->element_count; i++)
            elements[i] = hlo_apply_next_layouts(arena, shape->elements[i], remaining);
        return hlo_make_tuple_shape(arena, elements, shape->element_count);
    }
    /* An operand may have been replaced by one of another rank. */
    struct hlo_ints layout = read_ints(remaining);
    if (layout.count != shape->rank || layout.count == 0)
        return shape;
    struct hlo_shape *copy = nx_copy_array(arena, shape, 1, sizeof *shape);
    copy->layout = layout.items;
    return copy;
}
