/* Writes annotations in OASIS's Static Analysis Results Interchange Format, version 2.1.0. */
#include "annotations.h"

static const char schema_url[] =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/* Returns `path` as an RFC 3986 URI reference. */
static const char *encode_uri(struct nx_arena *arena, const char *path)
{
    static const char unreserved[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~/";
    struct nx_text uri = nx_text_new(arena);
    nx_text_add(&uri, *path == '/' ? "file://" : "");
    for (; *path; path++)
        nx_text_printf(&uri, strchr(unreserved, *path) ? "%c" : "%%%02X", (unsigned char)*path);
    return uri.data;
}

/* In a message, SARIF reserves brackets for links (section 3.11.6). Those of a shape, as in
 * "f32[2]", need no escape unless a parenthesis follows. */
static const char *escape_message(struct nx_arena *arena, const char *message)
{
    if (!strstr(message, "]("))
        return message;
    struct nx_text text = nx_text_new(arena);
    for (; *message; message++)
        nx_text_printf(&text, strchr("[]\\", *message) ? "\\%c" : "%c", *message);
    return text.data;
}

static json_t *annotation_to_json(struct nx_arena *arena, const struct annotation *annotation)
{
    json_t *region = annotation->line > 0
                         ? json_pack("{sI}", "startLine", (json_int_t)annotation->line)
                         : nullptr;
    return json_pack("{ss ss s{ss} s[{s{s{ss} so*}}] s{ss*}}", "ruleId", annotation->rule, "level",
                     annotation->severity, "message", "text",
                     escape_message(arena, annotation->message), "locations", "physicalLocation",
                     "artifactLocation", "uri", encode_uri(arena, annotation->path), "region",
                     region, "properties", "code", annotation->code);
}

struct nx_bytes format_sarif_log(struct nx_arena *arena, struct annotations annotations)
{
    json_t *rules = json_array(), *results = json_array();
    json_t *listed_rules = nx_json_own(arena, json_object());
    for (size_t i = 0; i < annotations.count; i++) {
        const struct annotation *annotation = &annotations.items[i];
        if (!json_object_get(listed_rules, annotation->rule))
            json_array_append_new(rules, json_pack("{ss}", "id", annotation->rule));
        json_object_set_new(listed_rules, annotation->rule, json_true());
        json_array_append_new(results, annotation_to_json(arena, annotation));
    }
    json_t *log =
        json_pack("{ss ss s[{s{s{ss so}} so}]}", "$schema", schema_url, "version", "2.1.0", "runs",
                  "tool", "driver", "name", "nxcc", "rules", rules, "results", results);
    return nx_json_format_document(arena, nx_json_own(arena, log));
}
