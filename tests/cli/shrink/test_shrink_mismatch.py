"""`nxcc shrink --mismatch`, with nxcc's libnrt.so.1 and a mock compiler that miscompiles."""
import json
import tarfile

import numpy as np
import pytest
from miscompiler import RUNTIME_DIRECTORY, count_compiles, install_miscompiler, replace_opcode

X = np.linspace(0.1, 0.9, 8, dtype=np.float32)
REVERSE_MODEL = """HloModule secret_model
ENTRY main {
  secret_rows = f32[8] parameter(0)
  squares = f32[8] multiply(secret_rows, secret_rows)
  secret_reversed = f32[8] reverse(squares), dimensions={0},
      metadata={op_name="secret/flip" source_file="/home/me/net.py" source_line=12}
  ROOT doubled = f32[8] add(secret_reversed, secret_reversed)
}
"""
OMIT_REVERSE = r"s/ reverse\((.*)\), dimensions=\{0\}/ copy(\1)/"
# The first iteration adds zeros, so only a later one shows a fault in `sum`.
LOOP_MODEL = """HloModule loop
body {
  state = (s32[], f32[8], f32[8]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  total = f32[8] get-tuple-element(state), index=1
  x = f32[8] get-tuple-element(state), index=2
  one = s32[] constant(1)
  next = s32[] add(i, one)
  sum = f32[8] add(x, total)
  ROOT result = (s32[], f32[8], f32[8]) tuple(next, sum, x)
}
condition {
  state = (s32[], f32[8], f32[8]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  limit = s32[] constant(5)
  ROOT continues = pred[] compare(i, limit), direction=LT
}
accumulate {
  x = f32[8] parameter(0)
  start = s32[] constant(0)
  zero = f32[] constant(0)
  zeros = f32[8] broadcast(zero), dimensions={}
  initial = (s32[], f32[8], f32[8]) tuple(start, zeros, x)
  loop = (s32[], f32[8], f32[8]) while(initial), body=body, condition=condition
  ROOT total = f32[8] get-tuple-element(loop), index=1
}
identity {
  ROOT x = f32[8] parameter(0)
}
select_branch {
  x = f32[8] parameter(0)
  yes = pred[] constant(true)
  ROOT choice = f32[8] conditional(yes, x, x), true_computation=accumulate,
      false_computation=identity
}
ENTRY main {
  x = f32[8] parameter(0)
  ROOT called = f32[8] call(x), to_apply=select_branch
}
"""


def format_chain(length, opcodes):
    """Returns a model in which v{i} applies an opcode to v{i-1}, and to the input if binary."""
    lines = ["HloModule chain", "ENTRY main {", "v0 = f32[8] parameter(0)"]
    for i in range(1, length):
        opcode = opcodes[i % len(opcodes)]
        operands = f"v{i - 1}" + (", v0" if opcode in ("add", "subtract") else "")
        lines.append(f'v{i} = f32[8] {opcode}({operands}), '
                     f'metadata={{source_file="net.py" source_line={i}}}')
    return "\n".join(lines) + "\n}\n"


class MismatchShrinker:
    def __init__(self, nxcc):
        self.nxcc, self.directory, self.aws = nxcc, nxcc.directory, nxcc.directory / "aws"
        np.save(self.directory / "x.npy", X)
        nxcc.env["LD_LIBRARY_PATH"] = str(RUNTIME_DIRECTORY)

    def prepare(self, model, *edits, flags=""):
        (self.directory / "model.hlo").write_text(model)
        install_miscompiler(self.aws, *edits, flags=flags)

    def run(self, *arguments, flags=(), **options):
        return self.nxcc("shrink", "model.hlo", "x.npy", "--mismatch", "-o", "small.pb", *arguments,
                         "--", "--target", "trn2", "--vendor-cc", self.aws / "neuronx-cc", *flags,
                         **options)

    def run_json(self, *arguments, **options):
        return json.loads(self.run("--json", *arguments, **options).stdout)

    def read_ticket(self):
        with tarfile.open(self.directory / "small.pb.ticket.tar.gz") as archive:
            return {member.name.removeprefix("ticket/"): archive.extractfile(member).read()
                    for member in archive}


