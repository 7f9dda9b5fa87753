#!/usr/bin/env python3
"""Compares a cache hit with cp and with a ccache hit, and times a hit among 10,000 entries.

The model is a 2 MB HloModuleProto of small instructions with source locations. The vendor compiler
is a mock that copies a NEFF. ccache compiles a C file that includes six libc headers. The cases are
interleaved in a seeded random order, and each output is removed before it is written. Requires
ccache and a C compiler.
"""
import argparse
import hashlib
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODEL_BYTES, LARGE_NEFF_BYTES, SMALL_NEFF_BYTES = 2_000_000, 100_000_000, 50_000
ENTRY_COUNT = 10_000
HEADERS = ["stdio", "stdlib", "string", "math", "unistd", "pthread"]
CONSOLE_SCRIPT = f"""#!{sys.executable}
import sys
from neuronxcc import main
sys.exit(main())
"""
PACKAGE = """import os, shutil, sys
def main():
    if sys.argv[1] == "--version":
        print("NeuronX Compiler version 2.21.0+aa", file=sys.stderr)
        return
    with open("compiles", "a") as log:
        print(file=log)
    shutil.copy(os.environ["NEFF"], "out")
"""

Case = tuple[list[str], dict[str, str]]


def encode_varint(number: int) -> bytes:
    if number < 128:
        return bytes([number])
    return bytes([number & 127 | 128]) + encode_varint(number >> 7)


def encode_field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return encode_varint(number << 3) + encode_varint(value)
    return encode_varint(number << 3 | 2) + encode_varint(len(value)) + value


def encode_model(size: int) -> bytes:
    layout = encode_field(1, bytes([2, 1, 0]))
    shape = encode_field(2, 11) + encode_field(3, bytes([8, 64, 64])) + encode_field(5, layout)
    instructions = bytearray()
    last_id = 0
    while len(instructions) < size:
        last_id += 1
        metadata = (encode_field(1, b"aten__neg")
                    + encode_field(2, b"model/layer%d/aten__neg" % last_id)
                    + encode_field(3, b"/home/user/project/models/network.py")
                    + encode_field(4, last_id))
        operand = encode_field(36, encode_varint(last_id - 1)) if last_id > 1 else b""
        opcode = b"negate" if operand else b"parameter"
        instructions += encode_field(
            2, encode_field(1, b"value.%d" % last_id) + encode_field(2, opcode)
            + encode_field(3, shape) + encode_field(7, metadata) + encode_field(35, last_id)
            + operand)
    computation = (encode_field(1, b"main") + bytes(instructions) + encode_field(5, 1)
                   + encode_field(6, last_id))
    return encode_field(1, b"model") + encode_field(3, computation) + encode_field(6, 1)


def populate_cache(cache: Path) -> None:
    """Adds dummy entries, which match no key, until `cache` has ENTRY_COUNT entries."""
    [entry] = cache.glob("v1/entries/*/*")
    for number in range(ENTRY_COUNT - 1):
        name = hashlib.sha256(b"%d" % number).hexdigest()
        path = entry.parents[1] / name[:2] / f"{name[:16]}-{name}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"entry")


def prepare_cases(nxcc: Path, directory: Path) -> dict[str, Case]:
    (directory / "large.pb").write_bytes(encode_model(MODEL_BYTES))
    (directory / "small.pb").write_bytes(encode_model(MODEL_BYTES // 100))
    (directory / "large.neff").write_bytes(random.Random(0).randbytes(LARGE_NEFF_BYTES))
    (directory / "small.neff").write_bytes(random.Random(0).randbytes(SMALL_NEFF_BYTES))
    (directory / "neuronxcc").mkdir()
    (directory / "neuronxcc/__init__.py").write_text(PACKAGE)
    (directory / "vendor").write_text(CONSOLE_SCRIPT)
    (directory / "vendor").chmod(0o755)
    source = directory / "main.c"
    source.write_text("".join(f"#include <{name}.h>\n" for name in HEADERS) + "int x;\n")
    os.utime(source, (0, 0))  # ccache does not cache a source file with a recent mtime
    env = {"PATH": os.defpath, "HOME": str(directory)}

    def make_hit_case(graph: str, neff: str, cache: str) -> Case:
        line = f"compile {graph}.pb --target=trn1 -o out --vendor-cc=./vendor --cache={cache}"
        return [str(nxcc), *line.split()], {**env, "NEFF": f"{neff}.neff"}

    cases = {
        "cp": ([shutil.which("cp") or "cp", "large.neff", "out"], env),
        "large": make_hit_case("large", "large", "a"),
        "ccache": ([shutil.which("ccache") or "ccache", "cc", "-c", "main.c", "-o", "out"], env),
        "small NEFF": make_hit_case("large", "small", "b"),
        "small both": make_hit_case("small", "small", "c"),
        "populated": make_hit_case("small", "small", "d"),
    }
    time.sleep(1.1)
    for argv, variables in cases.values():
        subprocess.run(argv, env=variables, check=True, capture_output=True)
    populate_cache(directory / "d")
    os.sync()
    return cases


def measure_ms(argv: list[str], env: dict[str, str]) -> float:
    os.unlink("out")
    discard_stdout = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(argv[0], argv, env, file_actions=discard_stdout), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"{argv} failed with wait status {status}")
    return elapsed * 1000


def measure_medians(cases: dict[str, Case], names: list[str], rounds: int) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in names}
    rng = random.Random(0)
    for _ in range(rounds):
        for name in rng.sample(names, len(names)):
            samples[name].append(measure_ms(*cases[name]))
    return {name: statistics.median(times) for name, times in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nxcc", nargs="?", type=Path, default=Path("build/nxcc"))
    nxcc = parser.parse_args().nxcc.resolve()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        cases = prepare_cases(nxcc, Path(directory))
        compile_log = Path("compiles").read_text()
        ms = measure_medians(cases, ["cp", "large"], 30)
        ms |= measure_medians(cases, ["ccache", "small NEFF", "small both", "populated"], 300)
        if Path("compiles").read_text() != compile_log:
            raise SystemExit("expected only cache hits, but a timed run invoked the mock compiler")

    print(f"{'cache hit':<26}{'ms':>8}  {'baseline':<24}{'ms':>8}{'ratio':>7}{'goal':>6}")
    for name, hit_ms, baseline_name, baseline_ms, target_ratio in [
        ("2 MB model, 100 MB NEFF", ms["large"], "1.5 x cp + 20 ms", 1.5 * ms["cp"] + 20, 1.0),
        ("2 MB model, 50 kB NEFF", ms["small NEFF"], "a ccache hit", ms["ccache"], 2.0),
        ("20 kB model, 50 kB NEFF", ms["small both"], "a ccache hit", ms["ccache"], 2.0),
        ("among 10,000 entries", ms["populated"], "the only entry", ms["small both"], 1.1),
    ]:
        print(f"{name:<26}{hit_ms:8.2f}  {baseline_name:<24}{baseline_ms:8.2f}"
              f"{hit_ms / baseline_ms:7.2f}{target_ratio:6.1f}")


if __name__ == "__main__":
    main()
