/* Planning: schedules a lowered module's instructions, and assigns their buffers. */
#include "compiler/compiler.h"
#include "stage.h"

bool compiler_plan(struct hlo_module *module, const struct compiler_options *options,
                   size_t *arena_bytes, struct nx_error *error)
{
    const struct nx_activity *activity = options->passes.activity;
    if (!options->trusts_passes) {
        nx_report_step(activity, "verify", 0, 3);
        if (!compiler_verify(module, "lowering", options, error))
            return false;
    }
    if (!options->keeps_order &&
        compiler_begin_pass(module->arena, options, COMPILER_SCHEDULE_PASS, 1, 3))
        compiler_schedule(module);
    nx_report_step(activity, "assign-buffers", 2, 3);
    return rt_assign_buffers(module, options->allocator, arena_bytes, error);
}

bool compiler_try_loading(const struct hlo_module *module, const struct compiler_options *options,
                          size_t *working_bytes, struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    struct rt_options loading = {.reference = options->passes.level == 0,
                                 .threads = options->threads};
    const struct rt_program *program = rt_load_program(scratch, module, &loading, error);
    if (program)
        *working_bytes = rt_get_workspace_bytes(program);
    nx_arena_free(scratch);
    return program != nullptr;
}
