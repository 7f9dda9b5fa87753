/* Resolves the model and the flags of `compile`, before any attempt. */
#include "test_case.h"

#include "base/process.h"
#include "base/quantity.h"

#include <string.h>
#include <unistd.h>

bool is_overridden_flag(const struct compile_flag_use *use)
{
    return (use->traits & (COMPILE_FLAG_RUN_CONTROL | COMPILE_FLAG_WRITES_FILE)) != 0;
}

static bool is_named(const struct compile_flag_use *use, const char *name)
{
    return use->name && strcmp(use->name, name) == 0;
}

static bool has_flag(const struct compile_options *request, const char *name)
{
    for (size_t i = 0; i < request->uses.count; i++)
        if (is_named(&request->uses.items[i], name))
            return true;
    return false;
}

/* Each attempt runs in its own directory, so input paths must be absolute. */
static struct nx_string_list make_paths_absolute(struct command *command,
                                                 const struct compile_flag_use *use)
{
    for (size_t i = 0; (use->traits & COMPILE_FLAG_READS_FILE) && i < use->values.count; i++) {
        const char *path = compile_options_find_path(use, use->values.items[i]);
        if (access(path, F_OK) == 0)
            command_declare_input(command, path);
    }
    return compile_options_resolve_input_paths(command->arena, use);
}

[[nodiscard]] static bool collect_flags(struct command *command,
                                        const struct compile_options *request,
                                        struct test_case *test_case, struct nx_error *error)
{
    struct nx_arena *arena = command->arena;
    bool after_unknown = false;
    if (!has_flag(request, "framework"))
        NX_PUSH(arena, &test_case->flags,
                (struct flag){.arguments = nx_split_string(arena, "--framework XLA", " ")});
    for (size_t i = 0; i < request->uses.count; i++) {
        const struct compile_flag_use *use = &request->uses.items[i];
        if (use->positional && (!after_unknown || test_case->flags.count == 0))
            return command_fail_usage(command, error,
                                      "only flags may follow --, but '%s' is not a flag; the model "
                                      "goes before it",
                                      nx_make_printable(arena, use->arguments.items[0]));
        /* The value of a flag that is unknown to nxcc. */
        if (use->positional) {
            NX_PUSH(arena, &test_case->flags.items[test_case->flags.count - 1].arguments,
                    use->arguments.items[0]);
            continue;
        }
        after_unknown = !use->name;
        bool is_nxcc_only = use->traits & COMPILE_FLAG_NXCC_ONLY;
        bool is_fixed =
            is_nxcc_only || (use->traits & (COMPILE_FLAG_NOT_IN_CACHE_KEY | COMPILE_FLAG_REQUIRED));
        if (!is_overridden_flag(use))
            NX_PUSH(arena, &test_case->flags,
                    (struct flag){make_paths_absolute(command, use), is_nxcc_only, !is_fixed,
                                  (use->traits & COMPILE_FLAG_RESOURCE_LIMIT) != 0});
    }
    return true;
}

[[nodiscard]] static bool resolve_compile_flags(struct command *command,
                                                struct nx_string_list arguments,
                                                struct test_case *test_case, struct nx_error *error)
{
    struct nxcc_host *host = command->host;
    struct compile_options *request = compile_options_parse_arguments(command->arena, arguments);
    if (compile_options_may_use_vendor(request) &&
        !host->find_vendor_compiler(host, request->flags.vendor_cc)) {
        nx_fail(error, "shrink needs AWS's compiler, but %s",
                request->flags.vendor_cc
                    ? nx_format(command->arena, "%s cannot be run",
                                nx_make_printable(command->arena, request->flags.vendor_cc))
                    : "there is no neuronx-cc on PATH");
        if (test_case->is_mismatch)
            return nx_set_hint(error, "name it with `-- --vendor-cc PATH`");
        return nx_set_hint(error, "name it with `-- --vendor-cc PATH`; or detect the failure with "
                                  "--test COMMAND, or with `-- --backend host`");
    }
    if (!command_resolve_compile_options(
            command, request,
            (struct compile_options_context){.purpose = OPTIONS_FOR_COMPILE_WITHOUT_MODEL}))
        return false;
    test_case->has_time_limit = has_flag(request, "timeout");
    if (request->vendor)
        test_case->vendor = make_absolute_path(command->arena, request->vendor);
    return collect_flags(command, request, test_case, error);
}

[[nodiscard]] static bool resolve_test_flags(struct command *command,
                                             struct nx_string_list arguments,
                                             struct test_case *test_case, struct nx_error *error)
{
    if (!test_case->test[strspn(test_case->test, " \t\n")])
        return command_fail_usage(command, error, "--test is empty; expected a shell command");
    const struct compile_options *request =
        compile_options_parse_arguments(command->arena, arguments);
    test_case->has_time_limit = has_flag(request, "timeout");
    for (size_t i = 0; i < request->uses.count; i++) {
        const struct compile_flag_use *use = &request->uses.items[i];
        const char *value = use->values.count ? use->values.items[0] : "";
        if ((is_named(use, "timeout") && nx_parse_duration(value, &test_case->time_limit)) ||
            (is_named(use, "memory-limit") && nx_parse_size(value, &test_case->memory_limit)))
            continue;
        command_fail_usage(command, error,
                           "with --test, only --timeout TIME and --memory-limit SIZE may follow "
                           "--, but found '%s'",
                           nx_make_printable(command->arena,
                                             nx_join_strings(command->arena, use->arguments, " ")));
        return nx_set_hint(error, "put the flags of compile inside the command of --test");
    }
    return true;
}

bool test_case_resolve(struct command *command, struct test_case *test_case, struct nx_error *error)
{
    struct nx_string_list models, user_arguments, arguments = {0};
    command_split_positionals(command, &models, &user_arguments);
    bool is_mismatch = command_get_value(command, "mismatch")->integer;
    if (models.count == 0 || (models.count > 1 && !is_mismatch)) {
        command_fail_usage(command, error, "expected one model or reproducer, but was given %zu",
                           models.count);
        return nx_set_hint(error, "the flags of compile go after --");
    }
    *test_case =
        (struct test_case){.model = models.items[0],
                           .is_mismatch = is_mismatch,
                           .input_files = {models.items + 1, models.count - 1, models.count - 1},
                           .test = command_get_value(command, "test")->text};
    const char *directory = reproducer_find_directory(command->arena, test_case->model);
    const char *model = test_case->model;
    if (directory && !reproducer_read(command, directory, &model, &arguments, error))
        return false;
    test_case->model = model;
    if (test_case->test)
        return resolve_test_flags(command, user_arguments, test_case, error);
    /* This overrides NXCC_BACKEND: the host's own NEFF can have no mismatch. */
    if (is_mismatch)
        NX_PUSH(command->arena, &arguments, "--backend=vendor");
    /* The right-most use of a flag takes precedence, so the user's arguments override the
     * reproducer's. */
    for (size_t i = 0; i < user_arguments.count; i++)
        NX_PUSH(command->arena, &arguments, user_arguments.items[i]);
    return resolve_compile_flags(command, arguments, test_case, error);
}
