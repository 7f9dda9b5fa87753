/* Decodes modules, computations and instructions from binary HLO. They refer to each other by
 * 64-bit ids in any order, so operands are resolved at the end of their computation, and callees at
 * the end of the module. */
#include "hlo/io.h"

#include "binary/reader.h"
#include "binary/registry.h"
#include "binary/unknown_fields.h"
#include "hlo/frontend.h"
#include "hlo/reader.h"

#include <inttypes.h>

struct caller {
    struct hlo_instruction *instruction;
    const uint8_t *position;
};

struct decoder {
    struct reader *r;
    struct hlo_module *module;
    struct registry computations;
    NX_LIST(struct caller) callers;
    hlo_int_list callee_ids; /* of all `callers`, concatenated */
    bool is_skipped_field[WIRE_FIRST_PRIVATE_FIELD];

    /* State of the current computation. */
    struct registry instructions;
    hlo_int_list operand_ids;
    /* State of the current instruction. */
    struct nx_text attribute_fields;
};

struct name {
    struct nx_bytes bytes;
    bool has_suffix;
    uint64_t length;
};

/* The undecoded fields of an instruction. An absent field has NULL `data`. */
struct raw_fields {
    struct name name;
    struct nx_bytes opcode, shape, metadata, literal;
    int64_t id;
};

static void decode_name_field(struct reader *r, const struct wire_field *field, struct name *name)
{
    if (field->number == WIRE_NAME) {
        name->bytes = reader_get_bytes(r, field);
    } else if (field->number == WIRE_NAME_LENGTH) {
        name->length = (uint64_t)reader_get_integer(r, field);
        name->has_suffix = true;
    }
}

static const char *get_name_or_default(struct reader *r, const struct name *name,
                                       const char *fallback)
{
    size_t length =
        name->has_suffix && name->length < name->bytes.size ? name->length : name->bytes.size;
    if (length == 0 || name->bytes.data[0] == '\0')
        return fallback;
    return nx_strndup(r->arena, (const char *)name->bytes.data, length);
}

static struct raw_fields split_instruction_fields(struct decoder *d, struct nx_bytes message)
{
    struct reader *r = d->r;
    struct raw_fields raw_fields = {0};
    d->attribute_fields.size = 0;
    struct wire_cursor cursor = wire_open_cursor(message);
    for (struct wire_field field; reader_read_field(r, &cursor, &field, "an instruction");) {
        switch (field.number) {
        case WIRE_NAME:
        case WIRE_NAME_LENGTH:
            decode_name_field(r, &field, &raw_fields.name);
            break;
        case WIRE_INSTRUCTION_OPCODE:
            raw_fields.opcode = reader_get_bytes(r, &field);
            break;
        case WIRE_INSTRUCTION_SHAPE:
            raw_fields.shape = reader_get_bytes(r, &field);
            break;
        case WIRE_INSTRUCTION_METADATA:
            raw_fields.metadata = reader_get_bytes(r, &field);
            break;
        case WIRE_INSTRUCTION_LITERAL:
            raw_fields.literal = reader_get_bytes(r, &field);
            break;
        case WIRE_INSTRUCTION_ID:
            raw_fields.id = reader_get_integer(r, &field);
            break;
        case WIRE_INSTRUCTION_OPERANDS:
            reader_append_integers(r, &field, &d->operand_ids);
            break;
        case WIRE_INSTRUCTION_CALLEES:
            reader_append_integers(r, &field, &d->callee_ids);
            break;
        default:
            if (field.number >= WIRE_FIRST_PRIVATE_FIELD || !d->is_skipped_field[field.number])
                nx_text_add_bytes(&d->attribute_fields, field.start,
                                  (size_t)(cursor.position - field.start));
        }
    }
    return raw_fields;
}

