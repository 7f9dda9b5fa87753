#include "dependencies.h"

#include "base/file.h"
#include "base/process.h"
#include "support/cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int VERSION_TIMEOUT_SECONDS = 60;

static bool is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void add_file(struct command *command, const char *path, struct dependencies *dependencies)
{
    if (is_directory(path) || nx_find_shared_stream(path) >= 0)
        return;
    if (is_regular_file(path))
        command_declare_input(command, path);
    NX_PUSH(command->arena, &dependencies->files, cache_get_fingerprint(command->arena, path));
}

static void add_program(struct command *command, const char *path,
                        struct dependencies *dependencies)
{
    add_file(command, path, dependencies);
    NX_PUSH(command->arena, &dependencies->settings, path);
}

/* Any token of the `test` command may name a file, or a program on PATH. */
static void add_test(struct command *command, const char *test, struct dependencies *dependencies)
{
    struct nx_arena *arena = command->arena;
    struct nx_string_list arguments = nx_split_string(arena, test, " \t\n'\";&|()<>=");
    nx_string_list_add_tokens(arena, &arguments, test,
                              "'\""); /* a quoted path may contain separators */
    const char *const *directories = split_search_path(arena, getenv("PATH"));
    for (size_t i = 0; i < arguments.count; i++) {
        add_file(command, arguments.items[i], dependencies);
        for (size_t k = 0; directories[k] && !strchr(arguments.items[i], '/'); k++) {
            const char *path = nx_format(arena, "%s/%s", directories[k], arguments.items[i]);
            if (is_regular_file(path) && access(path, X_OK) == 0) {
                add_program(command, path, dependencies);
                break;
            }
        }
    }
    NX_PUSH(arena, &dependencies->settings, test);
    dependencies->is_incomplete = true;
}

static void add_cache_key(struct command *command, const struct test_case *test_case,
                          struct dependencies *dependencies)
{
    struct nx_arena *arena = command->arena;
    struct nx_string_list arguments = {0};
    for (size_t i = 0; i < test_case->flags.count; i++)
        for (size_t k = 0; k < test_case->flags.items[i].arguments.count; k++)
            NX_PUSH(arena, &arguments, test_case->flags.items[i].arguments.items[k]);
    struct compile_options *request = compile_options_parse_arguments(arena, arguments);
    request->positionals = (struct nx_string_list){0};
    NX_PUSH(arena, &request->positionals, test_case->model);
    const struct cache_key *key = command_start_cache_key(command, request);
    for (size_t i = 0; i < key->parts.count; i++)
        if (key->parts.items[i].kind == CACHE_VARIABLES)
            NX_PUSH(arena, &dependencies->settings, key->parts.items[i].value);
    /* The model is identified by its contents, not by its fingerprint. */
    for (size_t i = 0; i < key->fingerprints.count; i++)
        if (strcmp(key->fingerprints.items[i].path, test_case->model) != 0)
            add_file(command, key->fingerprints.items[i].path, dependencies);
    dependencies->is_incomplete |= key->bypass_message && key->bypass_reason == CACHE_UNKNOWN_INPUT;
}

struct dependencies dependencies_collect(struct command *command, const struct test_case *test_case)
{
    struct dependencies dependencies = {0};
    NX_PUSH(command->arena, &dependencies.settings, command->host->version);
    if (test_case->is_mismatch)
        NX_PUSH(command->arena, &dependencies.settings, "--mismatch");
    if (test_case->test)
        add_test(command, test_case->test, &dependencies);
    if (test_case->vendor)
        add_program(command, test_case->vendor, &dependencies);
    add_cache_key(command, test_case, &dependencies);
    return dependencies;
}

/* Returns the stdout and stderr of `vendor --version` as one line, or NULL. */
static const char *query_version(struct command *command, const char *vendor, const char *directory)
{
    struct nxcc_host *host = command->host;
    const char *const argv[] = {vendor, "--version", nullptr};
    struct nxcc_tool tool = {.size = sizeof tool,
                             .argv = argv,
                             .directory = directory,
                             .options = NXCC_TOOL_QUIET | NXCC_TOOL_NO_INPUT,
                             .capture_bytes = 1024,
                             .time_limit = VERSION_TIMEOUT_SECONDS};
    struct nxcc_process *process = host->start_tool(host, &tool);
    host->wait_tools(host, &process, 1, -1);
    struct nx_string_list lines = {0};
    if (process->ending == NXCC_TOOL_SUCCEEDED) {
        nx_string_list_add_tokens(command->arena, &lines, process->output, "\r\n");
        nx_string_list_add_tokens(command->arena, &lines, process->errors, "\r\n");
    }
    host->release_tool(host, process);
    return lines.count ? nx_join_strings(command->arena, lines, "; ") : nullptr;
}

void dependencies_identify_compiler(struct command *command, const char *vendor,
                                    const char *directory, struct dependencies *dependencies)
{
    dependencies->vendor_version = query_version(command, vendor, directory);
    if (dependencies->vendor_version)
        NX_PUSH(command->arena, &dependencies->settings, dependencies->vendor_version);
    struct nx_error identity_error = {0};
    struct cache_compiler compiler;
    bool has_identity =
        cache_check_compiler(command->arena, vendor, &identity_error) &&
        command_identify_compiler(command, &(struct cache){.arena = command->arena}, vendor,
                                  CACHE_VERSION_BYPASS, &compiler, &identity_error);
    if (has_identity)
        NX_PUSH(command->arena, &dependencies->settings, compiler.launcher_hash);
    dependencies->is_incomplete |= !has_identity;
}
