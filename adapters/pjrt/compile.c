/* Creates executables. A serialized executable is the arguments of its compile: compiling again is
 * cheap, applies the current flags, and reports the findings of a graph from JAX's cache too. */
#include "base/hash.h"
#include "compile_options.h"
#include "executable.h"
#include "hlo/callback.h"
#include "hlo/entries.h"
#include "hlo/verify.h"
#include "hlo/wire.h"
#include "import/read.h"
#include "tokens.h"
#include "types.h"

#include <inttypes.h>

struct compilation {
    struct pjrt_client *client;
    struct nx_bytes code, options;
    struct pjrt_executable *executable;
};

static struct nx_bytes copy_bytes(struct nx_arena *arena, struct nx_bytes bytes)
{
    return (struct nx_bytes){nx_copy_array(arena, bytes.data, bytes.size, 1), bytes.size};
}

[[nodiscard]] static bool assign_devices(struct nx_arena *scratch,
                                         struct pjrt_executable *executable, struct nx_error *error)
{
    struct nx_arena *arena = executable->arena;
    struct pjrt_device_ids ids;
    if (!pjrt_parse_device_ids(scratch, executable->options, executable->client->device_count, &ids,
                               error))
        return false;
    executable->device_count = ids.count;
    executable->devices = NX_NEW(arena, struct pjrt_device *, ids.count);
    executable->logical_ids = NX_NEW(arena, struct pjrt_logical_id, ids.count);
    executable->device_assignment = pjrt_encode_device_assignment(arena, ids);
    for (size_t i = 0; i < ids.count; i++) {
        executable->logical_ids[i].partition = (int32_t)i;
        executable->devices[i] = pjrt_get_device(executable->client, ids.items[i], error);
        if (!executable->devices[i])
            return false;
    }
    return true;
}

static void describe_outputs(struct pjrt_executable *executable)
{
    struct nx_arena *arena = executable->arena;
    struct pjrt_arrays outputs = executable->signature.outputs;
    executable->output_types = NX_NEW(arena, int32_t, outputs.count);
    executable->output_memory_kinds = NX_NEW(arena, const char *, outputs.count);
    executable->output_memory_kind_sizes = NX_NEW(arena, size_t, outputs.count);
    executable->output_ranks = NX_NEW(arena, size_t, outputs.count);
    NX_LIST(int64_t) dims = {};
    for (size_t i = 0; i < outputs.count; i++) {
        const struct hlo_shape *shape = outputs.items[i].shard_shape;
        const char *memory_kind = pjrt_memory_kind_names[outputs.items[i].memory_kind];
        executable->output_types[i] = pjrt_type_to_number(shape->type);
        executable->output_memory_kinds[i] = memory_kind;
        executable->output_memory_kind_sizes[i] = strlen(memory_kind);
        executable->output_ranks[i] = shape->rank;
        for (size_t d = 0; d < shape->rank; d++)
            NX_PUSH(arena, &dims, shape->dims[d]);
    }
    executable->output_dims = dims.items;
}

struct hlo_module *pjrt_import_module(struct nx_arena *arena,
                                      const struct pjrt_executable *executable,
                                      struct nx_error *error)
{
    struct hlo_module *module = read_model_bytes(arena, executable->code, "the program", error);
    return module && hlo_verify_module(module, nullptr, error) ? module : nullptr;
}

static void free_engine_executable(void *executable)
{
    engine_executable_free(executable);
}

