"""Signals, descendant processes, and the files that remain after each kind of termination."""
import os
import signal
import subprocess
from pathlib import Path

import pytest
from process_helpers import (find_marked_processes, get_first_child, get_marker, install_plugins,
                             start_trial, wait_until)

pytestmark = pytest.mark.skipif(not Path("/proc/thread-self/children").exists(),
                                reason="the kernel does not list a process's children")
FILES = ["temporary=work", "sh=mkdir -p work/a && touch work/a/b && ln -s ../kept work/link",
         "-oout"]


@pytest.fixture(autouse=True)
def plugins(nxcc):
    install_plugins(nxcc, "trial")
    (nxcc.directory / "kept").mkdir()
    (nxcc.directory / "kept" / "file").touch()
    (nxcc.directory / "out").write_text("old")


def assert_files(nxcc, output):
    names = {path.name for path in nxcc.directory.iterdir() if "nxcc-crash-" not in path.name}
    return (names - {"ready"} == {"plugins", "kept", "out"}
            and (nxcc.directory / "out").read_text() == output
            and (nxcc.directory / "kept" / "file").exists())


@pytest.mark.parametrize("mode, step, output", [
    *[("--fork-subcommand", step, "old") for step in ("raise=9", "die=abort", "return=1")],
    *[("--no-fork-subcommand", step, "old") for step in ("raise=15", "die=abort", "exit=1")],
    ("--fork-subcommand", "return=0", "new"),
    ("--no-fork-subcommand", "return=0", "new"),
    ("--fork-subcommand", "sh=rm out", "old"),
])
def test_files_after_each_termination(nxcc, mode, step, output):
    nxcc(mode, "trial", *FILES, step, status=None)
    assert assert_files(nxcc, output)


def test_partial_output_is_removed_through_a_link(nxcc):
    (nxcc.directory / "link").symlink_to("target")
    nxcc("trial", "-olink", "return=1", status=1)
    assert (nxcc.directory / "link").is_symlink() and not (nxcc.directory / "target").exists()


def test_runs_with_one_output_are_serialized(nxcc):
    with start_trial(nxcc, "-oout", "write=ready", "await=go", "return=1") as first:
        with start_trial(nxcc, "write=second", "guard=out", "write=out", ready="second") as second:
            (nxcc.directory / "go").touch()
            assert (first.wait(), second.wait()) == (1, 0)
    assert (nxcc.directory / "out").read_text() == "new"
    assert not list(nxcc.directory.glob(".*"))


@pytest.mark.parametrize("target_file", ["supervisor", "watchdog", "worker", "group"])
def test_no_process_survives_a_kill(nxcc, target_file):
    with start_trial(nxcc, *FILES, "daemon=ready", "hang") as process:
        watchdog = get_first_child(process.pid)
        pids = dict(supervisor=process.pid, watchdog=watchdog, worker=get_first_child(watchdog),
                    group=-process.pid)
        os.kill(pids[target_file], signal.SIGKILL)
        error = process.communicate()[1]
    if target_file in ("watchdog", "worker"):
        assert process.returncode == 70 and error.startswith("[F137]")
        assert not find_marked_processes(nxcc)
    wait_until(lambda: not find_marked_processes(nxcc))
    assert assert_files(nxcc, "old")


def test_no_process_survives_a_success(nxcc):
    nxcc("trial", get_marker(nxcc), "daemon=ready", "await=ready")
    assert not find_marked_processes(nxcc)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_interrupt_ends_nxcc_by_that_signal(nxcc, number, send):
    with start_trial(nxcc, *FILES, "daemon=ready", "hang", program=[
            "sh", "-c", 'ulimit -c 0; exec env --default-signal "$0" "$@"', nxcc.path]) as process:
        send(process.pid, number)
        assert process.communicate() == ("", "") and process.returncode == -number
    assert not find_marked_processes(nxcc) and assert_files(nxcc, "old")


def test_command_that_ignores_the_interrupt_is_killed(nxcc):
    with start_trial(nxcc, "ignore=15", "write=ready", "hang") as process:
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not find_marked_processes(nxcc)


def test_external_signal_is_not_reported_as_a_bug(nxcc):
    with start_trial(nxcc, "write=ready", "hang") as process:
        os.kill(get_first_child(get_first_child(process.pid)), signal.SIGSEGV)
        error = process.communicate()[1]
    assert f"sent by process {os.getpid()}" in error and "bug" not in error


def test_nohup_reaches_the_worker_and_its_tool(nxcc):
    step = "sh=touch ready; until [ -e go ]; do sleep 0.01; done"
    with start_trial(nxcc, step, program=["nohup", nxcc.path]) as process:
        os.killpg(process.pid, signal.SIGHUP)
        (nxcc.directory / "go").touch()
        assert process.wait() == 0


@pytest.mark.parametrize("corrupt", [
    lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD]),
    lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
])
def test_inherited_sigchld_disposition_is_handled(nxcc, corrupt):
    nxcc("trial", "sh=exit 4", preexec_fn=corrupt, status=4)
    nxcc("trial", "sh=exit 4", "--no-fork-subcommand", preexec_fn=corrupt, status=4)
    assert "  trial" in nxcc("--help", preexec_fn=corrupt).stdout


@pytest.mark.parametrize("verbose", ["user", "info"])
def test_closed_pipe_is_quiet(nxcc, verbose):
    with start_trial(nxcc, "write=ready", "flood", "--verbose", verbose) as process:
        process.stdout.close()
        others = [line for line in process.stderr if "Subcommand returned" not in line]
        assert not others and process.wait() == -signal.SIGPIPE


def test_inherited_child_is_not_killed(nxcc):
    line = '(until [ -e go ]; do sleep 0.01; done; touch alive) & exec "$0" "$@"'
    with start_trial(nxcc, "write=ready", "hang", program=["sh", "-c", line, nxcc.path],
                     stderr=subprocess.DEVNULL) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill(int(children[-1]), signal.SIGKILL)
        assert process.wait() == 70
    (nxcc.directory / "go").touch()
    wait_until((nxcc.directory / "alive").exists)
