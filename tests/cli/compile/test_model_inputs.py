"""Model inputs: encodings, pipes, trace directories, and malformed files."""
import gzip
import json
import subprocess

import numpy as np
import pytest

from project_paths import SOURCE
from hlo_runner import run_compiled

MODELS = SOURCE / "tests" / "conformance" / "models"

MODEL = """HloModule m

ENTRY main {
  x = f32[2] parameter(0), metadata={op_name="entrée"}
  c = f32[2] constant({1.5, -2})
  ROOT y = f32[2] multiply(x, c)
}
"""

TRACED = """HloModule traced
ENTRY main {
  p2 = bf16[2] parameter(2)
  p0 = f32[2] parameter(0)
  p1 = f32[2] parameter(1)
  scaled = f32[2] multiply(p0, p1)
  bias = f32[2] convert(p2)
  ROOT y = f32[2] add(scaled, bias)
}
"""

X = np.array([2, 3], np.float32)


def compile_model(nxcc, model, status=0, **options):
    return nxcc("compile", model, "--target=trn1", "-o", "m.neff", status=status, **options)


@pytest.mark.parametrize("saved", [
    pytest.param(MODEL.replace("\n", "\r\n").encode(), id="crlf"),
    pytest.param(MODEL.replace("\n", "\r").encode(), id="cr"),
    pytest.param(MODEL.encode("utf-8-sig"), id="bom"),
    pytest.param(MODEL.replace("\n", "\r\n").encode("utf-16"), id="utf-16"),
    pytest.param(("\ufeff" + MODEL).encode("utf-16-be"), id="utf-16-be"),
    pytest.param(MODEL.encode("utf-32"), id="utf-32"),
    pytest.param(MODEL.encode("latin-1"), id="latin-1"),
    pytest.param(MODEL.replace(" ", "\t").encode(), id="tabs"),
    pytest.param(("\n\n// one\n# two\n/* three\n*/\n" + MODEL.rstrip()).encode(), id="comments"),
])
def test_text_encoding_variants_are_accepted(nxcc, saved):
    (nxcc.directory / "mon modèle").write_bytes(saved)
    compile_model(nxcc, "mon modèle")
    assert run_compiled(nxcc, x=X).tolist() == [3, -6]


@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
def test_model_is_read_from_a_pipe(nxcc, path):
    compile_model(nxcc, path, input=MODEL)
    assert run_compiled(nxcc, x=X).tolist() == [3, -6]


@pytest.mark.parametrize("command", ["check", "compile"])
def test_error_shows_its_line(nxcc, command):
    result = nxcc(command, "-", "--target=trn1", input=MODEL.replace("(x, c)", "(x, k)"), status=70)
    lines = result.stderr.splitlines()
    offset = next(i for i,
                  line in enumerate(lines) if "standard input:6:31: no instruction" in line)
    assert lines[offset + 1].endswith("ROOT y = f32[2] multiply(x, k)")
    assert lines[offset + 2].index("^") == lines[offset + 1].rindex("k")


def test_invalid_utf16_reports_its_offset(nxcc):
    (nxcc.directory / "m.hlo").write_bytes("HloModule".encode("utf-16") + b"\0\xd8a\0")
    assert "m.hlo: byte 20: expected UTF-16 text" in compile_model(nxcc, "m.hlo", 70).stderr


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_bom_is_identified(nxcc, encoding):
    (nxcc.directory / "m.hlo").write_bytes(MODEL[MODEL.index("HloModule"):].encode(encoding))
    assert "UTF-16 text without a byte order mark" in compile_model(nxcc, "m.hlo", 70).stderr


def test_elided_constants_are_checked_but_not_compiled(nxcc):
    elided = MODEL.replace("{1.5, -2}", "{...}")
    nxcc("check", "-", "--target=trn1", input=elided)
    assert "{...}" in compile_model(nxcc, "-", 70, input=elided).stderr
    assert not (nxcc.directory / "m.neff").exists()


def test_unsupported_file_formats_are_identified(nxcc):
    compile_model(nxcc, "-", input=MODEL)
    (nxcc.directory / "m.neff").rename(nxcc.directory / "done")
    (nxcc.directory / "packed").write_bytes(gzip.compress(MODEL.encode()))
    (nxcc.directory / "penguin.py").write_text("x = 1\n")
    np.save(nxcc.directory / "x.npy", X)
    for name, kind in [("done", "a NEFF for the host"), ("packed", "gzip-compressed"),
                       ("penguin.py", "a Python file"), ("x.npy", "a NumPy")]:
        assert f"{name} is {kind}" in compile_model(nxcc, name, 70).stderr


