"""`nxcc check`: rejected and accepted constructs, and memory and FLOP estimates."""
import base64
import json

import pytest

from project_paths import SOURCE

MODELS = SOURCE / "tests" / "conformance" / "models"
GIB = 1 << 30

CALLEES = "".join(
    f"{name}_{t} {{ x = {t}[] parameter(0)\n y = {t}[] parameter(1)\n ROOT r = {body} }}\n"
    for t in ("f32", "s32", "s8")
    for name, body in [("sum", f"{t}[] add(x, y)"), ("minus", f"{t}[] subtract(x, y)"),
                       ("less", "pred[] compare(x, y), direction=LT"),
                       ("differ", "pred[] compare(x, y), direction=NE"), ("set", f"{t}[] copy(y)")]
) + """
pair { a = f32[] parameter(0)\n b = f32[] parameter(1)\n c = f32[] parameter(2)
  d = f32[] parameter(3)\n ROOT r = (f32[], f32[]) tuple(c, d) }
flip { x = f32[2] parameter(0)\n ROOT r = f32[2] negate(x) }
again { x = f32[2] parameter(0)\n ROOT r = pred[] constant(true) }
"""


def make_module(inputs, *lines, header="", callees=CALLEES):
    """The inputs are named a, b, c...; the last line is the root."""
    parameters = [f"{chr(97 + i)} = {s} parameter({i})" for i, s in enumerate(inputs.split())]
    body = "\n".join([*parameters, *lines[:-1], f"ROOT it = {lines[-1]}"])
    return f"HloModule m{header}\n{callees}ENTRY main {{\n{body}\n}}\n"


@pytest.fixture
def check(nxcc):
    def run(text, *flags):
        result = nxcc("check", "-", "--json", "--target=trn1", *flags, input=text, status=None)
        assert result.stderr == ""
        report = json.loads(result.stdout)
        assert report["errors"] == sum(f["severity"] == "error" for f in report["findings"])
        assert (result.returncode, report["ok"]) == ((70, False) if report["errors"] else (0, True))
        return report
    return run


def summarize_report(report):
    """Returns the code of each error and the rule of each warning in `report`."""
    return sorted(f["code"][4:] if f["severity"] == "error" else f["rule"]
                  for f in report["findings"])


def make_call(target, result, operands="a", config=""):
    config = config.replace('"', '\\"')
    return (f'{result} custom-call({operands}), custom_call_target="{target}", '
            f'backend_config="{config}"')


def make_scatter(t, combiner, indices="b"):
    return (f"{t}[3] scatter(a, {indices}, c), update_window_dims={{}}, inserted_window_dims={{0}},"
            f" scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply={combiner}_{t}")


def make_gather(size):
    return make_module(f"f32[{size}]", "i = s32[5] iota(), iota_dimension=0",
                       "j = s32[5,1] reshape(i)",
                       "f32[5] gather(a, j), offset_dims={}, collapsed_slice_dims={0}, "
                       "start_index_map={0}, index_vector_dim=1, slice_sizes={1}")


def make_convolution(size, window):
    return make_module("f32[1,4,1] f32[2,1,1]", f"f32[1,{size},1] convolution(a, b), "
                       f"window={{size=2 {window}}}, dim_labels=b0f_0io->b0f")


def make_pool(size, window):
    return make_module("f32[4] f32[]",
                       f"f32[{size}] reduce-window(a, b), window={{size=2 {window}}}, "
                       "to_apply=sum_f32")


def make_negate(t):
    return make_module(f"{t}[2]", f"{t}[2] negate(a)")


def make_dot(t):
    return make_module(f"{t}[2]", f"{t}[] dot(a, a), lhs_contracting_dims={{0}}, "
                       "rhs_contracting_dims={0}")


def make_add_constant(t, value):
    return make_module(f"{t}[2]", f"k = {t}[] constant({value})",
                       f"s = {t}[2] broadcast(k), dimensions={{}}", f"{t}[2] add(a, s)")


def make_branch(selector):
    return make_module("pred[] f32[2]", "k = pred[] constant(true)",
                       f"f32[2] conditional({selector}, b,"
                       " b), true_computation=flip, false_computation=flip")


