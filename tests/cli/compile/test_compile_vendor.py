"""The vendor back end, against a mock vendor compiler: a script that each test writes."""
import json
import os
import subprocess

import pytest
from compile_helpers import LAYER, compile_model, dry_run, format_negate, list_files

STAND_IN = """#!/bin/sh
printf '%s\\0' "$@" > arguments
"""
SUCCEED = "echo vendor > file.neff; echo 'Compiler status PASS'"
RECORD = "2026-01-01T00:00:00Z INFO %s [job.%s.0]: Starting job job.%s.0"


@pytest.fixture
def vendor(nxcc):
    """Puts a neuronx-cc that runs `script` first on PATH."""
    def install(script=SUCCEED):
        path = nxcc.directory / "aws/neuronx-cc"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"{STAND_IN}{script}\n")
        path.chmod(0o755)
        nxcc.env["PATH"] = f"{path.parent}:{os.defpath}"
        return path

    del nxcc.env["NXCC_BACKEND"]
    nxcc.env["PATH"] = os.defpath
    return install


@pytest.fixture
def drop_in(nxcc):
    link = nxcc.directory / "front/neuronx-cc"
    link.parent.mkdir()
    link.symlink_to(nxcc.path)
    return link


def read_arguments(nxcc):
    return (nxcc.directory / "arguments").read_text().split("\0")[:-1]


def test_vendor_receives_all_arguments_except_nxcc_flags(nxcc, vendor):
    path = vendor()
    other_value = ["--target=trn9", "compile", "module.mlir", "--verbose", "35", "-O3",
                   "--new-flag", "",
                   "--tensorizer-options=--a  --b ", "--auto-cast", "fp4", "--fork=2", "--lnc", "2",
                   "--internal-inject-error=abort", "--pipeline", "compile", "NewJob"]
    result = nxcc("--timeout", "60", *other_value[:3], "--backend", "vendor", f"--vendor-cc={path}",
                  *other_value[3:6], "--report=r.json", "--fork-subcommand", "--memory-limit", "8G",
                  *other_value[6:], "--crash-dir=c")
    assert read_arguments(nxcc) == other_value
    assert "--new-flag" in result.stderr and "fp4" in result.stderr
    assert result.stdout.count("Compiler status PASS") == 1
    assert (nxcc.directory / "file.neff").read_text() == "vendor\n"


def test_ordinary_compile_prints_only_what_the_vendor_does(nxcc, vendor):
    vendor(f"printf ..; echo; echo note >&2; {SUCCEED}")
    result = compile_model(nxcc, "--verbose=35")
    assert (result.stdout, result.stderr) == ("..\nCompiler status PASS\n", "note\n")


def test_unreadable_or_invalid_model_is_forwarded(nxcc, vendor):
    vendor()
    assert compile_model(nxcc, model="module @m { func.func @main() { return } }").stderr == ""
    wrong = format_negate("f32").replace("y = f32[4]", "y = f32[5]")
    assert "[WARNING] [NCC_EVRF064]" in compile_model(nxcc, model=wrong).stderr


def test_constraint_violation_only_warns(nxcc, vendor):
    vendor()
    assert "--logical-nc-config" in compile_model(nxcc, "--lnc=2").stderr
    assert read_arguments(nxcc)[-1] == "--lnc=2"


def test_invalid_nxcc_flag_is_an_error(nxcc, vendor):
    vendor()
    assert "hots" in compile_model(nxcc, "--backend=hots", status=2).stderr
    assert "hots" in compile_model(nxcc, env={"NXCC_BACKEND": "hots"}, status=2).stderr
    assert "absent" in compile_model(nxcc, "--vendor-cc=./absent", status=70).stderr
    assert not (nxcc.directory / "arguments").exists()


