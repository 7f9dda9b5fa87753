/* Lowering: runs and logs the passes that the options select. */
#include "compiler/compiler.h"
#include "hlo/verify.h"
#include "stage.h"

struct lowering {
    struct hlo_module *module;
    const struct compiler_options *options;
    bool failed_in_hook;
};

bool compiler_verify(const struct hlo_module *module, const char *after,
                     const struct compiler_options *options, struct nx_error *error)
{
    if (hlo_verify_module(module, options->passes.activity, error))
        return true;
    error->internal = true;
    return nx_add_error_context(error, "the module is invalid after %s", after);
}

bool compiler_begin_pass(struct nx_arena *arena, const struct compiler_options *options,
                         const char *name, size_t done, size_t total)
{
    bool skipped = nx_string_list_contains(options->skipped_passes, name);
    nx_report_log_line(options->passes.activity,
                       nx_format(arena, "%s pass %s", skipped ? "Skipping" : "Running", name));
    nx_report_step(options->passes.activity, name, done, total);
    return !skipped;
}

/* An unknown pass name may be a pass of AWS's compiler, so it is only a warning. */
static void warn_of_unknown_passes(struct nx_arena *arena, const struct compiler_options *options)
{
    struct nx_string_list known = {0};
    for (size_t i = 0; i < opt_pass_count; i++)
        NX_PUSH(arena, &known, opt_passes[i].name);
    NX_PUSH(arena, &known, COMPILER_SCHEDULE_PASS);
    for (size_t i = 0; i < options->skipped_passes.count; i++) {
        const char *name = options->skipped_passes.items[i];
        if (nx_string_list_contains(known, name))
            continue;
        const char *nearest = nx_find_closest_match(name, known.items, known.count);
        nx_report_warning(options->passes.activity, nullptr,
                          nx_format(arena,
                                    "--skip-pass names %s, which the host back end does not have",
                                    nx_make_printable(arena, name)),
                          nearest ? nx_format(arena, "did you mean %s?", nearest) : nullptr);
    }
}

static bool handle_pass_start(void *context, const struct opt_pass *pass)
{
    struct lowering *lowering = context;
    return compiler_begin_pass(lowering->module->arena, lowering->options, pass->name,
                               (size_t)(pass - opt_passes), opt_pass_count);
}

[[nodiscard]] static bool handle_pass_end(void *context, const struct opt_pass *pass,
                                          struct nx_error *error)
{
    struct lowering *lowering = context;
    const struct compiler_options *options = lowering->options;
    lowering->failed_in_hook =
        !options->after_pass(options->context, (size_t)(pass - opt_passes), pass->name, error) ||
        !compiler_verify(lowering->module, pass->name, options, error);
    return !lowering->failed_in_hook;
}

bool compiler_lower(struct hlo_module *module, const struct compiler_options *options,
                    struct nx_error *error)
{
    warn_of_unknown_passes(module->arena, options);
    struct lowering lowering = {.module = module, .options = options};
    struct opt_hooks hooks = {handle_pass_start, options->after_pass ? handle_pass_end : nullptr,
                              &lowering};
    if (!opt_run_passes(module, &options->passes, OPT_ALL_PASSES, &hooks, error) ||
        !rt_check_module(module, error))
        return lowering.failed_in_hook
                   ? false
                   : import_add_error_context(module->arena, options->model, error);
    /* Reading a saved module does this too, and a resumed compile must give the same bytes. */
    hlo_propagate_source_locations(module);
    return true;
}
