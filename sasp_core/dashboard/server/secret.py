"""The secret without which the dashboard does nothing. Loopback is open to every account on the machine."""

import os
import secrets
from functools import cache
from urllib.parse import urlencode

VARIABLE = "SASP_TOKEN"


@cache
def token() -> str:
    return os.environ.get(VARIABLE) or secrets.token_urlsafe(24)


@cache
def announce(port: int) -> str:
    """Prints the address, once, and returns it."""
    address = f"http://127.0.0.1:{port}/?{urlencode({'token': token()})}"
    print(f"\nOpen SASP at this address, which holds its secret:\n\n  {address}\n", flush=True)
    return address
