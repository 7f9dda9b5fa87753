"""The next step that the diagnosis gives for each form of failure of AWS's compiler."""
import base64
import json

import pytest
from compile_helpers import LAYER
from test_compile_vendor import vendor  # noqa: F401
from test_vendor_failures import fail, format_record  # noqa: F401

DOCUMENTED_CODES = """EARG001 EBIR009 EBIR023 EBIR029 EBIR062 EBVF030 EDVR003 EDVR004 EHCA005
EMNK001 EMOD025 ENKI003 ENKI006 ENKI007 EOCP001 EOCP002 EOOM001 EOOM002 ESFH002 ESPP004 ESPP047
EUOC002 EXCG002 EXSP001 EXTP004""".split() + [
    f"EVRF{number:03}" for number in (1, 4, 5, 6, 7, 9, 10, 11, 13, 15, 16, 17, 18, 19, 22, 31,
                                      *range(35, 68))]
REPEATED_NAME = """HloModule m
f { x = f32[] parameter(0)
    ROOT y.1 = f32[] sine(x), metadata={op_name="inner" source_file="a.py" source_line=1} }
ENTRY main { x = f32[] parameter(0)
    c = f32[] call(x), to_apply=f
    ROOT y.1 = f32[] tanh(c), metadata={op_name="outer" source_file="b.py" source_line=2} }"""


def format_bug_block(message):
    return "".join(format_record(line) for line in [
        "*" * 20, " An Internal Compiler Error has occurred", "*" * 20, "", message, "",
        "Internal details:", "Type: <class 'CompilerInternalError'>"])


def test_every_documented_code_has_a_meaning_and_a_remedy(fail):  # noqa: F811
    for code in DOCUMENTED_CODES:
        advice = fail(f"[NCC_{code}] x\n")["lines"].split("advice:")[1].splitlines()[0]
        assert ": " in advice and "nxcc shrink" not in advice, code


@pytest.mark.parametrize("prefix", ["Net[.1]/aten.mm/aten__mm_dot.3 [INTERNAL_ERROR]", "dot.3",
                                    "jit(f)/my scope/dot_general_dot.3 [ERROR]"])
def test_instruction_may_precede_the_code(fail, prefix):  # noqa: F811
    report = fail(f"{prefix} [NCC_IRPX901] bad", model=LAYER.replace("product", "dot.3"))
    assert (report["activity"]["instruction"], report["activity"]["source"]) == ("dot.3",
                                                                                 "layer.py:7")
    assert report["signature"] == "NCC_IRPX901: bad"


@pytest.mark.parametrize("message, advice, may_help", [
    ("walrus: error while loading shared libraries: libxml2.so.2: cannot open shared object file",
     "provides libxml2.so.2,", True),
    ("No module named 'islpy'", "Python module islpy ", True),
    ("[Errno 13] Permission denied: '/a b/c'", "access to /a b/c,", True),
    ("libc.so.6: version `GLIBC_2.38' not found (required by x)", "provide GLIBC_2.38", True),
    ("[Errno 24] Too many open files", "ulimit", True),
    ("Too many instructions after unroll for function sg0000 !", "-O1", False),
    ("Compiler generated too many instructions (7000000)", "largest operators", False),
])
def test_uncoded_error_takes_precedence_over_the_banner(fail, message, advice,  # noqa: F811
                                                        may_help):
    report = fail(log=format_bug_block(message))
    assert report["error"]["message"] == message and report["retry"]["may_help"] == may_help
    assert advice in report["lines"] and "nxcc shrink" not in report["lines"]


def test_empty_banner_yields_to_stderr(fail):  # noqa: F811
    assert fail("it broke\n", log=format_bug_block(""))["error"]["message"] == "it broke"


def test_worker_segmentation_fault_is_a_crash(fail):  # noqa: F811
    log = format_record("Starting job job.Frontend.0", "INFO") + format_bug_block(
        "A process in the process pool was terminated abruptly")
    report = fail("Fatal Python error: Segmentation fault\n", log=log)
    assert report["ending"] == "crash" and report["reproducer"]
    assert report["signature"].startswith("F139 Frontend") and not report["retry"]["may_help"]


@pytest.mark.parametrize("code, has_finding", [("EMOD025", False), ("EBIR033", False),
                                               ("EVRF005", True), ("ESPP047", True)])
def test_rejection_goes_to_check_only_with_a_finding(fail, code, has_finding):  # noqa: F811
    report = fail(f"[NCC_{code}] no",
                  model="HloModule m\nENTRY e { x = f8e5m2fnuz[] parameter(0) }")
    assert ("nxcc check" in report["lines"]) == has_finding
    assert ("nxcc shrink" in report["lines"]) == bool(report["reproducer"]) == (not has_finding)


def test_unreadable_model_gets_no_shrink_command(fail):  # noqa: F811
    assert "nxcc shrink" not in fail("[TEN404] bad", model="import neuronxcc\n")["lines"]


def test_kernel_is_named_with_its_file_and_call_site(fail):  # noqa: F811
    config = json.dumps({"func_name": "attention", "klir_binary": {"binary": "/k/a.klir"}})
    model = ('HloModule m\nENTRY e { x = f32[] parameter(0)\n y = f32[] custom-call(x), '
             'custom_call_target="AwsNeuronCustomNativeKernel", '
             f'backend_config="{base64.b64encode(config.encode()).decode()}", '
             'metadata={source_file="net.py" source_line=9} }')
    lines = fail("[NCC_EBIR009] two sources", model=model)["lines"]
    assert "NKI kernel attention (/k/a.klir), called by y" in lines and "net.py:9" in lines


def test_signature_keeps_inner_codes_and_assertion_names(fail):  # noqa: F811
    messages = ["error code ISGV902", "error code IMPR902", "failed s3d3_mm_valid_type",
                "failed s4d4_tr_valid_type", "assertion 'valid_fp32r_mode' in tensor_12"]
    signatures = [fail(f"[NCC_INAS001] {message}")["signature"] for message in messages]
    assert signatures == [f"NCC_INAS001: {text.replace('tensor_12', '#')}" for text in messages]


@pytest.mark.parametrize("flags, ending", [
    ([], "kill -KILL $$"),
    (["--memory-limit=400M"], "exec python3 -c 'import time; x = b\"x\" * (600 << 20); "
                              "time.sleep(60)'")], ids=["signal", "memory-limit"])
def test_kill_names_the_largest_tensors(fail, flags, ending):  # noqa: F811
    assert "largest tensors: w, f32[32,16], 2.0 KiB" in fail("", *flags, ending=ending)["lines"]


def test_repeated_name_is_not_resolved_silently(fail):  # noqa: F811
    report = fail("[TEN404] (y.1) bad", model=REPEATED_NAME)
    assert report["activity"]["source"] is None
    assert "main/y.1 at b.py:2, f/y.1 at a.py:1" in report["lines"]
    assert fail("[TEN404] (inner_y.1) bad", model=REPEATED_NAME)["activity"]["source"] == "a.py:1"
