/* Validates a flag's arguments and stores them as its setting. */
#include "setting.h"

#include "argument.h"
#include "base/text.h"
#include "describe.h"

#include <inttypes.h>
#include <stdlib.h>

struct setting *pass_get_setting(const struct flags_state *pass, const struct nxcc_flag *flag)
{
    return &pass->settings[flag - pass->table->info->flags];
}

static void parse_numeric_fields(const struct nxcc_flag *flag, struct nxcc_value *value)
{
    bool boolean = true;
    value->integer = 0;
    value->real = 0;
    value->numeric = flag->type == NXCC_FLAG_OPTIONAL_VALUE && value->text &&
                     argument_is_integer_or_boolean(value->text);
    if (!value->text)
        return;
    if (flag->type == NXCC_FLAG_FLOAT)
        argument_parse_float(value->text, &value->real);
    if (flags_parse_integer(value->text, &value->integer) || flag_needs_value(flag))
        return;
    flags_parse_boolean(value->text, &boolean);
    value->integer = boolean;
}

static void store_use(struct flags_state *pass, const struct flag_use *use)
{
    const struct nxcc_flag *owner = table_resolve_alias(pass->table, use->flag);
    struct setting *setting = pass_get_setting(pass, owner);
    struct nxcc_value *value = &setting->value;
    if (!((owner->options | use->flag->options) & NXCC_FLAG_APPEND))
        setting->values.count = 0;
    for (size_t i = 0; i < use->values.count; i++)
        NX_PUSH(pass->arena, &setting->values, use->values.items[i]);

    value->origin = use->origin;
    value->position = use->position;
    value->count = setting->values.count;
    value->words = setting->values.items;
    value->text = value->count ? value->words[value->count - 1] : nullptr;
    parse_numeric_fields(owner, value);
    if (owner->type == NXCC_FLAG_BOOL && value->count) {
        value->integer = value->integer != 0;
        value->text = value->integer ? "true" : "false";
        setting->values.items[value->count - 1] = value->text;
    }
}

static const char *make_choice_hint(struct flags_state *pass, const struct flag_use *use,
                                    struct nx_string_list choices, size_t index)
{
    const char *argument = use->values.items[index];
    if (index > 0 && get_path_likelihood(argument) != PATH_UNLIKELY)
        return nx_format(pass->arena,
                         "--%s consumes every argument up to the next flag; put %s before it",
                         use->flag->name, nx_make_printable(pass->arena, argument));
    /* An invalid number is not a misspelling, so it gets no suggestion. */
    int64_t number;
    const char *nearest = flags_parse_integer(argument, &number)
                              ? nullptr
                              : nx_find_closest_match(argument, choices.items, choices.count);
    return nearest ? nx_format(pass->arena, "did you mean %s?", nearest) : nullptr;
}

/* Returns a description of the expected type, or NULL if `argument` has the flag's type. */
static const char *get_expected_type(const struct nxcc_flag *flag, const char *argument)
{
    int64_t integer;
    double real;
    bool boolean;
    if (flag->type == NXCC_FLAG_INT && !flags_parse_integer(argument, &integer))
        return "an integer that fits in 64 bits";
    if (flag->type == NXCC_FLAG_FLOAT && !argument_parse_float(argument, &real))
        return "a number";
    if (flag->type == NXCC_FLAG_BOOL && !flags_parse_boolean(argument, &boolean))
        return "true or false";
    return nullptr;
}

static bool is_allowed_choice(struct nx_arena *arena, const struct nxcc_flag *flag,
                              const char *argument)
{
    int64_t integer;
    if (!flag->choices)
        return true;
    if (flag->type == NXCC_FLAG_INT && flags_parse_integer(argument, &integer))
        return flag_has_choice(flag, nx_format(arena, "%" PRId64, integer));
    bool restricted = flag->type == NXCC_FLAG_ENUM || flag->type == NXCC_FLAG_ENUM_LIST;
    return !restricted || flag_has_choice(flag, argument);
}

