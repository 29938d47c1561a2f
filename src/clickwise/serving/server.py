"""Running the service on a socket."""

import socket

import uvicorn

from clickwise.errors import UserError
from clickwise.serving.access import check_exposure
from clickwise.serving.app import Service


def listen(host: str, port: int, token: str | None) -> socket.socket:
    check_exposure(host, token)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise UserError(f"Cannot serve on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(service: Service) -> uvicorn.Server:
    """On SIGTERM or Ctrl-C, it finishes the requests that it has begun."""
    config = uvicorn.Config(
        service,
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than load balancers keep a connection, so none closes under them.
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)
