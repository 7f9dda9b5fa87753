#include "tensor/file_range.h"

#include "base/number.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Smaller ranges are copied: a process may have only about 65,000 mappings. */
constexpr int MIN_MAPPED_BYTES = 64 << 10;

struct mapping {
    void *address; /* MAP_FAILED if there is none */
    size_t size;
};

static void release_mapping(void *resource)
{
    const struct mapping *mapping = resource;
    if (mapping->address != MAP_FAILED)
        munmap(mapping->address, mapping->size);
}

uint64_t nx_get_regular_file_size(const char *path)
{
    struct stat status;
    bool is_regular = strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
    return is_regular ? (uint64_t)status.st_size : 0;
}

[[nodiscard]] static bool copy_range(struct nx_arena *arena, int fd, uint64_t offset,
                                     struct nx_bytes *range, struct nx_error *error)
{
    uint8_t *buffer = nx_try_alloc(arena, NX_MAX(range->size, 1));
    if (!buffer) {
        nx_fail(error, "reading it needs %s of memory, which is not available",
                nx_format_size(range->size).text);
        return nx_set_hint(error, "raise the limit of `ulimit -v` or --memory-limit");
    }
    for (size_t copied_bytes = 0; copied_bytes < range->size;) {
        ssize_t count = pread(fd, buffer + copied_bytes, range->size - copied_bytes,
                              (off_t)(offset + copied_bytes));
        if (count > 0)
            copied_bytes += (size_t)count;
        else if (count == 0)
            return nx_fail(error, "it was truncated while it was being read");
        else if (errno != EINTR)
            return nx_fail_errno(error, errno, "cannot read it");
    }
    range->data = buffer;
    return true;
}

static void close_descriptor(void *resource)
{
    const int *fd = resource;
    if (*fd >= 0)
        close(*fd);
}

bool nx_file_read_range(struct nx_arena *arena, const char *path, uint64_t offset, size_t size,
                        struct nx_bytes *out, struct nx_error *error)
{
    size_t padding = offset % (size_t)sysconf(_SC_PAGESIZE);
    struct mapping *mapping = NX_NEW(arena, struct mapping, 1);
    *mapping = (struct mapping){MAP_FAILED, padding + size};
    nx_arena_own(arena, release_mapping, mapping);

    [[gnu::cleanup(close_descriptor)]] int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        nx_fail_errno(error, errno, "cannot open it");
        return nx_set_hint(error, "check the file's permissions");
    }
    *out = (struct nx_bytes){.size = size};
    if (size >= MIN_MAPPED_BYTES)
        mapping->address =
            mmap(nullptr, mapping->size, PROT_READ, MAP_PRIVATE, fd, (off_t)(offset - padding));
    if (mapping->address == MAP_FAILED)
        return copy_range(arena, fd, offset, out, error);
    out->data = (const uint8_t *)mapping->address + padding;
    return true;
}
