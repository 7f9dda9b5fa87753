"""Compare the peak memory of `run` with inputs + outputs + the planned arena + 64 MiB.

usage: python memory.py NXCC [WORKLOAD...]   (a python that has jax)

The peak is the resident set size, so it includes the memory-mapped inputs and the libraries.
"""

import json

from harness import MIB, Nxcc, report_ratios
from workloads import WORKLOADS, export_workload

OVERHEAD_BYTES = 64 * MIB


def measure_case(nxcc: Nxcc, name: str) -> tuple[float, float]:
    export_workload(name, nxcc)
    nxcc.run_command(nxcc.get_compile_argv())
    info = json.loads(nxcc.run_command(["neff-info", "m.neff", "--json"]))
    io_bytes = sum(tensor["bytes"] for tensor in info["inputs"] + info["outputs"])
    budget = io_bytes + info["host"]["arena_bytes"] + OVERHEAD_BYTES
    return nxcc.measure_peak_bytes(nxcc.get_run_argv(2)) / MIB, budget / MIB


if __name__ == "__main__":
    report_ratios(__doc__, ("MiB", "peak", "budget"), WORKLOADS, measure_case)
