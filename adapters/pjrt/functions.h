/* The prototypes of the functions in functions.def. Each receives a complete argument struct: the
 * fields that the caller's version lacks are zero. */
#pragma once

#include "abi.h"
#include "base/error.h"

#include <string.h>

/* A failed function fills `error`. Its kind selects the PJRT error code. */
#define X(table, slot, name, function, arguments, last_field)                                      \
    [[nodiscard]] bool pjrt_##function(struct pjrt_##arguments##_args *args,                       \
                                       struct nx_error *error);
#include "functions.def"
#undef X

/* Returns a new PJRT error with the message and hint of `error`. Never returns null. */
[[nodiscard]] struct pjrt_error *pjrt_error_new(enum pjrt_error_code code,
                                                const struct nx_error *error);
[[nodiscard]] struct pjrt_error *pjrt_convert_error(const struct nx_error *error);
/* Fills `error` for a failed malloc(). Returns false. */
bool pjrt_report_out_of_memory(struct nx_error *error);

/* Every operation is synchronous, so one event serves them all. */
extern struct pjrt_event *const pjrt_ready_event;

/* The setters return true, to allow `return pjrt_set_list(...)`. */
static inline bool pjrt_set_list(struct pjrt_list_args *args, const void *items, size_t count)
{
    args->items = items;
    args->count = count;
    return true;
}

static inline bool pjrt_set_string(struct pjrt_list_args *args, const char *text)
{
    return pjrt_set_list(args, text, strlen(text));
}

/* For a list that `args->self` owns, or that is static. */
bool pjrt_set_borrowed_list(struct pjrt_owned_list_args *args, const void *items, size_t count);
