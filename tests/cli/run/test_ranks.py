"""Modules that every rank runs, against NumPy models of the collectives."""
import json
import re

import neffs
import numpy as np
import pytest
from hlo_runner import LEVELS, draw_normal, round_to_format
from numpy.testing import assert_array_equal
from rank_runner import compile_ranks, make_iota, run_ranks, run_saved

GROUPS = [[2, 0, 5], [1, 4, 3]]
LISTED = "replica_groups={{2,0,5},{1,4,3}}"
GOLDEN = "--pipeline compile XLAInferGoldens BIRSim"
at_each_level = pytest.mark.parametrize("level", LEVELS)


def apply_by_group(groups, result):
    """`result(members, position)` for each rank."""
    actual = {rank: result(group, i) for group in groups for i, rank in enumerate(group)}
    return np.stack([actual[rank] for rank in sorted(actual)])


@at_each_level
@pytest.mark.parametrize("width", [3, 6000])
def test_each_collective_follows_the_order_of_its_groups(nxcc, level, width):
    x = make_iota(6, 3, width)
    lines = f"""sum = f32[3,{width}] all-reduce(x), {LISTED}, to_apply=add_f32
        rows = f32[9,{width}] all-gather(x), {LISTED}, dimensions={{0}}
        columns = f32[3,{3 * width}] all-gather(x), {LISTED}, dimensions={{1}}
        row = f32[1,{width}] reduce-scatter(x), {LISTED}, dimensions={{0}}, to_apply=add_f32
        part = f32[3,{width // 3}] reduce-scatter(x), {LISTED}, dimensions={{1}}, to_apply=add_f32
        swapped = f32[3,{width}] all-to-all(x), {LISTED}, dimensions={{1}}
        first = f32[3,{width}] collective-broadcast(x), replica_groups={{{{2,0,5}},{{1,4}}}}
        moved = f32[3,{width}] collective-permute(x), source_target_pairs={{{{0,1}},{{1,5}}}}
        ROOT t = (f32[3,{width}], f32[9,{width}], f32[3,{3 * width}], f32[1,{width}],
            f32[3,{width // 3}], f32[3,{width}], f32[3,{width}], f32[3,{width}])
            tuple(sum, rows, columns, row, part, swapped, first, moved)"""
    zeros = np.zeros_like(x[0])
    expected = [apply_by_group(GROUPS, result) for result in [
        lambda g, i: x[g].sum(0),
        lambda g, i: np.concatenate(x[g], 0),
        lambda g, i: np.concatenate(x[g], 1),
        lambda g, i: np.split(x[g].sum(0), 3, 0)[i],
        lambda g, i: np.split(x[g].sum(0), 3, 1)[i],
        lambda g, i: np.concatenate([np.split(x[r], 3, 1)[i] for r in g], 1),
    ]] + [[x[2], x[1], x[2], zeros, x[1], x[2]], [zeros, x[0], zeros, zeros, zeros, x[1]]]
    for actual, expected_value in zip(run_ranks(nxcc, lines, level, x=x), expected, strict=True):
        assert_array_equal(actual, expected_value)


@at_each_level
def test_four_group_modes_and_the_two_ids(nxcc, level):
    lines = """replica = u32[] replica-id()
        partition = u32[] partition-id()
        replicas = s32[2] all-gather(x), replica_groups={{1,0}}, dimensions={0}
        partitions = s32[1] collective-permute(x), channel_id=1, source_target_pairs={{0,2}}
        both = s32[6] all-gather(x), channel_id=1, replica_groups={{1,0}}, dimensions={0}
        flat = s32[3] all-gather(x), channel_id=1, replica_groups=[2,3]<=[3,2]T(1,0),
            use_global_device_ids=true, dimensions={0}
        ROOT t = (u32[], u32[], s32[2], s32[1], s32[6], s32[3])
            tuple(replica, partition, replicas, partitions, both, flat)"""
    actual = run_ranks(nxcc, lines, level, "replica_count=2, num_partitions=3",
                       x=make_iota(6, 1, dtype=np.int32) + 10)
    assert [each.tolist() for each in actual] == [
        [0, 0, 0, 1, 1, 1], [0, 1, 2, 0, 1, 2], [[13, 10], [14, 11], [15, 12]] * 2,
        [[0], [0], [10], [0], [0], [13]], [[13, 14, 15, 10, 11, 12]] * 6,
        [[10, 12, 14], [11, 13, 15]] * 3]


