/* --dry-run: prints the resolved request as text or JSON. */
#include "paths.h"
#include "support/print.h"

#include <stdio.h>
#include <string.h>

constexpr int DRY_RUN_FORMAT = 1;

static struct nx_string_list list_job_names(const struct compile_options *request)
{
    struct nx_string_list names = {0};
    for (size_t i = 0; i < request->jobs.count; i++)
        NX_PUSH(request->arena, &names, jobs[request->jobs.items[i]].name);
    NX_PUSH(request->arena, &names, nullptr);
    return names;
}

/* Returns the other targets for which AWS's compiler generates the same code. */
static struct nx_string_list list_equivalent_targets(const struct compile_options *request)
{
    struct nx_string_list names = {0};
    const struct target *target = &request->target.target;
    for (const char *const *name = target->name ? target_get_family_names(target) : nullptr;
         name && *name; name++)
        if (strcmp(*name, target->name) != 0)
            NX_PUSH(request->arena, &names, *name);
    return names;
}

static void print_json(const struct compile_options *request)
{
    struct nx_arena *arena = request->arena;
    struct nx_string_list names = list_job_names(request);
    json_t *document = json_pack("{si ss so sO so}", "version", DRY_RUN_FORMAT, "backend",
                                 request->vendor ? "vendor" : "host", "model",
                                 nx_string_to_json(arena, request->model), "settings",
                                 compile_options_to_json(request), "jobs",
                                 nx_strings_to_json(arena, names.items, names.count - 1));
    nx_json_own(arena, document);
    struct nx_string_list equivalent = list_equivalent_targets(request);
    json_object_set_new(document, "alike_targets",
                        nx_strings_to_json(arena, equivalent.items, equivalent.count));
    if (request->vendor) {
        struct nx_string_list argv = compile_options_build_vendor_argv(request);
        json_object_set_new(document, "command", nx_strings_to_json(arena, argv.items, argv.count));
    }
    struct nx_bytes text = nx_json_format_document(arena, document);
    fwrite(text.data, 1, text.size, stdout);
}

static void print_settings(struct nx_arena *arena, json_t *settings, bool defaults)
{
    const char *name;
    json_t *entry;
    json_object_foreach(settings, name, entry)
    {
        const char *origin = json_string_value(json_object_get(entry, "origin"));
        const char *reason = json_string_value(json_object_get(entry, "reason"));
        const json_t *value = json_object_get(entry, "value");
        if (json_is_null(value) || defaults != (strcmp(origin, "default") == 0))
            continue;
        const char *text =
            json_is_string(value) ? json_string_value(value) : nx_json_format_line(arena, value);
        printf("  %-44s %-16s %s%s%s\n", name, nx_make_printable(arena, text), origin,
               reason ? ": " : "", reason ? reason : "");
    }
}

/* Non-default settings are printed last, so that they stay on the screen. */
static void print_text(const struct compile_options *request)
{
    struct nx_arena *arena = request->arena;
    json_t *settings = compile_options_to_json(request);
    puts("Settings left at their defaults:");
    print_settings(arena, settings, true);
    puts("\nSettings given or derived:");
    print_settings(arena, settings, false);
    printf("\nModel: %s\n",
           request->model ? nx_make_printable(arena, request->model) : "none named");
    struct nx_string_list equivalent = list_equivalent_targets(request);
    if (equivalent.count > 0)
        printf("Target: %s and %s compile alike, as they have the same core\n",
               nx_join_strings(arena, equivalent, ", "), request->target.target.name);
    printf("Back end: %s\n", request->vendor ? "vendor" : "host");
    if (request->vendor)
        printf("Command: %s\n",
               nx_make_printable(
                   arena,
                   format_shell_command(arena, compile_options_build_vendor_argv(request).items)));
    printf("Jobs: %s\n", format_shell_command(arena, list_job_names(request).items));
}

bool print_dry_run(const struct compile_options *request, struct nx_error *error)
{
    if (request->flags.json)
        print_json(request);
    else
        print_text(request);
    return flush_standard_output(error);
}
