/* Register allocation, and emission of operations, loads and stores. */
#include "scalar/compiler.h"

size_t rt_count_elements(const struct hlo_shape *shape)
{
    return hlo_is_array(shape) ? hlo_count_elements(shape) : 0;
}

bool rt_is_small(const struct hlo_shape *shape)
{
    for (size_t i = 0; i < shape->element_count; i++)
        if (!rt_is_small(shape->elements[i]))
            return false;
    return rt_count_elements(shape) <= RT_MAX_SMALL_ELEMENTS &&
           rt_get_element_bytes(shape) <= sizeof(union rt_register);
}

uint32_t rt_allocate_register(struct rt_compiler *c)
{
    NX_PUSH(c->arena, &c->program.registers, (union rt_register){0});
    NX_PUSH(c->arena, &c->is_constant, false);
    NX_PUSH(c->arena, &c->producers, 0);
    return (uint32_t)c->program.registers.count - 1;
}

uint32_t rt_allocate_constant(struct rt_compiler *c, const void *element, size_t bytes)
{
    uint32_t number = rt_allocate_register(c);
    memcpy(&c->program.registers.items[number], element, bytes);
    c->is_constant.items[number] = true;
    return number;
}

size_t rt_emit_operation(struct rt_compiler *c, struct rt_operation operation)
{
    NX_PUSH(c->arena, &c->program.operations, operation);
    return c->program.operations.count - 1;
}

uint32_t rt_emit_value(struct rt_compiler *c, struct rt_operation operation)
{
    operation.d = rt_allocate_register(c);
    c->producers.items[operation.d] = rt_emit_operation(c, operation) + 1;
    return operation.d;
}

const struct rt_operation *rt_find_producer(const struct rt_compiler *c, uint32_t number,
                                            enum rt_code code)
{
    size_t position = c->producers.items[number];
    const struct rt_operation *producer =
        position ? &c->program.operations.items[position - 1] : nullptr;
    return producer && producer->code == code ? producer : nullptr;
}

void rt_patch_jump(struct rt_compiler *c, size_t jump)
{
    c->program.operations.items[jump].y = (int64_t)(c->program.operations.count - jump);
}

/* The move has the width of the value: a load wider than the preceding store would stall store
 * forwarding. */
void rt_emit_move(struct rt_compiler *c, uint32_t to, uint32_t from, size_t bytes)
{
    if (to != from)
        rt_emit_operation(
            c, (struct rt_operation){bytes > sizeof(u32) ? RT_OP_MOVE_u64 : RT_OP_MOVE_u32, .d = to,
                                     .a = from});
}

static bool is_source(struct rt_moves moves, uint32_t number)
{
    for (size_t i = 0; i < moves.count; i++)
        if (moves.items[i].from == number)
            return true;
    return false;
}

static bool is_target(struct rt_moves moves, uint32_t number)
{
    for (size_t i = 0; i < moves.count; i++)
        if (moves.items[i].to == number)
            return true;
    return false;
}

/* Returns true if `move` can be coalesced: exactly one operation writes its source, and no later
 * operation reads its destination. */
static bool can_coalesce(const struct rt_operation *op, size_t count, struct rt_move move)
{
    size_t writers = 0;
    for (const struct rt_operation *end = op + count; op < end; op++) {
        if (writers &&
            (op->a == move.to || op->b == move.to || op->c == move.to || op->e == move.to))
            return false;
        writers += op->d == move.from;
    }
    return writers == 1;
}

static void rename_register(struct rt_operation *operations, size_t count, struct rt_moves moves,
                            struct rt_move move)
{
    for (struct rt_operation *op = operations; op < operations + count; op++) {
        uint32_t *fields[] = {&op->d, &op->a, &op->b, &op->c, &op->e};
        for (size_t i = 0; i < NX_COUNT(fields); i++)
            *fields[i] = *fields[i] == move.from ? move.to : *fields[i];
    }
    for (size_t i = 0; i < moves.count; i++)
        if (moves.items[i].from == move.from)
            moves.items[i].from = move.to;
}

void rt_emit_moves(struct rt_compiler *c, struct rt_moves moves, size_t first_operation,
                   uint32_t first_register)
{
    constexpr int MAX_COALESCED_MOVES = 256;
    struct rt_operation *body = c->program.operations.items + first_operation;
    size_t count = c->program.operations.count - first_operation;
    for (size_t i = 0; i < NX_MIN(moves.count, MAX_COALESCED_MOVES); i++) {
        struct rt_move move = moves.items[i];
        if (move.from >= first_register && !is_source(moves, move.to) &&
            can_coalesce(body, count, move))
            rename_register(body, count, moves, move);
    }
    /* A source that another move overwrites is saved first. */
    for (size_t i = 0; i < moves.count; i++) {
        struct rt_move *move = &moves.items[i];
        if (move->from != move->to && move->from < first_register && is_target(moves, move->from)) {
            uint32_t saved = rt_allocate_register(c);
            rt_emit_move(c, saved, move->from, move->bytes);
            move->from = saved;
        }
    }
    for (size_t i = 0; i < moves.count; i++)
        rt_emit_move(c, moves.items[i].to, moves.items[i].from, moves.items[i].bytes);
}

