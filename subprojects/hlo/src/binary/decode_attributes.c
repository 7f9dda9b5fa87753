/* Decodes attributes from binary HLO. Most are a single field, which `hlo_attribute_specs`
 * specifies; each attribute that spans several fields has a dedicated function. */
#include "binary/annotations.h"
#include "binary/reflect.h"
#include "binary/sharding.h"
#include "binary/unknown_fields.h"

#include "hlo/frontend.h"
#include "text/parser.h"

#include <inttypes.h>

[[nodiscard]] static bool decode_keyword(struct reader *r, const struct hlo_attribute_spec *spec,
                                         struct member member, struct hlo_instruction *instruction)
{
    bool is_string = member.field->type == PROTOBUF_C_TYPE_BYTES;
    struct nx_bytes text =
        is_string ? wire_data_to_bytes(*(ProtobufCBinaryData *)member.value) : (struct nx_bytes){0};
    int64_t number = is_string ? 0 : *(int64_t *)member.value;
    if (text.size == 0 && number == 0 && !spec->required)
        return true;
    const struct hlo_keyword *keyword = is_string
                                            ? hlo_find_keyword_by_text(spec->keywords, text)
                                            : hlo_find_keyword_by_value(spec->keywords, number);
    if (!keyword) {
        const char *actual = is_string ? hlo_quote_text(r->scratch, text)
                                       : nx_format(r->scratch, "number %" PRId64, number);
        return hlo_fail_unknown_keyword(r->scratch, spec, actual, r->error);
    }
    hlo_set_int(r->arena, instruction, spec->key, keyword->value);
    return true;
}

/* Decodes `spec->inner_field` from each message of `list`, which has one message per dimension. */
[[nodiscard]] static bool decode_column(struct reader *r, const struct hlo_attribute_spec *spec,
                                        struct member list, struct hlo_instruction *instruction)
{
    if (*list.count > HLO_MAX_RANK)
        return nx_fail(r->error, "an attribute has %zu dimensions, and the limit on rank is %d",
                       *list.count, HLO_MAX_RANK);
    int64_t values[HLO_MAX_RANK];
    for (size_t i = 0; i < *list.count; i++)
        values[i] = *(int64_t *)find_member((*(void ***)list.value)[i], spec->inner_field).value;
    hlo_set_ints(r->arena, instruction, spec->key, (struct hlo_ints){values, *list.count});
    return true;
}

[[nodiscard]] static bool decode_attribute(struct reader *r, const struct hlo_attribute_spec *spec,
                                           Wire__Attributes *message,
                                           struct hlo_instruction *instruction)
{
    struct member member = find_member(message, spec->field);
    if (spec->inner_field && !member.count) {
        ProtobufCMessage *inner = *(ProtobufCMessage **)member.value;
        if (!inner)
            return true;
        member = find_member(inner, is_dimension_wrapper(inner->descriptor) ? WRAPPED_DIMENSIONS
                                                                            : spec->inner_field);
    }
    if (member.count && member.field->type == PROTOBUF_C_TYPE_MESSAGE)
        return decode_column(r, spec, member, instruction);
    if (spec->keywords && !spec->ignorable)
        return decode_keyword(r, spec, member, instruction);

    if (member.count) {
        hlo_set_ints(r->arena, instruction, spec->key,
                     (struct hlo_ints){*(int64_t **)member.value, *member.count});
    } else if (member.field->type == PROTOBUF_C_TYPE_BYTES) {
        const ProtobufCBinaryData *bytes = member.value;
        if (spec->syntax == HLO_SYNTAX_VERBATIM &&
            !hlo_is_value(r->scratch, wire_data_to_bytes(*bytes)))
            return true;
        hlo_set_bytes(r->arena, instruction, spec->key, bytes->data, bytes->len);
    } else if (member.field->type == PROTOBUF_C_TYPE_FLOAT) {
        hlo_set_real(r->arena, instruction, spec->key, *(float *)member.value);
    } else {
        hlo_set_int(r->arena, instruction, spec->key, *(int64_t *)member.value);
    }
    return true;
}

