"""`nxcc compare`, --keep-f32 and nxcc.compare(), on small models."""
import importlib
import json

import numpy as np
import pytest
from hlo_runner import draw_normal, format_shape, round_to_format
from project_paths import SOURCE

STATE = "(s32[], f32[4])"
LOOP = f"""
scale {{
  v = f32[4] parameter(0)
  k = f32[4] constant({{30, 30, 30, 30}})
  ROOT scaled = f32[4] multiply(v, k), metadata={{op_name="block/mul"
      source_file="src/net.py" source_line=7}}
}}
body {{
  s = {STATE} parameter(0)
  i = s32[] get-tuple-element(s), index=0
  v = f32[4] get-tuple-element(s), index=1
  one = s32[] constant(1)
  j = s32[] add(i, one)
  w = f32[4] call(v), to_apply=scale, metadata={{op_name="jit(f)/Net/while/body/closed_call"}}
  ROOT t = {STATE} tuple(j, w)
}}
condition {{
  s = {STATE} parameter(0)
  i = s32[] get-tuple-element(s), index=0
  n = s32[] constant(4)
  ROOT r = pred[] compare(i, n), direction=LT
}}"""
LOOP_LINES = f"""zero = s32[] constant(0)
    start = {STATE} tuple(zero, x)
    loop = {STATE} while(start), condition=condition, body=body,
        metadata={{op_name="jit(f)/Net/while"}}
    ROOT y = f32[4] get-tuple-element(loop), index=1"""
DOT = "ROOT y = f32[8,8] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
FP16 = "--auto-cast=all --auto-cast-type=fp16"
X = np.float32([1, 2, 3, 4.1])


def write_model(nxcc, lines, computations="", header="", **inputs):
    parameters = ""
    for index, (name, array) in enumerate(inputs.items()):
        np.save(nxcc.directory / f"{name}.npy", array)
        parameters += f"{name} = {format_shape(array)} parameter({index})\n"
    (nxcc.directory / "model.hlo").write_text(
        f"HloModule m{header}\n{computations}\nENTRY main {{\n{parameters}{lines}\n}}")
    return ["compare", "model.hlo", *(f"{name}.npy" for name in inputs), "--target=trn1"]


def run_compare(nxcc, lines, flags="", status=0, **model):
    arguments = write_model(nxcc, lines, **model)
    return json.loads(nxcc(*arguments, "--json", *flags.split(), status=status).stdout)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_loop_has_a_row_for_each_iteration_and_the_overflow_names_its_own(nxcc, level):
    report = run_compare(nxcc, LOOP_LINES, f"{FP16} {level}", 70, computations=LOOP, x=X)
    rows = [(row["scope"], row["iteration"], row["infinities"]) for row in report["scopes"]]
    assert rows == [("Net/block", i, count) for i, count in enumerate([0, 0, 2, 4])]
    site = report["first_non_finite"]
    assert (site["instruction"], site["iteration"], site["run"]) == ("scaled", 2, "cast")
    assert report["overflow"]["count"] == 2 and report["casts"][0]["fails_alone"]


@pytest.mark.parametrize("pattern", ["Net/block", "block", "Net", "N*k", "scaled", "net.py:7"])
def test_pattern_matches_scopes_names_and_lines(nxcc, pattern):
    assert run_compare(nxcc, LOOP_LINES, f"{FP16} --keep-f32={pattern}", computations=LOOP,
                       x=X)["passed"]


@pytest.mark.parametrize("pattern", ["Net/bloc", "lock", "net.py:70", "et.py:7"])
def test_pattern_matches_only_entire_components(nxcc, pattern):
    arguments = write_model(nxcc, LOOP_LINES, LOOP, x=X)
    result = nxcc(*arguments, *FP16.split(), f"--keep-f32={pattern}", status=70)
    assert "matches no instruction" in result.stderr and "in iteration 2" in result.stdout


