"""`nxcc list-operators`: the documented names, and each opcode's status."""
import json
import subprocess
import re


def list_operators(nxcc, *flags):
    report = json.loads(nxcc("list-operators", "--json", *flags).stdout)
    assert report["version"] == 1
    return {row["opcode"]: row for row in report["operators"]}


def test_output_has_one_name_per_line(nxcc):
    result = nxcc("list-operators", "--framework", "XLA")
    names = result.stdout[:-1].split("\n")
    assert result.stderr == ""
    assert names == sorted(set(names))
    assert all(re.fullmatch(r"[A-Z][A-Za-z0-9]*", name) for name in names)
    assert {"Abs", "BroadcastInDim", "DotGeneral", "Lt"} <= set(names)
    assert names == sorted(n for row in list_operators(nxcc).values() for n in row["listed_as"])


def test_status_depends_on_the_target(nxcc):
    assert list_operators(nxcc, "--target", "inf2")["sort"]["status"] == "restricted"
    sort = list_operators(nxcc, "--target", "trn2")["sort"]
    assert (sort["status"], sort["code"], sort["host"]) == ("unsupported", "NCC_EVRF029",
                                                            "supported")


def test_table_agrees_with_json(nxcc):
    table = nxcc("list-operators", "--target=trn2").stdout
    rows = [line.split()[:3] for line in table.splitlines()]
    known = list_operators(nxcc, "--target=trn2")
    assert rows[0] == ["opcode", "trn2", "host"]
    assert rows[1:] == [[name, row["status"], row["host"]] for name, row in known.items()]
    assert known["infeed"]["host"] == "unsupported"
    assert not any(name.startswith("nxcc") for name in known)


def test_invalid_usage(nxcc):
    assert "check" in nxcc("list-operators", "model.hlo", status=2).stderr
    nxcc("list-operators", "--framework", "ONNX", status=2)
    assert "neuron-cc" in nxcc("list-operators", "--target", "inf1", status=70).stderr


def test_full_disk_is_an_error(nxcc):
    with open("/dev/full", "w") as full:
        result = nxcc("list-operators", status=70, capture_output=False, stdout=full,
                      stderr=subprocess.PIPE)
    assert result.stderr.count("cannot write to standard output") == 1
