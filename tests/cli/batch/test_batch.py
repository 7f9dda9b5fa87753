"""`nxcc batch` on one machine."""
import json
import os
import shlex
import signal
import subprocess

import pytest
from batch_helpers import (FLAGS, REJECTION, find_processes_in, format_model, get_column,
                           install_mock_compiler, read_calls, run_batch, write_model)
from compile_helpers import LAYER, list_files
from process_helpers import wait_until


@pytest.fixture(autouse=True)
def vendor(nxcc):
    install_mock_compiler(nxcc)


def start_batch(nxcc, *arguments, **options):
    return subprocess.Popen([nxcc.path, "batch", "--output-dir=out", *arguments, *FLAGS],
                            cwd=nxcc.directory, env=nxcc.env, **options)


def test_each_graph_has_its_own_directory_and_the_results_preserve_the_order(nxcc):
    results = run_batch(nxcc, write_model(nxcc, "small"), write_model(nxcc, "large", size=900),
                        "--jobs=1")
    assert read_calls(nxcc) == ["large", "small"]
    keys = ["model", "output", "status", "signature", "tries"]
    assert [tuple(result[key] for key in keys) for result in results] == [
        (f"{name}.hlo", f"out/{name}/{name}.neff", "compiled", None, 1)
        for name in ("small", "large")]
    assert (nxcc.directory / "out/small/small.neff").read_text() == "neff of small\n"
    assert list_files(nxcc.directory / "out/small") == {
        "small.neff", "log-neuron-cc.txt", "console.txt", "report.json", "batch.json", "arguments"}
    assert "Compiler status PASS" in (nxcc.directory / "out/small/console.txt").read_text()
    assert not (nxcc.directory / "log-neuron-cc.txt").exists()


def test_host_backend_output_matches_compile(nxcc):
    (nxcc.directory / "layer.hlo").write_text(LAYER)
    (nxcc.directory / "bad.hlo").write_text("HloModule bad\nENTRY {")
    flags = [*FLAGS, "--backend=host", "-O1"]
    valid, invalid = run_batch(nxcc, "layer.hlo", "bad.hlo", flags=flags, status=70)
    nxcc("compile", "layer.hlo", *flags[1:])
    assert (nxcc.directory / valid["output"]).read_bytes() == (
        nxcc.directory / "file.neff").read_bytes()
    assert (invalid["status"], invalid["tries"]) == ("failed",
                                                     1) and "bad.hlo:2" in invalid["message"]
    repeated = nxcc("batch", "layer.hlo", "-o", "out", *flags)
    assert "1 skipped: up to date" in repeated.stdout
    assert "not on Neuron hardware" in repeated.stderr
    (nxcc.directory / "layer.hlo").write_text(LAYER.replace("source_line=7", "source_line=9"))
    assert run_batch(nxcc, "layer.hlo", flags=flags)[0]["status"] == "compiled"


def test_concurrency_is_limited_by_jobs(nxcc):
    action = ('mkdir "$top/in-$name"; [ $(ls -d "$top"/in-* | wc -l) -le 3 ] || fails crowded; '
              'until [ $(wc -l <"$top/calls") -ge 3 ]; do sleep 0.02; done; rmdir "$top/in-$name"')
    results = run_batch(nxcc, *[write_model(nxcc, f"g{i}", action) for i in range(8)], "-j3")
    assert get_column(results, "tries") == [1] * 8


def rewrite_file(path, text):
    path.write_text(text)


