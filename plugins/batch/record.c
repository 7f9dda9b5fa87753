/* batch.json in a graph's directory: the model that owns it, the key of its NEFF, and the peak
 * memory of the compile. A missing or corrupt record only causes a recompile. */
#include "record.h"

#include "base/json.h"
#include "graph.h"
#include "neff/kind.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int RECORD_VERSION = 1;
constexpr int MAX_JSON_BYTES = 16 << 20;

const json_t *record_read(struct nx_arena *arena, const char *path)
{
    struct nx_bytes bytes;
    struct nx_error ignored;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !nx_file_read(arena, path, MAX_JSON_BYTES, &bytes, &ignored))
        return nullptr;
    return nx_json_parse(arena, bytes, 0, path, &ignored);
}

static bool has_string_member(struct nx_arena *arena, const json_t *record, const char *key,
                              const char *text)
{
    return text && json_equal(json_object_get(record, key),
                              nx_json_own(arena, nx_string_to_json(arena, text)));
}

/* ---- Ownership ---- */

/* Whether `json` has every key that batch writes, unlike a user's file of the same name. */
static bool is_record(const json_t *json)
{
    return json_integer_value(json_object_get(json, "version")) == RECORD_VERSION &&
           json_is_string(json_object_get(json, "model")) && json_object_get(json, "key") &&
           json_object_get(json, "neff") && json_is_integer(json_object_get(json, "model_bytes")) &&
           json_is_integer(json_object_get(json, "peak_bytes"));
}

/* The length of the leading directories that two paths have in common. */
static size_t get_common_prefix_length(const char *left, const char *right)
{
    size_t length = 0;
    for (size_t i = 0; left[i] && left[i] == right[i]; i++)
        if (left[i] == '/')
            length = i + 1;
    return length;
}

/* Whether the report in `directory` is of a compile of `graph`: at its current path, or before the
 * model and `directory` were moved together. */
static bool report_names_graph(struct nx_arena *arena, const char *directory,
                               const struct graph *graph)
{
    const json_t *argv = json_object_get(
        record_read(arena, nx_format(arena, "%s/" GRAPH_REPORT, directory)), "argv");
    const char *old_model = json_string_value(json_array_get(argv, ARGV_MODEL_INDEX));
    const char *old_neff = json_string_value(json_array_get(argv, ARGV_OUTPUT_INDEX));
    if (!old_model || !old_neff)
        return false;
    const char *neff = nx_format(arena, "%s%s.neff", directory, strrchr(directory, '/'));
    size_t old_length = get_common_prefix_length(old_model, old_neff);
    size_t length = get_common_prefix_length(graph->path, neff);
    return strcmp(old_model + old_length, graph->path + length) == 0 &&
           strcmp(old_neff + old_length, neff + length) == 0 &&
           (strcmp(old_model, graph->path) == 0 ||
            (access(old_model, F_OK) != 0 && errno == ENOENT));
}

bool record_proves_ownership(struct nx_arena *arena, const char *directory,
                             const struct graph *graph)
{
    const char *path = nx_format(arena, "%s/" GRAPH_RECORD, directory);
    const json_t *record = record_read(arena, path);
    /* A power failure can leave a malformed record. */
    if (!record)
        return access(path, F_OK) == 0 && report_names_graph(arena, directory, graph);
    if (!is_record(record))
        return false;
    const char *owner = json_string_value(json_object_get(record, "model"));
    return has_string_member(arena, record, "model", graph->identity) ||
           (access(owner, F_OK) != 0 && report_names_graph(arena, directory, graph));
}

/* ---- Outputs ---- */

