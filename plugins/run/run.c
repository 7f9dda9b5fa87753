/* `nxcc run`: executes a host NEFF on the CPU, or any NEFF on a device. Whatever can fail is tried
 * before the first execution, so that no long run ends in an error that could have been known. */
#include "base/clock.h"
#include "device_program.h"
#include "outputs.h"
#include "profile.h"
#include "summary.h"
#include "support/io/expect.h"
#include "support/io/inputs.h"

#include <inttypes.h>

static const struct nxcc_flag flags[] = {
    {.name = "output-dir",
     .type = NXCC_FLAG_PATH,
     .value_name = "DIR",
     .help = "Where to write output0.npy, output1.npy and so on. It is created if need be. "
             "Required, unless --expect, --json, --profile or --trace is given."},
    INPUT_FLAGS,
    {.name = "expect",
     .type = NXCC_FLAG_PATH,
     .value_name = "PATH",
     .help = "Compare the outputs with output0.npy and so on in this directory, or the only output "
             "with this file, and exit with 70 if they differ."},
    {.name = "rtol",
     .type = NXCC_FLAG_FLOAT,
     .default_value = "0.01",
     .help = "The error that --expect allows, as a fraction of the output's largest magnitude, "
             "not counting mask values."},
    {.name = "atol",
     .type = NXCC_FLAG_FLOAT,
     .default_value = "1e-05",
     .help = "The error that --expect allows besides."},
    {.name = "device",
     .type = NXCC_FLAG_BOOL,
     .help = "Execute on a NeuronCore, through the libnrt.so.1 that the dynamic loader finds."},
    {.name = "json", .type = NXCC_FLAG_BOOL, .help = "Print the summary as JSON."},
    {.name = "repeat",
     .type = NXCC_FLAG_INT,
     .value_name = "N",
     .default_value = "1",
     .help = "Do the whole execution N times, for timing."},
    {.name = "jobs",
     .type = NXCC_FLAG_INT,
     .value_name = "N",
     .help = "Use up to N threads. Without it: compile's --jobs, else every CPU allowed."},
    {.name = "profile",
     .type = NXCC_FLAG_BOOL,
     .help = "Print the time of each kernel, with the framework's operation names."},
    {.name = "trace",
     .type = NXCC_FLAG_PATH,
     .value_name = "FILE",
     .help = "Write a timeline of the kernels that Perfetto opens."},
};

static const struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Execute a host NEFF on the CPU",
    .flags = NXCC_FLAGS(flags),
    .usage = "FILE [INPUT...] --output-dir DIR [flags]",
    .description = "Executes a NEFF from `compile --backend host`, and sums up its outputs. Give "
                   "one .npy file for each input, in order; or give them by name, in .npz or "
                   ".safetensors files, in directories, or with --input. `nxcc neff-info FILE` "
                   "lists the inputs and outputs, with their labels.",
};

struct session {
    struct command *command;
    struct profile *profile;              /* null without --profile and --trace */
    struct engine_executable *executable; /* null with --device */
    struct device_model *device_model;    /* null without --device */
    const struct engine_program *program;
    struct inputs inputs;
    const void **expected; /* null without --expect */
    void **results;
    struct outputs *outputs; /* null without --output-dir */
    uint64_t started, execution_time;
    const char *stage;
    uint64_t stage_started;
};

/* Ends the current stage, returns its duration, and starts the stage `name` unless it is null. */
static uint64_t enter_stage(struct session *session, const char *name)
{
    struct nxcc_host *host = session->command->host;
    uint64_t start = session->stage_started, end = nx_get_monotonic_ns();
    if (session->stage)
        profile_record_stage(session->profile, session->stage, start, end);
    host->activity(host, NXCC_ACTIVITY_JOB, name, nullptr);
    session->stage = name;
    session->stage_started = end;
    return end - start;
}

[[nodiscard]] static bool check_count(struct command *command, const char *flag,
                                      struct nx_error *error)
{
    const struct nxcc_value *value = command_get_value(command, flag);
    if (!value->text || (value->integer >= 1 && value->integer <= INT32_MAX))
        return true;
    return command_fail_usage(command, error,
                              "--%s: expected a number from 1 to %d, but was given %" PRId64, flag,
                              INT32_MAX, value->integer);
}

