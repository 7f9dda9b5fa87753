/* Replaces each custom call by its definition, from hlo/custom_calls.def. */
#include "lower/custom_call.h"

#include "hlo/callback.h"
#include "hlo/lapack.h"

#include <stdlib.h>
#include <string.h>

constexpr int MAX_PRINTED_OPERANDS = 6;
constexpr int MAX_PRINTED_BYTES = 80;

static opt_definition expand_identity;

#define DEFINED(count, function) .operand_count = (count), .define = (function)
#define REFUSED(reason) .unsupported_reason = (reason)
#define UNDEFINED REFUSED("no definition of what it computes is public")
#define EXECUTED REFUSED("only the executor runs it")
#define CUSTOM_CALL(name, aws, host) {name, host},

static const struct target {
    const char *name;
    int operand_count;
    opt_definition *define;
    const char *unsupported_reason; /* set if `define` is NULL */
} targets[] = {
#include "hlo/custom_calls.def"
};

static const struct target *find_target(const struct hlo_instruction *instruction)
{
    const char *name = hlo_get_string(instruction, HLO_ATTR_CUSTOM_CALL_TARGET);
    if (strlen(name) != hlo_get_bytes(instruction, HLO_ATTR_CUSTOM_CALL_TARGET).size)
        return nullptr;
    for (size_t i = 0; i < NX_COUNT(targets); i++)
        if (strcmp(targets[i].name, name) == 0)
            return &targets[i];
    return nullptr;
}

static const char *escape_attribute(const struct opt_call *call, enum hlo_attribute_key key)
{
    struct nx_bytes bytes = hlo_get_bytes(call->instruction, key);
    char *text = NX_NEW(call->b->module->arena, char, MAX_PRINTED_BYTES);
    nx_escape_text(text, MAX_PRINTED_BYTES, (const char *)bytes.data, bytes.size);
    return text;
}

struct hlo_instruction *opt_reject_malformed_call(const struct opt_call *call, const char *expected)
{
    struct nx_arena *arena = call->b->module->arena;
    const struct hlo_instruction *instruction = call->instruction;
    struct nx_text operands = nx_text_new(arena);
    for (size_t i = 0; i < instruction->operand_count && i < MAX_PRINTED_OPERANDS; i++)
        nx_text_printf(&operands, "%s%s", i > 0 ? ", " : "",
                       hlo_shape_to_text(arena, instruction->operands[i]->shape));
    opt_reject_instruction(
        arena, instruction, call->error,
        "custom call %s: expected %s, but found (%s%s) -> %s with backend_config '%s'",
        escape_attribute(call, HLO_ATTR_CUSTOM_CALL_TARGET), expected, operands.data,
        instruction->operand_count > MAX_PRINTED_OPERANDS ? ", ..." : "",
        hlo_shape_to_text(arena, instruction->shape),
        escape_attribute(call, HLO_ATTR_BACKEND_CONFIG));
    nx_set_hint(call->error, "if the framework wrote this form, compile it with --backend vendor");
    return nullptr;
}

struct nx_bytes opt_get_config(const struct opt_call *call)
{
    struct nx_bytes text = hlo_get_bytes(call->instruction, HLO_ATTR_BACKEND_CONFIG);
    if (text.size >= 2 && text.data[0] == '"' && text.data[text.size - 1] == '"')
        return (struct nx_bytes){text.data + 1, text.size - 2};
    return text;
}

bool opt_parse_config_integer(const struct opt_call *call, int64_t *value)
{
    struct nx_bytes text = opt_get_config(call);
    if (text.size == 0)
        return false;
    char *end;
    *value = strtoll((const char *)text.data, &end, 10);
    return end == (const char *)text.data + text.size;
}

bool opt_parse_config_dimension(const struct opt_call *call, int64_t *dimension)
{
    int64_t rank = (int64_t)call->instruction->operands[0]->shape->rank;
    if (!opt_parse_config_integer(call, dimension) || *dimension < -rank || *dimension >= rank)
        return false;
    if (*dimension < 0)
        *dimension += rank;
    return true;
}

bool opt_matches_input_shape(const struct opt_call *call, const struct hlo_shape *shape)
{
    const struct hlo_shape *input = call->instruction->operands[0]->shape;
    return nx_is_float(input->type) && nx_is_float(shape->type) &&
           hlo_ints_equal(hlo_get_dims(input), hlo_get_dims(shape));
}

struct hlo_instruction *opt_widen_operand(const struct opt_call *call, size_t index)
{
    struct hlo_instruction *const *operands = call->instruction->operands;
    return hlo_emit_convert(call->b, operands[index],
                            opt_get_compute_type(operands[0]->shape->type));
}

static struct hlo_instruction *expand_identity(const struct opt_call *call)
{
    const struct hlo_instruction *marker = call->instruction;
    if (marker->operand_count == 1 && hlo_shape_equal(marker->operands[0]->shape, marker->shape))
        return marker->operands[0];
    struct hlo_instruction *tuple =
        hlo_emit_tuple(call->b, marker->operands, marker->operand_count);
    if (hlo_shape_equal(tuple->shape, marker->shape))
        return tuple;
    return opt_reject_malformed_call(call, "a result with the shape of its operands");
}

static struct hlo_instruction *reject_target(const struct opt_call *call,
                                             const struct target *target)
{
    const char *name = escape_attribute(call, HLO_ATTR_CUSTOM_CALL_TARGET);
    opt_reject_instruction(call->b->module->arena, call->instruction, call->error,
                           "the host back end cannot execute the custom call '%s': %s", name,
                           target ? target->unsupported_reason : "the target is unknown");
    nx_set_hint(call->error, "%s",
                hlo_is_lapack_call(call->instruction)
                    ? HLO_LAPACK_HINT
                    : "compile with --backend vendor, where AWS's compiler is installed; or "
                      "write the operation with ordinary framework operations");
    return nullptr;
}

static struct hlo_instruction *expand_target(const struct opt_call *call,
                                             const struct target *target)
{
    if (!target || !target->define)
        return reject_target(call, target);
    int count = target->operand_count;
    if (count != HLO_ANY && call->instruction->operand_count != (size_t)count)
        return opt_reject_malformed_call(
            call, nx_format(call->b->module->arena, "%d operand%s", count, count == 1 ? "" : "s"));
    return target->define(call);
}

struct hlo_instruction *opt_drop_marker(struct hlo_builder *b, struct hlo_instruction *instruction,
                                        struct nx_error *error)
{
    const struct target *target = find_target(instruction);
    if (!target || target->define != expand_identity)
        return instruction;
    return expand_target(&(struct opt_call){b, instruction, nullptr, error}, target);
}

static bool is_custom_call(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_CUSTOM_CALL && !hlo_is_callback(instruction);
}

[[nodiscard]] static struct hlo_instruction *
rewrite_custom_call(struct hlo_builder *b, struct hlo_instruction *instruction, void *context,
                    struct nx_error *error)
{
    const struct opt_settings *settings = context;
    if (!is_custom_call(instruction))
        return opt_fold_tuple_element(instruction);
    return expand_target(&(struct opt_call){b, instruction, &settings->precision, error},
                         find_target(instruction));
}

bool opt_expand_custom_calls(struct hlo_module *module, const struct opt_settings *settings,
                             struct nx_error *error)
{
    return opt_rewrite_module(module, settings, is_custom_call, rewrite_custom_call, error);
}
