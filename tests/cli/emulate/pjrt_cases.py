"""JAX programs for test_pjrt.py, which runs this file under `nxcc emulate` with 8 cores.

Each case_ function is one test. The file writes each case's traceback, or null, to results.json.
"""
import concurrent.futures
import contextlib
import gc
import io
import json
import os
import traceback
import unittest.mock

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
from jax.experimental import checkify, io_callback, serialize_executable
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal

MESH = Mesh(np.array(jax.devices()).reshape(4, 2), ("x", "y"))
MATRIX = np.arange(64, dtype=np.float32).reshape(8, 8)


def shard_matrix(*spec, mesh=MESH):
    return jax.device_put(MATRIX, NamedSharding(mesh, P(*spec)))


def get_bytes_in_use():
    gc.collect()
    return np.array([device.memory_stats()["bytes_in_use"] for device in jax.devices()])


@contextlib.contextmanager
def expect_error(*fragments):
    try:
        yield
    except (RuntimeError, ValueError) as error:
        assert all(fragment in str(error) for fragment in fragments), str(error)
    else:
        raise AssertionError(f"expected an error with {fragments}")


def capture_lines(function, *arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        jax.jit(function)(*arguments)
        jax.effects_barrier()
    return output.getvalue().splitlines()


def case_devices():
    assert jax.default_backend() == "neuron"
    assert repr(jax.devices()[7]) == "NeuronCore(id=7, process_index=0, local_id=7)"
    assert jax.devices()[0].device_kind == "NC_v3d"


def case_element_types():
    narrow_names = [name for name in ml_dtypes.__all__ if name.startswith(("float8", "float4"))]
    names = ["bool", "bfloat16", "complex64", "complex128", "float16", "float32", "float64"]
    names += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (2, 4, 8, 16, 32, 64)]
    with jax.enable_x64(True):
        for name in names + narrow_names:
            values = np.array([1, -2 if name.startswith("int") else 2]).astype(name)
            array = jax.device_put(values)
            assert np.asarray(array).tobytes() == values.tobytes(), name
            assert_array_equal(jax.lax.convert_element_type(array, np.complex64),
                               values.astype(np.complex64), name)


def case_strided_host_arrays():
    for view in (MATRIX.T, MATRIX[::-1, ::2], np.broadcast_to(MATRIX[0], (3, 8)), MATRIX[:0]):
        assert_array_equal(jax.device_put(view), view)


def case_open_output_gets_propagated_sharding():
    result = shard_matrix("x", "y").T * 3
    assert result.sharding.spec == P("y", "x")
    for shard in result.addressable_shards:
        assert_array_equal(shard.data, 3 * MATRIX.T[shard.index])
        assert_array_equal(shard.data + 1, 3 * MATRIX.T[shard.index] + 1)


def case_permuted_devices():
    mesh = Mesh(np.array(jax.devices())[[5, 2, 7, 0]], ("x",))
    result = shard_matrix("x", mesh=mesh) + 1
    assert [shard.device.id for shard in result.addressable_shards] == [5, 2, 7, 0]
    assert_array_equal(result, MATRIX + 1)


def case_unreduced_array_sums_to_its_value():
    mesh = jax.make_mesh((4, 2), ("x", "y"), axis_types=(AxisType.Explicit,) * 2)
    with jax.set_mesh(mesh):
        product = jnp.matmul(shard_matrix("x", "y", mesh=mesh), shard_matrix("y", mesh=mesh),
                             out_sharding=P("x", unreduced={"y"}))
        assert_array_equal(jax.reshard(product, P()), MATRIX @ MATRIX)


