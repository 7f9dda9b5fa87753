/* Rules on the two custom calls of microscaled fp8: QuantizeMX, and the matrix product of its
 * results. AWS's error pages require fp8 values packed four to a u32, but TorchNeuron emits them
 * unpacked. */
#include "rules.h"

#include "config.h"

#include <string.h>

constexpr int VALUES_PER_U32 = 4;
constexpr int BLOCK_SIZE = 32;

/* Reports a finding with `code` and `requirement` unless `condition` is true. Returns
 * `condition`. */
static bool check_requirement(struct checker *checker, bool condition, const char *code,
                              const char *requirement)
{
    const struct rule rule = {TARGET_ERROR, "malformed-microscaling-call", code,
                              "correct the code that builds this custom call"};
    if (!condition)
        report_finding(checker, &rule, "%s needs %s",
                       hlo_get_string(checker->instruction, HLO_ATTR_CUSTOM_CALL_TARGET),
                       requirement);
    return condition;
}

/* Returns true, after a warning with `code`, if `shape` has unpacked fp8 values. */
static bool check_unpacked_form(struct checker *checker, const struct hlo_shape *shape,
                                const char *code)
{
    const struct rule rule = {TARGET_WARNING, "unpacked-microscaling", code,
                              "if the compile fails here, pack four values into each u32"};
    if (shape->type != NX_F8E4M3FN && shape->type != NX_F8E5M2)
        return false;
    report_finding(checker, &rule,
                   "%s has unpacked fp8 values, as TorchNeuron emits, but AWS's error pages "
                   "require u32",
                   hlo_get_string(checker->instruction, HLO_ATTR_CUSTOM_CALL_TARGET));
    return true;
}

static void check_quantize_options(struct checker *checker, const json_t *config)
{
    const char *dtype = config_get_string(config, "dtype", "");
    bool e4m3fn = strcmp(dtype, "float8_e4m3fn") == 0;
    check_requirement(checker,
                      config_get_integer(json_object_get(config, "block_size"), BLOCK_SIZE) ==
                          BLOCK_SIZE,
                      "NCC_EVRF039", "a block_size of 32");
    check_requirement(checker,
                      strcmp(config_get_string(config, "scale_method", "EMAX"), "EMAX") == 0,
                      "NCC_EVRF040", "the scale_method EMAX");
    check_requirement(checker, e4m3fn || strcmp(dtype, "float8_e5m2") == 0, "NCC_EVRF042",
                      "the dtype float8_e4m3fn or float8_e5m2");
    check_requirement(checker, !e4m3fn || !checker->options->relabel_fp8, "NCC_EVRF051",
                      "real f8e4m3fn, so no --experimental-unsafe-fp8e4m3fn-as-fp8e4m3");
}

static bool is_packed_form(const struct hlo_shape *packed, const struct hlo_shape *input,
                           size_t axis)
{
    for (size_t d = 0; packed->rank == input->rank && d < input->rank; d++)
        if (packed->dims[d] != input->dims[d] / (d == axis ? VALUES_PER_U32 : 1))
            return false;
    return packed->type == NX_U32;
}

void check_quantize_mx(struct checker *checker)
{
    const struct hlo_instruction *instruction = checker->instruction;
    const json_t *config =
        config_parse(checker->arena, hlo_get_bytes(instruction, HLO_ATTR_BACKEND_CONFIG));
    if (check_requirement(checker, config != nullptr, "NCC_EVRF036",
                          "a JSON object as its backend_config"))
        check_quantize_options(checker, config);
    bool has_two_results = check_requirement(checker, instruction->shape->element_count == 2,
                                             "NCC_EVRF057", "a tuple of two results");
    if (!check_requirement(checker, instruction->operand_count == 1, "NCC_EVRF037",
                           "exactly one operand"))
        return;
    const struct hlo_shape *input = instruction->operands[0]->shape;
    check_requirement(checker, input->type == NX_BF16 || input->type == NX_F16, "NCC_EVRF041",
                      "bf16 or f16 input");
    if (!config)
        return;

    int64_t rank = (int64_t)input->rank,
            axis = config_get_integer(json_object_get(config, "dim"), 0);
    axis += axis < 0 ? rank : 0;
    if (check_requirement(checker, axis >= 0 && axis >= rank - 2 && axis < rank, "NCC_EVRF038",
                          "a dim that is one of the last two") &&
        check_requirement(checker, input->dims[axis] % VALUES_PER_U32 == 0, "NCC_EVRF058",
                          "a multiple of 4 along dim") &&
        has_two_results &&
        !check_unpacked_form(checker, instruction->shape->elements[0], "NCC_EVRF042"))
        check_requirement(checker,
                          is_packed_form(instruction->shape->elements[0], input, (size_t)axis),
                          "NCC_EVRF042", "a u32 result that is a quarter of the input along dim");
}

