/* Adapts the cache library to the plugin host, which runs the S3 client and the subprocesses
 * that identify the compiler. */
#include "support/cache.h"

#include "base/quantity.h"
#include "base/url.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

constexpr int MAX_STREAM_BYTES = 1 << 20;
constexpr int TIMEOUT_SECONDS = 120;
constexpr int DEFAULT_REMOTE_TIMEOUT_SECONDS = 30;

static void declare_lock(void *context, const char *path)
{
    struct nxcc_host *host = context;
    host->declare_lock(host, path, nullptr);
}

static void declare_temporary(void *context, const char *path)
{
    const struct command *command = context;
    command->host->declare_temporary(command->host, path);
}

/* The caller must release the returned process. */
static struct nxcc_process *run_to_completion(struct nxcc_host *host, const char *const *argv,
                                              const char *const *environment,
                                              double timeout_seconds)
{
    struct nxcc_tool tool = {.size = sizeof tool,
                             .argv = argv,
                             .environment = environment,
                             .options = NXCC_TOOL_QUIET | NXCC_TOOL_NO_INPUT,
                             .capture_bytes = MAX_STREAM_BYTES,
                             .time_limit = timeout_seconds};
    struct nxcc_process *process = host->start_tool(host, &tool);
    host->wait_tools(host, &process, 1, -1);
    return process;
}

static struct client_result run_client(void *context, const char *const *argv,
                                       double timeout_seconds)
{
    static const char *const environment[] = {"AWS_PAGER=", "AWS_CLI_AUTO_PROMPT=off", nullptr};
    struct command *command = context;
    struct nxcc_process *process =
        run_to_completion(command->host, argv, environment, timeout_seconds);
    struct client_result result = {CLIENT_FAILED, nx_strdup(command->arena, process->output),
                                   nx_strdup(command->arena, process->errors)};
    if (process->ending == NXCC_TOOL_SUCCEEDED)
        result.status = CLIENT_SUCCEEDED;
    else if (process->ending == NXCC_TOOL_TIMED_OUT)
        result.status = CLIENT_TIMED_OUT;
    else if (process->ending == NXCC_TOOL_NOT_STARTED)
        result.status = CLIENT_NOT_STARTED;
    command->host->release_tool(command->host, process);
    return result;
}

/* Returns NULL if the variable `name` is unset or empty. */
static const char *get_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : nullptr;
}

/* Each URL has its own directory, since a local hit is never uploaded. */
static const char *get_default_local_directory(struct nx_arena *arena, const char *url)
{
    const char *cache_home = get_variable("XDG_CACHE_HOME"), *home = get_variable("HOME");
    if (!cache_home || *cache_home != '/') {
        const struct passwd *user = home ? nullptr : getpwuid(getuid());
        cache_home = nx_format(arena, "%s/.cache", user ? user->pw_dir : home ? home : "");
    }
    return nx_format(arena, "%s/nxcc/%s", cache_home, remote_cache_get_directory_name(arena, url));
}

static bool fail_variable(struct nx_arena *arena, const char *name, const char *expected,
                          struct nx_error *error)
{
    nx_fail(error, "environment variable %s: invalid value: %s", name,
            nx_make_printable(arena, get_variable(name)));
    return nx_set_hint(error, "expected %s", expected);
}

[[nodiscard]] static bool read_remote_settings(const char *location, struct cache *local,
                                               struct remote_cache *remote, struct nx_error *error)
{
    struct nx_arena *arena = local->arena;
    size_t length = strlen(location);
    while (location[length - 1] == '/')
        length--;
    remote->url = nx_strndup(arena, location, length);
    const char *directory = get_variable("NXCC_CACHE_LOCAL");
    bool is_valid = nx_check_not_url(arena, "NXCC_CACHE_LOCAL", directory, error);
    local->root =
        directory && is_valid ? directory : get_default_local_directory(arena, remote->url);
    if (!is_valid)
        return false;
    const char *text = get_variable("NXCC_CACHE_TIMEOUT");
    double seconds = DEFAULT_REMOTE_TIMEOUT_SECONDS;
    if (text && (!nx_parse_duration(text, &seconds) || seconds <= 0))
        return fail_variable(arena, "NXCC_CACHE_TIMEOUT", "a positive duration such as 30s or 5m",
                             error);
    remote->timeout_seconds = seconds;
    return true;
}

bool command_open_cache(struct command *command, const char *location, struct cache *local,
                        struct remote_cache *remote, struct nx_error *error)
{
    *local = (struct cache){command->arena, location, UINT64_MAX, declare_lock, command->host};
    *remote = (struct remote_cache){.local = local,
                                    .timeout_seconds = DEFAULT_REMOTE_TIMEOUT_SECONDS,
                                    .run_client = run_client,
                                    .declare_temporary = declare_temporary,
                                    .context = command};
    if (nx_is_s3_url(location) && !read_remote_settings(location, local, remote, error))
        return false;
    const char *text = get_variable("NXCC_CACHE_SIZE");
    uint64_t limit = CACHE_DEFAULT_LIMIT;
    if (text && !nx_parse_size(text, &limit))
        return fail_variable(command->arena, "NXCC_CACHE_SIZE",
                             "a size such as 500M or 20G, or 0 for no limit", error);
    local->limit = limit ? limit : UINT64_MAX;
    return true;
}

static struct nx_bytes copy_stream(struct nx_arena *arena, const char *data, size_t size)
{
    return (struct nx_bytes){nx_copy_array(arena, data, size + 1, 1), size};
}

[[nodiscard]] static bool run_subprocess(void *context, const char *const *argv, const char *label,
                                         struct cache_streams *out, struct nx_error *error)
{
    struct command *command = context;
    struct nxcc_host *host = command->host;
    struct nxcc_process *process = run_to_completion(host, argv, nullptr, TIMEOUT_SECONDS);
    *out =
        (struct cache_streams){copy_stream(command->arena, process->output, process->output_size),
                               copy_stream(command->arena, process->errors, process->errors_size)};
    bool succeeded = process->ending == NXCC_TOOL_SUCCEEDED ||
                     nx_fail(error, "`%s` failed with status %d", label, process->status);
    host->release_tool(host, process);
    /* The start of a longer stream is discarded, so its hash could miss a change. */
    if (succeeded && (out->output.size >= MAX_STREAM_BYTES || out->errors.size >= MAX_STREAM_BYTES))
        return nx_fail(error, "`%s` printed %d bytes or more", label, MAX_STREAM_BYTES);
    return succeeded;
}

bool command_identify_compiler(struct command *command, const struct cache *cache,
                               const char *program, enum cache_version_policy memory,
                               struct cache_compiler *out, struct nx_error *error)
{
    return cache_identify_compiler(cache, program, memory, run_subprocess, command, out, error);
}

struct cache_key *command_start_cache_key(struct command *command,
                                          const struct compile_options *options)
{
    return cache_key_start(command->arena, options, (const char *const *)environ);
}
