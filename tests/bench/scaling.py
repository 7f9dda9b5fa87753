"""Compare the time and memory of `compile` and `check` at 100,000 and 10,000 instructions.

usage: python scaling.py NXCC [COMMAND/GRAPH/MEASURE...]

Linear scaling gives a ratio of at most 10. Each graph stresses a different structure: `layers` is a
deep network, `chain` a sequence of elementwise operations, `wide` keeps every value live until the
end, `calls` has one computation per 4 instructions, and `tuple_parameter` and `loop_state` unpack
a tuple whose element count is proportional to the instruction count.
"""

import statistics
from collections.abc import Iterator

from harness import MIB, ROUNDS, Nxcc, report_ratios

SIZES = (100_000, 10_000)
MATRIX, ROW = "f32[16,64]", "f32[16]"
SUM = "sum {\na = f32[] parameter(0)\nb = f32[] parameter(1)\nROOT c = f32[] add(a, b)\n}"
ENTRY = f"ENTRY main {{\nx0 = {MATRIX} parameter(0)\nzero = f32[] constant(0)"


def generate_layers(size: int) -> Iterator[str]:
    yield SUM + "\n" + ENTRY
    for i in range(size // 10):
        yield f"""w{i} = f32[64,64] parameter({i + 1})
            d{i} = {MATRIX} dot(x{i}, w{i}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
            t{i} = {MATRIX} tanh(d{i})
            r{i} = {MATRIX} add(t{i}, x{i})
            q{i} = {MATRIX} multiply(r{i}, r{i})
            s{i} = {ROW} reduce(q{i}, zero), dimensions={{1}}, to_apply=sum
            n{i} = {ROW} rsqrt(s{i})
            b{i} = {MATRIX} broadcast(n{i}), dimensions={{0}}
            m{i} = {MATRIX} multiply(r{i}, b{i})
            x{i + 1} = {MATRIX} maximum(m{i}, t{i})"""


def generate_chain(size: int) -> Iterator[str]:
    yield ENTRY
    for i in range(size):
        yield f"x{i + 1} = {MATRIX} " + (f"add(x{i}, x0)" if i % 2 else f"tanh(x{i})")


def generate_wide(size: int) -> Iterator[str]:
    yield ENTRY
    half = size // 2
    for i in range(half):
        yield f"x{i + 1} = {MATRIX} sine(x{i})"
    for i in range(half, 2 * half):
        yield f"x{i + 1} = {MATRIX} multiply(x{i}, x{2 * half - i - 1})"


def generate_calls(size: int) -> Iterator[str]:
    for i in range(size // 4):
        yield f"f{i} {{\np = {MATRIX} parameter(0)\nt = {MATRIX} tanh(p)"
        yield f"ROOT r = {MATRIX} add(t, p)\n}}"
    yield ENTRY
    for i in range(size // 4):
        yield f"x{i + 1} = {MATRIX} call(x{i}), to_apply=f{i}"


def unpack_tuple(name: str, count: int) -> Iterator[str]:
    for i in range(count):
        yield f"e{i} = {ROW} get-tuple-element({name}), index={i}\nn{i} = {ROW} negate(e{i})"
    yield f"ROOT t = ({', '.join([ROW] * count)}) tuple({', '.join(f'n{i}' for i in range(count))})"


def generate_tuple_parameter(size: int) -> Iterator[str]:
    yield f"ENTRY main {{\np = ({', '.join([ROW] * (size // 2))}) parameter(0)"
    yield from unpack_tuple("p", size // 2)


def generate_loop_state(size: int) -> Iterator[str]:
    state = f"({', '.join([ROW] * (size // 4))})"
    yield f"body {{\np = {state} parameter(0)"
    yield from unpack_tuple("p", size // 4)
    yield f"}}\ntest {{\np = {state} parameter(0)\nROOT c = pred[] constant(false)\n}}"
    yield f"ENTRY main {{\np = {state} parameter(0)"
    yield f"w = {state} while(p), body=body, condition=test"
    yield from unpack_tuple("w", size // 4)


GRAPHS = {"layers": generate_layers, "chain": generate_chain, "wide": generate_wide,
          "calls": generate_calls, "tuple_parameter": generate_tuple_parameter,
          "loop_state": generate_loop_state}


def measure_case(nxcc: Nxcc, name: str) -> tuple[float, float]:
    command, graph, unit = name.split("/")
    commands = []
    for size in SIZES:
        nxcc.model = f"{size}.txt"
        text = "\n".join(["HloModule scaling", *GRAPHS[graph](size), "}\n"])
        (nxcc.directory / nxcc.model).write_text(text)
        check_argv = ["check", nxcc.model, "--target", "trn1"]
        commands.append(nxcc.get_compile_argv() if command == "compile" else check_argv)

    def measure_cost(argv: list[str]) -> float:
        if unit == "ms":
            return 1e3 * nxcc.time_command(argv)
        return nxcc.measure_peak_bytes(argv) / MIB

    rounds = [[measure_cost(argv) for argv in commands] for _ in range(ROUNDS)]
    large, small = (statistics.median(column) for column in zip(*rounds))
    return large, small


if __name__ == "__main__":
    names = [f"{command}/{graph}/{unit}"
             for command in ("compile", "check") for graph in GRAPHS for unit in ("ms", "MiB")]
    report_ratios(__doc__, ("", "100,000", "10,000"), names, measure_case)
