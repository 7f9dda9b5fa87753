/* Describes the runtime's configuration, without linking its kernels. */
#include "runtime/machine.h"

#include "fast/onednn.h"
#include "vector/vector.h"

void rt_describe_machine(struct rt_machine *machine)
{
    *machine = (struct rt_machine){.vectors = rt_get_vector_kernels()->name,
                                   .threads = rt_count_available_threads()};
    (void)rt_onednn_get_version(machine->onednn, sizeof machine->onednn, &machine->onednn_error);
}
