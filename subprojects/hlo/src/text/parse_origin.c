/* Parses instruction metadata, and the stack frame tables that it refers to. */
#include "text/parser.h"

/* Parses the next `key '='` of `'{' (key '=' value)... '}'`. Returns true if a value follows. */
static bool parse_next_key(struct scanner *s, struct nx_bytes *key)
{
    scan_accept(s, ',');
    if (scan_accept(s, '}'))
        return false;
    *key = scan_name(s, "a key or '}'");
    scan_expect(s, "=");
    return !s->failed;
}

/* metadata: '{' (key '=' value)... '}' */
const struct hlo_origin *hlo_parse_metadata(struct scanner *s, struct hlo_frames *frames)
{
    struct hlo_metadata metadata = {0};
    scan_expect(s, "{");
    for (struct nx_bytes key; parse_next_key(s, &key);) {
        if (hlo_bytes_equal_string(key, "op_name"))
            metadata.op_name = scan_string(s);
        else if (hlo_bytes_equal_string(key, "op_type"))
            metadata.op_type = scan_string(s);
        else if (hlo_bytes_equal_string(key, "stack_frame_id"))
            metadata.frame_id = scan_integer(s);
        else if (hlo_bytes_equal_string(key, "source_file"))
            metadata.file = scan_string(s);
        else if (hlo_bytes_equal_string(key, "source_line"))
            metadata.location.line = scan_integer(s);
        else if (hlo_bytes_equal_string(key, "source_end_line"))
            metadata.location.end_line = scan_integer(s);
        else if (hlo_bytes_equal_string(key, "source_column"))
            metadata.location.column = scan_integer(s);
        else if (hlo_bytes_equal_string(key, "source_end_column"))
            metadata.location.end_column = scan_integer(s);
        else
            scan_skip_value(s);
    }
    return hlo_metadata_to_origin(s->arena, frames, &metadata);
}

/* record: '{' (key '=' value)... '}'. Sets values[i] to the integer under keys[i]. */
static void parse_record(struct scanner *s, const char *const *keys, size_t count, int64_t *values)
{
    scan_expect(s, "{");
    for (struct nx_bytes key; parse_next_key(s, &key);) {
        size_t i = 0;
        while (i < count && !hlo_bytes_equal_string(key, keys[i]))
            i++;
        if (i < count)
            values[i] = scan_integer(s);
        else
            scan_skip_value(s);
    }
}

static void parse_location(struct scanner *s, struct hlo_frames *frames)
{
    static const char *const keys[] = {"file_name_id", "function_name_id", "line",
                                       "end_line",     "column",           "end_column"};
    int64_t values[NX_COUNT(keys)] = {0};
    parse_record(s, keys, NX_COUNT(keys), values);
    hlo_add_location(
        s->scratch, frames, values[0], values[1],
        (struct hlo_location){nullptr, nullptr, values[2], values[3], values[4], values[5]});
}

/* XLA prints each parent id plus one. The first frame has no parent, so it reveals the offset. */
static void parse_frame(struct scanner *s, struct hlo_frames *frames, bool *is_off_by_one)
{
    static const char *const keys[] = {"file_location_id", "parent_frame_id"};
    int64_t values[NX_COUNT(keys)] = {0};
    parse_record(s, keys, NX_COUNT(keys), values);
    if (frames->frames.count == 0)
        *is_off_by_one = values[1] == 1;
    hlo_add_frame(s->arena, frames, values[0], values[1] > 0 ? values[1] - *is_off_by_one : 0);
}

/* table: title (id (string | record))... */
bool hlo_parse_frame_table(struct scanner *s, struct hlo_frames *frames)
{
    enum frame_table_kind { FILES, FUNCTIONS, LOCATIONS, FRAMES, TABLE_COUNT };
    static const char *const titles[] = {"FileNames", "FunctionNames", "FileLocations",
                                         "StackFrames"};
    size_t table = 0;
    while (table < TABLE_COUNT && !scan_keyword(s, titles[table]))
        table++;
    if (table == TABLE_COUNT)
        return false;

    /* Rows after a gap in the numbering are dropped, so that no wrong source line is reported. */
    bool is_off_by_one = false;
    for (int64_t expected = 1; scan_is_at_digit(s);) {
        bool in_order = scan_integer(s) == expected;
        expected += in_order;
        if (!in_order)
            scan_skip_value(s);
        else if (table == LOCATIONS)
            parse_location(s, frames);
        else if (table == FRAMES)
            parse_frame(s, frames, &is_off_by_one);
        else
            NX_PUSH(s->scratch, table == FILES ? &frames->files : &frames->functions,
                    hlo_copy_location_name(s->arena, scan_string(s)));
    }
    return true;
}
