#include "callback.h"

#include "types.h"

#include <stdlib.h>

static pjrt_callback_handler *_Atomic python_handler;

void nxcc_pjrt_set_callback_handler(pjrt_callback_handler *handler)
{
    python_handler = handler;
}

struct invocation {
    const struct hlo_instruction *instruction;
    const void *const *operands;
    void *const *results;
};

[[nodiscard]] static bool call_python(struct nx_arena *arena, void *context, struct nx_error *error)
{
    const struct invocation *invocation = context;
    const struct hlo_instruction *instruction = invocation->instruction;
    const struct hlo_shape *const *result_shapes = hlo_get_leaf_shapes(arena, &instruction->shape);
    NX_LIST(struct pjrt_callback_array) arrays = {};
    for (size_t i = 0; i < instruction->operand_count; i++) {
        const struct hlo_shape *shape = instruction->operands[i]->shape;
        if (!hlo_is_array(shape))
            return nx_fail(error, "operand %zu of a host callback is not an array", i);
        NX_PUSH(arena, &arrays,
                (struct pjrt_callback_array){(void *)invocation->operands[i],
                                             hlo_get_shape_bytes(shape)});
    }
    for (size_t i = 0; i < instruction->shape->leaf_count; i++)
        NX_PUSH(arena, &arrays,
                (struct pjrt_callback_array){invocation->results[i],
                                             hlo_get_shape_bytes(result_shapes[i])});

    uint64_t id = strtoull(hlo_get_string(instruction, HLO_ATTR_BACKEND_CONFIG), nullptr, 10);
    char message[1200] = "no Python module has registered a handler";
    pjrt_callback_handler *handler = python_handler;
    if (!handler || !handler(id, arrays.items, arrays.count, message, sizeof message)) {
        nx_fail(error, "error calling callback %s: %s",
                hlo_describe_instruction(arena, instruction), message);
        return false;
    }
    for (size_t i = 0; i < instruction->shape->leaf_count; i++)
        pjrt_import_elements(result_shapes[i]->type, invocation->results[i],
                             hlo_count_elements(result_shapes[i]));
    return true;
}

static void handle_callback(void *context, const struct hlo_instruction *instruction,
                            const void *const *operands, void *const *results)
{
    struct pjrt_callback_state *state = context;
    if (!nx_run_guarded(call_python, &(struct invocation){instruction, operands, results},
                        &state->error))
        state->has_failed = true;
}

void pjrt_enable_callbacks(struct pjrt_callback_state *state,
                           struct engine_execute_options *options)
{
    state->handler = (struct rt_callback_handler){handle_callback, state};
    atomic_init(&state->has_failed, false);
    options->callback_handler = &state->handler;
    options->cancel_flag = &state->has_failed;
}
