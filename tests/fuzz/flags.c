/* Runs the input, one argument for each line, through both parsing passes, forwarding and
 * completion. */
#include "fuzz.h"

#include "base/list.h"
#include "base/text.h"
#include "flags/flags.h"

#include <stdlib.h>
#include <string.h>

static const struct nxcc_flag driver_flags[] = {
    {"help", NXCC_FLAG_BOOL, .aliases = "-h"},
    {"verbose", NXCC_FLAG_STRING, .choices = "info|user"},
    {"fork", NXCC_FLAG_OPTIONAL_VALUE, .negation = "--no-fork"},
    {"early", NXCC_FLAG_FLOAT, .aliases = "-e"},
};

static const struct nxcc_flag command_flags[] = {
    {"target", NXCC_FLAG_ENUM, .choices = "trn1|trn2", .options = NXCC_FLAG_REQUIRED},
    {"output", NXCC_FLAG_PATH, .default_value = "file.neff", .aliases = "-o"},
    {"cores", NXCC_FLAG_INT, .choices = "1|2", .aliases = "--lnc,-lnc"},
    {"old", NXCC_FLAG_INT, .twin_of = "cores", .deprecated = "use --cores"},
    {"epsilon", NXCC_FLAG_FLOAT, .default_value = "-1.5"},
    {"options", NXCC_FLAG_STRING, .options = NXCC_FLAG_APPEND},
    {"pipeline", NXCC_FLAG_LIST, .default_value = "a b"},
    {"math", NXCC_FLAG_ENUM_LIST, .choices = "all|none", .options = NXCC_FLAG_APPEND},
    {"enable-internal-x", NXCC_FLAG_BOOL, .negation = "--no-x"},
    {"x", NXCC_FLAG_OPTIONAL_VALUE, .choices = "all", .twin_of = "enable-internal-x"},
};

static const struct nxcc_command_info driver = {sizeof driver, .flags = NXCC_FLAGS(driver_flags)};
static const struct nxcc_command_info info = {sizeof info, .flags = NXCC_FLAGS(command_flags)};

static void require_true(bool condition)
{
    if (!condition)
        abort();
}

static void check_printable(const char *text)
{
    for (; text && *text; text++)
        require_true((unsigned char)*text >= ' ' || *text == '\n');
}

static void check_errors(const struct nxcc_problem *const *errors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        check_printable(errors[i]->message);
        check_printable(errors[i]->hint);
    }
}

static void check_result(const struct flags_result *result)
{
    check_errors(result->arguments.problems, result->arguments.problem_count);
    check_errors(result->warnings, result->warning_count);
}

/* Checks that the driver leaves the remaining arguments unchanged and in order, and that forwarding
 * without exclusions drops none. */
static void check_order(const struct flags_command_line *line)
{
    for (int i = 1; i < line->argc; i++)
        require_true(line->argv[i] == line->original_argv[line->positions[i]] &&
                     (i == 1 || line->positions[i] > line->positions[i - 1]));
    const char *const *forwarded = flags_remove_named(line, &info, (const char *[]){nullptr});
    for (int i = 1; i <= line->original_argc; i++)
        require_true(forwarded[i - 1] == line->original_argv[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nx_arena *arena = nx_arena_new(nullptr);
    NX_LIST(char *) argv = {0};
    NX_PUSH(arena, &argv, nx_strdup(arena, "nxcc"));
    for (char *rest = nx_strndup(arena, (const char *)data, size); rest;)
        NX_PUSH(arena, &argv, nx_strdup(arena, strsep(&rest, "\n")));
    NX_PUSH(arena, &argv, nullptr);
    int argc = (int)argv.count - 1;

    const struct flags_driver nxcc = {"nxcc", &driver, 1};
    const struct flags_command_line *line = flags_parse_driver(arena, &nxcc, argc, argv.items);
    check_result(&line->result);
    check_order(line);
    const struct flags_result *result = flags_parse_command(line, &info, line->argc, line->argv);
    check_result(result);
    if (!result->help && !result->arguments.problem_count)
        require_true(nx_starts_with(flags_get_value(result, "target")->text, "trn"));

    flags_complete_command(flags_parse_driver(arena, &nxcc, argc - 1, argv.items),
                           argv.items[argc - 1], &info);
    nx_arena_free(arena);
    return 0;
}
