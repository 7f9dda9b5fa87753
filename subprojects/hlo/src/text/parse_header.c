/* The settings after `HloModule name`, and after a computation. */
#include "text/parser.h"

#include "hlo/frontend.h"

static struct hlo_ints parse_index(struct scanner *s)
{
    hlo_int_list index = {0};
    scan_integers(s, "{", '}', &index);
    return (struct hlo_ints){nx_copy_array(s->arena, index.items, index.count, sizeof *index.items),
                             index.count};
}

/* alias: [index ':'] (number | '(' number ',' index [',' kind] ')') */
struct hlo_alias hlo_parse_alias(struct scanner *s)
{
    struct hlo_alias alias = {.kind = HLO_DONOR};
    if (scan_peek(s) == '{') {
        alias = (struct hlo_alias){.kind = HLO_MAY_ALIAS, .output_index = parse_index(s)};
        scan_expect(s, ":");
    }
    bool grouped = scan_accept(s, '(');
    alias.parameter = scan_integer(s);
    if (!grouped)
        return alias;
    scan_expect(s, ",");
    alias.parameter_index = parse_index(s);
    if (scan_accept(s, ',') && hlo_bytes_equal_string(scan_identifier(s), "must-alias") &&
        alias.kind != HLO_DONOR)
        alias.kind = HLO_MUST_ALIAS;
    scan_expect(s, ")");
    return alias;
}

/* aliases: '{' alias,... '}' */
static void parse_aliases(struct scanner *s, struct hlo_module *module)
{
    scan_expect(s, "{");
    for (size_t count = 0; scan_has_next_item(s, count, '}'); count++)
        NX_PUSH(s->arena, &module->aliases, hlo_parse_alias(s));
}

/* entry layout: '{' '(' shape,... ')' '->' shape '}'. It does not affect results, and is often
 * stale in an edited model, so a malformed one is discarded without an error. */
static void parse_entry_layout(struct scanner *s, struct hlo_module *module)
{
    const uint8_t *start = scan_get_position(s);
    scan_skip_value(s);
    struct scanner lenient = *s;
    lenient.start = lenient.cursor = start;
    lenient.end = s->cursor;
    lenient.error = &(struct nx_error){0};
    NX_LIST(const struct hlo_shape *) shapes = {0};
    scan_expect(&lenient, "{");
    scan_expect(&lenient, "(");
    while (scan_has_next_item(&lenient, shapes.count, ')'))
        NX_PUSH(s->scratch, &shapes, hlo_parse_shape(&lenient));
    scan_expect(&lenient, "->");
    NX_PUSH(s->scratch, &shapes, hlo_parse_shape(&lenient));
    if (!lenient.failed)
        module->entry_layout = hlo_make_tuple_shape(s->arena, shapes.items, shapes.count);
}

static void parse_frontend(struct scanner *s, struct nx_text *merged)
{
    struct nx_bytes entries = hlo_parse_frontend_attributes(s);
    nx_text_add_bytes(merged, entries.data, entries.size);
}

/* Appends three known settings to `retained`. The others, such as a schedule's, refer to data that
 * the IR discards. */
static void parse_other_setting(struct scanner *s, struct nx_bytes name, struct nx_text *retained)
{
    const uint8_t *start = scan_get_position(s);
    scan_skip_value(s);
    if (hlo_bytes_equal_string(name, "allow_spmd_sharding_propagation_to_parameters") ||
        hlo_bytes_equal_string(name, "allow_spmd_sharding_propagation_to_output") ||
        hlo_bytes_equal_string(name, "alias_passthrough_params"))
        hlo_entries_add(retained, name, (struct nx_bytes){start, (size_t)(s->cursor - start)});
}

static void parse_rank_count(struct scanner *s, struct hlo_module *module, int64_t *declared)
{
    const uint8_t *position = scan_get_position(s);
    int64_t count = scan_integer(s);
    if (!s->failed && !hlo_declare_ranks(module, declared, count, s->error))
        scan_locate_error(s, position);
}

/* settings: (',' name '=' value)... */
void hlo_parse_settings(struct scanner *s, struct hlo_module *module)
{
    struct nx_text retained = nx_text_new(s->arena), frontend = nx_text_new(s->scratch);
    while (scan_accept(s, ',')) {
        struct nx_bytes name = scan_name(s, "an attribute's name");
        scan_expect(s, "=");
        if (hlo_bytes_equal_string(name, "replica_count"))
            parse_rank_count(s, module, &module->replica_count);
        else if (hlo_bytes_equal_string(name, "num_partitions"))
            parse_rank_count(s, module, &module->partition_count);
        else if (hlo_bytes_equal_string(name, "nxcc_ranks"))
            parse_rank_count(s, module, &module->resolved_rank_count);
        else if (hlo_bytes_equal_string(name, "nxcc_global_shapes"))
            module->has_global_shapes = scan_integer(s) != 0;
        else if (hlo_bytes_equal_string(name, "input_output_alias") ||
                 hlo_bytes_equal_string(name, "buffer_donor"))
            parse_aliases(s, module);
        else if (hlo_bytes_equal_string(name, "entry_computation_layout"))
            parse_entry_layout(s, module);
        else if (hlo_bytes_equal_string(name, "frontend_attributes"))
            parse_frontend(s, &frontend);
        else
            parse_other_setting(s, name, &retained);
    }
    module->text_settings = hlo_text_to_bytes(&retained);
    hlo_add_module_frontend_attributes(module, hlo_text_to_bytes(&frontend));
}

void hlo_parse_computation_settings(struct scanner *s, struct hlo_computation *computation)
{
    while (scan_accept(s, ',')) {
        struct nx_bytes name = scan_name(s, "an attribute's name");
        scan_expect(s, "=");
        if (hlo_bytes_equal_string(name, "execution_thread"))
            hlo_set_thread(s->arena, computation, scan_string(s));
        else
            scan_skip_value(s);
    }
}
