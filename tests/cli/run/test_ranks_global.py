"""Modules with global shapes: manual regions in Shardy's and GSPMD's forms, and `check`."""
import json
from pathlib import Path

import numpy as np
import pytest
from hlo_runner import LEVELS, run_compiled
from numpy.testing import assert_array_equal
from rank_runner import compile_text, format_model, make_iota

GLOBAL_IDS = "channel_id=1, use_global_device_ids=true"
# Each rank of the mesh a=2, b=3 adds 100 times its number to its tile, and sums the tiles along b.
BODY = f"""body {{
    tile = f32[2,2] parameter(0)
    id = u32[] partition-id()
    number = f32[] convert(id)
    hundred = f32[] constant(100)
    mark = f32[] multiply(number, hundred)
    marks = f32[2,2] broadcast(mark), dimensions={{}}
    marked = f32[2,2] add(tile, marks)
    sum = f32[2,2] all-reduce(tile), {GLOBAL_IDS}, replica_groups=%s, to_apply=add_f32
    ROOT both = (f32[2,2], f32[2,2]) tuple(marked, sum)
}}"""
CALL = """c = (f32[2,2], f32[2,2]) call(local), to_apply=body
    marked = f32[2,2] get-tuple-element(c), index=0
    sum = f32[2,2] get-tuple-element(c), index=1"""
RESULT = "(f32[6,4], f32[4,2])"
X = make_iota(4, 6)


def format_meshes(mesh):
    return f"frontend_attributes={{xla.sdy.meshes={{mesh = #sdy.mesh<{mesh}>}}}}"


def format_shardy_marker(direction, operands, shardings, axes='"a", "b"'):
    target, key = {"in": ("GlobalToLocal", "in"), "out": ("LocalToGlobal", "out")}[direction]
    listed = ", ".join(f"<@mesh, {each}>" for each in shardings)
    per_value = json.dumps(f"#sdy.sharding_per_value<[{listed}]>")
    manual = json.dumps(f"#sdy<manual_axes{{{axes}}}>")
    return (f'custom-call({operands}), custom_call_target="xla.sdy.{target}Shape", '
            f"custom_call_has_side_effect=true, frontend_attributes="
            f"{{xla.sdy.{key}_shardings={per_value},xla.sdy.manual_axes={manual}}}")


def format_shardy(a='"a"', b='"b"', axes='"a", "b"'):
    return f"""local = f32[2,2] {format_shardy_marker("in", "x", [f"[{{{a}}}, {{{b}}}]"], axes)}
        {CALL}
        ROOT y = {RESULT} """ + format_shardy_marker(
        "out", "marked, sum", [f"[{{{b}}}, {{{a}}}]", f"[{{{a}}}, {{}}]"], axes)


def format_gspmd_marker(name, shape, operand, target, sharding):
    return (f'{name} = {shape} custom-call({operand}), custom_call_target="{target}", '
            f"sharding={{{sharding}}}\n")


def format_gspmd(tiled="devices=[2,3]<=[6]", transposed="devices=[3,2]<=[2,3]T(1,0)",
                 rows="devices=[2,1,3]<=[6]"):
    return (format_gspmd_marker("tiled", "f32[4,6]", "x", "Sharding", tiled) +
            format_gspmd_marker("local", "f32[2,2]", "tiled", "SPMDFullToShardShape", "manual") +
            CALL + "\n" +
            format_gspmd_marker("m", "f32[2,2]", "marked", "Sharding", "manual") +
            format_gspmd_marker("turned", "f32[6,4]", "m", "SPMDShardToFullShape", transposed) +
            format_gspmd_marker("s", "f32[2,2]", "sum", "Sharding", "manual") +
            format_gspmd_marker("rows", "f32[4,2]", "s", "SPMDShardToFullShape",
                                f"{rows} last_tile_dim_replicate") +
            f"ROOT y = {RESULT} tuple(turned, rows)")


def compute_expected(order):
    """`order` has the rank at each mesh index."""
    tiles = X.reshape(2, 2, 3, 2).transpose(0, 2, 1, 3)
    marked = tiles + 100 * np.reshape(order, (2, 3, 1, 1))
    return marked.transpose(1, 2, 0, 3).reshape(6, 4), tiles.sum(1).reshape(4, 2)


