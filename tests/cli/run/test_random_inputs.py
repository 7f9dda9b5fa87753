"""Generated inputs keep a network sensitive to its structure, and its outputs finite."""
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("in_scratch")

CONFIGURATIONS = ["float32-1-unrolled", "bfloat16-2-unrolled", "float32-24-scan",
                  "bfloat16-24-scan"]
MUTATIONS = ["no_mask", "no_rotary", "other_activation", "no_attention_scale"]


def compile_model(nxcc, path, *flags):
    nxcc("compile", path, "--target=trn2", "-o", "m.neff", *flags)


def run_generated(nxcc, *flags, status=0):
    result = nxcc("run", "m.neff", "--random-inputs=1", "--json", *flags, status=status)
    return json.loads(result.stdout)


def assert_finite(report):
    assert {output["nans"] + output["infinities"] for output in report["outputs"]} == {0}


def generate_inputs(nxcc, shapes, body, computations="", level="-O2"):
    """The generated parameters a, b, c... of a module, after asserting a finite result."""
    parameters = "".join(f"{name} = {shape} parameter({index})\n"
                         for index, (name, shape) in enumerate(zip("abcde", shapes)))
    Path("m.hlo").write_text(f"HloModule m\n{computations}\nENTRY main {{\n{parameters}{body}\n}}")
    compile_model(nxcc, "m.hlo", level)
    assert_finite(run_generated(nxcc, "--save-inputs=in"))
    return [np.load(f"in/input{index}.npy") for index in range(len(shapes))]


@pytest.fixture(scope="module")
def decoders(jax_python, tmp_path_factory):
    directory = tmp_path_factory.mktemp("decoders")
    subprocess.run([jax_python, Path(__file__).with_name("jax_decoders.py"),
                    ",".join(CONFIGURATIONS), ",".join(["base", "refactored", *MUTATIONS])],
                   cwd=directory, check=True)
    return directory


@pytest.mark.parametrize("suffix", ["mlir", "hlo"])
@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_gate_fails_a_mutation_and_passes_a_refactoring(nxcc, decoders, configuration, suffix):
    """The tolerances are those of docs/tasks/gate.md."""
    tolerance = 0.05 if "bfloat16" in configuration else 1e-4
    comparison = "--expect=expected", f"--rtol={tolerance}"
    compile_model(nxcc, decoders / f"{configuration}-base.{suffix}")
    assert_finite(run_generated(nxcc, "--output-dir=expected"))
    for mutation in MUTATIONS:
        compile_model(nxcc, decoders / f"{configuration}-{mutation}.{suffix}")
        assert run_generated(nxcc, *comparison, status=70)["passed"] is False
    compile_model(nxcc, decoders / f"{configuration}-refactored.{suffix}")
    assert run_generated(nxcc, *comparison)["passed"]


def test_adam_step_is_finite_and_independent_of_optimization(nxcc, decoders):
    for level in "O0", "O2":
        compile_model(nxcc, decoders / "adam.mlir", f"-{level}")
        assert_finite(run_generated(nxcc, f"--save-inputs={level}"))
    paths = sorted(Path("O0").iterdir())
    assert [path.name for path in paths
            if path.read_bytes() != Path("O2", path.name).read_bytes()] == []
    assert np.load("O0/input0.npy").min() < 0


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("operation", ["log(v)", "sqrt(v)", "rsqrt(v)", "log-plus-one(v)",
                                       "power(v, v)", "divide(b, v)"])
def test_positivity_propagates_through_loops_calls_and_views(nxcc, operation, level):
    state = "(s32[], f32[8,16], f32[16,8], f32[16,8])"
    a, b = generate_inputs(nxcc, ["f32[8,16]", "f32[16,8]"], f"""zero = s32[] constant(0)
        initial = {state} tuple(zero, a, b, b)
        loop = {state} while(initial), body=body, condition=condition
        ROOT result = f32[16,8] get-tuple-element(loop), index=3""", f"""
        callee {{
          a = f32[8,16] parameter(0)
          b = f32[16,8] parameter(1)
          v = f32[16,8] transpose(a), dimensions={{1,0}}
          y = f32[16,8] {operation}
          ROOT z = f32[16,8] multiply(y, b)
        }}
        body {{
          s = {state} parameter(0)
          i = s32[] get-tuple-element(s), index=0
          a = f32[8,16] get-tuple-element(s), index=1
          b = f32[16,8] get-tuple-element(s), index=2
          one = s32[] constant(1)
          next = s32[] add(i, one)
          y = f32[16,8] call(a, b), to_apply=callee
          ROOT t = {state} tuple(next, a, b, y)
        }}
        condition {{
          s = {state} parameter(0)
          i = s32[] get-tuple-element(s), index=0
          count = s32[] constant(3)
          ROOT less = pred[] compare(i, count), direction=LT
        }}""", level)
    assert a.min() > 0 > b.min()


