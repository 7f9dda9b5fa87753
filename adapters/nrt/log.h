/* Error reporting. The ABI returns only a status, so the cause goes to stderr. */
#pragma once

#include "base/error.h"

#pragma GCC visibility push(default)
#include "device/nrt_abi.h"
#pragma GCC visibility pop

/* `function` is the entry point that the client called. Each function here returns `status`. */
enum nrt_status log_failure(const char *function, enum nrt_status status, const char *format, ...)
    NX_PRINTF(3, 4);
/* Exhausted memory overrides `status` with NRT_RESOURCE, on which clients free their caches. */
enum nrt_status log_engine_error(const char *function, enum nrt_status status,
                                 const struct nx_error *error);

static inline enum nrt_status reject_null(const char *function, const char *parameter)
{
    (void)log_failure(function, NRT_INVALID, "%s is NULL", parameter);
    return NRT_INVALID;
}

static inline enum nrt_status report_out_of_memory(const char *function)
{
    (void)log_failure(function, NRT_RESOURCE, "out of host memory");
    return NRT_RESOURCE;
}

/* A client's name for a tensor, escaped and truncated for a message. */
struct display_name {
    char text[128];
};
/* `name` may be null. */
struct display_name make_display_name(const char *name);

/* Returns from the calling function unless `expression` is NRT_SUCCESS. */
#define RETURN_IF_ERROR(expression)                                                                \
    do {                                                                                           \
        enum nrt_status status_ = (expression);                                                    \
        if (status_ != NRT_SUCCESS)                                                                \
            return status_;                                                                        \
    } while (0)