@pytest.fixture
def trace(nxcc):
    """Writes the directory as torch_neuronx.trace does, with `changes` to its metadata."""
    def write(**changes):
        model = nxcc.directory / "model"
        (model / "weights").mkdir(parents=True)
        (model / "graph.hlo").write_text(TRACED)
        np.save(model / "weights/1.npy", np.array([10, 100], np.float32))
        np.save(model / "weights/2.npy", np.array([0x3f80, 0xc000], np.uint16).view("V2"))
        weights = {"1": "weights/1.npy", "2": "weights/2.npy"}
        metadata = {"model_files": "graph.hlo", "version": "1.0", "weights": weights, **changes}
        (model / "metadata.json").write_text(json.dumps(metadata, indent=4))
        return model
    return write


def test_trace_directory_inlines_its_weights(nxcc, trace):
    compile_model(nxcc, trace())
    assert run_compiled(nxcc, x=X).tolist() == [21, 298]


def test_output_cannot_replace_a_weight(nxcc, trace):
    weight = next(trace().rglob("*.npy"))
    before = weight.read_bytes()
    error = nxcc("compile", "model", "--target=trn1", "-o", weight, status=70).stderr
    assert "is the same file as the input" in error and weight.read_bytes() == before


def test_inputs_after_a_weight_are_renumbered(nxcc, trace):
    compile_model(nxcc, trace(weights={"0": "weights/1.npy", "p2": "weights/2.npy"}))
    assert run_compiled(nxcc, x=X).tolist() == [21, 298]


def test_directory_with_only_a_graph(nxcc):
    (nxcc.directory / "model").mkdir()
    assert "neither metadata.json nor graph.hlo" in compile_model(nxcc, "model", 70).stderr
    (nxcc.directory / "model/graph.hlo").write_text(MODEL)
    compile_model(nxcc, "model")
    assert run_compiled(nxcc, x=X).tolist() == [3, -6]


@pytest.mark.parametrize("changes, message", [
    (dict(version="2.0"), "metadata.json: expected version 1.0, found 2.0"),
    (dict(model_files=["graph.hlo"]), 'expected "model_files" to be'),
    (dict(model_files="gone.hlo"), "gone.hlo"),
    (dict(weights=["weights/1.npy"]), 'expected "weights" to map'),
    (dict(weights={"3": "weights/1.npy"}), "one of the graph's 3 parameters"),
    (dict(weights={"1": "weights/1.npy", "p1": "weights/1.npy"}), 'expected weight "p1"'),
    (dict(weights={"1": "weights/9.npy"}), "9.npy"),
    (dict(weights={"2": "weights/1.npy"}), "expected bf16[2] for parameter p2, found f32[2]"),
])
def test_invalid_trace_directory(nxcc, trace, changes, message):
    assert message in compile_model(nxcc, trace(**changes), 70).stderr


def test_corrupt_metadata_reports_its_line(nxcc, trace):
    (trace() / "metadata.json").write_text('{\n"weights" {}}')
    assert "metadata.json:2:11: expected JSON" in compile_model(nxcc, "model", 70).stderr


def test_binary_models_from_jax_are_read(nxcc):
    models = sorted(MODELS.glob("*/model.hlo"))
    assert models
    for model in models:
        result = nxcc("check", model, "--target=trn2", "--json", status=None)
        assert "findings" in json.loads(result.stdout), model


@pytest.mark.parametrize("stream, cause", [
    ("cat /dev/zero", "byte 0"),
    ("yes", "expected 'HloModule'"),
    ("yes 'import torch'", "a Python file"),
    (r"printf '\n\001m'; cat /dev/zero", "byte 3"),
    (r"printf '\n\001m\032\377\377\377\377\377\177'; cat /dev/zero", "byte 3"),
])
def test_infinite_stream_of_invalid_data_is_rejected(nxcc, stream, cause):
    with subprocess.Popen(stream, shell=True, stdout=subprocess.PIPE) as source:
        result = nxcc("check", "-", "--target=trn1", "--memory-limit=1G", status=70,
                      stdin=source.stdout)
    assert cause in result.stderr


LONG = "x" * 300_000


@pytest.mark.parametrize("saved", [
    pytest.param(f"/* {LONG} */{MODEL}".encode(), id="block-comment"),
    pytest.param(f"// {LONG}\n{MODEL}".encode("utf-8-sig"), id="line-comment"),
    pytest.param(("\n" * 300_000 + MODEL).encode(), id="blank-lines"),
    pytest.param((" " * 65_532 + MODEL).encode(), id="cut-keyword"),
    pytest.param((" " * 65_535 + "// \n" + MODEL).encode(), id="cut-comment"),
    pytest.param(f"// {LONG}\n{MODEL}".encode("utf-16"), id="utf-16"),
    pytest.param(MODEL.replace("HloModule m\n\nENTRY main", LONG).encode(), id="no-header"),
])
def test_long_preamble_in_a_pipe(nxcc, saved):
    nxcc("check", "-", "--target=trn1", input=saved, text=False)


def test_long_binary_in_a_pipe(nxcc):
    saved = (SOURCE / "tests/conformance/ops/threefry_unrolled/model.hlo").read_bytes()
    unknown_field = b"\xfa\x07\x80\x80\x10" + bytes(1 << 18)
    compile_model(nxcc, "-", input=saved + unknown_field + unknown_field, text=False)