/* The file's size and modification time, or NULL if it is absent. */
static const char *get_fingerprint(struct nx_arena *arena, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return nullptr;
    return nx_format(arena, "%jd bytes at %jd.%09ld", (intmax_t)status.st_size,
                     (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

/* Returns a new {NAME: fingerprint} of the requested outputs other than the NEFF. Only the compiler
 * knows the names of its dumps, so with has_side_outputs every file but the logs counts. */
static json_t *list_side_outputs(struct nx_arena *arena, const struct graph *graph)
{
    struct nx_string_list logs = nx_split_string(
        arena, GRAPH_RECORD " " GRAPH_REPORT " " GRAPH_CONSOLE " log-neuron-cc.txt", " ");
    json_t *outputs = json_object();
    FTS *tree = fts_open((char *[]){nx_strdup(arena, graph->directory), nullptr},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, nullptr);
    for (const FTSENT *file; tree && (file = fts_read(tree));) {
        if (file->fts_info != FTS_F)
            continue;
        const char *name = file->fts_path + strlen(graph->directory) + 1;
        if (graph->has_side_outputs ? !nx_string_list_contains(logs, name)
                                    : strcmp(name, CACHE_WRAPPED_NAME) == 0)
            json_object_set_new(outputs, nx_make_printable(arena, name),
                                nx_string_to_json(arena, get_fingerprint(arena, file->fts_path)));
    }
    if (tree)
        fts_close(tree);
    return outputs;
}

static bool is_up_to_date(struct nx_arena *arena, const struct graph *graph, const json_t *record)
{
    if (!has_string_member(arena, record, "key", graph->key) ||
        !has_string_member(arena, record, "neff",
                           get_fingerprint(arena, graph_get_neff_path(arena, graph))))
        return false;
    json_t *outputs = json_object_get(record, "side_outputs");
    for (void *iterator = json_object_iter(outputs); iterator;
         iterator = json_object_iter_next(outputs, iterator)) {
        const char *name = json_object_iter_key(iterator);
        if (!has_string_member(arena, outputs, name,
                               get_fingerprint(arena, graph_get_file_path(arena, graph, name))))
            return false;
    }
    return true;
}

/* False only if the graph has no NEFF, or its header or `record` shows that it is a host NEFF. */
static bool may_have_hardware_neff(struct nx_arena *arena, const struct graph *graph,
                                   const json_t *record)
{
    uint8_t header[NEFF_HEADER_BYTES];
    int fd = open(graph_get_neff_path(arena, graph), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno != ENOENT;
    ssize_t size = read(fd, header, sizeof header);
    close(fd);
    if (size <= 0)
        return size < 0;
    enum neff_kind kind = neff_detect_kind((struct nx_bytes){header, (size_t)size});
    return kind == NEFF_KIND_VENDOR ||
           (kind == NEFF_KIND_NONE && !json_is_true(json_object_get(record, "host_neff")));
}

/* ---- Reading and writing ---- */

/* `key` is NULL if the outputs are missing or stale. */
[[nodiscard]] static bool write_record(const struct batch *batch, struct nx_arena *arena,
                                       const struct graph *graph, const char *key,
                                       struct nx_error *error)
{
    const char *path = graph_get_file_path(arena, graph, GRAPH_RECORD);
    bool is_host_neff = graph->status == GRAPH_COMPILED
                            ? !batch->request->vendor
                            : json_is_true(json_object_get(record_read(arena, path), "host_neff"));
    json_t *record = json_pack(
        "{s:i, s:o, s:s?, s:s?, s:b, s:o, s:I, s:I}", "version", RECORD_VERSION, "model",
        nx_string_to_json(arena, graph->identity), "key", key, "neff",
        key ? get_fingerprint(arena, graph_get_neff_path(arena, graph)) : nullptr, "host_neff",
        is_host_neff, "side_outputs", key ? list_side_outputs(arena, graph) : json_object(),
        "model_bytes", (json_int_t)graph->size, "peak_bytes",
        (json_int_t)(graph->peak_bytes ? graph->peak_bytes : graph->expected_peak_bytes));
    return nx_file_write(arena, path, nx_json_format_document(arena, nx_json_own(arena, record)),
                         error);
}

bool record_restore(struct batch *batch, struct nx_arena *arena, struct graph *graph,
                    struct nx_error *error)
{
    const json_t *record = record_read(arena, graph_get_file_path(arena, graph, GRAPH_RECORD));
    if (!is_record(record))
        record = nullptr;
    if (!batch->request->vendor && may_have_hardware_neff(arena, graph, record)) {
        graph_fail(batch, graph, CAUSE_SETUP, "a host NEFF would replace a hardware NEFF",
                   nx_format(arena,
                             "the back end is host, but %s is not a host NEFF; put AWS's compiler "
                             "on PATH, use another --output-dir, or delete that file",
                             graph_get_neff_path(arena, graph)));
        return true;
    }
    double size = json_number_value(json_object_get(record, "model_bytes"));
    json_int_t peak = json_integer_value(json_object_get(record, "peak_bytes"));
    if (peak > 0 && size > 0.8 * (double)graph->size && size < 1.25 * (double)graph->size)
        graph->expected_peak_bytes = (uint64_t)peak;
    if (is_up_to_date(arena, graph, record))
        graph_skip(graph, "up to date");
    return has_string_member(arena, record, "model", graph->identity) ||
           write_record(batch, arena, graph, graph->status == GRAPH_SKIPPED ? graph->key : nullptr,
                        error);
}

bool record_save(const struct batch *batch, struct nx_arena *arena, const struct graph *graph,
                 struct nx_error *error)
{
    bool is_current = graph->status == GRAPH_COMPILED && graph->key &&
                      cache_are_fingerprints_current(arena, graph->stamps) &&
                      cache_are_fingerprints_current(arena, batch->compiler.fingerprints);
    return write_record(batch, arena, graph, is_current ? graph->key : nullptr, error);
}
