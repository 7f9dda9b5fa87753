/* Shape rules of asynchronous operations and host transfers. A -start returns a tuple of its state,
 * from which the matching -done extracts the result. */
#include "rules.h"

/* (data, u32[], token) */
[[nodiscard]] static bool expect_channel_tuple(struct verifier *v, struct named_shape actual)
{
    if (!expect_tuple(v, actual, 3))
        return false;
    const struct hlo_shape *context = actual.shape->elements[1];
    return (context->type == NX_U32 && context->rank == 0 &&
            actual.shape->elements[2]->type == NX_TOKEN) ||
           fail_unexpected_shape(v, actual, "(data, u32[], token[])");
}

[[nodiscard]] static bool expect_data_and_token(struct verifier *v)
{
    return expect_tuple(v, get_result(v), 2) && expect_token(v, get_result_element(v, 1));
}

bool verify_copy_start(struct verifier *v)
{
    return expect_tuple(v, get_result(v), 3) &&
           expect_shape(v, get_result_element(v, 0), get_operand_shape(v, 0)) &&
           expect_shape(v, get_result_element(v, 1), get_operand_shape(v, 0)) &&
           expect_scalar(v, get_result_element(v, 2), NX_U32);
}

bool verify_copy_done(struct verifier *v)
{
    return expect_tuple(v, get_operand(v, 0), 3) && expect_result_is_element(v, 0) &&
           expect_result_is_element(v, 1);
}

bool verify_infeed(struct verifier *v)
{
    return expect_token(v, get_operand(v, 0)) && expect_data_and_token(v);
}

bool verify_outfeed(struct verifier *v)
{
    return expect_token(v, get_operand(v, 1)) && expect_token(v, get_result(v));
}

bool verify_send(struct verifier *v)
{
    return expect_token(v, get_operand(v, 1)) && expect_channel_tuple(v, get_result(v)) &&
           expect_shape(v, get_result_element(v, 0), get_operand_shape(v, 0));
}

bool verify_send_done(struct verifier *v)
{
    return expect_channel_tuple(v, get_operand(v, 0)) && expect_token(v, get_result(v));
}

bool verify_recv(struct verifier *v)
{
    return expect_token(v, get_operand(v, 0)) && expect_channel_tuple(v, get_result(v));
}

bool verify_recv_done(struct verifier *v)
{
    return expect_channel_tuple(v, get_operand(v, 0)) && expect_data_and_token(v) &&
           expect_shape(v, get_result_element(v, 0), get_operand_shape(v, 0)->elements[0]);
}

bool verify_async_start(struct verifier *v)
{
    return expect_element(v, get_result(v), 1) &&
           expect_call(v, 0, 0, v->instruction->operand_count, v->instruction->shape->elements[1]);
}

bool verify_async_done(struct verifier *v)
{
    return expect_result_is_element(v, 1);
}
