/* A thread pool that concurrent executions share.
 *
 * On a shared machine any thread can be preempted, so there is no barrier. The submitting thread
 * publishes a job's chunks in a free slot, runs chunks itself, and waits only for chunks that a
 * worker has started. Each thread has its own queue in each slot, so that it gets the data that it
 * accessed last, and steals from the other queues when its own is empty. */
#include "parallel.h"

#include "base/clock.h"
#include "base/machine.h"
#include "base/number.h"
#include "base/thread.h"
#include "runtime/runtime.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdckdint.h>

constexpr size_t WORK_PER_THREAD = 1 << 15; /* about the cost of dispatching to another thread */
constexpr size_t WORK_PER_CHUNK = 1 << 18;
constexpr size_t MAX_CHUNKS_PER_QUEUE = 16;
constexpr unsigned MAX_CONCURRENT_JOBS = 16; /* a further job runs on its submitting thread */
constexpr unsigned SPINS_PER_CLOCK_READ = 1 << 7;
constexpr uint64_t SPIN_NANOSECONDS = 300000;
/* A queue's state has its job's thread count from this bit up, and its unclaimed chunks below. */
constexpr unsigned THREAD_COUNT_SHIFT = 16;
constexpr unsigned CHUNK_COUNT_MASK = (1 << THREAD_COUNT_SHIFT) - 1;

struct job {
    rt_task *task;
    void *context;
    size_t item_count;
    unsigned thread_count, chunks_per_queue;
};

struct waiter {
    alignas(RT_CACHE_LINE) atomic_bool is_sleeping;
    sem_t semaphore;
};

struct queue {
    alignas(RT_CACHE_LINE) atomic_uint state;
};

struct job_slot {
    alignas(RT_CACHE_LINE) struct queue *queues; /* by thread index; 0 is the submitter */
    alignas(RT_CACHE_LINE) atomic_bool is_in_use;
    /* Read only after claiming a chunk: until that chunk is finished, the slot is not reused. */
    struct job job;
    alignas(RT_CACHE_LINE) atomic_uint pending_chunk_count;
    struct waiter submitter;
};

struct worker {
    struct waiter waiter;
    struct rt_thread_pool *pool;
    unsigned thread_index;
    bool is_started;
    pthread_t thread;
};

struct rt_thread_pool {
    unsigned thread_count;
    struct worker *workers;      /* by thread index; entry 0 is unused */
    atomic_uint started_count;   /* thread indices below this need no pthread_create() */
    atomic_uint fork_generation; /* of the process in which the workers were started */
    atomic_uint used_slot_count; /* slots from this index on have never held a job */
    atomic_bool is_stopping;
    struct job_slot slots[MAX_CONCURRENT_JOBS];
};

/* Serializes the starting of workers. It is held across fork(), so a child finds it unlocked. */
static pthread_mutex_t start_mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint fork_generation;
static thread_local struct rt_thread_pool *current_pool;

static void lock_start_mutex(void)
{
    pthread_mutex_lock(&start_mutex);
}

static void unlock_start_mutex(void)
{
    pthread_mutex_unlock(&start_mutex);
}

static void handle_fork_in_child(void)
{
    fork_generation++;
    unlock_start_mutex();
}

[[gnu::constructor]] static void register_fork_handlers(void)
{
    pthread_atfork(lock_start_mutex, unlock_start_mutex, handle_fork_in_child);
}

static void wake_waiter(struct waiter *waiter)
{
    if (waiter->is_sleeping && atomic_exchange(&waiter->is_sleeping, false))
        sem_post(&waiter->semaphore);
}

/* Spins for SPIN_NANOSECONDS, and then sleeps until wake_waiter(). A submitter must not yield: it
 * would lose its CPU to another process for a whole time slice. */
static void wait_until(bool (*is_ready)(const void *context), const void *context,
                       struct waiter *waiter, bool may_yield)
{
    for (uint64_t start = 0, now = 0; now - start < SPIN_NANOSECONDS;) {
        for (unsigned spins = 0; spins < SPINS_PER_CLOCK_READ; spins++) {
            if (is_ready(context))
                return;
#ifdef __x86_64__
            __builtin_ia32_pause();
#endif
        }
        now = nx_get_monotonic_ns();
        start = start ? start : now;
        if (may_yield)
            sched_yield();
    }
    /* `is_sleeping` is set before each test, so no wake-up is lost. A late one costs an iteration.
     */
    for (waiter->is_sleeping = true; !is_ready(context); waiter->is_sleeping = true)
        sem_wait(&waiter->semaphore);
    waiter->is_sleeping = false;
}

