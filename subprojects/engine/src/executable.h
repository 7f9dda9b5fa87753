/* An executable's state. It is immutable after engine_prepare_executable(). */
#pragma once

#include "client.h"
#include "neff/host.h"

constexpr size_t ENGINE_NO_INPUT = SIZE_MAX;

struct engine_executable {
    struct nx_arena *arena; /* owns everything below, except `client` */
    struct engine_client *client;
    struct engine_program program;
    /* What a NEFF stores: `program`, `format`, `optlevel`, `jobs`, `arena_bytes`, `settings` and
     * `compressed`. */
    struct neff_host stored;
    const struct rt_program *runtime_program;
    size_t *input_sizes, *output_sizes; /* in bytes, by index in the signature */
    size_t
        *output_donors; /* by output: the input that it replaces if donated, or ENGINE_NO_INPUT */
};

struct engine_executable *engine_create_executable(struct nx_arena *arena,
                                                   struct engine_client *client,
                                                   const char *printable_name);
/* Prepares the kernels of the verified `program.module`, and fills the remaining fields. */
[[nodiscard]] bool engine_prepare_executable(struct engine_executable *executable,
                                             const struct engine_load_options *options,
                                             struct nx_error *error);