static bool validate_value(struct flags_state *pass, const struct flag_use *use, size_t index)
{
    struct nx_arena *arena = pass->arena;
    const struct nxcc_flag *flag = use->flag;
    const struct nxcc_flag *choices_flag =
        flag->choices ? flag : table_resolve_alias(pass->table, flag);
    const char *argument = use->values.items[index];
    const char *expected = get_expected_type(flag, argument);
    if (!expected && is_allowed_choice(arena, choices_flag, argument))
        return true;

    const char *display_value = *argument ? nx_make_printable(arena, argument) : "''";
    struct nxcc_problem error = {.status = NXCC_EXIT_USAGE, .flag = flag->name, .word = argument};
    if (expected) {
        error.message = nx_format(arena, "%s: invalid value: %s (expected %s)", use->label,
                                  display_value, expected);
    } else {
        struct nx_string_list choices = nx_split_string(arena, choices_flag->choices, "|");
        error.message = nx_format(arena, "%s: invalid choice: %s (choose from %s)", use->label,
                                  display_value, nx_join_strings(arena, choices, ", "));
        error.hint = make_choice_hint(pass, use, choices, index);
    }
    pass_add_error(pass, error);
    return false;
}

void setting_apply_use(struct flags_state *pass, const struct flag_use *use)
{
    for (size_t i = 0; i < use->values.count; i++)
        if (!validate_value(pass, use, i))
            return;
    store_use(pass, use);
}

void setting_store_boolean(struct flags_state *pass, struct flag_use use, bool enabled)
{
    NX_PUSH(pass->arena, &use.values, enabled ? "true" : "false");
    store_use(pass, &use);
}

/* Creates a use of `flag` from `text`, which holds all its values in one string. */
static struct flag_use parse_use_text(struct nx_arena *arena, const struct nxcc_flag *flag,
                                      enum nxcc_origin origin, const char *text)
{
    struct flag_use use = {.flag = flag, .origin = origin};
    if (flag_is_list(flag))
        use.values = nx_split_string(arena, text, " \t\n");
    else
        NX_PUSH(arena, &use.values, nx_strdup(arena, text));
    return use;
}

static bool is_unset(const struct flags_state *pass, const struct nxcc_flag *flag)
{
    return pass_get_setting(pass, table_resolve_alias(pass->table, flag))->value.origin ==
           NXCC_ORIGIN_UNSET;
}

static void apply_environment(struct flags_state *pass, const struct nxcc_flag *flag)
{
    const char *text = flag->environment ? getenv(flag->environment) : nullptr;
    if (!text || !*text || !is_unset(pass, flag))
        return;
    struct flag_use use = parse_use_text(pass->arena, flag, NXCC_ORIGIN_ENVIRONMENT, text);
    use.label = nx_format(pass->arena, "environment variable %s", flag->environment);
    setting_apply_use(pass, &use);
}

static void report_missing_flags(struct flags_state *pass, struct nx_string_list missing)
{
    const char *message = nx_format(pass->arena, "the following arguments are required: %s",
                                    nx_join_strings(pass->arena, missing, ", "));
    pass_add_error(pass, (struct nxcc_problem){
                             .status = NXCC_EXIT_USAGE,
                             .message = message,
                             .hint = describe_usage_line(pass->line, pass->table->info),
                         });
}

void settings_apply_defaults(struct flags_state *pass)
{
    const struct nxcc_command_info *info = pass->table->info;
    for (size_t i = 0; i < info->flag_count; i++)
        apply_environment(pass, &info->flags[i]);

    struct nx_string_list missing = {0};
    for (size_t i = 0; i < info->flag_count; i++) {
        const struct nxcc_flag *flag = &info->flags[i];
        if (!is_unset(pass, flag))
            continue;
        if ((flag->options & NXCC_FLAG_REQUIRED) && !pass->settings[i].used)
            NX_PUSH(pass->arena, &missing, nx_format(pass->arena, "--%s", flag->name));
        if (flag->default_value && table_resolve_alias(pass->table, flag) == flag) {
            struct flag_use use =
                parse_use_text(pass->arena, flag, NXCC_ORIGIN_DEFAULT, flag->default_value);
            store_use(pass, &use);
        }
    }
    if (missing.count)
        report_missing_flags(pass, missing);
}
