"""`nxcc run --device`, through nxcc's libnrt.so.1 and through a mock of AWS's."""
import re
from pathlib import Path

import numpy as np
import pytest
from miscompiler import RUNTIME_DIRECTORY
from neffs import build_neff, make_aws_members
from project_paths import SOURCE

MODEL = """HloModule types
ENTRY main {
  table = bf16[5,2] parameter(0), metadata={op_name="params['table']"}
  row = s32[] parameter(1)
  scale = f64[] parameter(2)
  zero = s32[] constant(0)
  picked = bf16[1,2] dynamic-slice(table, row, zero), dynamic_slice_sizes={1,2}
  is_first = pred[] compare(row, zero), direction=EQ
  root = f64[] sqrt(scale)
  empty = bf16[0,2] slice(table), slice={[0:0],[0:2]}
  ROOT all = (bf16[1,2], pred[], f64[], bf16[0,2]) tuple(picked, is_first, root, empty)
}
"""
HOST_RUNTIME = {"LD_LIBRARY_PATH": RUNTIME_DIRECTORY}


@pytest.fixture
def host_neff(nxcc):
    (nxcc.directory / "model.hlo").write_text(MODEL)
    nxcc("compile", "model.hlo", "--target", "trn2", "-o", "model.neff")
    return "model.neff"


@pytest.fixture
def hardware_neff(nxcc):
    """Its metadata omits output10, whose type then comes from the runtime."""
    inputs = [("input10", "uint8", [4], 4), ("input2", "float32", [], 4)]
    members = make_aws_members(inputs, [("output2", "float32", [], 4)])
    (nxcc.directory / "aws.neff").write_bytes(build_neff(members))
    return "aws.neff"


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_outputs_are_the_same_as_on_the_host(nxcc, host_neff):
    arguments = ["run", host_neff, "--random-inputs", "3", "--output-dir"]
    nxcc(*arguments, "host", "--save-inputs", "inputs")
    nxcc("emulate", "--target", "trn2", "--", nxcc.path, *arguments, "device", "--device")
    assert read_files(nxcc.directory / "device") == read_files(nxcc.directory / "host")
    nxcc("run", host_neff, "--device", "--input-dir", "inputs", "--input",
         "params.table=inputs/input0.npy", "--expect", "host", "--repeat", "2", env=HOST_RUNTIME)


def test_host_runtime_rejects_a_hardware_neff(nxcc, hardware_neff):
    errors = nxcc("run", hardware_neff, "--device", "--json", env=HOST_RUNTIME, status=70).stderr
    assert "machine code for Neuron hardware" in errors and "UNSUPPORTED_NEFF_VERSION" in errors


def test_hardware_tensors_are_ordered_by_their_numbers(nxcc, hardware_neff):
    nxcc("-std=gnu23", "-shared", "-fPIC", "-o", "libnrt.so.1", "-I",
         SOURCE / "subprojects/device/include", Path(__file__).with_name("mock_runtime.c"),
         program="cc")
    np.save(nxcc.directory / "a.npy", np.float32(1.5))
    np.save(nxcc.directory / "b.npy", np.arange(4, dtype=np.uint8))
    arguments = ["run", hardware_neff, "--device", "--output-dir", "out"]
    environment = {"LD_LIBRARY_PATH": nxcc.directory}
    nxcc(*arguments, "--random-inputs", "1", env=environment)
    nxcc(*arguments, "a.npy", "b.npy", env=environment)
    assert np.load(nxcc.directory / "out/output0.npy").tolist() == 1.5
    assert np.load(nxcc.directory / "out/output1.npy").tolist() == [0, 1, 2, 3]


def test_unusable_runtime_and_host_flags_are_rejected(nxcc, host_neff):
    (nxcc.directory / "libnrt.so.1").touch()
    arguments = ["run", host_neff, "--device", "--output-dir", "out"]
    errors = nxcc(*arguments, env={"LD_LIBRARY_PATH": nxcc.directory}, status=70).stderr
    assert "cannot load the Neuron runtime" in errors and "nxcc emulate" in errors
    assert "cannot be combined" in nxcc(*arguments, "--profile", status=2).stderr


def test_library_exports_only_versioned_functions_and_needs_no_cxx_runtime(nxcc):
    library = RUNTIME_DIRECTORY / "libnrt.so.1"
    lines = nxcc("--dynamic", "--defined-only", library, program="nm").stdout.splitlines()
    symbols = {line.split()[2] for line in lines if line.split()[1] == "T"}
    header = (SOURCE / "subprojects/device/include/device/nrt_abi.h").read_text()
    declared = set(re.findall(r"^(?!static)\w.*?\b(nrta?_\w+)\(", header, re.MULTILINE))
    versions = {"nrt": "NRT_2.0.0", "nrta": "NRT_3.0.0"}
    names = {symbol.split("@")[0] for symbol in symbols}
    assert symbols == {f"{name}@@{versions[name.split('_')[0]]}" for name in names}
    assert names > declared > {"nrt_init", "nrta_tensor_cast"}
    headers = nxcc("--private-headers", library, program="objdump").stdout
    assert re.search(r"SONAME +libnrt\.so\.1", headers)
    assert not re.search(r"NEEDED +lib(stdc\+\+|icu|archive)", headers)
