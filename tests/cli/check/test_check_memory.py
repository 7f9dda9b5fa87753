"""`nxcc check`: sharding propagation, peak memory, scopes and the roofline."""
import json
import re
from pathlib import Path

import numpy as np
import pytest

from project_paths import SOURCE

MIB = 1 << 20
MATRIX = "f32[512,512]"  # 1 MiB
CONTRACT = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
ROWS, COLUMNS = "{devices=[8,1]<=[8]}", "{devices=[1,8]<=[8]}"


@pytest.fixture
def check(nxcc):
    def run_check(text, *flags, status=0):
        result = nxcc("check", "-", "--json", "--target=trn2", *flags, input=text, status=status)
        report = json.loads(result.stdout)
        memory = report["memory"]
        assert sum(group["bytes"] for group in memory["live_at_peak"]) == memory["peak_bytes"]
        assert report["scopes"][0]["live_at_peak_bytes"] == memory["peak_bytes"]
        assert report["scopes"][0]["parameter_bytes"] == memory["input_bytes"]
        return report
    return run_check


def make_module(*lines, header="", callees=""):
    body = "\n".join([*lines[:-1], f"ROOT {lines[-1]}"])
    return f"HloModule m{header}\n{callees}ENTRY main {{\n{body}\n}}\n"


def make_product(left, right, result=None):
    left, right, result = [f", sharding={text}" if text else "" for text in (left, right, result)]
    return make_module(f"x = {MATRIX} parameter(0){left}", f"w = {MATRIX} parameter(1){right}",
                       f"y = {MATRIX} dot(x, w), {CONTRACT}{result}", header=", num_partitions=8")


def make_stablehlo(argument, result="", body="%0 = stablehlo.negate %x : tensor<8x8xf32>"):
    argument, result = [f"{{sdy.sharding = #sdy.sharding<@mesh, {text}>}}" if text else ""
                        for text in (argument, result)]
    return f"""module @m attributes {{mhlo.num_partitions = 8 : i32}} {{
      sdy.mesh @mesh = <["a"=2, "b"=4]>
      func.func @main(%x: tensor<8x8xf32> {argument}) -> (tensor<8x8xf32> {result}) {{
        {body}
        return %0 : tensor<8x8xf32>
      }} }}"""


def list_tile_devices(sharding):
    """Returns a form that is equal for equivalent shardings: the grid, and each tile's devices."""
    match = re.fullmatch(r"\{devices=(\[.*?\])(?:<=(\[.*?\])(?:T\((.*?)\))?|([\d,]+))( .*)?\}",
                         sharding)
    if not match:
        return sharding
    grid = json.loads(match[1]) + ([] if match[5] else [1])
    devices = (np.array(json.loads(f"[{match[4]}]")) if match[4] else np.arange(8).reshape(
        json.loads(match[2])).transpose(json.loads(f"[{match[3]}]") if match[3] else None))
    return grid, np.sort(devices.reshape(-1, grid[-1])).tolist(), match[5]


