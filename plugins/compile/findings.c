/* The target check of both back ends, without the findings that the user suppresses. */
#include "findings.h"

#include "import/import.h"
#include "vendor_failure.h"

static bool is_suppressed(const void *request, const char *code)
{
    return compile_options_is_error_suppressed(request, code);
}

/* --memory-limit kills the whole process tree, which leaves nothing to diagnose the model later. */
static void register_kill_advice(struct command *command, const struct compile_options *request,
                                 const struct hlo_module *module)
{
    if (!compile_options_is_set(request, &request->flags.memory_limit))
        return;
    struct nxcc_failure failure = {.size = sizeof failure,
                                   .advice = describe_largest_tensors(module, &request->target),
                                   .options = NXCC_FAILURE_IF_KILLED};
    command->host->explain_failure(command->host, &failure);
}

size_t report_findings(struct command *command, const struct compile_options *request,
                       const struct hlo_module *module)
{
    register_kill_advice(command, request, module);
    struct import_suppression suppression = {is_suppressed, request};
    return import_check_target(module, &request->target, &suppression, &command->activity);
}
