#include "worker/watchdog.h"

#include "base/number.h"
#include "base/process.h"
#include "base/process_memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int GRACE_MS = 2000;
constexpr int ORPHAN_GRACE_MS = 200;
constexpr int UNLIMITED_SAMPLING_MS = 200;
#define PARENT_DEATH_SIGNAL (SIGRTMIN + 2)

const int interrupt_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0};

struct watchdog {
    struct shared_state *shared_state;
    struct watchdog_config watchdog_config; /* a copy that a crashing worker cannot corrupt */
    pid_t worker;
    int64_t start_ms, kill_deadline_ms, next_sample_ms;
    bool skips_grace;
    struct worker_exit end;
};

/* Falls back to /proc/self/exe if an upgrade has replaced the executable since it started. */
const char *get_watchdog_program(struct nx_arena *arena)
{
    const char *path = get_executable_path(arena);
    return path && access(path, X_OK) == 0 ? path : "/proc/self/exe";
}

static bool is_interrupt(int signal_number)
{
    for (const int *interrupt = interrupt_signals; *interrupt; interrupt++)
        if (*interrupt == signal_number)
            return true;
    return false;
}

/* Returns true if the worker has exited. Also reaps orphans, so that zombies do not accumulate. */
static bool try_reap_worker(struct watchdog *watchdog)
{
    for (pid_t pid; (pid = waitpid(-1, &watchdog->end.wait_status, WNOHANG)) > 0;)
        if (pid == watchdog->worker)
            return true;
    return false;
}

static void stop_worker(struct watchdog *watchdog, int signal_number)
{
    /* Several requests may arrive at once, and a tool's signal handler should run only once. */
    if (signal_number != WATCHDOG_EXPECT_EXIT &&
        (signal_number == SIGKILL || !watchdog->watchdog_config.runs_tool ||
         !watchdog->end.stopped))
        kill(watchdog->worker, signal_number);
    kill(watchdog->worker, SIGCONT); /* a stopped process does not act on a signal */
    if (!watchdog->end.stopped)
        watchdog->kill_deadline_ms = get_monotonic_ms() + GRACE_MS;
    watchdog->end.stopped = true;
    watchdog->skips_grace |= signal_number == SIGKILL;
}

static void handle_signal(struct watchdog *watchdog, int signal_number)
{
    if (signal_number == PARENT_DEATH_SIGNAL) {
        if (getppid() !=
            watchdog->watchdog_config.parent) /* else only the spawning thread has exited */
            stop_worker(watchdog, watchdog->watchdog_config.runs_tool ? SIGTERM : SIGKILL);
    } else if (signal_number == WATCHDOG_KILL) {
        stop_worker(watchdog, SIGKILL);
    } else if (signal_number >= 32 ||
               !(watchdog->watchdog_config.ignored_signals >> signal_number & 1)) {
        if (signal_number == WATCHDOG_EXPECT_EXIT || is_interrupt(signal_number))
            stop_worker(watchdog, signal_number);
        else
            kill(watchdog->worker, signal_number);
    }
}

/* A small, growing tool is sampled more often: the command may divide a memory budget among
 * tools. */
static int64_t get_sampling_delay_ms(const struct watchdog *watchdog, uint64_t resident)
{
    constexpr int STARTUP_MS = 150;
    constexpr int GROWTH_BYTES = 1 << 20;
    constexpr int LIMIT_BYTES_PER_MS = 128 << 20;
    constexpr int MIN_DELAY_MS = 4;
    uint64_t limit = watchdog->watchdog_config.memory_limit;
    if (!limit)
        return UNLIMITED_SAMPLING_MS;
    uint64_t delay = memory_get_sampling_delay_ms(resident, limit);
    bool may_grow = resident > watchdog->shared_state->resident_bytes + GROWTH_BYTES ||
                    get_monotonic_ms() - watchdog->start_ms < STARTUP_MS;
    if (watchdog->watchdog_config.runs_tool && may_grow)
        delay = NX_MIN(delay, NX_MAX(limit / LIMIT_BYTES_PER_MS, MIN_DELAY_MS));
    return (int64_t)delay;
}

static void sample_memory(struct watchdog *watchdog)
{
    uint64_t limit = watchdog->watchdog_config.memory_limit;
    uint64_t resident = tree_get_resident_bytes(getpid(), limit ? limit : UINT64_MAX);
    watchdog->next_sample_ms = get_monotonic_ms() + get_sampling_delay_ms(watchdog, resident);
    watchdog->shared_state->resident_bytes = resident;
    watchdog->shared_state->peak_bytes = NX_MAX(watchdog->shared_state->peak_bytes, resident);
    if (limit && resident > limit) {
        watchdog->end.memory_limit_exceeded |= !watchdog->end.stopped;
        stop_worker(watchdog, SIGKILL);
    }
}

