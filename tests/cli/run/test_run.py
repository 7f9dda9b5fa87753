"""`nxcc run`: inputs, outputs, flags, errors, and supported host NEFFs."""
import hashlib
import io
import json
import os
import resource
import struct
import subprocess
import threading
from pathlib import Path

import neffs
import numpy as np
import pytest
from project_paths import SOURCE

pytestmark = pytest.mark.usefixtures("in_scratch")
KEPT = SOURCE / "tests" / "fixtures" / "format-1"
ADD = """HloModule add
ENTRY main {
  a = f32[2,3] parameter(0)
  b = f32[2,3] parameter(1)
  sum = f32[2,3] add(a, b), metadata={op_name="jit(f)/add" source_file="model.py" source_line=7}
  less = pred[2,3] compare(a, b), direction=LT
  ROOT out = (f32[2,3], pred[2,3], f32[2,3]) tuple(sum, less, a)
}"""
A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.full((2, 3), 2.5, np.float32)


def compile_text(nxcc, text, *flags):
    Path("model.txt").write_text(text)
    nxcc("compile", "model.txt", "--target", "trn1", "-o", "m.neff", *flags)
    return Path("m.neff").read_bytes()


def compile_identity(nxcc, *shapes):
    parameters = "".join(f"p{i} = {shape} parameter({i})\n" for i, shape in enumerate(shapes))
    names = ", ".join(f"p{i}" for i in range(len(shapes)))
    root = f"ROOT out = ({', '.join(shapes)}) tuple({names})"
    compile_text(nxcc, f"HloModule identity\nENTRY main {{\n{parameters}{root}\n}}")


def run_neff(nxcc, *arguments, **options):
    return nxcc("run", "m.neff", *arguments, "--output-dir", "out", **options)


def load_output(i=0):
    return np.load(f"out/output{i}.npy")


def encode_npy(array, version=None):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version)
    return buffer.getvalue()


def make_limiter(selector, amount):
    """Returns subprocess options that set a resource limit. The child inherits an ignored
    SIGXFSZ."""
    return dict(preexec_fn=lambda: resource.setrlimit(selector, (amount, amount)),
                restore_signals=False)


@pytest.fixture
def add(nxcc):
    np.save("a.npy", A)
    np.save("b.npy", B)
    return compile_text(nxcc, ADD)


@pytest.mark.parametrize("flags", [[], ["-O0"], ["--enable-fast-loading-neuron-binaries"]])
def test_writes_each_output_as_numpy_would(nxcc, add, flags):
    compile_text(nxcc, ADD, *flags)
    result = run_neff(nxcc, "a.npy", "b.npy", "--repeat", 3)
    assert result.stdout.startswith("output0  f32[2,3]   2.5 to 7.5\n") and result.stderr == ""
    assert sorted(os.listdir("out")) == ["output0.npy", "output1.npy", "output2.npy"]
    for i, expected in enumerate([A + B, A < B, A]):
        np.testing.assert_array_equal(load_output(i), expected, strict=True)


def test_host_neff_has_the_real_layout(nxcc, add):
    package, header_size, data_size, major = struct.unpack_from("<4Q", add)
    assert (package, header_size, data_size, major) == (2, 1024, len(add) - 1024, 2)
    assert data_size % 10240 == 0 and add[1024:1026] == b"\x1f\x8b"
    assert add[0xAC:0xBC] == hashlib.md5(add[1024:]).digest()
    assert struct.unpack_from("<Q", add, 0x220) == (1 << 62,)
    assert json.loads(neffs.read_members(add)["kelf-0.json"])["target"] == "host"
    actual = json.loads(nxcc("neff-info", "m.neff", "--json").stdout)
    assert actual["inputs"][1] == dict(name="input1", dtype="float32", shape=[2, 3], bytes=24,
                                       label=None)
    assert [io_spec["dtype"] for io_spec in actual["outputs"]] == ["float32", "bool", "float32"]
    assert actual["host"]["format_version"] == 2 and actual["settings"]


@pytest.mark.parametrize("flags, jobs, compression", [
    ([], 0, "gzip"), (["--jobs", 3, "--enable-fast-loading-neuron-binaries"], 3, "none")])
