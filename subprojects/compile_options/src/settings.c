/* Synchronizes each flag's typed field with its setting, which also records the value's origin. */
#include "settings.h"

#include <stdlib.h>
#include <string.h>

const struct setting *get_row_setting(const struct compile_options *options,
                                      const struct flag_row *row)
{
    return &options->state->settings[row - flag_rows];
}

static struct nx_string_list copy_values(struct nx_arena *arena, const struct nxcc_value *value)
{
    struct nx_string_list values = {0};
    for (size_t i = 0; i < value->count; i++)
        NX_PUSH(arena, &values, value->words[i]);
    return values;
}

void setting_store(struct compile_options *options, const struct flag_row *row,
                   struct setting setting)
{
    options->state->settings[row - flag_rows] = setting;
    if (row->offset == NO_FIELD)
        return;
    void *field = (char *)&options->flags + row->offset;
    const struct nxcc_value *value = &setting.value;
    if (row->is_list)
        *(struct nx_string_list *)field = copy_values(options->arena, value);
    else if (row->type == NXCC_FLAG_BOOL)
        *(bool *)field = value->integer != 0;
    else if (row->type == NXCC_FLAG_INT)
        *(int64_t *)field = value->integer;
    else if (row->type == NXCC_FLAG_FLOAT)
        *(double *)field = value->real;
    else if (row->type == NXCC_FLAG_OPTIONAL_VALUE)
        *(struct compile_optional_value *)field = (struct compile_optional_value){
            value->integer != 0, value->numeric ? nullptr : value->text};
    else
        *(const char **)field = value->text;
}

static const struct flag_row *find_row_by_field(const struct compile_options *options,
                                                const void *field)
{
    size_t offset = (size_t)((const char *)field - (const char *)&options->flags);
    const struct flag_row *row = flag_rows;
    while (row->offset != offset)
        row++;
    return row;
}

bool compile_options_is_set(const struct compile_options *options, const void *field)
{
    return get_row_setting(options, find_row_by_field(options, field))->value.text != nullptr;
}

int compile_options_get_position(const struct compile_options *options, const void *field)
{
    return get_row_setting(options, find_row_by_field(options, field))->value.position;
}

bool is_specified_after(const struct compile_options *options, const void *field, const void *other)
{
    return compile_options_get_position(options, field) >
           compile_options_get_position(options, other);
}

void derive_list(struct compile_options *options, const void *field, struct nx_string_list values,
                 const char *reason)
{
    const char *text = values.count ? values.items[values.count - 1] : "";
    struct nxcc_value value = {
        .size = sizeof value,
        .position = compile_options_get_position(options, field),
        .text = text,
        .integer = text_equals(text, "true") ? 1 : strtoll(text, nullptr, 10),
        .real = strtod(text, nullptr),
        .count = values.count,
        .words = values.items,
    };
    setting_store(options, find_row_by_field(options, field), (struct setting){value, reason});
}

void derive_value(struct compile_options *options, const void *field, const char *text,
                  const char *reason)
{
    struct nx_string_list values = {0};
    NX_PUSH(options->arena, &values, text);
    derive_list(options, field, values, reason);
}

bool text_equals(const char *text, const char *expected)
{
    return text && strcmp(text, expected) == 0;
}

void add_message(struct compile_options *options, struct compile_message message)
{
    NX_PUSH(options->arena, &options->messages, message);
}
