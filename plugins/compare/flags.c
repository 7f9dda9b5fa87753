/* The flags of `compare`, followed by every other flag of `compile`, so that both accept the same
 * command line. */
#include "support/compile_options.h"
#include "support/io/inputs.h"

static const struct nxcc_flag compare_flags[] = {
    INPUT_FLAGS,
    {.name = "expect",
     .type = NXCC_FLAG_PATH,
     .value_name = "PATH",
     .help = "A device's outputs: a directory with output0.npy and so on, or the file of the only "
             "output. Reports whether a cast explains them."},
    {.name = "dump",
     .type = NXCC_FLAG_STRING,
     .options = NXCC_FLAG_APPEND,
     .value_name = "PATTERN",
     .help = "Write the intermediate values that match this scope, name or file:line, from both "
             "runs, as .npy files. Requires -o."},
    {.name = "output",
     .type = NXCC_FLAG_PATH,
     .aliases = "-o,--output-dir",
     .value_name = "DIR",
     .help = "The directory for --dump. It is created if it does not exist."},
    {.name = "suggest",
     .type = NXCC_FLAG_BOOL,
     .help = "Search for --keep-f32 patterns that bring the outputs within tolerance."},
    {.name = "all",
     .type = NXCC_FLAG_BOOL,
     .help = "Print every row of the table and every output, however many there are."},
    {.name = "format",
     .type = NXCC_FLAG_ENUM,
     .choices = "text|json|html",
     .default_value = "text",
     .help = "Print text, one JSON object, or a page that plots the error by layer."},
    {.name = "json", .type = NXCC_FLAG_BOOL, .help = "The same as --format json."},
};

static struct nxcc_flag flags[NX_COUNT(compare_flags) + COMPILE_FLAG_COUNT];

static struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Find the layer where a cast makes the numbers go wrong",
    .flags = flags,
    .flag_size = sizeof flags[0],
    .usage = "MODEL [INPUT...] --target TARGET [flags]",
    .description =
        "Runs the model on the CPU, uncast and with the precision flags, and prints the error at "
        "the output of each layer. On a mismatch, it names the cast, constant or input that causes "
        "it, and exits with 70. Inputs are given as for `run`.\n\n"
        "Every flag of `compile` is accepted. Those that only select jobs or files change nothing.",
};

static bool is_listed_compile_flag(const struct nxcc_flag *flag)
{
    static const char *const names[] = {"target", "ranks", "jobs", "rtol", "atol", "optlevel"};
    for (size_t i = 0; i < NX_COUNT(names); i++)
        if (strcmp(flag->name, names[i]) == 0)
            return true;
    return strcmp(flag->group, "precision") == 0 && flag->kind == NXCC_KIND_AUTO;
}

const struct nxcc_command_info *get_command_info(void)
{
    if (info.flag_count == 0)
        info.flag_count = command_merge_compile_flags(flags, compare_flags, NX_COUNT(compare_flags),
                                                      is_listed_compile_flag, "flags of compile");
    return &info;
}
