"""Who gets into the dashboard, and by which ways."""

import os
import re
import socket
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.testclient import TestClient
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from sasp_core.dashboard.server import ticket as tickets
from sasp_core.dashboard.server.place import Place, choose_place
from sasp_core.errors import SaspError
from tests.browser import dashboard, url
from tests.builders import ROOT, own_vectors, sasp, write
from tests.containers import archive, encoded
from tests.dashboard import sealed
from tests.dashboard.proxy import reverse_proxy
from tests.pages import downloaded, go, needs_chromium, stat

PRIVATE, NO_DATASET = "This dashboard is private", "No dataset is open yet"
SASP_APP = ("sasp_core", "app")
STREAMLIT_RUN = ("streamlit", "run", "app.py", "--server.headless=true")


@contextmanager
def served(tmp_path, *command, env=(), **options):
    """Yields where it listens, and a function that waits for what it prints. It must not try to reach outside."""
    log, port = tmp_path / "log", "--server.port" if command[0] == "streamlit" else "--port"

    def printed(pattern=r"http\S+token=\S+"):
        for _ in range(600):
            if found := re.search(pattern, log.read_text()):
                return found[0]
            time.sleep(0.1)
        pytest.fail(f"It printed only: {log.read_text()}")

    with (
        log.open("w") as output,
        dashboard(
            (sys.executable, "-P", sealed.__file__, *command, port),
            **{"cwd": tmp_path, "stdout": output, "stderr": output, "env": os.environ | dict(env)} | options,
        ) as address,
    ):
        yield urlsplit(address), printed
    assert sealed.REPORT not in log.read_text() and "Traceback" not in log.read_text()


def request(at, target, method="GET", **headers):
    connection = HTTPConnection(at.hostname, at.port)
    connection.request(method, target, headers={name.replace("_", "-"): value for name, value in headers.items()})
    with connection.getresponse() as response:
        connection.close()
        return response


def accepts(at, origin, host=None):
    """Whether a page from that origin gets a WebSocket. The host is only a header."""
    with socket.create_connection((at.hostname, at.port)) as line:
        try:
            with connect(f"ws://{host or at.netloc}/_stcore/stream", sock=line, origin=origin):
                return True
        except InvalidStatus:
            return False


@pytest.fixture
def proxy():
    with reverse_proxy() as proxy:
        yield proxy


