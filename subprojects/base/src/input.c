#include "base/file.h"
#include "base/number.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* For smaller files, read() is cheaper than mmap() and munmap(). */
constexpr int MIN_MMAP_BYTES = 64 << 10;

struct input {
    struct nx_arena *arena;
    const char *name;
    int fd;
    uint64_t limit;
    nx_prefix_predicate *should_continue;
    uint8_t *mapping;
    size_t mapped_size;
};

static void unmap_input(void *resource)
{
    struct input *input = resource;
    if (input->mapping)
        munmap(input->mapping, input->mapped_size);
}

[[nodiscard]] static bool fail_too_large(const struct input *input, struct nx_error *error)
{
    return nx_fail(error, "%s is larger than the limit of %s", input->name,
                   nx_format_size(input->limit).text);
}

/* Reads until the buffer is full or the input ends. */
[[nodiscard]] static bool fill_buffer(const struct input *input, uint8_t *buffer, size_t capacity,
                                      size_t *size, struct nx_error *error)
{
    while (*size < capacity) {
        ssize_t bytes_read = read(input->fd, buffer + *size, capacity - *size);
        if (bytes_read == 0)
            break;
        if (bytes_read > 0)
            *size += (size_t)bytes_read;
        else if (errno != EINTR)
            return nx_fail_errno(error, errno, "cannot read %s", input->name);
    }
    return true;
}

/* Reads a stream into a mapping that mremap() grows, so the data is never copied. */
[[nodiscard]] static bool read_stream(struct input *input, struct nx_bytes *out,
                                      struct nx_error *error)
{
    size_t size = 0;
    while (size == input->mapped_size && size <= input->limit) {
        size_t capacity = NX_MAX(2 * size, MIN_MMAP_BYTES);
        void *mapping = input->mapping ? mremap(input->mapping, size, capacity, MREMAP_MAYMOVE)
                                       : mmap(nullptr, capacity, PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapping == MAP_FAILED)
            return nx_fail_errno(error, errno, "cannot hold %s in memory", input->name);
        input->mapping = mapping;
        input->mapped_size = capacity;
        if (!fill_buffer(input, mapping, input->limit < capacity ? input->limit + 1 : capacity,
                         &size, error))
            return false;
        if (size == capacity && input->should_continue &&
            !input->should_continue(input->arena, (struct nx_bytes){mapping, size}))
            break;
    }
    if (size > input->limit)
        return fail_too_large(input, error);
    *out = (struct nx_bytes){input->mapping, size};
    return true;
}

[[nodiscard]] static bool read_descriptor(struct input *input, struct nx_bytes *out,
                                          struct nx_error *error)
{
    struct stat status;
    if (fstat(input->fd, &status) != 0)
        return nx_fail_errno(error, errno, "cannot read %s", input->name);
    if (S_ISDIR(status.st_mode))
        return nx_fail(error, "%s is a directory; expected a file", input->name);
    /* Files under /proc report a size of 0, and stdin may be at a nonzero offset. */
    if (!S_ISREG(status.st_mode) || status.st_size == 0 || lseek(input->fd, 0, SEEK_CUR) != 0)
        return read_stream(input, out, error);

    size_t size = (size_t)status.st_size;
    if (size > input->limit)
        return fail_too_large(input, error);
    if (size < MIN_MMAP_BYTES) {
        uint8_t *buffer = nx_try_alloc(input->arena, size);
        size_t bytes_read = 0;
        if (!fill_buffer(input, buffer, size, &bytes_read, error))
            return false;
        *out = (struct nx_bytes){buffer, bytes_read};
        return true;
    }
    void *mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, input->fd, 0);
    if (mapping == MAP_FAILED && errno == ENOMEM)
        return nx_fail_errno(error, errno, "cannot hold %s (%s) in memory", input->name,
                             nx_format_size(size).text);
    if (mapping == MAP_FAILED)
        return read_stream(input, out, error);
    input->mapping = mapping;
    input->mapped_size = size;
    *out = (struct nx_bytes){mapping, size};
    return true;
}

bool nx_file_read_if(struct nx_arena *arena, const char *path, uint64_t limit,
                     nx_prefix_predicate *should_continue, struct nx_bytes *out,
                     struct nx_error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    struct input *input = NX_NEW(arena, struct input, 1);
    input->arena = arena;
    input->name = is_stdin ? "standard input" : nx_make_printable(arena, path);
    input->limit = limit;
    input->should_continue = should_continue;
    nx_arena_own(arena, unmap_input, input);

    input->fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (input->fd < 0) {
        int errno_value = errno;
        nx_fail_errno(error, errno_value, "cannot open %s", input->name);
        return nx_set_hint(error, errno_value == EACCES ? "check the file's permissions"
                                                        : "check the path");
    }
    bool succeeded = read_descriptor(input, out, error);
    if (!is_stdin)
        close(input->fd);
    return succeeded;
}

bool nx_file_read(struct nx_arena *arena, const char *path, uint64_t limit, struct nx_bytes *out,
                  struct nx_error *error)
{
    return nx_file_read_if(arena, path, limit, nullptr, out, error);
}

bool nx_is_same_file(const char *input, const char *path)
{
    struct stat a, b;
    return stat(path, &b) == 0 && S_ISREG(b.st_mode) &&
           (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &a) : stat(input, &a)) == 0 &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}
