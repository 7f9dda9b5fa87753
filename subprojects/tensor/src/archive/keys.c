/* One hash table for each key form, so that lookup time is independent of the number of inputs. */
#include "tensor/keys.h"

#include "base/map.h"
#include "base/text.h"

#include <string.h>

enum key_form { NAME, LABEL, DOTTED, SUFFIX, POSITION, KEY_FORM_COUNT };

/* Without a limit, the suffixes of one long label would take quadratic memory. */
constexpr int MAX_SUFFIXES = 32;

struct key_index {
    struct nx_arena *arena;
    struct nx_map *tables[KEY_FORM_COUNT];
};

struct key_index *keys_new(struct nx_arena *arena)
{
    struct key_index *index = NX_NEW(arena, struct key_index, 1);
    index->arena = arena;
    for (size_t i = 0; i < KEY_FORM_COUNT; i++)
        index->tables[i] = nx_map_new(arena);
    return index;
}

const char *keys_to_dotted_form(struct nx_arena *arena, const char *key)
{
    struct nx_text dotted = nx_text_new(arena);
    static const char separators[] = "[]'\"./";
    while (*(key += strspn(key, separators))) {
        size_t length = strcspn(key, separators);
        nx_text_add(&dotted, dotted.size ? "." : "");
        nx_text_add_bytes(&dotted, key, length);
        key += length;
    }
    return dotted.data;
}

static void add_key(struct key_index *index, enum key_form key_form, const char *key, size_t input)
{
    void **slot = nx_map_get_slot(index->tables[key_form], key, strlen(key));
    if (!*slot)
        *slot = NX_NEW(index->arena, struct key_matches, 1);
    NX_PUSH(index->arena, (struct key_matches *)*slot, input);
}

void keys_add_input(struct key_index *index, size_t input, const char *name, const char *label)
{
    add_key(index, NAME, name, input);
    /* A named input also matches inputN, unless its name starts with "input" and could be confused
     * with that. */
    if (!nx_starts_with(name, "input"))
        add_key(index, LABEL, nx_format(index->arena, "input%zu", input), input);
    add_key(index, POSITION, nx_format(index->arena, "arr_%zu", input), input);
    if (!label)
        return;
    add_key(index, LABEL, label, input);
    const char *dotted = keys_to_dotted_form(index->arena, label);
    add_key(index, DOTTED, dotted, input);
    for (size_t offset = strlen(dotted), suffix_count = 0;
         offset > 0 && suffix_count < MAX_SUFFIXES; offset--)
        if (dotted[offset - 1] == '.') {
            add_key(index, SUFFIX, dotted + offset, input);
            suffix_count++;
        }
}

struct key_matches keys_find_inputs(const struct key_index *index, const char *key)
{
    for (enum key_form key_form = NAME; key_form < KEY_FORM_COUNT; key_form++) {
        if (key_form == DOTTED)
            key = keys_to_dotted_form(index->arena, key);
        const struct key_matches *matches = nx_map_get(index->tables[key_form], key, strlen(key));
        if (matches)
            return *matches;
    }
    return (struct key_matches){0};
}
