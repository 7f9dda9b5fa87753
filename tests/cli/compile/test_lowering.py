"""Custom calls against their HLO decompositions, and bitcasts against their layouts."""
import numpy as np
import pytest
from hlo_runner import (LEVELS, compile_lines, draw_normal, format_combiner, format_shape,
                        round_to_format, run_hlo)
from numpy.testing import assert_allclose, assert_array_equal

S = "f32[3,5,7]"
COMBINERS = format_combiner("add") + format_combiner("maximum")


def format_call(target, operands, shape, config=""):
    config = config.replace('"', r'\"')
    return (f'{shape} custom-call({operands}), custom_call_target="{target}", '
            f'backend_config="{config}"')


def format_splats(**values):
    return "".join(f"{name}_ = f32[] constant({value})\n"
                   f"{name} = {S} broadcast({name}_), dimensions={{}}\n"
                   for name, value in values.items())


def format_steps(text):
    """Lines such as `y = add(a, b)`, separated by semicolons, all of shape S."""
    return "".join(step.replace("=", f"= {S}", 1) + "\n" for step in text.split(";"))


def format_reduction(name, operand, opcode, initial):
    """Reduces dimension 1, and broadcasts the result back."""
    return f"""{name}_0 = f32[] constant({initial})
        {name}_1 = f32[3,7] reduce({operand}, {name}_0), dimensions={{1}}, to_apply={opcode}_f32
        {name} = {S} broadcast({name}_1), dimensions={{0,2}}\n"""


CDF = format_splats(one=1, two=2, root2=2 ** 0.5) + format_steps(
    "u = divide(x, root2); e = erf(u); e1 = add(one, e); cdf = divide(e1, two)")

# Target: its operands, its configuration, and plain HLO that ends in `plain`.
DEFINITIONS = {
    "AwsNeuronErf": ("x", "", format_steps("plain = erf(x)")),
    "AwsNeuronGelu": ("x", "", CDF + format_steps("plain = multiply(x, cdf)")),
    "AwsNeuronGeluBackward": ("x", "", CDF + format_splats(k=(2 * np.pi) ** 0.5) + format_steps(
        "q = multiply(x, x); h = divide(q, two); n = negate(h); b = exponential(n);"
        "xb = multiply(x, b); s = divide(xb, k); plain = add(cdf, s)")),
    "AwsNeuronGeluApprxTanh": ("x", "", format_splats(
        one=1, two=2, three=3, c=0.044715, k=(2 / np.pi) ** 0.5) + format_steps(
        "p = power(x, three); cp = multiply(c, p); s = add(x, cp); ks = multiply(k, s);"
        "t = tanh(ks); t1 = add(one, t); h = divide(x, two); plain = multiply(h, t1)")),
    "AwsNeuronSilu": ("x", "", format_steps("l = logistic(x); plain = multiply(x, l)")),
    "AwsNeuronSoftplus": ("x", "", format_splats(one=1) + format_steps(
        "e = exponential(x); s = add(one, e); plain = log(s)")),
    "AwsNeuronSoftmax": (
        "x", "1",
        format_reduction("m", "x", "maximum", "-inf")
        + format_steps("d = subtract(x, m); e = exponential(d)")
        + format_reduction("s", "e", "add", 0) + format_steps("plain = divide(e, s)")),
    "AwsNeuronSoftmaxBackward": (
        "x, y", "-2",
        format_steps("p = multiply(x, y)") + format_reduction("s", "p", "add", 0)
        + format_steps("d = subtract(x, s); plain = multiply(y, d)")),
    "AwsNeuronRmsNorm": (
        "x, w, eps", "1",
        format_splats(n=5) + format_steps("q = multiply(x, x)")
        + format_reduction("s", "q", "add", 0) + format_steps(
            "m = divide(s, n); e = broadcast(eps), dimensions={}; me = add(m, e); r = rsqrt(me);"
            "u = multiply(x, r); ws = broadcast(w), dimensions={1}; plain = multiply(u, ws)")),
    **{target: ("x", "", format_steps("plain = copy(x)")) for target in [
        "AwsNeuronTransferWithStaticRing", "AwsNeuronModuleMarkerStart-Forward",
        "AwsNeuronModuleMarkerEnd-Backward", "NeuronBoundaryMarker-Start", "Sharding"]},
}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("target", DEFINITIONS)
def test_custom_call_matches_its_decomposition(nxcc, target, level):
    operands, config, plain = DEFINITIONS[target]
    lines = f"""{plain}
                custom = {format_call(target, operands, S, config)}
                ROOT both = ({S}, {S}) tuple(custom, plain)"""
    actual, expected = run_hlo(nxcc, lines, level, COMBINERS, x=3 * draw_normal(3, 5, 7),
                               y=draw_normal(3, 5, 7, seed=1), w=draw_normal(5),
                               eps=np.float32(0.25))
    assert_allclose(actual, expected, rtol=1e-5, atol=2e-6)


