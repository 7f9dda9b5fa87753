"""usage: emulate.py NXCC [WORKLOAD...]

Runs each workload as a whole JAX program, under `nxcc emulate` and then on JAX's CPU back end, and
prints both results and their ratio. The workloads are eager, model, generate, cached and memory.
The model is that of examples/train_sharded.py, with 4 layers of width 128, on one device. Times
exclude imports, and include JAX's tracing and lowering. python_call.py measures `Program`.
"""

import functools
import json
import os
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

from harness import MIB, time_call

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
WORKER_FLAG = "--worker"
EXECUTABLE_COUNT = 10_000
GENERATED_TOKEN_COUNT = 100


def time_ms(action):
    import jax
    return 1e3 * time_call(lambda: jax.block_until_ready(action()))


def measure_eager():
    import jax.numpy as jnp
    import numpy as np
    operations = [jnp.tanh, jnp.exp, jnp.sum, jnp.transpose, jnp.argmax, jnp.cumsum, jnp.ravel,
                  lambda x: x * x, lambda x: x @ x, lambda x: jnp.maximum(x, 0)]
    arrays = [np.ones((size, size), np.float32) for size in range(2, 22)]
    elapsed_ms = time_ms(
        lambda: [operation(jnp.asarray(x)) for x in arrays for operation in operations])
    return {"200 distinct eager operations, ms": elapsed_ms}


def import_example():
    sys.path.insert(0, str(EXAMPLES))
    import train_sharded
    return train_sharded


def measure_model():
    import jax
    example = import_example()
    model, tokens = example.LanguageModel(width=128, layer_count=4), example.make_batch(0)
    step_function = jax.jit(functools.partial(example.train_step, model), donate_argnums=0)
    state = None

    def initialize_state():
        nonlocal state
        params = model.init(jax.random.key(0), tokens[:, :-1])
        state = params, example.OPTIMIZER.init(params)
        return state

    def run_step():
        nonlocal state
        state, _ = step_function(state, tokens)
        return state

    return {"model init, ms": time_ms(initialize_state),
            "first training step, ms": time_ms(run_step),
            "steady training step, ms": statistics.median(time_ms(run_step) for _ in range(30))}


def measure_generate():
    """Greedy decoding with a donated KV cache, one call for each token."""
    import jax
    import jax.numpy as jnp
    import numpy as np
    width, head_count, layer_count, vocabulary_size = 256, 8, 4, 1024
    generator = np.random.default_rng(0)

    def make_weights(*shape):
        return jnp.asarray(np.float32(generator.normal(size=shape) / np.sqrt(shape[0])))

    embedding = make_weights(vocabulary_size, width)
    layers = [[make_weights(width, 3 * width), make_weights(width, width),
               make_weights(width, 4 * width), make_weights(4 * width, width)]
              for _ in range(layer_count)]

    @functools.partial(jax.jit, donate_argnums=2)
    def decode_token(embedding, layers, caches, token, position):
        x, new_caches = embedding[token], []
        for (projection, output, up, down), (keys, values) in zip(layers, caches):
            query, key, value = (jax.nn.standardize(x) @ projection).reshape(3, head_count, -1)
            keys, values = keys.at[position].set(key), values.at[position].set(value)
            weights = jax.nn.softmax(jnp.einsum("hd,thd->ht", query, keys),
                                     where=jnp.arange(len(keys)) <= position)
            x += jnp.einsum("ht,thd->hd", weights, values).ravel() @ output
            x += jax.nn.gelu(jax.nn.standardize(x) @ up) @ down
            new_caches.append((keys, values))
        return new_caches, jnp.argmax(embedding @ x)

    def generate_tokens():
        shape = (GENERATED_TOKEN_COUNT, head_count, width // head_count)
        caches, token = [(jnp.zeros(shape), jnp.zeros(shape)) for _ in layers], 1
        for position in range(GENERATED_TOKEN_COUNT):
            caches, next_token = decode_token(embedding, layers, caches, token, position)
            token = int(next_token)

    generate_tokens()
    return {"generating 100 tokens, ms":
            statistics.median(time_ms(generate_tokens) for _ in range(7))}


def measure_cached():
    import jax.numpy as jnp
    x, call_count = jnp.ones(8), 5000
    seconds = timeit.repeat(lambda: (x + x).block_until_ready(), number=call_count, repeat=9)
    return {"a cached x + x, us": 1e6 * statistics.median(seconds) / call_count}


def measure_memory():
    import jax
    import numpy as np
    executables = []
    for size in range(1, EXECUTABLE_COUNT + 1):
        x = np.ones((size % 100 + 1, size // 100 + 1), np.float32)
        executables.append(jax.jit(lambda x: x * 2 + 1).lower(x).compile())
        executables[-1](x)
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {f"memory after {EXECUTABLE_COUNT:,} executables, MiB":
            resident_pages * os.sysconf("SC_PAGE_SIZE") / MIB}


WORKLOADS = {"eager": measure_eager, "model": measure_model, "generate": measure_generate,
             "cached": measure_cached, "memory": measure_memory}


def run_worker(prefix, name):
    """Findings do not matter here, so the result counts and the exit status does not."""
    result = subprocess.run([*prefix, sys.executable, __file__, WORKER_FLAG, name], text=True,
                            capture_output=True, env={**os.environ, "JAX_PLATFORMS": "cpu"})
    if not result.stdout:
        sys.exit(f"{name} failed with exit status {result.returncode}:\n{result.stderr}")
    return json.loads(result.stdout)


def main(nxcc, names):
    print(f"{'workload':40} {'emulate':>9} {'CPU':>9} {'ratio':>7}")
    for name in names or WORKLOADS:
        emulated = run_worker([nxcc, "emulate", "--target=trn2", "--"], name)
        for label, baseline in run_worker([], name).items():
            print(f"{label:40} {emulated[label]:9.1f} {baseline:9.1f} "
                  f"{emulated[label] / baseline:7.2f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.argv[1] == WORKER_FLAG:
        import jax
        jax.devices()
        print(json.dumps(WORKLOADS[sys.argv[2]]()))
    else:
        main(sys.argv[1], sys.argv[2:])