def test_neff_records_only_requested_settings(nxcc, flags, jobs, compression):
    compile_text(nxcc, ADD, *flags)
    actual = json.loads(nxcc("neff-info", "m.neff", "--json").stdout)
    assert (actual["host"]["jobs"], actual["compression"]) == (jobs, compression)


def test_stored_neff_of_format_1_runs(nxcc):
    """Never regenerate this released fixture: see the README in its directory."""
    x = np.linspace(-2, 2, 32, dtype=np.float32).reshape(4, 8)
    w = np.cos(np.arange(64, dtype=np.float32)).reshape(8, 8)
    np.save("x.npy", x)
    np.save("w.npy", w)
    nxcc("run", KEPT / "model.neff", "x.npy", "w.npy", "--output-dir", "out")
    state = x.astype(np.float64)
    for _ in range(3):
        state = np.tanh(state @ w + np.arange(8) / 8)
    exponentials = np.exp(state - state.max(1, keepdims=True))
    np.testing.assert_allclose(load_output(0), exponentials / exponentials.sum(1, keepdims=True),
                               1e-4)
    assert load_output(1) == 3


@pytest.mark.parametrize("change, message", [
    ({"host.json": b'{"format_version": 7}'},
     "host format version 7, but this nxcc runs up to version 2"),
    ({"host.json": b'{"format_version": 1}'}, '"optlevel"'),
    ({"host.json": None}, "host.json"),
    ({"sg00/program.hlo": None}, "sg00/program.hlo"),
    ({"sg00/program.hlo": b"\x0a\xff\xff"}, "its program"),
    ({"sg00/program.hlo": ADD.replace("sum = f32[2,3]", "sum = f32[9,9]").encode()}, "sum"),
])
def test_program_is_verified_before_it_runs(nxcc, add, change, message):
    Path("m.neff").write_bytes(neffs.patch_host_neff(add, change))
    errors = run_neff(nxcc, "a.npy", "b.npy", status=70).stderr
    assert message in errors and "m.neff" in errors and "[F1" not in errors
    assert not Path("out").exists()


def test_rejects_other_files(nxcc, add):
    for data, message in [
            (add[:-1] + b"\1", "bad hash"),
            (add[:24] + b"\3" + add[25:], "NEFF version 3, but this nxcc runs up to version 2"),
            (b"ERROR", "failed compile"),
            (encode_npy(A), "the NEFF comes first"),
            (neffs.build_neff(neffs.make_aws_members(target="cayman")),
             "hardware (target cayman: trn2)")]:
        Path("m.neff").write_bytes(data)
        assert message in run_neff(nxcc, status=70).stderr


def test_each_rank_has_its_own_files(nxcc, add):
    run_neff(nxcc, "a.npy", "b.npy")
    compile_text(nxcc, """HloModule ranks
        ENTRY main {
          x = f32[1] parameter(0)
          ROOT all = f32[3] all-gather(x), replica_groups={{0,1,2}}, dimensions={0}
        }""")
    Path("in/rank1").mkdir(parents=True)
    np.save("in/rank1/input0.npy", np.float32([7]))
    for arguments in ([], ["--random-inputs=0"]):
        assert "rank 0: 1 of 1 input is missing" in run_neff(nxcc, "in", *arguments,
                                                             status=70).stderr
    np.save("in/input0.npy", np.float32([1]))
    run_neff(nxcc, "--input-dir=in")
    assert sorted(os.listdir("out")) == ["rank0", "rank1", "rank2"]
    assert np.load("out/rank2/output0.npy").tolist() == [1, 7, 1]
    assert "as expected" in nxcc("run", "m.neff", "in", "--expect=out").stdout
    np.save("in/rank1/input0.npy", np.float32([7, 7]))
    assert "rank 1: in/rank1/input0.npy: wrong shape" in run_neff(nxcc, "in", status=70).stderr
    Path("m.neff").write_bytes(add)
    run_neff(nxcc, "a.npy", "b.npy")
    assert sorted(os.listdir("out")) == ["output0.npy", "output1.npy", "output2.npy"]


@pytest.mark.parametrize("root, ranks", [
    ("negate(x)", 1), ("replica-id()", 2), ("all-reduce(x), replica_groups={}, to_apply=sum", 2)])
