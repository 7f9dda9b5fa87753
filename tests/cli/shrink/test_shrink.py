"""`nxcc shrink`, against a mock vendor that looks for a planted fault in each candidate."""
import json
import os
import random
import shlex
import signal
import struct
import subprocess
import time

import faulty_vendor
import pytest
from project_paths import SOURCE
from deep_graph import format_deep_graph
from random_graphs.families import FAMILIES, generate

ONE = {"needs": ["gate.7"]}
NAMED = {**ONE, "named": "gate.7"}


class Shrinker:
    def __init__(self, nxcc):
        self.nxcc, self.aws = nxcc, nxcc.directory / "aws"
        self.model, self.small = nxcc.directory / "model.hlo", nxcc.directory / "small.pb"
        self.model.write_text(format_deep_graph(12))
        del nxcc.env["NXCC_BACKEND"]
        nxcc.env["PATH"] = f"{self.aws}:{os.defpath}"

    def plant(self, *faults, **settings):
        return faulty_vendor.install_compiler(self.aws, list(faults), **settings)

    def line(self, *own, flags=(), model="model.hlo"):
        return ["shrink", model, "-o", "small.pb", *own, "--", "--target", "trn1", *flags]

    def text(self, *own, flags=(), model="model.hlo", **options):
        return self.nxcc(*self.line(*own, flags=flags, model=model), **options)

    def __call__(self, *own, **options):
        return json.loads(self.text("--json", *own, **options).stdout)

    def graph(self):
        return faulty_vendor.read_graph(self.small.read_bytes())

    def runs(self):
        return faulty_vendor.read_runs(self.aws)


@pytest.fixture
def shrink(nxcc):
    return Shrinker(nxcc)


@pytest.mark.parametrize("fault, maximum", [
    (NAMED, 5), (ONE, 14), ({"needs": ["up.1", "sum.10"]}, 28),
    ({"feeds": ["up.4", "gate.4"]}, 20), ({"reaches": ["up.4", "turned.4"]}, 32)])
def test_fault_is_found_in_few_attempts(shrink, fault, maximum):
    shrink.plant(fault)
    before = shrink.model.read_bytes()
    report = shrink()
    assert faulty_vendor.has_fault(shrink.graph(), fault)
    assert report["instructions_before"] == 197
    assert report["instructions_after"] == len(shrink.graph()) <= 12
    assert report["tries"] == len(shrink.runs()) <= maximum
    assert report["version"] == 1 and report["finished"] and not report["flaky"]
    assert shrink.model.read_bytes() == before
    assert sorted(os.listdir(shrink.nxcc.directory)) == ["aws", "model.hlo", "small.pb",
                                                         "small.pb.ticket.tar.gz", "small.pb.tries"]
    assert sorted(os.listdir(f"{shrink.small}.tries")) == ["log-neuron-cc.txt", "verdicts"]


def test_summary_contains_the_bug_report_details(shrink):
    shrink.plant(NAMED)
    result = shrink.text()
    assert "Down to 3 of 197 instructions, after 3 tries" in result.stderr
    out = result.stdout
    assert "logistic(" in out and "  /home/me/secret.py:710\n" in out
    assert "NeuronX Compiler version 0.0.stand-in" in out and "TEN404" in out
    command, = (line.split(":", 1)[1] for line in out.splitlines() if "  command:" in line)
    repeated = shrink.nxcc(*shlex.split(command)[1:], program=shrink.aws / "neuronx-cc", status=70)
    assert "Too many strides" in repeated.stderr


def test_instruction_without_a_line_has_its_callers(shrink):
    shrink.model.write_text("""HloModule m
f { a = f32[] parameter(0) ROOT b = f32[] tanh(a) }
ENTRY e { x = f32[] parameter(0)
  ROOT y = f32[] call(x), to_apply=f, metadata={source_file="net.py" source_line=3} }""")
    shrink.plant({"needs": ["b"]})
    assert shrink()["sources"] == ["net.py:3"] and "y" not in shrink.graph()