[[nodiscard]] static bool build_executable(struct nx_arena *arena, void *context,
                                           struct nx_error *error)
{
    struct compilation *compilation = context;
    struct nx_bytes code = compilation->code, options = compilation->options;
    struct pjrt_executable *executable = NX_NEW(arena, struct pjrt_executable, 1);
    *executable = (struct pjrt_executable){
        .arena = arena,
        .reference_count = 1,
        .client = compilation->client,
        .code = copy_bytes(arena, code),
        .options = copy_bytes(arena, options),
        .fingerprint =
            nx_format(arena, "%016" PRIx64,
                      nx_hash(nx_hash(0, code.data, code.size), options.data, options.size)),
    };
    struct nx_arena *scratch = nx_arena_new(arena);
    struct hlo_module *module = pjrt_import_module(scratch, executable, error);
    if (!module || !pjrt_check_option_names(options, error) ||
        !assign_devices(scratch, executable, error))
        return false;
    executable->name = nx_strdup(arena, module->name);
    executable->engine_executable = emulator_compile(
        compilation->client->session,
        &(struct emulator_graph){
            .name = module->name, .model = code, .module = pjrt_replace_tokens(module)},
        error);
    if (!executable->engine_executable)
        return false;
    nx_arena_own(arena, free_engine_executable, executable->engine_executable);
    const struct engine_program *program = engine_get_program(executable->engine_executable);
    if (program->rank_count != 1)
        return nx_fail(error, "%s is written for each of %zu ranks, expected global shapes",
                       program->name, program->rank_count);
    if (!pjrt_build_signature(arena, module, program, executable->device_count,
                              &executable->signature, error))
        return false;
    executable->has_callbacks = hlo_module_has_callback(module);
    describe_outputs(executable);
    nx_arena_free(scratch);
    compilation->executable = executable;
    return true;
}

bool pjrt_check_program_size(const struct pjrt_program *program, struct nx_error *error)
{
    return program->header.struct_size >= sizeof *program ||
           nx_fail(error, "PJRT_Program: struct_size is %zu, expected at least %zu",
                   program->header.struct_size, sizeof *program);
}

/* The content of the program determines its format, as for a file. */
bool pjrt_compile_program(struct pjrt_compile_args *args, struct nx_error *error)
{
    const struct pjrt_program *program = args->program;
    if (!pjrt_check_program_size(program, error))
        return false;
    struct compilation compilation = {
        .client = args->client,
        .code = {(const uint8_t *)program->code, program->code_size},
        .options = {args->options, args->options_size},
    };
    bool succeeded = nx_guard_and_retain(build_executable, &compilation, error);
    args->executable = compilation.executable;
    return succeeded;
}

/* ---- Serialization: a protobuf message with these fields, in this order ---- */

enum { FIELD_MAGIC = 1, FIELD_CODE, FIELD_OPTIONS };
static const char magic[] = "nxcc PJRT executable 1";

[[nodiscard]] static bool encode_executable(struct nx_arena *arena, void *context,
                                            struct nx_error *)
{
    struct pjrt_owned_list_args *args = context;
    const struct pjrt_executable *executable = args->self.executable;
    struct wire_output output = wire_output_new(arena, 0);
    wire_put_string(&output, FIELD_MAGIC, magic);
    wire_put_bytes(&output, FIELD_CODE, executable->code);
    wire_put_bytes(&output, FIELD_OPTIONS, executable->options);
    struct nx_bytes message = wire_finish_output(arena, &output);
    args->items = message.data;
    args->count = message.size;
    return true;
}

static void free_arena(void *arena)
{
    nx_arena_free(arena);
}

bool pjrt_serialize_executable(struct pjrt_owned_list_args *args, struct nx_error *error)
{
    if (args->self.executable->has_callbacks)
        return nx_fail(error, "cannot serialize %s: its host callbacks exist only in this process",
                       args->self.executable->name);
    args->owner = nx_guard_and_retain(encode_executable, args, error);
    args->deleter = free_arena;
    return args->owner != nullptr;
}

bool pjrt_deserialize_executable(struct pjrt_deserialize_args *args, struct nx_error *error)
{
    struct nx_bytes fields[FIELD_OPTIONS + 1] = {};
    struct wire_cursor cursor = wire_open_cursor((struct nx_bytes){args->data, args->size});
    for (struct wire_field field; wire_read_field(&cursor, &field);)
        if (field.number < NX_COUNT(fields))
            fields[field.number] = field.bytes;
    if (cursor.position != cursor.end || fields[FIELD_MAGIC].size != strlen(magic) ||
        memcmp(fields[FIELD_MAGIC].data, magic, strlen(magic)) != 0) {
        nx_fail(error, "the serialized executable is corrupt, or not from nxcc emulate");
        return nx_set_hint(error, "compile the function again");
    }
    struct compilation compilation = {
        .client = args->client,
        .code = fields[FIELD_CODE],
        .options = args->options_size ? (struct nx_bytes){args->options, args->options_size}
                                      : fields[FIELD_OPTIONS],
    };
    bool succeeded = nx_guard_and_retain(build_executable, &compilation, error);
    args->executable = compilation.executable;
    return succeeded;
}