def test_declared_ranks_matter_only_if_they_are_used(nxcc, root, ranks):
    compile_text(nxcc, f"""HloModule ranks, replica_count=2
        sum {{
          a = u32[] parameter(0)
          b = u32[] parameter(1)
          ROOT c = u32[] add(a, b)
        }}
        ENTRY main {{
          x = u32[] parameter(0)
          ROOT y = u32[] {root}
        }}""")
    assert json.loads(run_neff(nxcc, "--random-inputs", 0, "--json").stdout)["ranks"] == ranks


@pytest.mark.parametrize("second, parts", [
    (None, ["expected 2 inputs, but was given 1", "input1: f32[2,3]"]),
    (B.T.copy(), ["b.npy: wrong shape for input1", "expected f32[2,3]", "given f32[3,2]",
                  "reshape"]),
    (B.astype(np.float64), ["wrong dtype", "(float32)", "given f64[2,3] (float64)", "astype"]),
    (np.int32(1), ["wrong shape and dtype", "given s32[] (int32)"]),
    (np.zeros((2, 3), "V2"), ["expected float32", "'V2'"]),
    (np.array(["text"]), ["b.npy: byte 20", "'<U4'"]),
])
def test_mismatch_reports_expected_and_actual(nxcc, add, second, parts):
    if second is not None:
        np.save("b.npy", second)
    errors = run_neff(nxcc, "a.npy", *([] if second is None else ["b.npy"]), status=70).stderr
    assert all(part in errors for part in parts), errors
    assert not Path("out").exists()


@pytest.mark.parametrize("arguments", [["--repeat", "0"], ["--jobs", "-1"], ["--repeat", "x"]])
def test_usage_errors(nxcc, arguments):
    assert arguments[-2] in run_neff(nxcc, *arguments, status=2).stderr


DTYPES = {"pred": "?", "s8": "i1", "u16": "u2", "s32": "i4", "u64": "u8", "f16": "f2", "f32": "f4",
          "f64": "f8", "c64": "c8", "c128": "c16"}


@pytest.mark.parametrize("version, byte_order, order", [
    ((1, 0), "<", "C"), ((2, 0), ">", "C"), ((3, 0), "<", "F"), ((1, 0), ">", "F")])
def test_reads_every_kind_of_npy(nxcc, version, byte_order, order):
    values = np.arange(24).reshape(2, 3, 4) % 7
    arrays = [(values * (1 + 2j) if "c" in code else values).astype(code)
              for code in DTYPES.values()]
    arrays += [np.array(1.5, "f4"), np.zeros((3, 0), "f4")]
    compile_identity(nxcc, *(f"{name}[2,3,4]" for name in DTYPES), "f32[]", "f32[3,0]")
    for i, array in enumerate(arrays):
        stored = array.astype(array.dtype.newbyteorder(byte_order), order=order)
        Path(f"{i}.npy").write_bytes(encode_npy(stored, version))
    run_neff(nxcc, *(f"{i}.npy" for i in range(len(arrays))))
    for i, array in enumerate(arrays):
        np.testing.assert_array_equal(load_output(i), array, strict=True)


def test_mismatch_hints_at_its_likely_cause(nxcc):
    compile_identity(nxcc, "bf16[2]", "f32[2,3]")
    np.save("matrix.npy", A)
    np.save("pair.npy", A[0, :2])
    assert "order of the files" in run_neff(nxcc, "matrix.npy", "pair.npy", status=70).stderr
    assert "import ml_dtypes" in run_neff(nxcc, "pair.npy", "matrix.npy", status=70).stderr


def test_io_with_different_shapes_gets_different_names(nxcc):
    compile_text(nxcc, """HloModule clash
        ENTRY main {
          x = f32[2] parameter(0), frontend_attributes={neff_input_names="n"}
          y = f32[30] parameter(1), frontend_attributes={neff_input_names="n"}
          ROOT t = (f32[2], f32[30]) tuple(x, y), frontend_attributes={neff_output_names="n,out"}
        }""")
    report = json.loads(nxcc("neff-info", "m.neff", "--json").stdout)
    io_specs = [(io_spec["name"], io_spec["bytes"])
                for io_spec in report["inputs"] + report["outputs"]]
    assert io_specs == [("n", 8), ("n_1", 120), ("n", 8), ("out", 120)]


