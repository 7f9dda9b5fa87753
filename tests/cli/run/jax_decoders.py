"""Exports variants of a decoder as StableHLO and HLO, and an Adam step, to the current directory.

Usage: jax_decoders.py DTYPE-LAYERS-{scan,unrolled},... VARIANT,...
"""
import functools
import sys
from pathlib import Path

import jax
import jax.numpy as jnp

WIDTH, HEAD_COUNT, LENGTH, VOCABULARY_SIZE = 64, 2, 16, 100
SHAPES = dict(gain1=(WIDTH,), gain2=(WIDTH,), q=(WIDTH, WIDTH), k=(WIDTH, WIDTH), v=(WIDTH, WIDTH),
              out=(WIDTH, WIDTH), up=(WIDTH, 256), bias=(256,), down=(256, WIDTH))


def normalize(x, gain):
    wide = x.astype("float32")
    mean_square = (wide * wide).mean(-1, keepdims=True)
    return (wide * jax.lax.rsqrt(mean_square + 1e-6)).astype(x.dtype) * gain


def apply_rotary(x):
    angles = jnp.arange(LENGTH)[:, None, None] * 1e4 ** (-jnp.arange(16) / 16)
    cosine, sine = jnp.cos(angles).astype(x.dtype), jnp.sin(angles).astype(x.dtype)
    low, high = jnp.split(x, 2, -1)
    return jnp.concatenate([low * cosine - high * sine, high * cosine + low * sine], -1)


def apply_layer(variant, x, weights):
    hidden = normalize(x, weights["gain1"])
    if variant == "refactored":
        fused = jnp.concatenate([weights[name] for name in "qkv"], 1)
        projections = jnp.split(hidden @ fused, 3, -1)
    else:
        projections = [hidden @ weights[name] for name in "qkv"]
    q, k, v = (projection.reshape(LENGTH, HEAD_COUNT, -1) for projection in projections)
    if variant != "no_rotary":
        q, k = apply_rotary(q), apply_rotary(k)
    scores = jnp.einsum("thd,shd->hts", q, k)
    if variant != "no_attention_scale":
        scores *= q.shape[-1] ** -0.5
    if variant != "no_mask":
        scores = jnp.where(jnp.tri(LENGTH, dtype=bool), scores, -1e9)
    x += jnp.einsum("hts,shd->thd", jax.nn.softmax(scores), v).reshape(x.shape) @ weights["out"]
    activation = jax.nn.silu if variant == "other_activation" else jax.nn.gelu
    hidden = normalize(x, weights["gain2"]) @ weights["up"] + weights["bias"]
    return x + activation(hidden) @ weights["down"]


def compute_logits(variant, parameters, tokens):
    embedding, layers = parameters
    x = jnp.take(embedding, tokens, axis=0)
    if isinstance(layers, list):
        x = functools.reduce(functools.partial(apply_layer, variant), layers, x)
    else:
        x, _ = jax.lax.scan(lambda x, layer: (apply_layer(variant, x, layer), None), x, layers)
    return x @ embedding.T


def apply_adam(parameters, first, second, step, tokens):
    gradients = jax.grad(lambda p: jax.nn.logsumexp(compute_logits("base", p, tokens)))(parameters)

    def update_parameter(parameter, gradient, first, second):
        first = (0.9 * first + 0.1 * gradient) / (1 - 0.9 ** step)
        second = (0.999 * second + 0.001 * gradient * gradient) / (1 - 0.999 ** step)
        return parameter - 1e-3 * first / (jnp.sqrt(second) + 1e-8)
    return jax.tree.map(update_parameter, parameters, gradients, first, second)


def make_parameters(configuration):
    dtype, layer_count, style = configuration.split("-")
    stack = (int(layer_count),) if style == "scan" else ()
    layer = {name: jax.ShapeDtypeStruct(stack + shape, dtype) for name, shape in SHAPES.items()}
    return (jax.ShapeDtypeStruct((VOCABULARY_SIZE, WIDTH), dtype),
            layer if stack else [layer] * int(layer_count))


def export_graph(stem, function, *arguments):
    lowered = jax.jit(function).lower(*arguments, jax.ShapeDtypeStruct((LENGTH,), "int32"))
    Path(f"{stem}.mlir").write_text(lowered.as_text())
    Path(f"{stem}.hlo").write_text(lowered.compiler_ir("hlo").as_hlo_text())


if __name__ == "__main__":
    for configuration in sys.argv[1].split(","):
        for variant in sys.argv[2].split(","):
            export_graph(f"{configuration}-{variant}", functools.partial(compute_logits, variant),
                         make_parameters(configuration))
    export_graph("adam", apply_adam, *[make_parameters("float32-2-scan")] * 3,
                 jax.ShapeDtypeStruct((), "int32"))
