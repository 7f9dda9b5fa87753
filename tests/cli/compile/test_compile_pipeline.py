"""The host back end's jobs: what they write and log, partial runs, and each flag's effect."""
import filecmp
import json
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from compile_helpers import (LAYER, STANDARD_JOBS, compile_model, dry_run, list_files, read_log,
                             save_layer_inputs)
from compile_helpers import compile_to_bytes, format_negate, read_neff_member

TRANSFORMER = Path(__file__).parents[3] / "examples/transformer.hlo"
MODELS = Path(__file__).parents[2] / "conformance/models"
BATCH_NORM = """HloModule norm
ENTRY main {
  x = f32[4,3] parameter(0)
  scale = f32[3] parameter(1)
  offset = f32[3] parameter(2)
  ROOT y = (f32[4,3], f32[3], f32[3]) batch-norm-training(x, scale, offset), epsilon=0.001, \
feature_index=1
}
"""


@pytest.mark.parametrize("level", "012")
def test_compiled_model_runs(nxcc, level):
    x, w = save_layer_inputs(nxcc.directory)
    result = compile_model(nxcc, f"-O{level}")
    assert result.stdout.endswith("Compiler status PASS\n")
    assert (result.stdout + result.stderr).count("not on Neuron hardware") == 1
    assert list_files(nxcc.directory) == {"model.hlo", "x.npy", "w.npy", "file.neff",
                                          "log-neuron-cc.txt"}
    nxcc("run", "file.neff", "x.npy", "w.npy", "--output-dir", "out")
    np.testing.assert_allclose(np.load(nxcc.directory / "out/output1.npy"),
                               np.tanh(x @ w).sum(axis=1), atol=1e-4)


def test_log_has_each_job_with_its_time_and_memory(nxcc):
    compile_model(nxcc)
    log = read_log(nxcc)
    assert re.findall(r"Starting job (\w+)", log) == STANDARD_JOBS
    assert re.findall(r"Finished job (\w+) after [\d.]+ s, peak memory [\d.]+ .iB", log) == (
        STANDARD_JOBS)
    assert log.index("Running pipeline") < log.index("Finished pipeline")
    assert re.search("Intermediate files stored in .*, output in file.neff", log)


def test_level_35_prints_dots_and_the_status_alone(nxcc):
    assert re.fullmatch(r"\.+\nCompiler status PASS\n", compile_model(nxcc, "--verbose=35").stdout)


@pytest.mark.parametrize("flags, jobs", [
    ("--pipeline verify", STANDARD_JOBS[:1]),
    ("--pipeline tensorize SaveTemps", [*STANDARD_JOBS[:3], "SaveTemps"]),
    ("--pipeline=compile,SaveTemps", [*STANDARD_JOBS, "SaveTemps"]),
    ("--pipeline Frontend BIRVerifier Watchpoint WalrusDriver Kelper",
     ["Frontend", "BIRVerifier", "Watchpoint", "WalrusDriver", "Kelper"]),
    ("--pipeline compile compile", STANDARD_JOBS * 2),
    ("--meta-module=2", ["HLOToTensorizer", "Frontend", "WalrusDriver", "Kelper"]),
    ("-O3 --enable-internal-modular-compilation", STANDARD_JOBS),
    ("--enable-internal-neff-wrapper", [*STANDARD_JOBS, "NeffWrapper"]),
    ("--internal-run-standalone-legacy-compilation", [*STANDARD_JOBS[:4], "Backend", "Kelper"]),
    ("--state in:Frontend:out:WalrusDriver", STANDARD_JOBS[:4]),
    ("--state in:Frontend:out:BIRSim", [*STANDARD_JOBS, "BIRSim"]),
])
def test_planned_jobs_run(nxcc, flags, jobs):
    assert dry_run(nxcc, *flags.split())["jobs"] == jobs
    compile_model(nxcc, *flags.split())
    assert re.findall(r"Starting job (\w+)", read_log(nxcc)) == jobs
    assert (nxcc.directory / "file.neff").exists() == ("Kelper" in jobs)
    if "Kelper" in jobs:
        nxcc("neff-info", "file.neff")


