"""The Python module. What needs JAX is in tests/python/with_jax.py, which the last test runs."""
import copy
import gc
import importlib
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from installation import get_build_option
from project_paths import SOURCE

ADD = """HloModule add
ENTRY main {
  a = f32[2] parameter(0), metadata={op_name="p['a']"}
  b = f32[2] parameter(1)
  ROOT sum = f32[2] add(a, b)
}"""
REFUSED = """HloModule refused
ENTRY main {
  x = c64[8] parameter(0)
  ROOT y = c64[8] fft(x), fft_type=FFT, fft_length={8}, metadata={op_name="<b>&"}
}"""
TWO_RANKS = """HloModule two, replica_count=2
ENTRY main {
  x = f32[1] parameter(0)
  ROOT y = f32[2] all-gather(x), dimensions={0}, replica_groups={{0,1}}
}"""
ENDLESS_LOOP = """HloModule endless
condition {
  x = f32[] parameter(0)
  ROOT again = pred[] compare(x, x), direction=EQ
}
body {
  x = f32[] parameter(0)
  ROOT y = f32[] cosine(x)
}
ENTRY main {
  x = f32[] parameter(0)
  ROOT y = f32[] while(x), condition=condition, body=body
}"""
loads_library = pytest.mark.skipif(get_build_option("b_sanitize") != "none",
                                   reason="an uninstrumented Python cannot load the library")
A, B = np.float32([1, 2]), np.float32([10, 20])


@pytest.fixture
def env(nxcc, tmp_path):
    (tmp_path / "tmp").mkdir()
    return {**nxcc.env, "NXCC": str(nxcc.path), "TMPDIR": str(tmp_path / "tmp"),
            "PYTHONPATH": str(SOURCE / "python"), "PYTHONDONTWRITEBYTECODE": "1"}


@pytest.fixture
def module(env, monkeypatch, in_scratch):
    for name in set(os.environ) - set(env):
        monkeypatch.delenv(name)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", env["TMPDIR"])
    monkeypatch.syspath_prepend(SOURCE / "python")
    return importlib.import_module("nxcc")


@loads_library
def test_model_is_text_bytes_or_a_path_and_nothing_is_left(module, tmp_path):
    (tmp_path / "-m.hlo").write_text(ADD)
    for model in (ADD, ADD.encode(), "-m.hlo", tmp_path / "-m.hlo"):
        program = module.compile(model, target="trn1", auto_cast="matmult", flags=["-O0"])
        assert program(A, B)[0].tolist() == [11, 22]
    assert program(input1=B, a=A)[0].tolist() == [11, 22]
    assert module.command("neff-info", program.path)["settings"]["auto-cast"] == "matmult"
    del program
    gc.collect()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["-m.hlo", "tmp"]
    with pytest.raises(TypeError, match="not int"):
        module.check(3, target="trn1")


def test_command_returns_a_negative_result_and_raises_an_error(module, nxcc):
    for name, text in {"a": ADD, "b": ADD.replace("add(", "subtract("), "c": REFUSED}.items():
        (nxcc.directory / name).write_text(text)
    assert module.command("diff", "a", "b")["same"] is False
    assert module.command("check", "c", "--target=trn1")["ok"] is False
    program = module.compile("a", target="trn1", backend="host")
    (nxcc.directory / "corrupt.neff").write_bytes(program.path.read_bytes()[:-1] + b"x")
    for arguments in (["diff", "a"], ["diff", "a", "missing"], ["neff-info", "corrupt.neff"],
                      ["check", "a", "missing", "--target=trn1"]):
        with pytest.raises(module.Error):
            module.command(*arguments)


@loads_library
def test_explicit_output_persists(module):
    module.compile(ADD, target="trn1", output="m.neff")
    gc.collect()
    assert module.load("m.neff")(A, A)[0].tolist() == [2, 4]


@loads_library
def test_ranks(module):
    program = module.compile(TWO_RANKS, target="trn1")
    assert np.array(program.on_ranks([[A[:1]], [B[:1]]])).tolist() == [[[1, 10]], [[1, 10]]]
    assert np.array(program(A[:1])).tolist() == [[[1, 1]], [[1, 1]]]
    with pytest.raises(module.Error, match="rank 1"):
        program.on_ranks([[A[:1]], [B]])


def test_check(module):
    assert module.check(ADD, target="trn2").ok
    report = module.check(REFUSED, target="trn1")
    assert not report and report.findings[0].severity == "error"
    assert report.findings[0].cause in repr(report) and "refused fails for trn1" in repr(report)
    assert "&lt;b&gt;&amp;" in report._repr_html_()
    allowed = module.check(REFUSED, target="trn1", allow=[f.rule for f in report.findings])
    assert allowed.ok and "allowed error" in repr(allowed)
    with pytest.raises(module.Error, match="absent.hlo"):
        module.check("absent.hlo", target="trn1")


