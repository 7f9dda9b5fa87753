/* Instructions in text, in any of XLA's print styles. */
#include "hlo/build.h"
#include "hlo/frontend.h"
#include "hlo/verify.h"
#include "text/scope.h"

#include <string.h>

struct callee {
    struct hlo_computation *computation; /* NULL unless it is defined inline */
    struct nx_bytes name;
    size_t position;
};

typedef NX_LIST(struct callee) callee_list;

[[nodiscard]] static struct hlo_instruction *parse_operation(struct parser *p, struct scope *scope,
                                                             struct nx_bytes name,
                                                             const struct hlo_shape *shape);

[[nodiscard]] static bool enter_nested_definition(struct parser *p)
{
    if (++p->nesting > HLO_MAX_TEXT_NESTING)
        scan_fail(p->s, p->s->cursor,
                  "definitions are nested more than %d deep, which is the limit",
                  HLO_MAX_TEXT_NESTING);
    return !p->s->failed;
}

/* operand: [shape] name | shape operation */
static struct operand parse_operand(struct parser *p, struct scope *scope)
{
    struct scanner *s = p->s;
    struct operand operand = {.declared_shape = hlo_is_at_shape(s) ? hlo_parse_shape(s) : nullptr};
    operand.name = scan_name(s, "an operand's name");
    if (operand.declared_shape && scan_peek(s) == '(' && enter_nested_definition(p)) {
        s->cursor = operand.name.data;
        operand.instruction = parse_operation(p, scope, operand.name, operand.declared_shape);
        p->nesting--;
    } else {
        operand.instruction = nx_map_get(scope->instructions, operand.name.data, operand.name.size);
    }
    return operand;
}

void hlo_bind_operand(struct scanner *s, struct hlo_instruction **slot, struct operand operand)
{
    *slot = operand.instruction;
    if (!operand.instruction)
        scan_fail(s, operand.name.data, "no instruction in this computation is named %s",
                  hlo_quote_text(s->scratch, operand.name));
    else if (operand.declared_shape && !hlo_shape_equal(operand.declared_shape, (*slot)->shape))
        scan_fail(s, operand.name.data, "operand %s is declared as %s, but is defined as %s",
                  hlo_quote_text(s->scratch, operand.name),
                  hlo_shape_to_text(s->scratch, operand.declared_shape),
                  hlo_shape_to_text(s->scratch, (*slot)->shape));
}

/* operands: operand,... ')' */
static struct hlo_instruction *parse_operands(struct parser *p, struct scope *scope,
                                              enum hlo_opcode opcode, const struct hlo_shape *shape)
{
    struct scanner *s = p->s;
    size_t first = scope->pending_operands.count, count = 0;
    for (; scan_has_next_item(s, count, ')'); count++)
        NX_PUSH(s->scratch, &scope->pending_operands, parse_operand(p, scope));

    struct hlo_instruction *instruction =
        hlo_instruction_new(s->arena, opcode, shape, nullptr, count);
    for (size_t i = 0; i < count && !s->failed; i++) {
        struct operand operand = scope->pending_operands.items[first + i];
        if (operand.instruction)
            hlo_bind_operand(s, &instruction->operands[i], operand);
        else
            NX_PUSH(s->scratch, &scope->unresolved_operands,
                    (struct unresolved_operand){&instruction->operands[i], operand});
    }
    scope->pending_operands.count = first;
    return instruction;
}

/* arguments: '(' (operands | number ')' | literal ')') */
static struct hlo_instruction *parse_arguments(struct parser *p, struct scope *scope,
                                               enum hlo_opcode opcode,
                                               const struct hlo_shape *shape)
{
    struct scanner *s = p->s;
    scan_expect(s, "(");
    if (opcode != HLO_PARAMETER && opcode != HLO_CONSTANT)
        return parse_operands(p, scope, opcode, shape);
    struct hlo_instruction *instruction = hlo_instruction_new(s->arena, opcode, shape, nullptr, 0);
    if (opcode == HLO_PARAMETER)
        hlo_set_int(s->arena, instruction, HLO_ATTR_PARAMETER_NUMBER, scan_integer(s));
    else
        instruction->literal = hlo_parse_literal(s, shape);
    scan_expect(s, ")");
    return instruction;
}

/* callee: name | [name] computation */
static struct callee parse_callee(struct parser *p, size_t position)
{
    struct scanner *s = p->s;
    struct callee callee = {.name = {scan_get_position(s), 0}, .position = position};
    if (scan_peek(s) != '{')
        callee.name = scan_name(s, "a computation's name");
    if ((scan_peek(s) == '{' || scan_peek(s) == '(') && enter_nested_definition(p)) {
        callee.computation = hlo_parse_computation(p, callee.name);
        p->nesting--;
    }
    return callee;
}

