/* Decodes the module-level fields of binary HLO: stack frames, rank counts, aliases and others. */
#include "binary/reader.h"

#include "hlo/entries.h"

static void decode_frames(struct reader *r, struct nx_bytes message)
{
    const Wire__StackFrames *table =
        wire_unpack_message(r->scratch, &wire__stack_frames__descriptor, message);
    if (!table)
        return; /* only source lines are lost */
    struct hlo_frames *frames = &r->frames;
    for (size_t i = 0; i < table->n_file_names; i++)
        NX_PUSH(r->scratch, &frames->files,
                hlo_copy_location_name(r->arena, wire_data_to_bytes(table->file_names[i])));
    for (size_t i = 0; i < table->n_function_names; i++)
        NX_PUSH(r->scratch, &frames->functions,
                hlo_copy_location_name(r->arena, wire_data_to_bytes(table->function_names[i])));
    for (size_t i = 0; i < table->n_file_locations; i++) {
        const Wire__StackFrames__Location *location = table->file_locations[i];
        hlo_add_location(r->scratch, frames, location->file_name_id, location->function_name_id,
                         (struct hlo_location){nullptr, nullptr, location->line, location->end_line,
                                               location->column, location->end_column});
    }
    for (size_t i = 0; i < table->n_stack_frames; i++)
        hlo_add_frame(r->arena, frames, table->stack_frames[i]->file_location_id,
                      table->stack_frames[i]->parent_frame_id);
}

static void declare_ranks(struct reader *r, struct hlo_module *module,
                          const struct wire_field *field, int64_t *declared, int64_t count)
{
    if (!r->failed && !hlo_declare_ranks(module, declared, count, r->error))
        reader_locate_error(r, field->start);
}

static void decode_devices(struct reader *r, struct hlo_module *module,
                           const struct wire_field *field)
{
    const Wire__DeviceAssignment *devices = wire_unpack_message(
        r->scratch, &wire__device_assignment__descriptor, reader_get_bytes(r, field));
    if (!devices) {
        reader_fail(r, field->start, "expected a device assignment, found malformed data");
        return;
    }
    declare_ranks(r, module, field, &module->replica_count, devices->replica_count);
    declare_ranks(r, module, field, &module->partition_count, devices->computation_count);
}

/* The following fields do not affect results, so a malformed one is discarded without an error. */
static void decode_aliases(struct reader *r, struct hlo_module *module, struct nx_bytes message)
{
    const Wire__Aliases *aliases =
        wire_unpack_message(r->arena, &wire__aliases__descriptor, message);
    for (size_t i = 0; aliases && i < aliases->n_entries; i++) {
        const Wire__Aliases__Entry *entry = aliases->entries[i];
        NX_PUSH(r->arena, &module->aliases,
                (struct hlo_alias){entry->kind == HLO_MUST_ALIAS ? HLO_MUST_ALIAS : HLO_MAY_ALIAS,
                                   entry->parameter_number, REPEATED(entry, parameter_index),
                                   REPEATED(entry, output_index)});
    }
}

static void decode_donors(struct reader *r, struct hlo_module *module, struct nx_bytes message)
{
    const Wire__Donors *donors = wire_unpack_message(r->arena, &wire__donors__descriptor, message);
    for (size_t i = 0; donors && i < donors->n_entries; i++)
        NX_PUSH(
            r->arena, &module->aliases,
            (struct hlo_alias){.parameter = donors->entries[i]->parameter_number,
                               .parameter_index = REPEATED(donors->entries[i], parameter_index)});
}

static void decode_entry_layout(struct reader *r, struct hlo_module *module,
                                struct nx_bytes message)
{
    const Wire__ProgramShape *decoded =
        wire_unpack_message(r->scratch, &wire__program_shape__descriptor, message);
    if (!decoded)
        return;
    size_t count = decoded->n_parameters;
    const struct hlo_shape **shapes = NX_NEW(r->scratch, const struct hlo_shape *, count + 1);
    for (size_t i = 0; i <= count; i++) {
        struct nx_bytes shape =
            wire_data_to_bytes(i < count ? decoded->parameters[i] : decoded->result);
        shapes[i] = r->failed ? nullptr : hlo_try_decode_shape(r, shape);
        if (!shapes[i])
            return;
    }
    module->entry_layout = hlo_make_tuple_shape(r->arena, shapes, count + 1);
}

static void add_frontend(struct nx_text *entries, const Wire__Frontend *decoded)
{
    for (size_t i = 0; decoded && i < decoded->n_entries; i++)
        hlo_entries_add(entries, wire_data_to_bytes(decoded->entries[i]->key),
                        wire_data_to_bytes(decoded->entries[i]->value));
}

struct nx_bytes hlo_decode_frontend(struct reader *r, const Wire__Frontend *decoded)
{
    struct nx_text entries = nx_text_new(r->scratch);
    add_frontend(&entries, decoded);
    return hlo_text_to_bytes(&entries);
}

static bool is_verbatim_field(const struct wire_field *field)
{
    return field->number == WIRE_MODULE_IS_DYNAMIC || field->number == WIRE_MODULE_AUTO_SHARDING ||
           field->number == WIRE_MODULE_OUTPUT_SHARDING ||
           field->number == WIRE_MODULE_PARAMETER_SHARDINGS;
}

void hlo_decode_setting(struct reader *r, struct hlo_module *module, const struct wire_field *field)
{
    if (field->number == WIRE_MODULE_FRAMES)
        decode_frames(r, reader_get_bytes(r, field));
    else if (field->number == WIRE_MODULE_PAYLOAD)
        NX_PUSH(r->scratch, &r->payloads, reader_get_bytes(r, field));
    else if (field->number == WIRE_MODULE_DEVICES)
        decode_devices(r, module, field);
    else if (field->number == WIRE_MODULE_REPLICAS)
        declare_ranks(r, module, field, &module->replica_count, reader_get_integer(r, field));
    else if (field->number == WIRE_MODULE_PARTITIONS)
        declare_ranks(r, module, field, &module->partition_count, reader_get_integer(r, field));
    else if (field->number == WIRE_MODULE_RESOLVED_RANKS)
        declare_ranks(r, module, field, &module->resolved_rank_count, reader_get_integer(r, field));
    else if (field->number == WIRE_MODULE_GLOBAL_SHAPES)
        module->has_global_shapes = reader_get_integer(r, field) != 0;
    else if (field->number == WIRE_MODULE_ALIASES)
        decode_aliases(r, module, reader_get_bytes(r, field));
    else if (field->number == WIRE_MODULE_DONORS)
        decode_donors(r, module, reader_get_bytes(r, field));
    else if (field->number == WIRE_MODULE_PROGRAM_SHAPE)
        decode_entry_layout(r, module, reader_get_bytes(r, field));
    else if (field->number == WIRE_MODULE_FRONTEND)
        add_frontend(&r->frontend, wire_unpack_message(r->scratch, &wire__frontend__descriptor,
                                                       reader_get_bytes(r, field)));
    else if (is_verbatim_field(field))
        nx_text_add_bytes(&r->settings, field->start,
                          (size_t)(field->bytes.data + field->bytes.size - field->start));
}
