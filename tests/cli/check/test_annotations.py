"""--format github and --format sarif, of check and emulate."""
import json

import pytest


def write_model(nxcc, sources):
    """Each (file, line) of `sources` gets one instruction that the target rejects."""
    lines = [f'v{index + 1} = f32[4] sort(v{index}), dimensions={{0}}, to_apply=less, '
             f'metadata={{source_file="{file}" source_line={line}}}'
             for index, (file, line) in enumerate(sources)]
    (nxcc.directory / "m.hlo").write_text(
        "HloModule m\nless { a = f32[] parameter(0)\nb = f32[] parameter(1)\n"
        "ROOT c = pred[] compare(a, b), direction=LT }\n"
        "ENTRY main {\nv0 = f32[4] parameter(0)\n" + "\n".join(lines) + "\n}")


def run_check(nxcc, output_format, *arguments, status=70, workspace=None):
    return nxcc("check", "m.hlo", "--target=trn2", "--format", output_format, *arguments,
                status=status, env={"GITHUB_WORKSPACE": workspace}).stdout


def list_locations(sarif):
    locations = [result["locations"][0]["physicalLocation"]
                 for result in json.loads(sarif)["runs"][0]["results"]]
    return [(location["artifactLocation"]["uri"], location.get("region", {}).get("startLine"))
            for location in locations]


def test_paths_are_relative_to_the_repository_and_escaped(nxcc):
    inside = f"{nxcc.directory}/src/a,b::c 100%.py"
    write_model(nxcc, [(inside, 3), (inside, 3), ("/elsewhere/é.py", 4)])
    first, second = run_check(nxcc, "github").splitlines()
    assert first.startswith("::error file=src/a%2Cb%3A%3Ac 100%25.py,line=3,title=unsupported-")
    assert "%0Aremedy: " in first and second.startswith("::error file=/elsewhere/é.py,line=4,")
    assert list_locations(run_check(nxcc, "sarif")) == [
        ("src/a%2Cb%3A%3Ac%20100%25.py", 3), ("file:///elsewhere/%C3%A9.py", 4)]
    assert run_check(nxcc, "github", workspace=nxcc.directory.parent).startswith(
        f"::error file={nxcc.directory.name}/src/")


def test_every_line_and_every_unreadable_model_is_reported(nxcc):
    sources = [("a.py", line) for line in range(1, 151)]
    write_model(nxcc, sources)
    sarif = run_check(nxcc, "sarif", "missing.hlo")
    assert list_locations(sarif) == [*sources, ("missing.hlo", None)]
    log = json.loads(sarif)
    (run,) = log["runs"]
    assert log["version"] == "2.1.0"
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == [
        run["results"][0]["ruleId"], "unreadable-model"]


def test_allowed_findings_are_omitted_and_a_memory_finding_has_a_line(nxcc):
    write_model(nxcc, [("a.py", 3)])
    allow = "--allow=" + json.loads(run_check(nxcc, "json"))["findings"][0]["rule"]
    assert run_check(nxcc, "github", allow, status=0) == ""
    assert list_locations(run_check(nxcc, "sarif", allow, status=0)) == []
    assert run_check(nxcc, "github", allow, "--max-device-memory=1").startswith(
        "::error file=a.py,line=3,title=memory-budget::")


def test_json_contradicts_another_format(nxcc):
    assert run_check(nxcc, "sarif", "--json", status=2) == ""


@pytest.mark.parametrize("output_format, prefix", [("github", "unterminated\n"), ("sarif", "")])
def test_emulate_writes_the_same_annotations(nxcc, output_format, prefix):
    write_model(nxcc, [("a.py", 3)])
    expected = run_check(nxcc, output_format)
    flags = ["emulate", "--target=trn2", "--format", output_format]
    program = ["--", "sh", "-c", "neuronx-cc compile m.hlo >/dev/null; printf unterminated"]
    result = nxcc(*flags, *program, status=70)
    assert result.stdout == prefix + expected
    assert "unterminated" in result.stdout + result.stderr
    assert nxcc(*flags, "--summary=out", *program, status=70).stdout == "unterminated"
    assert (nxcc.directory / "out").read_text() == expected
