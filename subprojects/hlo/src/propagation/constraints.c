/* Reads the explicit shardings of a module, which are the initial state of propagation. */
#include "propagation/propagator.h"

#include "base/map.h"
#include "hlo/frontend.h"
#include "hlo/ranks.h"

#include <stdlib.h>

/* The constraints of one sharding text: one for all leaves, or one per leaf. An entry is nullptr if
 * it leaves the choice to the compiler. */
typedef NX_LIST(struct constraint *) constraint_list;

struct collector {
    struct nx_arena *arena;
    const struct hlo_module *module;
    int64_t device_count;
    struct nx_map *lists_by_text;
    constraint_list all;
    struct hlo_tilings partitioned_tilings;
};

static struct constraint *add_constraint(struct collector *c, struct hlo_tiling tiling,
                                         const struct hlo_sharding *sharding)
{
    if (hlo_count_tiles(&tiling) > 1) {
        if (!tiling.tiles || tiling.rank_count != c->device_count)
            return nullptr;
        NX_PUSH(c->arena, &c->partitioned_tilings, tiling);
    } else {
        tiling.tiles = nullptr;
    }
    struct constraint *constraint = NX_NEW(c->arena, struct constraint, 1);
    *constraint = (struct constraint){.tiling = tiling, .sharding = sharding};
    NX_PUSH(c->arena, &c->all, constraint);
    return constraint;
}

static void parse_gspmd_constraints(struct collector *c, const char *text, constraint_list *list)
{
    struct hlo_sharding *sharding = NX_NEW(c->arena, struct hlo_sharding, 1);
    if (!hlo_parse_sharding(c->arena, hlo_string_to_bytes(text), sharding))
        return;
    bool is_tuple = sharding->kind == HLO_SHARDING_TUPLE;
    for (size_t i = 0; i < (is_tuple ? sharding->leaves.count : 1); i++) {
        const struct hlo_sharding *leaf = is_tuple ? &sharding->leaves.items[i] : sharding;
        struct hlo_tiling tiling = hlo_sharding_to_tiling(c->arena, leaf, true);
        bool is_usable = (tiling.is_known || leaf->kind == HLO_SHARDING_UNREDUCED) &&
                         (tiling.rank_count == 0 || tiling.rank_count == c->device_count);
        NX_PUSH(c->arena, list, is_usable ? add_constraint(c, tiling, leaf) : nullptr);
    }
}

/* Parses each distinct `text` once. */
static const constraint_list *parse_constraints(struct collector *c, const char *text)
{
    void **slot = nx_map_get_slot(c->lists_by_text, text, strlen(text));
    if (*slot)
        return *slot;
    constraint_list *list = *slot = NX_NEW(c->arena, constraint_list, 1);
    if (*text == '{') {
        parse_gspmd_constraints(c, text, list);
        return list;
    }
    struct hlo_tilings tilings = hlo_parse_shardy_tiles(c->arena, c->module, text);
    for (size_t i = 0; i < tilings.count; i++)
        NX_PUSH(c->arena, list, add_constraint(c, tilings.items[i], nullptr));
    return list;
}

/* Returns the sharding of the results of `node`, in either form, or an empty string. */
static const char *get_sharding_text(const struct hlo_node *node)
{
    const struct hlo_instruction *instruction = node->instruction;
    if (instruction->attribute_count == 0 || node->kind == HLO_NODE_RESULT ||
        node->kind == HLO_NODE_REGION_ENTRY)
        return "";
    bool is_entry = hlo_is_region_entry(instruction);
    const char *key = is_entry                             ? "xla.sdy.in_shardings"
                      : node->kind == HLO_NODE_REGION_EXIT ? "xla.sdy.out_shardings"
                                                           : "xla.sdy.sharding";
    /* Shardy's form takes precedence, because it marks the open dimensions. */
    const char *shardy = hlo_get_frontend_attribute(instruction, key);
    if (shardy || is_entry)
        return shardy ? shardy : "";
    return hlo_get_string(instruction, HLO_ATTR_SHARDING);
}

static uint32_t parse_open_dimensions(const struct hlo_instruction *instruction)
{
    const char *cursor = hlo_get_string(instruction, HLO_ATTR_BACKEND_CONFIG);
    if (!nx_starts_with(cursor, HLO_OPEN_DIMENSIONS "["))
        return 0;
    uint32_t mask = 0;
    for (cursor += strlen(HLO_OPEN_DIMENSIONS); *cursor == '[' || *cursor == ',';) {
        char *end;
        unsigned long dimension = strtoul(++cursor, &end, 10);
        mask |= end > cursor && dimension < HLO_MAX_RANK ? 1U << dimension : 0;
        cursor = end;
    }
    return mask;
}

static void assign_constraints(struct hlo_propagation *propagation, const struct hlo_node *node,
                               const constraint_list *list)
{
    for (size_t i = 0; i < node->result_count; i++) {
        uint32_t index = hlo_get_node_results(node)[i];
        const struct hlo_value *value = &propagation->graph->values.items[index];
        size_t leaf = list->count == 1 ? 0 : node->leaf + i;
        const struct constraint *constraint = leaf < list->count ? list->items[leaf] : nullptr;
        if (!constraint || value->is_local ||
            (constraint->tiling.tiles &&
             constraint->tiling.tile_counts.count != value->shape->rank))
            continue;
        propagation->states[index].constraint = constraint;
        propagation->states[index].closed_dimensions =
            ~(constraint->tiling.open_dimensions | parse_open_dimensions(node->instruction));
    }
}

