/* Binds a supplied array to each input. An explicitly named file has precedence over a rank
 * directory, and that over shared arrays. Within one precedence level, the binding is
 * one-to-one. */
#include "base/number.h"
#include "supplied_arrays.h"
#include "tensor/input_order.h"
#include "tensor/keys.h"

#include <stdlib.h>
#include <string.h>

constexpr int MAX_LISTED = 6;

struct candidate {
    struct supplied_array *array;
    struct key_matches matches;
    size_t layer; /* 0 for named files, 1 for what all ranks share, 2 + R for rank R's own */
};

struct binder {
    struct command *command;
    const struct engine_program *program;
    struct nx_error *error;
    struct supplied_array **layers; /* for each layer, an offer for each input */
};

enum precedence_layer { NAMED, SHARED, FIRST_RANK };

static const char *describe_array(struct nx_arena *arena, const struct supplied_array *array)
{
    if (array->kind != ARRAY_FROM_FLAG && !array->archive_array)
        return nx_make_printable(arena, array->path);
    return nx_format(arena, "%.120s (%.120s)", nx_make_printable(arena, array->key),
                     nx_make_printable(arena, array->path));
}

/* Formats one line for each of the first MAX_LISTED inputs. Null `indices` selects all inputs. */
static const char *list_inputs(const struct binder *b, const size_t *indices, size_t count)
{
    struct nx_arena *arena = b->command->arena;
    struct nx_text list = nx_text_new(arena);
    for (size_t i = 0; i < NX_MIN(count, MAX_LISTED); i++) {
        const struct hlo_io_spec *spec =
            &b->program->signature.inputs.items[indices ? indices[i] : i];
        nx_text_printf(&list, "\n  %s: %s", format_io_spec_title(arena, spec),
                       format_io_spec_type(arena, spec));
    }
    if (count > MAX_LISTED)
        nx_text_printf(&list, "\n  and %zu more, which `nxcc neff-info` lists", count - MAX_LISTED);
    return list.data;
}

static bool bind_by_position(struct binder *b, struct supplied_arrays *arrays)
{
    size_t expected = b->program->signature.inputs.count, actual = arrays->all.count;
    if (actual != expected) {
        nx_fail(b->error, "%s: expected %zu input%s, but was given %zu%s", b->program->name,
                expected, expected == 1 ? "" : "s", actual, list_inputs(b, nullptr, expected));
        return nx_set_hint(b->error, "give one .npy file for each input, in order; or give them by "
                                     "name, with --input KEY=FILE, --input-dir, or a .npz or "
                                     ".safetensors file; --random-inputs SEED fills the rest");
    }
    struct nx_arena *arena = b->command->arena;
    struct nx_string_list paths = {0}, input_names = {0};
    for (size_t i = 0; i < actual; i++) {
        arrays->all.items[i].matches = true;
        NX_PUSH(arena, &paths, arrays->all.items[i].path);
        NX_PUSH(arena, &input_names, b->program->signature.inputs.items[i].name);
    }
    const size_t *order = nx_order_input_files(arena, paths, input_names, b->error);
    for (size_t i = 0; order && i < actual; i++)
        b->layers[i] = &arrays->all.items[order[i]];
    return order != nullptr;
}

