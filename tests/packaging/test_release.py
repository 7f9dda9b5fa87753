"""Packaging: trimmed builds, Debian packages, pip installs, and the wheel."""
import re
import shutil
import sys

import numpy
import pytest
from project_paths import SOURCE
from installation import MODEL, Installation, get_build_option, run_main_job, run_program

QUICK = ["-Doptimization=0", "-Ddebug=false", "-Dwerror=true"]
pytestmark = pytest.mark.skipif(get_build_option("b_sanitize") != "none",
                                reason="these make builds of their own, so once is enough")


def test_build_without_a_model_reader_needs_no_protobuf(tmp_path):
    log = run_program("meson", "setup", tmp_path, SOURCE, "-Dplugins=front", "-Dtests=disabled")
    assert not [name for name in ("protobuf", "protoc", "dnnl") if name in log.lower()]


def test_trimmed_build(nxcc, tmp_path):
    build = tmp_path / "build"
    log = run_program(SOURCE / "scripts" / "build", build, *QUICK, "-Dplugins=neff-info",
                      "-Dtests=disabled", "-Dneuronx_cc_symlink=true")
    assert "dnnl" not in log.lower()
    copy = Installation.of(build, tmp_path / "copy")
    assert [path.name for path in copy.plugin_dir.iterdir()] == ["neff-info.so"]

    nxcc("compile", MODEL, "--target", "trn1")
    link = copy.program.with_name("neuronx-cc")
    assert "output0" in nxcc("neff-info", "file.neff", program=link).stdout
    assert "unknown command" in nxcc("compile", program=copy.program, status=2).stderr


def test_clone_to_tarball_to_packages_without_optional_libraries(nxcc, tmp_path):
    if not (SOURCE / ".git").exists() or not shutil.which("dpkg-deb"):
        pytest.skip("needs a git checkout and dpkg")
    clone, build, packages = tmp_path / "clone", tmp_path / "dist", tmp_path / "packages"
    run_program("git", "clone", "--depth=1", SOURCE.as_uri(), clone)
    run_program("meson", "setup", build, clone, "-Dplugins=", "-Dtests=disabled")
    run_program("meson", "dist", "-C", build, "--no-tests", "--formats=gztar")
    run_program("tar", "-xf", *build.glob("meson-dist/*.tar.gz"), "-C", tmp_path)
    (unpacked,) = tmp_path.glob("nxcc-*")
    run_program(unpacked / "scripts" / "package", packages, *QUICK, "-Donednn=disabled",
                "-Dlibdw=disabled", env={"NXCC_BUILD_DIR": tmp_path / "build", "NXCC_WHEEL": "no"})

    files = {path.name.split("_")[0]: path for path in packages.iterdir()}
    options = (SOURCE / "meson_options.txt").read_text()
    plugins = re.findall(r"'([\w-]+)'", re.search(r"choices: \[(.*?)\]", options, re.S)[1])
    assert set(files) == {"nxcc", "nxcc-dev", "python3-nxcc",
                          *(f"nxcc-plugin-{name}" for name in plugins)}
    assert "nxcc (= " in run_program("dpkg-deb", "--field", files["nxcc-plugin-run"], "Depends")
    assert ".so" not in run_program("dpkg-deb", "--contents", files["nxcc"])
    for path in files.values():
        run_program("dpkg-deb", "--extract", path, tmp_path / "root")
    for name in files:
        documents = tmp_path / "root/usr/share/doc" / name
        assert "no licence" in (documents / "copyright").read_text()
        assert run_program("dpkg-parsechangelog", "-SSource", "-l",
                           documents / "changelog.gz") == "nxcc\n"
    assert "code from libuv1" in (tmp_path / "root/usr/share/doc/nxcc/copyright").read_text()

    # Only the order of the sums differs between the two builds.
    expected = run_main_job(nxcc, nxcc.path)
    actual = run_main_job(nxcc, Installation(tmp_path / "root").program)
    numpy.testing.assert_allclose(actual, expected, atol=1e-4 * abs(expected).max())


def pip_install(root, *arguments):
    """Installs into an environment with an existing neuronx-cc, which must be preserved."""
    run_program(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", root)
    (root / "bin/neuronx-cc").write_text("AWS's")
    run_program(root / "bin/python", "-m", "pip", "install", "--no-index", "--no-cache-dir",
                "--no-build-isolation", *arguments)
    assert (root / "bin/neuronx-cc").read_text() == "AWS's"
    return root / "bin/nxcc"


@pytest.mark.parametrize("form", ["git", "archive"])
def test_pip_builds_from_source(nxcc, tmp_path, form):
    pytest.importorskip("mesonpy")
    if not (SOURCE / ".git").exists():
        pytest.skip("needs a git checkout")
    # pip makes a partial clone, and git 2.47 recurses without end on one of a shallow checkout.
    clone = tmp_path / "clone"
    run_program("git", "clone", "--depth=1", SOURCE.as_uri(), clone)
    shutil.rmtree(clone / ".git")
    for arguments in (["init"], ["add", "--force", "."], ["commit", "--message=all"]):
        run_program("git", "-c", "user.name=test", "-c", "user.email=", *arguments, cwd=clone)
    source = f"git+{clone.as_uri()}"
    if form == "archive":
        run_program(sys.executable, "-c", "import mesonpy; mesonpy.build_sdist('..')", cwd=clone)
        (source,) = tmp_path.glob("nxcc-*.tar.gz")
    program = pip_install(tmp_path / "env", "--config-settings=setup-args=-Dplugins=neff-info",
                          source)
    nxcc("compile", MODEL, "--target", "trn1")
    script = "import nxcc; print(nxcc.command('neff-info', 'file.neff')['target'])"
    assert nxcc("-c", script, program=program.with_name("python")).stdout == "host\n"
    assert (tmp_path / "env/share/man/man1/nxcc.1").exists()


def test_wheel_bundles_its_libraries(nxcc, tmp_path):
    if not shutil.which("micromamba") or not shutil.which("dpkg-query"):
        pytest.skip("needs micromamba, for auditwheel, and dpkg")
    run_program(SOURCE / "scripts" / "package-wheel", tmp_path, "-Doptimization=0")
    program = pip_install(tmp_path / "env", *tmp_path.glob("nxcc-*-py3-none-manylinux*.whl"))
    linked = run_program("ldd", program, *(tmp_path / "env/lib/nxcc/plugins").iterdir(),
                         *(tmp_path / "env/lib/nxcc/adapters").glob("*/*.so*"))
    outside = {name for name, path in re.findall(r"(lib\w+)\S* => (\S+)", linked)
               if not path.startswith(str(tmp_path))}
    assert outside <= {"libc", "libm", "libmvec", "libz", "libgcc_s"} and "libjansson" in linked
    script = ("import ctypes, nxcc; ctypes.CDLL('libnrt.so.1').nrt_init;"
              "print(nxcc.emulate(target='trn1').report().peak_memory_bytes)")
    assert nxcc("emulate", "--target=trn1", "--", program.with_name("python"), "-c", script,
                program=program).stdout == "[0, 0]\n"
    expected = run_main_job(nxcc, nxcc.path)
    numpy.testing.assert_allclose(run_main_job(nxcc, program), expected,
                                  atol=1e-4 * abs(expected).max())
