/* PJRT's error objects. */
#include "functions.h"

#include <stdio.h>
#include <stdlib.h>

struct pjrt_error {
    const void *function_table; /* null: the caller then uses the slots of the API */
    enum pjrt_error_code code;
    char *message;
};

static struct pjrt_error out_of_memory = {nullptr, PJRT_RESOURCE_EXHAUSTED,
                                          "out of memory on the host"};

struct pjrt_error *pjrt_error_new(enum pjrt_error_code code, const struct nx_error *error)
{
    struct pjrt_error *result = malloc(sizeof *result);
    char *message;
    if (!result || asprintf(&message, "%s%s%s", error->message, *error->hint ? "\nhint: " : "",
                            error->hint) < 0) {
        free(result);
        return &out_of_memory;
    }
    *result = (struct pjrt_error){nullptr, code, message};
    return result;
}

struct pjrt_error *pjrt_convert_error(const struct nx_error *error)
{
    switch (error->kind) {
    case NX_ERROR_OUT_OF_MEMORY:
        return pjrt_error_new(PJRT_RESOURCE_EXHAUSTED, error);
    case NX_ERROR_CANCELLED:
        return pjrt_error_new(PJRT_CANCELLED, error);
    default:
        return pjrt_error_new(error->internal ? PJRT_INTERNAL : PJRT_INVALID_ARGUMENT, error);
    }
}

bool pjrt_report_out_of_memory(struct nx_error *error)
{
    nx_fail(error, "%s", out_of_memory.message);
    error->kind = NX_ERROR_OUT_OF_MEMORY;
    return false;
}

bool pjrt_destroy_error(struct pjrt_object_args *args, struct nx_error *)
{
    if (args->self.error && args->self.error != &out_of_memory) {
        free(args->self.error->message);
        free(args->self.error);
    }
    return true;
}

bool pjrt_get_error_message(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_string(args, args->self.error->message);
}

bool pjrt_get_error_code(struct pjrt_int_args *args, struct nx_error *)
{
    args->value = args->self.error->code;
    return true;
}
