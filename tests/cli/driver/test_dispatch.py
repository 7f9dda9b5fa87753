"""The driver's flags, finding a command, and logging."""
import os
import re
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from process_helpers import install_plugins, run_with_report

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"
MODES = ["--fork-subcommand", "--no-fork-subcommand"]


@pytest.fixture(autouse=True)
def plugins(nxcc):
    install_plugins(nxcc, "noop", "trial")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("argv, seen", [
    (["noop", "a", "", "b c"], "<a><><b c>"),
    (["--verbose", "user", "noop", "a", "--timeout=0", "b"], "<a><b>"),
    (["--target=trn1", "noop", "x"], "<--target=trn1><x>"),
    (["noop", "--", "--verbose", "-V"], "<--><--verbose><-V>"),
    (["noop", "--options", "--verbose=1 --fast"], "<--options><--verbose=1 --fast>"),
    (["noop", "--help"], "<--help>"),
    (["--help-hidden", "noop"], "<--help-hidden>"),
])
def test_remaining_arguments_reach_the_plugin(nxcc, mode, argv, seen):
    assert nxcc(mode, *argv).stdout == seen


@pytest.mark.parametrize("argv", [["--version"], ["-V", "absent"], ["trial", "die=abort", "-V"]])
def test_version_comes_before_dispatch(nxcc, argv):
    assert re.fullmatch(r"nxcc [\d.]+\nplugin ABI 1\nlibuv [\d.]+\n", nxcc(*argv).stdout)


def test_help_lists_commands_as_text(nxcc):
    text = nxcc("--help").stdout
    assert all(f"\n  {name}" in text for name in ("noop", "trial", "plugins"))
    assert "\x1b" not in text and "neff-info" not in text and "--fork-subcommand" not in text
    assert "--fork-subcommand" in nxcc("--help-hidden").stdout
    text = nxcc("trial", "-h").stdout
    assert "--model" in text and "\x1b" not in text


@pytest.mark.parametrize("argv, hint", [
    (["trail"], "did you mean 'trial'?"),
    (["--target", "trn1", "trial"], "--target=trn1"),
    (["../plugins/noop"], "unknown command"),
    ([""], "unknown command"),
    (["a\x1b[2J\nb"], r"a\x1b[2J\x0ab"),
    ([], "a command is required"),
    (["noop", "--verbose=71"], "invalid choice: 71"),
    (["noop", "--verbose=-1"], "invalid choice: -1"),
    (["noop", "--logfile-verbose=loud"], "invalid choice: loud"),
    (["noop", "--timeout=-1"], "seconds"),
    (["noop", "--timeout=nan"], "nan"),
    (["noop", "--memory-limit=lots"], "200M"),
    (["noop", "--fork-subcommand=maybe"], "maybe"),
    (["noop", "--fork-subcommand=0", "--timeout=1"], "only the supervisor"),
    (["noop", "--report="], "expected a path"),
])
def test_usage_errors(nxcc, argv, hint):
    assert hint in nxcc(*argv, status=2).stderr


def test_invalid_variable_is_reported(nxcc):
    assert "NXCC_MEMORY_LIMIT" in nxcc("noop", env={"NXCC_MEMORY_LIMIT": "x"}, status=2).stderr


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("step", ["return", "exit"])
@pytest.mark.parametrize("status", [0, 1, 2, 70, 130, 255])
def test_status_passes_through_quietly(nxcc, mode, step, status):
    assert nxcc(mode, "trial", f"{step}={status}", status=status).stderr == ""


def test_in_process_has_no_supervisor(nxcc):
    assert nxcc("--fork-subcommand=0", "trial", "raise=9", status=-9).stderr == ""


def test_descriptors_of_the_caller_are_passed_on(nxcc):
    line = '"$0" trial "sh=cat <&3" 3<<EOF\nthree\nEOF'
    assert nxcc("-c", line, nxcc.path, program="sh").stdout == "three\n"


def test_closed_standard_streams(nxcc):
    nxcc("-c", '"$0" trial read write=done <&- >&- 2>&-', nxcc.path, program="sh")
    assert (nxcc.directory / "done").exists()


def test_runs_under_a_file_size_limit(nxcc):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    assert nxcc("noop", "a", preexec_fn=limit).stdout == "<a>"
    assert "job Front" in nxcc("trial", "job=Front", "raise=9", preexec_fn=limit, status=70).stderr


