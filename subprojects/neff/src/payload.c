/* zlib inflates the payload in chunks, and libarchive reads the tar stream. libarchive's gzip
 * filter is unsuitable: it neither bounds its output nor reports where the gzip member ends. */
#include "payload.h"

#include "base/text.h"
#include "layout.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

constexpr int CHUNK_BYTES = 64 << 10;
constexpr int MAX_TRAILING_BYTES = 16 << 20; /* tar pads its end, usually by less than 10 KiB */

struct payload {
    const struct neff *neff;
    struct archive *tar;
    struct archive_entry *entry;
    size_t entry_count;
    uint64_t tar_size;      /* produced so far */
    uint64_t declared_size; /* of the entries so far */
    bool ended;
    z_stream gzip;
    bool source_failed; /* libarchive may replace a callback's error, so it is saved here */
    struct nx_error source_error;
    uint8_t chunk[CHUNK_BYTES];
};

static bool reject_inflated_size(uint64_t stored, struct nx_error *error)
{
    nx_fail(error, "the payload inflates beyond %s, the limit for %s of stored data",
            nx_format_size(neff_get_inflation_limit(stored)).text, nx_format_size(stored).text);
    return nx_set_hint(error,
                       "no compiler produces this compression ratio; check the source of the file");
}

static size_t count_consumed_bytes(const struct payload *payload)
{
    return (size_t)(payload->gzip.next_in - payload->neff->payload.data);
}

/* Fills `payload->chunk`. `*size` is 0 only at the end of the stream. */
[[nodiscard]] static bool inflate_chunk(struct payload *payload, size_t *size,
                                        struct nx_error *error)
{
    z_stream *gzip = &payload->gzip;
    gzip->next_out = payload->chunk;
    gzip->avail_out = CHUNK_BYTES;
    while (gzip->avail_out && !payload->ended) {
        size_t remaining_bytes = payload->neff->payload.size - count_consumed_bytes(payload);
        gzip->avail_in = (uInt)NX_MIN(remaining_bytes, UINT_MAX);
        int status = inflate(gzip, Z_NO_FLUSH);
        payload->ended = status == Z_STREAM_END;
        if (status != Z_OK && !payload->ended)
            return nx_fail(error, "bad gzip data at byte %" PRIu64 ": %s",
                           payload->neff->header.header_size + count_consumed_bytes(payload),
                           status == Z_BUF_ERROR ? "unexpected end of data"
                           : gzip->msg           ? gzip->msg
                                                 : zError(status));
    }
    *size = CHUNK_BYTES - gzip->avail_out;
    payload->tar_size += *size;
    size_t stored = count_consumed_bytes(payload);
    return payload->tar_size <= neff_get_inflation_limit(stored) ||
           reject_inflated_size(stored, error);
}

static la_ssize_t read_inflated_block(struct archive *tar, void *context, const void **bytes)
{
    struct payload *payload = context;
    size_t size = 0;
    *bytes = payload->chunk;
    if (inflate_chunk(payload, &size, &payload->source_error))
        return (la_ssize_t)size;
    payload->source_failed = true;
    archive_set_error(tar, EIO, "cannot inflate");
    return ARCHIVE_FATAL;
}

static bool report_tar_error(struct payload *payload, struct nx_error *error)
{
    if (payload->source_failed) {
        *error = payload->source_error;
        return false;
    }
    /* libarchive's text can quote a name from the file. */
    const char *cause = archive_error_string(payload->tar);
    char escaped_cause[256] = "unexpected end of data";
    if (cause)
        nx_escape_text(escaped_cause, sizeof escaped_cause, cause, strlen(cause));
    return nx_fail(error, "expected a complete tar archive in the payload: %s", escaped_cause);
}

static void free_payload(void *resource)
{
    struct payload *payload = resource;
    archive_read_free(payload->tar);
    inflateEnd(&payload->gzip);
}

