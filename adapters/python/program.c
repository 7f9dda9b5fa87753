/* Loads host NEFFs, and executes them on the memory of Python's arrays. */
#include "bridge.h"
#include "engine/engine.h"
#include "interrupt.h"
#include "tensor/keys.h"
#include "tensor/npy.h"

struct bridge_program {
    struct nx_arena *arena;
    struct engine_executable *executable;
    struct key_index *keys;
};

struct program_load {
    const char *path;
    struct bridge_program *program;
};

struct key_query {
    const struct bridge_program *program;
    const char *key;
};

struct execution {
    const struct engine_executable *executable;
    PyObject *inputs, *outputs;
    bool is_interruptible;
};

/* All programs share its threads. It is created under the GIL, and never freed. */
static struct engine_client *client;

static void release_executable(void *executable)
{
    engine_executable_free(executable);
}

[[nodiscard]] static bool load_program(struct nx_arena *arena, void *context,
                                       struct nx_error *error)
{
    struct program_load *load = context;
    struct bridge_program *program = load->program = NX_NEW(arena, struct bridge_program, 1);
    program->arena = arena;
    program->executable =
        engine_load_file(client, load->path, &(struct engine_load_options){}, error);
    if (!program->executable)
        return false;
    nx_arena_own(arena, release_executable, program->executable);
    const struct hlo_io_specs *inputs = &engine_get_program(program->executable)->signature.inputs;
    program->keys = keys_new(arena);
    for (size_t i = 0; i < inputs->count; i++)
        keys_add_input(program->keys, i, inputs->items[i].name, inputs->items[i].label);
    return true;
}

struct bridge_program *nxcc_load_program(const char *path)
{
    struct nx_error error;
    struct program_load load = {.path = path};
    if (!client)
        client = engine_client_new(&(struct engine_client_options){}, &error);
    PyThreadState *thread_state = PyEval_SaveThread();
    bool is_loaded = client && nx_guard_and_retain(load_program, &load, &error);
    PyEval_RestoreThread(thread_state);
    if (!is_loaded)
        bridge_raise_error(&error);
    return is_loaded ? load.program : nullptr;
}

void nxcc_free_program(struct bridge_program *program)
{
    nx_arena_free(program->arena);
    engine_trim_cache(client);
}

struct engine_buffer *nxcc_allocate_buffer(size_t size, void **data)
{
    struct nx_error error;
    struct engine_buffer *buffer = engine_buffer_new(client, ENGINE_NO_CORE, size, &error);
    if (buffer)
        *data = engine_get_buffer_data(buffer);
    else
        bridge_raise_error(&error);
    return buffer;
}

void nxcc_free_buffer(struct engine_buffer *buffer)
{
    engine_buffer_free(buffer);
}

static json_t *specs_to_json(struct nx_arena *arena, const struct hlo_io_specs *specs)
{
    json_t *list = json_array();
    for (size_t i = 0; i < specs->count; i++) {
        const struct hlo_io_spec *spec = &specs->items[i];
        json_t *dims = json_array();
        for (size_t axis = 0; axis < spec->shape->rank; axis++)
            json_array_append_new(dims, json_integer(spec->shape->dims[axis]));
        json_array_append_new(list, json_pack("{so so ss so}", "name",
                                              nx_string_to_json(arena, spec->name), "label",
                                              nx_string_to_json(arena, spec->label), "dtype",
                                              nx_get_dtype_name(spec->shape->type), "shape", dims));
    }
    return list;
}

static json_t *describe_program(struct nx_arena *arena, const void *executable, struct nx_error *)
{
    const struct engine_program *program = engine_get_program(executable);
    return json_pack("{sI so so}", "rank_count", (json_int_t)program->rank_count, "inputs",
                     specs_to_json(arena, &program->signature.inputs), "outputs",
                     specs_to_json(arena, &program->signature.outputs));
}

PyObject *nxcc_describe_program(const struct bridge_program *program)
{
    return bridge_call_json_function(describe_program, program->executable);
}

