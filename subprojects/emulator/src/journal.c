/* Appends graphs and findings to the journal, one JSON object per line. Each record is a single
 * write() with O_APPEND, so concurrent processes need no lock. */
#include "base/file.h"
#include "hlo/io.h"
#include "internal.h"
#include "target/rules.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <unistd.h>

constexpr size_t DIGEST_BYTES = 8;
constexpr size_t MAX_FILE_STEM_LENGTH = 80;

static json_t *string_to_json(struct nx_arena *arena, const char *text)
{
    return text ? json_string(nx_make_printable(arena, text)) : json_null();
}

static json_t *release_to_json(int release)
{
    return release ? json_sprintf("2.%d", release) : json_null();
}

/* Appends `finding` with the keys of `nxcc check --json`, and returns its empty list of sites. */
static json_t *append_finding(struct nx_arena *arena, json_t *findings,
                              const struct engine_finding *finding)
{
    const struct target_rule *rule = target_find_rule(finding->rule);
    json_t *entry = json_pack("{ss sb ss ss? so so so so sI s[]}", "severity",
                              target_get_severity_name(finding->severity), "allowed", false, "rule",
                              finding->rule, "code", finding->code, "cause",
                              string_to_json(arena, finding->cause), "remedy",
                              string_to_json(arena, finding->remedy), "first_release",
                              release_to_json(rule ? rule->first_release : 0), "last_release",
                              release_to_json(rule ? rule->last_release : 0), "count",
                              (json_int_t)finding->site_count, "sites");
    json_array_append(findings, nx_json_own(arena, entry));
    return json_object_get(entry, "sites");
}

/* `sources` is the set of source lines in `sites`. `instruction` may be null. */
static void append_site(struct nx_arena *arena, json_t *sites, struct nx_map *sources,
                        struct engine_site site, const struct hlo_instruction *instruction)
{
    if (!insert_key(sources, site.source ? site.source : "") &&
        json_array_size(sites) >= MAX_LISTED_SITES)
        return;
    json_array_append_new(
        sites,
        json_pack("{so ss? so so so}", "instruction", string_to_json(arena, site.name), "opcode",
                  instruction ? hlo_get_opcode_name(instruction) : nullptr, "op_type",
                  string_to_json(arena, instruction ? instruction->origin->op_type : nullptr),
                  "op_name", string_to_json(arena, site.op_name), "source",
                  string_to_json(arena, site.source)));
}

static void append_adapter_finding(struct nx_arena *arena, json_t *findings,
                                   const struct engine_finding *finding)
{
    json_t *sites = append_finding(arena, findings, finding);
    struct nx_map *sources = nx_map_new(arena);
    for (size_t i = 0; i < finding->site_count; i++)
        append_site(arena, sites, sources, finding->sites[i], nullptr);
}

static void append_target_finding(struct nx_arena *arena, json_t *findings,
                                  const struct target_finding *finding)
{
    json_t *sites = append_finding(arena, findings,
                                   &(struct engine_finding){.severity = finding->severity,
                                                            .rule = finding->rule,
                                                            .code = finding->code,
                                                            .cause = finding->cause,
                                                            .remedy = finding->remedy,
                                                            .site_count = finding->sites.count});
    struct nx_map *sources = nx_map_new(arena);
    for (size_t i = 0; i < finding->sites.count; i++) {
        const struct hlo_instruction *instruction = finding->sites.items[i];
        struct engine_site site = {.name = instruction->name,
                                   .op_name = instruction->origin->op_name,
                                   .source = instruction->origin->source};
        append_site(arena, sites, sources, site, instruction);
    }
}

static json_t *collect_findings(struct nx_arena *arena, const struct emulator_graph *graph,
                                const struct compile_options *request)
{
    json_t *findings = nx_json_own(arena, json_array());
    if (graph->module && !request->skip_target_check) {
        struct target_finding_list list =
            target_check_module(arena, graph->module, &request->target).list;
        for (size_t i = 0; i < list.count; i++)
            if (!compile_options_is_error_suppressed(request, list.items[i]->code))
                append_target_finding(arena, findings, list.items[i]);
    }
    for (size_t i = 0; i < graph->extra_finding_count; i++)
        append_adapter_finding(arena, findings, &graph->extra_findings[i]);
    return findings;
}

