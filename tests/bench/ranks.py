"""Compare multi-rank models with XLA on as many host devices, and with the unsharded model.

usage: python ranks.py NXCC [WORKLOAD:RANKS...]   (a python that has jax)

Each workload is a shard_map. nxcc runs it in two forms: `global`, as JAX exports it, and
`per-rank`, only the manual region's body, with one input directory per rank. Times are the mean of
the executions after the first. XLA's arguments are copied to their devices before timing. Ratios
are the form's time divided by XLA's, and by nxcc's for the unsharded model. `memory` is the peak
resident set size divided by the sum of each rank's inputs, outputs and arena; a replicated input
counts once. The benchmark fails if the result of a form differs from XLA's.
"""

import json
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import Nxcc, time_call

RANK_COUNTS = (2, 8, 32)
os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={max(RANK_COUNTS)}"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
from jax.sharding import Mesh, NamedSharding  # noqa: E402
from jax.sharding import PartitionSpec as P  # noqa: E402

REPEAT = 12
Array = Any
AllReduce = Callable[[Array], Array]


@dataclass
class Workload:
    function: Callable[..., list[Array]]  # parameters: an all-reduce function, then the arrays
    shapes: list[tuple[int, ...]]
    split_axes: list[int | None]  # one per argument; None is replicated, as are all results


def build_decoder() -> Workload:
    """One token through four layers of width 1,024, with 32 heads and 256 cached tokens."""
    width, hidden, heads, cached, layers = 1024, 4096, 32, 256, 4

    def rms_norm(x: Array) -> Array:
        return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-5)

    def run_step(all_reduce: AllReduce, x: Array, *weights: Array) -> list[Array]:
        for i in range(0, len(weights), 7):
            query, keys, values, merge, gate, up, down = weights[i:i + 7]
            q = (rms_norm(x) @ query).reshape(len(keys), -1)
            attention = jax.nn.softmax(jnp.einsum("hd,htd->ht", q, keys))
            x = x + all_reduce(jnp.einsum("ht,htd->hd", attention, values).reshape(1, -1) @ merge)
            h = rms_norm(x)
            x = x + all_reduce((jax.nn.silu(h @ gate) * (h @ up)) @ down)
        return [x]

    cache = (heads, cached, width // heads)
    layer = [(width, width), cache, cache, (width, width), (width, hidden), (width, hidden),
             (hidden, width)]
    return Workload(run_step, [(1, width), *layer * layers],
                    [None, *[1, 0, 0, 0, 1, 1, 0] * layers])


def build_training() -> Workload:
    """A step of gradient descent on four layers of width 512, with a batch of 2,048."""
    width, batch, layers = 512, 2048, 4

    def compute_loss(weights: list[Array], x: Array, y: Array) -> Array:
        for weight in weights:
            x = jnp.tanh(x @ weight)
        return jnp.sum((x - y) ** 2) / batch

    def run_step(all_reduce: AllReduce, x: Array, y: Array, *weights: Array) -> list[Array]:
        value, gradients = jax.value_and_grad(compute_loss)(list(weights), x, y)
        return [all_reduce(value), *(w - 0.1 * all_reduce(g) for w, g in zip(weights, gradients))]

    return Workload(run_step, [(batch, width)] * 2 + [(width, width)] * layers,
                    [0, 0, *[None] * layers])


WORKLOADS = {"decoder": build_decoder, "training": build_training}


def extract_body(text: str) -> str:
    """Returns module `text` with the manual region's body (second-to-last computation) as ENTRY."""
    *before, body, _ = re.split(r"\n(?=\S.* \{\n)", text)
    return "\n".join(["HloModule body", *before[1:], f"ENTRY {body}"])


def save_for_ranks(directory: Path, arguments: list[Array], split_axes: list[int | None],
                   ranks: int) -> None:
    for index, (argument, axis) in enumerate(zip(arguments, split_axes)):
        shards = [argument] if axis is None else np.split(argument, ranks, axis)
        for rank, shard in enumerate(shards):
            shard_directory = directory if axis is None else directory / f"rank{rank}"
            shard_directory.mkdir(parents=True, exist_ok=True)
            np.save(shard_directory / f"input{index}.npy", shard)


def measure_form(nxcc: Nxcc, text: str, inputs: str, outputs: str,
                 expected_outputs: list[Array]) -> tuple[float, int, dict[str, Any]]:
    """Returns (seconds per execution, peak RSS in bytes, JSON output of neff-info)."""
    (nxcc.directory / nxcc.model).write_text(text)
    nxcc.run_command(nxcc.get_compile_argv())
    nxcc.inputs = ["--input-dir", inputs]
    first_seconds, total_seconds = (
        count * json.loads(nxcc.run_command([*nxcc.get_run_argv(count), "--json"]))["seconds"]
        for count in (1, REPEAT + 1))
    for index, expected in enumerate(expected_outputs):
        actual = np.load(nxcc.directory / outputs / f"output{index}.npy")
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3 * np.abs(expected).mean())
    info = json.loads(nxcc.run_command(["neff-info", "m.neff", "--json"]))
    seconds = (total_seconds - first_seconds) / REPEAT
    return seconds, nxcc.measure_peak_bytes(nxcc.get_run_argv(1)), info


