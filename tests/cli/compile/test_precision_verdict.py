"""The golden comparison: results for accurate models, and error attribution for inaccurate ones."""
import re
import subprocess
import sys

import numpy as np
import pytest
from compile_helpers import compile_model
from project_paths import SOURCE
from hlo_runner import LEVELS, compile_lines, draw_normal, round_to_format, run_hlo

GOLDEN = "--pipeline compile XLAInferGoldens BIRSim"
DOT = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
EXEMPT = 'frontend_attributes={auto_cast="none"}'
DECODER = (SOURCE / "examples" / "decoder.hlo").read_text()
FP16 = "--auto-cast-type=fp16"


def run_comparison(nxcc, lines, flags, status=0, **inputs):
    for name, array in inputs.items():
        np.save(nxcc.directory / f"{name}.npy", array)
    images = " ".join(f"{name}.npy" for name in inputs)
    return compile_lines(nxcc, lines, f"{flags} --images {images}", status=status, **inputs).stderr


def test_correct_matmul_passes_with_metrics_that_match_numpy(nxcc):
    a, b = draw_normal(64, 64), draw_normal(64, 64, seed=1)
    text = run_comparison(nxcc, f"ROOT y = f32[64,64] dot(a, b), {DOT}", "--auto-cast=matmult", a=a,
                          b=b)
    metrics = re.search(r"error (\S+) \((\S+) allowed\), cosine similarity (\S+), "
                        r"relative error of the norm (\S+); within", text).groups()
    exact, actual = a.astype(float) @ b, round_to_format(a).astype(float) @ round_to_format(b)
    norm = np.linalg.norm
    error, allowed, cosine, norm_error = map(float, metrics)
    assert error == pytest.approx(np.abs(actual - exact).max(), rel=0.01)
    assert allowed == pytest.approx(0.01 * np.abs(exact).max(), rel=0.01)
    assert cosine == pytest.approx((actual * exact).sum() / norm(actual) / norm(exact), abs=1e-6)
    assert norm_error == pytest.approx(norm(actual - exact) / norm(exact), rel=0.01)
    assert "golden comparison passed" in text and "generated" not in text


@pytest.mark.parametrize("form", ["fp16", "fp8_e4m3"])
@pytest.mark.parametrize("big", ["parameter", "constant"])
def test_operand_that_overflows_is_reported(nxcc, form, big):
    inputs = {"x": np.float32([[1, 1], [1, 2]])}
    lines = f"ROOT y = f32[2,2] dot(x, big), {DOT}"
    if big == "parameter":
        inputs["big"] = np.float32([[1e5, -1e5], [-2e5, 2e5]])
    else:
        lines = "big = f32[2,2] constant({{1e5, -1e5}, {-2e5, 2e5}})\n" + lines
    text = run_comparison(nxcc, lines, f"--auto-cast=matmult --auto-cast-type={form}", 70, **inputs)
    assert f"first value to overflow: big [{big}] overflows {form}" in text
    assert "4 of its 4 numbers" in text and "the largest is 200000" in text
    assert ("4 NaN" in text) == (form == "fp16")
    assert "error 0" not in text and "y [dot]" in text


def test_nans_that_the_reference_shares_are_counted_and_traced(nxcc):
    lines = """mask = f32[3] constant({0, -inf, 0})
               masked = f32[3] add(x, mask)
               huge = f32[3] exponential(masked)
               ROOT y = f32[3] subtract(huge, huge)"""
    text = run_comparison(nxcc, lines, "", x=np.float32([100, 1, 1]))
    assert "1 NaN, as in the reference" in text and "error 0" not in text
    assert re.search(r"uncast model itself.* is huge \[exponential\]", text)


