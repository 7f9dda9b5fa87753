"""The command line of `compile`: every flag, real callers' lines, validation and derivation."""
import csv
import json
import os
import re
from pathlib import Path

import pytest
from compile_helpers import (STANDARD_JOBS, compile_model, compile_to_bytes, dry_run, list_files,
                             read_neff_member)
from compile_helpers import format_negate, get_settings, read_log

DATA = Path(__file__).parent / "data"
CASES = [json.loads(line) for line in (DATA / "command-lines.jsonl").read_text().splitlines()]
with open(DATA / "compile-flags.tsv") as table:
    FLAGS = [
        {column: None if cell == "-" else cell for column, cell in row.items()}
        for row in csv.DictReader(table, delimiter="\t")
    ]
OWN_FLAGS = {"backend", "vendor-cc", "dry-run", "json", "ranks", "ignore-unknown-attributes",
             "cache", "compiler-version", "kernel", "keep-f32"}
DRIVER_FLAGS = {"verbose", "logfile", "logfile-verbose", "fork-subcommand", "timeout",
                "memory-limit", "report", "crash-dir"}

# Valid values for the flags that reject arbitrary strings.
SAMPLES = {
    "--pipeline": ["compile", "SaveTemps"],
    "--state": ["in:Frontend:out:Backend"],
    "--tolerance": ["1", "1e-5"],
    "--hbm-scratchpad-page-size": ["1024"],
}
SAMPLES_BY_TYPE = {"int": ["2"], "float": ["0.25"], "list": ["one", "two"], "bool": [],
                   "optional-value": []}
# Choices that are aliases, and targets without a code generator.
REWRITTEN = {("--optlevel", "3"): "2", ("--auto-cast", "matmul"): "matmult",
             **{("--distribution-strategy", old): new for old, new in
                [("nemo", "llm-training"), ("NEMO", "llm-training"), ("FSDP", "fsdp")]}}
NO_CODE_GENERATOR = {"inf1", "inferentia", "core_v5"}


def to_json_value(row, arguments):
    if row["type"] in ("bool", "optional-value"):
        return arguments != ["false"]
    if row["type"].endswith("list") or "append" in (row["traits"] or ""):
        return arguments
    return {"int": int, "float": float}.get(row["type"], str)(arguments[0])


