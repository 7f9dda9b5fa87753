#include "fixture.h"

#include "hlo/io.h"
#include "hlo/random.h"
#include "hlo/verify.h"

#include <string.h>

static void verify_module(const struct hlo_module *module, const char *stage)
{
    struct nx_error error;
    ck_assert_msg(hlo_verify_module(module, nullptr, &error), "after %s: %s", stage, error.message);
}

struct hlo_module *parse_module(const char *text)
{
    const char *module_text = nx_format(test_arena, "HloModule m\n%s", text);
    struct nx_error error;
    struct hlo_module *module = hlo_read_text(
        test_arena, (struct nx_bytes){(const uint8_t *)module_text, strlen(module_text)}, "m",
        &error);
    ck_assert_msg(module, "%s", error.message);
    verify_module(module, "reading");
    return module;
}

[[nodiscard]] static bool run_pass(struct hlo_module *module, const struct opt_pass *pass,
                                   const struct opt_settings *settings, struct nx_error *error)
{
    if (!pass->run(module, settings, error))
        return false;
    verify_module(module, pass->name);
    return true;
}

[[nodiscard]] static bool verify_after(void *module, const struct opt_pass *pass, struct nx_error *)
{
    verify_module(module, pass->name);
    return true;
}

[[nodiscard]] static bool run_passes(struct hlo_module *module, const struct opt_settings *settings,
                                     struct nx_error *error)
{
    struct opt_hooks hooks = {.after = verify_after, .context = module};
    return opt_run_passes(module, settings, OPT_ALL_PASSES, &hooks, error);
}

struct hlo_module *compile_module(const char *text, struct opt_settings settings)
{
    struct hlo_module *module = parse_module(text);
    struct nx_error error;
    ck_assert_msg(run_passes(module, &settings, &error), "%s", error.message);
    return module;
}

bool can_compile(const char *text)
{
    struct nx_error error;
    return run_passes(parse_module(text), &(struct opt_settings){0}, &error);
}

struct nx_error get_compile_error(const char *text)
{
    struct nx_error error;
    ck_assert(!run_passes(parse_module(text), &(struct opt_settings){0}, &error));
    ck_assert(!error.internal);
    ck_assert_str_ne(error.hint, "");
    return error;
}

static struct compare_report compare_compiled(const char *text, const struct hlo_module *compiled,
                                              const struct opt_settings *settings,
                                              struct nx_tolerance tolerance)
{
    struct nx_error error;
    struct compare_options options = {
        .settings = *settings, .thread_count = 1, .tolerance = tolerance};
    struct compare_session *session =
        compare_session_new(test_arena, parse_module(text), &options, &error);
    ck_assert_msg(session, "%s", error.message);
    session->inputs = hlo_generate_random_inputs(test_arena, session->reference, 0, &error);
    ck_assert_msg(session->inputs && compare_run_reference(session, &error) &&
                      compare_run_compiled(session, compiled, &error) &&
                      compare_locate_faults(session, &error),
                  "%s", error.message);
    return session->report;
}

struct compare_report compare_with_reference(const char *text, struct opt_settings settings,
                                             struct nx_tolerance tolerance)
{
    return compare_compiled(text, compile_module(text, settings), &settings, tolerance);
}

struct hlo_module *optimize_module(const char *text, const char *passes)
{
    struct opt_settings settings = {0};
    struct hlo_module *module = compile_module(text, settings);
    struct nx_error error;
    for (size_t i = 0; i < opt_pass_count; i++)
        if (strstr(passes, opt_passes[i].name))
            ck_assert_msg(run_pass(module, &opt_passes[i], &settings, &error), "%s", error.message);
    ck_assert(compare_compiled(text, module, &settings, (struct nx_tolerance){0}).passed);
    return module;
}

size_t count_in_computation(const struct hlo_computation *computation, enum hlo_opcode opcode)
{
    size_t found = 0;
    for (size_t i = 0; i < computation->instructions.count; i++)
        found += computation->instructions.items[i]->opcode == opcode;
    return found;
}

size_t count_opcode(const struct hlo_module *module, enum hlo_opcode opcode)
{
    size_t found = 0;
    for (size_t c = 0; c < module->computations.count; c++)
        found += count_in_computation(module->computations.items[c], opcode);
    return found;
}

struct hlo_instruction *find_instruction(const struct hlo_module *module, enum hlo_opcode opcode)
{
    ck_assert_uint_gt(count_in_computation(module->entry, opcode), 0);
    struct hlo_instruction **next = module->entry->instructions.items;
    while ((*next)->opcode != opcode)
        next++;
    return *next;
}