@pytest.fixture
def shrink(nxcc):
    return MismatchShrinker(nxcc)


def test_report_has_the_instruction_its_inputs_and_both_results(shrink):
    shrink.prepare(REVERSE_MODEL, OMIT_REVERSE)
    report = shrink.run_json()
    fault = report["mismatch"]
    assert (fault["instruction"], fault["opcode"]) == ("secret_reversed", "reverse")
    assert report["sources"] == [fault["source"]] == ["/home/me/net.py:12"]
    assert report["instructions_after"] == 2 and report["tries"] == count_compiles(shrink.aws) == 3
    paths = [fault["inputs"][0]["path"], fault["host_result"], fault["device_result"]]
    arrays = [np.load(shrink.directory / path) for path in paths]
    np.testing.assert_array_equal(arrays, [X * X, (X * X)[::-1], X * X])

    text = shrink.run().stdout
    assert "First wrong instruction: secret_reversed (secret/flip at /home/me/net.py:12)" in text
    assert "host: f32[8] {0.8099999," in text and "device: f32[8] {0.01," in text


def test_ticket_reproduces_the_mismatch(shrink, nxcc):
    shrink.prepare(REVERSE_MODEL, OMIT_REVERSE)
    shrink.run()
    members = shrink.read_ticket()
    assert sorted(members) == ["README.txt", "device/output0.npy", "host/output0.npy",
                               "inputs/input0.npy", "log-neuron-cc.txt", "model.pb"]
    assert b"read <path>/candidate.pb for <path>\n" in members["log-neuron-cc.txt"]
    for text in (b"0.0.miscompiler", b"host runtime of nxcc", b"wrong result of reverse"):
        assert text in members["README.txt"]
    nxcc("-xf", "small.pb.ticket.tar.gz", program="tar")
    options = {"cwd": shrink.directory / "ticket"}
    command = members["README.txt"].decode().splitlines()[0].split()[2:]
    nxcc(*command, program=shrink.aws / "neuronx-cc", **options)
    run = ["run", "--device", "file.neff", "--input-dir", "inputs", "--expect"]
    nxcc(*run, "device", **options)
    nxcc(*run, "host", status=70, **options)


def test_anonymized_ticket_has_no_names_or_real_values(shrink):
    shrink.prepare(REVERSE_MODEL, OMIT_REVERSE)
    assert "/home/me/net.py:12" in shrink.run("--anonymize").stdout
    contents = b"".join(shrink.read_ticket().values())
    for secret in (b"secret", b"/home/me", bytes(shrink.directory), (X * X)[3].tobytes()):
        assert secret not in contents


def test_fault_among_10000_instructions(shrink):
    opcodes = ["add", "negate", "subtract", "negate", "subtract", "subtract"]
    shrink.prepare(format_chain(10000, opcodes), replace_opcode("v8765", "subtract", "add"))
    report = shrink.run_json()
    assert report["mismatch"]["instruction"] == "v8765" and report["sources"] == ["net.py:8765"]
    assert report["tries"] == count_compiles(shrink.aws) <= 20
    assert report["instructions_after"] <= 4


def test_first_of_two_faults_is_reported(shrink):
    shrink.prepare(format_chain(40, ["add", "negate"]), replace_opcode("v30", "add", "multiply"),
                   replace_opcode("v10", "add", "subtract"))
    assert shrink.run_json()["mismatch"]["instruction"] == "v10"


