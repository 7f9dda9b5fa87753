"""The diagnosis when AWS's compiler fails. The mock's messages follow the forms of public logs.
"""
import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from compile_helpers import LAYER, compile_model
from project_paths import SOURCE
from test_compile_vendor import read_arguments, drop_in, vendor  # noqa: F401

TIME = "2026-03-04T05:06:07Z"
TICKET = (" - Please open a support ticket at https://example.com/issues/new. You may also be able"
          " to obtain more information using the 'XLA_IR_DEBUG' environment variable.")
TENSORIZER = TIME + " [TEN404] %sInternal tensorizer error: %s" + TICKET
TRACEBACK = """Process Process-1:1:
Traceback (most recent call last):
  File "/usr/lib/python3.10/multiprocessing/process.py", line %d, in _bootstrap
    self.run()
  File "%s/CompileCommand.py", line 1215, in driver.CompileCommand.runPipeline.%s
%s
"""
UNHANDLED = TIME + """ Module %s: [NLA001]  Unhandled exception with message:
(I-%d-0), line 0, tensorizer(output tensor: float32<%s> $%d[block_idx_64], id: 232609)
Instruction DMACopy I-%d-0: %s
"""


def format_record(text, level="ERROR", pid="@PID@"):
    return f"{TIME} {level} {pid} [neuronx-cc]: {text}\n"


@pytest.fixture
def fail(nxcc, vendor):  # noqa: F811
    """Compiles with a mock that writes the texts. Returns the report, with nxcc's stderr as
    `lines`."""
    def run(stderr="", *flags, log="", ending="exit 70", status=70, **options):
        (nxcc.directory / "said").write_bytes(os.fsencode(stderr))
        (nxcc.directory / "logged").write_text(log)
        vendor(f'sed "s/@PID@/$$/" logged >> log-neuron-cc.txt; cat said >&2; {ending}')
        result = compile_model(nxcc, "--report=r.json", *flags, status=status, errors="replace",
                               **options)
        message = os.fsencode(stderr).decode(errors="replace").replace("\r\n", "\n")
        assert message in result.stderr
        lines = result.stderr.split(message, 1)[1] if message else result.stderr
        assert not message or message.endswith("\n") or lines.startswith("\n")
        assert len(lines.strip().splitlines()) <= 12
        return {**json.loads((nxcc.directory / "r.json").read_text()), "lines": lines}
    return run


# Columns: compiler output, code, message fragment, pass, is retryable, has a reproducer.
FAILURES = [
    (TENSORIZER % ("(add.3) ", "LoopFusion:no nest"), "TEN404", "no nest", "LoopFusion", 0, 1),
    (TENSORIZER % ("", "Tiling:"), "TEN404", "Tiling:", "Tiling", 0, 1),
    (f"{TIME} [TEN404] Internal tensorizer error{TICKET}", "TEN404", "error", None, 0, 1),
    ("[INTERNAL_ERROR] [NCC_ILSA901] Legalize assertion error: odd", "NCC_ILSA901", "odd",
     "Legalize", 0, 1),
    (UNHANDLED % ("nc01/sg00", 1, "4", 2, 3, "Bad Shape"), "NLA001", "Bad Shape", None, 0, 1),
    ("[NLA001] Unhandled exception with message: [json.exception.parse_error.101] empty input",
     "NLA001", "empty input", None, 1, 0),
    (f"[NCC_INLA001] Unhandled exception\n{TIME} Bad shape\n", "NCC_INLA001", "Bad", None, 0, 1),
    ("[NCC_IBIR229] No room\n  for a copy\nBye", "NCC_IBIR229", "room for a copy", None, 0, 1),
    ("[NCC_IBIR229] State buffer allocation failed", "NCC_IBIR229", "allocation", None, 0, 1),
    ("\x1b[31;20m[ERROR] [NCC_EVRF001] Operator fft is refused\x1b[0m\r\n", "NCC_EVRF001",
     "fft is refused", None, 0, 1),
    (f"....{TIME} [NCC_EBVF030] 6,675,705 exceeds 5000000", "NCC_EBVF030", "exceeds", None, 0, 0),
    ("[XTP002] Too many instructions", "XTP002", "Too many", None, 0, 0),
    ("[NCC_EVRF059] No kernel file /tmp/k.klir", "NCC_EVRF059", "k.klir", None, 1, 0),
    ("[NCC_EARG002] Illegal argument(s)", "NCC_EARG002", "Illegal", None, 0, 0),
    (TRACEBACK % (3, "/x", "print_dots", "BrokenPipeError: [Errno 32] Broken pipe"), None,
     "BrokenPipeError", None, 1, 0),
    (TRACEBACK % (3, "/x", "link", "KeyError: 'sg00'"), None, "KeyError", None, 0, 1),
    ("OSError: [Errno 5] Input/output error", None, "Input/output", None, 1, 0),
    ("neuronx-cc: 26: echo: I/O error", None, "I/O error", None, 1, 0),
    ("OSError: [Errno 28] No space left on device", None, "No space", None, 1, 0),
    ("LLVM ERROR: No space left on device\n[NCC_INLA001] Cannot write", "NCC_INLA001",
     "Cannot write", None, 1, 0),
    ("[NCC_EVRF005] Bad type\n" + TRACEBACK % (3, "/x", "print_dots", "BrokenPipeError: x"),
     "NCC_EVRF005", "Bad type", None, 0, 1),
    ("INFO: one module\n2025-01-06 11:49:42.255433: F a/b.cc:160] ERROR: Unsupported operator: erf",
     None, "operator: erf", None, 0, 1),
    ("An Internal Compiler Error has occurred\nError message: odd\nError class: AssertionError",
     None, "AssertionError: odd", None, 0, 1),
    ("[WARNING] [NCC_EVRF035] lossy\nx.py:3: UserWarning: old\nit broke \udcff\n", None, "it broke",
     None, 0, 0),
    ("[F137] neuronx-cc was forcibly killed - memory\n", "F137", "killed", None, 1, 1),
    ("[F134] neuronx-cc terminated abnormally" + TICKET, "F134", "abnormally", None, 0, 1),
]