@pytest.fixture
def visitor(browser):
    """A page that may ask for any name of loopback."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def wait_until_remembered(page):
    page.wait_for_function("document.cookie.includes('sasp-')")


def upload(page, tmp_path):
    file = archive(tmp_path / "pets.zip", {f"{('cat', 'dog')[at % 2]}/{at}x.jpg": encoded(at) for at in range(4)})
    page.get_by_role("button", name="Upload").click()
    page.locator("input[type=file]").set_input_files(file)
    expect(stat(page, "Images")).to_have_text("4")


@needs_chromium
def test_behind_a_proxy_whether_it_strips_the_prefix_or_keeps_it(visitor, proxy, tmp_path):
    page, root = visitor, write(tmp_path / "set", {f"{('cat', 'dog')[at % 2]}/{at}x.jpg": at for at in range(10)})
    query = urlencode({"dataset": root, "overlap": False, "map": "PCA", "folds": 2, **own_vectors(root)})
    with served(tmp_path, *SASP_APP, "--public-url", proxy.origin + "/user/a%40b/proxy/{port}") as (at, printed):
        proxy.upstream, proxy.prefix = (at.hostname, at.port), f"/user/a%40b/proxy/{at.port}"
        public = f"{proxy.origin}{proxy.prefix}/"
        assert printed().startswith(f"{public}?token=")
        for proxy.strips, proxy.headers in ((True, {}), (False, {"host": at.netloc})):
            page.context.clear_cookies()
            page.goto(f"{public}Tune?{query}")
            expect(page.get_by_text(PRIVATE)).to_be_visible()
            page.goto(printed())
            wait_until_remembered(page)
            assert [(one["name"], one["path"]) for one in page.context.cookies()] == [
                (f"sasp-{proxy.port}", proxy.prefix)
            ]
            page.context.add_cookies([{"name": f"sasp-{proxy.port}", "value": "older", "url": proxy.origin}])
            page.goto(f"{public}Tune/?{query}")
            expect(page.get_by_role("slider")).to_be_visible()
            go(page, "Export")
            expect(page).to_have_url(re.compile(f"^{re.escape(public)}Export[?]dataset="))
            page.reload()
            assert downloaded(page, "folds.csv").count(b".jpg") == 10
            go(page, "Dataset")
            expect(page).to_have_url(re.compile(f"^{re.escape(public)}[?]dataset="))
            page.goto(public if proxy.strips else public.rstrip("/"))
            upload(page, tmp_path)


@needs_chromium
def test_in_a_frame_on_another_site_with_cookies_or_without(visitor, proxy, tmp_path):
    with served(tmp_path, *SASP_APP, "--public-url", proxy.origin) as (at, printed), reverse_proxy() as notebook:
        proxy.upstream, proxy.headers = (at.hostname, at.port), {"host": "runtime.internal:8007"}
        notebook.prefix, notebook.home = (
            "/nothing",
            f'<iframe name="sasp" src="{printed()}" width="1400" height="850"></iframe>',
        )
        visitor.goto(f"http://127.0.0.1:{notebook.port}/")
        frame = visitor.frame("sasp")
        wait_until_remembered(frame)
        frame.goto(f"{proxy.origin}/Tune")
        expect(frame.get_by_text(NO_DATASET)).to_be_visible()

        proxy.headers["cookie"] = ""
        frame.goto(f"{proxy.origin}/Tune")
        expect(frame.get_by_text(PRIVATE)).to_be_visible()
        frame.goto(printed())
        go(frame, "Tune")
        expect(frame.get_by_text(NO_DATASET)).to_be_visible()
        go(frame, "Dataset")
        upload(frame, tmp_path)


@needs_chromium
def test_on_another_address_and_through_a_published_port(visitor, proxy, tmp_path):
    options = ("--no-browser", "--address", "127.0.0.2", "--base-path", "tools/sasp/")
    with served(tmp_path, *SASP_APP, *options, host="127.0.0.2") as (at, printed):
        assert printed().startswith(f"http://127.0.0.2:{at.port}/tools/sasp/?token=")
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", at.port))
        proxy.upstream = (at.hostname, at.port)
        for address in (printed(), printed().replace(at.netloc, f"localhost:{proxy.port}")):
            visitor.goto(address)
            expect(visitor.get_by_role("button", name="Try the demo")).to_be_visible()
        assert visitor.evaluate("getComputedStyle(document.documentElement).fontSize") == "15px", "config.toml is read"


def test_foreign_pages_are_refused_without_asking_anybody(tmp_path):
    loose = {"STREAMLIT_SERVER_ENABLE_CORS": "false"}
    with served(tmp_path, *SASP_APP, "--public-url", "https://Hub.example:443/x", env=loose) as (at, printed):
        assert accepts(at, "https://hub.example") and accepts(at, f"http://{at.netloc}")
        for origin in ("https://other.example", "http://hub.example", "http://127.0.0.1:1", "null", "http://["):
            assert not accepts(at, origin)
            assert request(at, "/_stcore/upload_file/a/b", "PUT", origin=origin).status == 403
            assert not request(at, "/_stcore/health", origin=origin).getheader("Access-Control-Allow-Origin")
        assert not accepts(at, "http://rebound.example", host="rebound.example")
        assert "--public-url" in printed("Refused a page from 'https://other.example'.*")


@needs_chromium
def test_only_the_owner_gets_in(browser, page, tmp_path):
    root = write(tmp_path / "private", {"a.jpg": 0})
    with served(tmp_path, *STREAMLIT_RUN, cwd=ROOT) as (at, printed):
        for name, token in (("", ""), ("Export", "guess")):
            page.goto(url(at.geturl(), name, dataset=root, token=token))
            expect(page.get_by_text(PRIVATE)).to_be_visible()
            assert "private" not in page.locator("body").inner_text().replace("is private", "")
        assert not accepts(at, "https://other.example")
        page.goto(printed())
        expect(page.get_by_role("button", name="Try the demo")).to_be_visible()
        wait_until_remembered(page)
        assert "token" not in page.url
        owner, stranger = page.context.new_page(), browser.new_page()
        for one, words in ((owner, NO_DATASET), (stranger, PRIVATE)):
            one.goto(f"{at.geturl()}/Tune")
            expect(one.get_by_text(words)).to_be_visible()
        stranger.close()


@needs_chromium
def test_the_launcher_opens_a_browser_straight_in_without_showing_the_secret(page, tmp_path):
    opener = write(tmp_path, {"browser": '#!/bin/sh\necho "Opened $1"\n'}) / "browser"
    opener.chmod(0o755)
    with served(tmp_path, *SASP_APP, "--base-path", "/x", env={"BROWSER": str(opener)}) as (at, printed):
        opened = printed(r"(?<=Opened )\S+(?=\n)")
        assert opened.startswith(f"{at.geturl()}/x/") and printed().partition("token=")[2] not in opened
        target = opened.removeprefix(at.geturl())
        assert request(at, f"{target}0").getheader("Location") == "./"
        if sys.platform == "linux":
            assert request(at, target, x_forwarded_for="127.0.0.1").getheader("Location") == "./"
        page.goto(opened)
        expect(page.get_by_role("button", name="Try the demo")).to_be_visible()
        assert request(at, target).getheader("Location") == "./", "it works once"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lists the owners of connections")
def test_a_ticket_is_for_this_account_and_runs_out(monkeypatch):
    ticket, me = tickets.Ticket(), os.geteuid()
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as line:
        client = TestClient(Starlette(routes=[ticket.route]), client=line.getsockname(), follow_redirects=False)

        def lets_in(account, life):
            with monkeypatch.context() as patch:
                patch.setattr(os, "geteuid", lambda: account)
                patch.setattr(tickets, "_LIFE", life)
                return (
                    "token="
                    in client.get(ticket.issue(f"http://127.0.0.1:{server.getsockname()[1]}/")).headers["location"]
                )

        assert [lets_in(me + 1, 600), lets_in(me, -1), lets_in(me, 600)] == [False, False, True]


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("address", value) for value in ("gpu-box", "", "127.0.0.1:8501")),
        *(("public_url", value) for value in ("", "hub.example/x", "ftp://hub.example", "https://hub.example:99999")),
        *(("public_url", f"https://{rest}") for rest in ("a.example/?token=1", "me:pw@a.example", "a.example/{PORT}")),
        *(("base_path", value) for value in ("https://hub.example/x", "/a/../b", "/a?b", "/a//b")),
    ],
)
def test_a_bad_value_names_its_option(option, value):
    options = {"address": "127.0.0.1", "port": None, "public_url": "http://localhost:{port}", "base_path": None}
    with pytest.raises(SaspError, match=f"^--{option.replace('_', '-')} must be"):
        choose_place(**options | {option: value})


def test_the_port_moves_only_if_the_address_moves_with_it(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setattr("sasp_core.dashboard.server.place._FIRST_PORT", taken := other.getsockname()[1])
        place = choose_place("localhost", None, "https://hub.example/proxy/{port}", "/")
        assert place.port > taken and (place.url, place.base_path) == (f"https://hub.example/proxy/{place.port}/", "")
        with pytest.raises(SaspError, match=f"Port {taken} is in use"):
            choose_place("127.0.0.1", None, f"https://hub.example/proxy/{taken}", None)
        done = sasp("app", "--port", taken)
    assert done.returncode == 2 and "is in use" in done.stderr and "token" not in done.stdout


def test_every_interface_is_announced_as_loopback():
    assert [Place(one, 9).url for one in ("0.0.0.0", "::")] == ["http://127.0.0.1:9/", "http://[::1]:9/"]
