"""`nxcc show`: its formats, a neighbourhood, and the programs of host NEFFs."""
import json
import os
import pty
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import neffs
from project_paths import SOURCE
from hlo_runner import compile_lines, draw_normal, run_compiled

CORPUS = SOURCE / "tests/conformance"
MODEL = """HloModule m
sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
ENTRY main {
  x = f32[2,4] parameter(0), metadata={op_name="params['<x>']"}
  w = f32[4,5] constant({{1,2,3,4,5}, {1,2,3,4,5}, {1,2,3,4,5}, {1,2,3,4,5}})
  n = f32[2,4] negate(x)
  d = f32[2,5] dot(n, w), lhs_contracting_dims={1}, rhs_contracting_dims={0},
      metadata={op_name="jit(f)/dot" source_file="/src/a&b\\\\N.py" source_line=12}
  t = f32[2,5] tanh(d), frontend_attributes={key="value"}
  zero = f32[] constant(0)
  s = f32[2] reduce(t, zero), dimensions={1}, to_apply=sum
  e = f32[2] exponential(s)
  ROOT both = (f32[2], f32[2,5]) tuple(e, t)
}
"""


@pytest.fixture
def show(nxcc):
    (nxcc.directory / "m.txt").write_text(MODEL)
    return lambda *flags, **options: nxcc("show", "m.txt", *flags, **options)


def get_entry(result):
    return {item["name"]: item for item in json.loads(result.stdout)["computations"][-1][
        "instructions"]}


def compare_in_xla(jax_python, pairs):
    script = Path(__file__).with_name("xla_round_trip.py")
    result = subprocess.run([jax_python, script], input=json.dumps(pairs), text=True, check=True,
                            stdout=subprocess.PIPE)
    return json.loads(result.stdout)


def test_text_and_binary_read_back(nxcc, show):
    text = show().stdout
    assert text.startswith("HloModule m") and "source_line=12" in text
    assert nxcc("show", "-", input=text).stdout == text
    assert show("--format=proto", "-o", "m.pb").stdout == ""
    assert nxcc("show", "m.pb").stdout == text
    assert show("--format=proto", text=False).stdout == (nxcc.directory / "m.pb").read_bytes()


def test_xla_round_trip_preserves_the_module(nxcc, jax_python):
    pairs = []
    for number, path in enumerate([*CORPUS.glob("*/*/model.hlo"),
                                   SOURCE / "tests/fuzz/cases/hlo_text/annotated.txt"]):
        for form, name in (("text", f"{number}.txt"), ("proto", f"{number}.pb")):
            nxcc("show", path, "--format", form, "-o", name)
            pairs.append([str(path), str(nxcc.directory / name)])
    assert compare_in_xla(jax_python, pairs) == []


def test_json_format(show):
    result = show("--json")
    report, actual = json.loads(result.stdout), get_entry(result)
    assert (report["version"], report["entry"]) == (1, "main")
    assert report["inputs"] == [{"name": "input0", "label": "params['<x>']", "shape": "f32[2,4]",
                                 "dtype": "f32", "dims": [2, 4]}]
    assert actual["d"]["operands"] == ["n", "w"] and actual["d"]["source"].endswith(".py:12")
    assert actual["d"]["attributes"]["lhs_contracting_dims"] == "{1}"
    assert actual["t"]["attributes"] == {"frontend_attributes.key": "value"}
    assert actual["s"]["callees"] == ["sum"] and actual["zero"]["value"] == "0"
    assert actual["both"]["dims"] is None and actual["w"]["value"].startswith("{")
    elided = get_entry(show("--json", "--elide-constants"))
    assert (elided["w"]["value"], elided["zero"]["value"]) == (None, "0")


def test_dot_format(show):
    if not shutil.which("dot"):
        pytest.skip("needs Graphviz")
    drawn = subprocess.run(["dot", "-Tsvg"], input=show("--format=dot").stdout, text=True,
                           capture_output=True, check=True)
    assert drawn.stderr == ""
    for printed in ("f32[2,5]", "a&amp;b\\N.py:12", "&lt;x&gt;", "by add"):
        assert printed in drawn.stdout
    assert show("--format=dot", "--around=t").stdout.count("gold") == 1


@pytest.mark.parametrize("name, depth, computed, inputs", [
    ("t", 0, "t", "d"),
    ("%t", 1, "d t zero s both results", "n w e"),
    ("main/n", 1, "n d", "x w"),
    ("c", 2, "c", "a b"),
    ("x", 0, "", "x"),
    ("zero", 0, "zero", ""),
])
def test_around_selects_the_neighbourhood(nxcc, show, name, depth, computed, inputs):
    actual = get_entry(show("--json", "--around", name, "--depth", depth))
    names = {kind: {key for key, item in actual.items() if (item["opcode"] == "parameter") == kind}
             for kind in (False, True)}
    assert (names[False], names[True]) == (set(computed.split()), set(inputs.split()))
    show("--around", name, "--depth", depth, "-o", "part.txt")
    nxcc("compile", "part.txt", "--target=trn1", "-o", "part.neff")


