/* Encodes a module as an HloModuleProto. Ids start at 1 and are unique in the module. */
#include "hlo/io.h"

#include "binary/elements.h"
#include "binary/encode.h"
#include "binary/memo.h"
#include "format/annotations.h"
#include "format/writing.h"
#include "hlo.pb-c.h"
#include "hlo/wire.h"
#include "tensor/element.h"
#include "text/parser.h"

struct encoder {
    struct nx_arena *scratch;
    bool is_lossless; /* if false, write only what execution needs */
    struct wire_output out;
    struct memo shapes, origins, attributes;
    struct hlo_names instruction_names, computation_names;
    size_t first_id; /* of the computation being written */
    struct hlo_frame_table frames;
};

static struct nx_bytes encode_shape(struct encoder *e, const struct hlo_shape *shape)
{
    return hlo_encode_shape(e->scratch, e->shapes, shape);
}

static struct nx_bytes encode_origin(struct encoder *e, const struct hlo_origin *origin)
{
    struct memo_slot *slot = memo_find_by_address(e->origins, origin, 0);
    return slot->value
               ? memo_get_bytes(slot)
               : memo_store_bytes(slot, hlo_encode_origin(&e->frames, origin, e->is_lossless));
}

static void write_elements(struct encoder *e, const struct hlo_shape *shape, const void *data)
{
    enum nx_type type = shape->type;
    size_t count = hlo_count_elements(shape);
    if (shape->layout)
        data = hlo_reorder_elements(e->scratch, shape, data, false);
    struct wire_mark mark = wire_begin_field(&e->out, hlo_get_element_field(type));
    if (type != NX_PRED && hlo_has_varint_elements(type)) {
        for (size_t i = 0; i < count; i++)
            wire_put_varint(&e->out, (uint64_t)nx_get_integer(type, data, i));
    } else if (nx_types[type].bits < 8 && nx_types[type].class == NX_CLASS_SIGNED) {
        for (size_t i = 0; i < count; i++)
            wire_put_varint(&e->out,
                            ((const uint8_t *)data)[i] & ((1U << nx_types[type].bits) - 1));
    } else {
        wire_put_raw(&e->out, (struct nx_bytes){data, hlo_get_shape_bytes(shape)});
    }
    wire_end_field(&e->out, mark);
}

static void write_literal(struct encoder *e, unsigned number, const struct hlo_shape *shape,
                          const void *const *leaves)
{
    struct wire_mark mark = wire_begin_field(&e->out, number);
    wire_put_bytes(&e->out, WIRE_LITERAL_SHAPE, encode_shape(e, shape));
    if (hlo_is_array(shape))
        write_elements(e, shape, *leaves);
    for (size_t i = 0; i < shape->element_count; i++) {
        write_literal(e, WIRE_LITERAL_ELEMENT, shape->elements[i], leaves);
        leaves += shape->elements[i]->leaf_count;
    }
    wire_end_field(&e->out, mark);
}

static struct nx_bytes write_name(struct encoder *e, struct hlo_names *names, const char *name)
{
    struct nx_bytes unique = hlo_make_unique_name(names, name);
    wire_put_bytes(&e->out, WIRE_NAME, unique);
    if (unique.data != (const uint8_t *)name)
        wire_put_integer(&e->out, WIRE_NAME_LENGTH, strlen(name));
    return unique;
}

static void write_references(struct encoder *e, const struct hlo_instruction *instruction)
{
    if (instruction->operand_count > 0) {
        struct wire_mark mark = wire_begin_field(&e->out, WIRE_INSTRUCTION_OPERANDS);
        for (size_t i = 0; i < instruction->operand_count; i++)
            wire_put_varint(&e->out, e->first_id + instruction->operands[i]->index);
        wire_end_field(&e->out, mark);
    }
    for (size_t i = 0; i < instruction->callee_count; i++)
        wire_put_integer(&e->out, WIRE_INSTRUCTION_CALLEES, instruction->callees[i]->index + 1);
}

