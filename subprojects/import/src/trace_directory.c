/* torch_neuronx.trace writes the graph with its weights as the last parameters, each weight as a
 * .npy file, and this metadata.json:
 *
 *     {"model_files": "graph.hlo", "version": "1.0", "weights": {"2": "weights/2.npy"}}
 *
 * Each key of `weights` is a parameter number. Paths are relative to the directory. */
#include "trace_directory.h"

#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "import/read.h"
#include "tensor/npy.h"

#include <string.h>
#include <unistd.h>

#define METADATA_FILE "metadata.json"
#define DEFAULT_GRAPH_FILE "graph.hlo"

constexpr int MAX_METADATA_BYTES = 64 << 20;

struct trace {
    struct nx_arena *arena;
    const char *directory;
    struct hlo_module *module;
};

static const char *join_trace_path(const struct trace *trace, const char *name)
{
    return nx_format(trace->arena, "%s/%s", trace->directory, name);
}

[[nodiscard]] static bool read_graph(struct trace *trace, const char *name, struct nx_error *error)
{
    const char *path = join_trace_path(trace, name);
    struct nx_bytes bytes;
    if (nx_file_read(trace->arena, path, HLO_MAX_FILE_BYTES, &bytes, error))
        trace->module = read_model_bytes(trace->arena, bytes, path, error);
    return trace->module != nullptr;
}

[[nodiscard]] static json_t *read_metadata(const struct trace *trace, const char *path,
                                           struct nx_error *error)
{
    struct nx_bytes bytes;
    if (!nx_file_read(trace->arena, path, MAX_METADATA_BYTES, &bytes, error))
        return nullptr;
    return nx_json_parse(trace->arena, bytes, JSON_REJECT_DUPLICATES, path, error);
}

[[nodiscard]] static bool check_metadata(const struct trace *trace, const json_t *metadata,
                                         struct nx_error *error)
{
    const char *version = json_string_value(json_object_get(metadata, "version"));
    if (version && !nx_starts_with(version, "1."))
        return nx_fail(error, "expected version 1.0, found %s",
                       nx_make_printable(trace->arena, version));
    if (!json_is_string(json_object_get(metadata, "model_files")))
        return nx_fail(error, "expected \"model_files\" to be the name of the graph's file");
    const json_t *weights = json_object_get(metadata, "weights");
    bool has_no_weights = !weights || json_is_null(weights) ||
                          (json_is_array(weights) && json_array_size(weights) == 0);
    return has_no_weights || json_is_object(weights) ||
           nx_fail(error, "expected \"weights\" to map parameter numbers to .npy files");
}

[[nodiscard]] static bool inline_weight(const struct trace *trace,
                                        struct hlo_instruction *parameter, const char *file,
                                        struct nx_error *error)
{
    struct nx_arena *arena = trace->arena;
    const char *path = join_trace_path(trace, file);
    struct nx_tensor weight;
    if (!nx_npy_read(arena, path, parameter->shape->type, &weight, error))
        return false;
    const struct hlo_shape *actual_shape =
        hlo_make_array_shape(arena, weight.type, (struct hlo_ints){weight.dims, weight.rank});
    if (!hlo_shape_equal(actual_shape, parameter->shape)) {
        nx_fail(error, "%s: expected %s for parameter %s, found %s", nx_make_printable(arena, path),
                hlo_shape_to_text(arena, parameter->shape),
                hlo_describe_instruction(arena, parameter), hlo_shape_to_text(arena, actual_shape));
        return nx_set_hint(error, "trace the model again, into an empty directory");
    }
    parameter->opcode = HLO_CONSTANT;
    parameter->attribute_count = 0;
    parameter->attributes = nullptr;
    parameter->literal = nx_copy_array(arena, &weight.data, 1, sizeof weight.data);
    return true;
}

/* Indexes the parameters by number, and also by name, which torch-neuronx permits as a key. */
static struct nx_map *index_parameters(struct nx_arena *arena, const struct hlo_computation *entry)
{
    struct nx_map *parameters = nx_map_new(arena);
    for (size_t i = 0; i < entry->parameters.count; i++) {
        const char *name = entry->parameters.items[i]->name;
        *nx_map_get_slot(parameters, name, strlen(name)) = entry->parameters.items[i];
    }
    for (size_t i = 0; i < entry->parameters.count; i++) {
        const char *number = nx_format(arena, "%zu", i);
        *nx_map_get_slot(parameters, number, strlen(number)) = entry->parameters.items[i];
    }
    return parameters;
}

