/* The peaks are in a shared file mapping, so an update needs no system call and survives a crash.
 */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr size_t MAPPING_BYTES = EMULATOR_MAX_CORE_COUNT * sizeof(uint64_t);

static void unmap_peaks(void *peaks)
{
    munmap(peaks, MAPPING_BYTES);
}

_Atomic uint64_t *emulator_map_peaks(struct nx_arena *arena,
                                     const struct emulator_workspace *workspace,
                                     struct nx_error *error)
{
    const char *path = get_workspace_path(arena, workspace, PEAKS_FILE_NAME);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    /* On a full disk, a store to an unallocated block would raise SIGBUS. */
    int errno_value = fd < 0 ? errno : posix_fallocate(fd, 0, MAPPING_BYTES);
    void *peaks = MAP_FAILED;
    if (errno_value == 0) {
        peaks = mmap(nullptr, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        errno_value = errno;
    }
    if (fd >= 0)
        close(fd);
    if (peaks == MAP_FAILED) {
        nx_fail_errno(error, errno_value, "cannot map %s", nx_make_printable(arena, path));
        return nullptr;
    }
    nx_arena_own(arena, unmap_peaks, peaks);
    return peaks;
}
