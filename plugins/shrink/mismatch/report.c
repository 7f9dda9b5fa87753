#include "report.h"

#include "base/json.h"
#include "base/number.h"
#include "support/io/io_specs.h"

#include <math.h>
#include <unistd.h>

constexpr size_t MAX_PRINTED_NUMBERS = 8;
constexpr size_t MAX_PRINTED_INPUTS = 8;

/* ---- Files ---- */

void remove_matching_files(const struct session *s, const char *directory, const char *pattern)
{
    struct nx_string_list names = command_list_directory(s->command, directory, pattern);
    for (size_t i = 0; i < names.count; i++)
        unlink(nx_format(s->arena, "%s/%s", directory, names.items[i]));
}

/* Returns the path of an array, relative to SMALL.tries/. */
static const char *format_array_name(const struct session *s, const char *subdirectory,
                                     size_t index)
{
    bool is_input = strcmp(subdirectory, "inputs") == 0;
    return nx_format(s->arena, "%s/%s%zu.npy", subdirectory, is_input ? "input" : "output", index);
}

static const char *format_array_path(const struct session *s, const char *subdirectory,
                                     size_t index)
{
    return nx_format(s->arena, "%s/%s", s->directory, format_array_name(s, subdirectory, index));
}

[[nodiscard]] static bool save_arrays(struct session *s, const char *subdirectory,
                                      const struct hlo_io_specs *specs, const void *const *data)
{
    const char *directory = nx_format(s->arena, "%s/%s", s->directory, subdirectory);
    if (!nx_make_directories(directory, s->error))
        return false;
    remove_matching_files(s, directory, "(in|out)put[0-9]+\\.npy(\\.meta)?");
    for (size_t i = 0; i < specs->count; i++) {
        struct nx_tensor tensor = io_spec_to_tensor(&specs->items[i]);
        tensor.data = data[i];
        if (!nx_npy_write(s->arena, format_array_path(s, subdirectory, i), &tensor, s->error))
            return false;
        const char *name = format_array_name(s, subdirectory, i);
        NX_PUSH(s->arena, &s->mismatch.file_names, name);
        if (nx_npy_format_meta(s->arena, tensor.type))
            NX_PUSH(s->arena, &s->mismatch.file_names,
                    nx_format(s->arena, "%s" NX_NPY_META_SUFFIX, name));
    }
    return true;
}

bool save_probe_files(struct session *s, const struct probe *probe)
{
    const struct hlo_signature *signature = probe->signature;
    s->mismatch.file_names.count = 0;
    copy_log(s, probe->log_path, s->log);
    return save_arrays(s, "inputs", &signature->inputs, probe->inputs) &&
           save_arrays(s, "host", &signature->outputs, (const void *const *)probe->host_outputs) &&
           save_arrays(s, "device", &signature->outputs,
                       (const void *const *)probe->device_outputs);
}

/* ---- Text ---- */

/* Appends a line with the shape, the numbers from index `start` on, and the file. */
static void add_array_line(struct nx_text *text, const char *title, const struct hlo_shape *shape,
                           const void *data, size_t start, const char *path)
{
    size_t count = hlo_count_elements(shape) * nx_get_component_count(shape->type);
    size_t end = NX_MIN(count, start + MAX_PRINTED_NUMBERS);
    nx_text_printf(text, "  %s: %s {%s", nx_make_printable(text->arena, title),
                   hlo_shape_to_text(text->arena, shape), start > 0 ? "..., " : "");
    for (size_t i = start; i < end; i++)
        nx_text_printf(text, "%s%.7g", i > start ? ", " : "", nx_get_number(shape->type, data, i));
    nx_text_printf(text, "%s} in %s\n", end < count ? ", ..." : "",
                   nx_make_printable(text->arena, path));
}

/* Returns the number of instructions that compute something. */
static size_t count_operations(const struct hlo_computation *computation)
{
    size_t count = 0;
    for (size_t i = 0; i < computation->instructions.count; i++)
        count += hlo_get_category(computation->instructions.items[i]) != HLO_CATEGORY_STRUCTURAL;
    return count;
}

