"""No file is both read and written, or written twice, and no failure loses one."""
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from compile_helpers import LAYER, format_negate, list_files
from process_helpers import install_plugins, wait_until, write_script

pytestmark = pytest.mark.usefixtures("model")
C = ["compile", "m.hlo", "--target=trn1"]


@pytest.fixture
def model(in_scratch):
    Path("m.hlo").write_text(LAYER)


@pytest.fixture
def trace(in_scratch):
    Path("d").mkdir()
    Path("d/graph.hlo").write_text(format_negate("f32"))
    np.save("d/w.npy", np.ones(4, np.float32))
    Path("d/metadata.json").write_text('{"model_files": "graph.hlo", "weights": {"0": "w.npy"}}')


def install_vendor(body):
    return ["--backend=vendor", f"--vendor-cc={write_script(Path('aws/cc'), body)}"]


def snapshot_files():
    return {name: Path(name).read_bytes() for name in list_files(Path()) - {"log-neuron-cc.txt"}}


def assert_rejected(nxcc, *argv, **options):
    """Runs a command that must fail and change nothing."""
    before = snapshot_files()
    result = nxcc(*argv, status=70, **options)
    assert snapshot_files() == before and "PASS" not in (result.stdout or "")
    return result.stderr


def start_nxcc(nxcc, *argv):
    return subprocess.Popen([nxcc.path, *argv], env=nxcc.env, stdin=subprocess.DEVNULL,
                            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


@pytest.mark.parametrize("flag", ["--report", "--logfile"])
@pytest.mark.parametrize("content", [
    LAYER.encode(), LAYER.encode("utf-16"), LAYER.encode("utf-8-sig"),
    b"// a note\r\n" * 1000 + LAYER.encode().replace(b"\n", b"\r\n"),
    LAYER.replace("HloModule layer", "").encode(), b"module @jit_f {\n}\n", b"ML\xefR\x01",
    b"\n\x05layer\x12\x04main", bytes(1024), b'{\n "weights": {}\n}\n',
], ids=range(10))
def test_file_after_a_flag_parsed_as_a_switch_is_preserved(nxcc, flag, content):
    Path("file").write_bytes(content)
    assert flag in assert_rejected(nxcc, "check", flag, "file", "--target", "trn1")
    nxcc("check", flag, "file", "--timeout=never", status=None)
    assert Path("file").read_bytes() == content


def test_report_replaces_only_a_report(nxcc):
    Path("r").touch()
    nxcc("check", "--report=r", status=2)
    nxcc(*C, "--report=r")
    assert json.loads(Path("r").read_text())["ending"] == "success"
    Path("r").write_text("my notes\n")
    assert "not an nxcc report" in assert_rejected(nxcc, *C, "--report=r")


@pytest.mark.parametrize("previous", ["module load gcc\n", '{"step": 1}\n{"step": 2}\n',
                                      "job 7\n2026-01-01T00:00:00Z INFO 1 [x]: a\n" + LAYER])
def test_log_is_appended_to_a_jobs_own_lines(nxcc, previous):
    Path("job.log").write_text(previous)
    nxcc(*C, "--logfile=job.log")
    assert Path("job.log").read_text().startswith(previous + "2")


@pytest.mark.parametrize("isolation", ["--fork-subcommand", "--no-fork-subcommand"])
@pytest.mark.parametrize("flags", [
    ["--report", "file.neff"], ["--logfile", "./file.neff"], ["--report=link"], ["--logfile=link"],
    ["--report=x", "--logfile=here/x"], ["-o", "log-neuron-cc.txt"],
    ["--enable-internal-neff-wrapper", "-o", "here/wrapped_neff.hlo"],
    ["--submit-metrics", "-o", "global_metric_store.json"],
], ids=" ".join)
def test_no_two_outputs_share_a_file(nxcc, flags, isolation):
    os.symlink("file.neff", "link")
    os.symlink(".", "here")
    assert "same file" in assert_rejected(nxcc, *C, *flags, isolation)


def test_vendors_output_is_not_the_report_either(nxcc):
    flags = install_vendor("echo neff > file.neff")
    assert "same file" in assert_rejected(nxcc, *C, *flags, "--report=file.neff")


def test_output_is_not_an_intermediate_file(nxcc):
    assert "same file" in nxcc(*C, "--temp-dir=w", "-o", "w/sg00/state.json", status=70).stderr


def test_default_log_is_disabled_on_a_path_conflict(nxcc):
    Path("log-neuron-cc.txt").write_text(LAYER)
    assert "WARNING" in nxcc(*C).stderr
    nxcc("compile", "log-neuron-cc.txt", "--target=trn1", status=70)
    assert Path("log-neuron-cc.txt").read_text() == LAYER


@pytest.mark.parametrize("flag", ["--trace", "--report", "--logfile"])
def test_run_outputs_cannot_conflict_with_other_files(nxcc, flag):
    nxcc(*C)
    Path("o").mkdir()
    assert "same file" in assert_rejected(nxcc, "run", "file.neff", "--random-inputs=1",
                                          "--output-dir=o",
                                          flag, "o/output0.npy")


@pytest.mark.parametrize("flag", ["--report", "--logfile"])
@pytest.mark.parametrize("name", ["graph.hlo", "metadata.json", "w.npy"])
def test_trace_directorys_files_are_inputs(nxcc, trace, flag, name):
    assert_rejected(nxcc, "check", "d", "--target=trn1", flag, f"d/{name}")


def test_output_may_lie_in_a_trace_directory(nxcc, trace):
    for _ in range(2):
        nxcc("compile", "d", "--target=trn1", "-o", "d/m.neff", "--report=d/r", "--logfile=d/log")


@pytest.mark.parametrize("flag", ["--report", "--logfile", "-o"])
def test_standard_input_is_an_input(nxcc, flag):
    with open("m.hlo") as stdin:
        assert "same file" in assert_rejected(nxcc, "compile", "-", "--target=trn1", flag, "m.hlo",
                                              stdin=stdin)


def test_io_config_is_an_input(nxcc):
    Path("io.json").write_text("{}")
    assert "same file" in assert_rejected(nxcc, *C, "--io-config=io.json", "-o", "io.json")


def test_input_known_only_to_a_plugin_is_unmodified(nxcc):
    install_plugins(nxcc, "trial")
    Path("words").write_text("plain text\n")
    assert "same file" in assert_rejected(nxcc, "trial", "input=words", "--logfile=words")


def test_extract_does_not_overwrite_the_neff(nxcc):
    nxcc(*C, "-o", "info.json")
    assert "same file" in assert_rejected(nxcc, "neff-info", "info.json", "--extract=.")


def run_redirected(nxcc, mode, *argv, name="job.log", **options):
    with open(name, mode) as stream:
        return nxcc(*argv, capture_output=False, stdout=stream, stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "job.log"])