def make_quantize(config, operand="bf16[8,64]", result="(u32[8,16], u8[8,2])"):
    return make_module(operand, make_call("QuantizeMX", result, config=json.dumps(config)))


def make_scaled_dot(inputs, **numbers):
    config = json.dumps({"scaled_dot_backend_config": numbers})
    return make_module(inputs, make_call("__op$block_scaled_dot", "f32[4,4]", "a, b, a, b", config))


SORT = make_module("f32[4]", "f32[4] sort(a), dimensions={0}, to_apply=less_f32")
SUM_S32 = make_module("s32[2]", "s32[2] all-reduce(a), replica_groups={}, to_apply=sum_s32")
POWER = make_module("s64[2]", "s64[2] power(a, a)")
NO_DOWNCAST = "--implicit-integer-downcast=none"
NATIVE = "--target=trn2 --native-int64=enabled"
MX = {"dtype": "float8_e5m2", "dim": -1}

CASES = {
    "plain": (make_negate("f32"), "", ""),
    "invalid": (make_module("f32[2]", "f32[3] negate(a)"), "", "EVRF064"),
    "bounded": (make_module("f32[<=2]", "f32[<=2] negate(a)"), "", "EMOD025"),
    "unbounded": (make_module("f32[?] f32[4]", "f32[4] add(a, b)"), "", "EMOD025"),
    "f64": (make_negate("f64"), "", "ESPP004"),
    "f64 upcast": (make_negate("f64"), "--upcast-all-to-fp32", ""),
    "f64 in a tuple": (make_module("(f32[],(f64[2]))", "(f32[],(f64[2])) copy(a)"), "", "ESPP004"),
    "f64 unused": (make_module("f32[2] f64[]", "f32[2] negate(a)"), "", "unsupported-type"),
    "f64 folded": (make_module("f32[]", "k = f64[] constant(0.5)", "h = f64[] sqrt(k)",
                               "n = f32[] convert(h)", "f32[] add(a, n)"), "", "unsupported-type"),
    "f4": (make_negate("f4e2m1fn"), "", "ESPP004"),
    "fnuz": (make_negate("f8e5m2fnuz"), "", "EVRF005"),
    "e5m2": (make_negate("f8e5m2"), "", ""),
    "e4m3fn": (make_negate("f8e4m3fn"), "--target=trn2", "EVRF051"),
    "e4m3fn on trn3": (make_negate("f8e4m3fn"), "--target=trn3", ""),
    "e4m3fn relabelled": (make_negate("f8e4m3fn"), "--experimental-unsafe-fp8e4m3fn-as-fp8e4m3",
                          "fp8-relabelled"),
    "s4": (make_negate("s4"), "", "undocumented-type"),
    "c128": (make_negate("c128"), "", "EVRF004"),
    "c64": (make_negate("c64"), "", "complex-needs-recent-compiler"),
    "c64 maximum": (make_module("c64[]", "c64[] maximum(a, a)"), "",
                    "EVRF004 complex-needs-recent-compiler"),
    "s64": (make_negate("s64"), "--native-int64=enabled", "int64-narrowed"),
    "s64 native": (make_negate("s64"), NATIVE, ""),
    "s64 native, older flag": (make_negate("s64"), "--target=trn2 --enable-internal-native-int64",
                               ""),
    "u64 fits": (make_add_constant("u64", 2**32 - 1), "", "int64-narrowed"),
    "u64 wide": (make_add_constant("u64", 2**32), "", "ESFH002 int64-narrowed"),
    "u64 wide native": (make_add_constant("u64", 2**63), NATIVE, ""),
    "s64 wide": (make_add_constant("s64", -2**40), "", "int64-narrowed wide-constant"),
    "topk": (make_module("f32[4]", "(f32[2], s32[2]) topk(a), k=2"), "", "unsupported-opcode"),
    "solve unused": (make_module("f32[2,2]", "t = f32[2,2] triangular-solve(a, a), "
                                 "transpose_a=NO_TRANSPOSE", "f32[2,2] negate(a)"), "",
                     "unsupported-opcode"),
    "conditional": (make_branch("a"), "", "EVRF001"),
    "conditional folded": (make_branch("k"), "", "unsupported-opcode"),
    "cholesky": (make_module("f32[2,2]", "f32[2,2] cholesky(a)"), "", "undocumented-opcode"),
    "dump": (make_module("f32[2]", "f32[2] nxcc-round(a), exponent_bits=8, mantissa_bits=7"), "",
             "EVRF001"),
    "sort on inf2": (SORT, "--target=inf2", ""),
    "sort on trn2": (SORT, "--target=trn2", "EVRF029"),
    "sort on trn3": (SORT, "--target=trn3", "unsupported-opcode"),
    "sort comparator": (SORT.replace("=less", "=differ"), "", "sort-comparator"),
    "transposed convolution": (make_convolution(6, "lhs_dilate=2"), "", ""),
    "dilated convolution": (make_convolution(1, "rhs_dilate=2 stride=2"), "", ""),
    "both dilations": (make_convolution(5, "lhs_dilate=2 rhs_dilate=2"), "", "EVRF010"),
    "dilation and stride": (make_convolution(3, "lhs_dilate=2 stride=2"), "", "EVRF011"),
    "pool": (make_pool(2, "stride=2"), "", ""),
    "pool dilations": (make_pool(5, "lhs_dilate=2 rhs_dilate=2"), "", "EVRF017 EVRF018"),
    "pool of two": (make_module("f32[4] f32[]", "(f32[3], f32[3]) reduce-window(a, a, b, b), "
                                "window={size=2}, to_apply=pair"), "", "EVRF019"),
    "odd reduce": (make_module("f32[4] f32[]",
                               "f32[] reduce(a, b), dimensions={0}, to_apply=minus_f32"),
                   "", "reduce-form"),
    "iota fits": (make_gather(5), "", ""),
    "iota too long": (make_gather(4), "", "EVRF056"),
    "scatter iota": (make_module("f32[3] f32[] f32[5]", "i = s32[5] iota(), iota_dimension=0",
                                 make_scatter("f32", "sum", "i")), "", "EVRF031"),
    "scatter sets": (make_module("s32[3] s32[2] s32[2]", make_scatter("s32", "set")), NO_DOWNCAST,
                     ""),
    "scatter adds": (make_module("s32[3] s32[2] s32[2]", make_scatter("s32", "sum")), "",
                     "integer-downcast"),
    "scatter may not": (make_module("s32[3] s32[2] s32[2]", make_scatter("s32", "sum")),
                        "--implicit-integer-downcast=dot,pow", "EVRF060"),
    "scatter of s8": (make_module("s8[3] s32[2] s8[2]", make_scatter("s8", "sum")), "", "EVRF016"),
    "dot of s8": (make_dot("s8"), NO_DOWNCAST, ""),
    "dot of s32 on trn1": (make_dot("s32"), NO_DOWNCAST, "integer-downcast"),
    "dot of s32 on trn2": (make_dot("s32"), f"{NO_DOWNCAST} --target=trn2", "EVRF035"),
    "dot of s64 on trn1": (make_dot("s64"), NO_DOWNCAST, "EVRF035 int64-narrowed"),
    "all-reduce": (SUM_S32, NO_DOWNCAST, "EVRF061"),
    "all-reduce allowed": (SUM_S32, "--implicit-integer-downcast=all_reduce", "integer-downcast"),
    "reduce-scatter": (make_module("s32[2]", "s32[1] reduce-scatter(a), replica_groups={{0,1}}, "
                                   "dimensions={0}, to_apply=sum_s32"), NO_DOWNCAST, "EVRF063"),
    "power": (POWER, f"{NO_DOWNCAST} {NATIVE}", "EVRF062"),
    "power of s32": (POWER.replace("s64", "s32"), NO_DOWNCAST, ""),
    "shift": (make_module("s16[2]", "s16[2] shift-right-arithmetic(a, a)"), "", "EVRF022"),
    "philox": (make_module("u32[4]", "(u32[4], u32[2]) rng-bit-generator(a), algorithm=rng_philox"),
               "",
               "EVRF006"),
    "normal": (make_module("f32[]", "f32[2] rng(a, a), distribution=rng_normal"), "",
               "rng-distribution"),
    "endless": (make_module("f32[2]", "f32[2] while(a), condition=again, body=flip"), "",
                "loop-trip-count"),
    "gelu": (make_module("f32[2]", make_call("AwsNeuronGelu", "f32[2]")), "", ""),
    "lapack": (make_module("f32[2]", make_call("lapack_sgetrf", "f32[2]")), "", "EVRF015"),
    "unused, with an effect": (make_module("f32[2]", "p = " + make_call("print", "()")
                                           + ", custom_call_has_side_effect=true",
                                           "f32[2] negate(a)"),
                               "", "EVRF015"),
    "sharding": (make_module("f32[2]", make_call("Sharding", "f32[2]")), "",
                 "framework-custom-call"),
    "integer top-k": (make_module("s32[4]",
                                  make_call("AwsNeuronTopK", "(s32[2], u32[2])", config="2")), "",
                      "EVRF013"),
    "quantize": (make_quantize(MX), "--target=trn3", ""),
    "quantize options": (make_quantize({"block_size": 16, "scale_method": "MEAN", "dim": 2}), "",
                         "EVRF038 EVRF039 EVRF040 EVRF042"),
    "quantize shapes": (make_quantize(MX, "f32[8,6]", "u32[8]"), "", "EVRF041 EVRF057 EVRF058"),
    "quantize config": (make_module("f16[4]",
                                    make_call("QuantizeMX", "(u32[1], u8[1])", "a, a", "{")), "",
                        "EVRF036 EVRF037"),
    "scaled dot": (make_scaled_dot("u32[4,8] u32[8,4]", rhs_contracting_dimensions=[0]), "", ""),
    "scaled dot sizes": (make_scaled_dot("u32[2,4,8] u32[3,8,4]", lhs_batch_dimensions=[0],
                                         rhs_batch_dimensions=[0]), "", "EVRF048 EVRF050"),
    "scaled dot operands": (make_scaled_dot("f32[4] u32[4]"), "", "EVRF044 EVRF046 EVRF047"),
    "batch contracted": (make_scaled_dot("u32[4,8] u32[4,8]", lhs_batch_dimensions=[1]), "",
                         "EVRF053"),
}