static bool is_flag_set(const struct command *command, const char *flag)
{
    return command_get_value(command, flag)->origin == NXCC_ORIGIN_COMMAND_LINE;
}

[[nodiscard]] static bool check_usage(struct command *command, struct nx_error *error)
{
    if (command->arguments->positional_count == 0)
        return command_fail_usage(command, error, "expected a NEFF to run, but was given no file");
    if (!is_flag_set(command, "output-dir") && !is_flag_set(command, "expect") &&
        !is_flag_set(command, "json") && !is_flag_set(command, "profile") &&
        !is_flag_set(command, "trace")) {
        command_fail_usage(command, error, "--output-dir is required");
        return nx_set_hint(error, "only --expect, --json, --profile and --trace can do without it");
    }
    if (is_flag_set(command, "json") && is_flag_set(command, "profile")) {
        command_fail_usage(command, error, "--json and --profile would share standard output");
        return nx_set_hint(error, "--trace FILE writes the time of each kernel as JSON");
    }
    if (is_flag_set(command, "device") &&
        (is_flag_set(command, "profile") || is_flag_set(command, "jobs")))
        return command_fail_usage(command, error,
                                  "--profile and --jobs apply to the host's kernels, so they "
                                  "cannot be combined with --device");
    return check_input_flags(command, error) && check_count(command, "repeat", error) &&
           check_count(command, "jobs", error) && check_tolerance_flags(command, error);
}

static void declare_paths(struct command *command)
{
    command_declare_tensor_input(command, command->arguments->positionals[0]);
    declare_input_paths(command, get_positional_inputs(command));
    if (is_flag_set(command, "expect"))
        command_declare_input(command, command_get_value(command, "expect")->text);
    if (is_flag_set(command, "output-dir"))
        command->host->declare_output(command->host,
                                      command_get_value(command, "output-dir")->text);
}

static void free_client(void *client)
{
    engine_client_free(client);
}

static void free_executable(void *executable)
{
    engine_executable_free(executable);
}

[[nodiscard]] static bool load_program(struct session *session, struct nx_error *error)
{
    struct command *command = session->command;
    const struct nxcc_arguments *arguments = command->arguments;
    enter_stage(session, "Load");
    declare_paths(command);

    const char *trace_path = command_get_value(command, "trace")->text;
    if (trace_path || command_get_value(command, "profile")->integer) {
        session->profile = profile_new(command, trace_path, session->started, error);
        if (!session->profile)
            return false;
    }
    /* Without a cache limit, --repeat reuses a workspace of any size. */
    struct engine_client *client =
        engine_client_new(&(struct engine_client_options){.cache_limit = UINT64_MAX}, error);
    if (!client)
        return false;
    nx_arena_own(command->arena, free_client, client);
    if (is_flag_set(command, "device")) {
        session->program = load_device_program(command->arena, client, arguments->positionals[0],
                                               &session->device_model, error);
        return session->program != nullptr;
    }
    struct engine_load_options options = {.thread_count =
                                              (unsigned)command_get_value(command, "jobs")->integer,
                                          .activity = &command->activity};
    session->executable = engine_load_file(client, arguments->positionals[0], &options, error);
    if (!session->executable)
        return false;
    nx_arena_own(command->arena, free_executable, session->executable);
    session->program = engine_get_program(session->executable);
    return true;
}

[[nodiscard]] static bool bind_buffers(struct session *session, struct nx_error *error)
{
    struct command *command = session->command;
    const struct engine_program *program = session->program;
    const char *expect = command_get_value(command, "expect")->text;
    const char *directory = command_get_value(command, "output-dir")->text;
    enter_stage(session, "Inputs");
    if (!inputs_read(command, program, get_positional_inputs(command), &session->inputs, error) ||
        !save_generated_inputs(command, program, &session->inputs, error))
        return false;
    session->expected = expect ? read_expected_outputs(command, program, expect, error) : nullptr;
    if (expect && !session->expected)
        return false;
    session->results = allocate_outputs(command->arena, program, error);
    if (!session->results ||
        (session->device_model &&
         !device_write_inputs(session->device_model, session->inputs.data, error)))
        return false;
    session->outputs = directory ? outputs_open(command, program, directory, error) : nullptr;
    return !directory || session->outputs;
}

