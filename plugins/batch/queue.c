/* Within a sorted list the estimate never decreases, so a binary search finds the largest graph
 * that fits. */
#include "queue.h"

#include "base/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Margin above the regression line, in standard deviations. Estimation errors mostly cancel among
 * concurrent graphs. */
static const double MARGIN_DEVIATIONS = 0.5;

static uint64_t get_sort_key(const struct graph *graph)
{
    return graph->expected_peak_bytes ? graph->expected_peak_bytes : graph->size;
}

struct indexed_graph {
    struct graph *graph;
    size_t index;
};

/* Ties are dequeued in command-line order. */
static int compare_graphs(const void *left, const void *right)
{
    const struct indexed_graph *a = left, *b = right;
    if (get_sort_key(a->graph) != get_sort_key(b->graph))
        return get_sort_key(a->graph) < get_sort_key(b->graph) ? -1 : 1;
    return a->index < b->index ? 1 : -1;
}

struct queue queue_new(const struct batch *batch)
{
    struct queue queue = {.arena = batch->arena, .budget = batch->budget};
    struct indexed_graph *sorted = NX_NEW(batch->arena, struct indexed_graph, batch->graphs.count);
    for (size_t i = 0; i < batch->graphs.count; i++)
        sorted[i] = (struct indexed_graph){batch->graphs.items[i], i};
    qsort(sorted, batch->graphs.count, sizeof *sorted, compare_graphs);
    for (size_t i = 0; i < batch->graphs.count; i++) {
        struct graph *graph = sorted[i].graph;
        if (graph->expected_peak_bytes)
            queue_add_sample(&queue, graph->size, graph->expected_peak_bytes);
        if (graph->status == GRAPH_WAITING && !graph->duplicate_of)
            queue_insert_graph(&queue, graph);
    }
    return queue;
}

/* Welford's update, which stays exact when all sizes are equal. */
void queue_add_sample(struct queue *queue, uint64_t size, uint64_t peak_bytes)
{
    struct linear_regression *regression = &queue->regression;
    double x = (double)size, y = (double)peak_bytes;
    double dx = x - regression->mean_size, dy = y - regression->mean_peak;
    regression->count++;
    regression->mean_size += dx / regression->count;
    regression->mean_peak += dy / regression->count;
    regression->size_square_sum += dx * (x - regression->mean_size);
    regression->product_sum += dx * (y - regression->mean_peak);
    regression->peak_square_sum += dy * (y - regression->mean_peak);
}

/* The first samples are the largest graphs, often of nearly equal size, so the fit is
 * ill-conditioned. The slope is clamped between 0 and that of a line through the origin. */
static double predict_peak_bytes(const struct linear_regression *regression, uint64_t size)
{
    double max_slope = regression->mean_peak / fmax(regression->mean_size, 1);
    double slope = regression->size_square_sum > 0
                       ? regression->product_sum / regression->size_square_sum
                       : max_slope / 2;
    slope = fmin(fmax(slope, 0), max_slope);
    double squared_error = regression->peak_square_sum - 2 * slope * regression->product_sum +
                           slope * slope * regression->size_square_sum;
    return regression->mean_peak + slope * ((double)size - regression->mean_size) +
           MARGIN_DEVIATIONS * sqrt(fmax(squared_error, 0) / regression->count);
}

uint64_t queue_estimate_peak(const struct queue *queue, const struct graph *graph)
{
    if (graph->expected_peak_bytes || queue->regression.count == 0)
        return NX_MIN(graph->expected_peak_bytes ? graph->expected_peak_bytes
                                                 : queue->default_estimate,
                      queue->budget);
    double bytes = fmax(predict_peak_bytes(&queue->regression, graph->size), 0);
    return bytes < (double)queue->budget ? (uint64_t)bytes : queue->budget;
}

static size_t count_fitting_graphs(const struct queue *queue, const struct sorted_list *sorted_list,
                                   uint64_t available_bytes)
{
    size_t low = 0, high = sorted_list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (queue_estimate_peak(queue, sorted_list->items[middle]) <= available_bytes)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct graph *remove_graph(struct sorted_list *sorted_list, size_t index)
{
    struct graph *graph = sorted_list->items[index];
    memmove(&sorted_list->items[index], &sorted_list->items[index + 1],
            (--sorted_list->count - index) * sizeof(void *));
    return graph;
}

struct graph *queue_pop_largest(struct queue *queue, uint64_t available_bytes)
{
    size_t measured = count_fitting_graphs(queue, &queue->measured, available_bytes);
    size_t unmeasured = count_fitting_graphs(queue, &queue->unmeasured, available_bytes);
    if (measured &&
        (!unmeasured || queue_estimate_peak(queue, queue->measured.items[measured - 1]) >=
                            queue_estimate_peak(queue, queue->unmeasured.items[unmeasured - 1])))
        return remove_graph(&queue->measured, measured - 1);
    return unmeasured ? remove_graph(&queue->unmeasured, unmeasured - 1) : nullptr;
}

void queue_insert_graph(struct queue *queue, struct graph *graph)
{
    struct sorted_list *sorted_list =
        graph->expected_peak_bytes ? &queue->measured : &queue->unmeasured;
    NX_PUSH(queue->arena, sorted_list, graph);
    size_t index = sorted_list->count - 1;
    for (; index > 0 && get_sort_key(sorted_list->items[index - 1]) > get_sort_key(graph); index--)
        sorted_list->items[index] = sorted_list->items[index - 1];
    sorted_list->items[index] = graph;
}
