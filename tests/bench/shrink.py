"""Compare the compile attempts of `nxcc shrink` with those of standard ddmin on the instructions.

    tests/bench/shrink.py build/nxcc [--faults N] [MODEL.pb...]

A mock compiler reads each candidate, and fails if it contains the injected fault. N faults of each
kind (default 2) are injected at seeded random positions, in a generated graph of 9,605 instructions
and in each MODEL.pb. nxcc's count includes every compiler run: also the three confirmation runs and
the dimension reductions. ddmin's count is a best case: every subset is assumed to be a valid graph,
no subset is tested twice, and no result is confirmed. nxcc's overhead is the CPU time of the
process tree minus that of the mock compiler.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli" / "support"))
import faulty_vendor  # noqa: E402
from deep_graph import format_deep_graph  # noqa: E402
from faulty_vendor import Fault, Graph  # noqa: E402

KINDS = ("named", "unnamed", "far apart", "feeding")


def generate_fault(kind: str, graph: Graph, rng: random.Random) -> Fault:
    names = [name for name, instruction in graph.items()
             if instruction.opcode not in ("parameter", "constant", "tuple")]
    if kind == "far apart":
        third = len(names) // 3
        return {"needs": [rng.choice(names[:third]), rng.choice(names[-third:])]}
    if kind == "feeding":
        operations = set(names)
        pair = rng.choice([[operand, name] for name in names
                           for operand in graph[name].operands if operand in operations])
        return {"needs": pair, "feeds": pair}
    name = rng.choice(names)
    return {"needs": [name], "named": name if kind == "named" else None}


def count_ddmin_attempts(items: list[str], fails: Callable[[frozenset[str]], bool]) -> int:
    """Zeller and Hildebrandt's algorithm: each chunk, then each complement, then finer chunks."""
    tested: set[frozenset[str]] = set()

    def test_subset(subset: list[str]) -> bool:
        tested.add(frozenset(subset))
        return fails(frozenset(subset))

    chunk_count = 2
    while len(items) > 1:
        ranges = [(len(items) * k // chunk_count, len(items) * (k + 1) // chunk_count)
                  for k in range(chunk_count)]
        chunks = (items[a:b] for a, b in ranges)
        complements = (items[:a] + items[b:] for a, b in ranges)
        if chunk := next(filter(test_subset, chunks), None):
            items, chunk_count = chunk, 2
        elif complement := next(filter(test_subset, complements), None):
            items, chunk_count = complement, max(chunk_count - 1, 2)
        elif chunk_count < len(items):
            chunk_count = min(2 * chunk_count, len(items))
        else:
            break
    return len(tested)


def get_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_shrink(nxcc: Path, model: Path, fault: Fault) -> tuple[int, int, float]:
    """Returns (attempt count, remaining instruction count, nxcc's CPU seconds per attempt)."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        vendor = faulty_vendor.install_compiler(directory, [fault])
        start = get_cpu_seconds()
        argv = ["shrink", str(model), "-o", "small.pb", "--json", "--", "--target", "trn1"]
        result = subprocess.run([nxcc, *argv, "--vendor-cc", vendor], cwd=directory,
                                capture_output=True)
        seconds = get_cpu_seconds() - start
        if result.returncode != 0:
            sys.exit(f"{fault}: {result.stderr.decode(errors='replace')}")
        runs = faulty_vendor.read_runs(directory)
        small = faulty_vendor.read_graph((directory / "small.pb").read_bytes())
    if not faulty_vendor.has_fault(small, fault) or json.loads(result.stdout)["tries"] != len(runs):
        sys.exit(f"{fault}: small.pb lacks the fault, or JSON key 'tries' is not {len(runs)}")
    return len(runs), len(small), (seconds - sum(run["seconds"] for run in runs)) / len(runs)


def measure_model(nxcc: Path, model: Path, count: int) -> None:
    graph = faulty_vendor.read_graph(model.read_bytes())
    print(f"{model.name}, {len(graph)} instructions")
    print(f"  {'fault kind':14} {'attempts':>8} {'max':>5} {'size':>5} {'CPU ms':>7} "
          f"{'ddmin':>6} {'ratio':>6}")
    for kind in KINDS:
        rng = random.Random(kind)
        faults = [generate_fault(kind, graph, rng) for _ in range(count)]
        results = [run_shrink(nxcc, model, fault) for fault in faults]
        attempts, final_sizes, overheads = zip(*results)
        baseline = statistics.mean(
            count_ddmin_attempts(list(graph), frozenset(fault["needs"]).issubset)
            for fault in faults)
        print(f"  {kind:16} {statistics.mean(attempts):6.1f} {max(attempts):5} "
              f"{max(final_sizes):5} {1000 * statistics.mean(overheads):7.1f} {baseline:6.1f} "
              f"{statistics.mean(attempts) / baseline:6.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("nxcc", type=Path)
    parser.add_argument("models", type=Path, nargs="*")
    parser.add_argument("--faults", type=int, default=2)
    arguments = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as directory:
        generated = Path(directory) / "generated.hlo"
        generated.write_text(format_deep_graph(600))
        for model in [generated, *arguments.models]:
            measure_model(arguments.nxcc.resolve(), model.resolve(), arguments.faults)


if __name__ == "__main__":
    main()
