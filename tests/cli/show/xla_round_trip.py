"""Run by JAX's Python: does XLA see in what nxcc wrote the module that it sees in the original?

Standard input is a JSON list of [original, written]. The output lists each pair that differs.
"""
import difflib
import json
import re
import sys

from jaxlib import _hlo


def load(path):
    data = open(path, "rb").read()
    if data.startswith(b"HloModule"):
        data = _hlo.hlo_module_from_text(data.decode()).as_serialized_hlo_module_proto()
    return _hlo.HloModule.from_serialized_hlo_module_proto(data)


def get_stacks(text):
    """Maps each frame id to the source locations of its call stack."""
    tables = {title: dict(re.findall(r"^(\d+) (.*)", rows, re.M)) for title, rows in re.findall(
        r"^(FileNames|FunctionNames|FileLocations|StackFrames)\n((?:\d+ .*\n)*)", text, re.M)}
    formatted = {}
    for frame, row in tables.get("StackFrames", {}).items():
        location, parent = re.findall(r"\d+", row)
        file, function, *numbers = re.findall(r"\d+", tables["FileLocations"][location])
        place = [tables["FileNames"][file], tables["FunctionNames"][function], *numbers]
        formatted[frame] = place + formatted.get(str(int(parent) - 1), [])
    return formatted


def normalize_module(path, as_text):
    """Returns XLA's text of the module, without the fields that a round trip may change."""
    options = _hlo.HloPrintOptions()
    options.print_large_constants = True
    text = load(path).to_string(options)
    formatted = get_stacks(text)
    text = re.sub(r"stack_frame_id=(\d+)", lambda m: str(formatted.get(m[1])), text)
    text = re.sub(r"^(FileNames|FunctionNames|FileLocations|StackFrames)\n(\d+ .*\n)*", "", text,
                  flags=re.M)
    text = re.sub(r", is_scheduled=true|, control-predecessors=\{[^}]*\}|, domain=.*", "", text)
    if as_text:
        text = text.replace(", api_version=API_VERSION_UNSPECIFIED", "")
    return sorted(line for line in text.splitlines() if line)


def main():
    errors = []
    for original, written in json.load(sys.stdin):
        as_text = written.endswith(".txt")
        try:
            expected = normalize_module(original, as_text)
        except Exception as error:
            errors.append({"file": original, "unread": str(error)[:300]})
            continue
        try:
            actual = normalize_module(written, as_text)
        except Exception as error:
            actual = [str(error)]
        if actual != expected:
            lines = difflib.unified_diff(expected, actual, n=0, lineterm="")
            errors.append({"file": written, "difference": [line[:600] for line in lines][2:12]})
    json.dump(errors, sys.stdout)


if __name__ == "__main__":
    main()
