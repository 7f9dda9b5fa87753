"""The Python module against real JAX. tests/cli/python/test_python.py runs this where JAX is."""
import json
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import nxcc
import pytest
import safetensors.numpy
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

jax.config.update("jax_num_cpu_devices", 4)
RNG = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return RNG.normal(size=shape).astype(dtype)


def lower(function, *args, **kwargs):
    return function.lower(*args, **kwargs)


def export(function, *args, **kwargs):
    return jax.export.export(function)(*args, **kwargs)


def export_for_two(function, *args, **kwargs):
    return jax.export.export(function, platforms=["cpu", "tpu"])(*args, **kwargs)


def assert_like_jax(stage, function, *args, **kwargs):
    program = nxcc.compile(stage(function, *args, **kwargs), target="trn2", backend="host")
    actual, expected = program(*args, **kwargs), function(*args, **kwargs)
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for nxcc_value, other_value in zip(jax.tree.leaves(actual), jax.tree.leaves(expected)):
        assert (nxcc_value.dtype, nxcc_value.shape) == (other_value.dtype, other_value.shape)
        if jax.dtypes.issubdtype(nxcc_value.dtype, jax.dtypes.prng_key):
            assert (nxcc_value == other_value).all()
        elif nxcc_value.dtype != jax.dtypes.float0:
            np.testing.assert_allclose(np.float32(nxcc_value), np.float32(other_value), rtol=1e-5,
                                       atol=1e-5)


def model(params, x, unused, key, *, scale):
    y = jnp.tanh(x @ params["layers"][0]["w"]) * scale
    return {"y": y + jax.random.uniform(key, y.shape), "keys": jax.random.split(key),
            "pair": (params["emb"] * 2, None, x.argmax())}


PARAMS = {"emb": normal(3, dtype=jnp.bfloat16), "layers": [{"w": normal(4, 5), "idle": normal(2)}]}


@pytest.mark.parametrize("stage", [lower, export, export_for_two])
def test_pytrees_pruned_arguments_bf16_keys_and_scalars(stage):
    x = normal(2, 4, dtype=np.float64)
    assert_like_jax(stage, jax.jit(model), PARAMS, x, 7, jax.random.key(1), scale=0.5)


@pytest.mark.parametrize("dtype", [jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.float16, jnp.int4])
def test_narrow_types(dtype):
    assert_like_jax(lower, jax.jit(lambda x: x[::-1]), np.arange(4).astype(dtype))


def test_gradient_of_an_integer():
    function = jax.jit(jax.grad(lambda x, i: x[i].sum(), argnums=(0, 1), allow_int=True))
    assert_like_jax(lower, function, normal(5), np.int32([1, 1, 3]))


@pytest.mark.parametrize("stage", [lower, export])
def test_sharded_functions_take_global_arrays(stage):
    mesh = jax.sharding.Mesh(jax.devices(), ["i"])
    x = jax.device_put(normal(2, 8), NamedSharding(mesh, P(None, "i")))
    w = jax.device_put(normal(8, 3), NamedSharding(mesh, P("i")))
    assert_like_jax(stage, jax.jit(jnp.dot), x, w)
    manual = jax.shard_map(lambda x, w: jax.lax.psum(x @ w, "i"), mesh=mesh,
                           in_specs=(P(None, "i"), P("i")), out_specs=P())
    assert_like_jax(stage, jax.jit(manual), x, w)


def test_pmap():
    assert_like_jax(lower, jax.pmap(lambda x, _: x - jax.lax.pmean(x, "i"), "i"), normal(4, 3),
                    normal(4))


def test_static_arguments_and_wrong_ones():
    lowered = jax.jit(lambda x, n: x ** n, static_argnums=1).lower(normal(3), 2)
    program = nxcc.compile(lowered, target="trn1", backend="host")
    assert program(np.float32([1, 2, 3])).tolist() == [1, 4, 9]
    with pytest.raises(nxcc.Error, match="static arguments"):
        program(normal(3), 2)
    with pytest.raises(nxcc.Error, match=re.escape("wrong dtype for input0 (x)")):
        program(np.int32([1, 2, 3]))


