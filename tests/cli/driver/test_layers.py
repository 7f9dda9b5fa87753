"""The core's directories include each other in one direction only."""

import re
from pathlib import Path

CORE = Path(__file__).resolve().parents[3] / "core"
# A directory may include itself and those before it. "." is the top level.
LAYERS = ["common", "registry", "diagnosis", "worker", "supervisor", "."]


def test_no_directory_of_the_core_includes_a_later_one():
    includes = [
        (source.relative_to(CORE), Path(name))
        for source in CORE.rglob("*.[ch]")
        for name in re.findall(r'#include "(.*)"', source.read_text())
        if (CORE / name).exists()
    ]
    assert len(includes) > 50
    backward = [
        f"{source} includes {header}"
        for source, header in includes
        if LAYERS.index(str(header.parent)) > LAYERS.index(str(source.parent))
    ]
    assert backward == []
