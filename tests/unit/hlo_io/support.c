#include "support.h"

#include <string.h>

struct nx_bytes string_to_bytes(const char *text)
{
    return (struct nx_bytes){(const uint8_t *)text, strlen(text)};
}

struct nx_bytes make_module_text(const char *instructions)
{
    return string_to_bytes(
        nx_format(test_arena, "HloModule m\nENTRY main {\n%s\n}\n", instructions));
}

struct hlo_module *read_valid_module(struct nx_bytes bytes)
{
    struct nx_error error;
    struct hlo_module *module = read_model_bytes(test_arena, bytes, "m.hlo", &error);
    ck_assert_msg(module, "%s", error.message);
    return module;
}

struct hlo_instruction *parse_root(const char *instructions)
{
    return read_valid_module(make_module_text(instructions))->entry->root;
}

struct nx_error assert_rejected(struct nx_bytes bytes, const char *expected)
{
    struct nx_error error = {0};
    ck_assert_msg(!read_model_bytes(test_arena, bytes, "m.hlo", &error), "no error: %s", expected);
    ck_assert_msg(strstr(error.message, expected), "not \"%s\": %s", expected, error.message);
    return error;
}

void assert_ints(const struct hlo_instruction *instruction, enum hlo_attribute_key key,
                 struct hlo_ints expected)
{
    ck_assert_msg(hlo_ints_equal(hlo_get_ints(instruction, key), expected), "attribute %d of %s",
                  key, instruction->name);
}

static bool is_same_string(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_same_shape(const struct hlo_shape *a, const struct hlo_shape *b)
{
    bool same = hlo_shape_equal(a, b) && a->dynamic == b->dynamic && !a->layout == !b->layout;
    if (same && a->layout)
        same = memcmp(a->layout, b->layout, a->rank * sizeof *a->layout) == 0;
    for (size_t i = 0; same && i < a->element_count; i++)
        same = is_same_shape(a->elements[i], b->elements[i]);
    return same;
}

static bool has_same_literal(const struct hlo_instruction *a, const struct hlo_instruction *b)
{
    if (!a->literal || !b->literal)
        return a->literal == b->literal;
    const struct hlo_shape *const *leaves = hlo_get_leaf_shapes(test_arena, &a->shape);
    for (size_t i = 0; i < a->shape->leaf_count; i++)
        if (memcmp(a->literal[i], b->literal[i], hlo_get_shape_bytes(leaves[i])) != 0)
            return false;
    return true;
}

static bool has_same_references(const struct hlo_instruction *a, const struct hlo_instruction *b)
{
    bool same = a->operand_count == b->operand_count && a->callee_count == b->callee_count;
    for (size_t i = 0; same && i < a->operand_count; i++)
        same = a->operands[i]->index == b->operands[i]->index;
    for (size_t i = 0; same && i < a->callee_count; i++)
        same = a->callees[i]->index == b->callees[i]->index;
    return same;
}

static bool has_same_attributes(const struct hlo_instruction *a, const struct hlo_instruction *b)
{
    for (enum hlo_attribute_key key = 0; key < HLO_ATTRIBUTE_COUNT; key++) {
        struct nx_bytes x = hlo_get_bytes(a, key), y = hlo_get_bytes(b, key);
        if (x.size != y.size || memcmp(x.data, y.data, x.size) != 0)
            return false;
    }
    return true;
}

/* Returns the name of the first property in which `a` and `b` differ, or NULL. */
static const char *find_difference(const struct hlo_instruction *a, const struct hlo_instruction *b,
                                   bool compare_names)
{
    if (a->opcode != b->opcode || !is_same_shape(a->shape, b->shape) || !has_same_references(a, b))
        return "operation";
    if (!has_same_attributes(a, b))
        return "attributes";
    if (!has_same_literal(a, b))
        return "literal";
    if (!is_same_string(a->origin->op_type, b->origin->op_type) ||
        !is_same_string(a->origin->op_name, b->origin->op_name) ||
        !is_same_string(a->origin->source, b->origin->source))
        return "origin";
    return compare_names && !is_same_string(a->name, b->name) ? "name" : nullptr;
}

void assert_same_module(const struct hlo_module *a, const struct hlo_module *b, bool compare_names)
{
    ck_assert_str_eq(a->name, b->name);
    ck_assert_int_eq(a->replica_count, b->replica_count);
    ck_assert_int_eq(a->partition_count, b->partition_count);
    ck_assert_uint_eq(a->computations.count, b->computations.count);
    ck_assert_uint_eq(a->entry->index, b->entry->index);
    for (size_t c = 0; c < a->computations.count; c++) {
        const struct hlo_computation *x = a->computations.items[c], *y = b->computations.items[c];
        ck_assert(!compare_names || is_same_string(x->name, y->name));
        ck_assert_uint_eq(x->instructions.count, y->instructions.count);
        ck_assert_uint_eq(x->root->index, y->root->index);
        for (size_t i = 0; i < x->instructions.count; i++) {
            const struct hlo_instruction *instruction = x->instructions.items[i];
            const char *property =
                find_difference(instruction, y->instructions.items[i], compare_names);
            if (property)
                ck_abort_msg("%s: the %s of %s", a->name, property, instruction->name);
        }
    }
}
