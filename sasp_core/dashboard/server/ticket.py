"""Letting in the browser that SASP opens.

Other accounts can read a browser's arguments, and a snap or a Flatpak cannot read a private file. So the browser gets a
ticket, which leads to the secret once, within two minutes, and on Linux only for this account.
"""

import os
import secrets
import socket
import sys
import time
from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.routing import Route

from sasp_core.dashboard.server.secret import matches, with_secret

_LIFE = 120  # seconds; a snap's first start is slow
_CONNECTIONS = Path("/proc/net")


class Ticket:
    def __init__(self) -> None:
        self._code, self._end = secrets.token_urlsafe(24), 0.0
        self.route = Route("/open", self._redeem)

    def issue(self, url: str) -> str:
        self._end = time.monotonic() + _LIFE
        return f"{url}open?ticket={self._code}"

    async def _redeem(self, request: Request) -> RedirectResponse:
        is_good = time.monotonic() < self._end and matches(request.query_params.get("ticket"), self._code)
        if not (is_good and _is_from_this_account(request)):
            return RedirectResponse("./")
        self._end = 0.0
        return RedirectResponse(with_secret("./"), headers={"Cache-Control": "no-store"})


def _is_from_this_account(request: Request) -> bool:
    """Another account could be quicker than the browser. Linux lists the owner of each connection."""
    if sys.platform != "linux":
        return True
    if "x-forwarded-for" in request.headers:  # uvicorn would report that as the client
        return False
    ends = [_listed(*request.scope[end]) for end in ("client", "server")]
    tables = [table for name in ("tcp", "tcp6") if (table := _CONNECTIONS / name).exists()]
    rows = (line.split() for table in tables for line in table.read_text().splitlines())
    # A socket that has been closed is listed as root's, with no inode.
    return any(row[1:3] == ends and row[7] == str(os.geteuid()) and row[9] != "0" for row in rows)


def _listed(address: str, port: int) -> str:
    """As /proc/net writes it."""
    packed = socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address.partition("%")[0])
    return "".join(f"{word:08X}" for word in memoryview(packed).cast("I")) + f":{port:04X}"
