/* Loads a host NEFF. A NEFF is untrusted data, so its program goes through the same reader and
 * verifier as a model does. */
#include "executable.h"

#include "hlo/io.h"
#include "hlo/reader.h"
#include "hlo/verify.h"

struct load_task {
    struct engine_client *client;
    const struct nx_bytes *neff; /* null to read the file at `name` */
    const char *name;
    const struct engine_load_options *options;
    struct engine_executable *executable;
};

[[nodiscard]] static bool unpack_neff(struct nx_arena *arena, struct load_task *task,
                                      struct nx_error *error)
{
    /* A program is copied only out of the caller's bytes. A file may be too large to copy. */
    struct nx_arena *neff_arena = task->neff ? nx_arena_new(arena) : arena;
    struct neff neff;
    struct neff_host stored;
    bool is_open = task->neff ? neff_open(neff_arena, *task->neff, task->name, &neff, error)
                              : neff_open_path(neff_arena, task->name, &neff, error);
    if (!is_open || !neff_read_host(neff_arena, &neff, &stored, error))
        return false;
    stored.compressed = neff.compressed;
    task->executable = engine_create_executable(arena, task->client, neff.path);
    if (task->neff) {
        stored.program.data = nx_copy_array(arena, stored.program.data, stored.program.size, 1);
        nx_arena_free(neff_arena);
    }
    task->executable->stored = stored;
    task->executable->program.memory.temporary_bytes = stored.arena_bytes;
    return true;
}

[[nodiscard]] static bool read_program(struct engine_executable *executable,
                                       const struct nx_activity *activity, struct nx_error *error)
{
    struct nx_bytes bytes = executable->stored.program;
    const struct hlo_module *module = (hlo_is_text(bytes) ? hlo_read_text : hlo_read_binary)(
        executable->arena, bytes, "its program", error);
    if (!module || !hlo_verify_module(module, activity, error))
        return false;
    if (executable->stored.format == 1 && module->replica_count > 1 &&
        hlo_infer_ranks(module).style != HLO_ONE_RANK)
        return nx_fail(
            error,
            "it is for several ranks, and its format does not tell replicas from partitions");
    executable->program.module = module;
    return true;
}

[[nodiscard]] static bool load_executable(struct nx_arena *arena, void *context,
                                          struct nx_error *error)
{
    struct load_task *task = context;
    const struct nx_activity *activity = task->options->activity;
    nx_report_step(activity, "unpack", 0, 3);
    if (!unpack_neff(arena, task, error))
        return false;
    nx_report_step(activity, "verify", 1, 3);
    if (read_program(task->executable, activity, error)) {
        nx_report_step(activity, "prepare", 2, 3);
        if (engine_prepare_executable(task->executable, task->options, error))
            return true;
    }
    if (!error->hint[0])
        nx_set_hint(error, "compile the model again with this nxcc");
    return nx_add_error_context(error, "%s", task->executable->program.name);
}

struct engine_executable *engine_load(struct engine_client *client, struct nx_bytes neff,
                                      const char *name, const struct engine_load_options *options,
                                      struct nx_error *error)
{
    struct load_task task = {.client = client, .neff = &neff, .name = name, .options = options};
    return nx_guard_and_retain(load_executable, &task, error) ? task.executable : nullptr;
}

struct engine_executable *engine_load_file(struct engine_client *client, const char *path,
                                           const struct engine_load_options *options,
                                           struct nx_error *error)
{
    struct load_task task = {.client = client, .name = path, .options = options};
    return nx_guard_and_retain(load_executable, &task, error) ? task.executable : nullptr;
}
