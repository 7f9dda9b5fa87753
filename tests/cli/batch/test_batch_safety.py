"""`nxcc batch` replaces only its own files, and skips only what is up to date."""
import json
import shutil
from pathlib import Path

import pytest
from batch_helpers import (FLAGS, get_column, install_mock_compiler, list_added_files, read_calls,
                           run_batch, write_entry, write_model)
from compile_helpers import LAYER

RELEASE_FIXTURE = Path(__file__).parents[2] / "fixtures" / "batch-1"
NO_COMPILER = {"NXCC_VENDOR_CC": None}


@pytest.fixture(autouse=True)
def use_mock_compiler(nxcc):
    install_mock_compiler(nxcc)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def get_status(nxcc, path, *flags, **options):
    return run_batch(nxcc, path, flags=[*FLAGS, *flags], **options)[0]["status"]


@pytest.mark.parametrize("has_malformed_record", [False, True])
def test_directory_of_a_deleted_model_is_not_reused(nxcc, has_malformed_record):
    run_batch(nxcc, write_model(nxcc, "prefill", path="prefill/model.hlo"))
    shutil.rmtree(nxcc.directory / "prefill")
    if has_malformed_record:
        (nxcc.directory / "out/model/batch.json").write_text("{")
    expected = read_files(nxcc.directory / "out/model")
    path = write_model(nxcc, "decode", path="decode/model.hlo")
    [result] = run_batch(nxcc, path)
    assert (nxcc.directory / result["output"]).read_text() == "neff of decode\n"
    assert read_files(nxcc.directory / "out/model") == expected
    shutil.rmtree(nxcc.directory / "out/model")
    assert run_batch(nxcc, path)[0]["output"] == result["output"]


@pytest.mark.parametrize("text", [
    '{"model": "llama-3-8b", "batch_size": 4}', '{"version": 1, "model": "MODEL"}',
    "[]", "a\n", ""])
def test_directory_with_the_users_batch_json_is_not_used(nxcc, text):
    path = write_model(nxcc, "llama")
    directories = [nxcc.directory / "out/llama"]
    # The second iteration occupies the name with the hash as well.
    for _ in range(2):
        directories[-1].mkdir(parents=True)
        for name in ("batch.json", "console.txt", "report.json", f"{directories[-1].name}.neff"):
            (directories[-1] / name).write_text(text.replace("MODEL", str(nxcc.directory / path)))
        expected = [read_files(directory) for directory in directories]
        [result] = run_batch(nxcc, path)
        assert (result["status"], get_status(nxcc, path)) == ("compiled", "skipped")
        assert [read_files(directory) for directory in directories] == expected
        directories.append(nxcc.directory / result["directory"])
        shutil.rmtree(directories[-1])


def test_model_that_moves_with_the_output_directory_remains_up_to_date(nxcc):
    write_model(nxcc, "a", path="first/a.hlo")
    run_batch(nxcc, "first/a.hlo", "--output-dir=first/out")
    (nxcc.directory / "first").rename(nxcc.directory / "second")
    [result] = run_batch(nxcc, "second/a.hlo", "--output-dir=second/out")
    assert (result["status"], result["output"]) == ("skipped", "second/out/a/a.neff")


@pytest.mark.parametrize("flags", [[], ["--backend=host"]])
def test_host_neff_does_not_replace_a_hardware_neff(nxcc, flags):
    path = write_model(nxcc, "a")
    run_batch(nxcc, path)
    expected = read_files(nxcc.directory / "out/a")
    [result] = run_batch(nxcc, path, flags=[*FLAGS, *flags], env=NO_COMPILER, status=70)
    assert result["cause"] == "setup" and "another --output-dir" in result["message"]
    assert read_files(nxcc.directory / "out/a") == expected
    assert get_status(nxcc, path) == "skipped"


def test_host_neff_is_rebuilt_if_corrupt_or_if_a_host_flag_changes(nxcc):
    (nxcc.directory / "a.hlo").write_text(LAYER)
    assert get_status(nxcc, "a.hlo", env=NO_COMPILER) == "compiled"
    (nxcc.directory / "out/a/a.neff").write_text("truncated")
    for flags in ([], ["--ignore-unknown-attributes"], ["--compiler-version=2.21"]):
        statuses = [get_status(nxcc, "a.hlo", *flags, env=NO_COMPILER) for _ in range(2)]
        assert statuses == ["compiled", "skipped"]


@pytest.mark.parametrize("flags", [
    "--tensorizer-options=--config={}", "--new-config={}", "--new-config {}"])
def test_file_in_an_option_string_or_an_unknown_flag_is_in_the_key(nxcc, flags):
    path, settings = write_model(nxcc, "a"), nxcc.directory / "settings"
    for text, expected in [("1", "compiled"), ("1", "skipped"), ("2", "compiled")]:
        settings.write_text(text)
        assert get_status(nxcc, path, *flags.format(settings).split()) == expected


def test_nothing_is_up_to_date_behind_a_wrapper_script_with_no_stated_identity(nxcc):
    path, env = write_model(nxcc, "a"), {"NXCC_COMPILER_CHECK": None}
    assert get_status(nxcc, path) == "compiled"
    assert [get_status(nxcc, path, env=env) for _ in range(2)] == ["compiled"] * 2
    assert "NXCC_COMPILER_CHECK" in nxcc("batch", path, "-o", "out", *FLAGS, env=env).stderr
    assert [get_status(nxcc, path, env={"NXCC_COMPILER_CHECK": f"string:{identity}"})
            for identity in "112"] == ["compiled", "skipped", "compiled"]


