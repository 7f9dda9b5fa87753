/* Writes a scope graph as a GraphCollection of Google's Model Explorer, whose attribute values are
 * all strings. */
#include "show/json.h"
#include "show/scope_graph.h"

#include "hlo/build.h"
#include "hlo/print.h"
#include "support/model_report.h"

static json_t *size_to_json(double bytes)
{
    return json_string(nx_format_size(bytes < 0x1p63 ? (uint64_t)bytes : INT64_MAX).text);
}

static json_t *work_to_json(struct nx_arena *arena, double flops, double moved_bytes,
                            double collective_bytes)
{
    return json_pack("{ss so so}", "flops", report_format_flops(arena, flops), "bytes moved",
                     size_to_json(moved_bytes), "collective bytes", size_to_json(collective_bytes));
}

static json_t *scopes_to_json(struct nx_arena *arena, const struct scope_graph *graph)
{
    json_t *object = json_object();
    for (size_t s = 0; s < graph->scope_count; s++) {
        const struct target_scope *scope = &graph->scopes[s];
        if (!graph->is_in_focus[s])
            continue;
        json_t *attributes =
            work_to_json(arena, scope->flops, scope->moved_bytes, scope->collective_bytes);
        json_object_update_new(
            attributes,
            json_pack("{so so so}", "parameters", size_to_json((double)scope->parameter_bytes),
                      "activations", size_to_json((double)scope->activation_bytes), "live at peak",
                      size_to_json((double)scope->live_bytes)));
        json_object_set_new(object, nx_make_printable(arena, scope->name), attributes);
    }
    return object;
}

static json_t *attributes_to_json(struct nx_arena *arena, const struct graph_node *node)
{
    const struct hlo_instruction *instruction = node->operation->instruction;
    json_t *object = nx_json_own(
        arena, json_pack("{ss so so}", "name", instruction->name, "op_name",
                         nx_string_to_json(arena, instruction->origin->op_name), "source",
                         nx_string_to_json(arena, instruction->origin->source)));
    json_object_update_new(object, work_to_json(arena, node->cost.flops, node->cost.moved_bytes,
                                                node->cost.collective_bytes));
    json_object_update_missing_new(
        object, entries_to_json(arena, hlo_format_attributes(arena, instruction)));
    json_t *list = json_array(), *value;
    const char *key;
    json_object_foreach(object, key, value) if (json_is_string(value))
        json_array_append_new(list, json_pack("{ss sO}", "key", key, "value", value));
    return list;
}

static json_t *node_to_json(struct nx_arena *arena, const struct scope_graph *graph, size_t index)
{
    const struct graph_node *node = &graph->nodes.items[index];
    const struct hlo_node *operation = node->operation;
    json_t *edges = json_array(), *outputs = json_array();
    for (size_t i = 0; i < node->inputs.count; i++) {
        struct graph_edge edge = node->inputs.items[i];
        if (graph->is_in_focus[graph->nodes.items[edge.producer].cost.scope])
            json_array_append_new(
                edges, json_pack("{so so so}", "sourceNodeId", json_sprintf("%zu", edge.producer),
                                 "sourceNodeOutputId", json_sprintf("%zu", edge.result_index),
                                 "targetNodeInputId", json_sprintf("%zu", i)));
    }
    for (size_t i = 0; i < operation->result_count; i++) {
        const struct hlo_value *value =
            &graph->flat_graph->values.items[hlo_get_node_results(operation)[i]];
        json_array_append_new(outputs, json_pack("{so s[{ss ss}]}", "id", json_sprintf("%zu", i),
                                                 "attrs", "key", "tensor_shape", "value",
                                                 hlo_shape_to_text(arena, value->shape)));
    }
    return json_pack("{so ss ss so so so}", "id", json_sprintf("%zu", index), "label",
                     hlo_get_opcode_name(operation->instruction), "namespace",
                     nx_make_printable(arena, graph->scopes[node->cost.scope].name), "attrs",
                     attributes_to_json(arena, node), "incomingEdges", edges, "outputsMetadata",
                     outputs);
}

struct nx_bytes write_model_explorer(struct nx_arena *arena, const struct scope_graph *graph,
                                     const char *label)
{
    struct nx_arena *c_locale = hlo_open_printer(arena).arena;
    struct nx_text out = nx_text_new(arena);
    const char *name = graph->flat_graph->module->name;
    open_json_array(&out, json_pack("{ss}", "label", label), "graphs");
    open_json_array(&out,
                    json_pack("{so so}", "id",
                              nx_string_to_json(arena, name && *name ? name : "main"),
                              "groupNodeAttributes", scopes_to_json(arena, graph)),
                    "nodes");
    const char *separator = "\n";
    for (size_t n = 0; n < graph->nodes.count; n++) {
        if (!graph->is_in_focus[graph->nodes.items[n].cost.scope])
            continue;
        struct nx_arena *scratch = nx_arena_new(arena);
        nx_text_add(&out, separator);
        nx_text_add(&out, nx_json_format_line(
                              scratch, nx_json_own(scratch, node_to_json(scratch, graph, n))));
        nx_arena_free(scratch);
        separator = ",\n";
    }
    nx_text_add(&out, "]}]}\n");
    nx_arena_free(c_locale);
    return hlo_text_to_bytes(&out);
}