def measure_case(nxcc: Nxcc, name: str, ranks: int) -> None:
    workload = WORKLOADS[name]()
    rng = np.random.default_rng(0)
    arguments = [rng.standard_normal(shape, np.float32) * np.float32(shape[-2] ** -0.5)
                 for shape in workload.shapes]
    mesh = Mesh(np.array(jax.devices()[:ranks]), ("r",))
    specs = tuple(P() if axis is None else P(*[None] * axis, "r") for axis in workload.split_axes)
    split = jax.jit(jax.shard_map(lambda *a: workload.function(lambda x: jax.lax.psum(x, "r"), *a),
                                  mesh=mesh, in_specs=specs, out_specs=P(), check_vma=False))
    unsharded = jax.jit(lambda *a: workload.function(lambda x: x, *a))
    device_arrays = [jax.device_put(a, NamedSharding(mesh, spec))
                     for a, spec in zip(arguments, specs)]
    expected = [np.asarray(result) for result in split(*device_arrays)]
    xla_seconds = statistics.mean(time_call(lambda: jax.block_until_ready(split(*device_arrays)))
                                  for _ in range(REPEAT))

    save_for_ranks(nxcc.directory / "full", arguments, [None] * len(arguments), 1)
    save_for_ranks(nxcc.directory / "split", arguments, workload.split_axes, ranks)
    text = split.lower(*device_arrays).as_text("hlo")
    unsplit_text = unsharded.lower(*arguments).as_text("hlo")
    unsplit, _, _ = measure_form(nxcc, unsplit_text, "full", "out", expected)
    per_rank = measure_form(nxcc, extract_body(text), "split",
                            f"out/rank{ranks - 1}", expected)
    info = per_rank[2]
    rank_bytes = info["host"]["arena_bytes"] + sum(spec["bytes"] for spec in info["outputs"])
    required_bytes = ranks * rank_bytes + sum(argument.nbytes for argument in arguments)
    forms = {"per-rank": per_rank, "global": measure_form(nxcc, text, "full", "out", expected)}
    for form, (seconds, peak, _) in forms.items():
        print(f"{name:9} {ranks:5} {form:9} {1e3 * seconds:8.1f} {1e3 * xla_seconds:8.1f}",
              f"{seconds / xla_seconds:6.2f} {1e3 * unsplit:8.1f} {seconds / unsplit:6.2f}",
              f"{peak / required_bytes:7.2f}", flush=True)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(f"{'workload':9} {'ranks':>5} {'form':9} {'ms':>8} {'XLA':>8} {'ratio':>6}",
          f"{'unsplit':>8} {'ratio':>6} {'memory':>7}")
    for case in sys.argv[2:] or [f"{name}:{ranks}" for name in WORKLOADS for ranks in RANK_COUNTS]:
        name, ranks = case.split(":")
        with tempfile.TemporaryDirectory() as directory:
            measure_case(Nxcc(Path(sys.argv[1]), Path(directory)), name, int(ranks))


if __name__ == "__main__":
    main()