static void set_labels(struct reader *r, struct hlo_instruction *instruction,
                       enum hlo_attribute_key key, int64_t first, int64_t second,
                       struct hlo_ints spatial)
{
    int64_t *dims = NX_NEW(r->scratch, int64_t, spatial.count + 2);
    dims[0] = first;
    dims[1] = second;
    for (size_t i = 0; i < spatial.count; i++)
        dims[i + 2] = spatial.items[i];
    hlo_set_ints(r->arena, instruction, key, (struct hlo_ints){dims, spatial.count + 2});
}

static void decode_labels(struct reader *r, const Wire__Convolution *message,
                          struct hlo_instruction *instruction)
{
    set_labels(r, instruction, HLO_ATTR_CONV_INPUT_DIMS, message->input_batch,
               message->input_feature, REPEATED(message, input_spatial));
    set_labels(r, instruction, HLO_ATTR_CONV_KERNEL_DIMS, message->kernel_output_feature,
               message->kernel_input_feature, REPEATED(message, kernel_spatial));
    set_labels(r, instruction, HLO_ATTR_CONV_OUTPUT_DIMS, message->output_batch,
               message->output_feature, REPEATED(message, output_spatial));
}

static void decode_pairs(struct reader *r, const Wire__Attributes *message,
                         struct hlo_instruction *instruction)
{
    hlo_int_list pairs = {0};
    for (size_t i = 0; i < message->n_source_target_pairs; i++) {
        NX_PUSH(r->scratch, &pairs, message->source_target_pairs[i]->source);
        NX_PUSH(r->scratch, &pairs, message->source_target_pairs[i]->target);
    }
    hlo_set_ints(r->arena, instruction, HLO_ATTR_SOURCE_TARGET_PAIRS, hlo_list_to_ints(&pairs));
}

static void decode_listed_groups(struct reader *r, Wire__Group *const *groups, size_t count,
                                 struct hlo_instruction *instruction)
{
    hlo_int_list ids = {0}, sizes = {0};
    for (size_t i = 0; i < count; i++) {
        NX_PUSH(r->scratch, &sizes, (int64_t)groups[i]->n_replica_ids);
        for (size_t j = 0; j < groups[i]->n_replica_ids; j++)
            NX_PUSH(r->scratch, &ids, groups[i]->replica_ids[j]);
    }
    hlo_set_ints(r->arena, instruction, HLO_ATTR_REPLICA_IDS, hlo_list_to_ints(&ids));
    hlo_set_ints(r->arena, instruction, HLO_ATTR_REPLICA_GROUP_SIZES, hlo_list_to_ints(&sizes));
}

[[nodiscard]] static bool decode_mesh_groups(struct reader *r, const Wire__MeshGroups *message,
                                             struct hlo_instruction *instruction)
{
    const Wire__Mesh *devices = message->mesh;
    hlo_int_list sizes = {0};
    for (size_t i = 0; i < devices->n_axes; i++)
        NX_PUSH(r->scratch, &sizes, devices->axes[i]->size);
    struct hlo_mesh_groups mesh = {.axis_sizes = hlo_list_to_ints(&sizes),
                                   .devices.ids = REPEATED(devices, device_ids)};
    if (devices->iota) {
        mesh.devices.dims = REPEATED(devices->iota, reshape_dims);
        mesh.devices.permutation = REPEATED(devices->iota, transpose_perm);
    }
    for (size_t i = 0; i < message->n_spans; i++) {
        const Wire__MeshGroups__Part *part = message->spans[i]->part;
        NX_PUSH(r->scratch, &mesh.spans,
                (struct hlo_mesh_span){message->spans[i]->mesh_axis_index,
                                       part ? part->pre_size : 0, part ? part->size : 0});
    }
    return hlo_set_mesh_groups(r->arena, instruction, &mesh, &r->expanded_ranks, r->error);
}

