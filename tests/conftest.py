import os
import socket
from pathlib import Path

import pytest

import sasp_core
from sasp_core.demo.survey import write_demo

pytest_plugins = ["tests.pages"]
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # idle threads that spin would starve the other test process


def pytest_collection_modifyitems(items):
    """The longest file goes first, so that the two test processes end together."""
    items.sort(key=lambda item: item.path.name != "test_real_data.py")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """One cache for the session, or SASP_TEST_CACHE to keep embeddings between sessions."""
    os.environ["SASP_CACHE"] = os.environ.get("SASP_TEST_CACHE") or str(tmp_path_factory.mktemp("cache"))
    os.environ["SASP_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SASP_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SASP_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
    return folder


@pytest.fixture
def offline(monkeypatch):
    """GitHub is behind a proxy of our own that accepts nothing, so no request for YOLO's weights leaves."""
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{dead_end.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1,huggingface.co,hf.co")
        yield


@pytest.fixture(scope="session")
def data():
    if not (path := os.environ.get("SASP_TEST_DATA")) or not Path(path).is_dir():
        pytest.skip("SASP_TEST_DATA does not name the folder of real datasets")
    return Path(path).resolve()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("demo") / "survey")


@pytest.fixture(scope="session")
def demo_split(demo, tmp_path_factory):
    sasp_core.split(demo, out := tmp_path_factory.mktemp("demo") / "split")
    return out
