/* Passes the intermediate values that match a pattern to the caller. */
#include "variant.h"

struct dumper {
    const struct compare_dump *dump;
    struct nx_error *error;
    bool has_failed;
};

static bool matches_value(const char *pattern, const struct compare_value *value)
{
    enum hlo_opcode opcode = value->instruction->opcode;
    /* A scope's constants and their broadcasts are dumped only if the pattern names them. */
    bool is_constant =
        opcode == HLO_CONSTANT ||
        (opcode == HLO_BROADCAST && value->instruction->operands[0]->opcode == HLO_CONSTANT);
    if (is_constant && strcmp(pattern, value->instruction->name) != 0)
        return false;
    return value->is_observable && opt_match_pattern(pattern, &value->names);
}

bool compare_check_dump_patterns(const struct compare_session *session,
                                 struct nx_string_list patterns, struct nx_error *error)
{
    const struct compare_graph *graph = session->graph;
    for (size_t i = 0; i < patterns.count; i++) {
        size_t v = 0;
        while (v < graph->value_count && !matches_value(patterns.items[i], &graph->values[v]))
            v++;
        if (v < graph->value_count)
            continue;
        nx_fail(error, "--dump %s matches no instruction that computes an array",
                nx_make_printable(session->arena, patterns.items[i]));
        return nx_set_hint(error, "run without --dump to list the scopes; a pattern is a scope, an "
                                  "instruction name or file:line, and may contain * and ?");
    }
    return true;
}

static void forward_value(void *context, const struct compare_value *value,
                          const struct compare_position *position, const void *data)
{
    struct dumper *dumper = context;
    struct compare_site site = compare_make_site(value, position);
    dumper->has_failed =
        dumper->has_failed ||
        !dumper->dump->write_value(dumper->dump->context, &site, value->index, data, dumper->error);
}

bool compare_dump_values(struct compare_session *session, const struct compare_dump *dump,
                         struct nx_error *error)
{
    const struct compare_graph *graph = session->graph;
    bool *is_probed = NX_NEW(session->arena, bool, graph->value_count);
    for (size_t v = 0; v < graph->value_count; v++)
        for (size_t i = 0; i < dump->patterns.count; i++)
            is_probed[v] |= matches_value(dump->patterns.items[i], &graph->values[v]);
    struct nx_error write_error = {};
    struct dumper dumper = {dump, &write_error, false};
    struct compare_variant variant =
        dump->is_cast ? compare_make_cast_variant(session, "dump cast run")
                      : compare_make_reference_variant(session, "dump uncast run");
    variant.probes = &(struct compare_probes){is_probed, forward_value, &dumper};
    if (!compare_execute_variant(session, &variant, session->cast_outputs, error))
        return false;
    if (dumper.has_failed)
        *error = write_error;
    return !dumper.has_failed;
}
