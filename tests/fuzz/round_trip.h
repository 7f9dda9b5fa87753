/* The property that both HLO readers are fuzzed for. */
#pragma once

#include "base/text.h"

/* Reads and verifies the module in `bytes`, writes it in both formats and rereads those. Aborts if
 * the module changes, or if an error is internal, lacks the file name or has a control
 * character. */
void check_round_trip(struct nx_bytes bytes);