@at_each_level
def test_tuples_mixed_types_uneven_groups_and_the_threaded_scalar(nxcc, level):
    x, n, order = make_iota(3, 3), make_iota(3, 2, dtype=np.int32) + 2**30 // 2, make_iota(3)
    lines = """r = (f32[3], s32[2], f32[]) all-reduce(x, n, order), replica_groups={{0},{2,1}},
            to_apply=add_f32
        g = (f32[9], f32[]) all-gather(x, order), dimensions={0}
        s = (f32[1], f32[]) reduce-scatter(x, order), dimensions={0}, to_apply=maximum_f32
        y = f32[3] negate(x)
        p = (f32[3], f32[3], f32[3]) all-to-all(x, y, x)
        ROOT t = ((f32[3], s32[2], f32[]), (f32[9], f32[]), (f32[1], f32[]),
            (f32[3], f32[3], f32[3])) tuple(r, g, s, p)"""
    actual = run_ranks(nxcc, lines, level, x=x, n=n, order=order)
    expected = [apply_by_group([[0], [2, 1]], lambda g, i, a=a: a[g].sum(0)) for a in (x, n, order)]
    expected += [[x.ravel()] * 3, order, x[2].reshape(3, 1), order]
    expected += [[x[sender], -x[sender], x[sender]] for sender in range(3)]
    for each, expected_value in zip(actual, expected, strict=True):
        assert_array_equal(each, expected_value)


@at_each_level
def test_async_forms(nxcc, level):
    x = make_iota(2, 2)
    wrapped = """scatter { p = f32[2] parameter(0)
        ROOT s = f32[1] reduce-scatter(p), dimensions={0}, to_apply=add_f32 }"""
    lines = """r = f32[2] all-reduce-start(x), replica_groups={{0,1}}, to_apply=add_f32
        g = (f32[2], f32[4]) all-gather-start(x), dimensions={0}
        p = (f32[2], f32[2], u32[], u32[]) collective-permute-start(x), source_target_pairs={{0,1}}
        s = ((f32[2]), f32[1]) async-start(x), calls=scatter
        a = ((f32[2]), f32[2]) all-to-all-start(x), dimensions={0}
        ad = f32[2] all-to-all-done(a)
        sd = f32[1] async-done(s)
        pd = f32[2] collective-permute-done(p)
        gd = f32[4] all-gather-done(g)
        rd = f32[2] all-reduce-done(r)
        ROOT t = (f32[2], f32[4], f32[2], f32[1], f32[2]) tuple(rd, gd, pd, sd, ad)"""
    actual = run_ranks(nxcc, lines, level, computations=wrapped, x=x)
    assert [each.tolist() for each in actual] == [
        [[2, 4]] * 2, [[0, 1, 2, 3]] * 2, [[0, 0], [0, 1]], [[2], [4]], [[0, 2], [1, 3]]]


def test_custom_reducer(nxcc):
    hypot = """hypot { a = f32[] parameter(0) b = f32[] parameter(1) aa = f32[] multiply(a, a)
        bb = f32[] multiply(b, b) s = f32[] add(aa, bb) ROOT r = f32[] sqrt(s) }"""
    x = draw_normal(3, 5000)
    [actual] = run_ranks(nxcc, "ROOT y = f32[5000] all-reduce(x), to_apply=hypot", "--ranks=3",
                         computations=hypot, x=x)
    np.testing.assert_allclose(actual, [np.linalg.norm(x, axis=0)] * 3, rtol=1e-6)