def test_keep_f32_changes_a_host_neff_and_the_model_that_the_vendor_gets(nxcc):
    write_model(nxcc, LOOP_LINES, LOOP, x=X)
    flags = ["compile", "model.hlo", "--target=trn1", *FP16.split(), "-o", "m.neff"]
    nxcc(*flags, "--backend=host", "--keep-f32=block")
    nxcc("run", "m.neff", "x.npy", "--output-dir=out")
    np.testing.assert_allclose(np.load(nxcc.directory / "out/output0.npy"), X * 30**4, rtol=1e-6)
    vendor = nxcc.directory / "vendor"
    vendor.write_text('#!/bin/sh\n[ "$1" = --version ] && exec echo NeuronX Compiler version 2.20\n'
                      'echo "$@" >arguments; cp "$2" m.neff\n')
    vendor.chmod(0o755)
    for extra_flags, is_exempt in [([], False), (["--keep-f32=block"], True), ([], False)]:
        nxcc(*flags, "--backend=vendor", f"--vendor-cc={vendor}", "--cache=cache", *extra_flags)
        assert (b"auto_cast" in (nxcc.directory / "m.neff").read_bytes()) == is_exempt
        assert "keep-f32=" not in (nxcc.directory / "arguments").read_text()


def test_dump_writes_each_iteration_of_both_runs(nxcc):
    report = run_compare(nxcc, LOOP_LINES, "--auto-cast=all --dump=Net/block -o values",
                         computations=LOOP, x=X)
    values = {(dump["run"], dump["iteration"]): np.load(nxcc.directory / dump["file"])
              for dump in report["dumps"]}
    assert len(values) == len(report["dumps"]) == 8
    np.testing.assert_array_equal(values["uncast", 1], X * 30 * 30)
    np.testing.assert_array_equal(values["cast", 0], round_to_format(round_to_format(X) * 30))
    arguments = write_model(nxcc, LOOP_LINES, LOOP, x=X)
    assert "-o DIR" in nxcc(*arguments, "--dump=block", status=2).stderr
    assert "matches no" in nxcc(*arguments, "--dump=typo", "-o", "values", status=70).stderr


@pytest.mark.parametrize("lines, expected", [
    ("""huge = f32[2] exponential(x)
        zero = f32[2] divide(x, huge)
        negative = f32[2] subtract(zero, x)
        ROOT y = f32[2] log(negative)""", "y"),
    ("""mask = f32[2] constant({0, -inf})
        ROOT y = f32[2] add(x, mask)""", None),
    ("""mask = f32[2] constant({0, -inf})
        huge = f32[2] exponential(x)
        masked = f32[2] add(huge, mask)
        ROOT y = f32[2] subtract(masked, masked)""", "huge"),
    ("""negative = f32[2] negate(x)
        unused = f32[2] sqrt(negative)
        always = pred[2] compare(x, x), direction=EQ
        selected = f32[2] select(always, negative, unused)
        ROOT y = f32[2] log(selected)""", "y"),
], ids=["absorbed", "mask", "mask and overflow", "unselected"])
def test_only_a_non_finite_value_that_reaches_an_output_is_reported(nxcc, lines, expected):
    site = run_compare(nxcc, lines, x=np.float32([200, 1]))["first_non_finite"]
    assert (site and site["instruction"]) == expected


def test_nan_input_and_its_rank_are_reported(nxcc):
    write_model(nxcc, "ROOT y = f32[8] all-gather(x), dimensions={0}, replica_groups={{0,1}}",
                header=", replica_count=2", x=X)
    for rank, value in enumerate([1, np.nan]):
        (nxcc.directory / f"in/rank{rank}").mkdir(parents=True)
        np.save(nxcc.directory / f"in/rank{rank}/input0.npy", X * np.float32(value))
    report = json.loads(nxcc("compare", "model.hlo", "in", "--target=trn1", "--json").stdout)
    site = report["first_non_finite"]
    assert (site["instruction"], site["rank"]) == ("x", 1)


