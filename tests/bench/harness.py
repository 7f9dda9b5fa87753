"""Shared benchmark code: runs nxcc as a subprocess and measures its time and memory."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

ROUNDS = 5
MIB = 1 << 20


def time_call(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


class Nxcc:
    """Runs `program` in `directory`, which contains the model and the input files."""

    def __init__(self, program: Path, directory: Path, model: str = "model.hlo"):
        self.program, self.directory, self.model = program.resolve(), directory, model
        self.inputs: list[str] = []

    def get_compile_argv(self, *flags: str) -> list[str]:
        base_flags = "--framework XLA --target trn1 --backend host -o m.neff"
        return ["compile", self.model, *base_flags.split(), *flags]

    def get_run_argv(self, repeat: int) -> list[str]:
        return ["run", "m.neff", *self.inputs, "--output-dir", "out", "--repeat", str(repeat)]

    def run_command(self, argv: list[str]) -> bytes:
        command = [self.program, *argv]
        return subprocess.run(command, cwd=self.directory, check=True, capture_output=True).stdout

    def time_command(self, argv: list[str]) -> float:
        return time_call(lambda: self.run_command(argv))

    def time_execution(self, repeat: int) -> float:
        """Returns the seconds per execution, from the wall time of `repeat` extra executions."""
        total = self.time_command(self.get_run_argv(repeat + 1))
        return (total - self.time_command(self.get_run_argv(1))) / repeat

    def time_startup(self) -> float:
        """Returns the seconds from process start to the "First execution" log line."""
        command = [self.program, *self.get_run_argv(1), "--verbose", "info"]
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=self.directory, stdout=subprocess.PIPE) as process:
            timestamps = [time.perf_counter() for line in process.stdout
                          if b"First execution" in line]
        assert process.returncode == 0 and timestamps, "run did not log its first execution"
        return timestamps[0] - start

    def measure_peak_bytes(self, argv: list[str]) -> int:
        """Returns the peak resident set size (RSS) in the process tree, mapped files included."""
        # A child inherits its parent's peak RSS, so GNU time, whose RSS is small, starts nxcc.
        command = ["time", "--format=%M", "--output=peak.txt", self.program, *argv]
        subprocess.run(command, cwd=self.directory, check=True, capture_output=True)
        return 1024 * int((self.directory / "peak.txt").read_text())


def report_ratios(usage: str, headings: tuple[str, str, str], default_names: Iterable[str],
                  measure: Callable[[Nxcc, str], tuple[float, float]]) -> None:
    """Benchmark entry point: prints both results of `measure` and their ratio for each case."""
    if len(sys.argv) < 2:
        sys.exit(usage)
    ratios = []
    print("{:32} {:>9} {:>9} {:>7}".format(*headings, "ratio"))
    for name in sys.argv[2:] or default_names:
        try:
            with tempfile.TemporaryDirectory() as directory:
                value, baseline = measure(Nxcc(Path(sys.argv[1]), Path(directory)), name)
        except subprocess.CalledProcessError as error:
            sys.exit(f"{name} failed: {error.stderr.decode(errors='replace')}")
        if min(value, baseline) <= 0:
            sys.exit(f"{name} was not measured: got {value} and {baseline}, expected positive "
                     "values; rerun on an idle machine")
        ratios.append(value / baseline)
        print(f"{name:32} {value:9.1f} {baseline:9.1f} {ratios[-1]:7.2f}", flush=True)
    print(f"geomean {statistics.geometric_mean(ratios):.2f} worst {max(ratios):.2f}")
