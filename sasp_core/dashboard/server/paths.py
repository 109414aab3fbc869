"""Serving under a base path, whether the proxy in front keeps it or strips it.

Streamlit's page finds its files and its WebSocket relative to its own address, so it need not know the base path.
"""

from urllib.parse import quote

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class BasePath:
    def __init__(self, app: ASGIApp, base: str) -> None:
        self.app, self.base = app, base

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        path = scope["path"]
        if f"{path}/".startswith(f"{self.base}/"):
            path = path.removeprefix(self.base)
        if scope["type"] == "http" and (target := self._mended(path)):
            query = scope["query_string"].decode("latin-1")
            return await RedirectResponse(f"{target}?{query}" if query else target)(scope, receive, send)
        await self.app({**scope, "path": path, "raw_path": quote(path).encode()}, receive, send)

    def _mended(self, path: str) -> str | None:
        """The first page needs a last slash, and no other may have one. Relative, to keep a stripped prefix."""
        if not path:
            return f"./{quote(self.base.rpartition('/')[2])}/"
        if path.endswith("/") and (page := path.strip("/")):
            return "../" * (path.count("/") - 1) + quote(page)
        return None
