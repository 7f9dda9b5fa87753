"""`nxcc diff`: equivalence of models, and the order of reported causes."""
import json
import re

import pytest

import neffs
from project_paths import SOURCE

MODEL = """HloModule m
sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
ENTRY main {
  x = f32[16,4] parameter(0), metadata={op_name="tokens"}
  y = f32[4] parameter(1)
  rate = f32[] constant(0.001)
  table = f32[4] constant({1, 2, 3, 4})
  rates = f32[16,4] broadcast(rate), dimensions={}
  m = f32[16,4] multiply(x, rates), metadata={op_name="step" source_file="train.py" source_line=7}
  t = f32[16,4] tanh(m), metadata={source_file="train.py" source_line=8}
  zero = f32[] constant(0)
  part = f32[16,4] slice(t), slice={[0:16], [0:4]}
  s = f32[4] reduce(part, zero), dimensions={0}, to_apply=sum
  u = f32[4] subtract(s, y)
  v = f32[4] divide(u, table)
  k = pred[4] compare(v, y), direction=LT
  ROOT out = (f32[4], pred[4]) tuple(v, k)
}
"""


def edit_model(*replacements):
    text = MODEL
    for old, new in zip(replacements[::2], replacements[1::2]):
        assert old in text
        text = text.replace(old, new)
    return text


def run_diff(nxcc, other, *flags, status=1, first=MODEL):
    (nxcc.directory / "a.txt").write_text(first)
    (nxcc.directory / "b.txt").write_text(other)
    return nxcc("diff", "a.txt", "b.txt", *flags, status=status).stdout


def get_causes(report):
    return [line[2:] for line in report.splitlines() if re.match(r"  \S", line)]


def test_equivalent_models_have_no_difference(nxcc):
    assert "byte for byte" in run_diff(nxcc, MODEL, status=0)
    zero = "  zero = f32[] constant(0)\n"
    other = edit_model("sum", "plus", "rate", "lr", "train.py", "other.py", "tokens", "ids",
                       "HloModule m", "HloModule n", zero, "", "main {\n", "main {\n" + zero)
    assert "the same graph" in run_diff(nxcc, other, status=0)


ELIDED = {
    "hlo": edit_model("{1, 2, 3, 4}", "{...}"),
    "tuple": "ENTRY e { ROOT c = (f32[2], s32[]) constant(({...}, 1)) }",
    "custom call": """ENTRY e {
        ROOT c = f32[] custom-call(), custom_call_target="f", literal=f32[20] {...} }""",
    "stablehlo": """func.func @main() -> tensor<20xf32> {
        %0 = stablehlo.constant dense_resource<__elided__> : tensor<20xf32>
        return %0 : tensor<20xf32> }""",
}


@pytest.mark.parametrize("text", ELIDED.values(), ids=ELIDED)
def test_elided_constants_are_never_the_same(nxcc, text):
    report = run_diff(nxcc, text, first=text)
    assert "may differ" in report and "1 elided constant were not compared" in report
    response = json.loads(run_diff(nxcc, text, "--json", first=text))
    assert (response["same"], response["causes"], response["elided_constants"]) == (False, [], 1)


@pytest.mark.parametrize("name", ["replica_count", "num_partitions"])
def test_device_count_that_only_one_file_states(nxcc, name):
    assert get_causes(run_diff(nxcc, edit_model("HloModule m", f"HloModule m, {name}=2"))) == [
        f"{name}: (none) -> 2"]
    run_diff(nxcc, edit_model("HloModule m", f"HloModule m, {name}=1"), status=0)


def test_users_that_read_different_random_values(nxcc):
    template = """ENTRY e {{
      low = f32[] constant(0)
      high = f32[] constant(1)
      r = f32[4] rng(low, high), distribution=rng_uniform
      s = f32[4] rng(low, high), distribution=rng_uniform
      a = f32[4] subtract({})
      b = f32[4] add({})
      ROOT t = (f32[4], f32[4]) tuple(a, b) }}"""
    first = template.format("r, r", "s, s")
    run_diff(nxcc, template.format("r, s", "r, s"), first=first)
    run_diff(nxcc, template.format("s, s", "r, r"), first=first, status=0)


def test_text_and_binary_are_the_same(nxcc):
    for path in (SOURCE / "tests/conformance").glob("*/*/model.hlo"):
        nxcc("diff", path, path.with_suffix(".txt"))


