#include "queue.h"

#include "base/thread.h"

#include <inttypes.h>
#include <sys/eventfd.h>

constexpr size_t QUEUES_PER_CORE = 4;
constexpr uint64_t COUNTER_MASK = (UINT64_C(1) << NRTA_COUNTER_BITS) - 1;
/* By unit: the index of its first queue within a core. The last entry is the total. */
static const int first_queue_indices[] = {0, 2, 3, QUEUES_PER_CORE};

struct queue {
    /* By counter, in submission order. The first one stays here while it runs. */
    struct request *requests;
    /* The counters of the last requests. They continue across nrt_close(), so ids never repeat. */
    _Atomic uint64_t submitted_counter, completed_counter;
    bool has_event_fd, has_thread;
    int event_fd;
    pthread_t thread;
    pthread_cond_t wakeup;
};

/* Guards all queues. It is not held while a request runs. */
static pthread_mutex_t queue_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct queue queues[EMULATOR_MAX_CORE_COUNT * QUEUES_PER_CORE];
static_assert(NX_COUNT(queues) < UINT64_C(1) << (64 - NRTA_COUNTER_BITS));

void lock_queues(void)
{
    pthread_mutex_lock(&queue_mutex);
}

void unlock_queues(void)
{
    pthread_mutex_unlock(&queue_mutex);
}

/* ---- Sequence ids. Queue ids and counters start at 1. ---- */

static uint64_t make_sequence_id(const struct queue *queue, uint64_t counter)
{
    return (uint64_t)(queue - queues + 1) << NRTA_COUNTER_BITS | counter;
}

[[nodiscard]] static enum nrt_status find_queue(const char *function, int64_t core_index,
                                                enum nrta_unit unit, int queue_index,
                                                struct queue **queue)
{
    RETURN_IF_ERROR(check_core_index(function, core_index));
    bool is_unit_valid = unit >= NRTA_UNIT_TENSOR && unit <= NRTA_UNIT_COLLECTIVES;
    if (!is_unit_valid || queue_index < 0 ||
        queue_index >= first_queue_indices[unit + 1] - first_queue_indices[unit]) {
        (void)log_failure(
            function, NRT_INVALID,
            "unit %d has no queue %d; unit 0 (tensor) has queues 0 and 1, and units 1 "
            "(compute) and 2 (collectives) have queue 0",
            unit, queue_index);
        return NRT_INVALID;
    }
    *queue = &queues[(size_t)core_index * QUEUES_PER_CORE +
                     (size_t)(first_queue_indices[unit] + queue_index)];
    return NRT_SUCCESS;
}

/* Returns null, after logging the error, unless `sequence_id` was issued or precedes the first id
 * of its queue. */
[[nodiscard]] static struct queue *find_issuing_queue(const char *function, uint64_t sequence_id)
{
    uint64_t index = (sequence_id >> NRTA_COUNTER_BITS) - 1;
    if (index < NX_COUNT(queues) && (sequence_id & COUNTER_MASK) <= queues[index].submitted_counter)
        return &queues[index];
    (void)log_failure(function, NRT_INVALID, "no request has the sequence id 0x%016" PRIx64,
                      sequence_id);
    return nullptr;
}

/* ---- Completion ---- */

/* Stores the status before the counter, so that a client that sees the counter can read it. */
static void publish_completion(struct queue *queue, struct request *request, enum nrt_status status)
{
    if (request->result)
        *request->result = status;
    queue->completed_counter = request->counter;
}

static void free_request(struct request *request)
{
    free(request->event_fds);
    free(request);
}

/* Runs under the lock, so a client may close an eventfd once it has deregistered it. Write errors
 * are ignored: they mean that the client has closed the descriptor. */
static void signal_completion(const struct queue *queue, const struct request *request)
{
    for (size_t i = 0; i < request->event_fd_count; i++)
        (void)eventfd_write(request->event_fds[i], 1);
    if (queue->has_event_fd)
        (void)eventfd_write(queue->event_fd, 1);
}

static void *serve_queue(void *context)
{
    struct queue *queue = context;
    lock_queues();
    while (queue->requests || runtime.state == RUNTIME_OPEN) {
        struct request *request = queue->requests;
        if (!request) {
            pthread_cond_wait(&queue->wakeup, &queue_mutex);
            continue;
        }
        unlock_queues();
        /* The analyzer does not see that HASH_DEL() has replaced the first request. */
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc) */
        enum nrt_status status = request->run(request);
        /* Before completion, so that the memory statistics then exclude freed tensors. */
        request->release(request);
        lock_queues();
        HASH_DEL(queue->requests, request);
        publish_completion(queue, request, status);
        signal_completion(queue, request);
        free_request(request);
    }
    unlock_queues();
    return nullptr;
}

/* ---- Submission ---- */

