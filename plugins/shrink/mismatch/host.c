#include "host.h"

#include "support/io/io_specs.h"

static void free_client(void *client)
{
    engine_client_free(client);
}

static void free_options(void *options)
{
    engine_options_free(options);
}

static void free_executable(void *executable)
{
    engine_executable_free(executable);
}

bool host_open(struct nx_arena *arena, struct nx_string_list flags, struct host *host,
               struct nx_error *error)
{
    static const char *const overrides[PRECISION_COUNT] = {
        [PRECISION_AS_FLAGS] = "",
        [PRECISION_UNCAST] = "--auto-cast none",
        [PRECISION_BF16] = "--auto-cast all --auto-cast-type bf16",
    };
    host->client = engine_client_new(&(struct engine_client_options){}, error);
    if (!host->client)
        return false;
    nx_arena_own(arena, free_client, host->client);
    for (size_t i = 0; i < PRECISION_COUNT; i++) {
        struct nx_string_list arguments = {
            nx_copy_array(arena, flags.items, flags.count, sizeof *flags.items), flags.count,
            flags.count};
        nx_string_list_add_tokens(arena, &arguments, overrides[i], " ");
        host->options[i] = engine_options_new(arguments, error);
        if (!host->options[i])
            return nx_add_error_context(error, "the host cannot compute a reference");
        nx_arena_own(arena, free_options, host->options[i]);
    }
    return true;
}

const struct engine_executable *host_compile(struct nx_arena *arena, const struct host *host,
                                             const struct hlo_module *module,
                                             enum host_precision precision, struct nx_error *error)
{
    struct engine_executable *executable =
        engine_compile_module(host->client, module, host->options[precision], nullptr, error);
    if (executable)
        nx_arena_own(arena, free_executable, executable);
    else
        nx_add_error_context(error, "the host cannot compute a reference");
    return executable;
}

void **host_execute(struct nx_arena *arena, const struct engine_executable *executable,
                    const void *const *inputs, struct nx_error *error)
{
    const struct engine_program *program = engine_get_program(executable);
    void **outputs = engine_check_host_memory(program, 0, error)
                         ? allocate_outputs(arena, program, error)
                         : nullptr;
    return outputs && engine_execute(executable, inputs, outputs,
                                     &(struct engine_execute_options){}, error)
               ? outputs
               : nullptr;
}

const void **host_compute_values(struct nx_arena *arena, const struct host *host,
                                 const struct scope *scope, struct values values,
                                 struct nx_error *error)
{
    /* Inputs are not computed, since --auto-cast would round them. */
    struct values inputs = wrap_module(arena, scope->module).inputs, computed = {};
    const void **input_data = NX_NEW(arena, const void *, scope->module->entry->instructions.count);
    for (size_t i = 0; i < inputs.count; i++)
        if (hlo_is_array(inputs.items[i].instruction->shape))
            input_data[inputs.items[i].instruction->index] = scope->inputs[i];
    const void **data = NX_NEW(arena, const void *, values.count);
    for (size_t i = 0; i < values.count; i++) {
        data[i] = input_data[values.items[i].instruction->index];
        if (!data[i])
            NX_PUSH(arena, &computed, values.items[i]);
    }
    if (computed.count == 0)
        return data;

    struct nx_arena *scratch = nx_arena_new(arena);
    const struct engine_executable *executable =
        host_compile(scratch, host, build_value_module(scratch, scope->module, computed),
                     PRECISION_AS_FLAGS, error);
    void **results = executable ? host_execute(arena, executable, scope->inputs, error) : nullptr;
    nx_arena_free(scratch);
    if (!results)
        return nullptr;
    for (size_t i = 0; i < values.count; i++)
        if (!data[i])
            data[i] = *results++;
    return data;
}