@pytest.mark.parametrize("mode", ["a", "w"])
def test_report_and_the_log_are_added_to_standard_output(nxcc, name, mode):
    Path("job.log").write_text("earlier\n")
    run_redirected(nxcc, mode, *C, "--report", name, "--logfile", name)
    lines, report = Path("job.log").read_text().split("\n{\n")
    assert lines.startswith("earlier\n") == (mode == "a")
    assert all(arguments in lines
               for arguments in ("nxcc version", "Finished pipeline", "status PASS"))
    assert json.loads("{" + report)["ending"] == "success"


def test_stdout_contains_only_the_neff(nxcc):
    nxcc(*C)
    run_redirected(nxcc, "w", *C, "-o", "/dev/stdout", "--verbose=info", name="sent")
    piped = nxcc(*C, "-o", "/dev/stdout", "--verbose=35", text=False).stdout
    assert Path("sent").read_bytes() == piped == Path("file.neff").read_bytes()
    nxcc(*C, "-o", "/dev/stdout", "--report=/dev/stdout", status=70)


@pytest.mark.parametrize("argv, name", [([*C, "-o", "job.log"], "job.log"),
                                        (["check", "m.hlo", "--target=trn1"], "m.hlo")])
def test_standard_output_is_an_output(nxcc, argv, name):
    Path("job.log").write_text("earlier\n")
    before = snapshot_files()
    assert "standard output" in run_redirected(nxcc, "a", *argv, name=name, status=70).stderr
    assert snapshot_files() == before


@pytest.mark.parametrize("flag", ["--report", "--logfile", "-o"])
def test_fifo_without_a_reader_times_out(nxcc, flag):
    os.mkfifo("fifo")
    nxcc(*C, flag, "fifo", "--timeout=0.2", status=70, timeout=60)


def test_fifo_with_a_stalled_reader_times_out(nxcc):
    os.mkfifo("fifo")
    end = os.open("fifo", os.O_RDWR | os.O_NONBLOCK)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(end, bytes(4096))
    assert "nothing is reading" in nxcc(*C, "--report=fifo", "--timeout=0.5", status=70).stderr
    os.close(end)


