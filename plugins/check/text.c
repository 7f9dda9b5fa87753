/* The text report: findings, then costs, then a one-line summary. */
#include "report.h"

#include "base/map.h"

#include <stdio.h>
#include <string.h>

constexpr int MAX_PRINTED_LOCATIONS = 3;
constexpr int MAX_PRINTED_OPCODES = 8;

/* The instructions of a finding that share one source line. */
struct location {
    const struct hlo_instruction *first;
    size_t count;
};

static const char *get_plural_suffix(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Groups the sites of `finding` by source line: one line often produces an instruction in each of
 * hundreds of layers. */
static void print_locations(struct nx_arena *arena, const struct target_finding *finding)
{
    struct nx_map *by_origin = nx_map_new(arena);
    struct location locations[MAX_PRINTED_LOCATIONS] = {0};
    size_t location_count = 0, printed_count = 0;
    /* Sites with a source line take priority. */
    for (int with_source = 1; with_source >= 0; with_source--)
        for (size_t i = 0; i < finding->sites.count; i++) {
            const struct hlo_instruction *site = finding->sites.items[i];
            const struct hlo_origin *origin = site->origin;
            if ((origin->source != nullptr) != with_source ||
                (!with_source && location_count == MAX_PRINTED_LOCATIONS))
                continue;
            const char *key = with_source ? origin->source : site->name;
            void **slot = nx_map_get_slot(by_origin, key, strlen(key));
            if (!*slot && location_count < MAX_PRINTED_LOCATIONS) {
                locations[location_count].first = site;
                *slot = &locations[location_count++];
            }
            if (*slot) {
                ((struct location *)*slot)->count++;
                printed_count++;
            }
        }
    for (size_t i = 0; i < location_count; i++) {
        printf("    %s", hlo_describe_instruction(arena, locations[i].first));
        if (locations[i].count > 1)
            printf(", and %zu more there", locations[i].count - 1);
        putchar('\n');
    }
    if (printed_count < finding->sites.count)
        printf("    and %zu more; --all lists them\n", finding->sites.count - printed_count);
}

static void print_finding(struct nx_arena *arena, const struct target_finding *finding,
                          bool list_all)
{
    size_t count = finding->sites.count;
    printf("%s: ", target_get_severity_name(finding->severity));
    if (finding->code)
        printf("[%s] ", finding->code);
    printf("%s", finding->cause);
    if (count > 0)
        printf(" (%zu instruction%s)", count, get_plural_suffix(count));
    putchar('\n');
    if (!list_all)
        print_locations(arena, finding);
    for (size_t i = 0; list_all && i < count; i++)
        printf("    %s\n", hlo_describe_instruction(arena, finding->sites.items[i]));
    printf("  remedy: %s\n  rule: %s\n\n", finding->remedy, finding->rule);
}

static void print_bytes(uint64_t bytes, const char *label)
{
    printf("  %10s  %s\n", nx_format_size(bytes).text, label);
}

static void print_memory(const struct target_memory *memory)
{
    printf("Device memory: %s at the peak, %s available to a logical core\n",
           nx_format_size(memory->peak).text, nx_format_size(memory->available).text);
    print_bytes(memory->inputs, "inputs");
    print_bytes(memory->outputs, "outputs");
    if (memory->aliased > 0)
        print_bytes(memory->aliased, "of the outputs reuse inputs, and count once");
    print_bytes(memory->constants, "constants");
    print_bytes(memory->intermediates, "intermediates, estimated after fusion");
}

static void print_largest_tensors(struct nx_arena *arena, const struct target_cost *cost)
{
    if (cost->largest_count > 0)
        puts("\nLargest tensors:");
    for (size_t i = 0; i < cost->largest_count; i++) {
        const struct target_tensor *tensor = &cost->largest[i];
        print_bytes(tensor->bytes,
                    nx_format(arena, "%s  %s", hlo_shape_to_text(arena, tensor->shape),
                              hlo_describe_instruction(arena, tensor->instruction)));
    }
}

static void print_flops(struct nx_arena *arena, const struct target_cost *cost, bool list_all)
{
    printf("\nFLOPs by opcode: %s in all\n", report_format_flops(arena, cost->flops));
    size_t count = cost->opcodes.count;
    size_t printed_count =
        list_all || count <= MAX_PRINTED_OPCODES + 1 ? count : MAX_PRINTED_OPCODES;
    double other_flops = 0;
    for (size_t i = 0; i < count; i++) {
        const struct target_opcode_cost *row = &cost->opcodes.items[i];
        if (i < printed_count)
            printf("  %11s %5.1f%%  %s (%zu)\n", report_format_flops(arena, row->flops),
                   100 * row->flops / cost->flops, hlo_opcodes[row->opcode].name,
                   row->instruction_count);
        else
            other_flops += row->flops;
    }
    if (printed_count < count)
        printf("  %11s %5.1f%%  %zu other opcodes\n", report_format_flops(arena, other_flops),
               100 * other_flops / cost->flops, count - printed_count);
    if (cost->uncounted_loops > 0)
        printf("  Counted once: %zu loop%s of unknown length\n", cost->uncounted_loops,
               get_plural_suffix(cost->uncounted_loops));
    if (cost->opaque_calls > 0)
        printf("  Not counted: %zu custom call%s or other opaque operation%s\n", cost->opaque_calls,
               get_plural_suffix(cost->opaque_calls), get_plural_suffix(cost->opaque_calls));
}

static void print_instructions(struct nx_arena *arena,
                               const struct target_instructions *instructions)
{
    printf("\nGenerated instructions: at least %s, against a limit of %s\n",
           target_format_count(arena, instructions->lower_bound),
           target_format_count(arena, instructions->limits.graph));
    for (size_t i = 0; i < instructions->largest_count && instructions->largest[i].count > 1; i++) {
        const struct hlo_instruction *instruction = instructions->largest[i].instruction;
        printf("  %11s  %s  %s\n", target_format_count(arena, instructions->largest[i].count),
               hlo_get_opcode_name(instruction), hlo_describe_instruction(arena, instruction));
    }
    puts("  This is a lower bound: AWS's compiler can generate over 100 times as many");
}

static void print_brief_findings(const struct report *report, const char *heading,
                                 struct target_finding_list findings)
{
    for (size_t i = 0; i < findings.count; i++)
        printf("%s: %s (rule %s)\n", heading,
               target_format_finding_summary(report->arena, findings.items[i]),
               findings.items[i]->rule);
    if (findings.count > 0)
        putchar('\n');
}

static void print_summary(const struct report *report)
{
    const struct target_findings *findings = &report->findings;
    printf("%s on %s", report->path, report->options.target.name);
    if (report->options.release)
        printf(" with neuronx-cc 2.%d", report->options.release);
    printf(": %zu error%s, %zu warning%s", findings->error_count,
           get_plural_suffix(findings->error_count), findings->warning_count,
           get_plural_suffix(findings->warning_count));
    if (report->allowed.count > 0)
        printf(", %zu allowed", report->allowed.count);
    putchar('\n');
}

void report_print(const struct report *report)
{
    const struct target_findings *findings = &report->findings;
    if (!report->module) {
        if (report->has_multiple_models)
            printf("%s: cannot be read\n", report->path);
        return;
    }
    bool prints_costs = report->cost && (report->list_all || !report->has_multiple_models);
    bool has_details = prints_costs || findings->list.count ||
                       findings->older_release_findings.count || report->allowed.count;
    if (report->has_multiple_models && has_details)
        printf("== %s ==\n", report->path);
    for (size_t i = 0; i < findings->list.count; i++)
        print_finding(report->arena, findings->list.items[i], report->list_all);
    print_brief_findings(report, "allowed", report->allowed);
    print_brief_findings(report, "with an older --compiler-version",
                         findings->older_release_findings);
    if (prints_costs) {
        report_print_ranks(report);
        print_memory(&report->cost->memory);
        report_print_peak(report);
        print_largest_tensors(report->arena, report->cost);
        report_print_collectives(report);
        print_flops(report->arena, report->cost, report->list_all);
        report_print_scopes(report);
        report_print_roofline(report);
        print_instructions(report->arena, &report->cost->instructions);
        putchar('\n');
    }
    print_summary(report);
    if (report->has_multiple_models && has_details)
        putchar('\n');
}
