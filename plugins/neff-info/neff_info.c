/* `nxcc neff-info`: prints the contents of a NEFF from neuronx-cc or nxcc. */
#include "open.h"
#include "report.h"
#include "support/command.h"
#include "support/print.h"

#include <inttypes.h>

static const struct nxcc_flag flags[] = {
    {.name = "json", .type = NXCC_FLAG_BOOL, .help = "Print one JSON object instead of text."},
    {.name = "extract",
     .type = NXCC_FLAG_PATH,
     .value_name = "DIR",
     .help = "Also write the members into DIR, and never outside it."},
};

static const struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Show what a NEFF holds",
    .hidden = 1,
    .flags = NXCC_FLAGS(flags),
    .usage = "FILE [flags]",
    .description = "Shows the header, target, features, inputs, outputs and members of a NEFF from "
                   "nxcc or neuronx-cc, and checks its hash. FILE may be a wrapped_neff.hlo. For a "
                   "damaged file it shows what it "
                   "can, and exits with 70.",
};

static void print_warning(struct command *command, const char *message)
{
    command->host->warning(command->host, nullptr, message, nullptr);
}

static void warn_about_anomalies(struct command *command, const struct neff *neff,
                                 const struct neff_contents *contents)
{
    struct nx_arena *arena = command->arena;
    if (neff->header.version_major > NEFF_VERSION_MAJOR)
        print_warning(command,
                      nx_format(arena,
                                "%s has NEFF version %" PRIu64
                                ", but this nxcc knows up to %d, so the dump may be incomplete",
                                neff->path, neff->header.version_major, NEFF_VERSION_MAJOR));
    if (contents->missing.count)
        print_warning(command,
                      nx_format(arena, "%s lacks the member %.200s%s, so the dump is incomplete",
                                neff->path, nx_make_printable(arena, contents->missing.items[0]),
                                contents->missing.count > 1 ? " and others" : ""));
    if (neff->special_count)
        print_warning(command,
                      nx_format(arena, "%s contains links or devices (%zu), which are skipped",
                                neff->path, neff->special_count));
}

[[nodiscard]] static bool print_report(struct command *command, const struct neff *neff,
                                       const struct neff_contents *contents, struct nx_error *error)
{
    if (command_get_value(command, "json")->integer)
        return print_json_report(build_json_report(command->arena, neff, contents), error);
    print_text_report(command->arena, neff, contents);
    return flush_standard_output(error);
}

/* Fails if a member would overwrite a file that this run uses. Members with the same name count as
 * one output. */
[[nodiscard]] static bool check_path_conflicts(struct command *command, const struct neff *neff,
                                               const char *directory, struct nx_error *error)
{
    command->host->declare_output(command->host, directory);
    for (size_t i = 0; *directory && i < neff->members.count; i++) {
        const char *path =
            nx_format(command->arena, "%s/%s", directory, neff->members.items[i].name);
        if (command->host->use_of_file(command->host, path))
            return command_register_output(command, path, error);
    }
    return true;
}

[[nodiscard]] static bool inspect_neff(struct command *command, struct nx_error *error)
{
    if (command->arguments->positional_count != 1)
        return command_fail_usage(command, error, "expected one NEFF, but was given %zu files",
                                  command->arguments->positional_count);
    struct nxcc_host *host = command->host;
    const char *path = command->arguments->positionals[0];
    host->declare_input(host, path);
    host->activity(host, NXCC_ACTIVITY_JOB, "Read", nullptr);

    struct neff neff;
    struct neff_contents contents;
    if (!open_neff_or_wrapper(command->arena, path, &neff, error))
        return false;
    bool readable = neff_read_contents(command->arena, &neff, &contents, error);
    host->activity(host, NXCC_ACTIVITY_JOB, nullptr, nullptr);
    /* A hash mismatch explains any other error, so its message takes precedence. */
    if (!print_report(command, &neff, &contents, error) || !neff_check_hash(&neff, error) ||
        !readable)
        return false;
    warn_about_anomalies(command, &neff, &contents);

    const char *directory = command_get_value(command, "extract")->text;
    if (!directory)
        return true;
    host->activity(host, NXCC_ACTIVITY_JOB, "Extract", nullptr);
    return check_path_conflicts(command, &neff, directory, error) &&
           neff_extract(command->arena, &neff, directory, error);
}

const char *get_command_name(void)
{
    return "neff-info";
}

const struct nxcc_command_info *get_command_info(void)
{
    return &info;
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, inspect_neff);
}