static void wait_for_worker(struct watchdog *watchdog, const sigset_t *signals)
{
    watchdog->start_ms = get_monotonic_ms();
    watchdog->next_sample_ms = watchdog->start_ms + get_sampling_delay_ms(watchdog, 0);
    for (int64_t deadline_ms = watchdog->watchdog_config.deadline_ms;;) {
        int64_t wakeup_ms =
            deadline_ms ? NX_MIN(deadline_ms, watchdog->next_sample_ms) : watchdog->next_sample_ms;
        int64_t remaining_ms = wakeup_ms - get_monotonic_ms();
        int signal_number = await_signal(signals, NX_MAX(remaining_ms, 0));
        if (try_reap_worker(watchdog))
            return;
        if (signal_number && signal_number != SIGCHLD)
            handle_signal(watchdog, signal_number);
        int64_t now = get_monotonic_ms();
        if (now >= watchdog->next_sample_ms)
            sample_memory(watchdog);
        if (!watchdog->end.stopped && deadline_ms && now >= deadline_ms) {
            watchdog->end.deadline_exceeded = true;
            stop_worker(watchdog, SIGTERM);
        }
        if (watchdog->end.stopped)
            deadline_ms = now < watchdog->kill_deadline_ms ? watchdog->kill_deadline_ms : 0;
        if (watchdog->end.stopped && !deadline_ms)
            kill(watchdog->worker, SIGKILL);
    }
}

/* A tool and its descendants share one grace period. A command's tools get SIGTERM only after the
 * command has exited, so they get a new one. */
static int64_t get_descendants_grace_ms(const struct watchdog *watchdog)
{
    int status = watchdog->end.wait_status;
    if (watchdog->skips_grace)
        return 0;
    if (watchdog->end.stopped && watchdog->watchdog_config.runs_tool)
        return NX_MAX(watchdog->kill_deadline_ms - get_monotonic_ms(), 0);
    bool interrupted = WIFSIGNALED(status) && is_interrupt(WTERMSIG(status));
    return watchdog->end.stopped || interrupted ? GRACE_MS : ORPHAN_GRACE_MS;
}

[[noreturn]] static void run_watchdog(struct watchdog *watchdog, const sigset_t *signals)
{
    struct shared_state *shared_state = watchdog->shared_state;
    /* The worker stays in the caller's process group, for terminal access. The watchdog leaves it,
     * to survive a SIGKILL sent to the group. */
    setpgid(0, 0);
    shared_state->watchdog_has_own_group = true;
    wait_for_worker(watchdog, signals);
    tree_kill_descendants(get_descendants_grace_ms(watchdog), 0);
    journal_commit_or_roll_back(&shared_state->journal,
                                watchdog->end.wait_status == 0 && !watchdog->end.stopped);

    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    shared_state->peak_bytes = NX_MAX(shared_state->peak_bytes, (uint64_t)usage.ru_maxrss * 1024);
    watchdog->end.reported = true;
    shared_state->end = watchdog->end;
    _exit(EXIT_SUCCESS);
}

void watchdog_fork_worker(struct shared_state *shared_state)
{
    struct watchdog watchdog = {.shared_state = shared_state,
                                .watchdog_config = shared_state->watchdog_config};
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    signal(SIGCHLD, SIG_DFL); /* if ignored, the worker's status would be lost */
    tree_adopt_orphans();
    if (watchdog.watchdog_config.marks_tree)
        tree_set_marker(watchdog.watchdog_config.parent);
    if (!signal_when_orphaned(watchdog.watchdog_config.parent, PARENT_DEATH_SIGNAL))
        _exit(EXIT_FAILURE);

    pid_t self = getpid();
    watchdog.worker = fork();
    if (watchdog.worker > 0)
        run_watchdog(&watchdog, &signals);
    if (watchdog.worker < 0) {
        shared_state->start_error = errno;
        _exit(EXIT_FAILURE);
    }

    if (!signal_when_orphaned(self, SIGKILL))
        _exit(EXIT_FAILURE);
    shared_state->worker = getpid();
    /* Wait for the watchdog's setpgid(); before it, a SIGKILL to the group would prevent
     * cleanup. */
    while (!shared_state->watchdog_has_own_group)
        usleep(10);
    /* libuv resets every signal to SIG_DFL; restore those that nohup ignored. */
    for (int signal_number = 1; signal_number < 32; signal_number++)
        if (watchdog.watchdog_config.ignored_signals >> signal_number & 1)
            signal(signal_number, SIG_IGN);
    sigemptyset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
}