@pytest.mark.parametrize("change, rebuilt", [
    (lambda top: None, []),
    (lambda top: os.utime(top / "a.hlo"), []),
    (lambda top: ["--verbose=info", "--timeout=1h", "--logfile=other.txt"], []),
    (lambda top: rewrite_file(top / "a.hlo", format_model("a").replace("negate", "cosine")), ["a"]),
    (lambda top: (top / "out/b/b.neff").unlink(), ["b"]),
    (lambda top: rewrite_file(top / "out/b/b.neff", "cut"), ["b"]),
    (lambda top: rewrite_file(top / "out/b/batch.json", "{"), ["b"]),
    (lambda top: ["-O1"], ["a", "b"]),
    (lambda top: rewrite_file(top / "version", "2.99.2.0+00"), ["a", "b"]),
    (lambda top: rewrite_file(top / "io.json", "{ }"), ["a", "b"]),
    (lambda top: {"NEURON_SCRATCHPAD_PAGE_SIZE": "1024"}, ["a", "b"]),
])
def test_rerun_rebuilds_only_missing_or_stale_outputs(nxcc, change, rebuilt):
    models, flags = [write_model(nxcc, "a"), write_model(nxcc, "b")], [*FLAGS, "--io-config",
                                                                       "io.json"]
    rewrite_file(nxcc.directory / "io.json", "{}")
    run_batch(nxcc, *models, flags=flags)
    extra = change(nxcc.directory)
    results = run_batch(nxcc, *models, flags=flags + (extra if isinstance(extra, list) else []),
                        env=extra if isinstance(extra, dict) else None)
    assert sorted(read_calls(nxcc)[2:]) == rebuilt
    assert get_column(results, "status") == ["compiled" if n in rebuilt else "skipped"
                                             for n in "ab"]
    assert get_column(results, "output") == ["out/a/a.neff", "out/b/b.neff"]


def test_model_that_changes_during_its_compile_is_not_up_to_date(nxcc):
    path = write_model(nxcc, "a",
                       '! once || { cp "$model" old; echo >>"$model"; cp old "$model"; }')
    assert [run_batch(nxcc, path)[0]["status"] for _ in range(3)] == ["compiled", "compiled",
                                                                      "skipped"]


def test_models_with_one_name_never_share_a_directory(nxcc):
    paths = [write_model(nxcc, name, path=f"{name}/model.pb") for name in "abc"]
    (nxcc.directory / "out" / "notes").mkdir(parents=True)
    rewrite_file(nxcc.directory / "out/notes/console.txt", "mine")
    first = run_batch(nxcc, *paths[:2], "./a/../a/model.pb", write_model(nxcc, "notes"))
    second = run_batch(nxcc, *reversed(paths))
    assert first[0]["output"] == first[2]["output"] and sorted(read_calls(nxcc)) == [*"abc",
                                                                                     "notes"]
    assert [(nxcc.directory / r["output"]).read_text() for r in second] == [
        f"neff of {name}\n" for name in "cba"]
    assert (nxcc.directory / "out/notes/console.txt").read_text() == "mine"


def test_batch_continues_after_a_failure_and_groups_failures(nxcc):
    other = "fails '[NCC_IBIR229] State buffer allocation failed'"
    models = [write_model(nxcc, "big", REJECTION, size=500), "absent.hlo",
              write_model(nxcc, "good"),
              write_model(nxcc, "it", REJECTION, path="it's small.hlo"),
              write_model(nxcc, "other", other)]
    results = run_batch(nxcc, *models, status=70)
    assert get_column(results, "status") == ["failed", "failed", "compiled", "failed", "failed"]
    assert get_column(results, "tries") == [1, 0, 1, 1, 1]
    big, absent, _, small, _ = get_column(results, "signature")
    assert big == small and "NCC_EVRF001" in big and absent
    assert len(set(get_column(results, "signature"))) == 4
    assert "No such file" in results[1]["message"] and results[0]["output"] is None

    printed = nxcc("batch", *models, "--output-dir=out", *FLAGS, status=70).stdout
    commands = [shlex.split(line)[1:] for line in printed.splitlines() if " shrink " in line]
    assert commands[0] == ["nxcc", "shrink", models[3], "-o", "out/it's small/small.pb", *FLAGS]
    assert len(commands) == 2 and f"2 failed: {big}" in printed
    assert "0 compiled, 1 skipped, 4 failed" in printed


@pytest.mark.parametrize("failure", ["kill -9 $$", "exit 70", "fails '[Errno 32] Broken pipe'"])
def test_transient_failure_is_retried(nxcc, failure):
    models = [write_model(nxcc, "flaky", f"! once || {failure}"),
              write_model(nxcc, "hopeless", failure)]
    results = run_batch(nxcc, *models, status=70)
    assert [(r["status"], r["tries"]) for r in results] == [("compiled", 2), ("failed", 3)]
    assert run_batch(nxcc, models[1], "--retries=0", status=70)[0]["tries"] == 1


