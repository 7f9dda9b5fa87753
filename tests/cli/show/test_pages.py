"""The pages of show, compare and emulate, in headless Chromium."""
import json
import shutil

import pytest
from browser import evaluate_script
from deep_graph import format_deep_graph

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

MARKUP = "<!--<script><img src=x>&amp;"
SOURCE = "</script><img src=y>.py"
METADATA = f'metadata={{op_name="jit(f)/{MARKUP}/inner/op" source_file="{SOURCE}" source_line=7}}'
MODEL = f"""HloModule m
less {{ a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = pred[] compare(a, b), direction=LT }}
ENTRY main {{
  x = f32[64,64] parameter(0)
  d = f32[64,64] dot(x, x), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}, {METADATA}
  ROOT y = f32[64,64] sort(d), dimensions={{1}}, to_apply=less, {METADATA}
}}"""
READ_PAGE = """return {
    sections: selectAll("section").map((section) => section.id),
    metrics: readTexts(".metric strong"),
    injected: selectAll("img, main script").length, sources: readTexts("code"),
    scopes: readTexts(".scope"), labels: readTexts("svg .label"), cells: readTexts("td"),
    invalid: /NaN\\b|undefined|Infinity|null/.test(document.querySelector("main").innerHTML),
    requests: performance.getEntriesByType("resource").length}"""


def read_page(nxcc, text):
    (nxcc.directory / "page.html").write_text(text)
    page = evaluate_script(nxcc.directory / "page.html", READ_PAGE)
    assert (page["injected"], page["requests"], page["invalid"]) == (0, 0, False)
    return page


def test_model_page_shows_the_report_and_names_stay_text(nxcc):
    (nxcc.directory / "m.hlo").write_text(MODEL)
    page = read_page(nxcc, nxcc("show", "m.hlo", "--format=html", "--target=trn2").stdout)
    report = json.loads(nxcc("check", "m.hlo", "--json", "--target=trn2", status=70).stdout)
    peak = f"{report['memory']['peak_bytes'] / 1024:.3g} KiB"
    assert page["sections"] == ["findings", "memory", "roofline", "scopes", "peak", "operators"]
    assert page["metrics"][:2] == ["1 error", peak]
    assert page["labels"] == [f"peak {peak}", "entire model"]
    assert page["scopes"] == ["entire model", MARKUP, "inner"]
    assert page["sources"][0] == f"{SOURCE}:7"


def test_comparison_page_plots_the_error_by_layer(nxcc):
    (nxcc.directory / "m.hlo").write_text(
        MODEL.replace("sort(d), dimensions={1}, to_apply=less", "tanh(d)"))
    result = nxcc("compare", "m.hlo", "--target=trn2", "--auto-cast=all", "--random-inputs=1",
                  "--rtol=1e-6", "--format=html", status=70)
    page = read_page(nxcc, result.stdout)
    assert page["sections"] == ["findings", "errors", "layers"]
    assert page["metrics"][0] == "failed" and MARKUP in page["labels"][0]


def test_emulation_page_shows_findings_and_cores(nxcc):
    (nxcc.directory / "m.hlo").write_text(MODEL)
    result = nxcc("emulate", "--target=trn2", "--cores=2", "--format=html", "--",
                  "neuronx-cc", "compile", "m.hlo", status=70)
    page = read_page(nxcc, result.stdout)
    assert page["sources"] == [f"{SOURCE}:7"]
    assert page["cells"][::2] == ["core 0", "core 1"]


def test_large_page_has_few_elements_and_expands_on_demand(nxcc):
    """tests/bench/page.py times this page of 100,000 instructions."""
    (nxcc.directory / "m.hlo").write_text(format_deep_graph(6250))
    nxcc("show", "m.hlo", "--format=html", "--target=trn2", "-o", "page.html")
    element_count, row_counts = evaluate_script(nxcc.directory / "page.html", """
        const elementCount = selectAll("*").length;
        const clickLast = () => {
            selectAll("#scopes button").at(-1).click();
            return selectAll(".scope").length;
        };
        const rowCounts = [selectAll(".scope").length, clickLast(), clickLast()];
        selectAll("#scopes button")[0].click();
        return [elementCount, [...rowCounts, selectAll(".scope").length]]""")
    assert element_count < 3000
    assert row_counts == [2, 42, 242, 1]
