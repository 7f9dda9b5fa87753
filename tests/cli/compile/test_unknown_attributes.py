"""Attributes from newer XLA versions: comparison order, and unknown attributes."""
import json
import operator

import numpy as np
import pytest

from hlo_runner import LEVELS, compile_lines, run_hlo

DIRECTIONS = {"EQ": operator.eq, "NE": operator.ne, "LT": operator.lt, "LE": operator.le,
              "GT": operator.gt, "GE": operator.ge}
VALUES = np.array([-np.nan, -np.inf, -1, -0.0, 0.0, 1, np.inf, np.nan], np.float32)
PLACES = {"PARTIAL": VALUES, "TOTAL": np.arange(8), "WEAK": np.array([9, 0, 1, 2, 2, 3, 4, 9])}
NOVEL = "ROOT y = f32[8] negate(x), rounding=upward"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("order", PLACES)
def test_order_of_a_comparison(nxcc, order, level):
    lines = [f"{name} = pred[64] compare(a, b), direction={name}, order={order}"
             for name in DIRECTIONS]
    lines.append(f"ROOT all = ({', '.join(['pred[64]'] * 6)}) tuple({', '.join(DIRECTIONS)})")
    results = run_hlo(nxcc, "\n".join(lines), level, a=VALUES.repeat(8), b=np.tile(VALUES, 8))
    locations = PLACES[order]
    for result, compare in zip(results, DIRECTIONS.values()):
        assert result.tolist() == compare(locations.repeat(8), np.tile(locations, 8)).tolist()


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("order, x", [("WEAK", VALUES[::-1]), ("TOTAL", np.int32([3, -1, 2, -7]))])
def test_sort_in_an_order(nxcc, order, x, level):
    element = "f32" if order == "WEAK" else "s32"
    less = (f"less {{\n a = {element}[] parameter(0)\n b = {element}[] parameter(1)\n"
            f" ROOT c = pred[] compare(a, b), direction=LT, order={order}\n}}")
    result = run_hlo(nxcc, f"ROOT y = {element}[{len(x)}] sort(x), dimensions={{0}}, "
                     "is_stable=true, to_apply=less", level, less, x=x)
    assert result.tobytes() == x[np.argsort(x, kind="stable")].tobytes()


def test_unknown_attribute_is_rejected_by_name_and_reported(nxcc):
    stderr = compile_lines(nxcc, NOVEL, status=70, x=VALUES).stderr
    assert "y: nxcc does not know the attribute 'rounding' of this negate" in stderr
    assert "--ignore-unknown-attributes" in stderr
    assert not (nxcc.directory / "m.neff").exists()
    finding, = json.loads(nxcc("check", "m.hlo", "--target=trn1", "--json").stdout)["findings"]
    assert (finding["rule"], finding["severity"]) == ("unknown-attribute", "warning")
    assert "'rounding'" in finding["cause"]


def test_flag_ignores_an_unknown_attribute(nxcc):
    result = run_hlo(nxcc, NOVEL, "--ignore-unknown-attributes", x=np.arange(8, dtype=np.float32))
    assert result.tolist() == [-i for i in range(8)]
