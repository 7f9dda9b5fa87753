"""A change to any component of the cache key is a miss; any other change is a hit."""
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from cache_helpers import Cache, encode_bytecode, encode_field, encode_kernel_config, encode_module
from compile_helpers import LAYER
from process_helpers import write_script

KERNEL = "AwsNeuronCustomNativeKernel"
MLIR = 'module @m {\n func.func @main() {\n  %s\n  return loc("f"("a.py":%d:1 to :9))\n }\n}\n'


@pytest.fixture
def cache(nxcc, in_scratch):
    return Cache(nxcc)


def write_file(path, content):
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)


def assert_keys_differ(cache, variants):
    """Asserts that each compile function in `variants` misses once, then hits with its own NEFF."""
    created = []
    for hits in variants:
        assert not hits(), len(created)
        created.append(Path("file.neff").read_text())
    for hits, neff in zip(variants, created):
        assert hits() and Path("file.neff").read_text() == neff


def write_model(cache, content):
    def hits():
        write_file("m.hlo", content)
        return cache.hits()
    return hits


def test_flags_and_their_order_are_in_the_key(cache):
    lines = [
        "", "-O1", "-O2", "-O1 -O2", "-O2 -O1", "--target=trn2", "--target=trn2 --lnc=1",
        "--arch=trn1", "--model-type=transformer", "--auto-cast=all --fast-math=none",
        "--fast-math=none --auto-cast=all", "--enable-saturate-infinity", "--jobs=2",
        "--enable-mixed-precision-accumulation", "--disable-mixed-precision-accumulation",
        "--enable-internal-neff-wrapper", "--tensorizer-options=--a", "--tensorizer-options=--b",
        "--internal-backend-options=--a", "--tensorizer-options=--a --tensorizer-options=--b",
        "--tensorizer-options=--b --tensorizer-options=--a", "--new", "--new=1", "--new=2",
        "--new 1 2", "--new 2 1", "--new 12", "--new --newer", "--newer --new",
        "--auto-cast=fp4", "--internal-new=1", "--io-config={}",
    ]
    lines = [line.split() for line in lines] + [["--new", "1 2"], ["--new", ""]]
    assert_keys_differ(cache, [lambda line=line: cache.hits(*line) for line in lines])


def test_each_flag_is_in_the_key_except_nxcc_and_output_flags(cache):
    settings = json.loads(cache.compile("--dry-run", "--json").stdout)["settings"]
    line = ["explain", "m.hlo", "--", "--target=trn1"]
    cache.compile()
    same = set()
    for name, setting in settings.items():
        argument = f"--{name}" if isinstance(setting["value"], bool) else f"--{name}=1"
        result = cache.nxcc("cache", "--json", *line, argument, status=None)
        if result.returncode == 0 and json.loads(result.stdout)["hit"]:
            same.add(name)
    assert len(settings) > 100
    assert same <= {"output", "verbose", "logfile", "logfile-verbose", "dry-run", "json", "ranks",
                    "ignore-unknown-attributes", "timeout", "memory-limit", "report", "crash-dir",
                    "fork-subcommand"}


def test_file_names_logging_and_flag_syntax_are_not_in_the_key(cache):
    assert not cache.hits("--framework", "XLA", "-O1")
    neff = Path("file.neff").read_text()
    shutil.copy("m.hlo", "other name.pb")
    assert cache.hits("--optlevel=1", "--logfile=x.log", "--verbose=35", "--framework=XLA",
                      "--logfile-verbose", "debug", "--output", "a.neff", "--timeout=100",
                      "--report=r.json", f"--cache={cache.root}", model="other name.pb",
                      env={"NXCC_CACHE": None})
    assert Path("a.neff").read_text() == neff
    assert json.loads(Path("r.json").read_text())["activity"]["pass"] == "cache-hit"


def test_cache_works_when_invoked_as_neuronx_cc(cache, tmp_path):
    link = tmp_path / "front/neuronx-cc"
    link.parent.mkdir()
    link.symlink_to(cache.nxcc.path)
    env = {"PATH": f"{link.parent}:{cache.nxcc.env['PATH']}"}
    assert [cache.hits(program=link, env=env) for _ in range(2)] == [False, True]