[[nodiscard]] static enum nrt_status append_request(const struct submission *submission,
                                                    struct request *request)
{
    struct queue *queue;
    RETURN_IF_ERROR(find_queue(submission->function, submission->core_index, submission->unit,
                               submission->queue_index, &queue));
    if (!queue->has_thread) {
        pthread_cond_init(&queue->wakeup, nullptr);
        queue->has_thread = nx_start_background_thread(&queue->thread, serve_queue, queue);
        if (!queue->has_thread)
            return log_failure(submission->function, NRT_RESOURCE, "cannot start a thread");
    }
    request->counter = queue->submitted_counter + 1;
    request->result = submission->result;
    HASH_ADD(hh, queue->requests, counter, sizeof request->counter, request);
    if (!request->hh.tbl)
        return report_out_of_memory(submission->function);
    queue->submitted_counter = request->counter;
    if (submission->sequence_id)
        *submission->sequence_id = make_sequence_id(queue, request->counter);
    pthread_cond_signal(&queue->wakeup);
    return NRT_SUCCESS;
}

enum nrt_status submit_request(const struct submission *submission, struct request *request)
{
    lock_queues();
    enum nrt_status status = append_request(submission, request);
    unlock_queues();
    if (status != NRT_SUCCESS) {
        request->release(request);
        free_request(request);
    }
    return status;
}

void drain_queues(void)
{
    lock_queues();
    for (struct queue *queue = queues; queue < queues + runtime.core_count * QUEUES_PER_CORE;
         queue++) {
        if (queue->has_thread) {
            pthread_cond_signal(&queue->wakeup);
            unlock_queues();
            pthread_join(queue->thread, nullptr);
            lock_queues();
            pthread_cond_destroy(&queue->wakeup);
        }
        queue->has_thread = queue->has_event_fd = false;
    }
    unlock_queues();
}

/* The requests keep their references: a thread of the parent may have dropped some of them. */
void abandon_queued_requests(void)
{
    for (struct queue *queue = queues; queue < queues + runtime.core_count * QUEUES_PER_CORE;
         queue++) {
        struct request *first = queue->requests;
        HASH_CLEAR(hh, queue->requests);
        for (struct request *request = first, *next; request; request = next) {
            next = request->hh.next;
            publish_completion(queue, request, NRT_FAILURE);
            free_request(request);
        }
        queue->has_thread = queue->has_event_fd = false;
    }
}

/* ---- Queries and notification ---- */

enum nrt_status nrta_is_completed(uint64_t sequence_id, bool *is_completed)
{
    if (!is_completed)
        return reject_null(__func__, "is_completed");
    const struct queue *queue = find_issuing_queue(__func__, sequence_id);
    if (!queue)
        return NRT_INVALID;
    *is_completed = (sequence_id & COUNTER_MASK) <= queue->completed_counter;
    return NRT_SUCCESS;
}

enum nrt_status nrta_get_sequence(uint32_t core_index, enum nrta_unit unit, int queue_index,
                                  uint64_t *sequence_id)
{
    struct queue *queue;
    RETURN_IF_ERROR(find_queue(__func__, core_index, unit, queue_index, &queue));
    if (!sequence_id)
        return reject_null(__func__, "sequence_id");
    *sequence_id = make_sequence_id(queue, queue->completed_counter);
    return NRT_SUCCESS;
}

enum nrt_status nrta_event_register_xu_completion(int core_index, enum nrta_unit unit,
                                                  int queue_index, int event_fd)
{
    struct queue *queue;
    RETURN_IF_ERROR(find_queue(__func__, core_index, unit, queue_index, &queue));
    lock_queues();
    queue->has_event_fd = event_fd >= 0;
    queue->event_fd = event_fd;
    unlock_queues();
    return NRT_SUCCESS;
}

/* Returns false if memory is exhausted. */
[[nodiscard]] static bool add_event_fd(struct request *request, int event_fd)
{
    int *event_fds = reallocarray(request->event_fds, request->event_fd_count + 1, sizeof(int));
    if (!event_fds)
        return false;
    request->event_fds = event_fds;
    event_fds[request->event_fd_count++] = event_fd;
    return true;
}

enum nrt_status nrta_event_register_seq_id_completion(uint64_t sequence_id, int event_fd)
{
    struct queue *queue = find_issuing_queue(__func__, sequence_id);
    if (!queue)
        return NRT_INVALID;
    uint64_t counter = sequence_id & COUNTER_MASK;
    enum nrt_status status = NRT_SUCCESS;
    struct request *request;
    lock_queues();
    HASH_FIND(hh, queue->requests, &counter, sizeof counter, request);
    if (request && event_fd < 0)
        request->event_fd_count = 0;
    else if (request && !add_event_fd(request, event_fd))
        status = report_out_of_memory(__func__);
    unlock_queues();
    if (!request && event_fd >= 0 && eventfd_write(event_fd, 1) != 0)
        return log_failure(__func__, NRT_INVALID, "cannot write to eventfd %d: %m", event_fd);
    return status;
}
