"""Subprocesses, vendor compiler lookup, and invocation as neuronx-cc."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from process_helpers import (find_marked_processes, install_plugins, run_with_report, start_trial,
                             write_script)

VENDOR_BANNER = "2025-01-01T00:00:00Z [F137] neuronx-cc was forcibly killed - no memory"


@pytest.fixture(autouse=True)
def plugins(nxcc):
    install_plugins(nxcc, "trial")
    nxcc.env.pop("NXCC_BACKEND")


@pytest.fixture
def drop_in(nxcc):
    link = nxcc.directory / "link" / "neuronx-cc"
    link.parent.mkdir()
    link.symlink_to(nxcc.path)
    return link


def put_on_path(nxcc, *programs):
    """Hides any real compiler."""
    rest = [path for path in nxcc.env["PATH"].split(":") if not Path(path, "neuronx-cc").exists()]
    nxcc.env["PATH"] = ":".join([*(str(program.parent) for program in programs), *rest])


def test_output_passes_through_and_is_seen_by_line(nxcc):
    step = "sh=echo $TRIAL_ADDED; echo two >/dev/stderr; printf three; exit 3"
    result = nxcc("trial", step, "--logfile=log", status=3)
    assert (result.stdout, result.stderr) == ("yes\nthree", "two\n")
    seen = re.findall(r"\[tool\]: (.*)", (nxcc.directory / "log").read_text())
    assert sorted(seen) == ["1:three", "1:yes", "2:two"]


def test_output_is_streamed(nxcc):
    with start_trial(nxcc, "sh=printf ..; touch ready; sleep 600") as process:
        assert os.read(process.stdout.fileno(), 10) == b".."


def test_large_output_on_both_streams(nxcc):
    step = "sh=yes $(seq 50) | head -c 1000000 >&2; head -c 1000000 /dev/zero"
    result = nxcc("trial", step)
    assert len(result.stdout) == len(result.stderr) == 1000000


def test_orphan_holding_the_pipe_does_not_block(nxcc):
    assert nxcc("trial", "sh=sleep 600 & echo done").stdout == "done\n"


@pytest.mark.parametrize("mode", ["--fork-subcommand", "--no-fork-subcommand"])
@pytest.mark.parametrize("step, code", [
    ("printf partial >&2; kill -SEGV $$", "F139"), ("kill -KILL $$", "F137"), ("exit 134", "F134"),
])
def test_tool_crash_is_diagnosed(nxcc, mode, step, code):
    result, report = run_with_report(nxcc, mode, "trial", "job=Walrus", f"sh={step}", "job=Cleanup",
                                     "return=70", status=70)
    assert re.findall(r"^\[(F1\d\d)\]", result.stderr, re.M) == [code]
    assert "the tool sh" in result.stderr and "job Walrus" in result.stderr
    assert (report["code"], report["tool"]) == (code, "sh")


def test_tools_own_banner_is_not_repeated(nxcc):
    result, report = run_with_report(nxcc, "trial", f"sh=echo '{VENDOR_BANNER}' >&2; exit 70",
                                     status=70)
    assert result.stderr.startswith(VENDOR_BANNER) and result.stderr.count("[F1") == 1
    assert result.stderr.count("verdict:") == 1 and report["code"] == "F137"


def test_handled_tool_crash_is_not_a_command_crash(nxcc):
    assert nxcc("trial", "sh=kill -SEGV $$", "return=0").stderr == ""


def test_tool_that_is_stopped_alone_is_reported(nxcc):
    assert "sh was stopped by SIGTERM" in nxcc("trial", "sh=kill $$", status=-15).stderr


def test_links_copies_and_wrappers_are_not_the_vendor(nxcc, drop_in):
    (nxcc.directory / "copy").mkdir()
    copy = Path(shutil.copy(nxcc.path, nxcc.directory / "copy" / "neuronx-cc"))
    wrapper = write_script(nxcc.directory / "wrapper" / "neuronx-cc", f'exec "{drop_in}" "$@"')
    vendor = write_script(nxcc.directory / "vendor" / "neuronx-cc", 'echo "vendor $1"')
    put_on_path(nxcc, drop_in, copy)
    assert json.loads(nxcc("plugins", "--json").stdout)["vendor_compiler"] is None
    put_on_path(nxcc, wrapper)
    assert nxcc("trial", "vendor", status=70).stderr.count("no vendor") == 1
    nxcc("--version", program=wrapper, status=70)

    nxcc.env["PATH"] += f":{vendor.parent}"
    assert nxcc("trial", "vendor").stdout == "vendor trial\n"
    assert nxcc("--version", program=wrapper).stderr == "vendor --version\n"
    nxcc("trial", "vendor", env={"NXCC_VENDOR_CC": copy}, status=70)


@pytest.mark.parametrize("argv", [["trial", "vendor"], ["--version"]])
def test_wrapper_that_clears_the_environment_does_not_loop(nxcc, drop_in, argv):
    wrapper = write_script(nxcc.directory / "wrapper" / "neuronx-cc",
                           'echo >>calls; [ "$(wc -l <calls)" -lt 30 ] || exit 1\n'
                           f'exec env -i PATH="$PATH" NXCC_PLUGIN_PATH=plugins "{drop_in}" "$@"')
    put_on_path(nxcc, wrapper)
    nxcc(*argv, program=wrapper, status=70)


def test_drop_in_is_selected_by_program_name(nxcc, drop_in):
    error = nxcc("trial", "raise=9", program=drop_in, status=70).stderr
    assert error.startswith("[F137] neuronx-cc was forcibly killed - ")
    with start_trial(nxcc, "write=ready", "hang", program=[drop_in]):
        names = [Path(f"/proc/{pid}/comm").read_text() for pid in find_marked_processes(nxcc)]
    assert names == ["neuronx-cc\n"] * 3


def test_drop_in_version(nxcc, drop_in):
    put_on_path(nxcc, drop_in)
    error = nxcc("--version", program=drop_in, status=70).stderr
    assert "NXCC_VENDOR_CC" in error and "NXCC_BACKEND=host" in error

    host = nxcc("--version", program=drop_in, env={"NXCC_BACKEND": "host"})
    assert host.stdout == ""
    assert re.fullmatch(r"NeuronX Compiler version 2\.999[\d.]+\+[0-9a-f]+\n\n"
                        r"Python version .+\nHWM version .+\nNumPy version .+\n", host.stderr)

    vendor = write_script(nxcc.directory / "cc",
                          "echo 'NeuronX Compiler version 2.1+ab'; echo more >&2")
    passed = nxcc("-V", program=drop_in, env={"NXCC_VENDOR_CC": vendor})
    assert passed.stdout == "" and passed.stderr == "NeuronX Compiler version 2.1+ab\nmore\n"
