/* This uses posix_spawn() and pipes, not libuv: uv_spawn() would undo nohup for the tool, take
 * SIGCHLD from the plugin, and give the tool sockets, on which `> /dev/stderr` fails. */
#include "worker/launch.h"

#include "base/list.h"
#include "base/number.h"
#include "base/process.h"
#include "common/vendor.h"
#include "worker/watchdog.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The tool's variables are wrapped in this one, so that LD_PRELOAD does not affect the watchdog. */
#define TOOL_VARIABLE "NXCC_FOR_TOOL"

static _Atomic pid_t watchdog_pids[4096]; /* unreaped watchdogs; 0 is a free slot */

static bool replace_watchdog_pid(pid_t old, pid_t new)
{
    for (size_t i = 0; i < NX_COUNT(watchdog_pids); i++)
        if (watchdog_pids[i] == old &&
            atomic_compare_exchange_strong(&watchdog_pids[i], &(pid_t){old}, new))
            return true;
    return false;
}

/* Resolves `name` with this process's PATH and working directory, not the tool's. NULL if not
 * found. */
[[nodiscard]] static const char *find_program(struct nx_arena *arena, const char *name)
{
    if (strchr(name, '/'))
        return make_absolute_path(arena, name);
    const char *list = getenv("PATH");
    for (const char *const *entry = split_search_path(arena, list ? list : "/bin:/usr/bin"); *entry;
         entry++) {
        const char *path = nx_format(arena, "%s/%s", *entry, name);
        if (access(path, X_OK) == 0 && !is_directory(path))
            return path;
    }
    return nullptr;
}

/* Returns 0 or an errno. */
[[nodiscard]] static int spawn_watchdog(struct nx_arena *arena, const struct nxcc_tool *tool,
                                        const char *state_name,
                                        const posix_spawn_file_actions_t *actions, pid_t *watchdog)
{
    NX_LIST(const char *) arguments = {0}, variables = {0};
    const char *leading_arguments[] = {
        program_invocation_name, nx_format(arena, WATCHDOG_FLAG "%s", state_name),
        find_program(arena, tool->argv[0]), tool->directory ? tool->directory : "."};
    if (!leading_arguments[2])
        return ENOENT;
    for (size_t i = 0; i < NX_COUNT(leading_arguments); i++)
        NX_PUSH(arena, &arguments, leading_arguments[i]);
    for (const char *const *argument = tool->argv; *argument; argument++)
        NX_PUSH(arena, &arguments, *argument);
    NX_PUSH(arena, &arguments, nullptr);
    for (char **inherited = environ; inherited && *inherited; inherited++)
        NX_PUSH(arena, &variables, *inherited);
    NX_PUSH(arena, &variables,
            nx_format(arena, TOOL_VARIABLE "=%s", vendor_build_call_chain(arena, tool->argv[0])));
    for (const char *const *added = tool->environment; added && *added; added++)
        NX_PUSH(arena, &variables, nx_format(arena, TOOL_VARIABLE "=%s", *added));
    NX_PUSH(arena, &variables, nullptr);

    posix_spawnattr_t attributes;
    sigset_t
        all_signals; /* blocked, so that an early cancel is pending until the watchdog handles it */
    sigfillset(&all_signals);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &all_signals);
    int errno_value = posix_spawn(watchdog, get_watchdog_program(arena), actions, &attributes,
                                  (char **)arguments.items, (char **)variables.items);
    posix_spawnattr_destroy(&attributes);
    return errno_value;
}

int launch_tool(struct nx_arena *arena, const struct nxcc_tool *tool, struct launch *launch)
{
    static const double max_seconds = 1e9;
    struct shared_state_handle handle;
    *launch = (struct launch){.pipes = {-1, -1}};
    if (!tool->argv || !tool->argv[0])
        return EINVAL;
    if (!(launch->shared_state = shared_state_create(&handle)))
        return errno;
    struct watchdog_config watchdog_config = {
        .parent = getpid(), .memory_limit = tool->memory_limit, .runs_tool = true};
    if (tool->time_limit > 0)
        watchdog_config.deadline_ms =
            get_monotonic_ms() + 1 + (int64_t)(NX_MIN(tool->time_limit, max_seconds) * 1000);
    launch->shared_state->watchdog_config = watchdog_config;

    posix_spawn_file_actions_t actions;
    int errno_value = posix_spawn_file_actions_init(&actions),
        pipe_fds[2][2] = {{-1, -1}, {-1, -1}};
    for (int i = 0; i < 2 && !errno_value && !(tool->options & NXCC_TOOL_FOREGROUND); i++)
        errno_value = pipe2(pipe_fds[i], O_CLOEXEC)
                          ? errno
                          : posix_spawn_file_actions_adddup2(&actions, pipe_fds[i][1], i + 1);
    if (!errno_value && (tool->options & NXCC_TOOL_NO_INPUT))
        errno_value = posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
    if (!errno_value)
        errno_value = spawn_watchdog(arena, tool, handle.name.text, &actions, &launch->watchdog);
    if (!errno_value)
        replace_watchdog_pid(0, launch->watchdog);
    posix_spawn_file_actions_destroy(&actions);
    close(handle.fd);
    for (int i = 0; i < 2; i++) {
        launch->pipes[i] = pipe_fds[i][0];
        close(pipe_fds[i][1]);
    }
    return errno_value;
}

void launch_exec_tool(struct nx_arena *arena, struct shared_state *shared_state, char **arguments)
{
    NX_LIST(char *) added = {0};
    for (char **variable = environ; *variable; variable++)
        if (nx_starts_with(*variable, TOOL_VARIABLE "="))
            NX_PUSH(arena, &added, *variable + sizeof TOOL_VARIABLE);
    unsetenv(TOOL_VARIABLE);
    for (size_t i = added.count; i-- > 0;) /* the first duplicate wins, as in getenv() */
        putenv(added.items[i]);
    signal(SIGXFSZ, SIG_DFL); /* which only nxcc ignores */
    if (strcmp(arguments[1], ".") == 0 || chdir(arguments[1]) == 0)
        execv(arguments[0], arguments + 2);
    shared_state->start_error = errno;
    _exit(EXIT_FAILURE);
}

bool launch_has_exited(const struct launch *launch)
{
    siginfo_t info = {0};
    return !launch->watchdog ||
           waitid(P_PID, (id_t)launch->watchdog, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid;
}

int launch_reap(struct launch *launch)
{
    int status = 0;
    if (launch->watchdog) {
        replace_watchdog_pid(launch->watchdog, 0); /* before its PID can be reused */
        TEMP_FAILURE_RETRY(waitpid(launch->watchdog, &status, 0));
    }
    launch->watchdog = 0;
    return status;
}

void launch_kill_all(void)
{
    for (size_t i = 0; i < NX_COUNT(watchdog_pids); i++) {
        pid_t watchdog = watchdog_pids[i] ? atomic_exchange(&watchdog_pids[i], 0) : 0;
        if (watchdog && kill(watchdog, WATCHDOG_KILL) == 0)
            waitpid(watchdog, nullptr, 0);
    }
}
