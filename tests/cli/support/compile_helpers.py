"""Helpers for the `compile` tests: small models, and wrappers for the command."""
import io
import json
import tarfile

import numpy as np

LAYER = """HloModule layer

sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT total = f32[] add(a, b)
}

ENTRY main {
  x = f32[8,32] parameter(0)
  w = f32[32,16] parameter(1)
  product = f32[8,16] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0},
    metadata={op_name="layer/matmul" source_file="layer.py" source_line=7}
  unused = f32[8,16] negate(product)
  curve = f32[8,16] tanh(product),
    metadata={op_name="layer/tanh" source_file="layer.py" source_line=8}
  zero = f32[] constant(0)
  rows = f32[8] reduce(curve, zero), dimensions={1}, to_apply=sum
  ROOT both = (f32[8,16], f32[8]) tuple(product, rows)
}
""".replace(",\n    metadata", ", metadata")

NEGATE = """HloModule negate
ENTRY main {
  x = %s[4] parameter(0)
  ROOT y = %s[4] negate(x)
}
"""

STANDARD_JOBS = ["HLOToTensorizer", "Frontend", "StaticIOTranspose", "WalrusDriver", "Kelper"]


def format_negate(element_type):
    return NEGATE % (element_type, element_type)


def compile_model(nxcc, *flags, model=LAYER, target="trn1", **options):
    """Compiles `model`, as model.hlo, in the test's directory."""
    (nxcc.directory / "model.hlo").write_text(model)
    return nxcc("compile", "model.hlo", "--target", target, *flags, **options)


def compile_to_bytes(nxcc, *flags, **options):
    compile_model(nxcc, "-o", "bytes.neff", *flags, **options)
    return (nxcc.directory / "bytes.neff").read_bytes()


def read_neff_member(neff, name):
    """Returns the contents of the archive member whose name ends with `name`."""
    with tarfile.open(fileobj=io.BytesIO(neff[1024:])) as tar:
        [member] = [each for each in tar if each.name.endswith(name)]
        return tar.extractfile(member).read()


def dry_run(nxcc, *flags, target="trn1", **options):
    line = ["compile", "model.hlo", "--dry-run", "--json", *(["--target", target] * bool(target))]
    return json.loads(nxcc(*line, *flags, **options).stdout)


def get_settings(nxcc, *flags, **options):
    settings = dry_run(nxcc, *flags, **options)["settings"]
    return {name: entry["value"] for name, entry in settings.items()}


def save_layer_inputs(directory):
    """Saves inputs for LAYER as x.npy and w.npy, and returns them."""
    random = np.random.default_rng(0)
    x, w = (random.normal(size=shape).astype(np.float32) for shape in [(8, 32), (32, 16)])
    np.save(directory / "x.npy", x)
    np.save(directory / "w.npy", w)
    return x, w


def read_log(nxcc):
    return (nxcc.directory / "log-neuron-cc.txt").read_text()


def list_files(directory):
    """Returns the relative paths of all files below `directory`."""
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}