static const char *get_comparison_type(const struct hlo_instruction *compare)
{
    enum nx_type type = compare->operands[0]->shape->type;
    if (nx_is_float(type) || nx_is_complex(type))
        return hlo_get_int(compare, HLO_ATTR_WEAK_ORDER) ? "WEAKORDER" : "FLOAT";
    return nx_types[type].class == NX_CLASS_SIGNED ? "SIGNED" : "UNSIGNED";
}

/* Writes the fields that contain shapes, or that are derived from the operand shapes. */
static void write_shape_fields(struct encoder *e, const struct hlo_instruction *instruction)
{
    struct hlo_instruction *const *operands = instruction->operands;
    bool has_operand = instruction->operand_count > 0;
    if (instruction->opcode == HLO_COMPARE && has_operand &&
        !hlo_get_int(instruction, HLO_ATTR_TOTAL_ORDER))
        wire_put_string(&e->out, WIRE_INSTRUCTION_COMPARISON_TYPE,
                        get_comparison_type(instruction));
    if (instruction->opcode == HLO_OUTFEED && has_operand)
        wire_put_bytes(&e->out, WIRE_INSTRUCTION_OUTFEED_SHAPE,
                       encode_shape(e, operands[0]->shape));
    if (instruction->opcode != HLO_CUSTOM_CALL)
        return;
    struct hlo_ints remaining = hlo_get_ints(instruction, HLO_ATTR_OPERAND_LAYOUTS);
    size_t constrained_count =
        hlo_get_int(instruction, HLO_ATTR_CONSTRAIN_LAYOUT) ? instruction->operand_count : 0;
    for (size_t i = 0; i < constrained_count; i++)
        wire_put_bytes(
            &e->out, WIRE_INSTRUCTION_OPERAND_LAYOUT,
            encode_shape(e, hlo_apply_next_layouts(e->scratch, operands[i]->shape, &remaining)));
    const struct hlo_shape *shape = nullptr;
    const void *const *leaves = hlo_get_bytes(instruction, HLO_ATTR_LITERAL).size
                                    ? hlo_get_shaped_literal(e->scratch, instruction, &shape)
                                    : nullptr;
    if (leaves)
        write_literal(e, WIRE_INSTRUCTION_LITERAL, shape, leaves);
}

static void write_instruction(struct encoder *e, const struct hlo_instruction *instruction)
{
    struct wire_output *out = &e->out;
    struct wire_mark mark = wire_begin_field(out, WIRE_COMPUTATION_INSTRUCTION);
    write_name(e, &e->instruction_names, instruction->name);
    wire_put_string(out, WIRE_INSTRUCTION_OPCODE, hlo_get_opcode_name(instruction));
    wire_put_bytes(out, WIRE_INSTRUCTION_SHAPE, encode_shape(e, instruction->shape));
    struct nx_bytes origin = encode_origin(e, instruction->origin);
    if (origin.size > 0)
        wire_put_bytes(out, WIRE_INSTRUCTION_METADATA, origin);
    if (instruction->literal)
        write_literal(e, WIRE_INSTRUCTION_LITERAL, instruction->shape, instruction->literal);
    wire_put_integer(out, WIRE_INSTRUCTION_ID, e->first_id + instruction->index);
    write_references(e, instruction);

    struct memo_slot *slot =
        memo_find_by_address(e->attributes, instruction->attributes, instruction->opcode);
    if (!slot->value)
        memo_store_bytes(slot, hlo_encode_attributes(e->scratch, instruction, e->is_lossless));
    wire_put_raw(out, memo_get_bytes(slot));
    if (e->is_lossless)
        write_shape_fields(e, instruction);
    wire_end_field(out, mark);
}

