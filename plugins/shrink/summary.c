/* Prints the final summary: the graph, its source lines, and the details for a bug report to
 * AWS. */
#include "session.h"

#include "base/clock.h"
#include "base/json.h"
#include "hlo/io.h"
#include "support/print.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

constexpr int MAX_PRINTED_INSTRUCTIONS = 40;
constexpr int MAX_PRINTED_BYTES = 16384;
constexpr int MAX_PRINTED_SOURCES = 20;

struct summary {
    struct nx_string_list command; /* reproduces the failure; empty with --test */
    struct nx_string_list dropped; /* flags that the failure does not require */
    const char *vendor_version;
    double seconds;
};

static bool is_library_file(const char *file)
{
    return !file || strstr(file, "/site-packages/") || strstr(file, "/dist-packages/");
}

/* The innermost frame is often framework code, so the nearest user frame is appended. */
static const char *format_source(struct nx_arena *arena, const struct hlo_origin *origin)
{
    const struct hlo_frame *frame = origin->explicit_frame;
    while (frame && is_library_file(frame->location.file))
        frame = frame->parent;
    if (!frame || !origin->source || !is_library_file(origin->source))
        return origin->source;
    return nx_format(arena, "%s, from %s:%" PRId64, origin->source, frame->location.file,
                     frame->location.line);
}

/* Names repeat across computations, so the key also has the opcode and `source`, which may be NULL.
 */
static const char *format_identity(struct nx_arena *arena,
                                   const struct hlo_instruction *instruction, const char *source)
{
    return nx_format(arena, "%s %d %s", instruction->name, (int)instruction->opcode, source ?: "");
}

/* The retained copy of `instruction` has the same source, or none if it lost its caller. */
static bool is_retained(struct nx_arena *arena, const struct nx_map *retained,
                        const struct hlo_instruction *instruction)
{
    const char *with_source = format_identity(arena, instruction, instruction->origin->source);
    const char *without_source = format_identity(arena, instruction, nullptr);
    return nx_map_get(retained, with_source, strlen(with_source)) ||
           nx_map_get(retained, without_source, strlen(without_source));
}

/* In `model`, an instruction without a location inherits its caller's. */
void collect_sources(struct session *s, const struct hlo_module *model,
                     const struct hlo_module *renamed, const struct hlo_module *reduced)
{
    struct nx_arena *arena = s->arena;
    struct nx_map *retained = nx_map_new(arena), *seen = nx_map_new(arena);
    for (size_t c = 0; c < reduced->computations.count; c++)
        for (size_t i = 0; i < reduced->computations.items[c]->instructions.count; i++) {
            const struct hlo_instruction *copy =
                reduced->computations.items[c]->instructions.items[i];
            const char *key = format_identity(arena, copy, copy->origin->source);
            *nx_map_get_slot(retained, key, strlen(key)) = retained;
        }
    for (size_t c = 0; c < model->computations.count; c++)
        for (size_t i = 0; i < model->computations.items[c]->instructions.count; i++) {
            const struct hlo_instruction *instruction =
                model->computations.items[c]->instructions.items[i];
            const char *source =
                is_retained(arena, retained, renamed->computations.items[c]->instructions.items[i])
                    ? format_source(arena, instruction->origin)
                    : nullptr;
            if (!source || nx_map_get(seen, source, strlen(source)))
                continue;
            *nx_map_get_slot(seen, source, strlen(source)) = seen;
            NX_PUSH(arena, &s->sources, source);
        }
}

/* Omits the source location tables, which would dominate a small graph; the source lines are
 * printed separately. */
static struct nx_bytes format_without_locations(struct nx_arena *arena,
                                                const struct hlo_module *original)
{
    struct hlo_module *module = hlo_module_clone(arena, original);
    for (size_t c = 0; c < module->computations.count; c++)
        for (size_t i = 0; i < module->computations.items[c]->instructions.count; i++) {
            struct hlo_instruction *instruction =
                module->computations.items[c]->instructions.items[i];
            struct hlo_origin origin = {.op_name = instruction->origin->op_name};
            instruction->origin = nx_copy_array(arena, &origin, 1, sizeof origin);
        }
    return hlo_write_text(arena, module);
}

struct nx_string_list build_reproduction_command(const struct session *s, const char *path)
{
    struct nx_string_list line = {0};
    if (s->test_case.test)
        return line;
    NX_PUSH(s->arena, &line, s->test_case.vendor ? "neuronx-cc" : "nxcc");
    NX_PUSH(s->arena, &line, "compile");
    NX_PUSH(s->arena, &line, path[0] == '-' ? nx_format(s->arena, "./%s", path) : path);
    if (!s->test_case.vendor)
        NX_PUSH(s->arena, &line, "--backend=host");
    for (size_t i = 0; i < s->flags.count; i++)
        for (size_t k = 0; k < s->flags.items[i].arguments.count; k++)
            if (!s->test_case.vendor || !s->flags.items[i].is_nxcc_only)
                NX_PUSH(s->arena, &line, s->flags.items[i].arguments.items[k]);
    return line;
}

static struct nx_string_list list_dropped_flags(const struct session *s)
{
    struct nx_string_list dropped = {0};
    for (size_t i = 0, retained = 0; i < s->test_case.flags.count; i++) {
        struct nx_string_list strings = s->test_case.flags.items[i].arguments;
        if (retained < s->flags.count && s->flags.items[retained].arguments.items == strings.items)
            retained++;
        else
            NX_PUSH(s->arena, &dropped, nx_format_shell_command(s->arena, strings));
    }
    return dropped;
}

