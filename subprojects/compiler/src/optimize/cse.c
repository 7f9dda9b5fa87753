/* Common subexpression elimination. Operands are merged before their users are visited, so two
 * instructions are equal if their own fields are, and one traversal with a hash table finds all
 * duplicates. */
#include "base/hash.h"
#include "base/number.h"
#include "optimize/effects.h"

#include <string.h>

constexpr int MAX_HASHED_BYTES = 4096;

/* An open-addressing table. The instruction count is known in advance, so the load factor never
 * exceeds 1/2. */
struct values {
    struct hlo_instruction **slots;
    size_t mask;
    const bool *effects;
};

/* Hashes only the first and last MAX_HASHED_BYTES of a large constant. */
static uint64_t hash_literal(uint64_t hash, const struct hlo_instruction *constant)
{
    const uint8_t *bytes = constant->literal[0];
    size_t size = hlo_get_shape_bytes(constant->shape);
    size_t end = NX_MIN(size, MAX_HASHED_BYTES);
    hash = nx_hash(hash, bytes, end);
    return size > end ? nx_hash(hash, bytes + size - end, end) : hash;
}

static uint64_t hash_instruction(const struct hlo_instruction *x)
{
    uint64_t hash = nx_hash_integer(x->opcode, (uint64_t)x->shape->type << 32);
    for (size_t i = 0; i < x->shape->rank; i++)
        hash = nx_hash_integer(hash, (uint64_t)x->shape->dims[i]);
    if (hlo_has_trait(x, HLO_COMMUTATIVE))
        return nx_hash_integer(hash, nx_hash_integer(1, x->operands[0]->index) +
                                         nx_hash_integer(1, x->operands[1]->index));
    for (size_t k = 0; k < x->operand_count; k++)
        hash = nx_hash_integer(hash, x->operands[k]->index);
    for (size_t k = 0; k < x->callee_count; k++)
        hash = nx_hash_integer(hash, x->callees[k]->index);
    for (size_t k = 0; k < x->attribute_count; k++)
        hash = nx_hash(hash, x->attributes[k].value.data, x->attributes[k].value.size);
    return x->opcode == HLO_CONSTANT ? hash_literal(hash, x) : hash;
}

static bool are_bytes_equal(const void *a, const void *b, size_t size)
{
    return size == 0 || a == b || memcmp(a, b, size) == 0;
}

static bool have_same_attributes(const struct hlo_instruction *x, const struct hlo_instruction *y)
{
    if (x->attribute_count != y->attribute_count)
        return false;
    for (size_t k = 0; k < x->attribute_count; k++) {
        const struct hlo_attribute *a = &x->attributes[k];
        const struct hlo_attribute *b = &y->attributes[k];
        if (a->key != b->key || a->value.size != b->value.size ||
            !are_bytes_equal(a->value.data, b->value.data, a->value.size))
            return false;
    }
    return true;
}

static bool have_same_operands(const struct hlo_instruction *x, const struct hlo_instruction *y)
{
    if (x->operand_count != y->operand_count)
        return false;
    return are_bytes_equal(x->operands, y->operands, x->operand_count * sizeof(void *)) ||
           (hlo_has_trait(x, HLO_COMMUTATIVE) && x->operands[0] == y->operands[1] &&
            x->operands[1] == y->operands[0]);
}

static bool have_same_value(const struct hlo_instruction *x, const struct hlo_instruction *y)
{
    return x->opcode == y->opcode && have_same_operands(x, y) &&
           x->callee_count == y->callee_count &&
           are_bytes_equal(x->callees, y->callees, x->callee_count * sizeof(void *)) &&
           hlo_shape_equal(x->shape, y->shape) && have_same_attributes(x, y) &&
           (x->opcode != HLO_CONSTANT ||
            are_bytes_equal(x->literal[0], y->literal[0], hlo_get_shape_bytes(x->shape)));
}

static bool is_tuple_constant(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_CONSTANT && !hlo_is_array(instruction->shape);
}

[[nodiscard]] static struct hlo_instruction *
deduplicate_instruction(struct hlo_builder *, struct hlo_instruction *instruction, void *context,
                        struct nx_error *)
{
    struct values *values = context;
    if (instruction->opcode == HLO_PARAMETER || is_tuple_constant(instruction) ||
        opt_has_effect(instruction, values->effects))
        return instruction;
    size_t slot = hash_instruction(instruction) & values->mask;
    while (values->slots[slot] && !have_same_value(values->slots[slot], instruction))
        slot = (slot + 1) & values->mask;
    if (!values->slots[slot])
        values->slots[slot] = instruction;
    return values->slots[slot];
}

bool opt_run_cse(struct hlo_module *module, const struct opt_settings *settings,
                 struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    struct values values = {.effects = opt_find_effects(scratch, module)};
    struct hlo_rewrite rewrite = {deduplicate_instruction, &values, settings->activity};
    bool succeeded = true;
    for (size_t c = 0; succeeded && c < module->computations.count; c++) {
        struct hlo_computation *computation = module->computations.items[c];
        size_t size = 4;
        while (size < 2 * computation->instructions.count)
            size *= 2;
        values.slots = NX_NEW(scratch, struct hlo_instruction *, size);
        values.mask = size - 1;
        succeeded = hlo_rewrite_computation(module, computation, &rewrite, error);
    }
    nx_arena_free(scratch);
    return succeeded;
}
