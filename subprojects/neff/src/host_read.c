/* Reads only the members of a host NEFF that `run` needs. The index members are for other tools. */
#include "json.h"
#include "layout.h"
#include "neff/contents.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

static bool is_runtime_member(const char *name)
{
    return strcmp(name, MEMBER_HOST) == 0 || strcmp(name, MEMBER_PROGRAM) == 0;
}

static bool reject_hardware_neff(struct nx_arena *arena, struct neff *neff, struct nx_error *error)
{
    struct neff_contents contents;
    if (!neff_read_contents(arena, neff, &contents, error))
        return false;
    const char *target = contents.target ? contents.target : "unknown";
    const char *hardware = neff_get_target_hardware(target);
    if (strcmp(target, NEFF_HOST_TARGET) == 0) {
        nx_fail(error, "its target is host, but feature bit 62 at byte 544 is clear");
        return neff_report_corruption(neff, error);
    }
    nx_fail(error,
            "%s holds machine code for Neuron hardware (target %.100s%s%s), and only a host NEFF "
            "can run on the CPU",
            neff->path, nx_make_printable(arena, target), hardware ? ": " : "",
            hardware ? hardware : "");
    return nx_set_hint(error, "compile the model again with --backend host; `nxcc neff-info` shows "
                              "what this file holds");
}

static bool reject_newer_version(const struct neff *neff, const char *format_name, uint64_t found,
                                 int max_version, struct nx_error *error)
{
    nx_fail(error, "%s has %s version %" PRIu64 ", but this nxcc runs up to version %d", neff->path,
            format_name, found, max_version);
    return nx_set_hint(error, "upgrade nxcc, or compile the model again with this one");
}

[[nodiscard]] static bool read_field(const json_t *host, const char *key, uint64_t minimum,
                                     uint64_t maximum, uint64_t *out, struct nx_error *error)
{
    if (neff_get_json_uint(json_object_get(host, key), maximum, out) && *out >= minimum)
        return true;
    return nx_fail(error,
                   MEMBER_HOST ": expected \"%s\" to be an integer from %" PRIu64 " to %" PRIu64,
                   key, minimum, maximum);
}

[[nodiscard]] static bool require_member(const struct neff *neff, const char *name,
                                         struct nx_error *error)
{
    return neff_find_member(neff, name) || nx_fail(error, "expected a member named %s", name);
}

/* The formats differ only in the program. */
[[nodiscard]] static bool read_program(const struct neff *neff, const json_t *host, uint64_t format,
                                       struct neff_host *out, struct nx_error *error)
{
    uint64_t optlevel, jobs, arena_bytes;
    if (!read_field(host, "optlevel", 0, 3, &optlevel, error) ||
        !read_field(host, "jobs", 0, UINT_MAX, &jobs, error) ||
        !read_field(host, "arena_bytes", 0, INT64_MAX, &arena_bytes, error) ||
        !require_member(neff, MEMBER_PROGRAM, error))
        return false;
    const struct neff_member *program = neff_find_member(neff, MEMBER_PROGRAM);
    *out = (struct neff_host){.program = {program->data, program->size},
                              .optlevel = (int)optlevel,
                              .jobs = (unsigned)jobs,
                              .arena_bytes = arena_bytes,
                              .format = format};
    return true;
}

bool neff_read_host(struct nx_arena *arena, struct neff *neff, struct neff_host *out,
                    struct nx_error *error)
{
    if (neff->header.version_major > NEFF_VERSION_MAJOR)
        return reject_newer_version(neff, "NEFF", neff->header.version_major, NEFF_VERSION_MAJOR,
                                    error);
    if (!neff_check_hash(neff, error))
        return false;
    if (!(neff->header.feature_bits & NEFF_HOST_FEATURE))
        return reject_hardware_neff(arena, neff, error);
    if (!neff_unpack(arena, neff, is_runtime_member, error))
        return false;

    json_t *host;
    uint64_t format;
    if (!require_member(neff, MEMBER_HOST, error) ||
        !neff_parse_json_member(arena, neff, MEMBER_HOST, &host, error) ||
        !read_field(host, "format_version", 1, INT64_MAX, &format, error))
        return neff_report_corruption(neff, error);
    if (format > NEFF_HOST_FORMAT)
        return reject_newer_version(neff, "host format", format, NEFF_HOST_FORMAT, error);
    return read_program(neff, host, format, out, error) || neff_report_corruption(neff, error);
}
