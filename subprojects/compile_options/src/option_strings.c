/* Option strings, such as --tensorizer-options, configure the stages of AWS's compiler. The few
 * options that also apply to the host back end are mapped to the equivalent settings. */
#include "rules.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct stage_option {
    const char *name;
    const char *value; /* NULL if it has none */
};

typedef NX_LIST(struct stage_option) stage_option_list;

/* Strips enclosing single quotes, which remain if no shell evaluated the string. */
static const char *strip_quotes(struct nx_arena *arena, const char *text)
{
    size_t length = strlen(text);
    bool quoted = length >= 2 && text[0] == '\'' && text[length - 1] == '\'';
    return quoted ? nx_strndup(arena, text + 1, length - 2) : text;
}

/* Parses each --NAME, --NAME=VALUE and --NAME VALUE in `strings`. */
static stage_option_list parse_stage_options(struct nx_arena *arena, struct nx_string_list strings)
{
    struct nx_string_list tokens = {0};
    for (size_t i = 0; i < strings.count; i++)
        nx_string_list_add_tokens(arena, &tokens, strip_quotes(arena, strings.items[i]), " \t\r\n");
    stage_option_list parsed = {0};
    for (size_t i = 0; i < tokens.count; i++) {
        if (tokens.items[i][0] != '-')
            continue;
        const char *name = tokens.items[i] + strspn(tokens.items[i], "-");
        const char *equals = strchr(name, '=');
        bool value_follows = i + 1 < tokens.count && tokens.items[i + 1][0] != '-';
        const char *separate = value_follows ? tokens.items[i + 1] : nullptr;
        NX_PUSH(arena, &parsed,
                (struct stage_option){nx_strndup(arena, name, strcspn(name, "=")),
                                      equals ? equals + 1 : separate});
    }
    return parsed;
}

/* ---- Settings ---- */

static bool has_name(struct stage_option option, const char *name)
{
    return strcmp(option.name, name) == 0;
}

static bool is_enabled(struct stage_option option)
{
    return !option.value ||
           (strcasecmp(option.value, "false") != 0 && strcmp(option.value, "0") != 0);
}

/* Derives `field` unless its flag is on the command line, which overrides an option string. */
static void derive_unless_explicit(struct compile_options *options, const void *field,
                                   const char *text, const char *reason)
{
    if (!compile_options_get_position(options, field))
        derive_value(options, field, text, reason);
}

/* AWS's compiler has three instruction count checks, each with its own flag. The minimum positive
 * `limit` applies. */
static void limit_instructions(struct compile_options *options, int64_t limit)
{
    int64_t *minimum = &options->target.instruction_limit;
    if (limit > 0 && (*minimum == 0 || limit < *minimum))
        *minimum = limit;
}

static void apply_option_with_value(struct compile_options *options, struct stage_option option,
                                    const char *reason)
{
    struct compile_flags *flags = &options->flags;
    const char *value = option.value;
    int64_t number;
    if ((has_name(option, "tiled-inst-limit") || has_name(option, "inst-count-limit")) &&
        flags_parse_integer(value, &number))
        limit_instructions(options, number);
    if (has_name(option, "skip-pass")) {
        NX_PUSH(options->arena, &flags->skip_pass, value);
        derive_list(options, &flags->skip_pass, flags->skip_pass, reason);
    } else if (has_name(option, "inst-count-limit") && *value &&
               !value[strspn(value, "0123456789")]) {
        derive_unless_explicit(options, &flags->inst_count_limit, value, reason);
    } else if (has_name(option, "allocator") &&
               (text_equals(value, "coloring") || text_equals(value, "linear_scan"))) {
        derive_unless_explicit(options, &flags->allocator, value, reason);
    } else if (has_name(option, "birsim-output-tolerance") &&
               !compile_options_get_position(options, &flags->tolerance)) {
        derive_list(options, &flags->tolerance, nx_split_string(options->arena, value, ","),
                    reason);
    }
}

