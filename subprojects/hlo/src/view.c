#include "hlo/view.h"

void hlo_init_view(struct hlo_view *view, int64_t offset)
{
    view->offset = offset;
    view->count = 0;
}

void hlo_view_add_axis(struct hlo_view *view, int64_t size, int64_t stride)
{
    if (size == 1)
        return;
    struct hlo_axis *next = &view->axes[view->count];
    if (view->count && next[-1].stride == size * stride) {
        next[-1] = (struct hlo_axis){next[-1].size * size, stride};
    } else {
        *next = (struct hlo_axis){size, stride};
        view->count++;
    }
}

void hlo_view_add_dimension(struct hlo_view *view, const struct hlo_split_view *split,
                            int64_t dimension)
{
    for (size_t i = split->starts[dimension]; i < split->starts[dimension + 1]; i++)
        hlo_view_add_axis(view, split->axes[i].size, split->axes[i].stride);
}

void hlo_get_view(const struct hlo_instruction *instruction, struct hlo_view *view)
{
    if (instruction->opcode != HLO_NXCC_VIEW) {
        hlo_init_view(view, 0);
        hlo_view_add_axis(view, (int64_t)hlo_count_elements(instruction->shape), 1);
        return;
    }
    struct hlo_ints numbers = hlo_get_ints(instruction, HLO_ATTR_VIEW);
    hlo_init_view(view, numbers.items[0]);
    for (size_t i = 1; i < numbers.count; i += 2)
        hlo_view_add_axis(view, numbers.items[i], numbers.items[i + 1]);
}

void hlo_set_view(struct nx_arena *arena, struct hlo_instruction *instruction,
                  const struct hlo_view *view)
{
    int64_t numbers[1 + 2 * HLO_MAX_AXES];
    size_t count = 0;
    numbers[count++] = view->offset;
    for (size_t i = 0; i < view->count; i++) {
        numbers[count++] = view->axes[i].size;
        numbers[count++] = view->axes[i].stride;
    }
    hlo_set_ints(arena, instruction, HLO_ATTR_VIEW, (struct hlo_ints){numbers, count});
}

bool hlo_view_split(const struct hlo_view *view, struct hlo_ints dims, struct hlo_split_view *out)
{
    struct hlo_axis remainder = {1, 0}; /* the part of the current axis not yet assigned */
    size_t next = 0, count = 0;
    for (size_t d = 0; d < dims.count; d++) {
        out->starts[d] = count;
        for (int64_t remaining_size = dims.items[d]; remaining_size > 1;) {
            if (remainder.size == 1)
                remainder = view->axes[next++];
            int64_t factor = remainder.size < remaining_size ? remainder.size : remaining_size;
            if (remainder.size % factor || remaining_size % factor)
                return false;
            remainder.size /= factor;
            remaining_size /= factor;
            out->axes[count++] = (struct hlo_axis){factor, remainder.stride * remainder.size};
        }
    }
    out->starts[dims.count] = count;
    return true;
}

bool hlo_view_invert(const struct hlo_view *view, struct hlo_view *out)
{
    int64_t result_strides[HLO_MAX_AXES], remaining_count = 1;
    for (size_t i = view->count; i-- > 0;) {
        result_strides[i] = remaining_count;
        remaining_count *= view->axes[i].size;
    }
    hlo_init_view(out, 0);
    while (remaining_count > 1) {
        size_t outermost = 0;
        while (outermost < view->count &&
               view->axes[outermost].size * view->axes[outermost].stride != remaining_count)
            outermost++;
        if (outermost == view->count)
            return false;
        hlo_view_add_axis(out, view->axes[outermost].size, result_strides[outermost]);
        remaining_count = view->axes[outermost].stride;
    }
    return view->offset == 0;
}

bool hlo_view_is_row_broadcast(const struct hlo_view *view, size_t row_count)
{
    if (row_count == 1)
        return view->offset == 0 && hlo_view_is_uniform(view);
    return view->offset == 0 && view->count == 2 && view->axes[0].size == (int64_t)row_count &&
           view->axes[0].stride == 1 && view->axes[1].stride == 0;
}

size_t hlo_get_row_reduce_width(const struct hlo_instruction *reduce)
{
    const struct hlo_shape *shape = reduce->operands[0]->shape;
    struct hlo_ints reduced = hlo_get_ints(reduce, HLO_ATTR_DIMENSIONS);
    size_t width = 1;
    for (size_t d = 0; d < shape->rank; d++) {
        if (hlo_ints_find(reduced, (int64_t)d) >= 0)
            width *= (size_t)shape->dims[d];
        else if (width > 1 && shape->dims[d] > 1)
            return 0;
    }
    return width;
}
