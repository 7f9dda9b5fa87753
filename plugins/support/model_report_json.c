/* The JSON report. Every key is always present; later releases only add keys. */
#include "model_report.h"

#include "target/rules.h"

constexpr int REPORT_VERSION = 1;
constexpr int MAX_LISTED_SITES = 100;

static json_t *string_to_json(const struct report *report, const char *string)
{
    return string ? json_string(nx_make_printable(report->arena, string)) : json_null();
}

static json_t *integer_to_json(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *large_count_to_json(double value)
{
    return value < 0x1p63 ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *site_to_json(const struct report *report, const struct hlo_instruction *instruction)
{
    return json_pack("{so ss so so so}", "instruction", string_to_json(report, instruction->name),
                     "opcode", hlo_get_opcode_name(instruction), "op_type",
                     string_to_json(report, instruction->origin->op_type), "op_name",
                     string_to_json(report, instruction->origin->op_name), "source",
                     string_to_json(report, instruction->origin->source));
}

static json_t *release_to_json(int release)
{
    return release ? json_sprintf("2.%d", release) : json_null();
}

static void add_findings(const struct report *report, json_t *list,
                         struct target_finding_list findings, bool allowed)
{
    for (size_t i = 0; i < findings.count; i++) {
        const struct target_finding *finding = findings.items[i];
        const struct target_rule *rule = target_find_rule(finding->rule);
        json_t *sites = json_array();
        for (size_t k = 0; k < finding->sites.count && (report->list_all || k < MAX_LISTED_SITES);
             k++)
            json_array_append_new(sites, site_to_json(report, finding->sites.items[k]));
        json_array_append_new(
            list, json_pack("{ss sb ss ss? so so so so so so}", "severity",
                            target_get_severity_name(finding->severity), "allowed", allowed, "rule",
                            finding->rule, "code", finding->code, "cause",
                            string_to_json(report, finding->cause), "remedy",
                            string_to_json(report, finding->remedy), "first_release",
                            release_to_json(rule ? rule->first_release : 0), "last_release",
                            release_to_json(rule ? rule->last_release : 0), "count",
                            integer_to_json(finding->sites.count), "sites", sites));
    }
}

static json_t *findings_to_json(const struct report *report)
{
    json_t *list = json_array();
    add_findings(report, list, report->findings.list, false);
    add_findings(report, list, report->allowed, true);
    return list;
}

static json_t *older_findings_to_json(const struct report *report)
{
    json_t *list = json_array();
    add_findings(report, list, report->findings.older_release_findings, false);
    return list;
}

static json_t *live_groups_to_json(const struct report *report)
{
    const struct target_profile *profile = &report->cost->profile;
    json_t *list = json_array();
    for (size_t i = 0; i < profile->live_at_peak.count; i++) {
        const struct target_live_group *group = &profile->live_at_peak.items[i];
        json_t *entry = site_to_json(report, group->instruction);
        json_object_update_new(
            entry,
            json_pack("{so so ss ss so so}", "source", string_to_json(report, group->source),
                      "scope", string_to_json(report, profile->scopes.items[group->scope].name),
                      "kind", target_get_buffer_kind_name(group->kind), "shape",
                      hlo_shape_to_text(report->arena, group->shape), "bytes",
                      integer_to_json(group->bytes), "count",
                      integer_to_json(group->buffer_count)));
        json_array_append_new(list, entry);
    }
    return list;
}

static json_t *remedies_to_json(const struct target_profile *profile)
{
    json_t *list = json_array();
    for (size_t i = 0; i < profile->remedies.count; i++) {
        const struct target_remedy *remedy = &profile->remedies.items[i];
        json_array_append_new(list,
                              json_pack("{ss ss so}", "name", remedy->name, "advice",
                                        remedy->advice, "bytes", integer_to_json(remedy->bytes)));
    }
    return list;
}

static json_t *memory_to_json(const struct report *report)
{
    const struct target_memory *bytes = &report->cost->memory;
    return json_pack(
        "{so so so so so so so so so so}", "needed_bytes", integer_to_json(bytes->required),
        "available_bytes", integer_to_json(bytes->available), "input_bytes",
        integer_to_json(bytes->inputs), "output_bytes", integer_to_json(bytes->outputs),
        "aliased_bytes", integer_to_json(bytes->aliased), "constant_bytes",
        integer_to_json(bytes->constants), "intermediate_bytes",
        integer_to_json(bytes->intermediates), "peak_bytes", integer_to_json(bytes->peak),
        "live_at_peak", live_groups_to_json(report), "remedies",
        remedies_to_json(&report->cost->profile));
}

static json_t *scopes_to_json(const struct report *report)
{
    const struct target_profile *profile = &report->cost->profile;
    json_t *list = json_array();
    for (size_t i = 0; i < profile->scopes.count; i++) {
        const struct target_scope *scope = &profile->scopes.items[i];
        json_array_append_new(
            list, json_pack("{so so so so so so so}", "scope", string_to_json(report, scope->name),
                            "parameter_bytes", integer_to_json(scope->parameter_bytes),
                            "activation_bytes", integer_to_json(scope->activation_bytes),
                            "live_at_peak_bytes", integer_to_json(scope->live_bytes), "flops",
                            large_count_to_json(scope->flops), "moved_bytes",
                            large_count_to_json(scope->moved_bytes), "collective_bytes",
                            large_count_to_json(scope->collective_bytes)));
    }
    return list;
}

static json_t *roofline_to_json(const struct target_profile *profile)
{
    const struct target_roofline *roofline = &profile->roofline;
    return json_pack(
        "{sf ss sf sf sf so so so so sf sf sf ss?}", "lower_bound_seconds", roofline->seconds,
        "bound", target_get_bound_name(roofline->bound), "compute_seconds",
        roofline->compute_seconds, "memory_seconds", roofline->memory_seconds,
        "communication_seconds", roofline->communication_seconds, "matmul_flops",
        large_count_to_json(roofline->matmul_flops), "moved_bytes",
        large_count_to_json(profile->scopes.items[0].moved_bytes), "collective_bytes",
        large_count_to_json(profile->scopes.items[0].collective_bytes), "implied_collective_bytes",
        large_count_to_json(profile->implied_collective_bytes), "peak_flops_per_second",
        roofline->peak_flops, "memory_bytes_per_second", roofline->memory_bandwidth,
        "link_bytes_per_second", roofline->link_bandwidth, "source", roofline->source);
}

/* Returns the sharding of each leaf of the parameters and of the result, in XLA's syntax. */
static json_t *shardings_to_json(const struct report *report)
{
    const struct hlo_propagation *propagation = report->cost->propagation;
    const struct hlo_computation *entry = report->module->entry;
    struct nx_arena *arena = report->arena;
    json_t *inputs = json_array(), *outputs = json_array();
    for (size_t p = 0; p < entry->parameters.count; p++)
        for (size_t i = 0; i < entry->parameters.items[p]->shape->leaf_count; i++) {
            struct hlo_sharding sharding = hlo_get_parameter_sharding(arena, propagation, p, i);
            json_array_append_new(inputs, json_string(hlo_sharding_to_text(arena, &sharding)));
        }
    for (size_t i = 0; i < entry->root->shape->leaf_count; i++) {
        struct hlo_sharding sharding = hlo_get_result_sharding(arena, propagation, i);
        json_array_append_new(outputs, json_string(hlo_sharding_to_text(arena, &sharding)));
    }
    return json_pack("{so so}", "inputs", inputs, "outputs", outputs);
}

static json_t *largest_tensors_to_json(const struct report *report)
{
    json_t *list = json_array();
    for (size_t i = 0; i < report->cost->largest_count; i++) {
        const struct target_tensor *tensor = &report->cost->largest[i];
        json_t *entry = site_to_json(report, tensor->instruction);
        json_object_set_new(entry, "shape",
                            json_string(hlo_shape_to_text(report->arena, tensor->shape)));
        json_object_set_new(entry, "bytes", integer_to_json(tensor->bytes));
        json_array_append_new(list, entry);
    }
    return list;
}

static json_t *flops_to_json(const struct target_cost *cost)
{
    json_t *by_opcode = json_object();
    for (size_t i = 0; i < cost->opcodes.count; i++)
        json_object_set_new(by_opcode, hlo_opcodes[cost->opcodes.items[i].opcode].name,
                            large_count_to_json(cost->opcodes.items[i].flops));
    return json_pack("{so so so so}", "total", large_count_to_json(cost->flops), "by_opcode",
                     by_opcode, "uncounted_loops", integer_to_json(cost->uncounted_loops),
                     "opaque_calls", integer_to_json(cost->opaque_calls));
}

static json_t *generated_instructions_to_json(const struct report *report)
{
    const struct target_instructions *instructions = &report->cost->instructions;
    json_t *largest = json_array();
    for (size_t i = 0; i < instructions->largest_count; i++) {
        json_t *entry = site_to_json(report, instructions->largest[i].instruction);
        json_object_set_new(entry, "floor", large_count_to_json(instructions->largest[i].count));
        json_array_append_new(largest, entry);
    }
    return json_pack("{so so so so}", "floor", large_count_to_json(instructions->lower_bound),
                     "limit", large_count_to_json(instructions->limits.graph), "operator_limit",
                     large_count_to_json(instructions->limits.per_operator), "largest", largest);
}

static json_t *collectives_to_json(const struct report *report)
{
    json_t *list = json_array();
    for (size_t i = 0; i < report->cost->collectives.count; i++) {
        const struct target_collective *collective = &report->cost->collectives.items[i];
        json_t *entry = site_to_json(report, collective->instruction);
        json_object_update_new(entry, json_pack("{sI sI sI sI so}", "groups",
                                                (json_int_t)collective->groups.groups, "group_size",
                                                (json_int_t)collective->groups.size, "bytes",
                                                (json_int_t)collective->bytes, "sent_bytes",
                                                (json_int_t)collective->sent_bytes, "times",
                                                large_count_to_json(collective->execution_count)));
        json_array_append_new(list, entry);
    }
    return list;
}

static const char *get_status_name(const struct report *report)
{
    if (!report->module)
        return "unreadable";
    return report_is_passing(report) ? "passed" : "refused";
}

json_t *report_to_json(const struct report *report)
{
    const struct hlo_module *module = report->module;
    const struct target_cost *cost = report->cost;
    json_t *json = json_object();
    json_object_set_new(json, "version", integer_to_json(REPORT_VERSION));
    json_object_set_new(json, "model", string_to_json(report, report->path));
    json_object_set_new(json, "module", string_to_json(report, module ? module->name : nullptr));
    json_object_set_new(json, "instructions",
                        module ? integer_to_json(hlo_count_instructions(module)) : json_null());
    json_object_set_new(json, "ranks", cost ? json_integer(cost->ranks.count) : json_null());
    json_object_set_new(json, "target", json_string(report->options.target.name));
    json_object_set_new(json, "lnc", json_integer(report->options.lnc));
    json_object_set_new(json, "ok", json_boolean(report_is_passing(report)));
    json_object_set_new(json, "errors", integer_to_json(report->findings.error_count));
    json_object_set_new(json, "warnings", integer_to_json(report->findings.warning_count));
    json_object_set_new(json, "findings", findings_to_json(report));
    json_object_set_new(json, "memory", cost ? memory_to_json(report) : json_null());
    json_object_set_new(json, "largest_tensors",
                        cost ? largest_tensors_to_json(report) : json_null());
    json_object_set_new(json, "flops", cost ? flops_to_json(cost) : json_null());
    json_object_set_new(json, "global_shapes",
                        cost ? json_boolean(cost->ranks.style == HLO_GLOBAL) : json_null());
    json_object_set_new(json, "collectives", cost ? collectives_to_json(report) : json_null());
    json_object_set_new(json, "generated_instructions",
                        cost ? generated_instructions_to_json(report) : json_null());
    json_object_set_new(json, "compiler_version",
                        release_to_json(target_get_release(&report->options)));
    json_object_set_new(json, "compiler_version_origin", json_string(report->release_origin));
    json_object_set_new(json, "status", json_string(get_status_name(report)));
    json_object_set_new(json, "read_error", string_to_json(report, report->read_error));
    json_object_set_new(json, "allowed", integer_to_json(report->allowed.count));
    json_object_set_new(json, "older_releases", older_findings_to_json(report));
    json_object_set_new(json, "scopes", cost ? scopes_to_json(report) : json_null());
    json_object_set_new(json, "roofline", cost ? roofline_to_json(&cost->profile) : json_null());
    json_object_set_new(json, "shardings",
                        cost && cost->ranks.style == HLO_GLOBAL ? shardings_to_json(report)
                                                                : json_null());
    return json;
}

json_t *report_combine_json(json_t *results, bool all_pass)
{
    if (json_array_size(results) == 1)
        return json_incref(json_array_get(results, 0));
    return json_pack("{si sb sO}", "version", REPORT_VERSION, "ok", all_pass, "results", results);
}
