"""`nxcc shrink` on failures that depend on a count, and on repeated instruction names."""
import json

REPEATED_NAME = """HloModule m
f { x = f32[] parameter(0)
    ROOT y.1 = f32[] sine(x), metadata={source_file="a.py" source_line=1} }
ENTRY main { x = f32[] parameter(0)
    c = f32[] call(x), to_apply=f
    ROOT y.1 = f32[] tanh(c), metadata={source_file="b.py" source_line=2} }"""


def test_attempt_count_grows_slowly_for_a_count_dependent_failure(nxcc):
    def shrink_chain(length):
        lines = [f"v{i} = f32[] {'sine' if i % 2 else 'tanh'}(v{i - 1})" for i in range(1, length)]
        (nxcc.directory / "m.hlo").write_text(
            "HloModule m\nENTRY e {\nv0 = f32[] parameter(0)\n" + "\n".join(lines) + "}")
        test = f"sh -c '[ $(grep -ao tanh \"$0\" | wc -l) -ge {length // 4} ]'"
        return json.loads(nxcc("shrink", "m.hlo", "-o", f"{length}.pb", "--test", test,
                               "--json").stdout)
    small, large = shrink_chain(120), shrink_chain(1200)
    assert large["tries"] <= 2 * small["tries"]
    assert large["stopped_early"] and large["instructions_after"] <= 610


def test_each_instruction_with_the_reported_name_is_tried(nxcc):
    (nxcc.directory / "m.hlo").write_text(REPEATED_NAME)
    compiler = nxcc.directory / "compiler"
    compiler.write_text("""#!/bin/sh
        [ -f "$2" ] && grep -qa sine "$2" && echo '[TEN404] (y.1) bad' >&2 && exit 70
        exit 1""")
    compiler.chmod(0o755)
    del nxcc.env["NXCC_BACKEND"]
    result = nxcc("shrink", "m.hlo", "-o", "s.pb", "--json", "--", "--target=trn1",
                  f"--vendor-cc={compiler}")
    assert "ambiguous: main/y.1 at b.py:2, f/y.1 at a.py:1" in result.stderr
    report = json.loads(result.stdout)
    assert (report["instructions_after"], report["sources"]) == (2, ["a.py:1"])
