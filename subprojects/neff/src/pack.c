/* Builds a NEFF in memory, since the header contains the hash of the payload. libarchive writes the
 * tar stream, and zlib deflates it incrementally at its fastest level. All timestamps and owners
 * are zero. */
#include "layout.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

constexpr int PAYLOAD_ALIGNMENT = 10240;
constexpr int MAX_ENTRY_OVERHEAD = 4 * 512; /* headers and padding */
/* The choice between deflating and storing is made once for each span. */
constexpr int SPAN_BYTES = 256 << 10;
/* The number of spans that are stored after one that compressed poorly. */
constexpr int STORED_SPAN_COUNT = 31;
/* A larger hash table takes longer to clear than most programs take to deflate. */
constexpr int ZLIB_MEMORY_LEVEL = 6;

#define USTAR_MAX_BYTES UINT64_C(077777777777)

struct packer {
    struct archive *tar;
    struct archive_entry *entry;
    bool compressed;
    z_stream gzip;
    uint8_t *payload;
    size_t size, capacity;
    size_t span_used, span_start; /* input bytes in the span; `size` at its start */
    unsigned spans_to_store;
};

/* Runs one zlib call with the unused part of the payload buffer as its output. */
static int run_zlib(struct packer *packer, int (*call)(z_stream *, int), int argument)
{
    packer->gzip.next_out = packer->payload + packer->size;
    packer->gzip.avail_out = (uInt)NX_MIN(packer->capacity - packer->size, INT32_MAX);
    int status = call(&packer->gzip, argument);
    packer->size = (size_t)(packer->gzip.next_out - packer->payload);
    return status;
}

static int set_level(z_stream *gzip, int level)
{
    return deflateParams(gzip, level, Z_DEFAULT_STRATEGY);
}

/* Chooses the compression level of the next span. Trained weights deflate slowly and compress
 * poorly, so they are stored. So is data that would exceed the reader's inflation limit. */
[[nodiscard]] static bool start_span(struct packer *packer)
{
    if (run_zlib(packer, deflate, Z_BLOCK) != Z_OK)
        return false;
    if (packer->spans_to_store)
        packer->spans_to_store--;
    else if (packer->size - packer->span_start > SPAN_BYTES - SPAN_BYTES / 4)
        packer->spans_to_store = STORED_SPAN_COUNT;
    if (!packer->spans_to_store &&
        packer->gzip.total_in + SPAN_BYTES > neff_get_inflation_limit(packer->size))
        packer->spans_to_store = 1;
    packer->span_used = 0;
    packer->span_start = packer->size;
    return run_zlib(packer, set_level, packer->spans_to_store ? Z_NO_COMPRESSION : Z_BEST_SPEED) ==
           Z_OK;
}

[[nodiscard]] static bool add_deflated(struct packer *packer, const uint8_t *bytes, size_t size)
{
    for (size_t offset = 0; offset < size;) {
        if (packer->span_used == SPAN_BYTES && !start_span(packer))
            return false;
        size_t chunk_size = NX_MIN(size - offset, SPAN_BYTES - packer->span_used);
        packer->gzip.next_in = bytes + offset;
        packer->gzip.avail_in = (uInt)chunk_size;
        if (run_zlib(packer, deflate, Z_NO_FLUSH) != Z_OK || packer->gzip.avail_in)
            return false;
        packer->span_used += chunk_size;
        offset += chunk_size;
    }
    return true;
}

[[nodiscard]] static bool add_uncompressed(struct packer *packer, const uint8_t *bytes, size_t size)
{
    if (size > packer->capacity - packer->size)
        return false;
    memcpy(packer->payload + packer->size, bytes, size);
    packer->size += size;
    return true;
}

static la_ssize_t write_tar_block(struct archive *tar, void *context, const void *bytes,
                                  size_t size)
{
    struct packer *packer = context;
    if (packer->compressed ? add_deflated(packer, bytes, size)
                           : add_uncompressed(packer, bytes, size))
        return (la_ssize_t)size;
    archive_set_error(tar, EIO, "the payload exceeds its buffer capacity");
    return ARCHIVE_FATAL;
}

[[nodiscard]] static bool add_member(struct packer *packer, const struct neff_member *member)
{
    archive_entry_set_pathname(packer->entry, member->name);
    archive_entry_set_size(packer->entry, (la_int64_t)member->size);
    archive_entry_set_mode(packer->entry, AE_IFREG | 0644);
    if (archive_write_header(packer->tar, packer->entry) != ARCHIVE_OK)
        return false;
    for (size_t offset = 0; offset < member->size;) {
        la_ssize_t count = archive_write_data(packer->tar, member->data + offset,
                                              NX_MIN(member->size - offset, SPAN_BYTES));
        if (count <= 0)
            return false;
        offset += (size_t)count;
    }
    return true;
}

