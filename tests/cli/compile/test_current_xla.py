"""Opcodes, types and syntax of current XLA, and HLO text embedded in logs."""
import json
import subprocess

import numpy as np
import pytest

from hlo_runner import LEVELS, compile_lines, draw_normal, format_combiner, format_shape, run_hlo

pytestmark = pytest.mark.filterwarnings("ignore:invalid value")
GRAPH = """HloModule IrToHlo.4

ENTRY %IrToHlo.4 (p0.1: f32[4]) -> (f32[4]) {
  %p0.1 = f32[4]{0} parameter(0)
  %negate.2 = f32[4]{0} negate(f32[4]{0} %p0.1)
  ROOT %tuple.3 = (f32[4]{0}) tuple(f32[4]{0} %negate.2)
}
"""
SAVED = ("[ScheduleSyncTensorsGraph]\nTensorsGraphInfo:\n  main (train.py:9)\n\nHashes: (abc)\n\n"
         "## BEGIN_GRAPH\n{}\nGraph Hash: abc\n\n## END_GRAPH\n\n")


def check_model(nxcc, text, status=0, *flags):
    (nxcc.directory / "m.hlo").write_text(text)
    return nxcc("check", "m.hlo", "--target=trn1", *flags, status=status)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", ["u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64"])
def test_mulhi(nxcc, name, level):
    bits, signed = int(name[1:]), name[0] == "s"
    low, high = (-2 ** (bits - 1), 2 ** (bits - 1) - 1) if signed else (0, 2 ** bits - 1)
    values = [low, high, low + 1, high - 1, 0, 1, high // 3, low // 5]
    a, b = [x for x in values for _ in values], values * len(values)
    wide = np.int64 if signed else np.uint64
    result = run_hlo(nxcc, f"""x = {name}[64] convert(a)
        y = {name}[64] convert(b)
        high = {name}[64] mulhi(x, y)
        ROOT wide = {name[0]}64[64] convert(high)""", level,
                     a=np.array(a, wide).view(np.int64), b=np.array(b, wide).view(np.int64))
    assert result.tolist() == [x * y >> bits for x, y in zip(a, b)]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("opcode, function",
                         [("atan", np.arctan), ("exp2", np.exp2), ("log2", np.log2)])
def test_new_functions(nxcc, opcode, function, level):
    x = draw_normal(2000) * 5
    real, parts = run_hlo(nxcc, f"""y = f32[2000] negate(x)
        real = f32[2000] {opcode}(y)
        z = c64[2000] complex(x, y)
        w = c64[2000] {opcode}(z)
        ROOT both = (f32[2000], c64[2000]) tuple(real, w)""", level, x=x)
    np.testing.assert_allclose(real, function(-x), 1e-6)
    np.testing.assert_allclose(parts, function(x.astype(np.float64) * (1 - 1j)), 1e-5)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name, expected", [
    ("f6e2m3fn", [0, 0.125, 1, -1.25, 7.5, 7.5, -7.5, 0.25]),
    ("f6e3m2fn", [0.0625, 0.0625, 1, -1.25, 7, 28, -28, 0.25])])
def test_six_bit_floats(nxcc, name, expected, level):
    x = np.float32([0.06, 0.07, 1.0625, -1.3, 7.4, 100, -np.inf, 0.25])
    lines = f"narrow = {name}[8] convert(x)\nROOT y = f32[8] convert(narrow)"
    assert run_hlo(nxcc, lines, level, x=x).tolist() == expected


@pytest.mark.parametrize("level", LEVELS)
def test_complex_numbers_are_ordered_by_real_and_then_imaginary_part(nxcc, level):
    x, y = np.float32([1, 2, 3, 3]), np.float32([2, 1, 3, 3])
    larger, smaller = run_hlo(nxcc, """i = f32[4] constant({9, -9, 1, -1})
        j = f32[4] constant({0, 0, 0, 0})
        a = c64[4] complex(x, i)
        b = c64[4] complex(y, j)
        larger = c64[4] maximum(a, b)
        smaller = c64[4] minimum(a, b)
        ROOT both = (c64[4], c64[4]) tuple(larger, smaller)""", level, x=x, y=y)
    assert larger.tolist() == [2, 2 - 9j, 3 + 1j, 3]
    assert smaller.tolist() == [1 + 9j, 1, 3, 3 - 1j]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("reverse, length", [(False, 5), (True, 5), (False, 0)])
