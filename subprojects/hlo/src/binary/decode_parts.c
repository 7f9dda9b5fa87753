/* Opcodes and origins from binary HLO. */
#include "binary/reader.h"

#include "hlo.pb-c.h"

bool hlo_decode_opcode(struct reader *r, struct nx_bytes name, enum hlo_opcode *out)
{
    struct memo_slot *slot = memo_find_by_content(r->opcodes, name);
    if (slot->value)
        *out = (enum hlo_opcode)((const struct hlo_opcode_info *)slot->value - hlo_opcodes);
    else if (hlo_read_opcode(r->scratch, name, out, r->error))
        slot->value = &hlo_opcodes[*out];
    return slot->value != nullptr;
}

const struct hlo_origin *hlo_decode_origin(struct reader *r, struct nx_bytes message)
{
    struct memo_slot *slot = memo_find_by_content(r->origins, message);
    if (slot->value)
        return slot->value;
    const Wire__Metadata *decoded =
        wire_unpack_message(r->scratch, &wire__metadata__descriptor, message);
    if (!decoded) {
        reader_fail(r, message.data, "expected an instruction's metadata, found malformed data");
        return nullptr;
    }
    struct hlo_metadata metadata = {wire_data_to_bytes(decoded->op_type),
                                    wire_data_to_bytes(decoded->op_name),
                                    wire_data_to_bytes(decoded->source_file),
                                    {nullptr, nullptr, decoded->source_line,
                                     decoded->source_end_line, decoded->source_column,
                                     decoded->source_end_column},
                                    decoded->stack_frame_id};
    slot->value = hlo_metadata_to_origin(r->arena, &r->frames, &metadata);
    return slot->value;
}
