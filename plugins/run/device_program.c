#include "device_program.h"

#include "hlo/build.h"
#include "neff/neff.h"

static void free_executable(void *executable)
{
    engine_executable_free(executable);
}

/* A hardware NEFF has no graph, so --random-inputs gets one that has only the parameters. */
static const struct hlo_module *build_parameter_module(struct nx_arena *arena,
                                                       const struct hlo_io_specs *inputs)
{
    static const struct hlo_origin empty_metadata;
    static const struct hlo_instruction prototype = {.name = "input", .origin = &empty_metadata};
    struct hlo_module *module = hlo_module_new(arena, "device");
    module->entry = hlo_computation_new(module, "main");
    struct hlo_builder b = {module, module->entry, &prototype};
    for (size_t i = 0; i < inputs->count; i++)
        hlo_emit_parameter(&b, inputs->items[i].shape);
    module->entry->root = hlo_emit_tuple(&b, nullptr, 0);
    return module;
}

const struct engine_program *load_device_program(struct nx_arena *arena,
                                                 struct engine_client *client, const char *path,
                                                 struct device_model **model,
                                                 struct nx_error *error)
{
    struct neff neff;
    struct device *device =
        neff_open_path(arena, path, &neff, error) ? device_open(arena, error) : nullptr;
    *model = device ? device_load(device, neff.file, path, error) : nullptr;
    if (!*model)
        return nullptr;
    struct engine_program *program = NX_NEW(arena, struct engine_program, 1);
    *program = (struct engine_program){
        .name = neff.path, .signature = *device_get_signature(*model), .rank_count = 1};
    if (neff_detect_kind(neff.file) != NEFF_KIND_HOST) {
        program->module = build_parameter_module(arena, &program->signature.inputs);
        return program;
    }
    /* With the graph of a host NEFF, a seed gives the same inputs as without --device. */
    struct engine_executable *executable =
        engine_load(client, neff.file, path, &(struct engine_load_options){}, error);
    if (!executable)
        return nullptr;
    nx_arena_own(arena, free_executable, executable);
    program->module = engine_get_program(executable)->module;
    return program;
}