@pytest.mark.parametrize("message, code, arguments, stage, may_help, retained", FAILURES,
                         ids=range(len(FAILURES)))
def test_each_kind_of_failure(fail, message, code, arguments, stage, may_help, retained):
    report = fail(message, log=format_record("Starting job job.Frontend.0", "INFO"))
    assert report["error"]["code"] == code
    assert arguments in report["error"]["message"] and "ticket" not in report["error"]["message"]
    assert (report["activity"]["job"], report["activity"]["pass"]) == ("Frontend", stage)
    assert report["retry"]["may_help"] == may_help
    assert bool(report["reproducer"]) == retained
    assert ("nxcc shrink" in report["lines"]) == (retained and code != "F137" or arguments
                                                  == "it broke")
    for printed in (report["signature"], "job Frontend", report["retry"]["reason"], code or ""):
        assert printed in report["lines"]


def test_failure_with_no_message(fail):
    report = fail("....\n", ending="exit 3", status=3)
    assert report["error"] is report["reproducer"] is None and report["signature"] == "no message"
    assert report["retry"]["may_help"] and "no message (status 3)" in report["lines"]


# Each row has the messages of one failure from several runs.
ALIKE = [
    [TENSORIZER % (name, "LoopFusion:no nest") for name in ("", "(add.3) ", "(f(x)/dot_dot.7) ")],
    [TENSORIZER % ("", "LoopFusion:no bound")],
    [TENSORIZER % ("", "Tiling:no nest")],
    [f"[NCC_ITIN902] Init error: idx {name} is in no loop" for name in ("i_68001", "%x", "dot.5")],
    [UNHANDLED % ("nc01/sg00", 1, "24 x 1536", 2, 3, "Invalid Shape"),
     UNHANDLED % ("nc00/sg12", 99, "8", 987, 65, "Invalid Shape")],
    [UNHANDLED % ("nc01/sg00", 1, "24 x 1536", 2, 3, "Invalid Stride")],
    [f"[NCC_EVRF007] {count} instructions exceed 5,000,000" for count in ("13,279,851", "5000001")],
    [f"[ERROR] [NCC_EVRF001] Operator sort on {shape} at {place} is refused"
     for shape, place in [("f32[4,8]{1,0}", "/home/ann/model.py:12"), ("f32[]", "net.py:7"),
                          ("f32[9]{0}", "'./a_b/layer.py'")]],
    ["[ERROR] [NCC_EVRF001] Operator fft on f32[4] at m.py:1 is refused"],
    ["[ERROR] [NCC_EVRF001] Operator fft on bf16[4] at m.py:1 is refused"],
    [f"[NCC_EOOM001] Needs {size} in {place} at {time}"
     for size, place, time in [("27.5 GB", "neuronxcc-abcdefgh", "12:00:01"),
                               ("900 MB", "/tmp/0a25a9a8-cf7f/MODULE_123+d4", TIME)]],
    [TRACEBACK % (3, "/a", "link", "KeyError: 7"), TRACEBACK % (9, "/b/c", "link", "KeyError: 12")],
    [TRACEBACK % (3, "/a", "load", "KeyError: 7")],
]


def test_signature_is_equal_for_one_failure_and_for_no_other(fail):
    signatures = [{fail(message)["signature"] for message in runs} for runs in ALIKE]
    assert [each for each in signatures if len(each) > 1] == []
    assert len(set.union(*signatures)) == len(ALIKE)