[[nodiscard]] static bool write_payload(struct packer *packer, const struct neff_member *members,
                                        size_t count)
{
    packer->tar = archive_write_new();
    packer->entry = archive_entry_new();
    if (!packer->tar || !packer->entry ||
        (packer->compressed &&
         deflateInit2(&packer->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, ZLIB_MEMORY_LEVEL,
                      Z_DEFAULT_STRATEGY) != Z_OK))
        return false;
    /* The pax writer initializes iconv, which is slow, so it is used only for sizes that ustar
     * cannot represent. */
    int format = packer->capacity > USTAR_MAX_BYTES
                     ? archive_write_set_format_pax_restricted(packer->tar)
                     : archive_write_set_format_ustar(packer->tar);
    if (format != ARCHIVE_OK || archive_write_set_bytes_per_block(packer->tar, 0) != ARCHIVE_OK ||
        archive_write_open(packer->tar, packer, nullptr, write_tar_block, nullptr) != ARCHIVE_OK)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!add_member(packer, &members[i]))
            return false;
    return archive_write_close(packer->tar) == ARCHIVE_OK &&
           (!packer->compressed || run_zlib(packer, deflate, Z_FINISH) == Z_STREAM_END);
}

[[nodiscard]] static bool make_payload(struct packer *packer, const struct neff_member *members,
                                       size_t count, struct nx_error *error)
{
    bool succeeded = write_payload(packer, members, count);
    if (!succeeded) {
        const char *cause = packer->tar ? archive_error_string(packer->tar) : nullptr;
        nx_fail(error, "cannot pack the NEFF: %s", cause ? cause : "out of memory");
    }
    archive_write_free(packer->tar);
    archive_entry_free(packer->entry);
    deflateEnd(&packer->gzip);
    return succeeded;
}

static void complete_header(struct neff_header *header, struct nx_bytes payload)
{
    struct neff_digest digest = neff_compute_md5(payload);
    header->pkg_version = PACKAGE_MD5;
    header->header_size = NEFF_HEADER_BYTES;
    header->data_size = payload.size;
    memcpy(header->hash, digest.bytes, digest.size);
    /* Marked as version 4, like AWS's (RFC 4122, section 4.4). */
    memcpy(header->uuid, digest.bytes, sizeof header->uuid);
    header->uuid[6] = (header->uuid[6] & 0x0f) | 0x40;
    header->uuid[8] = (header->uuid[8] & 0x3f) | 0x80;
}

bool neff_pack(struct nx_arena *arena, struct neff_header header, const struct neff_member *members,
               size_t count, bool compressed, struct nx_bytes *out, struct nx_error *error)
{
    size_t tar_bound = MAX_ENTRY_OVERHEAD;
    for (size_t i = 0; i < count; i++)
        tar_bound += members[i].size + MAX_ENTRY_OVERHEAD;
    /* Incompressible data grows by up to an eighth in zlib-ng, but only in the spans that are
     * deflated. */
    size_t capacity = nx_round_up(tar_bound + tar_bound / 128 + SPAN_BYTES / 8, PAYLOAD_ALIGNMENT);
    if (NEFF_HEADER_BYTES + capacity > NEFF_MAX_FILE_BYTES) {
        nx_fail(error, "the NEFF would take %s, but the limit is %s", nx_format_size(capacity).text,
                nx_format_size(NEFF_MAX_FILE_BYTES).text);
        return nx_set_hint(error, "pass the weights as parameters instead of constants");
    }
    uint8_t *file = nx_try_alloc(arena, NEFF_HEADER_BYTES + capacity);
    if (!file)
        return nx_fail(error, "packing the NEFF needs %s of memory, which is not available",
                       nx_format_size(capacity).text);

    struct packer packer = {
        .compressed = compressed, .payload = file + NEFF_HEADER_BYTES, .capacity = capacity};
    if (!make_payload(&packer, members, count, error))
        return false;
    struct nx_bytes payload = {packer.payload, nx_round_up(packer.size, PAYLOAD_ALIGNMENT)};
    complete_header(&header, payload);
    neff_header_encode(&header, file);
    *out = (struct nx_bytes){file, NEFF_HEADER_BYTES + payload.size};
    return true;
}
