"""Helpers for the cache tests: a mock vendor compiler that counts its invocations."""
import base64
import json
import os
import subprocess

from compile_helpers import LAYER
from process_helpers import write_script

# Each NEFF is unique, which distinguishes a hit from a compile. $BEFORE and $AFTER are shell code.
MOCK_COMPILER = """# nxcc-compiler-check: content
if [ "$1" = --version ]; then
    echo >> {home}/questions
    printf 'NeuronX Compiler version %s\\n\\nRunning on AMI ami-%s\\n' "{version}" $$ >&2
    exit
fi
out=file.neff
for word; do
    case $last in -o | --output) out=$word ;; esac
    case $word in --output=*) out=${{word#*=}} ;; esac
    last=$word
done
echo $$ >> {home}/compiles
eval "$BEFORE"
echo "neff $$ $(wc -l < {home}/compiles)" > "$out"
eval "$AFTER"
echo 'Compiler status PASS'"""


class Cache:
    """Compiles m.hlo through a cache in the test's directory."""

    def __init__(self, nxcc):
        self.nxcc, self.home = nxcc, nxcc.directory
        self.root = self.home / "cache"
        self.vendor = self.install("2.21.0+aa")
        (self.home / "m.hlo").write_text(LAYER)
        nxcc.env = {name: value for name, value in nxcc.env.items()
                    if not name.startswith(("NEURON", "XLA_", "NXCC_BACKEND"))}
        nxcc.env.update(PATH=f"{self.vendor.parent}:{os.defpath}", NXCC_CACHE=str(self.root))

    def install(self, version, path="aws/bin/neuronx-cc"):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        return write_script(self.home / path, MOCK_COMPILER.format(home=self.home, version=version))

    def lines(self, name):
        path = self.home / name
        return path.read_text().splitlines() if path.exists() else []

    @property
    def compiles(self):
        return len(self.lines("compiles"))

    @property
    def version_queries(self):
        return len(self.lines("questions"))

    @property
    def entries(self):
        return sorted(self.root.glob("v1/entries/*/*"))

    def compile(self, *flags, model="m.hlo", **options):
        return self.nxcc("compile", model, "--target=trn1", *flags, **options)

    def hits(self, *flags, **options):
        before = self.compiles
        assert "Compiler status PASS" in self.compile(*flags, **options).stdout
        return self.compiles == before

    def start(self, *flags, cwd=None, **env):
        line = [self.nxcc.path, "compile", self.home / "m.hlo", "--target=trn1", "--timeout=200"]
        return subprocess.Popen([*line, *flags], cwd=cwd or self.home, text=True,
                                env={**self.nxcc.env, **env}, stdin=subprocess.DEVNULL,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def json(self, *argv, **options):
        return json.loads(self.nxcc("cache", "--json", *argv, **options).stdout)


def encode_varint(number):
    return bytes(
        [number]) if number < 128 else bytes([number & 127 | 128]) + encode_varint(number >> 7)


def encode_field(number, value):
    if isinstance(value, int):
        return encode_varint(number << 3) + encode_varint(value)
    value = value.encode() if isinstance(value, str) else value
    return encode_varint(number << 3 | 2) + encode_varint(len(value)) + value


def encode_module(instruction=b"", metadata=b"", module=b""):
    """Returns an HloModuleProto of one instruction. Each argument adds encoded fields to its
    message."""
    inner = encode_field(2, "custom-call") + encode_field(7, encode_field(2, "op")
                                                          + metadata) + instruction
    return encode_field(1, "m") + encode_field(3, encode_field(1, "main")
                                               + encode_field(2, inner)) + module


def encode_kernel_config(path, **extra):
    config = {"kernel_version": 1, "klir_binary": {"binary": str(path)}, **extra}
    return base64.b64encode(json.dumps(config).encode()).decode()


def encode_mlir_varint(number):
    size = max(1, -(-number.bit_length() // 7))
    return (number << size | 1 << size - 1).to_bytes(size, "little")


def encode_bytecode(strings=(), line=1, constant=0):
    """Returns MLIR bytecode whose attributes are a string, a location and an integer."""
    def numbers(*values):
        return b"".join(map(encode_mlir_varint, values))

    table = [text.encode() + b"\0" for text in ("builtin", "f.py", *strings)]
    entries = [numbers(2, 1), numbers(11, 0, line, 5), numbers(8, 0, constant)]
    sections = {
        1: numbers(1, 0),
        3: numbers(len(entries), 0, 0, len(entries), *(len(each) << 1 | 1 for each in entries)),
        2: b"".join(entries),
        0: numbers(len(table), *map(len, reversed(table))) + b"".join(table),
    }
    return b"ML\xefR" + numbers(6) + b"MLIR\0" + b"".join(
        bytes([number]) + numbers(len(data)) + data for number, data in sections.items())
