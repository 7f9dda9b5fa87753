/* A minimal plugin. Each macro that the build defines introduces one defect. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef OWN_ABI
#define nxcc_plugin_abi abi_of_the_header
#endif
#include <nxcc/plugin.h>
#ifdef OWN_ABI
#undef nxcc_plugin_abi
NXCC_EXPORT const unsigned nxcc_plugin_abi = OWN_ABI;
#endif

#ifdef WHILE_LOADING
[[gnu::constructor]] static void run_at_load(void)
{
    WHILE_LOADING;
}
#endif

const char *get_command_name(void)
{
#if defined(NAME)
    return NAME;
#elif defined(CONTROL_NAME)
    return "a\033[2J\n";
#elif defined(NAME_OF_FILE) /* so that copies of one file are different commands */
    static char name[64];
    Dl_info self;
    dladdr(name, &self);
    const char *file = strrchr(self.dli_fname, '/') + 1;
    snprintf(name, sizeof name, "%.*s", (int)strcspn(file, "."), file);
    return name;
#else
    return "noop";
#endif
}

int run_command(struct nxcc_host *, int argc, char **argv)
{
#ifdef UNRESOLVED
    extern void defined_nowhere(void);
    defined_nowhere();
#endif
    for (int i = 1; i < argc; i++)
        printf("<%s>", argv[i]);
    return 0;
}