def test_fifo_reader_may_open_late(nxcc):
    os.mkfifo("fifo")
    with start_nxcc(nxcc, *C, "--report=fifo") as process:
        time.sleep(0.1)
        assert json.loads(Path("fifo").read_text())["ending"] == "success"
    assert process.returncode == 0


@pytest.mark.parametrize("previous", [True, False])
@pytest.mark.parametrize("termination",
                         ["exit 70", "echo a > file.neff; exit 70", "echo > file.neff"])
def test_compile_output_survives_a_concurrent_vendor_failure(nxcc, previous, termination):
    if previous:
        Path("file.neff").write_text("earlier")
    flags = install_vendor(f"touch started; until [ -e go ]; do sleep 0.01; done; {termination}")
    with start_nxcc(nxcc, *C, *flags, "--timeout=60") as process:
        wait_until(Path("started").exists)
        nxcc(*C)
        created = Path("file.neff").read_bytes()
        Path("go").touch()
    assert Path("file.neff").read_bytes() == (created if process.returncode else b"\n")
    assert not list(Path().glob(".*"))


def test_vendor_that_runs_nxcc_and_then_fails_leaves_the_previous_file(nxcc):
    flags = install_vendor(f"{nxcc.path} {' '.join(C)} --backend=host >/dev/null; exit 70")
    Path("file.neff").write_text("earlier")
    assert_rejected(nxcc, *C, *flags)


def test_backup_from_a_killed_run_is_restored(nxcc):
    Path(".file.neff.nxcc-lock").write_text("4194305\n")
    Path(".file.neff.nxcc-4194305").write_text("earlier")
    nxcc(*C, *install_vendor("exit 70"), status=70)
    assert Path("file.neff").read_text() == "earlier" and not list(Path().glob(".*"))


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_vendors_output_preserves_the_previous_mode(nxcc, mode):
    Path("file.neff").touch()
    Path("file.neff").chmod(mode)
    nxcc(*C, *install_vendor("echo neff > file.neff"))
    assert Path("file.neff").stat().st_mode & 0o777 == mode


def test_run_removes_the_outputs_of_a_previous_run_and_nothing_else(nxcc):
    Path("m.hlo").write_text("HloModule m\nENTRY e {\n x = bf16[4] parameter(0)\n"
                             f" ROOT t = ({', '.join(['bf16[4]'] * 3)}) tuple(x, x, x)\n}}")
    nxcc(*C)
    nxcc("run", "file.neff", "--random-inputs=1", "--output-dir=o")
    Path("m.hlo").write_text(format_negate("bf16"))
    nxcc(*C)
    others = {"output01.npy", "output1.npy.bak", "outputs.npy", "my_output1.npy", "output10.npy"}
    for name in others:
        Path("o", name).write_text("earlier")
    assert_rejected(nxcc, "run", "file.neff", "o/output10.npy", "--output-dir=o")
    nxcc("run", "file.neff", "o/output2.npy", "--output-dir=o", "--trace=o/output3.npy")
    assert list_files(Path("o")) == others | {"output0.npy", "output0.npy.meta", "output2.npy",
                                              "output2.npy.meta", "output3.npy"}


GOLDEN = ["--pipeline", "compile", "XLAInferGoldens", "BIRSim", "Watchpoint"]


@pytest.mark.parametrize("second", [["--pipeline=verify"], ["--pipeline=XLAInferGoldens"], GOLDEN])
def test_temp_dir_contains_one_models_files(nxcc, second):
    nxcc(*C, "--temp-dir=used", *GOLDEN, "--internal-compiler-debug-mode-numerical",
         "--internal-compiler-debug-mode", "--enable-internal-walrus-replay-script")
    own_value = {"notes.txt", "sg00/mine.hlo"}
    for name in own_value:
        Path("used", name).touch()
    Path("m.hlo").write_text(format_negate("f32"))
    for directory in ("used", "fresh"):
        nxcc(*C, f"--temp-dir={directory}", *second)
    assert list_files(Path("used")) == list_files(Path("fresh")) | own_value


def test_temp_dir_preserves_inputs_and_outlives_a_model_that_cannot_be_read(nxcc):
    nxcc(*C, "--temp-dir=w", *GOLDEN)
    assert_rejected(nxcc, "compile", "absent.hlo", "--target=trn1", "--temp-dir=w")
    nxcc(*C, "--temp-dir=w", "--images", "w/value_input0-000.npy", "w/value_input1-000.npy")
    assert Path("w/value_input1-000.npy").exists()


