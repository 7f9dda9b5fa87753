/* Runs each example in examples.def on the reference kernels. */
#include "../unit.h"

#include "hlo/io.h"
#include "hlo/verify.h"
#include "reference/reference.h"
#include "runtime/runtime.h"
#include "tensor/element.h"

#include <math.h>

#define BINARY(name, type, result)                                                                 \
    name " {\n a = " type "[] parameter(0)\n b = " type "[] parameter(1)\n" result "\n}\n"

static const char *const callees[] = {
    BINARY("add", "f32", "ROOT r = f32[] add(a, b)"),
    BINARY("add_bf16", "bf16", "ROOT r = bf16[] add(a, b)"),
    BINARY("subtract", "s32", "ROOT r = s32[] subtract(a, b)"),
    BINARY("last", "s32", "ROOT r = s32[] copy(b)"),
    BINARY("less", "f32", "ROOT r = pred[] compare(a, b), direction=LT"),
    BINARY("flipped", "f32", "ROOT r = pred[] compare(b, a), direction=LT, type=TOTALORDER"),
    BINARY("at_least", "f32", "ROOT r = pred[] compare(a, b), direction=GE"),
    BINARY("differ", "f32", "ROOT r = pred[] compare(a, b), direction=NE"),
    BINARY("called_add", "f32", "ROOT r = f32[] call(a, b), to_apply=add"),
    BINARY("called_less", "f32", "ROOT r = pred[] call(a, b), to_apply=less"),
};

static const struct example {
    const char *name, *lines, *shape, *operation, *expected;
} examples[] = {
#define X(name, lines, shape, operation, expected) {#name, lines, shape, operation, expected},
#include "examples.def"
#undef X
};

[[nodiscard]] static struct hlo_module *read_example(const struct example *example,
                                                     struct nx_error *error)
{
    const char *text = "HloModule m\n";
    for (size_t i = 0; i < NX_COUNT(callees); i++)
        text = nx_format(test_arena, "%s%s", text, callees[i]);
    const char *shape = example->shape;
    text = nx_format(test_arena,
                     "%sENTRY main {\n%s\n actual = %s %s\n expected = %s constant(%s)\n"
                     " ROOT both = (%s, %s) tuple(actual, expected)\n}\n",
                     text, example->lines, shape, example->operation, shape, example->expected,
                     shape, shape);
    struct hlo_module *module = hlo_read_text(
        test_arena, (struct nx_bytes){(const void *)text, strlen(text)}, example->name, error);
    return module && hlo_verify_module(module, nullptr, error) ? module : nullptr;
}

static void run_example(const struct example *example)
{
    struct nx_error error;
    struct hlo_module *module = read_example(example, &error);
    struct rt_options options = {.reference = true};
    struct rt_program *program =
        module ? rt_load_program(test_arena, module, &options, &error) : nullptr;
    ck_assert_msg(program, "%s: %s", example->name, error.message);
    const struct hlo_shape *shape = module->entry->root->shape->elements[0];
    size_t size = rt_get_element_bytes(shape);
    size_t count = hlo_count_elements(shape);
    char *actual = nx_alloc(test_arena, count, size);
    char *expected = nx_alloc(test_arena, count, size);
    struct rt_execution execution = {.outputs = (void *[]){actual, expected}};
    ck_assert(rt_execute_standalone(program, execution, &error));
    for (size_t i = 0; i < count; i++) {
        bool both_nan = nx_is_float(shape->type) && isnan(nx_get_double(shape->type, actual, i)) &&
                        isnan(nx_get_double(shape->type, expected, i));
        ck_assert_msg(both_nan || memcmp(actual + i * size, expected + i * size, size) == 0,
                      "%s: element %zu is %g", example->name, i,
                      nx_is_complex(shape->type) ? NAN : nx_get_double(shape->type, actual, i));
    }
}

START_TEST(examples_produce_expected_results)
{
    for (size_t i = 0; i < NX_COUNT(examples); i++)
        run_example(&examples[i]);
}
END_TEST

UNIT_TESTS(examples, examples_produce_expected_results)
