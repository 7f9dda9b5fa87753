"""Prints the combined test counts of the Meson and pytest logs.

usage: count_tests.py TESTLOG.json JUNIT.xml
"""
import json
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

CHECK_SUMMARY = re.compile(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)")


def count_meson_tests(path):
    """Counts each test of a Check program in the log at `path`; any other program is one test."""
    counts = Counter()
    for line in path.read_text().splitlines():
        program = json.loads(line)
        outcome = {"OK": "passed", "SKIP": "skipped"}.get(program["result"], "failed")
        summary = CHECK_SUMMARY.search(program.get("stdout") or "")
        checks, failures, errors = map(int, summary.groups()) if summary else (0, 0, 0)
        counts.update(passed=checks - failures - errors, failed=failures + errors)
        if not summary or (outcome == "failed" and failures + errors == 0):
            counts[outcome] += 1
    return counts


def count_pytest_tests(path):
    counts = Counter()
    for case in ElementTree.parse(path).iter("testcase"):
        tags = {child.tag for child in case}
        failed = tags & {"failure", "error"}
        counts["failed" if failed else "skipped" if "skipped" in tags else "passed"] += 1
    return counts


def main():
    counts = Counter()
    for count_tests, path in zip((count_meson_tests, count_pytest_tests), map(Path, sys.argv[1:])):
        if path.exists():
            counts.update(count_tests(path))
        else:
            print(f"{path} was not written, which counts as a failure")
            counts["failed"] += 1
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