@pytest.mark.parametrize("name", CASES)
def test_rule_reports_expected_findings(check, name):
    text, flags, expected = CASES[name]
    assert summarize_report(check(text, *flags.split())) == expected.split()


def test_all_findings_are_grouped_by_cause(nxcc, check):
    origin = ', metadata={op_name="aten__solve" source_file="net.py" source_line=%d}'
    solves = [f"s{i} = f32[2,2] triangular-solve(a, a), transpose_a=NO_TRANSPOSE"
              + origin % min(10 + i, 14) for i in range(6)]
    text = make_module("f32[2,2] f64[] s64[]", *solves,
                       "(" + "f32[2,2], " * 6 + "f64[], s64[]) tuple(s0, s1, s2, s3, s4, s5, b, c)")
    report = check(text)
    assert [(f["code"], f["count"]) for f in report["findings"]] == [
        ("NCC_ESPP004", 1), ("NCC_EVRF001", 6), (None, 1)]
    assert report["findings"][1]["sites"][0] == {
        "instruction": "s0", "opcode": "triangular-solve", "op_type": None,
        "op_name": "aten__solve", "source": "net.py:10"}

    brief = nxcc("check", "-", "--target=trn1", input=text, status=70).stdout
    assert "error: [NCC_EVRF001] triangular-solve is not supported on trn1 (6 instr" in brief
    assert "s0 (aten__solve at net.py:10)" in brief and "and 3 more" in brief
    assert brief.count("remedy:") == 3 and brief.endswith("2 errors, 1 warning\n")
    assert "s5 (" in nxcc("check", "-", "--target=trn1", "--all", input=text, status=70).stdout


