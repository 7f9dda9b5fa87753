"""Operators and syntax that JAX does not emit, and so are not in the corpus, against NumPy."""
import math

import numpy as np
import pytest
from hlo_runner import draw_normal, run_compiled

ELEMENTS = {"float32": "f32", "float64": "f64", "int32": "i32", "int8": "i8", "bool": "i1",
            "complex64": "complex<f32>"}
A, B, V = draw_normal(2, 3), draw_normal(3, 4, seed=1), draw_normal(3, seed=2)
Z = np.complex64([1 + 2j, 1 - 2j, -8])


def format_type(array):
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{ELEMENTS[array.dtype.name]}>"


def evaluate_body(nxcc, body, expected, before="", **inputs):
    """In `body`, $x is the type of the input x, and $y that of %y, which is the result."""
    expected = np.asarray(expected)
    arguments = ", ".join(f"%{name}: ${name}" for name in inputs)
    text = f"{before}\nfunc.func @main({arguments}) -> $y {{\n{body}\nreturn %y : $y\n}}\n"
    for name, array in {**inputs, "y": expected}.items():
        text = text.replace(f"${name}", format_type(array))
    (nxcc.directory / "m.mlir").write_text(text)
    nxcc("compile", "m.mlir", "--target=trn1", "-o", "m.neff")
    actual = run_compiled(nxcc, **inputs)
    assert actual.dtype == expected.dtype
    np.testing.assert_allclose(actual, expected, rtol=1e-12 if actual.dtype == float else 1e-5,
                               atol=1e-15)


def format_sizes(name, *values):
    return f"%{name} = stablehlo.constant dense<{list(values)}> : tensor<{len(values)}xi64>\n"