def test_another_failure_with_the_same_code_is_not_followed(shrink):
    other = {"needs": ["up.2"], "lacks": ["gate.7"], "text": "Delinearization:Bad index"}
    shrink.plant(other, ONE)
    assert "strides" in shrink()["signature"]
    assert "gate.7" in shrink.graph() and "up.2" not in shrink.graph()


@pytest.mark.parametrize("action", ["kill", "hang"])
def test_kill_or_a_timeout_is_never_the_failure(shrink, action):
    """The third run is of the first half of the model, which lacks the fault."""
    shrink.plant({"action": action, "runs": [3]}, ONE)
    report = shrink(flags=["--timeout", "4"])
    assert report["tries_inconclusive"] == 1 and "gate.7" in shrink.graph()


def test_dimensions_and_flags_are_minimized(shrink):
    shrink.plant({**NAMED, "size": ["gate.7", 200], "flag": "--new-thing"})
    report = shrink(flags=["-O1", "--new-thing", "3", "--auto-cast", "all", "-o", "mine.neff"])
    assert shrink.graph()["gate.7"].dims == [1, 256]
    assert report["command"][-4:] == ["--target", "trn1", "--new-thing", "3"]
    assert report["dropped_flags"] == ["-O1", "--auto-cast all"]
    assert not (shrink.nxcc.directory / "mine.neff").exists()


def test_attempt_stops_after_the_failing_job(shrink):
    shrink.plant(ONE, last_job_seconds=3600)
    assert shrink()["tries_inconclusive"] == 0
    assert "gate.7" in shrink.graph() and not all(run["fails"] for run in shrink.runs())


def test_jobs_run_concurrently(shrink):
    """Each run of the test waits, for a bounded time, until two have been seen at once."""
    script = shrink.nxcc.directory / "test.sh"
    script.write_text("""touch running.$$; n=0
[ -e first ] || { touch first; n=600; }
while [ ! -e together ] && [ $((n += 1)) -lt 600 ]; do
    [ $(ls running.* | wc -l) -gt 1 ] && touch together || sleep 0.05
done
rm running.$$; grep -q gate.7 "$1"
""")
    shrink.nxcc("shrink", "model.hlo", "-o", "small.pb", "--jobs", "3", "--test", "sh test.sh")
    assert (shrink.nxcc.directory / "together").exists()
    assert "gate.7" in shrink.graph() and len(shrink.graph()) <= 3


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_rerun_resumes_from_stored_results(shrink, jobs):
    shrink.nxcc.env["NXCC_COMPILER_CHECK"] = "content"
    fault = {"needs": ["up.1", "sum.10"]}
    shrink.plant(fault)
    first = shrink("--max-tries", "15")
    assert first["tries"] == len(shrink.runs()) == 15 and not first["finished"]
    with open(f"{shrink.small}.tries/verdicts", "a") as results:
        results.write('{"candidate": "torn')
    second = shrink("--jobs", jobs)
    assert second["finished"] and second["instructions_after"] <= 12
    assert max(run["instructions"] for run in shrink.runs()[15:]) <= first["instructions_after"]
    assert faulty_vendor.has_fault(shrink.graph(), fault)
    if jobs == "1":
        assert shrink()["tries"] == 2


def test_search_converges_with_two_attempts_per_run(shrink):
    shrink.plant(NAMED)
    assert [shrink("--max-tries", "2")["instructions_after"] for _ in range(2)] == [197, 3]


def test_jobs_stay_within_memory(shrink):
    """Two concurrent attempts would exceed the limit, and nxcc would be killed."""
    shrink.plant(NAMED, held_bytes=300 << 20)
    shrink("--jobs", "4", "--max-tries", "6", "--memory-limit", "650M")
    assert len(shrink.graph()) == 3


