"""`nxcc run`: named inputs from tensor archives and directories, the summary, and --expect."""
import json
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("in_scratch")
LABELS = ["params['emb']", "params['layers'][0]['norm']", "params['norm']", "tokens"]
RNG = np.random.default_rng(0)
ARRAYS = [*RNG.normal(size=(3, 2, 3)).astype(np.float32), np.array([5, 6], np.int32)]
SHAPES = ["f32[2,3]"] * 3 + ["s32[2]"]
DOTTED = dict(zip(["params.emb", "params.layers.0.norm", "params.norm", "tokens"], ARRAYS))


def compile_identity(nxcc, shapes=SHAPES, labels=LABELS):
    lines = [f'p{i} = {shape} parameter({i}), metadata={{op_name="{label}"}}\n'
             for i, (shape, label) in enumerate(zip(shapes, labels))]
    names = ", ".join(f"p{i}" for i in range(len(shapes)))
    Path("m.hlo").write_text(f"HloModule m\nENTRY main {{\n{''.join(lines)}"
                             f"ROOT out = ({', '.join(shapes)}) tuple({names})\n}}")
    nxcc("compile", "m.hlo", "--target=trn1", "-o", "m.neff")


@pytest.fixture
def run(nxcc):
    compile_identity(nxcc)
    return lambda *arguments, **options: nxcc("run", "m.neff", *arguments, "--output-dir=out",
                                              **options)


def encode_safetensors(arrays, pad=8, **changes):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for key, array in arrays.items():
        dtype = {"float32": "F32", "int32": "I32", "uint16": "BF16", "uint8": "BOOL"}
        header[key] = {"dtype": dtype[array.dtype.name], "shape": array.shape,
                       "data_offsets": [len(data), len(data) + array.nbytes], **changes}
        data += array.tobytes()
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8 + pad)
    return struct.pack("<Q", len(text)) + text + data


def assert_outputs(expected=ARRAYS):
    for i, array in enumerate(expected):
        np.testing.assert_array_equal(np.load(f"out/output{i}.npy"), array)


@pytest.mark.parametrize("keys", [
    ["input0", "input1", "input2", "input3"], LABELS, list(DOTTED),
    ["params/emb", "params/layers/0/norm", "params/norm", "tokens"],
    ["emb", "layers.0.norm", "params.norm", "tokens"],
    ["emb", "0.norm", "norm", "tokens"],
])
def test_every_key_syntax(run, keys):
    np.savez("w.npz", **dict(reversed(list(zip(keys, ARRAYS)))))
    run("w.npz")
    assert_outputs()


@pytest.mark.parametrize("write", [
    lambda file: np.savez(file, **DOTTED),
    lambda file: np.savez_compressed(file, **DOTTED),
    lambda file: np.savez(file, **{key: np.asfortranarray(a.astype(a.dtype.newbyteorder()))
                                   for key, a in DOTTED.items()}),
    lambda file: file.write(encode_safetensors(DOTTED)),
    lambda file: file.write(encode_safetensors(DOTTED, pad=1)),
])
def test_tensor_archive_is_detected_by_contents(run, write):
    with open("weights.bin", "wb") as file:
        write(file)
    run("weights.bin")
    assert_outputs()


@pytest.mark.parametrize("arguments", [["d"], ["--input-dir", "d"]])
def test_directory_of_shards_and_files(run, arguments):
    Path("d").mkdir()
    items = list(DOTTED.items())
    Path("d/model-1-of-2.safetensors").write_bytes(encode_safetensors(dict(items[:2])))
    Path("d/model-2-of-2.safetensors").write_bytes(encode_safetensors(dict(items[2:3])))
    np.save("d/tokens.npy", ARRAYS[3])
    for other in ("model.safetensors.index.json", "._tokens.npy", "unrelated.npy"):
        Path("d", other).write_text("not an array")
    assert "1 key fits no input" in run(*arguments).stdout
    assert_outputs()


def test_types_that_numpy_lacks_and_keys_beyond_ascii(nxcc):
    compile_identity(nxcc, ["bf16[2]", "pred[2]"], ["gewicht['ä']", "mask"])
    bits = np.array([0x3F80, 0xC000], np.uint16)
    np.savez("w.npz", **{"ä": bits.view("V2"), "mask": np.array([True, False])})
    Path("w.safetensors").write_bytes(encode_safetensors({"ä": bits, "mask": np.uint8([7, 0])}))
    for bundle in ("w.npz", "w.safetensors"):
        assert "-2 to 1" in nxcc("run", "m.neff", bundle, "--output-dir=out",
                                 env={"LC_ALL": "C"}).stdout
        assert np.load("out/output1.npy").view(np.uint8).tolist() == [1, 0]


