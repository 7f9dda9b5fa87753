/* A .npz file is a zip archive of .npy files. The first pass reads only their headers. The second
 * inflates the requested arrays, up to the size that each header declares. */
#include "base/number.h"
#include "base/text.h"
#include "format.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <string.h>

constexpr int MAX_HEADER_BYTES = 4096;
constexpr int NEWLINE_SEARCH_OFFSET = 12;
constexpr int READ_BLOCK_BYTES = 64 << 10;

struct iterator {
    struct tensor_archive *archive;
    struct archive *zip;
    size_t member; /* index of the current member */
    size_t next;   /* while loading: index of the next array */
};

typedef bool member_visitor(struct iterator *iterator, const char *name, struct nx_error *error);

static bool has_zip_magic(struct nx_bytes start)
{
    return start.size >= 4 &&
           (memcmp(start.data, "PK\3\4", 4) == 0 || memcmp(start.data, "PK\5\6", 4) == 0);
}

static bool report_zip_error(const struct iterator *iterator, struct nx_error *error)
{
    const char *reason = archive_error_string(iterator->zip);
    nx_fail(error, "a corrupt or truncated zip archive: %.200s",
            nx_make_printable(iterator->archive->arena, reason ? reason : "it cannot be read"));
    return nx_set_hint(error, "copy the file again, or write it again with numpy.savez()");
}

static void close_zip(void *zip)
{
    archive_read_free(zip);
}

/* libarchive returns names in the locale's encoding, but keys are UTF-8 in every locale. */
static int read_next_member(struct archive *zip, locale_t utf8, const char **name)
{
    locale_t previous_locale = uselocale(utf8);
    struct archive_entry *entry;
    int status = archive_read_next_header(zip, &entry);
    *name = status == ARCHIVE_OK ? archive_entry_pathname(entry) : nullptr;
    uselocale(previous_locale);
    return status;
}

static void free_locale(void *locale)
{
    if (locale)
        freelocale(locale);
}

[[nodiscard]] static bool visit_members(struct tensor_archive *archive, member_visitor *visit,
                                        struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(archive->arena);
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    nx_arena_own(scratch, free_locale, utf8);
    struct iterator iterator = {.archive = archive, .zip = archive_read_new()};
    if (!iterator.zip)
        return nx_fail(error, "there is not enough memory to read it");
    nx_arena_own(scratch, close_zip, iterator.zip);
    archive_read_support_format_zip_seekable(iterator.zip);
    int status =
        archive->path
            ? archive_read_open_filename(iterator.zip, archive->path, READ_BLOCK_BYTES)
            : archive_read_open_memory(iterator.zip, archive->bytes.data, archive->bytes.size);
    bool succeeded = status == ARCHIVE_OK || report_zip_error(&iterator, error);
    for (; succeeded; iterator.member++) {
        const char *name;
        if (read_next_member(iterator.zip, utf8, &name) == ARCHIVE_EOF)
            break;
        succeeded = name ? visit(&iterator, name, error) : report_zip_error(&iterator, error);
    }
    nx_arena_free(scratch);
    return succeeded;
}

/* Reads until the buffer is full or the member ends. */
[[nodiscard]] static bool read_member(struct iterator *iterator, uint8_t *buffer, size_t capacity,
                                      size_t *size, struct nx_error *error)
{
    for (*size = 0; *size < capacity;) {
        la_ssize_t byte_count = archive_read_data(iterator->zip, buffer + *size, capacity - *size);
        if (byte_count < 0)
            return report_zip_error(iterator, error);
        if (byte_count == 0)
            break;
        *size += (size_t)byte_count;
    }
    return true;
}

static bool ends_with(const char *name, const char *suffix)
{
    return strlen(name) >= strlen(suffix) &&
           strcmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

[[nodiscard]] static bool list_member(struct iterator *iterator, const char *name,
                                      struct nx_error *error)
{
    struct nx_arena *arena = iterator->archive->arena;
    if (ends_with(name, ".pkl") || ends_with(name, ".pickle"))
        return tensor_reject_pickle(nx_make_printable(arena, name), error);
    /* macOS adds a metadata member with the same name for each file that it zips. */
    if (!ends_with(name, ".npy") || nx_starts_with(name, "__MACOSX/"))
        return true;
    uint8_t start[MAX_HEADER_BYTES];
    size_t size;
    if (!read_member(iterator, start, sizeof start, &size, error))
        return false;
    size_t skipped = NX_MIN(size, NEWLINE_SEARCH_OFFSET);
    const uint8_t *newline = memchr(start + skipped, '\n', size - skipped);
    size = newline ? (size_t)(newline + 1 - start) : size;
    if (memmem(start, size, "'|O", strlen("'|O")))
        return tensor_reject_pickle(nx_make_printable(arena, name), error);
    struct tensor_archive_array array = {.key =
                                             nx_strndup(arena, name, strlen(name) - strlen(".npy")),
                                         .member = iterator->member,
                                         .header = {nx_copy_array(arena, start, size, 1), size}};
    return tensor_add_array(iterator->archive, array, error);
}

[[nodiscard]] static bool list_arrays(struct tensor_archive *archive, struct nx_error *error)
{
    return visit_members(archive, list_member, error);
}

[[nodiscard]] static bool describe_array(struct tensor_archive *archive,
                                         struct tensor_archive_array *array, enum nx_type expected,
                                         struct nx_error *error)
{
    return nx_npy_parse_shape(archive->arena, array->header, expected, &array->tensor,
                              &array->member_size, error);
}

[[nodiscard]] static bool inflate_array(struct iterator *iterator,
                                        struct tensor_archive_array *array, struct nx_error *error)
{
    struct nx_arena *arena = iterator->archive->arena;
    /* Reading one extra byte reaches the end of the member, where libarchive verifies its
     * checksum. */
    uint8_t *buffer = nx_try_alloc(arena, array->member_size + 1);
    if (!buffer)
        return nx_fail(error, "it needs %s of memory, which is not available",
                       nx_format_size(array->member_size).text);
    size_t size;
    if (!read_member(iterator, buffer, array->member_size + 1, &size, error))
        return false;
    if (size > array->member_size)
        return nx_fail(error, "it is longer than the %zu bytes that its header declares",
                       array->member_size);
    return nx_npy_parse(arena, (struct nx_bytes){buffer, size}, nullptr, array->tensor.type,
                        &array->tensor, error);
}

[[nodiscard]] static bool load_member(struct iterator *iterator, const char *,
                                      struct nx_error *error)
{
    struct tensor_archive *archive = iterator->archive;
    if (iterator->next == archive->arrays.count ||
        archive->arrays.items[iterator->next].member != iterator->member)
        return true;
    struct tensor_archive_array *array = &archive->arrays.items[iterator->next++];
    return !array->is_requested || inflate_array(iterator, array, error) ||
           tensor_add_key_context(archive, array, error);
}

[[nodiscard]] static bool load_arrays(struct tensor_archive *archive, struct nx_error *error)
{
    return visit_members(archive, load_member, error);
}

const struct tensor_archive_format npz_format = {".npz", has_zip_magic, list_arrays, describe_array,
                                                 load_arrays};
