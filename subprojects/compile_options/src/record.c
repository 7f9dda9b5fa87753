/* Serializes the settings as JSON: complete for --dry-run, and with paths redacted for a NEFF or a
 * saved state. */
#include "base/json.h"
#include "rules.h"

#include <math.h>
#include <string.h>

/* The value of any free-text flag may be a path. */
static const char *redact_paths(struct nx_arena *arena, const struct flag_row *row,
                                const char *text)
{
    if (row->traits & COMPILE_FLAG_OPTION_STRING)
        return redact_option_string(arena, text);
    return strchr(text, '/') ? "..." : text;
}

static json_t *text_to_json(struct nx_arena *arena, const struct flag_row *row, const char *text,
                            bool include_paths)
{
    return nx_string_to_json(arena, include_paths ? text : redact_paths(arena, row, text));
}

static json_t *value_to_json(const struct compile_options *options, const struct flag_row *row,
                             bool include_paths)
{
    const struct nxcc_value *value = &get_row_setting(options, resolve_alias_row(row))->value;
    bool is_boolean = row->type == NXCC_FLAG_OPTIONAL_VALUE &&
                      (!value->integer || strcmp(value->text, "true") == 0);
    if (row->type == NXCC_FLAG_BOOL || is_boolean)
        return json_boolean(value->integer);
    if (!value->text)
        return json_null();
    if (row->is_list) {
        json_t *array = json_array();
        for (size_t i = 0; i < value->count; i++)
            json_array_append_new(
                array, text_to_json(options->arena, row, value->words[i], include_paths));
        return array;
    }
    if (row->type == NXCC_FLAG_INT)
        return json_integer(value->integer);
    if (row->type == NXCC_FLAG_FLOAT && isfinite(value->real))
        return json_real(value->real);
    return text_to_json(options->arena, row, value->text, include_paths);
}

json_t *compile_options_to_json(const struct compile_options *options)
{
    static const char *const origins[] = {
        [NXCC_ORIGIN_UNSET] = "default",
        [NXCC_ORIGIN_DEFAULT] = "default",
        [NXCC_ORIGIN_ENVIRONMENT] = "environment",
        [NXCC_ORIGIN_COMMAND_LINE] = "command line",
    };
    json_t *object = nx_json_own(options->arena, json_object());
    for (const struct flag_row *row = flag_rows; row < flag_rows + flag_row_count; row++) {
        const struct setting *setting = get_row_setting(options, resolve_alias_row(row));
        const char *origin = setting->reason ? "derived" : origins[setting->value.origin];
        json_object_set_new(object, row->name,
                            json_pack("{so ss ss*}", "value", value_to_json(options, row, true),
                                      "origin", origin, "reason", setting->reason));
    }
    return object;
}

json_t *compile_options_build_record(const struct compile_options *options, unsigned traits)
{
    json_t *object = nx_json_own(options->arena, json_object());
    for (const struct flag_row *row = flag_rows; row < flag_rows + flag_row_count; row++)
        if ((row->traits & (traits | COMPILE_FLAG_UNRECORDED)) == traits &&
            resolve_alias_row(row) == row)
            json_object_set_new(object, row->name, value_to_json(options, row, false));
    /* --compiler-version is not recorded, and no flag reflects this effect of it. */
    if (json_object_get(object, "auto-cast") && options->precision.scope != COMPILE_CAST_NONE)
        json_object_set_new(object, "casts-highest-precision",
                            json_boolean(options->precision.casts_highest_precision));
    return object;
}
