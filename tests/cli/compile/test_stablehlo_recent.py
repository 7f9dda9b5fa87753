"""Operators and attributes of StableHLO 1.21 to 1.28, against NumPy."""
import numpy as np
import pytest
from hlo_runner import LEVELS, draw_normal, run_compiled

ELEMENT_TYPES = {"float16": "f16", "float32": "f32", "float64": "f64", "int8": "i8", "bool": "i1"}
CONTRACTION = "contracting_dims = [1] x [0]"


def format_type(array):
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{ELEMENT_TYPES[array.dtype.name]}>"


def compile_operation(nxcc, operation, expected, inputs, level="-O2", status=0):
    """Compiles a function that returns `operation`, which must use all `inputs` in order."""
    arguments = ", ".join(f"%{name}: {format_type(array)}" for name, array in inputs.items())
    types, result = ", ".join(map(format_type, inputs.values())), format_type(expected)
    (nxcc.directory / "m.mlir").write_text(
        f"func.func @main({arguments}) -> {result} {{\n"
        f"%y = {operation} : ({types}) -> {result}\nreturn %y : {result}\n}}\n")
    return nxcc("compile", "m.mlir", "--target=trn1", level, "-o", "m.neff", status=status)


def assert_result(nxcc, operation, expected, level="-O2", tolerance=0.0, **inputs):
    compile_operation(nxcc, operation, expected, inputs, level)
    np.testing.assert_allclose(run_compiled(nxcc, **inputs), expected, tolerance, tolerance)


@pytest.mark.parametrize("name", ["exp2", "log2"])
def test_base_2_functions(nxcc, name):
    x = np.float32([0.5, 1, 3, 8])
    assert_result(nxcc, f"stablehlo.{name} %x", getattr(np, name)(x), tolerance=1e-6, x=x)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fma_does_not_round_the_product(nxcc, dtype, level):
    epsilon = np.finfo(dtype).eps
    a, c, expected = (np.full(300, value, dtype) for value in (1 + epsilon, -1 - 2 * epsilon,
                                                               epsilon * epsilon))
    assert_result(nxcc, "stablehlo.fma %a, %b, %c", expected, level, a=a, b=a, c=c)


@pytest.mark.parametrize("level", LEVELS)
def test_narrow_fma_avoids_double_rounding(nxcc, level):
    """3 * 683 is 2049, halfway between two f16 values; `c` is too small for f32 to retain."""
    a, b, c = np.float16([3, 3, 3]), np.float16([683] * 3), np.float16([2**-24, -2**-24, 0])
    assert_result(nxcc, "stablehlo.fma %a, %b, %c", np.float16([2050, 2048, 2048]), level,
                  a=a, b=b, c=c)


def test_weak_order_equates_zeros_and_nans(nxcc):
    a, b = np.float32([-0.0, np.nan, np.inf, -np.nan]), np.float32([0, -np.nan, -np.nan, 1])
    assert_result(nxcc, "stablehlo.compare LT, %a, %b, WEAKORDER",
                  np.array([False, False, True, False]), a=a, b=b)


def format_scaled_dot(operands, config):
    return (f"stablehlo.dot_general %a, %b, [{operands}], {CONTRACTION} "
            f"{{block_scaling_config = #stablehlo.block_scaling_config<{config}>}}")


@pytest.mark.parametrize("options, scale_count, block_indices", [
    ("", 3, np.arange(12) // 4),
    (", block_sizes = [1, 5]", 4, np.arange(12) // 5),
    (", strides = [1, 6], steps = [1, 2]", 3, np.arange(12) % 6 // 2),
    (", strides = [1, 3], steps = [1, 1]", 6, np.arange(12) // 6 * 3 + np.arange(12) % 3),
])
def test_dot_with_block_scales_and_zero_points(nxcc, options, scale_count, block_indices):
    a, b = draw_normal(2, 12), draw_normal(12, 3, seed=1)
    scales, zeros = draw_normal(2, 2, scale_count, seed=2)
    expected = ((a - zeros[:, block_indices]) * scales[:, block_indices]) @ b
    operation = format_scaled_dot("%s, %z", f"lhs = <scale_idx = 2, zero_idx = 3{options}>")
    assert_result(nxcc, operation, expected, tolerance=1e-5, a=a, b=b, s=scales, z=zeros)


@pytest.mark.parametrize("stride", [1, 2])
def test_dot_with_a_sparse_factor(nxcc, stride):
    a, b = draw_normal(2, 12), draw_normal(4, 5, seed=1)
    indices = np.random.default_rng(0).integers(0, 3, b.shape, np.int8)
    dense = np.zeros((12, 5), np.float32)
    for (row, column), index in np.ndenumerate(indices):
        dense[row // stride * 3 * stride + index * stride + row % stride, column] = b[row, column]
    operation = (f"stablehlo.dot_general %a, %b, [%i], {CONTRACTION} {{sparsity_config = "
                 "#stablehlo.sparsity_config<rhs = <num_non_zero = 1, block_size = 3, "
                 f"dimension = 0, stride = {stride}, idx = 2>>}}")
    assert_result(nxcc, operation, a @ dense, tolerance=1e-5, a=a, b=b, i=indices)


@pytest.mark.parametrize("config, message", [
    ("lhs = <scale_idx = 3>", "scale_idx to be an integer from 2 to 2"),
    ("lhs = <scale_idx = 2>", "do not tile dimension 1"),
    ("lhs = <scale_idx = 2, block_sizes = [1, 0]>", "do not tile dimension 1"),
    ("", "expected 2 operands"),
])
def test_invalid_block_scaling_is_rejected(nxcc, config, message):
    inputs = dict(a=draw_normal(2, 12), b=draw_normal(12, 3), s=draw_normal(2, 5))
    result = compile_operation(nxcc, format_scaled_dot("%s", config), draw_normal(2, 3), inputs,
                               status=70)
    assert message in result.stderr
