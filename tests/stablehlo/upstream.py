"""Run the test programs of openxla/stablehlo on the host back end, and count the outcomes.

usage: python upstream.py NXCC CHECKOUT [GLOB [COMPILE_FLAG...]]

A program checks itself with `check.expect_*` operations. Each of those becomes a pair of results,
which are compared here by upstream's rules. A pair that breaks the rule, but is within the rounding
error of its type, counts as `close`: upstream's answers come from one particular order of sums.
"""

import ast
import collections
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TYPE = r"tensor<[^<>]*(?:<[^<>]*>)?>"
VALUE = r"%[\w#.]+"
CHECK = re.compile(
    rf"(?:stablehlo\.custom_call @)?check\.expect_(?P<rule>eq|almost_eq|close)(?:_const)?[ (]\s*"
    rf"(?P<got>{VALUE}),\s*(?P<wanted>{VALUE}|dense<[^>]*>)(?P<options>(?:[^:{{]|{{[^}}]*}})*)"
    rf":\s*\(?(?P<type>{TYPE})(?:, {TYPE}(?:\) -> \(\))?)?(?P<after> {{[^}}\n]*}})?")
MANTISSA_BITS = {"f64": 52, "f32": 23, "f16": 10, "bf16": 7}


class Check(NamedTuple):
    rule: str
    bound: float  # for almost_eq a distance, and for close a count of units in the last place
    epsilon: float


def list_programs(checkout: Path, pattern: str) -> Iterator[tuple[str, str, str]]:
    """Yields each test program with its suite and name."""
    for suite in ("testdata", "tests/interpret", "tests/interpret/chlo"):
        for path in sorted((checkout / "stablehlo" / suite).glob(f"{pattern}.mlir")):
            for number, text in enumerate(path.read_text().split("// -----")):
                if "check." in text:
                    bare = re.sub(r"//.*", "", text)
                    yield suite.removesuffix("/chlo"), f"{path.name}:{number}", bare


def rewrite_checks(text: str) -> tuple[str, list[Check]]:
    """The function that holds the checks becomes main, and returns what they compare."""
    checks: list[Check] = []
    results: list[tuple[str, str]] = []

    def replace(match: re.Match[str]) -> str:
        supplied, expected = match["type"], match["wanted"]
        element = re.findall(r"[a-z]+\d\w*", re.sub(r"(?<=[<x])(\d+x)+", "", supplied))[-1]
        wide = "i64" if "i" in element else "f64"
        printed = supplied if "complex" in supplied else supplied.removesuffix(
            f"{element}>") + f"{wide}>"
        lines = []
        if expected.startswith("dense"):
            lines.append(f"%wanted{len(checks)} = stablehlo.constant {expected} : {supplied}")
            expected = f"%wanted{len(checks)}"
        for value in (match["got"], expected):
            results.append((f"%checked{len(results)}", printed))
            lines.append(
                f"{results[-1][0]} = stablehlo.convert {value} : ({supplied}) -> {printed}")
        stated = re.search(r"(?:tolerance|max_ulp_difference) = ([\d.e+-]+)",
                           match["options"] + (match["after"] or ""))
        is_call = match[0].startswith("stablehlo")
        usual = {"close": (1, 3), "almost_eq": (1e-4, 1e-3), "eq": (0, 0)}[match["rule"]][is_call]
        epsilon = 0.0 if wide == "i64" else 2.0 ** -MANTISSA_BITS.get(element, 2)
        checks.append(Check(match["rule"], float(stated[1]) if stated else usual, epsilon))
        return "\n".join(lines)

    start = text.rindex("func.func", 0, text.index("check."))
    body = CHECK.sub(replace, text[start:])
    names, types = (", ".join(result[i] for result in results) for i in (0, 1))
    body = re.sub(r"func\.func[^\n]*{", f"func.func @main() -> ({types}) {{", body, count=1)
    last = body.rindex(results[-1][0]) if results else 0
    termination = re.sub(r"(?<![\w.])(func\.|stablehlo\.)?return\b.*", f"return {names} : {types}",
                         body[last:], count=1)
    return text[:start] + body[:last] + termination, checks


def evaluate_check(check: Check, actual: NDArray[np.float64], expected: NDArray[np.float64]) -> str:
    if np.iscomplexobj(actual):
        actual, expected = (np.stack([x.real, x.imag]).astype(np.float64)
                            for x in (actual, expected))
    same = (actual == expected) | ((actual != actual) & (expected != expected))
    if check.epsilon == 0 or same.all():
        return "pass" if same.all() else "wrong"
    with np.errstate(all="ignore"):
        distance = abs(actual - expected)
        unit = check.epsilon * 2 ** np.floor(np.log2(np.minimum(abs(actual), abs(expected))))
        if (same | (distance <= check.bound * (unit if check.rule == "close" else 1))).all():
            return "pass"
        scale = abs(expected[np.isfinite(expected)]).max(initial=0)
        return "close" if (same | (distance <= 16 * check.epsilon * scale)).all() else "wrong"