/* Returns a load or store. A 4-byte access at an INDEX_s32 address is fused with the indexing. */
static struct rt_operation make_memory_access(const struct rt_compiler *c,
                                              struct rt_address address, int64_t index,
                                              size_t bytes, bool stores)
{
    const struct rt_operation *indexing = rt_find_producer(c, address.base, RT_OP_INDEX_s32);
    int64_t offset = address.offset + index * (int64_t)bytes;
    if (!indexing || bytes != sizeof(u32))
        return (struct rt_operation){(stores ? RT_OP_STORE_1 : RT_OP_LOAD_1) +
                                         __builtin_ctzl(bytes),
                                     .a = address.base, .x = offset};
    struct rt_operation access = *indexing;
    access.code = stores ? RT_OP_INDEXED_STORE_4 : RT_OP_INDEXED_LOAD_4;
    access.d = RT_ZERO;
    access.offset = offset;
    return access;
}

uint32_t rt_emit_load(struct rt_compiler *c, struct rt_address address, int64_t index, size_t bytes)
{
    return rt_emit_value(c, make_memory_access(c, address, index, bytes, false));
}

void rt_emit_store(struct rt_compiler *c, struct rt_address address, int64_t index, uint32_t value,
                   size_t bytes)
{
    struct rt_operation store = make_memory_access(c, address, index, bytes, true);
    store.e = value;
    rt_emit_operation(c, store);
}

uint32_t rt_emit_address(struct rt_compiler *c, struct rt_address address)
{
    return rt_emit_value(
        c, (struct rt_operation){RT_OP_ADDRESS, .a = address.base, .x = address.offset});
}

void rt_emit_copy(struct rt_compiler *c, struct rt_address to, struct rt_address from, size_t bytes)
{
    if (to.base == from.base && to.offset == from.offset)
        return;
    uint32_t target = rt_emit_address(c, to), source = rt_emit_address(c, from);
    rt_emit_operation(
        c, (struct rt_operation){RT_OP_COPY, .a = target, .b = source, .x = (int64_t)bytes});
}

struct rt_leaf rt_make_constant_leaf(struct rt_compiler *c, const struct hlo_shape *shape,
                                     const void *data)
{
    struct rt_leaf leaf = {nullptr, true, {RT_ZERO, (int64_t)(uintptr_t)data}};
    if (!rt_is_small(shape))
        return leaf;
    size_t count = rt_count_elements(shape), bytes = rt_get_element_bytes(shape);
    uint32_t *elements = NX_NEW(c->arena, uint32_t, count);
    for (size_t i = 0; i < count; i++)
        elements[i] = rt_allocate_constant(c, (const char *)data + i * bytes, bytes);
    leaf.elements = elements;
    return leaf;
}

struct rt_leaf rt_load_leaf(struct rt_compiler *c, const struct hlo_shape *shape,
                            struct rt_address address)
{
    struct rt_leaf leaf = {nullptr, true, address};
    if (!rt_is_small(shape))
        return leaf;
    uint32_t *elements = NX_NEW(c->arena, uint32_t, rt_count_elements(shape));
    for (size_t i = 0; i < rt_count_elements(shape); i++)
        elements[i] = rt_emit_load(c, address, (int64_t)i, rt_get_element_bytes(shape));
    leaf.elements = elements;
    return leaf;
}

void rt_write_leaf(struct rt_compiler *c, const struct hlo_shape *shape, const struct rt_leaf *leaf,
                   struct rt_address address)
{
    if (!rt_is_small(shape)) {
        rt_emit_copy(c, address, leaf->address, hlo_get_shape_bytes(shape));
        return;
    }
    for (size_t i = 0; i < rt_count_elements(shape); i++)
        rt_emit_store(c, address, (int64_t)i, leaf->elements[i], rt_get_element_bytes(shape));
}

struct rt_address rt_allocate_spill(struct rt_compiler *c, const struct hlo_shape *shape)
{
    return (struct rt_address){
        RT_SPILLS, (int64_t)rt_reserve_scratch(&c->spill_bytes, 1, hlo_get_shape_bytes(shape))};
}

struct rt_address rt_spill_leaf(struct rt_compiler *c, const struct hlo_shape *shape,
                                const struct rt_leaf *leaf)
{
    if (leaf->in_memory)
        return leaf->address;
    struct rt_address address = rt_allocate_spill(c, shape);
    rt_write_leaf(c, shape, leaf, address);
    return address;
}