static const struct hlo_callee_spec *find_callee_spec(struct nx_bytes name)
{
    for (size_t i = 0; i < hlo_callee_spec_count; i++)
        if (hlo_bytes_equal_string(name, hlo_callee_specs[i].name))
            return &hlo_callee_specs[i];
    return nullptr;
}

/* callees: callee | '{' callee,... '}'. Returns false if `name` is not a callee attribute. */
static bool parse_callees(struct parser *p, struct nx_bytes name, callee_list *callees)
{
    struct scanner *s = p->s;
    const struct hlo_callee_spec *spec = find_callee_spec(name);
    if (!spec)
        return false;
    if (spec->position == HLO_CALLEE_LIST) {
        scan_expect(s, "{");
        for (size_t i = 0; scan_has_next_item(s, i, '}'); i++)
            NX_PUSH(s->scratch, callees, parse_callee(p, i));
        return true;
    }
    NX_PUSH(s->scratch, callees, parse_callee(p, (size_t)spec->position));
    return true;
}

static void bind_callees(struct parser *p, struct hlo_instruction *instruction,
                         const callee_list *callees, const uint8_t *location)
{
    struct scanner *s = p->s;
    if (callees->count == 0)
        return;
    instruction->callee_count = callees->count;
    instruction->callees = NX_NEW(s->arena, struct hlo_computation *, callees->count);
    bool *is_bound = NX_NEW(s->scratch, bool, callees->count);
    for (size_t i = 0; i < callees->count; i++) {
        struct callee callee = callees->items[i];
        if (callee.position >= callees->count || is_bound[callee.position]) {
            scan_fail(s, location, "expected %s to name each of its computations once",
                      hlo_opcodes[instruction->opcode].name);
            return;
        }
        is_bound[callee.position] = true;
        struct hlo_computation **slot = &instruction->callees[callee.position];
        *slot = callee.computation;
        if (!callee.computation)
            NX_PUSH(s->scratch, &p->unresolved_callees,
                    (struct unresolved_callee){slot, callee.name});
    }
}

static void parse_unknown_attribute(struct scanner *s, const struct hlo_instruction *instruction,
                                    struct nx_bytes name, struct nx_text *unknown)
{
    struct nx_bytes value = scan_value(s);
    /* Newer XLA prints this default on every collective-broadcast. */
    bool is_default =
        hlo_bytes_equal_string(name, "has_dynamic_root") && hlo_bytes_equal_string(value, "false");
    if (s->failed || is_default || hlo_is_ignorable_attribute(name, instruction->opcode))
        return;
    if (!unknown->arena)
        *unknown = nx_text_new(s->scratch);
    hlo_entries_add(unknown, name, value);
}

bool hlo_is_value(struct nx_arena *arena, struct nx_bytes text)
{
    if (text.size == 0)
        return false;
    struct nx_error ignored;
    struct scanner s = scan_open(arena, text, "", &ignored);
    bool is_single_value = scan_value(&s).size == text.size;
    nx_arena_free(s.scratch);
    return is_single_value;
}

bool hlo_parses_as_unknown_attribute(struct nx_arena *arena, struct nx_bytes name,
                                     struct nx_bytes value, enum hlo_opcode opcode)
{
    for (size_t i = 0; i < name.size; i++)
        if (!scan_is_identifier_character(name.data[i]))
            return false;
    return name.size > 0 && !hlo_bytes_equal_string(name, "metadata") &&
           !hlo_bytes_equal_string(name, "frontend_attributes") && !find_callee_spec(name) &&
           !hlo_find_attribute_spec(name, opcode, false) &&
           !hlo_is_ignorable_attribute(name, opcode) && hlo_is_value(arena, value);
}

/* Parses the value after `name=`. Returns the attribute's spec, or NULL if it has none. */
static const struct hlo_attribute_spec *parse_value(struct parser *p,
                                                    struct hlo_instruction *instruction,
                                                    struct nx_bytes name, callee_list *callees,
                                                    struct nx_text *unknown)
{
    struct scanner *s = p->s;
    if (hlo_bytes_equal_string(name, "metadata")) {
        instruction->origin = hlo_parse_metadata(s, &p->frames);
        return nullptr;
    }
    const struct hlo_attribute_spec *spec =
        hlo_find_attribute_spec(name, instruction->opcode, false);
    if (spec && spec->syntax == HLO_SYNTAX_GROUPS)
        hlo_parse_replica_groups(s, instruction, &p->expanded_ranks);
    else if (spec)
        hlo_parse_attribute(s, instruction, spec);
    else if (hlo_bytes_equal_string(name, "frontend_attributes"))
        hlo_add_frontend_attributes(s->arena, instruction, hlo_parse_frontend_attributes(s));
    else if (!parse_callees(p, name, callees))
        parse_unknown_attribute(s, instruction, name, unknown);
    return spec;
}

