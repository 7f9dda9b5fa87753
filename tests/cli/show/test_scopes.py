"""Scopes in --format dot, --format model-explorer and --around."""
import json
import re
import shutil
import subprocess

import pytest

LAYER_COUNT = 12


def format_model():
    """Each layer has a product in attn, a call in mlp, and a residual sum of its own."""
    lines = ["sum0 = f32[8,8] parameter(0)"]
    for n in range(LAYER_COUNT):
        scope = f'metadata={{op_name="jit(f)/net/layer{n}'
        lines += [f"w{n} = f32[8,8] parameter({n + 1})",
                  f"d{n} = f32[8,8] dot(sum{n}, w{n}), lhs_contracting_dims={{1}}, "
                  f'rhs_contracting_dims={{0}}, {scope}/attn/dot_general"}}',
                  f'c{n} = f32[8,8] call(d{n}), to_apply=activate, {scope}/mlp"}}',
                  f'sum{n + 1} = f32[8,8] add(sum{n}, c{n}), {scope}/add"}}']
    return ('HloModule m\nactivate { x = f32[8,8] parameter(0)\n'
            'ROOT t = f32[8,8] tanh(x), metadata={op_name="tanh"} }\n'
            "ENTRY main {\n" + "\n".join(lines) + "\n}")


@pytest.fixture
def show(nxcc):
    (nxcc.directory / "m.hlo").write_text(format_model())
    return lambda *flags, **options: nxcc("show", "m.hlo", *flags, **options)


def parse_dot(text):
    """Returns the boxes' titles, and the edges between titles."""
    titles = dict(re.findall(r"(n\d+) \[.*?<b>(.*?)</b>", text))
    return (sorted(titles.values()),
            sorted((titles[a], titles[b]) for a, b in re.findall(r"(n\d+) -> (n\d+)", text)))


def test_default_depth_draws_a_chain_of_layers(show):
    layers = [f"layer{n}" for n in range(LAYER_COUNT)]
    assert parse_dot(show("--format=dot").stdout) == (sorted(layers),
                                                      sorted(zip(layers, layers[1:])))


@pytest.mark.parametrize("depth, box_count, cluster_count", [
    (0, 1, 0), (1, 1, 0), (2, LAYER_COUNT, 1), (3, 3 * LAYER_COUNT, 1 + LAYER_COUNT),
    (4, 1 + 4 * LAYER_COUNT, 1 + 3 * LAYER_COUNT)])
def test_depth_collapses_scopes(show, depth, box_count, cluster_count):
    text = show("--format=dot", "--depth", depth).stdout
    assert (len(parse_dot(text)[0]), text.count("subgraph cluster")) == (box_count, cluster_count)
    if shutil.which("dot"):
        drawn = subprocess.run(["dot", "-Tsvg"], input=text, text=True, capture_output=True)
        assert (drawn.returncode, drawn.stderr) == (0, "")


@pytest.mark.parametrize("name", ["net/layer3", "layer3", "layer3/"])
def test_around_draws_a_scope_and_its_neighbors(show, name):
    titles, edges = parse_dot(show("--format=dot", "--around", name, "--depth=1").stdout)
    assert titles == ["attn", "mlp", "net/layer2", "net/layer4", "other instructions"]
    assert ("net/layer2", "attn") in edges and ("other instructions", "net/layer4") in edges


def test_around_extracts_a_scope_as_a_model(nxcc, show):
    show("--around=layer3", "-o", "part.hlo")
    entry = json.loads(nxcc("show", "part.hlo", "--json").stdout)["computations"][-1]
    assert sorted(item["name"] for item in entry["instructions"]) == [
        "c3", "d3", "sum3", "sum4", "w3"]
    nxcc("check", "part.hlo", "--target=trn1")


def test_reshape_belongs_to_its_scope(nxcc, show):
    (nxcc.directory / "m.hlo").write_text(
        format_model().replace("call(d3), to_apply=activate", "reshape(d3)"))
    assert " reshape(" in show("--around=layer3").stdout
    assert "other instructions" not in show("--format=dot").stdout


@pytest.mark.parametrize("flags, status, message", [
    ("--around=attn", 70, "12 scopes end in it"),
    ("--format=html", 2, "--target"),
    ("--format=html --target=trn1 --around=layer3", 2, "omit --around")])
def test_invalid_requests(show, flags, status, message):
    assert message in show(*flags.split(), status=status).stderr


@pytest.mark.parametrize("flags, node_count", [([], 1 + 4 * LAYER_COUNT), (["--around=layer3"], 4)])
def test_model_explorer_has_scopes_as_layers_and_costs_as_attributes(show, flags, node_count):
    collection = json.loads(show("--format=model-explorer", *flags).stdout)
    (graph,) = collection["graphs"]
    nodes = {node["id"]: node for node in graph["nodes"]}
    assert (collection["label"], len(nodes)) == ("m.hlo", node_count)
    assert all(edge["sourceNodeId"] in nodes
               for node in nodes.values() for edge in node["incomingEdges"])
    (activation,) = [node for node in nodes.values() if node["namespace"] == "net/layer3/mlp"]
    product = nodes[activation["incomingEdges"][0]["sourceNodeId"]]
    assert (product["label"], product["namespace"]) == ("dot", "net/layer3/attn")
    assert {"key": "flops", "value": "1.0 kFLOP"} in product["attrs"]
    assert graph["groupNodeAttributes"]["net/layer3"]["parameters"] == "256 B"
