/* nxcc's driver flags. They are defined here, not in the core, because plugins also parse them in
 * the arguments that they pass to an nxcc subprocess. */
#include "flags/flags.h"

#include "base/list.h"

#include <string.h>

#define LEVELS "debug|info|warning|error|critical|user"

static const struct driver_flag {
    struct nxcc_flag flag;
    unsigned traits; /* enum flags_driver_trait */
} driver_flags[] = {
    {{.name = "help", .type = NXCC_FLAG_BOOL, .help = "Show the help and exit", .aliases = "-h"},
     0},
    {{.name = "help-hidden",
      .type = NXCC_FLAG_BOOL,
      .help = "Show the help with hidden and experimental flags, and exit",
      .kind = NXCC_KIND_HIDDEN},
     0},
    {{.name = "help-hidden-list",
      .type = NXCC_FLAG_BOOL,
      .help = "List the internal flags with their defaults, and exit",
      .kind = NXCC_KIND_HIDDEN},
     0},
    {{.name = "version",
      .type = NXCC_FLAG_BOOL,
      .help = "Show the version and exit",
      .aliases = "-V"},
     0},
    {{.name = "verbose",
      .type = NXCC_FLAG_STRING,
      .help = "The minimum log level to print: a name, or a number up to 70. 35 shows a dot for "
              "each job",
      .default_value = "user",
      .choices = LEVELS,
      .value_name = "LEVEL"},
     0},
    {{.name = "logfile",
      .type = NXCC_FLAG_PATH,
      .help = "Append the log to this file. Only compile writes a log by default",
      .default_value = "log-neuron-cc.txt",
      .value_name = "FILE"},
     FLAGS_WRITES_FILE},
    {{.name = "logfile-verbose",
      .type = NXCC_FLAG_STRING,
      .help = "The minimum log level to write to the log file",
      .default_value = "info",
      .choices = LEVELS,
      .value_name = "LEVEL"},
     0},
    {{.name = "timeout",
      .type = NXCC_FLAG_STRING,
      .help =
          "Terminate the command after this duration: seconds, or such as 30m or 2h. 0 is no limit",
      .value_name = "TIME",
      .environment = "NXCC_TIMEOUT"},
     FLAGS_NXCC_ONLY | FLAGS_RESOURCE_LIMIT},
    {{.name = "memory-limit",
      .type = NXCC_FLAG_STRING,
      .help =
          "Kill the command if its total resident memory exceeds this size, such as 200M or 32G",
      .value_name = "SIZE",
      .environment = "NXCC_MEMORY_LIMIT"},
     FLAGS_NXCC_ONLY | FLAGS_RESOURCE_LIMIT},
    {{.name = "report",
      .type = NXCC_FLAG_PATH,
      .help = "Write the command's exit status and diagnosis to this file, as JSON",
      .value_name = "FILE"},
     FLAGS_NXCC_ONLY | FLAGS_WRITES_FILE},
    {{.name = "crash-dir",
      .type = NXCC_FLAG_PATH,
      .help = "Write crash reproducers to this directory instead of the temporary directory",
      .value_name = "DIR"},
     FLAGS_NXCC_ONLY | FLAGS_WRITES_FILE},
    {{.name = "fork-subcommand",
      .type = NXCC_FLAG_OPTIONAL_VALUE,
      .help = "Run the command in a supervised child process. Disable it to use a debugger",
      .default_value = "true",
      .negation = "--no-fork-subcommand",
      .value_name = "BOOL",
      .kind = NXCC_KIND_HIDDEN},
     FLAGS_NXCC_ONLY},
    /* The last EARLY_FLAG_COUNT flags are accepted only before the command. Add new flags here. */
    {{.name = "manual",
      .type = NXCC_FLAG_ENUM,
      .help = "Print the manual of every command that is installed, and exit",
      .choices = "man|markdown",
      .value_name = "FORMAT",
      .kind = NXCC_KIND_HIDDEN},
     0},
    {{.name = "complete",
      .type = NXCC_FLAG_STRING,
      .help =
          "For shell completion: list the completions of WORD after the arguments that follow --",
      .value_name = "WORD",
      .kind = NXCC_KIND_HIDDEN},
     0},
};

constexpr int EARLY_FLAG_COUNT = 2;

static const struct nxcc_command_info driver_info = {
    .size = sizeof driver_info,
    .summary = "An open-source driver for the AWS Neuron compiler",
    .flags = &driver_flags[0].flag,
    .flag_count = NX_COUNT(driver_flags),
    .flag_size = sizeof driver_flags[0], /* the row stride, so the parser skips `traits` */
    .usage = "[flags] COMMAND [arguments]",
};

struct flags_driver flags_get_nxcc_driver(const char *program)
{
    return (struct flags_driver){program, &driver_info, EARLY_FLAG_COUNT};
}

unsigned flags_get_driver_traits(const char *name)
{
    for (size_t i = 0; i < NX_COUNT(driver_flags); i++)
        if (strcmp(driver_flags[i].flag.name, name) == 0)
            return driver_flags[i].traits;
    return 0;
}

const char *const *flags_remove_driver_flags(const struct flags_command_line *line, unsigned traits)
{
    const char *names[NX_COUNT(driver_flags) + 1] = {};
    size_t name_count = 0;
    for (size_t i = 0; i < NX_COUNT(driver_flags); i++)
        if (driver_flags[i].traits & traits)
            names[name_count++] = driver_flags[i].flag.name;
    return flags_remove_named(line, nullptr, names);
}
