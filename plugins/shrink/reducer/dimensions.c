/* Finds small dimension sizes at which the module still fails. Most failures depend on no size or
 * on nearly all, so it first reduces all classes at once, then spends one attempt on each class
 * that cannot be halved. */
#include "axes.h"
#include "base/number.h"
#include "search.h"

#include <stdlib.h>

constexpr int MAX_CONSECUTIVE_REJECTIONS = 5; /* later classes are smaller, and matter less */

struct dimensions {
    struct search *search;
    struct axes axes;
    int64_t *sizes;               /* by representative */
    NX_LIST(size_t) free_classes; /* the classes that can shrink, largest first */
    /* The current candidate: `count` classes from `first`, halved `halvings` times. */
    size_t first, count;
    unsigned halvings;
};

static int64_t get_halved_size(const struct dimensions *d, size_t class, unsigned halvings)
{
    return NX_MAX(((d->sizes[class] - 1) >> halvings) + 1, d->axes.classes[class].min_size);
}

static bool halve_sizes(const struct dimensions *d, int64_t *sizes)
{
    bool changed = false;
    for (size_t i = d->first; i < d->first + d->count; i++) {
        size_t class = d->free_classes.items[i];
        int64_t size = get_halved_size(d, class, d->halvings);
        changed |= size != sizes[class];
        sizes[class] = size;
    }
    return changed;
}

static struct hlo_module *make_resized(struct nx_arena *arena, void *context, size_t)
{
    const struct dimensions *d = context;
    int64_t *sizes = nx_copy_array(arena, d->sizes, d->axes.count, sizeof *sizes);
    return halve_sizes(d, sizes) ? axes_resize(arena, &d->axes, sizes) : nullptr;
}

static bool try_halving(struct dimensions *d, unsigned halvings)
{
    d->halvings = halvings;
    return search_find_first_failing(d->search, 1, make_resized, d) == 0 &&
           halve_sizes(d, d->sizes);
}

static unsigned count_remaining_halvings(const struct dimensions *d)
{
    unsigned max_halvings = 0;
    for (size_t i = d->first; i < d->first + d->count; i++)
        while (get_halved_size(d, d->free_classes.items[i], max_halvings) >
               d->axes.classes[d->free_classes.items[i]].min_size)
            max_halvings++;
    return max_halvings;
}

/* Returns false if the classes cannot be halved even once. */
static bool shrink_classes(struct dimensions *d, size_t first, size_t count)
{
    d->first = first;
    d->count = count;
    if (count_remaining_halvings(d) == 0)
        return true;
    if (!try_halving(d, 1))
        return false;
    unsigned upper_bound = count_remaining_halvings(d);
    if (try_halving(d, upper_bound))
        return true;
    while (upper_bound > 1) {
        unsigned midpoint = upper_bound / 2;
        upper_bound = try_halving(d, midpoint) ? upper_bound - midpoint : midpoint;
    }
    return true;
}

static int compare_sizes_descending(const void *left, const void *right, void *context)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const int64_t *sizes = context;
    return sizes[a] != sizes[b] ? (sizes[a] < sizes[b]) - (sizes[a] > sizes[b]) : (a > b) - (a < b);
}

static void shrink_free_classes(struct dimensions *d)
{
    qsort_r(d->free_classes.items, d->free_classes.count, sizeof(size_t), compare_sizes_descending,
            d->sizes);
    d->count = d->free_classes.count;
    if (try_halving(d, count_remaining_halvings(d)))
        return;
    if (d->free_classes.count > MAX_CONSECUTIVE_REJECTIONS)
        shrink_classes(d, 0, d->free_classes.count);
    for (size_t i = 0, rejections = 0;
         i < d->free_classes.count && rejections < MAX_CONSECUTIVE_REJECTIONS; i++)
        rejections = shrink_classes(d, i, 1) ? 0 : rejections + 1;
}

void search_dimensions(struct search *search)
{
    search_report_step(search, "dimensions");
    struct nx_arena *arena = nx_arena_new(search->arena);
    struct dimensions d = {.search = search,
                           .axes = axes_analyze(arena, search_retain_current(search))};
    d.sizes = NX_NEW(arena, int64_t, d.axes.count);
    for (size_t i = 0; i < d.axes.count; i++) {
        const struct axis_class *class = &d.axes.classes[i];
        d.sizes[i] = class->size;
        if (axes_find_representative(&d.axes, i) == i && !class->derived &&
            class->min_size < class->size)
            NX_PUSH(arena, &d.free_classes, i);
    }
    if (d.free_classes.count > 0)
        shrink_free_classes(&d);
    nx_arena_free(arena);
}
