"""Concurrent subprocesses, through the example plugin `each`."""
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from process_helpers import (find_marked_processes, get_marker, install_plugins, run_with_report,
                             start_trial, wait_until, write_script)

HOG = f"{sys.executable} -c 'import time; b = b\"x\" * (80 << 20); time.sleep(%s)'"


def format_wait(name):
    return f"until [ -e {name} ]; do sleep 0.01; done"


@pytest.fixture(autouse=True)
def plugins(nxcc):
    install_plugins(nxcc, "each", "trial")


def get_parent_pid(pid):
    return int(re.search(r"PPid:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def parse_terminations(result):
    """Maps each command to its termination kind, exit status and peak memory in MiB."""
    actual = re.findall(r"^(.*): ([a-z ]+) \(status (-?\d+), [\d.]+ s, (\d+) MiB\)$",
                        result.stdout, re.M)
    return {command: (termination, int(status), int(peak)) for command, termination, status,
            peak in actual}


def test_tools_run_concurrently_with_separate_output(nxcc):
    first = f"echo a1; touch a; {format_wait('b')}; echo a2"
    second = f"{format_wait('a')}; echo b1; touch b; echo b2 >&2"
    result = nxcc("each", first, second, input="unread")
    assert "MiB)\na1\na2\n" in result.stdout and "MiB)\nb1\nb2\n" in result.stdout
    assert result.stderr == ""


def test_end_of_long_output_is_preserved_and_the_input_is_empty(nxcc):
    printed = nxcc("each", "seq 200000; cat", input="unread").stdout.split("\n", 1)[1]
    assert printed == "".join(f"{n}\n" for n in range(199000, 200001))[-4096:]


def test_each_termination_is_classified_and_none_is_diagnosed(nxcc):
    expected = {"true": ("succeeded", 0), "exit 3": ("failed", 3), "exit 134": ("crashed", 134),
                "kill -SEGV $$": ("crashed", 139), "kill -KILL $$": ("killed", 137),
                "echo [F137] >&2; exit 70": ("killed", 70), "kill $$": ("interrupted", 143)}
    result, report = run_with_report(nxcc, "each", *expected, status=70)
    assert {command: end[:2] for command, end in parse_terminations(result).items()} == expected
    assert (report["ending"], result.stderr) == ("failure", "")


def test_tool_that_cannot_start(nxcc):
    assert parse_terminations(nxcc("each", "true", env={"PATH": "/absent"}, status=70)) == {
        "true": ("not started", -2, 0)}
    write_script(nxcc.directory / "bin" / "sh", "").write_text("#!/absent\n")
    result = nxcc("each", "true", env={"PATH": nxcc.directory / "bin"}, status=70)
    assert parse_terminations(result)["true"][:2] == ("not started", -2)


def test_timeout_terminates_only_its_tool(nxcc):
    graceful = "trap 'exit 0' TERM; sleep 600 & wait"
    result = parse_terminations(nxcc("each", "--seconds=1", "--jobs=1", graceful, "true",
                                     status=70))
    assert (result[graceful][:2], result["true"][0]) == (("timed out", 143), "succeeded")


def test_memory_limit_counts_the_entire_tree_of_one_tool(nxcc):
    item, two = HOG % 0.3, f"{HOG % 600} & {HOG % 600}; wait"
    result = parse_terminations(nxcc("each", "--mebibytes=140", item, two, status=70))
    assert result[item][0] == "succeeded" and 80 <= result[item][2] < 140
    assert result[two][0] == "out of memory" and result[two][2] >= 140


def test_cancelling_sends_one_sigterm(nxcc):
    losing_run = "trap 'echo told' TERM; touch ready; while :; do sleep 0.05; done"
    result = nxcc("each", "--race", losing_run, format_wait("ready"))
    assert parse_terminations(result)[losing_run][:2] == ("cancelled", 137)
    assert result.stdout.count("\ntold") == 1


def test_tool_exit_kills_only_its_descendants(nxcc):
    exiting = "(setsid sleep 600 & echo $! >pid); exit 0"
    watcher = "until [ -s pid ]; do sleep 0.01; done; while [ -e /proc/$(cat pid) ]; do :; done"
    nxcc("each", "--seconds=60", exiting, watcher)


def test_tools_do_not_leak_descriptors(nxcc):
    limited = ["sh", "-c", 'ulimit -n 64; exec "$0" "$@"', nxcc.path]
    result = nxcc(*limited[1:], "each", *[f"exit 0 # {n}" for n in range(200)], program="sh")
    assert len(parse_terminations(result)) == 200


@pytest.mark.parametrize("mode", ["--fork-subcommand", "--no-fork-subcommand"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nested_nxcc_restores_its_files(nxcc, mode, number):
    names = ["a", "b", "c"]
    for name in names:
        (nxcc.directory / name).write_text("old")
    commands = [f"{nxcc.path} trial {get_marker(nxcc)} -o{name} write=ready-{name} hang"
                for name in names]
    with subprocess.Popen([nxcc.path, mode, "each", *commands], cwd=nxcc.directory,
                          env=nxcc.env) as process:
        wait_until(lambda: len(list(nxcc.directory.glob("ready-*"))) == len(names))
        process.send_signal(number)
    wait_until(lambda: not find_marked_processes(nxcc))
    assert [(nxcc.directory / name).read_text() for name in names] == ["old"] * len(names)


@pytest.mark.parametrize("wrap", ["{}", "sh -c \"{}\" & wait"])
def test_sigterm_grace_period_is_two_seconds(nxcc, wrap):
    tool = wrap.format("trap 'sleep 0.6; touch tidied; exit' TERM; touch ready; sleep 600 & wait")
    with start_trial(nxcc, f"sh={tool}") as process:
        started = time.monotonic()
        process.terminate()
        process.wait()
    assert (nxcc.directory / "tidied").exists() or time.monotonic() - started >= 2


def test_killed_watchdog_does_not_affect_an_inherited_child(nxcc):
    """As with `2> >(tee log)`: nxcc must kill neither the inherited child nor its orphan."""
    unrelated = f"{format_wait('ready')}; (({format_wait('go')}; touch alive) &); touch orphaned"
    write_script(nxcc.directory / "stranger", unrelated)
    program = ["sh", "-c", './stranger & exec "$0" "$@"', nxcc.path]
    tool = f"sh=echo $PPID >tool-watchdog; touch ready; sleep 600; : {get_marker(nxcc)}"
    with start_trial(nxcc, "daemon=daemon", tool, program=program,
                     stderr=subprocess.DEVNULL) as process:
        wait_until((nxcc.directory / "orphaned").exists)
        worker = get_parent_pid(int((nxcc.directory / "tool-watchdog").read_text()))
        os.kill(get_parent_pid(worker), signal.SIGKILL)
        assert process.wait() == 70
    left = find_marked_processes(nxcc)
    (nxcc.directory / "go").touch()
    wait_until((nxcc.directory / "alive").exists)
    assert not left
