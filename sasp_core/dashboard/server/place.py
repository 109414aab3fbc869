"""Where the dashboard listens, and the address at which its user opens it."""

import errno
import ipaddress
import re
import socket
from dataclasses import dataclass
from urllib.parse import unquote

from pydantic import HttpUrl, ValidationError

from sasp_core.errors import SaspError, cause_of

LOOPBACK = "127.0.0.1"
_FIRST_PORT = 8501
_ANY_PORT = "{port}"
_FROM_THIS_MACHINE = {"0.0.0.0": LOOPBACK, "::": "::1"}  # "every interface" is nothing that a browser can open


@dataclass(frozen=True)
class Place:
    address: str
    port: int
    base_path: str = ""
    """Such as /a/b. Requests may come with it or without it, so a proxy is free to keep it or to strip it."""
    public_url: HttpUrl | None = None

    @property
    def host(self) -> str:
        return _FROM_THIS_MACHINE.get(self.address, self.address)

    @property
    def local_url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}{self.base_path}/"

    @property
    def url(self) -> str:
        return f"{str(self.public_url).rstrip('/')}/" if self.public_url else self.local_url

    @property
    def public_origin(self) -> str | None:
        """As a browser words it: pydantic too lowers the case, and drops a default port."""
        return "/".join(self.url.split("/")[:3]) if self.public_url else None


def choose_place(address: str, port: int | None, public_url: str | None, base_path: str | None) -> Place:
    """Checks the options of `sasp app`, and finds a free port."""
    address = _own_address(address)
    # A public URL leads to one port. If another server has that, it must not be sent the secret.
    may_move = port is None and (public_url is None or _ANY_PORT in public_url)
    first = port or _FIRST_PORT
    port = next((one for one in range(first, first + (100 if may_move else 1)) if _is_free(address, one)), None)
    if port is None:
        raise SaspError(f"Port {first} is in use. Choose another with --port.")
    url = None if public_url is None else _public_url(public_url.replace(_ANY_PORT, str(port)))
    if base_path is not None:
        return Place(address, port, _base_path(base_path), url)
    return Place(address, port, unquote(url.path or "").rstrip("/") if url else "", url)


def _own_address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(LOOPBACK if text == "localhost" else text))
    except ValueError:
        raise SaspError(
            f"--address must be an IP address of this machine, or 0.0.0.0 for all of them, not {text!r}. "
            "The name that you open in the browser goes in --public-url."
        ) from None


def _is_free(address: str, port: int) -> bool:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        with socket.socket(family) as probe:
            probe.bind((address, port))
    except OSError as error:
        if error.errno != errno.EADDRINUSE:  # which a server that has just stopped causes too
            raise SaspError(
                f"SASP cannot listen on {address}, port {port}: {cause_of(error)}. Choose another --address or --port."
            ) from None
    with socket.socket(family) as probe:
        return probe.connect_ex((Place(address, port).host, port)) != 0


def _public_url(text: str) -> HttpUrl:
    try:
        url = HttpUrl(text)
    except ValidationError:
        url = None
    if not url or url.username or url.password or re.search(r"[?#{}\s]", text):
        raise SaspError(
            "--public-url must be http:// or https://, a host, and at most a port and a path, as in "
            f"https://hub.example.org/user/me/proxy/{_ANY_PORT}/, not {text!r}."
        )
    return url


def _base_path(text: str) -> str:
    path = f"/{text.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(/(?!\.\.?(/|$))[^/\\?#\s]+)*", path):
        raise SaspError(f"--base-path must be a plain path, such as /tools/sasp, not {text!r}.")
    return unquote(path)
