/* The grammar. It is that of Python's argparse, which AWS's compiler uses, without abbreviations:
 *
 *     line = { flag | positional } [ "--" { positional } ]
 *     flag = spelling [ "=" value | value... ] | "-" letter value
 */
#include "argument.h"
#include "base/text.h"
#include "setting.h"
#include "unknown_flags.h"

#include <string.h>

static struct flags_result build_result(struct flags_state *pass)
{
    struct nx_string_list positionals = {0};
    for (int i = 1; i < pass->argc; i++)
        if (pass->positional[i])
            NX_PUSH(pass->arena, &positionals, pass->argv[i]);
    NX_PUSH(pass->arena, &positionals, nullptr);
    return (struct flags_result){
        .help = pass->help,
        .arguments = {sizeof(struct nxcc_arguments), positionals.count - 1, positionals.items,
                      pass->help ? 0 : pass->errors.count, pass->errors.items},
        .warning_count = pass->help ? 0 : pass->warnings.count,
        .warnings = pass->warnings.items,
        .state = pass,
    };
}

/* ---- One flag ---- */

static bool is_non_flag(const struct flags_state *pass, int index)
{
    return index < pass->argc && !argument_is_flag(pass->argv[index]);
}

/* Returns true if argv[index] looks like a path and followed a driver flag. In `--images a.npy
 * --verbose=35 model.hlo`, the driver has removed the flag that terminated the list. */
static bool is_path_after_driver_flag(const struct flags_state *pass, int index)
{
    return pass->positions && pass->positions[index] != pass->positions[index - 1] + 1 &&
           get_path_likelihood(pass->argv[index]) != PATH_UNLIKELY;
}

static bool is_optional_value(const struct flags_state *pass, const struct nxcc_flag *flag,
                              const char *argument)
{
    return argument_is_integer_or_boolean(argument) || flag_has_choice(flag, argument) ||
           flag_has_choice(flag, nx_strndup(pass->arena, argument, strcspn(argument, ":")));
}

/* Returns the index after the last separate value of the flag at argv[index]. */
static int find_values_end(const struct flags_state *pass, const struct nxcc_flag *flag, int index)
{
    int end = index + 1;
    if (end == pass->argc || flag->type == NXCC_FLAG_BOOL)
        return end;
    const char *next = pass->argv[end];
    if (flag->type == NXCC_FLAG_OPTIONAL_VALUE)
        return end + is_optional_value(pass, flag, next);
    if (!flag_is_list(flag)) {
        bool option_string = flag->type == NXCC_FLAG_STRING && strchr(next, ' ');
        return end + (next[0] != '-' || is_non_flag(pass, end) || option_string);
    }
    while (is_non_flag(pass, end) && (end == index + 1 || !is_path_after_driver_flag(pass, end)))
        end++;
    return end;
}

static void report_unexpected_value(struct flags_state *pass, struct flag_match match, int index)
{
    const char *name = match.entry->text, *negation = match.entry->flag->negation;
    pass_add_error(
        pass,
        (struct nxcc_problem){
            .status = NXCC_EXIT_USAGE,
            .flag = match.entry->flag->name,
            .word = pass->argv[index],
            .message = nx_format(pass->arena, "argument %s: takes no value, but was given '%s'",
                                 name, nx_make_printable(pass->arena, match.attached_value)),
            .hint = negation && !match.entry->negated
                        ? nx_format(pass->arena, "write %s or %s", name, negation)
                        : nx_format(pass->arena, "pass %s without a value, or omit it", name),
        });
}

static void report_missing_value(struct flags_state *pass, const struct flag_name *entry, int index)
{
    struct nx_arena *arena = pass->arena;
    struct nxcc_problem error = {
        .status = NXCC_EXIT_USAGE,
        .flag = entry->flag->name,
        .word = pass->argv[index],
        .message = nx_format(arena, "argument %s: expected %s argument", entry->text,
                             flag_is_list(entry->flag) ? "at least one" : "one"),
    };
    if (index + 1 < pass->argc)
        error.hint = nx_format(arena, "a value that starts with a dash needs an '=', as in %s=%s",
                               entry->text, nx_make_printable(arena, pass->argv[index + 1]));
    if (entry->flag->choices)
        error.hint = nx_format(
            arena, "choose from %s",
            nx_join_strings(arena, nx_split_string(arena, entry->flag->choices, "|"), ", "));
    pass_add_error(pass, error);
}

