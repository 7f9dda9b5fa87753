"""Helpers for the tests that install nxcc, or build it or a plugin as a user would."""
import json
import os
import shlex
import subprocess

import numpy
import pytest
from project_paths import BUILD, SOURCE

EXAMPLE = SOURCE / "examples" / "plugin"
MODEL = SOURCE / "examples" / "transformer.hlo"


def run_program(*argv, env=None, **options):
    """Runs `argv`, asserts exit status 0, and returns its stdout."""
    merged = {k: str(v) for k, v in {**os.environ, **(env or {})}.items()}
    result = subprocess.run([str(argument) for argument in argv], env=merged, text=True,
                            capture_output=True, timeout=1800, **options)
    assert result.returncode == 0, f"{argv}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def get_build_option(name):
    options = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    return next(option["value"] for option in options if option["name"] == name)


class Installation:
    """An installed copy under `root`, which is never the prefix that it was configured for."""

    def __init__(self, root):
        self.root = root
        self.program = self.find("bin/nxcc")
        self.plugin_dir = self.find("nxcc/plugins")

    @classmethod
    def of(cls, build, root):
        run_program("meson", "install", "-C", build, "--no-rebuild", "--destdir", root)
        return cls(root)

    def find(self, pattern):
        (path,) = self.root.rglob(pattern)
        return path

    def environment(self):
        return {"PKG_CONFIG_PATH": self.find("nxcc.pc").parent,
                "PATH": f"{self.program.parent}:{os.environ['PATH']}"}

    def pkg_config(self, option):
        return shlex.split(run_program("pkg-config", option, "nxcc", env=self.environment()))


def install_build(directory):
    if len(get_build_option("plugins")) < 5:
        pytest.skip("this build is trimmed")
    return Installation.of(BUILD, directory)


def build_example(directory, *flags):
    directory.mkdir(exist_ok=True)
    run_program("cc", "-shared", "-fPIC", *flags, EXAMPLE / "count.c", "-o",
                directory / "vendor.so")
    return {"NXCC_PLUGIN_PATH": directory}


def run_main_job(nxcc, program, **options):
    """Compiles, inspects and runs the example, and returns its result."""
    nxcc("compile", MODEL, "--target", "trn1", "-o", "m.neff", program=program, **options)
    assert "output0" in nxcc("neff-info", "m.neff", program=program, **options).stdout
    nxcc("run", "m.neff", "--random-inputs", 1, "--output-dir", "out", program=program, **options)
    logits = numpy.load(nxcc.directory / "out" / "output0.npy")
    assert logits.shape == (16, 100) and numpy.isfinite(logits).all() and logits.std() > 0
    return logits
