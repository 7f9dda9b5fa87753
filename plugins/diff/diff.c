/* `nxcc diff`: reports why two models, or two NEFFs, differ. */
#include "diff/diff.h"
#include "base/json.h"
#include "support/model.h"
#include "support/print.h"

#include <stdio.h>

constexpr int REPORT_VERSION = 1;
constexpr int MAX_PRINTED_CAUSES = 5;
constexpr int STATUS_DIFFERENT = 1;

static const struct nxcc_flag flags[] = {
    {.name = "all", .type = NXCC_FLAG_BOOL, .help = "List every cause, not only the first five."},
    {.name = "json", .type = NXCC_FLAG_BOOL, .help = "Print one JSON object instead of text."},
};

static const struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Say why two models, or two NEFFs, differ",
    .flags = NXCC_FLAGS(flags),
    .usage = "A B [flags]",
    .description =
        "Answers \"why did this compile again?\". It ignores names, ids and metadata, and leads "
        "with the cause: an input's shape, a constant's value, or the first instruction that "
        "differs. For two NEFFs it compares the target, settings, inputs, outputs and code. It "
        "exits with 0 if they are the same, 1 if they differ or their constants are elided, and 70 "
        "if one cannot be read.",
};

static bool has_same_bytes(const struct inspect_file files[2])
{
    struct nx_bytes a = files[0].bytes, b = files[1].bytes;
    return a.size > 0 && a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static void print_same(const struct inspect_file files[2])
{
    printf("%s and %s ", files[0].name, files[1].name);
    if (has_same_bytes(files))
        puts("are the same, byte for byte.");
    else if (files[0].kind == NEFF_KIND_VENDOR)
        puts("have the same target, settings, inputs, outputs and machine code.\n"
             "They differ only in metadata, such as times, paths and debug data.");
    else
        puts(
            "are the same graph.\nThey differ only in names, ids, metadata, order or format, which "
            "is enough to miss a cache that hashes the file.");
}

static void print_cause(const struct inspect_cause *cause)
{
    const char *a = cause->values[0], *b = cause->values[1];
    printf("  %s%s%s: ", cause->subject ? cause->subject : "", cause->subject ? ", " : "",
           cause->aspect);
    if (strcmp(cause->aspect, "added") == 0 || strcmp(cause->aspect, "removed") == 0)
        printf("%s", a ? a : b ? b : "");
    else
        printf("%s -> %s", a ? a : "(none)", b ? b : "(none)");
    if (cause->repeat_count > 0)
        printf(" (and %zu more like it)", cause->repeat_count);
    putchar('\n');
    if (cause->op_name || cause->source)
        printf("    %s%s%s%s\n", cause->op_name ? cause->op_name : "",
               cause->op_name && cause->source ? " " : "", cause->source ? "at " : "",
               cause->source ? cause->source : "");
}

static void print_different(const struct inspect_file files[2], const struct inspect_diff *diff,
                            bool list_all)
{
    size_t count = diff->causes.count,
           printed_count = list_all || count < MAX_PRINTED_CAUSES ? count : MAX_PRINTED_CAUSES;
    printf("%s and %s %s\n", files[0].name, files[1].name, count > 0 ? "differ:" : "may differ.");
    for (size_t i = 0; i < printed_count; i++)
        print_cause(&diff->causes.items[i]);
    if (printed_count < count)
        printf("  and %zu more, which --all lists\n", count - printed_count);
    if (diff->affected_count > 0)
        printf("That affects %zu of %zu instructions.\n", diff->affected_count, diff->instructions);
    if (diff->elided_count > 0)
        printf("The values of %zu elided constant%s were not compared. Use dumps that hold every "
               "value, such as binary HLO.\n",
               diff->elided_count, diff->elided_count == 1 ? "" : "s");
}

static json_t *diff_to_json(struct nx_arena *arena, const struct inspect_file files[2],
                            const struct inspect_diff *diff)
{
    static const char *const kinds[] = {
        [INSPECT_TARGET] = "target",     [INSPECT_INPUT] = "input",
        [INSPECT_CONSTANT] = "constant", [INSPECT_INSTRUCTION] = "instruction",
        [INSPECT_OUTPUT] = "output",     [INSPECT_SETTING] = "setting",
        [INSPECT_MEMBER] = "member",
    };
    json_t *causes = json_array();
    for (size_t i = 0; i < diff->causes.count; i++) {
        const struct inspect_cause *cause = &diff->causes.items[i];
        json_array_append_new(causes,
                              json_pack("{ss so so so so so so sI}", "kind", kinds[cause->kind],
                                        "subject", nx_string_to_json(arena, cause->subject),
                                        "aspect", nx_string_to_json(arena, cause->aspect), "a",
                                        nx_string_to_json(arena, cause->values[0]), "b",
                                        nx_string_to_json(arena, cause->values[1]), "op_name",
                                        nx_string_to_json(arena, cause->op_name), "source",
                                        nx_string_to_json(arena, cause->source), "repeats",
                                        (json_int_t)cause->repeat_count));
    }
    return json_pack("{si ss ss sb sb so sI sI sI}", "version", REPORT_VERSION, "a", files[0].name,
                     "b", files[1].name, "same", diff->same, "same_bytes", has_same_bytes(files),
                     "causes", causes, "affected", (json_int_t)diff->affected_count, "instructions",
                     (json_int_t)diff->instructions, "elided_constants",
                     (json_int_t)diff->elided_count);
}

[[nodiscard]] static bool open_inputs(struct command *command, struct inspect_file files[2],
                                      struct nx_error *error)
{
    const char *const *paths = command->arguments->positionals;
    if (command->arguments->positional_count != 2)
        return command_fail_usage(command, error, "expected two models or two NEFFs, but got %zu",
                                  command->arguments->positional_count);
    if (strcmp(paths[0], "-") == 0 && strcmp(paths[1], "-") == 0)
        return command_fail_usage(command, error, "only one file can be standard input");
    command->host->activity(command->host, NXCC_ACTIVITY_JOB, "Read", nullptr);
    for (size_t side = 0; side < 2; side++) {
        command_declare_model_input(command, paths[side]);
        if (!inspect_open_file(command->arena, paths[side], &files[side], error))
            return false;
    }
    bool is_neff[2] = {files[0].kind != NEFF_KIND_NONE, files[1].kind != NEFF_KIND_NONE};
    return is_neff[0] == is_neff[1] ||
           command_fail_usage(command, error,
                              "%s is a NEFF and %s is a model: expected two models or two NEFFs",
                              files[is_neff[1]].name, files[is_neff[0]].name);
}

[[nodiscard]] static bool run_diff(struct command *command, struct nx_error *error)
{
    struct inspect_file files[2] = {0};
    struct inspect_diff diff;
    if (!open_inputs(command, files, error))
        return false;
    command->host->activity(command->host, NXCC_ACTIVITY_JOB, "Compare", nullptr);
    if (!inspect_diff(command->arena, files, &diff, error))
        return false;
    command->host->activity(command->host, NXCC_ACTIVITY_JOB, nullptr, nullptr);

    bool is_json = command_get_value(command, "json")->integer;
    if (!is_json && diff.same)
        print_same(files);
    else if (!is_json)
        print_different(files, &diff, command_get_value(command, "all")->integer);
    if (!(is_json ? print_json_report(diff_to_json(command->arena, files, &diff), error)
                  : flush_standard_output(error)))
        return false;
    command->status = diff.same ? 0 : STATUS_DIFFERENT;
    return true;
}

const char *get_command_name(void)
{
    return "diff";
}

const struct nxcc_command_info *get_command_info(void)
{
    return &info;
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, run_diff);
}
