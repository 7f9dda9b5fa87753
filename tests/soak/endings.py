"""Terminates `compile`, `shrink` and `batch` in mixed ways, and counts leaked resources.

The commands share one cache. Each is left alone, or meets a signal at a random moment, a timeout,
a full disk or a closed stream. A signal goes to nxcc, to its group, or to one of its descendants.
The full disk is a small tmpfs where a mount namespace is available, and otherwise `ulimit -f`.

The seed fixes every choice, but not what a process is doing when its signal comes. The exit status
is 1 if any process, lock, partial file or wrong cache entry was left, or a success was false.
"""

import argparse
import collections
import contextlib
import ctypes
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import aftermath
from aftermath import EARLIER, list_children, compute_mock_neff

COMMANDS = ["compile", "compile host", "shrink", "batch", "batch --neuron-cache"]
ENDINGS = ["none", "timeout", *["signal"] * 6, *["full disk"] * 2, *["closed stream"] * 2]
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, signal.SIGKILL]
FAULTS = ["processes", "locks", "partial files", "wrong cache entries", "false successes"]
PR_SET_CHILD_SUBREAPER = 36


def format_model(size: int, middle: str = "cosine") -> str:
    return (f"HloModule m\nENTRY e {{\n  x = f32[{size}] parameter(0)\n"
            f"  a = f32[{size}] negate(x)\n  b = f32[{size}] {middle}(a)\n"
            f"  ROOT c = f32[{size}] add(b, x)\n}}\n")


class Soak:
    def __init__(self, nxcc: Path, top: Path, seed: int, has_own_disk: bool):
        self.nxcc, self.top, self.has_own_disk = nxcc, top, has_own_disk
        self.chance = random.Random(seed)
        self.work_dir, self.cache = top / "work", top / "cache"
        self.usual_seconds: dict[str, float] = {}
        self.host_neffs: dict[str, bytes] = {}
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(("NXCC_", "NEURON_"))}
        self.env.update(NXCC_CACHE=str(self.cache), NXCC_CACHE_SIZE="1M",
                        TMPDIR=str(self.work_dir / "tmp"),
                        NXCC_VENDOR_CC=str(Path(__file__).resolve().with_name("stand-in")))
        # State of the current command:
        self.outputs: dict[Path, bytes] = {}
        self.cached: list[tuple[str, str]] = []

    def compile_uncached(self, model: str, *flags: str) -> bytes:
        with tempfile.TemporaryDirectory(dir=self.top) as name:
            Path(name, "m.hlo").write_text(model)
            result = subprocess.run([self.nxcc, "compile", "m.hlo", "--target=trn1", *flags],
                                    cwd=name, env=self.env, capture_output=True)
            return Path(name, "file.neff").read_bytes() if result.returncode == 0 else result.stderr

    def add_model(self, path: Path, output: Path, level: str) -> None:
        model = format_model(self.chance.randrange(1, 16))
        path.write_text(model)
        self.outputs[output] = compute_mock_neff(model, level)
        self.cached.append((model, level))

    def prepare_command(self, command: str) -> list[str]:
        """Creates the command's input files, and returns its arguments."""
        shutil.rmtree(self.work_dir, ignore_errors=True)
        (self.work_dir / "tmp").mkdir(parents=True)
        self.outputs, self.cached = {}, []
        directory, level = self.work_dir, self.chance.choice(["-O1", "-O2"])
        flags = ["--target=trn1", level]
        if command.startswith("compile"):
            self.add_model(directory / "m.hlo", directory / "m.neff", level)
            if self.chance.random() < 0.5:
                (directory / "m.neff").write_bytes(EARLIER)
            if command == "compile host":
                flags, model = ["--target=trn1", "--backend=host"], self.cached.pop()[0]
                if model not in self.host_neffs:
                    self.host_neffs[model] = self.compile_uncached(model, "--backend=host")
                self.outputs[directory / "m.neff"] = self.host_neffs[model]
            return ["compile", "m.hlo", "-o", "m.neff", *flags]
        if command == "shrink":
            (directory / "m.hlo").write_text(format_model(4, "tanh"))
            return ["shrink", "m.hlo", "-o", "small.pb", "--jobs=2", "--", *flags]
        if command == "batch":
            for name in "abc":
                self.add_model(directory / f"{name}.hlo", directory / f"out/{name}/{name}.neff",
                               level)
            return ["batch", "a.hlo", "b.hlo", "c.hlo", "--output-dir=out", "-j2", "--", *flags]
        for name in "abc":
            entry = directory / "root" / "neuronxcc-2.99.0.0+0" / f"MODULE_{name}+0"
            entry.mkdir(parents=True)
            (entry / "compile_flags.json").write_text(json.dumps(["--target=trn1", "-O1"]))
            self.add_model(entry / "model.hlo_module.pb", entry / "model.neff", "-O1")
        return ["batch", "--neuron-cache=root", "-j2"]

    def fill_disk(self, options: dict[str, Any]) -> str:
        capacity = self.chance.choice([0, 4, 8, 16, 40, 72, 100, 140, 200, 300]) << 10
        if not self.has_own_disk:
            options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_FSIZE,
                                                               (capacity, capacity))
        elif (size := shutil.disk_usage(self.top).free - capacity) > 0:
            with open(self.top / "ballast", "w") as padding:
                os.posix_fallocate(padding.fileno(), 0, size)
        return f"{capacity} bytes free"

    def close_stream(self, options: dict[str, Any], stack: contextlib.ExitStack) -> str:
        method = self.chance.choice(["closed", "without a reader", "full"])
        numbers = self.chance.choice([[1], [2], [1, 2], [0, 1, 2]])
        if method == "closed":
            options["preexec_fn"] = lambda: os.closerange(numbers[0], numbers[-1] + 1)
            return f"{numbers} {method}"
        reader, writer = os.pipe()
        os.close(reader)
        stack.callback(os.close, writer)
        target = stack.enter_context(open("/dev/full",
                                          "w")).fileno() if method == "full" else writer
        options.update({name: target for number, name in ((1, "stdout"), (2, "stderr"))
                        if number in numbers})
        return f"{numbers} {method}"

    def send_signal(self, process: "subprocess.Popen[bytes]", seconds: float) -> str:
        number, pick = self.chance.choice(SIGNALS), self.chance.random()
        target = self.chance.choice(["nxcc", "group", "descendant", "descendant"])
        time.sleep(seconds)
        tree = [process.pid]
        for pid in tree:
            tree += list_children(pid)
        offset = int(pick * len(tree)) if target == "descendant" else 0
        with contextlib.suppress(ProcessLookupError):
            (os.killpg if target == "group" else os.kill)(tree[offset], number)
        return f"{number.name} to {target} {offset} of {len(tree)} after {seconds:.3f} s"

    def run(self, command: str, ending: str) -> tuple[int, str]:
        """Returns the exit status, and the kind of injected fault."""
        arguments, method = ["--report=report.json", *self.prepare_command(command)], ""
        # Short delays are more likely, because a cache hit finishes quickly.
        moment = self.chance.random() ** 2 * self.usual_seconds.get(command, 0)
        options: dict[str, Any] = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        with contextlib.ExitStack() as stack:
            if ending == "timeout":
                arguments.insert(0, method := f"--timeout={moment + 0.001:.4f}")
            elif ending == "full disk":
                method = self.fill_disk(options)
            elif ending == "closed stream":
                method = self.close_stream(options, stack)
            start = time.monotonic()
            process = subprocess.Popen([str(self.nxcc), *arguments], cwd=self.work_dir,
                                       env=self.env,
                                       start_new_session=True, **options)
            if ending == "signal":
                method = self.send_signal(process, moment)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(120)  # one that hangs is counted among the processes
            if ending == "none":
                self.usual_seconds[command] = time.monotonic() - start
        return -1000 if process.returncode is None else process.returncode, method

    def find_faults(self, command: str, ending: str, status: int) -> list[list[str]]:
        """Returns the detected faults, in the order of FAULTS."""
        processes = aftermath.find_leaked_processes()
        (self.top / "ballast").unlink(missing_ok=True)
        locks = aftermath.find_leaked_locks(self.work_dir, self.cache)
        partial = aftermath.find_partial_files(self.work_dir, self.cache, self.outputs)
        small = self.work_dir / "small.pb"
        if small.exists() and b"EVRF001] Operator tanh" not in subprocess.run(
                [self.nxcc, "compile", small, "--target=trn1"], cwd=self.work_dir, env=self.env,
                capture_output=True).stderr:
            partial.append("small.pb does not fail")
        wrong = aftermath.find_invalid_aws_entries(self.work_dir / "root")
        wrong += [f"{level} of {model!r}" for model, level in self.cached
                  if self.compile_uncached(model, level) != compute_mock_neff(model, level)]
        false = [f"status 0 without {path}" for path, complete in self.outputs.items()
                 if status == 0 and not (path.exists() and path.read_bytes() == complete)]
        if status == 0 and command == "shrink" and not small.exists():
            false.append("status 0 without small.pb")
        if status != 0 and ending == "none":
            false.append("it fails when left alone")
        return [processes, locks, partial, wrong, false]


