"""The archive that `nxcc shrink` writes for a ticket to AWS."""
import json
import tarfile

import faulty_vendor
import pytest

MODEL = """HloModule secret_model
ENTRY main {
  x = f32[4] parameter(0)
  secret_y = f32[4] sine(x), metadata={source_file="my models/net.py" source_line=7}
  ROOT z = f32[4] cosine(secret_y), metadata={source_file="my models/net.py" source_line=8}
}
"""
LOG_LINES = {
    "at my models/net.py:7, see /data/run-1/a.py:3": "at <path>:7, see <path>:3",
    "File \"/home/a b/c.py\", -I/opt/me ~/x": "File \"<path>\", -I<path> ~<path>",
    "/home/me/env/site-packages/neuronxcc/a.py": "<path>/site-packages/neuronxcc/a.py",
    "1/2 net/layer7 https://example.com/a": "1/2 net/layer7 https://example.com/a",
}


def run_shrink(nxcc, fault, *arguments, status=0):
    (nxcc.directory / "model.hlo").write_text(MODEL)
    faulty_vendor.install_compiler(nxcc.directory / "aws", [fault])
    return nxcc("shrink", "model.hlo", "-o", "small.pb", "--json", *arguments, "--", "--target",
                "trn1", "--backend", "vendor", "--vendor-cc", "aws/neuronx-cc", status=status)


@pytest.mark.parametrize("arguments", [[], ["--anonymize"]])
def test_ticket_has_no_paths_and_the_user_sees_the_source_lines(nxcc, arguments):
    fault = {"needs": ["op:sine"], "text": "; ".join(LOG_LINES)}
    report = json.loads(run_shrink(nxcc, fault, *arguments).stdout)
    assert report["sources"] == ["my models/net.py:7"]
    with tarfile.open(nxcc.directory / report["ticket"]) as archive:
        members = {member.name: archive.extractfile(member).read() for member in archive}
    assert members.pop("ticket/model.pb") == (nxcc.directory / "small.pb").read_bytes()
    readme = members["ticket/README.txt"].decode()
    log = members["ticket/log-neuron-cc.txt"].decode()
    assert "neuronx-cc compile model.pb --framework XLA --target trn1\n" in readme
    assert report["vendor_version"] in readme and report["nxcc_version"] in readme
    assert "; ".join(LOG_LINES.values()) in log
    assert str(nxcc.directory) not in readme + log


def test_failed_anonymization_leaves_no_ticket_with_names(nxcc):
    run_shrink(nxcc, {"needs": ["secret_y"]})
    run_shrink(nxcc, {"needs": ["secret_y"]}, "--anonymize", status=70)
    assert not (nxcc.directory / "small.pb.ticket.tar.gz").exists()
    assert (nxcc.directory / "small.pb.tries" / "previous-ticket.tar.gz").exists()
