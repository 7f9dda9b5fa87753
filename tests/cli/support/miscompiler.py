"""A mock vendor compiler that edits the text of a graph with sed, then writes a host NEFF of it."""
import shlex

from project_paths import BUILD

RUNTIME_DIRECTORY = BUILD / "adapters" / "nrt"

SCRIPT = """#!/bin/sh
set -e
[ "$1" = --version ] && exec echo 'NeuronX Compiler version 0.0.miscompiler'
model=$2
shift 2
echo "$model" >>{calls}
{nxcc} show "$model" >original.hlo
sed -E {edits} original.hlo >edited.hlo
{nxcc} compile edited.hlo "$@" --backend host {flags}
echo "read $model for $HOME" >>log-neuron-cc.txt
"""


def install_miscompiler(directory, *edits, flags=""):
    """Returns the path of a compiler that applies the sed commands `edits`, and adds `flags`."""
    directory.mkdir(exist_ok=True)
    path = directory / "neuronx-cc"
    path.write_text(SCRIPT.format(
        nxcc=shlex.quote(str(BUILD / "nxcc")), calls=shlex.quote(str(directory / "calls")),
        edits=" ".join(f"-e {shlex.quote(edit)}" for edit in edits or [""]), flags=flags))
    path.chmod(0o755)
    return path


def replace_opcode(name, old, new):
    """Returns an edit that changes the opcode of the instruction `name`."""
    return rf"/%{name} = /s/ {old}\(/ {new}(/"


def count_compiles(directory):
    calls = directory / "calls"
    return len(calls.read_text().splitlines()) if calls.exists() else 0
