/* Distinguishes logs and reports from files that a mistyped command line could overwrite. */
#include "common/file_type.h"

#include "base/list.h"
#include "base/text.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_PREFIX_BYTES = 256 << 10;

static const char record_pattern[] = "2[0-9][0-9][0-9]-[01]?-[0-3]?T[0-2]?:[0-5]?:[0-6]?Z *";
static const char report_pattern[] = "{*\"nxcc_version\":*\"argv\":*";
/* Patterns for lines of HLO or MLIR that are unlikely to occur in a job's log. */
static const char *const model_patterns[] = {
    "HloModule *", "ENTRY *",     "ROOT * = *",   "* = *parameter([0-9]*)*",
    "module *{*",  "func.func *", "#loc* = loc*", "\"builtin.module\"*",
};

static bool is_binary(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)text[i] < ' ' && (!text[i] || !strchr("\a\b\t\n\v\f\r\033", text[i])))
            return true;
    return false;
}

static bool is_model_line(const char *line)
{
    line += strspn(line, " \t");
    for (size_t i = 0; i < NX_COUNT(model_patterns); i++)
        if (fnmatch(model_patterns[i], line, 0) == 0)
            return true;
    return false;
}

/* A job's log may contain anything, even a model dump, so the first line that matches decides. */
static enum file_type classify_prefix(char *text, size_t size)
{
    const char *end = text + size;
    if (nx_starts_with(text, "\xef\xbb\xbf"))
        text += 3;
    if (fnmatch(report_pattern, text, 0) == 0)
        return FILE_TYPE_REPORT;
    const char *first = text + strspn(text, " \t\r\n");
    bool is_json_lines = strstr(text, "}\n{");
    if (*first == '{' && !is_json_lines)
        return FILE_TYPE_DATA;
    for (char *line = text, *next; line < end; line = next + 1) {
        next = memchr(line, '\n', (size_t)(end - line));
        next = next ? next : line + (end - line);
        if (is_binary(line, (size_t)(next - line)))
            return FILE_TYPE_DATA;
        *next = '\0';
        if (fnmatch(record_pattern, line, 0) == 0)
            return FILE_TYPE_TEXT;
        if (is_model_line(line))
            return FILE_TYPE_DATA;
    }
    return FILE_TYPE_TEXT;
}

enum file_type detect_file_type(struct nx_arena *arena, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return FILE_TYPE_NONE;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FILE_TYPE_TEXT;
    /* Fast path for the check in every compile: a log starts with a timestamped record. */
    char record[32] = "";
    bool is_log =
        pread(fd, record, sizeof record - 1, 0) > 0 && !fnmatch(record_pattern, record, 0);
    size_t prefix_size =
        status.st_size < MAX_PREFIX_BYTES ? (size_t)status.st_size : MAX_PREFIX_BYTES;
    char *prefix = is_log ? nullptr : nx_try_alloc(arena, prefix_size + 1);
    ssize_t size = prefix ? pread(fd, prefix, prefix_size, 0) : 0;
    close(fd);
    return size > 0 ? classify_prefix(prefix, (size_t)size) : FILE_TYPE_TEXT;
}