def test_crash_signature_includes_job_and_cause(fail):
    def crash(job, cause):
        log = format_record(f"Starting job {job}", "INFO") + cause
        return fail("almost there\n", log=log, ending="kill -ABRT $$")
    first = crash("Frontend", format_record("Assertion `size < 12' failed at 0x7f12"))
    assert first["error"]["code"] == "F134" and "size < 12" in first["lines"]
    assert first["signature"] == crash("Frontend",
                                       format_record("Assertion `size < 7' failed at 0xabc"))[
        "signature"]
    assert len({first["signature"], crash("Frontend", "")["signature"],
                crash("Kelper", "")["signature"]}) == 3


def test_nxcc_failures_have_signatures(nxcc):
    def signature(*flags, **options):
        compile_model(nxcc, "--report=r.json", *flags, status=None, **options)
        return json.loads((nxcc.directory / "r.json").read_text())["signature"]
    faults = [f"--internal-inject-error={fault}" for fault in ("abort", "abort:Kelper", "error")]
    actual = [signature(fault) for fault in faults]
    assert len(set(actual)) == 3 and actual == [signature(fault) for fault in faults]
    assert signature() is None
    assert signature("--inst-count-limit=1") == signature("--inst-count-limit=2") is not None


def test_cause_that_is_only_in_the_log(fail):
    message = TENSORIZER % ("(product) ", "Tiling:no fit")
    report = fail("note\n", log=format_record("Running Tiling", "INFO") + format_record(message))
    assert "Tiling:no fit" in report["lines"] and report["activity"]["instruction"] == "product"
    assert report["signature"] == fail(message)["signature"]
    assert fail("[NCC_EVRF001] no", log=format_record(message))["error"]["code"] == "NCC_EVRF001"


def test_only_this_runs_part_of_the_log_counts(fail):
    other_value, nxcc_value = "[NCC_IBIR229] theirs", "[NCC_IBIR030] ours"
    with subprocess.Popen(["true"]) as removed:
        removed.wait()
    assert fail(log=format_record(other_value))["error"]["message"] == "theirs"
    assert fail()["error"] is None
    assert fail(log=format_record(other_value + "\n[TEN404] more",
                                  pid=os.getpid()))["error"] is None
    assert fail(log=format_record(other_value, pid=removed.pid)
                + format_record(nxcc_value))["error"]["message"] == "ours"
    terminated = format_record(
        other_value, pid=removed.pid) + format_record("nxcc: diagnosis: failed", pid=removed.pid)
    assert fail(log=terminated)["error"] is None
    assert fail(log=format_record(nxcc_value, pid=removed.pid))["error"]["message"] == "ours"


@pytest.mark.parametrize("order", [1, -1])
def test_cause_is_found_before_or_after_large_output(nxcc, vendor, order):  # noqa: F811
    steps = ["echo '[NCC_EVRF001] the cause'", "yes 'loading a weight' | head -n 100000"][::order]
    vendor(f"({'; '.join(steps)}) >&2; exit 70")
    assert "NCC_EVRF001: the cause" in compile_model(nxcc, status=70).stderr[-1000:]


@pytest.mark.parametrize("message, name", [
    ("[TEN404] (aten__mm_dot.3) Internal tensorizer error: A:b", "dot.3"),
    ("[TEN404] (jit(f)/jit(main)/dot_general_dot.3) Internal tensorizer error: A:b", "dot.3"),
    ("[NCC_INLA001] Out of bound {dot.3.636_sub0}@SB<0,0>", "dot.3"),
    ("[NCC_EVRF001] Refused: %dot.3 = f32[8,16] dot(%x, %w)", "dot.3"),
    ("[NCC_IESL012] Found my_dot.31 live", "my-dot.31"),
    ("[NLA001] tensor size must be more than 0, input1_set", "w"),
    ("[TEN404] (_dot.33) Internal tensorizer error: A:b", "_dot.33"),
    ("[NCC_EVRF001] The rows are refused", None),
])
def test_named_instruction_is_looked_up(fail, message, name):
    report = fail(message, model=LAYER.replace("product", "dot.3").replace("curve", "my-dot.31"))
    assert report["activity"]["instruction"] == name
    if name == "dot.3":
        assert report["activity"]["source"] == "layer.py:7"
        assert "f32[8,16] dot(f32[8,32], f32[32,16]), layer/matmul at layer.py:7" in report["lines"]


