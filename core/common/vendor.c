/* Three kinds of candidate are rejected. A link to nxcc or a copy of it has the nxcc ELF note. A
 * wrapper that calls nxcc is listed in NXCC_CALLED_TOOLS by the nxcc that ran it. A wrapper that
 * also clears the environment is detected by the number of nxcc processes among the ancestors. */
#include "common/vendor.h"

#include "base/machine.h"
#include "base/process.h"
#include "common/elf_note.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CALL_CHAIN_VARIABLE "NXCC_CALLED_TOOLS"

constexpr int PROCESSES_PER_RUN = 4;
constexpr int MAX_NESTING_DEPTH = 4;
constexpr int MAX_ANCESTOR_COUNT = 256;

static const char *format_file_id(struct nx_arena *arena, const struct stat *status)
{
    return nx_format(arena, "<%jx:%jx>", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

const char *vendor_build_call_chain(struct nx_arena *arena, const char *tool)
{
    const char *chain = getenv(CALL_CHAIN_VARIABLE);
    struct stat status;
    bool exists = strchr(tool, '/') && stat(tool, &status) == 0;
    return nx_format(arena, CALL_CHAIN_VARIABLE "=%s%s", chain ? chain : "",
                     exists ? format_file_id(arena, &status) : "");
}

static bool is_nested_too_deeply(struct nx_arena *arena)
{
    int nxcc_count = 0;
    pid_t pid = getppid();
    for (int i = 0; i < MAX_ANCESTOR_COUNT && pid > 1; i++, pid = nx_get_parent_pid(pid))
        nxcc_count += has_nxcc_note(nx_format(arena, "/proc/%d/exe", pid));
    return nxcc_count >= MAX_NESTING_DEPTH * PROCESSES_PER_RUN;
}

static bool is_vendor(struct nx_arena *arena, const char *path)
{
    const char *chain = getenv(CALL_CHAIN_VARIABLE);
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0 &&
           !(chain && strstr(chain, format_file_id(arena, &status))) && !has_nxcc_note(path) &&
           !is_nested_too_deeply(arena);
}

const char *vendor_find(struct nx_arena *arena, const char *name)
{
    if (!name)
        name = getenv("NXCC_VENDOR_CC");
    if (!name || !*name)
        name = VENDOR_NAME;
    if (strchr(name, '/'))
        return is_vendor(arena, name) ? make_absolute_path(arena, name) : nullptr;
    for (const char *const *entry = split_search_path(arena, getenv("PATH")); *entry; entry++) {
        const char *path = nx_format(arena, "%s/%s", *entry, name);
        if (is_vendor(arena, path))
            return path;
    }
    return nullptr;
}