@pytest.mark.parametrize("arguments", [["--input", "tokens=a=b.npy"], ["tokens.npy"]])
def test_real_tokens_with_random_weights(run, arguments):
    run("--random-inputs=3")
    random = [np.load(f"out/output{i}.npy") for i in range(3)]
    np.save("a=b.npy", ARRAYS[3])
    np.save("tokens.npy", ARRAYS[3])
    assert "4 inputs: 1 read, 3 random" in run(*arguments, "--random-inputs=3").stdout
    assert_outputs([*random, ARRAYS[3]])


def test_named_file_overrides_a_tensor_archive(run):
    np.savez("w.npz", **DOTTED)
    np.save("t.npy", np.int32([1, 2]))
    run("w.npz", "--input=tokens=t.npy")
    assert_outputs([*ARRAYS[:3], [1, 2]])


def test_unmatched_keys(run):
    np.savez("w.npz", **DOTTED, pruned=np.array(["text"]))
    np.save("t.npy", ARRAYS[3])
    result = run("w.npz", "--input=mask=t.npy", "--json")
    assert json.loads(result.stdout)["unused_keys"] == ["mask", "pruned"]
    assert "mask (t.npy) fits no input" in result.stderr
    assert "--input KEY=FILE" in run("t.npy", "--random-inputs=1", status=2).stderr
    np.savez("other.npz", a=ARRAYS[0])
    assert "none of the arrays" in run("other.npz", "--random-inputs=1", status=70).stderr


@pytest.mark.parametrize("arrays, messages", [
    ({"emb": 0, "tokenz": 3}, ["3 of 4 inputs are missing", "input3 (tokens): s32[2]", "tokenz"]),
    ({"norm": 1}, ["norm (w.npz) is ambiguous", LABELS[1], LABELS[2]]),
    ({"emb": 0, "input0": 0}, ["two arrays fit input0 (params['emb'])", "emb (w.npz)"]),
    (dict(zip(DOTTED, [3, 1, 2, 3])), ["w.npz: params.emb: wrong shape and dtype", LABELS[0]]),
])
def test_rejections_list_the_candidates(run, arrays, messages):
    np.savez("w.npz", **{key: ARRAYS[i] for key, i in arrays.items()})
    errors = run("w.npz", status=70).stderr
    assert [message for message in messages if message not in errors] == []
    assert not Path("out").exists()


def test_pickles_are_rejected(run):
    np.savez("objects.npz", **DOTTED, config=np.array({"a": 1}))
    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps(DOTTED))
    Path("old.pt").write_bytes(pickle.dumps(DOTTED))
    for name in ("objects.npz", "model.pt", "old.pt"):
        assert "pickle, which nxcc never loads" in run(name, status=70).stderr


