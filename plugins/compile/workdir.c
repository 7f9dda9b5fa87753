/* Intermediate files. Jobs pass the module in memory, so a working directory exists only on
 * request: --temp-dir, a new one that a debug flag retains, or a temporary one from which SaveTemps
 * copies. A directory holds the files of one model: compiles that share it are serialized by a
 * lock, and one that does not resume removes the previous files. */
#include "compilation.h"
#include "hlo/io.h"
#include "tensor/npy.h"

#include "base/lock_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SOURCE_NAME "sg00/HLOToTensorizer.pb"

/* Patterns for every file name that a job writes, at the top level and in sg00. */
static const char top_names[] =
    "(value_input[0-9]+(-rank[0-9]+)?-000|value_output[0-9]+(-rank[0-9]+)?|"
    "value_intermediate[0-9]+|output[0-9]+(-rank[0-9]+)?-birsim)"
    "\\.npy(\\.meta)?|io_transposes\\.json|replay_walrus\\.sh";
static const char sg00_names[] = "(HLOToTensorizer|Frontend|WalrusDriver)\\.(hlo|pb)|state\\.json|"
                                 "(Frontend\\.[0-9]+\\.[a-z0-9-]+|Watchpoint\\.[0-9]+)\\.hlo";

[[nodiscard]] static const char *create_unique_directory(struct compilation *c, const char *parent,
                                                         const char *stem, struct nx_error *error)
{
    char *path = nx_format(c->arena, "%s/%s-XXXXXX", parent, stem);
    if (mkdtemp(path))
        return path;
    nx_fail_errno(error, errno, "cannot create a working directory in %s",
                  nx_make_printable(c->arena, parent));
    nx_set_hint(error, "name one with --temp-dir");
    return nullptr;
}

static void log_lock_wait(void *context)
{
    struct compilation *c = context;
    LOG(c->command, INFO, "Waiting for another compile that uses %s", c->workdir);
}

[[nodiscard]] static bool lock_workdir(struct compilation *c, struct nx_error *error)
{
    if (!nx_make_directories(workdir_get_path(c, "sg00"), error))
        return false;
    const char *lock_path = workdir_get_path(c, ".nxcc-compile.lock");
    c->command->host->declare_lock(c->command->host, lock_path, nullptr);
    return nx_lock_file_acquire(lock_path, log_lock_wait, c, error);
}

bool workdir_open(struct compilation *c, struct nx_error *error)
{
    struct nxcc_host *host = c->command->host;
    bool is_debug = compile_options_is_debug_mode(c->request);
    bool retains_files = is_debug || c->request->flags.auto_compare_mismatch ||
                         c->request->flags.enable_internal_walrus_replay_script ||
                         compile_options_has_job(c->request, JOB_WATCHPOINT);
    c->workdir = c->request->flags.temp_dir;
    if (c->workdir) {
        if (!nx_make_directories(c->workdir, error))
            return false;
    } else if (retains_files) {
        c->workdir = create_unique_directory(c, ".", "nxcc-debug", error);
    } else if (compile_options_has_job(c->request, JOB_SAVE_TEMPS)) {
        const char *parent = getenv("TMPDIR");
        c->workdir =
            create_unique_directory(c, parent && *parent ? parent : "/tmp", "nxcc-work", error);
        if (c->workdir)
            host->declare_temporary(host, c->workdir);
    } else {
        if (c->request->flags.state && c->request->jobs.items[0] == JOB_HLO_TO_TENSORIZER &&
            !compile_options_has_job(c->request, JOB_KELPER))
            WARN(c->command, "add --temp-dir DIRECTORY", "no later run can resume from this one");
        return true;
    }
    if (c->workdir && retains_files)
        WARN(c->command, nullptr, "%sintermediate files are kept in %s",
             is_debug ? "debug mode slows the compile; " : "",
             nx_make_printable(c->arena, c->workdir));
    return c->workdir && lock_workdir(c, error);
}

const char *workdir_get_path(const struct compilation *c, const char *name)
{
    return nx_format(c->arena, "%s/%s", c->workdir, name);
}

static void remove_stale_files(struct compilation *c, const char *directory)
{
    command_remove_stale(c->command, directory, "", top_names);
    command_remove_stale(c->command, directory, "sg00", sg00_names);
}

/* Returns false for a run that resumes or only reads the saved model, which retains the existing
 * files. */
