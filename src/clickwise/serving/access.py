"""Who may ask: holders of the token or, without one, programs on this machine."""

import base64
import hmac
import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from clickwise.errors import UserError
from clickwise.serving.requests import Refusal

PAGES = ("/docs", "/openapi.json")
"""A browser cannot send a bearer token for a page, so these also take it as the password of a login."""


@lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    """No name is looked up: what a name resolves to can change."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_exposure(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise UserError(
            f"Serving on '{host}' lets other machines in, so it needs a bearer token. "
            "Set CLICKWISE_TOKEN to a long random text, or name a file that holds one with --token-file."
        )
    if token is not None and not (token and token.isascii() and token.isprintable()):
        raise UserError("The token must be one line of ASCII characters, and not empty.")


def admit(path: str, headers: Mapping[bytes, bytes], token: bytes | None) -> None:
    """Raise a `Refusal` unless this request may be answered."""
    if token is None:
        # A web page can point its own name at 127.0.0.1, but the browser still sends that name.
        host = headers.get(b"host", b"localhost").decode("latin-1")
        if not is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]):
            raise Refusal(403, "Without a token, the Host header must be localhost or a loopback address.")
    elif path != "/health" and not hmac.compare_digest(_offered(path, headers), token):
        raise Refusal(401, "Send the server's token in the header 'Authorization: Bearer TOKEN'.")


def _offered(path: str, headers: Mapping[bytes, bytes]) -> bytes:
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic" and path in PAGES:
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.strip() if scheme.lower() == b"bearer" else b""