static const char *format_fault(const struct session *s, const struct probe *probe, size_t output)
{
    struct nx_arena *arena = s->arena;
    const struct hlo_instruction *instruction = probe->subgraph.outputs.items[output].instruction;
    const struct nx_difference *difference = &probe->outputs[output].difference;
    struct nx_text text = nx_text_new(arena);
    nx_text_printf(&text, "First wrong instruction: %s, opcode %s\n",
                   hlo_describe_instruction(arena, instruction), hlo_get_opcode_name(instruction));
    if (probe->scope_description)
        nx_text_printf(&text, "  in %s\n", nx_make_printable(arena, probe->scope_description));
    if (count_operations(probe->subgraph.module->entry) > 1)
        nx_text_add(&text,
                    "  It is right alone, and wrong together with the other instructions.\n");
    const struct hlo_io_specs *inputs = &probe->signature->inputs;
    for (size_t i = 0; i < NX_MIN(inputs->count, MAX_PRINTED_INPUTS); i++)
        add_array_line(
            &text,
            nx_format(arena, "input%zu (%s)", i, probe->subgraph.inputs.items[i].instruction->name),
            inputs->items[i].shape, probe->inputs[i], 0, format_array_path(s, "inputs", i));
    if (inputs->count > MAX_PRINTED_INPUTS)
        nx_text_printf(&text, "  and %zu more inputs\n", inputs->count - MAX_PRINTED_INPUTS);
    const struct hlo_shape *shape = probe->signature->outputs.items[output].shape;
    size_t start = difference->worst_index / MAX_PRINTED_NUMBERS * MAX_PRINTED_NUMBERS;
    add_array_line(&text, "host", shape, probe->host_outputs[output], start,
                   format_array_path(s, "host", output));
    add_array_line(&text, "device", shape, probe->device_outputs[output], start,
                   format_array_path(s, "device", output));
    nx_text_printf(&text, "  %zu of %zu numbers differ, most at index %zu: %s\n",
                   difference->mismatch_count, difference->count, difference->worst_index,
                   nx_format_difference(arena, difference));
    return text.data;
}

/* ---- JSON ---- */

static json_t *number_to_json(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *fault_to_json(const struct session *s, const struct probe *probe, size_t output)
{
    struct nx_arena *arena = s->arena;
    const struct hlo_instruction *instruction = probe->subgraph.outputs.items[output].instruction;
    const struct nx_difference *difference = &probe->outputs[output].difference;
    json_t *inputs = json_array();
    for (size_t i = 0; i < probe->signature->inputs.count; i++)
        json_array_append_new(
            inputs,
            json_pack("{so ss so}", "instruction",
                      nx_string_to_json(arena, probe->subgraph.inputs.items[i].instruction->name),
                      "shape", hlo_shape_to_text(arena, probe->signature->inputs.items[i].shape),
                      "path", nx_string_to_json(arena, format_array_path(s, "inputs", i))));
    return json_pack(
        "{so ss so so so so so so sI sI sI so so}", "instruction",
        nx_string_to_json(arena, instruction->name), "opcode", hlo_get_opcode_name(instruction),
        "op_name", nx_string_to_json(arena, instruction->origin->op_name), "source",
        nx_string_to_json(arena, instruction->origin->source), "scope",
        nx_string_to_json(arena, probe->scope_description), "inputs", inputs, "host_result",
        nx_string_to_json(arena, format_array_path(s, "host", output)), "device_result",
        nx_string_to_json(arena, format_array_path(s, "device", output)), "count",
        (json_int_t)difference->count, "mismatch_count", (json_int_t)difference->mismatch_count,
        "worst_index", (json_int_t)difference->worst_index, "host_value",
        number_to_json(difference->worst_reference), "device_value",
        number_to_json(difference->worst_actual));
}

void describe_result(struct session *s, const struct probe *probe, bool is_located)
{
    size_t output = find_output(probe, is_located ? OUTPUT_WRONG : OUTPUT_ROUNDED);
    const struct hlo_instruction *instruction = probe->subgraph.outputs.items[output].instruction;
    s->first.signature = nx_format(s->arena, "wrong result of %s",
                                   is_located ? hlo_get_opcode_name(instruction) : "the model");
    s->mismatch.difference =
        nx_format(s->arena, "output%zu: %s", output,
                  nx_format_difference(s->arena, &probe->outputs[output].difference));
    if (!is_located)
        return;
    s->mismatch.text = format_fault(s, probe, output);
    s->mismatch.json = nx_json_own(s->arena, fault_to_json(s, probe, output));
}
