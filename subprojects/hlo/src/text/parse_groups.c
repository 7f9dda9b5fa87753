/* Parses replica groups: an explicit list, the iota form, or the mesh form. */
#include "text/parser.h"

#include <string.h>

/* listed: '{' ('{' integer,... '}'),... '}' */
static void parse_listed_groups(struct scanner *s, struct hlo_instruction *instruction)
{
    hlo_int_list ids = {0}, sizes = {0};
    scan_expect(s, "{");
    while (scan_has_next_item(s, sizes.count, '}')) {
        size_t previous_count = ids.count;
        scan_integers(s, "{", '}', &ids);
        NX_PUSH(s->scratch, &sizes, (int64_t)(ids.count - previous_count));
    }
    hlo_set_ints(s->arena, instruction, HLO_ATTR_REPLICA_IDS, hlo_list_to_ints(&ids));
    hlo_set_ints(s->arena, instruction, HLO_ATTR_REPLICA_GROUP_SIZES, hlo_list_to_ints(&sizes));
}

/* order: '[' integer,... ']' ['T' '(' integer,... ')'] */
static struct hlo_device_order parse_device_order(struct scanner *s)
{
    hlo_int_list dims = {0}, permutation = {0};
    scan_integers(s, "[", ']', &dims);
    if (scan_accept_adjacent(s, 'T'))
        scan_integers(s, "(", ')', &permutation);
    return (struct hlo_device_order){.dims = hlo_list_to_ints(&dims),
                                     .permutation = hlo_list_to_ints(&permutation)};
}

/* iota: '[' count ',' size ']' '<=' order */
[[nodiscard]] static bool parse_iota(struct scanner *s, struct hlo_instruction *instruction,
                                     size_t *expanded_count)
{
    struct hlo_iota_groups groups = {0};
    scan_expect(s, "[");
    groups.group_count = scan_integer(s);
    scan_expect(s, ",");
    groups.group_size = scan_integer(s);
    scan_expect(s, "]");
    scan_expect(s, "<=");
    groups.ranks = parse_device_order(s);
    return !s->failed &&
           hlo_set_iota_groups(s->arena, instruction, &groups, expanded_count, s->error);
}

/* devices: '(' (order | integer,...) ')' */
static struct hlo_device_order parse_devices(struct scanner *s)
{
    scan_expect(s, "(");
    if (scan_peek(s) == '[') {
        struct hlo_device_order devices = parse_device_order(s);
        scan_expect(s, ")");
        return devices;
    }
    hlo_int_list ids = {0};
    scan_integers(s, "", ')', &ids);
    return (struct hlo_device_order){.ids = hlo_list_to_ints(&ids)};
}

static struct nx_bytes parse_axis_name(struct scanner *s)
{
    return scan_is_identifier_character(scan_peek(s)) ? scan_identifier(s) : scan_string(s);
}

/* span: axis [':' '(' pre_size ')' size] */
static struct hlo_mesh_span parse_span(struct scanner *s, const struct nx_bytes *axes, size_t count)
{
    struct hlo_mesh_span span = {.axis = -1};
    struct nx_bytes name = parse_axis_name(s);
    for (size_t i = 0; i < count; i++)
        if (axes[i].size == name.size && memcmp(axes[i].data, name.data, name.size) == 0)
            span.axis = (int64_t)i;
    if (scan_accept(s, ':')) {
        scan_expect(s, "(");
        span.pre_size = scan_integer(s);
        scan_expect(s, ")");
        span.size = scan_integer(s);
    }
    return span;
}

/* mesh: 'mesh' '[' (axis '=' size),... ']' [',' 'device_ids' '=' devices] '{' span,... '}' */
[[nodiscard]] static bool parse_mesh(struct scanner *s, struct hlo_instruction *instruction,
                                     size_t *expanded_count)
{
    struct nx_bytes axes[HLO_MAX_RANK];
    int64_t sizes[HLO_MAX_RANK];
    size_t count = 0;
    scan_expect(s, "[");
    for (; scan_has_next_item(s, count, ']'); count++) {
        if (count == HLO_MAX_RANK)
            return nx_fail(s->error, "a mesh has more than %d axes, the limit", HLO_MAX_RANK);
        axes[count] = parse_axis_name(s);
        scan_expect(s, "=");
        sizes[count] = scan_integer(s);
    }
    struct hlo_mesh_groups mesh = {.axis_sizes = {sizes, count}};
    if (scan_accept(s, ',')) {
        scan_expect(s, "device_ids");
        scan_expect(s, "=");
        mesh.devices = parse_devices(s);
    }
    scan_expect(s, "{");
    while (scan_has_next_item(s, mesh.spans.count, '}'))
        NX_PUSH(s->scratch, &mesh.spans, parse_span(s, axes, count));
    return !s->failed &&
           hlo_set_mesh_groups(s->arena, instruction, &mesh, expanded_count, s->error);
}

/* groups: listed | iota | mesh */
void hlo_parse_replica_groups(struct scanner *s, struct hlo_instruction *instruction,
                              size_t *expanded_count)
{
    const uint8_t *position = scan_get_position(s);
    bool valid = true;
    if (scan_keyword(s, "mesh"))
        valid = parse_mesh(s, instruction, expanded_count);
    else if (scan_peek(s) == '[')
        valid = parse_iota(s, instruction, expanded_count);
    else
        parse_listed_groups(s, instruction);
    if (!valid && !s->failed)
        scan_locate_error(s, position);
}
