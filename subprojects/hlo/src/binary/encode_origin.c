/* Metadata and stack frames in binary HLO. */
#include "binary/encode.h"

#include "hlo/entries.h"

struct nx_bytes hlo_encode_origin(struct hlo_frame_table *frames, const struct hlo_origin *origin,
                                  bool is_lossless)
{
    Wire__Metadata out = WIRE__METADATA__INIT;
    out.op_type = wire_bytes_to_data(hlo_string_to_bytes(origin->op_type));
    out.op_name = wire_bytes_to_data(hlo_string_to_bytes(origin->op_name));
    if (is_lossless) {
        struct hlo_location location = hlo_get_explicit_location(frames->arena, origin);
        out.source_file = wire_bytes_to_data(hlo_string_to_bytes(location.file));
        out.source_line = location.line;
        out.source_end_line = location.end_line;
        out.source_column = location.column;
        out.source_end_column = location.end_column;
        out.stack_frame_id = hlo_intern_stack(frames, origin);
    } else if (origin->source) {
        /* Encode the source as a frame, so that the file name is stored once. */
        out.stack_frame_id = hlo_intern_source(frames, origin->source);
    }
    return wire_pack_message(frames->arena, &out.base);
}

static void write_location(struct wire_output *out, const struct hlo_table_location *location)
{
    Wire__StackFrames__Location message = WIRE__STACK_FRAMES__LOCATION__INIT;
    message.file_name_id = location->file_id;
    message.function_name_id = location->function_id;
    message.line = location->line;
    message.end_line = location->end_line;
    message.column = location->column;
    message.end_column = location->end_column;
    wire_put_bytes(out, WIRE_FRAMES_LOCATION, wire_pack_message(out->scratch, &message.base));
}

void hlo_write_frames(struct wire_output *out, const struct hlo_frame_table *table)
{
    if (table->frames.count == 0)
        return;
    struct wire_mark mark = wire_begin_field(out, WIRE_MODULE_FRAMES);
    for (size_t i = 0; i < table->files.count; i++)
        wire_put_string(out, WIRE_FRAMES_FILE, table->files.items[i]);
    for (size_t i = 0; i < table->functions.count; i++)
        wire_put_string(out, WIRE_FRAMES_FUNCTION, table->functions.items[i]);
    for (size_t i = 0; i < table->locations.count; i++)
        write_location(out, &table->locations.items[i]);
    for (size_t i = 0; i < table->frames.count; i++) {
        Wire__StackFrames__Frame frame = WIRE__STACK_FRAMES__FRAME__INIT;
        frame.file_location_id = table->frames.items[i].location_id;
        frame.parent_frame_id = table->frames.items[i].parent_id;
        wire_put_bytes(out, WIRE_FRAMES_FRAME, wire_pack_message(out->scratch, &frame.base));
    }
    wire_end_field(out, mark);
}
