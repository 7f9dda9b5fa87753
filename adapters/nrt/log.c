#include "log.h"

#include "base/text.h"

#include <stdio.h>

static void print_error(const char *function, enum nrt_status status, const char *message,
                        const char *hint)
{
    fprintf(stderr, "nxcc libnrt: %s: %s (%s)\n%s%s%s", function, message,
            nrt_get_status_name(status), *hint ? "  hint: " : "", hint, *hint ? "\n" : "");
}

enum nrt_status log_failure(const char *function, enum nrt_status status, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    print_error(function, status, message, "");
    return status;
}

enum nrt_status log_engine_error(const char *function, enum nrt_status status,
                                 const struct nx_error *error)
{
    if (error->kind == NX_ERROR_OUT_OF_MEMORY)
        status = NRT_RESOURCE;
    print_error(function, status, error->message, error->hint);
    return status;
}

struct display_name make_display_name(const char *name)
{
    struct display_name display_name = {"(unnamed)"};
    if (name && *name)
        nx_escape_text(display_name.text, sizeof display_name.text, name, strlen(name));
    return display_name;
}

const char *nrt_get_status_as_str(enum nrt_status status)
{
    return nrt_get_status_name(status);
}
