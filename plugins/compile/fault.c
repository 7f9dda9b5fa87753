/* Injects the fault that --internal-inject-error selects. */
#include "fault.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Causes a real SIGSEGV, without the undefined behaviour of a null pointer dereference. */
static void write_to_protected_page(void)
{
    volatile char *page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1;
}

void fault_inject(enum fault_kind kind)
{
    if (kind == FAULT_ABORT)
        abort();
    if (kind == FAULT_SEGV)
        write_to_protected_page();
    if (kind == FAULT_KILL)
        raise(SIGKILL);
    if (kind == FAULT_HANG)
        for (;;)
            pause();
}
