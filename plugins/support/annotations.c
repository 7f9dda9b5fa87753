/* Converts the findings of a JSON report to annotations, and writes them for GitHub Actions. */
#include "annotations.h"

#include "base/list.h"
#include "base/map.h"

#include <limits.h>
#include <stdlib.h>

struct collector {
    struct nx_arena *arena;
    const char *root; /* the repository's resolved path, or null */
    const char *default_path;
    struct annotations *annotations;
};

static const char *get_string_member(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static const char *resolve_path(struct nx_arena *arena, const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? nx_make_printable(arena, resolved) : nullptr;
}

/* GitHub matches an annotation to a file by its path from the repository's root. */
static const char *make_repository_path(const struct collector *collector, const char *path)
{
    const char *resolved = resolve_path(collector->arena, path);
    const char *absolute = resolved ? resolved : path, *root = collector->root;
    if (root && nx_starts_with(absolute, root) && absolute[strlen(root)] == '/')
        return absolute + strlen(root) + 1;
    return path;
}

/* `source` is "file:line", "file", or null. */
static void add_annotation(const struct collector *collector, struct annotation annotation,
                           const char *source)
{
    const char *path = source ? source : collector->default_path;
    const char *colon = source ? strrchr(source, ':') : nullptr;
    if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
        annotation.line = strtol(colon + 1, nullptr, 10);
        path = nx_strndup(collector->arena, source, (size_t)(colon - source));
    }
    annotation.path = make_repository_path(collector, *path ? path : collector->default_path);
    NX_PUSH(collector->arena, collector->annotations, annotation);
}

/* Returns the source line with the most memory that is live at the peak, or null. */
static const char *find_peak_source(const json_t *report)
{
    const json_t *groups = json_object_get(json_object_get(report, "memory"), "live_at_peak");
    const char *source = nullptr;
    for (size_t i = 0; !source && i < json_array_size(groups); i++)
        source = get_string_member(json_array_get(groups, i), "source");
    return source;
}

static void add_finding(const struct collector *collector, const json_t *report,
                        const json_t *finding)
{
    const char *cause = get_string_member(finding, "cause");
    const char *remedy = get_string_member(finding, "remedy");
    struct annotation annotation = {
        .severity = get_string_member(finding, "severity"),
        .rule = get_string_member(finding, "rule"),
        .code = get_string_member(finding, "code"),
        .message = remedy && *remedy ? nx_format(collector->arena, "%s\nremedy: %s", cause, remedy)
                                     : cause,
    };
    if (!annotation.severity || !annotation.rule || !cause)
        return;
    const json_t *sites = json_object_get(finding, "sites");
    if (json_array_size(sites) == 0)
        add_annotation(collector, annotation,
                       strstr(annotation.rule, "memory") ? find_peak_source(report) : nullptr);
    struct nx_map *sources = nx_map_new(collector->arena);
    for (size_t i = 0; i < json_array_size(sites); i++) {
        const char *source = get_string_member(json_array_get(sites, i), "source");
        void **slot = nx_map_get_slot(sources, source ? source : "", source ? strlen(source) : 0);
        if (!*slot)
            add_annotation(collector, annotation, source);
        *slot = sources;
    }
}

void collect_annotations(struct nx_arena *arena, const json_t *report, const char *default_path,
                         struct annotations *out)
{
    const char *workspace = getenv("GITHUB_WORKSPACE");
    struct collector collector = {arena, resolve_path(arena, workspace ? workspace : "."),
                                  nx_make_printable(arena, default_path), out};
    const char *read_error = get_string_member(report, "read_error");
    if (read_error)
        add_annotation(&collector,
                       (struct annotation){
                           .severity = "error", .rule = "unreadable-model", .message = read_error},
                       nullptr);
    const json_t *findings = json_object_get(report, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        if (!json_is_true(json_object_get(json_array_get(findings, i), "allowed")))
            add_finding(&collector, report, json_array_get(findings, i));
}

/* Appends `text`, and percent-encodes each character that is in `reserved`. */
static void append_encoded(struct nx_text *out, const char *text, const char *reserved)
{
    for (; *text; text++)
        if (strchr(reserved, *text))
            nx_text_printf(out, "%%%02X", (unsigned char)*text);
        else
            nx_text_add_bytes(out, text, 1);
}

struct nx_bytes format_github_annotations(struct nx_arena *arena, struct annotations annotations)
{
    static const char reserved_in_message[] = "%\r\n", reserved_in_property[] = "%\r\n:,";
    struct nx_text out = nx_text_new(arena);
    for (size_t i = 0; i < annotations.count; i++) {
        const struct annotation *annotation = &annotations.items[i];
        nx_text_printf(&out, "::%s file=", annotation->severity);
        append_encoded(&out, annotation->path, reserved_in_property);
        if (annotation->line > 0)
            nx_text_printf(&out, ",line=%ld", annotation->line);
        nx_text_add(&out, ",title=");
        append_encoded(&out,
                       annotation->code
                           ? nx_format(arena, "%s (%s)", annotation->rule, annotation->code)
                           : annotation->rule,
                       reserved_in_property);
        nx_text_add(&out, "::");
        append_encoded(&out, annotation->message, reserved_in_message);
        nx_text_add(&out, "\n");
    }
    return (struct nx_bytes){(const uint8_t *)out.data, out.size};
}