/* Different XLA versions store the replica groups in different fields. */
[[nodiscard]] static bool decode_groups(struct reader *r, const Wire__Attributes *message,
                                        struct hlo_instruction *instruction)
{
    const Wire__DeviceList *list = message->device_list;
    const Wire__IotaGroups *iota = list && list->iota ? list->iota : message->iota_groups;
    if (iota) {
        struct hlo_iota_groups groups = {
            iota->group_count,
            iota->group_size,
            {.dims = REPEATED(iota, reshape_dims), .permutation = REPEATED(iota, transpose_perm)}};
        return hlo_set_iota_groups(r->arena, instruction, &groups, &r->expanded_ranks, r->error);
    }
    if (message->mesh_groups && message->mesh_groups->mesh)
        return decode_mesh_groups(r, message->mesh_groups, instruction);
    if (list && list->n_groups > 0)
        decode_listed_groups(r, list->groups, list->n_groups, instruction);
    else if (message->n_replica_groups > 0)
        decode_listed_groups(r, message->replica_groups, message->n_replica_groups, instruction);
    return true;
}

/* Returns the bit for `number` modulo 64. The mask is approximate, but skips most attributes. */
static uint64_t get_field_bit(uint64_t number)
{
    return UINT64_C(1) << number % 64;
}

static uint64_t get_field_mask(struct nx_bytes fields)
{
    uint64_t field_mask = 0;
    struct wire_cursor cursor = wire_open_cursor(fields);
    for (struct wire_field field; wire_read_field(&cursor, &field);)
        field_mask |= get_field_bit(field.number);
    return field_mask;
}

/* Newer producers store each distinct backend_config once, as a payload of the module. */
[[nodiscard]] static bool decode_payload(struct reader *r, const Wire__Payload *message,
                                         struct hlo_instruction *instruction)
{
    struct nx_bytes config = wire_data_to_bytes(message->value);
    if (message->n_id > 0) {
        int64_t id = message->id[message->n_id - 1];
        if ((uint64_t)id >= r->payloads.count)
            return nx_fail(r->error,
                           "its backend_config is payload %" PRId64 ", but the module has %zu", id,
                           r->payloads.count);
        config = r->payloads.items[id];
    }
    r->payload_bytes += config.size;
    if (r->payload_bytes > r->file.size + HLO_MAX_REPEATED_BYTES)
        return nx_fail(r->error,
                       "the payloads, once duplicated for each use, exceed the limit of %s",
                       nx_format_size(HLO_MAX_REPEATED_BYTES).text);
    if (config.size > 0)
        hlo_set_bytes(r->arena, instruction, HLO_ATTR_BACKEND_CONFIG, config.data, config.size);
    return true;
}

bool hlo_decode_attributes(struct reader *r, struct nx_bytes fields,
                           struct hlo_instruction *instruction)
{
    Wire__Attributes *message =
        wire_unpack_message(r->scratch, &wire__attributes__descriptor, fields);
    if (!message)
        return nx_fail(r->error, "expected the attributes of %s, found malformed data",
                       hlo_opcodes[instruction->opcode].name);
    uint64_t field_mask = get_field_mask(fields);
    if (message->ragged_dot && !message->dot) {
        /* Move the dimension numbers, so that their fields are visited only once. */
        message->dot = message->ragged_dot->dot;
        message->ragged_dot->dot = nullptr;
        field_mask = UINT64_MAX;
    }
    for (size_t i = 0; i < hlo_attribute_spec_count; i++) {
        const struct hlo_attribute_spec *spec = &hlo_attribute_specs[i];
        if (hlo_is_spec_applicable(spec, instruction->opcode) && spec->field &&
            (spec->required || field_mask & get_field_bit(spec->field)) &&
            !decode_attribute(r, spec, message, instruction))
            return false;
    }
    if (message->convolution && instruction->opcode == HLO_CONVOLUTION)
        decode_labels(r, message->convolution, instruction);
    if (message->n_sharding > 0 &&
        !hlo_decode_sharding(r->scratch, r->arena, wire_data_to_bytes(message->sharding[0]),
                             instruction, r->error))
        return false;
    if (message->n_source_target_pairs > 0)
        decode_pairs(r, message, instruction);
    if (message->frontend)
        hlo_add_frontend_attributes(r->arena, instruction,
                                    hlo_decode_frontend(r, message->frontend));
    if (message->backend_config_payload &&
        !decode_payload(r, message->backend_config_payload, instruction))
        return false;
    if (fields.size > 0)
        hlo_decode_unknown(r->scratch, r->arena, message, instruction);
    hlo_fill_defaults(r->arena, instruction);
    return hlo_decode_annotations(r, message, instruction) &&
           decode_groups(r, message, instruction);
}
