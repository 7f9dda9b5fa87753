/* The JSON report. Every key is always present; its value is null if the file does not specify
 * it. */
#include "report.h"

#include "base/json.h"

#include <inttypes.h>

constexpr int REPORT_VERSION = 1;

static json_t *uint_to_json(uint64_t value)
{
    return value <= INT64_MAX ? json_integer((json_int_t)value) : json_real((double)value);
}

static json_t *optional_uint_to_json(bool known, uint64_t value)
{
    return known ? uint_to_json(value) : json_null();
}

static json_t *digest_to_json(struct nx_arena *arena, struct neff_digest digest)
{
    return json_string(neff_format_hex(arena, digest.bytes, digest.size));
}

static json_t *names_to_json(struct nx_arena *arena, struct neff_names list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(array, nx_string_to_json(arena, list.items[i]));
    return array;
}

static json_t *feature_bits_to_json(uint64_t bits)
{
    json_t *array = json_array();
    for (uint64_t bit = 1; bit; bit <<= 1)
        if ((bits & bit) && neff_get_feature_name(bit))
            json_array_append_new(array, json_string(neff_get_feature_name(bit)));
    return array;
}

static json_t *ports_to_json(struct nx_arena *arena, struct neff_ports list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list.count; i++) {
        const struct neff_port *port = &list.items[i];
        json_t *shape = json_array();
        for (size_t d = 0; d < port->rank; d++)
            json_array_append_new(shape, json_integer(port->dims[d]));
        json_t *bytes = optional_uint_to_json(port->bytes != NEFF_UNKNOWN_BYTES, port->bytes);
        json_array_append_new(array, json_pack("{so so so so so}", "name",
                                               nx_string_to_json(arena, port->name), "label",
                                               nx_string_to_json(arena, port->label), "dtype",
                                               nx_string_to_json(arena, port->dtype), "shape",
                                               shape, "bytes", bytes));
    }
    return array;
}

static json_t *members_to_json(struct nx_arena *arena, const struct neff *neff)
{
    json_t *array = json_array();
    for (size_t i = 0; i < neff->members.count; i++) {
        const struct neff_member *member = &neff->members.items[i];
        json_array_append_new(array,
                              json_pack("{so so}", "name", nx_string_to_json(arena, member->name),
                                        "size", uint_to_json(member->size)));
    }
    return array;
}

static void add_header(struct nx_arena *arena, json_t *report, const struct neff_header *header)
{
    json_object_set_new(report, "pkg_version", uint_to_json(header->pkg_version));
    json_object_set_new(report, "header_size", uint_to_json(header->header_size));
    json_object_set_new(report, "data_size", uint_to_json(header->data_size));
    json_object_set_new(report, "neff_version_major", uint_to_json(header->version_major));
    json_object_set_new(report, "neff_version_minor", uint_to_json(header->version_minor));
    json_object_set_new(report, "build_version", nx_string_to_json(arena, header->build_version));
    json_object_set_new(report, "name", nx_string_to_json(arena, header->name));
    json_object_set_new(report, "uuid", json_string(format_uuid(arena, header)));
    json_object_set_new(report, "num_tpb", uint_to_json(header->num_tpb));
    json_object_set_new(report, "num_tpb_requested", uint_to_json(header->num_tpb_requested));
    json_object_set_new(report, "logical_core_size", uint_to_json(header->logical_core_size));
    json_object_set_new(report, "feature_bits", json_sprintf("0x%" PRIx64, header->feature_bits));
    json_object_set_new(report, "feature_bit_names", feature_bits_to_json(header->feature_bits));
}

static void add_payload(struct nx_arena *arena, json_t *report, const struct neff *neff)
{
    json_object_set_new(report, "hash_algorithm", json_string(neff->digest.algorithm));
    json_object_set_new(report, "hash_stored",
                        json_string(neff_format_hex(arena, neff->header.hash, neff->digest.size)));
    json_object_set_new(report, "hash_computed", digest_to_json(arena, neff->digest));
    json_object_set_new(report, "payload_md5",
                        digest_to_json(arena, neff_compute_md5(neff->payload)));
    json_object_set_new(report, "hash_order", nx_string_to_json(arena, get_hash_order_name(neff)));
    json_object_set_new(report, "hash_ok", json_boolean(neff->hash_order != NEFF_HASH_MISMATCH));
    json_object_set_new(report, "compression", json_string(neff->compressed ? "gzip" : "none"));
    json_object_set_new(report, "gzip_size",
                        optional_uint_to_json(neff->unpacked && neff->compressed, neff->gzip_size));
    json_object_set_new(report, "tar_size", optional_uint_to_json(neff->unpacked, neff->tar_size));
    json_object_set_new(report, "member_count",
                        optional_uint_to_json(neff->unpacked, neff->members.count));
    json_object_set_new(report, "member_bytes",
                        optional_uint_to_json(neff->unpacked, sum_member_bytes(neff)));
}

static void add_contents(struct nx_arena *arena, json_t *report,
                         const struct neff_contents *contents)
{
    json_object_set_new(report, "tool_version", nx_string_to_json(arena, contents->tool_version));
    json_object_set_new(report, "target", nx_string_to_json(arena, contents->target));
    json_object_set_new(report, "subgraphs", names_to_json(arena, contents->subgraphs));
    json_object_set_new(report, "features", names_to_json(arena, contents->features));
    json_object_set_new(report, "inputs", ports_to_json(arena, contents->inputs));
    json_object_set_new(report, "outputs", ports_to_json(arena, contents->outputs));
    json_object_set(report, "host", contents->host ? contents->host : json_null());
    json_object_set(report, "settings", contents->settings ? contents->settings : json_null());
}

json_t *build_json_report(struct nx_arena *arena, const struct neff *neff,
                          const struct neff_contents *contents)
{
    json_t *report = json_object();
    json_object_set_new(report, "version", uint_to_json(REPORT_VERSION));
    json_object_set_new(report, "file_size", uint_to_json(neff->file.size));
    json_object_set_new(report, "file_sha256",
                        digest_to_json(arena, neff_compute_sha256(neff->file)));
    add_header(arena, report, &neff->header);
    add_payload(arena, report, neff);
    add_contents(arena, report, contents);
    json_object_set_new(report, "members", members_to_json(arena, neff));
    return report;
}
