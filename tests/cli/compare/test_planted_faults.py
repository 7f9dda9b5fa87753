"""`compare` names the layer of a fault that is planted in a JAX decoder."""
import json
import random
import subprocess

import numpy as np
import planted_decoder
import pytest
from planted_decoder import FAULT_FORMATS, Size, get_file_name, make_inputs, plant_fault


@pytest.fixture(scope="module")
def model_directory(jax_python, tmp_path_factory):
    directory = tmp_path_factory.mktemp("decoders")
    subprocess.run([jax_python, planted_decoder.__file__], cwd=directory, check=True)
    return directory


def run_compare(nxcc, model, inputs, *flags, status=70):
    (nxcc.directory / "model.hlo").write_text(model)
    np.savez(nxcc.directory / "inputs.npz", **inputs)
    return json.loads(nxcc("compare", "model.hlo", "inputs.npz", "--target=trn1", "--jobs=1",
                           "--auto-cast=all", "--json", *flags, status=status).stdout)


def is_in_layer(site, layer, is_scanned):
    scopes = (site["scope"] or "").split("/")
    return "layers" in scopes and site["iteration"] == layer if is_scanned \
        else f"layer{layer}" in scopes


def test_the_faulty_layer_is_named_first_in_95_of_100_cases(nxcc, model_directory):
    misses = []
    for seed in range(100):
        rng = random.Random(seed)
        is_scanned, is_training = rng.random() < 0.5, rng.random() < 0.5
        fault, layer = rng.choice(list(FAULT_FORMATS)), rng.randrange(Size().layer_count)
        inputs = make_inputs(Size(), seed)
        name = get_file_name(is_scanned, is_training)
        model = plant_fault((model_directory / name).read_text(), inputs, fault, layer)
        report = run_compare(nxcc, model, inputs, f"--auto-cast-type={FAULT_FORMATS[fault]}")
        sites = [report["first_mismatch"], *report["casts"][:1]]
        sites += [report["first_non_finite"]] if fault == "overflow" else []
        if not all(site and is_in_layer(site, layer, is_scanned) for site in sites):
            misses.append((seed, name, fault, layer, report["summary"]))
    assert len(misses) <= 5, misses


def test_suggestion_for_two_faults_is_small_and_passes(nxcc, model_directory):
    inputs = make_inputs(Size(), 0)
    model = (model_directory / get_file_name(False, False)).read_text()
    model = plant_fault(plant_fault(model, inputs, "integer", 1), inputs, "constant", 3)
    report = run_compare(nxcc, model, inputs, "--suggest", "--rtol=0.05")
    assert sorted(report["keep_f32"]) == ["Decoder/layer1/attention/rotary", "Decoder/layer3/mlp"]
    assert report["executions"] <= 40 and 0.75 < report["suggestion"]["cast_flop_share"] < 0.9
    run_compare(nxcc, model, inputs, "--rtol=0.05",
                *(f"--keep-f32={pattern}" for pattern in report["keep_f32"]), status=0)
