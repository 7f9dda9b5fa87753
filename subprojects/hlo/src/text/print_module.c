/* Prints a module as HLO text, in XLA's short style. Names are sanitized, and made unique within
 * their computation. */
#include "hlo/io.h"

#include "format/attribute_specs.h"
#include "format/writing.h"
#include "text/printer.h"
#include "text/scanner.h"

#include <inttypes.h>

struct printer {
    struct nx_arena *scratch;
    struct nx_text out;
    struct hlo_names instruction_names;
    struct hlo_frame_table frames;
    struct nx_bytes *computations; /* printed names, by index */
    struct nx_bytes *instructions; /* printed names in the current computation, by index */
};

static const char *sanitize_name(struct nx_arena *arena, const char *name)
{
    bool starts_with_letter = (*name | 0x20) >= 'a' && (*name | 0x20) <= 'z';
    char *sanitized =
        starts_with_letter || *name == '_' ? nx_strdup(arena, name) : nx_format(arena, "_%s", name);
    for (char *cursor = sanitized; *cursor; cursor++)
        if (!scan_is_identifier_character(*cursor))
            *cursor = '_';
    return sanitized;
}

static struct nx_bytes make_printed_name(struct hlo_names *names, const char *name)
{
    return hlo_make_unique_name(names, sanitize_name(names->arena, name));
}

void hlo_assign_printed_names(struct hlo_module *module)
{
    struct hlo_names computation_names = hlo_names_new(module->arena, module->computations.count);
    for (size_t c = 0; c < module->computations.count; c++) {
        struct hlo_computation *computation = module->computations.items[c];
        computation->name =
            (const char *)make_printed_name(&computation_names, computation->name).data;
        struct hlo_names instruction_names =
            hlo_names_new(module->arena, computation->instructions.count);
        for (size_t i = 0; i < computation->instructions.count; i++) {
            struct hlo_instruction *instruction = computation->instructions.items[i];
            instruction->name =
                (const char *)make_printed_name(&instruction_names, instruction->name).data;
        }
    }
}

static void print_name(struct printer *p, const char *prefix, struct nx_bytes name)
{
    nx_text_add(&p->out, prefix);
    nx_text_add(&p->out, "%");
    nx_text_add_bytes(&p->out, name.data, name.size);
}

/* Returns the attribute name for callee `position` (or HLO_CALLEE_LIST) of `opcode`, or NULL. */
static const char *find_callee_attribute(enum hlo_opcode opcode, int position)
{
    for (size_t i = 0; i < hlo_callee_spec_count; i++) {
        const struct hlo_callee_spec *spec = &hlo_callee_specs[i];
        if ((spec->opcode == (int)opcode || spec->opcode == HLO_ANY) && spec->position == position)
            return spec->name;
    }
    return nullptr;
}

static bool has_callee_list(const struct hlo_instruction *instruction)
{
    if (instruction->opcode == HLO_CUSTOM_CALL || instruction->callee_count > 2)
        return true;
    if (instruction->opcode == HLO_CONDITIONAL)
        return instruction->operand_count == 0 || instruction->operands[0]->shape->type != NX_PRED;
    return !find_callee_attribute(instruction->opcode, (int)instruction->callee_count - 1);
}

static void print_callees(struct printer *p, const struct hlo_instruction *instruction)
{
    bool is_list = has_callee_list(instruction);
    if (is_list)
        nx_text_printf(&p->out, ", %s={",
                       find_callee_attribute(instruction->opcode, HLO_CALLEE_LIST));
    for (size_t i = 0; i < instruction->callee_count; i++) {
        if (!is_list)
            nx_text_printf(&p->out, ", %s=", find_callee_attribute(instruction->opcode, (int)i));
        print_name(p, is_list && i ? ", " : "", p->computations[instruction->callees[i]->index]);
    }
    nx_text_add(&p->out, is_list ? "}" : "");
}

