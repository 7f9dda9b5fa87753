/* The table by scope. The output of a scope is the last value that it computes, in each computation
 * that it appears in. Only those values are probed, so both runs stay almost fully fused. */
#include "base/map.h"
#include "outputs.h"
#include "recording.h"
#include "variant.h"

#include <math.h>

/* In a larger module, an instruction without any metadata has a row only if it is a matmul. */
constexpr size_t MAX_UNNAMED_VALUES = 200;
constexpr size_t MAX_LOOP_ROWS = 20'000;

struct scope {
    const char *name;
    size_t depth;
    const struct compare_value *output;
    struct scope *next; /* the next enclosing scope with the same output */
};

struct table {
    struct compare_session *session;
    struct compare_recording *recording;
    struct scope **scopes; /* by value index: the innermost scope whose output it is */
};

struct scope_finder {
    struct nx_arena *arena, *scratch;
    struct nx_map *by_key; /* by computation index and name */
    NX_LIST(struct scope *) scopes;
    size_t *loop_scope_depths; /* by computation: the depth of its caller's scope */
};

static size_t count_components(const char *scope)
{
    size_t count = scope[0] != '\0';
    for (; *scope; scope++)
        count += *scope == '/';
    return count;
}

static void set_scope_output(struct scope_finder *finder, const struct compare_value *value,
                             const char *name, size_t length, size_t depth)
{
    const char *key =
        nx_format(finder->scratch, "%zu %.*s", value->computation->index, (int)length, name);
    void **slot = nx_map_get_slot(finder->by_key, key, strlen(key));
    if (!*slot) {
        struct scope *scope = *slot = NX_NEW(finder->scratch, struct scope, 1);
        *scope = (struct scope){.name = nx_strndup(finder->arena, name, length), .depth = depth};
        NX_PUSH(finder->scratch, &finder->scopes, scope);
    }
    ((struct scope *)*slot)->output = value;
}

static void add_to_scopes(struct scope_finder *finder, const struct compare_value *value,
                          bool is_small_module)
{
    const char *scope = value->names.scope;
    if (!scope[0]) {
        const char *name = value->origin.source ? value->origin.source : value->instruction->name;
        if (value->origin.source || is_small_module || compare_is_matmul(value->instruction))
            set_scope_output(finder, value, name, strlen(name), 0);
        return;
    }
    /* The scopes around a loop have their row after it, and not in each iteration. */
    size_t outer_depth = finder->loop_scope_depths[value->computation->index];
    size_t depth = 0;
    for (const char *component = scope;; component = strchr(component, '/') + 1) {
        const char *end = strchrnul(component, '/');
        if (nx_starts_with(component, "while/body"))
            end = component + strlen("while/body");
        if (depth >= outer_depth || !*end)
            set_scope_output(finder, value, scope, (size_t)(end - scope), depth);
        if (!*end)
            break;
        component = end;
        depth++;
    }
}

static struct scope **find_scopes(struct nx_arena *scratch, const struct compare_session *session)
{
    const struct compare_graph *graph = session->graph;
    struct scope_finder finder = {.arena = session->arena,
                                  .scratch = scratch,
                                  .by_key = nx_map_new(scratch),
                                  .loop_scope_depths =
                                      NX_NEW(scratch, size_t, graph->module->computations.count)};
    for (size_t v = 0; v < graph->value_count; v++) {
        const struct compare_value *value = &graph->values[v];
        if (value->instruction->opcode == HLO_WHILE && value->names.path[0])
            finder.loop_scope_depths[value->instruction->callees[0]->index] =
                count_components(value->names.path) - 1;
        if (value->is_traced && value->instruction->opcode != HLO_SLICE)
            add_to_scopes(&finder, value, graph->value_count <= MAX_UNNAMED_VALUES);
    }
    /* An enclosing scope is created before those within it, so prepending orders them outwards. */
    struct scope **by_value = NX_NEW(scratch, struct scope *, graph->value_count);
    for (size_t i = 0; i < finder.scopes.count; i++) {
        struct scope *scope = finder.scopes.items[i];
        scope->next = by_value[scope->output->index];
        by_value[scope->output->index] = scope;
    }
    return by_value;
}

static void record_output(void *context, const struct compare_value *value,
                          const struct compare_position *position, const void *data)
{
    struct table *table = context;
    struct nx_tensor_stats stats = compare_compute_stats(value, data);
    table->session->report.has_omitted_rows |=
        !compare_record_value(table->recording, value, position, data, &stats);
}

static void add_rows(void *context, const struct compare_value *value,
                     const struct compare_position *position, const void *data)
{
    struct table *table = context;
    struct compare_report *report = &table->session->report;
    if (position->loop_depth > 0 && report->rows.count >= MAX_LOOP_ROWS) {
        report->has_omitted_rows = true;
        return;
    }
    struct nx_tensor_stats stats = compare_compute_stats(value, data);
    struct compare_measurement measurement;
    if (!compare_measure_value(table->recording, value, position, data, &stats, &measurement))
        return;
    for (const struct scope *scope = table->scopes[value->index]; scope; scope = scope->next)
        NX_PUSH(table->session->arena, &report->rows,
                (struct compare_row){
                    .site = {value->instruction, scope->name, *position},
                    .depth = scope->depth,
                    .error = measurement.difference.finite_count > 0 ? measurement.error : NAN,
                    .cast = stats,
                    .reference = measurement.difference.reference});
}

bool compare_run_by_scope(struct compare_session *session, struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(session->arena);
    struct table table = {.session = session, .scopes = find_scopes(scratch, session)};
    bool *is_probed = NX_NEW(scratch, bool, session->graph->value_count);
    for (size_t v = 0; v < session->graph->value_count; v++)
        is_probed[v] = table.scopes[v] != nullptr;
    table.recording = compare_recording_new(scratch, session, is_probed);
    struct compare_variant reference = compare_make_reference_variant(session, "uncast run");
    struct compare_variant cast = compare_make_cast_variant(session, "cast run");
    reference.probes = &(struct compare_probes){is_probed, record_output, &table};
    cast.probes = &(struct compare_probes){is_probed, add_rows, &table};
    bool succeeded =
        compare_execute_variant(session, &reference, session->reference_outputs, error) &&
        compare_execute_variant(session, &cast, session->cast_outputs, error);
    nx_arena_free(scratch);
    if (succeeded)
        compare_report_outputs(session);
    return succeeded;
}