def test_results_for_another_failure_are_discarded(shrink):
    shrink.plant(NAMED)
    shrink()
    shrink.plant({"needs": ["up.3"], "named": "up.3"})
    assert shrink()["tries_recalled"] == 0 and "up.3" in shrink.graph()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_interrupt_preserves_the_best_result(shrink, number):
    shrink.plant({"action": "hang", "runs": [7]}, ONE)
    process = subprocess.Popen([shrink.nxcc.path, *shrink.line()], cwd=shrink.nxcc.directory,
                               env=shrink.nxcc.env, stdout=subprocess.DEVNULL)
    try:
        while (shrink.aws / "runs.jsonl").read_text().count("\n") < 7:
            assert process.poll() is None
            time.sleep(0.02)
    finally:
        process.send_signal(number)
    assert process.wait() == -number
    assert "gate.7" in shrink.graph() and len(shrink.graph()) < 197


def test_flaky_failure_is_reported(shrink):
    shrink.plant({**NAMED, "runs": [1, *range(3, 99)]})
    result = shrink.text("--json")
    assert "flaky" in result.stderr and json.loads(result.stdout)["flaky"]


@pytest.mark.parametrize("fault, message", [
    ({"needs": ["nothing"]}, "does not fail"),
    ({"runs": [1]}, "flaky"),
    ({"bytes": "ENTRY main"}, "vanishes when nxcc rewrites"),
    ({"action": "kill"}, "was killed")])
def test_search_requires_a_reproducible_failure(shrink, fault, message):
    shrink.plant(fault)
    assert message in shrink.text(status=70).stderr
    assert len(shrink.runs()) <= 5
    assert sorted(os.listdir(shrink.nxcc.directory)) == ["aws", "model.hlo"]


def test_result_that_stops_failing_is_an_error(shrink):
    shrink.plant({**NAMED, "runs": [1, 2, 3, 4]})
    assert "flaky" in shrink.text(status=70).stderr


def test_usage_errors_are_rejected_before_any_attempt(shrink, nxcc):
    assert "AWS's compiler" in shrink.text(status=70).stderr
    shrink.plant(ONE)
    before = shrink.model.read_bytes()
    for output in ("missing/small.pb", "aws", "model.hlo", "/dev/stdout"):
        result = nxcc("shrink", "model.hlo", "-o", output, "--", "--target", "trn1", status=70)
        assert output in result.stderr
    assert "absent.hlo" in shrink.text(model="absent.hlo", status=70).stderr
    for own in (["--jobs", "0"], ["--max-tries", "0"], ["second.hlo"], ["--test", "true"]):
        shrink.text(*own, status=2)
    assert shrink.runs() == [] and shrink.model.read_bytes() == before


@pytest.mark.parametrize("script", ["#!/missing/python\n", "#!/bin/sh\necho usage >&2; exit 2\n"])
def test_failure_independent_of_the_graph_is_rejected(shrink, script):
    shrink.plant().write_text(script)
    assert "before it reached the graph" in shrink.text(status=70).stderr


@pytest.mark.parametrize("others", [[], [{"needs": ["sine.3"], "text": "Only at first"}]])
def test_anonymize_leaves_no_name_path_or_weight(shrink, others):
    """If the anonymized input model fails differently, the reduced model is anonymized."""
    weights = [1234.5 + k for k in range(40)]
    shrink.model.write_text(
        "HloModule secret_net\nENTRY secret_main {\n secret_x = f32[40] parameter(0)\n"
        f" secret_w = f32[40] constant({{{str(weights)[1:-1]}}})\n"
        " secret_y = f32[40] power(secret_x, secret_w), frontend_attributes={note=\"secret\"}, "
        'backend_config="secret", metadata={op_name="secret" source_file="/home/me/a.py"}\n'
        " ROOT secret_z = f32[40] sine(secret_y)\n}\n")
    shrink.plant(*others, {"needs": ["op:power", "op:constant"]})
    result = shrink.text("--anonymize")
    data = shrink.small.read_bytes()
    assert "power" in [item.opcode for item in shrink.graph().values()]
    for secret in (b"secret", b"/home/me", *(struct.pack("<f", weight) for weight in weights)):
        assert secret not in data
    assert "secret" not in result.stdout


def test_anonymize_fails_if_a_backend_config_must_stay(shrink):
    shrink.model.write_text('HloModule m\nENTRY e {\n secret = f32[] parameter(0)\n'
                            ' y = f32[] sine(secret), backend_config="kernel code"\n}')
    shrink.plant({"bytes": "kernel code"})
    assert "with-names.pb" in shrink.text("--anonymize", status=70).stderr
    assert not shrink.small.exists()


