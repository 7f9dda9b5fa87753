/* Probes plugin files, each in its own child process, so that a crash or a hang is contained. */
#include "registry/probe.h"

#include "base/process.h"
#include "common/shared_state.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

constexpr int MAX_DESCRIPTION_BYTES = 4 << 20;

struct probe_result {
    bool loaded, hidden;
    unsigned abi;
    char command[MAX_COMMAND_NAME_LENGTH + 1], summary[256];
    struct nx_error error;
};

struct description_job {
    const char *path;
    plugin_describer *describe;
    void *context;
};

/* Redirects descriptors 0 to 2 to /dev/null while a plugin loads, and disables core dumps. */
static void detach_standard_streams(void)
{
    int null_fd = open("/dev/null", O_RDWR);
    for (int fd = 0; null_fd >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null_fd, fd);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

static void probe_file(void *context, size_t index, void *result)
{
    struct plugin_file *const *files = context;
    struct probe_result *probe_result = result;
    struct plugin plugin = {0};
    detach_standard_streams();
    probe_result->loaded =
        plugin_load(nx_arena_new(nullptr), files[index]->path, &plugin, &probe_result->error);
    probe_result->abi = plugin.abi;
    if (!probe_result->loaded)
        return;
    probe_result->hidden = plugin.info->hidden;
    STORE_STRING(probe_result->command, plugin.name);
    STORE_STRING(probe_result->summary, plugin.info->summary);
}

void registry_explain_load_failure(enum isolated_termination termination, int code,
                                   struct nx_error *error)
{
    if (termination == ISOLATED_SIGNALLED)
        nx_fail(error, "crashed with %s while loading", get_signal_name(code).text);
    else if (termination == ISOLATED_EXITED)
        nx_fail(error, "exited with status %d while loading", code);
    else if (termination == ISOLATED_TIMED_OUT)
        nx_fail(error, "hung while loading: timed out after %d s", LOAD_TIMEOUT_MS / 1000);
    else
        nx_fail(error, "not probed: cannot fork a process to load it");
    if (termination != ISOLATED_NOT_RUN)
        nx_set_hint(error, "replace or remove the file, and notify its author");
}

void registry_reject(struct nx_arena *arena, struct plugin_file *file, const struct nx_error *error)
{
    const char *reason = LOAD_STRING(arena, error->message);
    file->state = PLUGIN_REJECTED;
    file->reason = reason ? reason : "failed to load";
    file->hint = LOAD_STRING(arena, error->hint);
}

static void apply_probe_result(struct nx_arena *arena, struct plugin_file *file,
                               const struct isolated_result *job)
{
    if (job->termination != ISOLATED_RETURNED) {
        struct nx_error error;
        registry_explain_load_failure(job->termination, job->code, &error);
        registry_reject(arena, file, &error);
        return;
    }
    const struct probe_result *probe_result = job->result;
    file->abi = probe_result->abi;
    file->command = LOAD_STRING(arena, probe_result->command);
    if (!probe_result->loaded || !file->command) {
        registry_reject(arena, file, &probe_result->error);
        return;
    }
    file->state = PLUGIN_LOADED;
    const char *summary = LOAD_STRING(arena, probe_result->summary);
    file->summary = summary ? nx_make_printable(arena, summary) : nullptr;
    file->hidden = probe_result->hidden;
}

void probe_files(struct nx_arena *arena, struct plugin_file **files, size_t count)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    struct isolation_config isolation = {probe_file, files, count, sizeof(struct probe_result),
                                         LOAD_TIMEOUT_MS};
    const struct isolated_result *jobs = run_isolated(scratch, &isolation);
    for (size_t i = 0; i < count; i++)
        apply_probe_result(arena, files[i], &jobs[i]);
    nx_arena_free(scratch);
}

void registry_probe(const struct registry *registry, struct plugin_file *file)
{
    probe_files(registry->arena, &file, 1);
}

static void make_description(void *context, size_t, void *result)
{
    const struct description_job *job = context;
    struct nx_arena *arena = nx_arena_new(nullptr);
    struct plugin plugin;
    struct nx_error error;
    detach_standard_streams();
    if (!plugin_load(arena, job->path, &plugin, &error))
        _exit(NXCC_EXIT_FAILURE);
    store_string(result, MAX_DESCRIPTION_BYTES, job->describe(arena, &plugin, job->context));
}

const char *registry_describe(struct nx_arena *arena, const struct plugin_file *file,
                              plugin_describer *describe, void *context)
{
    struct description_job job = {file->path, describe, context};
    struct isolation_config isolation = {make_description, &job, 1, MAX_DESCRIPTION_BYTES,
                                         LOAD_TIMEOUT_MS};
    const struct isolated_result *result = run_isolated(arena, &isolation);
    if (result->termination != ISOLATED_RETURNED)
        return nullptr;
    const char *text = load_string(arena, result->result, MAX_DESCRIPTION_BYTES);
    return text ? text : "";
}
