/* A forked reaper forks the jobs, enforces their timeout, and kills their descendants. It does so
 * even if its parent is killed. */
#include "base/isolate.h"

#include "base/number.h"
#include "base/process.h"
#include "base/process_tree.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int MAX_CONCURRENT_JOBS = 16;
constexpr int TICK_MS = 100;
#define PARENT_DEATH_SIGNAL SIGRTMIN

struct slot {
    pid_t pid; /* 0 if free */
    int64_t age_ms;
    struct isolated_result *job;
};

struct reaper {
    const struct isolation_config *isolation;
    struct isolated_result *jobs;
    struct slot slots[MAX_CONCURRENT_JOBS];
    size_t started_count, running_count;
    sigset_t original_mask;
};

struct mapping {
    void *address;
    size_t size;
};

[[nodiscard]] static bool call_job(struct nx_arena *, void *context, struct nx_error *)
{
    const struct reaper *reaper = context;
    reaper->isolation->job(reaper->isolation->context, reaper->started_count,
                           reaper->jobs[reaper->started_count].result);
    return true;
}

static void start_job(struct reaper *reaper, struct slot *slot)
{
    struct isolated_result *job = &reaper->jobs[reaper->started_count];
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        struct nx_error error;
        sigprocmask(SIG_SETMASK, &reaper->original_mask, nullptr);
        /* The job needs its own nx_run_guarded(), or an allocation failure would unwind into the
         * parent's code. */
        if (signal_when_orphaned(parent, SIGKILL) && nx_run_guarded(call_job, reaper, &error))
            job->termination = ISOLATED_RETURNED;
        _exit(EXIT_FAILURE);
    }
    reaper->started_count++;
    if (pid > 0) {
        *slot = (struct slot){.pid = pid, .job = job};
        reaper->running_count++;
    }
}

static void poll_job(struct reaper *reaper, struct slot *slot, int64_t elapsed_ms)
{
    int status = 0;
    slot->age_ms += elapsed_ms;
    if (waitpid(slot->pid, &status, WNOHANG) == 0) {
        if (slot->age_ms < reaper->isolation->timeout_ms)
            return;
        kill(slot->pid, SIGKILL);
        slot->job->termination = ISOLATED_TIMED_OUT;
    } else if (slot->job->termination != ISOLATED_RETURNED) {
        slot->job->termination = WIFSIGNALED(status) ? ISOLATED_SIGNALLED : ISOLATED_EXITED;
        slot->job->code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    }
    slot->pid = 0;
    reaper->running_count--;
}

[[nodiscard]] static bool run_jobs(struct nx_arena *, void *context, struct nx_error *)
{
    struct reaper *reaper = context;
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, PARENT_DEATH_SIGNAL);
    for (int64_t previous_ms = get_monotonic_ms();
         reaper->running_count || reaper->started_count < reaper->isolation->count;) {
        for (size_t i = 0;
             i < MAX_CONCURRENT_JOBS && reaper->started_count < reaper->isolation->count; i++)
            if (!reaper->slots[i].pid)
                start_job(reaper, &reaper->slots[i]);
        if (reaper->running_count && await_signal(&awaited, TICK_MS) == PARENT_DEATH_SIGNAL)
            break;
        /* Time spent suspended (SIGTSTP) does not count toward the timeout. */
        int64_t now = get_monotonic_ms(), elapsed = NX_MIN(now - previous_ms, TICK_MS);
        previous_ms = now;
        for (size_t i = 0; i < MAX_CONCURRENT_JOBS; i++)
            if (reaper->slots[i].pid)
                poll_job(reaper, &reaper->slots[i], elapsed);
    }
    tree_kill_descendants(0, 0);
    return true;
}

[[noreturn]] static void run_reaper(struct reaper *reaper, pid_t parent)
{
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGTSTP);
    sigprocmask(SIG_BLOCK, &blocked, &reaper->original_mask);
    signal(SIGCHLD, SIG_DFL);
    tree_adopt_orphans();
    struct nx_error error;
    _exit(!signal_when_orphaned(parent, PARENT_DEATH_SIGNAL) ||
          !nx_run_guarded(run_jobs, reaper, &error));
}

static void unmap_results(void *resource)
{
    const struct mapping *mapping = resource;
    munmap(mapping->address, mapping->size);
}

const struct isolated_result *run_isolated(struct nx_arena *arena,
                                           const struct isolation_config *isolation)
{
    size_t count = isolation->count, stride = nx_round_up(isolation->result_size, sizeof(void *));
    struct mapping *shared = NX_NEW(arena, struct mapping, 1);
    shared->size = count * (sizeof(struct isolated_result) + stride);
    shared->address =
        mmap(nullptr, shared->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared->address == MAP_FAILED)
        return NX_NEW(arena, struct isolated_result, count);
    nx_arena_own(arena, unmap_results, shared);

    struct reaper reaper = {.isolation = isolation, .jobs = shared->address};
    for (size_t i = 0; i < count; i++)
        reaper.jobs[i].result = (char *)(reaper.jobs + count) + i * stride;
    fflush(nullptr); /* or a job that calls exit() would flush the inherited buffers again */
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        run_reaper(&reaper, parent);
    while (pid > 0 && waitpid(pid, nullptr, 0) < 0 && errno == EINTR)
        continue;
    return reaper.jobs;
}