/* Instructions with the same opcode and attribute fields share one list of attributes. */
[[nodiscard]] static bool share_attributes(struct decoder *d, struct hlo_instruction *instruction)
{
    struct reader *r = d->r;
    size_t size = d->attribute_fields.size;
    uint16_t opcode = (uint16_t)instruction->opcode;
    nx_text_add_bytes(&d->attribute_fields, &opcode, sizeof opcode);
    const uint8_t *fields = (const uint8_t *)d->attribute_fields.data;
    struct memo_slot *slot =
        memo_find_by_content(r->attributes, (struct nx_bytes){fields, d->attribute_fields.size});
    const struct hlo_instruction *cached = slot->value;
    if (cached) {
        instruction->attributes = cached->attributes;
        instruction->attribute_count = cached->attribute_count;
        return true;
    }
    slot->key.data = nx_copy_array(r->scratch, fields, slot->key.size, 1);
    size_t expanded_before = r->expanded_ranks;
    if (!hlo_decode_attributes(r, (struct nx_bytes){fields, size}, instruction))
        return false;
    /* A writer expands the groups for each instruction, so each use must count towards the
     * limit. */
    if (r->expanded_ranks == expanded_before)
        slot->value = nx_copy_array(r->scratch, instruction, 1, sizeof *instruction);
    return true;
}

static void fail_instruction(struct reader *r, const struct raw_fields *raw_fields,
                             const uint8_t *position)
{
    nx_add_error_context(r->error, "instruction %s",
                         hlo_quote_text(r->scratch, raw_fields->name.bytes));
    reader_locate_error(r, position);
}

static void decode_instruction(struct decoder *d, struct hlo_computation *computation,
                               const struct wire_field *field)
{
    struct reader *r = d->r;
    size_t operands_before = d->operand_ids.count, callees_before = d->callee_ids.count;
    struct raw_fields raw_fields = split_instruction_fields(d, reader_get_bytes(r, field));
    if (!raw_fields.shape.data)
        reader_fail(r, field->start, "expected an instruction with a shape, found none");
    const struct hlo_shape *shape = hlo_decode_shape(r, raw_fields.shape);
    if (!shape)
        return;
    enum hlo_opcode opcode;
    if (!hlo_decode_opcode(r, raw_fields.opcode, &opcode)) {
        fail_instruction(r, &raw_fields, field->start);
        return;
    }
    struct hlo_instruction *instruction = hlo_instruction_new(
        r->arena, opcode, shape, nullptr, d->operand_ids.count - operands_before);
    if (!share_attributes(d, instruction)) {
        fail_instruction(r, &raw_fields, field->start);
        return;
    }
    if (opcode == HLO_UNKNOWN)
        hlo_set_bytes(r->arena, instruction, HLO_ATTR_OPCODE, raw_fields.opcode.data,
                      raw_fields.opcode.size);
    instruction->name = get_name_or_default(r, &raw_fields.name, instruction->name);
    if (raw_fields.metadata.size > 0)
        instruction->origin = hlo_decode_origin(r, raw_fields.metadata);
    if (raw_fields.literal.data && opcode == HLO_CONSTANT)
        instruction->literal = hlo_decode_literal(r, raw_fields.literal, shape);
    if (raw_fields.literal.data && opcode == HLO_CUSTOM_CALL)
        hlo_decode_shaped_literal(r, raw_fields.literal, instruction);
    instruction->callee_count = d->callee_ids.count - callees_before;
    if (instruction->callee_count > 0)
        NX_PUSH(r->scratch, &d->callers, (struct caller){instruction, field->start});
    hlo_append_instruction(r->arena, computation, instruction);
    registry_add(r, &d->instructions, raw_fields.id, instruction, field->start);
}

static void bind_operands(struct decoder *d, const struct hlo_computation *computation)
{
    const int64_t *id = d->operand_ids.items;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        struct hlo_instruction *instruction = computation->instructions.items[i];
        for (size_t k = 0; k < instruction->operand_count; k++, id++) {
            instruction->operands[k] = registry_find(&d->instructions, *id);
            if (!instruction->operands[k]) {
                reader_fail(d->r, d->instructions.entities.items[i].position,
                            "operand %zu of '%s' has id %" PRId64
                            "; expected an instruction of its computation",
                            k, nx_make_printable(d->r->scratch, instruction->name), *id);
                return;
            }
        }
    }
}

