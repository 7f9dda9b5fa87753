#include "tensor/input_order.h"

#include "base/map.h"

#include <ctype.h>
#include <regex.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define UNSPECIFIED SIZE_MAX

/* Matches a path from its parent directory on. enum path_group names the capture groups. */
static const char path_pattern[] = "(^|/)(rank([0-9]+)/+)?"
                                   "((input([0-9]+))\\.npy|"
                                   "value_input([0-9]+)(-rank([0-9]+))?-000\\.npy|[^/]*)$";
enum path_group {
    DIRECTORY_RANK = 3,
    INPUT_NAME = 5,
    INPUT_NUMBER,
    SAVED_NUMBER,
    SAVED_RANK = 9,
    GROUP_COUNT
};

struct file_binding {
    size_t rank, input_index; /* each may be UNSPECIFIED */
};

/* A number that overflows stays out of range, and distinct from UNSPECIFIED. */
static size_t parse_group(const char *path, regmatch_t group, size_t default_value)
{
    if (group.rm_so < 0)
        return default_value;
    size_t number = strtoul(path + group.rm_so, nullptr, 10);
    return number == UNSPECIFIED ? number - 1 : number;
}

/* Maps each name to its element of `names`, or to NULL if several inputs have that name. */
static struct nx_map *index_names(struct nx_arena *arena, struct nx_string_list names)
{
    struct nx_map *unique = nx_map_new(arena), *seen = nx_map_new(arena);
    for (size_t i = 0; i < names.count; i++) {
        size_t length = strlen(names.items[i]);
        void **previous = nx_map_get_slot(seen, names.items[i], length);
        *nx_map_get_slot(unique, names.items[i], length) = *previous ? nullptr : &names.items[i];
        *previous = &names.items[i];
    }
    return unique;
}

[[nodiscard]] static struct file_binding *parse_paths(struct nx_arena *arena,
                                                      struct nx_string_list paths,
                                                      struct nx_string_list input_names,
                                                      struct nx_error *error)
{
    struct file_binding *bindings = NX_NEW(arena, struct file_binding, paths.count);
    struct nx_map *inputs_by_name = index_names(arena, input_names);
    regex_t pattern;
    if (regcomp(&pattern, path_pattern, REG_EXTENDED | REG_ICASE) != 0) {
        nx_fail(error, "there is not enough memory to parse the names of the input files");
        return nullptr;
    }
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        regmatch_t groups[GROUP_COUNT];
        bindings[i] = (struct file_binding){UNSPECIFIED, UNSPECIFIED};
        if (regexec(&pattern, path, GROUP_COUNT, groups, 0) != 0)
            continue;
        bindings[i].rank = parse_group(path, groups[SAVED_RANK],
                                       parse_group(path, groups[DIRECTORY_RANK], UNSPECIFIED));
        bindings[i].input_index = parse_group(path, groups[INPUT_NUMBER],
                                              parse_group(path, groups[SAVED_NUMBER], UNSPECIFIED));
        regmatch_t name = groups[INPUT_NAME];
        const char **named_input = name.rm_so < 0 ? nullptr
                                                  : nx_map_get(inputs_by_name, path + name.rm_so,
                                                               (size_t)(name.rm_eo - name.rm_so));
        if (named_input)
            bindings[i].input_index = (size_t)(named_input - input_names.items);
    }
    regfree(&pattern);
    return bindings;
}

/* Returns true for pairs such as x10.npy and x2.npy, which differ only in a number, and are in
 * lexicographic but not in numeric order. */
static bool is_sorted_as_text(const char *first, const char *second)
{
    size_t start = 0;
    while (first[start] && first[start] == second[start])
        start++;
    while (start > 0 && isdigit((unsigned char)first[start - 1]))
        start--;
    size_t first_length = strspn(first + start, "0123456789");
    size_t second_length = strspn(second + start, "0123456789");
    return second_length > 0 && first_length > second_length &&
           strncmp(first + start, second + start, second_length) <= 0 &&
           strcmp(first + start + first_length, second + start + second_length) == 0;
}

/* With fewer than ten files, such a pair is not the result of sorting a numbered sequence. */
[[nodiscard]] static bool check_list_order(struct nx_arena *arena, struct nx_string_list paths,
                                           const struct file_binding *bindings,
                                           struct nx_error *error)
{
    for (size_t i = 1; paths.count >= 10 && i < paths.count; i++) {
        if (bindings[i].input_index != UNSPECIFIED || bindings[i].rank != bindings[i - 1].rank ||
            !is_sorted_as_text(paths.items[i - 1], paths.items[i]))
            continue;
        nx_fail(error, "the order of the input files is ambiguous: %s precedes %s",
                nx_make_printable(arena, paths.items[i - 1]),
                nx_make_printable(arena, paths.items[i]));
        return nx_set_hint(error,
                           "a shell sorts names as text; list the files in numeric order, as "
                           "x{0..11}.npy does, or name them input0.npy, input1.npy and so on");
    }
    return true;
}

struct input_table {
    size_t input_count;
    size_t *order;         /* a file index for each input of each rank, or UNSPECIFIED */
    size_t *first_unbound; /* for each rank: all inputs before this index are bound */
};

/* Binds file `file_index` to its numbered input, or else to the first unbound one of its rank. */
[[nodiscard]] static bool bind_file(struct nx_arena *arena, struct nx_string_list paths,
                                    size_t file_index, struct file_binding binding,
                                    const struct input_table *table, struct nx_error *error)
{
    size_t input_count = table->input_count;
    const char *path = nx_make_printable(arena, paths.items[file_index]);
    size_t rank_count = paths.count / input_count, index = binding.input_index;
    size_t rank =
        rank_count > 1 && binding.rank != UNSPECIFIED ? binding.rank : file_index / input_count;
    if (rank >= rank_count)
        return nx_fail(error, "%s is for rank %zu, but the last rank is %zu", path, rank,
                       rank_count - 1);
    size_t *inputs = table->order + rank * input_count, *unbound = &table->first_unbound[rank];
    while (*unbound < input_count - 1 && inputs[*unbound] != UNSPECIFIED)
        ++*unbound;
    if (index == UNSPECIFIED)
        index = *unbound;
    if (index >= input_count)
        return nx_fail(error, "%s is for input %zu, but the last input is %zu", path, index,
                       input_count - 1);
    if (inputs[index] != UNSPECIFIED)
        return nx_fail(error, "%s and %s are both for input %zu",
                       nx_make_printable(arena, paths.items[inputs[index]]), path, index);
    inputs[index] = file_index;
    return true;
}

size_t *nx_order_input_files(struct nx_arena *arena, struct nx_string_list paths,
                             struct nx_string_list input_names, struct nx_error *error)
{
    const struct file_binding *bindings = parse_paths(arena, paths, input_names, error);
    if (!bindings || !check_list_order(arena, paths, bindings, error))
        return nullptr;
    size_t *order = NX_NEW(arena, size_t, paths.count);
    for (size_t i = 0; i < paths.count; i++)
        order[i] = UNSPECIFIED;
    struct input_table table = {input_names.count, order, NX_NEW(arena, size_t, paths.count)};
    /* The first pass binds the numbered files, and the second the others. */
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < paths.count; i++)
            if ((bindings[i].input_index == UNSPECIFIED) == pass &&
                !bind_file(arena, paths, i, bindings[i], &table, error)) {
                nx_set_hint(error, "inputN.npy is bound to input N, and rankR/ to rank R, counting "
                                   "from 0; rename the files to bind them by their order");
                return nullptr;
            }
    return order;
}