def test_json_keys_are_the_same_for_an_invalid_module(check):
    keys = ["version", "model", "module", "instructions", "ranks", "target", "lnc", "ok", "errors",
            "warnings", "findings", "memory", "largest_tensors", "flops", "global_shapes",
            "collectives", "generated_instructions", "compiler_version", "compiler_version_origin",
            "status", "read_error", "allowed", "older_releases", "scopes", "roofline",
            "shardings"]
    assert list(check(make_negate("f32"))) == list(check(CASES["invalid"][0])) == keys


def test_inputs_and_outputs_must_fit(check):
    def copy(elements):
        return make_module(f"f32[{elements}]", f"f32[{elements}] negate(a)")
    assert summarize_report(check(copy(2 * GIB))) == []
    report = check(copy(2 * GIB + 1))
    assert summarize_report(report) == ["EVRF009"]
    assert report["memory"]["needed_bytes"] == 16 * GIB + 8
    assert f"{16 * GIB + 8} bytes" in report["findings"][0]["cause"]
    assert check(copy(3 * GIB), "--target=trn2")["memory"]["available_bytes"] == 24 * GIB
    assert summarize_report(check(copy(3 * GIB).replace("f32[3", "bf16[3"),
                                  "--upcast-all-to-fp32")) == [
        "EVRF009"]


