/* The functions whose result does not depend on their object. */
#include "base/list.h"
#include "functions.h"

static char ready_event;
struct pjrt_event *const pjrt_ready_event = (struct pjrt_event *)&ready_event;

bool pjrt_get_ready_event(struct pjrt_pointer_args *args, struct nx_error *)
{
    args->value = pjrt_ready_event;
    return true;
}

bool pjrt_call_when_ready(struct pjrt_on_ready_args *args, struct nx_error *)
{
    args->callback(nullptr, args->context);
    return true;
}

bool pjrt_ignore_object(struct pjrt_object_args *, struct nx_error *)
{
    return true;
}

bool pjrt_initialize_plugin(struct pjrt_empty_args *, struct nx_error *)
{
    return true;
}

bool pjrt_get_true(struct pjrt_bool_args *args, struct nx_error *)
{
    args->value = true;
    return true;
}

bool pjrt_get_false(struct pjrt_bool_args *args, struct nx_error *)
{
    args->value = false;
    return true;
}

bool pjrt_get_process_index(struct pjrt_int_args *args, struct nx_error *)
{
    args->value = 0;
    return true;
}

bool pjrt_get_replica_count(struct pjrt_size_args *args, struct nx_error *)
{
    args->value = 1;
    return true;
}

bool pjrt_get_empty_list(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_list(args, nullptr, 0);
}

bool pjrt_get_no_named_values(struct pjrt_counted_list_args *args, struct nx_error *)
{
    args->items = nullptr;
    args->count = 0;
    return true;
}

static void delete_nothing(void *)
{
}

bool pjrt_set_borrowed_list(struct pjrt_owned_list_args *args, const void *items, size_t count)
{
    args->items = items;
    args->count = count;
    args->owner = args->self.executable; /* any pointer but null */
    args->deleter = delete_nothing;
    return true;
}

bool pjrt_get_device_attributes(struct pjrt_owned_list_args *args, struct nx_error *)
{
    return pjrt_set_borrowed_list(args, nullptr, 0);
}

bool pjrt_get_platform_name(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_string(args, "neuron");
}

bool pjrt_get_platform_version(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_string(args, "nxcc " NXCC_VERSION " (virtual NeuronCores)");
}

bool pjrt_get_plugin_attributes(struct pjrt_plugin_attributes_args *args, struct nx_error *)
{
    /* jaxlib serializes programs for this version, or for its own if that is older. */
    static const int64_t stablehlo_version[] = {1, 20, 0};
    static const char name[] = "stablehlo_current_version";
    static const struct pjrt_named_value attribute = {
        .header = {sizeof attribute, nullptr},
        .name = name,
        .name_size = sizeof name - 1,
        .type = PJRT_VALUE_INT64_LIST,
        .int64_list = stablehlo_version,
        .value_size = NX_COUNT(stablehlo_version),
    };
    args->items = &attribute;
    args->count = 1;
    return true;
}
