"""run and --images: no false success, no misbound input, and no lost file."""
import json
import os
import resource
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hlo_runner import compile_lines, draw_normal, format_combiner, round_to_format
from installation import get_build_option

pytestmark = pytest.mark.usefixtures("in_scratch")
LARGE_BYTES = 16 << 30
skip_with_sanitizers = pytest.mark.skipif(get_build_option("b_sanitize") != "none",
                                          reason="sanitizers need unlimited address space")


def compile_outputs(nxcc, output_count, shape="f32[2]"):
    Path("m.hlo").write_text(
        f"HloModule m\nENTRY main {{\nx = {shape} parameter(0)\n"
        f"ROOT t = ({', '.join([shape] * output_count)}) tuple({', '.join('x' * output_count)})}}")
    nxcc("compile", "m.hlo", "--target=trn1", "-o", "m.neff")


def compile_all_reduce(nxcc, rank_count):
    group = ",".join(map(str, range(rank_count)))
    line = f"ROOT y = f32[2] all-reduce(x), replica_groups={{{{{group}}}}}, to_apply=add_f32"
    compile_lines(nxcc, line, computations=format_combiner("add"), x=np.zeros(2, np.float32))


def save_array(path, values):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.float32(values))


def run_random(nxcc, *arguments, **options):
    return nxcc("run", "m.neff", "--random-inputs=1", *arguments, **options)


def list_files(directory):
    return sorted(str(path.relative_to(directory)) for path in Path(directory).rglob("*"))


# ---- Comparison ----

def test_mask_does_not_set_the_tolerance(nxcc):
    compile_outputs(nxcc, 1, "f32[4]")
    save_array("x.npy", [-1, -2, -3, -1e9])
    save_array("expected/output0.npy", [500, -7000, 42, -1e9])
    result = nxcc("run", "m.neff", "x.npy", "--expect=expected", status=70)
    assert "(70 allowed)" in result.stdout and "element 1 is -2, expected -7000" in result.stdout


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3, 1e7])
def test_bf16_matmul_passes_at_any_scale(nxcc, scale):
    x, w = draw_normal(32, 256, seed=1) * np.float32(scale), draw_normal(256, 32, seed=2)
    compile_outputs(nxcc, 1, "f32[32,32]")
    for postprocess in (lambda y: y, lambda y: np.maximum(y, 0),
                        lambda y: np.where(np.tri(32), y, -1e12)):
        save_array("y.npy", postprocess(round_to_format(round_to_format(x) @ round_to_format(w))))
        save_array("expected/output0.npy", postprocess(x @ w))
        nxcc("run", "m.neff", "y.npy", "--expect=expected")


def test_mask_hides_no_cast_error_from_the_golden_comparison(nxcc):
    save_array("x.npy", [1 + 2**-9, 1, -2**30, -2**30])
    result = compile_lines(nxcc, "ROOT y = f32[4] negate(x)", status=70, x=np.load("x.npy"),
                           flags="--auto-cast=all --rtol=0.001 --images x.npy")
    assert "golden mismatch" in result.stderr


@pytest.mark.parametrize("rank_count, extra", [
    (1, "output1.npy"), (1, "output12.npy"), (1, "rank0/output0.npy"), (2, "rank2/output0.npy"),
    (2, "rank9/output0.npy"), (2, "rank1/output1.npy"), (2, "output0.npy")])
def test_expected_output_that_the_program_lacks_fails(nxcc, rank_count, extra):
    compile_all_reduce(nxcc, rank_count)
    run_random(nxcc, "--output-dir=expected")
    save_array("expected/input0.npy", [1, 2])
    run_random(nxcc, "--expect=expected")
    save_array(f"expected/{extra}", [1, 2])
    assert f"expected/{extra} is an" in run_random(nxcc, "--expect=expected", status=70).stderr


def test_output_of_only_nans_verifies_nothing_on_random_inputs(nxcc):
    lines = "zero = f32[2] subtract(x, x)\nROOT y = f32[2] divide(zero, zero)"
    save_array("x.npy", [1, 2])
    compile_lines(nxcc, lines, x=np.load("x.npy"))
    run_random(nxcc, "--output-dir=expected")
    result = run_random(nxcc, "--expect=expected", "--json", status=70)
    assert "only NaN" in result.stderr and json.loads(result.stdout)["passed"] is False
    nxcc("run", "m.neff", "x.npy", "--expect=expected")
    result = compile_lines(nxcc, lines, "--pipeline compile XLAInferGoldens BIRSim", status=70,
                           x=np.load("x.npy"))
    assert "only NaN" in result.stderr


# ---- Input binding ----

def compile_concatenation(nxcc, flags="", status=0):
    inputs = {f"p{i}": np.zeros(1, np.float32) for i in range(12)}
    line = f"ROOT y = f32[12] concatenate({', '.join(inputs)}), dimensions={{0}}"
    return compile_lines(nxcc, line, flags, status=status, **inputs)


