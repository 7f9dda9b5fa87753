"""Compare nxcc with XLA's CPU backend on the same modules, in one run.

usage: python versus_xla.py NXCC [WORKLOAD...]   (a python that has jax)

Ratios are nxcc / XLA, so below 1 means nxcc is faster. `compile` compares nxcc's process
with only XLA's compile call. `run` is one steady-state execution; nxcc's is
measured as the extra wall time of `run --repeat N` over `--repeat 1`.
`start` is the time from starting `run` until its first execution begins.
A workload whose output differs from XLA's gets no ratio and fails the run.
On a shared machine a ratio can vary by a third: rerun if it is close to 1.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
from harness import ROUNDS, Nxcc, time_call
from workloads import WORKLOADS, export_workload

SECONDS_PER_ROUND = 2.0
CORE_WORKLOAD_COUNT = 8  # the language and vision models, whose mean the project README quotes


def measure_workload(nxcc: Nxcc, name: str) -> list[float]:
    """Return median seconds: nxcc compile, XLA compile, nxcc run, XLA run, nxcc start."""
    function, arguments = export_workload(name, nxcc)
    lowered = jax.jit(function, keep_unused=True).lower(*arguments)

    def time_xla_compile() -> float:
        jax.clear_caches()
        return time_call(jax.jit(function, keep_unused=True).lower(*arguments).compile)

    executable = lowered.compile()
    on_device = jax.device_put(arguments)

    def time_xla_run() -> float:
        return time_call(lambda: jax.block_until_ready(executable(*on_device)))

    nxcc.run_command(nxcc.get_compile_argv())
    nxcc.run_command(nxcc.get_run_argv(1))
    for i, expected in enumerate(jax.tree.leaves(executable(*on_device))):
        actual = np.load(nxcc.directory / "out" / f"output{i}.npy")
        atol = 1e-3 * float(np.abs(expected).mean())
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=atol, strict=True)

    repeat = max(3, round(SECONDS_PER_ROUND / min(time_xla_run() for _ in range(3))))
    rounds = [
        (
            nxcc.time_command(nxcc.get_compile_argv()),
            time_xla_compile(),
            nxcc.time_execution(repeat),
            statistics.mean(time_xla_run() for _ in range(repeat)),
            nxcc.time_startup(),
        )
        for _ in range(ROUNDS)
    ]
    return [statistics.median(column) for column in zip(*rounds)]


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    program, names = Path(sys.argv[1]), sys.argv[2:] or list(WORKLOADS)
    compile_ratios, run_ratios = [], []
    print(f"{'ms':18} {'compile':>9} {'XLA':>9} {'ratio':>7} {'run':>9} {'XLA':>9} {'ratio':>7}",
          f"{'start':>9}")
    for name in names:
        try:
            with tempfile.TemporaryDirectory() as directory:
                times = measure_workload(Nxcc(program, Path(directory)), name)
        except subprocess.CalledProcessError as error:
            print(f"{name:18} failed: {error.stderr.decode(errors='replace').strip()[-200:]}")
            continue
        except AssertionError as error:
            print(f"{name:18} wrong result: {' '.join(str(error).split())[:200]}")
            continue
        compile_ms, xla_compile_ms, run_ms, xla_run_ms, startup_ms = (
            1e3 * seconds for seconds in times)
        if run_ms <= 0:
            print(f"{name:18} not measured: --repeat added no time")
            continue
        compile_ratios.append(compile_ms / xla_compile_ms)
        run_ratios.append(run_ms / xla_run_ms)
        print(f"{name:18} {compile_ms:9.1f} {xla_compile_ms:9.1f}",
              f"{compile_ms / xla_compile_ms:7.3f} {run_ms:9.2f} {xla_run_ms:9.2f}",
              f"{run_ms / xla_run_ms:7.2f} {startup_ms:9.1f}", flush=True)
    if len(run_ratios) < len(names):
        print(f"{len(names) - len(run_ratios)} of {len(names)} workloads have no result")
        return 1
    mean = statistics.geometric_mean
    if names == list(WORKLOADS):
        print(f"geomean of the first {CORE_WORKLOAD_COUNT}:",
              f"compile {mean(compile_ratios[:CORE_WORKLOAD_COUNT]):.3f}",
              f"run {mean(run_ratios[:CORE_WORKLOAD_COUNT]):.2f}")
    print(f"geomean compile {mean(compile_ratios):.3f} run {mean(run_ratios):.2f}",
          f"worst {max(run_ratios):.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
