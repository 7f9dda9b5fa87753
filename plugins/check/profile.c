/* The sections of the text report on peak memory, scopes and the roofline. */
#include "report.h"

#include "base/number.h"

#include <stdio.h>

constexpr size_t MAX_PRINTED_GROUPS = 8;
constexpr size_t MAX_PRINTED_SCOPES = 16;

static const char *format_bytes(struct nx_arena *arena, double bytes)
{
    return nx_strdup(arena, nx_format_size(bytes < 0x1p63 ? (uint64_t)bytes : INT64_MAX).text);
}

static const char *format_seconds(struct nx_arena *arena, double seconds)
{
    if (seconds >= 1 || seconds == 0)
        return nx_format(arena, "%.3g s", seconds);
    return seconds >= 1e-3 ? nx_format(arena, "%.3g ms", seconds * 1e3)
                           : nx_format(arena, "%.3g us", seconds * 1e6);
}

static void print_live_group(const struct report *report, const struct target_live_group *group)
{
    struct nx_arena *arena = report->arena;
    printf("  %10s  %-10s  %s", nx_format_size(group->bytes).text,
           target_get_buffer_kind_name(group->kind), hlo_shape_to_text(arena, group->shape));
    if (group->buffer_count > 1)
        printf(" and %zu more", group->buffer_count - 1);
    if (group->scope > 0)
        printf(" in %s",
               nx_make_printable(arena, report->cost->profile.scopes.items[group->scope].name));
    if (group->source)
        printf(" at %s", nx_make_printable(arena, group->source));
    else if (group->scope == 0)
        printf(": %s", hlo_describe_instruction(arena, group->instruction));
    putchar('\n');
}

void report_print_peak(const struct report *report)
{
    const struct target_profile *profile = &report->cost->profile;
    if (profile->live_at_peak.count > 0)
        puts("\nLive at the peak:");
    uint64_t remaining_bytes = profile->peak_bytes;
    for (size_t i = 0; i < profile->live_at_peak.count; i++) {
        if (i == MAX_PRINTED_GROUPS && !report->list_all) {
            printf("  %10s  in %zu more groups; --all lists them\n",
                   nx_format_size(remaining_bytes).text, profile->live_at_peak.count - i);
            break;
        }
        const struct target_live_group *group = &profile->live_at_peak.items[i];
        print_live_group(report, group);
        remaining_bytes -= NX_MIN(remaining_bytes, group->bytes);
    }
    if (profile->remedies.count > 0)
        puts("\nTo reduce the peak:");
    for (size_t i = 0; i < profile->remedies.count; i++)
        printf("  %10s  %s\n", nx_format_size(profile->remedies.items[i].bytes).text,
               profile->remedies.items[i].advice);
}

/* Returns the greatest depth, at least 1, up to which all scopes fit the table. */
static size_t choose_scope_depth(const struct target_profile *profile)
{
    for (size_t depth = 1, previous_count = 0;; depth++) {
        size_t count = 0;
        for (size_t s = 0; s < profile->scopes.count; s++)
            count += profile->scopes.items[s].depth <= depth;
        if (count > MAX_PRINTED_SCOPES || count == previous_count)
            return NX_MAX(depth - 1, 1);
        previous_count = count;
    }
}

void report_print_scopes(const struct report *report)
{
    const struct target_profile *profile = &report->cost->profile;
    struct nx_arena *arena = report->arena;
    if (profile->scopes.count == 1)
        return;
    printf("\nScopes, on one core:\n  %10s  %11s  %11s  %10s  %10s\n", "parameters", "activations",
           "FLOPs", "moved", "sent");
    size_t max_depth = choose_scope_depth(profile), printed_count = 0;
    for (size_t s = 0; s < profile->scopes.count; s++) {
        const struct target_scope *scope = &profile->scopes.items[s];
        if (!report->list_all && (scope->depth > max_depth || printed_count == MAX_PRINTED_SCOPES))
            continue;
        printed_count++;
        printf("  %10s  %11s  %11s  %10s  %10s  %s\n", nx_format_size(scope->parameter_bytes).text,
               nx_format_size(scope->activation_bytes).text,
               report_format_flops(arena, scope->flops), format_bytes(arena, scope->moved_bytes),
               format_bytes(arena, scope->collective_bytes),
               s == 0 ? "(total)" : nx_make_printable(arena, scope->name));
    }
    if (printed_count < profile->scopes.count)
        printf("  and %zu more; --all lists them\n", profile->scopes.count - printed_count);
}

void report_print_roofline(const struct report *report)
{
    const struct target_profile *profile = &report->cost->profile;
    const struct target_roofline *roofline = &profile->roofline;
    struct nx_arena *arena = report->arena;
    if (!roofline->source)
        return;
    printf("\nRoofline: at least %s for each execution, bound by %s\n",
           format_seconds(arena, roofline->seconds), target_get_bound_name(roofline->bound));
    printf("  %11s  compute: %s of matrix products at %s/s\n",
           format_seconds(arena, roofline->compute_seconds),
           report_format_flops(arena, roofline->matmul_flops),
           report_format_flops(arena, roofline->peak_flops));
    printf("  %11s  memory: %s at %s/s\n", format_seconds(arena, roofline->memory_seconds),
           format_bytes(arena, profile->scopes.items[0].moved_bytes),
           format_bytes(arena, roofline->memory_bandwidth));
    if (roofline->communication_seconds > 0)
        printf("  %11s  communication: %s at %s/s; the shardings imply %s of it\n",
               format_seconds(arena, roofline->communication_seconds),
               format_bytes(arena, profile->scopes.items[0].collective_bytes),
               format_bytes(arena, roofline->link_bandwidth),
               format_bytes(arena, profile->implied_collective_bytes));
    printf("  This is a lower bound from AWS's peak rates, not compared with hardware. Source:\n"
           "  %s\n",
           roofline->source);
}
