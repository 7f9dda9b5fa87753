/* Writes a module in Graphviz's DOT format: a node for each instruction, and a cluster for each
 * computation that the entry calls. */
#include "show/dot.h"

#include "hlo/build.h"
#include "hlo/print.h"

constexpr int MAX_LINE_LENGTH = 48;
constexpr int MAX_PRINTED_ELEMENTS = 8;

void dot_add_line(struct dot_writer *writer, const char *prefix, const char *text,
                  const char *suffix)
{
    char line[MAX_LINE_LENGTH + 1];
    size_t length = strlen(text), escaped_length = nx_escape_text(line, sizeof line, text, length);
    nx_text_add(&writer->out, prefix);
    for (size_t i = 0; i < escaped_length; i++)
        if (strchr("<>&\"", line[i]))
            nx_text_printf(&writer->out, "&#%d;", line[i]);
        else if (line[i] == '\\')
            nx_text_add(&writer->out, "\\\\");
        else
            nx_text_add_bytes(&writer->out, &line[i], 1);
    nx_text_add(&writer->out, escaped_length < length ? "..." : "");
    nx_text_add(&writer->out, suffix);
}

void dot_add_detail(struct dot_writer *writer, const char *text)
{
    if (text && text[0])
        dot_add_line(writer, "<br/><font point-size=\"9\" color=\"gray25\">", text, "</font>");
}

static void add_details(struct dot_writer *writer, const struct hlo_instruction *instruction)
{
    if (instruction->opcode == HLO_CONSTANT && hlo_is_array(instruction->shape) &&
        hlo_count_elements(instruction->shape) <= MAX_PRINTED_ELEMENTS) {
        struct nx_text value = nx_text_new(writer->scratch);
        hlo_print_literal(&value, instruction->shape, instruction->literal);
        dot_add_line(writer, " = ", value.data, "");
    }
    if (instruction->opcode == HLO_PARAMETER)
        dot_add_detail(writer, instruction->origin->op_name);
    struct nx_bytes texts = hlo_format_attributes(writer->scratch, instruction);
    for (struct hlo_entry entry; hlo_read_next_entry(&texts, &entry);)
        dot_add_detail(writer, nx_format(writer->scratch, "%s=%s", (const char *)entry.name.data,
                                         (const char *)entry.value.data));
    enum hlo_opcode combiner;
    for (size_t i = 0; i < instruction->callee_count; i++)
        if (!(writer->drawn && writer->drawn[instruction->callees[i]->index]) &&
            hlo_is_binary_combiner(instruction->callees[i], &combiner))
            dot_add_detail(writer, nx_format(writer->scratch, "by %s", hlo_opcodes[combiner].name));
    const char *source = instruction->origin->source;
    const char *slash = source ? strrchr(source, '/') : nullptr;
    if (source && source[0])
        dot_add_line(writer, "<br/><font point-size=\"9\" color=\"blue4\">",
                     slash && slash[1] ? slash + 1 : source, "</font>");
}

static const char *get_fill_color(const struct dot_writer *writer,
                                  const struct hlo_instruction *instruction)
{
    if (instruction == writer->focus)
        return "gold";
    if (instruction->opcode == HLO_PARAMETER)
        return "lightblue";
    if (instruction->opcode == HLO_DOT || instruction->opcode == HLO_CONVOLUTION)
        return "palegreen";
    if (hlo_has_trait(instruction, HLO_COLLECTIVE) || instruction->opcode == HLO_CUSTOM_CALL)
        return "lightpink";
    return instruction->opcode == HLO_CONSTANT ? "gray92" : "white";
}

void dot_add_instruction(struct dot_writer *writer, const struct hlo_instruction *instruction,
                         bool is_result)
{
    nx_text_printf(&writer->out, " [fillcolor=%s, %slabel=<", get_fill_color(writer, instruction),
                   is_result ? "peripheries=2, " : "");
    dot_add_line(writer, "<b>", hlo_get_opcode_name(instruction), "</b>");
    dot_add_line(writer, "  %", instruction->name, "");
    dot_add_line(writer, "<br/>", hlo_shape_to_text(writer->scratch, instruction->shape), "");
    add_details(writer, instruction);
    nx_text_add(&writer->out, ">];\n");
}

static void add_edges(struct dot_writer *writer, size_t c,
                      const struct hlo_instruction *instruction)
{
    bool ordered = instruction->operand_count > 1 && !hlo_has_trait(instruction, HLO_COMMUTATIVE);
    for (size_t i = 0; i < instruction->operand_count; i++) {
        nx_text_printf(&writer->out, "  n%zu_%zu -> n%zu_%zu", c, instruction->operands[i]->index,
                       c, instruction->index);
        if (ordered)
            nx_text_printf(&writer->out, " [label=\" %zu\"]", i);
        nx_text_add(&writer->out, ";\n");
    }
    for (size_t i = 0; i < instruction->callee_count; i++) {
        const struct hlo_computation *callee = instruction->callees[i];
        if (writer->drawn[callee->index])
            nx_text_printf(
                &writer->out, "  n%zu_%zu -> n%zu_%zu [style=dashed, ltail=cluster%zu];\n",
                callee->index, callee->root->index, c, instruction->index, callee->index);
    }
}

static void add_computation(struct dot_writer *writer, const struct hlo_computation *computation,
                            bool is_cluster)
{
    nx_text_printf(&writer->out, "  subgraph %s%zu {\n", is_cluster ? "cluster" : "entry",
                   computation->index);
    if (is_cluster)
        dot_add_line(writer, "    color=gray60; label=<", computation->name, ">;\n");
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        nx_text_printf(&writer->out, "    n%zu_%zu", computation->index, instruction->index);
        dot_add_instruction(writer, instruction, instruction == computation->root);
    }
    nx_text_add(&writer->out, "  }\n");
    for (size_t i = 0; i < computation->instructions.count; i++)
        add_edges(writer, computation->index, computation->instructions.items[i]);
}

struct dot_writer dot_begin_graph(struct nx_arena *arena)
{
    struct dot_writer writer = {.out = nx_text_new(arena),
                                .scratch = hlo_open_printer(arena).arena};
    nx_text_add(&writer.out, "digraph {\n"
                             "  graph [fontname=Helvetica, compound=true, ranksep=0.3];\n"
                             "  node [fontname=Helvetica, fontsize=11, shape=box, "
                             "style=\"rounded,filled\"];\n"
                             "  edge [fontname=Helvetica, fontsize=9, color=gray40];\n");
    return writer;
}

struct nx_bytes dot_end_graph(struct dot_writer *writer)
{
    nx_text_add(&writer->out, "}\n");
    nx_arena_free(writer->scratch);
    return hlo_text_to_bytes(&writer->out);
}

struct nx_bytes inspect_write_dot(struct nx_arena *arena, const struct hlo_module *module,
                                  const struct hlo_instruction *focus)
{
    struct dot_writer writer = dot_begin_graph(arena);
    writer.focus = focus;
    writer.drawn = NX_NEW(arena, bool, module->computations.count);
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        /* A scalar binary combiner, such as a sum, is named in its caller's node and not drawn. */
        enum hlo_opcode combiner;
        bool is_entry = computation == module->entry;
        writer.drawn[c] = is_entry || computation->root->shape->rank > 0 ||
                          !hlo_is_binary_combiner(computation, &combiner);
        if (writer.drawn[c])
            add_computation(&writer, computation, !is_entry);
    }
    return dot_end_graph(&writer);
}
