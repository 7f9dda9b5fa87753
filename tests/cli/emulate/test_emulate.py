"""`nxcc emulate` as a supervisor of any program: its environment, terminal, status and report."""
import json
import os
import pty
import signal
import subprocess
import sys

import pytest

ACCEPTED = """HloModule accepted
ENTRY main {
  x = f32[8] parameter(0)
  ROOT y = f32[8] tanh(x)
}"""
REFUSED = """HloModule refused
ENTRY main {
  x = c64[8] parameter(0)
  y = c64[8] fft(x), fft_type=FFT, fft_length={8}, metadata={source_file="a.py" source_line=10}
  ROOT z = c64[8] fft(y), fft_type=FFT, fft_length={8}, metadata={source_file="a.py" source_line=9}
}"""
COMPILE_REFUSED = "neuronx-cc compile refused.hlo --framework XLA --target trn2"


@pytest.fixture(autouse=True)
def write_models(tmp_path):
    (tmp_path / "accepted.hlo").write_text(ACCEPTED)
    (tmp_path / "refused.hlo").write_text(REFUSED)


def run_script(nxcc, script, *flags, **options):
    return nxcc("emulate", "--target=trn2", "--summary=summary.json", *flags, "--", "sh", "-c",
                script, **options)


def read_summary(nxcc):
    return json.loads((nxcc.directory / "summary.json").read_text())


def read_environment(nxcc, **options):
    lines = run_script(nxcc, "env -0", **options).stdout.rstrip("\0").split("\0")
    return dict(line.split("=", 1) for line in lines)


def test_program_has_its_streams_and_arguments_and_the_workspace_is_removed(nxcc):
    result = nxcc("emulate", "--target", "trn1", "--", "sh", "-c", 'cat; echo "$@"', "sh",
                  "--strict", "--", "--timeout=1", input="stdin\n")
    assert result.stdout == "stdin\n--strict -- --timeout=1\n"
    assert result.stderr.endswith("Emulated 0 graphs on trn1: 0 errors, 0 warnings\n")
    assert not list(nxcc.directory.glob("nxcc-*"))


@pytest.mark.parametrize("flags, core_count, memory_gib", [
    (["--target=trn1"], 2, 16), ([], 4, 24), (["--lnc=1"], 8, 24), (["--cores=3"], 3, 24)])
def test_default_core_count_is_one_chip(nxcc, flags, core_count, memory_gib):
    run_script(nxcc, "true", *flags)
    summary = read_summary(nxcc)
    assert summary["peak_memory_bytes"] == [0] * core_count
    assert (summary["version"], summary["core_memory_bytes"]) == (1, memory_gib << 30)


@pytest.mark.parametrize("suffix, status", [("", 70), ("; exit 3", 3), ("; kill -SEGV $$", 70),
                                            ("; kill -KILL $$", 70)])
def test_findings_survive_every_termination(nxcc, suffix, status):
    result = run_script(nxcc, COMPILE_REFUSED + suffix, status=status)
    assert "a.py:9\n  error [NCC_EVRF004]" in result.stderr
    assert result.stderr.index("\na.py:9\n") < result.stderr.index("\na.py:10\n")
    assert ("[F13" in result.stderr) == ("kill" in suffix)
    assert (nxcc.directory / "file.neff").exists() and not read_summary(nxcc)["ok"]


def test_findings_equal_those_of_check_and_each_graph_counts_once(nxcc):
    script = "".join(f"{COMPILE_REFUSED} -o {index}.neff & " for index in range(3))
    run_script(nxcc, script + "neuronx-cc compile accepted.hlo; wait", "--capture=a/b", status=70)
    summary, captured = read_summary(nxcc), sorted(nxcc.directory.glob("a/b/*"))
    assert summary["graph_count"] == len(captured) == 2
    for finding in summary["findings"]:
        assert finding.pop("graphs") == ["refused"]
        assert {site.pop("graph") for site in finding["sites"]} == {"refused"}
    report = json.loads(nxcc("check", captured[1], "--target=trn2", "--json", status=70).stdout)
    assert summary["findings"] == report["findings"]


def test_strict_fails_only_a_graph_with_an_error(nxcc):
    script = f"neuronx-cc compile accepted.hlo -o a.neff && ! {COMPILE_REFUSED}"
    result = run_script(nxcc, script, "--strict", status=70)
    assert "trn2 would refuse refused: [NCC_EVRF004]" in result.stderr
    assert [path.name for path in nxcc.directory.glob("*.neff")] == ["a.neff"]


def test_flags_override_those_of_the_framework_and_the_environment(nxcc):
    script = "neuronx-cc compile accepted.hlo --target trn1 --auto-cast=none"
    run_script(nxcc, script, "--auto-cast", "all",
               env={"NEURON_CC_FLAGS": "--target trn3 --lnc 1", "NXCC_BACKEND": "vendor"})
    settings = json.loads(nxcc("neff-info", "file.neff", "--json").stdout)["settings"]
    assert (settings["target"], settings["auto-cast"]) == ("trn2", "all")
    assert read_summary(nxcc)["lnc"] == 1


