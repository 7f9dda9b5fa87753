/* Tests the compile_options library as other commands use it: from arguments, without a host. */
#include "compile_options/options.h"

#include "../unit.h"

#include <stdlib.h>

static struct compile_options *parse_options(const char *line)
{
    unsetenv("NXCC_BACKEND");
    unsetenv("NXCC_VENDOR_CC");
    return compile_options_parse_arguments(test_arena, nx_split_string(test_arena, line, " "));
}

static struct compile_options *resolve_options(const char *line, const char *vendor)
{
    struct compile_options *options = parse_options(line);
    bool resolved = compile_options_resolve(
        options,
        (struct compile_options_context){OPTIONS_FOR_COMPILE_WITHOUT_MODEL, .vendor = vendor});
    ck_assert(resolved == (options->status == 0));
    return options;
}

static const char *join_arguments(struct nx_string_list words)
{
    return nx_join_strings(test_arena, words, " ");
}

START_TEST(fields_hold_explicit_and_derived_values)
{
    struct compile_options *options = resolve_options(
        "--target trn2 -O3 --timeout 2h --skip-pass a,b --rtol 0.5 --fork=3", nullptr);
    ck_assert_int_eq(options->status, 0);
    ck_assert_str_eq(options->flags.timeout, "2h");
    ck_assert_str_eq(options->flags.optlevel, "2");
    ck_assert_str_eq(options->flags.backend, "host");
    ck_assert_int_eq(options->flags.logical_nc_config, 2);
    ck_assert(options->flags.rtol == 0.5 && options->flags.fork.enabled);
    ck_assert_str_eq(join_arguments(options->skipped_passes), "a b");
    ck_assert(!compile_options_is_set(options, &options->flags.temp_dir));
    ck_assert_int_eq(options->messages.items[0].severity, COMPILE_MESSAGE_NOTE);
}
END_TEST

START_TEST(invalid_flag_is_host_error_and_vendor_warning)
{
    static const struct {
        const char *line;
        int host, vendor;
    } cases[] = {
        {"--target trn1 --new-flag", 70, 0}, {"--target trn1 --lnc 2", 70, 0},
        {"--target trn1 --jobs 0", 2, 0},    {"--target trn1 --backend x", 2, 2},
        {"--target trn1 --timeout", 2, 2},   {"--target trn1 --help", 2, 2},
        {"--target trn1 --ranks 0", 2, 2},
    };
    for (size_t i = 0; i < NX_COUNT(cases); i++) {
        struct compile_options *vendor = resolve_options(cases[i].line, "/bin/cc");
        ck_assert_msg(resolve_options(cases[i].line, nullptr)->status == cases[i].host, "%s",
                      cases[i].line);
        ck_assert_msg(vendor->status == cases[i].vendor, "%s", cases[i].line);
        ck_assert_uint_eq(vendor->messages.count, 1);
    }
}
END_TEST

START_TEST(uses_keep_the_order_and_spelling)
{
    struct compile_options *options =
        parse_options("m.hlo -lnc 2 --verbose=35 --odd 1 2 --images a b -oout");
    static const struct {
        const char *name, *words, *values;
        unsigned traits;
    } expected[] = {
        {nullptr, "m.hlo", "", 0},
        {"logical-nc-config", "-lnc 2", "2", 0},
        {"verbose", "--verbose=35", "35", COMPILE_FLAG_NOT_IN_CACHE_KEY},
        {nullptr, "--odd 1 2", "", 0},
        {"images", "--images a b", "a b", COMPILE_FLAG_READS_FILE},
        {"output", "-oout", "out", COMPILE_FLAG_NOT_IN_CACHE_KEY | COMPILE_FLAG_WRITES_FILE},
    };
    unsigned trait_mask =
        COMPILE_FLAG_NOT_IN_CACHE_KEY | COMPILE_FLAG_READS_FILE | COMPILE_FLAG_WRITES_FILE;
    ck_assert_uint_eq(options->uses.count, NX_COUNT(expected));
    for (size_t i = 0; i < NX_COUNT(expected); i++) {
        const struct compile_flag_use *use = &options->uses.items[i];
        ck_assert_pstr_eq(use->name, expected[i].name);
        ck_assert_str_eq(join_arguments(use->arguments), expected[i].words);
        ck_assert_str_eq(join_arguments(use->values), expected[i].values);
        ck_assert_uint_eq(use->traits & trait_mask, expected[i].traits);
        ck_assert(use->positional == (i == 0));
    }
}
END_TEST

START_TEST(vendor_argv_omits_nxcc_only_flags)
{
    struct compile_options *options = resolve_options(
        "--timeout 9 m --ranks 2 --odd --verbose 35 --report r --target=trn1", "/bin/cc");
    struct nx_string_list line = compile_options_build_vendor_argv(options);
    ck_assert_str_eq(join_arguments(line), "/bin/cc compile m --odd --verbose 35 --target=trn1");
    ck_assert_ptr_null(line.items[line.count]);
}
END_TEST

START_TEST(path_flags_are_unrecorded)
{
    const struct nxcc_command_info *info = &compile_options_command_info;
    ck_assert_uint_eq(info->flag_count, COMPILE_FLAG_COUNT);
    for (size_t i = 0; i < info->flag_count; i++)
        ck_assert_msg(
            info->flags[i].type != NXCC_FLAG_PATH ||
                (compile_options_get_flag_traits(info->flags[i].name) & COMPILE_FLAG_UNRECORDED),
            "%s", info->flags[i].name);
}
END_TEST

UNIT_TESTS(compile_options, fields_hold_explicit_and_derived_values,
           invalid_flag_is_host_error_and_vendor_warning, uses_keep_the_order_and_spelling,
           vendor_argv_omits_nxcc_only_flags, path_flags_are_unrecorded)
