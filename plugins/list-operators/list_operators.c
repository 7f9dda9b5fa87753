/* `nxcc list-operators`: prints the table that the target check itself uses. */
#include "support/command.h"
#include "support/print.h"
#include "target/operators.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int REPORT_VERSION = 1;

static const struct nxcc_flag flags[] = {
    {.name = "framework",
     .type = NXCC_FLAG_ENUM,
     .choices = "XLA",
     .default_value = "XLA",
     .help = "The family of operators."},
    {.name = "target",
     .type = NXCC_FLAG_ENUM,
     .choices = TARGET_NAMES,
     .value_name = "TARGET",
     .help = "List every HLO opcode instead, with its status on this target and on the host."},
    {.name = "json",
     .type = NXCC_FLAG_BOOL,
     .help = "Print every HLO opcode and its status as one JSON object."},
};

static const struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "List the operators that Neuron targets support",
    .flags = NXCC_FLAGS(flags),
    .usage = "[flags]",
    .description = "Prints the operator names that AWS documents, one a line. That list leaves out "
                   "much that compiles; --target shows all that is known of each opcode.",
};

struct name_list {
    const char **items;
    size_t count, capacity;
};

static bool is_public(enum hlo_opcode opcode)
{
    return !(hlo_opcodes[opcode].traits & HLO_PRIVATE);
}

static const char *get_host_support(enum hlo_opcode opcode)
{
    if (hlo_opcodes[opcode].traits & HLO_NO_HOST)
        return target_get_support_name(TARGET_UNSUPPORTED);
    /* The host runs only some custom calls. */
    bool is_restricted = opcode == HLO_CUSTOM_CALL;
    return target_get_support_name(is_restricted ? TARGET_RESTRICTED : TARGET_SUPPORTED);
}

static void add_listed_names(struct nx_arena *arena, enum hlo_opcode opcode,
                             struct name_list *names)
{
    for (const char *cursor = target_get_operator(opcode, nullptr).listed_as; cursor && *cursor;) {
        size_t length = strcspn(cursor, " ");
        NX_PUSH(arena, names, nx_strndup(arena, cursor, length));
        cursor += length + (cursor[length] == ' ');
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Prints no heading, because callers parse the output as one name per line. */
static void print_names(struct nx_arena *arena)
{
    struct name_list names = {0};
    for (enum hlo_opcode opcode = 0; opcode < HLO_OPCODE_COUNT; opcode++)
        add_listed_names(arena, opcode, &names);
    qsort(names.items, names.count, sizeof *names.items, compare_names);
    for (size_t i = 0; i < names.count; i++)
        puts(names.items[i]);
}

static void print_row(const char *opcode, const char *target_status, const char *host_status,
                      const char *note)
{
    printf("%-26s %-12s ", opcode, target_status);
    if (note)
        printf("%-12s %s\n", host_status, note);
    else
        puts(host_status);
}

static void print_table(const struct target *target)
{
    print_row("opcode", target->name, "host", "on the target");
    for (enum hlo_opcode opcode = 0; opcode < HLO_OPCODE_COUNT; opcode++) {
        struct target_operator operator_info = target_get_operator(opcode, target);
        if (is_public(opcode))
            print_row(hlo_opcodes[opcode].name, target_get_support_name(operator_info.support),
                      get_host_support(opcode), operator_info.note);
    }
}

static json_t *operator_to_json(struct nx_arena *arena, enum hlo_opcode opcode,
                                const struct target *target)
{
    struct target_operator operator_info = target_get_operator(opcode, target);
    struct name_list names = {0};
    add_listed_names(arena, opcode, &names);
    json_t *listed_names = json_array();
    for (size_t i = 0; i < names.count; i++)
        json_array_append_new(listed_names, json_string(names.items[i]));
    return json_pack("{ss so ss ss ss? sb sb ss?}", "opcode", hlo_opcodes[opcode].name, "listed_as",
                     listed_names, "status", target_get_support_name(operator_info.support), "host",
                     get_host_support(opcode), "code", operator_info.code, "inferred",
                     operator_info.inferred, "c64", operator_info.supports_c64, "note",
                     operator_info.note);
}

static json_t *table_to_json(struct nx_arena *arena, const struct target *target)
{
    json_t *operators = json_array();
    for (enum hlo_opcode opcode = 0; opcode < HLO_OPCODE_COUNT; opcode++)
        if (is_public(opcode))
            json_array_append_new(operators, operator_to_json(arena, opcode, target));
    return json_pack("{si ss? so}", "version", REPORT_VERSION, "target",
                     target ? target->name : nullptr, "operators", operators);
}

[[nodiscard]] static bool list_operators(struct command *command, struct nx_error *error)
{
    if (command->arguments->positional_count > 0) {
        command_fail_usage(command, error,
                           "list-operators takes no positional argument, but got '%s'",
                           nx_make_printable(command->arena, command->arguments->positionals[0]));
        return nx_set_hint(error,
                           "to check a model's operators, use `%s check MODEL --target TARGET`",
                           command->host->program_name);
    }
    const char *name = command_get_value(command, "target")->text;
    struct target target;
    if (name && !target_select(name, nullptr, &target, error))
        return false;
    if (command_get_value(command, "json")->integer)
        return print_json_report(table_to_json(command->arena, name ? &target : nullptr), error);
    if (name)
        print_table(&target);
    else
        print_names(command->arena);
    return flush_standard_output(error);
}

const char *get_command_name(void)
{
    return "list-operators";
}

const struct nxcc_command_info *get_command_info(void)
{
    return &info;
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, list_operators);
}
