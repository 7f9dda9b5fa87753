"""The cache under corruption, kills, full disks and concurrency; `stats`, `explain` and `trim`."""
import fcntl
import os
import random
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from cache_helpers import Cache
from compile_helpers import LAYER, list_files
from process_helpers import wait_until

WAIT = "until [ -e %s/go ]; do sleep 0.01; done; "
WRAP = "--enable-internal-neff-wrapper"
REFUSAL = "echo '[ERROR] [NCC_EVRF001] Operator sort is not supported' >&2; exit 70"


@pytest.fixture
def cache(nxcc, in_scratch):
    return Cache(nxcc)


def make_padding(kibibytes):
    return {"AFTER": f'head -c {kibibytes}K /dev/urandom >> "$out"'}


def test_hit_reproduces_files_and_messages(cache):
    first = cache.compile(WRAP, env={"AFTER": "echo layouts > wrapped_neff.hlo"})
    Path("there").mkdir()
    second = cache.compile(WRAP, model="../m.hlo", cwd="there")
    assert second.stdout.endswith(first.stdout) and second.stdout.count("\n") == 1
    assert second.stderr == "" and cache.compiles == 1
    assert list_files(Path("there")) == {"file.neff", "wrapped_neff.hlo", "log-neuron-cc.txt"}
    for name in ("file.neff", "wrapped_neff.hlo"):
        assert Path("there", name).read_text() == Path(name).read_text()
        assert Path("there", name).stat().st_mode == Path(name).stat().st_mode
    Path("there/file.neff").write_text("spoilt by its user")
    before = Path("file.neff").read_text()
    assert cache.hits(WRAP) and Path("file.neff").read_text() == before


def test_another_models_wrapped_neff_is_neither_stored_nor_left(cache):
    Path("wrapped_neff.hlo").write_text("another's")
    cache.compile(WRAP)
    assert cache.hits(WRAP) and not Path("wrapped_neff.hlo").exists()


def test_compiles_in_one_directory_store_their_own_wrapped_neffs(cache):
    after = 'cp "$out" wrapped_neff.hlo; sleep 0.05'
    runs = [cache.start(WRAP, f"--new={n}", f"--output={n}.neff", AFTER=after) for n in range(4)]
    assert all(run.communicate() and run.returncode == 0 for run in runs)
    for n in range(4):
        assert cache.hits(WRAP, f"--new={n}")
        assert Path("wrapped_neff.hlo").read_text() == Path(f"{n}.neff").read_text()


@pytest.mark.parametrize("other", ["--backend=host", "-O1"])
def test_output_of_another_run_is_not_stored(cache, other):
    cache.compile("-O1")
    with cache.start(AFTER="touch written; " + WAIT % cache.home) as run:
        wait_until(Path("written").exists)
        cache.compile(other)
        Path("go").touch()
        assert "another run wrote" in run.communicate()[1]
    assert run.returncode == 0 and len(cache.entries) == 1


@pytest.mark.parametrize("after, earlier, status", [
    (REFUSAL, True, 70), ("kill -KILL $$", True, 70), (': > "$out"', True, 70),
    ('rm "$out"', True, 70), (': > "$out"', False, 70), ('rm "$out"', False, 70)])
def test_only_a_success_is_stored(cache, after, earlier, status):
    if earlier:
        Path("file.neff").write_text("earlier")
    cache.compile(env={"AFTER": after}, status=status)
    assert not cache.entries and not cache.hits()


def test_output_that_cannot_be_written_fails_a_hit(cache):
    cache.compile()
    assert "cannot write no/a" in cache.compile("-o", "no/a", status=70).stderr


def test_corrupt_entry_is_a_miss_and_is_replaced(cache):
    cache.compile(WRAP, env={"AFTER": "echo layouts > wrapped_neff.hlo"})
    [entry] = cache.entries
    valid = entry.read_bytes()
    line = ["explain", "m.hlo", "--", "--target=trn1", WRAP]
    locations = [*range(0, 48, 4), *random.Random(0).sample(range(len(valid)), 10),
                 *range(-24, 0, 3)]
    for offset in locations:
        corrupted = bytearray(valid)
        corrupted[offset] ^= 2
        entry.write_bytes(corrupted)
        assert cache.json(*line)["reason"] == "damaged", offset
    for corrupted in (b"", valid[:-1], valid + b"\0", valid.replace(b"neff 1", b"neff 2", 1)[:-9],
                      valid.replace(b"layouts", b"Layouts")):
        entry.write_bytes(corrupted)
        assert [cache.hits(WRAP), cache.hits(WRAP)] == [False, True]
    assert cache.json("stats")["misses_by_reason"]["damaged"] == 5