@pytest.mark.parametrize("header", [", input_output_alias={ {}: (0, {}, must-alias) }",
                                    ", buffer_donor={ (0, {}), (0, {}), (9, {}) }"])
def test_aliased_outputs_count_once(check, header):
    report = check(make_module(f"f32[{3 * GIB}]", f"f32[{3 * GIB}] negate(a)", header=header))
    assert summarize_report(report) == []
    assert report["memory"]["needed_bytes"] == report["memory"]["aliased_bytes"] == 12 * GIB


def test_donation_without_a_matching_output_is_reported(check):
    report = check(make_module(f"f32[{3 * GIB}]", f"bf16[{3 * GIB}] convert(a)",
                               header=", buffer_donor={ (0, {}) }"))
    assert summarize_report(report) == ["memory-needs-aliasing"]


def test_huge_intermediates_and_elided_constants_only_warn(check):
    huge = f"f32[{1 << 19},{1 << 20}]"
    report = check(make_module(
        f"f32[{1 << 19}]", f"w = f32[{1 << 20}] constant({{...}})", f"o = {huge} dot(a, w)",
        f"e = {huge} exponential(o)", f"t = {huge} tanh(e)", "z = f32[] constant(0)",
        "f32[] reduce(t, z), dimensions={0,1}, to_apply=sum_f32"))
    assert summarize_report(report) == ["operator-too-large", "tensor-exceeds-memory",
                                        "too-many-instructions"]
    assert report["memory"]["intermediate_bytes"] == 1 << 41  # `e` and `t` fuse into the reduce
    assert report["memory"]["constant_bytes"] == (4 << 20) + 4
    assert [(t["instruction"], t["bytes"]) for t in report["largest_tensors"]] == [
        ("o", 1 << 41), ("e", 1 << 41), ("t", 1 << 41), ("w", 4 << 20), ("a", 2 << 20)]
    assert report["flops"]["by_opcode"] == {
        "dot": 1 << 40, "exponential": 1 << 39, "reduce": 1 << 39, "tanh": 1 << 39}


def test_flops_follow_calls_and_fusions_and_skip_dead_code(check):
    report = check(make_module(
        "f32[2] f32[1,8,6] f32[3,3,4]", "p = f32[2] call(a), to_apply=flip",
        "q = f32[2] fusion(p), kind=kLoop, calls=flip", "dead = f32[2] tanh(q)",
        "v = f32[1,6,4] convolution(b, c), window={size=3}, dim_labels=b0f_0io->b0f, "
        "feature_group_count=2", "(f32[2], f32[1,6,4]) tuple(q, v)"))
    assert report["flops"]["by_opcode"] == {"convolution": 2 * 24 * 3 * 3, "negate": 4}
    assert report["flops"]["total"] == 436