static void finalize_computation(struct decoder *d, struct hlo_computation *computation,
                                 int64_t root_id, const uint8_t *position)
{
    struct reader *r = d->r;
    if (computation->instructions.count == 0)
        reader_fail(r, position, "expected a computation with instructions, found none");
    if (r->failed)
        return;
    registry_build_index(r, &d->instructions, "instruction of a computation");
    bind_operands(d, computation);
    computation->root = registry_find(&d->instructions, root_id);
    if (!computation->root)
        reader_fail(r, position,
                    "the root of '%s' has id %" PRId64 "; expected one of its instructions",
                    nx_make_printable(r->scratch, computation->name), root_id);
    size_t error_index = 0;
    if (!r->failed && !hlo_order_instructions(r->arena, computation, &error_index, r->error))
        reader_locate_error(r, d->instructions.entities.items[error_index].position);
}

static void decode_computation(struct decoder *d, const struct wire_field *outer_field)
{
    struct reader *r = d->r;
    struct hlo_computation *computation = hlo_computation_new(d->module, nullptr);
    d->instructions.entities.count = d->operand_ids.count = 0;
    struct name name = {0};
    int64_t id = 0, root_id = 0;
    struct wire_cursor cursor = wire_open_cursor(reader_get_bytes(r, outer_field));
    for (struct wire_field field; reader_read_field(r, &cursor, &field, "a computation");) {
        if (field.number == WIRE_COMPUTATION_INSTRUCTION)
            decode_instruction(d, computation, &field);
        else if (field.number == WIRE_COMPUTATION_ID)
            id = reader_get_integer(r, &field);
        else if (field.number == WIRE_COMPUTATION_ROOT_ID)
            root_id = reader_get_integer(r, &field);
        else if (field.number == WIRE_COMPUTATION_THREAD)
            hlo_set_thread(r->arena, computation, reader_get_bytes(r, &field));
        else
            decode_name_field(r, &field, &name);
    }
    computation->name = get_name_or_default(r, &name, "computation");
    registry_add(r, &d->computations, id, computation, outer_field->start);
    finalize_computation(d, computation, root_id, outer_field->start);
}

static void bind_callees(struct decoder *d)
{
    const int64_t *id = d->callee_ids.items;
    for (size_t i = 0; i < d->callers.count && !d->r->failed; i++) {
        struct hlo_instruction *instruction = d->callers.items[i].instruction;
        instruction->callees =
            NX_NEW(d->r->arena, struct hlo_computation *, instruction->callee_count);
        for (size_t k = 0; k < instruction->callee_count && !d->r->failed; k++, id++) {
            instruction->callees[k] = registry_find(&d->computations, *id);
            if (!instruction->callees[k])
                reader_fail(d->r, d->callers.items[i].position,
                            "'%s' calls id %" PRId64 "; expected a computation of the module",
                            nx_make_printable(d->r->scratch, instruction->name), *id);
        }
    }
}

static void finalize_module(struct decoder *d, int64_t entry_id, const uint8_t *position)
{
    struct reader *r = d->r;
    if (d->module->computations.count == 0)
        reader_fail(r, position, "expected an HLO module, found a protobuf with no computations");
    if (r->failed)
        return;
    registry_build_index(r, &d->computations, "computation");
    bind_callees(d);
    d->module->entry = registry_find(&d->computations, entry_id);
    if (!d->module->entry)
        reader_fail(r, position,
                    "the entry has id %" PRId64 "; expected a computation of the module", entry_id);
    size_t error_index = 0;
    if (!r->failed && !hlo_order_computations(d->module, &error_index, r->error))
        reader_locate_error(r, d->computations.entities.items[error_index].position);
}

