/* Rejects valid modules that cannot be compiled, such as those with dynamic shapes or elided
 * constants. */
#include "base/number.h"
#include "hlo/unknown.h"
#include "pass.h"

/* Passes widen element types, so this limit is well below the verifier's. */
#define MAX_BYTES (HLO_MAX_SHAPE_BYTES / 64)

static bool is_dynamic(const struct hlo_shape *shape)
{
    for (size_t i = 0; i < shape->element_count; i++)
        if (is_dynamic(shape->elements[i]))
            return true;
    return shape->dynamic;
}

/* Returns the size of `shape` as hlo/limits.h defines it: an empty dimension counts as 1. */
static uint64_t compute_byte_bound(const struct hlo_shape *shape)
{
    uint64_t bytes = nx_types[shape->type].bytes;
    for (size_t i = 0; i < shape->rank; i++)
        bytes *= (uint64_t)NX_MAX(shape->dims[i], 1);
    for (size_t i = 0; i < shape->element_count; i++)
        bytes += compute_byte_bound(shape->elements[i]);
    return bytes;
}

[[nodiscard]] static bool check_instruction(struct nx_arena *arena,
                                            const struct hlo_instruction *instruction,
                                            struct nx_error *error)
{
    const struct hlo_shape *shape = instruction->shape;
    if (instruction->opcode == HLO_UNKNOWN) {
        opt_reject_instruction(arena, instruction, error,
                               "the host back end cannot execute the unknown opcode '%s'",
                               hlo_get_opcode_name(instruction));
        return nx_set_hint(error, "%s",
                           hlo_get_opcode_hint(arena, hlo_get_opcode_name(instruction)));
    }
    if (hlo_find_unknown_type(shape)) {
        opt_reject_instruction(arena, instruction, error,
                               "the host back end cannot represent the unknown element type '%s'",
                               hlo_find_unknown_type(shape));
        return nx_set_hint(
            error, "use a type such as f32, bf16 or s32; if it is from a newer XLA, upgrade nxcc");
    }
    if (instruction->opcode == HLO_CONSTANT && !instruction->literal) {
        opt_reject_instruction(arena, instruction, error,
                               "the values of this %s constant were elided from the dump as {...}",
                               hlo_shape_to_text(arena, shape));
        return nx_set_hint(error,
                           "dump the model in full: as a binary HloModuleProto, or as text with "
                           "print_large_constants (XLA_FLAGS=--xla_dump_large_constants)");
    }
    if (is_dynamic(shape)) {
        opt_reject_instruction(
            arena, instruction, error,
            "its shape %s has a dynamic dimension, but every size must be known when "
            "compiling",
            hlo_shape_to_text(arena, shape));
        error->code = "NCC_EMOD025";
        return nx_set_hint(error, "pad the data to fixed sizes, and export the model again");
    }
    if (compute_byte_bound(shape) > MAX_BYTES) {
        opt_reject_instruction(arena, instruction, error,
                               "its shape %s exceeds the host back end's limit of %s",
                               hlo_shape_to_text(arena, shape), nx_format_size(MAX_BYTES).text);
        return nx_set_hint(error, "export the model with smaller shapes");
    }
    return true;
}

bool opt_check_static(struct hlo_module *module, const struct opt_settings *,
                      struct nx_error *error)
{
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++)
            if (!check_instruction(module->arena, computation->instructions.items[i], error))
                return false;
    }
    return true;
}
