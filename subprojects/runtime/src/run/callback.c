/* The kernel of a host callback (hlo/callback.h). */
#include "hlo/callback.h"

#include "run/program.h"

static void run_callback(const void *instruction, const struct rt_call *call)
{
    const struct rt_callback_handler *handler = call->callback_handler;
    handler->call(handler->context, instruction, call->operands, call->results);
}

bool rt_prepare_callback(struct rt_setup *setup, const struct hlo_instruction *instruction,
                         struct rt_kernel *kernel)
{
    if (!setup->program->has_callbacks)
        return nx_fail(setup->error, "a host callback cannot be evaluated during a compile");
    *kernel = (struct rt_kernel){run_callback, instruction, 0};
    return true;
}

bool rt_may_call_back(const struct rt_setup *setup, const struct hlo_instruction *instruction)
{
    return setup->program->has_callbacks &&
           (hlo_is_callback(instruction) || hlo_contains_callback(setup->arena, instruction));
}
