/* Derives compile options from the variables that AWS's software reads. */
#include "base/shell.h"
#include "internal.h"

/* The flags in NEURON_CC_FLAGS that libneuronxla consumes, and does not pass to the compiler. */
static const struct wrapper_flag {
    const char *name;
    bool has_value, is_cache_directory;
} wrapper_flags[] = {
    {"--cache_dir", true, true},  {"--compile_workdir", true, false},
    {"--dump", true, false},      {"--log_level", true, false},
    {"--no_cache", false, false}, {"--retry_failed_compilation", false, false},
};

static const struct wrapper_flag *find_wrapper_flag(const char *argument)
{
    for (size_t i = 0; i < NX_COUNT(wrapper_flags); i++)
        if (nx_starts_with(argument, wrapper_flags[i].name) &&
            strcspn(argument, "=") == strlen(wrapper_flags[i].name))
            return &wrapper_flags[i];
    return nullptr;
}

bool emulator_read_environment_flags(struct nx_arena *arena,
                                     struct emulator_environment_flags *flags,
                                     struct nx_error *error)
{
    *flags = (struct emulator_environment_flags){};
    const char *text = get_variable(COMPILER_FLAGS_VARIABLE);
    struct nx_string_list arguments = {}, discarded = {};
    if (text && !nx_split_shell_arguments(arena, text, &arguments))
        return nx_fail(error, COMPILER_FLAGS_VARIABLE " has an unterminated quote: %s",
                       nx_make_printable(arena, text));
    for (size_t i = 0; i < arguments.count; i++) {
        const struct wrapper_flag *flag = find_wrapper_flag(arguments.items[i]);
        struct nx_string_list *destination = !flag                      ? &flags->compiler
                                             : flag->is_cache_directory ? &discarded
                                                                        : &flags->wrapper;
        NX_PUSH(arena, destination, arguments.items[i]);
        if (flag && flag->has_value && !strchr(arguments.items[i], '=') && i + 1 < arguments.count)
            NX_PUSH(arena, destination, arguments.items[++i]);
    }
    flags->has_cache_directory = discarded.count > 0;
    return true;
}

static void release_options(void *options)
{
    engine_options_free(options);
}

struct engine_options *emulator_create_options(struct nx_arena *arena, const char *default_target,
                                               struct nx_string_list flags, struct nx_error *error)
{
    struct emulator_environment_flags environment;
    if (!emulator_read_environment_flags(arena, &environment, error))
        return nullptr;
    const char *target = get_variable("NEURON_PLATFORM_TARGET_OVERRIDE");
    const char *instance_type = get_variable("NEURON_RT_FAKE_INSTANCE_TYPE");
    const char *lnc = get_variable("NEURON_LOGICAL_NC_CONFIG");
    if (!target)
        target = instance_type ? nx_strndup(arena, instance_type, strcspn(instance_type, "."))
                               : default_target;

    /* The last use of a flag applies. */
    struct nx_string_list arguments = {};
    if (target)
        NX_PUSH(arena, &arguments, nx_format(arena, "--target=%s", target));
    if (lnc)
        NX_PUSH(arena, &arguments, nx_format(arena, "--logical-nc-config=%s", lnc));
    for (size_t i = 0; i < environment.compiler.count; i++)
        NX_PUSH(arena, &arguments, environment.compiler.items[i]);
    for (size_t i = 0; i < flags.count; i++)
        NX_PUSH(arena, &arguments, flags.items[i]);
    NX_PUSH(arena, &arguments, "--backend=host");

    struct engine_options *options = engine_options_new(arguments, error);
    if (options)
        nx_arena_own(arena, release_options, options);
    else if (environment.compiler.count > 0)
        nx_add_error_context(
            error, "with " COMPILER_FLAGS_VARIABLE " %.300s",
            nx_make_printable(arena, nx_format_shell_command(arena, environment.compiler)));
    return options;
}
