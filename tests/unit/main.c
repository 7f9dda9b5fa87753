#include "unit.h"

struct nx_arena *test_arena;
static Suite *suite;

static void create_arena(void)
{
    test_arena = nx_arena_new(nullptr);
}

static void free_arena(void)
{
    nx_arena_free(test_arena);
}

void unit_register(const char *name, const TTest *const *tests, size_t count)
{
    if (!suite)
        suite = suite_create("nxcc");
    TCase *group = tcase_create(name);
    tcase_add_checked_fixture(group, create_arena, free_arena);
    tcase_set_timeout(group, 300);
    for (size_t i = 0; i < count; i++)
        tcase_add_test(group, tests[i]);
    suite_add_tcase(suite, group);
}

int main(void)
{
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? 0 : 1;
}
