#include "example.h"

static const struct example examples[] = {
#define INVALID(operands, root, message) {operands, root, message},
#include "rejected.def"
};

START_TEST(reports_each_violation)
{
    for (size_t i = 0; i < NX_COUNT(examples); i++)
        assert_rejected(build_example_module(&examples[i]), examples[i].root, examples[i].message);
}
END_TEST

START_TEST(the_message_has_the_source_line)
{
    struct example example = {
        "f32[2]",
        "f32[3] negate(a), metadata={op_name=\"jit(f)/neg\" source_file=\"m.py\" source_line=7}",
        "jit(f)/neg at m.py:7"};
    assert_rejected(build_example_module(&example), example.root, example.message);
}
END_TEST

START_TEST(attributes_the_error_to_a_dynamic_shape)
{
    struct example example = {"f32[?]", "f32[?] concatenate(a, a), dimensions={0}", nullptr};
    struct nx_error error = {0};
    ck_assert(!hlo_verify_module(build_example_module(&example), nullptr, &error));
    ck_assert_str_eq(error.code, "NCC_EMOD025");
}
END_TEST

UNIT_TESTS(rejected, reports_each_violation, the_message_has_the_source_line,
           attributes_the_error_to_a_dynamic_shape)
