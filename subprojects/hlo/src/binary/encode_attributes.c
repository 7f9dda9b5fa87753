/* Encodes attributes as binary HLO: the inverse of decode_attributes.c. The message borrows the
 * attribute values, which packing does not modify. */
#include "binary/annotations.h"
#include "binary/encode.h"
#include "binary/reflect.h"
#include "binary/sharding.h"
#include "binary/unknown_fields.h"
#include "format/writing.h"
#include "hlo/wire.h"

#include "base/number.h"
#include "hlo/frontend.h"

static void *new_message(struct nx_arena *arena, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = nx_alloc(arena, descriptor->sizeof_message, 1);
    protobuf_c_message_init(descriptor, message);
    return message;
}

static void *new_messages(struct nx_arena *arena, const ProtobufCMessageDescriptor *descriptor,
                          size_t count)
{
    void **messages = NX_NEW(arena, void *, count);
    for (size_t i = 0; i < count; i++)
        messages[i] = new_message(arena, descriptor);
    return messages;
}

static void encode_column(struct nx_arena *arena, const struct hlo_attribute_spec *spec,
                          struct member list, struct hlo_ints values)
{
    if (*list.count == 0) {
        *(void **)list.value = new_messages(arena, list.field->descriptor, values.count);
        *list.count = values.count;
    }
    for (size_t i = 0; i < NX_MIN(values.count, *list.count); i++)
        *(int64_t *)find_member((*(void ***)list.value)[i], spec->inner_field).value =
            values.items[i];
}

static void encode_attribute(struct nx_arena *arena, const struct hlo_attribute_spec *spec,
                             const struct hlo_instruction *instruction, Wire__Attributes *out)
{
    struct member member = find_member(out, spec->field);
    if (spec->inner_field && !member.count) {
        ProtobufCMessage **inner = member.value;
        if (!*inner)
            *inner = new_message(arena, member.field->descriptor);
        member =
            find_member(*inner, is_dimension_wrapper((*inner)->descriptor) ? WRAPPED_DIMENSIONS
                                                                           : spec->inner_field);
    }
    struct hlo_ints values = hlo_get_ints(instruction, spec->key);
    if (member.count && member.field->type == PROTOBUF_C_TYPE_MESSAGE) {
        encode_column(arena, spec, member, values);
    } else if (member.count) {
        *(const int64_t **)member.value = values.items;
        *member.count = values.count;
    } else if (member.field->type == PROTOBUF_C_TYPE_BYTES && spec->keywords) {
        const struct hlo_keyword *keyword =
            hlo_find_keyword_by_value(spec->keywords, hlo_get_int(instruction, spec->key));
        *(ProtobufCBinaryData *)member.value =
            wire_bytes_to_data(hlo_string_to_bytes(keyword ? keyword->text : nullptr));
    } else if (member.field->type == PROTOBUF_C_TYPE_BYTES) {
        *(ProtobufCBinaryData *)member.value =
            wire_bytes_to_data(hlo_get_bytes(instruction, spec->key));
    } else if (member.field->type == PROTOBUF_C_TYPE_FLOAT) {
        *(float *)member.value = (float)hlo_get_real(instruction, spec->key);
    } else {
        *(int64_t *)member.value = hlo_get_int(instruction, spec->key);
    }
}

static struct hlo_ints get_spatial_dims(struct hlo_ints labels)
{
    return (struct hlo_ints){labels.items + 2, labels.count - 2};
}

static Wire__Convolution *encode_labels(struct nx_arena *arena,
                                        const struct hlo_instruction *instruction)
{
    struct hlo_ints input = hlo_get_ints(instruction, HLO_ATTR_CONV_INPUT_DIMS);
    struct hlo_ints kernel = hlo_get_ints(instruction, HLO_ATTR_CONV_KERNEL_DIMS);
    struct hlo_ints output = hlo_get_ints(instruction, HLO_ATTR_CONV_OUTPUT_DIMS);
    if (input.count < 2 || kernel.count < 2 || output.count < 2)
        return nullptr;
    Wire__Convolution *out = new_message(arena, &wire__convolution__descriptor);
    out->input_batch = input.items[0];
    out->input_feature = input.items[1];
    SET_REPEATED(out, input_spatial, get_spatial_dims(input));
    out->kernel_output_feature = kernel.items[0];
    out->kernel_input_feature = kernel.items[1];
    SET_REPEATED(out, kernel_spatial, get_spatial_dims(kernel));
    out->output_batch = output.items[0];
    out->output_feature = output.items[1];
    SET_REPEATED(out, output_spatial, get_spatial_dims(output));
    return out;
}