def test_auto_selects_the_vendor_if_installed(nxcc, vendor):
    assert dry_run(nxcc)["backend"] == "host"
    assert "NXCC_VENDOR_CC" in compile_model(nxcc, "--backend=vendor", status=70).stderr
    path = vendor()
    response = dry_run(nxcc)
    assert response["backend"] == "vendor"
    assert response["command"] == [str(path), "compile", "model.hlo", "--target", "trn1"]
    assert dry_run(nxcc, "--backend=host")["backend"] == "host"
    assert not (nxcc.directory / "arguments").exists()


def test_findings_come_before_the_vendor_starts(nxcc, vendor):
    vendor(f"echo started >&2; {SUCCEED}")
    stderr = compile_model(nxcc, model=format_negate("c128")).stderr
    assert stderr.index("NCC_EVRF004") < stderr.index("started")


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_piped_model_is_left_for_the_vendor(nxcc, vendor, name):
    vendor("cat > file.neff")
    nxcc("compile", name, "--target=trn1", input=LAYER)
    assert (nxcc.directory / "file.neff").read_text() == LAYER


def test_model_on_another_descriptor_reaches_the_vendor(nxcc, vendor):
    vendor('cat "$2" > file.neff')
    reader, writer = os.pipe()
    os.write(writer, LAYER.encode())
    os.close(writer)
    nxcc("compile", f"/dev/fd/{reader}", "--target=trn1", pass_fds=[reader])
    os.close(reader)
    assert (nxcc.directory / "file.neff").read_text() == LAYER