def test_variables_are_in_the_key_except_runtime_and_wrapper_variables(cache):
    settings = [{}, {"NEURON_SCRATCHPAD_PAGE_SIZE": 512}, {"NEURON_SCRATCHPAD_PAGE_SIZE": 1024},
                {"NEURON_REMAT_A": 1}, {"NEURON_NEW": ""}, {"NEURON_NEW": "hush-hush"},
                {"XLA_FLAGS": "--xla_a=1"}, {"TF_CPP_VMODULE": "a"}, {"NEURON_FRAMEWORK_DEBUG": 1}]
    assert_keys_differ(cache, [lambda env=env: cache.hits(env=env) for env in settings])
    assert cache.hits(env={"NEURON_RT_NUM_CORES": 2, "NEURON_CC_FLAGS": "--cache_dir=x", "RANK": 3,
                           "NEURON_COMPILE_CACHE_URL": "y", "NEURON_EXTRACT_GRAPHS_ONLY": 0})
    for expected in (False, True):
        assert cache.hits(env={"NEURON_WORK": cache.home}) == expected
    assert not any(b"hush" in path.read_bytes() for path in cache.entries)


def test_unknown_proto_field_is_in_the_key(cache):
    models = [encode_module(), encode_module(instruction=encode_field(999, 1)),
              encode_module(instruction=encode_field(999, 2)),
              encode_module(metadata=encode_field(99, "a")),
              encode_module(module=encode_field(99, "a")),
              encode_module(metadata=encode_field(2, "other op")),
              encode_module(instruction=encode_field(43, "a")),
              encode_module(instruction=encode_field(43, "b")), encode_field(1, encode_module()),
              encode_field(1, encode_module()) + encode_field(3, 1),
              LAYER, LAYER.replace("negate(product)", "negate(product), new=1"),
              LAYER.replace("layer/tanh", "layer/act"), MLIR % ("", 1), MLIR % ("a.b", 1),
              encode_bytecode(), encode_bytecode(constant=1), encode_bytecode(["a"]), "no model",
              "no model at all"]
    assert_keys_differ(cache, [write_model(cache, model) for model in models])


@pytest.mark.parametrize("before, after", [
    (encode_module(), encode_module(metadata=encode_field(3, "a.py") + encode_field(4, 7)
                                    + encode_field(15, 1), module=encode_field(17, "a"))),
    (encode_field(1, encode_module(metadata=encode_field(4, 1))),
     encode_field(1, encode_module(metadata=encode_field(4, 1000)))),
    (LAYER, LAYER.replace("layer.py", "/a/b.py").replace("source_line=7", "source_line=1234")),
    (MLIR % ("", 1), MLIR.replace("a.py", "b/c.py") % ("", 200)),
    (encode_bytecode(line=3), encode_bytecode(line=3000)),
], ids=["proto", "wrapped", "text", "mlir", "bytecode"])
def test_moving_a_line_of_python_still_hits(cache, before, after):
    assert [write_model(cache, model)() for model in (before, after)] == [False, True]


def test_what_jax_writes_hits_after_a_line_has_moved(cache, jax_python):
    write_file("export.py", """import sys, jax
for name, gap, factor in [("a", 0, 2.0), ("b", 300, 2.0), ("c", 0, 3.0)]:
    scope = {"jax": jax}
    exec(compile("\\n" * gap + f"f = lambda x: jax.numpy.sin(x) * {factor}", "m.py", "exec"), scope)
    lowered = jax.jit(scope["f"]).lower(1.0)
    open(name + ".mlir", "w").write(lowered.as_text(debug_info=True))
    lowered.compiler_ir().operation.write_bytecode(open(name + ".mlirbc", "wb"))
    exported = jax.export.export(jax.jit(scope["f"]))(1.0)
    open(name + ".vhlo", "wb").write(exported.mlir_module_serialized)
""")
    cache.nxcc("export.py", program=jax_python)
    for form in ("mlir", "mlirbc", "vhlo"):
        assert Path(f"a.{form}").read_bytes() != Path(f"b.{form}").read_bytes()
        assert [cache.hits(model=f"{name}.{form}") for name in "abc"] == [False, True, False], form


