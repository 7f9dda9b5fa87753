/* Rules of tuples, calls, loops and ordering. */
#include "rules.h"

bool verify_unconstrained(struct verifier *)
{
    return true;
}

/* For opcodes that no nxcc back end executes, and whose dimension numbers the IR discards. */
bool verify_any_array(struct verifier *v)
{
    return expect_class(v, get_result(v), ELEMENTS);
}

bool verify_identity(struct verifier *v)
{
    return expect_shape(v, get_result(v), get_operand_shape(v, 0));
}

bool verify_tuple(struct verifier *v)
{
    bool ok = expect_tuple(v, get_result(v), v->instruction->operand_count);
    for (size_t i = 0; ok && i < v->instruction->operand_count; i++)
        ok = expect_shape(v, get_result_element(v, i), get_operand_shape(v, i));
    return ok;
}

bool verify_get_tuple_element(struct verifier *v)
{
    return expect_result_is_element(v, hlo_get_int(v->instruction, HLO_ATTR_TUPLE_INDEX));
}

bool verify_call(struct verifier *v)
{
    return expect_call(v, 0, 0, v->instruction->operand_count, v->instruction->shape);
}

bool verify_while(struct verifier *v)
{
    static const struct hlo_shape pred = {.type = NX_PRED, .leaf_count = 1};
    return verify_identity(v) && expect_call(v, 0, 0, 1, v->instruction->shape) &&
           expect_call(v, 1, 0, 1, &pred);
}

bool verify_conditional(struct verifier *v)
{
    if (!expect_min_operands(v, 2))
        return false;
    bool has_pred_selector = get_operand_shape(v, 0)->type == NX_PRED;
    size_t branch_count = v->instruction->callee_count;
    bool ok = expect_scalar(v, get_operand(v, 0), has_pred_selector ? NX_PRED : NX_S32) &&
              (!has_pred_selector ||
               expect_range(v, "the number of branches", (int64_t)branch_count, 2, 2)) &&
              expect_operand_count(v, 1 + branch_count);
    for (size_t i = 0; ok && i < branch_count; i++)
        ok = expect_call(v, i, 1 + i, 1, v->instruction->shape);
    return ok;
}

bool verify_after_all(struct verifier *v)
{
    for (size_t i = 0; i < v->instruction->operand_count; i++)
        if (!expect_token(v, get_operand(v, i)))
            return false;
    return expect_token(v, get_result(v));
}

bool verify_add_dependency(struct verifier *v)
{
    return expect_token(v, get_operand(v, 1)) && verify_identity(v);
}
