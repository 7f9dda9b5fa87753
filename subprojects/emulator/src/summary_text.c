/* Formats a summary for the terminal: findings by source line, then peak memory, then totals. */
#include "internal.h"

constexpr size_t MAX_LISTED_GRAPHS = 3;

/* One finding at one source line. */
struct entry {
    const char *source; /* null if unknown */
    size_t finding_index;
    struct nx_string_list graph_names;
};

struct entries {
    struct entry **items;
    size_t count, capacity;
};

static void add_graph_name(struct nx_arena *arena, struct entry *entry, const char *name)
{
    /* One name beyond the limit records that the list is incomplete. */
    if (name && entry->graph_names.count <= MAX_LISTED_GRAPHS &&
        !nx_string_list_contains(entry->graph_names, name))
        NX_PUSH(arena, &entry->graph_names, name);
}

static struct entry *add_entry(struct nx_arena *arena, struct entries *entries, const char *source,
                               size_t finding_index)
{
    struct entry *entry = NX_NEW(arena, struct entry, 1);
    *entry = (struct entry){.source = source, .finding_index = finding_index};
    NX_PUSH(arena, entries, entry);
    return entry;
}

static void add_finding_entries(struct nx_arena *arena, struct entries *entries,
                                const json_t *finding, size_t finding_index)
{
    const json_t *sites = json_object_get(finding, "sites");
    if (json_array_size(sites) == 0) {
        struct entry *entry = add_entry(arena, entries, nullptr, finding_index);
        const json_t *graphs = json_object_get(finding, "graphs");
        for (size_t i = 0; i < json_array_size(graphs); i++)
            add_graph_name(arena, entry, json_string_value(json_array_get(graphs, i)));
    }
    struct nx_map *entry_by_source = nx_map_new(arena);
    for (size_t i = 0; i < json_array_size(sites); i++) {
        const json_t *site = json_array_get(sites, i);
        const char *source = get_string_member(site, "source", "");
        void **slot = nx_map_get_slot(entry_by_source, source, strlen(source));
        if (!*slot)
            *slot = add_entry(arena, entries, *source ? source : nullptr, finding_index);
        add_graph_name(arena, *slot, get_string_member(site, "graph", nullptr));
    }
}

/* Orders by file and line number, with an unknown source last. */
static int compare_sources(const char *left, const char *right)
{
    return left && right ? strverscmp(left, right) : !left - !right;
}

static int compare_entries(const void *left_pointer, const void *right_pointer)
{
    const struct entry *left = *(struct entry *const *)left_pointer;
    const struct entry *right = *(struct entry *const *)right_pointer;
    int order = compare_sources(left->source, right->source);
    return order ? order
                 : (left->finding_index > right->finding_index) -
                       (left->finding_index < right->finding_index);
}

static void format_entry(struct nx_text *text, const struct entry *entry, const json_t *finding)
{
    nx_text_printf(text, "  %s [%s]: %s\n", get_string_member(finding, "severity", ""),
                   get_finding_label(finding), get_string_member(finding, "cause", ""));
    struct nx_string_list names = entry->graph_names;
    bool is_truncated = names.count > MAX_LISTED_GRAPHS;
    names.count -= is_truncated;
    if (names.count > 0)
        nx_text_printf(text, "    in %s%s\n", nx_join_strings(text->arena, names, ", "),
                       is_truncated ? " and others" : "");
    const char *remedy = get_string_member(finding, "remedy", nullptr);
    if (remedy)
        nx_text_printf(text, "    remedy: %s\n", remedy);
}

static void format_findings(struct nx_text *text, const json_t *findings)
{
    struct entries entries = {};
    for (size_t i = 0; i < json_array_size(findings); i++)
        add_finding_entries(text->arena, &entries, json_array_get(findings, i), i);
    if (entries.count == 0)
        return;
    qsort(entries.items, entries.count, sizeof(struct entry *), compare_entries);
    for (size_t i = 0; i < entries.count; i++) {
        const struct entry *entry = entries.items[i];
        if (i == 0 || compare_sources(entries.items[i - 1]->source, entry->source) != 0)
            nx_text_printf(text, "%s\n", entry->source ? entry->source : "(no source line)");
        format_entry(text, entry, json_array_get(findings, entry->finding_index));
    }
}

static struct nx_short_text format_size(const json_t *bytes)
{
    return nx_format_size((uint64_t)json_integer_value(bytes));
}

/* Consecutive cores whose peaks have the same text share a line. */
static void format_peaks(struct nx_text *text, const json_t *summary)
{
    const json_t *peaks = json_object_get(summary, "peak_memory_bytes");
    nx_text_printf(text, "Peak memory, of %s on each core:\n",
                   format_size(json_object_get(summary, "core_memory_bytes")).text);
    for (size_t first = 0, last; first < json_array_size(peaks); first = last + 1) {
        struct nx_short_text size = format_size(json_array_get(peaks, first));
        last = first;
        while (last + 1 < json_array_size(peaks) &&
               strcmp(size.text, format_size(json_array_get(peaks, last + 1)).text) == 0)
            last++;
        if (first == last)
            nx_text_printf(text, "  core %zu: %s\n", first, size.text);
        else
            nx_text_printf(text, "  cores %zu-%zu: %s\n", first, last, size.text);
    }
}

static const char *format_count(struct nx_arena *arena, const json_t *summary, const char *key,
                                const char *noun)
{
    json_int_t count = json_integer_value(json_object_get(summary, key));
    return nx_format(arena, "%" JSON_INTEGER_FORMAT " %s%s", count, noun, count == 1 ? "" : "s");
}

const char *emulator_format_summary(struct nx_arena *arena, const json_t *summary)
{
    struct nx_text text = nx_text_new(arena);
    format_findings(&text, json_object_get(summary, "findings"));
    format_peaks(&text, summary);
    nx_text_printf(
        &text, "Emulated %s on %s: %s, %s\n", format_count(arena, summary, "graph_count", "graph"),
        get_string_member(summary, "target", ""), format_count(arena, summary, "errors", "error"),
        format_count(arena, summary, "warnings", "warning"));
    return text.data;
}
