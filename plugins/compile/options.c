/* The request, as the compiler library's options. */
#include "compilation.h"

[[nodiscard]] static bool save_pass_result(void *context, size_t index, const char *name,
                                           struct nx_error *error)
{
    struct compilation *c = context;
    return save_module_text(c, nx_format(c->arena, "Frontend.%02zu.%s", index, name), error);
}

struct compiler_options get_compiler_options(struct compilation *c)
{
    struct compiler_options options = engine_get_compiler_options(c->request, &c->activity);
    options.after_pass = compile_options_is_debug_mode(c->request) ? save_pass_result : nullptr;
    options.context = c;
    return options;
}
