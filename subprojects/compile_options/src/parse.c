/* Parses arguments into unresolved compile options, and converts options back to arguments. */
#include "settings.h"

static void store_settings(struct compile_options *options)
{
    const struct compile_options_state *state = options->state;
    for (const struct flag_row *row = flag_rows; row < flag_rows + flag_row_count; row++) {
        const struct nxcc_value *value = flags_get_value(state->parsed, row->name);
        if (!value)
            value = flags_get_value(&state->line->result, row->name);
        if (value)
            setting_store(options, row, (struct setting){.value = *value});
    }
}

static void store_uses(struct compile_options *options)
{
    struct flags_use_list uses = flags_list_uses(options->state->line, options->state->parsed);
    for (size_t i = 0; i < uses.count; i++) {
        const struct flags_use *use = &uses.items[i];
        const char *name = use->flag ? use->flag->name : nullptr;
        NX_PUSH(options->arena, &options->uses,
                (struct compile_flag_use){name, use->positional,
                                          name ? compile_options_get_flag_traits(name) : 0,
                                          use->arguments, use->values});
        if (use->positional)
            NX_PUSH(options->arena, &options->positionals, use->arguments.items[0]);
    }
}

struct compile_options *compile_options_parse(struct nx_arena *arena,
                                              const struct nxcc_command_info *info, int argc,
                                              const char *const *argv)
{
    struct flags_driver driver = flags_get_nxcc_driver("nxcc");
    struct compile_options_state *state = NX_NEW(arena, struct compile_options_state, 1);
    state->info = info;
    state->line = flags_parse_driver(arena, &driver, argc, (char *const *)argv);
    state->parsed = flags_parse_command(state->line, info, state->line->argc, state->line->argv);
    state->settings = NX_NEW(arena, struct setting, flag_row_count);

    struct compile_options *options = NX_NEW(arena, struct compile_options, 1);
    *options = (struct compile_options){.arena = arena, .state = state};
    store_settings(options);
    store_uses(options);
    for (size_t i = 0; i < state->parsed->warning_count; i++) {
        const struct nxcc_problem *warning = state->parsed->warnings[i];
        WARN(options, warning->hint, "%s", warning->message);
    }
    return options;
}

struct compile_options *compile_options_parse_arguments(struct nx_arena *arena,
                                                        struct nx_string_list arguments)
{
    struct nx_string_list line = nx_split_string(arena, "nxcc compile", " ");
    for (size_t i = 0; i < arguments.count; i++)
        NX_PUSH(arena, &line, arguments.items[i]);
    NX_PUSH(arena, &line, nullptr);
    return compile_options_parse(arena, &compile_options_command_info, (int)line.count - 1,
                                 line.items);
}

static struct nx_string_list append_filtered_arguments(const struct compile_options *options,
                                                       struct nx_string_list arguments,
                                                       unsigned traits)
{
    struct nx_string_list names = {0};
    for (size_t i = 0; i < options->uses.count; i++)
        if (options->uses.items[i].traits & traits)
            NX_PUSH(options->arena, &names, options->uses.items[i].name);
    NX_PUSH(options->arena, &names, nullptr);
    const char *const *retained =
        flags_remove_named(options->state->line, options->state->info, names.items);
    do
        NX_PUSH(options->arena, &arguments, *retained);
    while (*retained++);
    arguments.count--;
    return arguments;
}

struct nx_string_list compile_options_filter_arguments(const struct compile_options *options,
                                                       unsigned traits)
{
    return append_filtered_arguments(options, (struct nx_string_list){0}, traits);
}

struct nx_string_list compile_options_build_vendor_argv(const struct compile_options *options)
{
    struct nx_string_list program = {0};
    NX_PUSH(options->arena, &program, options->vendor);
    return append_filtered_arguments(options, program, COMPILE_FLAG_NXCC_ONLY);
}
