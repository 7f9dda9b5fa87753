"""Compare StableHLO import with MLIR's parser in jaxlib, and measure how it scales.

usage: python stablehlo.py NXCC [MEASURE/FORM...]          (with the Python that has JAX)

`mlir`      milliseconds to read and verify 100,000 operations, against ir.Module.parse, which does
            both. nxcc's value is the process's wall time minus that for a 10-operation module.
            The target ratio is 0.5.
`time`      the same time, against that for 10,000 operations; `memory` does the same for peak
            memory in MiB. Linear scaling gives a ratio of 10.
`constant`  the peak in MiB for a module with a constant of 1 GiB, against the file's size plus the
            constant's. It is 1 if the file is mapped and the constant is copied once.
"""

import functools
import io
import time
from collections.abc import Callable

from harness import MIB, ROUNDS, Nxcc, report_ratios
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

OPERATIONS, CONSTANT_BYTES = 100_000, 1 << 30
MATRIX, ROW, WEIGHT = "tensor<16x64xf32>", "tensor<16xf32>", "tensor<64x64xf32>"
FORMS = ("text", "bytecode", "artifact")
# These flags stop `compile` after the first job, and skip the target checks.
IMPORT_FLAGS = ["--pipeline", "HLOToTensorizer",
                "--internal-hlo2tensorizer-options=--verify-hlo=false"]


def generate_layer(i: int) -> str:
    """Returns the text of layer `i`: ten operations, including the two in the reducer."""
    return f"""
    %d{i} = stablehlo.dot_general %x{i}, %w, contracting_dims = [1] x [0],
        precision = [DEFAULT, DEFAULT] : ({MATRIX}, {WEIGHT}) -> {MATRIX}
    %t{i} = stablehlo.tanh %d{i} : {MATRIX}
    %r{i} = stablehlo.add %t{i}, %x{i} : {MATRIX}
    %c{i} = stablehlo.constant dense<{i}.5> : tensor<f32>
    %s{i} = stablehlo.reduce(%r{i} init: %c{i}) applies stablehlo.add across dimensions = [1]
        : ({MATRIX}, tensor<f32>) -> {ROW}
    %n{i} = stablehlo.rsqrt %s{i} : {ROW}
    %b{i} = stablehlo.broadcast_in_dim %n{i}, dims = [0] : ({ROW}) -> {MATRIX}
    %x{i + 1} = stablehlo.multiply %r{i}, %b{i} : {MATRIX}"""


def serialize_module(text: str, form: str) -> bytes:
    """Serializes the module `text` in `form` (one of FORMS) with MLIR's serializers."""
    with mlir.make_ir_context():
        module = ir.Module.parse(text)
        if form == "text":
            return str(module).encode()
        if form == "artifact":
            version = stablehlo.get_current_version()
            return bytes(stablehlo.serialize_portable_artifact(module, version))
        buffer = io.BytesIO()
        module.operation.write_bytecode(buffer)
        return buffer.getvalue()


@functools.cache
def build_network(operations: int, form: str) -> bytes:
    count = operations // 10
    body = "".join(map(generate_layer, range(count)))
    text = (f"func.func @main(%x0: {MATRIX}, %w: {WEIGHT}) -> {MATRIX} {{"
            f"{body}\nreturn %x{count} : {MATRIX}\n}}")
    return serialize_module(text, form)


def build_constant_module(form: str) -> bytes:
    kind = f"tensor<{CONSTANT_BYTES // 4}xf32>"
    text = (f'func.func @main() -> {kind} {{\n%c = stablehlo.constant dense<"0x'
            f'{"0000803F00000040" * (CONSTANT_BYTES // 8)}"> : {kind}\nreturn %c : {kind}\n}}')
    return text.encode() if form == "text" else serialize_module(text, form)


def prepare_import(nxcc: Nxcc, model: bytes) -> list[str]:
    (nxcc.directory / nxcc.model).write_bytes(model)
    return nxcc.get_compile_argv(*IMPORT_FLAGS)


def measure_ms(nxcc: Nxcc, model: bytes) -> float:
    argv = prepare_import(nxcc, model)
    return 1000 * min(nxcc.time_command(argv) for _ in range(2 * ROUNDS))


def measure_peak_mib(nxcc: Nxcc, model: bytes) -> float:
    return nxcc.measure_peak_bytes(prepare_import(nxcc, model)) / MIB


def measure_mlir_ms(model: bytes) -> float:
    """Returns MLIR's parse time for `model`, excluding context creation and module deallocation."""
    with mlir.make_ir_context():
        start = time.perf_counter()
        module = ir.Module.parse(model)
        seconds = time.perf_counter() - start
        del module
    return 1000 * seconds


def measure_case(nxcc: Nxcc, name: str) -> tuple[float, float]:
    kind, form = name.split("/")
    if kind == "constant":
        model = build_constant_module(form)
        return measure_peak_mib(nxcc, model), (len(model) + CONSTANT_BYTES) / MIB
    measure_cost: Callable[[Nxcc, bytes], float] = (
        measure_peak_mib if kind == "memory" else measure_ms)
    large, start = build_network(OPERATIONS, form), measure_cost(nxcc, build_network(10, form))
    large_cost = measure_cost(nxcc, large) - start
    if kind == "mlir":
        return large_cost, min(measure_mlir_ms(large) for _ in range(ROUNDS))
    return large_cost, measure_cost(nxcc, build_network(OPERATIONS // 10, form)) - start


if __name__ == "__main__":
    NAMES = [f"{kind}/{form}" for kind in ("mlir", "time", "memory") for form in FORMS]
    report_ratios(__doc__, ("measure", "nxcc", "baseline"), NAMES + ["constant/text"], measure_case)
