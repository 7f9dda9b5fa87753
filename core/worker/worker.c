/* A command may return or call exit(), so finalization is in an exit handler. It is registered
 * before the plugin is loaded, so it runs after the plugin's handlers. */
#include "worker/worker.h"

#include "base/process.h"
#include "diagnosis/finalize.h"
#include "registry/loader.h"
#include "worker/fault.h"
#include "worker/host.h"
#include "worker/launch.h"
#include "worker/watchdog.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pid_t worker_pid;             /* a child that the command forks inherits the handlers */
static struct outcome *unsupervised; /* or NULL */

static void on_worker_exit(int status, void *)
{
    if (getpid() != worker_pid)
        return;
    /* An exit status is truncated to 8 bits, which must not turn 256, as from system(), into 0. */
    int final_status =
        log_check_stdout(status && !(status & 0xff) ? NXCC_EXIT_FAILURE : status & 0xff);
    if (unsupervised) {
        launch_kill_all();
        journal_commit_or_roll_back(&unsupervised->shared_state->journal,
                                    final_status == NXCC_EXIT_OK);
        unsupervised->exit_info.status = final_status;
        unsupervised->peak_bytes = memory_get_peak_rss();
        final_status = finalize_run(unsupervised);
    }
    if (final_status != (status & 0xff)) {
        fflush(nullptr);
        _exit(final_status);
    }
}

static void init_worker(struct shared_state *shared_state)
{
    worker_pid = getpid();
    terminal_share(&shared_state->terminal);
    log_share_failure_flag(&shared_state->log_failure_reported);
    log_set_error_record(&shared_state->last_error);
    on_exit(on_worker_exit, nullptr);
}

[[noreturn]] static void run_plugin_command(const struct invocation *invocation,
                                            struct shared_state *shared_state,
                                            const struct plugin *plugin)
{
    log_set_tail_buffer(&shared_state->log);
    shared_state->phase = PHASE_RUNNING;
    const struct flags_command_line *line = invocation->line;
    /* A copy, since getopt() reorders its arguments. */
    char **argv = nx_copy_array(invocation->arena, line->argv, line->argc + 1, sizeof *argv);
    exit(plugin->run(host_new(invocation, shared_state, plugin->info), line->argc, argv));
}

void worker_main(const struct invocation *invocation, struct shared_state *shared_state,
                 const char *plugin_path)
{
    init_worker(shared_state);
    if (invocation->log_path)
        (void)log_open(invocation->log_path); /* the supervisor has already opened it */
    install_fault_handlers(&shared_state->fault);
    struct plugin plugin;
    shared_state->phase = PHASE_LOADING;
    if (plugin_load(invocation->arena, plugin_path, &plugin, &shared_state->load_error) &&
        strcmp(plugin.name, invocation->line->command) == 0)
        run_plugin_command(invocation, shared_state, &plugin);
    shared_state->phase = PHASE_REJECTED;
    _exit(NXCC_EXIT_FAILURE);
}

static void clean_up_and_die(int signal_number)
{
    const struct shared_state *shared_state = unsupervised->shared_state;
    if (getpid() == worker_pid) {
        launch_kill_all(); /* or a tool could still write to the output */
        journal_commit_or_roll_back(&shared_state->journal, false);
    }
    die_by_signal(signal_number);
}

/* Skips a signal that is ignored, or that a sanitizer handles. */
static void install_cleanup_handlers(const int *signals)
{
    for (; *signals; signals++) {
        struct sigaction previous, action = {.sa_handler = clean_up_and_die};
        sigfillset(&action.sa_mask); /* a second signal must not interrupt the cleanup */
        if (sigaction(*signals, nullptr, &previous) == 0 && previous.sa_handler == SIG_DFL)
            sigaction(*signals, &action, nullptr);
    }
}

void worker_run_in_process(struct outcome *outcome, const char *plugin_path)
{
    const struct invocation *invocation = outcome->invocation;
    struct shared_state *shared_state = nx_try_alloc(invocation->arena, sizeof *shared_state);
    struct nx_error error;
    if (!shared_state) {
        nx_fail_errno(&error, ENOMEM, "cannot start the command");
        exit(log_failure(&error));
    }
    outcome->shared_state = shared_state;
    outcome->plugin_path = plugin_path;
    outcome->oom = oom_counter_start(invocation->arena, "");
    unsupervised = outcome;
    init_worker(shared_state);
    signal(SIGCHLD, SIG_DFL); /* as in a supervised worker */
    install_cleanup_handlers(interrupt_signals);
    install_cleanup_handlers(fault_signals);
    install_cleanup_handlers((const int[]){SIGPIPE, 0});

    struct plugin plugin;
    if (plugin_load(invocation->arena, plugin_path, &plugin, &error))
        run_plugin_command(invocation, shared_state, &plugin);
    nx_add_error_context(&error, "%s", plugin_path);
    exit(log_failure(&error));
}
