"""The header is append-only: every ABI 1 declaration retains its offset, type and value."""
import re

from project_paths import SOURCE
from installation import run_program

DEFINITION = re.compile(r"^(struct|enum) (\w+) \{(.*?)\};", re.MULTILINE | re.DOTALL)


def read_definitions(include_dir):
    text = run_program("cc", "-E", "-P", include_dir / "nxcc" / "plugin.h")
    return {name: [" ".join(part.split()) for part in body.split(";" if kind == "struct" else ",")
                   if part.strip()]
            for kind, name, body in DEFINITION.findall(text) if name.startswith("nxcc_")}


def test_abi_1_is_a_prefix_of_the_current_abi():
    frozen = read_definitions(SOURCE / "tests" / "fixtures" / "abi-1")
    current = read_definitions(SOURCE / "include")
    assert {"nxcc_host", "nxcc_flag", "nxcc_flag_type"} <= set(frozen)
    for name, members in frozen.items():
        assert current[name][:len(members)] == members, name
