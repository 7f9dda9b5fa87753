"""HloModuleProto in protobuf's text format."""
import numpy as np
import pytest
from hlo_runner import run_compiled
from project_paths import SOURCE

MODEL = (SOURCE / "tests/fuzz/cases/hlo_textproto/scale.textproto").read_text()


def compile_text(nxcc, text, encoding="utf-8", status=0):
    (nxcc.directory / "m.textproto").write_bytes(text.encode(encoding))
    return nxcc("compile", "m.textproto", "--target=trn1", "-o", "m.neff", status=status)


@pytest.mark.parametrize("text, encoding", [
    (MODEL, "utf-8"), (MODEL.replace("\n", "\r\n"), "utf-16"),
    (f"hlo {{ hlo_module {{\n{MODEL}}} buffer_assignment {{ id: 1 }} }}", "utf-8-sig"),
], ids=["module", "crlf and utf-16", "snapshot"])
def test_module_computes_the_expected_values(nxcc, text, encoding):
    compile_text(nxcc, text, encoding)
    np.testing.assert_array_equal(run_compiled(nxcc, x=np.float32([2, 5, 1])),
                                  np.float32([4, 0, -2e20]))
    assert "café" in nxcc("neff-info", "m.neff").stdout


@pytest.mark.parametrize("old, new, message", [
    ("id: 5", "id: five", "m.textproto:30:9: expected"),
    ("id: 5", "id: 5 rounding_mode: UP", "rounding_mode"),
    ("id: 5", "id: 5 window { dimensions { overlap: 1 } }", "overlap"),
    ("element_type: BF16", "element_type: F7E3M3", "f7e3m3"),
    ("operand_ids: 2", "operand_ids: 9", "m.textproto, converted to binary"),
    ("  root_id: 6\n}", "", "expected '}'"),
    ("id: 5", "a {" * 300, "nested deeper than the limit"),
], ids=lambda value: value[:20])
def test_invalid_or_unknown_field_is_reported(nxcc, old, new, message):
    assert message in compile_text(nxcc, MODEL.replace(old, new), status=70).stderr


def test_hlo_text_with_a_computation_named_like_a_field_is_not_a_textproto(nxcc):
    compile_text(nxcc, "computations { ROOT x = f32[] parameter(0) }")
    assert run_compiled(nxcc, x=np.float32(2)) == 2