def test_check_reports_the_line_of_python():
    report = nxcc.check(jax.jit(lambda x: jnp.fft.fft(x)).lower(normal(8)), target="trn1")
    assert not report.ok and "with_jax.py" in repr(report)
    assert nxcc.check(jax.jit(jnp.tanh).lower(normal(8)), target="trn2").ok


def test_weights_from_safetensors_by_their_labels(tmp_path):
    function = jax.jit(lambda params: params["emb"].sum() + params["layers"][0]["w"].sum())
    nxcc.compile(function.lower(PARAMS), target="trn1", backend="host", output=tmp_path / "m.neff")
    flat = {"emb": PARAMS["emb"], **{f"layers.0.{k}": v for k, v in PARAMS["layers"][0].items()}}
    safetensors.numpy.save_file(flat, tmp_path / "w.safetensors")
    response = nxcc.command("run", tmp_path / "m.neff", tmp_path / "w.safetensors")
    assert response["unused_keys"] == ["layers.0.idle"], json.dumps(response)
    assert response["outputs"][0]["max"] == pytest.approx(float(function(PARAMS)), abs=0.02)


def test_manuals_example():
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    names = {}
    exec(re.search(r"^```python\n(.*?)^```", page, re.M | re.S)[1], names)
    assert names["report"].ok
    np.testing.assert_allclose(names["outputs"]["y"], names["f"](*names["args"])["y"], atol=0.05)


def compile_for_host(lowered, **options):
    return nxcc.compile(lowered, target="trn2", backend="host", **options)


def test_negative_int4_values():
    values = np.int8([-8, -1, 0, 7]).astype(jnp.int4)
    program = compile_for_host(jax.jit(lambda x: (x.astype(np.int32), x[::-1])).lower(values))
    widened, reversed_values = program(values)
    assert widened.tolist() == [-8, -1, 0, 7]
    assert (reversed_values == values[::-1]).all()
    assert jnp.asarray(reversed_values).astype(np.int32).tolist() == [7, 0, -1, -8]


def test_refs_are_updated_in_arguments_and_closures():
    counter = jax.new_ref(jnp.int32(0))

    def accumulate(unused, total, x):
        total[...] += x
        counter[...] += 1
        return total[...].sum()

    total = jax.new_ref(jnp.zeros(3))
    program = compile_for_host(jax.jit(accumulate).lower(1.0, total, np.ones(3, np.float32)))
    assert [program(1.0, total, np.float32([1, 2, 3])) for _ in range(2)] == [6, 12]
    assert (total[...].tolist(), counter[...]) == ([2, 4, 6], 2)


@pytest.mark.parametrize("uses_graph", [True, False])
def test_nnx_jit_updates_the_module(uses_graph):
    nnx = pytest.importorskip("flax.nnx")
    forward = nnx.jit(lambda module, x: module(x), graph=uses_graph)
    module, reference = (nnx.BatchNorm(3, rngs=nnx.Rngs(0)) for _ in range(2))
    x = normal(4, 3)
    lowered = forward.lower(module, x)
    assert nxcc.check(lowered, target="trn2").ok
    program = compile_for_host(lowered)
    for _ in range(2):
        np.testing.assert_allclose(program(module, x), forward(reference, x), atol=1e-5)
    assert isinstance(module.mean[...], jax.Array)
    np.testing.assert_allclose(module.mean[...], reference.mean[...], rtol=1e-5)


def test_equinox_filter_jit():
    equinox = pytest.importorskip("equinox")
    network, x = equinox.nn.MLP(3, 2, 4, 1, key=jax.random.key(0)), normal(3)
    forward = equinox.filter_jit(lambda network, x, label: (network(x), label))
    program = compile_for_host(forward.lower(network, x, "static"))
    output, label = program(network, x, "static")
    assert label == "static"
    np.testing.assert_allclose(output, network(x), atol=1e-5)


def test_images_are_the_arguments_of_the_function():
    arguments = {"w": normal(8, 4), "unused": normal(2)}, normal(2, 8)
    lowered = jax.jit(lambda params, x: x @ params["w"]).lower(*arguments)
    compile_for_host(lowered, images=arguments)
    with pytest.raises(nxcc.Error, match="output0"):
        compile_for_host(lowered, images=arguments, auto_cast="all", rtol=1e-7, atol=0)