static void drain_queue(struct job_slot *slot, unsigned queue_index, unsigned thread_index)
{
    atomic_uint *state = &slot->queues[queue_index].state;
    for (unsigned value = *state;
         (value & CHUNK_COUNT_MASK) && thread_index < value >> THREAD_COUNT_SHIFT; value = *state) {
        if (!atomic_compare_exchange_weak(state, &value, value - 1))
            continue;
        const struct job *job = &slot->job;
        size_t chunk_count = (size_t)job->thread_count * job->chunks_per_queue;
        size_t chunk =
            (size_t)(queue_index + 1) * job->chunks_per_queue - (value & CHUNK_COUNT_MASK);
        job->task(job->context, job->item_count * chunk / chunk_count,
                  job->item_count * (chunk + 1) / chunk_count, thread_index);
        if (--slot->pending_chunk_count == 0)
            wake_waiter(&slot->submitter);
    }
}

static void drain_slot(struct job_slot *slot, unsigned thread_index)
{
    unsigned queue_count = slot->queues[thread_index].state >> THREAD_COUNT_SHIFT;
    for (unsigned i = 0; i < queue_count; i++)
        drain_queue(slot, (thread_index + i) % queue_count, thread_index);
}

static bool has_chunks(const struct job_slot *slot, unsigned thread_index)
{
    return slot->queues[thread_index].state & CHUNK_COUNT_MASK;
}

static bool has_work_or_is_stopping(const void *context)
{
    const struct worker *worker = context;
    const struct rt_thread_pool *pool = worker->pool;
    for (unsigned i = 0; i < pool->used_slot_count; i++)
        if (has_chunks(&pool->slots[i], worker->thread_index))
            return true;
    return pool->is_stopping;
}

static void *run_worker(void *context)
{
    struct worker *worker = context;
    struct rt_thread_pool *pool = worker->pool;
    while (!pool->is_stopping) {
        wait_until(has_work_or_is_stopping, worker, &worker->waiter, true);
        for (unsigned i = 0; i < pool->used_slot_count; i++)
            if (has_chunks(&pool->slots[i], worker->thread_index))
                drain_slot(&pool->slots[i], worker->thread_index);
    }
    return nullptr;
}

static void init_waiter(struct waiter *waiter)
{
    waiter->is_sleeping = false;
    sem_init(&waiter->semaphore, 0, 0);
}

/* Discards all workers and jobs. After fork(), they exist only in the parent process. */
static void reset_pool(struct rt_thread_pool *pool)
{
    for (struct job_slot *slot = pool->slots; slot < pool->slots + MAX_CONCURRENT_JOBS; slot++) {
        slot->is_in_use = false;
        init_waiter(&slot->submitter);
        for (unsigned i = 0; i < pool->thread_count; i++)
            slot->queues[i].state = 0;
    }
    pool->started_count = 1;
    pool->fork_generation = fork_generation;
}

/* If the thread cannot start, the other threads steal the chunks of that worker. */
static void start_worker(struct rt_thread_pool *pool, unsigned thread_index)
{
    struct worker *worker = &pool->workers[thread_index];
    worker->pool = pool;
    worker->thread_index = thread_index;
    init_waiter(&worker->waiter);
    worker->is_started = nx_start_background_thread(&worker->thread, run_worker, worker);
}

static void ensure_workers(struct rt_thread_pool *pool, unsigned thread_count)
{
    if (pool->fork_generation == fork_generation && pool->started_count >= thread_count)
        return;
    lock_start_mutex();
    if (pool->fork_generation != fork_generation)
        reset_pool(pool);
    for (; pool->started_count < thread_count; pool->started_count++)
        start_worker(pool, pool->started_count);
    unlock_start_mutex();
}

static void join_workers(void *resource)
{
    struct rt_thread_pool *pool = resource;
    if (pool->fork_generation != fork_generation)
        return;
    pool->is_stopping = true;
    for (unsigned i = 1; i < pool->started_count; i++)
        wake_waiter(&pool->workers[i].waiter);
    for (unsigned i = 1; i < pool->started_count; i++)
        if (pool->workers[i].is_started)
            pthread_join(pool->workers[i].thread, nullptr);
}