@pytest.mark.parametrize("contents, message", [
    (encode_safetensors(DOTTED)[:-1], "tokens: truncated"),
    (encode_safetensors(DOTTED)[:40], "truncated: its header"),
    (encode_safetensors(DOTTED, dtype="F4"), "the dtype F4"),
    (encode_safetensors(DOTTED, data_offsets=[-8, 16]), "its offsets are -8 to 16"),
    (encode_safetensors(DOTTED, shape=[2**62, 8]), "overflows the array size"),
    (struct.pack("<Q", 2**31) + b"{}", "beyond the limit"),
    (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    (b"", "it is empty"),
], ids=range(8))
def test_corrupt_safetensors(run, contents, message):
    Path("w.safetensors").write_bytes(contents)
    assert message in run("w.safetensors", status=70).stderr


def test_corrupt_npz(nxcc):
    compile_identity(nxcc, ["f32[4096]"], ["w"])
    np.savez("w.npz", w=np.zeros(4096, np.float32))
    complete = Path("w.npz").read_bytes()
    for corrupted in (complete[:9000], complete[:9000] + b"\1" + complete[9001:]):
        Path("w.npz").write_bytes(corrupted)
        assert "corrupt or truncated" in nxcc("run", "m.neff", "w.npz", "--json", status=70).stderr


def test_labels_are_shown(nxcc, run):
    assert LABELS[1] in nxcc("neff-info", "m.neff").stdout
    inputs = json.loads(nxcc("neff-info", "m.neff", "--json").stdout)["inputs"]
    assert [(io_spec["name"], io_spec["label"]) for io_spec in inputs] == [
        (f"input{i}", label) for i, label in enumerate(LABELS)]


def test_summary_puts_non_finite_outputs_first(nxcc):
    compile_identity(nxcc, ["f32[3]"] * 30, [f"w{i}" for i in range(30)])
    arrays = {f"w{i}": np.float32([i, -1, 0.5]) for i in range(30)}
    np.savez("w.npz", **{**arrays, "w29": np.float32([np.nan, np.inf, 2])})
    lines = nxcc("run", "m.neff", "w.npz", "--output-dir=out").stdout.splitlines()
    assert lines[2].split() == ["output2", "f32[3]", "-1", "to", "2"]
    assert "output29" in lines[9] and "2; 1 NaN and 1 infinite" in lines[9]
    assert lines[11].startswith("30 outputs in out, 1 with NaN or infinity; executed in ")
    report = json.loads(nxcc("run", "m.neff", "w.npz", "--json").stdout)
    last = report["outputs"][29]
    assert (last["min"], last["max"], last["nans"], last["infinities"]) == (2, 2, 1, 1)
    assert (report["version"], report["passed"], last["file"]) == (1, None, None)
    assert report["inputs"][4]["key"] == "w4" and report["seconds"] > 0


def test_expect_compares_outputs(nxcc, run):
    np.savez("w.npz", **DOTTED)
    run("w.npz")

    def expect(*arguments, **options):
        return nxcc("run", "m.neff", "w.npz", "--expect=out", *arguments, **options)

    assert "as expected" in expect().stdout
    np.save("out/output1.npy", ARRAYS[1] + np.float32(0.005) * abs(ARRAYS[1]).max())
    expect()
    result = expect("--rtol=0.001", "--json", status=70)
    assert "1 of 4 outputs differs" in result.stderr
    assert [output["comparison"]["outside"]
            for output in json.loads(result.stdout)["outputs"]] == [0, 6, 0, 0]
    assert "output0.npy" in expect("--output-dir=out", status=70).stderr
    np.save("out/output1.npy", ARRAYS[1] * np.float32("nan"))
    assert "NaN" in expect(status=70).stdout
    np.save("out/output1.npy", ARRAYS[1].T)
    assert "wrong shape for output1" in expect(status=70).stderr
    Path("out/output0.npy").unlink()
    assert "cannot open out/output0.npy" in expect(status=70).stderr


@pytest.mark.parametrize("arguments, message", [
    (["--random-inputs=1"], "--output-dir is required"),
    (["--json", "--input=t.npy"], "KEY=FILE"),
    (["--json", "--profile"], "--trace"),
    (["--expect=out", "--rtol=-1"], "0 or more"),
])
def test_usage(nxcc, arguments, message):
    assert message in nxcc("run", "m.neff", *arguments, status=2).stderr


def test_positional_savez_arrays_bind_in_order(nxcc):
    arrays = list(np.arange(12, dtype=np.float32))
    compile_identity(nxcc, ["f32[]"] * 12, [f"x{i}" for i in range(12)])
    np.savez("a.npz", *arrays[:11], x11=arrays[11])
    nxcc("run", "m.neff", "a.npz", "--output-dir=out")
    assert_outputs(arrays)
    np.savez("a.npz", *arrays, arrays[0])
    assert "arr_12" in nxcc("run", "m.neff", "a.npz", "--output-dir=out", status=70).stderr


def write_sharded_checkpoint(**changes):
    """Writes DOTTED as two shards. The second has a stale copy of an array of the first."""
    keys = list(DOTTED)
    Path("ckpt").mkdir()
    Path("ckpt/1.safetensors").write_bytes(encode_safetensors({k: DOTTED[k] for k in keys[:2]}))
    Path("ckpt/2.safetensors").write_bytes(
        encode_safetensors({keys[0]: ARRAYS[0] + 1, **{k: DOTTED[k] for k in keys[2:]}}))
    weight_map = {key: f"{1 + i // 2}.safetensors" for i, key in enumerate(keys)} | changes
    path = Path("ckpt/model.safetensors.index.json")
    path.write_text(json.dumps({"metadata": {}, "weight_map": weight_map}, indent=2), "utf-8-sig")
    return path


def test_shard_index_selects_the_shard_of_each_key(run):
    run(write_sharded_checkpoint())
    assert_outputs()


@pytest.mark.parametrize("shard, message", [
    ("3.safetensors", "ckpt/3.safetensors is missing"),
    ("1.safetensors", "has no array tokens"),
    ("../2.safetensors", "without a directory"),
    ("model.safetensors.index.json", "expected a .npz or .safetensors file"),
])
def test_invalid_shard_index_is_rejected(run, shard, message):
    assert message in run(write_sharded_checkpoint(tokens=shard), status=70).stderr
