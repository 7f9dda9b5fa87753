/* Value numbering: equal structures get equal numbers, so two graphs compare in constant time. */
#include "diff/comparison.h"

#include "base/map.h"

#include <stdlib.h>

constexpr int MAX_UNHASHED_BYTES = 256;

struct numbering {
    struct comparison *c;
    struct nx_map *numbers_by_key;
    struct nx_text key;
};

static void add_uint32(struct numbering *n, size_t value)
{
    nx_text_add_bytes(&n->key, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static void add_bytes(struct numbering *n, struct nx_bytes bytes)
{
    add_uint32(n, bytes.size);
    if (bytes.size <= MAX_UNHASHED_BYTES) {
        nx_text_add_bytes(&n->key, bytes.data, bytes.size);
    } else {
        struct neff_digest digest = neff_compute_sha256(bytes);
        nx_text_add_bytes(&n->key, digest.bytes, digest.size);
    }
}

/* Returns the number of the accumulated key, and clears the key. `kind` separates the key
 * namespaces. */
static uint32_t intern_key(struct numbering *n, char kind)
{
    nx_text_add_bytes(&n->key, &kind, 1);
    uint32_t **number = (uint32_t **)nx_map_get_slot(n->numbers_by_key, n->key.data, n->key.size);
    if (!*number) {
        *number = NX_NEW(n->c->arena, uint32_t, 1);
        **number = n->c->number_count++;
    }
    n->key.size = 0;
    return **number;
}

static bool is_compared_attribute(const struct hlo_instruction *instruction,
                                  enum hlo_attribute_key key)
{
    /* XLA's text prints an unspecified API version as version 1. */
    if (key == HLO_ATTR_API_VERSION)
        return hlo_get_int(instruction, key) > 1;
    return key != HLO_ATTR_BUFFER_OFFSETS && key != HLO_ATTR_SHARDING_MESSAGE;
}

struct hlo_instruction
diff_canonicalize_instruction(const struct hlo_instruction *instruction,
                              struct hlo_attribute buffer[HLO_ATTRIBUTE_COUNT])
{
    struct hlo_instruction canonical = *instruction;
    canonical.attributes = buffer;
    canonical.attribute_count = 0;
    for (size_t i = 0; i < instruction->attribute_count; i++)
        if (is_compared_attribute(instruction, instruction->attributes[i].key))
            buffer[canonical.attribute_count++] = instruction->attributes[i];
    return canonical;
}

static uint32_t compute_local_number(struct numbering *n, const struct hlo_instruction *instruction,
                                     uint32_t shape)
{
    struct hlo_attribute buffer[HLO_ATTRIBUTE_COUNT];
    size_t attribute_count = diff_canonicalize_instruction(instruction, buffer).attribute_count;
    add_uint32(n, instruction->opcode);
    add_uint32(n, shape);
    add_uint32(n, attribute_count);
    for (size_t i = 0; i < attribute_count; i++) {
        add_uint32(n, buffer[i].key);
        add_bytes(n, buffer[i].value);
    }
    if (instruction->literal) {
        const struct hlo_shape *const *leaves =
            hlo_get_leaf_shapes(n->c->arena, &instruction->shape);
        for (size_t i = 0; i < instruction->shape->leaf_count; i++)
            add_bytes(n,
                      (struct nx_bytes){instruction->literal[i], hlo_get_shape_bytes(leaves[i])});
    }
    return intern_key(n, 'o');
}

static void number_instruction(struct numbering *n, const struct numbered_computation *callees,
                               struct numbers *instruction_numbers,
                               const struct hlo_instruction *instruction)
{
    struct numbers *numbers = &instruction_numbers[instruction->index];
    hlo_print_shape(&n->key, instruction->shape);
    numbers->shape = intern_key(n, 's');
    numbers->local = compute_local_number(n, instruction, numbers->shape);

    add_uint32(n, numbers->local);
    add_uint32(n, instruction->operand_count);
    for (size_t i = 0; i < instruction->operand_count; i++)
        add_uint32(n, instruction_numbers[instruction->operands[i]->index].recursive);
    for (size_t i = 0; i < instruction->callee_count; i++)
        add_uint32(n, callees[instruction->callees[i]->index].recursive);
    numbers->recursive = intern_key(n, 'd');

    add_uint32(n, instruction->opcode);
    for (size_t i = 0; i < instruction->operand_count; i++) {
        instruction_numbers[instruction->operands[i]->index].used = true;
        add_uint32(n, instruction_numbers[instruction->operands[i]->index].opcode_tree);
    }
    numbers->opcode_tree = intern_key(n, 'k');
}

/* The root, or an instruction that nothing reads. */
struct sink {
    uint32_t recursive;
    const struct hlo_instruction *instruction;
};

static int compare_sinks(const void *a, const void *b)
{
    uint32_t x = ((const struct sink *)a)->recursive, y = ((const struct sink *)b)->recursive;
    return (x > y) - (x < y);
}

/* Adds the breadth-first ordinal of every operand. Two rng instructions have one deep number and
 * different values, so the key must say which of them each user reads. */
static void add_edges(struct numbering *n, const struct sink *sinks, size_t sink_count,
                      size_t instruction_count)
{
    struct nx_arena *scratch = nx_arena_new(n->c->arena);
    const struct hlo_instruction **queue =
        NX_NEW(scratch, const struct hlo_instruction *, instruction_count);
    size_t *ordinals = NX_NEW(scratch, size_t, instruction_count); /* from 1; 0 if not visited */
    size_t queued_count = 0;
    for (size_t i = 0; i < sink_count; i++) {
        queue[queued_count++] = sinks[i].instruction;
        ordinals[sinks[i].instruction->index] = queued_count;
    }
    for (size_t i = 0; i < queued_count; i++)
        for (size_t k = 0; k < queue[i]->operand_count; k++) {
            const struct hlo_instruction *operand = queue[i]->operands[k];
            if (!ordinals[operand->index]) {
                queue[queued_count++] = operand;
                ordinals[operand->index] = queued_count;
            }
            add_uint32(n, ordinals[operand->index]);
        }
    nx_arena_free(scratch);
}

/* The key of a computation is its thread, its sinks, and the edges that lead to them. */
static void number_computation(struct numbering *n, struct numbered_computation *computations,
                               const struct hlo_computation *computation)
{
    size_t count = computation->instructions.count;
    struct numbers *numbers = NX_NEW(n->c->arena, struct numbers, count);
    for (size_t i = 0; i < count; i++)
        number_instruction(n, computations, numbers, computation->instructions.items[i]);
    numbers[computation->root->index].used = true;

    NX_LIST(struct sink) sinks = {0};
    NX_PUSH(n->c->arena, &sinks,
            (struct sink){numbers[computation->root->index].recursive, computation->root});
    for (size_t i = 0; i < count; i++)
        if (!numbers[i].used)
            NX_PUSH(n->c->arena, &sinks,
                    (struct sink){numbers[i].recursive, computation->instructions.items[i]});
    qsort(sinks.items + 1, sinks.count - 1, sizeof *sinks.items, compare_sinks);
    add_bytes(n, hlo_string_to_bytes(computation->thread ? computation->thread : ""));
    add_uint32(n, sinks.count);
    for (size_t i = 0; i < sinks.count; i++)
        add_uint32(n, sinks.items[i].recursive);
    add_edges(n, sinks.items, sinks.count, count);
    computations[computation->index] =
        (struct numbered_computation){numbers, intern_key(n, 'c'), false};
}

void diff_number_values(struct comparison *c)
{
    struct nx_arena *scratch = nx_arena_new(c->arena);
    struct numbering n = {c, nx_map_new(scratch), nx_text_new(scratch)};
    for (size_t side = 0; side < 2; side++) {
        const struct hlo_module *module = c->modules[side];
        c->computations[side] =
            NX_NEW(c->arena, struct numbered_computation, module->computations.count);
        for (size_t i = 0; i < module->computations.count; i++)
            number_computation(&n, c->computations[side], module->computations.items[i]);
    }
    nx_arena_free(scratch);
}
