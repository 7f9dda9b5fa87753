"""The cache in S3, with the AWS CLI and a real S3 server on loopback."""
import json
import socket
from pathlib import Path

import pytest
import s3_server
from cache_helpers import Cache
from s3_server import BUCKET, send_request


@pytest.fixture(scope="module")
def endpoint_url():
    if not s3_server.is_installed():
        pytest.skip("needs an S3 server: run scripts/install-s3")
    with s3_server.start_server() as url:
        yield url


@pytest.fixture
def cache(nxcc, in_scratch, endpoint_url):
    cache = Cache(nxcc)
    cache.prefix = f"{BUCKET}/{nxcc.directory.name}"
    (cache.vendor.parent / "aws").symlink_to(s3_server.TOOL_DIRECTORY / "aws")
    nxcc.env = {name: value for name, value in nxcc.env.items() if not name.startswith("AWS_")}
    nxcc.env.update(s3_server.get_client_environment(endpoint_url), HOME=str(cache.home),
                    NXCC_CACHE=f"s3://{cache.prefix}/", NXCC_CACHE_LOCAL=str(cache.root),
                    NXCC_CACHE_TIMEOUT="200")
    return cache


def select_node(cache, name):
    """Switches to the local cache `name`, as on another machine."""
    cache.root = cache.home / name
    cache.nxcc.env["NXCC_CACHE_LOCAL"] = str(cache.root)


def get_s3_check(cache, **options):
    checks = json.loads(cache.nxcc("doctor", "--json", **options).stdout)["checks"]
    return next(check for check in checks if check["check"] == "s3")


def test_nodes_share_a_compile(cache):
    assert cache.compile().stderr == ""
    expected = Path("file.neff").read_text()
    [entry] = cache.entries

    select_node(cache, "second")
    assert cache.json("explain", "m.hlo", "--", "--target=trn1")["hit"] and not cache.root.exists()
    runs = [cache.start(f"--output={rank}.neff", f"--logfile={rank}.log") for rank in range(3)]
    assert [run.communicate()[1] for run in runs] == [""] * 3
    assert {Path(f"{rank}.neff").read_text() for rank in range(3)} == {expected}
    assert sum("Downloaded" in Path(f"{rank}.log").read_text() for rank in range(3)) == 1
    assert cache.entries[0].stat().st_mode == entry.stat().st_mode
    assert not list(cache.root.glob("v1/downloads/*")) and not list(cache.home.glob("nxcc-s3-*"))
    stats = cache.json("stats")
    assert (stats["hits"], stats["remote"]["entries"]) == (3, 1)
    assert stats["remote"]["bytes"] == stats["bytes"] == entry.stat().st_size

    default_directory = {"NXCC_CACHE_LOCAL": None, "XDG_CACHE_HOME": None}
    batch = cache.nxcc("batch", "m.hlo", "--json", "--output-dir=out", "--", "--target=trn1",
                       env=default_directory)
    assert json.loads(batch.stdout)["results"][0]["cached"]
    assert list(cache.home.glob(".cache/nxcc/s3-*/v1/entries/*/*"))

    (cache.vendor.parent / "aws").unlink()  # A local hit does not run the client.
    assert cache.compile().stderr == "" and cache.compiles == 1


def test_corrupt_object_is_a_miss_and_is_replaced(cache, endpoint_url):
    cache.compile()
    url = f"{endpoint_url}/{cache.prefix}/{cache.entries[0].relative_to(cache.root)}"
    send_request(url, "PUT", send_request(url).replace(b"neff ", b"NEFF "))
    select_node(cache, "second")
    assert not cache.hits() and Path("file.neff").read_text().startswith("neff ")
    assert send_request(url) == cache.entries[0].read_bytes()
    stats = cache.json("stats", f"--cache={cache.root}")
    assert stats["misses_by_reason"]["damaged"] == 1 and stats["remote"] is None


def test_read_only_store_causes_a_warning(cache):
    cache.nxcc.env["AWS_ACCESS_KEY_ID"] = "reader"
    errors = cache.compile().stderr
    assert "cached only locally" in errors and "AccessDenied" in errors and cache.hits()
    check = get_s3_check(cache)
    assert check["status"] == "note" and check["detail"].startswith("read-only")


def test_unresponsive_store_times_out_once(cache):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        cache.nxcc.env.update(AWS_ENDPOINT_URL=f"http://127.0.0.1:{listener.getsockname()[1]}",
                              NXCC_CACHE_TIMEOUT="0.3")
        assert cache.compile().stderr.count("timed out after 0.3 s") == 1
        errors = cache.compile("-O1").stderr
    assert "timed out after" not in errors and "timed out less than" in errors
    assert cache.hits() and not list(cache.root.glob("v1/downloads/*"))


def test_unresponsive_store_does_not_exhaust_the_compile_timeout(cache):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        env = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{listener.getsockname()[1]}"}
        assert "timed out after" in cache.compile("--timeout=10", env=env).stderr


def test_unreachable_store_is_a_problem_in_doctor(cache):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        env = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{closed_port.getsockname()[1]}"}
        assert "Could not connect" in get_s3_check(cache, env=env, status=70)["detail"]


def test_missing_client_causes_a_warning(cache):
    (cache.vendor.parent / "aws").unlink()
    Path("tools").mkdir()
    Path("tools/wc").symlink_to("/usr/bin/wc")
    errors = cache.compile(env={"PATH": f"{cache.vendor.parent}:{cache.home}/tools"}).stderr
    assert "install the AWS CLI" in errors and cache.hits()
