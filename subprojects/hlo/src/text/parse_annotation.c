/* The values of the attributes of format/annotations.h, and of a custom call's literal, in text. */
#include "format/annotations.h"
#include "text/parser.h"
#include "text/printer.h"

/* output aliases: '{' alias,... '}' */
void hlo_parse_output_aliases(struct scanner *s, struct hlo_instruction *instruction)
{
    hlo_int_list list = {0};
    scan_expect(s, "{");
    for (size_t count = 0; scan_has_next_item(s, count, '}'); count++)
        hlo_add_output_alias(s->scratch, &list, hlo_parse_alias(s));
    hlo_set_ints(s->arena, instruction, HLO_ATTR_OUTPUT_ALIASES, hlo_list_to_ints(&list));
}

/* operand layouts: '{' shape,... '}' */
void hlo_parse_operand_layouts(struct scanner *s, struct hlo_instruction *instruction)
{
    hlo_int_list list = {0};
    scan_expect(s, "{");
    for (size_t count = 0; scan_has_next_item(s, count, '}'); count++) {
        const struct hlo_shape *shape = hlo_parse_shape(s);
        if (shape)
            hlo_add_layouts(s->scratch, &list, shape);
    }
    hlo_set_int(s->arena, instruction, HLO_ATTR_CONSTRAIN_LAYOUT, true);
    hlo_set_ints(s->arena, instruction, HLO_ATTR_OPERAND_LAYOUTS, hlo_list_to_ints(&list));
}

/* tolerance: '{' (key '=' number),... '}' */
static void parse_tolerance(struct scanner *s, struct hlo_instruction *instruction)
{
    struct hlo_tolerance tolerance = {0};
    scan_expect(s, "{");
    for (size_t count = 0; scan_has_next_item(s, count, '}'); count++) {
        struct nx_bytes key = scan_identifier(s);
        scan_expect(s, "=");
        if (hlo_bytes_equal_string(key, "ulps"))
            tolerance.ulps = scan_integer(s);
        else
            *(hlo_bytes_equal_string(key, "atol") ? &tolerance.atol : &tolerance.rtol) =
                scan_real(s);
    }
    hlo_set_bytes(s->arena, instruction, HLO_ATTR_TOLERANCE, &tolerance, sizeof tolerance);
}

/* accuracy: '{' ('mode' '=' word | 'tolerance' '=' tolerance) '}' */
void hlo_parse_accuracy(struct scanner *s, struct hlo_instruction *instruction)
{
    scan_expect(s, "{");
    bool is_tolerance = hlo_bytes_equal_string(scan_identifier(s), "tolerance");
    scan_expect(s, "=");
    if (is_tolerance)
        parse_tolerance(s, instruction);
    else
        hlo_set_int(s->arena, instruction, HLO_ATTR_HIGHEST_ACCURACY,
                    hlo_bytes_equal_string(scan_identifier(s), "highest"));
    scan_expect(s, "}");
}

/* shaped literal: shape literal | '(' anything ')'. A tuple literal is discarded. */
void hlo_parse_shaped_literal(struct scanner *s, struct hlo_instruction *instruction)
{
    if (scan_peek(s) == '(') {
        scan_skip_value(s);
        return;
    }
    const struct hlo_shape *shape = hlo_parse_adjacent_shape(s);
    const void *const *leaves = shape ? hlo_parse_literal(s, shape) : nullptr;
    if (shape && !s->failed)
        hlo_set_shaped_literal(s->arena, instruction, shape, leaves);
}

const void *const *hlo_get_shaped_literal(struct nx_arena *arena,
                                          const struct hlo_instruction *instruction,
                                          const struct hlo_shape **shape)
{
    struct nx_error ignored;
    struct scanner s = scan_open(arena, hlo_get_bytes(instruction, HLO_ATTR_LITERAL), "", &ignored);
    *shape = hlo_parse_adjacent_shape(&s);
    const void *const *leaves = *shape ? hlo_parse_literal(&s, *shape) : nullptr;
    nx_arena_free(s.scratch);
    return leaves;
}
