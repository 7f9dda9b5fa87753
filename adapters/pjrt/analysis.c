/* Cost analysis, memory analysis and the program's text. As in XLA, costs and sizes are those of
 * one device. */
#include "base/number.h"
#include "compile_options.h"
#include "compile_options/options.h"
#include "executable.h"
#include "hlo/io.h"
#include "target/cost.h"

#include <stdlib.h>

uint64_t pjrt_get_temporary_bytes(const struct pjrt_executable *executable)
{
    return engine_get_program(executable->engine_executable)->memory.temporary_bytes;
}

bool pjrt_get_compiled_memory(struct pjrt_compiled_memory_args *args, struct nx_error *)
{
    const struct pjrt_executable *executable = args->executable;
    const struct pjrt_signature *signature = &executable->signature;
    struct pjrt_memory_sizes device = {.code = (int64_t)executable->code.size,
                                       .temporaries =
                                           (int64_t)pjrt_get_temporary_bytes(executable)},
                             host = {};
    for (size_t i = 0; i < signature->parameters.count; i++) {
        const struct pjrt_array *parameter = &signature->parameters.items[i];
        int64_t size = (int64_t)hlo_get_shape_bytes(parameter->shard_shape);
        device.arguments += size;
        device.aliased += parameter->is_donated ? size : 0;
    }
    for (size_t i = 0; i < signature->outputs.count; i++) {
        const struct pjrt_array *output = &signature->outputs.items[i];
        (output->memory_kind == PJRT_DEVICE_MEMORY ? &device : &host)->outputs +=
            (int64_t)hlo_get_shape_bytes(output->shard_shape);
    }
    device.aliased = NX_MIN(device.aliased, device.outputs);
    int64_t peak_bytes = device.arguments + device.outputs - device.aliased + device.temporaries;
    *args = (struct pjrt_compiled_memory_args){.header = args->header,
                                               .executable = args->executable,
                                               .device = device,
                                               .host = host,
                                               .peak_bytes = peak_bytes,
                                               .total_bytes = peak_bytes,
                                               .allocated_bytes = peak_bytes};
    return true;
}

static struct pjrt_named_value make_property(const char *name, double value)
{
    return (struct pjrt_named_value){.header = {sizeof(struct pjrt_named_value), nullptr},
                                     .name = name,
                                     .name_size = strlen(name),
                                     .type = PJRT_VALUE_FLOAT,
                                     .float_value = (float)value,
                                     .value_size = 1};
}

enum { PROPERTY_FLOPS, PROPERTY_BYTES_ACCESSED, PROPERTY_COUNT };

[[nodiscard]] static bool estimate_cost(struct nx_arena *arena, void *context,
                                        struct nx_error *error)
{
    struct pjrt_executable *executable = context;
    const struct hlo_module *module = pjrt_import_module(arena, executable, error);
    struct pjrt_compiled_memory_args memory = {.executable = executable};
    if (!module || !pjrt_get_compiled_memory(&memory, error))
        return false;
    const struct compile_options *options =
        engine_get_compile_options(emulator_get_options(executable->client->session));
    struct target_cost cost = target_estimate_cost(arena, module, &options->target);
    struct pjrt_named_value *properties = calloc(PROPERTY_COUNT, sizeof *properties);
    if (!properties)
        return pjrt_report_out_of_memory(error);
    properties[PROPERTY_FLOPS] =
        make_property("flops", cost.flops / (double)executable->device_count);
    /* A lower bound: one access to each argument and output. */
    properties[PROPERTY_BYTES_ACCESSED] =
        make_property("bytes accessed", (double)(memory.device.arguments + memory.device.outputs));
    struct pjrt_named_value *unset = nullptr;
    if (!atomic_compare_exchange_strong(&executable->cost_properties, &unset, properties))
        free(properties);
    return true;
}

bool pjrt_get_cost_analysis(struct pjrt_counted_list_args *args, struct nx_error *error)
{
    struct pjrt_executable *executable = args->self.executable;
    if (!executable->cost_properties && !nx_run_guarded(estimate_cost, executable, error))
        return false;
    args->items = executable->cost_properties;
    args->count = PROPERTY_COUNT;
    return true;
}

/* ---- as_text(): jaxlib prints an HloModuleProtoWithConfig ---- */

/* Field numbers, each prefixed by its message. */
enum {
    WRAPPER_MODULE = 1,
    WRAPPER_CONFIG = 2,
    CONFIG_LAYOUT = 1,
    CONFIG_REPLICA_COUNT = 4,
    CONFIG_PARTITION_COUNT = 5
};

/* The lowered module has opcodes that XLA does not know, so this writes the imported one. */
[[nodiscard]] static bool write_program(struct nx_arena *arena, void *context,
                                        struct nx_error *error)
{
    const struct pjrt_pointer_args *args = context;
    const struct hlo_module *module = pjrt_import_module(arena, args->self.executable, error);
    if (!module)
        return false;
    struct nx_bytes module_message = hlo_write_binary(arena, module);
    struct wire_output output = wire_output_new(arena, 0);
    wire_put_bytes(&output, WRAPPER_MODULE, module_message);
    struct wire_mark config = wire_begin_field(&output, WRAPPER_CONFIG);
    wire_put_bytes(&output, CONFIG_LAYOUT,
                   pjrt_find_field(module_message, WIRE_MODULE_PROGRAM_SHAPE, &(bool){true}).bytes);
    wire_put_integer(&output, CONFIG_REPLICA_COUNT, 1);
    wire_put_integer(&output, CONFIG_PARTITION_COUNT, args->self.executable->device_count);
    wire_end_field(&output, config);
    struct nx_bytes message = wire_finish_output(arena, &output);

    /* The caller first queries the size, with a null `code`. */
    struct pjrt_program *program = args->value;
    if (program->code && program->code_size < message.size)
        return nx_fail(error, "code_size is %zu, expected at least %zu", program->code_size,
                       message.size);
    if (program->code)
        memcpy(program->code, message.data, message.size);
    program->code_size = message.size;
    program->format = "hlo_with_config";
    program->format_size = strlen(program->format);
    return true;
}

bool pjrt_get_program_code(struct pjrt_pointer_args *args, struct nx_error *error)
{
    return pjrt_check_program_size(args->value, error) &&
           nx_run_guarded(write_program, args, error);
}
