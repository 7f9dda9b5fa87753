#include "fuse/fuser.h"

#include "pass.h"

void opt_emit_unfused(struct opt_fuser *f, struct opt_node *node)
{
    struct nx_arena *arena = f->builder.module->arena;
    struct hlo_instruction *copy = hlo_instruction_clone(arena, node->instruction);
    /* Assign all operands to regions first: closing one operand's region early would exclude the
     * next operand from it. */
    for (size_t k = 0; k < copy->operand_count; k++) {
        struct opt_node *source = opt_get_source_node(f, opt_get_node(f, copy->operands[k]));
        if (source->in_loop && !source->value)
            opt_join_regions(f, source);
    }
    for (size_t k = 0; k < copy->operand_count; k++)
        copy->operands[k] = opt_materialize_node(f, opt_get_node(f, copy->operands[k]));
    hlo_append_instruction(arena, f->builder.computation, copy);
    node->value = copy;
}

struct hlo_instruction *opt_materialize_node(struct opt_fuser *f, struct opt_node *node)
{
    if (node->in_loop && !node->value) {
        opt_join_regions(f, node);
        opt_close_region(f, node);
    } else if (!node->value) {
        opt_emit_unfused(f, node);
    }
    return node->value;
}

size_t opt_get_operand_entry(struct opt_fuser *f, struct opt_node *node)
{
    if (node->body == f->body_serial)
        return node->entry;
    struct opt_node *source = opt_get_source_node(f, node);
    if (source == node) {
        node->entry = opt_body_add_parameter(f->body, node->value);
    } else {
        size_t input = opt_get_operand_entry(f, source);
        node->entry = opt_body_add_instruction(f->body, node->instruction, &input);
    }
    node->body = f->body_serial;
    return node->entry;
}

static void count_use(struct opt_fuser *f, const struct hlo_instruction *used, size_t user)
{
    struct opt_node *source = opt_get_source_node(f, opt_get_node(f, used));
    source->use_count++;
    source->last_user = user;
}

static void analyze_uses(struct opt_fuser *f, const struct hlo_computation *computation)
{
    size_t count = computation->instructions.count;
    const size_t *direct_uses = hlo_count_uses(f->scratch, computation);
    for (size_t i = 0; i < count; i++) {
        struct hlo_instruction *instruction = computation->instructions.items[i];
        f->nodes[i].instruction = instruction;
        f->nodes[i].in_loop =
            opt_is_computed_in_loop(instruction) || opt_is_moved_in_loop(instruction);
        for (size_t k = 0; k < instruction->operand_count; k++) {
            const struct hlo_instruction *operand = instruction->operands[k];
            if (direct_uses[operand->index] == 1)
                opt_get_node(f, operand)->only_user = &f->nodes[i];
            if (!hlo_is_view_or_reshape(instruction) || hlo_is_view_or_reshape(operand))
                count_use(f, operand, i);
        }
    }
    count_use(f, computation->root, count);
}

/* Returns true if computing `node` now keeps less memory live than deferring it. */
static bool frees_memory(const struct opt_fuser *f, const struct opt_node *node)
{
    const struct hlo_instruction *instruction = node->instruction;
    const struct opt_node *freed = nullptr;
    for (size_t k = 0; k < instruction->operand_count; k++) {
        const struct opt_node *source =
            opt_get_source_node(f, opt_get_node(f, instruction->operands[k]));
        enum hlo_opcode opcode = source->instruction->opcode;
        bool is_deferred = source->in_loop && !source->region;
        if (source->last_user != instruction->index || is_deferred || opcode == HLO_PARAMETER ||
            opcode == HLO_CONSTANT)
            continue;
        if (freed && freed != source)
            return true;
        freed = source;
    }
    return instruction->opcode == HLO_REDUCE;
}

static void visit_node(struct opt_fuser *f, struct opt_node *node)
{
    const struct hlo_instruction *instruction = node->instruction;
    if (node->in_loop) {
        if (frees_memory(f, node))
            opt_join_regions(f, node);
    } else if (hlo_is_view_or_reshape(instruction)) {
        /* No kernel reads through two consecutive links. */
        if (hlo_is_view_or_reshape(instruction->operands[0]))
            opt_materialize_node(f, opt_get_node(f, instruction->operands[0]));
    } else if (instruction->opcode == HLO_DOT && instruction->shape->type == NX_F32) {
        opt_fuse_dot(f, node);
    } else {
        opt_emit_unfused(f, node);
    }
}

static void fuse_computation(struct opt_body *body, struct hlo_computation *computation,
                             const struct nx_activity *activity)
{
    struct hlo_module *module = body->module;
    size_t count = computation->instructions.count;
    struct opt_fuser f = {
        .builder = {module, computation, nullptr}, .body = body, .body_serial = 1};
    f.scratch = nx_arena_new(body->scratch);
    f.nodes = NX_NEW(f.scratch, struct opt_node, count);
    analyze_uses(&f, computation);

    computation->instructions.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct hlo_instruction *instruction = f.nodes[i].instruction;
        nx_report_item(activity, instruction->name, instruction->origin->source);
        visit_node(&f, &f.nodes[i]);
    }
    struct nx_bytes names = hlo_get_bytes(computation->root, HLO_ATTR_NEFF_OUTPUT_NAMES);
    computation->root = opt_materialize_node(&f, opt_get_node(&f, computation->root));
    for (size_t i = 0; i < computation->parameters.count; i++)
        computation->parameters.items[i] =
            opt_get_node(&f, computation->parameters.items[i])->value;
    nx_arena_free(f.scratch);

    opt_fuse_attention(body, computation);
    hlo_set_bytes(module->arena, computation->root, HLO_ATTR_NEFF_OUTPUT_NAMES, names.data,
                  names.size);
}

bool opt_fuse_module(struct hlo_module *module, const struct opt_settings *settings,
                     struct nx_error *)
{
    struct opt_computations program = opt_find_program_computations(module);
    struct opt_body body = opt_body_new(module, nx_arena_new(module->arena));
    for (size_t i = 0; i < program.count; i++)
        fuse_computation(&body, program.items[i], settings->activity);
    nx_arena_free(body.scratch);
    hlo_canonicalize_module(module);
    return true;
}
