"""neff-info on every known layout of AWS's NEFFs, and on corrupt ones."""
import gzip
import hashlib
import json
import os
import re
import resource
import struct
import tarfile
import zlib
from pathlib import Path

import pytest
from neffs import (INPUTS, OUTPUTS, build_container, build_neff, build_tar, make_aws_members,
                   make_tar_entry, pad_payload)

pytestmark = pytest.mark.usefixtures("in_scratch")
MEMBERS = make_aws_members()
VALID_NEFF = build_neff(MEMBERS)


def run_neff_info(nxcc, data, *flags, status=0):
    Path("m.neff").write_bytes(data)
    return nxcc("neff-info", "m.neff", *flags, status=status)


def get_report(nxcc, data, status=0):
    return json.loads(run_neff_info(nxcc, data, "--json", status=status).stdout)


def make_io_specs(rows):
    return [dict(zip(("name", "dtype", "shape", "bytes"), row), label=None) for row in rows]


def build_neff_with_graph(**changes):
    graph = {**json.loads(MEMBERS["neff.json"]), **changes}
    return build_neff({**MEMBERS, "neff.json": json.dumps(graph).encode()})


def patch_u64(data, offset, value):
    return data[:offset] + struct.pack("<Q", value) + data[offset + 8:]


def read_files(directory):
    return {str(path.relative_to(directory)): path.read_bytes()
            for path in Path(directory).rglob("*") if path.is_file()}


def test_json_contains_every_field(nxcc):
    members = make_aws_members(cores=2, target="cayman")
    archive = build_tar(members)
    packed = gzip.compress(archive)
    payload = pad_payload(packed)
    data = build_container(payload, features=0x200400, cores=2, swapped=True,
                           name=b"/a/whole/path.neff")
    expected = {
        "file_size": len(data), "file_sha256": hashlib.sha256(data).hexdigest(),
        "pkg_version": 2, "header_size": 1024, "data_size": len(payload),
        "neff_version_major": 2, "neff_version_minor": 0, "build_version": "",
        "name": "/a/whole/path.neff", "uuid": "00010203-0405-0607-0809-0a0b0c0d0e0f",
        "num_tpb": 1, "num_tpb_requested": 1, "logical_core_size": 2,
        "feature_bits": "0x200400", "feature_bit_names": ["vnc", "hardware_DGE"],
        "features": ["neff_feature_vnc"], "hash_stored": data[0xAC:0xBC].hex(),
        "payload_md5": hashlib.md5(payload).hexdigest(), "hash_order": "word-swapped",
        "hash_ok": True, "compression": "gzip", "gzip_size": len(packed), "tar_size": len(archive),
        "member_count": len(members), "member_bytes": sum(map(len, members.values())),
        "members": [{"name": name, "size": len(text)} for name, text in members.items()],
        "tool_version": "2.23.1.0+abc", "target": "cayman", "subgraphs": ["sg00", "sg01"],
        "inputs": make_io_specs(INPUTS), "outputs": make_io_specs(OUTPUTS), "host": None,
        "settings": None,
    }
    actual = get_report(nxcc, data)
    assert {key: actual[key] for key in expected} == expected


def test_text_shows_the_header_io_specs_and_members(nxcc):
    text = " ".join(run_neff_info(nxcc,
                                  build_neff(MEMBERS, features=0x100 | 1 << 40)).stdout.split())
    for part in ("00010203-0405-0607-0809-0a0b0c0d0e0f", "(ok, plain)", "sunda (trn1, inf2)",
                 "(indirect_memcpy_bound_check, bit 40)", "2.23.1.0+abc", "x float16[128,256]",
                 "Outputs (2) output0 bfloat16[2,3] 12 B", "76800 sg00/PE.bin"):
        assert part in text


def encode_base_256_sizes(archive):
    """Rewrites the first entry's size as GNU tar writes a large one."""
    header = bytearray(archive[:512])
    header[124:136] = b"\x80" + int(header[124:135], 8).to_bytes(11, "big")
    header[148:156] = b" " * 8
    header[148:156] = b"%06o\0 " % sum(header)
    return bytes(header) + archive[512:]


