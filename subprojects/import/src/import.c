/* Reads and verifies the model at a path. */
#include "import/import.h"
#include "hlo/verify.h"
#include "import/read.h"

#include <string.h>

bool import_add_error_context(struct nx_arena *arena, const char *path, struct nx_error *error)
{
    if (path && !error->internal)
        nx_add_error_context(error, "%s",
                             strcmp(path, "-") == 0 ? "standard input"
                                                    : nx_make_printable(arena, path));
    return false;
}

struct hlo_module *import_load_module(struct nx_arena *arena, const char *path,
                                      const struct nx_activity *activity, struct nx_error *error)
{
    /* The caller reports the third step, the target check. */
    nx_report_step(activity, "read", 0, 3);
    struct hlo_module *module = read_model_path(arena, path, error);
    if (!module)
        return nullptr;
    nx_report_step(activity, "verify", 1, 3);
    if (hlo_verify_module(module, activity, error))
        return module;
    import_add_error_context(arena, path, error);
    return nullptr;
}
