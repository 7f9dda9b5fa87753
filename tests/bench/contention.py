"""Time `run` with the default thread count and with `--jobs 1`, under CPU contention.

usage: python contention.py NXCC [MODEL/BUSY...]

BUSY is the number of busy-looping processes. `example` is the README's model, whose kernels are
barely large enough to parallelize. `layers` is a network whose kernels take tens of microseconds.
"""

import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from harness import ROUNDS, Nxcc, report_ratios

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "transformer.hlo"
REPEATS = {"example": 5000, "layers": 300}


def generate_layers() -> str:
    lines = ["HloModule layers", "ENTRY main {", "x0 = f32[128,128] parameter(0)"]
    for i in range(16):
        lines += [f"d{i} = f32[128,128] dot(x{i}, x0), lhs_contracting_dims={{1}}, "
                  "rhs_contracting_dims={0}", f"x{i + 1} = f32[128,128] tanh(d{i})"]
    return "\n".join([*lines, "}\n"])


def measure_case(nxcc: Nxcc, name: str) -> tuple[float, float]:
    model, busy_count = name.split("/")
    text = EXAMPLE.read_text() if model == "example" else generate_layers()
    (nxcc.directory / nxcc.model).write_text(text)
    nxcc.run_command(nxcc.get_compile_argv())
    argv = [*nxcc.get_run_argv(REPEATS[model]), "--random-inputs", "1"]
    with ExitStack() as stack:
        for _ in range(int(busy_count)):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(process.kill)
        rounds = [(nxcc.time_command(argv), nxcc.time_command([*argv, "--jobs", "1"]))
                  for _ in range(ROUNDS)]
    default_ms, serial_ms = (1e3 * statistics.median(column) for column in zip(*rounds))
    return default_ms, serial_ms


if __name__ == "__main__":
    names = [f"{model}/{busy_count}" for model in REPEATS for busy_count in (0, 1, 2)]
    report_ratios(__doc__, ("ms", "default", "--jobs 1"), names, measure_case)
