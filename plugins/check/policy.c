/* --allow, --warnings-as-errors and --max-device-memory. */
#include "policy.h"

#include "base/quantity.h"
#include "target/rules.h"

#include <inttypes.h>
#include <string.h>

static const char *strip_code_prefix(const char *code)
{
    return nx_starts_with(code, "NCC_") ? code + strlen("NCC_") : code;
}

static bool is_error_code(const char *name)
{
    size_t letter_count = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return letter_count == 4 && strspn(name + letter_count, "0123456789") == 3 &&
           !name[letter_count + 3];
}

static bool reject_unknown_rule(struct command *command, const char *name, struct nx_error *error)
{
    struct nx_string_list names = {0};
    for (size_t i = 0; i < target_rule_count; i++)
        NX_PUSH(command->arena, &names, target_rules[i].name);
    const char *nearest = nx_find_closest_match(name, names.items, names.count);
    command_fail_usage(command, error, "argument --allow: there is no rule named '%s'",
                       nx_make_printable(command->arena, name));
    if (nearest)
        return nx_set_hint(error, "did you mean %s?", nearest);
    return nx_set_hint(error, "pass the rule name of a finding, or a code such as NCC_EVRF029");
}

bool policy_read(struct command *command, const struct compile_options *request, struct policy *out,
                 struct nx_error *error)
{
    struct policy policy = {
        .request = request,
        .warnings_as_errors = command_get_value(command, "warnings-as-errors")->integer,
    };
    const struct nxcc_value *allow = command_get_value(command, "allow");
    for (size_t i = 0; i < allow->count; i++)
        nx_string_list_add_tokens(command->arena, &policy.allowed, allow->words[i], ", ");
    for (size_t i = 0; i < policy.allowed.count; i++) {
        const char *name = policy.allowed.items[i];
        policy.allowed.items[i] = strip_code_prefix(name);
        if (!is_error_code(strip_code_prefix(name)) && !target_find_rule(name))
            return reject_unknown_rule(command, name, error);
    }
    const char *size = command_get_value(command, "max-device-memory")->text;
    if (size && (!nx_parse_size(size, &policy.memory_budget) || policy.memory_budget == 0))
        return command_fail_usage(command, error,
                                  "argument --max-device-memory: invalid value: '%s' (expected a "
                                  "size above 0, such as 512M or 12G)",
                                  nx_make_printable(command->arena, size));
    *out = policy;
    return true;
}

static bool is_allowed(const struct policy *policy, const struct target_finding *finding)
{
    /* No other rule runs on an invalid module, so this finding cannot be allowed. */
    if (strcmp(finding->rule, "invalid-module") == 0)
        return false;
    return nx_string_list_contains(policy->allowed, finding->rule) ||
           (finding->code &&
            nx_string_list_contains(policy->allowed, strip_code_prefix(finding->code))) ||
           compile_options_is_error_suppressed(policy->request, finding->code);
}

static void check_memory_budget(struct report *report)
{
    uint64_t budget = report->memory_budget, needed = report->cost ? report->cost->memory.peak : 0;
    if (budget == 0 || needed <= budget)
        return;
    struct target_finding *finding = NX_NEW(report->arena, struct target_finding, 1);
    *finding = (struct target_finding){
        .severity = TARGET_ERROR,
        .rule = "memory-budget",
        .cause =
            nx_format(report->arena,
                      "the estimated peak on one core is %s (%" PRIu64 " bytes), but "
                      "--max-device-memory allows %s (%" PRIu64 " bytes)",
                      nx_format_size(needed).text, needed, nx_format_size(budget).text, budget),
        .remedy = target_describe_remedies(report->arena, &report->cost->profile),
    };
    NX_PUSH(report->arena, &report->findings.list, finding);
}

void policy_apply(const struct policy *policy, struct report *report)
{
    check_memory_budget(report);
    struct target_finding_list counted = {0};
    for (size_t i = 0; i < report->findings.list.count; i++) {
        struct target_finding *finding = report->findings.list.items[i];
        bool allowed = is_allowed(policy, finding);
        if (!allowed && policy->warnings_as_errors)
            finding->severity = TARGET_ERROR;
        NX_PUSH(report->arena, allowed ? &report->allowed : &counted, finding);
    }
    target_set_findings(report->arena, &report->findings, counted);
}
