/* The 1024-byte header. It has no magic number, so a NEFF is identified by the values of its first
 * fields. */
#include "layout.h"

#include <inttypes.h>
#include <string.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fields are copied as they are stored");

#define FIELD(offset, name, size) {offset, offsetof(struct neff_header, name), size}

static const struct {
    size_t file_offset, struct_offset, size;
} fields[] = {
    FIELD(NEFF_PACKAGE_VERSION_OFFSET, pkg_version, 8),
    FIELD(NEFF_HEADER_SIZE_OFFSET, header_size, 8),
    FIELD(0x010, data_size, 8),
    FIELD(0x018, version_major, 8),
    FIELD(0x020, version_minor, 8),
    FIELD(0x028, build_version, 128),
    FIELD(0x0A8, num_tpb, 4),
    FIELD(0x0AC, hash, 32),
    FIELD(0x0CC, uuid, 16),
    FIELD(0x0DC, name, 256),
    FIELD(0x1DC, num_tpb_requested, 4),
    FIELD(NEFF_FEATURES_OFFSET, feature_bits, 8),
    FIELD(0x228, logical_core_size, 4),
};

constexpr int FIRST_NODE_CORES_OFFSET = 0x1E0;

void neff_header_encode(const struct neff_header *header, uint8_t *bytes)
{
    for (size_t i = 0; i < NX_COUNT(fields); i++)
        memcpy(bytes + fields[i].file_offset, (const char *)header + fields[i].struct_offset,
               fields[i].size);
    bytes[FIRST_NODE_CORES_OFFSET] = (uint8_t)header->num_tpb;
}

static struct neff_header decode_header(const uint8_t *bytes)
{
    struct neff_header header = {0};
    for (size_t i = 0; i < NX_COUNT(fields); i++)
        memcpy((char *)&header + fields[i].struct_offset, bytes + fields[i].file_offset,
               fields[i].size);
    return header;
}

static bool has_byte_prefix(struct nx_bytes file, const char *prefix)
{
    return file.size >= strlen(prefix) && memcmp(file.data, prefix, strlen(prefix)) == 0;
}

/* Adds a hint to the error for a `file` that is not a NEFF. Returns false. */
static bool add_file_type_hint(struct nx_bytes file, struct nx_error *error)
{
    if (has_byte_prefix(file, "\x93NUMPY"))
        return nx_set_hint(error, "this is a .npy file; the NEFF comes first on the command line");
    /* A binary module starts with its name, which is protobuf field 1. */
    if (has_byte_prefix(file, "HloModule") || has_byte_prefix(file, "\n"))
        return nx_set_hint(error,
                           "this looks like an HLO model; `nxcc compile` makes a NEFF of it");
    return nx_set_hint(error, "pass a file that `nxcc compile` or neuronx-cc wrote");
}

static bool reject_short_file(const struct neff *neff, struct nx_error *error)
{
    if (has_byte_prefix(neff->file, "ERROR") && neff->file.size <= strlen("ERROR\r\n")) {
        nx_fail(
            error,
            "%s is not a NEFF: it contains only the string ERROR, with which a compile cache marks "
            "a failed compile",
            neff->path);
        return nx_set_hint(error, "look for the cause in the log beside it, then remove that cache "
                                  "entry and compile again");
    }
    nx_fail(error, "%s is not a NEFF: it has %zu bytes, but the header alone takes %d", neff->path,
            neff->file.size, NEFF_HEADER_BYTES);
    return add_file_type_hint(neff->file, error);
}

static bool reject_package_version(const struct neff *neff, struct nx_error *error)
{
    uint64_t version = neff->header.pkg_version;
    if (version > PACKAGE_MD5 && neff->header.header_size == NEFF_HEADER_BYTES) {
        nx_fail(error,
                "%s has package version %" PRIu64 " at byte 0, but this nxcc reads %d and %d",
                neff->path, version, PACKAGE_SHA256, PACKAGE_MD5);
        return nx_set_hint(error, "it is corrupt, or needs a newer nxcc");
    }
    nx_fail(error, "%s is not a NEFF: expected package version %d or %d at byte 0, found %#" PRIx64,
            neff->path, PACKAGE_SHA256, PACKAGE_MD5, version);
    return add_file_type_hint(neff->file, error);
}

[[nodiscard]] static bool check_sizes(const struct neff *neff, struct nx_error *error)
{
    const struct neff_header *header = &neff->header;
    size_t size = neff->file.size;
    if (header->header_size < NEFF_HEADER_BYTES || header->header_size > size)
        return nx_fail(error,
                       "the header size at byte 8 is %" PRIu64
                       "; expected at least %d, and at most the file's %zu bytes",
                       header->header_size, NEFF_HEADER_BYTES, size);
    if (header->data_size > size - header->header_size)
        return nx_fail(error,
                       "truncated: the payload size at byte 16 is %" PRIu64 ", but only %" PRIu64
                       " bytes follow the header",
                       header->data_size, size - header->header_size);
    return header->data_size > 0 ||
           nx_fail(error, "the payload size at byte 16 is 0; expected a tar archive");
}

bool neff_report_corruption(const struct neff *neff, struct nx_error *error)
{
    if (!error->hint[0])
        nx_set_hint(error, "the file is corrupt; copy it again, or compile the model again");
    return nx_add_error_context(error, "%s", neff->path);
}

static bool has_known_package_version(const struct neff_header *header)
{
    return header->pkg_version == PACKAGE_SHA256 || header->pkg_version == PACKAGE_MD5;
}

bool neff_is_possible_prefix(struct nx_arena *, struct nx_bytes start)
{
    if (start.size < NEFF_HEADER_BYTES)
        return true;
    struct neff_header header = decode_header(start.data);
    return has_known_package_version(&header) && header.header_size >= NEFF_HEADER_BYTES &&
           header.data_size > 0;
}

bool neff_open(struct nx_arena *arena, struct nx_bytes file, const char *path, struct neff *out,
               struct nx_error *error)
{
    struct neff neff = {.path = nx_make_printable(arena, path), .file = file};
    if (file.size < NEFF_HEADER_BYTES)
        return reject_short_file(&neff, error);
    neff.header = decode_header(file.data);
    if (!has_known_package_version(&neff.header))
        return reject_package_version(&neff, error);
    if (!check_sizes(&neff, error))
        return neff_report_corruption(&neff, error);

    neff.payload = (struct nx_bytes){file.data + neff.header.header_size, neff.header.data_size};
    neff.compressed = has_byte_prefix(neff.payload, "\x1f\x8b");
    neff.digest = neff.header.pkg_version == PACKAGE_MD5 ? neff_compute_md5(neff.payload)
                                                         : neff_compute_sha256(neff.payload);
    neff.hash_order = neff_detect_hash_order(&neff.digest, neff.header.hash);
    *out = neff;
    return true;
}

bool neff_open_path(struct nx_arena *arena, const char *path, struct neff *out,
                    struct nx_error *error)
{
    struct nx_bytes file;
    return nx_file_read_if(arena, path, NEFF_MAX_FILE_BYTES, neff_is_possible_prefix, &file,
                           error) &&
           neff_open(arena, file, path, out, error);
}
