/* Publicly known support status of each opcode on Neuron hardware. */
#pragma once

#include "hlo/ir.h"
#include "target/target.h"

enum target_support {
    TARGET_UNKNOWN,    /* support is undocumented */
    TARGET_SUPPORTED,  /* in AWS's list */
    TARGET_ACCEPTED,   /* not in the list, but there is evidence that it compiles */
    TARGET_RESTRICTED, /* compiles under the conditions in `note` */
    TARGET_UNSUPPORTED,
};

struct target_operator {
    enum target_support support;
    const char *listed_as; /* space-separated names in AWS's list, or nullptr */
    bool supports_c64;     /* since neuronx-cc 2.27 */
    const char *note;      /* the conditions or, if unsupported, the remedy; or nullptr */
    const char *code;      /* error code, if unsupported */
    bool inferred;         /* the rejection is neither documented nor observed */
};

/* If `target` is nullptr, returns the status that is common to all targets. */
struct target_operator target_get_operator(enum hlo_opcode opcode, const struct target *target);
/* Returns "supported", "restricted" and so on. */
const char *target_get_support_name(enum target_support support);
