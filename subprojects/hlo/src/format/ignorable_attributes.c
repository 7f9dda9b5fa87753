/* Attributes that the IR discards because they do not affect results. An attribute that is neither
 * here nor in attribute_specs.c is unknown (hlo/unknown.h). */
#include "format/attribute_specs.h"

static const struct {
    const char *name; /* the name in HLO text, or NULL */
    unsigned field;   /* the field number in HloInstructionProto, or 0 */
    int opcode;       /* in text, the only opcode on which it is ignorable, or HLO_ANY */
} ignorable[] = {
    /* Placement and scheduling. */
    {"control-predecessors", 37, HLO_ANY},
    {nullptr, 54, HLO_DOMAIN},
    {nullptr, 55, HLO_DOMAIN},
    {"async_group_id", 78, HLO_ANY},
    {"operation_queue_id", 83, HLO_ANY},
    {"wait_on_operation_queues", 84, HLO_ANY},
    {"is_cross_program_prefetch", 73, HLO_COPY_START},
    {"cross_program_prefetch_index", 80, HLO_COPY_START},
    /* Debugging information. */
    {"statistics", 82, HLO_ANY},
    {"origin", 88, HLO_ANY},
    {"original_value", 0, HLO_ANY},
    /* The former name of channel_id; its value has no effect. */
    {"all_reduce_id", 45, HLO_ANY},
    /* No custom call that the host executes reads these attributes. */
    {"padding_type", 75, HLO_CUSTOM_CALL},
    {"dim_labels", 0, HLO_CUSTOM_CALL},
    {"feature_group_count", 0, HLO_CUSTOM_CALL},
    {"batch_group_count", 0, HLO_CUSTOM_CALL},
    /* Derived from the operand's shape. */
    {"outfeed_shape", 29, HLO_OUTFEED},
};

/* Reserved field numbers, which XLA also skips. */
static const unsigned retired_fields[] = {4, 5, 6, 10, 12, 41, 42, 44, 46, 53, 64};

bool hlo_is_ignorable_attribute(struct nx_bytes name, enum hlo_opcode opcode)
{
    for (size_t i = 0; i < NX_COUNT(ignorable); i++)
        if (ignorable[i].name && hlo_bytes_equal_string(name, ignorable[i].name) &&
            (ignorable[i].opcode == HLO_ANY || ignorable[i].opcode == (int)opcode))
            return true;
    return false;
}

void hlo_mark_ignorable_fields(bool *is_marked)
{
    for (size_t i = 0; i < NX_COUNT(ignorable); i++)
        is_marked[ignorable[i].field] = true;
    for (size_t i = 0; i < NX_COUNT(retired_fields); i++)
        is_marked[retired_fields[i]] = true;
}
