"""Write cases as the installed JAX lowers them, with XLA's results, into the directory given."""
import io
import json
import os
import sys
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402
from jax import lax  # noqa: E402
from jax.scipy import special  # noqa: E402
from jax.sharding import Mesh, NamedSharding  # noqa: E402
from jax.sharding import PartitionSpec as P  # noqa: E402

RANDOM = np.random.default_rng(0)
MESH = Mesh(np.array(jax.devices()).reshape(2, 4), ("a", "b"))
EXPLICIT = Mesh(MESH.devices, ("a", "b"), axis_types=(jax.sharding.AxisType.Explicit,) * 2)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


def special_functions(x, y):
    return (special.i1e(x), special.zeta(y + 1, y), lax.polygamma(jnp.floor(y), y), special.erfc(x),
            special.gammaln(x), special.digamma(x), special.erfinv(x / 30), jnp.nextafter(x, y))


def ragged(x, weights, sizes):
    value, pullback = jax.vjp(lambda x, w: lax.ragged_dot(x, w, sizes), x, weights)
    return value, pullback(value)


def collectives(x):
    return (lax.psum(x, "a"), lax.all_gather(x, "b", tiled=True),
            lax.all_to_all(x, "b", 0, 1, tiled=True), lax.all_to_all(x, "b", 1, 0, tiled=True),
            lax.ppermute(x, "a", [(0, 1), (1, 0)]), lax.psum_scatter(x, "b", tiled=True),
            x + lax.axis_index("b"))


def manual(function, spec, axes, **options):
    return jax.shard_map(function, in_specs=spec, out_specs=spec, axis_names=set(axes),
                         check_vma=False, **options)


def nested(x):
    return manual(lambda y: lax.psum(y, "b") - lax.psum(y * y, "a"), P(None, "b"), "b")(x)


def constrained(x):
    return lax.with_sharding_constraint(jnp.sin(x), NamedSharding(MESH, P(None, "b"))) @ x.T


def unreduced(x):
    complete, parts = P("a", None), P("a", None, unreduced={"b"})
    x = jax.sharding.reshard(x, NamedSharding(EXPLICIT, P("a", "b")))
    x = jax.shard_map(lambda v: lax.pcast(v, "b", to="unreduced"), mesh=EXPLICIT,
                      in_specs=P("a", "b"), out_specs=parts)(x)
    return jax.shard_map(lambda v: lax.psum(v, "b"), mesh=EXPLICIT, in_specs=parts,
                         out_specs=complete)(x)


CASES = {
    "special": (special_functions, 6 * normal(64), RANDOM.uniform(0.1, 6, 64).astype("f4")),
    "mulhi": (lambda x: (lax.mulhi(x, x[::-1]), lax.mulhi(x.astype("u4"), x[::-1].astype("u4"))),
              RANDOM.integers(-2**31, 2**31, 9).astype("i4")),
    "ragged": (ragged, normal(8, 4), normal(3, 4, 5), np.array([2, 4, 1], "i4")),
    "approximate_top_k": (lambda x: lax.approx_max_k(x, 3), normal(4, 32)),
    "attention": (jax.grad(lambda q: jax.nn.dot_product_attention(q, q, q, is_causal=True).sum()),
                  normal(1, 6, 2, 4)),
    "collectives": (manual(collectives, P("a", "b"), "ab", mesh=MESH), normal(8, 16)),
    "partly_manual": (manual(lambda x: lax.psum(x, "a") * x, P("a"), "a", mesh=MESH),
                      normal(8, 16)),
    "nested_manual": (manual(nested, P("a"), "a", mesh=MESH), normal(8, 16)),
    "unreduced": (unreduced, jax.device_put(normal(8, 16), NamedSharding(EXPLICIT, P()))),
    "constrained": (constrained, normal(8, 16)),
}


def write_case(directory, function, *inputs):
    jitted = jax.jit(function)
    lowered = jitted.lower(*inputs)
    bytecode = io.BytesIO()
    lowered.compiler_ir().operation.write_bytecode(bytecode)
    forms = {
        "model.mlir": lowered.as_text().encode(),
        "model.loc.mlir": lowered.as_text(debug_info=True).encode(),
        "model.generic.mlir":
            lowered.compiler_ir().operation.get_asm(print_generic_op_form=True).encode(),
        "model.mlirbc": bytecode.getvalue(),
        "model.vhlo": jax.export.export(jitted)(*inputs).mlir_module_serialized,
    }
    directory.mkdir()
    for name, content in forms.items():
        (directory / name).write_bytes(content)
    for stem, arrays in (("input", inputs), ("expected", jitted(*inputs))):
        for number, array in enumerate(jax.tree.leaves(arrays)):
            np.save(directory / f"{stem}{number}.npy", np.asarray(array))
    settings = {"rtol": 1e-4, "atol": 2e-5, "forms": {name: [] for name in forms}}
    (directory / "case.json").write_text(json.dumps(settings))


for case, (function, *inputs) in CASES.items():
    write_case(Path(sys.argv[1]) / case, function, *inputs)
