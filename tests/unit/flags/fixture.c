#include "fixture.h"

#include "base/text.h"

static const struct nxcc_flag driver_flags[] = {
    {"help", NXCC_FLAG_BOOL, "Show help", .aliases = "-h"},
    {"help-hidden", NXCC_FLAG_BOOL, "Show more", .kind = NXCC_KIND_HIDDEN},
    {"help-hidden-list", NXCC_FLAG_BOOL, "Show the rest", .kind = NXCC_KIND_HIDDEN},
    {"verbose", NXCC_FLAG_STRING, "Log level", "user", .choices = "info|user"},
    {"logfile", NXCC_FLAG_PATH, .help = "Log file"},
    {"fork-subcommand", NXCC_FLAG_OPTIONAL_VALUE, "Isolate", "true",
     .negation = "--no-fork-subcommand", .kind = NXCC_KIND_HIDDEN},
    {"newcomer", NXCC_FLAG_BOOL, .help = "From a later release"},
};

static const struct nxcc_command_info driver_info = {
    sizeof driver_info, "Test driver", .flags = NXCC_FLAGS(driver_flags), .usage = "COMMAND"};

const struct flags_driver test_driver = {"nxcc", &driver_info, 1};

static const struct nxcc_flag command_flags[] = {
    {"target", NXCC_FLAG_ENUM, "Chip", .choices = "trn1|trn2", .group = "Machine"},
    {"output", NXCC_FLAG_PATH, "Result", "file.neff", .aliases = "-o", .value_name = "FILE"},
    {"optlevel", NXCC_FLAG_ENUM, "Effort", "2", "0|1|2|3", .aliases = "-O"},
    {"logical-nc-config", NXCC_FLAG_INT, "Cores", .choices = "1|2", .aliases = "--lnc,-lnc",
     .group = "Machine"},
    {"num-neuroncores", NXCC_FLAG_INT, "Old cores", .twin_of = "logical-nc-config",
     .deprecated = "use --lnc", .kind = NXCC_KIND_HIDDEN},
    {"jobs", NXCC_FLAG_INT, "Threads", "4", .environment = "FLAGS_TEST_JOBS"},
    {"epsilon", NXCC_FLAG_FLOAT, "Mask", "-1.5", .kind = NXCC_KIND_EARG},
    {"enable-dge", NXCC_FLAG_BOOL, "DMA", "true", .negation = "--disable-dge"},
    {"tensorizer-options", NXCC_FLAG_STRING, .kind = NXCC_KIND_HIDDEN, .options = NXCC_FLAG_APPEND},
    {"pipeline", NXCC_FLAG_LIST, "Jobs", .default_value = "compile SaveTemps"},
    {"fast-math", NXCC_FLAG_ENUM_LIST, "Casts", .choices = "all|none"},
    {"internal-levels", NXCC_FLAG_LIST, "Levels", .options = NXCC_FLAG_APPEND},
    {"internal-debug", NXCC_FLAG_OPTIONAL_VALUE, "Debug", "false", .choices = "all|penguin"},
    {"enable-internal-wrapper", NXCC_FLAG_BOOL, .help = "Wrap"},
    {"internal-wrap", NXCC_FLAG_OPTIONAL_VALUE, "Wrap too", .twin_of = "enable-internal-wrapper"},
    {"secret", NXCC_FLAG_BOOL, "Never shown", .kind = NXCC_KIND_HARG},
};

const struct nxcc_command_info test_info = {
    sizeof test_info, "Compile a model", .flags = NXCC_FLAGS(command_flags),
    .usage = "MODEL [flags]", .description = "Compiles\nit.\n\n    an   example\n"};

static size_t count_strings(const char *const *strings)
{
    size_t count = 0;
    while (strings[count])
        count++;
    return count;
}

const struct flags_command_line *parse_driver(const char *const *argv)
{
    size_t argc = count_strings(argv);
    return flags_parse_driver(test_arena, &test_driver, argc,
                              nx_copy_array(test_arena, argv, argc + 1, sizeof *argv));
}

const struct flags_result *parse_command_line(const struct nxcc_command_info *info,
                                              const char *const *argv)
{
    const struct flags_command_line *line = parse_driver(argv);
    return flags_parse_command(line, info, line->argc, line->argv);
}

static const char *join_strings(const char *const *strings, size_t count)
{
    struct nx_text text = nx_text_new(test_arena);
    for (size_t i = 0; i < count; i++)
        nx_text_printf(&text, "%s%s", i ? "|" : "", strings[i]);
    return text.data;
}

const char *join_arguments(const char *const *strings)
{
    return join_strings(strings, count_strings(strings));
}

static void assert_accepted(const struct flags_result *result)
{
    if (result->arguments.problem_count)
        ck_abort_msg("%s", result->arguments.problems[0]->message);
}

const char *get_setting(const struct flags_result *result, const char *name)
{
    assert_accepted(result);
    const struct nxcc_value *value = flags_get_value(result, name);
    return join_strings(value->words, value->count);
}

const char *get_positionals(const struct flags_result *result)
{
    assert_accepted(result);
    return join_strings(result->arguments.positionals, result->arguments.positional_count);
}

const struct nxcc_problem *get_only_error(const struct flags_result *result)
{
    ck_assert_uint_eq(result->arguments.problem_count, 1);
    return result->arguments.problems[0];
}
