#include "show/page.h"

#include "base/number.h"
#include "support/page/page.h"

/* About one point for each pixel of the chart. */
constexpr size_t MAX_SCHEDULE_POINTS = 600;
/* The other groups are small, but would be most of a large model's page. */
constexpr size_t MAX_LIVE_GROUPS = 200;

/* Each point covers the steps from its "step" to the next point's, and describes the one with the
 * most live memory. So the peak is always a point. */
static json_t *schedule_to_json(struct nx_arena *arena, const struct target_profile *profile)
{
    const struct target_step *steps = profile->steps.items;
    size_t step_count = profile->steps.count, stride = step_count / MAX_SCHEDULE_POINTS + 1;
    json_t *points = json_array();
    for (size_t first = 0; first < step_count; first += stride) {
        const struct target_step *largest = &steps[first];
        for (size_t i = first + 1; i < NX_MIN(first + stride, step_count); i++)
            if (steps[i].live_bytes > largest->live_bytes)
                largest = &steps[i];
        json_array_append_new(
            points,
            json_pack("{sI sI so so so}", "step", (json_int_t)first, "live_bytes",
                      (json_int_t)largest->live_bytes, "scope",
                      nx_string_to_json(arena, profile->scopes.items[largest->scope].name),
                      "instruction", nx_string_to_json(arena, largest->instruction->name), "source",
                      nx_string_to_json(arena, largest->instruction->origin->source)));
    }
    return json_pack("{sI sI so}", "step_count", (json_int_t)step_count, "peak_step",
                     (json_int_t)profile->peak_step, "points", points);
}

static void add_to_member(json_t *object, const char *key, double increment)
{
    json_object_set_new(object, key,
                        json_real(json_real_value(json_object_get(object, key)) + increment));
}

/* Sums the work by the framework's operator type, or by opcode where that is absent. */
static json_t *operators_to_json(struct nx_arena *arena, const struct target_cost *cost)
{
    const struct hlo_flat_graph *graph = hlo_get_propagation_graph(cost->propagation);
    json_t *operators = json_object();
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const struct target_node_cost *work = &cost->profile.node_costs[n];
        const struct hlo_instruction *instruction = graph->nodes.items[n].instruction;
        if (work->flops + work->moved_bytes + work->collective_bytes == 0)
            continue;
        const char *type = instruction->origin->op_type;
        const char *name =
            type && *type ? nx_make_printable(arena, type) : hlo_get_opcode_name(instruction);
        if (!json_object_get(operators, name))
            json_object_set_new(operators, name, json_object());
        json_t *totals = json_object_get(operators, name);
        add_to_member(totals, "flops", work->flops);
        add_to_member(totals, "moved_bytes", work->moved_bytes);
        add_to_member(totals, "collective_bytes", work->collective_bytes);
    }
    return operators;
}

struct nx_bytes render_model_page(const struct report *report)
{
    struct nx_arena *arena = report->arena;
    if (!report->cost)
        return render_page(arena, "model", nx_json_own(arena, report_to_json(report)));
    struct target_cost cost = *report->cost;
    cost.profile.live_at_peak.count = NX_MIN(cost.profile.live_at_peak.count, MAX_LIVE_GROUPS);
    struct report truncated = *report;
    truncated.cost = &cost;
    json_t *json = nx_json_own(arena, report_to_json(&truncated));
    json_object_del(json, "shardings"); /* the page does not show them */
    json_object_set_new(json, "schedule", schedule_to_json(arena, &cost.profile));
    json_object_set_new(json, "operators", operators_to_json(arena, &cost));
    return render_page(arena, "model", json);
}
