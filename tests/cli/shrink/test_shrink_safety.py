"""`nxcc shrink` overwrites no input, reuses no stale result, runs no program of a reproducer, and
leaves no name in an anonymized result."""
import json
import os
import re
import shutil

import faulty_vendor
import pytest

MODEL = """HloModule secret_module
ENTRY e {
  x = f32[8] parameter(0)
  a = f32[8] tanh(x)
  b = f32[8] sine(a)
  c = f32[8] negate(b)
  ROOT secret_name = f32[8] exponential(c)
}
"""
COMPILER = """#!/bin/sh
[ "$1" = --version ] && { echo "NeuronX Compiler version 2.28.1.0"; exit; }
echo "$*" >>"$0.calls"
for opcode in $OPCODES; do grep -qa "$opcode" "$2" || { echo neff >file.neff; exit; }; done
echo "[TEN404] Internal tensorizer error: Tiling:no tile" >&2; exit 70
"""


def write_script(path, text):
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture(autouse=True)
def directory(nxcc):
    (nxcc.directory / "model.hlo").write_text(MODEL)
    write_script(nxcc.directory / "compiler", COMPILER)
    del nxcc.env["NXCC_BACKEND"]
    nxcc.env.update(NXCC_VENDOR_CC=str(nxcc.directory / "compiler"), OPCODES="tanh",
                    PATH=f"{nxcc.directory}/bin:{os.defpath}")
    return nxcc.directory


def run_shrink(nxcc, *arguments, **options):
    result = nxcc("shrink", "model.hlo", "-o", "small.pb", "--json", *arguments, **options)
    return json.loads(result.stdout or "null")


def read_opcodes(directory):
    graph = faulty_vendor.read_graph((directory / "small.pb").read_bytes())
    return {instruction.opcode for instruction in graph.values()} - {"parameter", "tuple"}


@pytest.mark.parametrize("flag", ["-o", "--report", "--logfile"])
@pytest.mark.parametrize("command", ["compile", "shrink"])
@pytest.mark.parametrize("path", ["compiler", "link"])
@pytest.mark.parametrize("has_shebang", [True, False])
def test_compiler_is_not_overwritten(nxcc, directory, command, flag, path, has_shebang):
    expected = COMPILER if has_shebang else COMPILER.split("\n", 1)[1]
    write_script(directory / "compiler", expected)
    os.link(directory / "compiler", directory / "link")
    output = [] if flag == "-o" else ["-o", "out"]
    separator = ["--"] if command == "shrink" else []
    result = nxcc(command, "model.hlo", *output, flag, path, *separator, "--target", "trn1",
                  status=70, env={"OPCODES": "absent"})
    assert "nothing was overwritten" in result.stderr
    assert (directory / "compiler").read_text() == expected


def test_nxcc_does_not_overwrite_itself(nxcc, directory):
    shutil.copy(nxcc.path, directory / "nxcc")
    result = nxcc("compile", "model.hlo", "--target", "trn1", "-o", "nxcc", status=70,
                  program=directory / "nxcc",
                  env={"NXCC_PLUGIN_PATH": nxcc.path.parent / "plugins"})
    assert "same file as the program" in result.stderr


@pytest.mark.parametrize("flag, path, test", [
    ("-o", "bin/test.sh", "bin/test.sh"), ("-o", "bin/test.sh", "test.sh"),
    ("--logfile", "library.sh", "true && sh -e 'library.sh'"), ("-o", "library.sh", "test.sh"),
    ("-o", "baseline.hlo", "cmp -s baseline.hlo")])
def test_file_that_the_test_reads_is_not_overwritten(nxcc, directory, flag, path, test):
    (directory / "bin").mkdir()
    write_script(directory / "bin/test.sh", "#!/bin/sh\n. ./library.sh\n")
    (directory / "library.sh").write_text('grep -qa tanh "$1"\n')
    (directory / "baseline.hlo").write_text(MODEL)
    expected = (directory / path).read_text()
    output = [] if flag == "-o" else ["-o", "small.pb"]
    result = nxcc("shrink", "model.hlo", *output, flag, path, "--test", test, status=70)
    assert "nothing was overwritten" in result.stderr
    assert (directory / path).read_text() == expected


def test_file_in_an_option_string_is_not_overwritten(nxcc, directory):
    (directory / "other.hlo").write_text(MODEL)
    nxcc("shrink", "model.hlo", "-o", "other.hlo", "--", "--target", "trn1",
         f"--tensorizer-options=--config={directory}/other.hlo", status=70)
    assert (directory / "other.hlo").read_text() == MODEL


