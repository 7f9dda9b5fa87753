/* The flags of `show`, followed by those of `compile`, which select the target. */
#include "support/compile_options.h"

static const struct nxcc_flag show_flags[] = {
    {.name = "format",
     .type = NXCC_FLAG_ENUM,
     .choices = "text|proto|json|dot|html|model-explorer",
     .default_value = "text",
     .help = "HLO text, binary HLO, JSON for scripts, DOT for Graphviz, a page of findings and "
             "costs, or JSON for Google's Model Explorer. html requires --target."},
    {.name = "json", .type = NXCC_FLAG_BOOL, .help = "The same as --format json."},
    {.name = "output",
     .aliases = "-o",
     .type = NXCC_FLAG_PATH,
     .value_name = "FILE",
     .help = "Write to FILE instead of standard output."},
    {.name = "around",
     .type = NXCC_FLAG_STRING,
     .value_name = "NAME",
     .help = "Show only this scope, or this instruction with its operands and users."},
    {.name = "depth",
     .type = NXCC_FLAG_INT,
     .value_name = "N",
     .help = "The levels of scopes that --format dot draws; by default, as many as fit a page. "
             "Around an instruction, the number of edges to follow each way; by default, 2."},
    {.name = "elide-constants",
     .type = NXCC_FLAG_BOOL,
     .help = "Leave out the values of constants with more than 16 elements."},
    {.name = "as-stored",
     .type = NXCC_FLAG_BOOL,
     .help = "Keep a host NEFF's own operations and memory plan, which XLA cannot read."},
};

static struct nxcc_flag flags[NX_COUNT(show_flags) + COMPILE_FLAG_COUNT];

static struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Print a model as HLO, JSON, a graph, or a page of its costs",
    .flags = flags,
    .flag_size = sizeof flags[0],
    .usage = "MODEL [flags]",
    .description = "Prints a model in any format that nxcc reads, or the program of a host NEFF. "
                   "Both nxcc and XLA read the text and the binary back. A model that breaks HLO's "
                   "rules is shown with a warning.",
};

const struct nxcc_command_info *get_command_info(void)
{
    if (info.flag_count == 0)
        info.flag_count =
            command_merge_compile_flags(flags, show_flags, NX_COUNT(show_flags), flag_affects_check,
                                        "flags of compile that affect the findings and costs");
    return &info;
}
