/* Signals are sent only to unreaped children, whose PIDs cannot have been reused. */
#include "base/process_tree.h"

#include "base/machine.h"
#include "base/process.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int POLL_MS = 5;
constexpr int MAX_PROCESS_COUNT = 1 << 16;
constexpr int WATCHDOG_TIMEOUT_MS = 5000;
constexpr int KILL_TIMEOUT_MS = 10000;

struct pids {
    pid_t *items;
    size_t count, capacity;
};

static struct pids list_numeric_entries(struct nx_arena *arena, const char *path)
{
    struct pids pids = {0};
    DIR *directory = opendir(path);
    if (!directory)
        return pids;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, nullptr, 10);
        if (pid > 0)
            NX_PUSH(arena, &pids, pid);
    }
    closedir(directory);
    return pids;
}

static uint64_t read_proc_size(struct nx_arena *arena, pid_t pid, const char *file, const char *key)
{
    uint64_t kib = 0;
    nx_read_keyed_integer(nx_format(arena, "/proc/%d/%s", pid, file), key, &kib);
    return kib * 1024;
}

static void read_pid_list(struct nx_arena *arena, const char *path, struct pids *pids)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *token = nullptr;
    size_t capacity = 0;
    while (getdelim(&token, &capacity, ' ', file) > 0) {
        pid_t pid = (pid_t)strtol(token, nullptr, 10);
        if (pid > 0)
            NX_PUSH(arena, pids, pid);
    }
    free(token);
    fclose(file);
}

static void add_children(struct nx_arena *arena, pid_t parent, struct pids *pids)
{
    /* Only some kernels list each thread's children. */
    if (access("/proc/thread-self/children", R_OK) != 0) {
        struct pids all_pids = list_numeric_entries(arena, "/proc");
        for (size_t i = 0; i < all_pids.count; i++)
            if (nx_get_parent_pid(all_pids.items[i]) == parent)
                NX_PUSH(arena, pids, all_pids.items[i]);
        return;
    }
    struct pids threads = list_numeric_entries(arena, nx_format(arena, "/proc/%d/task", parent));
    for (size_t i = 0; i < threads.count; i++)
        read_pid_list(
            arena, nx_format(arena, "/proc/%d/task/%d/children", parent, threads.items[i]), pids);
}

void tree_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* The marker is stored in RLIMIT_LOCKS, which children inherit, other processes can read, and Linux
 * has not enforced since 2.4. */
void tree_set_marker(pid_t marker)
{
    struct rlimit limit;
    getrlimit(RLIMIT_LOCKS, &limit);
    limit.rlim_cur = (rlim_t)marker;
    setrlimit(RLIMIT_LOCKS, &limit);
}

/* Confirms with waitid() that `pid` is a child, because /proc may belong to another PID
 * namespace. */
static bool is_marked_child(pid_t pid, pid_t marker)
{
    siginfo_t info;
    struct rlimit limit;
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
           (!marker ||
            (prlimit(pid, RLIMIT_LOCKS, nullptr, &limit) == 0 && limit.rlim_cur == (rlim_t)marker));
}

static bool is_watchdog(struct nx_arena *arena, pid_t pid)
{
    char command_line[8192] = "";
    read_text(nx_format(arena, "/proc/%d/cmdline", pid), command_line, sizeof command_line / 2);
    return nx_starts_with(command_line + strlen(command_line) + 1, WATCHDOG_FLAG);
}

/* Reaps exited children, and returns the running ones that have `marker`. */
static struct pids reap_and_list_children(struct nx_arena *arena, pid_t marker)
{
    struct pids children = {0}, marked = {0};
    pid_t reaped;
    do
        reaped = waitpid(-1, nullptr, WNOHANG | __WALL);
    while (reaped > 0);
    if (reaped == 0)
        add_children(arena, getpid(), &children);
    for (size_t i = 0; i < children.count; i++)
        if (is_marked_child(children.items[i], marker))
            NX_PUSH(arena, &marked, children.items[i]);
    return marked;
}

static bool contains_pid(struct pids pids, pid_t pid)
{
    for (size_t i = 0; i < pids.count; i++)
        if (pids.items[i] == pid)
            return true;
    return false;
}

/* Grandchildren are reparented to this process when their parent exits, and get SIGTERM then. A
 * descendant watchdog has backups to restore, so it gets WATCHDOG_KILL before SIGKILL. A child that
 * changed its UID may be unkillable, so the loop has a timeout. */
void tree_kill_descendants(int64_t grace_ms, pid_t marker)
{
    sigset_t wakeup_signals;
    sigemptyset(&wakeup_signals);
    sigaddset(&wakeup_signals, SIGCHLD);
    sigaddset(&wakeup_signals, WATCHDOG_KILL);
    struct nx_arena *arena = nx_arena_new(nullptr);
    struct pids signalled = {0};
    for (int64_t deadline_ms = get_monotonic_ms() + grace_ms;;) {
        struct pids children = reap_and_list_children(arena, marker);
        int64_t overdue_ms = get_monotonic_ms() - deadline_ms;
        if (!children.count || overdue_ms > KILL_TIMEOUT_MS)
            break;
        for (size_t i = 0; i < children.count; i++) {
            pid_t child = children.items[i];
            int signal_number = overdue_ms < 0 ? SIGTERM : SIGKILL;
            if (overdue_ms >= 0 && overdue_ms < WATCHDOG_TIMEOUT_MS && is_watchdog(arena, child))
                signal_number = WATCHDOG_KILL;
            if ((overdue_ms >= 0 || !contains_pid(signalled, child)) &&
                kill(child, signal_number) == 0)
                kill(child, SIGCONT);
        }
        signalled = children;
        if (await_signal(&wakeup_signals, POLL_MS) == WATCHDOG_KILL && overdue_ms < 0)
            deadline_ms = get_monotonic_ms();
    }
    nx_arena_free(arena);
}

static uint64_t read_resident_bytes(struct nx_arena *arena, pid_t pid)
{
    return read_proc_size(arena, pid, "status", "VmRSS:");
}

uint64_t tree_get_resident_bytes(pid_t root, uint64_t pss_threshold)
{
    struct nx_arena *arena = nx_arena_new(nullptr);
    struct pids tree = {0};
    add_children(arena, root, &tree);
    for (size_t i = 0; i < tree.count && tree.count < MAX_PROCESS_COUNT; i++)
        add_children(arena, tree.items[i], &tree);

    uint64_t total = 0;
    for (size_t i = 0; i < tree.count; i++)
        total += read_resident_bytes(arena, tree.items[i]);
    if (tree.count > 1 && total > pss_threshold) {
        total = 0;
        for (size_t i = 0; i < tree.count; i++) {
            uint64_t pss_bytes = read_proc_size(arena, tree.items[i], "smaps_rollup", "Pss:");
            total += pss_bytes ? pss_bytes : read_resident_bytes(arena, tree.items[i]);
        }
    }
    nx_arena_free(arena);
    return total;
}
