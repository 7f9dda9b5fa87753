"""Diagnostics, reports and reproducers when a command crashes."""
import hashlib
import json
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from project_paths import BUILD, SOURCE
from installation import run_program
from process_helpers import (TEST_PLUGINS, find_marked_processes, get_marker, install_plugins,
                             run_with_report)

needs_symbols = pytest.mark.skipif("symbols_libdw.c" not in (BUILD / "build.ninja").read_text(),
                                   reason="built without libdw")
ACTIVITY = ["job=Frontend", "pass=fuse", "item=dot.7"]


@pytest.fixture(autouse=True)
def plugins(nxcc):
    install_plugins(nxcc, "trial")


def find_reproducer(nxcc):
    [directory] = nxcc.directory.glob("nxcc-crash-*")
    return directory


@pytest.mark.parametrize("step, banner, exitcode", [
    ("die=abort", "[F134] nxcc terminated abnormally - ", -6),
    ("die=segv", "[F139] nxcc terminated abnormally - ", -11),
    ("raise=9", "[F137] nxcc was forcibly killed - ", -9),
    ("raise=8", "[F136] nxcc terminated abnormally - ", -8),
    ("raise=14", "[F142] nxcc terminated abnormally - ", -14),
    ("return=134", "[F134] nxcc terminated abnormally - ", 134),
    ("exit=137", "[F137] nxcc was forcibly killed - ", 137),
    ("return=139", "[F139] nxcc terminated abnormally - ", 139),
])
def test_crash_banners(nxcc, step, banner, exitcode):
    result, report = run_with_report(nxcc, "trial", *ACTIVITY, step, "--logfile=log", status=70)
    assert result.stderr.startswith(banner) and len(result.stderr.splitlines()) <= 25
    assert "job Frontend, pass fuse, instruction dot.7, from model.py:12" in result.stderr
    for property_name in ("plugins/trial.so", "signal:", "elapsed:", "memory:", "retry:"):
        assert property_name in result.stderr
    assert str(find_reproducer(nxcc)) in result.stderr
    assert (report["code"], report["exit_status"]) == (banner[1:5], 70)
    assert report["activity"]["instruction"] == "dot.7"
    log = (nxcc.directory / "log").read_text()
    assert f"Subcommand returned with exitcode={exitcode}\n" in log and banner in log


@needs_symbols
def test_frames_have_function_file_and_line(nxcc):
    lines = (SOURCE / "tests/plugins/crashes.c").read_text().splitlines()
    [line] = [number for number, text in enumerate(lines, 1) if "the faulting line" in text]
    error = nxcc("trial", "die=segv", status=70).stderr
    assert f"#0 store_through_null at crashes.c:{line} (inlined)" in error
    assert re.search(r"#1 segfault at crashes.c:\d+ \(trial.so\+0x", error)
    assert "null pointer access" in error and "run_command at trial.c" in error


@needs_symbols
def test_call_through_null_shows_its_caller(nxcc):
    assert "#1 call_null at" in nxcc("trial", "die=null-call", status=70).stderr


@needs_symbols
def test_cxx_names_are_demangled(nxcc):
    source = """#include <nxcc/plugin.h>
        namespace acme { void fail(int code) { throw code; } }
        const char *get_command_name() { return "cxx"; }
        int run_command(nxcc_host *, int argc, char **) { acme::fail(argc); return 0; }
    """
    run_program("c++", "-shared", "-fPIC", "-I", SOURCE / "include", "-xc++", "-", "-o",
                nxcc.directory / "plugins/cxx.so", input=source)
    assert "acme::fail(int) (cxx.so+0x" in nxcc("cxx", status=70).stderr


@pytest.mark.parametrize("argv, status, message", [
    (["absent"], 2, "unknown command"),
    (["trial", "--timeout=soon"], 2, "--timeout"),
    (["list-operators", "--absent"], 70, "unrecognized arguments: --absent"),
])
def test_report_includes_a_startup_error(nxcc, argv, status, message):
    assert message in run_with_report(nxcc, *argv, status=status)[1]["error"]["message"]


def test_timeout_may_have_units(nxcc):
    assert run_with_report(nxcc, "trial", "--timeout", "1h30m")[1]["timeout_seconds"] == 5400
    assert run_with_report(nxcc, "trial", env={"NXCC_TIMEOUT": "30m"})[1]["timeout_seconds"] == 1800