def test_relative_path_is_resolved_in_the_graphs_directory(nxcc):
    path, flag = write_model(nxcc, "a"), "--tensorizer-options=--config=../settings"
    (nxcc.directory / "out").mkdir()
    for text, expected in [("1", "compiled"), ("1", "skipped"), ("2", "compiled")]:
        (nxcc.directory / "out/settings").write_text(text)
        assert get_status(nxcc, path, flag) == expected


def test_relative_path_that_the_compile_would_not_find_is_rejected(nxcc):
    (nxcc.directory / "settings").touch()
    result = nxcc("batch", write_model(nxcc, "a"), "-o", "out", *FLAGS,
                  "--tensorizer-options=--config=settings", status=2)
    assert str(nxcc.directory / "settings") in result.stderr and not read_calls(nxcc)


@pytest.mark.parametrize("flag, name", [
    ("--temp-dir=work", "work/sg00/graph"), ("--tensorizer-options=--dump-after=all", "dump"),
    ("--enable-internal-neff-wrapper", "wrapped_neff.hlo")])
def test_missing_side_output_is_rebuilt(nxcc, flag, name):
    path = write_model(nxcc, "a", f"mkdir -p work/sg00; echo data >{name}")
    assert [get_status(nxcc, path, flag) for _ in range(2)] == ["compiled", "skipped"]
    (nxcc.directory / "out/a" / name).unlink()
    assert get_status(nxcc, path, flag) == "compiled"
    assert (nxcc.directory / "out/a" / name).exists()


def test_side_output_outside_the_graphs_directory_is_always_rebuilt(nxcc):
    path, flag = write_model(nxcc, "a"), f"--tensorizer-options=--dump-prefix={nxcc.directory}/dump"
    assert [get_status(nxcc, path, flag) for _ in range(2)] == ["compiled"] * 2


def test_directory_with_batch_record_1_opens(nxcc):
    directory = nxcc.directory / "out/a"
    directory.mkdir(parents=True)
    for source in (RELEASE_FIXTURE / "a").iterdir():
        (directory / source.name).write_text(
            source.read_text().replace("/project", str(nxcc.directory)))
    expected = read_files(directory)
    path = write_model(nxcc, "a", "! once || fails '[NCC_EVRF001] refused'", size=3500)
    assert get_status(nxcc, path, env=NO_COMPILER, status=70) == "failed"
    assert read_files(directory) == expected
    assert get_status(nxcc, path, status=70) == "failed"
    assert (directory / "a.neff").read_bytes() == expected["a.neff"]
    assert json.loads((directory / "batch.json").read_text())["peak_bytes"] == json.loads(
        expected["batch.json"])["peak_bytes"]
    results = run_batch(nxcc, path) + run_batch(nxcc, path)
    assert get_column(results, "status") == ["compiled", "skipped"]
    assert get_column(results, "output") == ["out/a/a.neff"] * 2


def test_no_entry_is_started_after_the_compiler_is_reinstalled(nxcc):
    write_entry(nxcc, "first", 'cp -p "$0" "$0.new"; mv "$0.new" "$0"')
    second = write_entry(nxcc, "second")
    results = run_batch(nxcc, "--neuron-cache", "root", "-j1", flags=[], status=70)
    assert "the compiler changed" in results[1]["message"] and not list_added_files(second)


TRACEBACK = 'Traceback (most recent call last):\n  File "Job.py", line 3, in run\n'
ENVIRONMENT_ERRORS = [
    TRACEBACK + "OSError: [Errno 24] Too many open files",
    TRACEBACK + "RuntimeError: can't start new thread",
    TRACEBACK + "PermissionError: [Errno 13] Permission denied: 'work'",
    TRACEBACK + "ModuleNotFoundError: No module named 'islpy'",
    TRACEBACK + "KeyboardInterrupt",
    "[NCC_EVRF059] Kernel file /tmp/k.klir does not exist",
    "[NCC_INLA001] Unhandled exception: Resource temporarily unavailable",
]
UNATTRIBUTED_ERRORS = [
    TRACEBACK + "KeyError: 'sg00'", "license server timeout", "[NCC_EARG002] Illegal argument",
    "[NCC_INLA001] Unhandled exception: locale not valid",
    "[F139] neuronx-cc terminated abnormally",
    "walrus: Too many open files\n[NCC_IBIR229] State buffer allocation failed",
]
GRAPH_ERRORS = [
    "[NCC_EVRF001] Operator sort is not supported", "[NCC_EBVF030] 6000000 exceeds 5000000",
    "[TEN404] Internal tensorizer error: Tiling:no tile",
    "[NCC_IBIR229] State buffer allocation failed",
]


@pytest.mark.parametrize("message", ENVIRONMENT_ERRORS + UNATTRIBUTED_ERRORS + GRAPH_ERRORS)
def test_model_log_is_written_only_for_a_failure_that_the_graph_caused(nxcc, message):
    (nxcc.directory / "message").write_text(message + "\n")
    path = write_entry(nxcc, "a", 'cat "$top/message" >&2; exit 70')
    [result] = run_batch(nxcc, "--neuron-cache", "root", "--retries=0", flags=[], status=70,
                         env={"NXCC_COMPILER_CHECK": None})
    assert list_added_files(path) == ({"model.log"} if message in GRAPH_ERRORS else set())
    assert result["cause"] == ("transient" if message in ENVIRONMENT_ERRORS else "permanent")
