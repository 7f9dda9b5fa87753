"""Tiny versions of real architectures. Weights are seeded and passed as parameters."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import layers as nn
from corpus import BF16_MODEL, MODEL, Suite

suite = Suite()
case = suite.case


def mlp_weights(g):
    return [nn.dense_weights(g, a, b) for a, b in ((49, 67), (67, 35), (35, 10))]


def mlp_logits(p, x):
    for layer in p[:-1]:
        x = jax.nn.relu(nn.dense(layer, x))
    return nn.dense(p[-1], x)


@case(MODEL)
def mlp(g):
    return lambda p, x: jax.nn.log_softmax(mlp_logits(p, x)), mlp_weights(g), g.normal(13, 49)


@case(MODEL, donate=(0, 1))
def mlp_train_adam(g):
    def step(p, state, x, labels):
        loss, gradients = jax.value_and_grad(lambda p: nn.cross_entropy(mlp_logits(p, x), labels))(
            p
        )
        return nn.adam(p, state, gradients), loss

    p = mlp_weights(g)
    return step, p, nn.adam_state(g, p), g.normal(13, 49), g.ints(0, 10, 13)


@case(MODEL)
def gpt2(g):
    def forward(p, tokens):
        x = p["tokens"][tokens] + p["positions"][: tokens.shape[1]]
        for block in p["blocks"]:
            x = nn.block(block, x, 3, nn.causal_mask(tokens.shape[1]))
        return nn.norm(p["norm"], x) @ p["tokens"].T

    p = {
        "tokens": g.normal(101, 36, scale=0.2),
        "positions": g.normal(19, 36, scale=0.2),
        "blocks": [nn.block_weights(g, 36, 144) for _ in range(3)],
        "norm": nn.norm_weights(g, 36),
    }
    return forward, p, g.ints(0, 101, 2, 13)


def llama_weights(g):
    """Width 48, six query heads and two key heads of 8 features, two layers."""

    def layer():
        return {
            "norm1": g.uniform(0.7, 1.3, 48),
            "q": g.weight(48, 48),
            "k": g.weight(48, 16),
            "v": g.weight(48, 16),
            "o": g.weight(48, 48),
            "norm2": g.uniform(0.7, 1.3, 48),
            "gate": g.weight(48, 88),
            "up": g.weight(48, 88),
            "down": g.weight(88, 48),
        }

    return {
        "embed": g.normal(97, 48),
        "layers": [layer(), layer()],
        "norm": g.uniform(0.7, 1.3, 48),
        "head": g.weight(48, 97),
    }


def llama(p, tokens, positions, caches=None):
    """Returns the logits and each layer's keys and values."""
    x, updated = p["embed"][tokens], []
    for i, w in enumerate(p["layers"]):
        h = nn.rms_norm(w["norm1"], x)
        q = nn.rope(nn.split_heads(h @ w["q"], 6), positions)
        k = nn.rope(nn.split_heads(h @ w["k"], 2), positions)
        v = nn.split_heads(h @ w["v"], 2)
        if caches:
            k, v = (
                lax.dynamic_update_slice_in_dim(old, new, positions[0], 1)
                for old, new in zip(caches[i], (k, v))
            )
        updated.append((k, v))
        x = x + nn.attend(q, k, v, jnp.arange(k.shape[1]) <= positions[:, None]) @ w["o"]
        h = nn.rms_norm(w["norm2"], x)
        x = x + (jax.nn.silu(h @ w["gate"]) * (h @ w["up"])) @ w["down"]
    return nn.rms_norm(p["norm"], x) @ p["head"], updated


@case(MODEL)
def llama_prefill_f32(g):
    return (
        lambda p, tokens: llama(p, tokens, jnp.arange(11)),
        llama_weights(g),
        g.ints(0, 97, 2, 11),
    )


@case(BF16_MODEL)
def llama_prefill_bf16(g):
    def forward(p, tokens):
        narrow = jax.tree.map(lambda w: w.astype(jnp.bfloat16), p)
        return jax.tree.map(lambda y: y.astype("float32"), llama(narrow, tokens, jnp.arange(11)))

    representable = jax.tree.map(
        lambda w: w.astype(jnp.bfloat16).astype("float32"), llama_weights(g)
    )
    return forward, representable, g.ints(0, 97, 2, 11)


@case(MODEL, donate=(3,))
def llama_decode(g):
    caches = [(g.normal(3, 21, 2, 8), g.normal(3, 21, 2, 8)) for _ in range(2)]
    return (
        lambda p, tokens, position, caches: llama(p, tokens, position[None], caches),
        llama_weights(g),
        g.ints(0, 97, 3, 1),
        np.int32(13),
        caches,
    )


