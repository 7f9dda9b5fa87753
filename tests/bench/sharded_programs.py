"""Training and inference steps for an 8-device mesh, lowered from shapes alone."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
os.environ["JAX_PLATFORMS"] = "cpu"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P  # noqa: E402

# Each strategy is the mesh shape (data, model), and whether weights are sharded along "data".
STRATEGIES = {"single": ((1, 1), False), "data": ((8, 1), False), "tensor": ((1, 8), False),
              "fsdp": ((8, 1), True), "fsdp_tensor": ((4, 2), True)}
HEAD_SIZE = 64


class Arrays:
    """Creates sharded `ShapeDtypeStruct`s for one strategy."""

    def __init__(self, strategy: str, dtype: Any = jnp.float32):
        shape, is_fsdp = STRATEGIES[strategy]
        devices = np.array(jax.devices()[:shape[0] * shape[1]]).reshape(shape)
        self.mesh = Mesh(devices, ("data", "model"))
        self.fsdp_axis = "data" if is_fsdp else None
        self.dtype = dtype

    def create(self, shape: tuple[int, ...], *axes: str | None, dtype: Any = None) -> Any:
        return jax.ShapeDtypeStruct(shape, dtype or self.dtype,
                                    sharding=NamedSharding(self.mesh, P(*axes)))

    def create_weight(self, *shape: int, is_output: bool = False) -> Any:
        axes = ("model", self.fsdp_axis) if is_output else (self.fsdp_axis, "model")
        return self.create(shape, *[None] * (len(shape) - 2), *axes)


def lower_training(loss: Callable[..., Any], params: Any, *batch: Any, donate: bool = True,
                   use_adam: bool = True) -> Any:
    def adam_step(params: Any, mean: Any, variance: Any, *batch: Any) -> Any:
        value, grads = jax.value_and_grad(loss)(params, *batch)
        with jax.named_scope("optimizer"):
            mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads)
            variance = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, variance, grads)
            params = jax.tree.map(lambda p, m, v: p - 1e-3 * m / (jnp.sqrt(v) + 1e-8),
                                  params, mean, variance)
        return params, mean, variance, value

    def sgd_step(params: Any, *batch: Any) -> Any:
        return jax.tree.map(lambda p, g: p - 0.1 * g, params, jax.grad(loss)(params, *batch))

    state = (params,) * (3 if use_adam else 1)
    donated = tuple(range(len(state))) if donate else ()
    step: Callable[..., Any] = adam_step if use_adam else sgd_step
    return jax.jit(step, donate_argnums=donated).lower(*state, *batch)


def compute_cross_entropy(logits: Any, labels: Any) -> Any:
    log_probabilities = jax.nn.log_softmax(logits.astype(jnp.float32))
    return -jnp.take_along_axis(log_probabilities, labels[..., None], -1).mean()


def normalize(x: Any) -> Any:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


def attend(q: Any, k: Any, v: Any, mask: Any) -> Any:
    scores = jnp.where(mask, jnp.einsum("bqhd,bkhd->bhqk", q, k) / 8, -1e9)
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v).reshape(*q.shape[:2], -1)


def project_heads(x: Any, layer: Any) -> list[Any]:
    return [(normalize(x) @ layer[name]).reshape(*x.shape[:2], -1, HEAD_SIZE) for name in "qkv"]


def apply_mlp(x: Any, layer: Any) -> Any:
    with jax.named_scope("mlp"):
        h = normalize(x)
        return x + (jax.nn.silu(h @ layer["gate"]) * (h @ layer["up"])) @ layer["down"]


def apply_layer(x: Any, layer: Any) -> Any:
    with jax.named_scope("attention"):
        q, k, v = project_heads(x, layer)
        x = x + attend(q, k, v, jnp.tril(jnp.ones((x.shape[1],) * 2, bool))) @ layer["o"]
    return apply_mlp(x, layer)


def create_decoder(arrays: Arrays, width: int, depth: int, vocabulary: int, scan: bool) -> Any:
    stack = (depth,) if scan else ()
    layer = {name: arrays.create_weight(*stack, width, width) for name in "qkv"}
    layer |= {name: arrays.create_weight(*stack, width, 3 * width) for name in ("gate", "up")}
    layer["o"] = arrays.create_weight(*stack, width, width, is_output=True)
    layer["down"] = arrays.create_weight(*stack, 3 * width, width, is_output=True)
    return {"embedding": arrays.create_weight(vocabulary, width, is_output=True),
            "head": arrays.create_weight(width, vocabulary),
            "layers": layer if scan else [layer] * depth}


def lower_decoder(strategy: str, *, batch: int = 16, length: int = 512, width: int = 1024,
                  depth: int = 4, vocabulary: int = 8192, scan: bool = False, remat: bool = False,
                  train: bool = True, donate: bool = True, dtype: Any = jnp.float32) -> Any:
    arrays = Arrays(strategy, dtype)
    layer_function = jax.checkpoint(apply_layer) if remat else apply_layer

    def compute_logits(params: Any, tokens: Any) -> Any:
        x = jax.lax.with_sharding_constraint(params["embedding"][tokens],
                                             NamedSharding(arrays.mesh, P("data")))
        if scan:
            x = jax.lax.scan(lambda x, w: (layer_function(x, w), None), x, params["layers"])[0]
        for index, layer in enumerate([] if scan else params["layers"]):
            with jax.named_scope(f"layer{index}"):
                x = layer_function(x, layer)
        return normalize(x) @ params["head"]

    params = create_decoder(arrays, width, depth, vocabulary, scan)
    tokens = arrays.create((batch, length), "data", dtype=jnp.int32)
    if not train:
        return jax.jit(compute_logits).lower(params, tokens)
    return lower_training(lambda p, x, y: compute_cross_entropy(compute_logits(p, x), y),
                          params, tokens, tokens, donate=donate)


def lower_generation(strategy: str) -> Any:
    def generate_token(params: Any, caches: Any, tokens: Any, position: Any) -> Any:
        x, new_caches = params["embedding"][tokens], []
        for layer, cache in zip(params["layers"], caches):
            q, *updates = project_heads(x, layer)
            k, v = [jax.lax.dynamic_update_slice_in_dim(old, update, position, 1)
                    for old, update in zip(cache, updates)]
            x = apply_mlp(x + attend(q, k, v, jnp.arange(2048) <= position) @ layer["o"], layer)
            new_caches.append((k, v))
        return (x @ params["head"]).argmax(-1), new_caches

    arrays = Arrays(strategy)
    cache = arrays.create((16, 2048, 16, HEAD_SIZE), "data", None, "model")
    return jax.jit(generate_token, donate_argnums=1).lower(
        create_decoder(arrays, 1024, 4, 8192, False), [(cache, cache)] * 4,
        arrays.create((16, 1), "data", dtype=jnp.int32), arrays.create((), dtype=jnp.int32))


def lower_perceptron(strategy: str, batch: int, *, donate: bool = True, use_adam: bool = True,
                     is_manual: bool = False) -> Any:
    def compute_loss(params: Any, x: Any) -> Any:
        for up, down in params:
            x = jax.nn.gelu(x @ up) @ down
        return jnp.mean(x * x)

    arrays = Arrays(strategy)
    manual_loss = jax.shard_map(lambda p, x: jax.lax.pmean(compute_loss(p, x), "data"),
                                mesh=arrays.mesh, in_specs=(P(), P("data")), out_specs=P())
    layer = arrays.create_weight(1024, 4096), arrays.create_weight(4096, 1024, is_output=True)
    return lower_training(manual_loss if is_manual else compute_loss, [layer] * 4,
                          arrays.create((batch, 1024), "data"), donate=donate, use_adam=use_adam)


def lower_convolutional(strategy: str) -> Any:
    def compute_loss(params: Any, x: Any, labels: Any) -> Any:
        for kernel in params[:-1]:
            h = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME",
                                             dimension_numbers=("NHWC", "HWIO", "NHWC"))
            x = x + jax.nn.relu((h - h.mean((0, 1, 2))) / jnp.sqrt(h.var((0, 1, 2)) + 1e-5))
        return compute_cross_entropy(x.mean((1, 2)) @ params[-1], labels)

    arrays = Arrays(strategy)
    params = [arrays.create((3, 3, 64, 64))] * 6 + [arrays.create((64, 10))]
    return lower_training(compute_loss, params, arrays.create((64, 56, 56, 64), "data"),
                          arrays.create((64,), "data", dtype=jnp.int32), use_adam=False)


def lower_recurrent(strategy: str) -> Any:
    def compute_loss(params: Any, inputs: Any) -> Any:
        def apply_cell(state: Any, x: Any) -> Any:
            i, f, o, g = jnp.split(x @ params[0] + state[0] @ params[1], 4, -1)
            cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            hidden = jax.nn.sigmoid(o) * jnp.tanh(cell)
            return (hidden, cell), hidden

        zeros = jnp.zeros(inputs.shape[1:])
        return jnp.mean(jax.lax.scan(apply_cell, (zeros, zeros), inputs)[1] ** 2)

    arrays = Arrays(strategy)
    return lower_training(compute_loss, [arrays.create_weight(512, 2048)] * 2,
                          arrays.create((128, 256, 512), None, "data"))


PROGRAMS: dict[str, Callable[[], Any]] = {
    **{f"decoder training, {name}": partial(lower_decoder, name) for name in STRATEGIES},
    "decoder training, fsdp, small batch": partial(lower_decoder, "fsdp", batch=8, length=64),
    "decoder training, data, no donation": partial(lower_decoder, "data", length=128, donate=False),
    "decoder training, data, remat": partial(lower_decoder, "data", length=2048, remat=True),
    "decoder training, data, bf16": partial(lower_decoder, "data", dtype=jnp.bfloat16),
    "decoder training, fsdp, scan": partial(lower_decoder, "fsdp", depth=12, scan=True),
    "decoder training, fsdp_tensor, scan, remat":
        partial(lower_decoder, "fsdp_tensor", depth=12, scan=True, remat=True),
    "decoder inference, tensor": partial(lower_decoder, "tensor", train=False),
    "decoder inference, fsdp": partial(lower_decoder, "fsdp", length=128, train=False),
    "decoder inference, single, scan": partial(lower_decoder, "single", scan=True, train=False),
    "token generation, tensor": partial(lower_generation, "tensor"),
    "perceptron training, data": partial(lower_perceptron, "data", 256, use_adam=False),
    "perceptron training, tensor": partial(lower_perceptron, "tensor", 8192, donate=False),
    "perceptron training, fsdp": partial(lower_perceptron, "fsdp", 1024),
    "perceptron training, shard_map": partial(lower_perceptron, "data", 16384, is_manual=True),
    "convolution training, data": partial(lower_convolutional, "data"),
    "LSTM training, data": partial(lower_recurrent, "data"),
}