def loop_until(limit, groups):
    """Doubles a value over each group until the group's largest reaches `limit`."""
    return f"""
        body {{ v = f32[] parameter(0) ROOT s = f32[] all-reduce(v), {groups}, to_apply=add_f32 }}
        more {{ v = f32[] parameter(0) top = f32[] all-reduce(v), {groups}, to_apply=maximum_f32
                limit = f32[] constant({limit}) ROOT r = pred[] compare(top, limit), direction=LT }}
        """


@at_each_level
def test_groups_may_loop_for_different_lengths(nxcc, level):
    [actual] = run_ranks(nxcc, "ROOT w = f32[] while(x), condition=more, body=body", level,
                         computations=loop_until(100, "replica_groups={{0,3},{1,2}}"),
                         x=np.float32([1, 20, 30, 2]))
    assert actual.tolist() == [192, 100, 100, 192]


BRANCHES = """
    left { v = f32[] parameter(0) ROOT total = f32[] all-reduce(v), to_apply=add_f32 }
    right { v = f32[] parameter(0) ROOT peak = f32[] all-reduce(v), to_apply=maximum_f32,
        metadata={op_name="pmax" source_file="net.py" source_line=9} }
    alone { v = f32[] parameter(0) ROOT n = f32[] negate(v) }"""


@at_each_level
@pytest.mark.parametrize("other, location", [
    ("right", "waits in all-reduce peak (pmax at net.py:9)"), ("alone", "has finished")])
def test_deadlock_reports_both_ranks_and_locations(nxcc, level, other, location):
    lines = f"ROOT c = f32[] conditional(p, x, x), true_computation=left, false_computation={other}"
    compile_ranks(nxcc, lines, f"{level} --ranks=3", computations=BRANCHES,
                  p=np.array([True, True, False]), x=make_iota(3))
    stderr = nxcc("run", "m.neff", "--input-dir=in", "--output-dir=out", status=70).stderr
    assert f"rank 0 waits in all-reduce total for rank 2, which {location}" in stderr
    assert not list(nxcc.directory.glob("out/**/*.npy"))


def test_results_do_not_depend_on_the_threads(nxcc):
    lines = """d = f32[96,200] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        e = f32[96,200] tanh(d)
        zero = f32[] constant(0)
        s = f32[200] reduce(e, zero), dimensions={0}, to_apply=add_f32
        ROOT y = (f32[96,200], f32[200]) all-reduce(d, s), to_apply=add_f32"""
    compile_ranks(nxcc, lines, "--ranks=8", x=draw_normal(8, 96, 700),
                  w=draw_normal(8, 700, 200, seed=1))
    alone = run_saved(nxcc, "--jobs=1")
    for flags in (["--jobs=2"], ["--jobs=3"], ["--jobs=2", "--profile"]):
        for actual, expected in zip(run_saved(nxcc, *flags), alone, strict=True):
            assert_array_equal(actual, expected)


ALL_REDUCE = "ROOT y = f32[2] all-reduce(x), %s to_apply=add_f32"


PERMUTE = "p = f32[2] collective-permute(x), source_target_pairs={{0,1}}\n"


@pytest.mark.parametrize("lines, header", [
    (ALL_REDUCE % "", ""),
    (ALL_REDUCE % "replica_groups={},", "num_partitions=1"),
    (ALL_REDUCE % "sharding={replicated},", ""),
    (ALL_REDUCE % "channel_id=1, replica_groups={{0}},", ""),
    (PERMUTE + ALL_REDUCE % "", ""),
    ("ROOT y = f32[2] all-to-all(x), dimensions={0}", ""),
    ("ROOT y = f32[2] collective-broadcast(x), replica_groups={}", ""),
    ("ROOT y = u32[] replica-id()", ""),
    ("ROOT y = u32[] partition-id()", ""),
])
def test_undetermined_rank_count_is_an_error(nxcc, lines, header):
    result = compile_ranks(nxcc, lines, header=header, status=70, x=make_iota(1, 2))
    assert "pass --ranks N" in result.stderr
    assert not (nxcc.directory / "m.neff").exists()
    assert "pass --ranks" in nxcc("check", "m.hlo", "--target=trn1").stdout
    compile_ranks(nxcc, lines, "--ranks=2" if PERMUTE in lines else "--ranks=1", header,
                  x=make_iota(1, 2))


