/* The flags of `check`, followed by every flag of `compile`, so that both accept the same command
 * line. */
#include "support/compile_options.h"

static const struct nxcc_flag check_flags[] = {
    {.name = "format",
     .type = NXCC_FLAG_ENUM,
     .choices = "text|json|github|sarif",
     .default_value = "text",
     .help = "Text, one JSON object, annotations for GitHub Actions, or a SARIF 2.1.0 log."},
    {.name = "json", .type = NXCC_FLAG_BOOL, .help = "The same as --format json."},
    {.name = "all",
     .type = NXCC_FLAG_BOOL,
     .help = "List every instruction of each finding, and every opcode's FLOPs. For several "
             "models, show their costs too."},
    {.name = "allow",
     .type = NXCC_FLAG_STRING,
     .options = NXCC_FLAG_APPEND,
     .value_name = "RULE",
     .help = "Do not count the findings of this rule, or with this NCC_ code; or a comma list."},
    {.name = "warnings-as-errors",
     .type = NXCC_FLAG_BOOL,
     .help = "Treat every warning that is not allowed as an error."},
    {.name = "max-device-memory",
     .type = NXCC_FLAG_STRING,
     .value_name = "SIZE",
     .help = "Report an error if a model's peak memory on one core exceeds this, such as 12G."},
};

static struct nxcc_flag flags[NX_COUNT(check_flags) + COMPILE_FLAG_COUNT];

static struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Report what a Neuron target would reject in a model",
    .flags = flags,
    .flag_size = sizeof flags[0],
    .usage = "MODEL... --target TARGET [flags]",
    .description =
        "Lists everything that AWS's compiler is known to reject in an HLO model, grouped by "
        "cause, then its device memory, largest tensors, FLOPs and a lower bound on its "
        "instruction count. "
        "Errors are rejections that AWS "
        "documents or that were seen; warnings are inferred rules and silent narrowing. Exits with "
        "70 if there are errors. It needs no AWS software, and passing does not prove that the "
        "model compiles.\n\n"
        "Every flag of `compile` is accepted. Those that are not listed here change nothing.",
};

const struct nxcc_command_info *get_command_info(void)
{
    if (info.flag_count == 0)
        info.flag_count = command_merge_compile_flags(flags, check_flags, NX_COUNT(check_flags),
                                                      flag_affects_check,
                                                      "flags of compile that affect the report");
    return &info;
}
