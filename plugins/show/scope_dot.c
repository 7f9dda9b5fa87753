/* Writes a scope graph in Graphviz's DOT format. An expanded scope is a cluster, and a collapsed
 * one is a box. The neighbors of the focus are dashed boxes. */
#include "show/dot.h"
#include "show/scope_graph.h"

#include "base/map.h"
#include "support/model_report.h"

/* The automatic depth is the largest with at most MAX_AUTOMATIC_BOXES boxes, which fit a page. It
 * is larger if that would leave fewer than MIN_AUTOMATIC_BOXES. */
constexpr size_t MAX_AUTOMATIC_BOXES = 20;
constexpr size_t MIN_AUTOMATIC_BOXES = 4;
/* Up to this count, the automatic depth draws every instruction. */
constexpr size_t MAX_AUTOMATIC_INSTRUCTIONS = 40;

/* The drawing of one scope. The counts are those of its box: an expanded scope's box has only the
 * instructions that are in no nested scope. */
struct group {
    size_t box_scope; /* the scope whose box has this scope's instructions */
    bool is_expanded; /* its nested scopes have boxes of their own */
    bool is_neighbor; /* it is outside the focus, and an edge connects it to the focus */
    size_t instruction_count;
    double flops;
    struct nx_text statements; /* the contents of its cluster; `data` is null if it has none */
};

struct layout {
    const struct scope_graph *graph;
    struct group *groups; /* by scope */
    bool draws_instructions;
    size_t box_count; /* in the focus, if instructions are merged */
};

static struct layout compute_layout(struct nx_arena *arena, const struct scope_graph *graph,
                                    size_t depth)
{
    struct group *groups = NX_NEW(arena, struct group, graph->scope_count);
    struct layout layout = {graph, groups, depth > graph->focus_height, 0};
    for (size_t s = graph->focus; s > 0; s = graph->scopes[s].parent)
        groups[graph->scopes[s].parent].is_expanded = true;
    for (size_t s = 1; s < graph->scope_count; s++) {
        size_t parent = graph->scopes[s].parent;
        if (graph->is_in_focus[parent] &&
            graph->scopes[parent].depth - graph->scopes[graph->focus].depth < depth)
            groups[parent].is_expanded = true;
        groups[s].box_scope = groups[parent].is_expanded ? s : groups[parent].box_scope;
    }
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const struct target_node_cost *cost = &graph->nodes.items[n].cost;
        struct group *box = &groups[groups[cost->scope].box_scope];
        layout.box_count += box->instruction_count++ == 0 && graph->is_in_focus[cost->scope];
        box->flops += cost->flops;
    }
    return layout;
}

/* Returns true if over 90% of the focus is in no nested scope, as in most graphs of torch-xla. */
static bool is_mostly_unscoped(const struct scope_graph *graph)
{
    size_t unscoped_count = 0;
    for (size_t n = 0; n < graph->nodes.count; n++)
        unscoped_count += graph->nodes.items[n].cost.scope == graph->focus;
    return 10 * unscoped_count > 9 * graph->focus_node_count;
}

size_t choose_dot_depth(struct nx_arena *arena, const struct scope_graph *graph)
{
    if (graph->focus_node_count <= MAX_AUTOMATIC_INSTRUCTIONS || is_mostly_unscoped(graph))
        return graph->focus_height + 1;
    size_t depth = 0;
    for (size_t box_count = 1; depth < graph->focus_height; depth++) {
        struct nx_arena *scratch = nx_arena_new(arena);
        size_t next_count = compute_layout(scratch, graph, depth + 1).box_count;
        nx_arena_free(scratch);
        if (box_count >= MIN_AUTOMATIC_BOXES && next_count > MAX_AUTOMATIC_BOXES)
            break;
        box_count = next_count;
    }
    return depth;
}

/* Returns a scope's index for a merged box, or else the scope count plus `node`. */
static size_t get_box_id(const struct layout *layout, size_t node)
{
    const struct scope_graph *graph = layout->graph;
    size_t scope = graph->nodes.items[node].cost.scope;
    return layout->draws_instructions && graph->is_in_focus[scope]
               ? graph->scope_count + node
               : layout->groups[scope].box_scope;
}

static bool is_literal(const struct graph_node *node)
{
    enum hlo_opcode opcode = node->operation->instruction->opcode;
    return node->is_constant && (opcode == HLO_CONSTANT || opcode == HLO_BROADCAST);
}

