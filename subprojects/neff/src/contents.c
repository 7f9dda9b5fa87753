/* Follows the references between the JSON members: neff.json is a TVM-style graph, one of whose
 * nodes names the kelf, which lists the subgraphs, whose definitions contain the input and output
 * sizes. */
#include "neff/contents.h"

#include "base/map.h"
#include "json.h"
#include "layout.h"

#include <fnmatch.h>
#include <string.h>

#define KELF_PATTERN "kelf*.json"
#define DEFINITION_PATTERN "*def.json"

constexpr int MAX_RANK = 64;

typedef NX_LIST(const char *) name_list;

struct reader {
    struct nx_arena *arena;
    const struct neff *neff;
    struct neff_contents *contents;
    json_t *graph;
    struct nx_map *variable_sizes; /* by variable name, over all subgraphs */
    name_list missing;
};

static bool is_metadata_member(const char *name)
{
    static const char *const patterns[] = {MEMBER_INFO,     MEMBER_GRAPH, MEMBER_HOST,
                                           MEMBER_SETTINGS, KELF_PATTERN, DEFINITION_PATTERN};
    for (size_t i = 0; i < NX_COUNT(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

[[nodiscard]] static bool load_member_into(struct reader *reader, struct nx_arena *owner,
                                           const char *name, json_t **out, struct nx_error *error)
{
    if (!neff_parse_json_member(owner, reader->neff, name, out, error))
        return false;
    if (!*out) {
        name_list *missing = &reader->missing;
        NX_PUSH(reader->arena, missing, name);
        reader->contents->missing = (struct neff_names){missing->items, missing->count};
    }
    return true;
}

[[nodiscard]] static bool load_member(struct reader *reader, const char *name, json_t **out,
                                      struct nx_error *error)
{
    return load_member_into(reader, reader->arena, name, out, error);
}

/* Inserts `key` into `seen`. Returns true if it was absent. */
static bool insert_if_new(struct nx_map *seen, const char *key)
{
    void **slot = nx_map_get_slot(seen, key, strlen(key));
    bool first = !*slot;
    *slot = seen;
    return first;
}

/* Returns the strings in `list` or, if `key` is not NULL, the string at `key` in each of its
 * objects. */
static struct neff_names collect_names(struct nx_arena *arena, const json_t *list, const char *key)
{
    name_list names = {0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *name = key ? neff_get_json_string(item, key) : json_string_value(item);
        if (name)
            NX_PUSH(arena, &names, name);
    }
    return (struct neff_names){names.items, names.count};
}

static const char *find_kelf_name(const struct reader *reader)
{
    const json_t *nodes = json_object_get(reader->graph, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const char *name =
            neff_get_json_string(json_object_get(json_array_get(nodes, i), "attrs"), "kelf");
        if (name && neff_find_member(reader->neff, name))
            return name;
    }
    for (size_t i = 0; i < reader->neff->members.count; i++)
        if (fnmatch(KELF_PATTERN, reader->neff->members.items[i].name, 0) == 0)
            return reader->neff->members.items[i].name;
    return MEMBER_KELF;
}

static void collect_variables(struct reader *reader, json_t *variable_sizes)
{
    for (void *iterator = json_object_iter(variable_sizes); iterator;
         iterator = json_object_iter_next(variable_sizes, iterator)) {
        const char *name = json_object_iter_key(iterator);
        uint64_t size;
        if (!nx_map_get(reader->variable_sizes, name, strlen(name)) &&
            neff_get_json_uint(json_object_get(json_object_iter_value(iterator), "size"), INT64_MAX,
                               &size))
            *nx_map_get_slot(reader->variable_sizes, name, strlen(name)) =
                nx_copy_array(reader->arena, &size, 1, sizeof size);
    }
}

[[nodiscard]] static bool read_subgraphs(struct reader *reader, struct nx_error *error)
{
    struct neff_contents *contents = reader->contents;
    json_t *kelf;
    if (!load_member(reader, find_kelf_name(reader), &kelf, error))
        return false;
    const json_t *graphs = json_object_get(kelf, "graphs");
    contents->target = neff_get_json_string(kelf, "target");
    contents->subgraphs = collect_names(reader->arena, graphs, "name");

    struct neff_names definitions = collect_names(reader->arena, graphs, "definition");
    struct nx_map *seen = nx_map_new(reader->arena);
    for (size_t i = 0; i < definitions.count; i++) {
        json_t *definition;
        if (!insert_if_new(seen, definitions.items[i]))
            continue;
        /* Only the first definition is retained, so that memory does not grow with the number of
         * cores. */
        struct nx_arena *owner = nx_arena_new(reader->arena);
        if (!load_member_into(reader, owner, definitions.items[i], &definition, error))
            return false;
        if (i == 0)
            contents->features =
                collect_names(reader->arena, json_object_get(definition, "neff_features"), nullptr);
        collect_variables(reader, json_object_get(definition, "var"));
        if (i > 0)
            nx_arena_free(owner);
    }
    return true;
}

/* attrs.shape and attrs.dltype are pairs of a type tag and a list. */
static const json_t *get_graph_attribute(const json_t *graph, const char *key, uint64_t entry)
{
    const json_t *pair = json_object_get(json_object_get(graph, "attrs"), key);
    return json_array_get(json_array_get(pair, 1), entry);
}

[[nodiscard]] static bool read_shape(struct nx_arena *arena, const json_t *shape,
                                     struct neff_port *port)
{
    port->rank = json_array_size(shape);
    if (!json_is_array(shape) || port->rank > MAX_RANK)
        return false;
    int64_t *dims = NX_NEW(arena, int64_t, port->rank);
    port->dims = dims;
    for (size_t i = 0; i < port->rank; i++) {
        if (!json_is_integer(json_array_get(shape, i)))
            return false;
        dims[i] = json_integer_value(json_array_get(shape, i));
    }
    return true;
}

/* `reference` is an input's node index, or an output's [node, result, 0]. Returns NULL on success,
 * or a description of the missing field. */
[[nodiscard]] static const char *read_port(const struct reader *reader, const json_t *reference,
                                           struct neff_port *port)
{
    const json_t *graph = reader->graph;
    bool is_output = json_is_array(reference);
    uint64_t node_index, row, result_index = 0;
    if (!neff_get_json_uint(is_output ? json_array_get(reference, 0) : reference, INT32_MAX,
                            &node_index) ||
        (is_output && !neff_get_json_uint(json_array_get(reference, 1), INT32_MAX, &result_index)))
        return "a node number";

    const json_t *node = json_array_get(json_object_get(graph, "nodes"), node_index);
    port->name =
        json_string_value(json_array_get(json_object_get(node, "output_names"), result_index));
    if (!is_output || !port->name)
        port->name = neff_get_json_string(node, "name");
    if (!port->name)
        return "a node with a name";
    if (!neff_get_json_uint(json_array_get(json_object_get(graph, "node_row_ptr"), node_index),
                            INT32_MAX, &row))
        return "an entry in node_row_ptr";
    port->dtype = json_string_value(get_graph_attribute(graph, "dltype", row + result_index));
    if (!port->dtype)
        return "an entry in attrs.dltype";
    if (!read_shape(reader->arena, get_graph_attribute(graph, "shape", row + result_index), port))
        return "a list of dimensions in attrs.shape";
    const char *label = json_string_value(get_graph_attribute(graph, "label", row + result_index));
    port->label = label && *label ? label : nullptr;
    const uint64_t *bytes = nx_map_get(reader->variable_sizes, port->name, strlen(port->name));
    port->bytes = bytes ? *bytes : NEFF_UNKNOWN_BYTES;
    return nullptr;
}

[[nodiscard]] static bool read_ports(const struct reader *reader, const char *key,
                                     struct neff_ports *out, struct nx_error *error)
{
    const json_t *references = json_object_get(reader->graph, key);
    NX_LIST(struct neff_port) ports = {0};
    struct nx_map *seen = nx_map_new(reader->arena);
    for (size_t i = 0; i < json_array_size(references); i++) {
        struct neff_port port = {0};
        const char *missing_field = read_port(reader, json_array_get(references, i), &port);
        if (missing_field)
            return nx_fail(error, MEMBER_GRAPH ": expected %s for %s[%zu]", missing_field, key, i);
        /* AWS's compiler lists an output once for each physical core. */
        if (reader->contents->host || insert_if_new(seen, port.name))
            NX_PUSH(reader->arena, &ports, port);
    }
    *out = (struct neff_ports){ports.items, ports.count};
    return true;
}

[[nodiscard]] static bool read_members(struct reader *reader, struct nx_error *error)
{
    struct neff_contents *contents = reader->contents;
    json_t *info;
    if (!load_member(reader, MEMBER_INFO, &info, error))
        return false;
    contents->tool_version = neff_get_json_string(info, "tool_version");
    if ((reader->neff->header.feature_bits & NEFF_HOST_FEATURE) &&
        !(load_member(reader, MEMBER_HOST, &contents->host, error) &&
          load_member(reader, MEMBER_SETTINGS, &contents->settings, error)))
        return false;
    return load_member(reader, MEMBER_GRAPH, &reader->graph, error) &&
           read_subgraphs(reader, error) &&
           read_ports(reader, "arg_nodes", &contents->inputs, error) &&
           read_ports(reader, "heads", &contents->outputs, error);
}

bool neff_read_contents(struct nx_arena *arena, struct neff *neff, struct neff_contents *out,
                        struct nx_error *error)
{
    *out = (struct neff_contents){0};
    if (!neff_unpack(arena, neff, is_metadata_member, error))
        return false;
    struct reader reader = {
        .arena = arena, .neff = neff, .contents = out, .variable_sizes = nx_map_new(arena)};
    return read_members(&reader, error) || neff_report_corruption(neff, error);
}
