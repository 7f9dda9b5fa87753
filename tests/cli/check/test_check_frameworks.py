"""`nxcc check`: findings that depend on the framework, on NKI kernels, and on wrong results."""
import base64
import json

import pytest
from test_check import check, make_call, make_module, make_quantize, summarize_report  # noqa: F401

JAX, PYTORCH = "jit_f", "SyncTensorsGraph.7"


def rename_module(text, name):
    return text.replace("HloModule m", f"HloModule {name}", 1)


def make_kernel(**config):
    encoded = base64.b64encode(json.dumps({"kernel_version": 1, **config}).encode()).decode()
    return make_module("f32[2]", make_call("AwsNeuronCustomNativeKernel", "f32[2]", config=encoded))


def make_reduce(shape, initial, *lines):
    return make_module(f"{shape}[4]", f"k = {shape}[] constant({initial})",
                       f"r = {shape}[] reduce(a, k), dimensions={{0}}, to_apply=sum_{shape}",
                       *(lines or [f"{shape}[] copy(r)"]))


def make_division(divisor):
    return make_module("bf16[]", f"k = bf16[] constant({divisor})", "bf16[] divide(a, k)")


def make_widened_dot(right):
    return make_module("bf16[2] f32[2]", "w = f32[2] convert(a)", f"f32[] dot(w, {right}), "
                       "lhs_contracting_dims={0}, rhs_contracting_dims={0}")


def make_rounded_convert(opcode):
    callee = f"f {{ x = f32[2] parameter(0)\n ROOT y = f32[2] {opcode}(x) }}\n"
    return make_module("f32[2]", "r = f32[2] call(a), to_apply=f", "s32[2] convert(r)",
                       callees=callee)


TOP_K = make_module("f32[4]", "(f32[2], s32[2]) topk(a), k=2")
RANDOM_BITS = make_module("u32[2,2]", "s = u64[2] bitcast-convert(a)",
                          "r = (u64[2], u32[8]) rng-bit-generator(s), algorithm=rng_default",
                          "u32[8] get-tuple-element(r), index=1")


@pytest.mark.parametrize("text, name, expected", [
    (TOP_K, JAX, []), (TOP_K, PYTORCH, ["EVRF001"]), (TOP_K, "m", ["unsupported-opcode"]),
    (TOP_K.replace("f32[4]", "s32[4]").replace("(f32[2]", "(s32[2]"), JAX, ["EVRF013"]),
    (make_module("f32[2]", make_call("Sharding", "f32[2]")), JAX, []),
    (RANDOM_BITS, JAX, []),
    (make_quantize({"dtype": "float8_e5m2", "dim": -1}, result="(f8e5m2[8,64], f8e8m0fnu[8,2])"),
     "m", ["unpacked-microscaling"]),
], ids=range(7))
def test_findings_depend_on_the_framework(check, text, name, expected):  # noqa: F811
    assert summarize_report(check(rename_module(text, name))) == expected


@pytest.mark.parametrize("name, metadata, expected", [
    (JAX, "", "In JAX: `x.astype(jnp.int32)`"),
    ("m", ', metadata={op_name="jit(f)/neg"}', "In JAX: `x.astype(jnp.int32)`"),
    ("m", ', metadata={op_type="aten__neg"}', "In PyTorch: `x.to(torch.int32)`"),
    ("m", "", "issue 937)"),
])
def test_remedy_has_the_frameworks_code(check, name, metadata, expected):  # noqa: F811
    text = rename_module(make_module("s64[2]", "s64[2] negate(a)" + metadata), name)
    assert check(text)["findings"][0]["remedy"].endswith(expected)


# Columns: the last affected release, a model that triggers the rule, and a similar unaffected one.
WRONG_RESULTS = {
    "float-to-integer-rounding": (29, make_rounded_convert("negate"),
                                  make_rounded_convert("floor")),
    "bf16-operand-precision": (29, make_widened_dot("b"), make_widened_dot("w")),
    "reduce-initial-value": (28, make_reduce("f32", 1), make_reduce("f32", 0)),
    "int8-reduction": (28, make_reduce("s8", 0), make_reduce("s32", 0)),
    "sum-precision": (28, make_reduce("f32", 0, "bf16[] convert(r)"), make_reduce("f32", 0)),
    "constant-division": (28, make_division(3), make_division(4)),
    "trigonometric-accuracy": (28, make_module("f32[]", "f32[] sine(a)"),
                               make_module("f32[]", "f32[] tanh(a)")),
    "negated-comparison": (28, *(make_module(f"{t}[]", "p = pred[] compare(a, a), direction=LT",
                                             "pred[] not(p)") for t in ("f32", "s32"))),
    "empty-output": (28, *(make_module("f32[2]", f"f32[{size}] slice(a), slice={{[0:{size}]}}")
                           for size in (0, 1))),
    "top-k-too-wide": (28, *(make_module(f"f32[{size}]",
                                         make_call("AwsNeuronTopK", "(f32[2], u32[2])"))
                             for size in (16385, 16384))),
    "narrowing-saturates": (27, make_module("s32[]", "u16[] convert(a)"),
                            make_module("s8[]", "u16[] convert(a)")),
    "kernel-lnc-unchecked": (27, make_kernel(grid=2), make_kernel(grid=1)),
    "infinite-clamp": (23, *(make_module("f32[]", f"k = f32[] constant({bound})",
                                         "f32[] clamp(k, a, a)") for bound in ("-inf", 0))),
}


@pytest.mark.parametrize("rule", WRONG_RESULTS)
def test_wrong_result_is_reported_until_its_fix(check, rule):  # noqa: F811
    last_release, affected, unaffected = WRONG_RESULTS[rule]
    flag = f"--compiler-version=2.{last_release}"
    assert summarize_report(check(affected, flag)) == [rule]
    assert summarize_report(check(unaffected, flag)) == []
    if last_release < 29:
        assert rule not in summarize_report(
            check(affected, f"--compiler-version=2.{last_release + 1}"))


def test_kernel_lnc_must_match_in_both_directions(check):  # noqa: F811
    assert summarize_report(check(make_kernel(grid=1), "--target=trn2")) == ["kernel-lnc"]
    assert summarize_report(check(make_kernel(grid=2), "--target=trn2")) == []


def test_nki_cache_placeholder_is_expanded(nxcc, check):  # noqa: F811
    nxcc.env["NKI_COMPILE_CACHE_URL"] = str(nxcc.directory / "cache")
    text = make_kernel(klir_binary={"binary": "{nki_cache}/a/k.json"})
    assert summarize_report(check(text)) == ["missing-kernel-file"]
    (nxcc.directory / "cache/a").mkdir(parents=True)
    (nxcc.directory / "cache/a/k.json").touch()
    assert summarize_report(check(text)) == []
    assert summarize_report(check(make_kernel(klir_binary={"binary": "{nki_cache}a"}))) == [
        "EVRF067"]


@pytest.mark.parametrize("source, result, expected", [
    ("f32", "f8e8m0fnu", ["EXCG002"]), ("f8e8m0fnu", "u8", [])])
def test_block_scale_converts_only_to_bytes(check, source, result, expected):  # noqa: F811
    assert summarize_report(check(make_module(f"{source}[]", f"{result}[] convert(a)"))) == expected


def test_torchneuron_flags_are_accepted(check):  # noqa: F811
    assert check(make_module("f32[]", "f32[] negate(a)"),
                 "--disable-hlo-operand-type-check=evrf_035",
                 "--disable-internal-gather-scatter-bound-check")["ok"]