CASES = {
    "einsum": ('%y = stablehlo.einsum %a, %b, config = "ij,jk->ki" : ($a, $b) -> $y',
               np.einsum("ij,jk->ki", A, B), dict(a=A, b=B)),
    "einsum with a batch and a lone letter": (
        '%y = stablehlo.einsum %a, %b, config = "ij,jk->ji" : ($a, $b) -> $y',
        np.einsum("ij,jk->ji", A, B), dict(a=A, b=B)),
    "unary einsum": ('%y = stablehlo.unary_einsum %a, config = "ij->j" : ($a) -> $y',
                     A.sum(0), dict(a=A)),
    "index select": (
        '%y = "stablehlo.torch_index_select"(%b, %i) {dim = 1, batch_dims = 0} : ($b, $i) -> $y',
        B[:, [[3], [0]]], dict(b=B, i=np.int32([[3], [0]]))),
    "batched index select": (
        '%y = "stablehlo.torch_index_select"(%a, %i) {dim = 1, batch_dims = 1} : ($a, $i) -> $y',
        np.take_along_axis(A, np.array([[2], [0]]), 1), dict(a=A, i=np.int32([[2], [0]]))),
    "broadcast that stretches and permutes": (
        "%y = stablehlo.broadcast_in_dim %a, dims = [2, 1, 0] : ($a) -> $y",
        np.broadcast_to(A.T[:, None], (3, 5, 2)), dict(a=A[:, None])),
    "implicit broadcast": ("%y = chlo.broadcast_subtract %v, %a : ($v, $a) -> $y",
                           V - A[:, :1], dict(v=V, a=A[:, :1].copy())),
    "listed broadcast": (
        "%y = chlo.broadcast_compare %b, %v {broadcast_dimensions = array<i64: 0>, "
        "comparison_direction = #chlo<comparison_direction LT>} : ($b, $v) -> $y",
        B < V[:, None], dict(b=B, v=V)),
    "constant like": ('%y = "chlo.constant_like"(%a) {value = 0x3FC00000 : f32} : ($a) -> $y',
                      np.full_like(A, 1.5), dict(a=A)),
    "is infinite": ("%y = chlo.is_neg_inf %v : $v -> $y", [False, True, False],
                    dict(v=np.float32([np.inf, -np.inf, np.nan]))),
    "high product": ("%y = chlo.mulhi %i, %i : $i, $i -> $y", np.int8([64, 63, 0, 39]),
                     dict(i=np.int8([-128, 127, -1, 100]))),
    "erfc in double": ("%y = chlo.erfc %d : $d -> $y", [math.erfc(d) for d in (-3, .5, 2, 9, 40)],
                       dict(d=np.float64([-3, .5, 2, 9, 40]))),
    "inverse erf in double": ("%y = chlo.erf_inv %d : $d -> $y", [-.3, 1, 2, math.inf],
                              dict(d=np.array([math.erf(d) for d in (-.3, 1, 2, math.inf)]))),
    "lgamma in double": ("%y = chlo.lgamma %d : $d -> $y",
                         [*map(math.lgamma, (-2.5, .1, 30)), math.inf],
                         dict(d=np.float64([-2.5, .1, 30, -4]))),
    "zeta in double": ("%y = chlo.broadcast_zeta %d, %q : ($d, $q) -> $y",
                       [math.pi**2 / 6, math.pi**4 / 90, math.inf],
                       dict(d=np.float64([2, 4, 1]), q=np.array(1.0))),
    "complex maximum": ("%w = chlo.conj %z : $z -> $z\n%y = stablehlo.maximum %z, %w : $z",
                        np.maximum(Z, Z.conj()), dict(z=Z)),
    "complex cube root": ("%y = stablehlo.cbrt %z : $z", Z ** np.float32(1 / 3), dict(z=Z)),
    "wider reducer": (
        "%0 = stablehlo.constant dense<0> : tensor<i8>\n"
        "%y = stablehlo.reduce(%i init: %0) across dimensions = [0] : ($i, tensor<i8>) -> $y\n"
        "reducer(%p: $y, %q: $y) { %s = stablehlo.add %p, %q : $y\nstablehlo.return %s : $y }",
        np.int32(300), dict(i=np.int8([100] * 3))),
    "region that uses a value made of constants": (
        "%c = stablehlo.constant dense<2> : tensor<i32>\n"
        "%k = stablehlo.convert %c : (tensor<i32>) -> tensor<f32>\n"
        '%y = "stablehlo.map"(%v) ({ ^b(%p: tensor<f32>):\n'
        "%s = stablehlo.multiply %p, %k : tensor<f32>\nstablehlo.return %s : tensor<f32>\n"
        "}) {dimensions = array<i64: 0>} : ($v) -> $y", 2 * V, dict(v=V)),
    "scan in reverse": (
        "%y, %last = chlo.scan(%b) inits(%v) dimension = 1 attributes {is_reverse = true} {\n"
        "^b(%item: $v, %sum: $v): %next = stablehlo.add %item, %sum : $v\n"
        "stablehlo.return %next, %next : $v, $v\n} : ($b, $v) -> ($b, $v)",
        V[:, None] + B[:, ::-1].cumsum(1)[:, ::-1], dict(b=B, v=V)),
    "dynamic pad of constant sizes": (
        format_sizes("low", 1) + format_sizes("none", 0)
        + "%0 = stablehlo.constant dense<0.0> : tensor<f32>\n"
        "%y = stablehlo.dynamic_pad %v, %0, %low, %none, %none\n"
        ": ($v, tensor<f32>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> $y",
        np.pad(V, (1, 0)), dict(v=V)),
    "strided slice from a variable start": (
        "%steps = stablehlo.constant dense<[1, 2]> : $i\n"
        "%y = stablehlo.real_dynamic_slice %b, %i, %i, %steps : ($b, $i, $i, $i) -> $y",
        B[1:, 1::2], dict(b=B, i=np.int32([1, 1]))),
}


@pytest.mark.parametrize("case", CASES)
def test_matches_numpy(nxcc, case):
    body, expected, inputs = CASES[case]
    evaluate_body(nxcc, body, expected, **inputs)


@pytest.mark.parametrize("mesh, axes, owners", [
    ('["a"=2, "b"=3]', '"b", "a"', [0, 3, 1, 4, 2, 5]),
    ('["a"=2, "b"=3], device_ids=[5, 4, 3, 2, 1, 0]', '"a", "b"', [5, 4, 3, 2, 1, 0]),
    ('["a"=6, "b"=1]', '"a":(2)3, "a":(1)2', [0, 3, 1, 4, 2, 5]),
])
def test_sharding_reports_which_rank_has_each_tile(nxcc, mesh, axes, owners):
    evaluate_body(nxcc, f"""
        %y = sdy.manual_computation() in_shardings=[] out_shardings=[<@m, [{{{axes}}}]>]
            manual_axes={{"a", "b"}} () {{
          %rank = stablehlo.partition_id : tensor<ui32>
          %signed = stablehlo.convert %rank : (tensor<ui32>) -> tensor<i32>
          %tile = stablehlo.reshape %signed : (tensor<i32>) -> tensor<1xi32>
          sdy.return %tile : tensor<1xi32>
        }} : () -> $y""", np.int32(owners), before=f"sdy.mesh @m = <{mesh}>")
