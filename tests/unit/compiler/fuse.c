/* Which operations are fused into one kernel. Each case is also run and compared with the
 * reference. */
#include "fixture.h"

#include "hlo/view.h"

static const struct opt_settings optimized = {.level = 2};

static struct hlo_module *compile_and_check(const char *text)
{
    ck_assert(compare_with_reference(text, optimized, (struct nx_tolerance){1e-5, 1e-5}).passed);
    return compile_module(text, optimized);
}

/* Counts the entry instructions that run a kernel. */
static size_t count_kernels(const struct hlo_module *module)
{
    const struct hlo_computation *entry = module->entry;
    return entry->instructions.count - entry->parameters.count -
           count_in_computation(entry, HLO_CONSTANT) - count_in_computation(entry, HLO_TUPLE) -
           count_in_computation(entry, HLO_GET_TUPLE_ELEMENT) -
           count_in_computation(entry, HLO_RESHAPE);
}

#define SOFTMAX_OF_S                                                                               \
    " e = f32[2,40,50] exponential(s) z = f32[] constant(0)"                                       \
    " t = f32[2,40] reduce(e, z), dimensions={2}, to_apply=sum"                                    \
    " w = f32[2,40,50] broadcast(t), dimensions={0,1} p = f32[2,40,50] divide(e, w)"

START_TEST(a_softmax_is_one_loop)
{
    struct hlo_module *module =
        compile_and_check(ADDER "ENTRY e { s = f32[2,40,50] parameter(0)" SOFTMAX_OF_S
                                " ROOT r = (f32[2,40,50], f32[2,40]) tuple(p, t) }");
    ck_assert_uint_eq(count_kernels(module), 1);
}
END_TEST

START_TEST(attention_is_one_kernel)
{
    struct hlo_module *module = compile_and_check(
        ADDER "ENTRY e { q = f32[40,2,8] parameter(0) k = f32[50,2,8] parameter(1)"
              " v = f32[50,2,8] parameter(2) s = f32[2,40,50] dot(q, k), lhs_batch_dims={1},"
              " rhs_batch_dims={1}, lhs_contracting_dims={2}, rhs_contracting_dims={2}" SOFTMAX_OF_S
              " o = f32[2,8,40] dot(v, p), lhs_batch_dims={1}, rhs_batch_dims={0},"
              " lhs_contracting_dims={0}, rhs_contracting_dims={2}"
              " ROOT r = f32[40,2,8] transpose(o), dimensions={2,0,1} }");
    ck_assert_uint_eq(count_kernels(module), 1);
}
END_TEST

START_TEST(a_chain_of_movements_is_one_view)
{
    struct hlo_module *module = compile_and_check(
        "ENTRY e { x = f32[6,20] parameter(0) a = f32[6,10] slice(x), slice={[0:6], [1:20:2]}"
        " b = f32[10,6] transpose(a), dimensions={1,0} c = f32[10,2,3] reshape(b)"
        " d = f32[10,2,3] reverse(c), dimensions={1}"
        " ROOT r = f32[10,2,4,3] broadcast(d), dimensions={0,1,3} }");
    ck_assert_uint_eq(count_kernels(module), 1);
    ck_assert(hlo_ints_equal(hlo_get_ints(find_instruction(module, HLO_NXCC_VIEW), HLO_ATTR_VIEW),
                             HLO_INTS(61, 10, 2, 2, -60, 4, 0, 3, 20)));
}
END_TEST

START_TEST(a_reshape_across_strides_needs_a_copy)
{
    struct hlo_module *module = compile_and_check(
        "ENTRY e { x = f32[2,3] parameter(0) a = f32[3,2] transpose(x), dimensions={1,0}"
        " b = f32[2,3] reshape(a) ROOT r = f32[3,2] transpose(b), dimensions={1,0} }");
    ck_assert_uint_eq(count_opcode(module, HLO_NXCC_VIEW), 2);
}
END_TEST

START_TEST(a_transposed_use_ends_the_loop_fusion)
{
    struct hlo_module *module = compile_and_check(
        "ENTRY e { x = f32[50,50] parameter(0) a = f32[50,50] tanh(x)"
        " t = f32[50,50] transpose(a), dimensions={1,0} ROOT r = f32[50,50] add(a, t) }");
    ck_assert_uint_eq(count_kernels(module), 2);
}
END_TEST

START_TEST(a_dot_widens_and_transposes_its_own_operands)
{
    struct hlo_module *module = compile_and_check(
        "ENTRY e { x = bf16[5,30] parameter(0) w = bf16[40,30] parameter(1)"
        " t = bf16[30,40] transpose(w), dimensions={1,0}"
        " ROOT r = f32[5,40] dot(x, t), lhs_contracting_dims={1}, rhs_contracting_dims={0} }");
    ck_assert_uint_eq(count_kernels(module), 1);
}
END_TEST

START_TEST(narrow_arithmetic_still_rounds_after_each_operation)
{
    const char *text = "ENTRY e { x = bf16[999] parameter(0) y = bf16[999] parameter(1)"
                       " a = bf16[999] multiply(x, y) b = bf16[999] add(a, x)"
                       " c = bf16[999] divide(b, y) ROOT r = bf16[999] subtract(c, a) }";
    ck_assert(compare_with_reference(text, optimized, (struct nx_tolerance){0}).passed);
    ck_assert_uint_eq(count_kernels(compile_module(text, optimized)), 1);
}
END_TEST

START_TEST(repeated_layers_share_their_bodies)
{
    struct hlo_module *module = compile_and_check(
        "ENTRY e { x = f32[4,4] parameter(0) a = f32[4,4] tanh(x)"
        " b = f32[4,4] dot(a, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
        " c = f32[4,4] tanh(b)"
        " ROOT d = f32[4,4] dot(c, x), lhs_contracting_dims={1}, rhs_contracting_dims={0} }");
    ck_assert_uint_eq(count_kernels(module), 4);
    ck_assert_uint_eq(module->computations.count, 3);
}
END_TEST

UNIT_TESTS(fuse, a_softmax_is_one_loop, attention_is_one_kernel, a_chain_of_movements_is_one_view,
           a_reshape_across_strides_needs_a_copy, a_transposed_use_ends_the_loop_fusion,
           a_dot_widens_and_transposes_its_own_operands,
           narrow_arithmetic_still_rounds_after_each_operation, repeated_layers_share_their_bodies)
