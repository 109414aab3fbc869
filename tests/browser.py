"""A real server and a real Chromium, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import psutil
from playwright.sync_api import sync_playwright

CHROMIUM = os.environ.get("SASP_CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
TOKEN = "for tests only"
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)


@contextmanager
def dashboard(
    command=(sys.executable, "-m", "sasp_core", "app", "--no-browser", "--port"), *, host="127.0.0.1", **options
):
    """Yields the address. `command` ends where the port number goes."""
    with socket.socket() as probe:
        probe.bind((host, 0))
        port = probe.getsockname()[1]
    server = subprocess.Popen(
        [*command, str(port)], **{"stdout": subprocess.DEVNULL, "env": os.environ | {"SASP_TOKEN": TOKEN}} | options
    )
    try:
        for _ in range(600):
            assert server.poll() is None, "the server did not start"
            with socket.socket() as probe:
                if probe.connect_ex((host, port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://{host}:{port}"
    finally:
        with suppress(psutil.Error):  # a map that is still being computed would slow the next test
            for child in psutil.Process(server.pid).children():
                child.kill()
        server.kill()
        server.wait()


def url(address, page="", **query):
    return f"{address}/{page}?{urlencode({'token': TOKEN} | query)}"
