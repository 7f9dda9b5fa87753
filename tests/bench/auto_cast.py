"""Time one steady-state execution under --auto-cast and without it, in one benchmark run.

usage: python auto_cast.py NXCC [WORKLOAD/SCOPE/TYPE...]   (a python that has jax)

By default, every workload is timed with matmult/bf16, all/bf16, all/fp16 and all/fp8_e4m3.
"""

import statistics

from harness import ROUNDS, Nxcc, report_ratios
from workloads import WORKLOADS, export_workload

CASTS = ("matmult/bf16", "all/bf16", "all/fp16", "all/fp8_e4m3")
SECONDS_PER_ROUND = 1.0


def measure_case(nxcc: Nxcc, name: str) -> tuple[float, float]:
    workload, scope, dtype = name.split("/")
    export_workload(workload, nxcc)

    def measure_ms(repeat: int, *flags: str) -> float:
        nxcc.run_command(nxcc.get_compile_argv(*flags))
        return 1e3 * nxcc.time_execution(repeat)

    repeat = max(3, round(1e3 * SECONDS_PER_ROUND / max(measure_ms(3), 5)))
    rounds = [(measure_ms(repeat, "--auto-cast", scope, "--auto-cast-type", dtype),
               measure_ms(repeat)) for _ in range(ROUNDS)]
    cast, uncast = (statistics.median(column) for column in zip(*rounds))
    return cast, uncast


if __name__ == "__main__":
    names = [f"{workload}/{cast}" for workload in WORKLOADS for cast in CASTS]
    report_ratios(__doc__, ("ms", "cast", "uncast"), names, measure_case)
