/* Every rule, for --allow and --compiler-version. A rule without a release range is assumed to
 * apply to all releases. */
#include "target/rules.h"

#include "base/list.h"

#include <string.h>

const struct target_rule target_rules[] = {
    {.name = "bf16-operand-precision", .first_release = 29},
    {.name = "block-scale-convert", .first_release = 29},
    {.name = "block-scale-unchecked", .last_release = 28},
    {.name = "broadcast-product", .last_release = 27},
    {.name = "collective-reduction"},
    {.name = "collective-scratchpad"},
    {.name = "complex-needs-recent-compiler"},
    {.name = "complex-type"},
    {.name = "constant-division", .last_release = 28},
    {.name = "constant-to-pred", .last_release = 28},
    {.name = "convolution-dilation"},
    {.name = "dilation-above-kernel-size", .last_release = 24},
    {.name = "dynamic-shape"},
    /* Observed in 2.14. AWS reported it as resolved when 2.22 was the newest release. */
    {.name = "empty-input", .last_release = 21},
    {.name = "empty-output", .last_release = 28},
    /* Observed in 2.16 (Neuron SDK 2.21). 2.24 is known to lower erf. */
    {.name = "erf-refused", .last_release = 23},
    {.name = "float-to-integer-rounding"},
    {.name = "fp8-relabelled"},
    {.name = "framework-custom-call"},
    {.name = "host-callback"},
    {.name = "gather-form"},
    {.name = "group-size"},
    {.name = "host-only-opcode"},
    {.name = "infinite-clamp", .last_release = 23},
    {.name = "instruction-explosion"},
    {.name = "int64-narrowed"},
    {.name = "int8-reduction", .last_release = 28},
    {.name = "integer-downcast"},
    {.name = "integer-scatter"},
    {.name = "integer-top-k"},
    {.name = "invalid-module"},
    {.name = "iota-out-of-bounds"},
    {.name = "kernel-lnc", .first_release = 28},
    {.name = "kernel-lnc-unchecked", .last_release = 27},
    {.name = "loop-trip-count"},
    {.name = "malformed-kernel-path", .first_release = 29},
    {.name = "malformed-microscaling-call"},
    {.name = "memory-budget"},
    {.name = "memory-exceeded"},
    {.name = "memory-needs-aliasing"},
    {.name = "missing-kernel-file"},
    {.name = "missing-rank"},
    {.name = "mixed-fp8", .first_release = 29},
    {.name = "mixed-fp8-unchecked", .last_release = 28},
    {.name = "mixed-scatter", .last_release = 27},
    {.name = "narrowing-saturates", .last_release = 27},
    {.name = "negated-comparison", .last_release = 28},
    {.name = "operator-too-large"},
    {.name = "reduce-form"},
    {.name = "reduce-initial-value", .last_release = 28},
    {.name = "reduce-window-form"},
    {.name = "resize-refused", .last_release = 15},
    {.name = "rng-algorithm"},
    {.name = "rng-distribution"},
    {.name = "round-half-away", .last_release = 28},
    {.name = "scalar-shift", .last_release = 27},
    {.name = "select-and-scatter-bounds", .last_release = 24},
    {.name = "shift-width"},
    {.name = "sort-becomes-top-k"},
    {.name = "sort-comparator"},
    {.name = "stale-kernel", .first_release = 27},
    {.name = "sum-precision", .last_release = 28},
    {.name = "tensor-exceeds-memory"},
    {.name = "too-many-instructions"},
    {.name = "top-k-too-large"},
    {.name = "top-k-too-wide", .last_release = 28},
    {.name = "trigonometric-accuracy", .last_release = 28},
    {.name = "tuple-operand"},
    {.name = "undocumented-opcode"},
    {.name = "undocumented-type"},
    {.name = "unknown-attribute"},
    {.name = "unknown-custom-call"},
    {.name = "unknown-opcode"},
    {.name = "unknown-type"},
    {.name = "unpacked-microscaling"},
    {.name = "unsupported-opcode"},
    {.name = "unsupported-type"},
    {.name = "wide-constant"},
};

const size_t target_rule_count = NX_COUNT(target_rules);

const struct target_rule *target_find_rule(const char *name)
{
    for (size_t i = 0; i < target_rule_count; i++)
        if (strcmp(target_rules[i].name, name) == 0)
            return &target_rules[i];
    return nullptr;
}
