"""usage: python_call.py NXCC

Measures the overhead of the Python module: the median milliseconds of a call on the example model,
compared with the same command run directly as a subprocess on existing files. A `Program`
call is compared with the execution alone, as `nxcc run --repeat` reports it.
"""

import contextlib
import io
import os
import statistics
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import Nxcc, time_call

SOURCE = Path(__file__).resolve().parents[2]
MODEL = SOURCE / "examples" / "transformer.hlo"
ELEMENTWISE_MODELS = {
    f"tanh-{size}": f"HloModule m\nENTRY e {{\nx = f32[{size}] parameter(0)\n"
                    f"ROOT y = f32[{size}] tanh(x)\n}}" for size in (8, 1 << 20, 1 << 24)}
sys.path.insert(0, str(SOURCE / "python"))
import nxcc  # noqa: E402


def compare_times(name: str, call: Callable[[], object], command: Callable[[], object]) -> None:
    with contextlib.redirect_stderr(io.StringIO()):
        pairs = [(time_call(call), time_call(command)) for _ in range(100)]
    call_ms, command_ms = (1e3 * statistics.median(times) for times in zip(*pairs))
    print(f"{name:8} {call_ms:6.1f} ms {command_ms:6.1f} ms  "
          f"overhead {call_ms - command_ms:4.1f} ms  ratio {call_ms / command_ms:.2f}")


def compare_program_call(name: str, program: nxcc.Program, directory: Path) -> None:
    input_directory = directory / name
    inputs = nxcc.command("run", program.path, "--random-inputs=1", "--save-inputs",
                          input_directory)["inputs"]
    arrays = [np.load(input_directory / f"{spec['name']}.npy") for spec in inputs]
    program(*arrays)
    repeat = max(int(0.1 / time_call(lambda: program(*arrays))), 10)
    pairs = [(timeit.timeit(lambda: program(*arrays), number=repeat) / repeat,
              nxcc.command("run", program.path, input_directory, f"--repeat={repeat}")["seconds"])
             for _ in range(9)]
    call_us, execution_us = (1e6 * min(times) for times in zip(*pairs))
    print(f"Program {name:12} {call_us:8.1f} us {execution_us:8.1f} us  "
          f"overhead {call_us - execution_us:6.1f} us  ratio {call_us / execution_us:.2f}")


def main(path: Path, directory: Path) -> None:
    cli = Nxcc(path, directory, str(MODEL))
    os.environ["NXCC"] = str(cli.program)
    compare_times("check", lambda: nxcc.check(MODEL, target="trn1"),
                  lambda: cli.run_command(["check", str(MODEL), "--target=trn1"]))
    compare_times("compile", lambda: nxcc.compile(MODEL, target="trn1", backend="host"),
                  lambda: cli.run_command(cli.get_compile_argv()))
    for name, model in {**ELEMENTWISE_MODELS, MODEL.stem: MODEL}.items():
        compare_program_call(name, nxcc.compile(model, target="trn1", backend="host"), directory)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(sys.argv[1]), Path(temp_directory))