def test_entry_with_a_mismatched_key_is_a_miss(cache):
    cache.compile("-O1")
    cache.compile("-O2")
    shutil.copy(*cache.entries)
    assert not (cache.hits("-O1") and cache.hits("-O2"))


@pytest.mark.parametrize("corruption", [lambda path: path.write_bytes(b"\xff" * 200), Path.mkdir,
                                        os.mkfifo,
                                        lambda path: path.symlink_to("../../../../m.hlo")])
def test_nothing_in_the_cache_can_fail_a_compile(cache, corruption):
    cache.compile()
    for name in list_files(cache.root):
        (cache.root / name).unlink()
        corruption(cache.root / name)
    assert [cache.hits(), cache.hits()] == [False, True]
    assert Path("m.hlo").read_text() == LAYER and cache.json("stats")["entries"] == 1


@pytest.mark.parametrize("root", ["m.hlo", "m.hlo/cache"])
def test_cache_creation_failure_only_warns(cache, root):
    assert "not cached" in cache.compile(f"--cache={root}").stderr
    stats = cache.json("stats", f"--cache={root}")
    assert Path("file.neff").exists() and not stats["usable"] and root in stats["problem"]


def test_invalid_cache_size_only_warns(cache):
    assert "NXCC_CACHE_SIZE" in cache.compile(env={"NXCC_CACHE_SIZE": "lots"}).stderr
    assert cache.hits()
    cache.nxcc("cache", "trim", env={"NXCC_CACHE_SIZE": "lots"}, status=2)


def run_in_mount_namespace(cache, setup, *flags, **options):
    """Compiles after the shell code `setup`, which has the cache's path as $0."""
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    cache.root.mkdir(exist_ok=True)
    if subprocess.run([*unshare, setup, cache.root], capture_output=True).returncode:
        pytest.skip("mount namespaces are not available")
    then = ' && "$@"; status=$?; find "$0" -path "*/entries/*" -type f; exit $status'
    return cache.nxcc(*unshare[1:], setup + then, cache.root, cache.nxcc.path, "compile", "m.hlo",
                      "--target=trn1", *flags, program=unshare[0], **options)


def test_read_only_cache_still_hits(cache):
    cache.compile()
    read_only = 'mount --bind -o ro "$0" "$0"'
    assert run_in_mount_namespace(cache, read_only).stderr == "" and cache.compiles == 1
    assert "Read-only" in run_in_mount_namespace(cache, read_only, "-O1").stderr
    assert cache.compiles == 2


def test_full_disk_leaves_no_entry(cache):
    result = run_in_mount_namespace(cache, 'mount -t tmpfs -o size=64k none "$0"',
                                    env=make_padding(256))
    assert "No space left" in result.stderr and result.stdout == "Compiler status PASS\n"
    assert Path("file.neff").stat().st_size > 256 << 10


def test_limit_on_file_size_leaves_no_entry(cache):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (16 << 20, 16 << 20))

    result = cache.compile(env={"AFTER": 'truncate -s 16M "$out"'}, preexec_fn=limit)
    assert "not cached" in result.stderr and not cache.entries


def find_descendants(pid):
    children = [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
                for child in (task / "children").read_text().split()]
    return children + [each for child in children for each in find_descendants(child)]


def test_kill_while_storing_leaves_no_entry(cache):
    """The run blocks at its last step before the commit: updating the entry count."""
    cache.compile("-O1")
    with cache.start(AFTER="touch written; " + WAIT % cache.home) as run:
        wait_until(Path("written").exists)
        worker = find_descendants(run.pid)[1]
        with open(cache.root / "v1/counters") as counters:
            fcntl.flock(counters, fcntl.LOCK_EX)
            Path("go").touch()
            wait_until(lambda: any("/entries/" in os.path.realpath(link)
                                   for link in Path(f"/proc/{worker}/fd").iterdir()))
            os.kill(worker, signal.SIGKILL)
    assert len(cache.entries) == 1 and [cache.hits(), cache.hits()] == [False, True]


def get_waiters(cache):
    """Returns the number of processes blocked on a lock of `cache`."""
    inodes = {f":{path.stat().st_ino} " for path in cache.root.glob("v1/locks/*-*")}
    return sum("->" in line and any(inode in line for inode in inodes)
               for line in Path("/proc/locks").read_text().splitlines())


def start_callers(cache, count, before):
    """Starts runs with one key, and returns once one compiles and the others wait."""
    runs = [cache.start(f"--output={n}.neff", BEFORE=WAIT % cache.home + before)
            for n in range(count)]
    wait_until(lambda: cache.compiles and get_waiters(cache) == count - 1, seconds=180)
    return runs


