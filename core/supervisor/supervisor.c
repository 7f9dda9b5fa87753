/* supervisor --uv_spawn--> watchdog --fork--> worker
 *
 * The supervisor signals the worker only through the watchdog: only the worker's parent knows that
 * its PID has not been reused. */
#include "supervisor/supervisor.h"

#include "base/number.h"
#include "base/process.h"
#include "supervisor/progress.h"
#include "worker/watchdog.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

constexpr int TICK_MS = 200;

struct supervisor {
    struct outcome *outcome;
    struct shared_state *shared_state;
    uv_loop_t loop;
    uv_process_t watchdog;
    uv_timer_t ticker;
    uv_poll_t signals;
    int signal_fd;

    bool load_timed_out;
    unsigned loading_ticks;
};

/* ---- Signals ---- */

static uint32_t find_ignored_signals(void)
{
    static const int commonly_ignored[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                           SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU};
    uint32_t ignored = 0;
    for (size_t i = 0; i < NX_COUNT(commonly_ignored); i++) {
        struct sigaction action;
        if (sigaction(commonly_ignored[i], nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
            ignored |= 1U << commonly_ignored[i];
    }
    return ignored;
}

/* Uses a signalfd, which unlike uv_signal_t distinguishes terminal signals from kill(). */
[[nodiscard]] static int watch_interrupts(uint32_t ignored, sigset_t *watched)
{
    sigemptyset(watched);
    for (const int *signal_number = interrupt_signals; *signal_number; signal_number++)
        if (!(ignored >> *signal_number & 1))
            sigaddset(watched, *signal_number);
    /* Setting the mask also unblocks SIGCHLD, which libuv needs to see the exit. SIGPIPE stays
     * blocked permanently, so that the report is written even if stderr is closed. */
    sigset_t mask = *watched;
    sigaddset(&mask, SIGPIPE);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    return signalfd(-1, watched, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void signal_watchdog(struct supervisor *supervisor, int signal_number)
{
    if (uv_is_active((uv_handle_t *)&supervisor->watchdog))
        uv_process_kill(&supervisor->watchdog, signal_number);
}

static void forward_interrupts(struct supervisor *supervisor)
{
    struct exit_info *exit_info = &supervisor->outcome->exit_info;
    struct signalfd_siginfo info;
    while (read(supervisor->signal_fd, &info, sizeof info) == sizeof info) {
        int signal_number = (int)info.ssi_signo;
        /* Ctrl-C signals the entire foreground group, but SIGHUP only the session leader. */
        bool is_from_keyboard = info.ssi_code == SI_KERNEL && signal_number != SIGHUP;
        if (is_from_keyboard && supervisor->shared_state->tool.in_foreground)
            continue;
        if (is_from_keyboard)
            signal_watchdog(supervisor,
                            exit_info->interrupt ? WATCHDOG_KILL : WATCHDOG_EXPECT_EXIT);
        else
            signal_watchdog(supervisor, signal_number);
        if (!exit_info->interrupt)
            exit_info->interrupt = signal_number;
    }
}

static void on_interrupt(uv_poll_t *handle, int, int)
{
    forward_interrupts(handle->loop->data);
}

/* ---- The child ---- */

static void on_tick(uv_timer_t *timer)
{
    struct supervisor *supervisor = timer->loop->data;
    const struct invocation *invocation = supervisor->outcome->invocation;
    /* Counting ticks excludes the time spent suspended. */
    if (supervisor->shared_state->phase == PHASE_LOADING &&
        ++supervisor->loading_ticks == LOAD_TIMEOUT_MS / TICK_MS) {
        supervisor->load_timed_out = true;
        signal_watchdog(supervisor, WATCHDOG_KILL);
    }
    progress_show(invocation, supervisor->shared_state);
}

static void close_handle(uv_handle_t *handle, void *)
{
    if (!uv_is_closing(handle))
        uv_close(handle, nullptr);
}

static void on_watchdog_exit(uv_process_t *watchdog, int64_t status, int signal_number)
{
    struct supervisor *supervisor = watchdog->loop->data;
    supervisor->outcome->exit_info.status = (int)status;
    supervisor->outcome->exit_info.signal = signal_number;
    uv_walk(watchdog->loop, close_handle, nullptr);
}

[[nodiscard]] static int spawn_watchdog(struct supervisor *supervisor, const char *state_name,
                                        const char *plugin)
{
    const struct invocation *invocation = supervisor->outcome->invocation;
    const struct flags_command_line *line = invocation->line;
    char **arguments = NX_NEW(invocation->arena, char *, line->original_argc + 3);
    arguments[0] = line->original_argv[0];
    arguments[1] = nx_format(invocation->arena, WATCHDOG_FLAG "%s", state_name);
    arguments[2] = nx_strdup(invocation->arena, plugin);
    for (int i = 1; i < line->original_argc; i++)
        arguments[i + 2] = line->original_argv[i];

    uv_stdio_container_t stdio[3];
    for (int fd = 0; fd < 3; fd++)
        stdio[fd] = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = fd};
    uv_process_options_t options = {
        .file = get_watchdog_program(invocation->arena),
        .args = arguments,
        .stdio = stdio,
        .stdio_count = 3,
        .exit_cb = on_watchdog_exit,
    };
    return uv_spawn(&supervisor->loop, &supervisor->watchdog, &options);
}

/* Returns 0 or a libuv error. */
[[nodiscard]] static int start_handles(struct supervisor *supervisor, const char *state_name,
                                       const char *plugin)
{
    int result = uv_poll_init(&supervisor->loop, &supervisor->signals, supervisor->signal_fd);
    if (result == 0)
        result = uv_poll_start(&supervisor->signals, UV_READABLE, on_interrupt);
    if (result == 0)
        result = spawn_watchdog(supervisor, state_name, plugin);
    if (result != 0)
        return result;

    uv_timer_init(&supervisor->loop, &supervisor->ticker);
    uv_timer_start(&supervisor->ticker, on_tick, TICK_MS, TICK_MS);
    return 0;
}

[[nodiscard]] static int run_loop(struct supervisor *supervisor, const char *state_name,
                                  const char *plugin)
{
    int result = uv_loop_init(&supervisor->loop);
    if (result != 0)
        return result;
    supervisor->loop.data = supervisor;
    result = start_handles(supervisor, state_name, plugin);
    if (result != 0)
        uv_walk(&supervisor->loop, close_handle, nullptr); /* even a failed spawn has a handle */
    uv_run(&supervisor->loop, UV_RUN_DEFAULT);
    int close_result = uv_loop_close(&supervisor->loop);
    return result ? result : close_result;
}

static struct watchdog_config build_watchdog_config(const struct invocation *invocation)
{
    siginfo_t info;
    return (struct watchdog_config){
        .parent = getpid(),
        .deadline_ms =
            invocation->timeout_ms ? invocation->started_ms + invocation->timeout_ms + 1 : 0,
        .memory_limit = invocation->memory_limit,
        .ignored_signals = find_ignored_signals(),
        /* A process that a shell started before it executed nxcc, as for `2> >(tee log)`, is also a
         * child of nxcc. Neither it nor its orphans may be killed. */
        .marks_tree = waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0,
    };
}

/* Returns 0 or a libuv error. */
static int run_watchdog(struct supervisor *supervisor, const char *plugin)
{
    struct shared_state_handle handle;
    struct shared_state *shared_state = supervisor->shared_state = shared_state_create(&handle);
    if (!shared_state)
        return uv_translate_sys_error(errno);
    struct watchdog_config watchdog_config = shared_state->watchdog_config =
        build_watchdog_config(supervisor->outcome->invocation);
    terminal_share(&shared_state->terminal);
    log_share_failure_flag(&shared_state->log_failure_reported);
    tree_adopt_orphans();

    sigset_t watched;
    int result;
    supervisor->signal_fd = watch_interrupts(watchdog_config.ignored_signals, &watched);
    if (supervisor->signal_fd < 0) {
        result = uv_translate_sys_error(errno);
    } else {
        result = run_loop(supervisor, handle.name.text, plugin);
        forward_interrupts(supervisor); /* a group signal may have killed the worker first */
        close(supervisor->signal_fd);
    }
    /* The worker can corrupt the shared state, but not the watchdog's exit status. */
    shared_state->end.reported &=
        !supervisor->outcome->exit_info.status && !supervisor->outcome->exit_info.signal;
    if (result == 0 && !shared_state->end.reported) {
        result = uv_translate_sys_error(shared_state->start_error);
        tree_kill_descendants(0, watchdog_config.marks_tree ? watchdog_config.parent : 0);
        journal_commit_or_roll_back(&shared_state->journal, false);
    }
    sigprocmask(SIG_UNBLOCK, &watched, nullptr);
    if (handle.fd >= 0)
        close(handle.fd);
    return result;
}

static void read_worker_exit(struct supervisor *supervisor)
{
    struct outcome *outcome = supervisor->outcome;
    struct exit_info *exit_info = &outcome->exit_info;
    const struct shared_state *shared_state = supervisor->shared_state;
    outcome->peak_bytes =
        NX_MAX(shared_state->peak_bytes, shared_state->end.reported ? 0 : memory_get_peak_rss());
    if (!shared_state->end.reported)
        return;
    int status = shared_state->end.wait_status;
    exit_info->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    exit_info->status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    /* Unwinding a corrupt stack can raise SIGSEGV; report the original signal. */
    if (exit_info->signal == SIGSEGV && shared_state->fault.signal > 0 &&
        shared_state->fault.signal < NSIG)
        exit_info->signal = shared_state->fault.signal;
    exit_info->deadline_exceeded = shared_state->end.deadline_exceeded;
    exit_info->memory_limit_exceeded = shared_state->end.memory_limit_exceeded;
}

static bool check_load_failure(const struct supervisor *supervisor, struct plugin_file *file)
{
    const struct exit_info *exit_info = &supervisor->outcome->exit_info;
    struct nx_arena *arena = supervisor->outcome->invocation->arena;
    const struct shared_state *shared_state = supervisor->shared_state;
    if (exit_info->interrupt || exit_info->deadline_exceeded || exit_info->memory_limit_exceeded)
        return false;
    if (shared_state->phase == PHASE_REJECTED) {
        if (shared_state->load_error.message[0])
            registry_reject(arena, file, &shared_state->load_error);
        return true;
    }
    if (shared_state->phase != PHASE_LOADING && !supervisor->load_timed_out)
        return false;
    struct nx_error error;
    if (supervisor->load_timed_out)
        registry_explain_load_failure(ISOLATED_TIMED_OUT, 0, &error);
    else if (exit_info->signal)
        registry_explain_load_failure(ISOLATED_SIGNALLED, exit_info->signal, &error);
    else
        registry_explain_load_failure(ISOLATED_EXITED, exit_info->status, &error);
    registry_reject(arena, file, &error);
    return true;
}

bool supervise_command(struct outcome *outcome, struct plugin_file *file)
{
    struct outcome attempt = *outcome;
    struct supervisor supervisor = {.outcome = &attempt};
    attempt.oom = oom_counter_start(outcome->invocation->arena, "");
    int result = run_watchdog(&supervisor, file->path);
    if (result != 0) {
        struct nx_error error;
        nx_fail(&error, "cannot start a process for the command: %s", uv_strerror(result));
        nx_set_hint(&error, "check `ulimit -a`, or try --no-fork-subcommand");
        outcome->exit_info.status = log_failure(&error);
        return true;
    }
    supervisor.shared_state->terminal.locked = false; /* the worker may have died holding it */
    if (attempt.exit_info.interrupt || outcome->invocation->timeout_ms ||
        outcome->invocation->memory_limit)
        terminal_enable_nonblocking();
    terminal_erase_line();
    read_worker_exit(&supervisor);
    if (check_load_failure(&supervisor, file))
        return false;
    *outcome = attempt;
    outcome->shared_state = supervisor.shared_state;
    outcome->plugin_path = file->path;
    return true;
}
