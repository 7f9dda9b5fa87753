"""QuantizeMX and __op$block_scaled_dot on the host back end, against NumPy."""
import json

import numpy as np
import pytest
from hlo_runner import LEVELS, compile_lines, draw_normal, run_hlo

# HLO type, mantissa bits, smallest and largest normal exponents, and largest value.
FORMATS = {"float8_e5m2": ("f8e5m2", 2, -14, 15, 57344),
           "float8_e4m3fn": ("f8e4m3fn", 3, -6, 8, 448)}


def quantize_rows(x, dtype):
    """Returns the fp8 values of `x`, and their unbiased scale exponents, both in x's shape."""
    _, mantissa_bits, min_exponent, max_exponent, max_value = FORMATS[dtype]
    x = x.astype(np.float64)
    maxima = np.maximum.reduceat(np.abs(x), range(0, x.shape[-1], 32), axis=-1)
    exponents = np.where(maxima == 0, -127, np.frexp(maxima)[1] - 1 - max_exponent)
    exponents = np.repeat(exponents, 32, axis=-1)[..., :x.shape[-1]]
    scaled = np.clip(x / 2.0 ** exponents, -max_value, max_value)
    step = 2.0 ** (np.maximum(np.frexp(scaled)[1] - 1, min_exponent) - mantissa_bits)
    return np.rint(scaled / step) * step, exponents


def format_call(name, shape, target, operands, config):
    return (f'{name} = {shape} custom-call({operands}), custom_call_target="{target}", '
            f"backend_config={json.dumps(json.dumps(config))}\n")


def format_quantize(operand, data_shape, scale_shape, dtype, dimension):
    """Defines OPERAND_data and OPERAND_scales."""
    return (format_call(f"{operand}_pair", f"({data_shape}, {scale_shape})", "QuantizeMX", operand,
                        {"dtype": dtype, "dim": dimension})
            + f"{operand}_data = {data_shape} get-tuple-element({operand}_pair), index=0\n"
            + f"{operand}_scales = {scale_shape} get-tuple-element({operand}_pair), index=1\n")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("dtype", FORMATS)
def test_quantize_saturates_and_handles_partial_and_zero_blocks(nxcc, dtype, level):
    x = (draw_normal(3, 72) * np.float32([[1], [1e-3], [100]])).astype(np.float16)
    x[0, :32], x[0, 32] = 0, 7.99
    lines = (format_quantize("x", f"{FORMATS[dtype][0]}[3,72]", "f8e8m0fnu[3,3]", dtype, -1)
             + "v = f32[3,72] convert(x_data)\ns = u8[3,3] bitcast-convert(x_scales)\n"
             "ROOT y = (f32[3,72], u8[3,3]) tuple(v, s)")
    values, scales = run_hlo(nxcc, lines, level, x=x)
    expected_values, exponents = quantize_rows(x, dtype)
    np.testing.assert_array_equal(values, expected_values)
    np.testing.assert_array_equal(scales, exponents[:, ::32] + 127)


def test_packed_values_are_little_endian_along_the_dimension(nxcc):
    x = draw_normal(32, 3).astype(np.float16)
    lines = format_quantize("x", "u32[8,3]", "u8[1,3]", "float8_e5m2", 0)
    words = run_hlo(nxcc, lines + "ROOT y = u32[8,3] copy(x_data)", x=x)
    high_bytes = np.ascontiguousarray(words.T).view(np.uint8).astype(np.uint16) << 8
    np.testing.assert_array_equal(high_bytes.view(np.float16), quantize_rows(x.T, "float8_e5m2")[0])


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("element_type, size", [("f8e4m3fn", 64), ("u32", 16)])
def test_batched_dot_of_quantized_operands(nxcc, element_type, size, level):
    dtype = "float8_e4m3fn"
    a, b = np.float16(draw_normal(2, 3, 64)), np.float16(draw_normal(2, 64, 5, seed=1))
    config = {"lhs_batch_dimensions": [0], "rhs_batch_dimensions": [0],
              "rhs_contracting_dimensions": [1], "element_dtype": dtype}
    lines = (format_quantize("a", f"{element_type}[2,3,{size}]", "f8e8m0fnu[2,3,2]", dtype, -1)
             + format_quantize("b", f"{element_type}[2,{size},5]", "f8e8m0fnu[2,2,5]", dtype, -2)
             + format_call("ROOT y", "f32[2,3,5]", "__op$block_scaled_dot",
                           "a_data, b_data, a_scales, b_scales",
                           {"scaled_dot_backend_config": config}))
    left, right = (np.ldexp(*quantize_rows(x, dtype)) for x in (a, b.swapaxes(1, 2)))
    np.testing.assert_allclose(run_hlo(nxcc, lines, level, a=a, b=b), left @ right.swapaxes(1, 2),
                               rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("scale_shape, dimension, message", [
    ("f8e8m0fnu[2,1]", 1, "scale per block"), ("f8e8m0fnu[2,2]", -3, "a dim in range")])
def test_malformed_quantize_is_rejected(nxcc, scale_shape, dimension, message):
    lines = format_quantize("x", "f8e5m2[2,64]", scale_shape, "float8_e5m2", dimension)
    assert message in compile_lines(nxcc, lines, status=70, x=np.zeros((2, 64), np.float16)).stderr


def test_torch_neuron_flags_are_accepted(nxcc):
    flags = ("--framework XLA --lnc 1 -O1 --model-type transformer --auto-cast=none "
             "--disable-hlo-operand-type-check=evrf_035 "
             "--disable-internal-gather-scatter-bound-check")
    assert run_hlo(nxcc, "ROOT y = s64[1] negate(x)", flags, x=np.int64([3])) == -3
