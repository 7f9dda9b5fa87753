/* Selects the reader of a tensor archive by its first bytes, and adds the file name and key to
 * errors. */
#include "format.h"
#include "tensor/file_range.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int FORMAT_DETECTION_BYTES = 64;

static const struct tensor_archive_format *const formats[] = {&safetensors_format, &npz_format,
                                                              &shard_index_format};

static const struct tensor_archive_format *detect_format(struct nx_bytes start)
{
    for (size_t i = 0; i < NX_COUNT(formats); i++)
        if (formats[i]->matches(start))
            return formats[i];
    return nullptr;
}

static bool is_pickle(struct nx_bytes start)
{
    return start.size >= 2 && start.data[0] == 0x80 && start.data[1] >= 2 && start.data[1] <= 5;
}

bool tensor_has_archive_suffix(const char *path)
{
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; suffix && i < NX_COUNT(formats); i++)
        if (formats[i]->suffix && strcasecmp(suffix, formats[i]->suffix) == 0)
            return true;
    return false;
}

bool tensor_is_archive_file(const char *path)
{
    struct stat status;
    /* Reading from a pipe would consume its data. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return tensor_has_archive_suffix(path);
    uint8_t magic[TENSOR_ARCHIVE_MAGIC_BYTES];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : pread(fd, magic, sizeof magic, 0);
    if (fd >= 0)
        close(fd);
    struct nx_bytes start = {magic, size > 0 ? (size_t)size : 0};
    return tensor_has_archive_suffix(path) || is_pickle(start) || detect_format(start);
}

bool tensor_reject_pickle(const char *subject, struct nx_error *error)
{
    nx_fail(error, "%s is a Python pickle, which nxcc never loads", subject);
    return nx_set_hint(error,
                       "save plain arrays with safetensors.torch.save_file() or numpy.savez(), "
                       "with a key for each: not a dict or a list in one");
}

bool tensor_add_array(struct tensor_archive *archive, struct tensor_archive_array array,
                      struct nx_error *error)
{
    if (archive->arrays.count == TENSOR_ARCHIVE_MAX_ARRAYS) {
        nx_fail(error, "it has more arrays than the limit of %d", TENSOR_ARCHIVE_MAX_ARRAYS);
        return nx_set_hint(error, "split it into several files");
    }
    NX_PUSH(archive->arena, &archive->arrays, array);
    return true;
}

bool tensor_add_key_context(const struct tensor_archive *archive,
                            const struct tensor_archive_array *array, struct nx_error *error)
{
    return nx_add_error_context(error, "%.200s", nx_make_printable(archive->arena, array->key));
}

static bool reject_format(struct nx_bytes bytes, struct nx_error *error)
{
    static const char lfs_prefix[] = "version https://git-lfs";
    if (is_pickle(bytes))
        return tensor_reject_pickle("it", error);
    if (bytes.size >= strlen(lfs_prefix) &&
        memcmp(bytes.data, lfs_prefix, strlen(lfs_prefix)) == 0) {
        nx_fail(error, "it is a Git LFS pointer, not the file itself");
        return nx_set_hint(error, "run `git lfs pull`");
    }
    nx_fail(error, "expected a .npz or .safetensors file%s", bytes.size ? "" : ", but it is empty");
    return nx_set_hint(error, "write it with numpy.savez() or safetensors' save_file()");
}

[[nodiscard]] static struct tensor_archive *list_arrays(struct tensor_archive source, bool is_shard,
                                                        struct nx_error *error)
{
    struct tensor_archive *archive = nx_copy_array(source.arena, &source, 1, sizeof source);
    archive->format = detect_format(source.bytes);
    bool is_supported = archive->format && !(is_shard && archive->format == &shard_index_format);
    if (is_supported ? archive->format->list(archive, error) : reject_format(source.bytes, error))
        return archive;
    nx_add_error_context(error, "%s", archive->name);
    return nullptr;
}

struct tensor_archive *tensor_parse_archive(struct nx_arena *arena, struct nx_bytes bytes,
                                            const char *name, struct nx_error *error)
{
    return list_arrays((struct tensor_archive){.name = nx_make_printable(arena, name),
                                               .arena = arena,
                                               .bytes = bytes,
                                               .file_size = bytes.size},
                       false, error);
}

static bool may_be_archive(struct nx_arena *, struct nx_bytes start)
{
    const struct tensor_archive_format *format = detect_format(start);
    return format && format != &shard_index_format;
}

[[nodiscard]] static struct tensor_archive *open_archive(struct nx_arena *arena, const char *path,
                                                         bool is_shard, struct nx_error *error)
{
    struct tensor_archive source = {.name = nx_make_printable(arena, path),
                                    .source_path = nx_strdup(arena, path),
                                    .arena = arena,
                                    .file_size = nx_get_regular_file_size(path)};
    if (source.file_size > FORMAT_DETECTION_BYTES) {
        source.path = source.source_path;
        if (nx_file_read_range(arena, path, 0, FORMAT_DETECTION_BYTES, &source.bytes, error))
            return list_arrays(source, is_shard, error);
        nx_add_error_context(error, "%s", source.name);
        return nullptr;
    }
    if (!nx_file_read_if(arena, path, NX_NPY_MAX_BYTES, may_be_archive, &source.bytes, error))
        return nullptr;
    source.file_size = source.bytes.size;
    return list_arrays(source, is_shard, error);
}

struct tensor_archive *tensor_open_archive(struct nx_arena *arena, const char *path,
                                           struct nx_error *error)
{
    return open_archive(arena, path, false, error);
}

struct tensor_archive *tensor_open_shard(struct nx_arena *arena, const char *path,
                                         struct nx_error *error)
{
    return open_archive(arena, path, true, error);
}

bool tensor_request_array(struct tensor_archive *archive, struct tensor_archive_array *array,
                          enum nx_type expected, struct nx_error *error)
{
    array->is_requested = archive->format->describe(archive, array, expected, error);
    if (array->is_requested)
        return true;
    tensor_add_key_context(archive, array, error);
    return nx_add_error_context(error, "%s", archive->name);
}

bool tensor_load_arrays(struct tensor_archive *archive, struct nx_error *error)
{
    return archive->format->load(archive, error) ||
           nx_add_error_context(error, "%s", archive->name);
}
