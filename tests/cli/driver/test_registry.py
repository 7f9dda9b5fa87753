"""Plugin lookup by command name, and isolation of invalid plugin files."""
import json
import os
import shutil
from pathlib import Path

import pytest
from process_helpers import TEST_PLUGINS, install_plugins

REASONS = {
    "crashes": "crashed with SIGSEGV while loading",
    "exits": "exited with status 0 while loading",
    "hangs": "timed out after 3 s",
    "unresolved": "defined_nowhere",
    "no-entry": "does not define run_command",
    "empty-name": "name is empty",
    "null-name": "name is NULL",
    "long-name": "too long",
    "reserved-name": "reserved",
    "control-name": "invalid",
    "newer-abi": "built for plugin ABI 99, but this nxcc supports ABI 1",
    "truncated": "truncated",
    "foreign": "another architecture",
    "text": "not an ELF",
    "fifo": "not a regular file",
    "directory": "not a regular file",
    "dangling": "dangling",
}


def make_bad_file(directory, name):
    path, valid = directory / f"{name}.so", (TEST_PLUGINS / "noop.so").read_bytes()
    producers = {
        "truncated": lambda: path.write_bytes(valid[:2000]),
        "foreign": lambda: path.write_bytes(valid[:18] + b"\x16\0" + valid[20:]),
        "text": lambda: path.write_text("hello\n"),
        "fifo": lambda: os.mkfifo(path),
        "directory": path.mkdir,
        "dangling": lambda: path.symlink_to("absent"),
    }
    producers.get(name, lambda: shutil.copy(TEST_PLUGINS / path.name, path))()


def list_commands(nxcc, **options):
    return json.loads(nxcc("plugins", "--json", **options).stdout)


def get_files_by_name(nxcc):
    return {str(Path(entry["path"]).relative_to(nxcc.directory)): entry
            for entry in list_commands(nxcc)["plugins"]
            if entry["path"].startswith(str(nxcc.directory))}


def test_invalid_plugins_do_not_affect_other_commands(nxcc):
    directory = install_plugins(nxcc, "noop", file_name="z.so")
    install_plugins(nxcc, "prints")
    for name in REASONS:
        make_bad_file(directory, name)
    result = nxcc("noop", "a")
    assert (result.stdout, result.stderr) == ("<a>", "")
    result = nxcc("--help")
    assert "  noop" in result.stdout and "noise" not in result.stdout and result.stderr == ""

    files = get_files_by_name(nxcc)
    assert files["plugins/prints.so"]["status"] == files["plugins/z.so"]["status"] == "loaded"
    for name, reason in REASONS.items():
        entry = files[f"plugins/{name}.so"]
        assert entry["status"] == "rejected" and reason in entry["reason"]


@pytest.mark.parametrize("mode", ["--fork-subcommand", "--no-fork-subcommand"])
@pytest.mark.parametrize("name", REASONS)
def test_invalid_command_reports_its_reason(nxcc, mode, name):
    make_bad_file(install_plugins(nxcc), name)
    error = nxcc(mode, name, status=70).stderr
    assert REASONS[name] in error and f"{name}.so" in error
    assert "[F1" not in error and "\x1b" not in error


def test_unknown_command_reports_what_was_skipped(nxcc):
    install_plugins(nxcc, "newer-abi")
    assert "ABI 99" in nxcc("lint", status=2).stderr


def test_repaired_plugin_loads_immediately(nxcc):
    install_plugins(nxcc, "crashes", file_name="noop.so")
    nxcc("noop", status=70)
    install_plugins(nxcc, "noop")
    nxcc("noop")


def test_valid_plugin_is_used_instead_of_an_invalid_one(nxcc):
    install_plugins(nxcc, "crashes", directory="first", file_name="noop.so")
    install_plugins(nxcc, "noop", directory="second")
    result = nxcc("noop", "a")
    assert result.stdout == "<a>" and "skipping" in result.stderr


def test_plugin_is_selected_by_command_name(nxcc):
    install_plugins(nxcc, "noop", file_name="other.so")
    assert nxcc("noop", "a").stdout == "<a>"
    assert "unknown command" in nxcc("other", status=2).stderr


def test_search_path_precedence(nxcc):
    def winner():
        nxcc("noop", "--report=report.json")
        ran = json.loads((nxcc.directory / "report.json").read_text())["plugin"]
        files = get_files_by_name(nxcc)
        [loaded] = [name for name, entry in files.items() if entry["status"] == "loaded"]
        assert files.pop(loaded)["path"] == ran
        assert all(entry["shadowed_by"] == ran for entry in files.values())
        return loaded

    for directory, file_name, expected in [
        ("first", "c.so", "first/c.so"), ("first", "b.so", "first/b.so"),
        ("second", "a.so", "first/b.so"), ("second", "noop.so", "second/noop.so"),
        ("first", "noop.so", "first/noop.so"),
    ]:
        install_plugins(nxcc, "noop", directory=directory, file_name=file_name)
        assert winner() == expected
    assert "shadowed" in nxcc("plugins").stdout


def test_named_file_needs_no_scan(nxcc):
    directory = install_plugins(nxcc, "noop")
    unrelated = shutil.copy(TEST_PLUGINS / "numbered.so", directory / "other.so")
    os.utime(unrelated, (0, 0))
    nxcc("noop")
    assert os.stat(unrelated).st_atime == 0


@pytest.mark.parametrize("path", ["", ":", "/nowhere:", "::/nowhere"])
def test_current_directory_is_not_searched(nxcc, path):
    shutil.copy(TEST_PLUGINS / "noop.so", nxcc.directory)
    nxcc("noop", env={"NXCC_PLUGIN_PATH": path}, status=2)
    nxcc("noop", env={"NXCC_PLUGIN_PATH": "."})


def test_plugins_are_found_relative_to_the_program(nxcc):
    program = nxcc.directory / "a place" / "deep" / "bin" / "nxcc"
    program.parent.mkdir(parents=True)
    shutil.copy(nxcc.path, program)
    [directory] = [Path(entry["path"])
                   for entry in list_commands(nxcc, program=program)["directories"]]
    assert f"no plugins were found in {directory}" in nxcc("noop", program=program, status=2).stderr
    assert str(directory) in nxcc("--help", program=program).stdout

    directory.mkdir(parents=True)
    shutil.copy(TEST_PLUGINS / "noop.so", directory)
    (nxcc.directory / "a place").rename(nxcc.directory / "moved")
    (nxcc.directory / "link").symlink_to("moved/deep/bin/nxcc")
    assert nxcc("noop", "a", program="./link", env={"HOME": None}).stdout == "<a>"


def test_file_names_are_escaped(nxcc):
    (install_plugins(nxcc) / "a\x1b[2J\n\udcff.so").write_text("")
    assert r"a\x1b[2J\x0a\xff.so" in nxcc("plugins").stdout
    assert len(get_files_by_name(nxcc)) == 1


@pytest.mark.parametrize("file_name, reason", [("librequested.so", "ABI 99"),
                                               ("requested.so.1", "does not end in .so")])
def test_best_matching_invalid_plugin_is_reported(nxcc, file_name, reason):
    install_plugins(nxcc, "crashes", "empty-name", "exits", "control-name")
    install_plugins(nxcc, "newer-abi", file_name=file_name)
    assert reason in nxcc("requested", status=2).stderr