def test_save_temps_leaves_one_models_files(nxcc):
    nxcc(*C, *GOLDEN, "SaveTemps")
    nxcc(*C, "--pipeline", "verify", "SaveTemps")
    assert not list(Path().glob("*.npy")) and not Path("sg00/Frontend.pb").exists()


def run_crash(nxcc, *argv, **options):
    nxcc(*argv, "--crash-dir=crashes", status=70, **options)
    [directory] = Path("crashes").resolve().iterdir()
    return directory


def run_replay(nxcc, directory, **options):
    return nxcc(program=directory / "replay.sh", cwd="/", **{"status": 70, **options})


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("syntax", ["{}/real/out", "real/out", "../{name}/real/out"])
def test_replay_preserves_an_output_that_was_never_declared(nxcc, syntax, exists):
    install_plugins(nxcc, "trial")
    Path("real").mkdir()
    path = syntax.format(nxcc.directory, name=nxcc.directory.name)
    directory = run_crash(nxcc, "trial", "die=segv", f"write={path}")
    repaired = (directory / "replay.sh").read_text().replace(" die=segv", "")
    (directory / "replay.sh").write_text(repaired)
    if exists:
        Path("real/out").write_text("precious")
    run_replay(nxcc, directory, status=0)
    assert [path.read_text() for path in Path("real").iterdir()] == ["precious"] * exists
    assert [path.read_text() for path in directory.rglob("out")] == ["new"]


def test_replay_reads_a_copy_of_an_input_that_was_never_declared(nxcc):
    install_plugins(nxcc, "trial")
    directory = run_crash(nxcc, "trial", "await=./m.hlo", "write=./m.hlo", "die=segv")
    Path("m.hlo").write_text("precious")
    assert "[F139]" in run_replay(nxcc, directory).stderr
    assert Path("m.hlo").read_text() == "precious"


def test_replay_of_a_resumed_compile_preserves_its_state(nxcc):
    nxcc(*C, "--temp-dir=w", "--pipeline=tensorize")
    state = json.dumps({"state_dir": str(nxcc.directory / "w/sg00")})
    directory = run_crash(nxcc, *C, "--state", state, "--pipeline", "WalrusDriver", "Kelper",
                          "--internal-inject-error=segv:Kelper")
    Path("w/sg00/WalrusDriver.pb").unlink()
    assert "[F139]" in run_replay(nxcc, directory).stderr
    assert not Path("w/sg00/WalrusDriver.pb").exists()


@pytest.mark.parametrize("flags", [[], ["--vendor-cc=neuronx-cc"]])
def test_replay_preserves_its_backend(nxcc, flags):
    aws = write_script(nxcc.directory / "aws/neuronx-cc", "kill -SEGV $$").parent
    directory = run_crash(nxcc, *C, *flags,
                          env={"NXCC_BACKEND": None, "PATH": f"{aws}:{os.defpath}"})
    assert "[F139]" in run_replay(nxcc, directory).stderr
    (aws / "neuronx-cc").unlink()
    assert "PASS" not in run_replay(nxcc, directory, env={"NXCC_BACKEND": None}).stdout


def test_replay_of_the_host_backend_finds_no_vendor(nxcc):
    directory = run_crash(nxcc, *C, "--internal-inject-error=segv",
                          env={"NXCC_BACKEND": None, "PATH": os.defpath})
    aws = write_script(nxcc.directory / "aws/neuronx-cc", "exit 0").parent
    environment = {"NXCC_BACKEND": None, "PATH": f"{aws}:{os.defpath}"}
    assert "[F139]" in run_replay(nxcc, directory, env=environment).stderr


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_reproducer_has_the_model_from_standard_input_and_the_io_config(nxcc, name):
    Path("io.json").write_text('{"inputs": {}}')
    flags = install_vendor('grep -q HloModule "$2" && grep -q inputs "$4" && kill -SEGV $$')
    with open("m.hlo") as stdin:
        directory = run_crash(nxcc, "compile", name, "--io-config", "io.json", "--target=trn1",
                              *flags,
                              stdin=stdin)
    Path("m.hlo").unlink()
    Path("io.json").unlink()
    assert "[F139]" in run_replay(nxcc, directory).stderr


def test_reproducer_contains_a_trace_directory_once(nxcc, trace):
    directory = run_crash(nxcc, "compile", "d", "--target=trn1",
                          "--internal-inject-error=segv:Kelper")
    assert len(list(directory.rglob("w.npy"))) == 1
    assert "[F139]" in run_replay(nxcc, directory).stderr
