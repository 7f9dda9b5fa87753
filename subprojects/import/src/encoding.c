/* Converts text to UTF-8 according to its byte order mark (BOM). Text without one is assumed to be
 * UTF-8. */
#include "encoding.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

static bool has_prefix(struct nx_bytes bytes, const char *prefix, size_t size)
{
    return bytes.size >= size && memcmp(bytes.data, prefix, size) == 0;
}

const char *detect_bom_encoding(struct nx_bytes bytes)
{
    if (has_prefix(bytes, "\xff\xfe\0\0", 4) || has_prefix(bytes, "\0\0\xfe\xff", 4))
        return "UTF-32";
    return has_prefix(bytes, "\xff\xfe", 2) || has_prefix(bytes, "\xfe\xff", 2) ? "UTF-16"
                                                                                : nullptr;
}

struct nx_bytes strip_utf8_bom(struct nx_bytes utf8)
{
    while (has_prefix(utf8, "\xef\xbb\xbf", 3))
        utf8 = (struct nx_bytes){utf8.data + 3, utf8.size - 3};
    return utf8;
}

[[nodiscard]] static bool convert_to_utf8(struct nx_arena *arena, struct nx_bytes *bytes,
                                          const char *encoding, const char *name,
                                          struct nx_error *error)
{
    size_t unread_bytes = bytes->size, capacity = bytes->size / 2 * 3, free_bytes = capacity;
    char *in = (char *)bytes->data, *text = NX_NEW(arena, char, capacity), *out = text;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        nx_fail_errno(error, errno, "cannot convert %s from %s", name, encoding);
        return nx_set_hint(error, "save it as UTF-8");
    }
    size_t result = iconv(converter, &in, &unread_bytes, &out, &free_bytes);
    iconv_close(converter);
    if (result == (size_t)-1) {
        nx_fail(error, "%s: byte %zu: expected %s text, found an invalid byte sequence", name,
                bytes->size - unread_bytes, encoding);
        return nx_set_hint(error,
                           "write the file again without passing it through a Windows shell");
    }
    *bytes = (struct nx_bytes){(const uint8_t *)text, capacity - free_bytes};
    return true;
}

bool decode_bom_text(struct nx_arena *arena, struct nx_bytes *bytes, const char *name,
                     struct nx_error *error)
{
    const char *encoding = detect_bom_encoding(*bytes);
    if (encoding && !convert_to_utf8(arena, bytes, encoding, name, error))
        return false;
    *bytes = strip_utf8_bom(*bytes);
    return true;
}