@pytest.mark.parametrize("replacements, expected", [
    (("16", "24"), ["input 0 (tokens), shape: f32[16,4] -> f32[24,4]"]),
    (("0.001", "0.002"), ["rate, value: 0.001 -> 0.002"]),
    (("constant(0)", "constant(-0.0)"), ["zero, value: 0 -> -0.0"]),
    (("2, 3, 4}", "2, 5, 6}"), ["table, 2 of 4 values, first at [2]: 3 -> 5"]),
    (("{1, 2, 3, 4}", "{...}"), ["table, values: given -> elided"]),
    (("tanh", "sine"), ["t, opcode: tanh -> sine"]),
    (("add(a", "maximum(a"), ["c, opcode: add -> maximum"]),
    (("=LT", "=LE"), ["k, direction: LT -> LE"]),
    (("[0:16]", "[0:8]", "part = f32[16", "part = f32[8"),
     ["part, slice: {[0:16], [0:4]} -> {[0:8], [0:4]}"]),
    (("  v = f32[4] divide(u", "  w = f32[4] abs(u)\n  v = f32[4] divide(w"),
     ["w, added: abs f32[4]"]),
    (("  v = f32[4] divide(u", "  w = f32[4] subtract(u, y)\n  v = f32[4] divide(w"),
     ["w, added: subtract f32[4]"]),
    (("  u = f32[4] subtract(s, y)\n", "", "divide(u", "divide(s"),
     ["u, removed: subtract f32[4]"]),
    (("compare(v, y)", "compare(v, s)"), ["k, operand 1: input 1 -> s"]),
    (("  ROOT out", "  dead = f32[4] abs(y)\n  ROOT out"), ["dead, added: abs f32[4]"]),
    (("  ROOT out", "  w = f32[4] divide(u, table)\n  ROOT out", "tuple(v", "tuple(w"),
     ["instructions: 17 -> 18"]),
    (("  rate =", "  z = s32[] parameter(2)\n  rate ="),
     ["inputs: 2 -> 3", "input 2, added: s32[]"]),
    (("parameter(1)\n", "parameter(1), sharding={replicated}\n"),
     ["input 1, sharding: (none) -> {replicated}"]),
    (("HloModule m", "HloModule m, input_output_alias={ {0}: (1, {}, may-alias) }"),
     ["input_output_alias: (none) -> { {0}: (1, {}, may-alias) }"]),
    (("16", "24", "tanh", "sine", "0.001", "0.002"),
     ["input 0 (tokens), shape: f32[16,4] -> f32[24,4]", "rate, value: 0.001 -> 0.002",
      "t, opcode: tanh -> sine"]),
])
def test_difference_causes_are_reported(nxcc, replacements, expected):
    assert get_causes(run_diff(nxcc, edit_model(*replacements))) == expected
    assert len(get_causes(run_diff(nxcc, MODEL, first=edit_model(*replacements)))) == len(expected)


def test_constant_inherits_the_source_location_of_its_user(nxcc):
    other = edit_model("0.001", "0.002")
    assert run_diff(nxcc, other).splitlines()[2:] == [
        "    step at train.py:7", "That affects 10 of 17 instructions."]
    assert json.loads(run_diff(nxcc, other, "--json")) == {
        "version": 1, "a": "a.txt", "b": "b.txt", "same": False, "same_bytes": False,
        "affected": 10, "instructions": 17, "elided_constants": 0,
        "causes": [{"kind": "constant", "subject": "rate", "aspect": "value", "a": "0.001",
                    "b": "0.002", "op_name": "step", "source": "train.py:7", "repeats": 0}]}


def make_chain(values):
    lines = [f"c{i} = s32[] constant({value})\nx{i + 1} = s32[] add(x{i}, c{i})"
             for i, value in enumerate(values)]
    return "\n".join(["HloModule m\nENTRY e {\nx0 = s32[] parameter(0)", *lines, "}"])


def test_many_causes_are_counted(nxcc):
    first = make_chain([0] * 50_000)
    assert get_causes(run_diff(nxcc, make_chain([1] * 50_000), first=first)) == [
        "c0, value: 0 -> 1 (and 49999 more like it)"]
    other = make_chain([*range(1, 9), *[0] * 49_992])
    assert get_causes(run_diff(nxcc, other, first=first))[4:] == [
        "c4, value: 0 -> 5", "and 3 more, which --all lists"]
    assert len(get_causes(run_diff(nxcc, other, "--all", first=first))) == 8


@pytest.mark.parametrize("replacements, flags, expected", [
    (("rate", "lr"), "--target=trn1", []),
    (("16", "24"), "--target=trn1", ["input 0 (tokens), shape: float32[16,4] -> float32[24,4]"]),
    ((), "--target=trn1 -O1", ["optlevel: 2 -> 1"]),
    ((), "--target=trn2 --lnc=1", ["target: trn1 on the host -> trn2 on the host"]),
    (("0.001", "0.002"), "--target=trn1", ["rate, value: 0.001 -> 0.002"]),
])
def test_host_neffs(nxcc, replacements, flags, expected):
    nxcc("compile", "-", "--target=trn1", "-o", "a.neff", input=MODEL)
    nxcc("compile", "-", *flags.split(), "-o", "b.neff", input=edit_model(*replacements))
    assert get_causes(nxcc("diff", "a.neff", "b.neff",
                           status=int(bool(expected))).stdout) == expected


def test_vendor_neffs(nxcc):
    def compare(members, status):
        (nxcc.directory / "b.neff").write_bytes(neffs.build_neff(members))
        return nxcc("diff", "a.neff", "b.neff", status=status).stdout

    (nxcc.directory / "a.neff").write_bytes(neffs.build_neff(neffs.make_aws_members()))
    metadata = {"sg00/PE.dbg": b"other", "hlo_stats.json": b"{}"}
    assert "only in metadata" in compare({**neffs.make_aws_members(), **metadata}, 0)
    for name in ("sg00/PE.bin", "sg00/weight.npy"):
        [cause] = get_causes(compare({**neffs.make_aws_members(), name: bytes(256 * 300)}, 1))
        assert cause.startswith(f"{name}: ")
    actual = get_causes(compare(neffs.make_aws_members(outputs=neffs.OUTPUTS[:1], target="cayman"),
                                1))
    assert actual[0].startswith("target: ") and actual[1:] == ["output 1, removed: uint8[5]"]


@pytest.mark.parametrize("files, status, message", [
    ("a.txt", 2, "expected two"),
    ("- -", 2, "only one file"),
    ("a.txt a.neff", 2, "a.neff is a NEFF and a.txt is a model"),
    ("a.txt absent.txt", 70, "absent.txt"),
])
def test_usage_errors(nxcc, files, status, message):
    (nxcc.directory / "a.txt").write_text(MODEL)
    (nxcc.directory / "a.neff").write_bytes(neffs.build_neff(neffs.make_aws_members()))
    assert message in nxcc("diff", *files.split(), status=status).stderr