def test_accumulated_rounding_is_not_reported(shrink):
    """The compiler casts to bf16 without being asked, so the running sum stops growing."""
    model = format_chain(600, ["add"])
    shrink.prepare(model, flags="--auto-cast all")
    assert "rounding that accumulates" in shrink.run(status=70).stderr
    assert count_compiles(shrink.aws) <= 20 and not (shrink.directory / "small.pb").exists()

    shrink.prepare(model, replace_opcode("v590", "add", "multiply"), flags="--auto-cast all")
    assert shrink.run_json()["mismatch"]["instruction"] == "v590"


def test_small_error_in_every_instruction_is_not_reported(shrink):
    """Each negation is 0.6% too large, which is within the tolerance."""
    drift = (r"s/^( *(ROOT )?)%(v[0-9]+) = [^ ]+ negate\(([^)]*)\)/"
             r" s\3 = f32[] constant(-1.006)\n b\3 = f32[8] broadcast(s\3), dimensions={}\n"
             r"\1%\3 = f32[8] multiply(\4, b\3)/")
    shrink.prepare(format_chain(30, ["negate"]), drift)
    assert "rounding that accumulates" in shrink.run(status=70).stderr


def test_host_uses_the_same_precision_flags(shrink):
    shrink.prepare(format_chain(600, ["add"]))
    assert "has no mismatch" in shrink.run(flags=["--auto-cast", "all"], status=70).stderr
    assert count_compiles(shrink.aws) == 1
    assert not list(shrink.directory.glob("small.pb*"))


@pytest.mark.parametrize("edit, name, scope", [
    (replace_opcode("sum", "add", "subtract"), "sum", "iteration 1 of loop"),
    ("s/direction=LT/direction=LE/", "continues", "the condition before iteration 5 of loop")])
def test_fault_inside_control_flow(shrink, edit, name, scope):
    shrink.prepare(LOOP_MODEL, edit)
    report = shrink.run_json()
    assert report["mismatch"]["instruction"] == name and report["instructions_after"] == 3
    assert report["mismatch"]["scope"] == f"{scope}, in branch 0 of choice"


def test_fault_that_needs_two_instructions(shrink):
    shrink.prepare(format_chain(200, ["add", "negate", "subtract", "negate"]),
                   r"/%v121 = /s/ negate\(%v120\)/ copy(%v120)/")
    report = shrink.run_json()
    assert report["sources"] == ["net.py:120", "net.py:121"] and report["tries"] <= 20


def test_instruction_that_does_not_compile_alone_hides_no_other(shrink):
    shrink.prepare(format_chain(9, ["add", "negate"]), replace_opcode("v6", "add", "subtract"),
                   r"/%v3 = /s/ negate\(%cut/ invalid(%cut/")
    report = shrink.run_json()
    assert report["mismatch"]["instruction"] == "v6" and report["tries_inconclusive"] > 0


def test_search_resumes_after_max_tries(shrink):
    shrink.prepare(REVERSE_MODEL, OMIT_REVERSE)
    report = shrink.run_json("--max-tries", "2")
    assert not report["finished"] and report["mismatch"] is None
    report = shrink.run_json("--max-tries", "2")
    assert report["finished"] and report["tries_recalled"] == 1


def test_unusable_runtime_is_reported_before_any_compile(shrink):
    shrink.prepare(REVERSE_MODEL, OMIT_REVERSE)
    (shrink.directory / "libnrt.so.1").touch()
    result = shrink.run(env={"LD_LIBRARY_PATH": shrink.directory}, status=70)
    assert "cannot load the Neuron runtime" in result.stderr and count_compiles(shrink.aws) == 0


@pytest.mark.parametrize("arguments, message", [
    (["--mismatch", "--test", "true"], "cannot be combined"),
    (["--input-dir", "."], "--input-dir needs --mismatch"),
    (["--mismatch", "--rtol", "-1"], "expected 0 or more")])
def test_usage_errors(nxcc, arguments, message):
    assert message in nxcc("shrink", "model.hlo", "-o", "small.pb", *arguments, status=2).stderr