def test_header_can_state_one_rank(nxcc):
    compile_ranks(nxcc, ALL_REDUCE % "", header="replica_count=1", x=make_iota(1, 2))


def test_replica_id_with_partition_id_needs_both_counts(nxcc):
    lines = "r = u32[] replica-id() p = u32[] partition-id() ROOT y = u32[] subtract(r, p)"
    result = compile_ranks(nxcc, lines, "--ranks=2", status=70, x=make_iota(2, 2))
    assert "neither num_partitions nor replica_count" in result.stderr
    [actual] = run_ranks(nxcc, lines, header="replica_count=2", x=make_iota(2, 2))
    assert actual.tolist() == [0, 1]


def test_rank_count_survives_dead_collective_elimination(nxcc):
    lines = """unused = f32[2] all-reduce(x), replica_groups={{0,1,2}}, to_apply=add_f32
               ROOT y = f32[2] negate(x)"""
    assert_array_equal(run_ranks(nxcc, lines, x=make_iota(3, 2)), [-make_iota(3, 2)])


TRANSFER = """order = f32[] constant(1)
    zero = f32[] constant(0)
    zeros = f32[2] broadcast(zero), dimensions={}
    r = (f32[2], f32[]) all-reduce(%s, order), replica_groups={{0,1}}, to_apply=add_f32
    ROOT y = %s get-tuple-element(r), index=%d"""


@pytest.mark.parametrize("lines, flags, header, message, checks", [
    (ALL_REDUCE % "replica_groups={{0,2,4,6}},", "", "", "rank 1 of 7 is in none", True),
    (ALL_REDUCE % "replica_groups={{0,1}},", "--ranks=4", "", "rank 2 of 4 is in none", True),
    (TRANSFER % ("x", "f32[]", 1), "", "", "one stage of a pipeline: this all-reduce sends", True),
    (TRANSFER % ("zeros", "f32[2]", 0), "", "", "pipeline: this all-reduce receives", True),
    (ALL_REDUCE % "", "--ranks=5000", "", "runs at most 4096", True),
    (ALL_REDUCE % "replica_groups={{0,1,2}},", "--ranks=2", "", "names rank 2", False),
    (ALL_REDUCE % "replica_groups={{0,1}},", "", "num_partitions=2", "names replica 1", False),
    (ALL_REDUCE % "replica_groups={{0,1},{1,2}},", "", "", "rank 1 is repeated", False),
    (ALL_REDUCE % "", "--ranks=2", "replica_count=4", "is written for 4 ranks", False),
    ("ROOT y = f32[4] all-gather(x), dimensions={0}", "--ranks=3", "", "groups of 2 ranks", False),
    ("ROOT y = f32[2] all-to-all(x), dimensions={0}", "--ranks=3", "", "split evenly", False),
])
def test_compile_rejects_what_run_does_not_support(nxcc, lines, flags, header, message, checks):
    assert message in compile_ranks(nxcc, lines, flags, header, status=70, x=make_iota(1, 2)).stderr
    assert not (nxcc.directory / "m.neff").exists()
    result = nxcc("check", "m.hlo", "--target=trn1", *flags.split(), status=0 if checks else 70)
    assert checks or message in result.stdout + result.stderr


