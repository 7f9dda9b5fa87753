/* The flag parser, and the help that is generated from its tables.
 *
 * A command line is parsed in two passes. flags_parse_driver() parses the driver's flags and finds
 * the command; flags_parse_command() parses the remaining arguments with that command's table.
 * Results, errors and help text are allocated in the arena; no function here prints or exits. */
#pragma once

#include "base/string_list.h"

#include <nxcc/plugin.h>

enum flags_help_level {
    FLAGS_HELP_NONE,
    FLAGS_HELP_PUBLIC,
    FLAGS_HELP_HIDDEN,
    FLAGS_HELP_INTERNAL
};

struct flags_driver {
    const char *program; /* as invoked, without its directory */
    /* The flag table must contain BOOL flags named help, help-hidden and help-hidden-list. */
    const struct nxcc_command_info *info;
    /* The table's last `early_count` flags are accepted only before the command, so that a flag
     * added in a later release cannot shadow a flag of a vendor's plugin. */
    size_t early_count;
};

/* Returns nxcc's driver flags, which every command accepts. */
struct flags_driver flags_get_nxcc_driver(const char *program);

enum flags_driver_trait {
    FLAGS_NXCC_ONLY = 1 << 0,      /* never forwarded to AWS's compiler */
    FLAGS_WRITES_FILE = 1 << 1,    /* the value is the path of an output file or directory */
    FLAGS_RESOURCE_LIMIT = 1 << 2, /* the value is a time or memory limit */
};

/* Returns the traits of nxcc's driver flag `name`, or 0 if there is no such flag. */
unsigned flags_get_driver_traits(const char *name);

struct flags_state;

/* The result of one parser pass. */
struct flags_result {
    enum flags_help_level help; /* if help is requested, there are no errors or warnings */
    struct nxcc_arguments
        arguments; /* a strict caller reports every error, and exits with the status of the first */
    size_t warning_count; /* deprecated flags, and internal flags that were ignored */
    const struct nxcc_problem *const *warnings;
    const struct flags_state *state;
};

struct flags_command_line {
    struct nx_arena *arena;
    struct flags_driver driver;
    /* The driver pass's result. If there is a command, its pass handles the help flags; otherwise
     * any remaining flag is an error. */
    struct flags_result result;
    const char *command; /* NULL if none is named */
    /* For run_command(): the command, then the arguments that the driver did not consume, unchanged
     * and in order. */
    int argc;
    char **argv;
    const int *positions; /* for each element of `argv`, its index in `original_argv` */
    int original_argc;
    char *const *original_argv;
};

/* Runs the first pass, over main()'s arguments. */
const struct flags_command_line *flags_parse_driver(struct nx_arena *arena,
                                                    const struct flags_driver *driver, int argc,
                                                    char *const *argv);

/* Runs the second pass. argv[0] is the command's name. Here and below, `info` is the plugin's
 * unnormalized table: NULL, or from any version of the ABI. */
const struct flags_result *flags_parse_command(const struct flags_command_line *line,
                                               const struct nxcc_command_info *info, int argc,
                                               char *const *argv);

/* Returns the value of flag `name`, or NULL if the table of that pass has no such flag. */
const struct nxcc_value *flags_get_value(const struct flags_result *result, const char *name);

/* Returns the original arguments from argv[1] on, without the driver flags and command flags in
 * `names`. Both lists are NULL-terminated. */
const char *const *flags_remove_named(const struct flags_command_line *line,
                                      const struct nxcc_command_info *info,
                                      const char *const *names);

/* Returns the original arguments from argv[1] on, NULL-terminated, without nxcc's driver flags that
 * have any of `traits`. */
const char *const *flags_remove_driver_flags(const struct flags_command_line *line,
                                             unsigned traits);

/* A flag with its values, or a positional. */
struct flags_use {
    const struct nxcc_flag *flag; /* NULL for a positional or an unknown flag */
    bool positional;
    struct nx_string_list arguments; /* as typed */
    struct nx_string_list values;    /* of a known flag */
};

struct flags_use_list {
    struct flags_use *items;
    size_t count, capacity;
};

/* Returns every flag use and positional except the command and "--", in command-line order.
 * `result` must come from parsing line->argv. */
struct flags_use_list flags_list_uses(const struct flags_command_line *line,
                                      const struct flags_result *result);

/* Compares case-insensitively in ASCII. strcasecmp() would depend on the locale. */
bool flags_equals_ignore_case(const char *argument, const char *other);
/* Parses true, t, yes, y, on, 1 and their opposites, case-insensitively. */
bool flags_parse_boolean(const char *argument, bool *value);
/* Parses all of `argument` as a decimal integer. */
[[nodiscard]] bool flags_parse_integer(const char *argument, int64_t *value);
/* Returns a pointer to PATH in an `argument` of the form "--flag=PATH", "-oPATH" or "PATH". */
const char *flags_find_path_start(const char *argument);

/* Returns a copy of `info` in the current ABI layout. Members that `info` lacks are zero. */
const struct nxcc_command_info *flags_normalize_info(struct nx_arena *arena,
                                                     const struct nxcc_command_info *info);

/* ---- Help. Each text ends with a newline. ---- */

struct flags_command {
    const char *name;
    const char *summary; /* may be NULL */
    bool hidden;
};

/* Returns the driver's help, which lists the `commands` that are not hidden, in order. */
const char *flags_format_driver_help(const struct flags_command_line *line,
                                     enum flags_help_level level,
                                     const struct flags_command *commands, size_t count);
/* Returns the help of line->command. */
const char *flags_format_command_help(const struct flags_command_line *line,
                                      enum flags_help_level level,
                                      const struct nxcc_command_info *info);

/* ---- The manual ---- */

enum flags_format { FLAGS_FORMAT_MAN, FLAGS_FORMAT_MARKDOWN };

/* The manual consists of a header, a section for each command, and a footer. */
const char *flags_format_manual_header(const struct flags_command_line *line,
                                       enum flags_format format, const char *version);
/* Returns the section for line->command. */
const char *flags_format_manual_section(const struct flags_command_line *line,
                                        enum flags_format format,
                                        const struct nxcc_command_info *info);
const char *flags_format_manual_footer(const struct flags_command_line *line,
                                       enum flags_format format);

/* ---- Completion ----
 *
 * `line` holds the arguments before `partial`, the argument being completed. The result's first
 * line is "files" if file names are valid completions, else "words". Each further line is a
 * candidate, a tab and its description. For `--flag=val`, the candidates are only the values. */

/* Completes an argument that precedes the command. */
const char *flags_complete_driver(const struct flags_command_line *line, const char *partial,
                                  const struct flags_command *commands, size_t count);
const char *flags_complete_command(const struct flags_command_line *line, const char *partial,
                                   const struct nxcc_command_info *info);
