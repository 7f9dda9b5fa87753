/* Error reporting: a library function fills an nx_error and returns false or NULL. */
#pragma once

#define NX_PRINTF(format_index, first_index)                                                       \
    __attribute__((format(printf, format_index, first_index)))

/* The causes that a caller may handle differently from other errors. */
enum nx_error_kind { NX_ERROR_OTHER, NX_ERROR_OUT_OF_MEMORY, NX_ERROR_CANCELLED };

struct nx_error {
    const char *code;   /* such as "NCC_EVRF064", or NULL */
    bool internal;      /* a bug in nxcc, as opposed to invalid input */
    char message[1536]; /* the subject, the actual value and the expected value */
    char hint[512];     /* the next step, or empty */
    enum nx_error_kind kind;
};

/* These functions return false, to allow `return nx_fail(...)`. */

/* Resets `error` and sets its message. */
bool nx_fail(struct nx_error *error, const char *format, ...) NX_PRINTF(2, 3);
/* As nx_fail, followed by ": " and the text of `errno_value`. */
bool nx_fail_errno(struct nx_error *error, int errno_value, const char *format, ...)
    NX_PRINTF(3, 4);
/* Sets the hint of `error`: the user's next step. */
bool nx_set_hint(struct nx_error *error, const char *format, ...) NX_PRINTF(2, 3);
/* Prepends the formatted text and ": " to the message of `error`. */
bool nx_add_error_context(struct nx_error *error, const char *format, ...) NX_PRINTF(2, 3);
