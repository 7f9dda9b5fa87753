"""StableHLO input: preserved metadata, rejected constructs, and error messages."""
import json
import re
from pathlib import Path

import numpy as np
import pytest
from hlo_runner import run_compiled

DATA = Path(__file__).resolve().parent / "data" / "stablehlo"
CORPUS = Path(__file__).resolve().parents[2] / "stablehlo"
VECTOR, SCALAR = "tensor<2xf32>", "tensor<f32>"


def make_function(*lines, result=VECTOR):
    """Returns a function with the argument %x and the result %y."""
    body = "".join(f"  {line}\n" for line in lines)
    return f"func.func @main(%x: {VECTOR}) -> {result} {{\n{body}  return %y : {result}\n}}\n"


def save_model(nxcc, model):
    (nxcc.directory / "m.mlir").write_bytes(model.encode() if isinstance(model, str) else model)


def compile_model(nxcc, model, *flags, status=0):
    save_model(nxcc, model)
    return nxcc("compile", "m.mlir", "--target=trn1", "-o", "m.neff", *flags, status=status)


def check_model(nxcc, model):
    save_model(nxcc, model)
    return json.loads(nxcc("check", "m.mlir", "--target=trn1", "--json", status=None).stdout)


def read_and_replace(path, old, new):
    content = path.read_bytes()
    assert content.count(old) == 1
    return content.replace(old, new)


@pytest.mark.parametrize("name", ["step.mlir", "step.mlirbc", "step.export"])
def test_names_lines_and_donations_are_preserved(nxcc, name):
    report = check_model(nxcc, (DATA / name).read_bytes())
    assert report["module"] == "jit_step"
    assert report["memory"]["aliased_bytes"] == 16
    assert ("jit(step)/mul", "step.py:9") in [
        (tensor["op_name"], tensor["source"]) for tensor in report["largest_tensors"]]
    # The sort is in a separate function, and only its call site has a source line.
    assert report["findings"][0]["sites"][0]["source"] == "step.py:9"

    compile_model(nxcc, (DATA / name).read_bytes())
    info = json.loads(nxcc("neff-info", "m.neff", "--json").stdout)
    assert [io_spec["label"] for io_spec in info["inputs"]] == ["params['w']", "x"]
    assert [io_spec["label"] for io_spec in info["outputs"]] == ["result['w']", "result['y']"]
    w, y = run_compiled(nxcc, w=np.float32([[3, 4], [1, 2]]), x=np.float32([1, 1]))
    assert w.tolist() == [[6, 8], [2, 4]] and y.tolist() == [3, 7]


@pytest.mark.parametrize("name", ["step.mlir", "step.mlirbc", "step.export"])
def test_reads_a_pipe(nxcc, name):
    result = nxcc("check", "-", "--target=trn1", "--json", input=(DATA / name).read_bytes(),
                  text=False)
    assert json.loads(result.stdout)["module"] == "jit_step"


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: ("// a note\n" + text).replace("\n", "\r").encode(),
    "utf-8 mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "tabs and no last newline": lambda text: text.replace("  ", "\t").rstrip().encode(),
    "comments first": lambda text: ("\n// caf\xe9 }\n\n" + text).encode(),
}


@pytest.mark.parametrize("method", SAVED)
def test_text_as_editors_save_it_produces_the_same_neff(nxcc, method):
    text = (DATA / "step.mlir").read_text()
    compile_model(nxcc, text)
    clean = (nxcc.directory / "m.neff").read_bytes()
    compile_model(nxcc, SAVED[method](text))
    assert (nxcc.directory / "m.neff").read_bytes() == clean


def test_module_copied_without_its_locations_is_read(nxcc):
    text = re.sub(r"(?m)^#loc.*\n", "", (DATA / "step.mlir").read_text())
    assert check_model(nxcc, text)["ok"]