/* Returns the flag with the same name as `option` if the host back end has that switch, else
 * NULL. */
static const bool *find_switch(const struct compile_flags *flags, struct stage_option option)
{
    if (has_name(option, "experimental-unsafe-fp8e4m3fn-as-fp8e4m3"))
        return &flags->experimental_unsafe_fp8e4m3fn_as_fp8e4m3;
    if (has_name(option, "upcast-all-to-fp32"))
        return &flags->upcast_all_to_fp32;
    if (has_name(option, "expand-batch-norm-training"))
        return &flags->expand_batch_norm_training;
    if (has_name(option, "expand-batch-norm-training-and-grad"))
        return &flags->expand_batch_norm_training_and_grad;
    return nullptr;
}

static void apply_option(struct compile_options *options, struct stage_option option,
                         const char *reason)
{
    const bool *flag = find_switch(&options->flags, option);
    if (flag)
        derive_unless_explicit(options, flag, is_enabled(option) ? "true" : "false", reason);
    else if (has_name(option, "verify-hlo"))
        options->skip_target_check = !is_enabled(option);
    else if (has_name(option, "enable-verifier"))
        derive_unless_explicit(options, &options->flags.internal_disable_birverifier_validation,
                               is_enabled(option) ? "false" : "true", reason);
    else if (has_name(option, "print-nki") && text_equals(options->flags.backend, "host"))
        WARN(options, "use --backend vendor", "the host back end writes no nki.py");
    else if (option.value)
        apply_option_with_value(options, option, reason);
}

static void apply_option_strings(struct compile_options *options, struct nx_string_list strings,
                                 const char *reason)
{
    stage_option_list parsed = parse_stage_options(options->arena, strings);
    for (size_t i = 0; i < parsed.count; i++)
        apply_option(options, parsed.items[i], reason);
}

bool resolve_option_strings(struct compile_options *options, struct nx_error *)
{
    const struct compile_flags *flags = &options->flags;
    apply_option_strings(options, flags->internal_hlo2penguin_options,
                         "from --internal-hlo2penguin-options");
    apply_option_strings(options, flags->internal_hlo2tensorizer_options,
                         "from --internal-hlo2tensorizer-options");
    apply_option_strings(options, flags->tensorizer_options, "from --tensorizer-options");
    apply_option_strings(options, flags->internal_backend_options,
                         "from --internal-backend-options");
    if (compile_options_get_position(options, &flags->inst_count_limit))
        limit_instructions(options, flags->inst_count_limit);
    if (compile_options_get_position(options, &flags->internal_max_instruction_limit))
        limit_instructions(options, flags->internal_max_instruction_limit);
    return true;
}

/* ---- Path redaction ---- */

/* It is unknown which options take a path, and even "dump" can be one. So a value is recorded only
 * if it is numeric, a boolean, or a pass or allocator name. */
static bool is_recordable_value(struct stage_option option)
{
    const char *value = option.value;
    bool boolean;
    if (has_name(option, "skip-pass") || has_name(option, "allocator"))
        return !strchr(value, '/');
    return flags_parse_boolean(value, &boolean) ||
           (strpbrk(value, "0123456789") && !value[strspn(value, "0123456789.,+-e")]);
}

const char *redact_option_string(struct nx_arena *arena, const char *text)
{
    stage_option_list parsed =
        parse_stage_options(arena, (struct nx_string_list){.items = &text, .count = 1});
    struct nx_string_list redacted = {0};
    for (size_t i = 0; i < parsed.count; i++) {
        struct stage_option option = parsed.items[i];
        if (strpbrk(option.name, "/."))
            NX_PUSH(arena, &redacted, "...");
        else if (!option.value)
            NX_PUSH(arena, &redacted, nx_format(arena, "--%s", option.name));
        else
            NX_PUSH(arena, &redacted,
                    nx_format(arena, "--%s=%s", option.name,
                              is_recordable_value(option) ? option.value : "..."));
    }
    return nx_join_strings(arena, redacted, " ");
}