@pytest.mark.parametrize("test, is_named", [
    ("./test.sh", True), ("env X=1 sh -e test.sh", True), ("cd . && test.sh", True),
    ("./outer.sh", False)])
def test_edited_test_script_produces_a_new_result(nxcc, directory, test, is_named):
    """The edit keeps the size and the modification time, and the previous result still fails."""
    script = directory / "test.sh"
    write_script(script, '#!/bin/sh\ngrep -qa tanh "$1" && grep -qa sine "$1"\n')
    write_script(directory / "outer.sh", '#!/bin/sh\nexec ./test.sh "$1"\n')
    nxcc.env["PATH"] += f":{directory}"
    run_shrink(nxcc, "--test", test)
    assert read_opcodes(directory) == {"tanh", "sine"}
    status = script.stat()
    script.write_text(script.read_text().replace("sine", "tanh"))
    os.utime(script, ns=(status.st_atime_ns, status.st_mtime_ns))
    report = run_shrink(nxcc, "--test", test)
    assert read_opcodes(directory) == {"tanh"}
    assert (report["tries_recalled"] == 0) == is_named


def test_variable_that_a_wrapper_reads_produces_a_new_result(nxcc, directory):
    run_shrink(nxcc, "--", "--target", "trn1", env={"OPCODES": "tanh sine"})
    assert read_opcodes(directory) == {"tanh", "sine"}
    run_shrink(nxcc, "--", "--target", "trn1")
    assert read_opcodes(directory) == {"tanh"}


@pytest.mark.parametrize("change", ["nothing", "variable", "option file", "compiler"])
def test_results_are_reused_only_if_no_dependency_changed(nxcc, directory, change):
    (directory / "config").write_text("1")
    flags = ["--", "--target", "trn1", f"--tensorizer-options=--config={directory}/config"]
    run_shrink(nxcc, *flags)
    if change == "variable":
        nxcc.env["NEURON_FUSE_SOFTMAX"] = "1"
    elif change == "option file":
        (directory / "config").write_text("2")
    elif change == "compiler":
        write_script(directory / "compiler", COMPILER.replace("2.28", "2.29"))
    assert (run_shrink(nxcc, *flags)["tries_recalled"] > 0) == (change == "nothing")


def test_test_that_writes_a_log_finishes_in_short_runs(nxcc, directory):
    arguments = ["--test", "echo >>test.log; grep -qa tanh", "--max-tries", "4"]
    assert any(run_shrink(nxcc, *arguments)["finished"] for _ in range(20))
    assert read_opcodes(directory) == {"tanh"}


@pytest.mark.parametrize("flags", [
    [], ["--vendor-cc", "{}"], ["--", "--vendor-cc={}"], ["--images=--vendor-cc={}"],
    ["--images=--images=--vendor-cc={}"], ["--new-flag", "{}"], ["--new-flag={}"],
    ["--tensorizer-options=--load-plugin={}"], ["--new-flag", "--", "--vendor-cc=other"]])
def test_reproducer_does_not_choose_the_program(nxcc, directory, flags):
    (directory / "bin").mkdir()
    program = directory / "bin/other"
    write_script(program, COMPILER)
    (directory / "reproducer/inputs/0").mkdir(parents=True)
    shutil.copy(directory / "model.hlo", directory / "reproducer/inputs/0")
    (directory / "reproducer/report.json").write_text(json.dumps({
        "version": 1, "command": "compile", "tool": str(program),
        "argv": ["nxcc", "compile", "model.hlo", "--target=trn1",
                 *(flag.format(program) for flag in flags)],
        "inputs": [{"path": "/elsewhere/model.hlo", "copy": "inputs/0/model.hlo"}]}))
    del nxcc.env["NXCC_VENDOR_CC"]
    assert "no neuronx-cc" in nxcc("shrink", "reproducer", "-o", "small.pb", status=70).stderr
    shutil.copy(directory / "compiler", directory / "bin/neuronx-cc")
    nxcc("shrink", "reproducer", "-o", "small.pb")
    assert not (directory / "bin/other.calls").exists()
    assert str(program) not in (directory / "bin/neuronx-cc.calls").read_text()


