"""Open a port, and serve an application on it until stopped."""

import asyncio
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from shadegate.errors import ShadegateError

KEEP_ALIVE_S = 120
LAST_ANSWERS_S = 3
EVERY_ADDRESS = {"0.0.0.0", "::"}


class AnnouncingServer(uvicorn.Server):
    """`on_start` is called once it answers. `on_stop` must end any answer that is still open."""

    def __init__(
        self, config: uvicorn.Config, on_start: Callable[[], None], on_stop: Callable[[], None]
    ) -> None:
        super().__init__(config)
        self._on_start, self._on_stop = on_start, on_stop

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.to_thread(self._on_stop)
        await super().shutdown(sockets)


def bound(host: str, port: int) -> socket.socket:
    """Not yet listening, so that no request waits for the application to load."""
    try:
        family, kind, protocol, _, address = min(
            socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
        )
        # Only if the protocol is named does asyncio turn off Nagle's 40 ms wait.
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise ShadegateError(
            f"cannot listen on {host!r}, port {port} ({error}); choose another --port or --host"
        ) from None
    return listener


def configured(app: ASGIApp, cert: Path | None, key: Path | None) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        access_log=False,  # a line may hold a token
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=LAST_ANSWERS_S,
        ssl_certfile=cert,
        ssl_keyfile=key,
    )
    try:
        config.load()
    except OSError as error:
        raise ShadegateError(
            f"cannot use {cert} and {key} ({error}); give a PEM certificate and its key"
        ) from None
    return config


def url_of(scheme: str, address: str, port: int) -> str:
    if address in EVERY_ADDRESS:
        address = socket.gethostname()
    host = f"[{address}]" if ":" in address else address
    return f"{scheme}://{host}:{port}/"
