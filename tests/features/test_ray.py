"""A real Ray on this machine. Its web requests can only reach a proxy of the test's own, on loopback."""

import importlib.util
import socketserver
import threading
import time
import urllib.request
from contextlib import nullcontext, suppress

import psutil
import pytest

from sasp_core import audit, embed, read_dataset
from sasp_core.features.cluster import actors_for
from sasp_core.features.extract import extract
from sasp_core.features.weights import locate
from sasp_core.settings import FeatureOptions
from sasp_core.storage import cache
from tests.builders import own_vectors, photo, write

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="the ray extra is not installed")


@pytest.fixture
def requests_made(monkeypatch):
    """The first line of every web request that this process or its children make. None is passed on."""
    locate()  # the one download that is allowed
    lines = []

    class Recorder(socketserver.StreamRequestHandler):
        def handle(self):
            lines.append(self.rfile.readline().decode().strip())
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.0 204 No Content\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_address[1]}"
        for name, value in (("http_proxy", address), ("https_proxy", address), ("no_proxy", "")):
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        urllib.request.build_opener().open(f"{address}/check").close()
        assert lines.pop() == f"GET {address}/check HTTP/1.1", "requests do not go through the proxy"
        yield lines
        server.shutdown()


def test_ray_stays_on_this_machine_and_fills_the_same_cache_although_a_worker_is_killed(
    tmp_path, own_cache, requests_made
):
    root = write(tmp_path, {f"{at}.jpg": at for at in range(64)})
    killed, hosts, commands = [], set(), []

    def kill_a_worker():
        while not killed:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    commands.append(" ".join(process.cmdline()))
                    hosts.update(one.laddr.ip for one in process.net_connections() if one.status == "LISTEN")
                    if "_Actor" in commands[-1] and not killed:
                        process.kill()
                        killed.append(process)
            time.sleep(0.1)

    def progress(stage, done, total):
        if stage == "Embedding" and 0 < done < total and not killed:
            killer = threading.Thread(target=kill_a_worker, daemon=True)
            killer.start()
            killer.join(10)

    on_ray = embed(root, ray="local", progress=progress)
    assert killed and requests_made == []
    assert not [command for command in commands if "UsageStatsHead" in command]
    assert hosts and all(host.endswith("127.0.0.1") for host in hosts)

    stages = set()
    embed(root, progress=lambda stage, done, total: stages.add(stage))
    assert "Embedding" not in stages
    cache.clear()
    assert on_ray == pytest.approx(embed(root), abs=1e-5)


def test_hashing_and_matching_spread_over_ray(tmp_path, own_cache, requests_made, monkeypatch):
    sides = {"train": (0, 0, 320, 240), "val": (100, 0, 420, 240)}
    views = {f"{side}/{at}x.png": photo(at, (420, 240)).crop(box) for at in range(6) for side, box in sides.items()}
    root = write(tmp_path / "set", views)
    expected = list(audit(root, **own_vectors(root)).leak_rows())
    cache.clear()
    extract(read_dataset(root), FeatureOptions(embeddings=str(own_vectors(root)["embeddings"])))
    for name in views:
        (root / name).touch()  # so that only their digests are unknown, and their pairs
    monkeypatch.setattr("sasp_core.features.spreading._WORTH_SENDING", 1)
    monkeypatch.setattr("sasp_core.features.spreading.ThreadPoolExecutor", nullcontext)  # no work can be done here
    assert list(audit(root, ray="local", **own_vectors(root)).leak_rows()) == expected and len(expected) == 6
    assert requests_made == []


@pytest.mark.parametrize(
    ("nodes", "wants_gpus", "expected"),
    [
        ([{"CPU": 64, "GPU": 1}, {"CPU": 8, "GPU": 4}, {"CPU": 96}], True, (5, 2, 1)),
        ([{"CPU": 2, "GPU": 4}, {}], True, (4, 0, 1)),
        ([{"CPU": 64, "GPU": 1}, {"CPU": 1.5}, {}], False, (65, 1, 0)),
    ],
)
def test_every_actor_fits_on_a_cluster_whose_nodes_differ(nodes, wants_gpus, expected):
    assert actors_for(nodes, wants_gpus=wants_gpus) == expected
