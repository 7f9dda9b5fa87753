/* The human-readable report. Scripts should use the JSON report. */
#include "base/number.h"
#include "report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

constexpr int MAX_COLUMN_WIDTH = 40;

/* `value` is NULL or empty if the file does not state it. */
static void print_field(struct nx_arena *arena, const char *label, const char *value)
{
    if (value && value[0])
        printf("%-16s %s\n", label, nx_make_printable(arena, value));
}

static const char *join_names(struct nx_arena *arena, struct neff_names names)
{
    struct nx_text text = nx_text_new(arena);
    for (size_t i = 0; i < names.count; i++)
        nx_text_printf(&text, "%s%s", i ? ", " : "", names.items[i]);
    return text.data;
}

static const char *format_feature_bits(struct nx_arena *arena, uint64_t bits)
{
    NX_LIST(const char *) names = {0};
    for (unsigned i = 0; i < 64; i++) {
        const char *name = neff_get_feature_name(UINT64_C(1) << i);
        if (bits >> i & 1)
            NX_PUSH(arena, &names, name ? name : nx_format(arena, "bit %u", i));
    }
    return nx_format(arena, "0x%" PRIx64 " (%s)", bits,
                     bits ? join_names(arena, (struct neff_names){names.items, names.count})
                          : "none");
}

static const char *format_hash(struct nx_arena *arena, const struct neff *neff)
{
    const char *stored = neff_format_hex(arena, neff->header.hash, neff->digest.size);
    if (neff->hash_order == NEFF_HASH_MISMATCH)
        return nx_format(arena, "%s %s (MISMATCH)", neff->digest.algorithm, stored);
    return nx_format(arena, "%s %s (ok, %s)", neff->digest.algorithm, stored,
                     get_hash_order_name(neff));
}

static const char *format_payload(struct nx_arena *arena, const struct neff *neff)
{
    struct nx_text text = nx_text_new(arena);
    nx_text_printf(&text, "%zu bytes, %s", neff->payload.size,
                   neff->compressed ? "gzip" : "uncompressed");
    if (neff->compressed && neff->unpacked)
        nx_text_printf(&text, " (%" PRIu64 " without padding, %" PRIu64 " inflated)",
                       neff->gzip_size, neff->tar_size);
    return text.data;
}

static void print_header(struct nx_arena *arena, const struct neff *neff)
{
    const struct neff_header *header = &neff->header;
    print_field(arena, "File", nx_format(arena, "%s, %zu bytes", neff->path, neff->file.size));
    print_field(arena, "Name", header->name);
    print_field(arena, "UUID", format_uuid(arena, header));
    print_field(arena, "NEFF version",
                nx_format(arena, "%" PRIu64 ".%" PRIu64 ", package version %" PRIu64,
                          header->version_major, header->version_minor, header->pkg_version));
    print_field(arena, "Build version", header->build_version);
    print_field(arena, "Hash", format_hash(arena, neff));
    print_field(arena, "Payload", format_payload(arena, neff));
    print_field(arena, "Cores",
                nx_format(arena,
                          "%" PRIu32 " used, %" PRIu32 " requested, logical core size %" PRIu32,
                          header->num_tpb, header->num_tpb_requested, header->logical_core_size));
    print_field(arena, "Feature bits", format_feature_bits(arena, header->feature_bits));
}

static const char *format_host_program(struct nx_arena *arena, const json_t *host)
{
    struct nx_text text = nx_text_new(arena);
    const json_t *format = json_object_get(host, "format_version");
    const json_t *level = json_object_get(host, "optlevel");
    const json_t *bytes = json_object_get(host, "arena_bytes");
    if (format)
        nx_text_printf(&text, "format %" JSON_INTEGER_FORMAT, json_integer_value(format));
    if (level)
        nx_text_printf(&text, ", -O%" JSON_INTEGER_FORMAT, json_integer_value(level));
    if (bytes)
        nx_text_printf(&text, ", arena of %s",
                       nx_format_size((uint64_t)json_integer_value(bytes)).text);
    return text.data;
}

