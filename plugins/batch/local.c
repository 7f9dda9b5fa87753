/* Runs the compiles on this machine, within the memory budget.
 *
 * A graph starts when its estimate plus the expected peaks of the running compiles fits the budget.
 * A wrong estimate is cheap: near the budget the most recently started compile is evicted, and the
 * first never is, which guarantees progress. */
#include "local.h"

#include "attempt.h"
#include "base/number.h"
#include "graph.h"
#include "queue.h"
#include "summary.h"

#define GIB (UINT64_C(1) << 30)

/* Fractions of the budget. The margin covers memory growth between two samples. */
static const double ADMISSION_FRACTION = 0.98, EVICTION_FRACTION = 1;
/* A compile that has not grown for this long may be at its peak. */
static const double STABLE_SECONDS = 0.15;

struct slot {
    struct graph *graph;
    size_t start_index; /* increases with each started compile */
    bool is_cancelled;
    uint64_t last_growth_bytes; /* its peak when it last grew by 5% */
    double last_growth_seconds; /* its elapsed seconds at that time */
};

struct pool {
    struct batch *batch;
    struct queue queue;
    struct nxcc_process **processes;
    struct slot *slots;
    size_t slot_count, running_count, start_count;
    double max_growth_seconds; /* the latest `last_growth_seconds` of any finished compile */
};

static uint64_t get_budget_fraction(const struct pool *pool, double fraction)
{
    return (uint64_t)((double)pool->batch->budget * fraction);
}

static bool is_memory_stable(const struct pool *pool, size_t i)
{
    double elapsed_seconds = pool->processes[i]->seconds;
    return elapsed_seconds - pool->slots[i].last_growth_seconds >= STABLE_SECONDS &&
           elapsed_seconds >= 1.25 * pool->max_growth_seconds;
}

/* Returns the expected peak memory of the compile in slot `i`. */
static uint64_t get_reserved_bytes(const struct pool *pool, size_t i)
{
    const struct graph *graph = pool->slots[i].graph;
    uint64_t peak = pool->processes[i]->peak_bytes;
    uint64_t estimate = is_memory_stable(pool, i) && !graph->expected_peak_bytes
                            ? 0
                            : queue_estimate_peak(&pool->queue, graph);
    return NX_MAX(peak, estimate);
}

/* Samples the running compiles, which provide the default estimate until one has finished. */
static void sample_memory(struct pool *pool)
{
    uint64_t max_peak_bytes = 0;
    bool any_stable = false;
    for (size_t i = 0; i < pool->slot_count; i++) {
        const struct nxcc_process *process = pool->processes[i];
        struct slot *slot = &pool->slots[i];
        if (!process)
            continue;
        if (process->peak_bytes > slot->last_growth_bytes + slot->last_growth_bytes / 20) {
            slot->last_growth_bytes = process->peak_bytes;
            slot->last_growth_seconds = process->seconds;
        }
        max_peak_bytes = NX_MAX(max_peak_bytes, process->peak_bytes);
        any_stable |= is_memory_stable(pool, i);
    }
    uint64_t initial_estimate = NX_MIN(get_budget_fraction(pool, ADMISSION_FRACTION) / 2, GIB);
    pool->queue.default_estimate =
        any_stable ? max_peak_bytes : NX_MAX(max_peak_bytes, initial_estimate);
}

static void start_compiles(struct pool *pool)
{
    uint64_t reserved_bytes = 0, admission_limit = get_budget_fraction(pool, ADMISSION_FRACTION);
    for (size_t i = 0; i < pool->slot_count; i++)
        reserved_bytes += pool->processes[i] ? get_reserved_bytes(pool, i) : 0;
    for (size_t i = 0; i < pool->slot_count; i++) {
        while (!pool->processes[i]) {
            uint64_t available_bytes =
                pool->running_count ? admission_limit - NX_MIN(reserved_bytes, admission_limit)
                                    : UINT64_MAX;
            struct graph *graph =
                available_bytes ? queue_pop_largest(&pool->queue, available_bytes) : nullptr;
            if (!graph)
                return;
            pool->processes[i] = attempt_start(pool->batch, graph);
            if (!pool->processes[i]) {
                summary_record_result(pool->batch, graph);
                continue;
            }
            pool->slots[i] = (struct slot){.graph = graph, .start_index = pool->start_count++};
            pool->running_count++;
            reserved_bytes += queue_estimate_peak(&pool->queue, graph);
        }
    }
}

/* Cancels the most recently started compiles until the others fit the budget. Returns the resident
 * bytes of all. */
