"""The compiler's part of the cache key: console scripts, upgrades and wrapper scripts."""
import os
import shutil
import sys
import venv
from pathlib import Path

import pytest
from cache_helpers import Cache
from process_helpers import write_script

PIP_BODY = r"""# -*- coding: utf-8 -*-
import re
import sys
from neuronxcc.driver.CommandDriver import main
if __name__ == '__main__':
    sys.argv[0] = re.sub(r'(-script\.pyw|\.exe)?$', '', sys.argv[0])
    sys.exit(main())
"""
NEW_PIP_BODY = """import sys
from neuronxcc.driver.CommandDriver import main
if __name__ == '__main__':
    sys.argv[0] = sys.argv[0].removesuffix('.exe')
    sys.exit(main())
"""
UV_BODY = """import sys
from neuronxcc.driver.CommandDriver import main
if __name__ == "__main__":
    if sys.argv[0].endswith("-script.pyw"):
        sys.argv[0] = sys.argv[0][:-11]
    elif sys.argv[0].endswith(".exe"):
        sys.argv[0] = sys.argv[0][:-4]
    sys.exit(main())
"""
TRAMPOLINE = "#!/bin/sh\n'''exec' %s \"$0\" \"$@\"\n' '''\n"
DRIVER = """import os, sys
from neuronxcc.version import VERSION
def main():
    os.execve(%r, sys.argv, {**os.environ, "RELEASE": VERSION})
"""


@pytest.fixture
def cache(nxcc, in_scratch):
    cache = Cache(nxcc)
    cache.backend = cache.install("$RELEASE", "backend/cc")
    nxcc.env.update(RELEASE="2.21", PYTHONDONTWRITEBYTECODE="1")
    return cache


def install_package(cache, import_root, version):
    """Installs a mock neuronxcc, and returns the file that holds its version."""
    package = import_root / "neuronxcc"
    for name, text in {"__init__.py": "", "driver/CommandDriver.py": DRIVER % str(cache.backend),
                       "version/__init__.py": f"VERSION = '{version}'"}.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(text)
    return package / "version/__init__.py"


def install_console_script(cache, template="#!%s\n" + PIP_BODY):
    """Makes neuronx-cc a console script of a new environment, and returns its site-packages."""
    prefix = cache.home / "venv"
    venv.create(prefix, symlinks=True)
    cache.vendor.write_text(template % (prefix / "bin/python"))
    return next(prefix.glob("lib/python*/site-packages"))


def replace_preserving_mtime(path, old, new):
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("template", [
    "#!%s\n" + PIP_BODY, "#!%s\n" + NEW_PIP_BODY, TRAMPOLINE + PIP_BODY,
    TRAMPOLINE % '"%s"' + PIP_BODY, TRAMPOLINE % "'%s'" + UV_BODY,
], ids=["pip", "new pip", "trampoline", "quoted trampoline", "uv"])
def test_console_script_hits_without_a_version_query_until_an_upgrade(cache, template):
    version_file = install_package(cache, install_console_script(cache, template), "2.21")
    assert [cache.hits(), cache.hits(), cache.version_queries] == [False, True, 1]
    replace_preserving_mtime(version_file, "2.21", "2.22")
    assert [cache.hits(), cache.hits(), cache.version_queries] == [False, True, 2]
    replace_preserving_mtime(version_file, "2.22", "2.21")
    assert cache.hits()


@pytest.mark.parametrize("search_path", ["{home}/overlay", "overlay"])
def test_package_that_shadows_the_installed_one_misses(cache, search_path):
    install_package(cache, install_console_script(cache), "2.21")
    cache.nxcc.env["PYTHONPATH"] = search_path.format(home=cache.home)
    assert [cache.hits(), cache.hits()] == [False, True]
    install_package(cache, cache.home / "overlay", "2.22")
    assert [cache.hits(), cache.hits()] == [False, True]


def test_pth_file_that_selects_another_package_misses(cache):
    pth_file = install_console_script(cache) / "neuron.pth"
    for version in ("2.21", "2.22"):
        install_package(cache, cache.home / version, version)
        pth_file.write_text(str(cache.home / version))
        assert [cache.hits(), cache.hits()] == [False, True]


def test_interpreter_from_the_path_is_queried_on_each_run(cache):
    site_packages = install_console_script(cache, "#!/usr/bin/env %s\n" + PIP_BODY)
    for version in ("2.21", "2.22"):
        install_package(cache, site_packages, version)
        assert [cache.hits(), cache.hits()] == [False, True]


@pytest.mark.parametrize("template", [
    '#!/bin/sh\nexec {backend} "$@" $EXTRA_FLAGS\n',
    '#!/usr/bin/env bash\nexec {backend} "$@"\n',
    "#!{python}\nimport os, sys\nos.execv('{backend}', sys.argv)\n",
    "#!{python}\nimport sys\nsys.argv += open('flags').read().split()\n" + PIP_BODY,
], ids=["sh", "bash", "python", "edited console script"])
def test_wrapper_script_is_not_cached_by_default(cache, template):
    install_package(cache, cache.vendor.parent, "2.21")
    Path("flags").touch()
    cache.vendor.write_text(template.format(backend=cache.backend, python=sys.executable))
    assert "NXCC_COMPILER_CHECK" in cache.compile().stderr
    assert not cache.hits() and not cache.entries
    explanation = cache.json("explain", "m.hlo", "--", "--target=trn1")
    assert explanation["reason"] == "unknown_input"
    assert "NXCC_COMPILER_CHECK" in explanation["message"]


def test_each_part_of_a_declared_identity_is_in_the_key(cache):
    def compile_twice(check, **env):
        return [cache.hits(env={"NXCC_COMPILER_CHECK": check, **env}) for _ in range(2)]

    write_script(cache.vendor, f'exec {cache.backend} "$@"')
    for check in ("content", "string:a", "string:b"):
        assert compile_twice(check) == [False, True]
    assert compile_twice("string:a", RELEASE="2.22") == [False, True]
    write_script(cache.vendor, f'exec {cache.backend} "$@" -O1')
    assert compile_twice("string:a") == [False, True]
    for flags in ("-O1", "-O2"):
        Path(f"{cache.vendor}.env").write_text(flags)
        assert compile_twice("cat %compiler%.env") == [False, True]


@pytest.mark.parametrize("check", ["cat missing; echo 1", "head -c 2000000 /dev/zero"])
def test_check_command_that_fails_disables_the_cache(cache, check):
    assert check in cache.compile(env={"NXCC_COMPILER_CHECK": check}).stderr
    assert not cache.entries


def test_identity_that_changes_during_the_compile_is_not_stored(cache):
    Path("flags").touch()
    result = cache.compile(env={"NXCC_COMPILER_CHECK": "cat flags", "AFTER": "echo -O1 > flags"})
    assert "not cached" in result.stderr and not cache.entries


def test_binary_needs_no_stated_identity(cache):
    shutil.copy(shutil.which("true"), cache.vendor)
    assert cache.json("explain", "m.hlo", "--", "--target=trn1")["reason"] == "model"
