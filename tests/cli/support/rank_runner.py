"""Compiles a few lines of HLO for several ranks, and runs them on each rank's arrays."""
import shutil

import numpy as np
from hlo_runner import format_combiner, format_shape

COMBINERS = "".join(format_combiner(opcode, element) for opcode, element in [
    ("add", "f32"), ("add", "s32"), ("add", "bf16"), ("maximum", "f32"), ("or", "pred")])


def format_model(lines, header="", computations="", **inputs):
    """Returns HLO text whose parameters have the per-rank shapes of `inputs`."""
    parameters = "".join(f"{name} = {format_shape(array)} parameter({number})\n"
                         for number, (name, array) in enumerate(inputs.items()))
    return (f"HloModule m{', ' * bool(header)}{header}\n{COMBINERS}{computations}\n"
            f"ENTRY main {{\n{parameters}{lines}\n}}\n")


def compile_text(nxcc, text, flags="", status=0):
    (nxcc.directory / "m.hlo").write_text(text)
    return nxcc("compile", "m.hlo", "--target=trn1", "-o", "m.neff", *flags.split(), status=status)


def save_inputs(nxcc, *inputs):
    """Saves `inputs` under in/rankN. The first dimension of each array is the rank."""
    shutil.rmtree(nxcc.directory / "in", ignore_errors=True)
    for number, stack in enumerate(inputs):
        for rank in range(len(stack)):
            (nxcc.directory / f"in/rank{rank}").mkdir(parents=True, exist_ok=True)
            np.save(nxcc.directory / f"in/rank{rank}/input{number}.npy", stack[rank])


def run_saved(nxcc, *flags):
    """Runs m.neff on the saved inputs. The first dimension of each returned output is the rank."""
    shutil.rmtree(nxcc.directory / "out", ignore_errors=True)
    nxcc("run", "m.neff", "--input-dir=in", "--output-dir=out", *flags)
    out = nxcc.directory / "out"
    ranks, count = len(list(out.glob("rank*"))), len(list(out.glob("rank0/*.npy")))
    return [np.stack([np.load(out / f"rank{rank}/output{i}.npy") for rank in range(ranks)])
            for i in range(count)]


def compile_ranks(nxcc, lines, flags="", header="", computations="", status=0, **inputs):
    first = {name: stack[0] for name, stack in inputs.items()}
    save_inputs(nxcc, *inputs.values())
    return compile_text(nxcc, format_model(lines, header, computations, **first), flags, status)


def run_ranks(nxcc, lines, flags="", header="", computations="", **inputs):
    compile_ranks(nxcc, lines, flags, header, computations, **inputs)
    return run_saved(nxcc)


def make_iota(*shape, dtype=np.float32):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape)
