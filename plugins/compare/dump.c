/* --dump: writes DIR/uncast/NAME.npy and DIR/cast/NAME.npy for each execution of each value. */
#include "comparison.h"

#include <ctype.h>

constexpr int MAX_NAME_LENGTH = 150;
/* A pattern that matches inside a long loop must not fill the disk with tiny files. */
constexpr size_t MAX_DUMPED_FILES = 20'000;

struct dump_writer {
    struct comparison *comparison;
    const char *directory;
    bool is_cast;
};

/* Returns a name such as "Llama.layer1.mlp.dot.3-57-iteration2-rank0.npy". `value_index` makes it
 * unique. */
static const char *format_file_name(struct nx_arena *arena, const struct compare_site *site,
                                    size_t value_index)
{
    struct nx_text name = nx_text_new(arena);
    nx_text_printf(&name, "%.*s%s%.60s", MAX_NAME_LENGTH, site->scope ? site->scope : "",
                   site->scope ? "/" : "", site->instruction->name);
    for (char *c = name.data; *c; c++)
        if (*c == '/' && c != name.data)
            *c = '.';
        else if (!isalnum((unsigned char)*c) && (*c != '.' || c == name.data))
            *c = '_';
    nx_text_printf(&name, "-%zu", value_index);
    for (size_t i = 0; i < site->position.loop_depth; i++)
        nx_text_printf(&name, "-iteration%zu", site->position.iterations[i]);
    if (site->position.rank != RT_NO_RANK)
        nx_text_printf(&name, "-rank%zu", site->position.rank);
    nx_text_add(&name, ".npy");
    return name.data;
}

[[nodiscard]] static bool write_value(void *context, const struct compare_site *site,
                                      size_t value_index, const void *data, struct nx_error *error)
{
    struct dump_writer *writer = context;
    struct command *command = writer->comparison->command;
    if (writer->comparison->dumps.count == MAX_DUMPED_FILES) {
        nx_fail(error, "--dump matches more values than the limit, which is %zu files",
                MAX_DUMPED_FILES);
        return nx_set_hint(error, "use a narrower pattern, or fewer loop iterations");
    }
    const char *name = format_file_name(command->arena, site, value_index);
    const char *path = nx_format(command->arena, "%s/%s", writer->directory, name);
    if (!command_check_replaceable(command, writer->directory, name, error))
        return false;
    const struct hlo_shape *shape = site->instruction->shape;
    NX_PUSH(command->arena, &writer->comparison->dumps,
            (struct dumped_value){*site, writer->is_cast, path});
    struct nx_arena *scratch = nx_arena_new(command->arena);
    bool succeeded = command_write_tensor(
        command, scratch, path, &(struct nx_tensor){shape->type, shape->rank, shape->dims, data},
        error);
    nx_arena_free(scratch);
    if (succeeded)
        command_mark_generated(command, writer->directory, name);
    return succeeded;
}

bool dump_values(struct comparison *comparison, struct nx_string_list patterns,
                 struct nx_error *error)
{
    struct command *command = comparison->command;
    for (int is_cast = 0; is_cast < 2; is_cast++) {
        struct dump_writer writer = {comparison,
                                     nx_format(command->arena, "%s/%s",
                                               command_get_value(command, "output")->text,
                                               is_cast ? "cast" : "uncast"),
                                     is_cast};
        struct compare_dump dump = {patterns, is_cast, write_value, &writer};
        if (!nx_make_directories(writer.directory, error) ||
            !compare_dump_values(comparison->session, &dump, error))
            return false;
    }
    return true;
}
