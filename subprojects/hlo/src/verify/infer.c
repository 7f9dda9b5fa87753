/* Infers the shape of an instruction whose text omits it. The shape rules run on a candidate shape,
 * and each reported mismatch replaces the candidate with the expected shape. */
#include "rules.h"

#include "hlo/verify.h"

/* Nested tuples can double in size with each instruction, so larger shapes must be explicit. */
constexpr int MAX_ITERATIONS = 64;
constexpr int MAX_SUBSHAPES = 4096;

/* Returns true if the operands and attributes of `opcode` do not determine its result shape. */
static bool needs_explicit_shape(enum hlo_opcode opcode)
{
    static const enum hlo_opcode opcodes[] = {
        HLO_ALL_GATHER,
        HLO_ALL_GATHER_START,
        HLO_ASYNC_START,
        HLO_BITCAST,
        HLO_BITCAST_CONVERT,
        HLO_COLLECTIVE_PERMUTE_START,
        HLO_CONSTANT,
        HLO_CONVERT,
        HLO_CUSTOM_CALL,
        HLO_DYNAMIC_RESHAPE,
        HLO_INFEED,
        HLO_IOTA,
        HLO_PARAMETER,
        HLO_RECV,
        HLO_RAGGED_ALL_TO_ALL,
        HLO_REDUCE_SCATTER,
        HLO_RESHAPE,
        HLO_RNG,
        HLO_SCALED_DOT,
        HLO_RNG_BIT_GENERATOR,
        HLO_STOCHASTIC_CONVERT,
    };
    for (size_t i = 0; i < NX_COUNT(opcodes); i++)
        if (opcodes[i] == opcode)
            return true;
    return (hlo_opcodes[opcode].traits & HLO_PRIVATE) != 0;
}

static bool is_within_size_limit(const struct hlo_shape *shape, size_t *subshape_count)
{
    bool is_within_limit = ++*subshape_count <= MAX_SUBSHAPES;
    for (size_t i = 0; is_within_limit && i < shape->element_count; i++)
        is_within_limit = is_within_size_limit(shape->elements[i], subshape_count);
    return is_within_limit;
}

/* Returns a copy without layout, so that a mismatch on it is distinguishable from an operand's. */
static struct hlo_shape *copy_shape(struct nx_arena *arena, const struct hlo_shape *shape)
{
    struct hlo_shape *copy = nx_copy_array(arena, shape, 1, sizeof *shape);
    copy->layout = nullptr;
    copy->placement = nullptr;
    return copy;
}

/* Without a shape, XLA interprets `dimensions` as the sizes of new leading dimensions. */
static const struct hlo_shape *infer_broadcast_shape(struct nx_arena *arena,
                                                     struct hlo_instruction *instruction)
{
    const struct hlo_shape *input = instruction->operands[0]->shape;
    struct hlo_ints sizes = hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS);
    struct dims dims = {0}, mapping = {0};
    for (size_t i = 0; i < sizes.count && i < HLO_MAX_RANK; i++)
        append_dimension(&dims, sizes.items[i]);
    for (size_t i = 0; i < input->rank; i++) {
        append_dimension(&mapping, (int64_t)dims.count);
        append_dimension(&dims, input->dims[i]);
    }
    hlo_set_ints(arena, instruction, HLO_ATTR_DIMENSIONS, dims_to_ints(&mapping));
    return hlo_make_array_shape(arena, input->type, dims_to_ints(&dims));
}

static const struct hlo_shape *infer_tuple_shape(struct nx_arena *arena,
                                                 const struct hlo_instruction *instruction)
{
    const struct hlo_shape **elements =
        NX_NEW(arena, const struct hlo_shape *, instruction->operand_count);
    for (size_t i = 0; i < instruction->operand_count; i++)
        elements[i] = instruction->operands[i]->shape;
    return hlo_make_tuple_shape(arena, elements, instruction->operand_count);
}

/* The candidate has the properties that the rule reads from the result, such as a dot's type. */
static const struct hlo_shape *make_initial_candidate(struct nx_arena *arena,
                                                      struct hlo_instruction *instruction)
{
    if (instruction->opcode == HLO_TUPLE)
        return infer_tuple_shape(arena, instruction);
    const struct hlo_shape *root =
        instruction->callee_count ? instruction->callees[0]->root->shape : nullptr;
    if (root && (instruction->opcode == HLO_CALL || instruction->opcode == HLO_FUSION ||
                 instruction->opcode == HLO_CONDITIONAL))
        return root;
    if (instruction->operand_count == 0)
        return hlo_make_array_shape(arena, NX_U32, (struct hlo_ints){0});
    if (instruction->opcode == HLO_BROADCAST)
        return infer_broadcast_shape(arena, instruction);
    struct hlo_shape *candidate = copy_shape(arena, instruction->operands[0]->shape);
    if (instruction->opcode == HLO_MAP && root && hlo_is_array(root) && hlo_is_array(candidate))
        candidate->type = root->type;
    if (instruction->opcode == HLO_FFT && nx_is_float(candidate->type))
        candidate->type = candidate->type == NX_F64 ? NX_C128 : NX_C64;
    return candidate;
}

/* Returns `candidate` with `mismatch` corrected, or NULL if the mismatch is in another shape. */
static const struct hlo_shape *correct_candidate(struct nx_arena *arena,
                                                 const struct hlo_shape *candidate,
                                                 const struct mismatch *mismatch)
{
    size_t count = mismatch->expected ? candidate->element_count : mismatch->tuple_size;
    if (mismatch->actual == candidate && mismatch->expected)
        return copy_shape(arena, mismatch->expected);
    const struct hlo_shape **elements = NX_NEW(arena, const struct hlo_shape *, count);
    bool changed = mismatch->actual == candidate;
    for (size_t i = 0; i < count; i++) {
        bool is_mismatched = mismatch->expected && candidate->elements[i] == mismatch->actual;
        elements[i] = is_mismatched        ? copy_shape(arena, mismatch->expected)
                      : mismatch->expected ? candidate->elements[i]
                                           : copy_shape(arena, candidate);
        changed |= is_mismatched;
    }
    return changed ? hlo_make_tuple_shape(arena, elements, count) : nullptr;
}

bool hlo_infer_shape(struct nx_arena *arena, struct hlo_instruction *instruction,
                     struct nx_error *error)
{
    const char *opcode = hlo_get_opcode_name(instruction);
    if (needs_explicit_shape(instruction->opcode))
        return nx_fail(error, "expected a shape before %s, whose operands do not determine it",
                       opcode);
    const struct hlo_shape *candidate = make_initial_candidate(arena, instruction);
    for (int iteration = 0; candidate; iteration++) {
        if (iteration == MAX_ITERATIONS || !is_within_size_limit(candidate, &(size_t){0}))
            return nx_fail(error,
                           "expected a shape before this %s, as its result is too large to infer",
                           opcode);
        instruction->shape = candidate;
        struct verifier v = {.instruction = instruction, .arena = arena, .error = error};
        if (verify_opcode(&v))
            return true;
        candidate = v.mismatch.actual ? correct_candidate(arena, candidate, &v.mismatch) : nullptr;
    }
    return nx_add_error_context(error, "cannot infer the shape of this %s", opcode);
}
