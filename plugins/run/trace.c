#include "trace.h"

#include "runtime/runtime.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

constexpr size_t FLUSH_BYTES = 256 << 10;
enum track_id { COMMAND_TRACK = 1, FIRST_RANK_TRACK };

struct trace {
    struct nx_output *output;
    struct nx_text pending;
    uint64_t origin;
    size_t named_ranks; /* whose tracks have their names */
    bool failed;
    struct nx_error error;
};

struct trace *trace_open(struct command *command, const char *path, uint64_t origin,
                         struct nx_error *error)
{
    struct trace *trace = NX_NEW(command->arena, struct trace, 1);
    trace->output = command_open_output(command, path, error);
    trace->origin = origin;
    trace->pending = nx_text_new(command->arena);
    nx_text_add(
        &trace->pending,
        "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"
        "{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":1,\"args\":{\"name\":\"nxcc run\"}}");
    return trace->output ? trace : nullptr;
}

const char *trace_prepare(struct trace *trace, const struct trace_label *label)
{
    json_t *event =
        json_pack("{ss ss ss si s{ss* ss* ss* ss*}}", "name", label->name, "cat", label->category,
                  "ph", "X", "pid", 1, "args", "instruction", label->instruction, "shape",
                  label->shape, "operations", label->operations, "source", label->source);
    char *members = json_dumps(event, JSON_COMPACT | JSON_EMBED);
    json_decref(event);
    if (!members) {
        trace->failed = true;
        nx_fail(&trace->error, "out of memory while writing the trace");
        return "";
    }
    nx_arena_own(trace->pending.arena, free, members);
    return members;
}

static void flush_trace(struct trace *trace)
{
    trace->failed = trace->failed || !nx_output_write(trace->output, trace->pending.data,
                                                      trace->pending.size, &trace->error);
    trace->pending.size = 0;
}

/* The format counts in microseconds. Integers keep the decimal point free of the locale. */
static void add_time(struct nx_text *text, const char *key, uint64_t nanoseconds)
{
    nx_text_printf(text, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, nanoseconds / 1000,
                   nanoseconds % 1000);
}

static size_t get_track(struct trace *trace, size_t rank)
{
    if (rank == RT_NO_RANK)
        return COMMAND_TRACK;
    for (; trace->named_ranks <= rank; trace->named_ranks++)
        nx_text_printf(&trace->pending,
                       ",\n{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":1,\"tid\":%zu,"
                       "\"args\":{\"name\":\"rank %zu\"}}",
                       FIRST_RANK_TRACK + trace->named_ranks, trace->named_ranks);
    return FIRST_RANK_TRACK + rank;
}

void trace_add_span(struct trace *trace, const char *prepared, size_t rank, uint64_t start,
                    uint64_t end)
{
    size_t track = get_track(trace, rank);
    nx_text_printf(&trace->pending, ",\n{\"tid\":%zu,", track);
    nx_text_add(&trace->pending, prepared);
    add_time(&trace->pending, "ts", start - trace->origin);
    add_time(&trace->pending, "dur", end - start);
    nx_text_add(&trace->pending, "}");
    if (trace->pending.size >= FLUSH_BYTES)
        flush_trace(trace);
}

bool trace_commit(struct trace *trace, struct nx_error *error)
{
    nx_text_add(&trace->pending, "\n]}\n");
    flush_trace(trace);
    if (trace->failed)
        *error = trace->error;
    return !trace->failed && nx_output_commit(trace->output, error);
}
