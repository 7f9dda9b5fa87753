/* Classifies the input as the executable that starts the compiler. */
#include "fuzz.h"
#include "vendor/cache.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

[[nodiscard]] static bool classify_file(struct nx_arena *arena, void *context,
                                        struct nx_error *error)
{
    const int *fd = context;
    return cache_check_compiler(arena, nx_format(arena, "/proc/self/fd/%d", *fd), error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("launcher", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    struct nx_error error = {0};
    (void)nx_run_guarded(classify_file, &fd, &error);
    close(fd);
    return 0;
}
