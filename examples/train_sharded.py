"""Trains a small Flax language model with Optax, using FSDP and tensor parallelism.

usage: train_sharded.py [STEP_COUNT]

Nothing here is specific to nxcc: the script uses whichever devices JAX finds. It prints one loss
for each step.
"""
from __future__ import annotations

import functools
import sys
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

VOCABULARY_SIZE = 256
BATCH_SIZE = 16
SEQUENCE_LENGTH = 32
HEAD_WIDTH = 16
OPTIMIZER = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3))


def make_dense(feature_count: int, axis_names: tuple[str, str]) -> nn.Dense:
    initializer = nn.with_partitioning(nn.initializers.lecun_normal(), axis_names)
    return nn.Dense(feature_count, use_bias=False, kernel_init=initializer)


class Block(nn.Module):
    """Every weight is split over "fsdp". Heads and hidden units are also split over "tensor"."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        normalized = nn.RMSNorm()(x)
        query, key, value = (
            make_dense(width, ("fsdp", "tensor"))(normalized).reshape(*x.shape[:2], -1, HEAD_WIDTH)
            for _ in range(3))
        attended = jax.nn.dot_product_attention(query, key, value, is_causal=True)
        x += make_dense(width, ("tensor", "fsdp"))(attended.reshape(x.shape))
        hidden = nn.gelu(make_dense(4 * width, ("fsdp", "tensor"))(nn.RMSNorm()(x)))
        return x + make_dense(width, ("tensor", "fsdp"))(hidden)


class LanguageModel(nn.Module):
    width: int = 64
    layer_count: int = 2

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        initializer = nn.with_partitioning(nn.initializers.normal(0.1), (None, "fsdp"))
        x = nn.Embed(VOCABULARY_SIZE, self.width, embedding_init=initializer)(tokens)
        x += self.param("positions", initializer, (tokens.shape[1], self.width))
        for _ in range(self.layer_count):
            x = Block()(x)
        return make_dense(VOCABULARY_SIZE, ("fsdp", "tensor"))(nn.RMSNorm()(x))


def make_batch(step: int) -> Any:
    """Each row is an arithmetic sequence, so its next token can be learned."""
    generator = np.random.default_rng(step)
    start = generator.integers(VOCABULARY_SIZE, size=(BATCH_SIZE, 1))
    stride = generator.integers(1, 3, size=(BATCH_SIZE, 1))
    return np.int32((start + stride * np.arange(SEQUENCE_LENGTH + 1)) % VOCABULARY_SIZE)


def train_step(model: nn.Module, state: Any, tokens: jax.Array) -> tuple[Any, jax.Array]:
    def compute_loss(params: Any) -> jax.Array:
        logits = model.apply(params, tokens[:, :-1])
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:]).mean()

    params, optimizer_state = state
    loss, gradients = jax.value_and_grad(compute_loss)(params)
    updates, optimizer_state = OPTIMIZER.update(gradients, optimizer_state, params)
    return (optax.apply_updates(params, updates), optimizer_state), loss


def main(step_count: int) -> None:
    devices = np.array(jax.devices())
    mesh = Mesh(devices.reshape(-1, 2 if devices.size % 2 == 0 else 1), ("fsdp", "tensor"))
    model = LanguageModel()

    def initialize_state() -> Any:
        params = model.init(jax.random.key(0), jnp.zeros((1, SEQUENCE_LENGTH), jnp.int32))
        return params, OPTIMIZER.init(params)

    shardings = nn.get_sharding(jax.eval_shape(initialize_state), mesh)
    state = jax.jit(initialize_state, out_shardings=shardings)()
    step_function = jax.jit(functools.partial(train_step, model), donate_argnums=0,
                            in_shardings=(shardings, NamedSharding(mesh, P("fsdp"))),
                            out_shardings=(shardings, NamedSharding(mesh, P())))
    print(f"{devices.size} {devices[0].platform} devices, mesh {dict(mesh.shape)}")
    for step in range(step_count):
        state, loss = step_function(state, make_batch(step))
        print(f"step {step} loss {float(loss):.6f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
