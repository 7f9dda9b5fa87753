/* A graph's key is the cache's key of its compile. On the host back end it has more parts, for what
 * affects only a host NEFF. */
#include "key.h"

#include "base/json.h"
#include "graph.h"
#include "import/read.h"
#include "line.h"
#include "support/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool key_identify_compiler(struct batch *batch, struct nx_error *error)
{
    struct nxcc_host *host = batch->command->host;
    const char *vendor = batch->request->vendor;
    struct cache no_cache = {.arena = batch->arena};
    batch->compiler = (struct cache_compiler){.version = host->version, .launcher_hash = ""};
    if (!vendor)
        return true;
    /* A package upgrade rewrites the executable. */
    struct cache_fingerprint executable = cache_get_fingerprint(batch->arena, vendor);
    /* With --neuron-cache no result is reused, so only the version is needed. */
    if ((batch->neuron_cache || cache_check_compiler(batch->arena, vendor, error)) &&
        command_identify_compiler(batch->command, &no_cache, vendor, CACHE_VERSION_BYPASS,
                                  &batch->compiler, error)) {
        NX_PUSH(batch->arena, &batch->compiler.fingerprints, executable);
        return true;
    }
    if (batch->neuron_cache)
        return nx_set_hint(
            error, "the entries are kept by the compiler's version; `nxcc doctor` checks it");
    batch->compiler = (struct cache_compiler){0};
    if (!batch->task_name)
        host->warning(
            host, nullptr,
            nx_format(batch->arena, "every graph is compiled at every run: %s", error->message),
            error->hint[0] ? error->hint : nullptr);
    *error = (struct nx_error){0};
    return true;
}

