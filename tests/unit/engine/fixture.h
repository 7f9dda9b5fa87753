/* Models and helpers for the tests of the engine. `test_arena` owns every object that is returned.
 */
#pragma once

#include "../unit.h"
#include "engine/engine.h"

/* The element count of the s32 vectors in the models below. */
constexpr size_t LENGTH = 1024;
constexpr size_t VECTOR_BYTES = LENGTH * sizeof(int32_t);

/* x -> reverse(x) + 1, which cannot be computed in place. */
extern const char reverse_model[];
/* (cache, index) -> cache with the value -1 at `index`. It declares `cache` as donated. */
extern const char cache_update_model[];

struct engine_client *create_client(struct engine_client_options options);
/* `flags` are separated by spaces, and follow --target trn1. */
struct engine_options *create_options(const char *flags);
struct nx_bytes text_to_bytes(const char *text);
struct engine_executable *compile_text(struct engine_client *client, const char *text,
                                       const char *flags);
void fill_sequence(int32_t *values, size_t count);
/* Returns a buffer that holds 0 to LENGTH - 1. The caller frees it. */
struct engine_buffer *create_sequence_buffer(struct engine_client *client, size_t core_index);
/* Returns true if `values` is the result of reverse_model for 0 to LENGTH - 1. */
bool is_reversed_sequence(const int32_t *values);
