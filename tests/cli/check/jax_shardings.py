"""Writes random sharded programs, and the shardings that XLA chooses for their inputs and outputs.

Usage: jax_shardings.py DIRECTORY FIRST_SEED COUNT. Each seed gives SEED.mlir, SEED.hlo (the same
program as binary HLO) and SEED.json (the shardings, in XLA's syntax).
"""

import json
import os
import random
import sys
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
os.environ["JAX_PLATFORMS"] = "cpu"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402
from jax import lax  # noqa: E402
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P  # noqa: E402

SHAPE = (8, 8, 8)


def choose_spec(rng, mesh):
    dimensions = [[] for _ in range(len(SHAPE) + 1)]
    for axis in rng.sample(mesh.axis_names, len(mesh.axis_names)):
        rng.choice(dimensions).append(axis)
    return [tuple(axes) or None for axes in dimensions[:-1]]


def apply_operation(rng, mesh, x, y):
    """Returns a random function of `x` and `y`, which has their shape."""
    axis = rng.randrange(3)
    spec = choose_spec(rng, mesh)
    open_spec = [axes or P.UNCONSTRAINED for axes in spec]
    indices = y[:, 0, 0].astype(jnp.int32)
    manual_spec = P(mesh.axis_names[0])
    return rng.choice([
        lambda: x * y,
        lambda: jnp.where(x > 0, jnp.tanh(x), y),
        lambda: x.transpose(rng.sample(range(3), 3)),
        lambda: jnp.einsum("bij,bjk->bik", x, y),
        lambda: x @ y.sum(axis),
        lambda: jax.nn.softmax(x, axis),
        lambda: x.reshape(4, 16, 8).transpose(1, 0, 2).reshape(SHAPE),
        lambda: jnp.take(x, indices, axis),
        lambda: x.at[indices].add(y),
        lambda: jnp.roll(x, 3, axis),
        lambda: jnp.cumsum(x, axis),
        lambda: jnp.sort(x, axis),
        lambda: lax.dynamic_update_slice_in_dim(x, y[:2], indices[0], 0),
        lambda: lax.fori_loop(0, 3, lambda _, carry: carry * 2 + y, x),
        lambda: lax.scan(lambda carry, row: (carry + row, carry), y[0], x)[1],
        lambda: lax.cond(indices[0] > 0, lambda: x + 1, lambda: x * y),
        lambda: lax.conv_general_dilated(x, y[:, :, :3], (1,), "SAME"),
        lambda: lax.with_sharding_constraint(x, NamedSharding(mesh, P(*spec))),
        lambda: lax.with_sharding_constraint(x, NamedSharding(mesh, P(*open_spec))),
        lambda: jax.shard_map(jnp.sin, mesh=mesh, in_specs=P(*spec), out_specs=P(*spec))(x),
        lambda: jax.shard_map(jnp.sin, mesh=mesh, in_specs=manual_spec, out_specs=manual_spec,
                              axis_names={mesh.axis_names[0]})(x),
    ])()


def lower_program(seed):
    rng = random.Random(seed)
    sizes = rng.choice([(8,), (2, 4), (4, 2), (2, 2, 2)])
    mesh = Mesh(np.array(jax.devices()).reshape(sizes), tuple("abc"[:len(sizes)]))

    def run_program(*inputs):
        values = list(inputs)
        for _ in range(rng.randint(1, 4)):
            values.append(apply_operation(rng, mesh, values[-1], rng.choice(values[:-1])))
        x = values[-1]
        return x, rng.choice([x.sum(1), x.reshape(2, -1), x[:2], x.reshape(-1), x.argmax(0)])

    inputs = [jax.ShapeDtypeStruct(SHAPE, jnp.float32,
                                   sharding=NamedSharding(mesh, P(*choose_spec(rng, mesh))))
              for _ in range(2)]
    return jax.jit(run_program, keep_unused=True).lower(*inputs)


def main():
    directory, first_seed, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    for seed in range(first_seed, first_seed + count):
        lowered = lower_program(seed)
        executable = lowered.compile().runtime_executable()
        (directory / f"{seed}.mlir").write_text(lowered.as_text())
        (directory / f"{seed}.hlo").write_bytes(
            lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())
        shardings = {"inputs": executable.get_parameter_shardings(),
                     "outputs": executable.get_output_shardings()}
        (directory / f"{seed}.json").write_text(json.dumps({
            key: [repr(jax._src.lib.xla_client.HloSharding.from_proto(item)) for item in items]
            for key, items in shardings.items()}))


if __name__ == "__main__":
    main()
