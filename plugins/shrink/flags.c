/* The command's name, flags and help. */
#include "support/io/inputs.h"

static const struct nxcc_flag flags[] = {
    {.name = "output",
     .type = NXCC_FLAG_PATH,
     .aliases = "-o",
     .value_name = "SMALL",
     .options = NXCC_FLAG_REQUIRED,
     .help = "Output file for the smallest failing graph so far. Test results go to SMALL.tries/."},
    {.name = "test",
     .type = NXCC_FLAG_STRING,
     .value_name = "COMMAND",
     .help = "Keep a candidate if the shell command `COMMAND CANDIDATE` exits with 0, instead of "
             "compiling it."},
    {.name = "mismatch",
     .type = NXCC_FLAG_BOOL,
     .help = "Find the first instruction whose result on the device differs from the host's. The "
             "inputs are given as for `run`."},
    INPUT_FLAGS,
    {.name = "rtol",
     .type = NXCC_FLAG_FLOAT,
     .default_value = "0.01",
     .help = "The error that --mismatch allows, as a fraction of a result's largest magnitude."},
    {.name = "atol",
     .type = NXCC_FLAG_FLOAT,
     .default_value = "1e-05",
     .help = "The error that --mismatch allows besides."},
    {.name = "jobs",
     .type = NXCC_FLAG_INT,
     .aliases = "-j",
     .default_value = "1",
     .value_name = "N",
     .help = "Test up to N candidates in parallel, within the available memory."},
    {.name = "max-tries",
     .type = NXCC_FLAG_INT,
     .value_name = "N",
     .help = "Stop after N tries. Repeat the command to resume."},
    {.name = "anonymize",
     .type = NXCC_FLAG_BOOL,
     .help = "Remove names, paths and the values of large constants, and check that the failure "
             "remains."},
    {.name = "json", .type = NXCC_FLAG_BOOL, .help = "Print one JSON object instead of text."},
};

static const struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Find a small graph that fails as a model does",
    .flags = NXCC_FLAGS(flags),
    .usage = "MODEL|REPRODUCER [INPUT...] -o SMALL [flags] [-- COMPILE_FLAGS]",
    .description =
        "Compiles smaller and smaller parts of a model with AWS's compiler, and keeps those that "
        "fail with the same signature. SMALL is a binary HLO module. It is replaced at every "
        "reduction, "
        "so an interrupt loses nothing. The arguments after -- are compile flags; there --timeout "
        "and "
        "--memory-limit limit one try. A reproducer directory supplies its own model and flags. "
        "Exits "
        "with 70 if the model does not fail.",
};

const char *get_command_name(void)
{
    return "shrink";
}

const struct nxcc_command_info *get_command_info(void)
{
    return &info;
}
