"""Compare the wall time of `nxcc batch` with its lower bound and with `xargs -P`.

usage: batch.py NXCC [CASE...]

A mock of AWS's compiler uses 24 to 240 MiB for 0.15 to 1.5 s on each of 60 graphs, with 6 jobs and
a memory budget of 720 MiB. It mostly sleeps, so the jobs need no cores. The lower bound is the
maximum of: the longest compile time, total time / job count, and sum(memory * time) / budget. xargs
runs the mock directly, with budget / (largest memory use) workers. Memory is the sum of the
resident set sizes (RSS) in the process tree, including nxcc, sampled from /proc.

  sized    memory and time are proportional to the model size, within 20% (default)
  uniform  all models have the same size
  ramp     like `sized`, but memory use grows throughout each compile
  scaling  nxcc's CPU time and memory for 1,000 and 10,000 graphs; the mock exits immediately
"""

import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import MIB, time_call

GRAPH_COUNT, JOB_COUNT, BUDGET_MIB = 60, 6, 720
UNIT_MIB, UNIT_SECONDS = 24, 0.15
MODEL = "HloModule m\nENTRY e {\n  x = f32[4] parameter(0)\n  ROOT y = f32[4] negate(x)\n}\n"


def write_model(directory: Path, name: str, mock_config: str, padding: int = 0) -> str:
    (directory / name).write_text(f"// {mock_config}\n{MODEL}{' ' * padding}\n")
    return name


def get_batch_argv(nxcc: Path, models: list[str], *flags: str) -> list[str]:
    return [str(nxcc), "batch", *models, "--output-dir=out", "--json", *flags, "--",
            "--target=trn1", "--vendor-cc=./mock-cc"]


def get_tree_rss(pid: int) -> int:
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return pages * resource.getpagesize() + sum(get_tree_rss(int(child)) for child in children)


def measure_scheduling(nxcc: Path, directory: Path, case: str) -> None:
    rng = random.Random(14)
    models, mib, seconds = [], [], []
    for i in range(GRAPH_COUNT):
        scale = 1 + 9 * (i * 37 % GRAPH_COUNT) / (GRAPH_COUNT - 1)
        mib.append(round(UNIT_MIB * scale))
        seconds.append(UNIT_SECONDS * min(max(scale * rng.uniform(0.8, 1.2), 1), 10))
        padding = 0 if case == "uniform" else int(2000 * scale * rng.uniform(0.8, 1.2))
        mock_config = f"{mib[-1]:3} {seconds[-1]:.3f} {int(case == 'ramp')}"
        models.append(write_model(directory, f"g{i:02}.hlo", mock_config, padding))
    memory_time = sum(m * s for m, s in zip(mib, seconds)) / (2 if case == "ramp" else 1)
    bound = max(max(seconds), sum(seconds) / JOB_COUNT, memory_time / BUDGET_MIB)

    argv = get_batch_argv(nxcc, models, f"--jobs={JOB_COUNT}", f"--memory-budget={BUDGET_MIB}M")
    start, peak = time.perf_counter(), 0
    with open(directory / "results.json", "w") as results_file:
        with subprocess.Popen(argv, cwd=directory, stdout=results_file) as process:
            while process.poll() is None:
                peak = max(peak, get_tree_rss(process.pid))
                time.sleep(0.005)
    elapsed = time.perf_counter() - start
    results = json.loads((directory / "results.json").read_text())["results"]
    failure_count = sum(result["status"] != "compiled" for result in results)
    retry_count = sum(result["tries"] - 1 for result in results)

    worker_count = min(JOB_COUNT, BUDGET_MIB // max(mib))
    xargs = ["xargs", f"-P{worker_count}", "-I{}", "./mock-cc", "compile", "{}",
             "--output", "{}.neff"]
    xargs_seconds = time_call(lambda: subprocess.run(
        xargs, cwd=directory, input="\n".join(models), text=True, check=True))
    print(f"{case:7} bound {bound:.1f} s; time/bound: batch {elapsed / bound:.2f}, "
          f"xargs -P{worker_count} "
          f"{xargs_seconds / bound:.2f}; peak/budget {peak / MIB / BUDGET_MIB:.2f}; "
          f"failed {failure_count}; restarts {retry_count}", flush=True)


def measure_overhead(nxcc: Path, directory: Path, count: int) -> tuple[float, float, float]:
    """Returns (process tree CPU seconds, worker CPU seconds, worker peak RSS in MiB)."""
    models = [write_model(directory, f"{count}-{i}.hlo", "0 0 0", i % 97) for i in range(count)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    worker_seconds, peak = 0.0, 0.0
    argv = get_batch_argv(nxcc, models)
    with subprocess.Popen(argv, cwd=directory, stdout=subprocess.DEVNULL) as batch:
        while batch.poll() is None:
            try:
                worker = batch.pid
                for _ in range(2):
                    worker = int(Path(f"/proc/{worker}/task/{worker}/children").read_text())
                worker_seconds = int(Path(f"/proc/{worker}/schedstat").read_text().split()[0]) / 1e9
                status = Path(f"/proc/{worker}/status").read_text()
                peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
            except (OSError, ValueError, IndexError):
                pass
            time.sleep(0.02)
    assert batch.returncode == 0
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    total_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return total_seconds, worker_seconds, peak


def measure_scaling(nxcc: Path, directory: Path) -> None:
    small_batch = measure_overhead(nxcc, directory, 1000)
    large_batch = measure_overhead(nxcc, directory, 10000)
    labels = ["CPU s, all", "CPU s, scheduler", "MiB, scheduler"]
    for name, small, large in zip(labels, small_batch, large_batch):
        print(f"scaling   {name:17} 1,000: {small:6.2f}  10,000: {large:6.2f}"
              f"  ratio {large / small:.1f}")


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= {"sized", "uniform", "ramp", "scaling"}:
        sys.exit(__doc__)
    nxcc = Path(sys.argv[1]).resolve()
    for case in sys.argv[2:] or ["sized"]:
        with tempfile.TemporaryDirectory() as name:
            source = Path(__file__).with_name("batch_mock_compiler.c")
            subprocess.run(["cc", "-O1", source, "-o", Path(name, "mock-cc")], check=True)
            if case == "scaling":
                measure_scaling(nxcc, Path(name))
            else:
                measure_scheduling(nxcc, Path(name), case)


if __name__ == "__main__":
    main()