def test_save_temps_leaves_modules_that_read_back(nxcc):
    compile_model(nxcc, "--pipeline", "compile", "SaveTemps")
    modules = {f"sg00/{job}.{form}" for job in ("HLOToTensorizer", "Frontend", "WalrusDriver")
               for form in ("hlo", "pb")}
    assert list_files(nxcc.directory) == modules | {
        "model.hlo", "file.neff", "log-neuron-cc.txt", "io_transposes.json", "sg00/state.json"}
    assert [path.name for path in nxcc.directory.iterdir() if path.is_dir()] == ["sg00"]
    assert json.loads((nxcc.directory / "io_transposes.json").read_text())["io_transposes"] == []
    for module in modules:
        nxcc("compile", module, "--target=trn1", "--pipeline=verify")


def test_save_temps_copies_only_its_own_files(nxcc):
    (nxcc.directory / "work").mkdir()
    (nxcc.directory / "work/private.txt").write_text("mine")
    compile_model(nxcc, "--temp-dir=work", "--pipeline", "compile", "SaveTemps")
    files = list_files(nxcc.directory)
    assert {"work/private.txt", "work/sg00/Frontend.hlo", "sg00/Frontend.hlo"} <= files
    assert "private.txt" not in files


@pytest.mark.parametrize("spans", [
    ["Frontend:Frontend", "WalrusDriver:Backend"],
    ["Frontend:BirCodeGenLoop", "Backend:Backend"],
    ["HLOToTensorizer:HLOToTensorizer", "Frontend:Frontend", "WalrusDriver:WalrusDriver",
     "Kelper:BIRSim"],
])
def test_resumed_run_matches_an_uninterrupted_run(nxcc, spans):
    flags = ["--auto-cast=matmult", "--allocator=linear_scan", "--atol=1"]
    uninterrupted = compile_to_bytes(nxcc, *flags)
    for span in spans:
        assert not (nxcc.directory / "file.neff").exists()
        compile_model(nxcc, *flags, "--temp-dir=work", "--state=in:%s:out:%s" % (
            *span.split(":"),))
    assert (nxcc.directory / "file.neff").read_bytes() == uninterrupted


@pytest.mark.parametrize("name", ["llama_decode", "lstm", "mlp_train_adam", "unet"])
def test_resumed_run_matches_an_uninterrupted_run_on_larger_models(nxcc, name):
    line = ["compile", MODELS / name / "model.hlo", "--target=trn1", "--auto-cast=all"]
    nxcc(*line, "-o", "straight.neff")
    for stage in ("Frontend", "WalrusDriver", "Backend"):
        nxcc(*line, "--temp-dir=work", f"--state=in:{stage}:out:{stage}")
    assert filecmp.cmp(nxcc.directory / "file.neff", nxcc.directory / "straight.neff", False)


def test_json_state_reports_the_model_and_the_directory(nxcc):
    uninterrupted = compile_to_bytes(nxcc)
    state = {"model": ["model.hlo"], "tensormap": "map.json", "state_dir": "work/sg00",
             "state_id": "sg00"}
    for job in STANDARD_JOBS:
        nxcc("compile", "--target=trn1", "--pipeline", job, "--state", json.dumps(state))
    assert (nxcc.directory / "file.neff").read_bytes() == uninterrupted


def test_logs_replay_lines_work_without_the_model(nxcc):
    uninterrupted = compile_to_bytes(nxcc, "--temp-dir=it's here",
                                     "--enable-internal-walrus-replay-script")
    for name in ("model.hlo", "bytes.neff"):
        (nxcc.directory / name).unlink()
    lines = re.findall("Replay this job by calling: (.*)", read_log(nxcc))
    assert len(lines) == len(STANDARD_JOBS) - 1
    nxcc(program=nxcc.directory / "it's here/replay_walrus.sh")
    for line in lines:
        nxcc(*shlex.split(line)[1:])
    assert (nxcc.directory / "bytes.neff").read_bytes() == uninterrupted