def test_large_inputs_do_not_overflow(nxcc):
    x = np.float32([-1000, 0, 1000])
    lines = f"""a = {format_call("AwsNeuronSoftplus", "x", "f32[3]")}
                b = {format_call("AwsNeuronSoftmax", "x", "f32[3]", "0")}
                ROOT t = (f32[3], f32[3]) tuple(a, b)"""
    assert_allclose(run_hlo(nxcc, lines, x=x), [[0, np.log(2), 1000], [0, 0, 1]], atol=1e-6)


def test_rms_norm_works_in_f32_and_produces_the_results_type(nxcc):
    x, w = round_to_format(draw_normal(4, 64)), draw_normal(64, seed=1)
    lines = f"""h = bf16[4,64] convert(x)
                eps = f32[] constant(1e-6)
                ROOT y = {format_call("AwsNeuronRmsNorm", "h, w, eps", "f32[4,64]", "1")}"""
    expected = x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * w
    assert_allclose(run_hlo(nxcc, lines, x=x, w=w), expected, rtol=1e-5)


def test_marker_of_several_values_produces_their_tuple(nxcc):
    x, i = draw_normal(2), np.int32([1, 2, 3])
    lines = "ROOT t = " + format_call("AwsNeuronModuleMarkerEnd-Forward", "x, i",
                                      "(f32[2], s32[3])")
    for actual, expected in zip(run_hlo(nxcc, lines, x=x, i=i), [x, i], strict=True):
        assert_array_equal(actual, expected)


def format_indexed_sort(shape, axis, direction):
    """Plain HLO: `order` is x sorted along `axis`, and the positions that it came from."""
    comparator = f"""before {{
        a = f32[] parameter(0)
        b = f32[] parameter(1)
        i = u32[] parameter(2)
        j = u32[] parameter(3)
        ROOT r = pred[] compare(a, b), direction={direction}
    }}"""
    return comparator, f"""positions = u32[{shape}] iota(), iota_dimension={axis}
        order = (f32[{shape}], u32[{shape}]) sort(x, positions), dimensions={{{axis}}}, \
            is_stable=true, to_apply=before
        values = f32[{shape}] get-tuple-element(order), index=0
        indices = u32[{shape}] get-tuple-element(order), index=1\n"""


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("target, direction",
                         [("AwsNeuronArgMax", "GT"), ("AwsNeuronArgMin", "LT")])
def test_arg_extremes_equal_the_head_of_a_stable_sort(nxcc, target, direction, level):
    comparator, plain = format_indexed_sort("9,6", 0, direction)
    lines = f"""{plain}head = u32[1,6] slice(indices), slice={{[0:1], [0:6]}}
                i = s32[9,6] convert(x)
                a = {format_call(target, "x", "s64[6]", "0")}
                b = {format_call(target, "i", "u32[6]", "0")}
                ROOT t = (s64[6], u32[6], u32[1,6]) tuple(a, b, head)"""
    a, b, head = run_hlo(nxcc, lines, level, comparator, x=np.rint(draw_normal(9, 6)))
    assert_array_equal(a, head[0])
    assert_array_equal(b, head[0])


@pytest.mark.parametrize("level", LEVELS)
def test_arg_max_selects_the_first_nan_and_handles_infinities(nxcc, level):
    x = np.float32([[1, np.nan, np.inf, np.nan], [-np.inf] * 4])
    lines = "ROOT a = " + format_call("AwsNeuronArgMax", "x", "s64[2]", "1")
    assert_array_equal(run_hlo(nxcc, lines, level, x=x), x.argmax(1))


@pytest.mark.parametrize("target, index, config",
                         [("AwsNeuronTopK", "u32", "4"), ("TopK", "s32", "")])
