/* Interpreter for register programs. It uses threaded dispatch, so that the CPU predicts the
 * indirect jump of each operation separately. */
#include "scalar/code.h"

#include "reference/index.h"

static void *get_address(union rt_register base, int64_t offset)
{
    return (void *)(uintptr_t)(base.u64 + (u64)offset);
}

static void call_kernel(const struct rt_scalar_program *program, const struct rt_kernel_call *step,
                        const struct rt_call *call)
{
    const union rt_register *registers = call->scratch;
    void **pointers = rt_get_scratch(call, program->pointers_offset);
    for (size_t i = 0; i < step->address_count; i++)
        pointers[i] = get_address(registers[step->addresses[i].base], step->addresses[i].offset);
    struct rt_call inner = *call;
    inner.operands = (const void *const *)pointers;
    inner.results = pointers + step->operand_count;
    inner.scratch = rt_get_scratch(call, program->kernel_scratch_offset);
    step->kernel.run(step->kernel.state, &inner);
}

static void run_reference(const struct rt_operation *op, union rt_register *r)
{
    const struct rt_elementwise *reference = op->data;
    reference->run(reference, 1, &r[op->d], (const void *[]){&r[op->a], &r[op->b], &r[op->c]});
}

static u64 apply_index(const struct rt_operation *op, const union rt_register *r, int64_t index)
{
    return r[op->a].u64 + (u64)rt_get_clamped_offset((struct rt_start_range){op->x, op->y}, index);
}

static inline s32 wrap_index(const struct rt_operation *op, const union rt_register *r)
{
    return (s32)(r[op->b].u32 + (r[op->b].s32 < 0 ? r[op->c].u32 : 0));
}

static inline void *get_indexed_address(const struct rt_operation *op, const union rt_register *r)
{
    return get_address((union rt_register){apply_index(op, r, wrap_index(op, r))}, op->offset);
}

/* clang-format off */
#define DISPATCH(distance) op += (distance); goto *labels[op->code]
#define EXPRESSION(name, In, Out, expression) \
    name##_##In: { \
        [[maybe_unused]] In a = r[op->a].In, b = r[op->b].In, c = r[op->c].In; \
        r[op->d].Out = (Out)(expression); \
        DISPATCH(1); \
    }
#define ACCESS(bytes, T, field) \
    LOAD_##bytes: { \
        T value; \
        memcpy(&value, get_address(r[op->a], op->x), bytes); \
        r[op->d].field = value; \
        DISPATCH(1); \
    } \
    STORE_##bytes: \
        memcpy(get_address(r[op->a], op->x), &r[op->e], bytes); \
        DISPATCH(1);
/* A branch, not a conditional move: otherwise the dispatch jump would depend on the comparison. */
#define JUMP_IF(condition) \
    if (condition) { \
        if (atomic_load_explicit(cancel_flag, memory_order_relaxed)) \
            return; \
        DISPATCH(op->y); \
    } \
    DISPATCH(1)

static void interpret_program(const struct rt_scalar_program *program, const struct rt_call *call)
{
#define EXPRESSION_LABEL(name, T, ...) [RT_OP_##name##_##T] = &&name##_##T,
#define ACTION_LABEL(name) [RT_OP_##name] = &&name,
    static const void *const labels[] = {RT_EXPRESSIONS(EXPRESSION_LABEL) RT_ACTIONS(ACTION_LABEL)};
    union rt_register *r = call->scratch;
    const struct rt_operation *op = program->operations.items;
    static const atomic_bool never_cancelled;
    const atomic_bool *cancel_flag = call->cancel_flag ? call->cancel_flag : &never_cancelled;
    DISPATCH(0);

    RT_EXPRESSIONS(EXPRESSION)
    ACCESS(1, u8, u32) ACCESS(2, u16, u32) ACCESS(4, u32, u32) ACCESS(8, u64, u64)
SELECT_u64:
    r[op->d].u64 = r[op->b].u64 ^ ((r[op->a].u64 ^ r[op->b].u64) & -(u64)r[op->c].u32);
    DISPATCH(1);
REFERENCE:
    run_reference(op, r);
    DISPATCH(1);
ADDRESS:
    r[op->d].u64 = r[op->a].u64 + (u64)op->x;
    DISPATCH(1);
INDEX_s32:
    r[op->d].u64 = apply_index(op, r, wrap_index(op, r));
    DISPATCH(1);
INDEXED_LOAD_4:
    memcpy(&r[op->d], get_indexed_address(op, r), sizeof(u32));
    DISPATCH(1);
INDEXED_STORE_4:
    memcpy(get_indexed_address(op, r), &r[op->e], sizeof(u32));
    DISPATCH(1);
INDEX:
    r[op->d].u64 = apply_index(op, r, rt_read_index(op->type, &r[op->b], 0));
    DISPATCH(1);
COPY:
    if (r[op->a].u64 != r[op->b].u64)
        memcpy(get_address(r[op->a], 0), get_address(r[op->b], 0), (size_t)op->x);
    DISPATCH(1);
CALL:
    call_kernel(program, op->data, call);
    DISPATCH(1);
JUMP_IF_EQUAL:
    JUMP_IF(r[op->a].u32 == op->x);
JUMP_UNLESS_EQUAL:
    JUMP_IF(r[op->a].u32 != op->x);
JUMP_IF_LESS:
    JUMP_IF(r[op->a].s32 < r[op->b].s32);
JUMP_IF_OUTSIDE:
    JUMP_IF((u64)rt_read_index(op->type, &r[op->b], 0) > (u64)op->x);
JUMP_IF_OUTSIDE_s32:
    JUMP_IF((u64)wrap_index(op, r) > (u64)op->x);
STOP:;
}
/* clang-format on */

void rt_run_scalar_program(const void *opaque, const struct rt_call *call)
{
    const struct rt_scalar_program *program = opaque;
    union rt_register *registers = call->scratch, *port = registers + RT_FIRST_PORT;
    memcpy(registers, program->registers.items, program->registers.count * sizeof *registers);
    registers[RT_SPILLS].u64 = (uintptr_t)rt_get_scratch(call, program->spills_offset);
    for (size_t i = 0; i < program->operand_count; i++)
        port++->u64 = (uintptr_t)call->operands[i];
    for (size_t i = 0; i < program->result_count; i++)
        port++->u64 = (uintptr_t)call->results[i];
    interpret_program(program, call);
}
