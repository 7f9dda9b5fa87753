/* Checks that AWS's compiler exists and starts, and that nxcc precedes it on PATH. */
#include "base/string_list.h"
#include "doctor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BANNER "NeuronX Compiler version "
#define REINSTALL_HINT                                                                             \
    "install neuronx-cc again in this environment, or name another in NXCC_VENDOR_CC"

static bool is_backend_selected(const char *name)
{
    const char *backend = getenv("NXCC_BACKEND");
    return backend && strcmp(backend, name) == 0;
}

/* Returns the last line of stderr, or else of stdout. In a Python traceback it is the exception. */
static const char *get_last_line(struct nx_arena *arena, const struct nxcc_process *process)
{
    struct nx_string_list lines =
        nx_split_string(arena, process->errors_size ? process->errors : process->output, "\r\n");
    return lines.count ? lines.items[lines.count - 1] : "it printed nothing";
}

static void query_vendor_version(struct doctor_context *context)
{
    struct nx_arena *arena = context->command->arena;
    struct nxcc_process process =
        run_subprocess(context, (const char *const[]){context->vendor, "--version", nullptr});
    const char *banner = strstr(nx_format(arena, "%s\n%s", process.errors, process.output), BANNER);
    if (process.ending == NXCC_TOOL_NOT_STARTED) {
        record_result(context, "vendor", CHECK_ERROR,
                      "if its first line names a Python that was moved or removed, " REINSTALL_HINT,
                      "%s does not start: %s", context->vendor, strerror(-process.status));
    } else if (process.ending == NXCC_TOOL_TIMED_OUT) {
        record_result(context, "vendor", CHECK_ERROR, "run that yourself, to see what it waits for",
                      "`%s --version` timed out after %.0f s", context->vendor, process.seconds);
    } else if (process.ending != NXCC_TOOL_SUCCEEDED) {
        record_result(context, "vendor", CHECK_ERROR, REINSTALL_HINT,
                      "`%s --version` fails with status %d: %.300s", context->vendor,
                      process.status, get_last_line(arena, &process));
    } else if (!banner) {
        record_result(context, "vendor", CHECK_ERROR,
                      "make sure that it is AWS's compiler, or " REINSTALL_HINT,
                      "`%s --version` gives no \"" BANNER "...\": %.300s", context->vendor,
                      get_last_line(arena, &process));
    } else {
        banner += strlen(BANNER);
        context->vendor_version = nx_strndup(arena, banner, strcspn(banner, "\r\n"));
        record_result(context, "vendor", CHECK_OK, nullptr, "%s, version %s; it starts in %.1f s",
                      context->vendor, context->vendor_version, process.seconds);
    }
}

void check_vendor(struct doctor_context *context)
{
    struct nxcc_host *host = context->command->host;
    const char *requested_path = command_get_value(context->command, "vendor-cc")->text;
    host->activity(host, NXCC_ACTIVITY_JOB, "Starting AWS's compiler", nullptr);
    context->vendor = host->find_vendor_compiler(host, requested_path);
    if (context->vendor)
        query_vendor_version(context);
    else if (requested_path && *requested_path)
        record_result(context, "vendor", CHECK_ERROR,
                      "correct --vendor-cc or NXCC_VENDOR_CC, or unset it",
                      "%s is missing, cannot be executed, or is nxcc itself", requested_path);
    else
        record_result(
            context, "vendor", is_backend_selected("vendor") ? CHECK_ERROR : CHECK_NOTE,
            "to compile for Neuron hardware, activate the environment that has neuronx-cc, or "
            "set NXCC_VENDOR_CC",
            "AWS's compiler is not on PATH, so only the host back end works");
    host->activity(host, NXCC_ACTIVITY_JOB, nullptr, nullptr);
}

/* Returns the first executable neuronx-cc on PATH, which is the one that frameworks run, or
 * NULL. */
static const char *find_compiler_on_path(struct nx_arena *arena)
{
    struct nx_string_list directories = nx_split_string(arena, getenv("PATH"), ":");
    for (size_t i = 0; i < directories.count; i++) {
        const char *path = nx_format(arena, "%s/neuronx-cc", directories.items[i]);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return path;
    }
    return nullptr;
}

void check_path_order(struct doctor_context *context)
{
    static const char next_step[] = "run eval \"$(nxcc front)\", after activating the environment";
    struct nxcc_host *host = context->command->host;
    const char *compiler_path = find_compiler_on_path(context->command->arena);
    context->is_first_on_path = compiler_path && !host->find_vendor_compiler(host, compiler_path);
    if (!compiler_path)
        record_result(context, "front", CHECK_NOTE, next_step,
                      "frameworks find no neuronx-cc on PATH");
    else if (!context->is_first_on_path)
        record_result(context, "front", CHECK_NOTE, next_step, "frameworks run %s, not nxcc",
                      compiler_path);
    else if (!context->vendor && !is_backend_selected("host"))
        record_result(context, "front", CHECK_ERROR, "set NXCC_VENDOR_CC to AWS's neuronx-cc",
                      "frameworks run nxcc, as %s, and it has no compiler to drive", compiler_path);
    else if (!nx_is_same_file(compiler_path, host->program_path))
        record_result(context, "front", CHECK_NOTE, next_step, "frameworks run another nxcc, as %s",
                      compiler_path);
    else if (is_backend_selected("host"))
        record_result(context, "front", CHECK_NOTE,
                      "unset NXCC_BACKEND to compile for Neuron hardware",
                      "frameworks run nxcc, as %s, and get NEFFs for the CPU", compiler_path);
    else
        record_result(context, "front", CHECK_OK, nullptr, "frameworks run nxcc, as %s",
                      compiler_path);
    if (context->is_first_on_path && context->vendor)
        record_result(context, "torch", CHECK_NOTE,
                      "for a job in TorchNeuron's eager mode, leave AWS's neuronx-cc first on PATH",
                      "with nxcc in front, TorchNeuron keeps no warm compiler process, which adds "
                      "over 0.5 s to each eager operation that misses the cache");
}