@pytest.mark.parametrize("left, right, result, input_bytes, output_bytes, sent_bytes", [
    (ROWS, None, None, MIB // 8 + MIB, MIB // 8, 0),  # data parallel: the weight is replicated
    (None, COLUMNS, None, MIB + MIB // 8, MIB // 8, 0),
    (COLUMNS, None, None, MIB // 4, MIB, 2 * MIB * 7 // 8),  # an all-reduce
    (COLUMNS, ROWS, ROWS, MIB // 4, MIB // 8, MIB * 7 // 8),  # a reduce-scatter
    (ROWS, ROWS, None, MIB // 4, MIB // 8, MIB * 7 // 8),  # FSDP: an all-gather of the weight
])
def test_shardings_of_a_product(check, left, right, result, input_bytes, output_bytes, sent_bytes):
    report = check(make_product(left, right, result))
    assert report["memory"]["input_bytes"] == input_bytes
    assert report["memory"]["output_bytes"] == output_bytes
    assert report["scopes"][0]["flops"] == 2 * 512**3 // 8
    assert report["roofline"]["implied_collective_bytes"] == sent_bytes


@pytest.mark.parametrize("argument, result, expected", [
    ('[{"a"}, {"b"}]', "", "{devices=[2,4]<=[8]}"),
    ('[{"a"}, {"b"}]', "[{}, {}]", "{replicated}"),
    ('[{"a"}, {"b"}]', "[{}, {?}]", "{devices=[1,4,2]<=[2,4]T(1,0) last_tile_dim_replicate}"),
    ("", '[{"b", "a"}, {}]', "{devices=[8,1]<=[2,4]T(1,0)}"),
    ("", '[{}, {}], unreduced={"a", "b"}', "{unreduced}"),
    ("", '[{"a"}, {}], unreduced={"b"}', "{devices=[2,1,4]<=[8] last_tile_dims={unreduced}}"),
])
def test_result_shardings_of_stablehlo(check, argument, result, expected):
    report = check(make_stablehlo(argument, result))
    assert list_tile_devices(report["shardings"]["outputs"][0]) == list_tile_devices(expected)
    assert report["findings"] == []


def test_custom_device_order_propagates(check):
    sharding = "{devices=[8,1]3,1,4,0,5,2,7,6}"
    assert check(make_product(sharding, None))["shardings"]["outputs"] == [sharding]


def test_each_call_site_has_its_own_shardings(check):
    report = check(make_module(
        f"x = {MATRIX} parameter(0), sharding={ROWS}",
        f"y = {MATRIX} parameter(1), sharding={COLUMNS}",
        f"a = {MATRIX} call(x), to_apply=f", f"b = {MATRIX} call(y), to_apply=f",
        f"r = ({MATRIX}, {MATRIX}) tuple(a, b)",
        callees=f"f {{ p = {MATRIX} parameter(0)\n ROOT n = {MATRIX} negate(p) }}\n"))
    assert list(map(list_tile_devices, report["shardings"]["outputs"])) == [
        list_tile_devices(ROWS), list_tile_devices(COLUMNS)]


def test_exponential_call_tree_is_analyzed(check):
    callees = "f0 { p = f32[8] parameter(0)\n ROOT n = f32[8] negate(p) }\n" + "".join(
        f"f{i + 1} {{ p = f32[8] parameter(0)\n a = f32[8] call(p), to_apply=f{i}\n"
        f" ROOT b = f32[8] call(a), to_apply=f{i} }}\n" for i in range(60))
    report = check(make_module("x = f32[8] parameter(0)", "y = f32[8] call(x), to_apply=f60",
                               callees=callees))
    assert 64 <= report["memory"]["peak_bytes"] <= 128


def test_elementwise_chain_needs_no_intermediates(check):
    report = check(make_module(f"x = {MATRIX} parameter(0)", f"a = {MATRIX} tanh(x)",
                               f"b = {MATRIX} multiply(a, x)", f"c = {MATRIX} negate(b)"))
    assert report["memory"]["peak_bytes"] == report["roofline"]["moved_bytes"] == 2 * MIB
    assert report["roofline"]["bound"] == "memory"
    assert report["memory"]["remedies"][0]["name"] == "donation"


def make_training_step():
    """Four layers, whose results the backward pass reads in reverse order."""
    lines = [f"h0 = {MATRIX} parameter(0)", f"w = {MATRIX} parameter(1)"]
    for i in range(4):
        lines.append(f"h{i + 1} = {MATRIX} dot(h{i}, w), {CONTRACT}, metadata={{op_name="
                     f'"jit(f)/jvp(Net)/layer{i}/dot_general" source_file="net.py" source_line=7}}')
    for i in range(3):
        lines.append(f"h{i + 5} = {MATRIX} dot(h{i + 4}, h{3 - i}), {CONTRACT}, metadata={{op_name="
                     f'"jit(f)/transpose(jvp(Net))/layer{3 - i}/dot_general"}}')
    return make_module(*lines)


def test_residuals_are_reported_by_scope_and_source_line(check):
    report = check(make_training_step())
    assert report["memory"]["peak_bytes"] == 7 * MIB
    assert [(group["scope"], group["source"], group["bytes"])
            for group in report["memory"]["live_at_peak"] if group["kind"] == "residual"] == [
        (f"Net/layer{i}", "net.py:7", MIB) for i in range(4)]
    assert {scope["scope"]: scope["flops"] // (2 * 512**3) for scope in report["scopes"]} == {
        "": 7, "Net": 7, "Net/layer0": 1, "Net/layer1": 2, "Net/layer2": 2, "Net/layer3": 2}


def test_memory_budget_applies_to_the_peak(check):
    assert check(make_training_step(), "--max-device-memory=7M")["findings"] == []
    [finding] = check(make_training_step(), "--max-device-memory=6M", status=70)["findings"]
    assert finding["rule"] == "memory-budget"
    assert "jax.checkpoint" in finding["remedy"]


def test_loop_updates_its_residuals_in_place(check):
    state = "(s32[], f32[16,512,512])"
    callees = f"""
        body {{ s = {state} parameter(0)
          i = s32[] get-tuple-element(s), index=0
          stack = f32[16,512,512] get-tuple-element(s), index=1
          row = f32[1,512,512] iota(), iota_dimension=1
          zero = s32[] constant(0)
          one = s32[] constant(1)
          updated = f32[16,512,512] dynamic-update-slice(stack, row, i, zero, zero)
          next = s32[] add(i, one)
          ROOT r = {state} tuple(next, updated) }}
        condition {{ s = {state} parameter(0)
          i = s32[] get-tuple-element(s), index=0
          n = s32[] constant(16)
          ROOT r = pred[] compare(i, n), direction=LT }}\n"""
    report = check(make_module(
        "i = s32[] constant(0)", "x = f32[] parameter(0)",
        "stack = f32[16,512,512] broadcast(x), dimensions={}", f"s = {state} tuple(i, stack)",
        f"w = {state} while(s), condition=condition, body=body",
        "all = f32[16,512,512] get-tuple-element(w), index=1",
        "y = f32[1,1,1] slice(all), slice={[0:1], [0:1], [0:1]}", callees=callees))
    assert report["memory"]["peak_bytes"] // MIB == 16
    assert report["roofline"]["moved_bytes"] // MIB == 16 + 16


@pytest.mark.parametrize("flags, flops_per_second, bytes_per_second", [
    (["--target=trn1"], 47.5e12 / 2, 820 * 2**30 / 2),
    (["--target=trn2"], 181e12 / 4, 2.9e12 / 4),
    (["--target=trn2", "--lnc=1"], 181e12 / 8, 2.9e12 / 8),
    (["--target=trn3", "--auto-cast=matmult"], 671e12 / 4, 4.9e12 / 4),
])
def test_roofline_uses_the_rates_of_one_core(check, flags, flops_per_second, bytes_per_second):
    roofline = check(make_product(None, None).replace("512", "4096"), *flags)["roofline"]
    assert roofline["bound"] == "compute"
    assert roofline["lower_bound_seconds"] == pytest.approx(2 * 4096**3 / flops_per_second)
    assert roofline["memory_seconds"] == pytest.approx(3 * 64 * MIB / bytes_per_second)


def test_propagation_matches_xla(nxcc, jax_python):
    nxcc(Path(__file__).with_name("jax_shardings.py"), ".", "0", "5", program=jax_python)
    for seed in range(5):
        expected = json.loads((nxcc.directory / f"{seed}.json").read_text())
        for model in (f"{seed}.mlir", f"{seed}.hlo"):
            report = json.loads(nxcc("check", model, "--target=trn1", "--json", status=None).stdout)
            for key, shardings in expected.items():
                assert list(map(list_tile_devices, report["shardings"][key])) == list(
                    map(list_tile_devices, shardings)), model


def test_peak_memory_is_close_to_xlas(nxcc, jax_python):
    """The benchmark fails if a ratio is outside its bounds."""
    result = nxcc(SOURCE / "tests/bench/device_memory.py", nxcc.path,
                  "perceptron training, fsdp", "LSTM", program=jax_python)
    assert result.stdout.count("training") == 2
