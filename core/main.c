/* The executable has two roles: the driver that the user invokes, and the watchdog that it
 * spawns. */
#include "base/process.h"
#include "common/driver_files.h"
#include "diagnosis/finalize.h"
#include "dispatch.h"
#include "version.h"
#include "worker/launch.h"
#include "worker/watchdog.h"
#include "worker/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>

struct process {
    int argc;
    char **argv;
    int status;
};

/* Opens /dev/null on each closed descriptor from 0 to 2, so that no later open() returns one. */
static void open_standard_streams(void)
{
    struct pollfd streams[] = {{.fd = 0}, {.fd = 1}, {.fd = 2}};
    poll(streams, 3, 0);
    for (int fd = 0; fd < 3; fd++)
        if (streams[fd].revents & POLLNVAL)
            open("/dev/null", O_RDWR);
}

/* Opens the --report and --logfile paths before the command runs, to fail early. */
[[nodiscard]] static bool open_files(struct outcome *outcome, struct nx_error *error)
{
    const struct invocation *invocation = outcome->invocation;
    if (invocation->report_path) {
        outcome->report = open_report_file(invocation, error);
        if (!outcome->report)
            return false;
    }
    return !invocation->log_path ||
           open_log_file(invocation, invocation->arena, invocation->log_path, error);
}

[[nodiscard]] static bool run_driver(struct nx_arena *arena, void *context, struct nx_error *error)
{
    struct process *process = context;
    struct invocation invocation;
    static struct error_record last_error;
    struct outcome outcome = {.invocation = &invocation, .last_error = &last_error};
    log_set_error_record(&last_error);
    open_standard_streams();
    int usage_status = invocation_read(arena, process->argc, process->argv, &invocation);
    if (invocation.version) {
        process->status = log_check_stdout(version_show(&invocation));
        return true;
    }
    if (!open_files(&outcome, error))
        outcome.exit_info.status = log_failure(error);
    else if (usage_status)
        outcome.exit_info.status = usage_status;
    else
        dispatch_command(&outcome);
    outcome.exit_info.status = log_check_stdout(outcome.exit_info.status);
    process->status = finalize_run(&outcome);
    return true;
}

[[nodiscard]] static bool run_watchdog(struct nx_arena *arena, void *context,
                                       struct nx_error *error)
{
    const struct process *process = context;
    char **argv = process->argv;
    struct shared_state *shared_state = shared_state_attach(argv[1] + strlen(WATCHDOG_FLAG));
    if (!shared_state)
        return nx_fail(error, "only nxcc itself may use " WATCHDOG_FLAG);
    prctl(PR_SET_NAME, get_base_name(argv[0])); /* callers look for neuronx-cc with pgrep */
    watchdog_fork_worker(shared_state);
    if (shared_state->watchdog_config.runs_tool)
        launch_exec_tool(arena, shared_state, argv + 2);

    const char *plugin_path = argv[2];
    char **original = nx_copy_array(arena, argv + 2, process->argc - 1, sizeof *argv);
    original[0] = argv[0];
    struct invocation invocation;
    if (invocation_read(arena, process->argc - 2, original, &invocation) != 0 ||
        !invocation.line->command)
        return nx_fail(error, "the worker cannot parse its command line");
    worker_main(&invocation, shared_state, plugin_path);
}

int main(int argc, char **argv)
{
    struct process process = {argc, argv, NXCC_EXIT_FAILURE};
    bool is_watchdog = argc > 2 && nx_starts_with(argv[1], WATCHDOG_FLAG);
    signal(SIGXFSZ, SIG_IGN); /* a write past `ulimit -f` then fails with EFBIG */
    struct nx_error error;
    if (!nx_run_guarded(is_watchdog ? run_watchdog : run_driver, &process, &error))
        return log_failure(&error);
    return process.status;
}

/* Default options for AddressSanitizer builds. Its leak checker computes wrong bounds for a
 * plugin's thread-local storage, and crashes. */
[[gnu::visibility("default")]] const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "intercept_tls_get_addr=0";
}