def save_numbered_files(template, numbers=range(12)):
    """Returns the paths in the order of a shell's glob."""
    for number in numbers:
        save_array(template.format(number), [number])
    return sorted(template.format(number) for number in numbers)


@pytest.mark.parametrize("template", ["in/input{}.npy", "input{:02}.npy", "value_input{}-000.npy"])
def test_numbered_files_are_bound_by_number(nxcc, template):
    paths = save_numbered_files(template)
    compile_concatenation(nxcc, f"--temp-dir=work --images {' '.join(paths)}")
    assert np.load("work/value_output0.npy").tolist() == list(range(12))
    for ordering in (paths, paths[::-1]):
        nxcc("run", "m.neff", *ordering, "--output-dir=out")
        assert np.load("out/output0.npy").tolist() == list(range(12))


def test_other_files_fill_the_remaining_inputs_in_order(nxcc):
    paths = save_numbered_files("input{}.npy", set(range(12)) - {3, 7})
    save_array("b.npy", [3])
    save_array("a.npy", [7])
    compile_concatenation(nxcc)
    nxcc("run", "m.neff", "b.npy", *paths, "a.npy", "--output-dir=out")
    assert np.load("out/output0.npy").tolist() == list(range(12))


@pytest.mark.parametrize("template, numbers, message", [
    ("input{}.npy", range(1, 13), "input12.npy is for input 12"),
    ("input{}.npy", [0, *range(11)], "both for input 0"),
    ("arg_{}.npy", range(12), "arg_11.npy precedes arg_2.npy")])
def test_conflicting_file_numbers_are_rejected(nxcc, template, numbers, message):
    paths = save_numbered_files(template, numbers)
    compile_concatenation(nxcc)
    assert message in nxcc("run", "m.neff", *paths, "--json", status=70).stderr
    assert message in compile_concatenation(nxcc, f"--images {' '.join(paths)}", 70).stderr


def test_models_own_input_names_take_precedence(nxcc):
    Path("m.hlo").write_text("""HloModule m
        ENTRY main {
          x = f32[1] parameter(0), frontend_attributes={neff_input_names="input1"}
          y = f32[1] parameter(1), frontend_attributes={neff_input_names="input0"}
          ROOT z = f32[2] concatenate(x, y), dimensions={0}
        }""")
    nxcc("compile", "m.hlo", "--target=trn1", "-o", "m.neff")
    for sources in (save_numbered_files("in/input{}.npy", range(2)), ["in"]):
        nxcc("run", "m.neff", *sources, "--output-dir=out")
        assert np.load("out/output0.npy").tolist() == [1, 0]


def test_images_are_bound_to_the_rank_of_their_directory(nxcc):
    paths = save_numbered_files("in/rank{}/input0.npy")
    compile_lines(nxcc, "ROOT y = f32[12] all-gather(x), replica_groups={}, dimensions={0}",
                  f"--ranks=12 --temp-dir=work --images {' '.join(paths)}", x=np.load(paths[0]))
    assert np.load("work/value_output0-rank0.npy").tolist() == list(range(12))


@pytest.mark.parametrize("rank_count, name", [(1, "rank1"), (2, "rank2"), (2, "rank7"),
                                              (2, "rank01"), (2, "rank_1")])
def test_inputs_for_a_rank_that_the_program_lacks_are_rejected(nxcc, rank_count, name):
    compile_all_reduce(nxcc, rank_count)
    save_array("in/input0.npy", [1, 1])
    Path("in", name).mkdir()
    nxcc("run", "m.neff", "in", "--json")
    save_array(f"in/{name}/input0.npy", [10, 10])
    assert f"in/{name} " in nxcc("run", "m.neff", "in", "--json", status=70).stderr


def test_random_values_do_not_replace_an_array_with_a_misspelt_key(nxcc):
    compile_outputs(nxcc, 1)
    save_array("x.npy", [1, 2])
    assert "fits no input" in run_random(nxcc, "--input=inptu0=x.npy", "--json", status=70).stderr


def test_numbered_key_beyond_the_last_input_is_rejected(nxcc):
    compile_outputs(nxcc, 1, "f32[1]")
    save_numbered_files("in/input{}.npy", range(2))
    assert "input1.npy fits no input" in nxcc("run", "m.neff", "in", "--json", status=70).stderr


# ---- Output directories ----

