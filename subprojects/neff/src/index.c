/* These members are printed rather than built as jansson trees: for a model with thousands of ports
 * the trees would take longer than the rest of the compile. jansson only quotes the strings. */
#include "index.h"

#include "layout.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

static void append_json_string(struct nx_text *text, const char *string)
{
    /* Printable text is valid UTF-8, and quoting at most doubles it. */
    const char *printable = nx_make_printable(text->arena, string);
    size_t capacity = 2 * strlen(printable) + strlen("\"\"");
    char *quoted = NX_NEW(text->arena, char, capacity);
    json_t *value = json_string_nocheck(printable);
    size_t size = json_dumpb(value, quoted, capacity, JSON_ENCODE_ANY);
    json_decref(value);
    if (size && size <= capacity)
        nx_text_add_bytes(text, quoted, size);
    else
        nx_text_add(text, "\"\"");
}

static void append_separator(struct nx_text *text, size_t index)
{
    if (index)
        nx_text_add(text, ",");
}

static size_t count_ports(const struct neff_host *host)
{
    return host->inputs.count + host->outputs.count;
}

/* Index `i` counts the inputs first, then the outputs. */
static const struct neff_port *get_port(const struct neff_host *host, size_t i)
{
    size_t inputs = host->inputs.count;
    return i < inputs ? &host->inputs.items[i] : &host->outputs.items[i - inputs];
}

const char *neff_format_info(struct nx_arena *arena, const struct neff_host *host)
{
    struct nx_text text = nx_text_new(arena);
    nx_text_add(&text, "{\"tool_version\":");
    append_json_string(&text, host->tool_version ? host->tool_version : "");
    nx_text_add(&text, ",\"name\":\"" HOST_NAME "\",\"num_tpb\":1,\"num_tpb_requested\":1}\n");
    return text.data;
}

/* Appends a node for each input, then one node that produces every output. */
static void add_nodes(struct nx_text *text, const struct neff_host *host)
{
    nx_text_add(text, "\"nodes\":[");
    for (size_t i = 0; i < host->inputs.count; i++) {
        nx_text_add(text, "{\"op\":\"null\",\"inputs\":[],\"name\":");
        append_json_string(text, host->inputs.items[i].name);
        nx_text_add(text, "},");
    }
    nx_text_printf(text,
                   "{\"op\":\"tvm_op\",\"name\":\"" HOST_SUBGRAPH "\",\"attrs\":{\"func_name\":"
                   "\"__kelf\",\"kelf\":\"" MEMBER_KELF "\",\"num_inputs\":\"%zu\","
                   "\"num_outputs\":\"%zu\"},\"inputs\":[",
                   host->inputs.count, host->outputs.count);
    for (size_t i = 0; i < host->inputs.count; i++)
        nx_text_printf(text, "%s[%zu,0,0]", i ? "," : "", i);
    nx_text_add(text, "],\"output_names\":[");
    for (size_t i = 0; i < host->outputs.count; i++) {
        append_separator(text, i);
        append_json_string(text, host->outputs.items[i].name);
    }
    nx_text_add(text, "]}]");
}

static void add_references(struct nx_text *text, const struct neff_host *host)
{
    size_t inputs = host->inputs.count;
    struct nx_text numbers = nx_text_new(text->arena);
    for (size_t i = 0; i < inputs; i++)
        nx_text_printf(&numbers, "%s%zu", i ? "," : "", i);
    nx_text_printf(text, "\"arg_nodes\":[%s],\"node_row_ptr\":[%s%s%zu,%zu],\"heads\":[",
                   numbers.data, numbers.data, inputs ? "," : "", inputs, count_ports(host));
    for (size_t i = 0; i < host->outputs.count; i++)
        nx_text_printf(text, "%s[%zu,%zu,0]", i ? "," : "", inputs, i);
    nx_text_add(text, "]");
}

/* Omits the attribute if no input or output has a label. */
static void add_labels(struct nx_text *text, const struct neff_host *host)
{
    size_t first = 0;
    while (first < count_ports(host) && !get_port(host, first)->label)
        first++;
    if (first == count_ports(host))
        return;
    nx_text_add(text, ",\"label\":[\"list_str\",[");
    for (size_t i = 0; i < count_ports(host); i++) {
        append_separator(text, i);
        append_json_string(text, get_port(host, i)->label ? get_port(host, i)->label : "");
    }
    nx_text_add(text, "]]");
}

static void add_types(struct nx_text *text, const struct neff_host *host)
{
    nx_text_add(text, "\"attrs\":{\"shape\":[\"list_shape\",[");
    for (size_t i = 0; i < count_ports(host); i++) {
        const struct neff_port *port = get_port(host, i);
        nx_text_add(text, i ? ",[" : "[");
        for (size_t d = 0; d < port->rank; d++)
            nx_text_printf(text, "%s%" PRId64, d ? "," : "", port->dims[d]);
        nx_text_add(text, "]");
    }
    nx_text_add(text, "]],\"dltype\":[\"list_str\",[");
    for (size_t i = 0; i < count_ports(host); i++) {
        append_separator(text, i);
        append_json_string(text, get_port(host, i)->dtype);
    }
    nx_text_add(text, "]]");
    add_labels(text, host);
    nx_text_add(text, "}");
}

const char *neff_format_graph(struct nx_arena *arena, const struct neff_host *host)
{
    struct nx_text text = nx_text_new(arena);
    nx_text_add(&text, "{");
    add_nodes(&text, host);
    nx_text_add(&text, ",");
    add_references(&text, host);
    nx_text_add(&text, ",");
    add_types(&text, host);
    nx_text_add(&text, "}\n");
    return text.data;
}

const char *neff_format_definition(struct nx_arena *arena, const struct neff_host *host)
{
    struct nx_text text = nx_text_new(arena);
    nx_text_add(&text, "{\"version\":\"0.6\",\"neff_features\":[\"neff_feature_" HOST_FEATURE_NAME
                       "\"],\"var\":{");
    for (size_t i = 0; i < count_ports(host); i++) {
        append_separator(&text, i);
        append_json_string(&text, get_port(host, i)->name);
        nx_text_printf(&text, ":{\"type\":\"%s\",\"size\":%" PRIu64 "}",
                       i < host->inputs.count ? "input" : "output", get_port(host, i)->bytes);
    }
    nx_text_add(&text, "}}\n");
    return text.data;
}