ADD = f"%y = stablehlo.add %x, %x : {VECTOR}"
QUANTIZED = "tensor<2x!quant.uniform<i8:f32, 0.5:3>>"
REFUSALS = [
    (make_function(ADD.replace("add", "adds")), "m.mlir:2:8: unknown operator 'stablehlo.adds'",
     "did you mean 'stablehlo.add'"),
    (make_function(f'%y = "torch.aten.relu"(%x) : ({VECTOR}) -> {VECTOR}'),
     "m.mlir:2:8: unknown operator 'torch.aten.relu'", "finish lowering"),
    (make_function(ADD.replace("stablehlo", "mhlo")), "unknown operator 'mhlo.add'", "MHLO"),
    (make_function(f"%q = stablehlo.uniform_quantize %x : ({VECTOR}) -> {QUANTIZED}"),
     "m.mlir:2:3: the type !quant.uniform (a quantized type) is not supported", "explicit scales"),
    (make_function(ADD.replace("%x,", "%z,")), "m.mlir:2:22: '%z' is not defined", "^"),
    (make_function(ADD, ADD), "m.mlir:3:3: '%y' is already defined", "^"),
    (make_function(ADD.replace(" :", "\xa0:")), "m.mlir:2:28: expected ':'", "not ASCII"),
    (make_function(ADD)[:-2], "found the end of the file", "truncated"),
    (make_function(ADD, result=SCALAR), "m.mlir:3:15: operand 0 is declared as f32[]", "f32[2]"),
    (make_function(f"%y = stablehlo.reshape %x : ({VECTOR}) -> tensor<3xf32>",
                   result="tensor<3xf32>"),
     "m.mlir:2:3: invalid reshape instruction reshape.y", "NCC_EVRF064"),
    (make_function(f'%y = "stablehlo.transpose"(%x) : ({VECTOR}) -> {VECTOR}'),
     "m.mlir:2:3: invalid stablehlo.transpose: missing the attribute 'permutation'", "^"),
    (make_function(f"%y = stablehlo.constant dense<[1.0, 2.0, 3.0]> : {VECTOR}"),
     "m.mlir:2:33: expected 2 values along dimension 0 of f32[2], found more", "^"),
    (make_function("%y = stablehlo.constant dense<256> : tensor<i8>"), "a value of type s8",
     "'256'"),
    (make_function(f"%y = stablehlo.constant dense_resource<w> : {VECTOR}"),
     "m.mlir:2:3: the file does not contain the resource 'w'", "entire file"),
    (make_function(f"%y = stablehlo.constant dense_resource<__elided__> : {VECTOR}"), "elided",
     "dump"),
    (make_function(f"%y = call @main(%x) : ({VECTOR}) -> {VECTOR}"), "'main' calls itself", "2:3"),
    (make_function(f"%y = call @f(%x) : ({VECTOR}) -> {VECTOR}"), "does not define 'f'", "2:3"),
    (make_function(ADD).replace("main", "f") + make_function(ADD).replace("main", "g"),
     "no function @main, and 2 public ones", "name the function"),
    (make_function(f'%y = "stablehlo.sort"(%x) ({{ ^b(%a: {SCALAR}, %b: {SCALAR}):',
                   f"%z = stablehlo.negate %x : {VECTOR}",
                   f"stablehlo.return %z : {VECTOR} }}) : ({VECTOR}) -> {VECTOR}"),
     "m.mlir:3:3: stablehlo.negate uses a value from outside its region", "as an operand"),
    ("```mlir\n" + make_function(ADD), "MLIR text with other lines before it", "remove"),
    # The limits.
    (make_function(*['"stablehlo.case"(%x) ({'] * 70), "regions are nested more than 64 deep",
     "limit"),
    ("#a = " + "[" * 300, "nested more than 256 deep", "limit"),
    ("!t0 = tuple<>\n" + "".join(f"!t{i + 1} = tuple<!t{i}, !t{i}>\n" for i in range(60)),
     "a tuple has more nested elements than the file has bytes", "limit"),
    (make_function(f'%y = "stablehlo.reverse"(%x) {{dimensions = dense<0> : tensor<{10**12}xi64>}}'
                   f" : ({VECTOR}) -> {VECTOR}"), "would exceed the memory limit", "2:3"),
    (make_function(f"%y = stablehlo.constant dense<[1.0]> : tensor<{10**12}xf32>"),
     "found fewer", "2:33"),
    # Bytecode.
    ((DATA / "quantized.mlirbc").read_bytes(), "m.mlir: at byte ", "a quantized type"),
    ((DATA / "foreign.mlirbc").read_bytes(), "m.mlir: at byte ", "operator 'torch.aten.relu'"),
    ((DATA / "step.mlirbc").read_bytes()[:500], "m.mlir: at byte 500: expected", "truncated"),
    (read_and_replace(DATA / "step.mlirbc", b"ML\xefR\x0d", b"ML\xefR\x0f"), "at byte 4",
     "MLIR bytecode version 7 is not supported"),
    (read_and_replace(DATA / "step.export", b"multiply_v1", b"multiply_v9"),
     "'vhlo.multiply_v9' is a newer version", "older version of StableHLO"),
    # An operator with another's properties is what a later release's layout looks like.
    (read_and_replace(DATA / "step.mlirbc", b"\0compare\0", b"\0reverse\0"),
     "stablehlo.reverse has 2 properties, which matches no known layout", "as text"),
]


@pytest.mark.parametrize("model, message, detail", REFUSALS, ids=range(len(REFUSALS)))
def test_rejection_reports_the_cause_and_location(nxcc, model, message, detail):
    said = compile_model(nxcc, model, status=70).stderr
    assert message in said and detail in said