def test_only_unmodified_outputs_of_a_previous_run_are_removed(nxcc):
    compile_outputs(nxcc, 5, "bf16[2]")
    run_random(nxcc, "--output-dir=out")
    save_array("out/output7.npy", [1, 2])
    shutil.copy2("out/output1.npy", "out/output8.npy")
    os.rename("out/output2.npy", "out/output9.npy")
    np.save("out/output3.npy", np.zeros(2, "V2"))
    save_array("out/rank0/output0.npy", [1, 2])
    Path("out/rank1").mkdir()
    compile_outputs(nxcc, 1)
    assert "out/output3.npy (and 3 more)" in run_random(nxcc, "--output-dir=out").stderr
    assert list_files("out") == [
        "output0.npy", "output3.npy", "output3.npy.meta", "output7.npy", "output8.npy",
        "output9.npy", "rank0", "rank0/output0.npy", "rank1"]


def test_nothing_is_removed_through_a_symbolic_link(nxcc):
    compile_all_reduce(nxcc, 2)
    run_random(nxcc, "--output-dir=out")
    os.rename("out/rank1", "saved")
    os.symlink("../saved", "out/rank1")
    os.symlink("../saved/output0.npy", "out/output5.npy")
    compile_outputs(nxcc, 1)
    run_random(nxcc, "--output-dir=out")
    assert sorted(os.listdir("out")) == ["output0.npy", "output5.npy", "rank1"]
    assert os.listdir("saved") == ["output0.npy"]


@pytest.mark.parametrize("link, target", [("out/rank1", "../baseline/rank1"),
                                          ("out/rank0/output0.npy",
                                           "../../baseline/rank1/output0.npy")])
def test_no_file_of_another_directory_is_replaced_through_a_symbolic_link(nxcc, link, target):
    compile_all_reduce(nxcc, 2)
    run_random(nxcc, "--output-dir=baseline")
    baseline = Path("baseline/rank1/output0.npy")
    contents = baseline.read_bytes()
    Path("out/rank0").mkdir(parents=True)
    os.symlink(target, link)
    arguments = ["run", "m.neff", "--random-inputs=2", "--output-dir=out"]
    assert "symbolic link" in nxcc(*arguments, status=70).stderr
    assert baseline.read_bytes() == contents
    baseline.unlink()
    for _ in range(2):
        nxcc(*arguments)
    assert baseline.read_bytes() != contents


def test_temp_dir_retains_a_users_file_with_a_generated_name(nxcc):
    save_array("work/value_input7-000.npy", [1, 2])
    compile_lines(nxcc, "ROOT y = f32[2] negate(x)", "--temp-dir=work", x=np.zeros(2, np.float32))
    assert np.load("work/value_input7-000.npy").tolist() == [1, 2]


# ---- Large files, all sparse ----

def limit_address_space():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def write_large_safetensors(data):
    header = json.dumps({
        "unused": {"dtype": "U8", "shape": [LARGE_BYTES], "data_offsets": [0, LARGE_BYTES]},
        "input0": {"dtype": "F32", "shape": [data.size],
                   "data_offsets": [LARGE_BYTES, LARGE_BYTES + data.nbytes]}}).encode()
    with open("large", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.seek(LARGE_BYTES, os.SEEK_CUR)
        file.write(data.tobytes())


def write_large_npz(data):
    with open("large", "wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("padding", b"")
        archive.start_dir += LARGE_BYTES
        with archive.open("input0.npy", "w") as member:
            np.save(member, data)


def write_large_npy(data):
    with open("large", "wb") as file:
        np.save(file, data)
        file.truncate(LARGE_BYTES)


@skip_with_sanitizers
@pytest.mark.parametrize("element_count", [2, 100000])
@pytest.mark.parametrize("write_file", [write_large_safetensors, write_large_npz, write_large_npy])
def test_only_the_required_bytes_of_a_large_file_are_read(nxcc, write_file, element_count):
    data = draw_normal(element_count)
    compile_outputs(nxcc, 1, f"f32[{element_count}]")
    write_file(data)
    nxcc("run", "m.neff", "large", "--output-dir=out", preexec_fn=limit_address_space)
    os.unlink("large")
    np.testing.assert_array_equal(np.load("out/output0.npy"), data)


@skip_with_sanitizers
def test_large_array_of_the_wrong_shape_is_rejected_by_its_header(nxcc):
    compile_outputs(nxcc, 1)
    with open("large.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": ">f4", "fortran_order": False, "shape": (LARGE_BYTES // 4,)})
        file.truncate(file.tell() + LARGE_BYTES)
    result = nxcc("run", "m.neff", "large.npy", "--json", status=70, preexec_fn=limit_address_space)
    os.unlink("large.npy")
    assert "wrong shape" in result.stderr


def test_expect_accepts_a_file_only_for_a_single_output(nxcc):
    compile_all_reduce(nxcc, 1)
    run_random(nxcc, "--output-dir=expected")
    run_random(nxcc, "--expect=expected/output0.npy")
    compile_all_reduce(nxcc, 2)
    assert "has 2 outputs" in run_random(nxcc, "--expect=expected/output0.npy", status=70).stderr
