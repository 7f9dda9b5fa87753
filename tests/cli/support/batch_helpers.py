"""Helpers for the `batch` tests: a mock vendor compiler, models that script its behaviour, and
entries of AWS's cache."""
import json
import sys
from pathlib import Path

from process_helpers import write_script

VERSION = "2.99.1.0+abcdef12"
FLAGS = ["--", "--target", "trn1"]
# The mock runs the model's comments as shell code; $name is the module, $top the test directory.
MOCK_COMPILER = """top=$(dirname "$0")/..
[ "$1" != --version ] || {{ echo "NeuronX Compiler version $(cat "$top/version")" >&2; exit; }}
model=$2
printf '%s\\n' "$@" >arguments
while [ "$1" != --output ]; do shift; done
output=$2
name=$(sed -n 's/^HloModule //p' "$model")
echo "$name" >>"$top/calls"
awaits() {{ until [ -e "$top/$1" ]; do sleep 0.02; done; }}
once() {{ mkdir "$top/once-$name" 2>/dev/null; }}
fails() {{ echo "[ERROR] $1" >&2; exit 70; }}
holds() {{ {python} -S -c "import time; b = b'x' * ($1 << 20); time.sleep($2)"; }}
eval "$(sed -n 's@^// @@p' "$model")"
echo "neff of $name" >"$output"
echo "Compiler status PASS"
"""
REJECTION = "fails \"[NCC_EVRF001] Operator sort is not supported in $name.$$\""


def install_mock_compiler(nxcc):
    (nxcc.directory / "version").write_text(VERSION)
    (nxcc.directory / "calls").touch()
    vendor = write_script(nxcc.directory / "aws" / "neuronx-cc",
                          MOCK_COMPILER.format(python=sys.executable))
    nxcc.env.update(NXCC_BACKEND="auto", NXCC_VENDOR_CC=str(vendor), NXCC_COMPILER_CHECK="content")


def format_model(name, action="", size=0):
    return (f"HloModule {name}\n// {action}\nENTRY main {{\n  x = f32[4] parameter(0)\n"
            f"  ROOT y = f32[4] negate(x)\n}}\n{' ' * size}\n")


def write_model(nxcc, name, action="", size=0, path=None):
    path = path or f"{name}.hlo"
    (nxcc.directory / path).parent.mkdir(exist_ok=True)
    (nxcc.directory / path).write_text(format_model(name, action, size))
    return path


def write_entry(nxcc, name, action="", version=VERSION, flags=("--target=trn1",), files=()):
    path = nxcc.directory / "root" / f"neuronxcc-{version}" / f"MODULE_{name}+e30acd3a"
    path.mkdir(parents=True)
    (path / "model.hlo_module.pb").write_text(format_model(name, action))
    (path / "compile_flags.json").write_text(json.dumps(list(flags)))
    for file in files:
        (path / file).write_text("theirs")
    return path


def list_added_files(path):
    return {file.name for file in path.iterdir()} - {"model.hlo_module.pb", "compile_flags.json"}


def run_batch(nxcc, *arguments, flags=FLAGS, **options):
    """Runs `nxcc batch --json`, and returns the `results` list."""
    location = [] if "--neuron-cache" in arguments else ["--output-dir", "out"]
    report = json.loads(nxcc("batch", "--json", *location, *arguments, *flags, **options).stdout)
    assert report["version"] == 1
    return report["results"]


def get_column(results, key):
    return [result[key] for result in results]


def read_calls(nxcc):
    return (nxcc.directory / "calls").read_text().split()


def find_processes_in(directory):
    """Returns the PIDs whose working directory is `directory` or below it."""
    actual = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if link.readlink().is_relative_to(directory):
                actual.append(int(link.parent.name))
        except OSError:
            continue
    return actual
