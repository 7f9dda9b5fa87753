/* The waiting graphs, and estimates of their peak memory. */
#pragma once

#include "state.h"

/* Sums for a least-squares line of peak memory against the size of the model. */
struct linear_regression {
    double count, mean_size, mean_peak, size_square_sum, product_sum, peak_square_sum;
};

struct sorted_list {
    struct graph **items; /* in ascending order */
    size_t count, capacity;
};

struct queue {
    struct nx_arena *arena;
    struct sorted_list measured, unmeasured; /* sorted by `expected_peak_bytes` and by `size` */
    struct linear_regression regression;
    uint64_t default_estimate; /* used until `regression` has a sample */
    uint64_t budget;           /* upper bound of every estimate */
};

/* Enqueues the waiting graphs, and adds the peaks that a previous run measured as samples. */
struct queue queue_new(const struct batch *batch);
void queue_add_sample(struct queue *queue, uint64_t size, uint64_t peak_bytes);
uint64_t queue_estimate_peak(const struct queue *queue, const struct graph *graph);
/* Removes and returns the largest graph whose estimate is at most `available_bytes`, or NULL. */
struct graph *queue_pop_largest(struct queue *queue, uint64_t available_bytes);
void queue_insert_graph(struct queue *queue, struct graph *graph);
