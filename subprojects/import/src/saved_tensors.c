/* Reads the log that torch-xla writes to XLA_SAVE_TENSORS_FILE. Each graph is between two marker
 * lines, after the Python stack trace that created it. */
#include "saved_tensors.h"

#include "base/number.h"
#include "hlo/io.h"

#include <string.h>

#define BEGIN_MARKER "## BEGIN_GRAPH"

constexpr int MAX_SEARCH_BYTES = 1 << 20;

/* Returns the first line at or after `from` that starts with `marker`, or `end` if there is
 * none. */
static const uint8_t *find_line(const uint8_t *start, const uint8_t *from, const uint8_t *end,
                                const char *marker)
{
    for (; (from = memmem(from, (size_t)(end - from), marker, strlen(marker))); from++)
        if (from == start || from[-1] == '\n' || from[-1] == '\r')
            return from;
    return end;
}

static enum hlo_match match_saved_tensors(struct nx_arena *, struct nx_bytes text)
{
    const uint8_t *end = text.data + NX_MIN(text.size, MAX_SEARCH_BYTES);
    if (find_line(text.data, text.data, end, BEGIN_MARKER) < end)
        return HLO_MATCH_YES;
    return text.data[0] == '[' && text.size < MAX_SEARCH_BYTES ? HLO_MATCH_MAYBE : HLO_MATCH_NO;
}

static struct hlo_module *reject_multiple_graphs(size_t count, const char *name,
                                                 struct nx_error *error)
{
    nx_fail(error, "%s is a log of XLA_SAVE_TENSORS_FILE that contains %zu graphs; expected one",
            name, count);
    nx_set_hint(error, "extract one graph; for the first: awk '/^" BEGIN_MARKER
                       "/ {n++} n == 1' FILE >graph.hlo");
    return nullptr;
}

[[nodiscard]] static struct hlo_module *read_graph(struct nx_arena *arena, struct nx_bytes text,
                                                   const char *name, struct nx_error *error)
{
    static const char *const end_markers[] = {"## END_GRAPH",
                                              "Graph Hash:", "#OUTPUT_SHARDING_BEGIN"};
    const uint8_t *start = text.data, *end = start + text.size;
    const uint8_t *graph = find_line(start, start, end, BEGIN_MARKER);
    size_t count = 0;
    for (const uint8_t *cursor = graph; cursor < end;
         cursor = find_line(start, cursor + 1, end, BEGIN_MARKER))
        count++;
    if (count > 1)
        return reject_multiple_graphs(count, name, error);
    for (size_t i = 0; i < NX_COUNT(end_markers); i++)
        end = find_line(start, graph, end, end_markers[i]);
    if (find_line(start, graph, end, "IR {") < end) {
        nx_fail(error, "%s is a log of XLA_SAVE_TENSORS_FILE in torch-xla's IR; expected HLO",
                name);
        nx_set_hint(error, "run the program again with XLA_SAVE_TENSORS_FMT=hlo");
        return nullptr;
    }
    /* Replace the text before the graph with spaces, so that errors report the original line
     * numbers. */
    uint8_t *copy = nx_copy_array(arena, start, (size_t)(end - start), 1);
    for (uint8_t *cursor = copy; cursor < copy + (graph - start); cursor++)
        *cursor = *cursor == '\n' || *cursor == '\r' ? *cursor : ' ';
    return hlo_read_text(arena, (struct nx_bytes){copy, (size_t)(end - start)}, name, error);
}

const struct hlo_reader saved_tensors_reader = {true, match_saved_tensors, read_graph};