IN_ORDER, SHUFFLED = range(6), [4, 0, 2, 5, 3, 1]
FORMS = {
    "shardy": (format_shardy(), format_meshes('["a"=2, "b"=3]'), "[2,3]<=[6]", IN_ORDER),
    "own order": (format_shardy(), format_meshes(f'["a"=2, "b"=3], device_ids={SHUFFLED}'),
                  "{{4,0,2},{5,3,1}}", SHUFFLED),
    "sub-axes": (format_shardy('"m":(1)2', '"m":(2)3', '"m"'), format_meshes('["m"=6]'),
                 "[2,3]<=[6]",
                 IN_ORDER),
    "some axes": (format_shardy('"a", "free"', '"b", ?'), format_meshes('["a"=2, "b"=3, "free"=2]'),
                  "{{0,2,4},{1,3,5},{6,8,10},{7,9,11}}", range(0, 12, 2)),
    "gspmd": (format_gspmd(), "", "[2,3]<=[6]", IN_ORDER),
    "gspmd, stated": (format_gspmd(), "num_partitions=6", "[2,3]<=[6]", IN_ORDER),
    "gspmd, listed": (format_gspmd("devices=[2,3]4,0,2,5,3,1", "devices=[3,2]4,5,0,3,2,1",
                                   "devices=[2,1,3]4,0,2,5,3,1"), "", "{{4,0,2},{5,3,1}}",
                      SHUFFLED),
}


def make_region(form):
    lines, header, groups, _ = FORMS[form]
    return format_model(lines, header, BODY % groups, x=X)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("form", FORMS)
def test_region_runs_on_every_rank_of_its_mesh(nxcc, level, form):
    compile_text(nxcc, make_region(form), level)
    for actual, expected in zip(run_compiled(nxcc, x=X), compute_expected(FORMS[form][3]),
                                strict=True):
        assert_array_equal(actual, expected)
    report = json.loads(nxcc("check", "m.hlo", "--target=trn1", "--json").stdout)
    assert report["global_shapes"] and report["ranks"] == (12 if form == "some axes" else 6)


def test_tiling_is_not_a_transpose_for_precision_flags(nxcc):
    compile_text(nxcc, make_region("shardy"), "--fast-math fast-relayout-fp8e4 --pipeline compile "
                 "XLAInferGoldens BIRSim --rtol=0 --atol=0")


def test_casts_apply_and_are_attributed_inside_a_region(nxcc):
    stderr = compile_text(nxcc, make_region("gspmd"), "--auto-cast=all --auto-cast-type=fp8_e4m3 "
                          "--pipeline compile XLAInferGoldens BIRSim", status=70).stderr
    assert "first value to overflow: mark [multiply]" in stderr and "] on rank 1" in stderr


@pytest.mark.parametrize("level", LEVELS)
def test_region_in_a_loop(nxcc, level):
    computations = f"""
        shift {{ t = f32[1] parameter(0) ROOT p = f32[1] collective-permute(t), channel_id=1,
                     source_target_pairs={{{{0,1}},{{1,2}},{{2,0}}}} }}
        step {{ v = f32[3] parameter(0)
                local = f32[1] {format_shardy_marker("in", "v", ['[{"a"}]'], '"a"')}
                c = f32[1] call(local), to_apply=shift
                ROOT g = f32[3] {format_shardy_marker("out", "c", ['[{"a"}]'], '"a"')} }}
        more {{ v = f32[3] parameter(0) head = f32[1] slice(v), slice={{[0:1]}}
                first = f32[] reshape(head) one = f32[] constant(1)
                ROOT r = pred[] compare(first, one), direction=NE }}"""
    x = make_iota(3)
    compile_text(nxcc, format_model("ROOT w = f32[3] while(x), condition=more, body=step",
                                    format_meshes('["a"=3]'), computations, x=x), level)
    assert run_compiled(nxcc, x=x).tolist() == [1, 2, 0]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("order", [IN_ORDER, SHUFFLED])