/* Decodes the computations last: they need the stack frames, which follow them in the file. */
static void decode_module(struct decoder *d, struct nx_bytes message)
{
    struct reader *r = d->r;
    NX_LIST(struct wire_field) computations = {0};
    struct name name = {0};
    int64_t entry_id = 0;
    struct wire_cursor cursor = wire_open_cursor(message);
    for (struct wire_field field; reader_read_field(r, &cursor, &field, "the module");) {
        if (field.number == WIRE_MODULE_COMPUTATION)
            NX_PUSH(r->scratch, &computations, field);
        else if (field.number == WIRE_MODULE_ENTRY_ID)
            entry_id = reader_get_integer(r, &field);
        else if (field.number == WIRE_NAME)
            name.bytes = reader_get_bytes(r, &field);
        else
            hlo_decode_setting(r, d->module, &field);
    }
    d->module->name = get_name_or_default(r, &name, "module");
    d->module->binary_settings = hlo_text_to_bytes(&r->settings);
    hlo_add_module_frontend_attributes(d->module, hlo_text_to_bytes(&r->frontend));
    for (size_t i = 0; i < computations.count && !r->failed; i++)
        decode_computation(d, &computations.items[i]);
    finalize_module(d, entry_id, message.data);
}

/* Returns true if the first byte is the tag of field 1, 2 or 3, as in a module and its wrappers. */
static bool starts_with_message_tag(struct nx_bytes bytes)
{
    return bytes.size > 0 &&
           (bytes.data[0] == 0x0a || bytes.data[0] == 0x12 || bytes.data[0] == 0x1a);
}

/* HloProto, HloSnapshot and HloUnoptimizedSnapshot hold the next level in field 1, where a module
 * has its name. A name does not start with the tag of field 1, 2 or 3: those are control codes. */
static struct nx_bytes unwrap_module(struct nx_bytes message)
{
    struct wire_cursor cursor = wire_open_cursor(message);
    for (struct wire_field field; wire_read_field(&cursor, &field);) {
        if (field.number == WIRE_NAME && field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED &&
            starts_with_message_tag(field.bytes)) {
            message = field.bytes;
            cursor = wire_open_cursor(message);
        }
    }
    return message;
}

struct hlo_module *hlo_read_binary(struct nx_arena *arena, struct nx_bytes bytes, const char *name,
                                   struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    size_t estimate = bytes.size / WIRE_TYPICAL_INSTRUCTION_BYTES;
    struct reader r = {
        .file = bytes,
        .file_name = name,
        .arena = arena,
        .scratch = scratch,
        .error = error,
        .opcodes = memo_new(scratch, estimate),
        .shapes = memo_new(scratch, estimate),
        .origins = memo_new(scratch, estimate),
        .attributes = memo_new(scratch, estimate),
        .frontend = nx_text_new(scratch),
        .settings = nx_text_new(arena),
    };
    struct decoder d = {
        .r = &r,
        .module = hlo_module_new(arena, nullptr),
        .attribute_fields = nx_text_new(scratch),
    };
    hlo_mark_skipped_fields(d.is_skipped_field);
    decode_module(&d, unwrap_module(bytes));
    nx_arena_free(scratch);
    return r.failed ? nullptr : d.module;
}

static enum hlo_match match_binary(struct nx_arena *, struct nx_bytes start)
{
    /* The first byte of binary HLO is also a newline, so it does not identify the format alone. */
    if (!starts_with_message_tag(start) || hlo_is_text(start))
        return HLO_MATCH_NO;
    if (wire_is_message(start))
        return HLO_MATCH_YES;
    return wire_is_message_prefix(start, HLO_MAX_FILE_BYTES) ? HLO_MATCH_MAYBE : HLO_MATCH_NO;
}

const struct hlo_reader hlo_binary_reader = {false, match_binary, hlo_read_binary};
