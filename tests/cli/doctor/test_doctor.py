"""nxcc doctor, and nxcc front."""
import json
import shlex

import pytest

STARTS = "#!/bin/sh\necho 'NeuronX Compiler version 2.21.0.0+abc' >&2\n"


@pytest.fixture
def vendor(nxcc, tmp_path):
    path = tmp_path / "venv" / "neuronx-cc"
    path.parent.mkdir()
    path.write_text(STARTS)
    path.chmod(0o755)
    nxcc.env.update(PATH=f"{path.parent}:/usr/bin:/bin", HOME=str(tmp_path / "it's $HOME"))
    nxcc.env.pop("NXCC_BACKEND")
    nxcc.env.pop("XDG_DATA_HOME", None)
    return path


def parse_checks(result):
    return {(check["check"], check["status"]): check
            for check in json.loads(result.stdout)["checks"]}


def install_shim(nxcc, line, **options):
    program = shlex.quote(str(nxcc.path))
    return nxcc("-c", f'eval "$({program} front)" && {line}', program="sh", **options)


def test_valid_installation_passes(nxcc, vendor):
    result = nxcc("doctor", "--json")
    report, seen = json.loads(result.stdout), parse_checks(result)
    assert (report["ok"], report["vendor"], report["vendor_version"], report["in_front"]) == (
        True, str(vendor), "2.21.0.0+abc", False)
    assert {name for name, _ in seen} == {"vendor", "front", "plugins", "kernels", "onednn",
                                          "memory", "cache"}
    assert all(check["next_step"] for (_, status), check in seen.items() if status != "ok")
    assert "nxcc front" in nxcc("doctor").stdout
    assert "portable vectors" in nxcc("doctor", env={"NXCC_MAX_ISA": "portable"}).stdout


def test_front_preserves_the_vendor_and_is_idempotent(nxcc, vendor):
    for _ in range(2):
        result = install_shim(nxcc, "neuronx-cc --version && neuronx-cc doctor --json")
        assert "2.21.0.0+abc" in result.stderr
        assert ("front", "ok") in parse_checks(result)
        assert "warm compiler process" in parse_checks(result)["torch", "note"]["detail"]
    assert "nothing was replaced" in nxcc("front", "--directory", vendor.parent, status=70).stderr
    assert vendor.read_text() == STARTS
    assert "colon" in nxcc("front", "--directory=a:b", status=70).stderr


@pytest.mark.parametrize("script, detail", [
    ("#!/no/such/python\n", "does not start"),
    ("#!/bin/sh\nprintf 'Traceback\\nImportError: libx.so\\n' >&2; exit 1\n", "ImportError: libx"),
    ("#!/bin/sh\necho hello\n", "hello"),
])
def test_invalid_vendor(nxcc, vendor, script, detail):
    vendor.write_text(script)
    assert detail in parse_checks(nxcc("doctor", "--json", status=70))["vendor",
                                                                       "problem"]["detail"]


def test_missing_vendor_is_an_error_only_if_required(nxcc, vendor):
    vendor.unlink()
    assert ("vendor", "note") in parse_checks(nxcc("doctor", "--json"))
    for env in ({"NXCC_VENDOR_CC": vendor}, {"NXCC_BACKEND": "vendor"}):
        assert ("vendor", "problem") in parse_checks(nxcc("doctor", "--json", env=env, status=70))
    assert ("front",
            "problem") in parse_checks(install_shim(nxcc, "neuronx-cc doctor --json", status=70))


def test_rejected_plugin(nxcc, vendor, tmp_path):
    (tmp_path / "junk.so").write_text("junk")
    result = nxcc("doctor", "--json", env={"NXCC_PLUGIN_PATH": tmp_path}, status=70)
    assert "junk.so is rejected" in parse_checks(result)["plugins", "problem"]["detail"]


def test_cache_status_is_checked(nxcc, vendor, tmp_path):
    result = nxcc("doctor", "--json", env={"NXCC_CACHE": tmp_path / "cache"})
    assert "NXCC_COMPILER_CHECK" in parse_checks(result)["cache", "note"]["next_step"]
    nxcc.env["NXCC_COMPILER_CHECK"] = "content"
    result = nxcc("doctor", "--json", env={"NXCC_CACHE": tmp_path / "cache"})
    assert "holds 0 B" in parse_checks(result)["cache", "ok"]["detail"]
    result = nxcc("doctor", "--json", env={"NXCC_CACHE": vendor / "cache"}, status=70)
    assert str(vendor) in parse_checks(result)["cache", "problem"]["detail"]


def test_onednn_that_nxcc_was_built_with_loads(nxcc, vendor):
    [check] = [each for each in parse_checks(nxcc("doctor", "--json")).values()
               if each["check"] == "onednn"]
    if "built without" in check["detail"]:
        pytest.skip(check["detail"])
    assert "cannot load" not in check["detail"]