def test_failure_includes_the_report(module, tmp_path):
    with pytest.raises(module.Error, match="F139") as caught:
        module.compile(ADD, target="trn1", internal_inject_error="segv")
    assert (caught.value.status, caught.value.report["ending"]) == (70, "crash")
    assert [str(path) for path in (tmp_path / "tmp").iterdir()] == [
        caught.value.report["reproducer"]]


@loads_library
@pytest.mark.parametrize("args, kwargs, message", [
    ((A, [1, 2]), {}, r"wrong dtype for input1: expected float32\[2\], but was given int64"),
    ((A[:1], B), {}, r"wrong shape for input0 \(p\['a'\]\)"),
    ((A, None), {}, "input1 is a NoneType"),
    ((A,), {}, "expected 2 inputs, but was given 1"),
    ((), {"a": A}, "1 of 2 inputs is missing"),
    ((A, B), {"a": A}, "two arrays fit input0"),
    ((A, B), {"input2": A}, "input2 fits no input"),
])
def test_invalid_arguments(module, args, kwargs, message):
    with pytest.raises(module.Error, match=message) as caught:
        module.compile(ADD, target="trn1")(*args, **kwargs)
    assert caught.value.status == 70


@loads_library
def test_call_accepts_any_memory_layout_and_uses_no_file_or_process(module, monkeypatch):
    program = module.compile(ADD, target="trn1")
    first_result = program(A, B)[0]
    duplicate = copy.deepcopy(program)
    assert duplicate(A, A)[0].tolist() == [2, 4]
    program.path.unlink()
    monkeypatch.setattr(subprocess, "Popen", None)
    unaligned = np.frombuffer(b"x" + A.tobytes(), np.float32, offset=1)
    for array in (unaligned, A.astype(">f4"), np.float32([2, 0, 1])[::-2]):
        assert program(array, A)[0].tolist() == [2, 4]
    assert first_result.tolist() == [11, 22]


@loads_library
def test_view_keeps_a_large_output_alive(module):
    program = module.compile(ADD.replace("[2]", "[65536]"), target="trn1")
    ones = np.ones(65536, np.float32)
    views = [program(ones * index, ones)[0][1:] for index in range(4)]
    del program
    gc.collect()
    assert [set(view.tolist()) for view in views] == [{1}, {2}, {3}, {4}]


@loads_library
def test_replaced_file_is_reloaded(module):
    program = module.compile(ADD, target="trn1", output="m.neff")
    assert program(A, B)[0].tolist() == [11, 22]
    module.compile(ADD.replace("add(", "multiply("), target="trn1", output="m.neff")
    assert program(A, B)[0].tolist() == [10, 40]


@loads_library
def test_threads_share_a_program(module):
    program = module.compile(ADD, target="trn1")
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda index: program(A * index, B)[0].tolist(), range(200))
    assert list(results) == [[index + 10, 2 * index + 20] for index in range(200)]


def test_images_take_arrays_and_paths(module):
    np.save("b.npy", B)
    module.compile(ADD, target="trn1", images=[A, "b.npy"])
    with pytest.raises(module.Error, match="image1.npy"):
        module.compile(ADD, target="trn1", images=[A, B[:1]])


@loads_library
def test_sigint_interrupts_an_execution(nxcc, env):
    # The thread repeats the signal, in case the first one precedes the execution.
    script = f"""
import nxcc, numpy, os, signal, threading, time
program = nxcc.compile({ENDLESS_LOOP!r}, target="trn1")
program(numpy.float32("nan"))
def send_signals():
    while True:
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)
try:
    threading.Thread(target=send_signals, daemon=True).start()
    program(numpy.float32(1))
except KeyboardInterrupt:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    print("interrupted", program(numpy.float32("nan"))[0])
"""
    assert nxcc("-c", script, program=sys.executable, env=env).stdout == "interrupted nan\n"


def test_interrupt_ends_the_child(env, tmp_path):
    os.mkfifo(tmp_path / "alive")
    vendor = tmp_path / "vendor"
    vendor.write_text(f"#!/bin/sh\nexec sleep 600 3>{tmp_path}/alive\n")
    vendor.chmod(0o755)
    script = f"import nxcc; nxcc.compile({ADD!r}, target='trn1', backend='vendor')"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, cwd=tmp_path,
                          env={**env, "NXCC_VENDOR_CC": str(vendor)}) as python:
        with open(tmp_path / "alive") as alive:
            python.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in python.communicate(timeout=120)[1]
            os.set_blocking(alive.fileno(), False)
            assert os.read(alive.fileno(), 1) == b""
    assert not list((tmp_path / "tmp").iterdir())


@loads_library
def test_against_jax(nxcc, env, jax_python):
    nxcc("-m", "pytest", "-p", "no:cacheprovider", SOURCE / "tests" / "python" / "with_jax.py",
         program=jax_python, env=env)