/* The dimension sizes of one matmul operand. */
struct matmul_operand {
    size_t batch_count;
    double batch_size;
    int64_t contraction_size;
};

[[nodiscard]] static bool read_matmul_operand(struct checker *checker,
                                              const struct hlo_shape *shape, const json_t *batch,
                                              const json_t *contracting,
                                              struct matmul_operand *factor)
{
    static const char integer_requirement[] = "integers in its lists of dimensions";
    int64_t rank = (int64_t)shape->rank;
    int64_t axis = config_get_integer(json_array_get(contracting, 0), rank - 1);
    if (!check_requirement(checker, axis != INT64_MIN, "NCC_EVRF049", integer_requirement) ||
        !check_requirement(checker, axis >= 0 && axis < rank, "NCC_EVRF055",
                           "contracting dimensions in range"))
        return false;
    *factor = (struct matmul_operand){json_array_size(batch), 1, shape->dims[axis]};
    for (size_t i = 0; i < factor->batch_count; i++) {
        int64_t d = config_get_integer(json_array_get(batch, i), 0);
        if (!check_requirement(checker, d != INT64_MIN, "NCC_EVRF049", integer_requirement) ||
            !check_requirement(checker, d >= 0 && d < rank, "NCC_EVRF054",
                               "batch dimensions in range") ||
            !check_requirement(checker, d != axis, "NCC_EVRF053",
                               "batch dimensions that are not contracted"))
            return false;
        factor->batch_size *= (double)shape->dims[d];
    }
    return true;
}

static void check_matmul_operands(struct checker *checker, const json_t *dimension_numbers)
{
    struct matmul_operand lhs, rhs;
    if (!read_matmul_operand(checker, checker->instruction->operands[0]->shape,
                             json_object_get(dimension_numbers, "lhs_batch_dimensions"),
                             json_object_get(dimension_numbers, "lhs_contracting_dimensions"),
                             &lhs) ||
        !read_matmul_operand(checker, checker->instruction->operands[1]->shape,
                             json_object_get(dimension_numbers, "rhs_batch_dimensions"),
                             json_object_get(dimension_numbers, "rhs_contracting_dimensions"),
                             &rhs))
        return;
    check_requirement(checker,
                      lhs.batch_count != rhs.batch_count || lhs.batch_size == rhs.batch_size,
                      "NCC_EVRF048", "equal batch sizes");
    check_requirement(checker, lhs.contraction_size == rhs.contraction_size, "NCC_EVRF050",
                      "equal contracting sizes");
}

void check_scaled_matmul(struct checker *checker)
{
    const struct hlo_instruction *instruction = checker->instruction;
    const char *text = hlo_get_string(instruction, HLO_ATTR_BACKEND_CONFIG);
    const json_t *config =
        config_parse(checker->arena, hlo_get_bytes(instruction, HLO_ATTR_BACKEND_CONFIG));
    bool is_valid = check_requirement(checker, config || !*text || strcmp(text, "None") == 0,
                                      "NCC_EVRF049", "JSON or nothing as its backend_config");
    check_requirement(checker,
                      instruction->shape->type == NX_F32 || instruction->shape->type == NX_BF16,
                      "NCC_EVRF045", "an f32 or bf16 result");
    if (!check_requirement(checker, instruction->operand_count == 4, "NCC_EVRF043",
                           "two matrices and their two scales"))
        return;
    const struct hlo_shape *lhs = instruction->operands[0]->shape,
                           *rhs = instruction->operands[1]->shape;
    if (!check_unpacked_form(checker, lhs, "NCC_EVRF044"))
        check_requirement(checker, lhs->type == NX_U32, "NCC_EVRF044",
                          "a left operand packed in u32");
    is_valid &= check_requirement(checker, lhs->rank >= 2, "NCC_EVRF046",
                                  "a left operand of rank 2 or more");
    is_valid &= check_requirement(checker, rhs->rank >= 2, "NCC_EVRF047",
                                  "a right operand of rank 2 or more");
    if (is_valid)
        check_matmul_operands(checker, json_object_get(config, "scaled_dot_backend_config"));
}