static uint64_t evict_compiles(struct pool *pool)
{
    struct nxcc_host *host = pool->batch->command->host;
    for (;;) {
        uint64_t total_bytes = 0, retained_bytes = 0;
        size_t newest_index = 0, count = 0;
        for (size_t i = 0; i < pool->slot_count; i++) {
            total_bytes += pool->processes[i] ? pool->processes[i]->resident_bytes : 0;
            if (!pool->processes[i] || pool->slots[i].is_cancelled)
                continue;
            retained_bytes += pool->processes[i]->resident_bytes;
            if (count++ == 0 || pool->slots[i].start_index > pool->slots[newest_index].start_index)
                newest_index = i;
        }
        if (count < 2 || retained_bytes <= get_budget_fraction(pool, EVICTION_FRACTION))
            return total_bytes;
        pool->slots[newest_index].is_cancelled = true;
        host->cancel_tool(host, pool->processes[newest_index], NXCC_CANCEL_NOW);
    }
}

/* Raises the estimate of an evicted or killed compile, whose true peak exceeds `peak_bytes`. The
 * increase grows with each eviction. */
static void raise_estimate(struct pool *pool, struct graph *graph, uint64_t peak_bytes,
                           double factor)
{
    uint64_t estimate = queue_estimate_peak(&pool->queue, graph);
    uint64_t scaled_peak = (uint64_t)((double)peak_bytes * factor);
    if (scaled_peak > estimate)
        graph->expected_peak_bytes = scaled_peak;
    else if (graph->eviction_count > 1)
        graph->expected_peak_bytes = estimate + estimate / 4;
}

static void finish_compile(struct pool *pool, size_t i)
{
    struct batch *batch = pool->batch;
    struct nxcc_process *process = pool->processes[i];
    struct graph *graph = pool->slots[i].graph;
    attempt_finish(batch, graph, process);
    if (graph->status == GRAPH_WAITING)
        raise_estimate(pool, graph, process->peak_bytes, 1 + 0.25 * ++graph->eviction_count);
    else if (graph->cause == CAUSE_KILLED)
        raise_estimate(pool, graph, process->peak_bytes, 2);
    if (graph->status == GRAPH_COMPILED && graph->peak_bytes) {
        queue_add_sample(&pool->queue, graph->size, graph->peak_bytes);
        pool->max_growth_seconds =
            NX_MAX(pool->max_growth_seconds, pool->slots[i].last_growth_seconds);
    }
    if (graph->status == GRAPH_WAITING || graph_retry(batch, graph))
        queue_insert_graph(&pool->queue, graph);
    else
        summary_record_result(batch, graph);
    batch->command->host->release_tool(batch->command->host, process);
    pool->processes[i] = nullptr;
    pool->running_count--;
}

/* Returns at most the time in which the running compiles could allocate the rest of the budget. */
static double compute_poll_interval(const struct pool *pool, uint64_t used_bytes)
{
    static const double bytes_per_second = 4e9, min_seconds = 0.003, max_seconds = 0.025;
    uint64_t available_bytes = pool->batch->budget - NX_MIN(used_bytes, pool->batch->budget);
    double seconds = (double)available_bytes / bytes_per_second / (double)pool->running_count;
    return pool->running_count < 2 ? max_seconds
                                   : NX_MIN(NX_MAX(seconds, min_seconds), max_seconds);
}

void local_run(struct batch *batch)
{
    struct nxcc_host *host = batch->command->host;
    struct pool pool = {.batch = batch, .queue = queue_new(batch)};
    pool.slot_count = NX_MIN(batch->jobs, batch->graphs.count);
    pool.processes = NX_NEW(batch->arena, struct nxcc_process *, pool.slot_count);
    pool.slots = NX_NEW(batch->arena, struct slot, pool.slot_count);
    sample_memory(&pool);
    for (;;) {
        uint64_t used_bytes = evict_compiles(&pool);
        start_compiles(&pool);
        if (!pool.running_count)
            return;
        char memory[80];
        snprintf(memory, sizeof memory, "%s of %s", nx_format_size(used_bytes).text,
                 nx_format_size(batch->budget).text);
        summary_update_progress(batch, pool.running_count, memory);
        host->wait_tools(host, pool.processes, pool.slot_count,
                         compute_poll_interval(&pool, used_bytes));
        sample_memory(&pool);
        for (size_t i = 0; i < pool.slot_count; i++)
            if (pool.processes[i] && pool.processes[i]->ending != NXCC_TOOL_RUNNING)
                finish_compile(&pool, i);
    }
}
