/* Prints structured attributes: the inverse of parse_annotation.c. */
#include "format/annotations.h"
#include "text/printer.h"

#include <inttypes.h>
#include <string.h>

void hlo_print_output_aliases(struct nx_text *out, struct hlo_ints aliases)
{
    const char *separator = "{";
    for (struct hlo_alias alias; hlo_read_next_output_alias(&aliases, &alias); separator = ", ") {
        nx_text_add(out, separator);
        hlo_print_ints(out, alias.output_index);
        nx_text_printf(out, ": (%" PRId64 ", ", alias.parameter);
        hlo_print_ints(out, alias.parameter_index);
        nx_text_add(out, ")");
    }
    nx_text_add(out, "}");
}

void hlo_print_operand_layouts(struct nx_text *out, const struct hlo_instruction *instruction)
{
    struct hlo_ints remaining = hlo_get_ints(instruction, HLO_ATTR_OPERAND_LAYOUTS);
    nx_text_add(out, "{");
    for (size_t i = 0; i < instruction->operand_count; i++) {
        nx_text_add(out, i ? ", " : "");
        hlo_print_shape_with_layout(
            out, hlo_apply_next_layouts(out->arena, instruction->operands[i]->shape, &remaining));
    }
    nx_text_add(out, "}");
}

void hlo_print_tolerance(struct nx_text *out, struct nx_bytes value)
{
    struct hlo_tolerance tolerance;
    memcpy(&tolerance, value.data, sizeof tolerance);
    nx_text_add(out, "{tolerance={atol=");
    hlo_print_float(out, NX_F64, &tolerance.atol, 0);
    nx_text_add(out, ",rtol=");
    hlo_print_float(out, NX_F64, &tolerance.rtol, 0);
    nx_text_printf(out, ",ulps=%" PRId64 "}}", tolerance.ulps);
}

void hlo_set_shaped_literal(struct nx_arena *arena, struct hlo_instruction *instruction,
                            const struct hlo_shape *shape, const void *const *leaves)
{
    if (!hlo_is_array(shape))
        return;
    struct nx_text text = hlo_open_printer(arena);
    hlo_print_shape_with_layout(&text, shape);
    nx_text_add(&text, " ");
    hlo_print_literal(&text, shape, leaves);
    hlo_set_bytes(arena, instruction, HLO_ATTR_LITERAL, text.data, text.size);
    nx_arena_free(text.arena);
}