@pytest.mark.parametrize("step", ["return=256", "exit=512"])
def test_failure_is_not_truncated_to_success(nxcc, step):
    nxcc("trial", step, status=70)


@pytest.mark.parametrize("thread", ["", "pthread-", "thrd-", "openmp-"])
def test_stack_overflow(nxcc, thread):
    if thread == "openmp-" and b"omp.so" not in (TEST_PLUGINS / "trial.so").read_bytes():
        pytest.skip("the trial plugin does not link OpenMP")
    result, report = run_with_report(nxcc, "trial", f"die={thread}overflow", status=70)
    assert report["cause"] == "stack overflow" and len(result.stderr.splitlines()) <= 25
    assert ("in a worker thread" in result.stderr) == bool(thread)
    assert len(report["frames"]) > 10
    assert all(frame["module"].endswith("trial.so") for frame in report["frames"][:10])


def test_stripped_plugin_produces_the_same_offset_each_time(nxcc):
    subprocess.run(["strip", "-o", nxcc.directory / "plugins/trial.so", TEST_PLUGINS / "trial.so"],
                   check=True)
    tops = {re.search("#0 .*", nxcc("trial", "die=segv", status=70).stderr)[0] for _ in range(2)}
    assert len(tops) == 1 and re.fullmatch(r"#0 \(trial.so\+0x[0-9a-f]+\)", tops.pop())


def test_sigkill_is_not_attributed_to_memory(nxcc):
    result, report = run_with_report(nxcc, "trial", "occupy=40", "raise=9", status=70)
    assert report["memory"]["verdict"] in ("no-oom-seen", "unknown")
    assert report["memory"]["peak_bytes"] >= 40 << 20 and report["retry"]["may_help"]
    assert not re.search("insufficient|smaller|bug", result.stderr)


@pytest.mark.parametrize("steps", [["occupy=150"], ["hog=40", "hog=40", "hog=40"]])
def test_memory_limit_covers_the_tree(nxcc, steps):
    result, report = run_with_report(nxcc, "trial", get_marker(nxcc), *steps, "hang", status=70,
                                     env={"NXCC_MEMORY_LIMIT": "100M"})
    assert result.stderr.startswith("[F137]") and "100.0 MiB (--memory-limit)" in result.stderr
    assert report["memory"]["verdict"] == "own-limit" and not report["retry"]["may_help"]
    assert report["memory"]["peak_bytes"] > 100 << 20 and not find_marked_processes(nxcc)


def test_shared_pages_count_once(nxcc):
    nxcc("trial", "occupy=60", *["hog=0"] * 4, "sh=sleep 0.3", "--memory-limit=200M")


@pytest.mark.parametrize("steps", [
    [], [f"ignore={signal.SIGTERM:d}"], [f"raise={signal.SIGSTOP:d}"],
])
def test_timeout(nxcc, steps):
    result, report = run_with_report(nxcc, "trial", *ACTIVITY, *steps, "hang", "--timeout=1.5",
                                     status=70)
    assert "timed out" in result.stderr and "job Frontend" in result.stderr
    assert "[F1" not in result.stderr and (report["ending"], report["code"]) == ("timeout", None)


@pytest.mark.parametrize("mode", ["--fork-subcommand", "--no-fork-subcommand"])
def test_internal_error(nxcc, mode):
    result, report = run_with_report(nxcc, mode, "trial", *ACTIVITY, "bug=it broke", status=70)
    assert re.match("An Internal Compiler Error has occurred\nError message: it broke\n"
                    "Error class: TrialError\nError location: trial.c\nVersion information: ",
                    result.stderr)
    assert "job Frontend" in result.stderr and " kB)" in result.stderr
    assert (report["ending"], report["code"]) == ("internal-error", None)


@pytest.mark.parametrize("argv, status, ending", [
    (["trial"], 0, "success"),
    (["trial", "--no-fork-subcommand"], 0, "success"),
    (["trial", "error=bad", "return=70"], 70, "failure"),
    (["trial", "raise=15"], -15, "interrupted"),
    (["trial", "--verbose=loud"], 2, "failure"),
    (["absent"], 2, "failure"),
    (["plugins"], 0, "success"),
])
def test_every_termination_is_reported(nxcc, argv, status, ending):
    result, report = run_with_report(nxcc, *argv, status=status)
    assert (report["version"], report["ending"], report["code"]) == (1, ending, None)
    assert "[F1" not in result.stderr and not list(nxcc.directory.glob("nxcc-crash-*"))