def test_second_moment_is_positive_and_gradient_is_signed(nxcc):
    moment, gradient, rate = generate_inputs(nxcc, ["f32[99]"] * 3, """
        scaled = f32[99] multiply(c, b)
        squared = f32[99] multiply(scaled, b)
        sum = f32[99] add(a, squared)
        ROOT root = f32[99] sqrt(sum)""")
    assert moment.min() > 0 and rate.min() > 0 and gradient.min() < 0


def test_batch_norm_variance_is_positive(nxcc):
    *_, mean, variance = generate_inputs(nxcc, ["f32[4,32]"] + ["f32[32]"] * 4, """
        ROOT y = f32[4,32] batch-norm-inference(a, b, c, d, e), epsilon=1e-5, feature_index=1""")
    assert variance.min() > 0 > mean.min()


def test_indices_cover_the_table(nxcc):
    _, indices = generate_inputs(nxcc, ["f32[50,4]", "s32[999]"], """
        ROOT rows = f32[999,4] gather(a, b), offset_dims={1}, collapsed_slice_dims={0},
            start_index_map={0}, index_vector_dim=1, slice_sizes={1,4}""")
    assert set(indices) == set(range(50))


def test_mask_hides_some_elements_but_no_entire_row(nxcc):
    mask, _, _ = generate_inputs(nxcc, ["pred[99,4]", "f32[99,4]", "f32[99,4]"],
                                 "ROOT y = f32[99,4] select(a, b, c)")
    assert mask[:, 0].all() and not mask.all()


def test_saved_inputs_are_reusable_by_another_graph(nxcc):
    shapes, dimensions = ["f32[4,64]", "f32[64,8]"], "lhs_contracting_dims={1}"
    _, weights = generate_inputs(
        nxcc, shapes, f"ROOT y = f32[4,8] dot(a, b), {dimensions}, rhs_contracting_dims={{0}}")
    assert 0.24 < np.abs(weights).max() <= 0.25
    nxcc("run", "m.neff", "--random-inputs=1", "--save-inputs=saved", "--output-dir=expected")
    generate_inputs(nxcc, shapes, """zero = f32[] constant(0)
        left = f32[4,64,8] broadcast(a), dimensions={0,1}
        right = f32[4,64,8] broadcast(b), dimensions={1,2}
        products = f32[4,64,8] multiply(left, right)
        ROOT y = f32[4,8] reduce(products, zero), dimensions={1}, to_apply=sum""", """sum {
          x = f32[] parameter(0)
          y = f32[] parameter(1)
          ROOT z = f32[] add(x, y)
        }""")
    nxcc("run", "m.neff", "--input-dir=saved", "--expect=expected", "--rtol=1e-4")
    result = nxcc("run", "m.neff", "saved", "--save-inputs=copy", "--json", status=2)
    assert "requires --random-inputs" in result.stderr


@pytest.mark.parametrize("name, status", [("input0", 0), ("../outside", 70)])
def test_inputs_are_saved_under_their_names(nxcc, name, status):
    Path("m.hlo").write_text(f"""HloModule m
        ENTRY main {{
          a = bf16[9] parameter(0), frontend_attributes={{neff_input_names="input1"}}
          b = bf16[9] parameter(1), frontend_attributes={{neff_input_names="{name}"}}
          ROOT difference = bf16[9] subtract(a, b)
        }}""")
    compile_model(nxcc, "m.hlo")
    nxcc("run", "m.neff", "--random-inputs=1", "--save-inputs=in", "--output-dir=expected",
         status=status)
    nxcc("run", "m.neff", "--input-dir=in", "--expect=expected", status=status)
    assert not Path("outside.npy").exists()


def test_value_that_terminates_a_loop_is_positive(nxcc):
    start, = generate_inputs(
        nxcc, ["f32[99]"], "ROOT loop = f32[99] while(a), body=double, condition=is_small", """
        double {
          x = f32[99] parameter(0)
          ROOT y = f32[99] add(x, x)
        }
        minimum {
          x = f32[] parameter(0)
          y = f32[] parameter(1)
          ROOT z = f32[] minimum(x, y)
        }
        is_small {
          x = f32[99] parameter(0)
          limit = f32[] constant(100)
          smallest = f32[] reduce(x, limit), dimensions={0}, to_apply=minimum
          ROOT less = pred[] compare(smallest, limit), direction=LT
        }""")
    assert start.min() > 0
