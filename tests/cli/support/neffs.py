"""Builds and unpacks NEFFs in AWS's layouts, independently of nxcc's code."""
import gzip
import hashlib
import io
import json
import struct
import tarfile

UUID = bytes(range(16))
INPUTS = [("x", "float16", [128, 256], 65536), ("input1", "int32", [1], 4)]
OUTPUTS = [("output0", "bfloat16", [2, 3], 12), ("output1", "uint8", [5], 5)]


def make_aws_members(inputs=INPUTS, outputs=OUTPUTS, cores=1, kelf="kelf-0.json", target="sunda"):
    """`inputs` and `outputs` are (name, dtype, shape, bytes). The outputs repeat for each core."""
    listed = outputs * cores
    count = len(inputs)
    graph = {
        "nodes": [{"op": "null", "name": io_spec[0]} for io_spec in inputs] + [
            {"op": "tvm_op", "name": "sg", "output_names": [io_spec[0] for io_spec in listed],
             "attrs": {"func_name": "__kelf", "kelf": kelf}}],
        "arg_nodes": list(range(count)),
        "heads": [[count, k, 0] for k in range(len(listed))],
        "node_row_ptr": [*range(count + 1), count + len(listed)],
        "attrs": {"shape": ["list_shape", [io_spec[2] for io_spec in inputs + listed]],
                  "dltype": ["list_str", [io_spec[1] for io_spec in inputs + listed]]},
    }
    variables = {io_spec[0]: {"type": kind, "size": io_spec[3]}
                 for kind, io_specs in (("input", inputs), ("output", outputs))
                 for io_spec in io_specs}
    definition = {"var": {**variables, "SB": {"type": "state-buffer"}},
                  "neff_features": ["neff_feature_vnc"] if cores > 1 else []}
    subgraphs = [f"sg{i:02}" for i in range(cores)]
    documents = {
        "info.json": {"tool_version": "2.23.1.0+abc"},
        kelf: {"target": target,
               "graphs": [{"name": name, "definition": f"{name}/def.json"} for name in subgraphs]},
        **{f"{name}/def.json": definition for name in subgraphs},
        "neff.json": graph,
    }
    return {"sg00/PE.bin": bytes(range(256)) * 300, "sg00/empty.bin": b"",
            **{name: json.dumps(document).encode() for name, document in documents.items()}}


def make_tar_entry(name, **fields):
    info = tarfile.TarInfo(name)
    for key, value in fields.items():
        setattr(info, key, value)
    return info


def build_tar(members, form=tarfile.USTAR_FORMAT, prefix="", first=(), **fields):
    """`first` holds entries without data, such as directories and links."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=form) as archive:
        for info in first:
            archive.addfile(info)
        for name, data in members.items():
            archive.addfile(make_tar_entry(prefix + name, size=len(data), **fields),
                            io.BytesIO(data))
    return buffer.getvalue()


def pad_payload(data):
    return data + bytes(-len(data) % 10240)


def build_container(payload, package=2, major=2, features=0, cores=1, swapped=False, filler=b"\0",
                    name=b"file.neff"):
    digest = (hashlib.sha256 if package == 1 else hashlib.md5)(payload).digest()
    if swapped:
        digest = b"".join(digest[i:i + 4][::-1] for i in range(0, len(digest), 4))
    header = struct.pack("<5Q128sI32s16s256sI64sQI", package, 1024, len(payload), major, 0, b"", 1,
                         digest.ljust(32, filler), UUID, name, 1, b"\1", features, cores)
    return header.ljust(1024, b"\0") + payload


def build_neff(members, **header):
    return build_container(pad_payload(gzip.compress(build_tar(members, tarfile.PAX_FORMAT), 1)),
                           **header)


def read_members(data):
    with tarfile.open(fileobj=io.BytesIO(data[1024:])) as archive:
        return {info.name: archive.extractfile(info).read() for info in archive}


def patch_host_neff(data, changes):
    """Returns the host NEFF `data` with `changes` applied (None removes a member), and a valid
    hash."""
    members = {**read_members(data), **changes}
    return build_neff({k: v for k, v in members.items() if v is not None}, features=1 << 62)