PAIR_SUM = "replica_groups={{0,1}}, to_apply=add_f32"
STAGE_OPERANDS = """order = f32[] constant(1)
    zeros = s32[2] constant({0, 0})
    converted = f32[2] convert(zeros)
    cleared = f32[2] multiply(x, converted)
    packed = (f32[2], f32[]) tuple(cleared, order)
    unpacked = f32[2] get-tuple-element(packed), index=0
"""
SENDER = "sender { x = f32[2] parameter(0)\n" + TRANSFER % ("x", "f32[]", 1) + "}"


@pytest.mark.parametrize("lines, header, message", [
    (TRANSFER % ("x", "f32[]", 1), "replica_count=2", "all-reduce sends"),
    ("ROOT y = f32[] call(x), to_apply=sender", "", "all-reduce sends"),
    (STAGE_OPERANDS + f"""r = (f32[2], f32[2], f32[]) all-reduce(x, x, order), {PAIR_SUM}
     ROOT y = f32[] get-tuple-element(r), index=2""", "", "all-reduce sends"),
    (STAGE_OPERANDS + f"ROOT y = (f32[2], f32[]) all-reduce(unpacked, order), {PAIR_SUM}",
     "", "all-reduce receives"),
    (STAGE_OPERANDS + f"ROOT y = f32[2] all-reduce(converted), {PAIR_SUM}",
     "", "all-reduce receives"),
    (STAGE_OPERANDS + """ROOT y = (f32[4], f32[]) all-gather(converted, order),
     replica_groups={{0,1}}, dimensions={0}""", "", "all-gather receives"),
    (STAGE_OPERANDS + """r = (f32[2], f32[]) all-reduce(x, order), replica_groups={{0},{1}},
     to_apply=add_f32
     gradient = f32[2] get-tuple-element(r), index=0
     ROOT y = (f32[2], f32[]) all-reduce(gradient, order), """ + PAIR_SUM, "", "may be one stage"),
], ids=["header", "callee", "two tensors", "computed zeros", "no scalar", "all-gather",
        "optimizer step"])
def test_pipeline_stage_is_rejected(nxcc, lines, header, message):
    result = compile_ranks(nxcc, lines, "", header, SENDER, status=70, x=make_iota(2, 2))
    assert message in result.stderr and "stage of a pipeline" in result.stderr
    compile_ranks(nxcc, lines, "--ranks=2", header, SENDER, x=make_iota(2, 2))


def test_ranks_flag_overrides_pipeline_stage_detection(nxcc):
    [actual] = run_ranks(nxcc, TRANSFER % ("x", "f32[]", 1), "--ranks=2", x=make_iota(2, 2))
    assert actual.tolist() == [2, 2]


@pytest.mark.parametrize("header, status", [("", 0), ("replica_count=2", 70)])
def test_format_1_runs_unless_its_count_of_ranks_is_ambiguous(nxcc, header, status):
    compile_ranks(nxcc, ALL_REDUCE % "replica_groups={{0,1}},", header=header, x=make_iota(2, 2))
    path = nxcc.directory / "m.neff"
    older = b'{"format_version": 1, "optlevel": 2, "jobs": 0, "arena_bytes": 0}'
    path.write_bytes(neffs.patch_host_neff(path.read_bytes(), {"host.json": older}))
    stderr = nxcc("run", "m.neff", "--input-dir=in", "--output-dir=out", status=status).stderr
    assert ("compile the model again" in stderr) == bool(status)


def test_narrow_sum_of_ranks_is_rounded_once_unless_disabled(nxcc):
    lines = """h = bf16[] convert(x)
               s = bf16[] all-reduce(h), replica_groups={{0,1,2}}, to_apply=add_bf16
               ROOT y = f32[] convert(s)"""
    x = np.float32([256, 0.25, -256])
    assert_array_equal(run_ranks(nxcc, lines, x=x), 0.25)
    assert_array_equal(run_ranks(nxcc, lines, "--disable-mixed-precision-accumulation", x=x), 0)