static void record_use(struct flags_state *pass, const struct flag_name *entry, int index)
{
    struct setting *setting = pass_get_setting(pass, entry->flag);
    if (entry->flag->deprecated && !setting->used)
        pass_add_warning(pass, (struct nxcc_problem){
                                   .word = pass->argv[index],
                                   .message = nx_format(pass->arena, "%s is deprecated; %s",
                                                        entry->text, entry->flag->deprecated),
                               });
    setting->used = true;
}

/* Parses the flag at argv[index] with its values, and returns the index of the next argument. */
static int parse_flag(struct flags_state *pass, struct flag_match match, int index)
{
    const struct flag_name *entry = match.entry;
    struct flag_use use = {
        .flag = entry->flag,
        .label = nx_format(pass->arena, "argument %s", entry->text),
        .origin = NXCC_ORIGIN_COMMAND_LINE,
        .position = index,
    };
    bool is_switch = entry->negated || use.flag->type == NXCC_FLAG_BOOL;
    int end =
        match.attached_value || is_switch ? index + 1 : find_values_end(pass, use.flag, index);
    for (int i = index; i < end; i++) {
        const char *value = i == index ? match.attached_value : pass->argv[i];
        if (value)
            NX_PUSH(pass->arena, &use.values, value);
        pass->consumers[i] = use.flag;
    }
    pass->uses[index] = (struct flags_use){
        use.flag, .arguments = pass_slice_arguments(pass, index, end), use.values};

    record_use(pass, entry, index);
    if (is_switch && match.attached_value)
        report_unexpected_value(pass, match, index);
    else if (use.values.count)
        setting_apply_use(pass, &use);
    else if (is_switch || !flag_needs_value(use.flag))
        setting_store_boolean(pass, use, !entry->negated);
    else
        report_missing_value(pass, entry, index);
    return end;
}

/* ---- The command's pass ---- */

static int parse_unknown_flag(struct flags_state *pass, int index)
{
    struct flag_match match =
        table_match_argument(pass->line->result.state->table, pass->argv[index]);
    if (match.entry && flag_get_help_level(match.entry->flag)) {
        if (match.attached_value)
            report_unexpected_value(pass, match, index);
        else
            pass->help = flag_get_help_level(match.entry->flag);
        return index + 1;
    }
    int end = index + 1;
    while (!strchr(pass->argv[index], '=') && is_non_flag(pass, end))
        end++;
    NX_PUSH(pass->arena, &pass->unknown_flags, (struct unknown_flag){index, end});
    return end;
}

static struct flags_state *parse_arguments(const struct flags_command_line *line,
                                           const struct nxcc_command_info *info, int argc,
                                           char *const *argv)
{
    struct flags_state *pass = pass_new(line, info, argc, argv);
    if (argc == line->argc && memcmp(argv, line->argv, argc * sizeof *argv) == 0)
        pass->positions = line->positions;
    int index = 1;
    while (index < argc && strcmp(argv[index], "--") != 0) {
        struct flag_match match = table_match_argument(pass->table, argv[index]);
        if (match.entry)
            index = parse_flag(pass, match, index);
        else if (argument_is_flag(argv[index]))
            index = parse_unknown_flag(pass, index);
        else
            pass->positional[index++] = true;
    }
    while (++index < argc)
        pass->positional[index] = true;
    resolve_unknown_flags(pass);
    settings_apply_defaults(pass);
    return pass;
}

const struct flags_result *flags_parse_command(const struct flags_command_line *line,
                                               const struct nxcc_command_info *info, int argc,
                                               char *const *argv)
{
    struct flags_result result = build_result(parse_arguments(line, info, argc, argv));
    return nx_copy_array(line->arena, &result, 1, sizeof result);
}

const struct nxcc_value *flags_get_value(const struct flags_result *result, const char *name)
{
    const struct flags_state *pass = result->state;
    const struct nxcc_flag *flag = table_find_flag(pass->table, name);
    return flag ? &pass_get_setting(pass, table_resolve_alias(pass->table, flag))->value : nullptr;
}

/* ---- The driver's pass ---- */

/* Returns true if argv[index] is the preceding flag's option string, as in `--tensorizer-options
 * "--verbose=1 --fast"`. */
static bool is_option_string(const struct flags_state *pass, int index)
{
    const char *previous = pass->argv[index - 1];
    return strstr(pass->argv[index], " --") && !pass->consumers[index - 1] &&
           argument_is_flag(previous) && !strchr(previous, '=');
}

