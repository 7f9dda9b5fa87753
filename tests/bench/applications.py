"""Benchmark models from fields other than language modelling and image classification."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from layers import Array, Workload, make_gpt_arguments, gpt_stack, layer_norm, rms_norm, make_arrays


def conv(x: Array, w: Array, stride: int = 1, groups: int = 1) -> Array:
    """Applies a 1-D or 2-D convolution to `x` in channels-last layout."""
    layout = ("NWC", "WIO", "NWC") if x.ndim == 3 else ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, w, (stride,) * (x.ndim - 2), "SAME",
                                    dimension_numbers=layout, feature_group_count=groups)


def apply_attention(x: Array, context: Array, wq: Array, wkv: Array, heads: int) -> Array:
    q = (x @ wq).reshape(*x.shape[:2], heads, -1)
    k, v = (part.reshape(*context.shape[:2], heads, -1) for part in jnp.split(context @ wkv, 2, -1))
    weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) * q.shape[-1] ** -0.5)
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v).reshape(x.shape)


def build_diffusion_unet() -> Workload:
    """Two levels of a U-Net in PyTorch's channels-first (NCHW) layout."""
    def apply_block(x: Array, w: Array, stride: int = 1) -> Array:
        groups = x.reshape(x.shape[0], 32, -1)
        return lax.conv(jax.nn.silu(layer_norm(groups).reshape(x.shape)), w, (stride,) * 2, "SAME")

    def forward(x: Array, text: Array, time: Array, *weights: Array) -> Array:
        first, second, down, wq, wkv, up = weights
        skip = x + apply_block(apply_block(x, first) + time[:, :, None, None], second)
        low = apply_block(skip, down, 2)
        tokens = low.reshape(*low.shape[:2], -1).transpose(0, 2, 1)
        tokens = tokens + apply_attention(layer_norm(tokens), text, wq, wkv, 4)
        low = tokens.transpose(0, 2, 1).reshape(low.shape)
        return apply_block(jnp.concatenate([low.repeat(2, 2).repeat(2, 3), skip], 1), up)

    arguments = make_arrays((2, 64, 32, 32), (2, 77, 128), (2, 64), (64, 64, 3, 3), (64, 64, 3, 3),
                            (128, 64, 3, 3), (128, 128), (128, 256), (64, 192, 3, 3))
    return forward, arguments


def build_speech_conformer() -> Workload:
    """A log-mel spectrogram of audio samples, followed by two conformer blocks."""
    def forward(samples: Array, mel: Array, entry: Array, *weights: Array) -> Array:
        frames = samples[:, 160 * jnp.arange(400)[:, None] + jnp.arange(512)] * jnp.hanning(512)
        power = jnp.abs(jnp.fft.rfft(frames)) ** 2
        x = jax.nn.gelu(conv(jnp.log(power @ jnp.abs(mel) + 1e-6), entry, 2))
        for i in range(0, len(weights), 7):
            wq, wkv, gate, depthwise, out, up, down = weights[i:i + 7]
            x = x + apply_attention(layer_norm(x), layer_norm(x), wq, wkv, 4)
            mixed = conv(jax.nn.glu(layer_norm(x) @ gate), depthwise, groups=256)
            x = x + jax.nn.silu(layer_norm(mixed)) @ out
            x = layer_norm(x + jax.nn.silu(x @ up) @ down)
        return jax.nn.log_softmax(x)

    layer = [(256, 256), (256, 512), (256, 512), (31, 1, 256), (256, 256), (256, 1024), (1024, 256)]
    return forward, make_arrays((2, 64352), (257, 80), (3, 80, 256), *layer * 2)


def build_recommender() -> Workload:
    """Embedding bags, pairwise feature interactions, a small MLP, and top-k selection."""
    def forward(dense: Array, table: Array, *parameters: Array) -> tuple[Array, Array]:
        bottom, middle, top, items, ids = parameters
        upper = np.triu_indices(17, 1)
        features = jnp.concatenate([jax.nn.relu(dense @ bottom)[:, None], table[ids].sum(2)], 1)
        pairs = jnp.einsum("bfd,bgd->bfg", features, features)[:, upper[0], upper[1]]
        user = jax.nn.relu(jnp.concatenate([features[:, 0], pairs], 1) @ middle) @ top
        return lax.top_k(user @ items, 10)[0], jax.nn.sigmoid(user.sum(1))

    ids = np.random.default_rng(1).integers(0, 100000, (512, 16, 8), np.int32)
    arrays = make_arrays((512, 13), (100000, 64), (13, 64), (200, 256), (256, 64), (64, 2000))
    return forward, [*arrays, ids]


