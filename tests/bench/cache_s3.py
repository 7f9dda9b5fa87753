"""Compares a remote cache hit with `aws s3 cp`, and a local hit with a hit in a plain directory.

usage: cache_s3.py NXCC [NEFF_BYTES...]

The S3 server runs on loopback; scripts/install-s3 installs it. The cases are interleaved, and each
time is a median.
"""
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import time_call

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli" / "support"))
import s3_server  # noqa: E402

REMOTE_ROUNDS, LOCAL_ROUNDS = 5, 21
MODEL = "HloModule m\nENTRY e {\n  x = f32[4] parameter(0)\n  ROOT y = f32[4] negate(x)\n}\n"
MOCK_COMPILER = """#!/bin/sh
# nxcc-compiler-check: content
[ "$1" != --version ] || exec echo NeuronX Compiler version 2.21.0+aa >&2
echo >>compiles
head -c "$NEFF_BYTES" /dev/urandom >file.neff
"""


def measure_hits(nxcc: Path, directory: Path, endpoint_url: str, neff_bytes: int) -> None:
    url = f"s3://{s3_server.BUCKET}/{neff_bytes}"
    env = {**s3_server.get_client_environment(endpoint_url), "HOME": str(directory),
           "PATH": f"{s3_server.TOOL_DIRECTORY}:{os.defpath}", "NEFF_BYTES": str(neff_bytes),
           "NXCC_CACHE_LOCAL": "local"}
    (directory / "m.hlo").write_text(MODEL)
    (directory / "mock-cc").write_text(MOCK_COMPILER)
    (directory / "mock-cc").chmod(0o755)

    def time_command(*argv: str) -> float:
        (directory / "file.neff").unlink(missing_ok=True)
        return time_call(lambda: subprocess.run(argv, cwd=directory, env=env, check=True,
                                                stdout=subprocess.DEVNULL))

    def time_compile(cache: str) -> float:
        return time_command(str(nxcc), "compile", "m.hlo", "--target=trn1",
                            "--vendor-cc=./mock-cc", f"--cache={cache}")

    def time_remote_hit() -> float:
        shutil.rmtree(directory / "local")
        return time_compile(url)

    def print_ratio(label: str, pairs: list[tuple[float, float]]) -> None:
        seconds, baseline = (statistics.median(column) for column in zip(*pairs))
        print(f"{neff_bytes:>11,} B  {label}: {seconds * 1e3:.1f} ms / {baseline * 1e3:.1f} ms "
              f"= {seconds / baseline:.2f}", flush=True)

    time_compile(url)
    [entry] = (directory / "local").glob("v1/entries/*/*")
    download = ["aws", "s3", "cp", f"{url}/{entry.relative_to(directory / 'local')}", "file.neff"]
    print_ratio("remote hit / aws s3 cp",
                [(time_remote_hit(), time_command(*download)) for _ in range(REMOTE_ROUNDS)])
    print_ratio("local hit / directory hit",
                [(time_compile(url), time_compile("local")) for _ in range(LOCAL_ROUNDS)])
    assert (directory / "compiles").read_text() == "\n", "expected exactly one compile"


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with s3_server.start_server() as endpoint_url:
        for size in sys.argv[2:] or ["50000", "100000000"]:
            with tempfile.TemporaryDirectory() as name:
                measure_hits(Path(sys.argv[1]).resolve(), Path(name), endpoint_url, int(size))


if __name__ == "__main__":
    main()
