/* The instruction set, thread count and oneDNN version that the runtime uses on this machine. */
#pragma once

#include "base/error.h"

struct rt_machine {
    const char *vectors;          /* the kernels' instruction set: "avx512", "avx2" or "portable" */
    unsigned threads;             /* the default thread count */
    char onednn[32];              /* its version, or empty */
    struct nx_error onednn_error; /* set if `onednn` is empty */
};

/* Loads oneDNN, which takes some milliseconds. */
void rt_describe_machine(struct rt_machine *machine);
