/* run --json. docs/run.md lists the keys. */
#include "summary.h"
#include "support/io/io_json.h"
#include "support/print.h"

constexpr int REPORT_VERSION = 1;

static json_t *outputs_to_json(struct nx_arena *arena, const struct summary *summary)
{
    json_t *list = json_array();
    for (size_t i = 0; i < summary->count; i++) {
        const char *path = summary->directory
                               ? get_output_path(arena, summary->program, summary->directory, i)
                               : nullptr;
        json_array_append_new(
            list, output_to_json(arena, summary->program, i, path, &summary->stats[i],
                                 summary->differences ? &summary->differences[i] : nullptr));
    }
    return list;
}

bool summary_print_json(struct nx_arena *arena, const struct summary *summary,
                        struct nx_error *error)
{
    const struct nx_string_list *unused_keys = &summary->inputs->unused_keys;
    json_t *passed = summary->differences
                         ? json_boolean(summary->mismatched + summary->unverified_count == 0)
                         : json_null();
    return print_json_report(
        json_pack("{si sI sf sI so so so so}", "version", REPORT_VERSION, "ranks",
                  (json_int_t)summary->program->rank_count, "seconds", summary->seconds, "repeat",
                  (json_int_t)summary->repeat, "passed", passed, "inputs",
                  inputs_to_json(arena, summary->program, summary->inputs), "unused_keys",
                  nx_strings_to_json(arena, unused_keys->items, unused_keys->count), "outputs",
                  outputs_to_json(arena, summary)),
        error);
}