def format_call(form, target, config):
    return {
        "proto": encode_module(instruction=encode_field(28, target) + encode_field(43, config)),
        "text": f'HloModule m\nENTRY e {{\n  ROOT k = f32[] custom-call(), '
                f'custom_call_target="{target}", backend_config="{config}"\n}}\n',
        "mlir": MLIR % (f'stablehlo.custom_call @{target}() {{backend_config = "{config}"}}', 1),
        "bytecode": encode_bytecode([target, config]),
    }[form]


@pytest.mark.parametrize("form", ["proto", "text", "mlir", "bytecode"])
@pytest.mark.parametrize("target, config", [
    (KERNEL, encode_kernel_config),
    ("AwsNeuronCustomOp", lambda path, grid=0: f"version=1.0;name=f;path={path};grid={grid};"),
], ids=["nki", "c++"])
def test_kernel_is_keyed_by_contents_not_path(cache, tmp_path, form, target, config):
    def hits(name, content, **extra):
        if content:
            write_file(name, content)
        write_file("m.hlo", format_call(form, target, config(tmp_path / name, **extra)))
        return cache.hits()

    assert [hits("k", "one"), hits("longer name", "one"), hits("k", "two")] == [False, True, False]
    assert not hits("k", "one", grid=2)
    assert not hits("gone", None) and not hits("gone", None)


def write_kernel_model(kernel_path, **config):
    write_file("m.hlo", format_call("text", KERNEL, encode_kernel_config(kernel_path, **config)))


@pytest.mark.parametrize("directory, name", [
    ("kernel", "nisa/f.mlir"), ("kernel", "constant.npy"), ("kernel", "data/table.bin"),
    (".", "nisa/f.mlir"), (".", "constant.npy"),
])
def test_sibling_file_of_a_kernel_is_in_the_key(cache, directory, name):
    sibling = Path(directory, name)
    sibling.parent.mkdir(parents=True, exist_ok=True)
    write_file(f"{directory}/k.klir", "kernel")
    write_kernel_model(cache.home / directory / "k.klir")
    assert [cache.hits(), cache.hits()] == [False, True]
    for content in ("1", "2"):
        write_file(sibling, content)
        assert [cache.hits(), cache.hits()] == [False, True]
    write_file(f"{directory}/other.klir", "another kernel")
    assert cache.hits()
    assert "not cached" in cache.compile("-O1", env={"AFTER": f"echo > {sibling}"}).stderr


def test_nki_cache_expands_to_a_directory_whose_path_does_not_count(cache):
    def hits(root):
        return cache.hits(env={"NKI_COMPILE_CACHE_URL": cache.home / root})

    Path("a/hash/nisa").mkdir(parents=True)
    names = ["hash/k.klir", "hash/nisa/f.mlir", "table"]
    for name in names:
        write_file(f"a/{name}", "1")
    shutil.copytree("a", "b")
    write_kernel_model("{nki_cache}/hash/k.klir", table="{nki_cache}/table")
    assert [hits("a"), hits("b")] == [False, True]
    for name in names:
        write_file(f"b/{name}", "2")
        assert [hits("b"), hits("b")] == [False, True]
    explanation = cache.json("explain", "m.hlo", "--", "--target=trn1",
                             env={"NKI_COMPILE_CACHE_URL": None})
    assert f"/var/tmp/nki-intermediate-cache-uid{os.getuid()}/hash/k.klir" in explanation["message"]


def test_file_named_by_a_variable_is_in_the_key(cache):
    for content in ("1", "2"):
        write_file("config", content)
        assert [cache.hits(env={"NEURON_CONFIG": "config"}) for _ in range(2)] == [False, True]


def test_weights_past_the_depth_limit_are_not_cached(cache):
    Path("d/weights" + "/nested" * 9).mkdir(parents=True)
    write_file("d/graph.hlo", LAYER)
    assert not cache.hits(model="d") and not cache.entries