/* Parses the driver's flags, and returns the command's index in argv, or 0. */
static int parse_driver_flags(struct flags_state *pass)
{
    int command_index = 0;
    for (int index = 1; index < pass->argc;) {
        if (strcmp(pass->argv[index], "--") == 0)
            return command_index || index + 1 == pass->argc ? command_index : index + 1;
        struct flag_match match = table_match_argument(pass->table, pass->argv[index]);
        const struct nxcc_flag *flag = match.entry ? match.entry->flag : nullptr;
        if (flag && !flag_get_help_level(flag) && !is_option_string(pass, index) &&
            (!command_index || flag_is_reserved(pass->line, flag))) {
            index = parse_flag(pass, match, index);
            continue;
        }
        if (!command_index && is_non_flag(pass, index))
            command_index = index;
        index++;
    }
    return command_index;
}

static void collect_command_arguments(struct flags_command_line *line,
                                      const struct flags_state *pass, int command_index)
{
    int *positions = NX_NEW(line->arena, int, pass->argc + 1);
    line->positions = positions;
    line->command = command_index ? pass->argv[command_index] : nullptr;
    line->argv = NX_NEW(line->arena, char *, pass->argc + 2);
    line->argv[0] = command_index ? pass->argv[command_index] : nx_strdup(line->arena, "");
    line->argc = 1;
    positions[0] = command_index;
    for (int index = 1; index < pass->argc; index++) {
        if (index == command_index || pass->consumers[index])
            continue;
        positions[line->argc] = index;
        line->argv[line->argc++] = pass->argv[index];
    }
}

const struct flags_command_line *flags_parse_driver(struct nx_arena *arena,
                                                    const struct flags_driver *driver, int argc,
                                                    char *const *argv)
{
    struct flags_command_line *line = NX_NEW(arena, struct flags_command_line, 1);
    *line = (struct flags_command_line){
        .arena = arena, .driver = *driver, .original_argc = argc, .original_argv = argv};
    struct flags_state *pass = pass_new(line, driver->info, argc, argv);
    line->driver.info = pass->table->info;
    line->result.state = pass;
    collect_command_arguments(line, pass, parse_driver_flags(pass));
    settings_apply_defaults(pass);
    if (!line->command) {
        const struct flags_state *rest = parse_arguments(line, nullptr, line->argc, line->argv);
        pass->help = rest->help;
        for (size_t i = 0; i < rest->errors.count; i++)
            pass_add_error(pass, *rest->errors.items[i]);
    }
    line->result = build_result(pass);
    return line;
}

/* ---- Forwarding ---- */

static bool is_use_of(const struct flags_state *pass, int index, const char *const *names)
{
    const struct nxcc_flag *flag = pass->consumers[index];
    for (; flag && *names; names++)
        if (strcmp(flag->name, *names) == 0 ||
            strcmp(table_resolve_alias(pass->table, flag)->name, *names) == 0)
            return true;
    return false;
}

const char *const *flags_remove_named(const struct flags_command_line *line,
                                      const struct nxcc_command_info *info,
                                      const char *const *names)
{
    const struct flags_state *command = parse_arguments(line, info, line->argc, line->argv);
    bool *dropped = NX_NEW(line->arena, bool, line->original_argc);
    for (int i = 1; i < line->argc; i++)
        dropped[line->positions[i]] = is_use_of(command, i, names);

    struct nx_string_list retained = {0};
    for (int index = 1; index < line->original_argc; index++)
        if (!dropped[index] && !is_use_of(line->result.state, index, names))
            NX_PUSH(line->arena, &retained, line->original_argv[index]);
    NX_PUSH(line->arena, &retained, nullptr);
    return retained.items;
}

struct flags_use_list flags_list_uses(const struct flags_command_line *line,
                                      const struct flags_result *result)
{
    const struct flags_state *command = result->state;
    struct flags_use *by_position = nx_copy_array(line->arena, line->result.state->uses,
                                                  line->original_argc, sizeof *by_position);
    for (int index = 1; index < command->argc; index++)
        by_position[line->positions[index]] =
            command->positional[index]
                ? (struct flags_use){.positional = true,
                                     .arguments = pass_slice_arguments(command, index, index + 1)}
                : command->uses[index];
    struct flags_use_list uses = {0};
    for (int index = 1; index < line->original_argc; index++)
        if (by_position[index].arguments.count)
            NX_PUSH(line->arena, &uses, by_position[index]);
    return uses;
}