/* Writes the signature of `module->entry`, which XLA requires. No other computation is read. */
static void write_program_shape(struct encoder *e, unsigned number, const struct hlo_module *module)
{
    const struct hlo_computation *computation = module->entry;
    size_t count = computation->parameters.count;
    struct wire_mark mark = wire_begin_field(&e->out, number);
    for (size_t i = 0; i < count; i++) {
        wire_put_bytes(&e->out, WIRE_PROGRAM_PARAMETER,
                       encode_shape(e, hlo_get_boundary_shape(module, i)));
        wire_put_string(&e->out, WIRE_PROGRAM_PARAMETER_NAME,
                        e->is_lossless ? computation->parameters.items[i]->name : "");
    }
    wire_put_bytes(&e->out, WIRE_PROGRAM_RESULT,
                   encode_shape(e, hlo_get_boundary_shape(module, count)));
    wire_end_field(&e->out, mark);
}

/* Returns the unique name under which `computation` was written. */
static struct nx_bytes write_computation(struct encoder *e,
                                         const struct hlo_computation *computation)
{
    struct wire_mark mark = wire_begin_field(&e->out, WIRE_MODULE_COMPUTATION);
    struct nx_bytes name = write_name(e, &e->computation_names, computation->name);
    for (size_t i = 0; i < computation->instructions.count; i++)
        write_instruction(e, computation->instructions.items[i]);
    write_program_shape(e, WIRE_COMPUTATION_PROGRAM_SHAPE,
                        &(struct hlo_module){.entry = (struct hlo_computation *)computation});
    if (computation->thread)
        wire_put_string(&e->out, WIRE_COMPUTATION_THREAD, computation->thread);
    wire_put_integer(&e->out, WIRE_COMPUTATION_ID, computation->index + 1);
    wire_put_integer(&e->out, WIRE_COMPUTATION_ROOT_ID, e->first_id + computation->root->index);
    wire_end_field(&e->out, mark);
    e->first_id += computation->instructions.count;
    return name;
}

static struct nx_bytes write_module(struct nx_arena *arena, const struct hlo_module *module,
                                    bool is_lossless)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    size_t count = hlo_count_instructions(module);
    struct encoder e = {
        .scratch = scratch,
        .is_lossless = is_lossless,
        .out = wire_output_new(scratch, count * WIRE_TYPICAL_INSTRUCTION_BYTES),
        .shapes = memo_new(scratch, count),
        .origins = memo_new(scratch, count),
        .attributes = memo_new(scratch, count),
        .instruction_names = hlo_names_new(scratch, count),
        .computation_names = hlo_names_new(scratch, module->computations.count),
        .first_id = 1,
        .frames = hlo_frame_table_new(scratch),
    };
    wire_put_string(&e.out, WIRE_NAME, module->name);
    for (size_t i = 0; i < module->computations.count; i++) {
        struct nx_bytes name = write_computation(&e, module->computations.items[i]);
        if (module->computations.items[i] == module->entry)
            wire_put_bytes(&e.out, WIRE_MODULE_ENTRY_NAME, name);
    }
    write_program_shape(&e, WIRE_MODULE_PROGRAM_SHAPE,
                        is_lossless ? module : &(struct hlo_module){.entry = module->entry});
    wire_put_integer(&e.out, WIRE_MODULE_ENTRY_ID, module->entry->index + 1);
    hlo_write_frames(&e.out, &e.frames);
    wire_put_integer(&e.out, WIRE_MODULE_REPLICAS, (uint64_t)module->replica_count);
    wire_put_integer(&e.out, WIRE_MODULE_PARTITIONS, (uint64_t)module->partition_count);
    wire_put_integer(&e.out, WIRE_MODULE_RESOLVED_RANKS, (uint64_t)module->resolved_rank_count);
    wire_put_integer(&e.out, WIRE_MODULE_GLOBAL_SHAPES, module->has_global_shapes);
    if (is_lossless)
        hlo_write_settings(&e.out, module);
    else
        hlo_write_labels(&e.out, module);
    struct nx_bytes bytes = wire_finish_output(arena, &e.out);
    nx_arena_free(scratch);
    return bytes;
}

struct nx_bytes hlo_write_binary(struct nx_arena *arena, const struct hlo_module *module)
{
    return write_module(arena, module, true);
}

struct nx_bytes hlo_write_program(struct nx_arena *arena, const struct hlo_module *module)
{
    return write_module(arena, module, false);
}
