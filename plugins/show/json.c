/* Writes a module as JSON. Shapes, values and attributes use the syntax of HLO text. */
#include "show/json.h"
#include "show/show.h"

#include "base/json.h"
#include "hlo/print.h"
#include "hlo/signature.h"

constexpr int GRAPH_VERSION = 1;

json_t *entries_to_json(struct nx_arena *arena, struct nx_bytes entries)
{
    json_t *object = json_object();
    for (struct hlo_entry entry; hlo_read_next_entry(&entries, &entry);)
        json_object_set_new(object, nx_make_printable(arena, (const char *)entry.name.data),
                            nx_string_to_json(arena, (const char *)entry.value.data));
    return object;
}

/* Adds "shape", and its parts as "dtype" and "dims". */
static json_t *add_shape_members(struct nx_arena *arena, json_t *object,
                                 const struct hlo_shape *shape)
{
    struct nx_text text = nx_text_new(arena);
    hlo_print_shape(&text, shape);
    json_t *dims = hlo_is_array(shape) ? json_array() : json_null();
    for (size_t d = 0; d < shape->rank; d++)
        json_array_append_new(dims, shape->unbounded >> d & 1 ? json_null()
                                                              : json_integer(shape->dims[d]));
    json_object_set_new(object, "shape", nx_string_to_json(arena, text.data));
    json_object_set_new(object, "dtype", nx_string_to_json(arena, hlo_get_type_name(shape)));
    json_object_set_new(object, "dims", dims);
    return object;
}

static json_t *io_specs_to_json(struct nx_arena *arena, struct hlo_io_specs specs)
{
    json_t *array = json_array();
    for (size_t i = 0; i < specs.count; i++) {
        const struct hlo_io_spec *spec = &specs.items[i];
        json_t *object = json_pack("{so so}", "name", nx_string_to_json(arena, spec->name), "label",
                                   nx_string_to_json(arena, spec->label));
        json_array_append_new(array, add_shape_members(arena, object, spec->shape));
    }
    return array;
}

static json_t *literal_to_json(struct nx_arena *arena, const struct hlo_instruction *instruction)
{
    if (instruction->opcode != HLO_CONSTANT || !instruction->literal)
        return json_null();
    struct nx_text text = nx_text_new(arena);
    hlo_print_literal(&text, instruction->shape, instruction->literal);
    return json_string(text.data);
}

static json_t *instruction_to_json(struct nx_arena *arena,
                                   const struct hlo_instruction *instruction)
{
    json_t *operands = json_array(), *callees = json_array();
    for (size_t i = 0; i < instruction->operand_count; i++)
        json_array_append_new(operands, json_string(instruction->operands[i]->name));
    for (size_t i = 0; i < instruction->callee_count; i++)
        json_array_append_new(callees, json_string(instruction->callees[i]->name));
    const struct hlo_origin *origin = instruction->origin;
    json_t *object = json_pack(
        "{ss ss so so so so so so so}", "name", instruction->name, "opcode",
        hlo_get_opcode_name(instruction), "operands", operands, "callees", callees, "attributes",
        entries_to_json(arena, hlo_format_attributes(arena, instruction)), "value",
        literal_to_json(arena, instruction), "op_type", nx_string_to_json(arena, origin->op_type),
        "op_name", nx_string_to_json(arena, origin->op_name), "source",
        nx_string_to_json(arena, origin->source));
    return add_shape_members(arena, object, instruction->shape);
}

void open_json_array(struct nx_text *out, json_t *object, const char *key)
{
    const char *line = nx_json_format_line(out->arena, nx_json_own(out->arena, object));
    nx_text_printf(out, "%.*s,\"%s\":[", (int)strlen(line) - 1, line, key);
}

static void add_computation(struct nx_text *out, const struct hlo_computation *computation)
{
    json_t *parameters = json_array();
    for (size_t i = 0; i < computation->parameters.count; i++)
        json_array_append_new(parameters, json_string(computation->parameters.items[i]->name));
    open_json_array(out,
                    json_pack("{ss so ss}", "name", computation->name, "parameters", parameters,
                              "root", computation->root->name),
                    "instructions");
    for (size_t i = 0; i < computation->instructions.count; i++) {
        struct nx_arena *scratch = nx_arena_new(out->arena);
        json_t *object = instruction_to_json(scratch, computation->instructions.items[i]);
        const char *line = nx_json_format_line(scratch, nx_json_own(scratch, object));
        nx_text_add(out, i ? ",\n  " : "\n  ");
        nx_text_add(out, line);
        nx_arena_free(scratch);
    }
    nx_text_add(out, "]}");
}

struct nx_bytes inspect_write_json(struct nx_arena *arena, const struct hlo_module *module)
{
    struct nx_arena *c_locale = hlo_open_printer(arena).arena;
    struct nx_text out = nx_text_new(arena);
    struct hlo_signature signature = hlo_get_signature(arena, module);
    open_json_array(&out,
                    json_pack("{si so ss so so so}", "version", GRAPH_VERSION, "name",
                              nx_string_to_json(arena, module->name), "entry", module->entry->name,
                              "inputs", io_specs_to_json(arena, signature.inputs), "outputs",
                              io_specs_to_json(arena, signature.outputs), "settings",
                              entries_to_json(arena, hlo_format_settings(arena, module))),
                    "computations");
    for (size_t c = 0; c < module->computations.count; c++) {
        nx_text_add(&out, c ? ",\n " : "\n ");
        add_computation(&out, module->computations.items[c]);
    }
    nx_text_add(&out, "]}\n");
    nx_arena_free(c_locale);
    return hlo_text_to_bytes(&out);
}