def test_around_rejects_an_ambiguous_name(nxcc):
    (nxcc.directory / "two.hlo").write_text(
        "HloModule m\nf { x = f32[] parameter(0)\n ROOT y = f32[] sine(x) }\n"
        "ENTRY main { x = f32[] parameter(0)\n ROOT y = f32[] call(x), to_apply=f }")
    assert "main/y, f/y" in nxcc("show", "two.hlo", "--around=y", status=70).stderr
    assert get_entry(nxcc("show", "two.hlo", "--json", "--around=f/y"))["y"]["opcode"] == "sine"


def test_around_includes_every_boundary_value(nxcc):
    compile_lines(nxcc, "a = f32[2] sine(x)\nb = f32[2] cosine(x)\nc = f32[2] add(a, b)",
                  x=draw_normal(2))
    actual = get_entry(nxcc("show", "m.hlo", "--json", "--around=x", "--depth=1"))
    assert actual["results"]["operands"] == ["a", "b"]


@pytest.mark.parametrize("flags, status, message", [
    ("--around=zerro", 70, "did you mean 'zero'?"),
    ("--depth=1", 2, "--depth needs --around"),
    ("--around=t --depth=-1", 2, "cannot be negative"),
    ("--json --format=dot", 2, "contradicts"),
    ("m.txt", 2, "expected one model"),
    ("-o m.txt", 70, "m.txt"),
])
def test_usage_errors(nxcc, show, flags, status, message):
    assert message in show(*flags.split(), status=status).stderr
    assert (nxcc.directory / "m.txt").read_text() == MODEL


def test_binary_is_not_written_to_a_terminal(show):
    nxcc_value, other_value = pty.openpty()
    result = show("--format=proto", status=2, capture_output=False, stdout=other_value,
                  stderr=subprocess.PIPE)
    os.close(nxcc_value)
    os.close(other_value)
    assert "pass --output" in result.stderr


@pytest.mark.parametrize("form", ["text", "proto", "json", "dot"])
def test_invalid_model_is_shown(nxcc, form):
    (nxcc.directory / "bad.txt").write_text(MODEL.replace("f32[2,4] negate", "f32[3] negate"))
    result = nxcc("show", "bad.txt", "--format", form, text=False)
    assert result.stdout and b"is not valid" in result.stderr


def test_vendor_neff_has_no_graph(nxcc):
    (nxcc.directory / "m.neff").write_bytes(neffs.build_neff(neffs.make_aws_members()))
    assert "holds machine code" in nxcc("show", "m.neff", status=70).stderr


MOVED = """t = f32[6,4,5] transpose(x), dimensions={2,0,1}
    r = f32[6,4,5] reverse(t), dimensions={1}
    box = f32[3,2,4] slice(r), slice={[0:6:2], [1:3], [1:5]}
    wide = f32[3,7,2,4] broadcast(box), dimensions={0,2,3}
    flat = f32[120] reshape(x)
    odd = f32[17] slice(flat), slice={[3:120:7]}
    a = f32[3,7,2,4] negate(wide)
    b = f32[17] negate(odd)
    m = f32[20,6] reshape(x)
    d = f32[20,20] dot(m, m), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    ROOT all = (f32[3,7,2,4], f32[17], f32[20,20]) tuple(a, b, d)"""


@pytest.mark.parametrize("cast", ["bf16", "fp16", "tf32", "fp8_e4m3"])
def test_program_computes_the_same_in_xla_s_operations(nxcc, cast):
    x = draw_normal(4, 5, 6) * np.float32(10.0) ** np.arange(-3, 3, dtype=np.float32)
    compile_lines(nxcc, MOVED, f"--auto-cast=matmult --auto-cast-type={cast}", x=x)
    expected = run_compiled(nxcc, x=x)
    assert "nxcc-view" in nxcc("show", "m.neff", "--as-stored").stdout
    text = nxcc("show", "m.neff").stdout
    assert "nxcc-" not in text and "buffer_offsets" not in text and " gather(" in text
    nxcc("compile", "-", "--target=trn1", "-O0", "--auto-cast=none", "-o", "m.neff", input=text)
    for actual, expected_value in zip(run_compiled(nxcc, x=x), expected):
        np.testing.assert_allclose(actual, expected_value, 1e-4)


def test_xla_reads_programs(nxcc, jax_python):
    pairs = []
    for path in CORPUS.glob("models/*/model.hlo"):
        nxcc("compile", path, "--target=trn1", "--auto-cast=all", "-o", "m.neff")
        pairs.append([str(nxcc.directory / (path.parent.name + end)) for end in (".pb", ".txt")])
        for form, name in zip(("proto", "text"), pairs[-1]):
            nxcc("show", "m.neff", "--format", form, "-o", name)
    # Binary HLO makes names unique across computations, so only parsing is checked.
    assert compare_in_xla(jax_python, [[name, name] for pair in pairs for name in pair]) == []


def test_program_of_format_1(nxcc):
    assert "ENTRY" in nxcc("show", SOURCE / "tests/fixtures/format-1/model.neff").stdout
