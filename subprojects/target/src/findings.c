/* Runs the rules in rules/ on every instruction, and groups the findings by cause. */
#include "rules/rules.h"
#include "target/rules.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool applies_to_release(const struct rule *rule, int release)
{
    const struct target_rule *catalog_entry = target_find_rule(rule->name);
    return !catalog_entry ||
           (release >= catalog_entry->first_release &&
            (!catalog_entry->last_release || release <= catalog_entry->last_release));
}

void report_finding(struct checker *checker, const struct rule *rule, const char *cause_format, ...)
{
    if (checker->downgrade_reason && rule->severity == TARGET_WARNING)
        return;
    char cause[1024];
    va_list arguments;
    va_start(arguments, cause_format);
    vsnprintf(cause, sizeof cause, cause_format, arguments);
    va_end(arguments);
    size_t length = strlen(cause);
    if (checker->downgrade_reason)
        snprintf(cause + length, sizeof cause - length, ", but %s", checker->downgrade_reason);

    void **slot = nx_map_get_slot(checker->by_cause, cause, strlen(cause));
    struct target_finding *finding = *slot;
    if (!finding) {
        finding = *slot = NX_NEW(checker->arena, struct target_finding, 1);
        *finding = (struct target_finding){
            .severity = checker->downgrade_reason ? TARGET_WARNING : rule->severity,
            .rule = rule->name,
            .code = rule->code,
            .cause = nx_strdup(checker->arena, cause),
            .remedy = format_remedy(checker, rule, cause),
        };
        if (applies_to_release(rule, target_get_release(checker->options)))
            NX_PUSH(checker->arena, &checker->found, finding);
        else if (!checker->options->release)
            NX_PUSH(checker->arena, &checker->older, finding);
    }
    size_t count = finding->sites.count;
    if (checker->instruction &&
        (count == 0 || finding->sites.items[count - 1] != checker->instruction))
        NX_PUSH(checker->arena, &finding->sites, checker->instruction);
}

static void check_instruction(struct checker *checker)
{
    uint8_t usage = checker->usage[checker->instruction->index];
    checker->downgrade_reason = usage & USAGE_LIVE ? nullptr : "here nothing uses the result";
    check_operation(checker);
    if (checker->instruction->opcode == HLO_CUSTOM_CALL)
        check_custom_call(checker);
    check_replica_groups(checker);
    check_known_issues(checker);
    check_wrong_results(checker);
    check_tensor_size(checker);
    check_operator_size(checker);
    if (!checker->downgrade_reason && !(usage & USAGE_STORED))
        checker->downgrade_reason = "here constant folding can remove it";
    check_types(checker);
}

static size_t add_findings(struct nx_arena *arena, struct target_finding_list *list,
                           struct target_finding_list unsorted, enum target_severity severity)
{
    size_t initial_count = list->count;
    for (size_t i = 0; i < unsorted.count; i++)
        if (unsorted.items[i]->severity == severity)
            NX_PUSH(arena, list, unsorted.items[i]);
    return list->count - initial_count;
}

void target_set_findings(struct nx_arena *arena, struct target_findings *findings,
                         struct target_finding_list unsorted)
{
    findings->list = (struct target_finding_list){0};
    findings->error_count = add_findings(arena, &findings->list, unsorted, TARGET_ERROR);
    findings->warning_count = add_findings(arena, &findings->list, unsorted, TARGET_WARNING);
}

struct target_findings target_check_module(struct nx_arena *arena, const struct hlo_module *module,
                                           const struct target_options *options)
{
    struct checker checker = {.arena = arena, .options = options, .by_cause = nx_map_new(arena)};
    struct usage usage = analyze_usage(arena, module);
    checker.shard_sizes = compute_shard_sizes(arena, module, options);
    checker.framework = identify_framework(module);
    check_io_size(&checker, module);
    struct target_instructions instructions =
        count_instructions(arena, module, &usage, &checker.shard_sizes);
    check_instruction_total(&checker, &instructions);
    /* Visit callers first: their instructions identify a site better than a combiner's do. */
    for (size_t k = module->computations.count; k-- > 0;) {
        const struct hlo_computation *computation = module->computations.items[k];
        checker.computation = computation;
        checker.in_entry = computation == module->entry;
        checker.usage = usage.bits[k];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            checker.instruction = computation->instructions.items[i];
            check_instruction(&checker);
        }
    }
    struct target_findings findings = {.older_release_findings = checker.older};
    target_set_findings(arena, &findings, checker.found);
    return findings;
}

const char *target_format_finding_summary(struct nx_arena *arena,
                                          const struct target_finding *finding)
{
    size_t count = finding->sites.count;
    if (count == 0)
        return finding->cause;
    const struct hlo_instruction *reported_instruction = finding->sites.items[0];
    for (size_t i = 1; i < count && !reported_instruction->origin->source; i++)
        if (finding->sites.items[i]->origin->source)
            reported_instruction = finding->sites.items[i];
    const char *site = hlo_describe_instruction(arena, reported_instruction);
    if (count == 1)
        return nx_format(arena, "%s: %s", finding->cause, site);
    return nx_format(arena, "%s: %s and %zu more", finding->cause, site, count - 1);
}