def test_nested_regions(nxcc, level, order):
    columns, rows = ['[{}, {"b"}]'], ['[{"a"}, {}]']
    computations = f"""
        inner {{ t = f32[2,2] parameter(0) id = u32[] partition-id() number = f32[] convert(id)
                 numbers = f32[2,2] broadcast(number), dimensions={{}}
                 ROOT marked = f32[2,2] multiply(t, numbers) }}
        outer {{ v = f32[2,6] parameter(0)
                 l = f32[2,2] {format_shardy_marker("in", "v", columns, '"b"')}
                 c = f32[2,2] call(l), to_apply=inner
                 g = f32[2,6] {format_shardy_marker("out", "c", columns, '"b"')}
                 ROOT r = f32[2,6] reverse(g), dimensions={{1}} }}"""
    lines = f"""l = f32[2,6] {format_shardy_marker("in", "x", rows, '"a"')}
                c = f32[2,6] call(l), to_apply=outer
                ROOT g = f32[4,6] {format_shardy_marker("out", "c", rows, '"a"')}"""
    header = format_meshes(f'["a"=2, "b"=3], device_ids={list(order)}')
    compile_text(nxcc, format_model(lines, header, computations, x=X), level)
    numbers = np.kron(np.reshape(order, (2, 3)), np.ones((2, 2)))
    assert_array_equal(run_compiled(nxcc, x=X), (X * numbers)[:, ::-1])


@pytest.mark.parametrize("text, message", [
    (make_region("gspmd").replace("devices=[2,3]<=[6]", "devices=[1,6]<=[6]"),
     "local: the host back end cannot run this manual region: its sharding does not turn"),
    (make_region("gspmd").replace("call(local)", "call(n)").replace(
        "\nc = (", " n = f32[2,2] negate(local) c = ("),
     "n: the host back end cannot run this manual region: its body is not one call"),
    (make_region("shardy").replace("{}]>", r'{}], unreduced={\"b\"}>'), "unreduced"),
    (make_region("gspmd").replace("tuple(turned, rows)", "tuple(turned, r)").replace(
        "ROOT y", "r = f32[4,2] all-reduce(rows), to_apply=add_f32 ROOT y"),
     "all-reduce r: it is outside every manual region"),
], ids=["misfit", "no call", "unreduced", "outside"])
def test_other_regions_are_rejected_by_name(nxcc, text, message):
    assert message in compile_text(nxcc, text, status=70).stderr
    nxcc("check", "m.hlo", "--target=trn1")


def check_model(nxcc, text, *flags, status=0):
    (nxcc.directory / "m.hlo").write_text(text)
    return nxcc("check", "m.hlo", "--target=trn2", *flags, status=status).stdout


LAYER = """HloModule layer, num_partitions=8
ENTRY main {
  x = bf16[64,65536] parameter(0), sharding={replicated}
  w = bf16[65536,%d] parameter(1)%s
  ROOT y = bf16[64,%d] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}"""


@pytest.mark.parametrize("columns, sharding, held, status", [
    (2**19, "devices=[1,8]<=[8]", 2**16, 0),
    (2**19 + 1, "devices=[1,8]<=[8]", 2**16 + 1, 0),
    (2**19, "devices=[1,4,2]<=[8] last_tile_dim_replicate", 2**17, 0),
    (2**19, "devices=[1,2,4]<=[8] last_tile_dim_replicate", 2**18, 70),
    (2**19, "replicated", 2**19, 70),
    (2**19, "unknown", 2**19, 70),
    (2**19, None, 2**19, 70),
])
def test_memory_is_counted_for_each_rank(nxcc, columns, sharding, held, status):
    text = LAYER % (columns, f", sharding={{{sharding}}}" if sharding else "", columns)
    report = json.loads(check_model(nxcc, text, "--json", status=status))
    assert report["ranks"] == 8
    assert report["memory"]["input_bytes"] == 2 * 65536 * (64 + held)
    # An open output is sharded like `w`, but Shardy replicates one that the mesh does not divide.
    assert report["memory"]["output_bytes"] == 2 * 64 * (columns if columns % 8 else held)
    assert ("on each rank" in check_model(nxcc, text, status=status)) == bool(status)