/* Parses `',' name '='`. Returns true if a value follows. */
static bool parse_attribute_name(struct parser *p, struct nx_bytes *name)
{
    struct scanner *s = p->s;
    const uint8_t *comma = scan_get_position(s);
    if (!scan_accept(s, ','))
        return false;
    *name = scan_identifier(s);
    if (p->nesting > 0 && scan_peek(s) != '=' && !s->failed) {
        s->cursor = comma; /* the comma separates this instruction from the next operand */
        return false;
    }
    if (name->size == 0)
        scan_fail_expected(s, "an attribute's name");
    scan_expect(s, "=");
    return !s->failed;
}

static void parse_attributes(struct parser *p, struct hlo_instruction *instruction,
                             const uint8_t *location)
{
    struct scanner *s = p->s;
    bool is_present[HLO_ATTRIBUTE_COUNT] = {0};
    callee_list callees = {0};
    struct nx_text unknown = {0};
    if (instruction->opcode == HLO_TOPK) /* `largest` defaults to true in text only */
        hlo_set_int(s->arena, instruction, HLO_ATTR_LARGEST, true);
    size_t marker_length = strlen(HLO_UNSPECIFIED_API);
    if (instruction->opcode == HLO_CUSTOM_CALL &&
        ((size_t)(s->end - s->cursor) < marker_length ||
         memcmp(s->cursor, HLO_UNSPECIFIED_API, marker_length) != 0))
        hlo_set_int(s->arena, instruction, HLO_ATTR_API_VERSION, HLO_ORIGINAL_API);
    for (struct nx_bytes name; parse_attribute_name(p, &name);) {
        const struct hlo_attribute_spec *spec =
            parse_value(p, instruction, name, &callees, &unknown);
        if (spec)
            is_present[spec->key] = true;
    }
    for (size_t i = 0; i < hlo_attribute_spec_count; i++) {
        const struct hlo_attribute_spec *spec = &hlo_attribute_specs[i];
        if (spec->opcode == (int)instruction->opcode && spec->required && !is_present[spec->key])
            scan_fail(s, location, "expected %s to have the attribute %s",
                      hlo_opcodes[instruction->opcode].name, spec->name);
    }
    if (unknown.size > 0)
        hlo_set_entries(s->arena, instruction, HLO_ATTR_UNKNOWN, hlo_text_to_bytes(&unknown));
    hlo_fill_defaults(s->arena, instruction);
    bind_callees(p, instruction, &callees, location);
}

/* XLA prints an async-start of a computation that holds one `op` as `op-start`, and the steps after
 * it as `op-update` and `op-done`. */
static bool is_async_shorthand(struct nx_bytes token, enum hlo_opcode *step,
                               enum hlo_opcode *wrapped)
{
    static const enum hlo_opcode steps[] = {HLO_ASYNC_START, HLO_ASYNC_UPDATE, HLO_ASYNC_DONE};
    for (size_t i = 0; i < NX_COUNT(steps); i++) {
        const char *suffix = strchr(hlo_opcodes[steps[i]].name, '-');
        size_t length = strlen(suffix);
        if (token.size > length && memcmp(token.data + token.size - length, suffix, length) == 0 &&
            hlo_find_opcode((const char *)token.data, token.size - length, wrapped)) {
            *step = steps[i];
            return true;
        }
    }
    return false;
}

/* Builds the computation that `op-start` implies, and returns its `op` instruction. */
static struct hlo_instruction *expand_async_shorthand(struct parser *p,
                                                      struct hlo_instruction *start,
                                                      enum hlo_opcode wrapped,
                                                      const uint8_t *location)
{
    const struct hlo_shape *shape = start->shape;
    if (shape->element_count < 2 || shape->elements[0]->type != NX_TUPLE ||
        wrapped == HLO_PARAMETER) {
        scan_fail(p->s, location, "expected the shape ((operands...), result, ...) on this start");
        return start;
    }
    struct hlo_computation *callee = hlo_open_computation(p, start->name, location);
    struct hlo_builder b = {p->module, callee, start};
    for (size_t i = 0; i < shape->elements[0]->element_count; i++)
        hlo_emit_parameter(&b, shape->elements[0]->elements[i]);
    callee->root = hlo_emit_instruction(&b, wrapped, shape->elements[1], callee->parameters.items,
                                        callee->parameters.count);
    start->callee_count = 1;
    start->callees = nx_copy_array(p->s->arena, &callee, 1, sizeof(void *));
    return callee->root;
}

