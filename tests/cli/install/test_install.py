"""A relocated installation, and plugins built against it."""
import shutil
import subprocess

import pytest
from project_paths import SOURCE
from installation import (EXAMPLE, Installation, build_example, get_build_option, install_build,
                          run_main_job, run_program)

STRICT = ["-pedantic-errors", "-Wall", "-Wextra", "-Werror"]


def test_installation_is_relocatable(nxcc, tmp_path):
    moved = Installation(install_build(tmp_path / "first").root.rename(tmp_path / "a b é"))
    (tmp_path / "link").symlink_to(moved.program)
    run_main_job(nxcc, tmp_path / "link", env={"HOME": None, "XDG_CACHE_HOME": None})
    (plugin_dir,) = moved.pkg_config("--variable=plugindir")
    assert moved.plugin_dir.samefile(plugin_dir)


def test_read_only_file_system(nxcc, tmp_path):
    copy = install_build(tmp_path / "copy")
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c",
             'mount --bind -o ro "$0" "$0" && ! test -w "$0" && exec "$@"', copy.root]
    if subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces are not available")

    def confined(*argv, program):
        return nxcc(*mount[1:], program, *argv, program=mount[0])

    confined.directory = tmp_path
    run_main_job(confined, copy.program)


def test_deleting_a_plugin_removes_only_its_command(nxcc, tmp_path):
    copy = install_build(tmp_path / "copy")
    (copy.plugin_dir / "check.so").unlink()
    assert "unknown command" in nxcc("check", program=copy.program, status=2).stderr
    run_main_job(nxcc, copy.program)
    shutil.rmtree(copy.plugin_dir)
    assert str(copy.plugin_dir) in nxcc("compile", program=copy.program, status=2).stderr


def test_link_for_frameworks_follows_its_option(tmp_path):
    link = install_build(tmp_path / "copy").program.with_name("neuronx-cc")
    assert link.is_symlink() == get_build_option("neuronx_cc_symlink")


@pytest.mark.parametrize("compiler, language, standard",
                         [("cc", "c", "c99"), ("c++", "c++", "c++11"), ("c++", "c++", "c++20")])
def test_header_is_strict_c_and_cxx(nxcc, tmp_path, compiler, language, standard):
    source = """#include <nxcc/plugin.h>
        const char *get_command_name(void) { return "tiny"; }
        int run_command(struct nxcc_host *h, int argc, char **argv)
        { (void)argv; return h->abi == NXCC_PLUGIN_ABI ? argc : 0; }
    """
    run_program(compiler, "-x", language, f"-std={standard}", *STRICT, "-shared", "-fPIC",
                *install_build(tmp_path / "copy").pkg_config("--cflags"), "-", "-o",
                tmp_path / "tiny.so",
                input=source)
    nxcc("tiny", "a", "b", env={"NXCC_PLUGIN_PATH": tmp_path}, status=3)


def test_example_builds_and_installs_with_meson(nxcc, tmp_path):
    copy = install_build(tmp_path / "the copy")
    run_program("meson", "setup", tmp_path / "build", EXAMPLE, env=copy.environment())
    run_program("meson", "install", "-C", tmp_path / "build")
    (tmp_path / "text").write_text("one\ntwo\n")
    assert nxcc("count", "text", program=copy.program).stdout == "2 text\n"
    assert "Count the lines" in nxcc("--help", program=copy.program).stdout
    assert "--unit" in nxcc("count", "--unti", program=copy.program, status=70).stderr
    assert "cannot read no" in nxcc("count", "no", program=copy.program, status=70).stderr


def test_plugin_built_against_abi_1(nxcc, tmp_path):
    env = build_example(tmp_path / "old", "-std=c99", *STRICT, "-I",
                        SOURCE / "tests" / "fixtures" / "abi-1")
    (tmp_path / "text").write_text("one\ntwo\n")
    result = nxcc("count", "-ubytes", "text", "--verbose=info", env=env)
    assert "8 text\n" in result.stdout and "reading text" in result.stdout
    assert "lines, bytes" in " ".join(nxcc("count", "--help", env=env).stdout.split())
