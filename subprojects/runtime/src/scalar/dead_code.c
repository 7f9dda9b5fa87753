/* Dead code elimination. Removes operations that were fused into a later one, and those that
 * compute unused elements of a small value. */
#include "scalar/compiler.h"

static void count_reads(const struct rt_operation *op, size_t *reads, int delta)
{
    const uint32_t read[] = {op->a, op->b, op->c, op->e};
    for (size_t i = 0; i < NX_COUNT(read); i++)
        reads[read[i]] += (size_t)delta;
    const struct rt_kernel_call *call = op->code == RT_OP_CALL ? op->data : nullptr;
    for (size_t i = 0; call && i < call->address_count; i++)
        reads[call->addresses[i].base] += (size_t)delta;
}

static bool is_jump(const struct rt_operation *op)
{
    return op->code >= RT_OP_JUMP_IF_EQUAL && op->code < RT_OP_STOP;
}

void rt_eliminate_dead_code(struct rt_compiler *c)
{
    struct rt_operation *operations = c->program.operations.items;
    size_t count = c->program.operations.count, live_count = 0;
    size_t *reads = NX_NEW(c->arena, size_t, c->program.registers.count);
    int64_t *new_indices = NX_NEW(c->arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        count_reads(&operations[i], reads, 1);
    for (size_t i = count; i-- > 0;) {
        if (operations[i].d != RT_ZERO && reads[operations[i].d] == 0) {
            count_reads(&operations[i], reads, -1);
            operations[i].code = RT_NO_CODE;
        }
    }
    for (size_t i = 0; i < count; i++) {
        new_indices[i] = (int64_t)live_count;
        live_count += operations[i].code != RT_NO_CODE;
    }
    for (size_t i = 0; i < count; i++) {
        if (is_jump(&operations[i]))
            operations[i].y = new_indices[(int64_t)i + operations[i].y] - new_indices[i];
        if (operations[i].code != RT_NO_CODE)
            operations[new_indices[i]] = operations[i];
    }
    c->program.operations.count = live_count;
}