bool key_check_settings(struct batch *batch, struct nx_error *error)
{
    struct compile_options *request = compile_options_parse_arguments(batch->arena, batch->flags);
    request->positionals.count = 0; /* values of unknown flags */
    const struct cache_key *key = command_start_cache_key(batch->command, request);
    for (size_t i = 0; i < key->parts.count; i++)
        if (key->parts.items[i].kind == CACHE_VARIABLES)
            NX_PUSH(batch->arena, &batch->variable_names, key->parts.items[i].name);
    for (size_t i = 0; batch->request->vendor && i < key->fingerprints.count; i++) {
        const char *path = key->fingerprints.items[i].path;
        struct stat status;
        if (path[0] == '/' || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        command_fail_usage(batch->command, error,
                           "a flag or an environment variable names the file %s by a relative "
                           "path, but each compile runs in its own directory",
                           nx_make_printable(batch->arena, path));
        return nx_set_hint(
            error, "use the absolute path %s",
            nx_make_printable(batch->arena, line_make_absolute_path(batch->arena, path)));
    }
    return true;
}

bool key_measure_model(struct nx_arena *arena, struct graph *graph, struct nx_error *error)
{
    struct stat status;
    const char *display_name = nx_make_printable(arena, graph->model);
    if (stat(graph->path, &status) != 0 || access(graph->path, R_OK) != 0)
        return nx_fail_errno(error, errno, "cannot read %s", display_name);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return nx_fail(error,
                       "%s is neither a file nor a directory, and batch may have to read it twice",
                       display_name);
    struct nx_string_list files = {0};
    graph->size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    if (S_ISDIR(status.st_mode))
        list_trace_files(arena, graph->path, &files);
    for (size_t i = 0; i < files.count; i++)
        graph->size += stat(files.items[i], &status) == 0 ? (uint64_t)status.st_size : 0;
    return true;
}

/* A host NEFF also depends on nxcc-only flags, and on the source locations in the model, which the
 * cache's key omits. So each input except .npy files is hashed verbatim. */
static void add_host_parts(struct cache_key *key, const struct compile_options *request)
{
    struct nx_arena *arena = key->arena;
    for (size_t i = 0; i < request->flags.kernel.count; i++) {
        const char *value = request->flags.kernel.items[i], *path = strchr(value, '=') + 1;
        NX_PUSH(arena, &key->fingerprints, cache_get_fingerprint(arena, path));
        NX_PUSH(arena, &key->parts,
                (struct cache_part){CACHE_FLAGS, "--kernel",
                                    nx_strndup(arena, value, (size_t)(path - value))});
    }
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (size_t i = 0; i < key->fingerprints.count; i++) {
        const char *path = key->fingerprints.items[i].path;
        struct stat status;
        struct nx_bytes bytes;
        struct nx_error ignored;
        if (fnmatch("*.npy", path, 0) != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            nx_file_read(arena, path, UINT64_MAX, &bytes, &ignored))
            sha256_update(&hash, bytes.size, bytes.data);
    }
    uint8_t digest[SHA256_DIGEST_SIZE];
    char *hex = NX_NEW(arena, char, BASE16_ENCODE_LENGTH(sizeof digest) + 1);
    sha256_digest(&hash, sizeof digest, digest);
    base16_encode_update(hex, sizeof digest, digest);
    const char *release = request->flags.compiler_version;
    const struct cache_part parts[] = {
        {CACHE_MODEL, "the verbatim inputs", hex},
        {CACHE_FLAGS, "the host settings",
         nx_json_format_line(arena, compile_options_build_record(request, 0))},
        {CACHE_FLAGS, "--compiler-version", release ? release : ""},
    };
    for (size_t i = 0; i < NX_COUNT(parts); i++)
        NX_PUSH(arena, &key->parts, parts[i]);
}

/* Returns whether a flag or variable contains a path that may be outside the graph's directory. */
static bool may_write_outside(const struct cache_key *key)
{
    for (size_t i = 0; i < key->parts.count; i++) {
        struct cache_part part = key->parts.items[i];
        const char *text = part.kind == CACHE_VARIABLES ? getenv(part.name)
                           : part.kind == CACHE_FLAGS   ? part.value
                                                        : nullptr;
        if (text && (strchr(text, '/') || strstr(text, "..")))
            return true;
    }
    return false;
}

/* Must run in the graph's directory. Returns why the graph has no key, or NULL. */
static const char *set_key(struct batch *batch, struct nx_arena *arena, struct graph *graph)
{
    const char *vendor = batch->request->vendor;
    struct nx_string_list argv = graph_get_argv(batch, arena, graph);
    struct compile_options *request = compile_options_parse_arguments(
        arena,
        (struct nx_string_list){argv.items + ARGV_MODEL_INDEX, argv.count - ARGV_MODEL_INDEX, 0});
    if (!compile_options_resolve(request, (struct compile_options_context){
                                              .purpose = OPTIONS_FOR_COMPILE, .vendor = vendor}))
        return "its command line is invalid";
    struct cache_key *key = cache_key_start(arena, request, (const char *const *)environ);
    if (key->bypass_message &&
        (key->bypass_reason != CACHE_OTHER_OUTPUTS || may_write_outside(key)))
        return key->bypass_message;
    /* A --keep-f32 pattern can match source locations, which the cache's key omits. */
    if (!vendor || request->flags.keep_f32.count > 0)
        add_host_parts(key, request);
    cache_key_finish(key, batch->compiler.version, batch->compiler.launcher_hash);
    graph->key = nx_strdup(batch->arena, key->name);
    graph->has_side_outputs = key->bypass_message != nullptr;
    for (size_t i = 0; i < key->fingerprints.count; i++) {
        struct cache_fingerprint fingerprint = key->fingerprints.items[i];
        NX_PUSH(batch->arena, &graph->stamps,
                (struct cache_fingerprint){
                    nx_strdup(batch->arena, line_make_absolute_path(arena, fingerprint.path)),
                    nx_strdup(batch->arena, fingerprint.state)});
    }
    return nullptr;
}

void key_compute(struct batch *batch, struct nx_arena *arena, struct graph *graph)
{
    if (!batch->compiler.version)
        return;
    const char *reason = "its directory cannot be entered";
    int previous_directory = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (previous_directory >= 0 && chdir(graph->directory) == 0) {
        reason = set_key(batch, arena, graph);
        if (fchdir(previous_directory) != 0)
            abort(); /* relative paths would now resolve in the graph's directory */
    }
    if (previous_directory >= 0)
        close(previous_directory);
    if (reason)
        batch->command->host->log(batch->command->host, NXCC_LOG_INFO, "batch",
                                  "%s is compiled at every run: %s", graph->model, reason);
}