def test_64_callers_cause_one_compile(cache):
    runs = start_callers(cache, 64, "")
    Path("go").touch()
    assert all("Compiler status PASS" in run.communicate()[0] for run in runs)
    assert len({Path(f"{n}.neff").read_text() for n in range(64)}) == 1
    stats = cache.json("stats")
    assert (cache.compiles, stats["hits"], stats["misses"]) == (1, 63, 1)
    assert not list(cache.root.glob("v1/locks/*"))


@pytest.mark.parametrize("target_file", ["supervisor", "worker", "vendor"])
def test_waiter_acquires_the_lock_of_a_killed_holder(cache, target_file):
    runs = start_callers(cache, 4, "")
    vendor = int(cache.lines("compiles")[0])
    [holder] = [run for run in runs if Path(f"/proc/{vendor}/cmdline").read_text().endswith(
        f"{run.args[-1]}\0")]
    watchdog = int(Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text())
    worker = int(Path(f"/proc/{watchdog}/task/{watchdog}/children").read_text().split()[0])
    os.kill({"supervisor": holder.pid, "worker": worker, "vendor": vendor}[target_file],
            signal.SIGKILL)
    wait_until(lambda: cache.compiles == 2)
    Path("go").touch()
    assert [run.communicate() and run.returncode == 0 for run in runs].count(True) == 3
    assert cache.compiles == 2


def test_waiters_share_a_permanent_failure_and_later_runs_do_not(cache):
    runs = start_callers(cache, 4, REFUSAL)
    Path("go").touch()
    for run in runs:
        errors = run.communicate()[1]
        assert run.returncode == 70 and "[ERROR] [NCC_EVRF001] Operator sort" in errors
    assert cache.compiles == 1 and cache.json("stats")["shared_failures"] == 3
    assert not cache.hits()


def test_waiters_retry_after_a_transient_failure(cache):
    runs = start_callers(cache, 3,
                         "mkdir first && { echo 'No space left on device' >&2; exit 70; }")
    Path("go").touch()
    assert sorted(run.communicate() and run.returncode for run in runs) == [0, 0, 70]
    assert cache.compiles == 2


def test_timeout_applies_to_a_waiter(cache):
    [holder] = start_callers(cache, 1, "")
    assert "cache-wait" in cache.compile("--timeout=1", status=70).stderr
    Path("go").touch()
    holder.communicate()


def get_modes(cache):
    return {(path.is_dir(), path.stat().st_mode & 0o7777) for path in cache.root.rglob("*")}


@pytest.mark.parametrize("mode, umask, inner", [(None, 0, 0o700), (0o755, 0, 0o700),
                                                (0o1777, 0, 0o700),
                                                (0o2770, 0o77, 0o2770), (0o2775, 0o22, 0o2775)])
def test_root_mode_determines_entry_permissions(cache, mode, umask, inner):
    if mode:
        cache.root.mkdir()
        cache.root.chmod(mode)
    cache.compile(umask=umask)
    assert cache.root.stat().st_mode & 0o7777 == (mode or 0o700)
    assert get_modes(cache) == {(True, inner), (False, inner & 0o666)}


def test_least_recently_used_entries_are_evicted(cache):
    cache.nxcc.env["NXCC_CACHE_SIZE"] = "350K"
    for number in range(3):
        known = set(cache.entries)
        cache.compile(f"--new={number}", env=make_padding(100))
        [entry] = set(cache.entries) - known
        os.utime(entry, (1000 + number,) * 2)
    assert cache.hits("--new=0")
    cache.compile("--new=3", env=make_padding(100))
    assert "limited to" in cache.compile("--new=4", env=make_padding(400)).stderr
    assert [cache.json("explain", "m.hlo", "--", "--target=trn1", f"--new={number}")["hit"]
            for number in range(5)] == [True, False, True, True, False]
    assert cache.json("stats")["evicted"] == 1


def test_trim_removes_only_entries(cache):
    for number in range(3):
        cache.compile(f"--new={number}", env=make_padding(100))
    own_value = [cache.root / "notes", cache.entries[0].with_name("notes")]
    for path in own_value:
        path.touch()
    assert cache.json("trim")["removed_entries"] == 0
    assert cache.json("trim", env={"NXCC_CACHE_SIZE": "250K"})["entries"] == 2
    assert "removed 2 entries" in cache.nxcc("cache", "trim", "--size=0").stdout
    assert cache.json("stats")["bytes"] == 0 and all(path.exists() for path in own_value)


