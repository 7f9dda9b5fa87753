"""Times `show --format html`, and the page's load in headless Chromium, at 100,000 instructions.

usage: page.py NXCC
"""
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli" / "support"))
from browser import evaluate_script  # noqa: E402
from deep_graph import format_deep_graph  # noqa: E402

LAYER_COUNT = 6250  # of 16 instructions each


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        model, page = Path(directory, "model.hlo"), Path(directory, "page.html")
        model.write_text(format_deep_graph(LAYER_COUNT))
        start = time.perf_counter()
        subprocess.run([sys.argv[1], "show", model, "--format=html", "--target=trn2", "-o", page],
                       check=True)
        print(f"write: {time.perf_counter() - start:.2f} s, {page.stat().st_size:,} bytes")
        empty_page = Path(directory, "empty.html")
        empty_page.write_text("<!doctype html><body>text")
        for path in (page, empty_page):
            # Reading offsetHeight forces the layout. The clock starts at the navigation.
            elapsed = evaluate_script(path, "document.body.offsetHeight; return performance.now()")
            print(f"load and layout of {path.name}: {elapsed / 1000:.2f} s")


if __name__ == "__main__":
    main()