static void move_thread(struct nx_arena *arena, struct hlo_instruction *start,
                        struct hlo_instruction *wrapped)
{
    struct nx_bytes thread = hlo_get_bytes(wrapped, HLO_ATTR_THREAD);
    hlo_set_thread(arena, start->callees[0], thread);
    hlo_set_bytes(arena, start, HLO_ATTR_THREAD, thread.data, thread.size);
    hlo_set_bytes(arena, wrapped, HLO_ATTR_THREAD, "", 0);
}

/* Returns true if `opcode(` follows, for an opcode whose shape XLA allows to be omitted. */
static bool is_at_shapeless_operation(struct scanner *s)
{
    scan_peek(s);
    struct scanner lookahead = *s;
    struct nx_bytes token = scan_identifier(&lookahead);
    enum hlo_opcode opcode;
    return scan_accept_adjacent(&lookahead, '(') &&
           hlo_find_opcode((const char *)token.data, token.size, &opcode) && opcode != HLO_CONSTANT;
}

/* The unresolved callees of `instruction` are those from index `first` on. */
static void infer_shape(struct parser *p, struct hlo_instruction *instruction, size_t first,
                        const uint8_t *location)
{
    struct scanner *s = p->s;
    for (size_t i = first; i < p->unresolved_callees.count; i++) {
        struct unresolved_callee reference = p->unresolved_callees.items[i];
        *reference.slot = nx_map_get(p->computations, reference.name.data, reference.name.size);
    }
    bool is_defined = true;
    for (size_t i = 0; i < instruction->operand_count; i++)
        is_defined &= instruction->operands[i] != nullptr;
    for (size_t i = 0; i < instruction->callee_count; i++)
        is_defined &= instruction->callees[i] && instruction->callees[i]->root;
    if (!is_defined)
        scan_fail(s, location,
                  "expected a shape here, since an operand or computation is not yet defined");
    else if (!hlo_infer_shape(s->arena, instruction, s->error))
        scan_locate_error(s, location);
}

/* operation: opcode arguments attributes. `shape` is NULL if the text omits it. */
[[nodiscard]] static struct hlo_instruction *parse_operation(struct parser *p, struct scope *scope,
                                                             struct nx_bytes name,
                                                             const struct hlo_shape *shape)
{
    struct scanner *s = p->s;
    struct nx_bytes token = scan_name(s, "an opcode");
    if (s->failed)
        return nullptr;
    enum hlo_opcode opcode, wrapped = HLO_OPCODE_COUNT;
    if (!hlo_find_opcode((const char *)token.data, token.size, &opcode) &&
        !is_async_shorthand(token, &opcode, &wrapped) &&
        !hlo_read_opcode(s->scratch, token, &opcode, s->error)) {
        scan_locate_error(s, token.data);
        return nullptr;
    }
    size_t unresolved_callees = p->unresolved_callees.count;
    struct hlo_instruction *instruction = parse_arguments(p, scope, opcode, shape);
    if (opcode == HLO_UNKNOWN)
        hlo_set_bytes(s->arena, instruction, HLO_ATTR_OPCODE, token.data, token.size);
    instruction->name = copy_name(p, name);
    bool is_shorthand = opcode == HLO_ASYNC_START && wrapped != HLO_OPCODE_COUNT;
    struct hlo_instruction *attribute_owner =
        is_shorthand ? expand_async_shorthand(p, instruction, wrapped, token.data) : instruction;
    parse_attributes(p, attribute_owner, token.data);
    instruction->origin = attribute_owner->origin;
    if (attribute_owner != instruction)
        move_thread(s->arena, instruction, attribute_owner);
    if (!shape && !s->failed)
        infer_shape(p, instruction, unresolved_callees, token.data);
    hlo_append_instruction(s->arena, scope->computation, instruction);
    NX_PUSH(s->scratch, &scope->positions, name.data);
    return instruction;
}

/* instruction: ['ROOT'] name '=' [shape] operation */
void hlo_parse_instruction(struct parser *p, struct scope *scope)
{
    struct scanner *s = p->s;
    struct nx_bytes name = scan_name(s, "an instruction or '}'");
    bool is_root = hlo_bytes_equal_string(name, "ROOT") && scan_peek(s) != '=';
    if (is_root && scope->computation->root)
        scan_fail(s, name.data, "expected one ROOT in this computation, found a second");
    if (is_root)
        name = scan_name(s, "an instruction's name");
    scan_expect(s, "=");
    const struct hlo_shape *shape = is_at_shapeless_operation(s) ? nullptr : hlo_parse_shape(s);
    struct hlo_instruction *instruction = parse_operation(p, scope, name, shape);
    if (s->failed)
        return;
    void **slot = nx_map_get_slot(scope->instructions, name.data, name.size);
    if (*slot)
        scan_fail(s, name.data, "this computation already has an instruction named %s",
                  hlo_quote_text(s->scratch, name));
    *slot = instruction;
    if (is_root)
        scope->computation->root = instruction;
}