def build_state_space() -> Workload:
    """Mamba's selective scan: once as a sequential scan, and once as an associative scan."""
    def scan_sequential(decay: Array, drive: Array) -> Array:
        return lax.scan(lambda h, x: (x[0] * h + x[1],) * 2, drive[0] * 0, (decay, drive))[1]

    def scan_associative(decay: Array, drive: Array) -> Array:
        return lax.associative_scan(lambda a, b: (a[0] * b[0], b[0] * a[1] + b[1]),
                                    (decay, drive))[1]

    def forward(x: Array, *weights: Array) -> Array:
        for i, scan in ((0, scan_sequential), (6, scan_associative)):
            entry, taps, dt_proj, select, rates, out = weights[i:i + 6]
            u, gate = jnp.split(rms_norm(x) @ entry, 2, -1)
            u = jax.nn.silu(conv(u[None], taps, groups=256)[0])
            dt = jax.nn.softplus(u @ dt_proj)[:, :, None]
            b, c = jnp.split(u @ select, 2, -1)
            h = scan(jnp.exp(-dt * jnp.exp(rates)), dt * b[:, None] * u[:, :, None])
            x = x + (jnp.einsum("tdn,tn->td", h, c) * jax.nn.silu(gate)) @ out
        return x

    layer = [(128, 512), (4, 1, 256), (256, 256), (256, 32), (256, 16), (256, 128)]
    return forward, make_arrays((512, 128), *layer * 2)


def build_bf16_training() -> Workload:
    """A step of Adam on f32 weights, with an embedding, a loss, and the model in bf16."""
    def compute_loss(weights: tuple[Array, ...], ids: Array) -> Array:
        table, *layers = (w.astype(jnp.bfloat16) for w in weights)
        x = gpt_stack(layer_norm(table[ids[:-1]]), tuple(layers), 4)
        scores = jax.nn.log_softmax((layer_norm(x) @ table.T).astype(jnp.float32))
        return -jnp.take_along_axis(scores, ids[1:, None], 1).mean()

    def run_step(ids: Array, *weights: Array) -> list[Array]:
        updated = []
        for w, g in zip(weights, jax.grad(compute_loss)(weights, ids)):
            mean, square = 0.9 * w + 0.1 * g, 0.99 * (w * w + 1e-2) + 0.01 * g * g
            updated.append(w - 1e-3 * mean / (jnp.sqrt(square) + 1e-8))
        return updated

    ids = np.random.default_rng(1).integers(0, 2048, 257, np.int32)
    return run_step, [ids, make_arrays((1,), (2048, 256))[1], *make_gpt_arguments(256, 256, 2)[1:]]


