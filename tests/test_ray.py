"""A real Ray on this machine. Its web requests can only reach a proxy of the test's own, on loopback."""

import importlib.util
import socketserver
import threading
import time
import urllib.request
from contextlib import suppress

import psutil
import pytest

from sasp_core import embed
from sasp_core.features.weights import locate
from sasp_core.storage import cache
from tests.builders import write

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