static void *allocate_cache_aligned(struct nx_arena *arena, size_t bytes)
{
    char *memory = nx_alloc(arena, bytes + RT_CACHE_LINE, 1);
    return memory + (-(uintptr_t)memory & (RT_CACHE_LINE - 1));
}

struct rt_thread_pool *rt_thread_pool_new(struct nx_arena *arena, unsigned thread_count)
{
    thread_count =
        thread_count ? NX_MIN(thread_count, RT_MAX_THREADS) : rt_count_available_threads();
    struct rt_thread_pool *pool = allocate_cache_aligned(arena, sizeof *pool);
    pool->thread_count = thread_count;
    pool->workers = allocate_cache_aligned(arena, thread_count * sizeof(struct worker));
    for (unsigned i = 0; i < MAX_CONCURRENT_JOBS; i++)
        pool->slots[i].queues = allocate_cache_aligned(arena, thread_count * sizeof(struct queue));
    reset_pool(pool);
    nx_arena_own(arena, join_workers, pool);
    return pool;
}

unsigned rt_get_thread_count(const struct rt_thread_pool *pool)
{
    return pool->thread_count;
}

struct rt_thread_pool *rt_set_current_pool(struct rt_thread_pool *pool)
{
    struct rt_thread_pool *previous_pool = current_pool;
    current_pool = pool;
    return previous_pool;
}

/* Returns null if every slot is in use. */
[[nodiscard]] static struct job_slot *acquire_slot(struct rt_thread_pool *pool)
{
    for (unsigned i = 0; i < MAX_CONCURRENT_JOBS; i++) {
        if (pool->slots[i].is_in_use || atomic_exchange(&pool->slots[i].is_in_use, true))
            continue;
        unsigned used_count = pool->used_slot_count;
        while (used_count <= i &&
               !atomic_compare_exchange_weak(&pool->used_slot_count, &used_count, i + 1)) {
        }
        return &pool->slots[i];
    }
    return nullptr;
}

static bool is_job_finished(const void *slot)
{
    return ((const struct job_slot *)slot)->pending_chunk_count == 0;
}

/* Returns false, having run nothing, if no slot is free. */
[[nodiscard]] static bool run_job(struct rt_thread_pool *pool, struct job job)
{
    ensure_workers(pool, job.thread_count);
    struct job_slot *slot = acquire_slot(pool);
    if (!slot)
        return false;
    slot->job = job;
    slot->pending_chunk_count = job.thread_count * job.chunks_per_queue;
    for (unsigned i = job.thread_count; i-- > 0;) {
        slot->queues[i].state = job.thread_count << THREAD_COUNT_SHIFT | job.chunks_per_queue;
        wake_waiter(&pool->workers[i].waiter);
    }
    current_pool = nullptr;
    drain_slot(slot, 0);
    current_pool = pool;
    wait_until(is_job_finished, slot, &slot->submitter, false);
    slot->is_in_use = false;
    return true;
}

void rt_parallel_for(unsigned threads, size_t count, size_t cost, rt_task *task, void *context)
{
    size_t work;
    if (ckd_mul(&work, count, cost))
        work = SIZE_MAX;
    unsigned thread_count = (unsigned)NX_MIN(NX_MIN(work / WORK_PER_THREAD, count), threads);
    struct rt_thread_pool *pool = thread_count > 1 ? current_pool : nullptr;
    if (pool && pool->thread_count > 1) {
        thread_count = NX_MIN(thread_count, pool->thread_count);
        size_t chunks =
            NX_MIN(NX_MIN(work / WORK_PER_CHUNK, count) / thread_count, MAX_CHUNKS_PER_QUEUE);
        if (run_job(pool,
                    (struct job){task, context, count, thread_count, (unsigned)NX_MAX(chunks, 1)}))
            return;
    }
    if (count)
        task(context, 0, count, 0);
}

bool rt_should_parallelize(size_t cost)
{
    return cost / WORK_PER_THREAD >= 2;
}

unsigned rt_count_available_threads(void)
{
    unsigned usable = nx_count_usable_cpus("");
    return NX_MIN(usable, RT_MAX_THREADS);
}