[[nodiscard]] static bool execute_program(struct session *session, int64_t repeat,
                                          struct nx_error *error)
{
    struct nxcc_host *host = session->command->host;
    enter_stage(session, "Execute");
    host->log(host, NXCC_LOG_INFO, "run", "First execution starts %.3f ms after the command did",
              (double)(session->stage_started - session->started) / 1e6);
    struct engine_execute_options options = {.observer = profile_get_observer(session->profile),
                                             .activity = &session->command->activity};
    for (int64_t i = 0; i < repeat; i++) {
        host->progress(host, (uint64_t)i, (uint64_t)repeat);
        bool succeeded = session->device_model
                             ? device_execute(session->device_model, error)
                             : engine_execute(session->executable, session->inputs.data,
                                              session->results, &options, error);
        if (!succeeded)
            return nx_add_error_context(error, "%s", session->program->name);
    }
    session->execution_time = enter_stage(session, "Outputs");
    host->log(host, NXCC_LOG_INFO, "run", "An execution took %.3f ms (mean of %" PRId64 ")",
              (double)session->execution_time / 1e6 / (double)repeat, repeat);
    return !session->device_model ||
           device_read_outputs(session->device_model, session->results, error);
}

[[nodiscard]] static bool report_summary(struct session *session, int64_t repeat,
                                         struct nx_error *error)
{
    struct command *command = session->command;
    struct summary summary = {
        .program = session->program,
        .inputs = &session->inputs,
        .directory = command_get_value(command, "output-dir")->text,
        .seconds = (double)session->execution_time / NX_NANOSECONDS_PER_SECOND / (double)repeat,
        .repeat = repeat,
        .tolerance = {command_get_value(command, "rtol")->real,
                      command_get_value(command, "atol")->real},
    };
    summary_measure(command->arena, &summary, session->results, session->expected);
    if (!(is_flag_set(command, "json") ? summary_print_json(command->arena, &summary, error)
                                       : summary_print(command->arena, &summary, error)))
        return false;
    if (summary.mismatched == 0 && summary.unverified_count > 0) {
        nx_fail(
            error,
            "--expect cannot verify %zu of %zu outputs: on random inputs, both sides have only NaN",
            summary.unverified_count, summary.count);
        return nx_set_hint(
            error,
            "give real values for the inputs that have a restricted range, with --input KEY=FILE");
    }
    if (summary.mismatched == 0)
        return true;
    nx_fail(error,
            "%zu of %zu outputs differ%s from those in %s by more than --rtol %g and "
            "--atol %g",
            summary.mismatched, summary.count, summary.mismatched == 1 ? "s" : "",
            nx_make_printable(command->arena, command_get_value(command, "expect")->text),
            summary.tolerance.relative, summary.tolerance.absolute);
    return nx_set_hint(error,
                       "if those came from a device, compile with the same --auto-cast flags, "
                       "and give the same inputs");
}

[[nodiscard]] static bool run_neff(struct command *command, struct nx_error *error)
{
    struct session session = {.command = command, .started = nx_get_monotonic_ns()};
    int64_t repeat = command_get_value(command, "repeat")->integer;
    if (!check_usage(command, error) || !load_program(&session, error) ||
        !bind_buffers(&session, error) || !execute_program(&session, repeat, error) ||
        (session.outputs && !outputs_write(session.outputs, session.results, error)))
        return false;
    enter_stage(&session, nullptr);
    return profile_finish(session.profile, error) &&
           (!is_flag_set(command, "profile") ||
            profile_print(session.profile, repeat, session.execution_time, error)) &&
           report_summary(&session, repeat, error);
}

const char *get_command_name(void)
{
    return "run";
}

const struct nxcc_command_info *get_command_info(void)
{
    return &info;
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, run_neff);
}