def build_paged_decode() -> Workload:
    """One token for each of 8 sequences: RoPE, grouped-query attention and a paged KV cache."""
    def apply_rope(x: Array, positions: Array) -> Array:
        angles = positions[:, None, None] * 1e4 ** (-jnp.arange(32) / 32)
        a, b = jnp.split(x, 2, -1)
        cos, sin = jnp.cos(angles), jnp.sin(angles)
        return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)

    def run_step(pages: Array, lengths: Array, x: Array, *weights: Array) -> Array:
        cache_index = pages[jnp.arange(8), lengths // 16], lengths % 16
        for i in range(0, len(weights), 4):
            qkv, out, keys, values = weights[i:i + 4]
            q, k, v = jnp.split((rms_norm(x) @ qkv).reshape(8, 24, 64), [16, 20], 1)
            keys = keys.at[cache_index].set(apply_rope(k, lengths))[pages].reshape(8, 512, 4, 64)
            values = values.at[cache_index].set(v)[pages].reshape(8, 512, 4, 64)
            queries = apply_rope(q, lengths).reshape(8, 4, 4, 64)
            scores = jnp.einsum("bghd,bkgd->bghk", queries, keys)
            mask = jnp.arange(512) <= lengths[:, None, None, None]
            mixed = jnp.einsum("bghk,bkgd->bghd", jax.nn.softmax(jnp.where(mask, scores, -1e9)),
                               values)
            x = x + mixed.reshape(8, -1) @ out
        return x

    rng = np.random.default_rng(1)
    layer = [(1024, 1536), (1024, 1024), (320, 16, 4, 64), (320, 16, 4, 64)]
    return run_step, [rng.permutation(320)[:256].reshape(8, 32).astype(np.int32),
                      rng.integers(100, 512, 8, np.int32), *make_arrays((8, 1024), *layer * 2)]


def build_mobile_net() -> Workload:
    """Inverted residual blocks with depthwise convolutions and squeeze-and-excitation."""
    def forward(x: Array, *weights: Array) -> Array:
        for i in range(0, len(weights), 4):
            expand, depthwise, excite, project = weights[i:i + 4]
            h = jax.nn.relu6(conv(jax.nn.relu6(conv(x, expand)), depthwise, groups=144))
            x = x + conv(h * jax.nn.sigmoid(h.mean((1, 2), keepdims=True) @ excite), project)
        return x

    layer = [(1, 1, 24, 144), (3, 3, 1, 144), (144, 144), (1, 1, 144, 24)]
    return forward, make_arrays((4, 56, 56, 24), *layer * 3)


def build_dropout() -> Workload:
    def forward(x: Array, key: Array) -> Array:
        first, second = jax.random.split(jax.random.wrap_key_data(key))
        masked = jnp.where(jax.random.bernoulli(first, 0.9, x.shape), x / 0.9, 0)
        return masked + 0.1 * jax.random.normal(second, x.shape)

    return forward, [*make_arrays((512, 2048)), np.array([7, 9], np.uint32)]


def build_tiny_loops() -> Workload:
    """A Kalman filter on 2 by 2 matrices, and a table traversal with a counter per index."""
    def forward(observations: Array, table: Array) -> tuple[Array, Array]:
        transition = jnp.array([[1.0, 0.1], [0.0, 0.9]])

        def update_state(state: tuple[Array, Array], z: Array) -> tuple:
            mean = transition @ state[0]
            covariance = transition @ state[1] @ transition.T + 0.01 * jnp.eye(2)
            gain = covariance[:, 0] / (covariance[0, 0] + 0.5)
            mean = mean + gain * (z - mean[0])
            return (mean, covariance - jnp.outer(gain, covariance[0])), mean

        def visit_entry(i: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            index = (table[state[0]] + i) % table.size
            increment = lax.cond(index % 3 == 0, lambda: 1.0, lambda: observations[index])
            return index, state[1].at[index].add(increment)

        return (lax.scan(update_state, (jnp.zeros(2), jnp.eye(2)), observations)[1],
                lax.fori_loop(0, 20000, visit_entry, (jnp.int32(0), jnp.zeros(table.size)))[1])

    next_indices = np.random.default_rng(1).integers(0, 1000, 1000, np.int32)
    return forward, [*make_arrays((5000,)), next_indices]


def build_bilinear_sampling() -> Workload:
    """Warps by an optical flow field: an RGB batch by indexing, and a plane by map_coordinates."""
    def warp_image(image: Array, flow: Array) -> Array:
        height, width = image.shape[:2]
        y = jnp.arange(height)[:, None] + 2000 * flow[..., 0]
        x = jnp.arange(width) + 2000 * flow[..., 1]
        top, left = jnp.floor(y), jnp.floor(x)
        dy, dx = (y - top)[..., None], (x - left)[..., None]

        def sample_corner(i: int, j: int) -> Array:
            return image[jnp.clip(top.astype(jnp.int32) + i, 0, height - 1),
                         jnp.clip(left.astype(jnp.int32) + j, 0, width - 1)]

        return ((1 - dy) * ((1 - dx) * sample_corner(0, 0) + dx * sample_corner(0, 1))
                + dy * ((1 - dx) * sample_corner(1, 0) + dx * sample_corner(1, 1)))

    def forward(images: Array, flows: Array, plane: Array, offsets: Array) -> tuple[Array, Array]:
        coordinates = jnp.indices(plane.shape) + 100 * offsets
        return (jax.vmap(warp_image)(images, flows),
                jax.scipy.ndimage.map_coordinates(plane, list(coordinates), 1, "nearest"))

    return forward, make_arrays((4, 256, 256, 3), (4, 256, 256, 2), (512, 512), (2, 512, 512))


def build_stencils() -> Workload:
    """Diffusion steps on a periodic grid with `roll`, and on a bounded grid with slices."""
    def step_periodic(_: Array, u: Array) -> Array:
        neighbors = sum(jnp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))
        return u + 0.1 * (neighbors - 4 * u)

    def step_bounded(_: Array, u: Array) -> Array:
        inner = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        rows = jnp.concatenate([u[1:-1, :1], inner, u[1:-1, -1:]], 1)
        return jnp.concatenate([u[:1], rows, u[-1:]])

    def forward(u: Array) -> tuple[Array, Array]:
        return lax.fori_loop(0, 20, step_periodic, u), lax.fori_loop(0, 20, step_bounded, u)

    return forward, make_arrays((512, 512))


def build_short_rows() -> Workload:
    """Last dimensions of 2 and 3: pairwise box overlap, interleaved RoPE, and surface normals."""
    def forward(points: Array, edges: Array, boxes: Array, x: Array,
                angles: Array) -> tuple[Array, Array, Array]:
        normals = jnp.cross(points, edges + 1)
        normals = normals * lax.rsqrt((normals**2).sum(-1, keepdims=True) + 1e-3)
        low, high = boxes[:, :2], boxes[:, :2] + jnp.abs(boxes[:, 2:])
        sides = jnp.minimum(high[:, None], high) - jnp.maximum(low[:, None], low)
        sides = jnp.maximum(sides, 0)
        even, odd, cos, sin = x[..., 0::2], x[..., 1::2], jnp.cos(angles), jnp.sin(angles)
        rotated = jnp.stack([even * cos - odd * sin, even * sin + odd * cos], -1)
        return normals, sides[..., 0] * sides[..., 1], rotated.reshape(x.shape)

    return forward, make_arrays((200000, 3), (200000, 3), (600, 4), (16, 512, 64), (512, 32))


APPLICATIONS = (build_diffusion_unet, build_speech_conformer, build_recommender, build_state_space,
                build_bf16_training, build_paged_decode, build_mobile_net, build_dropout,
                build_tiny_loops, build_bilinear_sampling, build_stencils, build_short_rows)
