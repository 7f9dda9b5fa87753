/* Defines the header and the members of a host NEFF. */
#include "index.h"
#include "layout.h"

#include <inttypes.h>
#include <string.h>

static const struct neff_header host_header = {
    .version_major = NEFF_VERSION_MAJOR,
    .feature_bits = NEFF_HOST_FEATURE,
    .num_tpb = 1,
    .num_tpb_requested = 1,
    .logical_core_size = 1,
    .name = HOST_NAME,
};

static const char kelf[] = "{\"target\":\"" NEFF_HOST_TARGET
                           "\",\"version\":\"0.5\",\"graphs\":[{\"name\":\"" HOST_SUBGRAPH
                           "\",\"definition\":\"" MEMBER_DEFINITION "\"}]}\n";

static struct neff_member make_text_member(const char *name, const char *text)
{
    return (struct neff_member){name, strlen(text), (const uint8_t *)text};
}

bool neff_host_to_bytes(struct nx_arena *arena, const struct neff_host *host, struct nx_bytes *out,
                        struct nx_error *error)
{
    const char *format =
        nx_format(arena,
                  "{\"format_version\":%d,\"optlevel\":%d,\"jobs\":%u,\"arena_bytes\":%" PRIu64
                  ",\"ranks\":%" PRId64 ",\"per_rank\":%s}\n",
                  NEFF_HOST_FORMAT, host->optlevel, host->jobs, host->arena_bytes,
                  host->ranks > 1 ? host->ranks : 1, host->per_rank ? "true" : "false");
    const struct neff_member members[] = {
        make_text_member(MEMBER_HOST, format),
        make_text_member(MEMBER_SETTINGS, host->settings ? host->settings : "{}\n"),
        make_text_member(MEMBER_INFO, neff_format_info(arena, host)),
        make_text_member(MEMBER_GRAPH, neff_format_graph(arena, host)),
        make_text_member(MEMBER_KELF, kelf),
        make_text_member(MEMBER_DEFINITION, neff_format_definition(arena, host)),
        {MEMBER_PROGRAM, host->program.size, host->program.data},
    };
    return neff_pack(arena, host_header, members, NX_COUNT(members), host->compressed, out, error);
}

bool neff_host_to_output(struct nx_arena *arena, const struct neff_host *host,
                         struct nx_output *output, struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    struct nx_bytes file;
    bool written = neff_host_to_bytes(scratch, host, &file, error) &&
                   nx_output_write(output, file.data, file.size, error);
    nx_arena_free(scratch);
    return written;
}