def test_output_is_streamed(nxcc, vendor):
    vendor(f"printf ready; read -r answer; {SUCCEED}")
    with subprocess.Popen([nxcc.path, "compile", "m.hlo", "--target=trn1", "--timeout=60"],
                          cwd=nxcc.directory, env=nxcc.env, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        assert process.stdout.read(5) == b"ready"
        process.communicate(b"go\n")
    assert process.returncode == 0


@pytest.mark.parametrize("ending, status, code", [
    ("echo '[ERROR] [NCC_EXXX001] no' >&2; exit 70", 70, None),
    ("exit 2", 2, None),
    ("kill -KILL $$", 70, "F137"),
    ("kill -SEGV $$", 70, "F139"),
    ("echo '[F137] neuronx-cc was forcibly killed - memory' >&2; exit 70", 70, "F137"),
])
@pytest.mark.parametrize("earlier", [None, "earlier"])
def test_failure_gets_one_diagnosis_and_leaves_no_partial_output(nxcc, vendor, ending, status,
                                                                 code, earlier):
    output = nxcc.directory / "file.neff"
    if earlier:
        output.write_text(earlier)
    vendor(f"echo '{RECORD % (0, 'Frontend', 'Frontend')}'; echo partial > file.neff; {ending}")
    result = compile_model(nxcc, "--report=report.json", "--crash-dir=crashes", status=status)
    assert json.loads((nxcc.directory / "report.json").read_text())["code"] == code
    assert result.stderr.count("[F1") == bool(code)
    assert result.stderr.count("job Frontend") == 1
    assert (output.read_text() if output.exists() else None) == earlier
    assert not [name for name in list_files(nxcc.directory) if name.startswith(".")]


@pytest.mark.parametrize("ending", ["kill -KILL $$", "exec sleep 60"])
def test_activity_uses_only_log_records_of_this_run(nxcc, vendor, ending):
    nxcc_value, other_value = RECORD % ("$$", *["WalrusDriver"] * 2), RECORD % (os.getpid(),
                                                                                *["Kelper"] * 2)
    vendor(f'echo "{nxcc_value}" >> shared.log; echo "{other_value}" >> shared.log; {ending}')
    stderr = compile_model(nxcc, "--logfile=shared.log", "--timeout=3", status=70).stderr
    assert "WalrusDriver" in stderr and "Kelper" not in stderr


@pytest.mark.parametrize("flag, status", [("--query-compute-placement", 0),
                                          ("--pipeline=verify", 0), ("-O1", 70)])
def test_run_that_writes_no_output_preserves_the_previous_one(nxcc, vendor, flag, status):
    vendor("exit 0")
    (nxcc.directory / "file.neff").write_text("earlier")
    compile_model(nxcc, flag, status=status)
    assert (nxcc.directory / "file.neff").read_text() == "earlier"


@pytest.mark.parametrize("output", ["model.hlo", "missing/out.neff"])
def test_unwritable_output_is_rejected_before_the_vendor_starts(nxcc, vendor, output):
    vendor()
    assert output in compile_model(nxcc, "-o", output, status=70).stderr
    assert not (nxcc.directory / "arguments").exists()


def test_drop_in_finds_the_vendor_later_on_path(nxcc, vendor, drop_in):
    vendor("cat /proc/$PPID/comm > name; kill -ABRT $$")
    path = f"{drop_in.parent}:{nxcc.env['PATH']}"
    result = compile_model(nxcc, program="neuronx-cc", env={"PATH": path}, status=70)
    assert "[F134] neuronx-cc terminated abnormally" in result.stderr
    assert (nxcc.directory / "name").read_text() == "neuronx-cc\n"


def test_drop_in_uses_the_host_backend_only_on_request(nxcc, vendor, drop_in):
    path = {"PATH": f"{drop_in.parent}:{os.defpath}"}
    stderr = compile_model(nxcc, program=drop_in, env=path, status=70).stderr
    assert "NXCC_VENDOR_CC" in stderr and "NXCC_BACKEND=host" in stderr
    assert not (nxcc.directory / "file.neff").exists()
    compile_model(nxcc, program=drop_in, env={**path, "NXCC_BACKEND": "host"})
    nxcc("neff-info", "file.neff")


def test_wrapper_that_leads_back_to_nxcc_does_not_loop(nxcc, vendor, drop_in):
    vendor(f'echo >> calls; [ "$(wc -l < calls)" -lt 5 ] && exec "{drop_in}" "$@"')
    assert "NXCC_VENDOR_CC" in compile_model(nxcc, program=drop_in, status=70).stderr
    assert (nxcc.directory / "calls").read_text() == "\n"


@pytest.mark.parametrize("argument, status", [
    ("--backend=other", 2), ("--dry-run=1", 2), ("--json=1", 2), ("--vendor-cc", 2),
    ("--model-type=--json:", 0), ("--model-type=NXCC_BACKEND", 0),
])
def test_only_invalid_nxcc_flags_prevent_forwarding(nxcc, vendor, argument, status):
    vendor()
    compile_model(nxcc, argument, status=status)
    assert (nxcc.directory / "arguments").exists() == (status == 0)


def test_missing_configured_vendor_is_reported(nxcc, vendor, drop_in):
    nxcc.env["NXCC_VENDOR_CC"] = "./absent"
    assert "./absent as AWS's compiler: No such file" in compile_model(nxcc, status=70).stderr
    assert "NXCC_VENDOR_CC=./absent" in nxcc("--version", program=drop_in, status=70).stderr


@pytest.mark.parametrize("name, number", [("TERM", 15), ("PIPE", 13)])
def test_signal_for_the_vendor_alone_is_explained(nxcc, vendor, name, number):
    vendor(f"echo 'Starting job Frontend'; kill -{name} $$")
    error = compile_model(nxcc, status=-number).stderr
    assert f"stopped by SIG{name}" in error and "job Frontend" in error


@pytest.mark.parametrize("copy_command", [["ln", "-s"], ["cp"], ["sh", "-c", 'strip "$0" -o "$1"']])
def test_nxcc_under_the_vendors_name_is_not_the_vendor(nxcc, vendor, copy_command):
    path = vendor()
    copy = nxcc.directory / "copy/neuronx-cc"
    copy.parent.mkdir()
    subprocess.run([*copy_command, nxcc.path, copy], check=True)
    nxcc.env["PATH"] = f"{copy.parent}:{nxcc.env['PATH']}"
    assert dry_run(nxcc)["command"][0] == str(path)
