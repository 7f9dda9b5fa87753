"""`nxcc check` as a gate: several models, allowances, releases, and the count of instructions."""
import base64
import json
import re

import pytest
from project_paths import SOURCE
from test_check import make_call, make_module, summarize_report

SORT = make_module("f32[8]", "f32[8] sort(a), dimensions={0}, to_apply=less_f32")
WIDE = make_module("s64[8]", "s64[8] negate(a)")
PLAIN = make_module("f32[256]", "f32[256] negate(a)")


@pytest.fixture
def check(nxcc):
    def run(text, *flags, target="trn2", **options):
        result = nxcc("check", "-", "--json", "--target", target, *flags, input=text, status=None,
                      **options)
        report = json.loads(result.stdout)
        assert result.returncode == (0 if report["ok"] else 70)
        return report
    return run


def test_several_models_are_all_checked(nxcc):
    files = {"plain.hlo": PLAIN, "sort.hlo": SORT, "junk.hlo": "HloModule {", "wide.hlo": WIDE}
    for name, text in files.items():
        (nxcc.directory / name).write_text(text)
    result = nxcc("check", *files, "absent.hlo", "--target=trn2", "--json", status=70)
    report = json.loads(result.stdout)
    assert [(each["model"], each["status"], each["ok"]) for each in report["results"]] == [
        ("plain.hlo", "passed", True), ("sort.hlo", "refused", False),
        ("junk.hlo", "unreadable", False), ("wide.hlo", "passed", True),
        ("absent.hlo", "unreadable", False)]
    assert (report["version"], report["ok"]) == (1, False)
    assert len({tuple(each) for each in report["results"]}) == 1
    assert report["results"][4]["read_error"] in result.stderr
    text = nxcc("check", *files, "--target=trn2", status=70).stdout
    assert "sort.hlo on trn2: 1 error" in text and text.endswith("2 of 4 models pass\n")
    passing = nxcc("check", "plain.hlo", "wide.hlo", "--target=trn2", "--json")
    assert json.loads(passing.stdout)["ok"]


@pytest.mark.parametrize("flag", ["--allow=invalid-module", "--allow=EVRF064",
                                  "--internal-suppress-error=EVRF064"])
def test_invalid_module_never_passes(check, flag):
    report = check(make_module("f32[2] f32[3]", "f32[2] add(a, b)"), flag)
    assert (report["ok"], report["findings"][0]["rule"]) == (False, "invalid-module")


def test_one_unreadable_model_has_json_too(check):
    report = check("HloModule {", "--allow=invalid-module")
    assert (report["status"], report["ok"], report["findings"]) == ("unreadable", False, [])


@pytest.mark.parametrize("flag", ["--allow=unsupported-opcode", "--allow=NCC_EVRF029",
                                  "--allow=gather-form,EVRF029", "--internal-suppress-error"])
def test_allowed_finding_is_listed_but_not_counted(nxcc, check, flag):
    report = check(SORT, flag, "--warnings-as-errors")
    assert (report["ok"], report["errors"], report["allowed"]) == (True, 0, 1)
    assert [(f["rule"], f["allowed"]) for f in report["findings"]] == [("unsupported-opcode", True)]
    assert "allowed: sort" in nxcc("check", "-", "--target=trn2", flag, input=SORT).stdout
    assert not check(SORT, "--allow", "gather-form")["ok"]


def test_warnings_as_errors(check):
    assert check(WIDE)["ok"] and check(PLAIN, "--warnings-as-errors")["ok"]
    report = check(WIDE, "--warnings-as-errors")
    assert (report["ok"], report["errors"], report["warnings"]) == (False, 1, 0)
    assert "indexing" in report["findings"][0]["cause"]


def test_memory_budget_is_enforced(check):
    assert check(PLAIN, "--max-device-memory=2K")["ok"]
    [finding] = check(PLAIN, "--max-device-memory=2047")["findings"]
    assert (finding["severity"], finding["rule"]) == ("error", "memory-budget")


def test_every_rule_is_in_the_catalog_and_the_manual(nxcc):
    sources = "".join(path.read_text() for path in (SOURCE / "subprojects/target/src").rglob("*.c"))
    used = set(re.findall(r'(?:TARGET_ERROR,|WARNING[,(]|FIXED\()\s*"([a-z0-9-]+)"', sources))
    catalog = set(re.findall(r'\.name = "([a-z0-9-]+)"', sources))
    assert len(used) > 30 and used <= catalog
    manual = (SOURCE / "docs/check.md").read_text()
    assert [name for name in catalog if f"`{name}`" not in manual] == []


def make_kernel(config):
    encoded = base64.b64encode(json.dumps(config).encode()).decode()
    return make_module("f32[2]", make_call("AwsNeuronCustomNativeKernel", "f32[2]", config=encoded))


