/* The table by scope, as text. A long table shows only the outer scopes, and every level of the
 * scope that contains the first finding. */
#include "base/number.h"
#include "comparison.h"

#include <math.h>

constexpr size_t MAX_PRINTED_ROWS = 60;
constexpr int MAX_SCOPE_WIDTH = 100;
/* A row is marked if its error is this many times the largest one before it, and above --rtol. */
constexpr double MARKED_JUMP = 4;

/* Returns true if `inner` is `outer` or a scope within it. */
static bool is_within_scope(const char *inner, const char *outer)
{
    return nx_starts_with(inner, outer) &&
           (inner[strlen(outer)] == '\0' || inner[strlen(outer)] == '/');
}

static bool contains_site(const struct compare_row *row, const struct compare_site *site)
{
    return site->scope && is_within_scope(site->scope, row->site.scope) &&
           memcmp(&site->position, &row->site.position, sizeof site->position) == 0;
}

/* Returns the largest depth whose rows fit in MAX_PRINTED_ROWS, but at least that of the layers:
 * the first one with several rows. */
static size_t choose_max_depth(const struct compare_report *report)
{
    size_t printed_count = 0;
    for (size_t depth = 0;; depth++) {
        size_t count = 0;
        for (size_t i = 0; i < report->rows.count; i++)
            count += report->rows.items[i].depth <= depth;
        if (count > MAX_PRINTED_ROWS && printed_count > 3)
            return depth - 1;
        if (count == report->rows.count)
            return depth;
        printed_count = count;
    }
}

static const char *format_label(struct nx_arena *arena, const struct compare_row *row)
{
    return nx_format(arena, "%s%s", nx_make_printable(arena, row->site.scope),
                     compare_describe_position(arena, &row->site.position));
}

static bool *select_rows(const struct comparison *comparison, size_t *selected_count)
{
    const struct compare_report *report = &comparison->session->report;
    bool prints_all = command_get_value(comparison->command, "all")->integer;
    bool *is_selected = NX_NEW(comparison->command->arena, bool, report->rows.count);
    size_t max_depth = choose_max_depth(report);
    for (size_t i = 0; i < report->rows.count; i++) {
        const struct compare_row *row = &report->rows.items[i];
        is_selected[i] = prints_all ||
                         (row->depth <= max_depth && (*selected_count < 4 * MAX_PRINTED_ROWS ||
                                                      row->site.position.loop_depth == 0)) ||
                         contains_site(row, &report->first_mismatch) ||
                         contains_site(row, get_first_non_finite(report));
        *selected_count += is_selected[i];
    }
    return is_selected;
}

static void append_row(struct nx_text *text, const struct compare_row *row, int label_width,
                       bool is_marked)
{
    const struct nx_tensor_stats *stats = &row->cast;
    nx_text_printf(text, "%-*s", label_width, format_label(text->arena, row));
    if (!isnan(row->error))
        nx_text_printf(text, " %9.2e %10.3g %10.3g", row->error, stats->lowest, stats->highest);
    else
        nx_text_printf(text, " %9s %10s %10s", "-", "-", "-");
    nx_text_printf(text, " %8zu %8zu%s\n", stats->nan_count, stats->infinity_count,
                   is_marked ? "  <- jump" : "");
}

void append_table(struct nx_text *text, const struct comparison *comparison)
{
    const struct compare_report *report = &comparison->session->report;
    if (report->rows.count == 0)
        return;
    size_t selected_count = 0;
    const bool *is_selected = select_rows(comparison, &selected_count);
    int width = (int)strlen("scope");
    for (size_t i = 0; i < report->rows.count; i++)
        if (is_selected[i])
            width = NX_MAX(width, (int)strlen(format_label(text->arena, &report->rows.items[i])));
    width = NX_MIN(width, MAX_SCOPE_WIDTH);
    nx_text_printf(text, "%-*s %9s %10s %10s %8s %8s\n", width, "scope", "error", "min", "max",
                   "NaN", "infinite");
    double largest_error = 0;
    for (size_t i = 0; i < report->rows.count; i++) {
        const struct compare_row *row = &report->rows.items[i];
        if (!is_selected[i])
            continue;
        append_row(text, row, width,
                   !report->passed && row->error > MARKED_JUMP * largest_error &&
                       row->error > comparison->session->options.tolerance.relative);
        largest_error = fmax(largest_error, row->error);
    }
    if (selected_count < report->rows.count)
        nx_text_printf(text, "(%zu of %zu rows; --all prints every one)\n", selected_count,
                       report->rows.count);
    if (report->has_omitted_rows)
        nx_text_add(text, "(late loop iterations have no rows, to bound the memory)\n");
    nx_text_add(text, "\n");
}