/* `digest` is null for findings that belong to no compile. */
[[nodiscard]] static bool append_record(struct nx_arena *arena,
                                        const struct emulator_workspace *workspace,
                                        const char *graph_name, const char *digest,
                                        json_t *findings, struct nx_error *error)
{
    json_t *record = json_pack("{so ss? sO}", "graph", string_to_json(arena, graph_name), "digest",
                               digest, "findings", findings);
    if (!nx_json_own(arena, record))
        return nx_fail_errno(error, ENOMEM, "cannot record the findings");
    /* The leading newline terminates the partial record of a process that was killed. */
    const char *line = nx_format(arena, "\n%s\n", nx_json_format_line(arena, record));
    const char *path = get_workspace_path(arena, workspace, JOURNAL_FILE_NAME);
    /* Opened for each record, since a program may close descriptors that it does not own. */
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    ssize_t written_bytes = fd < 0 ? -1 : TEMP_FAILURE_RETRY(write(fd, line, strlen(line)));
    int errno_value = written_bytes < 0 ? errno : ENOSPC;
    if (fd >= 0)
        close(fd);
    return written_bytes == (ssize_t)strlen(line) ||
           nx_fail_errno(error, errno_value, "cannot record the findings in %s",
                         nx_make_printable(arena, path));
}

static const char *compute_digest(struct nx_arena *arena, struct nx_bytes model)
{
    struct sha256_ctx context;
    uint8_t digest[DIGEST_BYTES];
    sha256_init(&context);
    if (model.size > 0)
        sha256_update(&context, model.size, model.data);
    sha256_digest(&context, sizeof digest, digest);
    char *text = NX_NEW(arena, char, BASE16_ENCODE_LENGTH(sizeof digest) + 1);
    base16_encode_update(text, sizeof digest, digest);
    return text;
}

[[nodiscard]] static bool capture_graph(struct nx_arena *arena, const char *directory,
                                        const char *graph_name, const char *digest,
                                        struct nx_bytes model, struct nx_error *error)
{
    static const char bytecode_magic[] = "ML\xEFR";
    bool is_bytecode = model.size >= strlen(bytecode_magic) &&
                       memcmp(model.data, bytecode_magic, strlen(bytecode_magic)) == 0;
    char *stem = nx_strndup(arena, graph_name, strnlen(graph_name, MAX_FILE_STEM_LENGTH));
    for (char *character = stem; *character; character++)
        if (!isascii(*character) || !isalnum((unsigned char)*character))
            *character = '_';
    const char *path =
        nx_format(arena, "%s/%s-%s.%s", directory, stem, digest, is_bytecode ? "mlirbc" : "hlo");
    return access(path, F_OK) == 0 || nx_file_write(arena, path, model, error) ||
           nx_add_error_context(error, "--capture");
}

[[nodiscard]] static bool reject_error_findings(struct nx_arena *arena, const char *graph_name,
                                                const json_t *findings, const char *target_name,
                                                struct nx_error *error)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (!is_error_finding(finding))
            continue;
        const json_t *site = json_array_get(json_object_get(finding, "sites"), 0);
        const char *source = get_string_member(site, "source", nullptr);
        nx_fail(error, "%s would refuse %s: [%s] %s%s%s", target_name,
                nx_make_printable(arena, graph_name), get_finding_label(finding),
                get_string_member(finding, "cause", ""), source ? ", at " : "",
                source ? source : "");
        return nx_set_hint(error, "%s",
                           get_string_member(finding, "remedy", "omit --strict to run it anyway"));
    }
    return true;
}

bool emulator_record_graph(struct nx_arena *arena, const struct emulator_workspace *workspace,
                           const struct emulator_graph *graph,
                           const struct compile_options *request, struct nx_error *error)
{
    const struct emulator_config *config = &workspace->config;
    struct nx_bytes model =
        graph->module && !graph->model.size ? hlo_write_binary(arena, graph->module) : graph->model;
    const char *digest = compute_digest(arena, model);
    json_t *findings = collect_findings(arena, graph, request);
    return append_record(arena, workspace, graph->name, digest, findings, error) &&
           (!config->capture_directory ||
            capture_graph(arena, config->capture_directory, graph->name, digest, model, error)) &&
           (!config->is_strict ||
            reject_error_findings(arena, graph->name, findings, workspace->target.name, error));
}

bool emulator_record_finding(struct nx_arena *arena, const struct emulator_workspace *workspace,
                             const char *graph_name, const struct engine_finding *finding,
                             struct nx_error *error)
{
    json_t *findings = nx_json_own(arena, json_array());
    append_adapter_finding(arena, findings, finding);
    return append_record(arena, workspace, graph_name, nullptr, findings, error);
}
