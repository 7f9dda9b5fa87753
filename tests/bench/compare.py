"""Usage: compare.py NXCC [CASE...], with a Python that has JAX.

Measures `nxcc compare` on a decoder of 50 million parameters and 256 tokens. A time is the entire
command, against one uncast execution. The cases are:

table, locate   a run that passes, and one with a fault in layer 7
suggest         the executions of --suggest for two faults, against the limit of 40
memory          the peak memory of `locate` against that of `run`, in MiB
memory-deep     the same for a decoder with ten times as many layers of half the width
"""

import dataclasses
import json
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import MIB, Nxcc, report_ratios, time_call

sys.path.append(str(Path(__file__).parents[1] / "cli" / "support"))
from planted_decoder import Size, lower_decoder, make_inputs, plant_fault  # noqa: E402

SIZE = Size(layer_count=11, width=512, head_count=8, token_count=256, vocabulary_size=8192)
FAULTS = {"table": [], "suggest": [("integer", 7), ("constant", 2)]}
ROUND_COUNT = 3


def export_decoder(nxcc: Nxcc, size: Size, faults: list[tuple[str, int]]) -> None:
    model, inputs = lower_decoder(size, False, False), make_inputs(size, 0)
    for fault, layer in faults:
        model = plant_fault(model, inputs, fault, layer)
    (nxcc.directory / nxcc.model).write_text(model)
    (nxcc.directory / "in").mkdir()
    for name, array in inputs.items():
        np.save(nxcc.directory / "in" / f"{name}.npy", array)
    nxcc.inputs = ["in"]
    nxcc.run_command(nxcc.get_compile_argv())


def measure_case(nxcc: Nxcc, name: str) -> tuple[float, float]:
    is_deep = name == "memory-deep"
    size = dataclasses.replace(SIZE, layer_count=110, width=256) if is_deep else SIZE
    export_decoder(nxcc, size, FAULTS.get(name, [("integer", 7)]))
    argv = ["compare", nxcc.model, "in", "--target=trn1", "--auto-cast=all", "--json",
            "--rtol=1" if name == "table" else "--rtol=0.03", *["--suggest"] * (name == "suggest")]

    def run_compare() -> int:
        """Returns the execution count. GNU time writes the peak memory to peak.txt."""
        command = ["time", "--quiet", "--format=%M", "--output=peak.txt", nxcc.program, *argv]
        report = json.loads(subprocess.run(command, cwd=nxcc.directory, capture_output=True).stdout)
        assert report["passed"] == (name == "table"), report["summary"]
        assert name != "locate" or "/layer7/" in report["first_mismatch"]["scope"]
        return int(report["executions"])

    if name == "suggest":
        return run_compare(), 40
    if name.startswith("memory"):
        run_compare()
        peak_bytes = 1024 * int((nxcc.directory / "peak.txt").read_text())
        return peak_bytes / MIB, nxcc.measure_peak_bytes(nxcc.get_run_argv(1)) / MIB
    rounds = [(time_call(run_compare), nxcc.time_execution(2)) for _ in range(ROUND_COUNT)]
    command_time, execution_time = (1e3 * statistics.median(column) for column in zip(*rounds))
    return command_time, execution_time


if __name__ == "__main__":
    report_ratios(__doc__, ("ms, executions or MiB", "compare", "baseline"),
                  ["table", "locate", "suggest", "memory", "memory-deep"], measure_case)
