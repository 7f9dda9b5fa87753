"""Layers and input generators shared by the benchmark models."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Array = jax.Array
Workload = tuple[Callable, list[np.ndarray]]


def make_arrays(*shapes: tuple[int, ...]) -> list[np.ndarray]:
    """Returns seeded random arrays: the first has unit variance, the others variance 1/fan-in."""
    rng = np.random.default_rng(0)
    scales = [1.0] + [float(np.prod(s[:-1])) ** -0.5 for s in shapes[1:]]
    return [(rng.standard_normal(s) * k).astype(np.float32) for s, k in zip(shapes, scales)]


def layer_norm(x: Array) -> Array:
    centered = x - x.mean(-1, keepdims=True)
    return centered * lax.rsqrt((centered**2).mean(-1, keepdims=True) + 1e-5)


def rms_norm(x: Array) -> Array:
    return x * lax.rsqrt((x**2).mean(-1, keepdims=True) + 1e-5)


def causal_attention(qkv: Array, heads: int) -> Array:
    token_count = qkv.shape[0]
    q, k, v = (part.reshape(token_count, heads, -1) for part in jnp.split(qkv, 3, -1))
    scores = jnp.einsum("qhd,khd->hqk", q, k) * q.shape[-1] ** -0.5
    scores = jnp.where(jnp.tri(token_count, dtype=bool), scores, -1e9)
    return jnp.einsum("hqk,khd->qhd", jax.nn.softmax(scores), v).reshape(token_count, -1)


def gpt_stack(x: Array, weights: tuple[Array, ...], heads: int) -> Array:
    for i in range(0, len(weights), 4):
        qkv, out, up, down = weights[i:i + 4]
        x = x + causal_attention(layer_norm(x) @ qkv, heads) @ out
        x = x + jax.nn.gelu(layer_norm(x) @ up) @ down
    return x


def make_gpt_arguments(token_count: int, width: int, layer_count: int) -> list[np.ndarray]:
    layer = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    return make_arrays((token_count, width), *layer * layer_count)
