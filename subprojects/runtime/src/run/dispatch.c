/* Selects the kernel of an instruction. */
#include "run/program.h"

#include "fast/fast.h"
#include "hlo/callback.h"

static void run_as_routine(const void *routine, const struct rt_call *call)
{
    rt_routine_run(routine, call);
}

/* Any fusion can run one instruction at a time. */
[[nodiscard]] static bool prepare_reference_fusion(struct rt_setup *setup,
                                                   const struct hlo_instruction *fusion,
                                                   struct rt_kernel *kernel)
{
    const struct rt_routine *routine = rt_routine_prepare(setup, fusion->callees[0]);
    if (routine)
        *kernel =
            (struct rt_kernel){run_as_routine, routine, rt_routine_get_scratch_bytes(routine)};
    return routine != nullptr;
}

[[nodiscard]] static bool prepare_fast_kernel(struct rt_setup *setup,
                                              const struct hlo_instruction *instruction,
                                              struct rt_kernel *kernel)
{
    if (setup->program->options.reference || rt_may_call_back(setup, instruction))
        return false;
    switch (instruction->opcode) {
    case HLO_DOT:
        return rt_prepare_fast_dot(setup, instruction, kernel);
    case HLO_CONVOLUTION:
        return rt_prepare_fast_convolution(setup, instruction, kernel);
    case HLO_FFT:
        return rt_prepare_fast_fft(setup, instruction, kernel);
    case HLO_WHILE:
        return rt_prepare_scalar_loop(setup, instruction, kernel);
    case HLO_FUSION:
        return rt_prepare_fast_dot(setup, instruction, kernel) ||
               rt_prepare_fast_attention(setup, instruction, kernel) ||
               rt_prepare_fast_loop(setup, instruction, kernel);
    default:
        return false;
    }
}

/* Fusions that share a body, as the layers of a deep model do, share a kernel. */
[[nodiscard]] static bool prepare_fusion(struct rt_setup *setup,
                                         const struct hlo_instruction *fusion,
                                         struct rt_kernel *kernel)
{
    void **cached = nx_map_get_slot(setup->program->fusions, fusion->callees, sizeof(void *));
    if (!*cached) {
        if (!prepare_fast_kernel(setup, fusion, kernel) &&
            !prepare_reference_fusion(setup, fusion, kernel))
            return false;
        *cached = nx_copy_array(setup->arena, kernel, 1, sizeof *kernel);
    }
    *kernel = *(const struct rt_kernel *)*cached;
    return true;
}

bool rt_prepare_step(struct rt_setup *setup, const struct hlo_instruction *instruction,
                     struct rt_kernel *kernel)
{
    if (hlo_is_callback(instruction))
        return rt_prepare_callback(setup, instruction, kernel);
    if (hlo_get_category(instruction) != HLO_CATEGORY_CONTROL_FLOW &&
        rt_may_call_back(setup, instruction))
        return nx_fail(setup->error,
                       "cannot execute %s: the function that it applies has a host callback",
                       hlo_describe_instruction(setup->arena, instruction));
    if (rt_is_control_flow(instruction))
        return prepare_fast_kernel(setup, instruction, kernel) ||
               rt_prepare_control_flow(setup, instruction, kernel);
    if (instruction->opcode == HLO_FUSION)
        return prepare_fusion(setup, instruction, kernel);
    if (prepare_fast_kernel(setup, instruction, kernel))
        return true;

    rt_prepare *prepare = rt_find_reference_kernel(instruction->opcode);
    if (!prepare) {
        nx_fail(setup->error, "the host back end has no kernel for the opcode %s",
                hlo_opcodes[instruction->opcode].name);
        nx_set_hint(setup->error, "express it with other operations, or use --backend vendor");
    } else if (prepare(setup, instruction, kernel)) {
        return true;
    }
    return nx_add_error_context(setup->error, "cannot execute %s",
                                hlo_describe_instruction(setup->arena, instruction));
}