def case_each_core_is_charged_for_its_shards():
    baseline = get_bytes_in_use()
    tiled, replicated = shard_matrix("x", "y") + 1, shard_matrix() + 1
    assert_array_equal(get_bytes_in_use() - baseline, MATRIX.nbytes // 8 + MATRIX.nbytes)
    del tiled, replicated
    assert_array_equal(get_bytes_in_use(), baseline)


def case_donation_updates_in_place():
    array = jnp.zeros(1024)
    address = array.unsafe_buffer_pointer()
    result = jax.jit(lambda x: x.at[3].set(1), donate_argnums=0)(array)
    assert array.is_deleted() and result.unsafe_buffer_pointer() == address


def case_donation_preserves_copy_on_other_core():
    array = jnp.zeros(1024)
    copy = jax.device_put(array, jax.devices()[3])
    jax.jit(lambda x: x.at[3].set(1), donate_argnums=0)(array)
    assert_array_equal(copy, 0)


def case_misuse_raises():
    array = jnp.ones(4)
    with expect_error("donated buffer is passed more than once"):
        jax.jit(lambda x, y: x + y, donate_argnums=0)(array, array)
    assert_array_equal(array, 1)
    array.delete()
    with expect_error("deleted"):
        array + 1


def case_exhausted_core_memory_raises():
    baseline = get_bytes_in_use()
    with expect_error("RESOURCE_EXHAUSTED", "core 0"):
        jnp.zeros((1 << 20, 1 << 20))
    assert_array_equal(get_bytes_in_use(), baseline)


def case_unsupported_graph_raises_with_source_line():
    with expect_error("no_such_target", "pjrt_cases.py:"):
        jax.jit(lambda x: jax.ffi.ffi_call("no_such_target", x)(x))(MATRIX)


def case_unknown_compiler_option_raises():
    assert jax.jit(jnp.negative, compiler_options={"xla_embed_ir_in_executable": True})(1) == -1
    with expect_error("No such compile option: 'auto-cast'", "NEURON_CC_FLAGS"):
        jax.jit(jnp.negative, compiler_options={"auto-cast": "all"})(1)


def case_host_memory_is_not_charged():
    baseline = get_bytes_in_use()
    sharding = NamedSharding(MESH, P("x"), memory_kind="pinned_host")
    result = jax.jit(lambda x: x + 1, out_shardings=sharding)(shard_matrix("x"))
    assert result.sharding.memory_kind == "pinned_host"
    assert_array_equal(get_bytes_in_use(), baseline)


def case_analysis():
    compiled = jax.jit(lambda x: x @ x).lower(MATRIX).compile()
    assert "dot(" in compiled.as_text()
    assert compiled.cost_analysis()["flops"] == 2 * 8**3
    assert compiled.memory_analysis().output_size_in_bytes == MATRIX.nbytes
    assert compiled.output_formats.layout.major_to_minor == (0, 1)


def case_text_of_sharded_program():
    total = jax.shard_map(lambda x: jax.lax.psum(x, "x"), mesh=MESH, in_specs=P("x"), out_specs=P())
    assert "all-reduce(" in jax.jit(total).lower(shard_matrix("x")).compile().as_text()


def case_serialized_executable():
    array = shard_matrix("x")
    payload = serialize_executable.serialize(jax.jit(lambda x: x * 2).lower(array).compile())
    assert_array_equal(serialize_executable.deserialize_and_load(*payload)(array), MATRIX * 2)


def case_concurrent_executions():
    array, add = shard_matrix("x", "y"), jax.jit(jnp.add)
    with concurrent.futures.ThreadPoolExecutor(4) as executor:
        for index, result in enumerate(executor.map(lambda i: add(array, i), range(40))):
            assert_array_equal(result, MATRIX + index)


def case_prints_keep_program_order():
    def print_values(x):
        jax.debug.print("start")
        jax.debug.print("start")
        jax.lax.fori_loop(0, 2, lambda i, _: jax.debug.print("step {}", i), None)
        jax.lax.cond(x > 0, lambda: jax.debug.print("positive"), lambda: jax.debug.print("other"))
        jax.debug.print("end {}", x, ordered=True)
    assert capture_lines(print_values, 5) == ["start", "start", "step 0", "step 1", "positive",
                                              "end 5"]


def case_print_runs_on_each_rank():
    def print_ranks(x):
        jax.shard_map(lambda: jax.debug.print("{}", jax.lax.axis_index(("x", "y"))),
                      mesh=MESH, in_specs=(), out_specs=None)()
        return x + 1
    assert capture_lines(print_ranks, shard_matrix("x")) == list("01234567")


def case_callbacks_return_values():
    array = shard_matrix("x", "y")
    assert_array_equal(jax.jit(lambda x: jax.pure_callback(np.flipud, x, x))(array), MATRIX[::-1])
    negate = jax.shard_map(lambda x: io_callback(np.negative, x, x, ordered=True), mesh=MESH,
                           in_specs=P("x", "y"), out_specs=P("x", "y"))
    assert_array_equal(jax.jit(negate)(array), -MATRIX)


def case_callback_errors_raise():
    with expect_error("ZeroDivisionError", "pjrt_cases.py:"):
        jax.jit(lambda x: jax.pure_callback(lambda _: 1 / 0, x, x))(MATRIX)
    with expect_error("Incorrect output shape"):
        jax.jit(lambda x: jax.pure_callback(np.ravel, x, x))(MATRIX)


def case_callback_in_reducer_raises():
    def add_on_host(x, y):
        return jax.pure_callback(np.add, x, x, y)
    with expect_error("the function that it applies has a host callback"):
        jax.jit(lambda x: jax.lax.reduce(x, 0.0, add_on_host, (0,)))(MATRIX)


def case_flag_that_changes_output_type_raises():
    with unittest.mock.patch.dict(os.environ, NEURON_CC_FLAGS="--upcast-all-to-fp32"):
        with expect_error("from bf16[8,8] to f32[8,8]"):
            jax.jit(lambda x: (x + 1).astype(jnp.bfloat16))(MATRIX)


def case_checkify():
    def check_sign(x):
        checkify.check(x > 0, "{} is not positive", x)
    error, _ = jax.jit(checkify.checkify(check_sign))(-1)
    assert "-1 is not positive" in error.get()


def case_linear_algebra():
    matrix = np.random.default_rng(0).normal(size=(2, 4, 4)).astype(np.float32)
    symmetric = matrix + matrix.mT
    assert_allclose(jnp.linalg.eigvalsh(symmetric), np.linalg.eigvalsh(symmetric), atol=1e-5)
    assert_allclose(jnp.linalg.svdvals(matrix), np.linalg.svdvals(matrix), atol=1e-5)
    assert_allclose(jnp.linalg.qr(matrix).Q, np.linalg.qr(matrix).Q, atol=1e-5)


def run_case(function):
    try:
        function()
    except Exception:
        return traceback.format_exc()


if __name__ == "__main__":
    results = {name: run_case(value) for name, value in list(globals().items())
               if name.startswith("case_")}
    with open("results.json", "w") as file:
        json.dump(results, file)
