#!/usr/bin/env python3
"""Times a supervised no-op plugin against git running an external no-op command.

The cases are interleaved in a seeded random order within each round, so that changes in system load
affect all cases equally. Requires git, a C compiler, and a build with the test plugins.
"""
import argparse
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def prepare_cases(build, temp_directory):
    """Returns each case's command line and environment."""
    bin_dir, one_plugin_dir, many_plugins_dir = (
        temp_directory / name for name in ("bin", "one_plugin", "many_plugins"))
    for directory in (bin_dir, one_plugin_dir, many_plugins_dir):
        directory.mkdir()
    subprocess.run(["cc", "-O2", "-xc", "-", "-o", bin_dir / "git-noop"], check=True,
                   input=b"int main(void) { return 0; }")
    plugins = build / "tests" / "plugins"
    shutil.copy(plugins / "noop.so", one_plugin_dir)
    shutil.copy(plugins / "noop.so", many_plugins_dir)
    for number in range(99):
        shutil.copy(plugins / "numbered.so", many_plugins_dir / f"command{number}.so")

    env = {"PATH": f"{bin_dir}:/usr/bin:/bin", "HOME": str(temp_directory)}
    nxcc = [str(build / "nxcc"), "noop"]
    return {
        "empty program": ([str(bin_dir / "git-noop")], env),
        "git noop": ([shutil.which("git"), "noop"], env),
        "nxcc noop": (nxcc, {**env, "NXCC_PLUGIN_PATH": str(one_plugin_dir)}),
        "among 100": (nxcc, {**env, "NXCC_PLUGIN_PATH": str(many_plugins_dir)}),
    }


def run_once(argv, env):
    """Returns the wall time and the CPU time of the process tree, in milliseconds."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(argv[0], argv, env), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"{argv} failed with wait status {status}")
    return elapsed * 1000, (usage.ru_utime + usage.ru_stime) * 1000


def collect_samples(cases, rounds):
    samples = {name: [] for name in cases}
    rng = random.Random(0)
    for _ in range(rounds):
        for name in rng.sample(list(cases), len(cases)):
            samples[name].append(run_once(*cases[name]))
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default="build", help="the build directory")
    parser.add_argument("--rounds", type=int, default=2000)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    with tempfile.TemporaryDirectory() as temp_directory:
        cases = prepare_cases(build, Path(temp_directory))
        os.chdir(temp_directory)  # outside any repository, to minimize git's startup work
        collect_samples(cases, 20)
        samples = collect_samples(cases, arguments.rounds)

    print(f"{'median of ' + str(arguments.rounds):<16}{'wall ms':>9}{'CPU ms':>9}")
    for name, runs in samples.items():
        wall, cpu = map(statistics.median, zip(*runs))
        print(f"{name:<16}{wall:9.3f}{cpu:9.3f}")
    for case, baseline in (("nxcc noop", "git noop"), ("among 100", "nxcc noop")):
        ratios = [a[0] / b[0] for a, b in zip(samples[case], samples[baseline])]
        low, median, high = statistics.quantiles(ratios)
        print(f"{case} / {baseline}: {median:.2f} (quartiles {low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main()
