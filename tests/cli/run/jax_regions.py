"""Writes shard_map programs as current JAX exports them, with XLA's results on eight devices.

usage: python jax_regions.py DIRECTORY
"""
import os
import sys
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402
from jax import lax  # noqa: E402
from jax.sharding import Mesh  # noqa: E402
from jax.sharding import PartitionSpec as P  # noqa: E402

MESH = Mesh(np.array(jax.devices()).reshape(2, 4), ("a", "b"))
X = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)


def over(in_specs, out_specs, function, **options):
    return jax.shard_map(function, in_specs=in_specs, out_specs=out_specs, **options)


def row_parallel(x, w):
    return over((P("a", "b"), P("b")), P("a"), lambda x, w: jnp.tanh(lax.psum(x @ w, "b")))(x, w)


def sum_of_columns(x):
    return over(P(None, "b"), P(None, "b"), lambda y: y + lax.psum(y, "b"), axis_names={"b"})(x)


PROGRAMS = {
    "some_axes": over(P("b"), P("b"), lambda x: x + lax.axis_index("b"), axis_names={"b"}),
    "nested": over(P("a"), P("a"), sum_of_columns, axis_names={"a"}),
    "no_operands": lambda x: x + over((), P("b"), lambda: lax.axis_index("b") + jnp.zeros(2))(),
    "empty": lambda x: over((P(None, "b"), P("b")), P(), lambda e, y: lax.psum(y + e.sum(), "b"))(
        x[:0], x),
    "in_a_scan": lambda x: lax.scan(lambda c, _: (row_parallel(c, x), None), x, None, 3)[0],
    "gradient": jax.grad(lambda x: row_parallel(x, x.T).sum()),
    "all_to_all": over(P("b"), P(None, "b"), lambda x: lax.all_to_all(x, "b", 1, 0, tiled=True)),
    "scatter": over(P(("a", "b")), P(None, ("b", "a")),
                    lambda x: lax.psum_scatter(x, ("b", "a"), scatter_dimension=1, tiled=True)),
}


def main():
    directory = Path(sys.argv[1])
    np.save(directory / "x.npy", X)
    for name, function in PROGRAMS.items():
        for partitioner in ("gspmd", "shardy"):
            jax.config.update("jax_use_shardy_partitioner", partitioner == "shardy")
            with jax.set_mesh(MESH):
                lowered = jax.jit(function).lower(X)
            (directory / f"{name}.{partitioner}.mlir").write_text(lowered.as_text())
            (directory / f"{name}.{partitioner}.hlo").write_bytes(
                lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())
        np.save(directory / f"{name}.npy", lowered.compile()(X))


if __name__ == "__main__":
    main()