static json_t *strings_to_json(struct nx_arena *arena, struct nx_string_list strings)
{
    return nx_strings_to_json(arena, strings.items, strings.count);
}

static json_t *summary_to_json(const struct session *s, const struct summary *summary)
{
    struct nx_arena *arena = s->arena;
    return json_pack(
        "{si so so sI sI sI sI sI sb sb sb sb sf so so so ss so so so sO?}", "version", 1, "output",
        nx_string_to_json(arena, s->output), "signature",
        nx_string_to_json(arena, s->first.signature), "tries", (json_int_t)s->attempts,
        "tries_recalled", (json_int_t)s->cache_hit_count, "tries_inconclusive",
        (json_int_t)s->inconclusive_count, "instructions_before",
        (json_int_t)s->instructions_before, "instructions_after", (json_int_t)s->best.instructions,
        "finished", !s->is_out_of_attempts, "stopped_early", s->has_stopped_early, "flaky",
        s->is_flaky, "anonymized", s->anonymizes, "seconds", summary->seconds, "command",
        s->test_case.test ? json_null() : strings_to_json(arena, summary->command), "dropped_flags",
        strings_to_json(arena, summary->dropped), "sources", strings_to_json(arena, s->sources),
        "nxcc_version", s->command->host->version, "vendor_version",
        nx_string_to_json(arena, summary->vendor_version), "runtime_version",
        nx_string_to_json(arena, s->mismatch.runtime_version), "ticket",
        nx_string_to_json(arena, s->ticket_path), "mismatch", s->mismatch.json);
}

static void print_field(const struct session *s, const char *name, const char *value)
{
    printf("  %-11s%s\n", name, nx_make_printable(s->arena, value));
}

static void print_graph(const struct session *s, const struct hlo_module *reduced,
                        struct nx_string_list sources)
{
    struct nx_bytes text = {0};
    if (s->best.instructions <= MAX_PRINTED_INSTRUCTIONS &&
        s->best.bytes.size <= MAX_PRINTED_BYTES * 16)
        text = format_without_locations(s->arena, reduced);
    if (text.size > 0 && text.size <= MAX_PRINTED_BYTES)
        printf("%.*s\n", (int)text.size, (const char *)text.data);
    if (sources.count == 0)
        return;
    puts("Source lines that remain:");
    for (size_t i = 0; i < sources.count && i < MAX_PRINTED_SOURCES; i++)
        printf("  %s\n", nx_make_printable(s->arena, sources.items[i]));
    if (sources.count > MAX_PRINTED_SOURCES)
        printf("  and %zu more\n", sources.count - MAX_PRINTED_SOURCES);
    putchar('\n');
}

static void print_text(const struct session *s, const struct summary *summary)
{
    struct nx_arena *arena = s->arena;
    printf("Shrunk from %zu instructions to %zu in %zu tr%s and %.1f s", s->instructions_before,
           s->best.instructions, s->attempts, s->attempts == 1 ? "y" : "ies", summary->seconds);
    puts(s->is_resumed ? ", resumed from a previous run." : ".");
    if (s->is_out_of_attempts)
        puts("--max-tries ended the search. Repeat the command to resume.");
    if (s->has_stopped_early)
        puts("The search stopped early: further tries would gain too little. The failure probably "
             "depends on the number of instructions.");
    if (s->inconclusive_count > 0)
        printf("%zu of the tries were killed, timed out or failed by chance, and counted as no "
               "failure.\n",
               s->inconclusive_count);
    if (summary->dropped.count > 0)
        printf("The failure does not need: %s\n",
               nx_make_printable(arena, nx_join_strings(arena, summary->dropped, " ")));
    puts(s->test_case.vendor ? "\nFor a report to AWS:" : "");
    print_field(s, "file:", s->output);
    if (s->test_case.test)
        return;
    print_field(s, "command:", nx_format_shell_command(arena, summary->command));
    print_field(s, "signature:", s->first.signature);
    if (s->test_case.vendor)
        print_field(s, "compiler:", summary->vendor_version ? summary->vendor_version : "unknown");
    if (s->mismatch.runtime_version)
        print_field(s, "runtime:", s->mismatch.runtime_version);
    print_field(s, "nxcc:", s->command->host->version);
    print_field(s, "log:", s->log);
    if (s->ticket_path)
        print_field(s, "archive:", s->ticket_path);
    if (s->test_case.vendor && !s->anonymizes)
        printf("The file has your model's names and source paths%s: --anonymize removes them.\n",
               s->test_case.is_mismatch ? ", and the archive has its real values" : "");
}

bool print_summary(struct session *s, const struct hlo_module *reduced)
{
    struct summary summary = {
        .command = build_reproduction_command(s, s->output),
        .dropped = list_dropped_flags(s),
        .vendor_version = s->dependencies.vendor_version,
        .seconds = (double)(nx_get_monotonic_ns() - s->start_time) / NX_NANOSECONDS_PER_SECOND,
    };
    s->command->host->activity(s->command->host, NXCC_ACTIVITY_JOB, nullptr, nullptr);
    if (command_get_value(s->command, "json")->integer)
        return print_json_report(summary_to_json(s, &summary), s->error);
    print_graph(s, reduced, s->sources);
    if (s->mismatch.text)
        puts(s->mismatch.text);
    print_text(s, &summary);
    return flush_standard_output(s->error);
}
