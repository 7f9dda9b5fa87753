/* Caching of vendor compiles. A cache error never fails the compile. */
#pragma once

#include "compile.h"
#include "vendor/failure.h"

struct cached;

enum cached_step {
    CACHED_RUN_VENDOR,
    CACHED_SERVED,         /* the outputs were restored from the cache */
    CACHED_SHARED_FAILURE, /* a concurrent run with the same key failed permanently */
    CACHED_CANNOT_WRITE    /* an output cannot be written; `error` is set */
};

/* Returns NULL if `request` has no cache directory. The other functions accept NULL. */
struct cached *cached_new(struct command *command, const struct compile_options *request);
/* Looks up the result, and waits while another run compiles it. The outputs must be registered. */
[[nodiscard]] enum cached_step cached_look_up(struct cached *cached,
                                              struct failure_compiler_output *shared,
                                              struct nx_error *error);
/* Call after the output is guarded, immediately before the vendor compiler starts. */
void cached_start(struct cached *cached);
/* Stores the result, and notifies the waiting runs. */
void cached_store_result(struct cached *cached);
/* Notifies the waiting runs of a permanent failure. */
void cached_share_failure(struct cached *cached, struct failure_compiler_output compiler_output);

/* `request->jobs` is empty for an unrecognized pipeline, so the flag is tested too. */
static inline bool request_has_wrapper(const struct compile_options *request)
{
    return request->flags.enable_internal_neff_wrapper ||
           compile_options_has_job(request, JOB_NEFF_WRAPPER);
}
