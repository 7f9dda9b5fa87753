/* The sections of the text report on ranks and collectives. */
#include "report.h"

#include <inttypes.h>
#include <stdio.h>

constexpr int MAX_PRINTED_COLLECTIVES = 8;

static const char *describe_rank_style(const struct target_cost *cost)
{
    if (cost->ranks.needs_count)
        return " or more; the file does not state the rank count, so pass --ranks";
    if (cost->has_uncovered_ranks)
        return cost->ranks.is_explicit
                   ? "; its replica groups omit some ranks, so the host back end cannot run it"
                   : " or more; its replica groups omit some ranks, so the host back end cannot "
                     "run it";
    if (cost->ranks.style == HLO_GLOBAL)
        return ", with global shapes; memory is counted for one, from the shardings";
    return cost->ranks.style == HLO_PER_RANK ? ", which each run the model; values are per rank"
                                             : "";
}

void report_print_ranks(const struct report *report)
{
    printf("Ranks: %" PRId64 "%s\n\n", report->cost->ranks.count,
           describe_rank_style(report->cost));
}

static const char *format_groups(struct nx_arena *arena, const struct target_collective *collective)
{
    struct hlo_group_count groups = collective->groups;
    enum hlo_opcode opcode = collective->instruction->opcode;
    const char *plural = groups.groups == 1 ? "" : "s";
    if (opcode == HLO_COLLECTIVE_PERMUTE || opcode == HLO_COLLECTIVE_PERMUTE_START)
        return nx_format(arena, "%" PRId64 " pair%s", groups.groups, plural);
    return nx_format(arena, "%" PRId64 " group%s of %" PRId64, groups.groups, plural, groups.size);
}

void report_print_collectives(const struct report *report)
{
    const struct target_collective *collectives = report->cost->collectives.items;
    size_t count = report->cost->collectives.count;
    size_t printed_count =
        report->list_all || count <= MAX_PRINTED_COLLECTIVES + 1 ? count : MAX_PRINTED_COLLECTIVES;
    if (count == 0)
        return;
    double total_bytes = 0;
    for (size_t i = 0; i < count; i++)
        total_bytes += (double)collectives[i].sent_bytes * collectives[i].execution_count;
    printf("\nCollectives: each rank sends %s in all\n",
           nx_format_size(total_bytes < 0x1p63 ? (uint64_t)total_bytes : INT64_MAX).text);
    printf("  %10s  %10s\n", "operands", "sent");
    for (size_t i = 0; i < printed_count; i++) {
        printf("  %10s  %10s  %s over %s", nx_format_size(collectives[i].bytes).text,
               nx_format_size(collectives[i].sent_bytes).text,
               hlo_opcodes[collectives[i].instruction->opcode].name,
               format_groups(report->arena, &collectives[i]));
        if (collectives[i].execution_count != 1)
            printf(", %.15g times", collectives[i].execution_count);
        printf(": %s\n", hlo_describe_instruction(report->arena, collectives[i].instruction));
    }
    if (printed_count < count)
        printf("  and %zu more; --all lists them\n", count - printed_count);
}