static bool is_new_compile(struct compilation *c, const char *first_name)
{
    if (c->state)
        return false;
    if (nx_starts_with(first_name, "sg00/HLOToTensorizer."))
        return true;
    struct nx_arena *scratch = nx_arena_new(c->arena);
    struct nx_error read_error;
    struct nx_bytes saved, current = {0};
    bool found =
        nx_file_read(scratch, workdir_get_path(c, SOURCE_NAME), UINT64_MAX, &saved, &read_error);
    if (found && c->module)
        current = hlo_write_binary(scratch, c->module);
    bool same = current.data && saved.size == current.size &&
                memcmp(saved.data, current.data, current.size) == 0;
    nx_arena_free(scratch);
    return c->module && !same;
}

/* Stale files are removed only at the first write, so an unreadable model does not delete the saved
 * state. */
[[nodiscard]] static bool register_file(struct compilation *c, const char *name,
                                        struct nx_error *error)
{
    if (c->saved_files.count == 0 && is_new_compile(c, name))
        remove_stale_files(c, c->workdir);
    if (nx_string_list_contains(c->saved_files, name))
        return true;
    NX_PUSH(c->arena, &c->saved_files, name);
    return command_register_output(c->command, workdir_get_path(c, name), error) &&
           command_check_replaceable(c->command, c->workdir, name, error);
}

bool save_file(struct compilation *c, const char *name, struct nx_bytes bytes,
               struct nx_error *error)
{
    if (!c->workdir)
        return true;
    if (!register_file(c, name, error) ||
        !nx_file_write(c->arena, workdir_get_path(c, name), bytes, error))
        return false;
    command_mark_generated(c->command, c->workdir, name);
    return true;
}

bool save_module_text(struct compilation *c, const char *label, struct nx_error *error)
{
    if (!c->workdir)
        return true;
    struct nx_arena *scratch = nx_arena_new(c->arena);
    bool saved = save_file(c, nx_format(c->arena, "sg00/%s.hlo", label),
                           hlo_write_text(scratch, c->module), error);
    nx_arena_free(scratch);
    return saved;
}

/* Warns and returns true if the command uses `path`, such as a previous value_input file that is
 * now among the --images. */
static bool is_in_use(struct compilation *c, const char *path)
{
    const char *use = c->command->host->use_of_file(c->command->host, path);
    if (use)
        WARN(c->command, nullptr, "%s is %s, so it is not overwritten",
             nx_make_printable(c->arena, path), use);
    return use != nullptr;
}

bool save_tensor(struct compilation *c, const char *name, const struct hlo_shape *shape,
                 const void *data, struct nx_error *error)
{
    if (!c->workdir ||
        (!nx_string_list_contains(c->saved_files, name) && is_in_use(c, workdir_get_path(c, name))))
        return true;
    struct nx_tensor tensor = {shape->type, shape->rank, shape->dims, data};
    const char *sidecar = nx_format(c->arena, "%s" NX_NPY_META_SUFFIX, name);
    bool has_sidecar = nx_npy_format_meta(c->arena, shape->type) != nullptr;
    if (!register_file(c, name, error) || (has_sidecar && !register_file(c, sidecar, error)) ||
        !nx_npy_write(c->arena, workdir_get_path(c, name), &tensor, error))
        return false;
    command_mark_generated(c->command, c->workdir, name);
    if (has_sidecar)
        command_mark_generated(c->command, c->workdir, sidecar);
    return true;
}

[[nodiscard]] static bool copy_to_current_directory(struct compilation *c, const char *name,
                                                    struct nx_error *error)
{
    const char *path = workdir_get_path(c, name);
    if (nx_is_same_file(path, name) || is_in_use(c, name))
        return true;
    struct nx_arena *scratch = nx_arena_new(c->arena);
    struct nx_bytes bytes;
    bool copied = command_register_output(c->command, name, error) &&
                  command_check_replaceable(c->command, ".", name, error) &&
                  nx_file_read(scratch, path, UINT64_MAX, &bytes, error) &&
                  nx_file_write(scratch, name, bytes, error);
    nx_arena_free(scratch);
    if (copied)
        command_mark_generated(c->command, ".", name);
    return copied;
}

/* Copies only the files that this run wrote, since --temp-dir may contain unrelated files. */
bool job_save_temps(struct compilation *c, struct nx_error *error)
{
    bool has_previous_state = access("sg00/state.json", F_OK) == 0;
    if (c->saved_files.count > 0 && !nx_make_directories("sg00", error))
        return false;
    for (size_t i = 0; i < c->saved_files.count; i++)
        if (!copy_to_current_directory(c, c->saved_files.items[i], error))
            return false;
    if (has_previous_state && nx_string_list_contains(c->saved_files, SOURCE_NAME))
        remove_stale_files(c, ".");
    LOG(c->command, INFO, "Saved %zu intermediate files in the current directory",
        c->saved_files.count);
    return true;
}