@case(MODEL)
def bert(g):
    def forward(p, tokens, segments, keep):
        x = nn.norm(p["norm"], p["tokens"][tokens] + p["segments"][segments] + p["positions"])
        for w in p["blocks"]:
            x = nn.norm(w["norm1"], x + nn.attention(w["attention"], x, 5, keep[:, None, None]))
            x = nn.norm(
                w["norm2"],
                x + nn.dense(w["down"], jax.nn.gelu(nn.dense(w["up"], x), approximate=False)),
            )
        return x, jnp.tanh(nn.dense(p["pool"], x[:, 0]))

    p = {
        "tokens": g.normal(89, 40),
        "segments": g.normal(2, 40),
        "positions": g.normal(15, 40),
        "norm": nn.norm_weights(g, 40),
        "blocks": [nn.block_weights(g, 40, 104) for _ in range(2)],
        "pool": nn.dense_weights(g, 40, 40),
    }
    return (
        forward,
        p,
        g.ints(0, 89, 3, 15),
        g.ints(0, 2, 3, 15),
        np.arange(15) < np.array([[15], [9], [4]]),
    )


@case(MODEL)
def resnet(g):
    def unit_weights(size, inputs, outputs):
        return {
            "w": g.weight(size, size, inputs, outputs),
            "mean": g.normal(outputs, scale=0.2),
            "variance": g.uniform(0.5, 1.5, outputs),
            **nn.norm_weights(g, outputs),
        }

    def unit(p, x, stride=1):
        return (nn.conv(p["w"], x, stride) - p["mean"]) * lax.rsqrt(p["variance"] + 1e-5) * p[
            "scale"
        ] + p["shift"]

    def forward(p, x):
        x = nn.max_pool(jax.nn.relu(unit(p["stem"], x, 2)), 3, 2)
        for first, second, *projection in p["blocks"]:
            shortcut, stride = (unit(projection[0], x, 2), 2) if projection else (x, 1)
            x = jax.nn.relu(shortcut + unit(second, jax.nn.relu(unit(first, x, stride))))
        return nn.dense(p["head"], x.mean((1, 2))), x

    blocks = [
        [unit_weights(3, a, b), unit_weights(3, b, b)] + ([unit_weights(1, a, b)] if a != b else [])
        for a, b in ((10, 10), (10, 18), (18, 28))
    ]
    return (
        forward,
        {"stem": unit_weights(7, 3, 10), "blocks": blocks, "head": nn.dense_weights(g, 28, 11)},
        g.normal(2, 45, 37, 3),
    )


@case(MODEL)
def vit(g):
    def forward(p, images):
        patches = nn.conv(p["patch"], images, 4, "VALID").reshape(2, 15, 36)
        x = jnp.concatenate([jnp.broadcast_to(p["class"], (2, 1, 36)), patches], 1) + p["positions"]
        x, _ = lax.scan(lambda x, w: (nn.block(w, x, 4), None), x, p["blocks"])
        return nn.dense(p["head"], nn.norm(p["norm"], x[:, 0])), x

    stacked = jax.tree.map(lambda *w: np.stack(w), *(nn.block_weights(g, 36, 76) for _ in range(3)))
    p = {
        "patch": g.weight(4, 4, 3, 36),
        "class": g.normal(36),
        "positions": g.normal(16, 36, scale=0.3),
        "blocks": stacked,
        "norm": nn.norm_weights(g, 36),
        "head": nn.dense_weights(g, 36, 7),
    }
    return forward, p, g.normal(2, 12, 20, 3)


@case(MODEL)
def unet(g):
    def residual_weights(inputs, outputs):
        return {
            "norm1": nn.norm_weights(g, inputs),
            "conv1": g.weight(3, 3, inputs, outputs),
            "time": nn.dense_weights(g, 16, outputs),
            "norm2": nn.norm_weights(g, outputs),
            "conv2": g.weight(3, 3, outputs, outputs),
            "skip": g.weight(1, 1, inputs, outputs),
        }

    def residual(p, x, time):
        h = (
            nn.conv(p["conv1"], jax.nn.silu(nn.group_norm(p["norm1"], x, 3)))
            + nn.dense(p["time"], time)[:, None, None]
        )
        return nn.conv(p["skip"], x) + nn.conv(
            p["conv2"], jax.nn.silu(nn.group_norm(p["norm2"], h, 3))
        )

    def forward(p, x, t):
        angles = t[:, None] * jnp.exp(-jnp.arange(8.0))
        time = jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1)
        skip = residual(p["encode"], nn.conv(p["stem"], x), time)
        h = residual(p["middle"], nn.conv(p["down"], skip, 2), time)
        h = h + nn.attention(p["attention"], h.reshape(2, 35, 18), 2).reshape(h.shape)
        h = lax.conv_transpose(h, p["up"], (2, 2), "SAME") + jax.image.resize(
            h[..., :12], skip.shape, "nearest"
        )
        return nn.conv(p["out"], residual(p["decode"], jnp.concatenate([h, skip], -1), time))

    p = {
        "stem": g.weight(3, 3, 4, 6),
        "encode": residual_weights(6, 12),
        "down": g.weight(3, 3, 12, 12),
        "middle": residual_weights(12, 18),
        "attention": nn.attention_weights(g, 18),
        "up": g.weight(4, 4, 18, 12),
        "decode": residual_weights(24, 9),
        "out": g.weight(3, 3, 9, 4),
    }
    return forward, p, g.normal(2, 10, 14, 4), np.float32([3, 17])


