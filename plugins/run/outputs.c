/* output0.npy and so on. The files are opened before the program runs, and none gets its name until
 * all are written, so a failure leaves an earlier run's results as they were. A program with more
 * outputs than a process may have open files is written in several such batches. Then the
 * outputs that an earlier run had beyond these are removed. */
#include "outputs.h"
#include "base/number.h"
#include "tensor/npy.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

constexpr int RESERVED_DESCRIPTORS = 64;

struct output_file {
    const char *path, *meta_path, *meta_text;
    const struct hlo_shape *shape;
    struct nx_output *data, *meta;
};

struct outputs {
    struct command *command;
    const char *directory;
    const struct engine_program *program;
    struct output_file *files;
    size_t count, batch_size;
    size_t opened; /* files before this one */
};

/* Raises RLIMIT_NOFILE for `count` outputs and their .meta files. Returns how many outputs can be
 * open at once. */
static size_t raise_descriptor_limit(size_t count)
{
    rlim_t required = 2 * count + RESERVED_DESCRIPTORS;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return 1;
    struct rlimit raised = {NX_MIN(required, limit.rlim_max), limit.rlim_max};
    if (limit.rlim_cur < required && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    return limit.rlim_cur < RESERVED_DESCRIPTORS + 2 ? 1
                                                     : (limit.rlim_cur - RESERVED_DESCRIPTORS) / 2;
}

static const char *get_relative_name(const struct outputs *outputs, const char *path)
{
    return path + strlen(outputs->directory) + strlen("/");
}

[[nodiscard]] static bool register_file(const struct outputs *outputs, const char *path,
                                        struct nx_error *error)
{
    return command_register_output(outputs->command, path, error) &&
           command_check_replaceable(outputs->command, outputs->directory,
                                     get_relative_name(outputs, path), error);
}

[[nodiscard]] static bool register_files(struct outputs *outputs, struct nx_error *error)
{
    struct command *command = outputs->command;
    const struct hlo_io_specs *specs = &outputs->program->signature.outputs;
    size_t ranks = outputs->program->rank_count;
    for (size_t rank = 0; ranks > 1 && rank < ranks; rank++)
        if (!nx_make_directories(get_rank_directory(command->arena, outputs->directory, rank),
                                 error))
            return false;
    for (size_t i = 0; i < outputs->count; i++) {
        struct output_file *file = &outputs->files[i];
        file->shape = specs->items[i % specs->count].shape;
        file->path = get_output_path(command->arena, outputs->program, outputs->directory, i);
        file->meta_path = nx_format(command->arena, "%s" NX_NPY_META_SUFFIX, file->path);
        if (!register_file(outputs, file->path, error) ||
            !register_file(outputs, file->meta_path, error))
            return false;
    }
    return true;
}

[[nodiscard]] static bool open_batch(struct outputs *outputs, struct nx_error *error)
{
    struct command *command = outputs->command;
    size_t end = outputs->opened + NX_MIN(outputs->batch_size, outputs->count - outputs->opened);
    for (size_t i = outputs->opened; i < end; i++) {
        struct output_file *file = &outputs->files[i];
        file->meta_text = nx_npy_format_meta(command->arena, file->shape->type);
        file->data = command_open_registered_output(command, file->path, error);
        if (file->data && file->meta_text)
            file->meta = command_open_registered_output(command, file->meta_path, error);
        if (!file->data || (file->meta_text && !file->meta))
            return false;
    }
    outputs->opened = end;
    return true;
}

[[nodiscard]] static bool check_space(const struct outputs *outputs, struct nx_error *error)
{
    const char *directory = nx_make_printable(outputs->command->arena, outputs->directory);
    uint64_t total = 0, largest = 0;
    for (size_t i = 0; i < outputs->count; i++) {
        uint64_t bytes = hlo_get_shape_bytes(outputs->files[i].shape);
        total += bytes;
        largest = NX_MAX(largest, bytes);
    }

    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && largest > limit.rlim_cur) {
        nx_fail(error, "cannot write to %s: an output takes %s, but files are limited to %s",
                directory, nx_format_size(largest).text, nx_format_size(limit.rlim_cur).text);
        return nx_set_hint(error, "raise the limit with `ulimit -f`");
    }
    /* Some file systems report no sizes at all. */
    struct statvfs disk;
    if (statvfs(outputs->directory, &disk) != 0 || disk.f_blocks == 0)
        return true;
    uint64_t available = (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
    if (total <= available)
        return true;
    nx_fail_errno(error, ENOSPC, "cannot write to %s, where the outputs take %s and %s is free",
                  directory, nx_format_size(total).text, nx_format_size(available).text);
    return nx_set_hint(error, "free some space, or choose another --output-dir");
}

struct outputs *outputs_open(struct command *command, const struct engine_program *program,
                             const char *directory, struct nx_error *error)
{
    size_t count = program->rank_count * program->signature.outputs.count;
    struct outputs *outputs = NX_NEW(command->arena, struct outputs, 1);
    *outputs = (struct outputs){.command = command,
                                .directory = directory,
                                .program = program,
                                .files = NX_NEW(command->arena, struct output_file, count),
                                .count = count,
                                .batch_size = raise_descriptor_limit(count)};
    bool ready = nx_make_directories(directory, error) && register_files(outputs, error) &&
                 check_space(outputs, error) && open_batch(outputs, error);
    return ready ? outputs : nullptr;
}

[[nodiscard]] static bool write_output(const struct outputs *outputs, size_t i, const void *data,
                                       struct nx_error *error)
{
    const struct output_file *file = &outputs->files[i];
    const struct hlo_shape *shape = file->shape;
    struct nx_tensor tensor = {shape->type, shape->rank, shape->dims, data};
    return nx_npy_write_array(outputs->command->arena, file->data, &tensor, error) &&
           (!file->meta ||
            nx_output_write(file->meta, file->meta_text, strlen(file->meta_text), error));
}

[[nodiscard]] static bool commit_file(const struct outputs *outputs, struct nx_output *output,
                                      const char *path, struct nx_error *error)
{
    if (!nx_output_commit(output, error))
        return false;
    command_mark_generated(outputs->command, outputs->directory, get_relative_name(outputs, path));
    return true;
}

[[nodiscard]] static bool commit_output(const struct outputs *outputs,
                                        const struct output_file *file, struct nx_error *error)
{
    if (!commit_file(outputs, file->data, file->path, error))
        return false;
    if (file->meta)
        return commit_file(outputs, file->meta, file->meta_path, error);
    /* A stale .meta file would describe the replaced output. */
    unlink(file->meta_path);
    return true;
}

/* The previous run may have had another rank count. */
static void remove_stale_outputs(const struct outputs *outputs)
{
    static const char pattern[] = OUTPUT_NAME_PATTERN "(\\.meta)?";
    const struct command *command = outputs->command;
    command_remove_stale(command, outputs->directory, "", pattern);
    struct nx_string_list ranks =
        command_list_directory(command, outputs->directory, RANK_NAME_PATTERN);
    for (size_t i = 0; i < ranks.count; i++)
        if (command_remove_stale(command, outputs->directory, ranks.items[i], pattern) > 0)
            rmdir(nx_format(command->arena, "%s/%s", outputs->directory, ranks.items[i]));
}

bool outputs_write(struct outputs *outputs, void *const *data, struct nx_error *error)
{
    for (size_t start = 0; start < outputs->count;) {
        for (size_t i = start; i < outputs->opened; i++)
            if (!write_output(outputs, i, data[i], error))
                return false;
        for (; start < outputs->opened; start++)
            if (!commit_output(outputs, &outputs->files[start], error))
                return false;
        if (!open_batch(outputs, error))
            return false;
    }
    remove_stale_outputs(outputs);
    return true;
}
