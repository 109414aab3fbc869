"""The secret without which the dashboard does nothing. Loopback is open to every account on the machine."""

import hmac
import os
import secrets
import threading
from functools import cache
from urllib.parse import urlencode

VARIABLE = "SASP_TOKEN"
_announced = threading.Event()


@cache
def token() -> str:
    return os.environ.get(VARIABLE) or secrets.token_urlsafe(24)


def matches(given: str | None, wanted: str) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), wanted.encode(errors="replace"))


def with_secret(url: str) -> str:
    return f"{url}?{urlencode({'token': token()})}"


def announce(url: str) -> None:
    """Prints the address, unless one has been printed."""
    if not _announced.is_set():
        _announced.set()
        print(f"\nOpen SASP at this address, which holds its secret:\n\n  {with_secret(url)}\n", flush=True)
