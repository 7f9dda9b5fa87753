/* Describes a program's inputs, outputs and ranks. Every array of inputs or outputs in this
 * directory holds those of rank 0, then those of rank 1, and so on. */
#pragma once

#include "engine/engine.h"
#include "tensor/npy.h"

/* Formats the HLO shape and the NumPy dtype, such as "f32[2,3] (float32)". */
const char *format_tensor_type(struct nx_arena *arena, const struct nx_tensor *tensor);
const char *format_io_spec_type(struct nx_arena *arena, const struct hlo_io_spec *spec);
/* Such as "input3 (params['emb'])", and printable. */
const char *format_io_spec_title(struct nx_arena *arena, const struct hlo_io_spec *spec);
/* Returns the type and dimensions of `spec`, with no data. */
struct nx_tensor io_spec_to_tensor(const struct hlo_io_spec *spec);
bool io_spec_has_dims(const struct hlo_io_spec *spec, const struct nx_tensor *tensor);
/* Fails unless the array has the port's type and shape. `source` is printable. */
[[nodiscard]] bool check_array(struct nx_arena *arena, const struct hlo_io_spec *spec,
                               const char *source, const struct nx_tensor *tensor,
                               struct nx_error *error);

/* "rank 2: ", or nothing where there is one rank. */
const char *format_rank_prefix(struct nx_arena *arena, const struct engine_program *program,
                               size_t rank);
const char *get_rank_directory(struct nx_arena *arena, const char *directory, size_t rank);
const char *get_output_path(struct nx_arena *arena, const struct engine_program *program,
                            const char *directory, size_t number);

/* Returns memory for each output of each rank. */
[[nodiscard]] void **allocate_outputs(struct nx_arena *arena, const struct engine_program *program,
                                      struct nx_error *error);

/* The names of output files, and of rank directories, as extended regular expressions. The second
 * includes misspellings such as rank_1 and rank01, so that those are reported and not ignored. */
#define OUTPUT_NAME_PATTERN "output[0-9]+\\.npy"
#define RANK_NAME_PATTERN "[Rr]ank[-_]?[0-9]+"
