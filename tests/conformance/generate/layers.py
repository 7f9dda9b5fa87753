"""Neural-network layers. `X_weights` creates the weights that the layer `X` takes."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def dense_weights(g, inputs, outputs):
    return {"w": g.weight(inputs, outputs), "b": g.normal(outputs, scale=0.2)}


def dense(p, x):
    return x @ p["w"] + p["b"]


def norm_weights(g, width):
    return {"scale": g.uniform(0.7, 1.3, width), "shift": g.normal(width, scale=0.2)}


def standardize(x, axes):
    centred = x - x.mean(axes, keepdims=True)
    return centred * lax.rsqrt((centred * centred).mean(axes, keepdims=True) + 1e-5)


def norm(p, x, axes=-1):
    """Layer norm; with other axes, batch norm in training mode."""
    return standardize(x, axes) * p["scale"] + p["shift"]


def group_norm(p, x, groups):
    grouped = x.reshape(*x.shape[:-1], groups, -1)
    return standardize(grouped, (1, 2, 4)).reshape(x.shape) * p["scale"] + p["shift"]


def rms_norm(scale, x):
    wide = x.astype("float32")
    return (wide * lax.rsqrt((wide * wide).mean(-1, keepdims=True) + 1e-6)).astype(x.dtype) * scale


def conv(w, x, stride=1, padding="SAME", **options):
    return lax.conv_general_dilated(
        x, w, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"), **options
    )


def max_pool(x, size, stride):
    return lax.reduce_window(
        x, -np.inf, lax.max, (1, size, size, 1), (1, stride, stride, 1), "SAME"
    )


def split_heads(x, heads):
    return x.reshape(*x.shape[:-1], heads, -1)


def attend(q, k, v, mask=None, bias=0.0):
    """Attention over [batch, position, head, feature]; key heads may be shared by query heads."""
    k, v = (jnp.repeat(t, q.shape[2] // t.shape[2], 2) for t in (k, v))
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k).astype("float32") * q.shape[-1] ** -0.5 + bias
    if mask is not None:
        scores = jnp.where(mask, scores, jnp.finfo("float32").min)
    mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores).astype(v.dtype), v)
    return mixed.reshape(*q.shape[:2], -1)


def causal_mask(length):
    return jnp.tril(jnp.ones((length, length), bool))


def attention_weights(g, width):
    return {"qkv": dense_weights(g, width, 3 * width), "out": dense_weights(g, width, width)}


def attention(p, x, heads, mask=None, bias=0.0):
    q, k, v = (split_heads(t, heads) for t in jnp.split(dense(p["qkv"], x), 3, -1))
    return dense(p["out"], attend(q, k, v, mask, bias))


def block_weights(g, width, hidden):
    return {
        "norm1": norm_weights(g, width),
        "attention": attention_weights(g, width),
        "norm2": norm_weights(g, width),
        "up": dense_weights(g, width, hidden),
        "down": dense_weights(g, hidden, width),
    }


def block(p, x, heads, mask=None, bias=0.0):
    """A pre-norm transformer block."""
    x = x + attention(p["attention"], norm(p["norm1"], x), heads, mask, bias)
    return x + dense(p["down"], jax.nn.gelu(dense(p["up"], norm(p["norm2"], x))))


def rope(x, positions):
    half = x.shape[-1] // 2
    angles = positions[..., None, None] * 10000.0 ** (-jnp.arange(half) / half)
    cos, sin = jnp.cos(angles).astype(x.dtype), jnp.sin(angles).astype(x.dtype)
    a, b = x[..., :half], x[..., half:]
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)


def cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


def adam_state(g, weights):
    """Moments from mid-training: with zero moments the update is the sign of the gradient,
    a discontinuity."""
    return (
        jax.tree.map(lambda w: g.normal(*w.shape, scale=0.02), weights),
        jax.tree.map(lambda w: g.uniform(0.002, 0.01, *w.shape), weights),
        np.int32(40),
    )


def adam(weights, state, gradients, rate=0.05, b1=0.9, b2=0.95):
    m, v, step = state
    step += 1
    m = jax.tree.map(lambda m, d: b1 * m + (1 - b1) * d, m, gradients)
    v = jax.tree.map(lambda v, d: b2 * v + (1 - b2) * d * d, v, gradients)

    def update(w, m, v):
        return w - rate * (m / (1 - b1**step)) / (jnp.sqrt(v / (1 - b2**step)) + 1e-8)

    return jax.tree.map(update, weights, m, v), (m, v, step)