@pytest.mark.parametrize("level", LEVELS)
def test_data_movement_preserves_an_exemption(nxcc, level):
    state = "(s32[], f32[4,2])"
    computations = f"""
        body {{
          s = {state} parameter(0)
          i = s32[] get-tuple-element(s), index=0
          v = f32[4,2] get-tuple-element(s), index=1
          one = s32[] constant(1)
          j = s32[] add(i, one)
          flipped = f32[4,2] reverse(v), dimensions={{0}}
          ROOT t = {state} tuple(j, flipped)
        }}
        more {{
          s = {state} parameter(0)
          i = s32[] get-tuple-element(s), index=0
          n = s32[] constant(2)
          ROOT r = pred[] compare(i, n), direction=LT
        }}"""
    lines = f"""position = f32[4] constant({{3000, 3001, 3002, 3003}})
                rows = f32[2,4] broadcast(position), dimensions={{1}}
                turned = f32[4,2] transpose(rows), dimensions={{1,0}}
                zero = s32[] constant(0)
                start = {state} tuple(zero, turned)
                loop = {state} while(start), condition=more, body=body
                p = f32[4,2] get-tuple-element(loop), index=1
                both = f32[4] concatenate(rate, rate), dimensions={{0}}
                cut = f32[2] slice(both), slice={{[2:4]}}
                r = f32[4,2] broadcast(cut), dimensions={{1}}
                angle = f32[4,2] multiply(p, r), {EXEMPT}
                flat = f32[8] reshape(angle)
                cast = f32[4,2] negate(p)
                ROOT t = (f32[8], f32[4,2], f32[2]) tuple(flat, cast, cut)"""
    rate, position = draw_normal(2), np.float32([[3000], [3001], [3002], [3003]])
    flat, cast, cut = run_hlo(nxcc, lines, f"{level} --auto-cast=all", computations, rate=rate)
    np.testing.assert_array_equal(flat, (position * rate).ravel())
    np.testing.assert_array_equal(cast[:, :1], -round_to_format(position))
    np.testing.assert_array_equal(cut, round_to_format(rate))


def save_decoder_images(nxcc, position):
    subprocess.run([sys.executable, SOURCE / "examples" / "decoder_inputs.py", nxcc.directory,
                    f"--position={position}"], check=True)
    return ["--auto-cast=all", "--images", *(f"input{k}.npy" for k in range(8))]


def parse_findings(text):
    """The instruction in each finding, in the order given."""
    return re.findall(r"^ +(?:first [a-z ]+: )?(\w+(?: \(\S+\))? \[\w+\])", text, re.MULTILINE)


def test_decoder_passes_only_on_generated_inputs_and_reports_it(nxcc):
    flags = ["--auto-cast=all", "--rtol=0.02", *GOLDEN.split()]
    text = compile_model(nxcc, *flags, model=DECODER).stderr
    assert "passed on generated inputs" in text and "--images" in text
    compile_model(nxcc, *flags, *save_decoder_images(nxcc, 1000), model=DECODER, status=70)
    text = compile_model(nxcc, *flags, "--rtol=1e-4", model=DECODER, status=70).stderr
    assert "mismatch on generated inputs" in text


@pytest.mark.parametrize("level", LEVELS)
def test_positions_above_256_in_bf16_are_reported_first(nxcc, level):
    flags = [level, *save_decoder_images(nxcc, 300)]
    text = compile_model(nxcc, *flags, model=DECODER, status=70).stderr
    value, first, cast = parse_findings(text)[:3]
    assert value == cast == "position (rotary) [convert]" and first == "cos (rotary) [cosine]"
    assert "up to 315, and bf16 skips integers above 256" in text and "generated" not in text
    fixed = DECODER.replace("to_apply=rotary_tables", f"to_apply=rotary_tables, {EXEMPT}")
    compile_model(nxcc, *flags, model=fixed)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("position", [0, 3000])
def test_fp16_overflow_is_reported_before_mask_overflow(nxcc, level, position):
    flags = [level, FP16, *save_decoder_images(nxcc, position)]
    if position == 0:
        compile_model(nxcc, *flags, model=DECODER)
    for name in ("input5.npy", "input6.npy"):
        np.save(nxcc.directory / name, 200 * np.load(nxcc.directory / name))
    np.save(nxcc.directory / "input7.npy", np.load(nxcc.directory / "input7.npy") / 40000)
    text = compile_model(nxcc, *flags, model=DECODER, status=70).stderr
    assert parse_findings(text)[:3] == ["gated (feed_forward/gated) [multiply]"] * 3
    assert "overflows fp16" in text


def test_accumulated_error_is_not_attributed_to_the_mask(nxcc):
    flags = [FP16, *save_decoder_images(nxcc, 0), "--rtol=4.5e-4"]
    text = compile_model(nxcc, *flags, model=DECODER, status=70).stderr
    assert "overflow" not in text and "infinite" not in text and "first instruction" in text