def test_scan(nxcc, reverse, length, level):
    step = """step {
        x = f32[3] parameter(0)
        carry = f32[3] parameter(1)
        next = f32[3] subtract(x, carry)
        ROOT out = (f32[3], f32[3]) tuple(carry, next)
    }"""
    x, carry = draw_normal(3, length), draw_normal(3, seed=1)
    outputs, last = run_hlo(
        nxcc, f"ROOT s = (f32[3,{length}], f32[3]) scan(x, carry), dimensions={{1}}, num_carries=1,"
        f" is_reverse={str(reverse).lower()}, to_apply=step", level, step, x=x, carry=carry)
    for i in range(length)[::-1 if reverse else 1]:
        assert outputs[:, i].tolist() == carry.tolist()
        carry = x[:, i] - carry
    assert last.tolist() == carry.tolist()


@pytest.mark.parametrize("level", LEVELS)
def test_shuffle(nxcc, level):
    x = draw_normal(4, 3, 5)
    line = "ROOT y = f32[4,3,5] shuffle(x), dimensions={2,0,1}, mode=rotate, shifts={7,-1,3}"
    assert (run_hlo(nxcc, line, level, x=x) == np.roll(x, (-7, 1), (2, 0))).all()


def test_another_mode_of_shuffle_is_rejected(nxcc):
    line = "ROOT y = f32[2] shuffle(x), dimensions={0}, mode=permute, indices=s32[2]{0} {1, 0}"
    result = compile_lines(nxcc, line, "--ignore-unknown-attributes", status=70, x=draw_normal(2))
    assert "any mode but rotate" in result.stderr


def make_membership(sizes, length):
    """Whether each position, the last axis but one, is in each group."""
    ends = np.cumsum(sizes, -1)[..., None, :]
    position = np.arange(length)[:, None]
    return (position >= ends - sizes[..., None, :]) & (position < ends)


RAGGED = {
    "rows": ((6, 4), (3, 4, 2), [2, 0, 3], "lhs_contracting_dims={1}, rhs_contracting_dims={1}, "
             "lhs_ragged_dims={0}, rhs_group_dims={0}", "mk,gkn,mg->mn"),
    "batched rows": ((2, 4, 6), (2, 4, 3, 5), [[1, 2, 3], [4, 0, 1]], "lhs_batch_dims={0}, "
                     "rhs_batch_dims={0}, lhs_contracting_dims={1}, rhs_contracting_dims={1}, "
                     "lhs_ragged_dims={2}, rhs_group_dims={2}", "bkm,bkgn,bmg->bmn"),
    "contraction": ((4, 6), (6, 2), [1, 3, 2], "lhs_contracting_dims={1}, "
                    "rhs_contracting_dims={0}, lhs_ragged_dims={1}", "mk,kn,kg->gmn"),
    "batched contraction": ((6, 4, 2), (2, 6, 3), [[1, 5], [3, 2]], "lhs_batch_dims={2}, "
                            "rhs_batch_dims={0}, lhs_contracting_dims={0}, "
                            "rhs_contracting_dims={1}, lhs_ragged_dims={0}", "kmb,bkn,bkg->gbmn"),
    "batch": ((6, 2, 3), (6, 3, 4), [4, 2], "lhs_batch_dims={0}, rhs_batch_dims={0}, "
              "lhs_contracting_dims={2}, rhs_contracting_dims={1}, lhs_ragged_dims={0}",
              "bmk,bkn,bg->bmn"),
}


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("mode", RAGGED)
def test_ragged_dot(nxcc, mode, level):
    left, right, sizes, numbers, formula = RAGGED[mode]
    a, b, sizes = draw_normal(*left), draw_normal(*right, seed=1), np.int32(sizes)
    expected = np.einsum(formula, a, b, make_membership(sizes, 6).astype(np.float32))
    result = run_hlo(nxcc, f"ROOT y = {format_shape(expected)} ragged-dot(a, b, sizes), {numbers}",
                     level, a=a, b=b, sizes=sizes)
    np.testing.assert_allclose(result, expected, 1e-5, 1e-6)


