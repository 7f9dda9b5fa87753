/* Temporary directories and random identifiers. */
#include "temporary.h"

#include "base/clock.h"
#include "line.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>
#include <sys/stat.h>

uint64_t generate_random_number(void)
{
    uint64_t number;
    return getrandom(&number, sizeof number, 0) == sizeof number ? number : nx_get_monotonic_ns();
}

/* The path is declared before mkdir(), so a kill between the two cannot leak the directory. */
const char *batch_create_temporary_directory(struct batch *batch, const char *parent,
                                             const char *stem, struct nx_error *error)
{
    const char *path =
        nx_format(batch->arena, "%s/%s-%016" PRIx64, line_make_absolute_path(batch->arena, parent),
                  stem, generate_random_number());
    batch->command->host->declare_temporary(batch->command->host, path);
    if (mkdir(path, 0700) == 0)
        return path;
    nx_fail_errno(error, errno, "cannot create a directory in %s",
                  nx_make_printable(batch->arena, parent));
    return nullptr;
}