DIRECTORIES = [make_tar_entry(name, type=tarfile.DIRTYPE) for name in ("./", "./sg00")]
TIMES = {"atime": "1.5", "ctime": "2.5", "mtime": "3.5"}
LAYOUTS = {
    "pax records": build_container(
        gzip.compress(build_tar(MEMBERS, tarfile.PAX_FORMAT, pax_headers=TIMES))),
    "gnu tar": build_container(gzip.compress(
        build_tar(make_aws_members(kelf="kelf-a.json"), tarfile.GNU_FORMAT, "./", DIRECTORIES))),
    "base-256": build_container(encode_base_256_sizes(build_tar(MEMBERS, tarfile.GNU_FORMAT))),
    "other order": build_neff(dict(reversed(MEMBERS.items()))),
    "no gzip": build_container(build_tar(MEMBERS)),
    "no gzip, pax": build_container(build_tar(MEMBERS, tarfile.PAX_FORMAT, pax_headers=TIMES)),
    "package 1": build_container(build_tar(MEMBERS), package=1),
    "hash filled with ASCII": build_neff(MEMBERS, filler=b"0"),
    "version 1": build_neff(MEMBERS, major=1),
    "bytes after the payload": VALID_NEFF + b"more",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reads_layout(nxcc, layout):
    actual = get_report(nxcc, LAYOUTS[layout])
    assert (actual["hash_ok"], actual["hash_order"], actual["target"]) == (True, "plain", "sunda")
    assert (actual["inputs"], actual["outputs"]) == (make_io_specs(INPUTS), make_io_specs(OUTPUTS))
    assert actual["member_count"] == len(MEMBERS)
    nxcc("neff-info", "m.neff", "--extract", "out")
    assert read_files("out")["sg00/PE.bin"] == MEMBERS["sg00/PE.bin"]


def test_no_inputs(nxcc):
    actual = get_report(nxcc, build_neff(make_aws_members(inputs=[])))
    assert (actual["inputs"], actual["outputs"]) == ([], make_io_specs(OUTPUTS))


def test_reads_standard_input(nxcc):
    result = nxcc("neff-info", "-", "--json", input=VALID_NEFF, text=False)
    assert json.loads(result.stdout)["file_size"] == len(VALID_NEFF)


@pytest.mark.parametrize("offset", [0xAC, 1100, len(VALID_NEFF) - 1])
def test_invalid_hash_fails_but_still_dumps(nxcc, offset):
    data = VALID_NEFF[:offset] + bytes([VALID_NEFF[offset] ^ 1]) + VALID_NEFF[offset + 1:]
    result = run_neff_info(nxcc, data, "--extract", "out", status=70)
    assert "bad hash" in result.stderr and "MISMATCH" in result.stdout
    assert not Path("out").exists()
    actual = get_report(nxcc, data, status=70)
    assert (actual["hash_ok"], actual["hash_order"]) == (False, None)


PACKED = gzip.compress(build_tar(MEMBERS))
HUGE = make_tar_entry("zeros.bin", size=1 << 40).tobuf(tarfile.GNU_FORMAT)
CORRUPT = {
    "string ERROR": b"ERROR",
    "has 0 bytes": b"",
    "HLO model": b"HloModule m\n" * 200,
    "package version 3": patch_u64(VALID_NEFF, 0, 3),
    "header size": patch_u64(VALID_NEFF, 8, 1 << 63),
    "truncated": VALID_NEFF[:-1],
    "only 10240 bytes follow": patch_u64(VALID_NEFF, 16, 2**64 - 1),
    "unexpected end of data": build_container(PACKED[:-20]),
    "incorrect data check": build_container(PACKED[:-8] + bytes(4) + PACKED[-4:]),
    "expected a complete tar archive": build_container(gzip.compress(b"not a tar" * 500)),
    "needed 76800 bytes": build_container(build_tar(MEMBERS)[:5000]),
    "inflates beyond": build_container(gzip.compress(HUGE + bytes(1 << 20))),
    "trailing data after its tar": build_container(
        gzip.compress(build_tar(MEMBERS) + bytes(20 << 20), 1)),
    "info.json takes 95.4 MiB, but its limit is 1.0 MiB": build_container(
        gzip.compress(make_tar_entry("info.json", size=10**8).tobuf())),
    "neff.json has more items than the limit": build_neff(
        {"neff.json": b'{"a\\"":[' + b"{}," * 1_000_000 + b"{}]}"}),
    "with sg01/def.json, the JSON members take 65.0 MiB": build_container(gzip.compress(
        make_tar_entry("sg00/def.json", size=2 << 20).tobuf() + bytes(2 << 20)
        + make_tar_entry("sg01/def.json", size=63 << 20).tobuf())),
    "limit for JSON": build_container(
        gzip.compress(make_tar_entry("neff.json", size=200 << 20).tobuf())),
    "neff.json:1:": build_neff({**MEMBERS, "neff.json": b"{oops"}),
    "maximum parsing depth": build_neff({**MEMBERS, "info.json": b"[" * 100000}),
    "a node with a name for arg_nodes[0]": build_neff_with_graph(arg_nodes=[99]),
    "a node number for heads[0]": build_neff_with_graph(heads=[[-1, 0, 0]]),
    "node_row_ptr": build_neff_with_graph(node_row_ptr=[]),
    "attrs.dltype": build_neff_with_graph(attrs={}),
}


@pytest.mark.parametrize("message", CORRUPT)
def test_corruption_is_explained(nxcc, message):
    errors = run_neff_info(nxcc, CORRUPT[message], status=70).stderr
    assert message in errors and "m.neff" in errors and "[F1" not in errors


def test_dense_payload_is_rejected_however_large_the_file(nxcc):
    deflater = zlib.compressobj(9, wbits=-15)
    member = make_tar_entry("zeros.bin", size=1 << 20).tobuf() + bytes(1 << 20)
    block = deflater.compress(member) + deflater.flush(zlib.Z_FULL_FLUSH)
    errors = run_neff_info(nxcc, build_container(PACKED[:10] + block * 20000), status=70).stderr
    assert re.search(r"inflates beyond 2\d\d\.\d MiB", errors)


def test_missing_members_and_newer_versions_warn(nxcc):
    result = run_neff_info(nxcc, build_neff({"other.bin": b"1"}, major=3), "--json")
    assert "lacks the member info.json" in result.stderr and "NEFF version 3" in result.stderr
    assert json.loads(result.stdout)["target"] is None


def test_names_are_escaped(nxcc):
    name = "a\x1b[2J\n\x9b\"é"
    members = {**make_aws_members(inputs=[(name, name, [1], 4)], target=name), name: b"1"}
    data = build_neff(members, name=b"\xff\x1b]0;" + b"x" * 251)
    text = run_neff_info(nxcc, data).stdout
    assert not {"\x1b", "\x9b"} & set(text) and "a\\x1b[2J\\x0a" in text
    actual = get_report(nxcc, data)
    assert actual["inputs"][0]["name"] == actual["members"][-1]["name"] == name
    assert actual["name"] == "\\xff\\x1b]0;" + "x" * 251


def test_extract_writes_every_member_and_can_be_repeated(nxcc):
    for _ in range(2):
        run_neff_info(nxcc, VALID_NEFF, "--extract", "a b/é")
        assert read_files("a b/é") == MEMBERS


@pytest.mark.parametrize("contents", [b"notes", MEMBERS["neff.json"][:-1] + b" "],
                         ids=["other size", "same size"])
def test_extract_replaces_no_file_with_other_contents(nxcc, contents):
    Path("out").mkdir()
    Path("out/neff.json").write_bytes(contents)
    assert "out/neff.json" in run_neff_info(nxcc, VALID_NEFF, "--extract", "out", status=70).stderr
    assert read_files("out") == {"neff.json": contents}


@pytest.mark.parametrize("name", ["../escaped", "sg00/../../escaped", "./../escaped", "ABSOLUTE"])
def test_extract_rejects_path_traversal(nxcc, tmp_path, name):
    name = name.replace("ABSOLUTE", str(tmp_path / "escaped"))
    errors = run_neff_info(nxcc, build_neff({**MEMBERS, name: b"1"}), "--extract", "out",
                           status=70).stderr
    assert "refusing to extract" in errors
    assert os.listdir() == ["m.neff"]


def test_extract_makes_no_links(nxcc, tmp_path):
    Path("outside").mkdir()
    links = [make_tar_entry("sg00", type=tarfile.SYMTYPE, linkname=str(tmp_path / "outside")),
             make_tar_entry("hard", type=tarfile.LNKTYPE, linkname="../m.neff"),
             make_tar_entry("fifo", type=tarfile.FIFOTYPE)]
    data = build_container(build_tar(MEMBERS, tarfile.GNU_FORMAT, first=links))
    result = run_neff_info(nxcc, data, "--extract", "out")
    assert "links or devices (3)" in result.stderr
    assert read_files("out") == MEMBERS and not os.listdir("outside")


@pytest.mark.parametrize("link, target", [("sg00", "../outside"), ("info.json", "../outside/new")])
def test_extract_follows_no_link_that_is_already_there(nxcc, link, target):
    Path("outside").mkdir()
    Path("out").mkdir()
    Path("out", link).symlink_to(target)
    assert "symbolic link" in run_neff_info(nxcc, VALID_NEFF, "--extract", "out", status=70).stderr
    assert os.listdir("out") == [link] and not os.listdir("outside")


def test_extract_leaves_no_partial_member(nxcc):
    Path("m.neff").write_bytes(VALID_NEFF)
    nxcc("neff-info", "m.neff", "--extract", "out", status=70, restore_signals=False,
         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (70000, 70000)))
    assert read_files("out") == {} and Path("out/sg00").is_dir()