def test_timeout_among_the_flags_bounds_one_compile(nxcc):
    [slow] = run_batch(nxcc, write_model(nxcc, "slow", "sleep 600"),
                       flags=[*FLAGS, "--timeout=0.3"],
                       status=70)
    assert (slow["cause"], slow["tries"]) == ("limit", 1)


def test_success_without_a_neff_is_a_failure(nxcc):
    assert run_batch(nxcc, write_model(nxcc, "a", "exit 0"), status=70)[0]["status"] == "failed"


def test_newest_job_is_preempted_and_only_oversized_graphs_fail(nxcc):
    first = write_model(nxcc, "first", "awaits began; holds 150 0.7", size=900)
    second = write_model(nxcc, "second",
                         'touch "$top/began"; holds 150 $(once && echo 600 || echo 0)')
    results = run_batch(nxcc, first, second, "-j2", "--memory-budget=260M")
    assert [(r["status"], r["tries"] > 1) for r in results] == [("compiled", False),
                                                                ("compiled", True)]
    huge = write_model(nxcc, "huge", "holds 400 600")
    results = run_batch(nxcc, huge, write_model(nxcc, "fits", "holds 150 0.1"), "-j2",
                        "--memory-budget=260M",
                        status=70)
    assert get_column(results, "cause") == ["budget", None] and "260" in results[0]["message"]


def test_peak_memory_is_recorded_per_graph(nxcc):
    action = 'mkdir "$top/busy" || fails overlap; holds 120 0.2; rmdir "$top/busy"'
    models = [write_model(nxcc, name, action) for name in "ab"]
    run_batch(nxcc, *models, "-j1")
    results = run_batch(nxcc, *models, "-j3", "--memory-budget=230M", flags=[*FLAGS, "-O1"])
    assert get_column(results, "tries") == [1, 1]


@pytest.mark.parametrize("arguments, status, message", [
    (["a.hlo", *FLAGS], 2, "--output-dir"),
    (["--output-dir=out", *FLAGS], 2, "at least one model"),
    (["a.hlo", "--output-dir=out", "--jobs=0", *FLAGS], 2, "--jobs"),
    (["a.hlo", "--output-dir=out", "--memory-budget=lots", *FLAGS], 2, "lots"),
    (["a.hlo", "--output-dir=out", *FLAGS, "-o", "x.neff"], 2, "-o cannot"),
    (["a.hlo", "--output-dir=out", *FLAGS, "b.hlo"], 2, "models go before"),
    (["a.hlo", "--output-dir=out", *FLAGS, "--timeout=soon"], 2, "soon"),
    (["a.hlo", "--output-dir=out", *FLAGS, "--memory-limit=lots"], 2, "lots"),
    (["a.hlo", "--output-dir=out", *FLAGS, "--backend=host", "--absent"], 70, "--absent"),
    (["a.hlo", "--output-dir=out", "--", "--backend=host"], 2, "--target"),
    (["a.hlo", "--output-dir=out", *FLAGS, "--vendor-cc=./absent"], 70, "absent"),
    (["a.hlo", "--output-dir=a.hlo", *FLAGS], 70, "a.hlo"),
])
def test_invalid_flags_fail_before_anything_starts(nxcc, arguments, status, message):
    write_model(nxcc, "a")
    assert message in nxcc("batch", *arguments, status=status).stderr
    assert not read_calls(nxcc) and not (nxcc.directory / "out").exists()


def test_flags_rejected_by_the_vendor_abort_the_batch(nxcc):
    action = "fails '[NCC_EARG002] unrecognized arguments: --taget'"
    models = [write_model(nxcc, name, action) for name in "abc"]
    results = run_batch(nxcc, *models, "-j1", flags=[*FLAGS, "--taget"], status=70)
    assert get_column(results, "tries") == [1, 0,
                                            0] and len(set(get_column(results, "signature"))) == 1
    assert get_column(run_batch(nxcc, *models, "-j1", status=70), "tries") == [1, 1, 1]


def test_relative_paths_resolve_against_the_working_directory(nxcc):
    rewrite_file(nxcc.directory / "io.json", "{}")
    flags = [*FLAGS, "--vendor-cc", "aws/neuronx-cc", "--io-config=io.json", "--future", "7"]
    run_batch(nxcc, write_model(nxcc, "a"), flags=flags, env={"NXCC_VENDOR_CC": None})
    arguments = (nxcc.directory / "out/a/arguments").read_text().splitlines()
    assert arguments[-4:] == ["--io-config", str(nxcc.directory / "io.json"), "--future", "7"]