def test_caches_are_redirected(nxcc):
    environment = read_environment(nxcc, env={
        "NEURON_CC_FLAGS": "--cache_dir /cache --no_cache --tensorizer-options='--a --b'",
        "NEURON_COMPILE_CACHE_URL": "/cache", "TORCH_NEURONX_NEFF_CACHE_DIR": "/cache",
        "TORCH_NEURONX_DEVICE_SORT": "1"})
    assert environment["NEURON_CC_FLAGS"] == "--no_cache '--tensorizer-options=--a --b'"
    for name in ("NEURON_COMPILE_CACHE_URL", "TORCH_NEURONX_NEFF_CACHE_DIR"):
        assert environment[name].startswith(environment["NXCC_EMULATE_WORKSPACE"] + "/")
    assert environment["JAX_ENABLE_COMPILATION_CACHE"] == "false"
    assert "nxcc" in environment["NEURONXCC_VERSION"]
    assert environment["TORCH_NEURONX_DEVICE_SORT"] == "1"
    assert environment["TORCH_NEURONX_ENABLE_NKI_SDPA"] == "0"


@pytest.mark.parametrize("setting, status", [("", 0), ("NEURON_COMPILE_CACHE_URL=cache", 70),
                                             ("NEURON_CC_FLAGS=--cache_dir=cache", 70)])
def test_program_cannot_restore_the_hardware_cache(nxcc, setting, status):
    (nxcc.directory / "model.MODULE_1+2.hlo").write_text(ACCEPTED)
    run_script(nxcc, f"{setting} neuronx-cc compile model.MODULE_1+2.hlo", status=status)
    assert (nxcc.directory / "file.neff").exists() == (status == 0)


@pytest.mark.parametrize("arguments, env, status, message", [
    ("-- touch started", {}, 2, "--target"),
    ("--target trn2", {}, 2, "PROGRAM"),
    ("--target trn2 touch started", {}, 2, "must follow --"),
    ("--target trn2 --cores 0 -- touch started", {}, 2, "--cores is 0"),
    ("--target trn2 --cores 1025 -- touch started", {}, 2, "--cores is 1025"),
    ("--target trn2 -- touch started", {"NEURON_CC_FLAGS": "--bogus"}, 2, "NEURON_CC_FLAGS"),
    ("--target trn2 -- touch started", {"NEURON_CC_FLAGS": "'"}, 2, "unterminated quote"),
    ("--target trn2 -- touch started", {"NEURON_RT_VISIBLE_CORES": "3-1"}, 2, "core ids"),
    ("--target trn2 -- touch started", {"NEURON_RT_NUM_CORES": "5"}, 2, "--cores 5"),
    ("--target trn2 --summary absent/s.json -- touch started", {}, 70, "absent/s.json"),
    ("--target trn2 --capture accepted.hlo -- touch started", {}, 70, "accepted.hlo"),
    ("--target trn2 -- absent-program", {}, 127, "cannot run absent-program"),
])
def test_invalid_invocation_starts_nothing(nxcc, arguments, env, status, message):
    assert message in nxcc("emulate", *arguments.split(), env=env, status=status).stderr
    assert not (nxcc.directory / "started").exists()


def test_sigterm_terminates_the_program_and_removes_the_workspace(nxcc):
    script = "import signal; print(flush=True); signal.pause()"
    argv = [nxcc.path, "emulate", "--target=trn2", "--", sys.executable, "-c", script]
    with subprocess.Popen(argv, env=nxcc.env, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert b"Emulated 0 graphs" in process.communicate(timeout=120)[1]
    assert process.returncode == -signal.SIGTERM
    assert not list(nxcc.directory.glob("nxcc-emulate-*"))


def read_until(terminal, expected):
    output = b""
    while expected not in output:
        output += os.read(terminal, 4096)
    return output


def test_program_owns_the_terminal_and_handles_ctrl_c(nxcc):
    script = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("terminals", [os.isatty(fd) for fd in range(3)], flush=True)
for _ in range(2):
    signal.sigwait([signal.SIGINT])
    print("handled", flush=True)
print("read", input())
"""
    terminal, follower = pty.openpty()
    argv = ["setsid", "--ctty", nxcc.path, "emulate", "--target=trn2", "--", sys.executable, "-c"]
    with subprocess.Popen([*argv, script], env=nxcc.env, stdin=follower, stdout=follower,
                          stderr=follower) as process:
        os.close(follower)
        assert b"[True, True, True]" in read_until(terminal, b"]")
        for _ in range(2):
            os.write(terminal, b"\x03")
            read_until(terminal, b"handled")
        os.write(terminal, b"line\n")
        assert b"read line" in read_until(terminal, b"0 warnings")
    os.close(terminal)
    assert process.returncode == 0
