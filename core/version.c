/* When invoked as neuronx-cc, --version prints to stderr in AWS's format: frameworks parse it, and
 * use it in their cache paths. */
#include "version.h"

#include "common/vendor.h"
#include "config.h"
#include "passthrough.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

/* It passes callers' checks for a 2.x release, but no release has minor version 999, so host NEFFs
 * never enter the cache of a real release. The suffix is "nxcc" in hex. */
#define HOST_VERSION "2.999." NXCC_VERSION "+6e786363"

int version_show(const struct invocation *invocation)
{
    if (strcmp(invocation->program, VENDOR_NAME) != 0) {
        printf("nxcc " NXCC_VERSION "\nplugin ABI %d\nlibuv %s\n", NXCC_PLUGIN_ABI,
               uv_version_string());
        return NXCC_EXIT_OK;
    }
    const char *backend = getenv("NXCC_BACKEND");
    if (backend && strcmp(backend, "host") == 0) {
        log_print_raw("NeuronX Compiler version " HOST_VERSION "\n\nPython version none\n"
                      "HWM version " HOST_VERSION "\nNumPy version none\n");
        return NXCC_EXIT_OK;
    }
    const char *vendor = vendor_find(invocation->arena, nullptr);
    if (vendor) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        return passthrough_run(invocation, (const char *const[]){vendor, "--version", nullptr});
    }
    const char *vendor_variable = getenv("NXCC_VENDOR_CC");
    log_error(nullptr,
              nx_format(invocation->arena,
                        "this " VENDOR_NAME
                        " is nxcc, and it has found no AWS compiler to drive%s%s",
                        vendor_variable && *vendor_variable ? " at NXCC_VENDOR_CC=" : "",
                        vendor_variable ? vendor_variable : ""),
              "set NXCC_VENDOR_CC to AWS's " VENDOR_NAME " or put that on PATH; or set "
              "NXCC_BACKEND=host to compile for this machine's CPU");
    return NXCC_EXIT_FAILURE;
}