static const char *format_ranks(struct nx_arena *arena, const json_t *host)
{
    json_int_t ranks = json_integer_value(json_object_get(host, "ranks"));
    if (ranks < 2)
        return nullptr;
    return nx_format(arena, "%" JSON_INTEGER_FORMAT ", %s", ranks,
                     json_is_true(json_object_get(host, "per_rank"))
                         ? "each with the inputs and outputs below"
                         : "which share the global inputs and outputs below");
}

static void print_contents(struct nx_arena *arena, const struct neff_contents *contents)
{
    const char *hardware = contents->target ? neff_get_target_hardware(contents->target) : nullptr;
    print_field(arena, "Features listed", join_names(arena, contents->features));
    print_field(arena, "Compiler", contents->tool_version);
    print_field(arena, "Target",
                hardware ? nx_format(arena, "%s (%s)", contents->target, hardware)
                         : contents->target);
    print_field(arena, "Host program", format_host_program(arena, contents->host));
    print_field(arena, "Ranks", format_ranks(arena, contents->host));
    print_field(arena, "Subgraphs", join_names(arena, contents->subgraphs));
}

static const char *format_port_type(struct nx_arena *arena, const struct neff_port *port)
{
    struct nx_text text = nx_text_new(arena);
    nx_text_printf(&text, "%s[", nx_make_printable(arena, port->dtype));
    for (size_t i = 0; i < port->rank; i++)
        nx_text_printf(&text, "%s%" PRId64, i ? "," : "", port->dims[i]);
    nx_text_add(&text, "]");
    return text.data;
}

static int widen_column(int width, const char *cell)
{
    int length = (int)strnlen(cell, MAX_COLUMN_WIDTH);
    return NX_MAX(width, length);
}

static void print_ports(struct nx_arena *arena, const char *title, struct neff_ports ports)
{
    struct row {
        const char *name, *type, *size;
    } *rows = NX_NEW(arena, struct row, ports.count);
    int name_width = 0, type_width = 0, size_width = 0;
    for (size_t i = 0; i < ports.count; i++) {
        rows[i].name = nx_make_printable(arena, ports.items[i].name);
        rows[i].type = format_port_type(arena, &ports.items[i]);
        uint64_t bytes = ports.items[i].bytes;
        rows[i].size = bytes == NEFF_UNKNOWN_BYTES ? "size not stated"
                                                   : nx_strdup(arena, nx_format_size(bytes).text);
        size_width = widen_column(size_width, rows[i].size);
        name_width = widen_column(name_width, rows[i].name);
        type_width = widen_column(type_width, rows[i].type);
    }
    printf("\n%s (%zu)\n", title, ports.count);
    for (size_t i = 0; i < ports.count; i++) {
        const char *label = ports.items[i].label;
        printf("  %-*s  %-*s  %-*s%s%s\n", name_width, rows[i].name, type_width, rows[i].type,
               label ? size_width : 0, rows[i].size, label ? "  " : "",
               label ? nx_make_printable(arena, label) : "");
    }
}

static void print_members(struct nx_arena *arena, const struct neff *neff)
{
    printf("\nMembers (%zu, %" PRIu64 " bytes)\n", neff->members.count, sum_member_bytes(neff));
    for (size_t i = 0; i < neff->members.count; i++)
        printf("  %10" PRIu64 "  %s\n", neff->members.items[i].size,
               nx_make_printable(arena, neff->members.items[i].name));
}

void print_text_report(struct nx_arena *arena, const struct neff *neff,
                       const struct neff_contents *contents)
{
    print_header(arena, neff);
    if (!neff->unpacked)
        return;
    print_contents(arena, contents);
    print_ports(arena, "Inputs", contents->inputs);
    print_ports(arena, "Outputs", contents->outputs);
    print_members(arena, neff);
}