def select_flags(expected=lambda row: True):
    return pytest.mark.parametrize("row", filter(expected, FLAGS), ids=lambda row: row["flag"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["why"][:40])
def test_recorded_command_line_has_the_expected_result(nxcc, case):
    argv = case["argv"] + ["--dry-run"] * ("compile" in case["argv"])
    result = nxcc(*argv, status=0 if case["expect"] == "accept" else 70)
    assert ("NCC_EARG002" in result.stderr) == (case["expect"] == "reject")


def test_table_has_every_flag_with_its_default(nxcc):
    settings = get_settings(nxcc)
    names = {row["flag"][2:] for row in FLAGS}
    assert set(settings) == names | OWN_FLAGS | DRIVER_FLAGS | {"dge-levels"}
    for row in FLAGS:
        if row["default"] != "auto" and row["flag"] != "--target":
            expected = row["default"] and to_json_value(row, [row["default"]])
            assert settings[row["flag"][2:]] == expected, row["flag"]


@select_flags()
def test_flag_sets_its_setting_under_every_syntax(nxcc, row):
    name = row["flag"][2:]
    is_target = name in ("target", "arch")
    syntaxes = [row["flag"], *(row["aliases"].split(",") if row["aliases"] else [])]
    samples = [[choice] for choice in row["choices"].split("|")] if row["choices"] else [
        SAMPLES.get(row["flag"], SAMPLES_BY_TYPE.get(row["type"], ["word"]))]
    for syntax in syntaxes:
        for arguments in samples:
            if is_target and arguments[0] in NO_CODE_GENERATOR:
                continue
            line = ["compile", "m", "--dry-run", "--json", *["--target=trn2"] * (not is_target)]
            result = nxcc(*line, syntax, *arguments)
            settings = json.loads(result.stdout)["settings"]
            rewritten = REWRITTEN.get((row["flag"], *arguments))
            assert settings[name]["value"] == (rewritten or to_json_value(row, arguments))
            assert settings[name]["origin"] == ("derived" if rewritten else "command line")
            assert ("deprecated" in result.stderr) == ("deprecated" in (row["traits"] or ""))
            if row["twin"]:
                assert settings[row["twin"][2:]] == settings[name]


@select_flags(lambda row: row["negation"] or row["flag"].startswith("--enable-internal-"))
def test_last_of_a_flag_and_its_negation_takes_precedence(nxcc, row):
    negation = row["negation"] or row["flag"].replace("--enable-", "--disable-")
    assert get_settings(nxcc, row["flag"], negation)[row["flag"][2:]] is False
    assert get_settings(nxcc, negation, row["flag"])[row["flag"][2:]] is True


@select_flags(lambda row: row["choices"] or row["type"] in ("int", "float", "bool"))
def test_invalid_value_is_a_usage_error(nxcc, row):
    result = compile_model(nxcc, "--dry-run", f"{row['flag']}=bogus", status=2)
    assert row["flag"] in result.stderr and "bogus" in result.stderr


@select_flags(lambda row: "append" in (row["traits"] or ""))
def test_repeats_accumulate(nxcc, row):
    flag = row["flag"]
    assert get_settings(nxcc, f"{flag}=one", f"{flag}=two")[flag[2:]] == ["one", "two"]


def test_each_help_shows_the_flags_of_its_kinds(nxcc):
    help_levels = {"--help": {"PUBLIC"}, "--help-hidden": {"PUBLIC", "HIDDEN", "EARG"},
                   "--help-hidden-list": {"INTERNAL"}}
    for help_level, kinds in help_levels.items():
        text = nxcc("compile", help_level).stdout
        assert "MISSING HELP" not in text
        for row in FLAGS:
            entry = rf"^(  (-\S+, )*|\S.*? [A-Z]+ +){row['flag']}(?![\w-])"
            assert bool(re.search(entry, text, re.M)) == (row["kind"] in kinds), row["flag"]
    assert "the host back end ignores it" in " ".join(nxcc("compile", "--help").stdout.split())


@pytest.mark.parametrize("flags, expected", [
    ("-O3 --layer-unroll-factor=8", {"optlevel": "2", "layer-unroll-factor": 0}),
    ("-O3 --distribution-strategy=fsdp", {"layer-unroll-factor": 0}),
    ("-O3 -O1", {"optlevel": "1", "layer-unroll-factor": None}),
    ("-O2 --enable-experimental-O1", {"optlevel": "1"}),
    ("--enable-experimental-O1 -O2", {"optlevel": "2"}),
    ("--distribution-strategy=FSDP", {"layer-unroll-factor": 4}),
    ("--distribution-strategy=fsdp --layer-unroll-factor=2", {"layer-unroll-factor": 2}),
    ("--distribution-type-llm-training", {"distribution-strategy": "llm-training"}),
    ("", {"dge-levels": ["io", "scalar_dynamic_offset"], "arch": "sunda", "logical-nc-config": 1}),
    ("-O0 --internal-enable-dge-levels spill", {"dge-levels": []}),
    ("--disable-dge", {"dge-levels": []}),
    ("--internal-enable-dge-levels spill io --internal-disable-dge-levels scalar_dynamic_offset",
     {"dge-levels": ["io", "spill"]}),
    ("--target=trn2", {"logical-nc-config": 2}),
    ("--target=trn3", {"logical-nc-config": 2}),
    ("--target=trn3 --compiler-version=2.24", {"logical-nc-config": 1, "auto-cast": "none"}),
    ("--compiler-version=2.21.18209.0+043b1bf7",
     {"auto-cast": "matmult", "enable-mixed-precision-accumulation": False}),
    ("--compiler-version=2.21 --auto-cast=none", {"auto-cast": "none"}),
    ("--compiler-version=2.21 --fast-math none", {"auto-cast": "none"}),
    ("--compiler-version=2.29",
     {"native-int64": "default", "implicit-integer-downcast": "default"}),
    ("--target=trn2 --lnc=2 --meta-module=4", {"logical-nc-config": 1}),
    ("--enable-internal-native-int64", {"native-int64": "enabled"}),
    ("--enable-internal-new-backend --enable-experimental-tensorized-scheduler",
     {"enable-internal-new-backend": False}),
    ("--tolerance 5 1e-3", {"rtol": 0.05, "atol": 1e-3}),
    ("--tolerance 5 1e-3 --rtol=0.5", {"rtol": 0.5, "atol": 1e-3}),
    ("--auto-cast=all --auto-cast-type=tf32", {"auto-cast": "matmult", "auto-cast-type": "tf32"}),
    ("--fp32-cast=all-fp32r", {"auto-cast": "all", "auto-cast-type": "tf32"}),
    ("--fp32-cast=experimental-all-fp16", {"auto-cast": "all", "auto-cast-type": "fp16"}),
    ("--fp32-cast=matmult-fp8e4 --fast-math all --auto-cast=none",
     {"auto-cast": "matmult", "auto-cast-type": "fp8_e4m3"}),
    ("--auto-cast=matmult --auto-cast-type=fp16 --fast-math all",
     {"auto-cast": "all", "auto-cast-type": "bf16"}),
    ("--fast-math all --auto-cast=none", {"auto-cast": "none"}),
    ("--fast-math all --auto-cast-type=fp16", {"auto-cast": "all", "auto-cast-type": "bf16"}),
    ("--fast-math fp32-cast-matmult-fp16 none", {"auto-cast": "matmult", "auto-cast-type": "fp16"}),
    ("--auto-cast=all --fast-math no-fast-relayout", {"auto-cast": "all"}),
])
def test_derived_settings(nxcc, flags, expected):
    settings = get_settings(nxcc, *flags.split())
    assert {name: settings[name] for name in expected} == expected


@pytest.mark.parametrize("flag, name, expected", [
    ("--internal-hlo2tensorizer-options=--x=1  --experimental-unsafe-fp8e4m3fn-as-fp8e4m3 ",
     "experimental-unsafe-fp8e4m3fn-as-fp8e4m3", True),
    ("--tensorizer-options='--skip-pass=A --skip-pass B'", "skip-pass", ["A", "B"]),
    ("--tensorizer-options=--inst-count-limit=9", "inst-count-limit", 9),
    ("--internal-backend-options=--birsim-output-tolerance 2,1e-3", "rtol", 0.02),
    ("--internal-backend-options=--enable-verifier=false",
     "internal-disable-birverifier-validation", True),
    ("--internal-backend-options=--allocator=unheard-of", "allocator", "coloring"),
])
def test_options_inside_option_strings(nxcc, flag, name, expected):
    assert get_settings(nxcc, flag)[name] == expected


@pytest.mark.parametrize("flags, status, arguments", [
    ("--lnc=2", 70, "NCC_EARG001"),
    ("--num-neuroncores=2", 70, "NCC_EARG001"),
    ("--target=trn2 --num-neuroncores=3", 2, "invalid choice"),
    ("--arch=trn2", 70, "--arch"),
    ("--target=inf1", 70, "neuron-cc"),
    ("--target=core_v5", 70, "code generator"),
    ("--static-weights --enable-fast-loading-neuron-binaries", 70, "--static-weights"),
    ("--fast-math all none", 70, "exclude"),
    ("--fast-math fp32-cast-all fp32-cast-none", 70, "exclude"),
    ("--fast-math no-fast-relayout fast-relayout-fp32r", 70, "exclude"),
    ("--implicit-integer-downcast=dot,all", 2, "invalid choice"),
    ("--jobs=0", 2, "--jobs"),
    ("--fork=perhaps", 2, "boolean"),
    ("--tolerance 1", 2, "two numbers"),
    ("--rtol=-1", 2, "--rtol"),
    ("--pipeline compile SaveTemp", 70, "did you mean SaveTemps"),
    ("--state in:Backend:out:Frontend", 70, "comes after"),
    ("--state in:Nowhere:out:Backend", 70, "in:STAGE:out:STAGE"),
    ("--state {broken", 70, "JSON"),
    ("--skip-pass=inline", 70, "inline"),
    ("--internal-inject-error=explode", 2, "invalid choice"),
    ("--internal-inject-error=kill:BIRSim", 70, "will not run"),
    ("--auto-cast-typ=bf16", 70, "--auto-cast-type"),
    ("second.hlo", 70, "second.hlo"),
])
def test_constraint_violation_is_reported(nxcc, flags, status, arguments):
    result = compile_model(nxcc, "--dry-run", *flags.split(), status=status)
    assert arguments in result.stderr and result.stdout == ""


def test_model_and_the_target_are_required(nxcc):
    assert "--target" in nxcc("compile", "model.hlo", status=2).stderr
    assert "MODEL" in nxcc("compile", "--target=trn1", "--images", "a", "m.hlo", status=2).stderr
    assert get_settings(nxcc, "--arch=gen3", target=None)["logical-nc-config"] == 2


def test_last_pipeline_argument_can_be_the_model(nxcc):
    line = "compile --target=trn1 --dry-run --json --pipeline verify m.hlo"
    response = json.loads(nxcc(*line.split()).stdout)
    assert (response["model"], response["jobs"]) == ("m.hlo", ["HLOToTensorizer"])


def test_dry_run_reports_value_sources_and_writes_nothing(nxcc):
    flags = ["-O3", "--internal-inject-error=abort", "--temp-dir=work", "--submit-metrics"]
    response = dry_run(nxcc, *flags)
    origins = {name: entry["origin"] for name, entry in response["settings"].items()}
    assert [origins[name] for name in ("optlevel", "target", "backend", "auto-cast")] == [
        "derived", "command line", "environment", "default"]
    assert (response["backend"], response["jobs"]) == ("host", STANDARD_JOBS)
    result = nxcc("compile", "model.hlo", "--target=trn1", "--dry-run", *flags)
    assert re.search(r"optlevel +2 +derived: -O3", result.stdout)
    assert f"Back end: host\nJobs: {' '.join(STANDARD_JOBS)}\n" in result.stdout
    assert "-O3" in result.stderr
    assert os.listdir(nxcc.directory) == []


def test_dry_run_is_valid_json_whatever_the_bytes(nxcc):
    argument = os.fsdecode(b"--policy=\xff\x1b[2J")
    assert get_settings(nxcc, argument)["policy"] == "\\xff\\x1b[2J"


def test_neff_records_settings_but_no_path_or_timestamp(nxcc):
    flags = ["--model-type=transformer", "-O3", "--auto-cast=matmul"]
    first = compile_to_bytes(nxcc, *flags)
    recorded = json.loads(read_neff_member(first, "settings.json"))
    assert [recorded[name] for name in ("model-type", "optlevel", "auto-cast")] == [
        "transformer", "2", "matmult"]
    elsewhere = nxcc.directory / "another place"
    elsewhere.mkdir()
    (nxcc.directory / "model.hlo").rename(elsewhere / "é.pb")
    nxcc("compile", elsewhere / "é.pb", "--target=trn1", *flags, "--backend=host", "--temp-dir=w",
         "--submit-metrics", "--verbose=info", "--pipeline", "compile", "SaveTemps", cwd=elsewhere,
         env={"TZ": "Asia/Tokyo"}, preexec_fn=lambda: os.sched_setaffinity(
             0, [min(os.sched_getaffinity(0))]))
    assert (elsewhere / "file.neff").read_bytes() == first
    assert "global_metric_store.json" in list_files(elsewhere)


@pytest.mark.parametrize("argument", ["YES", "+2", "-1"])
def test_every_true_literal_equals_a_bare_flag(nxcc, argument):
    compile_model(nxcc, "--fork", argument)
    assert "Internal Compiler Error" in compile_model(nxcc, "--internal-inject-error", argument,
                                                      status=70).stderr
    assert "EVRF004" not in compile_model(nxcc, "--internal-suppress-error", argument,
                                          model=format_negate("c128")).stderr


def test_number_is_not_treated_as_a_typo(nxcc):
    assert "did you mean" not in compile_model(nxcc, "-O4", status=2).stderr


def test_notice_of_level_3_is_a_user_record(nxcc):
    compile_model(nxcc, "-O3")
    assert re.search(r" USER .*-O3 is not tuned", read_log(nxcc))


def test_flag_quoted_together_with_its_value(nxcc):
    assert "are two arguments" in compile_model(nxcc, "--auto-cast all", status=70).stderr


@pytest.mark.parametrize("flag", ["--report", "--logfile"])
def test_driver_outputs_do_not_overwrite_the_model(nxcc, flag):
    assert flag in compile_model(nxcc, flag, "./model.hlo", model=format_negate("f32"),
                                 status=70).stderr
    assert (nxcc.directory / "model.hlo").read_text() == format_negate("f32")


@pytest.mark.parametrize("flag", [
    "--tensorizer-options=--dump={} --inst-count-limit=99",
    "--internal-backend-options=--dump {} -I{} --inst-count-limit 99",
    "--internal-hlo2tensorizer-options='--inst-count-limit=99 --skip-pass={}/x {}'",
    "--partitioner-opts=--inst-count-limit=99 --file=\"{} copy\"",
])
@pytest.mark.parametrize("locations", [("/home/ann/secret", "/srv/b"), ("secret", "b")])
def test_host_neff_records_no_path_from_an_option_string(nxcc, flag, locations):
    neffs = []
    for location in locations:
        location = location if "-I" not in flag else f"./{location}"
        compile_model(nxcc, flag.replace("{}", location), f"--option-preset={location}/preset",
                      "--enable-fast-loading-neuron-binaries")
        neffs.append((nxcc.directory / "file.neff").read_bytes())
    assert neffs[0] == neffs[1]
    assert b"secret" not in neffs[0] and b"--inst-count-limit=99" in neffs[0]


def test_flags_that_the_release_or_the_target_lacks(nxcc):
    def warnings(*flags, target):
        return compile_model(nxcc, "--dry-run", *flags, target=target).stderr
    flag = ["--activation-funcs-on-gpsimd", "Exp", "Silu"]
    assert warnings(*flag, target="trn3") == ""
    assert warnings(*flag, target="trn2") == ""
    assert "for trn3 only" in warnings(*flag, "--compiler-version=2.28", target="trn2")
    assert "for trn2 and trn3 only" in warnings(*flag, target="trn1")
    assert "nxcc knows is 2.29" in warnings("--compiler-version=2.30", target="trn3")
    assert "was added in neuronx-cc 2.28" in warnings(
        *flag, "--compiler-version=2.27", target="trn3")
    assert "Neuron SDK" in warnings("--compiler-version=2.33", target="trn3")


def test_dry_run_lists_equivalent_targets(nxcc):
    assert dry_run(nxcc, target="inf2")["alike_targets"] == ["trn1", "trn1n"]
    assert "trn1, trn1n and inf2 compile alike" in compile_model(nxcc, "--dry-run",
                                                                 target="inf2").stdout
    assert "alike" not in compile_model(nxcc, "--dry-run", target="trn3").stdout