struct payload *payload_open(struct nx_arena *arena, const struct neff *neff,
                             struct nx_error *error)
{
    struct payload *payload = NX_NEW(arena, struct payload, 1);
    nx_arena_own(arena, free_payload, payload);
    payload->neff = neff;
    payload->gzip.next_in = neff->payload.data;
    payload->tar = archive_read_new();
    if (!payload->tar || archive_read_support_format_tar(payload->tar) != ARCHIVE_OK ||
        (neff->compressed && inflateInit2(&payload->gzip, GZIP_WINDOW_BITS) != Z_OK)) {
        nx_fail_errno(error, ENOMEM, "cannot read the payload");
        return nullptr;
    }
    int status =
        neff->compressed
            ? archive_read_open(payload->tar, payload, nullptr, read_inflated_block, nullptr)
            : archive_read_open_memory(payload->tar, neff->payload.data, neff->payload.size);
    return status == ARCHIVE_OK || report_tar_error(payload, error) ? payload : nullptr;
}

static enum payload_kind get_entry_kind(struct archive_entry *entry)
{
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return PAYLOAD_DIRECTORY;
    bool regular = archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry);
    return regular ? PAYLOAD_FILE : PAYLOAD_SPECIAL;
}

bool payload_read_entry(struct payload *payload, struct payload_entry *out, struct nx_error *error)
{
    payload->entry_count++;
    int status = archive_read_next_header(payload->tar, &payload->entry);
    if (status == ARCHIVE_EOF) {
        *out = (struct payload_entry){.kind = PAYLOAD_END};
        return true;
    }
    /* The entry is usable after a warning, such as for a name that the locale cannot encode. */
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
        return report_tar_error(payload, error);
    if (payload->entry_count > NEFF_MAX_MEMBERS)
        return nx_fail(error, "the payload has more entries than the limit of %d",
                       NEFF_MAX_MEMBERS);

    /* Checking the declared size rejects an oversized entry before any of it is inflated. */
    uint64_t size = (uint64_t)archive_entry_size(payload->entry);
    if (size > neff_get_inflation_limit(payload->neff->payload.size) - payload->declared_size)
        return reject_inflated_size(payload->neff->payload.size, error);
    payload->declared_size += size;

    const char *name = archive_entry_pathname(payload->entry);
    if (!name)
        return nx_fail(error, "entry %zu of the payload has no name", payload->entry_count);
    while (nx_starts_with(name, "./"))
        name += 2;
    *out = (struct payload_entry){get_entry_kind(payload->entry), name, size};
    return true;
}

bool payload_read(struct payload *payload, void *buffer, size_t size, struct nx_error *error)
{
    for (size_t offset = 0; offset < size;) {
        la_ssize_t count = archive_read_data(payload->tar, (char *)buffer + offset, size - offset);
        if (count <= 0)
            return report_tar_error(payload, error);
        offset += (size_t)count;
    }
    return true;
}

const uint8_t *payload_get_mapped_data(const struct payload *payload)
{
    struct nx_bytes stored = payload->neff->payload;
    if (payload->neff->compressed || archive_entry_sparse_count(payload->entry))
        return nullptr;
    uint64_t start = (uint64_t)archive_filter_bytes(payload->tar, 0);
    uint64_t size = (uint64_t)archive_entry_size(payload->entry);
    return start <= stored.size && size <= stored.size - start ? stored.data + start : nullptr;
}

bool payload_finish(struct payload *payload, uint64_t *gzip_size, uint64_t *tar_size,
                    struct nx_error *error)
{
    if (!payload->neff->compressed) {
        *gzip_size = 0;
        *tar_size = payload->neff->payload.size;
        return true;
    }
    uint64_t archive_end = payload->tar_size;
    while (!payload->ended) {
        size_t size;
        if (!inflate_chunk(payload, &size, error))
            return false;
        if (payload->tar_size - archive_end > MAX_TRAILING_BYTES)
            return nx_fail(
                error,
                "the payload has trailing data after its tar archive, beyond the limit of %s",
                nx_format_size(MAX_TRAILING_BYTES).text);
    }
    *gzip_size = count_consumed_bytes(payload);
    *tar_size = payload->tar_size;
    return true;
}