def test_no_file_is_both_a_model_and_an_output(nxcc):
    run_batch(nxcc, write_model(nxcc, "a"))
    error = nxcc("batch", "a.hlo", "out/a/a.neff", "--output-dir=out", *FLAGS, status=70).stderr
    assert "is the same file as the input" in error


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_batch_cleans_up_and_resumes(nxcc, number):
    models = [write_model(nxcc, "quick", size=900),
              write_model(nxcc, "slow", 'echo part >"$output"; touch "$top/began"; awaits go')]
    with start_batch(nxcc, *models, "-j1") as process:
        wait_until((nxcc.directory / "began").exists)
        process.send_signal(number)
    assert process.returncode == -number
    wait_until(lambda: not find_processes_in(nxcc.directory))
    assert not [name for name in list_files(nxcc.directory / "out/slow") if "neff" in name]
    (nxcc.directory / "go").touch()
    assert get_column(run_batch(nxcc, *models), "status") == ["skipped", "compiled"]


def test_batches_in_one_directory_are_serialized(nxcc):
    path = write_model(nxcc, "a", "awaits go")
    with start_batch(nxcc, path) as first:
        wait_until(lambda: read_calls(nxcc))
        with start_batch(nxcc, path, "--json", stdout=subprocess.PIPE,
                         stderr=subprocess.PIPE) as second:
            assert b"Waiting for another batch" in second.stderr.readline()
            assert (nxcc.directory / "out/.nxcc-batch.lock").is_file()
            (nxcc.directory / "go").touch()
            assert json.load(second.stdout)["results"][0]["status"] == "skipped"
    assert first.returncode == 0 and read_calls(nxcc) == ["a"]


def test_reader_that_stalls_does_not_stall_the_compiles(nxcc):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    os.set_blocking(reader, True)
    with start_batch(nxcc, *[write_model(nxcc, name) for name in "abc"], "-j1",
                     stdout=writer) as process:
        os.close(writer)
        with open(reader) as lines:
            wait_until(lambda: len(read_calls(nxcc)) == 3)
            assert lines.read().count("compiled  ") == 3
    assert process.returncode == 0


def test_cache_serves_every_graph(nxcc):
    nxcc.env["NXCC_COMPILER_CHECK"] = "content"
    models = [write_model(nxcc, "a", path=path) for path in ("a.hlo", "copy.hlo")]
    results = run_batch(nxcc, *models, flags=[*FLAGS, "--cache", "cache"])
    results += run_batch(nxcc, *models, "--output-dir=again", env={"NXCC_CACHE": "cache"})
    assert read_calls(nxcc) == ["a"] and get_column(results, "status") == ["compiled"] * 4
    assert get_column(results, "peak_bytes").count(None) == 3
    assert sorted(get_column(results, "cached")) == [False, True, True, True]
    output = nxcc("batch", *models, "--output-dir=text", *FLAGS, "--cache=cache").stdout
    assert "cached    a.hlo -> " in output and "2 compiled (2 from the cache), 0 skipped" in output


def test_moved_source_lines_recompile_a_graph_with_keep_f32(nxcc):
    model = nxcc.directory / "layer.hlo"
    model.write_text(LAYER)
    compiler = nxcc.directory / "cc"
    compiler.write_text('#!/bin/sh\n# nxcc-compiler-check: content\n'
                        '[ "$1" != --version ] || exec echo "NeuronX Compiler version 2.29.0.0"\n'
                        'for argument; do case $argument in *.neff) echo neff >"${argument#*=}";; '
                        'esac; done\n')
    compiler.chmod(0o755)
    flags = [*FLAGS, f"--vendor-cc={compiler}", "--keep-f32=layer.py:*"]
    statuses = [run_batch(nxcc, model.name, flags=flags)[0]["status"] for _ in range(2)]
    model.write_text(LAYER.replace("source_line=7", "source_line=9"))
    statuses.append(run_batch(nxcc, model.name, flags=flags)[0]["status"])
    assert statuses == ["compiled", "skipped", "compiled"]