def test_reads_pipes(nxcc, add):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[encode_npy(B)], daemon=True).start()
    run_neff(nxcc, "-", "pipe", input=encode_npy(A), text=False)
    np.testing.assert_array_equal(load_output(), A + B)


def test_stream_is_read_to_the_end_of_its_array(nxcc):
    compile_identity(nxcc, "f32[100000]")
    np.save("x.npy", np.arange(100000, dtype=np.float32))
    with subprocess.Popen(["cat", "x.npy", "/dev/zero"], stdout=subprocess.PIPE) as source:
        run_neff(nxcc, "-", "--memory-limit=1G", stdin=source.stdout)
    np.testing.assert_array_equal(load_output(), np.load("x.npy"))


def test_infinite_stream_of_invalid_data_is_rejected(nxcc, add):
    assert "not a .npy file" in run_neff(nxcc, "a.npy", "/dev/zero", status=70).stderr
    assert "not a NEFF" in nxcc("run", "/dev/zero", "--output-dir", "out", status=70).stderr


@pytest.mark.parametrize("with_meta", [False, True])
@pytest.mark.parametrize("name, dtype, bits", [
    ("bf16", "bfloat16", np.array([0x3F80, 0xC020], "<u2")),
    ("f8e4m3fn", "float8_e4m3fn", np.array([0x38, 0xC2], "u1")),
    ("f8e5m2", "float8_e5m2", np.array([0x3C, 0xC1], "u1")),
])
def test_types_that_numpy_lacks(nxcc, name, dtype, bits, with_meta):
    compile_text(nxcc, f"""HloModule narrow
        ENTRY main {{
          x = {name}[2] parameter(0)
          wide = f32[2] convert(x)
          ROOT out = ({name}[2], f32[2]) tuple(x, wide)
        }}""")
    np.save("x.npy", bits.view(f"V{bits.itemsize}"))
    if with_meta:
        Path("x.npy.meta").write_text(json.dumps({"ml_dtype": dtype}))
    run_neff(nxcc, "x.npy")
    assert load_output(
        0).dtype.str == f"|V{bits.itemsize}" and load_output(0).tobytes() == bits.tobytes()
    assert json.loads(Path("out/output0.npy.meta").read_text()) == {"ml_dtype": dtype}
    assert load_output(1).tolist() == [1.0, -2.5]


def test_meta_file_must_agree(nxcc):
    compile_identity(nxcc, "f8e4m3fn[2]")
    np.save("x.npy", np.zeros(2, "V1"))
    Path("x.npy.meta").write_text('{"ml_dtype": "float8_e5m2"}')
    assert "given f8e5m2[2]" in run_neff(nxcc, "x.npy", status=70).stderr


