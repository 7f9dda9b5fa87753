/* The queues of the asynchronous API. Each has a thread, which starts with the first request and
 * runs the requests in order. Different queues are not ordered. */
#pragma once

#include "runtime.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* The first member of a request that comes from malloc(). */
struct request {
    enum nrt_status (*run)(struct request *request);
    /* Drops the references that the request holds. Its memory is freed afterwards. */
    void (*release)(struct request *request);

    /* The remaining fields are private to queue.c. */
    UT_hash_handle hh;
    uint64_t counter;
    enum nrt_status *result;
    int *event_fds;
    size_t event_fd_count;
};

/* The parameters that all scheduling functions share. `result` and `sequence_id` may be null. */
struct submission {
    const char *function;
    int core_index;
    enum nrta_unit unit;
    int queue_index;
    enum nrt_status *result;
    uint64_t *sequence_id;
};

/* Takes ownership of `request`, even on failure. */
[[nodiscard]] enum nrt_status submit_request(const struct submission *submission,
                                             struct request *request);
/* Completes all requests, joins the threads and deregisters the eventfds. The runtime must have
 * left RUNTIME_OPEN. */
void drain_queues(void);

/* For the handlers of fork(). */
void lock_queues(void);
void unlock_queues(void);
/* Completes the parent's requests with NRT_FAILURE, in a child that holds the lock. It signals no
 * eventfd, since the parent shares them. */
void abandon_queued_requests(void);