MARKED_MODEL = r"""HloModule secret, secret_setting=secret, frontend_attributes={secret="secret",
  xla.sdy.secret="secret", xla.sdy.meshes={secret_mesh = #sdy.mesh<["secret axis"=2]>}}
secret_body { secret_p = f32[8] parameter(0)
  ROOT secret_n = f32[8] negate(secret_p) }, execution_thread="secret_thread"
secret_fused { secret_q = f32[8] parameter(0) ROOT secret_m = f32[8] negate(secret_q) }
ENTRY secret_main {
  secret_x = f32[8] parameter(0), sharding={replicated metadata={op_name="secret"}},
    frontend_attributes={neff_input_names="secret", neff_output_names="secret",
      neuron_auto_cast="secret", auto_cast="secret", xla.sdy.secret="secret",
      xla.sdy.sharding="#sdy.sharding<@secret_mesh, [{\"secret axis\"}]>"},
    metadata={op_type="secret" op_name="secret" source_file="/secret.py" source_line=1}
  secret_t = secret_type[8] parameter(1)
  secret_a = f32[8] custom-call(secret_x), custom_call_target="secret", backend_config="secret",
    secret_attribute="secret"
  secret_b = f32[8] custom-call(secret_a), custom_call_target="AwsNeuronGelu"
  secret_c = f32[8] secret-opcode(secret_b)
  secret_d = f32[8] fusion(secret_c), kind=secret, calls=secret_fused
  secret_e = f32[8] call(secret_d), to_apply=secret_body, async_execution_thread="secret_thread"
  secret_f = f32[8] domain(secret_e), domain={kind="secret", entry={replicated}, exit={replicated}}
  secret_token = token[] after-all()
  secret_g = token[] outfeed(secret_f, secret_token), outfeed_config="secret"
  ROOT secret_r = (f32[8], secret_type[8], token[]) tuple(secret_f, secret_t, secret_g)
}
"""


def encode_varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + encode_varint(
        number >> 7)


def add_unknown_fields(message, depth=0):
    """Adds a string field to the module, its computations, their instructions, and their shapes,
    metadata and shardings."""
    nested_fields = [{3}, {2}, {3, 7, 40}, set()][depth]
    encoded = b""
    for number, value in [*faulty_vendor.decode_fields(message), (900, b"secret")]:
        if isinstance(value, int):
            encoded += encode_varint(number << 3) + encode_varint(value)
            continue
        value = add_unknown_fields(value, depth + 1) if number in nested_fields else value
        encoded += encode_varint(number << 3 | 2) + encode_varint(len(value)) + value
    return encoded


@pytest.mark.parametrize("is_binary", [False, True])
def test_anonymize_removes_a_marker_from_every_string(nxcc, directory, is_binary):
    """A limit of two attempts leaves none for the search, so the model is not reduced."""
    (directory / "model.hlo").write_text(MARKED_MODEL)
    if is_binary:
        run_shrink(nxcc, "--test", "true", "--max-tries", "1")
        binary = (directory / "small.pb").read_bytes()
        (directory / "model.hlo").write_bytes(add_unknown_fields(binary))
    run_shrink(nxcc, "--anonymize", "--test", "true", "--max-tries", "2")
    assert b"secret" not in (directory / "small.pb").read_bytes()
    text = nxcc("show", "small.pb").stdout.replace("\\", "")
    assert all(expected in text for expected in ("AwsNeuronGelu", "outfeed(", "{replicated}"))
    mesh, axis = re.search(r'(name\d+) = #sdy.mesh<\["(name\d+ name\d+)"=2]>', text).groups()
    assert f'#sdy.sharding<@{mesh}, [{{"{axis}"}}]>' in text


@pytest.mark.parametrize("arguments, status", [
    (["--test", "grep -qa secret"], 70), (["--test", "false"], 70),
    (["--test", "true", "--jobs", "0"], 2), (["--", "--vendor-cc", "./absent"], 70)])
def test_failure_leaves_no_names_under_the_output_path(nxcc, directory, arguments, status):
    run_shrink(nxcc, "--test", "grep -qa secret")
    expected = (directory / "small.pb").read_bytes()
    run_shrink(nxcc, "--anonymize", *arguments, status=status)
    assert not (directory / "small.pb").exists()
    assert (directory / "small.pb.tries/previous-output.pb").read_bytes() == expected


def test_failure_preserves_an_anonymized_output(nxcc, directory):
    run_shrink(nxcc, "--anonymize", "--test", "grep -qa tanh")
    run_shrink(nxcc, "--anonymize", "--test", "false", status=70)
    assert read_opcodes(directory) == {"tanh"}