static void print_instruction(struct printer *p, const struct hlo_instruction *instruction,
                              bool is_root)
{
    struct nx_text *out = &p->out;
    struct nx_bytes name = make_printed_name(&p->instruction_names, instruction->name);
    p->instructions[instruction->index] = name;
    print_name(p, is_root ? "  ROOT " : "  ", name);
    nx_text_add(out, " = ");
    hlo_print_shape(out, instruction->shape);
    nx_text_printf(out, " %s(", hlo_get_opcode_name(instruction));
    if (instruction->opcode == HLO_PARAMETER)
        nx_text_printf(out, "%" PRId64, hlo_get_int(instruction, HLO_ATTR_PARAMETER_NUMBER));
    if (instruction->opcode == HLO_CONSTANT)
        hlo_print_literal(out, instruction->shape, instruction->literal);
    for (size_t i = 0; i < instruction->operand_count; i++)
        print_name(p, i ? ", " : "", p->instructions[instruction->operands[i]->index]);
    nx_text_add(out, ")");
    hlo_print_attributes(out, instruction);
    if (instruction->callee_count > 0)
        print_callees(p, instruction);
    hlo_print_origin(out, &p->frames, instruction->origin);
    nx_text_add(out, "\n");
}

static void print_count(struct printer *p, const char *name, int64_t count)
{
    if (count > 0)
        nx_text_printf(&p->out, ", %s=%" PRId64, name, count);
}

static void print_frames(struct printer *p, const struct hlo_module *module)
{
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++)
            hlo_intern_stack(&p->frames, computation->instructions.items[i]->origin);
    }
    hlo_print_frame_table(&p->out, &p->frames);
}

static void print_module(struct printer *p, const struct hlo_module *module)
{
    nx_text_printf(&p->out, "HloModule %s", sanitize_name(p->scratch, module->name));
    print_count(p, "replica_count", module->replica_count);
    print_count(p, "num_partitions", module->partition_count);
    print_count(p, "nxcc_ranks", module->resolved_rank_count);
    print_count(p, "nxcc_global_shapes", module->has_global_shapes);
    hlo_print_settings(&p->out, module);
    nx_text_add(&p->out, "\n");
    print_frames(p, module);

    struct hlo_names names = hlo_names_new(p->scratch, module->computations.count);
    for (size_t i = 0; i < module->computations.count; i++)
        p->computations[i] = make_printed_name(&names, module->computations.items[i]->name);
    for (size_t i = 0; i < module->computations.count; i++) {
        const struct hlo_computation *computation = module->computations.items[i];
        print_name(p, computation == module->entry ? "\nENTRY " : "\n", p->computations[i]);
        nx_text_add(&p->out, " {\n");
        p->instruction_names = hlo_names_new(p->scratch, computation->instructions.count);
        for (size_t j = 0; j < computation->instructions.count; j++) {
            const struct hlo_instruction *instruction = computation->instructions.items[j];
            print_instruction(p, instruction, instruction == computation->root);
        }
        nx_text_add(&p->out, computation->thread ? "}, execution_thread=" : "}");
        if (computation->thread)
            hlo_print_string(&p->out, hlo_string_to_bytes(computation->thread));
        nx_text_add(&p->out, "\n");
    }
}

struct nx_bytes hlo_write_text(struct nx_arena *arena, const struct hlo_module *module)
{
    struct nx_text out = hlo_open_printer(arena);
    struct nx_arena *scratch = out.arena;
    size_t count = hlo_count_instructions(module);
    struct printer p = {
        .scratch = scratch,
        .out = out,
        .frames = hlo_frame_table_new(scratch),
        .computations = NX_NEW(scratch, struct nx_bytes, module->computations.count),
        .instructions = NX_NEW(scratch, struct nx_bytes, count),
    };
    print_module(&p, module);
    const char *text = nx_strndup(arena, p.out.data, p.out.size);
    nx_arena_free(scratch);
    return (struct nx_bytes){(const uint8_t *)text, p.out.size};
}
