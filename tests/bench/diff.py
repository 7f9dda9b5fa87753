"""Compare the time of `diff` on two graphs of 100,000 instructions with `check` on one.

usage: python diff.py NXCC [GRAPH/CHANGE...]

The graphs are those of scaling.py. With `same` the second file differs only in its name, and with
`resized` every shape differs, so that every instruction must be paired.
"""

import statistics
import subprocess

from harness import ROUNDS, Nxcc, report_ratios, time_call
from scaling import GRAPHS

CHANGES = {"same": ("scaling", "other", 0), "resized": ("[16", "[24", 1)}


def measure_case(nxcc: Nxcc, name: str) -> tuple[float, float]:
    graph, change = name.split("/")
    old, new, expected_status = CHANGES[change]
    text = "\n".join(["HloModule scaling", *GRAPHS[graph](100_000), "}\n"])
    (nxcc.directory / "a.txt").write_text(text)
    (nxcc.directory / "b.txt").write_text(text.replace(old, new))

    def run_diff() -> None:
        command = [str(nxcc.program), "diff", "a.txt", "b.txt"]
        result = subprocess.run(command, cwd=nxcc.directory, capture_output=True)
        assert result.returncode == expected_status

    check_argv = ["check", "a.txt", "--target", "trn1"]
    rounds = [(time_call(run_diff), nxcc.time_command(check_argv)) for _ in range(ROUNDS)]
    diff_ms, check_ms = (1e3 * statistics.median(column) for column in zip(*rounds))
    return diff_ms, check_ms


if __name__ == "__main__":
    names = [f"{graph}/{change}" for graph in GRAPHS for change in CHANGES]
    report_ratios(__doc__, ("ms", "diff", "check"), names, measure_case)