def parse_literal(text: str, kind: str) -> NDArray[np.float64]:
    *sizes, element = kind.removeprefix("tensor<").removesuffix(">").split("x")
    dtype = re.sub(r"^(u?)i", r"\1int", element).replace("f", "float")
    values = np.array(ast.literal_eval(text.strip()), dtype)
    return np.broadcast_to(values, [int(size) for size in sizes])


def run_program(nxcc: Path, directory: Path, text: str, flags: list[str], *inputs: str) -> str:
    """Returns the error message, if any."""
    (directory / "model.mlir").write_text(text)
    for line in (["compile", "model.mlir", "--target=trn1", "--backend=host", *flags,
                  "--internal-hlo2tensorizer-options=--verify-hlo=false"],
                 ["run", "file.neff", *inputs, "--output-dir", "out"]):
        ran = subprocess.run([nxcc, *line], cwd=directory, capture_output=True, text=True)
        if ran.returncode != 0:
            return ran.stderr.partition("[ERROR]")[2].strip().partition("\n")[0] or "failed"
    return ""


def run_parallel_case(nxcc: Path, directory: Path, text: str, flags: list[str]) -> tuple[str, str]:
    """One function on a grid of replicas and partitions. Its operands are the ranks' in turn."""
    call = re.search(r'run_parallel"\(([^)]*)\)\s*{\s*programs\s*=\s*\[(.*?\])\]\s*}', text, re.S)
    names = set(re.findall(r"@\w+", call[2])) if call else set()
    if not call or len(names) > 1:
        return "needs upstream's interpreter", ""
    grid = [row.count("@") for row in re.findall(r"\[([^\]]*)\]", call[2])]
    dense = rf"dense<([^>]*)> : ({TYPE})"
    constants = {name: parse_literal(values, kind) for name, values, kind
                 in re.findall(rf"({VALUE}) = stablehlo.constant {dense}", text)}
    operands = [constants[name] for name in re.findall(VALUE, call[1])]
    for number, array in enumerate(operands):
        rank, index = divmod(number, len(operands) // sum(grid))
        (directory / f"in/rank{rank}").mkdir(parents=True, exist_ok=True)
        np.save(directory / f"in/rank{rank}/input{index}.npy", array)
    functions = text[text.index("func.func"):text.rindex("func.func @main")]
    module = (f"module attributes {{mhlo.num_replicas = {len(grid)}, mhlo.num_partitions = "
              f"{grid[0]}}} {{\n{functions.replace(names.pop() + '(', '@main(')}\n}}")
    error = run_program(nxcc, directory, module, flags, *(["--input-dir=in"] if operands else []))
    if error:
        return "refused", error
    outputs = [np.load(path) for path in sorted(directory.glob("out/**/output*.npy"))]
    checks = re.findall(rf"check.expect_eq_const %\w+(?:#(\d+))?,\s*{dense}", text)
    right = [np.array_equal(outputs[int(n or 0)], parse_literal(*expected)) for n,
             *expected in checks]
    return "pass" if right and all(right) else "wrong", ""


def run_case(nxcc: Path, directory: Path, text: str, flags: list[str]) -> tuple[str, str]:
    if "interpreter." in text:
        return run_parallel_case(nxcc, directory, text, flags)
    text, checks = rewrite_checks(text)
    error = run_program(nxcc, directory, text, flags)
    if error:
        return "refused", error
    outputs = [np.load(directory / f"out/output{i}.npy") for i in range(2 * len(checks))]
    results = {evaluate_check(check, *outputs[2 * i:2 * i + 2]) for i, check in enumerate(checks)}
    return max(results, key=("pass", "close", "wrong").index), ""


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    nxcc, checkout = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    tally: collections.Counter[tuple[str, str]] = collections.Counter()
    for suite, name, text in list_programs(checkout, sys.argv[3] if len(sys.argv) > 3 else "*"):
        with tempfile.TemporaryDirectory() as directory:
            result, reason = run_case(nxcc, Path(directory), text, sys.argv[4:])
        tally[suite, result] += 1
        if result != "pass":
            print(f"{result}: {suite}/{name} {reason}", flush=True)
    for (suite, result), count in sorted(tally.items()):
        print(f"{count:5} {result} in {suite}")


if __name__ == "__main__":
    main()
