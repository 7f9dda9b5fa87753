"""A private S3 server (SeaweedFS) that listens only on loopback. scripts/install-s3 installs it."""
import contextlib
import json
import os
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from process_helpers import wait_until
from slurm_cluster import find_free_ports

TOOL_DIRECTORY = Path(__file__).resolve().parents[3] / "build-s3" / "bin"
BUCKET = "neffs"
SECRET_KEY = "dummy-secret"
# The anonymous identity lets tests inspect objects without the startup time of the AWS CLI.
IDENTITIES = [
    {"name": "anonymous", "actions": ["Admin", "Read", "List", "Write"]},
    *({"name": name, "actions": actions,
       "credentials": [{"accessKey": name, "secretKey": SECRET_KEY}]}
      for name, actions in [("writer", ["Read", "List", "Write"]), ("reader", ["Read", "List"])]),
]


def is_installed():
    return all((TOOL_DIRECTORY / name).exists() for name in ("weed", "aws"))


def get_client_environment(endpoint_url):
    """Returns variables that confine the AWS CLI to `endpoint_url`, with dummy credentials."""
    return {"AWS_ENDPOINT_URL": endpoint_url, "AWS_ACCESS_KEY_ID": "writer",
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY, "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_DEFAULT_REGION": "us-east-1", "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull, "AWS_MAX_ATTEMPTS": "1",
            "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


def send_request(url, method="GET", body=None):
    request = urllib.request.Request(url, body, {"Content-Type": "application/octet-stream"},
                                     method=method)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(request, timeout=60) as response:
        return response.read()


def try_put(url, body):
    try:
        send_request(url, "PUT", body)
    except OSError:
        return False
    return True


@contextlib.contextmanager
def start_server():
    """Starts the server with the bucket BUCKET, and yields its endpoint URL."""
    with tempfile.TemporaryDirectory(prefix="s3-", dir="/tmp") as directory:
        Path(directory, "s3.json").write_text(json.dumps({"identities": IDENTITIES}))
        names = [f"{service}.port{suffix}" for service in ("master", "volume", "filer", "s3")
                 for suffix in ("", ".grpc")]
        ports = dict(zip(names, find_free_ports(len(names))))
        argv = [TOOL_DIRECTORY / "weed", "server", f"-dir={directory}", "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
                "-master.volumeSizeLimitMB=1024", "-volume.max=64", "-volume.minFreeSpace=0",
                "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0",
                f"-filer.localSocket={directory}/filer.sock",
                f"-s3.localSocket={directory}/s3.sock",
                *(f"-{name}={port}" for name, port in ports.items())]
        endpoint_url = f"http://127.0.0.1:{ports['s3.port']}"
        env = {"HOME": directory, "TMPDIR": directory, "AWS_EC2_METADATA_DISABLED": "true"}
        with open(Path(directory, "server.log"), "w") as log, subprocess.Popen(
                argv, cwd=directory, env=env, stdin=subprocess.DEVNULL, stdout=log,
                stderr=log) as server:
            try:
                wait_until(lambda: try_put(f"{endpoint_url}/{BUCKET}", b""))
                wait_until(lambda: try_put(f"{endpoint_url}/{BUCKET}/ready", b"ready"))
                yield endpoint_url
            finally:
                server.kill()
                # The server also creates a Unix socket for each gRPC port, under a fixed name.
                for port in ports.values():
                    for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                        path.unlink()