# Columns: a model, and its findings in the releases just before and after a behaviour change.
BY_RELEASE = {
    "empty input": (make_module("f32[0] f32[2]", "f32[2] concatenate(a, b), dimensions={0}"),
                    21, ["empty-input"], []),
    "erf": (make_module("f32[2]", "f32[2] erf(a)"), 23, ["erf-refused"], []),
    "narrowing": (make_module("s32[2]", "s8[2] convert(a)"), 27, ["narrowing-saturates"], []),
    "mixed scatter": (make_module("bf16[3] s32[2,1] f32[2]",
                                  "bf16[3] scatter(a, b, c), update_window_dims={}, to_apply=sum, "
                                  "inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
                                  "index_vector_dim=1",
                                  callees="sum { x = bf16[] parameter(0)\n"
                                          " y = bf16[] parameter(1)\n"
                                  "ROOT r = bf16[] add(x, y) }\n"), 27, ["EVRF064"], []),
    "c64": (make_module("c64[2]", "c64[2] negate(a)"), 26, ["EVRF004"], []),
    "stale kernel": (make_kernel({"func_name": "k"}), 26, [], ["stale-kernel"]),
    "block scale": (make_module("f8e8m0fnu[2]", "f32[2] convert(a)"), 28,
                    ["block-scale-unchecked"], ["EXCG002"]),
}


@pytest.mark.parametrize("text, last, before, after", BY_RELEASE.values(), ids=BY_RELEASE)
def test_rule_applies_only_to_its_releases(check, text, last, before, after):
    assert summarize_report(check(text, f"--compiler-version=2.{last}.100.0+abc")) == before
    assert summarize_report(check(text, f"--compiler-version=2.{last + 1}")) == after


@pytest.mark.parametrize("release", ["2.28", "2.29.16866.0", "latest", "2.30"])
def test_no_release_changes_the_integer_defaults(check, release):
    flag = f"--compiler-version={release}"
    assert summarize_report(check(WIDE, flag)) == ["int64-narrowed"]
    dot = make_module("s32[4,8] s32[8,4]",
                      "s32[4,4] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}")
    assert [(finding["rule"], finding["severity"]) for finding in check(dot, flag)["findings"]] == [
        ("integer-downcast", "warning")]


def test_module_cannot_mix_the_two_f8e4m3_types(check):
    mixed = make_module("f8e4m3[2] f8e4m3fn[2]", "(f8e4m3[2], f8e4m3fn[2]) tuple(a, b)")
    assert summarize_report(check(mixed, "--target=trn3")) == ["EOCP001"]
    assert summarize_report(check(mixed, "--target=trn3", "--compiler-version=2.28")) == [
        "mixed-fp8-unchecked"]
    assert summarize_report(check(make_module("f8e4m3[2] f8e4m3[2]", "f8e4m3[2] add(a, b)"))) == []


def test_release_is_the_installed_one_or_else_the_newest(nxcc, check):
    text = BY_RELEASE["erf"][0]
    report = check(text, env={"PATH": "/nowhere"})
    assert (report["compiler_version"], report["compiler_version_origin"]) == ("2.29", "newest")
    assert report["findings"] == [] and report["older_releases"][0]["last_release"] == "2.23"

    venv = nxcc.directory / "v[1]"
    (venv / "lib/python3.10/site-packages/neuronx_cc-2.16.345.0+69131dd3.dist-info").mkdir(
        parents=True)
    (venv / "bin").mkdir()
    (venv / "bin/neuronx-cc").touch(0o755)
    env_with_compiler = {"PATH": venv / "bin"}
    report = check(text, env=env_with_compiler)
    assert (report["compiler_version"], report["compiler_version_origin"]) == ("2.16", "installed")
    assert summarize_report(report) == ["erf-refused"] and report["older_releases"] == []
    assert summarize_report(check(text, "--compiler-version=latest", env=env_with_compiler)) == []
    for backend, cast in [("vendor", "matmult"), ("host", "none")]:
        response = nxcc("compile", "m", "--target=trn1", "--dry-run", "--json", "--backend",
                        backend,
                        env=env_with_compiler)
        assert json.loads(response.stdout)["settings"]["auto-cast"]["value"] == cast


def make_top_k(k):
    return make_module("f32[2,20000]",
                       make_call("AwsNeuronTopK", f"(f32[2,{k}], s32[2,{k}])", config=str(k)))


def make_sliced_sort(size):
    return make_module(f"f32[{size}]",
                       f"s = f32[{size}] sort(a), dimensions={{0}}, to_apply=less_f32",
                       "f32[4] slice(s), slice={[0:4]}")


def make_all_reduce(opcode):
    combiner = ("c { x = f32[] parameter(0)\n y = f32[] parameter(1)\n"
                f"ROOT r = f32[] {opcode}(x, y) }}\n")
    return make_module("f32[2]", "f32[2] all-reduce(a), replica_groups={{0,1}}, to_apply=c",
                       header=", replica_count=2", callees=combiner)


