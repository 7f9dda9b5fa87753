#include "example.h"

#include "hlo/io.h"

#include <string.h>

static const char callees[] =
    "sum { x = f32[] parameter(0)\n y = f32[] parameter(1)\n ROOT r = f32[] add(x, y) }\n"
    "less { x = f32[] parameter(0)\n y = f32[] parameter(1)\n"
    "  ROOT r = pred[] compare(x, y), direction=LT }\n"
    "less_key { x = f32[] parameter(0)\n y = f32[] parameter(1)\n i = s32[] parameter(2)\n"
    "  j = s32[] parameter(3)\n ROOT r = pred[] compare(x, y), direction=LT }\n"
    "last_pair { x = f32[] parameter(0)\n i = s32[] parameter(1)\n y = f32[] parameter(2)\n"
    "  j = s32[] parameter(3)\n ROOT r = (f32[], s32[]) tuple(y, j) }\n"
    "flip { x = f32[2] parameter(0)\n ROOT r = f32[2] negate(x) }\n"
    "never { x = f32[2] parameter(0)\n ROOT r = pred[] constant(false) }\n";

struct hlo_module *build_example_module(const struct example *example)
{
    struct nx_text text = nx_text_new(test_arena);
    nx_text_printf(&text, "HloModule m\n%sENTRY main {\n", callees);
    int number = 0;
    for (const char *remaining = example->operands; *remaining; number++) {
        int length = (int)strcspn(remaining, ";");
        nx_text_printf(&text, "%c = %.*s parameter(%d)\n", 'a' + number, length, remaining, number);
        remaining += length + (remaining[length] == ';');
    }
    nx_text_printf(&text, "ROOT it = %s\n}\n", example->root);

    struct nx_error error = {0};
    struct nx_bytes bytes = {(const uint8_t *)text.data, text.size};
    struct hlo_module *module = hlo_read_text(test_arena, bytes, "example", &error);
    ck_assert_msg(module, "%s: %s", example->root, error.message);
    return module;
}

void assert_rejected(const struct hlo_module *module, const char *description, const char *message)
{
    struct nx_error error = {0};
    ck_assert_msg(!hlo_verify_module(module, nullptr, &error), "accepted: %s", description);
    ck_assert_msg(strstr(error.message, message), "%s: expected '%s' in: %s", description, message,
                  error.message);
    ck_assert_str_eq(error.code, "NCC_EVRF064");
}