def run_soak(soak_runner: Soak, count: int, commands: list[str]) -> int:
    totals = dict.fromkeys(FAULTS, 0)
    statuses: collections.Counter[tuple[str, str]] = collections.Counter()
    for index in range(count):
        # The first round measures the duration of each command.
        command = commands[index % len(commands)]
        termination = soak_runner.chance.choice(ENDINGS) if index >= len(commands) else "none"
        status, method = soak_runner.run(command, termination)
        statuses[termination, "succeeded" if status == 0 else "did not"] += 1
        for kind, faults in zip(FAULTS, soak_runner.find_faults(command, termination, status)):
            totals[kind] += len(faults)
            for fault in faults:
                print(
                    f"{index}: {command}, {termination} {method}, status {status}: {kind}: {fault}",
                    flush=True)
    for termination in dict.fromkeys(ENDINGS):
        print(f"{termination}: {statuses[termination, 'succeeded']} succeeded, "
              f"{statuses[termination, 'did not']} did not")
    print(f"{count} endings left: " + ", ".join(f"{n} {kind}" for kind, n in totals.items()))
    return int(any(totals.values()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nxcc", type=Path)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--command", action="append", choices=COMMANDS)
    parser.add_argument("--disk", type=Path, help="an empty file system that may be filled")
    arguments = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    for number in SIGNALS[:3]:
        signal.signal(number, signal.SIG_DFL)  # nxcc would inherit a signal that nohup ignores
    with tempfile.TemporaryDirectory() as name:
        on_tmpfs = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                    'mount -t tmpfs -o size=8m soak "$0" && exec "$@"', name]
        if not arguments.disk and subprocess.run([*on_tmpfs, "true"], capture_output=True
                                                 ).returncode == 0:
            return subprocess.run([*on_tmpfs, sys.executable, *sys.argv, "--disk", name]).returncode
        print("The full disk is", "a tmpfs" if arguments.disk else "`ulimit -f`", flush=True)
        soak_runner = Soak(arguments.nxcc.resolve(), arguments.disk or Path(name), arguments.seed,
                           bool(arguments.disk))
        return run_soak(soak_runner, arguments.count, arguments.command or COMMANDS)


if __name__ == "__main__":
    sys.exit(main())
