"""Runs the application on a socket."""

import socket
from collections.abc import Sequence

import uvicorn

from barb.errors import BarbError
from barb.server.app import create_app

SHUTDOWN_SECONDS = 5


def listen(host: str, port: int) -> socket.socket:
    """Bound before the server starts, so that a busy port is one clear line and port 0 is known."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise BarbError(f"Can't listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # events are small
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def create_server(token: str, origins: Sequence[str] = ()) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(token, origins),
        ws="none",
        log_config=None,
        access_log=False,  # a search would put the user's words in it
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)