def test_run_does_not_resume_from_the_wrong_state(nxcc):
    def resume(*flags, stage="WalrusDriver", **options):
        return compile_model(nxcc, f"--state=in:{stage}:out:Backend", *flags, status=70,
                             **options).stderr

    assert "--temp-dir" in resume()
    assert "state.json" in resume("--temp-dir=work")
    compile_model(nxcc, "--temp-dir=work", "-o", "/dev/null", model=format_negate("f32"))
    compile_model(nxcc, "--temp-dir=work", "--pipeline=tensorize")
    assert "stops before WalrusDriver" in resume("--temp-dir=work", stage="Backend")
    assert "a model other than" in resume("--temp-dir=work", model=format_negate("f32"))
    assert "--optlevel" in resume("--temp-dir=work", "-O0")
    (nxcc.directory / "truncated.hlo").write_text("HloModule m ENTRY e {")
    for name in ("truncated.hlo", "missing.hlo"):
        assert name in nxcc("compile", name, "--target=trn1", "--temp-dir=work",
                            "--state=in:WalrusDriver:out:Backend", status=70).stderr
    with open(nxcc.directory / "work/sg00/Frontend.pb", "ab") as saved:
        saved.write(b"\0")
    assert "has changed" in resume("--temp-dir=work")
    (nxcc.directory / "work/sg00/state.json").write_text("[")
    assert "is corrupt" in resume("--temp-dir=work")
    assert not (nxcc.directory / "file.neff").exists()


def test_run_does_not_resume_with_the_cast_rules_of_another_release(nxcc):
    flags = ["--temp-dir=work", "--auto-cast=matmult"]
    compile_model(nxcc, *flags, "--pipeline=tensorize", "--compiler-version=2.28")
    resumed = compile_model(nxcc, *flags, "--state=in:WalrusDriver:out:Backend", status=70)
    assert "casts-highest-precision" in resumed.stderr


def test_wrapper_is_a_module_that_contains_the_neff(nxcc):
    neff = compile_to_bytes(nxcc, "--enable-internal-neff-wrapper")
    assert neff in (nxcc.directory / "wrapped_neff.hlo").read_bytes()
    nxcc("compile", "wrapped_neff.hlo", "--target=trn1", "--pipeline=verify", "--temp-dir=work")
    text = (nxcc.directory / "work/sg00/HLOToTensorizer.hlo").read_text()
    assert re.findall(r"(f32\[[\d,]+\])\S* parameter", text) == ["f32[8,32]", "f32[32,16]"]


def get_lowered_text(nxcc, *flags, **options):
    compile_model(nxcc, "--temp-dir=work", *flags, **options)
    return (nxcc.directory / "work/sg00/Frontend.hlo").read_text()


def test_skip_pass_omits_the_pass(nxcc):
    compile_model(nxcc, "--skip-pass=dce", "--tensorizer-options=--skip-pass=schedule")
    log = read_log(nxcc)
    for name in ("dce", "schedule"):
        assert f"Skipping pass {name}" in log and f"Running pass {name}" not in log
    assert "MaskPropagation" in compile_model(nxcc, "--skip-pass=MaskPropagation").stderr


def test_batch_norm_is_expanded_on_request(nxcc):
    assert "batch-norm-training(" in get_lowered_text(nxcc, "-O0", model=BATCH_NORM)
    for flag in ("--expand-batch-norm-training", "--expand-batch-norm-training-and-grad"):
        assert "batch-norm-training(" not in get_lowered_text(nxcc, "-O0", flag, model=BATCH_NORM)


def test_each_allocator_and_scheduler_reports_its_own_plan_and_the_same_result(nxcc):
    programs, results = set(), set()
    for flag in ("--allocator=coloring", "--allocator=linear_scan",
                 "--enable-experimental-fallback-scheduler"):
        neff = compile_to_bytes(nxcc, "-O0", flag, model=TRANSFORMER.read_text())
        programs.add(read_neff_member(neff, "program.hlo"))
        nxcc("run", "bytes.neff", "--random-inputs=1", "--output-dir=out")
        results.add((nxcc.directory / "out/output0.npy").read_bytes())
    assert (len(programs), len(results)) == (3, 1)


@pytest.mark.parametrize("flag, code", [("--inst-count-limit", "NCC_EBVF030"),
                                        ("--internal-max-instruction-limit", "NCC_EVRF007")])
def test_instruction_limits(nxcc, flag, code):
    model = format_negate("f32")
    compile_model(nxcc, "-O0", f"{flag}=2", model=model)
    assert code in compile_model(nxcc, "-O0", f"{flag}=1", model=model, status=70).stderr
    compile_model(nxcc, f"{flag}=1", f"--internal-suppress-error={code}", model=model)


def test_fast_loading_disables_compression(nxcc):
    assert compile_to_bytes(nxcc)[1024:1026] == b"\x1f\x8b"
    assert compile_to_bytes(nxcc, "--enable-fast-loading-neuron-binaries")[1281:1286] == b"ustar"