def test_stats_produce_the_reason_for_each_miss(cache):
    assert cache.json("stats")["usable"] and not cache.root.exists()
    Path("c").write_text("1")
    cache.compile("--io-config=c", env={"BEFORE": "sleep 0.1"})
    cache.compile("--io-config=c")
    cache.compile("--io-config=c", "-O1")
    cache.compile("--io-config=c", env={"NEURON_A": 1})
    cache.compile("--temp-dir=w")
    cache.compile(model="-")
    Path("c").write_text("2")
    cache.compile("--io-config=c")
    cache.install("2.22")
    cache.compile("--io-config=c")
    stats = cache.json("stats")
    assert stats["misses_by_reason"] == dict(model=1, files=1, flags=1, variables=1, compiler=1,
                                             damaged=0, other_outputs=1, unknown_input=1)
    assert (stats["hits"], stats["misses"], stats["entries"]) == (1, 7, 5)
    assert stats["bytes"] == sum(path.stat().st_size for path in cache.entries)
    assert stats["seconds_saved"] >= 0.1 and stats["limit_bytes"] == 20 << 30
    assert "time saved" in cache.nxcc("cache", "stats").stdout


def test_explain_reports_what_differs_and_changes_nothing(cache):
    def explain(*flags, **options):
        return cache.nxcc("cache", "explain", "m.hlo", "--", "--target=trn1", *flags,
                          **options).stdout

    assert explain().startswith("miss") and not cache.root.exists()
    cache.compile("-O1", "--jobs=1")
    cache.compile("--a", "--b", "--c")
    before = {name: (cache.root / name).stat().st_mtime_ns for name in list_files(cache.root)}
    assert explain("-O1", "--jobs=1", f"--cache={cache.root}",
                   env={"NXCC_CACHE": None}).startswith("hit")
    assert explain("-O2", "--jobs=1").endswith("--optlevel: 2 now, 1 in the entry\n")
    assert "the order of the flags" in explain("--jobs=1", "-O1")
    assert "NEURON_A" in explain("-O1", "--jobs=1", env={"NEURON_A": 1})
    assert "SaveTemps" in explain("--pipeline", "compile", "SaveTemps")
    cache.install("2.22")
    assert "2.22 now" in explain("-O1", "--jobs=1")
    Path("m.hlo").write_text(LAYER + " ")
    assert "the graph: other contents" in explain("-O1", "--jobs=1")
    assert before == {name: (cache.root / name).stat().st_mtime_ns
                      for name in list_files(cache.root)}


@pytest.mark.parametrize("argv, arguments", [
    ([], "expected stats"), (["stat"], "did you mean 'stats'"), (["stats", "dir"], "--cache DIR"),
    (["stats", "--repair"], "no --repair"), (["trim", "--size=x"], "such as 5G"),
    (["explain"], "one MODEL"), (["scan", ".", "--locks-older-than=x"], "such as 90m"),
    (["stats", "--cache="], "NXCC_CACHE|--cache"),
])
def test_usage_error_reports_the_expected_arguments(cache, argv, arguments):
    errors = cache.nxcc("cache", *argv, status=2).stderr
    assert any(each in errors for each in arguments.split("|"))


@pytest.mark.parametrize("url", ["s3://", "s3://a b/x", "s3:/bucket/x", "gs://bucket", "file:///x"])
def test_unsupported_url_is_rejected_as_the_cache(cache, url):
    for argv in (["compile", "m.hlo", "--target=trn1"], ["cache", "stats"], ["cache", "trim"],
                 ["cache", "explain", "m.hlo", "--", "--target=trn1"],
                 ["batch", "m.hlo", "--output-dir=out", "--", "--target=trn1"]):
        for flags, env in (([f"--cache={url}"], {}), ([], {"NXCC_CACHE": url})):
            assert f"{url} is a URL" in cache.nxcc(*argv, *flags, env=env, status=2).stderr
    assert not list(cache.home.rglob("*:")) and cache.compiles == 0
    assert f"{url} is a URL" in cache.nxcc("doctor", env={"NXCC_CACHE": url}, status=70).stdout


def test_ranks_of_one_job_share_one_compile(cache):
    runs = [cache.start(f"--output={rank}.neff", NEURON_PJRT_PROCESS_INDEX=rank,
                        NEURON_VISIBLE_DEVICES=rank, NEURON_COMPILE_SERVICE_WORKERS=rank,
                        NEURON_RT_VISIBLE_CORES=rank) for rank in "0123"]
    assert all(run.communicate() and run.returncode == 0 for run in runs)
    assert cache.compiles == 1
