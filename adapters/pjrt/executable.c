/* The lifetime of executables, and their getters. */
#include "executable.h"

#include <stdlib.h>

bool pjrt_retain_executable(struct pjrt_pointer_args *args, struct nx_error *)
{
    args->self.executable->reference_count++;
    args->value = args->self.executable;
    return true;
}

bool pjrt_release_executable(struct pjrt_object_args *args, struct nx_error *)
{
    struct pjrt_executable *executable = args->self.executable;
    if (executable && --executable->reference_count == 0) {
        free(executable->cost_properties);
        nx_arena_free(executable->arena);
    }
    return true;
}

bool pjrt_delete_executable(struct pjrt_object_args *args, struct nx_error *)
{
    args->self.executable->is_deleted = true;
    return true;
}

bool pjrt_is_executable_deleted(struct pjrt_bool_args *args, struct nx_error *)
{
    args->value = args->self.executable->is_deleted;
    return true;
}

bool pjrt_get_executable_name(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_string(args, args->self.executable->name);
}

bool pjrt_get_fingerprint(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_string(args, args->self.executable->fingerprint);
}

bool pjrt_get_code_size(struct pjrt_size_args *args, struct nx_error *)
{
    args->value = args->self.executable->code.size;
    return true;
}

bool pjrt_get_compile_options(struct pjrt_owned_list_args *args, struct nx_error *)
{
    struct nx_bytes options = args->self.executable->options;
    return pjrt_set_borrowed_list(args, options.data, options.size);
}

/* ---- Devices ---- */

bool pjrt_get_partition_count(struct pjrt_size_args *args, struct nx_error *)
{
    args->value = args->self.executable->device_count;
    return true;
}

bool pjrt_get_executable_devices(struct pjrt_list_args *args, struct nx_error *)
{
    const struct pjrt_executable *executable = args->self.executable;
    return pjrt_set_list(args, executable->devices, executable->device_count);
}

bool pjrt_get_logical_ids(struct pjrt_list_args *args, struct nx_error *)
{
    const struct pjrt_executable *executable = args->self.executable;
    return pjrt_set_list(args, executable->logical_ids, executable->device_count);
}

bool pjrt_get_device_assignment(struct pjrt_owned_list_args *args, struct nx_error *)
{
    struct nx_bytes assignment = args->self.executable->device_assignment;
    return pjrt_set_borrowed_list(args, assignment.data, assignment.size);
}

/* ---- Parameters and outputs ---- */

static bool set_lists(struct pjrt_lists_args *args, size_t count, const void *items,
                      const size_t *sizes)
{
    args->count = count;
    args->items = items;
    args->sizes = sizes;
    return true;
}

bool pjrt_get_output_count(struct pjrt_size_args *args, struct nx_error *)
{
    args->value = args->self.executable->signature.outputs.count;
    return true;
}

bool pjrt_get_output_types(struct pjrt_list_args *args, struct nx_error *)
{
    const struct pjrt_executable *executable = args->self.executable;
    return pjrt_set_list(args, executable->output_types, executable->signature.outputs.count);
}

bool pjrt_get_output_dims(struct pjrt_lists_args *args, struct nx_error *)
{
    const struct pjrt_executable *executable = args->self.executable;
    return set_lists(args, executable->signature.outputs.count, executable->output_dims,
                     executable->output_ranks);
}

bool pjrt_get_output_memory_kinds(struct pjrt_lists_args *args, struct nx_error *)
{
    const struct pjrt_executable *executable = args->self.executable;
    return set_lists(args, executable->signature.outputs.count, executable->output_memory_kinds,
                     executable->output_memory_kind_sizes);
}

bool pjrt_get_parameter_shardings(struct pjrt_lists_args *args, struct nx_error *)
{
    struct pjrt_arrays parameters = args->self.executable->signature.parameters;
    return set_lists(args, parameters.count, parameters.shardings, parameters.sharding_sizes);
}

bool pjrt_get_output_shardings(struct pjrt_lists_args *args, struct nx_error *)
{
    struct pjrt_arrays outputs = args->self.executable->signature.outputs;
    /* XLA gives an empty tuple one sharding, and jaxlib ends the process without it. */
    return set_lists(args, outputs.count ? outputs.count : 1, outputs.shardings,
                     outputs.sharding_sizes);
}

static bool set_layouts(struct pjrt_counted_list_args *args, struct pjrt_arrays arrays)
{
    args->count = arrays.count;
    args->items = arrays.layouts;
    return true;
}

bool pjrt_get_parameter_layouts(struct pjrt_counted_list_args *args, struct nx_error *)
{
    return set_layouts(args, args->self.executable->signature.parameters);
}

bool pjrt_get_output_layouts(struct pjrt_counted_list_args *args, struct nx_error *)
{
    return set_layouts(args, args->self.executable->signature.outputs);
}