def test_full_standard_output_is_an_error(nxcc):
    Path("m.neff").write_bytes(VALID_NEFF)
    with open("/dev/full", "w") as full:
        nxcc("neff-info", "m.neff", status=70, capture_output=False, stdout=full)


def test_usage(nxcc):
    assert "expected one NEFF" in nxcc("neff-info", status=2).stderr
    assert "absent.neff" in nxcc("neff-info", "absent.neff", status=70).stderr


def test_reports_the_target_and_subgraphs_of_each_generation(nxcc):
    for target, core_count in [("sunda", 1), ("cayman", 1), ("cayman", 2)]:
        members = make_aws_members(cores=core_count, target=target)
        report = get_report(nxcc, build_neff(members, cores=core_count))
        assert report["target"] == target and report["hash_ok"]
        assert report["subgraphs"] == [f"sg{index:02}" for index in range(core_count)]
        assert report["outputs"] == make_io_specs(OUTPUTS)


def test_wrapped_neff_has_the_report_of_its_neff(nxcc):
    Path("m.hlo").write_text("ENTRY e { x = f32[2] parameter(0)\n ROOT y = f32[2] negate(x) }")
    nxcc("compile", "m.hlo", "--target=trn1", "-o", "m.neff", "--enable-internal-neff-wrapper")
    wrapped, bare = (json.loads(nxcc("neff-info", path, "--json").stdout)
                     for path in ("wrapped_neff.hlo", "m.neff"))
    assert wrapped == bare
    other_call = Path("wrapped_neff.hlo").read_bytes().replace(b"AwsNeuronNeff", b"AwsNeuronGelu")
    assert "HLO with 0 AwsNeuronNeff calls" in run_neff_info(nxcc, other_call, status=70).stderr
