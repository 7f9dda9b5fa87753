/* What compiled and loaded executables share: preparation, serialization and destruction. */
#include "executable.h"

#include "admission.h"
#include "aliases.h"
#include "compiler/compiler.h"

struct engine_executable *engine_create_executable(struct nx_arena *arena,
                                                   struct engine_client *client,
                                                   const char *printable_name)
{
    struct engine_executable *executable = NX_NEW(arena, struct engine_executable, 1);
    executable->arena = arena;
    executable->client = client;
    executable->program.name = nx_strdup(arena, printable_name);
    return executable;
}

/* Returns the size of each of `ports`, and adds their sum to `total_bytes`. */
static size_t *compute_sizes(struct nx_arena *arena, struct hlo_io_specs ports,
                             uint64_t *total_bytes)
{
    size_t *sizes = NX_NEW(arena, size_t, ports.count);
    for (size_t i = 0; i < ports.count; i++) {
        sizes[i] = hlo_get_shape_bytes(ports.items[i].shape);
        *total_bytes = engine_add_saturating(*total_bytes, sizes[i]);
    }
    return sizes;
}

bool engine_prepare_executable(struct engine_executable *executable,
                               const struct engine_load_options *options, struct nx_error *error)
{
    struct nx_arena *arena = executable->arena;
    struct engine_program *program = &executable->program;
    struct rt_options runtime_options = {
        .reference = executable->stored.optlevel == 0,
        .threads = options->thread_count ? options->thread_count : executable->stored.jobs,
        .cpu_count = rt_get_thread_count(executable->client->thread_pool),
    };
    executable->runtime_program = rt_load_program(arena, program->module, &runtime_options, error);
    if (!executable->runtime_program)
        return false;
    program->signature = hlo_get_signature(arena, program->module);
    program->rank_count = rt_get_rank_count(executable->runtime_program);
    program->memory.workspace_bytes = rt_get_workspace_bytes(executable->runtime_program);
    executable->input_sizes =
        compute_sizes(arena, program->signature.inputs, &program->memory.input_bytes);
    executable->output_sizes =
        compute_sizes(arena, program->signature.outputs, &program->memory.output_bytes);
    return engine_assign_donors(executable, options->aliases, error);
}

void engine_executable_free(struct engine_executable *executable)
{
    if (executable)
        nx_arena_free(executable->arena);
}

const struct engine_program *engine_get_program(const struct engine_executable *executable)
{
    return &executable->program;
}

struct serialization {
    const struct engine_executable *executable;
    const char *tool_version;
    struct engine_buffer *neff;
};

[[nodiscard]] static bool serialize_executable(struct nx_arena *arena, void *context,
                                               struct nx_error *error)
{
    struct serialization *serialization = context;
    const struct engine_executable *executable = serialization->executable;
    const struct neff_host *stored = &executable->stored;
    /* compiler_pack() allocates in the module's arena, which other threads may be reading. */
    struct hlo_module module = *executable->program.module;
    module.arena = arena;
    struct compiler_options options = {.passes.level = stored->optlevel,
                                       .threads = stored->jobs,
                                       .uncompressed = !stored->compressed};
    struct compiler_record record = {.settings = stored->settings,
                                     .tool_version = serialization->tool_version,
                                     .arena_bytes = stored->arena_bytes};
    if (stored->format == NEFF_HOST_FORMAT)
        record.program = stored->program;
    struct neff_host contents = compiler_pack(&module, &options, record);
    struct nx_bytes bytes;
    if (!neff_host_to_bytes(arena, &contents, &bytes, error))
        return false;
    serialization->neff = engine_buffer_new(executable->client, ENGINE_NO_CORE, bytes.size, error);
    if (serialization->neff)
        memcpy(engine_get_buffer_data(serialization->neff), bytes.data, bytes.size);
    return serialization->neff != nullptr;
}

struct engine_buffer *engine_serialize(const struct engine_executable *executable,
                                       const char *tool_version, struct nx_error *error)
{
    struct serialization serialization = {executable, tool_version, nullptr};
    return nx_run_guarded(serialize_executable, &serialization, error) ? serialization.neff
                                                                       : nullptr;
}
