"""A mock vendor compiler that reads the graph it is given, and fails if a fault is in it.

The tests and the benchmark of `shrink` start it by install(). A fault is a dictionary:

    needs     names of instructions, or "op:OPCODE", that must all be there
    feeds     [A, B]: A is an operand of B
    reaches   [A, B]: A feeds B through any others
    lacks     names that must not be there
    size      [NAME, N]: that instruction has a dimension of N or more
    flag      an argument that must be on the command line
    bytes     text that must be in the file
    named     an instruction for the message to name
    text      the message; `action` is "fail" (the default), "crash", "kill" or "hang"
    runs      the numbers of the runs, from 1, that the fault applies to; all by default

The first fault that is present decides. Each run adds a line to runs.jsonl.
"""
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

Fault = dict[str, Any]


class Instruction(NamedTuple):
    opcode: str
    operands: list[str]
    dims: list[int]


Graph = dict[str, Instruction]


def decode_varint(data: bytes, offset: int) -> tuple[int, int]:
    value = shift = 0
    while data[offset] & 0x80:
        value |= (data[offset] & 0x7f) << shift
        offset, shift = offset + 1, shift + 7
    return value | data[offset] << shift, offset + 1


def decode_fields(data: bytes) -> Iterator[tuple[int, Any]]:
    offset = 0
    while offset < len(data):
        tag, offset = decode_varint(data, offset)
        if tag & 7 == 0:
            value, offset = decode_varint(data, offset)
            yield tag >> 3, value
            continue
        size, offset = decode_varint(data, offset) if tag & 7 == 2 else (8 if tag & 7 == 1 else 4,
                                                                         offset)
        yield tag >> 3, data[offset:offset + size]
        offset += size


def decode_integers(value: Any) -> list[int]:
    if isinstance(value, int):
        return [value]
    numbers, offset = [], 0
    while offset < len(value):
        number, offset = decode_varint(value, offset)
        numbers.append(number)
    return numbers


def read_binary(data: bytes) -> Graph:
    graph = {}
    for computation in (value for number, value in decode_fields(data) if number == 3):
        all_items = [dict(decode_fields(value)) for number,
                     value in decode_fields(computation) if number == 2]
        names = {item.get(35, 0): item[1].decode() for item in all_items}
        for item in all_items:
            operands = [names[number] for number in decode_integers(item.get(36, b""))]
            dims = decode_integers(dict(decode_fields(item[3])).get(3, b""))
            graph[item[1].decode()] = Instruction(item[2].decode(), operands, dims)
    return graph


def read_text(text: str) -> Graph:
    """Parses HLO text with one instruction per line, or only the opcodes of StableHLO text."""
    if not text.startswith("HloModule"):
        return {name: Instruction(name, [], []) for name in re.findall(r"stablehlo\.(\w+)", text)}
    lines = re.findall(r"([\w.-]+) = (.*?) ([a-z][\w-]*)\((.*?)\)", text)
    return {name: Instruction(opcode, re.findall(r"[\w.-]+", operands),
                              [int(size) for size in re.findall(r"[\[,](\d+)(?=[\d,]*\])", shape)])
            for name, shape, opcode, operands in lines}


def read_graph(data: bytes) -> Graph:
    return read_text(data.decode()) if data.startswith((b"Hlo", b"module")) else read_binary(data)


def find_ancestors(graph: Graph, name: str) -> set[str]:
    actual: set[str] = set()
    pending = [name] if name in graph else []
    while pending:
        new_items = {operand
                     for operand in graph[pending.pop()].operands if operand in graph} - actual
        actual |= new_items
        pending += new_items
    return actual


def has_fault(graph: Graph, fault: Fault) -> bool:
    present = {*graph, *(f"op:{item.opcode}" for item in graph.values())}
    absent = Instruction("", [], [])
    if "feeds" in fault and fault["feeds"][0] not in graph.get(fault["feeds"][1], absent).operands:
        return False
    if "reaches" in fault and fault["reaches"][0] not in find_ancestors(graph, fault["reaches"][1]):
        return False
    if "size" in fault and max([0, *graph.get(fault["size"][0], absent).dims]) < fault["size"][1]:
        return False
    return present.issuperset(fault.get("needs", [])) and present.isdisjoint(fault.get("lacks", []))


def install_compiler(directory: Any, faults: list[Fault], **settings: Any) -> Any:
    """Creates `directory`/neuronx-cc. The settings are `held_bytes` (memory to allocate) and
    `last_job_seconds` (the duration of the last job of a successful compile)."""
    directory.mkdir(exist_ok=True)
    (directory / "faults.json").write_text(json.dumps({"faults": faults, **settings}))
    (directory / "runs.jsonl").write_text("")
    program = directory / "neuronx-cc"
    if not program.exists():
        program.write_text(f"#!{sys.executable} -S\nimport sys\n"
                           f"sys.path.insert(0, {os.path.dirname(os.path.abspath(__file__))!r})\n"
                           f"import faulty_vendor\nfaulty_vendor.main({str(directory)!r})\n")
        program.chmod(0o755)
    return program


def read_runs(directory: Any) -> list[dict[str, Any]]:
    with open(f"{directory}/runs.jsonl") as file:
        return [json.loads(line) for line in file]


def start_job(name: str) -> None:
    with open("log-neuron-cc.txt", "a") as log:
        print(f"2026-01-01T00:00:00Z INFO {os.getpid()} [job.{name}.0]: Starting job job.{name}.0",
              file=log)


def inject_fault(fault: Fault, graph: Graph) -> None:
    action = fault.get("action", "fail")
    if action == "hang":
        time.sleep(3600)
    if action in ("crash", "kill"):
        os.kill(os.getpid(), 11 if action == "crash" else 9)
    location = f"({fault['named']}) " if fault.get("named") in graph else ""
    text = fault.get("text", "TritiumFusion:Too many strides")
    print(f"2026-01-01T00:00:00Z [TEN404] {location}Internal tensorizer error: {text} at "
          f"{len(graph)} - Please open a support ticket", file=sys.stderr)
    sys.exit(70)


def main(directory: str) -> None:
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        sys.exit(print("NeuronX Compiler version 0.0.stand-in", file=sys.stderr))
    with open(f"{directory}/faults.json") as file, open(arguments[1], "rb") as model:
        settings, data = json.load(file), model.read()
    graph, run = read_graph(data), len(read_runs(directory)) + 1
    actual = [fault for fault in settings["faults"]
              if has_fault(graph, fault) and fault.get("flag", "compile") in arguments
              and fault.get("bytes", "").encode() in data and run in fault.get("runs", [run])]
    held = b"x" * settings.get("held_bytes", 0)
    time.sleep(0.25 if held else 0)
    start_job("HLOToTensorizer")
    start_job("Frontend")
    with open(f"{directory}/runs.jsonl", "a") as file:
        print(json.dumps({"instructions": len(graph), "fails": bool(actual), "words": arguments,
                          "pid": os.getpid(), "seconds": time.process_time()}), file=file)
    if actual:
        inject_fault(actual[0], graph)
    start_job("WalrusDriver")
    time.sleep(settings.get("last_job_seconds", 0))
    output = arguments[arguments.index("--output") + 1] if "--output" in arguments else "file.neff"
    with open(output, "w") as out:
        out.write("neff")