/* Sorts keys by match count: once layers.0.norm is bound, "norm" matches only the final norm. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->matches.count != b->matches.count)
        return a->matches.count < b->matches.count ? -1 : 1;
    return (a->array > b->array) - (a->array < b->array);
}

static bool bind_candidate(struct binder *b, const struct candidate *candidate)
{
    struct nx_arena *arena = b->command->arena;
    const struct hlo_io_specs *inputs = &b->program->signature.inputs;
    struct supplied_array **layer = b->layers + candidate->layer * inputs->count;
    struct key_matches matches = candidate->matches;
    size_t unbound_count = 0, unbound_index = 0;
    for (size_t i = 0; i < matches.count; i++)
        if (!layer[matches.items[i]]) {
            unbound_count++;
            unbound_index = matches.items[i];
        }
    if (unbound_count == 1) {
        layer[unbound_index] = candidate->array;
        return true;
    }
    if (matches.count > 1) {
        nx_fail(b->error, "%s is ambiguous: it fits %zu inputs%s",
                describe_array(arena, candidate->array), matches.count,
                list_inputs(b, matches.items, matches.count));
        return nx_set_hint(b->error, "use a longer key, or the input's name");
    }
    nx_fail(b->error, "two arrays fit %s:\n  %s\n  %s",
            format_io_spec_title(arena, &inputs->items[matches.items[0]]),
            describe_array(arena, layer[matches.items[0]]),
            describe_array(arena, candidate->array));
    return nx_set_hint(b->error,
                       "leave one out; or name one with --input KEY=FILE, which wins over "
                       "the arrays of a bundle or a directory");
}

static const char *describe_unused_offer(const struct binder *b, const struct supplied_array *array)
{
    struct nx_arena *arena = b->command->arena;
    return nx_format(arena, "%s fits no input of %s, which takes:%s", describe_array(arena, array),
                     b->program->name, list_inputs(b, nullptr, b->program->signature.inputs.count));
}

static bool reject_positional_file(struct binder *b, const struct supplied_array *array)
{
    command_fail_usage(b->command, b->error, "%s", describe_unused_offer(b, array));
    return nx_set_hint(b->error,
                       "beside inputs by name or --random-inputs, a file's name is its key: "
                       "say what it is for with --input KEY=FILE");
}

static void warn_of_unused_flags(const struct binder *b, const struct supplied_arrays *arrays)
{
    for (size_t i = 0; i < arrays->all.count; i++)
        if (arrays->all.items[i].kind == ARRAY_FROM_FLAG && !arrays->all.items[i].matches)
            b->command->host->warning(b->command->host, nullptr,
                                      describe_unused_offer(b, &arrays->all.items[i]),
                                      "JAX leaves out an argument that the function does not use");
}

static bool bind_by_key(struct binder *b, struct supplied_arrays *arrays)
{
    struct nx_arena *arena = b->command->arena;
    const struct hlo_io_specs *inputs = &b->program->signature.inputs;
    struct key_index *index = keys_new(arena);
    for (size_t i = 0; i < inputs->count; i++)
        keys_add_input(index, i, inputs->items[i].name, inputs->items[i].label);

    struct candidate *candidates = NX_NEW(arena, struct candidate, arrays->all.count);
    size_t count = 0;
    for (size_t i = 0; i < arrays->all.count; i++) {
        struct supplied_array *array = &arrays->all.items[i];
        struct key_matches matches = keys_find_inputs(index, array->key);
        size_t layer = array->kind != ARRAY_DISCOVERED ? NAMED
                       : array->rank == ANY_RANK       ? SHARED
                                                       : FIRST_RANK + array->rank;
        array->matches = matches.count > 0;
        if (array->matches)
            candidates[count++] = (struct candidate){array, matches, layer};
        else if (array->kind == ARRAY_POSITIONAL)
            return reject_positional_file(b, array);
    }
    qsort(candidates, count, sizeof *candidates, compare_candidates);
    for (size_t i = 0; i < count; i++)
        if (!bind_candidate(b, &candidates[i]))
            return false;
    return true;
}

static const char *list_unused_keys(struct nx_arena *arena, const struct supplied_arrays *arrays)
{
    struct nx_text list = nx_text_new(arena);
    size_t count = 0;
    for (size_t i = 0; i < arrays->all.count; i++)
        if (!arrays->all.items[i].matches && count++ < MAX_LISTED)
            nx_text_printf(&list, "%s%.60s", count == 1 ? "\nkeys that fit no input: " : ", ",
                           nx_make_printable(arena, arrays->all.items[i].key));
    if (count > MAX_LISTED)
        nx_text_printf(&list, " and %zu more", count - MAX_LISTED);
    return list.data;
}

static bool check_complete(struct binder *b, const struct supplied_arrays *arrays,
                           struct supplied_array **bound, size_t rank)
{
    struct nx_arena *arena = b->command->arena;
    size_t count = b->program->signature.inputs.count;
    struct key_matches missing = {0};
    for (size_t i = 0; i < count; i++)
        if (!bound[i])
            NX_PUSH(arena, &missing, i);
    if (missing.count == 0)
        return true;
    nx_fail(b->error, "%s: %s%zu of %zu input%s missing:%s%s", b->program->name,
            format_rank_prefix(arena, b->program, rank), missing.count, count,
            count == 1           ? " is"
            : missing.count == 1 ? "s is"
                                 : "s are",
            list_inputs(b, missing.items, missing.count), list_unused_keys(arena, arrays));
    return nx_set_hint(b->error, "give each by its name or label, as with --input KEY=FILE; or add "
                                 "--random-inputs SEED to fill the rest");
}

/* Returns true if `rank` lacks an input that another rank has, which indicates a missing file. */
static bool is_partially_bound(struct supplied_array *const *bound, size_t ranks, size_t count,
                               size_t rank)
{
    for (size_t i = 0; i < count; i++)
        for (size_t other = 0; !bound[rank * count + i] && other < ranks; other++)
            if (bound[other * count + i])
                return true;
    return false;
}

