"""The server's URL, however it was typed."""

import re
import socket
from contextlib import suppress
from dataclasses import dataclass

import httpx

from releasecheck.errors import UsageError

DEFAULT_URLS = ("http://127.0.0.1:13305", "http://127.0.0.1:8000")
_API_SUFFIX = re.compile(r"(/api)?/v[01](/chat/completions|/models|/health)?$")


@dataclass(frozen=True)
class Address:
    origin: str
    prefixes: tuple[str, ...]
    """To try in turn: Lemonade before 9.4 has only /api/v1, and the other servers only /v1."""
    host: str
    port: int


def parse_address(text: str) -> Address:
    typed = text.strip()
    if "@" in typed:
        raise UsageError("--url must not hold a user or a password; put the key in LEMONADE_API_KEY")
    try:
        url = httpx.URL(typed if "://" in typed else f"http://{typed}")
        host = url.raw_host.decode().encode("idna").decode()
    except (httpx.InvalidURL, ValueError) as problem:
        raise UsageError(f"--url {text!r} is not a URL: {problem}") from None
    if url.scheme not in ("http", "https") or not host or "%20" in host or url.query or url.fragment:
        raise UsageError(f"--url {text!r} is not of the form [http[s]://]HOST[:PORT][/v1]")
    if url.port is not None and not 0 < url.port < 65536:
        raise UsageError(f"--url {text!r}: a port is a number from 1 to 65535")
    path = url.raw_path.decode().rstrip("/")
    prefixes = ("/v1", "/api/v1")
    if suffix := _API_SUFFIX.search(path):
        path = path[: suffix.start()]
        if suffix[0].startswith("/api"):
            prefixes = ("/api/v1", "/v1")
    default_port = 443 if url.scheme == "https" else 80
    return Address(f"{url.scheme}://{url.netloc.decode()}{path}", prefixes, host, url.port or default_port)


def is_this_machine(address: Address) -> bool:
    """An address is ours if a socket can be bound to it. Nothing is sent."""
    try:
        found = socket.getaddrinfo(address.host, 0, type=socket.SOCK_DGRAM)
    except OSError:
        return address.host == "localhost"
    for family, kind, _, _, place in found:
        with suppress(OSError), socket.socket(family, kind) as probe:
            probe.bind(place)
            return True
    return False