def make_interpolation(source, resized, config):
    """The matrix of a bilinear resize along one axis."""
    i = np.arange(resized)
    location = {"00": i * source / resized, "01": (i + 0.5) * source / resized - 0.5,
                "10": i * (source - 1) / max(resized - 1, 1)}[config]
    weights = np.maximum(0, 1 - np.abs(location[:, None] - np.arange(source)))
    return weights / weights.sum(1, keepdims=True)


@pytest.mark.parametrize("config", ["00", "01", "10"])
@pytest.mark.parametrize("height, width", [(8, 13), (3, 1)])
def test_resize_bilinear_and_its_gradient(nxcc, config, height, width):
    x, g = draw_normal(2, 4, 5, 3), draw_normal(2, height, width, 3, seed=1)
    settings = f'backend_config="\\"{config}\\"", custom_call_target="ResizeBilinear'
    resized, gradient = run_hlo(nxcc, f"""y = {format_shape(g)} custom-call(x), {settings}"
        d = {format_shape(x)} custom-call(g), {settings}Grad"
        ROOT both = tuple(y, d)""", x=x, g=g)
    rows, columns = make_interpolation(4, height, config), make_interpolation(5, width, config)
    np.testing.assert_allclose(resized, np.einsum("nhwc,Hh,Ww->nHWc", x, rows, columns), 0, 1e-5)
    np.testing.assert_allclose(gradient, np.einsum("nHWc,Hh,Ww->nhwc", g, rows, columns), 0, 1e-5)


def test_scatter_with_wider_updates(nxcc):
    result = run_hlo(nxcc, """narrow = bf16[4] convert(x)
        i = s32[2,1] constant({{3}, {0}})
        y = bf16[4] scatter(narrow, i, u), update_window_dims={}, inserted_window_dims={0},
            scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add_bf16
        ROOT wide = f32[4] convert(y)""", "", format_combiner("add", "bf16"),
                     x=np.float32([1, 2, 3, 4]), u=np.float32([0.5, 8]))
    assert result.tolist() == [9, 2, 3, 4.5]
    nxcc("check", "m.hlo", "--target=trn2", "--compiler-version=2.28")
    assert "scatter" in nxcc("check", "m.hlo", "--target=trn2", "--compiler-version=2.27",
                             status=70).stdout


@pytest.mark.parametrize("level", LEVELS)
def test_pred_is_a_byte_or_a_bit_in_a_bitcast(nxcc, level):
    flags, back, bits = run_hlo(nxcc, """flags = pred[2,4] bitcast-convert(x)
        back = u32[2] bitcast-convert(flags)
        bits = pred[2,32] bitcast-convert(back)
        ROOT all = tuple(flags, back, bits)""", level, x=np.float32([1, 0]))
    assert flags.tolist() == [[False, False, True, True], [False] * 4]
    assert back.tolist() == [0x01010000, 0]
    assert np.flatnonzero(bits).tolist() == [16, 24]


def test_collective_reduce_on_one_rank(nxcc):
    line = ("ROOT y = f32[3] collective-reduce(x), replica_groups={{0}}, has_dynamic_root=false, "
            "to_apply=add_f32")
    assert (run_hlo(nxcc, line, "", format_combiner("add"), x=draw_normal(3))
            == draw_normal(3)).all()


def test_permute_in_place_is_checked_but_not_run(nxcc):
    lines = """z = s32[] constant(0)
        at = (s32[]) tuple(z)
        ROOT y = f32[8] collective-permute(x, into, at, at), source_target_pairs={{0,1}},
            slice_sizes={{4}}"""
    assert "in place" in compile_lines(nxcc, lines, status=70, x=draw_normal(4),
                                       into=draw_normal(8)).stderr
    assert json.loads(nxcc("check", "m.hlo", "--target=trn1", "--json").stdout)["findings"] == []


