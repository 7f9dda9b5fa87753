/* Initializes a parser pass, and collects its errors and warnings. */
#include "pass.h"

struct flags_state *pass_new(const struct flags_command_line *line,
                             const struct nxcc_command_info *info, int argc, char *const *argv)
{
    struct nx_arena *arena = line->arena;
    struct flags_state *pass = NX_NEW(arena, struct flags_state, 1);
    *pass = (struct flags_state){
        .arena = arena,
        .line = line,
        .table = table_new(arena, info),
        .argc = argc,
        .argv = argv,
        .consumers = NX_NEW(arena, const struct nxcc_flag *, argc),
        .uses = NX_NEW(arena, struct flags_use, argc),
        .positional = NX_NEW(arena, bool, argc),
    };
    pass->settings = NX_NEW(arena, struct setting, pass->table->info->flag_count);
    for (size_t i = 0; i < pass->table->info->flag_count; i++)
        pass->settings[i].value.size = sizeof(struct nxcc_value);
    return pass;
}

static void append_diagnostic(struct flags_state *pass, struct diagnostic_list *list,
                              struct nxcc_problem error)
{
    error.size = sizeof error;
    NX_PUSH(pass->arena, list, nx_copy_array(pass->arena, &error, 1, sizeof error));
}

void pass_add_error(struct flags_state *pass, struct nxcc_problem error)
{
    append_diagnostic(pass, &pass->errors, error);
}

void pass_add_warning(struct flags_state *pass, struct nxcc_problem warning)
{
    append_diagnostic(pass, &pass->warnings, warning);
}

struct nx_string_list pass_slice_arguments(const struct flags_state *pass, int index, int end)
{
    struct nx_string_list arguments = {0};
    for (; index < end; index++)
        NX_PUSH(pass->arena, &arguments, pass->argv[index]);
    return arguments;
}
