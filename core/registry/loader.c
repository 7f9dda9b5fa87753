#include "registry/loader.h"

#include "base/text.h"
#include "flags/flags.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The linker's name for this program's own ELF header. */
extern const ElfW(Ehdr) executable_header __asm__("__ehdr_start");

[[nodiscard]] static bool check_header(int fd, uint64_t size, struct nx_error *error)
{
    ElfW(Ehdr) header = {0};
    if (pread(fd, &header, sizeof header, 0) < 0)
        return nx_fail_errno(error, errno, "cannot be read");
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
        nx_fail(error, "not an ELF shared object");
        return nx_set_hint(error, "build it with `cc -shared -fPIC`, or remove it");
    }
    if (size >= sizeof header &&
        (memcmp(header.e_ident, executable_header.e_ident, EI_VERSION) != 0 ||
         header.e_machine != executable_header.e_machine)) {
        nx_fail(error,
                "built for another architecture: ELF machine %u, %d-bit; expected %u, %d-bit",
                header.e_machine, 32 * header.e_ident[EI_CLASS], executable_header.e_machine,
                32 * executable_header.e_ident[EI_CLASS]);
        return nx_set_hint(error, "install its build for this machine");
    }
    /* The section header table is at the end of the file. */
    uint64_t table_size = (uint64_t)header.e_shnum * header.e_shentsize;
    if (size < sizeof header || header.e_shoff > size || table_size > size - header.e_shoff) {
        nx_fail(error, "truncated: its size of %s is less than its ELF header specifies",
                nx_format_size(size).text);
        return nx_set_hint(error, "copy or install it again");
    }
    return true;
}

/* Validates `path` first: dlopen() blocks on a FIFO, raises SIGBUS on a truncated file, and reports
 * a file of another architecture as missing. */
[[nodiscard]] static bool check_file(const char *path, struct nx_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        int errno_value = errno;
        if (errno_value == ENOENT && lstat(path, &status) == 0)
            return nx_fail(error, "a dangling symbolic link");
        return nx_fail_errno(error, errno_value, "cannot be read");
    }
    if (!S_ISREG(status.st_mode))
        return nx_fail(error, "not a regular file");
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return nx_fail_errno(error, errno, "cannot be read");
    bool valid = check_header(fd, (uint64_t)status.st_size, error);
    close(fd);
    return valid;
}

/* As dlsym(), but ignores the dependencies of `handle`, one of which may be another plugin. */
[[nodiscard]] static void *find_defined_symbol(void *handle, const char *name)
{
    void *symbol = dlsym(handle, name), *file, *defining_file;
    Dl_info info;
    if (!symbol || dlinfo(handle, RTLD_DI_LINKMAP, &file) != 0 ||
        !dladdr1(symbol, &info, &defining_file, RTLD_DL_LINKMAP))
        return nullptr;
    return defining_file == file ? symbol : nullptr;
}

[[nodiscard]] static bool check_abi(void *handle, struct plugin *plugin, struct nx_error *error)
{
    const unsigned *abi = find_defined_symbol(handle, "nxcc_plugin_abi");
    plugin->abi = abi ? *abi : 1; /* a linker script may have hidden it */
    if (plugin->abi >= 1 && plugin->abi <= NXCC_PLUGIN_ABI)
        return true;
    nx_fail(error, "built for plugin ABI %u, but this nxcc supports ABI %d", plugin->abi,
            NXCC_PLUGIN_ABI);
    return nx_set_hint(error, "upgrade nxcc, or rebuild the plugin against its headers");
}

static bool fail_with_dlerror(const char *path, struct nx_error *error)
{
    const char *reason = dlerror();
    size_t length = strlen(path);
    if (nx_starts_with(reason, path) && reason[length] == ':')
        reason += length + 2;
    nx_fail(error, "cannot be loaded: %s", reason);
    return nx_set_hint(error, "install the libraries that it needs, or rebuild it");
}

bool plugin_check_name(const char *name, struct nx_error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-";
    if (!name)
        return nx_fail(error, "its command name is NULL");
    if (!*name)
        return nx_fail(error, "its command name is empty");
    if (strnlen(name, MAX_COMMAND_NAME_LENGTH + 1) > MAX_COMMAND_NAME_LENGTH)
        return nx_fail(error, "its command name is too long: the limit is %d characters",
                       MAX_COMMAND_NAME_LENGTH);
    if (name[strspn(name, allowed)] || strchr(".+-", name[0])) {
        char display_text[4 * MAX_COMMAND_NAME_LENGTH + 1];
        nx_escape_text(display_text, sizeof display_text, name, strlen(name));
        nx_fail(error, "its command name '%s' is invalid", display_text);
        return nx_set_hint(error, "use ASCII letters, digits and '_', then also '-', '.' and '+'");
    }
    if (strcmp(name, PLUGINS_COMMAND) == 0)
        return nx_fail(error, "its command name '%s' is reserved for a built-in command", name);
    return true;
}

bool plugin_load(struct nx_arena *arena, const char *path, struct plugin *plugin,
                 struct nx_error *error)
{
    if (!check_file(path, error))
        return false;
    /* Lazy binding would accept a plugin with an undefined symbol, and fail during the command. */
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return fail_with_dlerror(path, error);
    if (!check_abi(handle, plugin, error))
        return false;

    typeof(get_command_name) *get_name = find_defined_symbol(handle, "get_command_name");
    typeof(get_command_info) *get_info = find_defined_symbol(handle, "get_command_info");
    plugin->run = find_defined_symbol(handle, "run_command");
    if (!get_name || !plugin->run) {
        nx_fail(error, "missing symbol: it does not define %s()",
                get_name ? "run_command" : "get_command_name");
        return nx_set_hint(error, "a plugin defines get_command_name() and run_command(), as "
                                  "<nxcc/plugin.h> declares them");
    }
    plugin->name = get_name();
    if (!plugin_check_name(plugin->name, error))
        return false;
    plugin->info = flags_normalize_info(arena, get_info ? get_info() : nullptr);
    return true;
}
