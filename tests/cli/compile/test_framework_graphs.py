"""Binary HLO as frameworks write it, compiled and run on generated inputs."""
import json

import numpy as np
import pytest
from project_paths import SOURCE

CORPUS = SOURCE / "tests" / "conformance"
ALL_REDUCE = """HloModule all_reduce
add {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}
ENTRY main {
  x = f32[2,4] parameter(0)
  ROOT y = f32[2,4] all-reduce(x), replica_groups={{0,1}}, to_apply=add
}
"""
NKI_KERNEL = """HloModule attention
ENTRY main {
  x = f32[2,4] parameter(0)
  ROOT y = f32[2,4] custom-call(x), custom_call_target="AwsNeuronCustomNativeKernel",
    backend_config="e30="
}
"""


def write_binary_hlo(nxcc, text):
    (nxcc.directory / "graph.txt").write_text(text)
    nxcc("show", "graph.txt", "--format=proto", "-o", "graph.pb")
    return "graph.pb"


def compile_graph(nxcc, path, *flags, status=0):
    return nxcc("compile", path, "--target", "trn1", "-o", "m.neff", *flags, status=status)


def run_graph(nxcc, directory):
    """Runs m.neff, asserts that the outputs match the declared shapes, and returns them."""
    nxcc("run", "m.neff", "--random-inputs", 1, "--output-dir", directory, timeout=3000)
    io_specs = json.loads(nxcc("neff-info", "m.neff", "--json").stdout)["outputs"]
    arrays = [np.load(nxcc.directory / directory / f"output{i}.npy", mmap_mode="r")
              for i in range(len(io_specs))]
    assert io_specs and [(list(a.shape), a.nbytes) for a in arrays] == [
        (io_spec["shape"], io_spec["bytes"]) for io_spec in io_specs]
    return arrays


@pytest.mark.parametrize("name", [
    "ops/softmax_with_masking", "ops/convolution_2d_same", "ops/while_nested_scan",
    "ops/select_and_scatter_pool_gradient", "ops/scatter_windows"])
def test_small_graph_agrees_with_the_reference(nxcc, name):
    compile_graph(nxcc, CORPUS / name / "model.hlo", "-O0")
    reference = run_graph(nxcc, "reference")
    compile_graph(nxcc, CORPUS / name / "model.hlo")
    for actual, expected in zip(run_graph(nxcc, "out"), reference, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", [
    "models/resnet", "models/mixture_of_experts", "models/cnn_train_momentum"])
def test_network_outputs_match_the_declared_shapes(nxcc, name):
    compile_graph(nxcc, CORPUS / name / "model.hlo")
    run_graph(nxcc, "out")


def test_all_reduce_gives_each_rank_the_same_sum(nxcc):
    compile_graph(nxcc, write_binary_hlo(nxcc, ALL_REDUCE))
    nxcc("run", "m.neff", "--random-inputs", 1, "--output-dir", "out")
    first, second = (np.load(nxcc.directory / f"out/rank{r}/output0.npy") for r in (0, 1))
    assert first.shape == (2, 4) and first.all()
    np.testing.assert_array_equal(first, second)


def test_nki_kernel_points_to_the_vendor(nxcc):
    path = write_binary_hlo(nxcc, NKI_KERNEL)
    assert "vendor" in compile_graph(nxcc, path, status=70).stderr
