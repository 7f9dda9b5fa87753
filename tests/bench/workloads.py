"""Benchmark models of realistic sizes, as JAX functions.

Each entry of WORKLOADS returns (function, arguments). Weights are seeded
parameters, so a module stays small and its inputs are large.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from applications import APPLICATIONS
from harness import Nxcc
from jax import lax
from layers import (Array, Workload, causal_attention, make_gpt_arguments, gpt_stack, layer_norm,
                    rms_norm, make_arrays)


def build_gpt2_prefill() -> Workload:
    return lambda x, *w: gpt_stack(x, w, 12), make_gpt_arguments(128, 768, 12)


def build_long_attention() -> Workload:
    return lambda qkv: causal_attention(qkv, 8), make_arrays((2048, 3 * 512))


def build_gpt_gradients() -> Workload:
    def run_step(x: Array, *weights: Array) -> tuple[Array, ...]:
        return jax.grad(lambda w: (gpt_stack(x, w, 4) ** 2).mean())(weights)

    return run_step, make_gpt_arguments(256, 256, 4)


def build_llama_decode() -> Workload:
    width, heads, cache_length, hidden = 1024, 16, 512, 2816

    def run_step(x: Array, *weights: Array) -> Array:
        for i in range(0, len(weights), 7):
            wq, wo, gate, up, down, keys, values = weights[i:i + 7]
            q = (rms_norm(x) @ wq).reshape(heads, -1)
            attention = jax.nn.softmax(jnp.einsum("hd,hkd->hk", q, keys))
            x = x + jnp.einsum("hk,hkd->hd", attention, values).reshape(1, -1) @ wo
            h = rms_norm(x)
            x = x + (jax.nn.silu(h @ gate) * (h @ up)) @ down
        return x

    cache = (heads, cache_length, width // heads)
    layer = [(width, width)] * 2 + [(width, hidden)] * 2 + [(hidden, width), cache, cache]
    return run_step, make_arrays((1, width), *layer * 6)


def build_bf16_decode() -> Workload:
    """One token's projections through 240 MiB of bf16 weights, half in PyTorch's (out, in) layout.

    They are independent, because a chain of bf16 roundings would not match XLA's result.
    """
    def project_token(token: Array, *weights: Array) -> list[Array]:
        return [jnp.dot(token[:, :w.shape[i % 2]], w.T if i % 2 else w,
                        preferred_element_type=jnp.float32) for i, w in enumerate(weights)]

    layer = [(2048, 2048)] * 2 + [(2048, 5632), (5632, 2048)]
    return project_token, [a.astype(jnp.bfloat16) for a in make_arrays((1, 5632), *layer * 4)]


def build_resnet() -> Workload:
    def conv(x: Array, w: Array, stride: int = 1) -> Array:
        layout = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, w, (stride, stride), "SAME", dimension_numbers=layout)

    def forward(x: Array, stem: Array, *weights: Array) -> Array:
        x = jax.nn.relu(conv(x, stem, 2))
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
        for i in range(0, len(weights), 3):
            entry, first, second = weights[i:i + 3]
            x = jax.nn.relu(conv(x, entry, 2 if i else 1))
            x = jax.nn.relu(x + conv(jax.nn.relu(conv(x, first)), second))
        return x.mean((1, 2))

    stages = [(64, 64), (64, 128), (128, 256), (256, 512)]
    shapes = [s for a, b in stages for s in [(3, 3, a, b), (3, 3, b, b), (3, 3, b, b)]]
    return forward, make_arrays((2, 224, 224, 3), (7, 7, 3, 64), *shapes)


def build_lstm_scan() -> Workload:
    def forward(xs: Array, w: Array) -> Array:
        def apply_cell(state: tuple[Array, Array], x: Array) -> tuple:
            h, c = state
            i, f, g, o = jnp.split(jnp.concatenate([x, h], -1) @ w, 4, -1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return lax.scan(apply_cell, (jnp.zeros_like(xs[0]),) * 2, xs)[1]

    return forward, make_arrays((512, 8, 128), (256, 512))


def build_norm_gelu_softmax() -> Workload:
    return lambda x: jax.nn.softmax(jax.nn.gelu(layer_norm(x)) + x), make_arrays((4096, 2048))


def build_deep_graph() -> Workload:
    return lambda x, *w: gpt_stack(x, w, 4), make_gpt_arguments(16, 64, 96)


def build_batched_encoder() -> Workload:
    def forward(x: Array, *weights: Array) -> Array:
        for i in range(0, len(weights), 5):
            qkv, out, up, bias, down = weights[i:i + 5]
            q, k, v = (part.reshape(16, 64, 8, 32) for part in jnp.split(x @ qkv, 3, -1))
            attention = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) * 32**-0.5)
            mixed = jnp.einsum("bhqk,bkhd->bqhd", attention, v).reshape(x.shape)
            x = layer_norm(x + mixed @ out)
            x = layer_norm(x + jax.nn.gelu(x @ up + bias, approximate=False) @ down)
        return x

    layer = [(256, 768), (256, 256), (256, 1024), (1024,), (1024, 256)]
    return forward, make_arrays((16, 64, 256), *layer * 4)


def build_image_decoder() -> Workload:
    def forward(x: Array, *weights: Array) -> Array:
        for w in weights:
            x = lax.conv_transpose(x, w, (2, 2), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
            centered = x - x.mean((1, 2), keepdims=True)
            x = jax.nn.silu(centered * lax.rsqrt(x.var((1, 2), keepdims=True) + 1e-5))
        return x

    return forward, make_arrays((2, 16, 16, 256), (3, 3, 256, 128), (3, 3, 128, 64), (3, 3, 64, 16))


def build_add_noise() -> Workload:
    def forward(x: Array, key: Array) -> Array:
        return x + jax.random.uniform(jax.random.wrap_key_data(key), x.shape)

    return forward, [*make_arrays((1024, 4096)), np.array([7, 9], np.uint32)]


def build_scalar_recurrence() -> Workload:
    def forward(xs: Array) -> Array:
        def update_level(level: Array, x: Array) -> tuple[Array, Array]:
            level = jnp.where(x > level, 0.5, 0.1) * (x - level) + level
            return level, level

        return lax.scan(update_level, xs[0], xs)[1]

    return forward, make_arrays((50000,))


WORKLOADS: dict[str, Callable[[], Workload]] = {
    builder.__name__.removeprefix("build_"): builder
    for builder in (
        build_gpt2_prefill,
        build_long_attention,
        build_gpt_gradients,
        build_llama_decode,
        build_resnet,
        build_lstm_scan,
        build_norm_gelu_softmax,
        build_deep_graph,
        build_batched_encoder,
        build_image_decoder,
        build_add_noise,
        build_scalar_recurrence,
        build_bf16_decode,
        *APPLICATIONS,
    )
}


def export_workload(name: str, nxcc: Nxcc) -> Workload:
    """Writes the HLO module and the input files of workload `name` to `nxcc.directory`."""
    function, arguments = WORKLOADS[name]()
    module = jax.jit(function, keep_unused=True).lower(*arguments).compiler_ir("hlo")
    (nxcc.directory / nxcc.model).write_bytes(module.as_serialized_hlo_module_proto())
    nxcc.inputs = [f"input{i}.npy" for i in range(len(arguments))]
    for file, argument in zip(nxcc.inputs, arguments):
        np.save(nxcc.directory / file, argument)
    return function, arguments