def test_anonymize_never_writes_a_graph_with_names(shrink):
    shrink.plant(NAMED)
    assert "vanishes when the graph is anonymized" in shrink.text("--anonymize", status=70).stderr
    assert not shrink.small.exists()
    with open(f"{shrink.small}.tries/with-names.pb", "rb") as retained:
        assert "gate.7" in faulty_vendor.read_graph(retained.read())


@pytest.mark.parametrize("action", ["fail", "crash"])
def test_reproducer_supplies_model_and_flags(shrink, nxcc, action):
    shrink.plant({**NAMED, "action": action, "flag": "-O1"})
    nxcc.env["PATH"] = os.defpath
    nxcc("compile", "model.hlo", "--target", "trn1", "-O1", "--vendor-cc", "aws/neuronx-cc",
         "--report", "r.json", "--crash-dir", "crashes", status=70)
    failure = json.loads((nxcc.directory / "r.json").read_text())
    shrink.model.unlink()
    os.rename(failure["reproducer"], nxcc.directory / "moved")
    nxcc.env["NXCC_VENDOR_CC"] = "aws/neuronx-cc"
    report = json.loads(nxcc("shrink", "moved", "-o", "small.pb", "--json").stdout)
    assert report["signature"] == failure["signature"] and "-O1" in report["command"]
    assert "gate.7" in shrink.graph() and len(shrink.graph()) <= 3


def test_reproducer_of_the_first_release(shrink, nxcc):
    shrink.plant({**ONE, "action": "crash"})
    directory = nxcc.directory / "nxcc-crash-AbCdEf"
    (directory / "inputs/0").mkdir(parents=True)
    shrink.model.rename(directory / "inputs/0/net.hlo")
    (directory / "report.json").write_text(json.dumps({
        "version": 1, "nxcc_version": "0.1.0", "command": "compile", "ending": "crash",
        "argv": ["nxcc", "--verbose=35", "compile", "--target=trn1", "graphs/net.hlo", "-o", "a/b"],
        "tool": "/elsewhere/neuronx-cc", "code": "F139", "error": None,
        "inputs": [{"path": "/elsewhere/graphs/net.hlo", "bytes": 1, "copy": "inputs/0/net.hlo",
                    "sha256": None}]}))
    nxcc("shrink", directory, "-o", "small.pb")
    assert "gate.7" in shrink.graph() and len(shrink.graph()) <= 3


def test_model_from_a_pipe(shrink):
    shrink.plant(NAMED)
    assert shrink(model="-", input=format_deep_graph(12))["instructions_after"] <= 3


def test_stablehlo_produces_binary_hlo(shrink):
    shrink.model.write_text("""module @jit_f {
  func.func public @main(%arg0: tensor<8xf32>) -> tensor<8xf32> {
    %0 = stablehlo.sine %arg0 : tensor<8xf32>
    %1 = stablehlo.tanh %0 : tensor<8xf32>
    %2 = stablehlo.cosine %1 : tensor<8xf32>
    return %2 : tensor<8xf32>
  }
}""")
    shrink.plant({"needs": ["op:tanh"]})
    shrink()
    assert {item.opcode for item in shrink.graph().values()} - {"tuple"} == {"parameter", "tanh"}


RANKS = """HloModule m, num_partitions=4
plus { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
ENTRY e { x = f32[8,16] parameter(0), sharding={devices=[4,1]<=[4]}
  y = f32[8,16] sine(x), sharding={devices=[4,1]<=[4]}
  bad = f32[8,16] all-reduce(y), channel_id=1, replica_groups={{0,1},{2,3}},
    use_global_device_ids=true, to_apply=plus, frontend_attributes={a="b"}, backend_config="c"
  z = f32[8,16] tanh(bad)
  ROOT t = (f32[8,16], f32[8,16]) tuple(y, z), sharding={{replicated}, {replicated}} }
"""


