"""Opens a local page in headless Chromium, with name resolution disabled."""
import html
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any


def run_chromium(page: Path, *flags: str) -> str:
    """Returns Chromium's standard output."""
    sandbox_flags = ["--no-sandbox"] if os.geteuid() == 0 else []  # the sandbox rejects root
    with tempfile.TemporaryDirectory() as profile:
        return subprocess.run(
            ["chromium", "--headless", "--disable-gpu", "--disable-background-networking",
             "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND",
             f"--user-data-dir={profile}", *sandbox_flags, *flags, page.resolve().as_uri()],
            capture_output=True, text=True, check=True, timeout=300).stdout


def evaluate_script(page: Path, function_body: str) -> Any:
    """Runs `function_body` after the page's own script, and returns its result through JSON."""
    probe = page.with_suffix(".probe.html")
    probe.write_text(page.read_text() + f"""<script type="module">
        const selectAll = (selector) => [...document.querySelectorAll(selector)];
        const readTexts = (selector) => selectAll(selector).map((node) => node.textContent);
        const result = JSON.stringify((() => {{ {function_body} }})());
        document.body.replaceChildren(
            Object.assign(document.createElement("output"), {{ textContent: result }}));
        </script>""")
    document = run_chromium(probe, "--dump-dom")
    match = re.search("<output>(.*)</output>", document, re.DOTALL)
    assert match, f"the script failed on {page}"
    return json.loads(html.unescape(match[1]))
