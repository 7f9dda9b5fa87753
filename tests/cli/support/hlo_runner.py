"""Compiles and runs a few lines of HLO, for the tests of what the passes compute."""
import numpy as np

TYPES = {"float16": "f16", "float32": "f32", "float64": "f64", "int32": "s32", "int64": "s64",
         "int8": "s8", "uint8": "u8", "uint16": "u16", "uint32": "u32", "bool": "pred"}
LEVELS = ["-O0", "-O2"]


def format_combiner(opcode, element="f32"):
    """Returns the text of a binary scalar computation named OPCODE_ELEMENT, such as add_f32."""
    return (f"{opcode}_{element} {{\n a = {element}[] parameter(0)\n b = {element}[] parameter(1)\n"
            f" ROOT c = {element}[] {opcode}(a, b)\n}}\n")


def format_shape(array):
    return f"{TYPES[array.dtype.name]}[{','.join(map(str, array.shape))}]"


def compile_lines(nxcc, lines, flags="", computations="", status=0, **inputs):
    """Compiles an entry computation with the body `lines` and one parameter per array in
    `inputs`."""
    parameters = "".join(f"{name} = {format_shape(array)} parameter({number})\n"
                         for number, (name, array) in enumerate(inputs.items()))
    (nxcc.directory / "m.hlo").write_text(
        f"HloModule m\n{computations}\nENTRY main {{\n{parameters}{lines}\n}}\n")
    return nxcc("compile", "m.hlo", "--target=trn1", "-o", "m.neff", *flags.split(), status=status)


def run_compiled(nxcc, **inputs):
    """Runs m.neff on `inputs`. Returns the output, or a list if there are several."""
    for stale in nxcc.directory.glob("out/*.npy"):
        stale.unlink()
    for name, array in inputs.items():
        np.save(nxcc.directory / f"{name}.npy", array)
    nxcc("run", "m.neff", *(f"{name}.npy" for name in inputs), "--output-dir=out")
    count = len(list(nxcc.directory.glob("out/*.npy")))
    outputs = [np.load(nxcc.directory / f"out/output{i}.npy") for i in range(count)]
    return outputs[0] if count == 1 else outputs


def run_hlo(nxcc, lines, flags="", computations="", **inputs):
    compile_lines(nxcc, lines, flags, computations, **inputs)
    return run_compiled(nxcc, **inputs)


def draw_normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def round_to_format(x, exponent_bits=8, mantissa_bits=7, saturate=False):
    """Rounds `x` to nearest even, with subnormals, in an IEEE-like format (default: bf16)."""
    with np.errstate(all="ignore"):
        x = np.asarray(x, np.float64)
        bias = 2 ** (exponent_bits - 1) - 1
        step = np.ldexp(1.0, np.maximum(np.frexp(x)[1] - 1, 1 - bias) - mantissa_bits)
        nearest = np.rint(x / step) * step
        largest = (2 - 2.0 ** -mantissa_bits) * 2.0 ** bias
        beyond = np.copysign(largest if saturate else np.inf, x)
        return np.where(np.abs(nearest) > largest, beyond, nearest).astype(np.float32)