static json_t *find_inputs(struct nx_arena *, const void *context, struct nx_error *)
{
    const struct key_query *query = context;
    struct key_matches matches = keys_find_inputs(query->program->keys, query->key);
    json_t *indices = json_array();
    for (size_t i = 0; i < matches.count; i++)
        json_array_append_new(indices, json_integer((json_int_t)matches.items[i]));
    return indices;
}

PyObject *nxcc_find_inputs(const struct bridge_program *program, const char *key)
{
    return bridge_call_json_function(find_inputs, &(struct key_query){program, key});
}

static void release_view(void *view)
{
    PyBuffer_Release(view);
}

/* Returns the address of the data of each of `arrays`, which stays valid until `arena` is freed.
 * `flags` are those of the buffer protocol. */
[[nodiscard]] static void **get_array_data(struct nx_arena *arena, PyObject *arrays,
                                           const struct hlo_io_specs *specs, size_t rank_count,
                                           int flags, struct nx_error *error)
{
    size_t count = rank_count * specs->count;
    if (PyList_Size(arrays) != (ssize_t)count) {
        nx_fail(error, "expected a list of %zu arrays", count);
        return nullptr;
    }
    Py_buffer *views = NX_NEW(arena, Py_buffer, count);
    void **addresses = NX_NEW(arena, void *, count);
    for (size_t i = 0; i < count; i++) {
        const struct hlo_io_spec *spec = &specs->items[i % specs->count];
        size_t size = hlo_get_shape_bytes(spec->shape);
        bool has_view =
            PyObject_GetBuffer(PyList_GetItem(arrays, (ssize_t)i), &views[i], flags) == 0;
        if (has_view)
            nx_arena_own(arena, release_view, &views[i]);
        if (!has_view || (size_t)views[i].len != size) {
            nx_fail(error, "%s is not a contiguous array of %zu bytes",
                    nx_make_printable(arena, spec->name), size);
            return nullptr;
        }
        addresses[i] = views[i].buf;
        /* NumPy does not define the unused bits of a type that is narrower than a byte. */
        if (flags != PyBUF_WRITABLE && size > 0 && nx_types[spec->shape->type].bits < 8)
            addresses[i] = (void *)nx_canonicalize_elements(arena, spec->shape->type, addresses[i],
                                                            size, error);
        if (size > 0 && !addresses[i])
            return nullptr;
    }
    return addresses;
}

[[nodiscard]] static bool execute_program(struct nx_arena *arena, void *context,
                                          struct nx_error *error)
{
    const struct execution *execution = context;
    const struct engine_program *program = engine_get_program(execution->executable);
    void **inputs = get_array_data(arena, execution->inputs, &program->signature.inputs,
                                   program->rank_count, PyBUF_SIMPLE, error);
    void **outputs = inputs ? get_array_data(arena, execution->outputs, &program->signature.outputs,
                                             program->rank_count, PyBUF_WRITABLE, error)
                            : nullptr;
    /* The outputs are allocated, but Linux has not yet committed their pages. */
    if (!outputs || !engine_check_host_memory(program, 0, error))
        return false;
    struct engine_execute_options options = {
        .cancel_flag = execution->is_interruptible ? interrupt_start_watching() : nullptr};
    PyThreadState *thread_state = PyEval_SaveThread();
    bool succeeded = engine_execute(execution->executable, (const void *const *)inputs, outputs,
                                    &options, error);
    if (options.cancel_flag)
        interrupt_stop_watching();
    PyEval_RestoreThread(thread_state);
    return succeeded;
}

bool nxcc_execute_program(const struct bridge_program *program, PyObject *inputs, PyObject *outputs,
                          bool is_interruptible)
{
    struct execution execution = {program->executable, inputs, outputs, is_interruptible};
    struct nx_error error;
    if (nx_run_guarded(execute_program, &execution, &error))
        return true;
    if (error.kind != NX_ERROR_CANCELLED)
        bridge_raise_error(&error);
    return false;
}
