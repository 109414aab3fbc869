"""Keeping other sites' pages out, without asking anybody outside who we are."""

import ipaddress
import sys
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose


class OwnPagesOnly:
    """Only the dashboard's own pages may open its WebSocket, or upload.

    It replaces Streamlit's check of the Host, which proxies rewrite as they please, and its XSRF cookie, which a frame
    on another site may not get.
    """

    def __init__(self, app: ASGIApp, public_origin: str | None) -> None:
        self.app, self.public_origin = app, public_origin

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] != "lifespan" and scope.get("method") not in ("GET", "HEAD"):
            headers = Headers(scope=scope)
            origin = headers.get("origin")  # browsers always send it with these requests
            if origin not in (None, self.public_origin) and not _is_direct(origin, headers.get("host")):
                _report(origin)
                answer = WebSocketClose() if scope["type"] == "websocket" else PlainTextResponse("Foreign page", 403)
        await answer(scope, receive, send)


def _is_direct(origin: str | None, host: str | None) -> bool:
    """Any site can point its own name at this machine, so of all names only localhost counts."""
    try:
        page = urlsplit(origin or "")
        return page.netloc == host and (page.hostname == "localhost" or bool(ipaddress.ip_address(page.hostname or "")))
    except ValueError:
        return False


@lru_cache
def _report(origin: str) -> None:
    """Once, though a refused page keeps trying."""
    print(
        f"Refused a page from {origin[:200]!a}. If that is you, start SASP with --public-url and the page's address.",
        file=sys.stderr,
        flush=True,
    )


def stop_address_lookups() -> None:
    """Streamlit compares a foreign Origin with this machine's addresses, and asks checkip.amazonaws.com for one."""
    from streamlit import net_util

    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
