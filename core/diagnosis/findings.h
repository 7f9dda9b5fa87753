/* The analysis of a termination, from which both the diagnosis and the JSON report are
 * formatted. */
#pragma once

#include "common/outcome.h"
#include "diagnosis/trace.h"

/* A file that the command read. */
struct saved_input {
    const char *path;
    uint64_t bytes;
    const char *copy;   /* relative to the reproducer directory; NULL if not copied */
    const char *sha256; /* of a file too large to copy, or NULL */
};

/* The fields passed to explain_failure(), except for the error and the activity. */
struct failure_details {
    bool is_present;
    unsigned options;
    const char *summary, *signature, *retry_reason, *detail, *advice;
};

/* Strings may be NULL, and may hold any bytes. */
struct findings {
    const struct invocation *invocation;
    const char *plugin_path;
    struct exit_info exit_info;
    struct termination termination;
    int64_t elapsed_ms;

    const char *job, *pass, *item, *source;
    const char *tool; /* that was killed, or was running */
    bool tool_printed_banner;
    struct trace trace;
    const char *error_code, *error_message; /* the command's last error */
    const char *bug_class, *bug_location, *bug_message;
    struct failure_details failure_details;
    const char *kill_advice; /* that the command registered before it was killed */

    uint64_t peak_bytes;
    struct memory_limit limit;
    enum oom_classification oom_class; /* only for SIGKILL */
    struct oom_counter counter;

    const char *reproducer, *reproducer_error; /* its directory, or why it was not created */
    NX_LIST(struct saved_input) inputs;
};

struct retry {
    bool may_help;
    const char *reason; /* NULL if there is no advice for this termination */
};

struct findings findings_gather(const struct outcome *outcome, struct termination termination);
struct retry findings_get_retry_advice(const struct findings *findings);
/* Returns a string that is equal for two runs of one failure; NULL after success or an
 * interrupt. */
const char *findings_get_signature(const struct findings *findings);
