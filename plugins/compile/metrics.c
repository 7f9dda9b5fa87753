/* Compile metrics: global_metric_store.json, and the analyses that are logged. */
#include "compilation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

constexpr int METRICS_FORMAT = 1;
constexpr int MAX_LOGGED_VALUES = 10;

static void log_opcode_counts(struct compilation *c)
{
    size_t counts[HLO_OPCODE_COUNT] = {0};
    for (size_t i = 0; i < c->module->computations.count; i++) {
        const struct hlo_computation *computation = c->module->computations.items[i];
        for (size_t j = 0; j < computation->instructions.count; j++)
            counts[computation->instructions.items[j]->opcode]++;
    }
    for (size_t opcode = 0; opcode < HLO_OPCODE_COUNT; opcode++)
        if (counts[opcode] > 0)
            LOG(c->command, INFO, "Opcode count: %s %zu", hlo_opcodes[opcode].name, counts[opcode]);
}

static void log_instruction(struct compilation *c, const char *heading,
                            const struct hlo_instruction *instruction)
{
    LOG(c->command, INFO, "%s: %s %s %s, %s", heading,
        hlo_describe_instruction(c->arena, instruction), hlo_opcodes[instruction->opcode].name,
        hlo_shape_to_text(c->arena, instruction->shape),
        nx_format_size(hlo_get_shape_bytes(instruction->shape)).text);
}

static int compare_size_descending(const void *left, const void *right)
{
    const struct hlo_instruction *const *a = left, *const *b = right;
    size_t a_bytes = hlo_get_shape_bytes((*a)->shape), b_bytes = hlo_get_shape_bytes((*b)->shape);
    if (a_bytes != b_bytes)
        return a_bytes > b_bytes ? -1 : 1;
    return ((*a)->index > (*b)->index) - ((*a)->index < (*b)->index);
}

static void log_largest_values(struct compilation *c)
{
    size_t count = c->module->entry->instructions.count;
    struct hlo_instruction **sorted =
        nx_copy_array(c->arena, c->module->entry->instructions.items, count, sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_size_descending);
    for (size_t i = 0; i < count && i < MAX_LOGGED_VALUES; i++)
        log_instruction(c, "Large value", sorted[i]);
}

void log_program_metrics(struct compilation *c)
{
    if (c->request->flags.internal_log_additional_qor_metrics)
        log_opcode_counts(c);
    if (c->request->flags.enable_internal_memory_analysis)
        log_largest_values(c);
    if (c->request->flags.internal_hlo_analyze_schedule)
        for (size_t i = 0; i < c->module->entry->instructions.count; i++)
            log_instruction(c, "Scheduled", c->module->entry->instructions.items[i]);
}

static const char *get_run_id(struct compilation *c)
{
    const char *flag_value = c->request->flags.run_id;
    if (flag_value)
        return flag_value;
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits)
        bits = (uint64_t)time(nullptr) << 32 | (uint64_t)getpid();
    return nx_format(c->arena, "%016" PRIx64, bits);
}

static const char *get_timestamp(struct compilation *c)
{
    const char *flag_value = c->request->flags.metrics_timestamp;
    if (flag_value)
        return flag_value;
    time_t now = time(nullptr);
    struct tm utc;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
    return nx_strdup(c->arena, text);
}

bool write_metrics(struct compilation *c, struct nx_error *error)
{
    if (!c->request->flags.submit_metrics)
        return true;
    json_t *costs = json_array();
    for (size_t i = 0; i < c->costs.count; i++) {
        const struct job_cost *cost = &c->costs.items[i];
        json_array_append_new(costs,
                              json_pack("{ss sf sI}", "name", cost->name, "seconds", cost->seconds,
                                        "peak_memory_bytes", (json_int_t)cost->peak_memory));
    }
    size_t instruction_count = c->module ? hlo_count_instructions(c->module) : 0;
    json_t *metrics =
        json_pack("{si so so ss so sI sI}", "version", METRICS_FORMAT, "run_id",
                  nx_string_to_json(c->arena, get_run_id(c)), "timestamp",
                  nx_string_to_json(c->arena, get_timestamp(c)), "target",
                  c->request->target.target.name, "jobs", costs, "instructions",
                  (json_int_t)instruction_count, "arena_bytes", (json_int_t)c->arena_bytes);
    nx_json_own(c->arena, metrics);
    const char *path = "global_metric_store.json";
    return command_register_output(c->command, path, error) &&
           nx_file_write(c->arena, path, nx_json_format_document(c->arena, metrics), error);
}