def test_lost_update_fails_and_names_the_rounded_constant(nxcc):
    lines = """decay = f32[] constant(0.999)
               one = f32[] constant(1)
               rate = f32[] subtract(one, decay)
               rates = f32[4] broadcast(rate), dimensions={}
               step = f32[4] multiply(rates, g)
               ROOT y = f32[4] add(p, step)"""
    report = run_compare(nxcc, lines, "--auto-cast=all", 70, p=np.float32([1, 2, 3, 4]), g=X)
    assert report["outputs"][0]["comparison"]["outside"] == 0
    assert report["outputs"][0]["update"]["error"] == pytest.approx(1, abs=0.01)
    constant, = report["constants"]
    assert (constant["value"], constant["rounded_value"]) == (0.999, 1) and constant["fails_alone"]


def test_torch_names_are_scopes(nxcc):
    lines = 'ROOT y = f32[4] tanh(x), metadata={op_name="Net[model]/Tanh[act]/aten__tanh"}'
    report = run_compare(nxcc, lines, "--auto-cast=all --keep-f32=Tanh[act]", x=X)
    assert [(row["scope"], row["error"]) for row in report["scopes"]] == [
        ("Net[model]/Tanh[act]", 0), ("Net[model]", 0)]


def test_device_outputs_are_classified(nxcc):
    a, b = draw_normal(8, 8), draw_normal(8, 8, seed=1)
    cast = round_to_format(a) @ round_to_format(b)
    for device, flags, result, status in [(a @ b, "", "matches-uncast", 0),
                                          (cast, "--auto-cast=matmult", "matches-cast", 70),
                                          (cast, "", "matches-cast", 70),
                                          (2 * (a @ b) - cast, "--auto-cast=matmult",
                                           "similar-error", 70),
                                          (b @ a, "--auto-cast=matmult", "unexplained", 70)]:
        np.save(nxcc.directory / "device.npy", np.float32(device))
        report = run_compare(nxcc, DOT, f"{flags} --rtol=1e-4 --expect=device.npy", status,
                             a=a, b=b)
        assert report["device"]["result"] == result
    assert report["device"]["shrink_command"] == (
        "nxcc shrink --mismatch model.hlo a.npy b.npy -o small.pb -- --target=trn1 "
        "--auto-cast=matmult")


def test_metrics_of_a_large_output_match_numpy(nxcc):
    x = draw_normal(5000)
    output, = run_compare(nxcc, "ROOT y = f32[5000] negate(x)", "--auto-cast=all --rtol=1e-3", 70,
                          x=x)["outputs"]
    error = np.abs(round_to_format(x) - x.astype(float))
    assert output["comparison"]["outside"] == np.sum(error > 1e-5 + 1e-3 * np.abs(x).max()) > 0
    assert output["comparison"]["max_error"] == pytest.approx(error.max())
    assert output["comparison"]["norm_error"] == pytest.approx(
        np.linalg.norm(error) / np.linalg.norm(x), rel=1e-5)
    assert output["min"] == pytest.approx(-round_to_format(x).max())


def test_python_returns_the_report_and_escapes_its_table(nxcc, monkeypatch):
    monkeypatch.syspath_prepend(SOURCE / "python")
    monkeypatch.setenv("NXCC", str(nxcc.path))
    module = importlib.import_module("nxcc")
    write_model(nxcc, 'ROOT y = f32[4] exponential(x), metadata={op_name="<b>"}', x=X)
    result = module.compare(nxcc.directory / "model.hlo", X * 5, target="trn1", auto_cast="all",
                            auto_cast_type="fp16", suggest=True, expect=np.exp(X * 5))
    assert not result and result.keep_f32 == ["<b>"] and "overflows fp16" in repr(result)
    assert result.device["result"] == "matches-uncast"
    assert "&lt;b&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()
    with pytest.raises(module.Error, match="wrong shape"):
        module.compare(nxcc.directory / "model.hlo", X[:2], target="trn1")