def test_sums_do_not_overflow(check):
    doubling = "f0 { x = f32[2] parameter(0)\n ROOT r = f32[2] negate(x) }\n" + "".join(
        f"f{i + 1} {{ x = f32[2] parameter(0)\n y = f32[2] call(x), to_apply=f{i}\n"
        f" ROOT r = f32[2] call(y), to_apply=f{i} }}\n" for i in range(200))
    report = check(make_module("f32[2]", "f32[2] call(a), to_apply=f200", callees=doubling))
    assert report["flops"]["total"] == 2.0**201
    inputs = [f"p{i} = u8[{1 << 50}] parameter({i})" for i in range(1 << 14)]
    report = check(make_module("", *inputs, "f32[] constant(0)"))
    assert report["memory"]["needed_bytes"] == 2**63 - 1


def test_nki_kernel_file_is_searched_in_both_locations(check, tmp_path):
    config = json.dumps({"klir_binary": {"binary": str(tmp_path / "gone/abc/kernel.klir")}})
    text = make_module("f32[2]", make_call("AwsNeuronCustomNativeKernel", "f32[2]",
                                           config=base64.b64encode(config.encode()).decode()))
    assert summarize_report(check(text)) == ["missing-kernel-file"]
    (tmp_path / "abc").mkdir()
    (tmp_path / "abc/kernel.klir").touch()
    assert summarize_report(check(text)) == []


def test_names_are_escaped(nxcc, check):
    text = make_module("f32[2]",
                       make_call("\\033[2J\\377\\n", "f32[2]") + ', metadata={op_name="\\033]0;"}')
    assert "\x1b" not in json.dumps(check(text), ensure_ascii=False).replace("\\u001b", "\x1b")
    assert "\x1b" not in nxcc("check", "-", "--target=trn1", input=text, status=70).stdout


@pytest.mark.parametrize("flags, status, message", [
    ("", 2, "--target"), ("--target=trn9", 2, "invalid choice"), ("--target=inf1", 70, "neuron-cc"),
    ("--target=trn1 --lnc 2", 70, "NCC_EARG001"), ("--target=trn1 --arch=gen3", 70, "--arch"),
    ("--target=trn1 --implicit-integer-downcast=dots", 2, "invalid choice"),
    ("--target=trn1 --allow int64-narowed", 2, "did you mean int64-narrowed"),
    ("--target=trn1 --max-device-memory=lots", 2, "lots"),
    ("--target=trn1 --compiler-version=28", 2, "such as 2.24"),
    ("--target=trn1", 70, "absent.hlo")])
def test_invalid_usage(nxcc, flags, status, message):
    result = nxcc("check", "absent.hlo", *flags.split(), status=status)
    assert message in result.stderr and result.stdout == ""


def test_no_false_positive_on_models_from_jax(nxcc):
    paths = sorted(MODELS.glob("*/model.hlo"))
    assert paths
    for path in paths:
        result = nxcc("check", path, "--target=trn1", "--json", status=None)
        error_codes = [finding["code"] for finding in json.loads(result.stdout)["findings"]
                       if finding["severity"] == "error"]
        assert error_codes == [] and result.returncode == 0, path
    training = nxcc("check", MODELS / "mlp_train_adam/model.hlo", "--target=trn1", "--json")
    assert json.loads(training.stdout)["memory"]["aliased_bytes"] > 0


def test_check_accepts_the_compile_command_line(nxcc, check):
    text = make_module("f8e4m3fn[2]", "f8e4m3fn[2] negate(a)")
    line = ["-O1", "--model-type=transformer", "-o", "x.neff", "--auto-cast", "all", "--backend",
            "vendor", "--enable-internal-new-backend", "--pipeline", "compile", "SaveTemps"]
    assert check(text, *line) == check(text) and not check(text)["ok"]
    inside = "--internal-hlo2tensorizer-options=--experimental-unsafe-fp8e4m3fn-as-fp8e4m3"
    assert check(text, *line, inside)["ok"]
    assert not list(nxcc.directory.iterdir())
    printed = nxcc("check", "--help").stdout
    assert "--native-int64" in printed and "--optlevel" not in printed
