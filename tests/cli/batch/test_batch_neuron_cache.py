"""`nxcc batch --neuron-cache`, on caches in AWS's layout that the tests lay out."""
import os
import signal
import socket
import subprocess

import pytest
from batch_helpers import (REJECTION, find_processes_in, get_column, install_mock_compiler,
                           list_added_files, read_calls, run_batch, write_entry)
from process_helpers import wait_until

LOCK = "model.hlo_module.pb.lock"


@pytest.fixture(autouse=True)
def vendor(nxcc):
    install_mock_compiler(nxcc)


def run_cache_batch(nxcc, *arguments, flags=(), **options):
    return run_batch(nxcc, "--neuron-cache", "root", *arguments, flags=flags, **options)


def start_batch(nxcc, *arguments):
    return subprocess.Popen([nxcc.path, "batch", "--neuron-cache=root", *arguments],
                            cwd=nxcc.directory,
                            env=nxcc.env, stdout=subprocess.DEVNULL, start_new_session=True)


def test_only_pending_entries_of_this_version_are_compiled(nxcc):
    untouched = {write_entry(nxcc, name, files=files, **extra): set(files) for name, files,
                 extra in [
        ("done", ["model.done", "model.neff"], {}), ("locked", [LOCK], {}),
        ("failed", ["model.log"], {}), ("older", [], {"version": "2.15.0.0+00"})]}
    locked = f'[ -e "$(dirname "$model")/{LOCK}" ] || fails unlocked'
    plain = write_entry(nxcc, "plain", locked, files=["wrapped_neff.hlo"])
    wrapped = write_entry(nxcc, "wrapped", "echo w >wrapped_neff.hlo")
    results = run_cache_batch(nxcc, preexec_fn=lambda: os.umask(0o077))
    assert sorted(read_calls(nxcc)) == ["plain", "wrapped"]
    assert get_column(results, "status") == ["skipped"] * 4 + ["compiled"] * 2
    assert "2.15.0.0+00" in results[0]["message"] and results[0]["output"] is None
    assert {path: list_added_files(path) for path in untouched} == untouched
    assert list_added_files(plain) == {"model.neff", "model.done"}
    assert list_added_files(wrapped) == {"model.neff", "model.done", "wrapped_neff.hlo"}
    assert (nxcc.directory / results[4]["output"]).read_text() == "neff of plain\n"
    status = [(wrapped / name).stat() for name in ("wrapped_neff.hlo", "model.neff", "model.done")]
    assert {each.st_mode & 0o777 for each in status} == {0o666}
    assert sorted(status, key=lambda each: each.st_ctime_ns) == status
    assert not list(nxcc.directory.glob("nxcc-batch*"))


def test_entry_uses_its_flags_but_cannot_set_nxcc_flags(nxcc):
    other_value = ["--target=trn2", "--lnc", "2", "--internal-hlo2tensorizer-options=--a --b",
                   "--new=1"]
    path = write_entry(nxcc, "a",
                       flags=[*other_value, "--vendor-cc=/bin/false", "--logfile=/absent/log"])
    [result] = run_cache_batch(nxcc, "--output-dir=out")
    arguments = (nxcc.directory / result["directory"] / "arguments").read_text().splitlines()
    assert arguments[:2] == ["compile", str(path / "model.hlo_module.pb")]
    assert arguments[4:] == ["--framework=XLA", *other_value, "--verbose=35"]


def test_only_a_permanent_failure_is_recorded(nxcc):
    permanent = write_entry(nxcc, "a", REJECTION)
    others = [write_entry(nxcc, f"b{i}", action) for i, action in enumerate([
        "kill -9 $$", "fails '[Errno 32] Broken pipe'", "holds 300 600", "sleep 600", "exit 0"])]
    results = run_cache_batch(nxcc, "--retries=0", "--memory-budget=200M",
                              flags=["--", "--timeout=2"],
                              status=70)
    assert get_column(results, "status") == ["failed"] * 6
    assert list_added_files(permanent) == {"model.log"} and not any(map(list_added_files, others))
    log = (permanent / "model.log").read_text()
    assert "--target=trn1" in log.splitlines()[0] and "NCC_EVRF001" in log


def test_compiler_that_cannot_start_is_not_the_entrys_failure(nxcc):
    first = write_entry(nxcc, "a",
                        'echo "#!/absent" >"$0.new"; chmod +x "$0.new"; mv "$0.new" "$0"')
    second = write_entry(nxcc, "b")
    assert get_column(run_cache_batch(nxcc, "-j1", status=70), "status") == ["compiled", "failed"]
    assert "model.done" in list_added_files(first) and not list_added_files(second)


@pytest.mark.parametrize("send, number", [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGKILL),
                                          (os.killpg, signal.SIGINT)])
def test_kill_releases_only_nxcc_locks(nxcc, send, number):
    early = write_entry(nxcc, "early", "# the largest, so the first")
    late = write_entry(nxcc, "late", "sleep 600")
    with start_batch(nxcc, "-j1") as process:
        wait_until(lambda: len(read_calls(nxcc)) == 2)
        assert list_added_files(late) == {LOCK}
        (early / LOCK).touch()
        send(process.pid, number)
    wait_until(lambda: not find_processes_in(nxcc.directory))
    assert not list_added_files(late) and LOCK in list_added_files(early)


def test_two_runs_share_the_work(nxcc):
    paths = [write_entry(nxcc, f"g{i}", "awaits go") for i in range(6)]
    with start_batch(nxcc, "-j1") as first, start_batch(nxcc, "-j1") as second:
        wait_until(lambda: len(read_calls(nxcc)) == 2)
        (nxcc.directory / "go").touch()
    assert (first.returncode, second.returncode) == (0, 0)
    assert sorted(read_calls(nxcc)) == [f"g{i}" for i in range(6)]
    assert all(list_added_files(path) == {"model.neff", "model.done"} for path in paths)


def test_only_a_stale_local_nxcc_lock_is_reclaimed(nxcc):
    for name, host in (("a", socket.gethostname()), ("b", "elsewhere")):
        (write_entry(nxcc, name) / LOCK).write_text(f"nxcc {host} 0123456789abcdef")
    assert get_column(run_cache_batch(nxcc), "status") == ["compiled", "skipped"]


def test_link_in_an_entry_is_not_written_through(nxcc):
    (nxcc.directory / "precious").write_text("mine")
    (write_entry(nxcc, "a") / "model.neff").symlink_to(nxcc.directory / "precious")
    assert get_column(run_cache_batch(nxcc), "status") == ["compiled"]
    assert (nxcc.directory / "precious").read_text() == "mine"


@pytest.mark.parametrize("arguments, status, message", [
    (["--", "--backend=host"], 70, "needs AWS's compiler"), (["--", "-O1"], 2, "its own flags"),
    (["a.hlo"], 2, "cannot be combined with models"), (["--neuron-cache=absent"], 70, "absent"),
])
def test_arguments_that_would_corrupt_the_cache_are_rejected(nxcc, arguments, status, message):
    path = write_entry(nxcc, "a")
    assert message in nxcc("batch", "--neuron-cache=root", *arguments, status=status).stderr
    assert not list_added_files(path)
