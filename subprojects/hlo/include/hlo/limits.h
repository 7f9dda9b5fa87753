/* Limits on a module. Readers and the verifier reject larger modules, so later code may use
 * fixed-size arrays, recurse on nesting and calls, and multiply dimensions without overflow. */
#pragma once

#include <stdint.h>

#define HLO_MAX_FILE_BYTES (UINT64_C(64) << 30)
#define HLO_MAX_RANK 32
#define HLO_MAX_TUPLE_DEPTH 64
#define HLO_MAX_CALL_DEPTH 256
/* The total size of all leaves of one shape, counting an empty dimension as 1. */
#define HLO_MAX_SHAPE_BYTES (UINT64_C(1) << 50)

/* Only the readers enforce the remaining limits. */
#define HLO_MAX_TUPLE_LEAVES (1 << 20)
/* The nesting depth of inline instructions and computations in HLO text. */
#define HLO_MAX_TEXT_NESTING 64
/* Iota and mesh replica groups: ranks per instruction, and expanded entries per module. */
#define HLO_MAX_RANKS (1 << 20)
#define HLO_MAX_EXPANDED_RANKS (1 << 23)
/* The total size of shared payloads after duplication, in excess of the file size. */
#define HLO_MAX_REPEATED_BYTES (UINT64_C(1) << 30)