def test_auto_cast_narrows_what_is_reduced(nxcc):
    x = draw_normal(2, 2)
    actual = run_ranks(nxcc, ALL_REDUCE % "", "--ranks=2 --auto-cast=all", x=x)
    assert_array_equal(actual[0][1], round_to_format(round_to_format(x).sum(0)))


def test_golden_comparison_reports_the_rank(nxcc):
    lines = "square = f32[2] multiply(x, x)\n" + (ALL_REDUCE % "").replace("(x)", "(square)")
    flags = "--ranks=3 --auto-cast=all --auto-cast-type=fp16 --temp-dir=work"
    x = np.float32([[1, 2], [3, 4], [5, 300]])
    assert "the worst of 3" in compile_ranks(nxcc, lines, f"{flags} {GOLDEN}", x=x).stderr
    compile_ranks(nxcc, lines, f"{flags} --images in/rank0/input0.npy", x=x)
    images = " ".join(f"in/rank{rank}/input0.npy" for rank in range(3))
    stderr = compile_ranks(nxcc, lines, f"{flags} --images {images}", status=70, x=x).stderr
    assert "square [multiply] overflows fp16" in stderr
    assert "tolerance: square [multiply] on rank 2" in stderr
    assert_array_equal(np.load(nxcc.directory / "work/value_output0-rank1.npy"), (x * x).sum(0))


def test_profile_trace_and_neff_info_report_ranks(nxcc):
    compile_ranks(nxcc, ALL_REDUCE % "", "--ranks=3", x=make_iota(3, 2))
    table = nxcc("run", "m.neff", "--input-dir=in", "--output-dir=out", "--profile",
                 "--trace=t.json").stdout
    assert re.search(r" 3  all-reduce +y ", table) and "summed over 3 ranks" in table
    events = json.loads((nxcc.directory / "t.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert [tracks[e["tid"]] for e in events if e.get("cat") == "all-reduce"] == \
        ["rank 0", "rank 1", "rank 2"]
    assert re.search(r"Ranks +3, each with", nxcc("neff-info", "m.neff").stdout)


def test_invalid_input_is_reported_with_its_rank_before_anything_runs(nxcc):
    compile_ranks(nxcc, ALL_REDUCE % "", "--ranks=3", x=make_iota(3, 2))
    path = nxcc.directory / "in/rank2/input0.npy"
    for corrupt in (lambda: np.save(path, make_iota(3)), path.unlink):
        corrupt()
        stderr = nxcc("run", "m.neff", "--input-dir=in", "--output-dir=out", status=70).stderr
        assert re.search(r"rank ?2", stderr) and "input0" in stderr
        assert not list(nxcc.directory.glob("out/**/*.npy"))


def test_saved_state_preserves_the_ranks(nxcc):
    compile_ranks(nxcc, ALL_REDUCE % "", "--ranks=2 --temp-dir=work", x=make_iota(2, 2))
    assert "nxcc_ranks=2" in (nxcc.directory / "work/sg00/Frontend.hlo").read_text()


@at_each_level
def test_collective_reduce_produces_the_sum_to_the_first_member_and_zeros_to_the_rest(nxcc, level):
    x, n = make_iota(6, 3) + 1, make_iota(6, 2, dtype=np.int32) + 1
    lines = f"""one = f32[3] collective-reduce(x), {LISTED}, channel_id=1,
            use_global_device_ids=true, to_apply=add_f32
        two = (f32[3], s32[2]) collective-reduce(x, n), replica_groups={{{{1,0}}}}, channel_id=2,
            to_apply=add_f32
        ROOT t = (f32[3], (f32[3], s32[2])) tuple(one, two)"""
    actual = run_ranks(nxcc, lines, level, "replica_count=2, num_partitions=3", x=x, n=n)
    all_ranks = [[3, 4, 5, 0, 1, 2]]
    for each, groups, a in zip(actual, [GROUPS, all_ranks, all_ranks], [x, x, n], strict=True):
        assert_array_equal(each, apply_by_group(groups, lambda g, i: a[g].sum(0) * (i == 0)))