@pytest.mark.parametrize("argv", [
    ["--help"], ["--version"], ["plugins"], ["noop", "a"], ["trial", "print=a", "exit=0"],
    ["--no-fork-subcommand", "noop", "a"], ["trial", "sh=echo a"],
])
def test_failed_write_to_stdout_is_an_error(nxcc, argv):
    with open("/dev/full", "w") as full:
        result = nxcc(*argv, capture_output=False, stdout=full, stderr=subprocess.PIPE, status=70)
    assert result.stderr.count("cannot write to standard output") == 1


def parse_levels(text):
    return [int(level) for level in re.findall(r"note at (\d+)", text)]


@pytest.mark.parametrize("verbose, lowest", [
    ("user", 60), ("DEBUG", 10), ("Info", 20), ("critical", 50), ("trace", 0), ("off", 70),
    ("0", 30), ("1", 20), ("2", 10), ("3", 10), ("15", 20), ("35", 60), ("36", 40), ("70", 70),
])
def test_levels_and_streams(nxcc, verbose, lowest):
    result = nxcc("trial", "log=note", "--verbose", verbose)
    assert parse_levels(result.stdout) == list(range(lowest, 30, 10))
    assert parse_levels(result.stderr) == list(range(max(lowest, 30), 70, 10))


def test_line_formats(nxcc):
    assert re.fullmatch(f"{TIME} note at 60\n", nxcc("trial", "log=note").stderr)
    assert re.match(rf"{TIME} FATAL \d+ \[job.Trial.0\]: note at 50\n",
                    nxcc("trial", "log=note", "--verbose=fatal").stderr)
    assert re.fullmatch(rf"{TIME} \[ERROR\] \[NCC_ETRY001\] bad - try again\n",
                        nxcc("trial", "error=bad").stderr)
    assert "bad" in nxcc("trial", "error=bad", "--verbose=off").stderr


def test_times_are_utc(nxcc):
    hours = {nxcc("trial", "log=a", env={"TZ": zone}).stderr[:10] for zone in ("A-14", "B+12")}
    assert len(hours) == 1


def test_dots_and_the_status_line(nxcc):
    steps = ["trial", "default-log", "job=A", "job=B", "status-line=Compiler status PASS"]
    assert nxcc(*steps, "--verbose=35").stdout == "..\nCompiler status PASS\n"
    assert re.fullmatch(f"{TIME} Compiler status PASS\n", nxcc(*steps).stdout)
    assert nxcc("trial", "job=A", "print=data", "--verbose=35").stdout == "data\n"


@pytest.mark.parametrize("mode", MODES)
def test_default_log(nxcc, mode):
    log = nxcc.directory / "log-neuron-cc.txt"
    nxcc(mode, "trial", "log=note")
    assert not log.exists()
    for _ in range(2):
        nxcc(mode, "trial", "default-log", "log=note", "return=3", status=3)
    lines = log.read_text().splitlines()
    assert lines[0].endswith("trial default-log log=note return=3") and "version" in lines[1]
    assert parse_levels(log.read_text()) == [20, 30, 40, 50, 60] * 2
    assert lines[-1].endswith("Subcommand returned with exitcode=3")


def test_unwritable_logs(nxcc):
    (nxcc.directory / "log-neuron-cc.txt").mkdir()
    assert nxcc("trial", "default-log", "log=a").stderr.count("cannot write the log") == 1
    assert "cannot write the log" in nxcc("trial", "write=x", "--logfile=no/log", status=70).stderr
    assert not (nxcc.directory / "x").exists()
    assert nxcc("trial", "log=a", "--logfile=/dev/full").stderr.count("cannot write the log") == 1
    os.mkfifo(nxcc.directory / "fifo")
    nxcc("noop", "--logfile=fifo", status=70)


def test_message_text_cannot_inject_a_log_record(nxcc):
    text = "a\n2024-01-01T00:00:00Z USER 1 [x]: forged\x1b[2J\r\udcff"
    result, report = run_with_report(nxcc, "trial", f"log={text}", f"error={text}", f"job={text}",
                                     "raise=9", "--logfile=log", status=70)
    for output in (result.stderr, (nxcc.directory / "log").read_text()):
        assert not re.search("^2024|\x1b|\r", output, re.M)
    assert report["activity"]["job"].endswith(r"\xff")


def test_parallel_runs_share_a_log(nxcc):
    def run(number):
        nxcc("trial", *[f"log={str(number) * 3000}"] * 10, "--logfile=log")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(8)))
    records = [line for line in (nxcc.directory / "log").read_text().splitlines()
               if "[job.Trial.0]" in line]
    assert len(records) == 8 * 10 * 5
    assert all(re.fullmatch(rf"{TIME} \w+ \d+ \S+ (\d)\1{{2999}} at \d+", line) for line in records)