def test_trace_directory_weights_are_in_the_key(cache):
    Path("d/weights").mkdir(parents=True)
    write_file("d/graph.hlo", LAYER)
    write_file("d/metadata.json",
               '{"model_files": "graph.hlo", "weights": {"0": "x", "1": "weights/w"}}')
    write_file("d/x", "x")
    write_file("d/weights/w", "w")
    assert not cache.hits(model="d")
    shutil.copytree("d", "e")
    assert cache.hits("-o", "e/m.neff", "--logfile=e/log", model="e") and cache.hits(model="e")
    for name, content in [("x", "y"), ("weights/w", "v"), ("x.meta", "{}"), ("weights/new", ""),
                          ("graph.hlo", LAYER + " "),
                          ("metadata.json", '{"weights": {"1": "x", "0": "weights/w"}}')]:
        write_file(f"d/{name}", content)
        assert [cache.hits(model="d") for _ in range(2)] == [False, True], name
    np.save("d/unlisted.npy", np.zeros(1))
    assert not cache.hits(model="d")


@pytest.mark.parametrize("flag", ["--io-config=%s", "--new=%s", "--tensorizer-options=-a --b=%s"])
def test_file_named_by_a_flag_is_in_the_key(cache, flag):
    for name, content, hits in [("c", "1", False), ("c", "1", True), ("c", "2", False),
                                ("d", "2", flag.startswith("--io"))]:
        write_file(name, content)
        assert cache.hits(flag % name) == hits


@pytest.mark.parametrize("flags, env", [
    (["--pipeline", "compile", "SaveTemps"], {}), (["--pipeline", "compile", "NewJob"], {}),
    (["--pipeline=tensorize"], {}), (["--temp-dir=w"], {}), (["--submit-metrics"], {}),
    (["--internal-compiler-debug-mode=all"], {}), (["--query-compute-placement"], {}),
    (["--tensorizer-options=--a --print-nki"], {}), (["--dump-everything"], {}),
    (["--state=in:Frontend:out:Backend"], {}), (["--new=./aws"], {}), (["--new=aws"], {}),
    (["-o", "/dev/null"], {}),
    (["second.hlo"], {}), ([], {"XLA_FLAGS": "--xla_dump_to=x"}),
], ids=str)
def test_request_for_extra_outputs_bypasses_the_cache(cache, flags, env):
    cache.compile()
    assert not cache.hits(*flags, env=env) and not cache.hits(*flags, env=env)
    assert len(cache.entries) == 1


def test_piped_model_is_forwarded_unmodified(cache):
    for name in ("-", "/dev/stdin"):
        assert not cache.hits(model=name, input=LAYER, env={"AFTER": "cat > got"})
        assert Path("got").read_text() == LAYER
    assert not cache.entries


@pytest.mark.parametrize("change", [
    "echo >> m.hlo", "cp m.hlo old; echo >> m.hlo; sleep 0.02; cat old > m.hlo", "echo 2 > c",
    "echo > written.txt", "echo '#' >> $0",
])
def test_input_that_changes_during_the_compile_is_not_stored(cache, change):
    write_file("c", "1")
    result = cache.compile("--io-config=c", "--new=written.txt", env={"AFTER": change})
    assert "not cached" in result.stderr and not cache.entries


def test_same_compiler_elsewhere_hits_but_a_script_that_adds_flags_does_not(cache):
    cache.compile()
    copy = cache.install("2.21.0+aa", "other/neuronx-cc")
    assert cache.hits(f"--vendor-cc={copy}")
    assert not cache.hits("--vendor-cc", write_script(Path("other/o1"), f'exec {copy} "$@" -O1'),
                          env={"NXCC_COMPILER_CHECK": "content"})


def test_compiler_without_a_version_is_not_cached(cache):
    write_script(cache.vendor, '[ "$1" != --version ] && echo neff > file.neff')
    result = cache.compile(env={"NXCC_COMPILER_CHECK": "content"})
    assert "--version` failed" in result.stderr and not cache.entries


def test_host_backend_does_not_use_the_cache(cache):
    cache.compile("--backend=host")
    with_cache = Path("file.neff").read_bytes()
    cache.compile("--backend=host", env={"NXCC_CACHE": None})
    assert Path("file.neff").read_bytes() == with_cache and not cache.root.exists()
