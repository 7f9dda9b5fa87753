"""--kernel NAME=MODEL, which replaces an NKI kernel on the host back end."""
import base64
import json
from pathlib import Path

import numpy as np
import pytest
from batch_helpers import get_column, run_batch
from hlo_runner import compile_lines, run_hlo

pytestmark = pytest.mark.usefixtures("in_scratch")
X = np.float32([1.001, 2, 3])


def format_kernel_call(shape, operand, **config):
    encoded = json.dumps({"kernel_version": 1, "func_name": "ops.scale", **config}).encode()
    return (f'{shape} custom-call({operand}), custom_call_target="AwsNeuronCustomNativeKernel", '
            f'backend_config="{base64.b64encode(encoded).decode()}"\n')


def write_reference(path, size, opcode):
    shape = f"tensor<{size}xf32>"
    Path(path).write_text(f"func.func @main(%x: {shape}) -> {shape} {{\n"
                          f"%y = stablehlo.{opcode} %x, %x : {shape}\nreturn %y : {shape}\n}}")


CALL = "ROOT y = " + format_kernel_call("f32[3]", "x")


def test_refusal_names_the_kernel_its_signature_and_the_flag(nxcc):
    message = compile_lines(nxcc, CALL, status=70, x=X).stderr
    assert "'ops.scale', whose signature is (f32[3]) -> f32[3]" in message
    assert "--kernel ops.scale=MODEL" in message


def test_each_call_uses_the_reference_with_its_signature(nxcc):
    write_reference("three.mlir", 3, "add")
    write_reference("two.mlir", 2, "multiply")
    callee = f"f {{ p = f32[2] parameter(0)\n ROOT r = {format_kernel_call('(f32[2])', 'p')} }}"
    lines = (f"a = {format_kernel_call('f32[3]', 'x')} b = f32[2] slice(a), slice={{[0:2]}}\n"
             "ROOT y = (f32[2]) call(b), to_apply=f")
    actual = run_hlo(nxcc, lines, "--kernel scale=three.mlir --kernel=ops.scale=two.mlir", callee,
                     x=X)
    np.testing.assert_array_equal(actual, (X + X)[:2] ** 2)


def test_reference_is_exempt_from_auto_cast_and_passes_the_golden_comparison(nxcc):
    write_reference("r.mlir", 3, "multiply")
    np.save("x.npy", X)
    actual = run_hlo(nxcc, CALL, "--kernel scale=r.mlir --auto-cast=all --images x.npy", x=X)
    np.testing.assert_array_equal(actual, X * X)


@pytest.mark.parametrize("value, status, message", [
    ("scale=r.mlir", 70, "but its reference r.mlir has (f32[2]) -> f32[2]"),
    ("other=r.mlir", 70, "--kernel ops.scale=MODEL"),
    ("scale=m.hlo", 70, "cannot execute the NKI kernel"),
    ("r.mlir", 2, "expected NAME=MODEL"),
    ("scale=absent", 2, "'absent' does not exist"),
])
def test_unusable_reference_is_rejected(nxcc, value, status, message):
    write_reference("r.mlir", 2, "add")
    assert message in compile_lines(nxcc, CALL, f"--kernel {value}", status=status, x=X).stderr


def test_output_cannot_overwrite_a_reference(nxcc):
    write_reference("r.mlir", 3, "add")
    contents = Path("r.mlir").read_text()
    compile_lines(nxcc, CALL, "--kernel scale=r.mlir -o r.mlir", status=70, x=X)
    assert Path("r.mlir").read_text() == contents


def test_batch_compiles_again_when_a_reference_changes(nxcc):
    compile_lines(nxcc, CALL, status=70, x=X)
    flags = ["--", "--target=trn1", "--backend=host", "--kernel", "scale=r.mlir"]
    statuses = []
    for opcode in ("add", "add", "multiply"):
        write_reference("r.mlir", 3, opcode)
        statuses += get_column(run_batch(nxcc, "m.hlo", flags=flags), "status")
    assert statuses[0] == statuses[2] == "compiled" != statuses[1]


def test_diff_decodes_the_backend_config(nxcc):
    for name in "ab":
        call = format_kernel_call("f32[3]", "x", klir_binary={"binary": f"/{name}.klir"}, grid=[2])
        Path(name).write_text(f"ENTRY e {{ x = f32[3] parameter(0)\n ROOT y = {call} }}")
    report = nxcc("diff", "a", "b", status=1).stdout
    assert "backend_config.klir_binary.binary" in report
    assert "/a.klir" in report and "/b.klir" in report and "grid" not in report
