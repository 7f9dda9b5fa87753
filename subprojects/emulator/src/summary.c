/* Merges the journal's records. Every key is always present; later releases only add keys. */
#include "base/file.h"
#include "internal.h"

constexpr int SUMMARY_VERSION = 1;

/* One cause, over all graphs. */
struct merged_finding {
    json_t *json;
    struct nx_map *sources; /* the set of source lines that `json` lists */
};

struct merger {
    struct nx_arena *arena;
    struct nx_map *lines, *digests; /* sets */
    struct nx_map *findings;        /* struct merged_finding, by severity, rule, code and cause */
    json_t *errors, *warnings;
    size_t graph_count;
};

static struct merged_finding *get_merged_finding(struct merger *merger, json_t *finding)
{
    const char *key = nx_format(merger->arena, "%d\n%s\n%s\n%s", is_error_finding(finding),
                                get_string_member(finding, "rule", ""), get_finding_label(finding),
                                get_string_member(finding, "cause", ""));
    void **slot = nx_map_get_slot(merger->findings, key, strlen(key));
    if (!*slot) {
        struct merged_finding *merged = *slot = NX_NEW(merger->arena, struct merged_finding, 1);
        merged->sources = nx_map_new(merger->arena);
        merged->json = nx_json_own(merger->arena, json_copy(finding));
        json_object_update_new(merged->json,
                               json_pack("{si s[] s[]}", "count", 0, "sites", "graphs"));
        json_array_append(is_error_finding(finding) ? merger->errors : merger->warnings,
                          merged->json);
    }
    return *slot;
}

static void merge_finding(struct merger *merger, json_t *finding, json_t *graph_name)
{
    struct merged_finding *merged = get_merged_finding(merger, finding);
    json_t *count = json_object_get(merged->json, "count");
    json_integer_set(count, json_integer_value(count) +
                                json_integer_value(json_object_get(finding, "count")));
    if (json_is_string(graph_name))
        json_array_append(json_object_get(merged->json, "graphs"), graph_name);
    json_t *merged_sites = json_object_get(merged->json, "sites");
    const json_t *sites = json_object_get(finding, "sites");
    for (size_t i = 0; i < json_array_size(sites); i++) {
        json_t *site = json_array_get(sites, i);
        json_object_set(site, "graph", graph_name);
        if (insert_key(merged->sources, get_string_member(site, "source", "")) ||
            json_array_size(merged_sites) < MAX_LISTED_SITES)
            json_array_append(merged_sites, site);
    }
}

static void merge_record(struct merger *merger, struct nx_bytes line)
{
    void **slot = nx_map_get_slot(merger->lines, line.data, line.size);
    if (*slot)
        return;
    *slot = merger;
    /* A process that was killed during its write leaves a partial record, which is skipped. */
    struct nx_error error;
    json_t *record = nx_json_parse(merger->arena, line, 0, JOURNAL_FILE_NAME, &error);
    const char *digest = get_string_member(record, "digest", nullptr);
    merger->graph_count += digest && insert_key(merger->digests, digest);
    const json_t *findings = json_object_get(record, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        merge_finding(merger, json_array_get(findings, i), json_object_get(record, "graph"));
}

json_t *emulator_read_summary(struct nx_arena *arena, const struct emulator_workspace *workspace,
                              struct nx_error *error)
{
    struct nx_bytes journal;
    _Atomic uint64_t *peaks = emulator_map_peaks(arena, workspace, error);
    if (!peaks || !nx_file_read(arena, get_workspace_path(arena, workspace, JOURNAL_FILE_NAME),
                                UINT64_MAX, &journal, error))
        return nullptr;
    struct merger merger = {
        .arena = arena,
        .lines = nx_map_new(arena),
        .digests = nx_map_new(arena),
        .findings = nx_map_new(arena),
        .errors = nx_json_own(arena, json_array()),
        .warnings = nx_json_own(arena, json_array()),
    };
    for (size_t offset = 0, length; offset < journal.size; offset += length + 1) {
        const uint8_t *line = journal.data + offset;
        const uint8_t *newline = memchr(line, '\n', journal.size - offset);
        length = newline ? (size_t)(newline - line) : journal.size - offset;
        if (length > 0)
            merge_record(&merger, (struct nx_bytes){line, length});
    }

    json_t *findings = json_copy(merger.errors), *peak_bytes = json_array();
    json_array_extend(findings, merger.warnings);
    for (size_t i = 0; i < workspace->config.core_count; i++)
        json_array_append_new(peak_bytes, json_integer((json_int_t)peaks[i]));
    json_t *summary = json_pack(
        "{si ss si sI sb sI sI so sI so}", "version", SUMMARY_VERSION, "target",
        workspace->target.name, "lnc", workspace->lnc, "graph_count",
        (json_int_t)merger.graph_count, "ok", json_array_size(merger.errors) == 0, "errors",
        (json_int_t)json_array_size(merger.errors), "warnings",
        (json_int_t)json_array_size(merger.warnings), "findings", findings, "core_memory_bytes",
        (json_int_t)workspace->target.core_memory, "peak_memory_bytes", peak_bytes);
    if (!summary)
        nx_fail(error, "out of memory: cannot build the summary");
    return nx_json_own(arena, summary);
}
