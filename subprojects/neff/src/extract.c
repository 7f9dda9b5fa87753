/* Extracts the members. Every path is validated before the first write, and only regular files and
 * directories are created, so no member can enable path traversal for a later one. */
#include "layout.h"
#include "payload.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int COPY_BUFFER_BYTES = 256 << 10;

/* Returns why the last component of `path`, which starts at `component`, is invalid, or NULL if it
 * is valid. */
static const char *check_path_component(const char *path, const char *component, bool is_file)
{
    struct stat status;
    if (strcmp(component, "..") == 0)
        return "its name has a .. component, which could lead outside the directory";
    if (is_file && (!component[0] || strcmp(component, ".") == 0))
        return "its name does not end in a file name";
    if (lstat(path, &status) != 0)
        return nullptr;
    if (S_ISLNK(status.st_mode))
        return "its path contains a symbolic link, which could lead outside the directory";
    if (is_file ? !S_ISREG(status.st_mode) : !S_ISDIR(status.st_mode))
        return "its path conflicts with an existing file of another type";
    return nullptr;
}

[[nodiscard]] static bool check_name(struct nx_arena *scratch, const char *directory,
                                     const char *name, struct nx_error *error)
{
    char *path = nx_format(scratch, "%s/%s", directory, name);
    char *component = path + strlen(directory) + 1;
    const char *reason =
        name[0] == '/' ? "its name is absolute, so outside the directory" : nullptr;
    for (char *slash; !reason && (slash = strchr(component, '/')); component = slash + 1) {
        *slash = '\0';
        reason = check_path_component(path, component, false);
        *slash = '/';
    }
    if (!reason)
        reason = check_path_component(path, component, true);
    if (!reason)
        return true;
    nx_fail(error, "refusing to extract '%.300s' into %s: %s", nx_make_printable(scratch, name),
            nx_make_printable(scratch, directory), reason);
    return nx_set_hint(error,
                       "nothing was written; use an empty directory, and check where the file "
                       "came from");
}

[[nodiscard]] static bool write_member(struct nx_arena *scratch, struct payload *payload,
                                       const struct neff_member *member, const char *directory,
                                       struct nx_error *error)
{
    const char *path = nx_format(scratch, "%s/%s", directory, member->name);
    const char *parent = nx_strndup(scratch, path, (size_t)(strrchr(path, '/') - path));
    if (!nx_make_directories(parent, error))
        return false;
    struct nx_output *output = nx_output_open(scratch, path, error);
    if (!output)
        return false;
    uint8_t *buffer = NX_NEW(scratch, uint8_t, NX_MIN(member->size, COPY_BUFFER_BYTES));
    for (uint64_t offset = 0; offset < member->size; offset += COPY_BUFFER_BYTES) {
        size_t size = NX_MIN(member->size - offset, COPY_BUFFER_BYTES);
        if (!payload_read(payload, buffer, size, error) ||
            !nx_output_write(output, buffer, size, error))
            return false;
    }
    return nx_output_commit(output, error);
}

/* The archive chooses the names, so an existing file is replaced only by identical contents. */
[[nodiscard]] static bool check_existing_file(struct nx_arena *scratch, struct payload *payload,
                                              const struct neff_member *member,
                                              const char *directory, struct nx_error *error)
{
    const char *path = nx_format(scratch, "%s/%s", directory, member->name);
    struct nx_bytes existing;
    if (access(path, F_OK) != 0)
        return true;
    if (!nx_file_read(scratch, path, UINT64_MAX, &existing, error))
        return false;
    bool identical = existing.size == member->size;
    uint8_t *buffer = NX_NEW(scratch, uint8_t, NX_MIN(member->size, COPY_BUFFER_BYTES));
    for (uint64_t offset = 0; identical && offset < member->size; offset += COPY_BUFFER_BYTES) {
        size_t size = NX_MIN(member->size - offset, COPY_BUFFER_BYTES);
        if (!payload_read(payload, buffer, size, error))
            return false;
        identical = memcmp(buffer, existing.data + offset, size) == 0;
    }
    if (identical)
        return true;
    nx_fail(error, "refusing to replace %.300s, which differs from the member of that name",
            nx_make_printable(scratch, path));
    return nx_set_hint(error, "nothing was written; extract into a new or empty directory");
}

/* `payload` is at the start of the data of `member`. */
typedef bool member_visitor(struct nx_arena *scratch, struct payload *payload,
                            const struct neff_member *member, const char *directory,
                            struct nx_error *error);

/* Skips a member that a later one with the same name overrides. */
[[nodiscard]] static bool visit_members(struct nx_arena *arena, const struct neff *neff,
                                        const char *directory, member_visitor *visit,
                                        struct nx_error *error)
{
    struct payload *payload = payload_open(arena, neff, error);
    if (!payload)
        return false;
    for (size_t i = 0; i < neff->members.count; i++) {
        struct payload_entry entry;
        do {
            if (!payload_read_entry(payload, &entry, error))
                return neff_report_corruption(neff, error);
        } while (entry.kind == PAYLOAD_DIRECTORY || entry.kind == PAYLOAD_SPECIAL);
        /* Use the name that was validated, even if the file has changed since. */
        const struct neff_member *member = &neff->members.items[i];
        if (neff_find_member(neff, member->name) != member)
            continue;
        struct nx_arena *scratch = nx_arena_new(arena);
        bool succeeded = visit(scratch, payload, member, directory, error);
        nx_arena_free(scratch);
        if (!succeeded)
            return false;
    }
    return true;
}

bool neff_extract(struct nx_arena *arena, const struct neff *neff, const char *directory,
                  struct nx_error *error)
{
    /* An empty `directory` joined to a member name would give an absolute path. */
    if (!directory[0])
        return nx_fail(error, "expected a directory to extract into, found an empty name");
    for (size_t i = 0; i < neff->members.count; i++)
        if (!check_name(arena, directory, neff->members.items[i].name, error))
            return nx_add_error_context(error, "%s", neff->path);

    if (access(directory, F_OK) == 0 &&
        !visit_members(arena, neff, directory, check_existing_file, error))
        return false;
    return nx_make_directories(directory, error) &&
           visit_members(arena, neff, directory, write_member, error);
}