def test_stale_meta_file_is_removed_with_its_output(nxcc):
    for shape in "bf16[2]", "f32[2]":
        compile_identity(nxcc, shape)
        run_neff(nxcc, "--random-inputs", 0)
    assert os.listdir("out") == ["output0.npy"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_random_inputs(nxcc, level):
    compile_text(nxcc, """HloModule random
        ENTRY main {
          f = f32[999] parameter(0)
          g = f32[999] parameter(1)
          s = s32[999] parameter(2)
          u = u8[999] parameter(3)
          mask = pred[999] parameter(4)
          choice = pred[999] parameter(5)
          minus = f32[999] negate(g)
          chosen = f32[999] select(choice, f, minus)
          ROOT out = (f32[999], f32[999], s32[999], u8[999], pred[999], f32[999])
            tuple(f, g, s, u, mask, chosen)
        }""", level)

    def outputs(seed):
        run_neff(nxcc, "--random-inputs", seed)
        return [load_output(i).tolist() for i in range(6)]

    f, g, s, u, mask, chosen = first = outputs(0)
    assert f != g and len(set(f)) > 990 and chosen not in (f, g)
    assert (set(s), set(u), set(mask)) == (set(range(-10, 11)), set(range(11)), {False, True})
    assert outputs(0) == first and outputs(1)[0] != f


def test_required_memory_is_reported(nxcc):
    compile_text(nxcc, """HloModule huge
        ENTRY main {
          x = f32[] parameter(0)
          ROOT all = f32[1048576,2097152] broadcast(x), dimensions={}
        }""")
    errors = run_neff(nxcc, "--random-inputs", 0, status=70).stderr
    assert "needs 8.0 TiB of memory" in errors and "available" in errors


def test_unwritable_output_is_found_before_executing(nxcc, add):
    endless = ["a.npy", "b.npy", "--repeat", 2**31 - 1]
    Path("out").write_text("a file")
    assert "cannot create the directory out" in run_neff(nxcc, *endless, status=70).stderr
    Path("out").unlink()
    Path("out/output2.npy").mkdir(parents=True)
    assert "cannot write out/output2.npy" in run_neff(nxcc, *endless, status=70).stderr
    assert "absent/t.json" in run_neff(nxcc, *endless, "--trace", "absent/t.json", status=70).stderr
    assert os.listdir("out") == ["output2.npy"]


def test_output_beyond_the_file_size_limit_is_found_before_executing(nxcc):
    compile_identity(nxcc, "f32[1000000]")
    result = run_neff(nxcc, "--random-inputs", 0, "--repeat", 2**31 - 1, status=70,
                      **make_limiter(resource.RLIMIT_FSIZE, 1 << 20))
    assert "limited to 1.0 MiB" in result.stderr


def test_full_disk_preserves_every_previous_output(nxcc, add):
    Path("out").mkdir()
    Path("out/output0.npy").write_text("earlier")
    Path("out/output2.npy").symlink_to("/dev/full")
    assert "No space left" in run_neff(nxcc, "a.npy", "b.npy", status=70).stderr
    assert sorted(os.listdir("out")) == ["output0.npy", "output2.npy"]
    assert Path("out/output0.npy").read_text() == "earlier"


@pytest.mark.parametrize("name", ["m.neff", "./b.npy"])
def test_trace_does_not_replace_an_input(nxcc, add, name):
    before = Path(name).read_bytes()
    assert "same file" in run_neff(nxcc, "a.npy", "b.npy", "--trace", name, status=70).stderr
    assert Path(name).read_bytes() == before


def test_outputs_do_not_replace_the_inputs(nxcc, add):
    run_neff(nxcc, "a.npy", "b.npy")
    assert "same file" in run_neff(nxcc, "out/output0.npy", "out/output2.npy", status=70).stderr
    np.testing.assert_array_equal([load_output(0), load_output(2)], [A + B, A])


def test_more_outputs_than_open_files(nxcc):
    compile_identity(nxcc, *["s32[]"] * 150)
    for i in range(150):
        np.save(f"{i}.npy", np.int32(i))
    run_neff(nxcc, *(f"{i}.npy" for i in range(150)), **make_limiter(resource.RLIMIT_NOFILE, 100))
    assert [load_output(i) for i in range(150)] == list(range(150))


def test_profile_reports_the_operations(nxcc, add):
    lines = run_neff(nxcc, "a.npy", "b.npy", "--profile", "--repeat", 4).stdout.splitlines()
    [row] = [line for line in lines if "jit(f)/add at model.py:7" in line]
    assert row.split()[2] == "1" and "(mean of 4)" in lines[-1]


def test_trace_has_a_span_for_every_kernel_run(nxcc, add):
    compile_text(nxcc, ADD.replace("jit(f)/add", r"jit(\"f\")\033[2J\377"))
    result = run_neff(nxcc, "a.npy", "b.npy", "--trace", "t.json", "--repeat", 3000, "--profile")
    assert "\x1b" not in result.stdout
    spans = [e for e in json.loads(Path("t.json").read_text())["traceEvents"] if e["ph"] == "X"]
    [execute] = [span for span in spans if span["name"] == "Execute"]
    sums = [span for span in spans if span["name"] == 'jit("f")\\x1b[2J\\xff']
    assert len(sums) == 3000 and sums[0]["args"]["source"] == "model.py:7"
    assert all(execute["ts"] <= span["ts"] <= execute["ts"] + execute["dur"] for span in sums)


def test_log_produces_the_time_to_the_first_execution(nxcc, add):
    run_neff(nxcc, "a.npy", "b.npy", "--logfile", "log.txt", "--logfile-verbose", "info")
    assert "First execution starts" in Path("log.txt").read_text()