def test_lower_thread_limit_reaches_the_neff(nxcc):
    def limit(*flags):
        return json.loads(read_neff_member(compile_to_bytes(nxcc, *flags), "host.json"))["jobs"]

    assert [limit(), limit("--jobs=3"), limit("--jobs=3", "--num-parallel-jobs=2")] == [0, 3, 2]


def test_metrics_are_reported(nxcc):
    def metrics(*flags):
        compile_model(nxcc, "--submit-metrics", *flags)
        return json.loads((nxcc.directory / "global_metric_store.json").read_text())

    supplied = metrics("--run-id=r1", "--metrics-timestamp=noon")
    assert (supplied["run_id"], supplied["timestamp"]) == ("r1", "noon")
    assert [job["name"] for job in supplied["jobs"]] == STANDARD_JOBS
    assert all(job["seconds"] > 0 and job["peak_memory_bytes"] > 0 for job in supplied["jobs"])
    assert metrics()["run_id"] != metrics()["run_id"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", metrics()["timestamp"])


@pytest.mark.parametrize("flag, phrase", [
    ("--internal-log-additional-qor-metrics", "Opcode count: dot 1"),
    ("--enable-internal-memory-analysis", "Large value: w parameter f32[32,16]"),
    ("--internal-hlo-analyze-schedule", "Scheduled: both tuple"),
])
def test_analyses_go_to_the_log(nxcc, flag, phrase):
    compile_model(nxcc, "-O0")
    assert phrase not in read_log(nxcc)
    compile_model(nxcc, "-O0", flag)
    assert phrase in read_log(nxcc)


def test_debug_mode_preserves_the_module_after_every_pass(nxcc):
    result = compile_model(nxcc, "--internal-compiler-debug-mode=all")
    [retained] = nxcc.directory.glob("nxcc-debug-*")
    assert retained.name in result.stderr
    frontend = re.search("Starting job Frontend(.*)Finished job Frontend", read_log(nxcc), re.S)[1]
    dumps = sorted(path.name for path in retained.glob("sg00/Frontend.*.*.hlo"))
    assert [name.split(".")[2] for name in dumps] == re.findall(r"Running pass (\S+)", frontend)


def test_findings_warn_on_the_host_and_answer_the_placement_query(nxcc):
    complex_model = format_negate("c128")
    assert "NCC_EVRF004" in compile_model(nxcc, model=complex_model).stderr
    for suppressor in ("--internal-hlo2tensorizer-options=--verify-hlo=false",
                       "--internal-suppress-error=EVRF004"):
        assert "EVRF004" not in compile_model(nxcc, suppressor, model=complex_model).stderr
    (nxcc.directory / "file.neff").unlink()
    query = ["--verbose", "error", "--query-compute-placement"]
    assert "NCC_EVRF004" in compile_model(nxcc, *query, model=complex_model, status=70).stderr
    compile_model(nxcc, *query)
    assert not (nxcc.directory / "file.neff").exists()


def test_parallel_compiles_share_a_directory_a_log_and_an_output(nxcc):
    expected = {compile_to_bytes(nxcc, f"-O{level}") for level in range(3)}
    (nxcc.directory / "log-neuron-cc.txt").unlink()
    lines = [["compile", "model.hlo", "--target=trn1", f"-O{i % 3}", "--pipeline", "compile",
              "SaveTemps"] for i in range(12)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda line: nxcc(*line), lines))
    assert (nxcc.directory / "file.neff").read_bytes() in expected
    log = read_log(nxcc).splitlines()
    assert all(re.match(r"\S+Z [A-Z]+ \d+ \[[^]]+\]: ", line) for line in log)
    assert sum("Finished pipeline" in line for line in log) == len(lines)
    assert not [path for path in nxcc.directory.rglob("*") if "nxcc-" in path.name]


def test_model_can_come_through_a_pipe(nxcc):
    expected = compile_to_bytes(nxcc)
    for name in ("-", "/dev/stdin"):
        nxcc("compile", name, "--target=trn1", input=LAYER)
        assert (nxcc.directory / "file.neff").read_bytes() == expected


def test_neff_can_go_through_a_pipe(nxcc):
    expected = compile_to_bytes(nxcc)
    result = compile_model(nxcc, "-o", "/dev/stdout", text=False, capture_output=False,
                           stdout=subprocess.PIPE)
    assert result.stdout == expected
