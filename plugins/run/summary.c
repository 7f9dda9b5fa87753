/* Measures the results, and prints a few lines on them. */
#include "summary.h"

#include "base/number.h"
#include "support/print.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

constexpr int MAX_ROWS = 10;

void summary_measure(struct nx_arena *arena, struct summary *summary, void *const *results,
                     const void *const *expected)
{
    const struct hlo_io_specs *specs = &summary->program->signature.outputs;
    summary->count = summary->program->rank_count * specs->count;
    summary->stats = NX_NEW(arena, struct nx_tensor_stats, summary->count);
    summary->differences = expected ? NX_NEW(arena, struct nx_difference, summary->count) : nullptr;
    for (size_t i = 0; i < summary->count; i++) {
        const struct hlo_shape *shape = specs->items[i % specs->count].shape;
        if (expected) {
            summary->differences[i] =
                nx_compare_tensors(shape->type, results[i], expected[i], hlo_count_elements(shape),
                                   summary->tolerance);
            summary->stats[i] = summary->differences[i].actual;
            summary->mismatched += summary->differences[i].mismatch_count > 0;
            summary->unverified_count +=
                summary->inputs->random_count > 0 && nx_has_only_nans(&summary->differences[i]);
        } else {
            summary->stats[i] =
                nx_compute_tensor_stats(shape->type, results[i], hlo_count_elements(shape));
        }
        summary->non_finite += summary->stats[i].nan_count + summary->stats[i].infinity_count > 0;
    }
}

static const char *format_value_range(struct nx_arena *arena, enum nx_type type,
                                      const struct nx_tensor_stats *stats)
{
    struct nx_text text = nx_text_new(arena);
    int digits = nx_is_integer(type) ? 15 : 6;
    if (stats->lowest <= stats->highest)
        nx_text_printf(&text, "%.*g", digits, stats->lowest);
    if (stats->lowest < stats->highest)
        nx_text_printf(&text, " to %.*g", digits, stats->highest);
    if (stats->nan_count + stats->infinity_count > 0)
        nx_text_printf(&text, "%s%s", text.size ? "; " : "",
                       nx_format_non_finite_counts(arena, stats));
    return text.size ? text.data : "empty";
}

/* Which rows to show: all of a comparison, or else the first few, non-finite ones before others. */
static bool *choose_rows(struct nx_arena *arena, const struct summary *summary)
{
    bool *is_printed = NX_NEW(arena, bool, summary->count);
    size_t non_finite_quota = MAX_ROWS,
           finite_quota = MAX_ROWS - NX_MIN(MAX_ROWS, summary->non_finite);
    for (size_t i = 0; i < summary->count; i++) {
        size_t *quota = summary->stats[i].nan_count + summary->stats[i].infinity_count
                            ? &non_finite_quota
                            : &finite_quota;
        is_printed[i] = summary->differences || *quota > 0;
        *quota -= *quota > 0;
    }
    return is_printed;
}

static void print_rows(struct nx_arena *arena, const struct summary *summary)
{
    const struct hlo_io_specs *specs = &summary->program->signature.outputs;
    const bool *is_printed = choose_rows(arena, summary);
    struct row {
        const char *title, *shape;
    } *rows = NX_NEW(arena, struct row, summary->count);
    int title_width = 0, shape_width = 0;
    size_t hidden = 0;
    for (size_t i = 0; i < summary->count; i++) {
        hidden += !is_printed[i];
        if (!is_printed[i])
            continue;
        const struct hlo_io_spec *spec = &specs->items[i % specs->count];
        const char *rank = format_rank_prefix(arena, summary->program, i / specs->count);
        rows[i] = (struct row){nx_format(arena, "%s%s", rank, format_io_spec_title(arena, spec)),
                               hlo_shape_to_text(arena, spec->shape)};
        title_width = NX_MAX(title_width, (int)strlen(rows[i].title));
        shape_width = NX_MAX(shape_width, (int)strlen(rows[i].shape));
    }
    for (size_t i = 0; i < summary->count; i++) {
        if (!is_printed[i])
            continue;
        printf("%-*s  %-*s  %s\n", title_width, rows[i].title, shape_width, rows[i].shape,
               format_value_range(arena, specs->items[i % specs->count].shape->type,
                                  &summary->stats[i]));
        if (summary->differences)
            printf("  %s\n", nx_format_difference(arena, &summary->differences[i]));
    }
    if (hidden > 0)
        printf("and %zu more, which --json lists\n", hidden);
}

static const char *get_plural_suffix(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_inputs(const struct summary *summary)
{
    size_t input_count = summary->program->signature.inputs.count;
    size_t random = summary->inputs->random_count,
           unused_count = summary->inputs->unused_keys.count;
    if (random + unused_count == 0)
        return;
    printf("%zu input%s: %zu read, %zu random", input_count, get_plural_suffix(input_count),
           input_count - random, random);
    if (unused_count > 0)
        printf("; %zu key%s no input", unused_count, unused_count == 1 ? " fits" : "s fit");
    putchar('\n');
}

bool summary_print(struct nx_arena *arena, const struct summary *summary, struct nx_error *error)
{
    print_inputs(summary);
    print_rows(arena, summary);
    printf("%zu output%s", summary->count, get_plural_suffix(summary->count));
    if (summary->program->rank_count > 1)
        printf(" of %zu ranks", summary->program->rank_count);
    if (summary->directory)
        printf(" in %s", nx_make_printable(arena, summary->directory));
    if (summary->non_finite > 0)
        printf(", %zu with NaN or infinity", summary->non_finite);
    if (summary->differences && summary->mismatched + summary->unverified_count == 0)
        printf(", as expected");
    printf("; executed in %.3f ms", summary->seconds * 1e3);
    if (summary->repeat > 1)
        printf(" (mean of %" PRId64 ")", summary->repeat);
    putchar('\n');
    return flush_standard_output(error);
}
