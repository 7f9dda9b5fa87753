#include "options.h"

#include <locale.h>

struct options_creation {
    struct nx_string_list flags;
    struct engine_options *options;
};

static void restore_locale(void *previous_locale)
{
    freelocale(uselocale(previous_locale));
}

void engine_use_c_locale(struct nx_arena *arena)
{
    /* glibc returns a static object for this locale, so the call cannot fail. */
    nx_arena_own(arena, restore_locale, uselocale(newlocale(LC_ALL_MASK, "C", nullptr)));
}

static bool report_first_error(const struct compile_options *request, struct nx_error *error)
{
    const struct compile_message *message = request->messages.items;
    while (message->severity != COMPILE_MESSAGE_ERROR)
        message++;
    nx_fail(error, "%s", message->text);
    error->code = message->code;
    return nx_set_hint(error, "%s", message->hint ? message->hint : "");
}

[[nodiscard]] static bool create_options(struct nx_arena *arena, void *context,
                                         struct nx_error *error)
{
    struct options_creation *creation = context;
    struct nx_arena *scratch = nx_arena_new(arena);
    engine_use_c_locale(scratch);
    struct nx_string_list flags = nx_split_string(arena, "--backend host", " ");
    for (size_t i = 0; i < creation->flags.count; i++)
        NX_PUSH(arena, &flags, nx_strdup(arena, creation->flags.items[i]));
    struct compile_options *request = compile_options_parse_arguments(arena, flags);
    if (!compile_options_resolve(request, (struct compile_options_context){
                                              .purpose = OPTIONS_FOR_COMPILE_WITHOUT_MODEL}))
        return report_first_error(request, error);
    if (!engine_check_skipped_passes(request, error))
        return false;
    /* The caller may change its working directory before it compiles. */
    for (size_t i = 0; i < request->flags.kernel.count; i++)
        request->flags.kernel.items[i] = compile_options_make_path_absolute(
            arena, &(struct compile_flag_use){.name = "kernel"}, request->flags.kernel.items[i]);
    creation->options = NX_NEW(arena, struct engine_options, 1);
    *creation->options =
        (struct engine_options){arena, 1, request, engine_format_settings(request)};
    nx_arena_free(scratch);
    return true;
}

struct engine_options *engine_options_new(struct nx_string_list flags, struct nx_error *error)
{
    struct options_creation creation = {.flags = flags};
    return nx_guard_and_retain(create_options, &creation, error) ? creation.options : nullptr;
}

void engine_options_free(struct engine_options *options)
{
    if (options && --options->reference_count == 0)
        nx_arena_free(options->arena);
}

static void release_options(void *options)
{
    engine_options_free(options);
}

void engine_retain_options(struct nx_arena *arena, struct engine_options *options)
{
    options->reference_count++;
    nx_arena_own(arena, release_options, options);
}

const struct compile_options *engine_get_compile_options(const struct engine_options *options)
{
    return options->request;
}