/* The remaining parameters keep their relative order. */
static void renumber_parameters(struct hlo_module *module)
{
    struct hlo_computation *entry = module->entry;
    size_t count = entry->parameters.count;
    int64_t *numbers = NX_NEW(module->arena, int64_t, count);
    entry->parameters.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct hlo_instruction *parameter = entry->parameters.items[i];
        numbers[i] = parameter->opcode == HLO_PARAMETER ? (int64_t)entry->parameters.count : -1;
        if (numbers[i] < 0)
            continue;
        hlo_set_int(module->arena, parameter, HLO_ATTR_PARAMETER_NUMBER, numbers[i]);
        entry->parameters.items[entry->parameters.count++] = parameter;
    }
    for (size_t i = 0; i < module->aliases.count; i++) {
        int64_t *number = &module->aliases.items[i].parameter;
        *number = (uint64_t)*number < count ? numbers[*number] : -1;
    }
}

[[nodiscard]] static bool inline_weights(const struct trace *trace, json_t *weights,
                                         const char *display_path, struct nx_error *error)
{
    const struct hlo_computation *entry = trace->module->entry;
    struct nx_map *parameters = index_parameters(trace->arena, entry);
    for (void *iterator = json_object_iter(weights); iterator;
         iterator = json_object_iter_next(weights, iterator)) {
        const char *key = json_object_iter_key(iterator);
        const char *file = json_string_value(json_object_iter_value(iterator));
        struct hlo_instruction *parameter = nx_map_get(parameters, key, strlen(key));
        if (!file || !parameter || parameter->opcode != HLO_PARAMETER) {
            nx_fail(error,
                    "%s: expected weight \"%s\" to name a .npy file for one of the graph's %zu "
                    "parameters, by its number",
                    display_path, nx_make_printable(trace->arena, key), entry->parameters.count);
            return nx_set_hint(error,
                               "pass the graph's file instead, to keep the weights as inputs");
        }
        if (!inline_weight(trace, parameter, file, error))
            return false;
    }
    renumber_parameters(trace->module);
    return true;
}

[[nodiscard]] static bool read_trace(struct trace *trace, struct nx_error *error)
{
    const char *path = join_trace_path(trace, METADATA_FILE),
               *display_path = nx_make_printable(trace->arena, path);
    if (access(path, F_OK) != 0) {
        /* Without weight inlining, the weights are inputs and the directory contains only the
         * graph. */
        if (access(join_trace_path(trace, DEFAULT_GRAPH_FILE), F_OK) == 0)
            return read_graph(trace, DEFAULT_GRAPH_FILE, error);
        nx_fail(error, "%s is a directory with neither " METADATA_FILE " nor " DEFAULT_GRAPH_FILE,
                nx_make_printable(trace->arena, trace->directory));
        return nx_set_hint(error, "pass an HLO file, or the `model` directory that "
                                  "torch_neuronx.trace writes in its compiler_workdir");
    }
    json_t *metadata = read_metadata(trace, path, error);
    if (!metadata)
        return false;
    if (!check_metadata(trace, metadata, error)) {
        nx_add_error_context(error, "%s", display_path);
        return nx_set_hint(error, "pass the graph's file instead, to keep the weights as inputs");
    }
    return read_graph(trace, json_string_value(json_object_get(metadata, "model_files")), error) &&
           inline_weights(trace, json_object_get(metadata, "weights"), display_path, error);
}

struct hlo_module *read_trace_directory(struct nx_arena *arena, const char *directory,
                                        struct nx_error *error)
{
    struct trace trace = {arena, directory, nullptr};
    return read_trace(&trace, error) ? trace.module : nullptr;
}

void list_trace_files(struct nx_arena *arena, const char *path, struct nx_string_list *files)
{
    const struct trace trace = {arena, path, nullptr};
    NX_PUSH(arena, files, join_trace_path(&trace, DEFAULT_GRAPH_FILE));
    NX_PUSH(arena, files, join_trace_path(&trace, METADATA_FILE));
    struct nx_error ignored_error;
    json_t *metadata =
        read_metadata(&trace, join_trace_path(&trace, METADATA_FILE), &ignored_error);
    const char *graph = json_string_value(json_object_get(metadata, "model_files"));
    if (graph)
        NX_PUSH(arena, files, join_trace_path(&trace, graph));
    json_t *weights = json_object_get(metadata, "weights");
    for (void *iterator = json_object_iter(weights); iterator;
         iterator = json_object_iter_next(weights, iterator))
        if (json_is_string(json_object_iter_value(iterator)))
            NX_PUSH(arena, files,
                    join_trace_path(&trace, json_string_value(json_object_iter_value(iterator))));
}
