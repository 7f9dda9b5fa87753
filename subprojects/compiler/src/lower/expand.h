/* The expansions that expand.c dispatches to other source files. */
#pragma once

#include "lower/math.h"

struct hlo_instruction *opt_expand_scan(struct hlo_builder *b, struct hlo_instruction *instruction);
struct hlo_instruction *opt_expand_ragged_dot(struct hlo_builder *b,
                                              struct hlo_instruction *instruction);
struct hlo_instruction *opt_expand_collective_reduce(struct hlo_builder *b,
                                                     const struct hlo_instruction *reduce);
