/* The function tables. Each entry copies the caller's argument struct into a complete one and back,
 * so that no function reads or writes past `struct_size`. */
#include "base/number.h"
#include "functions.h"

#include <pthread.h>

[[nodiscard]] static struct pjrt_error *report_short_struct(const char *name, size_t struct_size,
                                                            size_t required_size)
{
    struct nx_error error;
    nx_fail(&error, "PJRT_%s: struct_size is %zu, expected at least %zu", name, struct_size,
            required_size);
    nx_set_hint(&error, "upgrade jaxlib");
    return pjrt_convert_error(&error);
}

#define X(table, slot, name, function, arguments, last_field)                                      \
    static struct pjrt_error *call_##name(void *caller_args)                                       \
    {                                                                                              \
        struct pjrt_##arguments##_args args = {};                                                  \
        size_t struct_size = ((const struct pjrt_header *)caller_args)->struct_size;               \
        size_t required_size =                                                                     \
            offsetof(typeof(args), last_field) + sizeof(typeof(args.last_field));                  \
        if (struct_size < required_size)                                                           \
            return report_short_struct(#name, struct_size, required_size);                         \
        size_t shared_size = NX_MIN(struct_size, sizeof args);                                     \
        memcpy(&args, caller_args, shared_size);                                                   \
        struct nx_error error;                                                                     \
        if (!pjrt_##function(&args, &error))                                                       \
            return pjrt_convert_error(&error);                                                     \
        memcpy(caller_args, &args, shared_size);                                                   \
        return nullptr;                                                                            \
    }
#include "functions.def"
#undef X

static struct pjrt_error *report_unimplemented(void *)
{
    struct nx_error error;
    nx_fail(&error, "nxcc's virtual NeuronCores do not implement this PJRT function");
    return pjrt_error_new(PJRT_UNIMPLEMENTED, &error);
}

static struct {
    struct pjrt_extension header;
    pjrt_function *slots[2];
} shardings = {.header = {sizeof shardings, PJRT_EXTENSION_SHARDINGS, nullptr}};

static struct {
    struct pjrt_extension header;
    pjrt_function *slots[7];
} layouts = {.header = {sizeof layouts, PJRT_EXTENSION_LAYOUTS, &shardings.header}};

static struct pjrt_api api = {
    .header = {sizeof api, &layouts.header},
    .version = {{sizeof api.version, nullptr}, PJRT_MAJOR_VERSION, PJRT_MINOR_VERSION},
};

static void fill_tables()
{
    for (int slot = 0; slot < PJRT_SLOT_COUNT; slot++)
        api.slots[slot] = report_unimplemented;
    enum { API, SHARDINGS, LAYOUTS };
    pjrt_function **tables[] = {
        [API] = api.slots, [SHARDINGS] = shardings.slots, [LAYOUTS] = layouts.slots};
#define X(table, slot, name, function, arguments, last_field) tables[table][slot] = call_##name;
#include "functions.def"
#undef X
}

const struct pjrt_api *GetPjrtApi()
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    return &api;
}
