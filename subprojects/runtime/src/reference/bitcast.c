/* bitcast-convert. If the widths differ, the narrow elements are the parts of a wide element, least
 * significant first. */
#include "reference/copy.h"
#include "reference/reference.h"
#include "tensor/element.h"

struct bitcast {
    enum nx_type from, to;
    size_t bits;
};

static void run_byte_copy(const void *state, const struct rt_call *call)
{
    const struct bitcast *bitcast = state;
    rt_copy_bytes(call->threads, call->results[0], call->operands[0], bitcast->bits / 8);
}

/* Returns the unit in which `type` is read and written: u8 for every type of 8 bits or more. */
static enum nx_type get_unit_type(enum nx_type type)
{
    return nx_types[type].bits >= 8 ? NX_U8 : type == NX_F4E2M1FN ? NX_U4 : type;
}

static void run_bit_repack(const void *state, const struct rt_call *call)
{
    const struct bitcast *bitcast = state;
    unsigned from_bits = nx_types[bitcast->from].bits;
    unsigned to_bits = nx_types[bitcast->to].bits;
    const uint8_t *from = call->operands[0];
    unsigned pending = 0;
    unsigned pending_bits = 0;
    for (size_t i = 0; i < bitcast->bits / to_bits; i++) {
        for (; pending_bits < to_bits; pending_bits += from_bits)
            pending |= (*from++ & ((1U << from_bits) - 1)) << pending_bits;
        nx_set_integer(bitcast->to, call->results[0], i, pending & ((1U << to_bits) - 1));
        pending >>= to_bits;
        pending_bits -= to_bits;
    }
}

bool rt_prepare_bitcast_convert(struct rt_setup *setup, const struct hlo_instruction *instruction,
                                struct rt_kernel *kernel)
{
    enum nx_type from = instruction->operands[0]->shape->type;
    enum nx_type to = instruction->shape->type;
    if (nx_types[from].bits == nx_types[to].bits)
        return rt_prepare_elementwise(setup, instruction, kernel);
    struct bitcast *state = NX_NEW(setup->arena, struct bitcast, 1);
    *state = (struct bitcast){get_unit_type(from), get_unit_type(to),
                              hlo_count_elements(instruction->shape) * nx_types[to].bits};
    return rt_install_kernel(kernel, state->from == state->to ? run_byte_copy : run_bit_repack,
                             state);
}
