/* Converts results and errors to Python objects. */
#include "bridge.h"

#include <stdio.h>

struct json_call {
    bridge_json_function *function;
    const void *context;
    const char *text;
};

void bridge_raise_error(const struct nx_error *error)
{
    char message[sizeof error->message + sizeof error->hint + 64];
    snprintf(message, sizeof message, "%s%.32s%s%s%s%s", error->code ? "[" : "",
             error->code ? error->code : "", error->code ? "] " : "", error->message,
             *error->hint ? "\n  hint: " : "", error->hint);
    PyErr_SetString(PyExc_RuntimeError, message);
}

[[nodiscard]] static bool format_result(struct nx_arena *arena, void *context,
                                        struct nx_error *error)
{
    struct json_call *call = context;
    nx_fail(error, "out of memory"); /* the only cause of a null result from jansson */
    json_t *result = nx_json_own(arena, call->function(arena, call->context, error));
    call->text = result ? nx_json_format_line(arena, result) : nullptr;
    return result != nullptr;
}

PyObject *bridge_call_json_function(bridge_json_function *function, const void *context)
{
    struct json_call call = {function, context, nullptr};
    struct nx_error error;
    struct nx_arena *arena = nx_guard_and_retain(format_result, &call, &error);
    if (!arena) {
        bridge_raise_error(&error);
        return nullptr;
    }
    PyObject *text = PyUnicode_FromString(call.text);
    nx_arena_free(arena);
    return text;
}
