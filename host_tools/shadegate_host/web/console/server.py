"""Open the port, load the models, and serve until stopped."""

import asyncio
import json
import logging
import socket
from contextlib import closing
from pathlib import Path

import uvicorn

from shadegate.errors import ShadegateError
from shadegate.liveness.models import LivenessModels
from shadegate_host.web.console.app import create_app
from shadegate_host.web.console.guard import AccessMiddleware, token_for
from shadegate_host.web.console.photo_check import PhotoChecker
from shadegate_host.web.console.visit_runner import VisitRunner
from shadegate_host.web.console.worker import Worker
from shadegate_host.weights.obtain import obtain_models

log = logging.getLogger(__name__)

KEEP_ALIVE_S = 120
LAST_ANSWERS_S = 3


def serve(
    host: str, port: int, liveness_folder: Path | None, cert: Path | None, key: Path | None
) -> None:
    with _bound(host, port) as listener:
        address, port = listener.getsockname()[:2]
        token = token_for(address)
        model_folder = obtain_models()
        checker, models = (
            PhotoChecker(model_folder, liveness_folder),
            LivenessModels(liveness_folder),
        )
        worker = Worker()
        with closing(VisitRunner(model_folder, liveness_folder, worker)) as visits:
            app = AccessMiddleware(create_app(worker, checker, models, visits), token)
            url = _url("https" if cert else "http", address, port, token)
            _Server(_config(app, cert, key), url, visits).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, url: str, visits: VisitRunner) -> None:
        super().__init__(config)
        self._url, self._visits = url, visits

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        print(json.dumps({"url": self._url}), flush=True)
        log.info("the console is ready: open that address, and stop it with Ctrl+C")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.to_thread(self._visits.close)  # or a visit would hold its answer open
        await super().shutdown(sockets)


def _bound(host: str, port: int) -> socket.socket:
    """Not yet listening, so that no request waits for the models to load."""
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


def _config(app: AccessMiddleware, cert: Path | None, key: Path | None) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        access_log=False,  # a line may hold the token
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


def _url(scheme: str, address: str, port: int, token: str | None) -> str:
    if address in {"0.0.0.0", "::"}:
        address = socket.gethostname()
    host = f"[{address}]" if ":" in address else address
    return f"{scheme}://{host}:{port}/" + (f"?token={token}" if token else "")
