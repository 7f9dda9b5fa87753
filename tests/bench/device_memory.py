"""The per-core memory that `check` estimates, against XLA's memory_analysis() on 8 CPU devices.

Usage: device_memory.py NXCC [NAME_PREFIX...]. Nothing is executed. Each ratio is nxcc's figure over
XLA's; XLA's total is arguments + outputs - aliases + temporaries. The exit status is 1 if inputs or
outputs differ by over 1%, or if a peak is outside 0.67 to 1.5 times the total. Without prefixes,
it also times `check` on the training step of a decoder with 70 billion parameters.
"""

import json
import sys
import tempfile
from pathlib import Path

from harness import MIB, ROUNDS, Nxcc
from sharded_programs import PROGRAMS, lower_decoder

CHECK = ["check", "model.mlir", "--target", "trn2", "--json", "--allow", "memory-exceeded"]


def compare_program(nxcc: Nxcc, name: str) -> bool:
    """Prints one row, and returns whether its ratios are within their bounds."""
    lowered = PROGRAMS[name]()
    (nxcc.directory / "model.mlir").write_text(lowered.as_text(debug_info=True))
    memory = json.loads(nxcc.run_command(CHECK))["memory"]
    xla = lowered.compile().memory_analysis()
    total = (xla.argument_size_in_bytes + xla.output_size_in_bytes - xla.alias_size_in_bytes
             + xla.temp_size_in_bytes)
    inputs = memory["input_bytes"] / xla.argument_size_in_bytes
    outputs = memory["output_bytes"] / xla.output_size_in_bytes
    peak = memory["peak_bytes"] / total
    print(f"| {name} | {total // MIB:,} | {inputs:.3f} | {outputs:.3f} | {peak:.2f} |", flush=True)
    return bool(abs(inputs - 1) <= 0.01 and abs(outputs - 1) <= 0.01 and 0.67 <= peak <= 1.5)


def time_large_model(nxcc: Nxcc) -> None:
    lowered = lower_decoder("fsdp_tensor", length=4096, width=8192, depth=80, vocabulary=32000)
    (nxcc.directory / "model.mlir").write_text(lowered.as_text(debug_info=True))
    instruction_count = json.loads(nxcc.run_command(CHECK))["instructions"]
    seconds = min(nxcc.time_command(CHECK) for _ in range(ROUNDS))
    print(f"70 billion parameters, {instruction_count:,} instructions: {seconds:.2f} s")


def main() -> int:
    prefixes = tuple(sys.argv[2:])
    with tempfile.TemporaryDirectory() as directory:
        nxcc = Nxcc(Path(sys.argv[1]), Path(directory))
        print("| Program | XLA's total, MiB | Inputs | Outputs | Peak |\n|---|--:|--:|--:|--:|")
        results = [compare_program(nxcc, name) for name in PROGRAMS
                   if name.startswith(prefixes or "")]
        if not prefixes:
            time_large_model(nxcc)
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
