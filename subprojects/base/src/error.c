#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void reset_error(struct nx_error *error, const char *format, va_list arguments)
    NX_PRINTF(2, 0);

static void reset_error(struct nx_error *error, const char *format, va_list arguments)
{
    /* An argument may point into the error itself. */
    struct nx_error new_error = {0};
    vsnprintf(new_error.message, sizeof new_error.message, format, arguments);
    *error = new_error;
}

static void append_cause(struct nx_error *error, const char *text)
{
    size_t length = strlen(error->message);
    snprintf(error->message + length, sizeof error->message - length, ": %s", text);
}

bool nx_fail(struct nx_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    reset_error(error, format, arguments);
    va_end(arguments);
    return false;
}

bool nx_fail_errno(struct nx_error *error, int errno_value, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    reset_error(error, format, arguments);
    va_end(arguments);
    append_cause(error, strerror(errno_value));
    return false;
}

bool nx_set_hint(struct nx_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->hint, sizeof error->hint, format, arguments);
    va_end(arguments);
    return false;
}

bool nx_add_error_context(struct nx_error *error, const char *format, ...)
{
    char cause[sizeof error->message];
    memcpy(cause, error->message, sizeof cause);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    append_cause(error, cause);
    return false;
}