/* Frameworks share one literal among all layers, so its edges between merged boxes are omitted. */
static void add_edges(struct dot_writer *writer, const struct layout *layout)
{
    const struct scope_graph *graph = layout->graph;
    struct nx_map *drawn_edges = nx_map_new(writer->scratch);
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const struct graph_node *node = &graph->nodes.items[n];
        bool is_ordered =
            node->inputs.count > 1 && !hlo_has_trait(node->operation->instruction, HLO_COMMUTATIVE);
        for (size_t i = 0; i < node->inputs.count; i++) {
            size_t producer = node->inputs.items[i].producer;
            const struct graph_node *input = &graph->nodes.items[producer];
            size_t ids[] = {get_box_id(layout, producer), get_box_id(layout, n)};
            bool is_merged = ids[0] < graph->scope_count || ids[1] < graph->scope_count;
            if (ids[0] == ids[1] || (is_literal(input) && ids[1] < graph->scope_count) ||
                (!graph->is_in_focus[node->cost.scope] && !graph->is_in_focus[input->cost.scope]))
                continue;
            if (is_merged) {
                void **slot = nx_map_get_slot(drawn_edges, ids, sizeof ids);
                if (*slot)
                    continue;
                *slot = drawn_edges;
            }
            for (size_t end = 0; end < NX_COUNT(ids); end++)
                if (ids[end] < graph->scope_count && !graph->is_in_focus[ids[end]])
                    layout->groups[ids[end]].is_neighbor = true;
            nx_text_printf(&writer->out, "  n%zu -> n%zu", ids[0], ids[1]);
            if (is_ordered && !is_merged)
                nx_text_printf(&writer->out, " [label=\" %zu\"]", i);
            nx_text_add(&writer->out, ";\n");
        }
    }
}

static void add_merged_box(struct dot_writer *writer, const struct layout *layout, size_t s)
{
    const struct target_scope *scope = &layout->graph->scopes[s];
    const struct group *group = &layout->groups[s];
    const char *name =
        group->is_neighbor || s == layout->graph->focus ? scope->name : scope->base_name;
    if (group->is_expanded && (!group->is_neighbor || s == 0))
        name = "other instructions";
    nx_text_printf(&writer->out, "  n%zu [%s, label=<", s,
                   group->is_neighbor   ? "style=\"rounded,dashed\""
                   : group->is_expanded ? "fillcolor=white"
                                        : "fillcolor=lightsteelblue1");
    dot_add_line(writer, "<b>", *name ? name : "entire model", "</b>");
    dot_add_detail(writer,
                   nx_format(writer->scratch, "%zu instruction%s, %s", group->instruction_count,
                             group->instruction_count == 1 ? "" : "s",
                             report_format_flops(writer->scratch, group->flops)));
    nx_text_add(&writer->out, ">];\n");
}

/* Moves the statements of `writer` into the cluster of `group`. */
static void move_statements(struct dot_writer *writer, struct group *group)
{
    if (!group->statements.data)
        group->statements = nx_text_new(writer->scratch);
    nx_text_add_bytes(&group->statements, writer->out.data, writer->out.size);
    writer->out.size = 0;
}

/* Returns the statements of all boxes, nested in their clusters. */
static const char *format_boxes(struct nx_arena *scratch, const struct layout *layout)
{
    const struct scope_graph *graph = layout->graph;
    struct group *groups = layout->groups;
    struct dot_writer writer = {.out = nx_text_new(scratch), .scratch = scratch};
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const struct graph_node *node = &graph->nodes.items[n];
        if (get_box_id(layout, n) < graph->scope_count)
            continue;
        nx_text_printf(&writer.out, "  n%zu", get_box_id(layout, n));
        dot_add_instruction(&writer, node->operation->instruction, node->is_result);
        move_statements(&writer, &groups[node->cost.scope]);
    }
    /* In this order, each cluster is complete before its parent's. */
    for (size_t s = graph->scope_count; s-- > 0;) {
        const struct target_scope *scope = &graph->scopes[s];
        bool has_box = graph->is_in_focus[s]
                           ? !layout->draws_instructions && groups[s].instruction_count > 0
                           : groups[s].is_neighbor;
        bool is_cluster = s > 0 && groups[s].statements.data;
        if (is_cluster) {
            nx_text_printf(&writer.out, "  subgraph cluster%zu {\n", s);
            dot_add_line(&writer, "  color=gray60; labeljust=l; label=<",
                         s == graph->focus ? scope->name : scope->base_name, ">;\n");
            nx_text_add(&writer.out, groups[s].statements.data);
        }
        if (has_box)
            add_merged_box(&writer, layout, s);
        nx_text_add(&writer.out, is_cluster ? "  }\n" : "");
        if (writer.out.size > 0)
            move_statements(&writer,
                            &groups[graph->is_in_focus[scope->parent] ? scope->parent : 0]);
    }
    return groups[0].statements.data ? groups[0].statements.data : "";
}

struct nx_bytes write_scope_dot(struct nx_arena *arena, const struct scope_graph *graph,
                                size_t depth)
{
    struct dot_writer writer = dot_begin_graph(arena);
    struct layout layout = compute_layout(writer.scratch, graph, depth);
    add_edges(&writer, &layout);
    nx_text_add(&writer.out, format_boxes(writer.scratch, &layout));
    return dot_end_graph(&writer);
}
