/* Observer interface through which a library reports progress, log lines and warnings. */
#pragma once

#include <stddef.h>

/* Any callback may be NULL. The functions below also accept a NULL `activity`. */
struct nx_activity {
    /* Reports the item being processed. `source` is its source location, or NULL. */
    void (*on_item)(void *context, const char *name, const char *source);
    void *context;
    /* Reports the start of a stage; `done` of the caller's `total` stages have completed. */
    void (*on_step)(void *context, const char *name, size_t done, size_t total);
    /* Reports a line for the log. */
    void (*on_log_line)(void *context, const char *line);
    /* Reports a warning to the user. `code` and `hint` may be NULL. */
    void (*on_warning)(void *context, const char *code, const char *message, const char *hint);
};

static inline void nx_report_item(const struct nx_activity *activity, const char *name,
                                  const char *source)
{
    if (activity && activity->on_item)
        activity->on_item(activity->context, name, source);
}

static inline void nx_report_step(const struct nx_activity *activity, const char *name, size_t done,
                                  size_t total)
{
    if (activity && activity->on_step)
        activity->on_step(activity->context, name, done, total);
}

static inline void nx_report_log_line(const struct nx_activity *activity, const char *line)
{
    if (activity && activity->on_log_line)
        activity->on_log_line(activity->context, line);
}

static inline void nx_report_warning(const struct nx_activity *activity, const char *code,
                                     const char *message, const char *hint)
{
    if (activity && activity->on_warning)
        activity->on_warning(activity->context, code, message, hint);
}