@pytest.mark.parametrize("text", [
    *(LAYER % (8, f", sharding={{{sharding}}}", 8) for sharding in [
        "nonsense", "devices=[1,8]<=", "devices=[1,8]<=[4]", "devices=[1,8]0,1", "devices=[0,8]0",
        "devices=[1,8]<=[2,4]T(0,0)", "{replicated}, {split}", "last_tile_dim_replicate"]),
    make_region("shardy").replace("@mesh", "@missing"),
])
def test_malformed_sharding_is_an_error(nxcc, text):
    assert "cannot parse the sharding" in compile_text(nxcc, text, status=70).stderr
    result = nxcc("check", "m.hlo", "--target=trn2", status=70)
    assert "cannot parse the sharding" in result.stdout + result.stderr


def test_unknown_sharding_type_in_binary_hlo_is_an_unknown_attribute(nxcc):
    (nxcc.directory / "m.hlo").write_text(LAYER % (8, ", sharding={manual}", 8))
    nxcc("shrink", "m.hlo", "-o", "m.pb", "--test", "grep -aqP '\\x02\\x08\\x04'")
    path = nxcc.directory / "m.pb"
    path.write_bytes(path.read_bytes().replace(b"\x02\x08\x04", b"\x02\x08\x63"))
    assert "the sharding type" in nxcc("compile", "m.pb", "--target=trn1", status=70).stderr
    assert "the sharding type" in nxcc("check", "m.pb", "--target=trn1").stdout


@pytest.mark.parametrize("form, inputs, outputs", [
    ("shardy", 16, 32), ("gspmd", 16, 32), ("some axes", 8, 16)])
def test_region_boundary_determines_io_sharding(nxcc, form, inputs, outputs):
    memory = json.loads(check_model(nxcc, make_region(form), "--json"))["memory"]
    assert (memory["input_bytes"], memory["output_bytes"]) == (inputs, outputs)


def test_replicated_weight_counts_at_full_size(nxcc):
    lines = f"""local = f32[8] {format_shardy_marker("in", "w", ["[{}]"])}
                c = f32[8] call(local), to_apply=body
                ROOT g = f32[48] {format_shardy_marker("out", "c", ['[{"a", "b"}]'])}"""
    text = format_model(lines, format_meshes('["a"=2, "b"=3]'),
                        "body { t = f32[8] parameter(0) ROOT n = f32[8] negate(t) }",
                        w=make_iota(8))
    assert json.loads(check_model(nxcc, text, "--json"))["memory"]["needed_bytes"] == 64


def test_check_lists_the_collectives_and_their_bytes(nxcc):
    text = format_model("""r = f32[1024] all-reduce(x), replica_groups=[2,4]<=[8], to_apply=add_f32
                         ROOT g = f32[8192] all-gather(r), dimensions={0}""", x=make_iota(1024))
    listed = json.loads(check_model(nxcc, text, "--json"))["collectives"]
    keys = ["instruction", "groups", "group_size", "bytes", "sent_bytes", "times"]
    assert [[each[key] for key in keys] for each in listed] == \
        [["g", 1, 8, 4096, 7 * 4096, 1], ["r", 2, 4, 4096, 6144, 1]]
    printed = check_model(nxcc, text)
    assert "Ranks: 8" in printed and "6.0 KiB  all-reduce over 2 groups of 4: r" in printed


def test_shrink_extracts_a_collective_with_its_ranks(nxcc):
    (nxcc.directory / "m.hlo").write_text(make_region("shardy"))
    nxcc("shrink", "m.hlo", "-o", "small.pb", "--test", "grep -aq all-reduce")
    report = json.loads(nxcc("check", "small.pb", "--target=trn1", "--json").stdout)
    assert report["ranks"] == 6 and report["instructions"] < 8
    assert [each["group_size"] for each in report["collectives"]] == [3]
    nxcc("compile", "small.pb", "--target=trn1")


def test_regions_from_jax_produce_xlas_results(nxcc, jax_python):
    nxcc(Path(__file__).with_name("jax_regions.py"), ".", program=jax_python)
    models = sorted([*nxcc.directory.glob("*.mlir"), *nxcc.directory.glob("*.hlo")])
    assert len(models) == 32
    for model in models:
        nxcc("compile", model, "--target=trn1", "-o", "m.neff")
        nxcc("run", "m.neff", "x.npy", "--output-dir=out")
        expected = np.load(nxcc.directory / f"{model.name.split('.')[0]}.npy")
        np.testing.assert_allclose(np.load(nxcc.directory / "out/output0.npy"), expected, atol=1e-4,
                                   err_msg=model.name)