static bool is_numbered_key(const char *key)
{
    const char *prefix = nx_starts_with(key, "arr_") ? "arr_" : "input";
    size_t length = strlen(prefix);
    return nx_starts_with(key, prefix) && key[length] &&
           !key[length + strspn(key + length, "0123456789")];
}

/* An unused key is normally an argument that JAX pruned. It is an error where it suggests a wrong
 * binding: pruning renumbers the inputs, and random values would replace a misspelt key's array. */
static bool check_unused_keys(struct binder *b, const struct supplied_arrays *arrays,
                              bool uses_random)
{
    struct nx_arena *arena = b->command->arena;
    size_t found_count = 0, used_count = 0;
    for (size_t i = 0; i < arrays->all.count; i++) {
        const struct supplied_array *array = &arrays->all.items[i];
        found_count += array->kind == ARRAY_DISCOVERED;
        used_count += array->kind == ARRAY_DISCOVERED && array->matches;
        if (array->matches)
            continue;
        bool is_numbered = is_numbered_key(array->key);
        if (!is_numbered && !(uses_random && array->kind == ARRAY_FROM_FLAG))
            continue;
        nx_fail(b->error, "%s", describe_unused_offer(b, array));
        return nx_set_hint(
            b->error, "%s",
            is_numbered ? "JAX prunes unused arguments, which renumbers the others; give the "
                          "arrays by label, or number them as `nxcc neff-info` does"
                        : "correct or remove the key: --random-inputs would fill its input");
    }
    if (found_count == 0 || used_count > 0)
        return true;
    const char *message =
        nx_format(arena, "none of the arrays found is used%s", list_unused_keys(arena, arrays));
    const char *hint = "`nxcc neff-info` lists the inputs' names and labels";
    if (uses_random) {
        nx_fail(b->error, "%s", message);
        return nx_set_hint(b->error, "%s", hint);
    }
    b->command->host->warning(b->command->host, nullptr, message, hint);
    return true;
}

struct supplied_array **bind_supplied_arrays(struct command *command,
                                             const struct engine_program *program,
                                             struct supplied_arrays *arrays, bool allows_missing,
                                             struct nx_error *error)
{
    size_t count = program->signature.inputs.count, ranks = program->rank_count;
    struct binder b = {
        command, program, error,
        NX_NEW(command->arena, struct supplied_array *, (FIRST_RANK + ranks) * count)};
    if (!(arrays->by_position ? bind_by_position(&b, arrays) : bind_by_key(&b, arrays)))
        return nullptr;
    struct supplied_array **bound = b.layers + FIRST_RANK * count;
    for (size_t i = 0; i < ranks * count; i++) {
        if (b.layers[NAMED * count + i % count])
            bound[i] = b.layers[NAMED * count + i % count];
        else if (!bound[i])
            bound[i] = b.layers[SHARED * count + i % count];
    }
    for (size_t rank = 0; rank < ranks; rank++)
        if ((!allows_missing || is_partially_bound(bound, ranks, count, rank)) &&
            !check_complete(&b, arrays, bound + rank * count, rank))
            return nullptr;
    bool uses_random = false;
    for (size_t i = 0; i < count; i++)
        uses_random |= !bound[i];
    if (!check_unused_keys(&b, arrays, uses_random))
        return nullptr;
    warn_of_unused_flags(&b, arrays);
    return bound;
}