def test_top_k_equals_the_head_of_a_sort(nxcc, target, index, config):
    comparator, plain = format_indexed_sort("3,20", 1, "GT")
    pair = f"(f32[3,4], {index}[3,4])"
    lines = f"""{plain}top = {format_call(target, "x", pair, config)}
                ROOT t = ({pair}, f32[3,20], u32[3,20]) tuple(top, values, indices)"""
    root, location, values, indices = run_hlo(nxcc, lines, "", comparator, x=draw_normal(3, 20))
    assert_array_equal(root, values[:, :4])
    assert_array_equal(location, indices[:, :4])


def make_sampling_matrix(source, resized, config):
    """One row for each resized position, with a 1 at the source position that it copies."""
    i = np.arange(resized)
    if config == "10" and resized > 1:
        picked = np.floor(i * (source - 1) / (resized - 1) + 0.5)
    else:
        picked = np.floor((i + 0.5 * (config == "01")) * source / resized)
    return np.eye(source, dtype=np.float32)[picked.astype(int)]


@pytest.mark.parametrize("config", ["00", "01", "10"])
@pytest.mark.parametrize("height, width", [(6, 12), (7, 3), (1, 9)])
def test_resizes_equal_products_with_sampling_matrices(nxcc, config, height, width):
    x, g = draw_normal(2, 3, 4, 5), draw_normal(2, height, width, 5, seed=1)
    small, large, quoted = format_shape(x), format_shape(g), f'"{config}"'
    pairs = np.einsum("Hh,Ww->HWhw", make_sampling_matrix(3, height, config),
                      make_sampling_matrix(4, width, config))
    lines = f"""up = {format_call("ResizeNearest", "x", large, quoted)}
        down = {format_call("ResizeNearestGrad", "g", small, quoted)}
        a = f32[2,5,{height},{width}] dot(x, pairs), lhs_contracting_dims={{1,2}}, \
            rhs_contracting_dims={{2,3}}
        b = f32[2,5,3,4] dot(g, pairs), lhs_contracting_dims={{1,2}}, rhs_contracting_dims={{0,1}}
        ROOT t = ({large}, {small}, f32[2,5,{height},{width}], f32[2,5,3,4]) \
            tuple(up, down, a, b)"""
    up, down, a, b = run_hlo(nxcc, lines, x=x, g=g, pairs=pairs)
    assert_array_equal(up, a.transpose(0, 2, 3, 1))
    assert_allclose(down, b.transpose(0, 2, 3, 1), atol=1e-5)


@pytest.mark.parametrize("target, operands, config, reason", [
    ("AwsNeuronCustomNativeKernel", "x", "e30=", "NKI kernel"),
    ("AwsNeuronRmsNormBackward", "x, x", "0", "no definition"),
    ("ResizeBilinear", "x", "00", "expected NHWC arrays"),
    ("MyOwnKernel", "x", "", "unknown"),
    ("AwsNeuronGelu", "x, x", "", "expected 1 operand, but found (f32[4], f32[4]) -> f32[4]"),
    ("AwsNeuronSoftmax", "x", "1", "backend_config '1'"),
    ("AwsNeuronSoftmax", "x", "0x", "backend_config '0x'"),
])
def test_rejection_reports_the_call_and_the_vendor_backend(nxcc, target, operands, config, reason):
    lines = "ROOT bad_call = " + format_call(target, operands, "f32[4]", config)
    stderr = compile_lines(nxcc, lines, status=70, x=draw_normal(4)).stderr
    assert all(argument in stderr
               for argument in ["bad_call", target, reason, "--backend vendor"]), stderr


def test_bitcast_rereads_memory_as_the_layouts_arrange_it(nxcc):
    x = draw_normal(2, 3, 4)
    lines = """stored = f32[2,3,4]{0,2,1} copy(x)
               a = f32[4,6]{0,1} bitcast(stored)
               b = f32[24]{0} bitcast(a)
               words = s32[3,8]{1,0} bitcast(stored)
               ROOT t = (f32[4,6], f32[24], s32[3,8]) tuple(a, b, words)"""
    memory = x.transpose(1, 2, 0).ravel()
    expected = [memory.reshape(6, 4).T, memory, memory.view(np.int32).reshape(3, 8)]
    for actual, expected_value in zip(run_hlo(nxcc, lines, x=x), expected, strict=True):
        assert_array_equal(actual, expected_value)
