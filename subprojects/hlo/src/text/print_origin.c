/* Prints metadata and stack frames as HLO text: the inverse of parse_origin.c. */
#include "hlo/entries.h"
#include "text/printer.h"

#include <inttypes.h>

static void print_string(struct nx_text *out, const char **separator, const char *key,
                         const char *value)
{
    if (!value)
        return;
    nx_text_printf(out, "%s%s=", *separator, key);
    hlo_print_string(out, hlo_string_to_bytes(value));
    *separator = " ";
}

static void print_number(struct nx_text *out, const char **separator, const char *key,
                         int64_t value)
{
    if (value == 0)
        return;
    nx_text_printf(out, "%s%s=%" PRId64, *separator, key, value);
    *separator = " ";
}

void hlo_print_origin(struct nx_text *out, struct hlo_frame_table *frames,
                      const struct hlo_origin *origin)
{
    const char *separator = ", metadata={";
    struct hlo_location location = hlo_get_explicit_location(out->arena, origin);
    print_string(out, &separator, "op_type", origin->op_type);
    print_string(out, &separator, "op_name", origin->op_name);
    print_string(out, &separator, "source_file", location.file);
    print_number(out, &separator, "source_line", location.line);
    print_number(out, &separator, "source_end_line", location.end_line);
    print_number(out, &separator, "source_column", location.column);
    print_number(out, &separator, "source_end_column", location.end_column);
    print_number(out, &separator, "stack_frame_id", hlo_intern_stack(frames, origin));
    if (*separator == ' ')
        nx_text_add(out, "}");
    /* Print the source as a comment, so that readers need not look up the stack frame. */
    if (origin->source && !location.file)
        nx_text_printf(out, " // %s", nx_make_printable(out->arena, origin->source));
}

static void print_names(struct nx_text *out, const char *title, struct nx_string_list names)
{
    nx_text_printf(out, "\n%s\n", title);
    for (size_t i = 0; i < names.count; i++) {
        nx_text_printf(out, "%zu ", i + 1);
        hlo_print_string(out, hlo_string_to_bytes(names.items[i]));
        nx_text_add(out, "\n");
    }
}

void hlo_print_frame_table(struct nx_text *out, const struct hlo_frame_table *table)
{
    if (table->frames.count == 0)
        return;
    print_names(out, "FileNames", table->files);
    print_names(out, "FunctionNames", table->functions);
    nx_text_add(out, "\nFileLocations\n");
    for (size_t i = 0; i < table->locations.count; i++) {
        const struct hlo_table_location *location = &table->locations.items[i];
        nx_text_printf(out,
                       "%zu {file_name_id=%" PRId64 " function_name_id=%" PRId64 " line=%" PRId64
                       " end_line=%" PRId64 " column=%" PRId64 " end_column=%" PRId64 "}\n",
                       i + 1, location->file_id, location->function_id, location->line,
                       location->end_line, location->column, location->end_column);
    }
    nx_text_add(out, "\nStackFrames\n");
    for (size_t i = 0; i < table->frames.count; i++)
        nx_text_printf(out, "%zu {file_location_id=%" PRId64 " parent_frame_id=%" PRId64 "}\n",
                       i + 1, table->frames.items[i].location_id,
                       table->frames.items[i].parent_id + 1);
}