def test_unwritable_report_fails_at_startup(nxcc):
    assert "--report" in nxcc("trial", "write=x", "--report=no/r.json", status=70).stderr
    assert not (nxcc.directory / "x").exists()
    nxcc("trial", "--report=/dev/full", status=70)


def test_reproducer_is_self_contained(nxcc):
    name, odd = "it's a\n\"model\" $(touch ran)", "print=`touch ran`; ' \" \n"
    (nxcc.directory / name).write_text("weights")
    (nxcc.directory / "out").mkdir()
    nxcc("trial", f"--model={name}", "-oout/file", odd, "log=note", "die=segv", "--logfile=log",
         "--crash-dir=new/place", status=70, env={"AWS_SECRET_ACCESS_KEY": "hush-hush"})
    [created] = (nxcc.directory / "new/place").iterdir()
    assert created.stat().st_mode & 0o777 == 0o700
    directory = created.rename(nxcc.directory / "else where")
    assert not any(b"hush" in path.read_bytes() for path in directory.rglob("*") if path.is_file())
    assert re.search(r"note at 20.*\[F139\]", (directory / "log.txt").read_text(), re.S)
    [retained] = json.loads((directory / "report.json").read_text())["inputs"]
    assert (directory / retained["copy"]).read_text() == "weights"

    (nxcc.directory / name).unlink()
    (nxcc.directory / "out").rmdir()
    log = (nxcc.directory / "log").read_text()
    repeated = nxcc(program=directory / "replay.sh", cwd="/", env={"NXCC_PLUGIN_PATH": None},
                    status=70)
    assert repeated.stderr.count("[F139]") == 1 and not list(nxcc.directory.rglob("ran"))
    assert (nxcc.directory / "log").read_text() == log


def test_directory_is_copied_but_a_very_large_file_is_hashed(nxcc):
    model = nxcc.directory / "model"
    model.mkdir()
    (model / "graph.hlo").write_text("graph")
    with open(model / "weights", "wb") as weights:
        weights.truncate(65 << 20)
    _, report = run_with_report(nxcc, "trial", "--model", "model", "raise=9", status=70)
    inputs = {Path(entry["path"]).name: entry for entry in report["inputs"]}
    assert (find_reproducer(nxcc) / inputs["graph.hlo"]["copy"]).read_text() == "graph"
    assert inputs["weights"]["copy"] is None
    assert inputs["weights"]["sha256"] == hashlib.sha256(bytes(65 << 20)).hexdigest()


def test_crash_is_diagnosed_without_a_reproducer_directory(nxcc):
    error = nxcc("trial", "raise=9", "--crash-dir=/dev/null/x", status=70).stderr
    assert error.startswith("[F137]") and "reproducer: none" in error


def test_thousand_mixed_terminations(nxcc):
    kinds = [("return=0", 0, ""), ("die=abort", 70, "[F134]"), ("return=3", 3, ""),
             ("raise=9", 70, "[F137]"), ("daemon=ready", 0, ""), ("die=segv", 70, "[F139]"),
             ("exit=137", 70, "[F137]"), ("sh=kill -ABRT $$", 70, "[F134]"), ("exit=0", 0, ""),
             ("raise=2", -2, "")]

    def run(number):
        step, status, banner = kinds[number % len(kinds)]
        error = nxcc("trial", get_marker(nxcc), step, "--crash-dir=crashes", status=status).stderr
        assert error[:6] == banner and error.count("[F1") == bool(banner)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(run, range(1000)))
    assert not find_marked_processes(nxcc)
    assert len(list((nxcc.directory / "crashes").iterdir())) == 500
    shutil.rmtree(nxcc.directory / "crashes")


def test_missing_temporary_directory_is_not_created(nxcc):
    removed = nxcc.directory / "gone"
    _, report = run_with_report(nxcc, "trial", "raise=9", env={"TMPDIR": removed}, status=70)
    assert not removed.exists()
    shutil.rmtree(report["reproducer"])
