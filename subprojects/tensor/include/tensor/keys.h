/* Resolves an archive key to a model input. In order of precedence, a key matches an input's name,
 * its label, the dotted form of the label, a suffix of that form that follows a dot, or arr_N,
 * which is the key of positional argument N of numpy.savez(). */
#pragma once

#include "base/list.h"

struct key_matches {
    size_t *items; /* input indices */
    size_t count, capacity;
};

struct key_index;

struct key_index *keys_new(struct nx_arena *arena);
/* `label` may be NULL. */
void keys_add_input(struct key_index *index, size_t input, const char *name, const char *label);
/* Returns the inputs that `key` matches at the highest precedence: none, one, or several if it is
 * ambiguous. */
struct key_matches keys_find_inputs(const struct key_index *index, const char *key);

/* Returns the dotted form of `key`: params['layers'][0].w and params/layers/0/w both become
 * params.layers.0.w. */
const char *keys_to_dotted_form(struct nx_arena *arena, const char *key);
