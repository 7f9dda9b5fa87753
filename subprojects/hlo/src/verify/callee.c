/* Checks on the computations that an instruction calls. */
#include "expect.h"

bool add_callee_context(struct verifier *v, size_t callee)
{
    return nx_add_error_context(v->error, "it calls %s",
                                nx_make_printable(v->arena, v->instruction->callees[callee]->name));
}

bool expect_parameter_count(struct verifier *v, size_t callee, size_t count)
{
    size_t found = v->instruction->callees[callee]->parameters.count;
    return found == count ||
           nx_fail(v->error, "the parameter count is %zu, expected %zu", found, count);
}

struct named_shape get_callee_parameter(const struct verifier *v, size_t callee, size_t number)
{
    const struct hlo_instruction *parameter =
        v->instruction->callees[callee]->parameters.items[number];
    return (struct named_shape){parameter->shape, "parameter", (int64_t)number};
}

struct named_shape get_callee_result(const struct verifier *v, size_t callee)
{
    return (struct named_shape){v->instruction->callees[callee]->root->shape, "the root", -1};
}

[[nodiscard]] static bool check_combiner(struct verifier *v, size_t callee, size_t count)
{
    struct named_shape root = get_callee_result(v, callee);
    if (!expect_parameter_count(v, callee, 2 * count) ||
        (count > 1 && !expect_tuple(v, root, count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        enum nx_type type = get_operand_shape(v, i)->type;
        struct named_shape combined = root;
        if (count > 1)
            combined = (struct named_shape){root.shape->elements[i], "root element", (int64_t)i};
        if (!expect_scalar(v, get_callee_parameter(v, callee, i), type) ||
            !expect_scalar(v, get_callee_parameter(v, callee, count + i), type) ||
            !expect_scalar(v, combined, type))
            return false;
    }
    return true;
}

bool expect_combiner(struct verifier *v, size_t callee, size_t count)
{
    return check_combiner(v, callee, count) || add_callee_context(v, callee);
}

bool expect_comparator(struct verifier *v, size_t callee, size_t count)
{
    bool ok = expect_parameter_count(v, callee, 2 * count);
    for (size_t i = 0; ok && i < 2 * count; i++)
        ok =
            expect_scalar(v, get_callee_parameter(v, callee, i), get_operand_shape(v, i / 2)->type);
    return (ok && expect_scalar(v, get_callee_result(v, callee), NX_PRED)) ||
           add_callee_context(v, callee);
}

bool expect_call(struct verifier *v, size_t callee, size_t first, size_t count,
                 const struct hlo_shape *root)
{
    bool ok = expect_parameter_count(v, callee, count);
    for (size_t i = 0; ok && i < count; i++)
        ok = expect_shape(v, get_callee_parameter(v, callee, i), get_operand_shape(v, first + i));
    return (ok && expect_shape(v, get_callee_result(v, callee), root)) ||
           add_callee_context(v, callee);
}
