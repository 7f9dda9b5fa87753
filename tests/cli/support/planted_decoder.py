"""A JAX decoder in which the inputs and one constant can plant a precision fault at any layer.

Run as a script, it writes the four variants of a small one to the current directory. Importing it
needs only NumPy.
"""
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FAULT_FORMATS = {"overflow": "fp16", "integer": "bf16", "constant": "bf16"}
FAULTY_DECAY = 0.999


@dataclass(frozen=True)
class Size:
    layer_count: int = 4
    width: int = 32
    head_count: int = 2
    token_count: int = 16
    vocabulary_size: int = 64


def get_decay(layer):
    """Returns a constant that bf16 represents exactly, and that differs in the first 12 layers."""
    return 0.5 + (2 * (layer % 12) + 1) / 64


def make_inputs(size, seed):
    """Returns the inputs by name. Those of the layers are stacked."""
    rng = np.random.default_rng(seed)
    count, width, half = size.layer_count, size.width, size.width // size.head_count // 2

    def draw(*shape):
        return rng.standard_normal(shape, np.float32) / np.float32(np.sqrt(shape[-2]))

    return {"embedding": draw(size.vocabulary_size, width) * np.float32(size.vocabulary_size**0.5),
            "qkv": draw(count, width, 3 * width), "out": draw(count, width, width),
            "up": draw(count, width, 4 * width), "gate": draw(count, width, 4 * width),
            "down": draw(count, 4 * width, width), "offset": np.zeros(count, np.int32),
            "frequencies": np.float32([100.0**(-np.arange(half) / half)] * count),
            "gain": np.float32([1 / (1 - get_decay(layer)) for layer in range(count)]),
            "tokens": rng.integers(size.vocabulary_size, size=size.token_count, dtype=np.int32)}


def plant_fault(model, inputs, fault, layer):
    """Modifies `inputs`, and returns the text of the faulty `model`."""
    if fault == "overflow":
        inputs["up"][layer] *= 300
        inputs["gate"][layer] *= 300
        inputs["down"][layer] /= 300**2
    elif fault == "integer":
        inputs["offset"][layer] = 3001
    else:
        inputs["gain"][layer] = 1 / (1 - FAULTY_DECAY)
        assert model.count(repr(get_decay(layer))) > 0
        return model.replace(repr(get_decay(layer)), repr(FAULTY_DECAY))
    return model


def lower_decoder(size, is_scanned, is_training):
    """Returns HLO text."""
    import jax
    import jax.numpy as jnp

    def normalize(x):
        with jax.named_scope("norm"):
            return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)

    def rotate(x, weights):
        with jax.named_scope("rotary"):
            half = x.shape[-1] // 2
            positions = (jnp.arange(len(x)) + weights["offset"]).astype(jnp.float32)
            angles = positions[:, None, None] * weights["frequencies"]
            cos, sin, low, high = jnp.cos(angles), jnp.sin(angles), x[..., :half], x[..., half:]
            return jnp.concatenate([low * cos - high * sin, low * sin + high * cos], -1)

    def apply_layer(x, weights, decay):
        with jax.named_scope("attention"):
            q, k, v = (normalize(x) @ weights["qkv"]).reshape(
                len(x), 3, size.head_count, -1).swapaxes(0, 1)
            q, k = rotate(q, weights), rotate(k, weights)
            scores = jnp.einsum("qhd,khd->hqk", q, k) / np.float32(np.sqrt(q.shape[-1]))
            scores = jnp.where(jnp.tri(len(x), dtype=bool), scores, -1e9)
            values = jnp.einsum("hqk,khd->qhd", jax.nn.softmax(scores), v)
            x += values.reshape(x.shape) @ weights["out"]
        with jax.named_scope("mlp"):
            h = normalize(x)
            h = (jax.nn.silu(h @ weights["gate"]) * (h @ weights["up"])) @ weights["down"]
            return x + h * (weights["gain"] - decay * weights["gain"])

    def compute_logits(trained, inputs):
        weights = {**inputs, **trained}
        embedding, tokens = weights.pop("embedding"), weights.pop("tokens")
        x = embedding[tokens]
        decays = np.float32([get_decay(layer) for layer in range(size.layer_count)])
        with jax.named_scope("Decoder"):
            if is_scanned:
                step = jax.named_call(lambda x, xs: (apply_layer(x, *xs), None), name="layers")
                x = jax.lax.scan(step, x, (weights, decays))[0]
            for layer in range(0 if is_scanned else size.layer_count):
                layer_weights = {name: array[layer] for name, array in weights.items()}
                with jax.named_scope(f"layer{layer}"):
                    x = apply_layer(x, layer_weights, decays[layer])
            with jax.named_scope("head"):
                return normalize(x) @ embedding.T / np.float32(np.sqrt(size.width))

    def compute_loss(trained, inputs):
        labels = jax.nn.one_hot(jnp.roll(inputs["tokens"], -1), size.vocabulary_size)
        return -jnp.mean(jnp.sum(jax.nn.log_softmax(compute_logits(trained, inputs)) * labels, -1))

    def run_step(inputs):
        if not is_training:
            return compute_logits({}, inputs)
        trained = {name: inputs[name] for name in ("embedding", "qkv", "out", "up", "gate")}
        loss, gradients = jax.value_and_grad(compute_loss)(trained, inputs)
        with jax.named_scope("optimizer"):
            return loss, jax.tree.map(lambda p, g: p - 0.1 * g, trained, gradients)

    return jax.jit(run_step).lower(make_inputs(size, 0)).as_text("hlo", debug_info=True)


def get_file_name(is_scanned, is_training):
    structure = "scanned" if is_scanned else "unrolled"
    return f"{structure}-{'training' if is_training else 'forward'}.hlo"


if __name__ == "__main__":
    for variant in itertools.product([False, True], repeat=2):
        Path(get_file_name(*variant)).write_text(lower_decoder(Size(), *variant))