def test_suggested_commands_are_shell_quoted(nxcc, fail):
    flags = ["-o", "x.neff", "--verbose=35", "--tensorizer-options=--a $(b) 'c'", "--new", "1"]
    lines = fail(TENSORIZER % ("", "A:b"), *flags)["lines"]
    model = str(nxcc.directory.resolve() / "model.hlo")
    assert shlex.split(lines[lines.index("nxcc shrink"):].splitlines()[0]) == [
        "nxcc", "shrink", model, "-o", "shrunk.hlo.pb", "--", "--target", "trn1", *flags[3:]]
    lines = fail("[NCC_EVRF035] no", *flags, model="HloModule m\nENTRY e { x = s32[] parameter(0)\n"
                 "y = s32[] dot(x, x) }")["lines"]
    arguments = shlex.split(lines[lines.index("nxcc check"):].splitlines()[0])
    assert "0 errors" in nxcc(*arguments[1:]).stdout


def test_internal_errors_reproducer_fails_again(fail, nxcc):
    message = f"echo '{TENSORIZER % ('', 'A:b')}' >&2; exit 70".replace("'XLA_IR_DEBUG'", "")
    directory = Path(fail(ending=message)["reproducer"])
    assert "A:b" in json.loads((directory / "report.json").read_text())["signature"]
    assert "A:b" in nxcc(program=directory / "replay.sh", status=70).stderr


@pytest.mark.parametrize("script, arguments",
                         [("exit 0", "wrote no"), (": >file.neff", "an empty")])
def test_success_without_output_is_reported(nxcc, fail, script, arguments):
    assert f"{arguments} file.neff" in fail(ending=script, status=70)["lines"]
    assert not (nxcc.directory / "file.neff").exists()
    (nxcc.directory / "file.neff").write_text("another model's")
    assert "from a previous compile" in fail(ending=script, status=70)["lines"]
    assert (nxcc.directory / "file.neff").read_text() == "another model's"


def test_placement_query_returns_only_a_status(fail):
    assert fail("", "--query-compute-placement")["lines"] == ""


@pytest.mark.parametrize("arguments",
                         [["list-operators", "--framework", "XLA"], ["new", "--x", "-h"]])
def test_drop_in_forwards_other_commands(nxcc, vendor, drop_in, arguments):  # noqa: F811
    def response(**options):
        result = nxcc("--timeout=60", *arguments, status=None, **options)
        return result.returncode, result.stdout
    nxcc_value = response()
    assert response(program=drop_in) == nxcc_value
    vendor("echo theirs; exit 5")
    assert response(program=drop_in) == (5, "theirs\n") and read_arguments(nxcc) == arguments
    assert response() == response(program=drop_in, env={"NXCC_BACKEND": "host"}) == nxcc_value


def test_too_many_instructions_reports_the_largest_operators(fail):
    model = LAYER.replace("32", "4096").replace("f4096", "f32").replace("[8", "[1024")
    lines = fail("[NCC_EBVF030] Too many: 6,675,705", model=model)["lines"]
    assert "dot product (layer/matmul at layer.py:7): 64;" in lines
    assert "--internal-max-instruction-limit" in lines


def test_compiles_that_share_a_log_each_get_their_own_error(nxcc, vendor):  # noqa: F811
    names = ["NCC_IAAA001", "NCC_IBBB002", "NCC_ICCC003"]
    wait = " && ".join(f"[ -e {name} ]" for name in names)
    line = format_record("[$CODE] failed", pid="$$").strip()
    vendor(f'touch $CODE; until {wait}; do sleep 0.01; done; echo "{line}" >> shared.log; exit 70')
    runs = [subprocess.Popen([nxcc.path, "compile", "m", "--target=trn1", "--logfile=shared.log",
                              "--timeout=60", "-o", f"{name}.neff", f"--report={name}.json"],
                             cwd=nxcc.directory, env={**nxcc.env, "CODE": name},
                             stderr=subprocess.DEVNULL) for name in names]
    assert [run.wait() for run in runs] == [70] * 3
    reports = [json.loads((nxcc.directory / f"{name}.json").read_text()) for name in names]
    assert [report["error"]["code"] for report in reports] == names


def test_any_plugin_can_explain_its_failure(nxcc):
    manual = (SOURCE / "docs/plugins.md").read_text().split("## Explaining a failure")[1]
    (nxcc.directory / "link.c").write_text("""#include <nxcc/plugin.h>
        const char *get_command_name(void) { return "link"; }
        int run_command(struct nxcc_host *host, int argc, char **argv) {
            const char *last_line = "symbol 12 is in /tmp/a.o twice";
            %s }""" % manual.split("```")[1][1:])
    nxcc("-shared", "-fPIC", f"-I{SOURCE}/include", "link.c", "-o", "link.so", program="cc")
    stderr = nxcc("link", "--report=r.json", env={"NXCC_PLUGIN_PATH": "."}, status=70).stderr
    report = json.loads((nxcc.directory / "r.json").read_text())
    assert stderr.startswith("nxcc: diagnosis: the linker met an internal error (status 70)\n")
    assert report["signature"] == "LNK901: symbol # is in # twice"
    assert report["reproducer"] and not report["retry"]["may_help"]