def test_ranks_and_attributes_are_preserved(shrink):
    shrink.model.write_text(RANKS)
    out = shrink.nxcc("shrink", "model.hlo", "-o", "s.pb", "--test", "grep -q all-reduce").stdout
    for part in ("num_partitions=4", "channel_id=1", "{{0,1},{2,3}}", "use_global_device_ids=true",
                 '{a="b"}', 'backend_config="c"', "parameter(0), sharding={devices=[4,1]"):
        assert part in out
    assert "sine" not in out and "tanh" not in out and "replicated" not in out


XLA_READS = """
import sys
from jaxlib import _hlo, _jax
for path in sys.argv[1:]:
    print(path, flush=True)
    data = open(path, "rb").read()
    _hlo.HloModule.from_serialized_hlo_module_proto(data)
    _jax.mlir.hlo_to_stablehlo(data)
"""


def test_xla_accepts_every_candidate(shrink, nxcc, jax_python):
    """XLA's importer verifies every shape."""
    shrink.model.write_text(RANKS)
    script = nxcc.directory / "keep.sh"
    script.write_text('cp "$2" "$(mktemp kept-XXXXXX.pb)"; grep -q "$1" "$2"\n')
    models = SOURCE / "tests/conformance/models"
    for model, opcode in [(shrink.model, "all-reduce"), (models / "lstm/model.hlo", "while"),
                          (models / "bert/model.hlo", "gather")]:
        nxcc("shrink", model, "-o", "small.pb", "--test", f"sh keep.sh {opcode}")
    candidates = sorted(nxcc.directory.glob("kept-*.pb"))
    assert len(candidates) > 20
    nxcc("-c", XLA_READS, *candidates, program=jax_python)


def test_recipe_for_a_golden_mismatch(nxcc):
    """The recipe of docs/shrink.md. In bf16, adding 1000 absorbs any value below 1."""
    steps = "".join(f"v{i + 1} = f32[64] sine(v{i})\n" for i in range(8))
    (nxcc.directory / "model.hlo").write_text(
        f"HloModule m\nENTRY e {{ v0 = f32[64] parameter(0)\n{steps} k = f32[] constant(1000)\n"
        "big = f32[64] broadcast(k), dimensions={}\n up = f32[64] add(v8, big)\n"
        "down = f32[64] subtract(up, big)\n ROOT out = f32[64] tanh(down) }")
    script = nxcc.directory / "mismatch.sh"
    script.write_text(f"""#!/bin/sh
{nxcc.path} compile "$1" --target trn1 --backend host --auto-cast all --rtol 0.1 --atol 0.1 \\
    --pipeline compile XLAInferGoldens BIRSim -o "$1.neff" --logfile "$1.log" 2>&1 |
    grep -q 'golden mismatch'
""")
    script.chmod(0o755)
    nxcc("shrink", "model.hlo", "-o", "small.pb", "--test", "./mismatch.sh")
    graph = faulty_vendor.read_graph((nxcc.directory / "small.pb").read_bytes())
    assert {"up", "down"} <= set(graph) and not {"v3", "out"} & set(graph)
    nxcc("small.pb", program=script)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("NXCC_SEEDS", "1").split(":"))))
def test_random_fault_in_a_random_graph(shrink, nxcc, family, seed):
    shrink.model.write_text(generate(family, seed)[0])
    shrink.plant({})
    nxcc("shrink", "model.hlo", "-o", "whole.pb", "--test", "true", "--max-tries", "2")
    graph = faulty_vendor.read_graph((nxcc.directory / "whole.pb").read_bytes())
    rng = random.Random(seed)
    names = [name for name, item in graph.items() if item.opcode != "parameter"]
    fault = {"needs": rng.choices(names, k=rng.choice([1, 2]))}
    shrink.plant({"needs": [rng.choice(names)], "lacks": fault["needs"], "text": "Other"}, fault)
    report = shrink(model="whole.pb")
    assert faulty_vendor.has_fault(shrink.graph(), fault) and "strides" in report["signature"]
    assert report["instructions_after"] <= min(len(graph), 30)
    nxcc("compile", "small.pb", "--target", "trn1", "--backend", "host")