@case(MODEL)
def lstm(g):
    def layer(p, xs, reverse):
        def step(state, x):
            h, c = state
            i, f, candidate, o = jnp.split(nn.dense(p, jnp.concatenate([x, h], -1)), 4, -1)
            c = jax.nn.sigmoid(f + 1) * c + jax.nn.sigmoid(i) * jnp.tanh(candidate)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return lax.scan(step, (jnp.zeros((3, 21)),) * 2, xs, reverse=reverse)

    def forward(p, tokens):
        xs = p["embed"][tokens.T]
        both = jnp.concatenate(
            [layer(p["forward"], xs, False)[1], layer(p["backward"], xs, True)[1]], -1
        )
        state, ys = layer(p["top"], both, False)
        return nn.dense(p["head"], ys), state

    p = {
        "embed": g.normal(53, 13),
        "forward": nn.dense_weights(g, 34, 84),
        "backward": nn.dense_weights(g, 34, 84),
        "top": nn.dense_weights(g, 63, 84),
        "head": nn.dense_weights(g, 21, 9),
    }
    return forward, p, g.ints(0, 53, 3, 17)


@case(MODEL)
def mixture_of_experts(g):
    """Top-2 routing into five experts of capacity 9; tokens past the capacity are dropped."""

    def forward(p, x):
        probabilities = jax.nn.softmax(x @ p["router"])
        gates, experts = lax.top_k(probabilities, 2)
        chosen = jax.nn.one_hot(experts.reshape(-1), 5, dtype="int32")
        slots = ((jnp.cumsum(chosen, 0) - 1) * chosen).sum(-1).reshape(experts.shape)
        routed = jnp.zeros((5, 9, 28)).at[experts, slots].set(x[:, None], mode="drop")
        hidden = jax.nn.silu(jnp.einsum("ecd,edf->ecf", routed, p["gate"])) * jnp.einsum(
            "ecd,edf->ecf", routed, p["up"]
        )
        returned = (
            jnp.einsum("ecf,efd->ecd", hidden, p["down"])
            .at[experts, slots]
            .get(mode="fill", fill_value=0)
        )
        y = x + (returned * (gates / gates.sum(-1, keepdims=True))[..., None]).sum(1)
        return y, experts, 5 * (probabilities.mean(0) * chosen.mean(0)).sum()

    p = {
        "router": g.weight(28, 5),
        "gate": g.normal(5, 28, 44, scale=0.2),
        "up": g.normal(5, 28, 44, scale=0.2),
        "down": g.normal(5, 44, 28, scale=0.15),
    }
    return forward, p, g.normal(23, 28)


@case(MODEL)
def cnn_train_momentum(g):
    def loss(p, x, labels):
        x = nn.max_pool(jax.nn.relu(nn.norm(p["norm"], nn.conv(p["conv1"], x), (0, 1, 2))), 2, 2)
        x = jax.nn.relu(nn.conv(p["conv2"], x, 2))
        x = lax.reduce_window(x, 0.0, lax.add, (1, 2, 2, 1), (1, 1, 1, 1), "VALID") / 4
        return nn.cross_entropy(nn.dense(p["head"], x.reshape(len(x), -1)), labels)

    def step(p, velocity, x, labels):
        value, gradients = jax.value_and_grad(loss)(p, x, labels)
        velocity = jax.tree.map(lambda v, d: 0.9 * v + d, velocity, gradients)
        return jax.tree.map(lambda w, v: w - 0.1 * v, p, velocity), velocity, value

    p = {
        "conv1": g.weight(3, 3, 3, 7),
        "norm": nn.norm_weights(g, 7),
        "conv2": g.weight(3, 3, 7, 11),
        "head": nn.dense_weights(g, 66, 6),
    }
    return (
        step,
        p,
        jax.tree.map(lambda w: g.normal(*w.shape, scale=0.05), p),
        g.normal(5, 13, 11, 3),
        g.ints(0, 6, 5),
    )
