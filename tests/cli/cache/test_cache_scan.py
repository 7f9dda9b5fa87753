"""`cache scan`, on both layouts of AWS's cache."""
import fcntl
import json
import os
from pathlib import Path

import pytest
from compile_helpers import list_files

PIPE = "Traceback (most recent call last):\nBrokenPipeError: [Errno 32] Broken pipe\n"
KILLED = "2024-08-29T21:10:14Z [F137] neuronx-cc was forcibly killed - insufficient memory\n"
BUG = ("2024-08-29T21:10:14Z [TEN404] (_add.%d) Internal tensorizer error: "
       "TensorInitialization:Expect NeuronReduceMacro! - Please open a support ticket\n")
MODEL, LOCK = "model.hlo_module.pb", "model.hlo_module.pb.lock"
NEW = {MODEL: "model", "compile_flags.json": '["--target=trn1"]'}
OLD = {MODEL: "model", "compile_flags.txt": "--model-type=generic"}

# Each entry's files, its state, and its state after --repair.
ENTRIES = {
    "done": ({**NEW, "model.neff": "n", "model.done": ""}, "done", "done"),
    "done with more": ({**NEW, "model.neff": "n", "model.done": "", "model.log": PIPE, LOCK: ""},
                       "done", "done"),
    "todo": (NEW, "todo", "todo"),
    "unmarked": ({**NEW, "model.neff": "n"}, "todo", "todo"),
    "early": ({"model.hlo.pb": "model", "compile_flags.txt": ""}, "todo", "todo"),
    "locked": ({**NEW, LOCK: ""}, "locked", "locked"),
    "retrying": ({**NEW, LOCK: "", "model.log": PIPE}, "locked", "locked"),
    "killed": ({**NEW, "model.log": KILLED}, "failed", "todo"),
    "bug": ({**NEW, "model.log": BUG % 1}, "failed", "failed"),
    "cleared": ({**NEW, "model.done": ""}, "broken", "todo"),
    "cut short": ({**NEW, "model.neff": "", "model.done": ""}, "broken", "todo"),
    "no model": ({"compile_flags.json": "[]"}, "broken", "broken"),
    "bad flags": ({MODEL: "model", "compile_flags.json": "[1"}, "broken", "broken"),
    "old done": ({**OLD, "model.neff": "n"}, "done", "done"),
    "old todo": (OLD, "todo", "todo"),
    "old pipe": ({**OLD, "model.neff": "ERROR", "model.log": PIPE}, "failed", "todo"),
    "old bug": ({**OLD, "model.neff": "ERROR", "model.log": BUG % 22}, "failed", "failed"),
    "old mark": ({**OLD, "model.neff": "ERROR"}, "broken", "todo"),
}


def get_entry_path(name):
    return Path("root", f"neuronxcc-2.{14 if 'old' in name else 21}.0+aa", f"MODULE_{name}")


@pytest.fixture(autouse=True)
def root(in_scratch):
    for name, (files, _, _) in ENTRIES.items():
        get_entry_path(name).mkdir(parents=True)
        for file, text in files.items():
            (get_entry_path(name) / file).write_text(text)
    get_entry_path("done").with_name("0_REGISTRY").mkdir()
    Path("root/lock").touch()


def run_scan(nxcc, *flags):
    response = json.loads(nxcc("cache", "scan", "root", "--json", *flags).stdout)
    return {entry["path"].split("MODULE_")[1]: entry for entry in response["entries"]}, response


def get_states(nxcc, *flags):
    return {name: entry["state"] for name, entry in run_scan(nxcc, *flags)[0].items()}


def test_scan_reports_each_state_and_is_read_only(nxcc):
    before = list_files(Path("root"))
    assert get_states(nxcc, "--locks-older-than=0") == {name: row[1] for name,
                                                        row in ENTRIES.items()}
    assert list_files(Path("root")) == before


def test_failures_are_grouped_by_signature(nxcc):
    entries, response = run_scan(nxcc)
    assert entries["bug"]["signature"] == entries["old bug"]["signature"]
    assert [entries[name]["transient"] for name in ("killed", "old pipe", "bug", "done")] == [
        True, True, False, None]
    assert [group["count"] for group in response["failures"]] == [2, 1, 1]
    text = nxcc("cache", "scan", "root").stdout
    assert "18 entries, 3 done" in text and "2 failed, permanent: TEN404" in text


def test_repair_resets_what_is_transient_or_invalid(nxcc):
    repaired = {name: row[2] for name, row in ENTRIES.items()}
    assert get_states(nxcc, "--repair") == get_states(nxcc) == repaired
    assert list_files(get_entry_path("old pipe")) == set(OLD)
    assert (get_entry_path("retrying") / "model.log").exists()


def test_lock_is_removed_only_if_stale_and_not_held(nxcc):
    for name in ("locked", "retrying"):
        os.utime(get_entry_path(name) / LOCK, (1000, 1000))
    with open(get_entry_path("locked") / LOCK) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        after = get_states(nxcc, "--repair", "--locks-older-than=6h")
    assert (after["locked"], after["retrying"]) == ("locked", "todo")
    assert (get_entry_path("done with more") / LOCK).exists()


def test_scan_handles_other_root_layouts(nxcc):
    assert "13 entries" in nxcc("cache", "scan", get_entry_path("done").parent).stdout
    assert "0 entries" in nxcc("cache", "scan", ".").stdout
    assert "absent" in nxcc("cache", "scan", "absent", status=70).stderr
    assert "S3" in nxcc("cache", "scan", "s3://bucket", status=70).stderr


@pytest.mark.parametrize("inputs", [
    {}, {MODEL: "model"}, {"compile_flags.json": "[]"}, {MODEL: "model", "compile_flags.json": "["},
    {"model.log": KILLED}, {MODEL: "", "compile_flags.json": "[]", "model.log": KILLED},
], ids=["neither", "no flags", "no model", "corrupt flags", "failed", "empty model"])
def test_repair_preserves_a_neff_that_cannot_be_rebuilt(nxcc, inputs):
    results = {"model.neff": "neff", "wrapped_neff.hlo": "wrapped"}
    directory = get_entry_path("incomplete")
    directory.mkdir()
    for name, text in {**inputs, **results}.items():
        (directory / name).write_text(text)
    assert get_states(nxcc, "--repair")["incomplete"] == "broken"
    assert {name: (directory / name).read_text() for name in results} == results
    assert not run_scan(nxcc, "--repair")[0]["incomplete"]["repaired"]
