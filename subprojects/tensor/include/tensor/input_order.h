/* Assigns a list of .npy files to a program's inputs, for `run` and `compile --images`. A shell
 * sorts input10.npy before input2.npy, so a number in a file's name takes precedence over its
 * index in the list. */
#pragma once

#include "base/string_list.h"

/* `paths` has one file for each of `input_names`, for one rank or for several ranks in turn.
 * Returns, for each input of each rank, an index into `paths`; or NULL if the names conflict.
 *
 * inputN.npy and value_inputN-000.npy are bound to input N; but if exactly one input is named
 * inputN, inputN.npy is bound to that. With several ranks, a parent directory rankR or the name
 * value_inputN-rankR-000.npy selects rank R. Other files fill the remaining inputs in order. */
[[nodiscard]] size_t *nx_order_input_files(struct nx_arena *arena, struct nx_string_list paths,
                                           struct nx_string_list input_names,
                                           struct nx_error *error);