def make_convolution_3d(features):
    return make_module(f"f32[1,{features},1,64,64] f32[{features},{features},3,3,3]",
                       f"f32[1,{features},1,64,64] convolution(a, b), "
                       "window={size=3x3x3 pad=1_1x1_1x1_1}, dim_labels=bf012_oi012->bf012")


def make_scatter(count, width):
    return make_module(f"f32[9,{width}] s32[{count}] f32[{count},{width}]",
                       f"f32[9,{width}] scatter(a, b, c), update_window_dims={{1}}, "
                       "inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
                       "index_vector_dim=1, "
                       "to_apply=set_f32")


def make_reversed_axes(*dims):
    order = ",".join(map(str, reversed(range(len(dims)))))
    return make_module(f"f32{list(dims)}".replace(" ", ""),
                       f"f32{list(dims[::-1])} transpose(a), dimensions={{{order}}}")


# Columns: a model that triggers the rule, and a similar model with no findings.
PAIRS = {
    "top-k-too-large": (make_top_k(16385), make_top_k(16384)),
    "sort-becomes-top-k": (make_sliced_sort(16385), make_sliced_sort(16384)),
    "collective-reduction": (make_all_reduce("multiply"), make_all_reduce("maximum")),
    "kernel-lnc": (make_kernel({"kernel_version": 1, "grid": [2]}),
                   make_kernel({"kernel_version": 1})),
    "instruction-explosion 3-D": (make_convolution_3d(1024), make_convolution_3d(32)),
    "instruction-explosion scatter": (make_scatter(1 << 20, 1), make_scatter(1 << 10, 1 << 10)),
    "instruction-explosion transpose": (make_reversed_axes(4096, 64, 10),
                                        make_reversed_axes(512, 256, 3, 3)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_reported_pattern_triggers_its_rule(check, name):
    rules = [[f["rule"] for f in check(text, target="trn1")["findings"]] for text in PAIRS[name]]
    assert rules == [name.split()[:1], []]


def make_matmul(m, k, n):
    return make_module(f"bf16[{m},{k}] bf16[{k},{n}]",
                       f"bf16[{m},{n}] dot(a, b), "
                       "lhs_contracting_dims={1}, rhs_contracting_dims={0}")


# The first three instruction counts are from logs of AWS's compiler.
@pytest.mark.parametrize("text, floor", [
    (make_matmul(1024, 512, 4096), 256), (make_matmul(4096, 4096, 14336), 28672),
    (make_module("f32[4096,4096]", "f32[4096,4096] tanh(a)"), 256),
    (make_matmul(1, 4096, 4096), 1024), (make_matmul(129, 129, 513), 8), (make_matmul(0, 4, 4), 0),
    (make_module("f32[4096,4096]", "t = f32[4096,4096] tanh(a)", "f32[16777216] reshape(a)"), 0),
], ids=range(7))
def test_instruction_lower_bound(check, text, floor):
    assert check(text)["generated_instructions"]["floor"] == floor


def test_loops_count_unrolled_and_the_limit_depends_on_core_count(nxcc, check):
    def looped(trips):
        state = "(s32[], f32[8192,8192])"
        callees = f"""
        body {{ p = {state} parameter(0)
          i = s32[] get-tuple-element(p), index=0
          x = f32[8192,8192] get-tuple-element(p), index=1
          one = s32[] constant(1)
          next = s32[] add(i, one)
          small = f32[8192,8192] tanh(x)
          big = f32[8192,8192] dot(small, x), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
          ROOT r = {state} tuple(next, big) }}
        test {{ p = {state} parameter(0)
          i = s32[] get-tuple-element(p), index=0
          n = s32[] constant({trips})
          ROOT r = pred[] compare(i, n), direction=LT }}
        """
        return make_module("f32[8192,8192]", "z = s32[] constant(0)", f"s = {state} tuple(z, a)",
                           f"{state} while(s), condition=test, body=body", callees=callees)
    report = check(looped(100), target="trn1")
    [finding] = report["findings"]
    assert "6,656,001 instructions, above its limit of 5,000,000" in finding["cause"]
    assert [site["instruction"] for site in finding["sites"]][:2] == ["big", "small"]
    assert report["generated_instructions"]["largest"][0]["floor"] == 100 * 65536
    assert "near its limit of 10,000,000" in check(looped(100))["findings"][0]["cause"]
    assert check(looped(50))["findings"] == []
    raised = "--internal-hlo2tensorizer-options=--tiled-inst-limit=20000000"
    assert check(looped(100), raised)["findings"] == []
    report = check(looped(100), raised, "--internal-max-instruction-limit=6000000")
    assert "above its limit of 6,000,000" in report["findings"][0]["cause"]
    assert "This is a lower bound" in nxcc("check", "-", "--target=trn1", input=PLAIN).stdout
