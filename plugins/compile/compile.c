/* `compile`: resolves the command line, then prints the result, runs AWS's compiler, or runs the
 * host back end's pipeline. */
#include "compile.h"

#include "emulation.h"
#include "engine/stages.h"

#include <string.h>

const char *get_command_name(void)
{
    return "compile";
}

const struct nxcc_command_info *get_command_info(void)
{
    return &compile_options_command_info;
}

[[nodiscard]] static bool run_compile(struct command *command, struct nx_error *error)
{
    struct compile_options *request = parse_request(command, error);
    if (!request)
        return false;
    if (!request->flags.dry_run)
        command->host->open_default_log(command->host);
    /* A framework would cache a host NEFF as if it were for the hardware. */
    bool is_vendor_alias = strcmp(command->host->program_name, "neuronx-cc") == 0;
    if (!command_resolve_compile_options(
            command, request, (struct compile_options_context){.needs_vendor = is_vendor_alias}))
        return true;
    if (!request->vendor && !engine_check_skipped_passes(request, error))
        return false;
    if (request->flags.dry_run)
        return print_dry_run(request, error);
    return (request->vendor ? run_vendor : run_pipeline)(command, request, error);
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    /* Parse leniently: whether an unknown flag is an error depends on the back end. */
    return command_main(host, argc, argv, NXCC_PARSE_LENIENT, run_compile);
}