def attach_attribute(position, attribute):
    """Returns a model that has `attribute` at `position`."""
    model, dictionary = make_function(ADD), f"{{{attribute}}}"
    return {
        "operation": make_function(ADD.replace(" :", f" {dictionary} :")),
        "identity": make_function(f'%y = "builtin.unrealized_conversion_cast"(%x) {dictionary} : '
                                  f"({VECTOR}) -> {VECTOR}"),
        "argument": model.replace(") ->", f" {dictionary}) ->"),
        "result": model.replace(f"-> {VECTOR}", f"-> ({VECTOR} {dictionary})"),
        "function": model.replace(" {\n", f" attributes {dictionary} {{\n"),
        "module": f"module attributes {dictionary} {{\n{model}}}\n",
    }[position]


@pytest.mark.parametrize("position", ["operation", "identity", "argument", "result", "function",
                                      "module"])
@pytest.mark.parametrize("attribute", ["vendor.saturating = #vendor<a -> [b]>",
                                       "mhlo.saturating = true"])
def test_unknown_attribute_is_reported_with_any_prefix(nxcc, position, attribute):
    model = attach_attribute(position, f'{attribute}, mhlo.memory_kind = "device"')
    assert [finding["rule"]
            for finding in check_model(nxcc, model)["findings"]] == ["unknown-attribute"]
    stderr = compile_model(nxcc, model, status=70).stderr
    assert "saturating" in stderr and "memory_kind" not in stderr
    compile_model(nxcc, model, "--ignore-unknown-attributes")


def test_unknown_attribute_without_a_prefix_is_reported_only_on_an_operation(nxcc):
    result = compile_model(nxcc, attach_attribute("operation", "saturating"), status=70)
    assert "stablehlo_saturating" in result.stderr
    compile_model(nxcc, attach_attribute("function", 'note = "text"'))


@pytest.mark.parametrize("position", ["operation", "identity", "argument", "result"])
@pytest.mark.parametrize("attribute", ['mhlo.sharding = "{devices=[2"', "mhlo.sharding = 2",
                                       'mhlo.sharding = "{replicated} 2"', 'sdy.sharding = "x"'])
def test_malformed_sharding_is_an_error(nxcc, position, attribute):
    result = compile_model(nxcc, attach_attribute(position, attribute), status=70)
    assert "cannot parse the sharding" in result.stderr


def test_sharding_may_be_a_serialized_message(nxcc):
    model = attach_attribute("argument", r'mhlo.sharding = "\08\03\1A\01\02\22\02\00\01"')
    assert check_model(nxcc, model)["ranks"] == 2


def test_split_count_is_the_rank_count_of_an_all_to_all_without_groups(nxcc):
    model = make_function(f"""%y = "stablehlo.all_to_all"(%x) {{split_dimension = 0 : i64,
        concat_dimension = 0 : i64, split_count = 2 : i64,
        replica_groups = dense<> : tensor<0x0xi64>}} : ({VECTOR}) -> {VECTOR}""")
    assert check_model(nxcc, model)["ranks"] == 2
    compile_model(nxcc, model, "--ranks=1", status=70)


DYNAMIC = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = stablehlo.concatenate %x, %x, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}"""


@pytest.mark.parametrize("model", [
    DYNAMIC, DYNAMIC.replace("xf32>", "xf32, #stablehlo.bounds<8>>"),
    (DATA / "polymorphic.vhlo").read_bytes()], ids=["unbounded", "bounded", "exported"])
def test_dynamic_shapes_are_findings(nxcc, model):
    errors = [actual
              for actual in check_model(nxcc, model)["findings"] if actual["severity"] == "error"]
    assert [(actual["rule"], actual["code"]) for actual in errors] == [
        ("dynamic-shape", "NCC_EMOD025")]
    assert "NCC_EMOD025" in compile_model(nxcc, model, status=70).stderr


def test_cpu_lowering_error_suggests_the_jax_call(nxcc):
    model = make_function(
        f"%y = stablehlo.custom_call @lapack_spotrf_ffi(%x) : ({VECTOR}) -> {VECTOR}")
    line = 'jax.jit(f).trace(*args).lower(lowering_platforms=("neuron",))'
    assert line in check_model(nxcc, model)["findings"][0]["remedy"]
    assert line in compile_model(nxcc, model, status=70).stderr


@pytest.mark.parametrize("model, message", [
    ((DATA / "polymorphic.vhlo").read_bytes(), "NCC_EMOD025"),
    ((DATA / "quantized.mlirbc").read_bytes(), ""),
    (make_function(f"%y = stablehlo.custom_call @lapack_f(%x) : ({VECTOR}) -> {VECTOR}").encode(),
     "NCC_EVRF015")], ids=["finding", "unreadable", "text"])
def test_vendor_gets_the_file_unchanged_after_the_early_check(nxcc, model, message):
    vendor = nxcc.directory / "vendor"
    vendor.write_text('#!/bin/sh\ncp "$2" seen && echo neff >m.neff\n')
    vendor.chmod(0o755)
    assert message in compile_model(nxcc, model, "--backend=vendor", "--vendor-cc=./vendor").stderr
    assert (nxcc.directory / "seen").read_bytes() == model
