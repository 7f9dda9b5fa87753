/* Rules of batch normalization, linear algebra, Fourier transforms and random numbers. */
#include "rules.h"

/* Operands 1 to `count` have one value for each feature. */
[[nodiscard]] static bool expect_feature_vectors(struct verifier *v, size_t count)
{
    const struct hlo_shape *input = get_operand_shape(v, 0);
    int64_t feature = hlo_get_int(v->instruction, HLO_ATTR_FEATURE_INDEX);
    bool ok = expect_dimensions(v, "feature_index", HLO_INTS(feature), input->rank, &(dim_set){0});
    for (size_t i = 1; ok && i <= count; i++)
        ok = expect_array(v, get_operand(v, i), input->type, HLO_INTS(input->dims[feature]));
    return ok;
}

[[nodiscard]] static bool expect_batch_norm_results(struct verifier *v)
{
    return expect_tuple(v, get_result(v), 3) &&
           expect_shape(v, get_result_element(v, 0), get_operand_shape(v, 0)) &&
           expect_shape(v, get_result_element(v, 1), get_operand_shape(v, 1)) &&
           expect_shape(v, get_result_element(v, 2), get_operand_shape(v, 1));
}

bool verify_batch_norm_inference(struct verifier *v)
{
    return expect_feature_vectors(v, 4) && verify_identity(v);
}

bool verify_batch_norm_training(struct verifier *v)
{
    return expect_feature_vectors(v, 2) && expect_batch_norm_results(v);
}

bool verify_batch_norm_grad(struct verifier *v)
{
    return expect_feature_vectors(v, 3) &&
           expect_shape(v, get_operand(v, 4), get_operand_shape(v, 0)) &&
           expect_batch_norm_results(v);
}

[[nodiscard]] static bool expect_square_matrices(struct verifier *v)
{
    const struct hlo_shape *a = get_operand_shape(v, 0);
    return expect_min_rank(v, get_operand(v, 0), 2) &&
           (a->dims[a->rank - 1] == a->dims[a->rank - 2] ||
            fail_unexpected_shape(v, get_operand(v, 0), "square matrices"));
}

bool verify_cholesky(struct verifier *v)
{
    return expect_square_matrices(v) && verify_identity(v);
}

bool verify_triangular_solve(struct verifier *v)
{
    const struct hlo_shape *a = get_operand_shape(v, 0), *b = get_operand_shape(v, 1);
    if (!expect_square_matrices(v) || !expect_rank(v, get_operand(v, 1), a->rank) ||
        !expect_range(v, "transpose_a", hlo_get_int(v->instruction, HLO_ATTR_TRANSPOSE_A),
                      HLO_A_NO_TRANSPOSE, HLO_A_ADJOINT))
        return false;
    size_t free_dim = a->rank - (hlo_get_int(v->instruction, HLO_ATTR_LEFT_SIDE) ? 1 : 2);
    struct dims dims = shape_to_dims(a);
    dims.items[free_dim] = b->dims[free_dim];
    return expect_array(v, get_operand(v, 1), a->type, dims_to_ints(&dims)) &&
           expect_shape(v, get_result(v), b);
}

/* fft_length gives the last dimensions of the signal. The spectrum of a real signal holds only the
 * first half of the last one. */
bool verify_fft(struct verifier *v)
{
    int64_t kind = hlo_get_int(v->instruction, HLO_ATTR_FFT_TYPE);
    struct hlo_ints lengths = hlo_get_ints(v->instruction, HLO_ATTR_FFT_LENGTH);
    if (!expect_range(v, "fft_type", kind, HLO_FFT_FORWARD, HLO_FFT_INVERSE_REAL) ||
        !expect_range(v, "the length of fft_length", (int64_t)lengths.count, 1, 3) ||
        !expect_min_rank(v, get_operand(v, 0), lengths.count))
        return false;

    bool inverse = kind == HLO_FFT_INVERSE || kind == HLO_FFT_INVERSE_REAL;
    struct named_shape signal = inverse ? get_result(v) : get_operand(v, 0);
    struct named_shape spectrum = inverse ? get_operand(v, 0) : get_result(v);
    if (!expect_class(v, spectrum, COMPLEXES))
        return false;
    enum nx_type type = spectrum.shape->type;
    bool real = kind >= HLO_FFT_REAL;
    struct dims dims = shape_to_dims(get_operand_shape(v, 0));
    dims.count -= lengths.count;
    for (size_t i = 0; i < lengths.count; i++)
        append_dimension(&dims, lengths.items[i]);
    if (!expect_array(v, signal, real ? get_component_type(type) : type, dims_to_ints(&dims)))
        return false;
    int64_t *last = &dims.items[dims.count - 1];
    if (real && *last > 0)
        *last = *last / 2 + 1;
    return expect_array(v, spectrum, type, dims_to_ints(&dims));
}

bool verify_rng(struct verifier *v)
{
    int64_t distribution = hlo_get_int(v->instruction, HLO_ATTR_DISTRIBUTION);
    return expect_operand_count(v, 2) &&
           expect_range(v, "distribution", distribution, HLO_RNG_UNIFORM, HLO_RNG_NORMAL) &&
           expect_class(v, get_result(v), distribution == HLO_RNG_NORMAL ? FLOATS : ORDERED) &&
           expect_scalar(v, get_operand(v, 0), v->instruction->shape->type) &&
           expect_scalar(v, get_operand(v, 1), v->instruction->shape->type);
}

/* The shape of the state is specific to each back end, so it is not checked. */
bool verify_rng_bit_generator(struct verifier *v)
{
    return expect_range(v, "algorithm", hlo_get_int(v->instruction, HLO_ATTR_RNG_ALGORITHM),
                        HLO_RNG_DEFAULT, HLO_RNG_PHILOX) &&
           expect_tuple(v, get_result(v), 2) &&
           expect_shape(v, get_result_element(v, 0), get_operand_shape(v, 0)) &&
           expect_class(v, get_result_element(v, 1), INTEGERS | FLOATS);
}

bool verify_rng_state(struct verifier *v)
{
    return expect_array(v, get_result(v), NX_U64, HLO_INTS(2));
}