static Wire__DeviceList *encode_groups(struct nx_arena *arena,
                                       const struct hlo_instruction *instruction)
{
    struct hlo_ints sizes = hlo_get_ints(instruction, HLO_ATTR_REPLICA_GROUP_SIZES);
    const int64_t *ids = hlo_get_ints(instruction, HLO_ATTR_REPLICA_IDS).items;
    Wire__DeviceList *out = new_message(arena, &wire__device_list__descriptor);
    out->n_groups = sizes.count;
    out->groups = new_messages(arena, &wire__group__descriptor, sizes.count);
    for (size_t i = 0; i < sizes.count; ids += sizes.items[i++])
        SET_REPEATED(out->groups[i], replica_ids, ((struct hlo_ints){ids, (size_t)sizes.items[i]}));
    return out;
}

static void encode_pairs(struct nx_arena *arena, struct hlo_ints pairs, Wire__Attributes *out)
{
    out->n_source_target_pairs = pairs.count / 2;
    out->source_target_pairs = new_messages(arena, &wire__pair__descriptor, pairs.count / 2);
    for (size_t i = 0; i < pairs.count / 2; i++) {
        out->source_target_pairs[i]->source = pairs.items[2 * i];
        out->source_target_pairs[i]->target = pairs.items[2 * i + 1];
    }
}

struct nx_bytes hlo_encode_attributes(struct nx_arena *arena,
                                      const struct hlo_instruction *instruction, bool is_lossless)
{
    Wire__Attributes out = WIRE__ATTRIBUTES__INIT;
    ProtobufCBinaryData sharding;
    if (hlo_get_bytes(instruction, HLO_ATTR_SHARDING).size > 0) {
        sharding = wire_bytes_to_data(hlo_encode_sharding(arena, instruction));
        out.sharding = &sharding;
        out.n_sharding = 1;
    }
    struct hlo_attribute_spec_list specs;
    hlo_select_attribute_specs(instruction, &specs);
    for (size_t i = 0; i < specs.count; i++) {
        const struct hlo_attribute_spec *spec = specs.items[i];
        if (!is_lossless &&
            (spec->ignorable || spec->key == HLO_ATTR_FRONTEND || spec->key == HLO_ATTR_UNKNOWN))
            continue;
        if (spec->field)
            encode_attribute(arena, spec, instruction, &out);
        else if (spec->syntax == HLO_SYNTAX_LABELS)
            out.convolution = encode_labels(arena, instruction);
        else if (spec->syntax == HLO_SYNTAX_GROUPS)
            out.device_list = encode_groups(arena, instruction);
        else if (spec->syntax == HLO_SYNTAX_PAIRS)
            encode_pairs(arena, hlo_get_ints(instruction, spec->key), &out);
        else if (spec->syntax == HLO_SYNTAX_UNKNOWN)
            hlo_encode_unknown(arena, instruction, &out);
        else if (spec->syntax == HLO_SYNTAX_FRONTEND && !out.frontend)
            out.frontend =
                hlo_encode_frontend(arena, hlo_list_frontend_attributes(arena, instruction));
    }
    if (out.ragged_dot) {
        out.ragged_dot->dot = out.dot;
        out.dot = nullptr;
    }
    if (is_lossless)
        hlo_encode_annotations(arena, instruction, &out);
    /* Older compilers read only `replica_groups`. */
    if (is_lossless && out.device_list) {
        out.replica_groups = out.device_list->groups;
        out.n_replica_groups = out.device_list->n_groups;
    }
    return wire_pack_message(arena, &out.base);
}
