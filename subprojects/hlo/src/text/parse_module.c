/* Modules and computations in text. */
#include "hlo/io.h"

#include "hlo/reader.h"
#include "text/scope.h"

struct hlo_computation *hlo_open_computation(struct parser *p, const char *name,
                                             const uint8_t *position)
{
    NX_PUSH(p->s->scratch, &p->positions, position);
    return hlo_computation_new(p->module, name);
}

static void close_scope(struct scanner *s, struct scope *scope)
{
    struct hlo_computation *computation = scope->computation;
    for (size_t i = 0; i < scope->unresolved_operands.count && !s->failed; i++) {
        struct unresolved_operand reference = scope->unresolved_operands.items[i];
        struct nx_bytes name = reference.operand.name;
        reference.operand.instruction = nx_map_get(scope->instructions, name.data, name.size);
        hlo_bind_operand(s, reference.slot, reference.operand);
    }
    if (s->failed || scope->positions.count == 0)
        return;
    if (!computation->root)
        computation->root = computation->instructions.items[computation->instructions.count - 1];
    size_t error_index = 0;
    if (!hlo_order_instructions(s->arena, computation, &error_index, s->error))
        scan_locate_error(s, scope->positions.items[error_index]);
}

/* computation: ['(' anything ')' '->' shape] '{' instruction... '}' (',' name '=' value)... */
struct hlo_computation *hlo_parse_computation(struct parser *p, struct nx_bytes name)
{
    struct scanner *s = p->s;
    struct scope scope = {
        .computation =
            hlo_open_computation(p, name.size ? copy_name(p, name) : "inline", name.data),
        .instructions = nx_map_new(s->scratch),
    };
    if (name.size > 0) {
        void **slot = nx_map_get_slot(p->computations, name.data, name.size);
        /* A dump with inline callees repeats each computation that has several callers. */
        if (*slot && p->nesting == 0)
            scan_fail(s, name.data, "there already is a computation named %s",
                      hlo_quote_text(s->scratch, name));
        *slot = scope.computation;
    }
    if (scan_accept(s, '(')) {
        scan_skip_group(s, s->cursor - 1);
        scan_expect(s, "->");
        hlo_parse_shape(s);
    }
    scan_expect(s, "{");
    if (scan_peek(s) == '}')
        scan_fail_expected(s, "an instruction");
    while (!s->failed && !scan_accept(s, '}'))
        hlo_parse_instruction(p, &scope);
    close_scope(s, &scope);
    return scope.computation;
}

static void finalize_module(struct parser *p)
{
    struct scanner *s = p->s;
    for (size_t i = 0; i < p->unresolved_callees.count && !s->failed; i++) {
        struct unresolved_callee reference = p->unresolved_callees.items[i];
        *reference.slot = nx_map_get(p->computations, reference.name.data, reference.name.size);
        if (!*reference.slot)
            scan_fail(s, reference.name.data, "no computation is named %s",
                      hlo_quote_text(s->scratch, reference.name));
    }
    size_t error_index = 0;
    if (!s->failed && !hlo_order_computations(p->module, &error_index, s->error))
        scan_locate_error(s, p->positions.items[error_index]);
}

static bool is_at_computation(struct scanner *s)
{
    struct scanner lookahead = *s;
    if (scan_keyword(&lookahead, "ENTRY") || scan_accept(&lookahead, '%'))
        return true;
    return scan_identifier(&lookahead).size > 0 &&
           (scan_peek(&lookahead) == '{' || scan_peek(&lookahead) == '(');
}

/* module: ['HloModule' name settings] table... (['ENTRY'] name computation settings)...
 * Without an ENTRY, the last computation is the entry. */
static void parse_module(struct parser *p)
{
    struct scanner *s = p->s;
    if (scan_keyword(s, "HloModule")) {
        p->module->name = copy_name(p, scan_name(s, "the module's name"));
        hlo_parse_settings(s, p->module);
    } else if (!is_at_computation(s)) {
        scan_fail_expected(s, "'HloModule'");
        nx_set_hint(s->error, "pass HLO, as an HloModuleProto or as text; remove any lines above "
                              "HloModule, or start them with //");
    }
    while (hlo_parse_frame_table(s, &p->frames))
        continue;
    bool has_entry = false;
    do {
        const uint8_t *position = scan_get_position(s);
        if (scan_keyword(s, "HloModule"))
            scan_fail(s, position, "expected one module in the file, found a second");
        bool is_entry = scan_keyword(s, "ENTRY");
        if (is_entry && has_entry)
            scan_fail(s, position, "expected one ENTRY computation, found a second");
        struct hlo_computation *computation =
            hlo_parse_computation(p, scan_name(s, "a computation"));
        hlo_parse_computation_settings(s, computation);
        if (!has_entry)
            p->module->entry = computation;
        has_entry |= is_entry;
    } while (scan_peek(s) != SCAN_END);
    finalize_module(p);
}

struct hlo_module *hlo_read_text(struct nx_arena *arena, struct nx_bytes text, const char *name,
                                 struct nx_error *error)
{
    struct scanner s = scan_open(arena, text, name, error);
    struct parser p = {
        .s = &s,
        .module = hlo_module_new(arena, "module"),
        .computations = nx_map_new(s.scratch),
    };
    parse_module(&p);
    nx_arena_free(s.scratch);
    return s.failed ? nullptr : p.module;
}

static enum hlo_match match_text(struct nx_arena *arena, struct nx_bytes prefix)
{
    struct nx_error ignored;
    struct scanner s = scan_open(arena, prefix, "", &ignored);
    enum hlo_match match = HLO_MATCH_MAYBE;
    if (scan_keyword(&s, "HloModule") || scan_keyword(&s, "ENTRY")) {
        match = HLO_MATCH_YES;
    } else if (!is_at_computation(&s)) {
        /* A comment or the first token may continue beyond `prefix`. */
        scan_identifier(&s);
        if (scan_peek(&s) != SCAN_END && s.cursor + 1 != s.end)
            match = HLO_MATCH_NO;
    }
    nx_arena_free(s.scratch);
    return match;
}

const struct hlo_reader hlo_text_reader = {true, match_text, hlo_read_text};