/* A fully closed constraint also fixes the sharding of its operand, unless the operand has a
 * sharding, is carried by a loop or a branch, or has constraints that disagree. */
static void apply_constraints_to_operands(struct nx_arena *arena,
                                          struct hlo_propagation *propagation)
{
    const struct hlo_flat_graph *graph = propagation->graph;
    struct candidate {
        const struct value_state *state;
        bool is_rejected;
    } *candidates = NX_NEW(arena, struct candidate, graph->values.count);
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const struct hlo_node *node = &graph->nodes.items[n];
        if (node->kind != HLO_NODE_FORWARD ||
            !(hlo_is_sharding_constraint(node->instruction) ||
              hlo_is_region_entry(node->instruction)) ||
            !propagation->states[node->values[1]].constraint)
            continue;
        const struct value_state *state = &propagation->states[node->values[1]];
        struct candidate *candidate = &candidates[node->values[0]];
        candidate->is_rejected |=
            state->closed_dimensions != UINT32_MAX ||
            (candidate->state && candidate->state->constraint != state->constraint);
        candidate->state = state;
    }
    for (size_t v = 0; v < graph->values.count; v++) {
        enum hlo_node_kind kind = graph->nodes.items[graph->values.items[v].producer].kind;
        if (!candidates[v].state || candidates[v].is_rejected ||
            propagation->states[v].constraint || kind == HLO_NODE_LOOP_INIT ||
            kind == HLO_NODE_YIELD)
            continue;
        propagation->states[v].partition = candidates[v].state->partition;
        propagation->states[v].closed_dimensions = UINT32_MAX;
    }
}

/* Returns the leading axes of each dimension by which `global` is larger than `local`. */
static uint32_t find_manual_axes(const struct hlo_propagation *propagation, uint32_t global,
                                 uint32_t local)
{
    const struct hlo_shape *global_shape = propagation->graph->values.items[global].shape,
                           *local_shape = propagation->graph->values.items[local].shape;
    const struct hlo_partition *partition = &propagation->states[global].partition;
    uint32_t mask = 0;
    int64_t size = 0;
    for (size_t i = 0; i < partition->count && partition->dims[i] < local_shape->rank; i++) {
        size_t d = partition->dims[i];
        if (i == 0 || d != partition->dims[i - 1])
            size = global_shape->dims[d];
        mask |= size > local_shape->dims[d] ? 1U << partition->axes[i] : 0;
        size /= propagation->mesh.sizes[partition->axes[i]];
    }
    return mask;
}

/* Gives each local value the axes that split any operand or result of its region. A region's nodes
 * end with a run of exits. */
static void assign_manual_axes(struct hlo_propagation *propagation)
{
    const struct hlo_flat_graph *graph = propagation->graph;
    uint32_t mask = 0, first_value = 0;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const struct hlo_node *node = &graph->nodes.items[n];
        bool is_exit = node->kind == HLO_NODE_REGION_EXIT;
        if (is_exit || node->kind == HLO_NODE_REGION_ENTRY)
            mask |= find_manual_axes(propagation, node->values[is_exit], node->values[!is_exit]);
        if (!is_exit)
            continue;
        /* GSPMD's form has a constraint before each exit. */
        const struct hlo_node *next = n + 1 < graph->nodes.count ? node + 1 : nullptr;
        if (next &&
            (next->kind == HLO_NODE_REGION_EXIT ||
             (next->kind == HLO_NODE_FORWARD && graph->values.items[next->values[0]].is_local)))
            continue;
        for (; first_value < node->values[1]; first_value++)
            if (graph->values.items[first_value].is_local)
                propagation->states[first_value].manual_axes = mask;
        mask = 0;
    }
}

void hlo_apply_constraints(struct nx_arena *arena, struct hlo_propagation *propagation,
                           int64_t device_count)
{
    const struct hlo_flat_graph *graph = propagation->graph;
    struct collector c = {arena, graph->module, device_count, .lists_by_text = nx_map_new(arena)};
    const struct hlo_instruction *previous = nullptr;
    const constraint_list *list = nullptr;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const struct hlo_node *node = &graph->nodes.items[n];
        const char *text = get_sharding_text(node);
        if (!*text)
            continue;
        /* The nodes of a tuple's leaves share one text, whose length grows with the leaf count. */
        if (node->instruction != previous)
            list = parse_constraints(&c, text);
        previous = node->instruction;
        assign_constraints(propagation, node, list);
    }
    propagation->mesh = hlo_infer_mesh(arena, graph->module, device_count, &c.partitioned_tilings);
    for (size_t i = 0; i < c.all.count; i++)
        c.all.items[i]->partition =
            hlo_tiling_to_partition(&propagation->mesh, &c.all.items[i]->tiling);
    for (size_t v = 0; v < graph->values.count; v++)
        if (propagation->states[v].constraint)
            propagation->states[v].partition = propagation->states[v].constraint->partition;
    struct nx_arena *scratch = nx_arena_new(arena);
    apply_constraints_to_operands(scratch, propagation);
    nx_arena_free(scratch);
    assign_manual_axes(propagation);
}
