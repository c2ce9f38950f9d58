"""Open the port, load the models, and serve until stopped."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from starlette.types import ASGIApp

from shadegate.liveness.models import LivenessModels
from shadegate_host.web.console.app import create_app
from shadegate_host.web.console.guard import AccessMiddleware, token_for
from shadegate_host.web.console.photo_check import PhotoChecker
from shadegate_host.web.console.visit_runner import VisitRunner
from shadegate_host.web.console.worker import Worker
from shadegate_host.web.listening import AnnouncingServer, bound, configured, url_of
from shadegate_host.weights.obtain import obtain_models

log = logging.getLogger(__name__)


class Console(NamedTuple):
    app: ASGIApp
    end_visits: Callable[[], None]  # or a visit would hold its answer open


@contextmanager
def loaded_console(liveness_folder: Path | None, token: str | None) -> Iterator[Console]:
    model_folder, worker = obtain_models(), Worker()
    checker = PhotoChecker(model_folder, liveness_folder)
    models = LivenessModels(liveness_folder, eye_check=False)  # a webcam cannot resolve a glint
    with closing(VisitRunner(model_folder, liveness_folder, worker)) as visits:
        app = AccessMiddleware(create_app(worker, checker, models, visits), token)
        yield Console(app, visits.close)


def serve(
    host: str, port: int, liveness_folder: Path | None, cert: Path | None, key: Path | None
) -> None:
    with bound(host, port) as listener:
        address, port = listener.getsockname()[:2]
        token = token_for(address)
        url = url_of("https" if cert else "http", address, port)

        def announce() -> None:
            print(json.dumps({"url": f"{url}?token={token}" if token else url}), flush=True)
            log.info("the console is ready: open that address, and stop it with Ctrl+C")

        with loaded_console(liveness_folder, token) as console:
            config = configured(console.app, cert, key)
            AnnouncingServer(config, announce, console.end_visits).run([listener])