def test_shapes_are_inferred(nxcc):
    x = draw_normal(2, 3)
    total, top = run_hlo(nxcc, """zero = f32[] constant(0)
        t = transpose(x), dimensions={1,0}
        product = dot(x, t), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        joined = concatenate(product, x), dimensions={1}
        zeros = broadcast(zero), dimensions={2,5}
        positive = compare(joined, zeros), direction=GT
        kept = select(positive, joined, zeros)
        total = reduce(kept, zero), dimensions={1}, to_apply=add_f32
        best = topk(joined), k=1
        where = get-tuple-element(best), index=1
        ROOT both = tuple(total, where)""", "", format_combiner("add"), x=x)
    joined = np.hstack([x @ x.T, x])
    np.testing.assert_allclose(total, np.maximum(joined, 0).sum(1), 1e-6)
    assert top.tolist() == joined.argmax(1)[:, None].tolist()


@pytest.mark.parametrize("lines, message", [
    ("ROOT y = convert(x)", "expected a shape before convert"),
    ("ROOT y = negate(later)\nlater = f32[2] abs(x)", "not yet defined"),
    ("i = s32[2] convert(x)\nROOT y = add(x, i)", "operand 1 is s32[2], expected f32[2]"),
    ("t0 = tuple()\n" + "".join(f"t{i + 1} = tuple(t{i}, t{i})\n" for i in range(60)),
     "too large to infer"),
])
def test_shapes_that_cannot_be_inferred(nxcc, lines, message):
    assert message in compile_lines(nxcc, lines, status=70, x=draw_normal(2)).stderr


@pytest.mark.parametrize("line, rule, name", [
    ("n = f32[4] frobnicate(x), twist={1}", "unknown-opcode", "'frobnicate'"),
    ("m = f5e2m2[4] convert(x)\nk = f5e2m2[4] constant({1,2,3,4})\nl = f5e2m2[4] add(m, k)\n"
     "n = f32[4] convert(l)", "unknown-type", "'f5e2m2'")])
def test_unknown_constructs_do_not_disable_other_checks(nxcc, line, rule, name):
    lines = f"{line}\nROOT y = f64[4] convert(n)"
    flag = "--ignore-unknown-attributes"
    stderr = compile_lines(nxcc, lines, flag, status=70, x=draw_normal(4)).stderr
    assert "the host back end cannot" in stderr and name in stderr
    report = json.loads(nxcc("check", "m.hlo", "--target=trn1", "--json", status=70).stdout)
    assert [(finding["rule"], finding["severity"]) for finding in report["findings"]] == [
        ("unsupported-type", "error"), (rule, "warning")]
    assert name in report["findings"][1]["cause"]


def test_misspelt_opcode_gets_a_suggestion(nxcc):
    line = "ROOT y = f32[2] mutliply(x, x)"
    assert "did you mean 'multiply'" in compile_lines(nxcc, line, status=70,
                                                      x=draw_normal(2)).stderr
    assert "did you mean 'multiply'" in nxcc("check", "m.hlo", "--target=trn1").stdout


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_saved_tensors_file(nxcc, newline):
    report = check_model(nxcc, SAVED.format(GRAPH).replace("\n", newline), 0, "--json")
    assert json.loads(report.stdout)["instructions"] == 3


@pytest.mark.parametrize("text, message", [
    (SAVED.format(GRAPH) * 3, "contains 3 graphs"),
    (SAVED.format("IR {\n  %0 = f32[] xla::device_data()\n}"), "XLA_SAVE_TENSORS_FMT=hlo"),
    (SAVED.format(GRAPH.replace("%p0.1)", "%other)")), "m.hlo:12:")])
def test_malformed_saved_tensors_file_is_reported(nxcc, text, message):
    assert message in check_model(nxcc, text, 70).stderr


@pytest.mark.parametrize("prefix", ["2026-01-01 10:00:00.000001: E xla_util.cc:88] ",
                                    "[rank0]: [x] ", "> "])
def test_pasted_log_error_reports_the_prefix_and_remedy(nxcc, prefix):
    stderr = check_model(nxcc, "".join(prefix + line for line in GRAPH.splitlines(True)), 70).stderr
    assert f"prefix such as '{prefix}'" in stderr
    remedy = stderr.split("remove the prefixes: ")[1].splitlines()[0].replace("FILE", "m.hlo")
    subprocess.run(remedy, shell=True, check=True, cwd=nxcc.directory)
    nxcc("check", "model.hlo", "--target=trn1")
