"""Sets the demonstration up in a temporary folder, and serves it until stopped."""

import logging
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from shadegate_host.demo.broker import LOOPBACK, embedded_broker, free_port
from shadegate_host.site.inventory import set_in_file
from shadegate_host.site.service import Site
from shadegate_host.web.building import staff
from shadegate_host.web.building.doors import SiteDoor
from shadegate_host.web.building.visits import visit_routes
from shadegate_host.web.console.app import PAGE_PACKAGE
from shadegate_host.web.console.server import loaded_console
from shadegate_host.web.server.app import create_app
from shadegate_host.web.server.guard import COOKIE
from shadegate_host.web.server.run import serve
from shadegate_host.web.server.services import Services
from shadegate_host.weights.obtain import obtain_models

log = logging.getLogger(__name__)

CONSOLE_PAGE = "/console"
_CONSOLE_API = "/api/model", "/api/check", "/api/preview", "/api/flash/", "/api/door/"


def run_building(port: int, on_start: Callable[[str], object]) -> None:
    model_folder = obtain_models()
    log.info("setting up a broker, two virtual doors and their staff; nothing of it is kept")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="shadegate-")))
        stack.enter_context(embedded_broker(broker_port := free_port()))
        settings_file = Site.open_or_create(folder / "site").settings_file
        set_in_file(settings_file, ("mqtt",), {"host": LOOPBACK, "port": broker_port})
        site = Site(folder / "site")
        doors = {name: SiteDoor(site, folder / name, name, model_folder) for name in staff.DOORS}
        for door in doors.values():
            stack.enter_context(door.running())
        staff.fill(site)
        services = Services(site)
        services.store.set("visitor_groups", [staff.VISITORS_GROUP])
        console = stack.enter_context(loaded_console(None, None))
        own = create_app(services, visit_routes(doors, model_folder))
        app = _with_console(own, console.app, services)
        serve(services, app, LOOPBACK, port, on_start=on_start, on_stop=console.end_visits)


def _with_console(own: ASGIApp, console: ASGIApp, services: Services) -> ASGIApp:
    """The console's views, at the same address and behind the same sign-in."""
    scripts = (f"/static/{file.name}" for file in files(PAGE_PACKAGE).iterdir())
    paths = CONSOLE_PAGE, *_CONSOLE_API, *scripts

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if not (path := scope.get("path", "")).startswith(paths):
            await own(scope, receive, send)
            return
        session = HTTPConnection(scope).cookies.get(COOKIE, "")
        chosen = console if await run_in_threadpool(services.accounts.of_session, session) else own
        await chosen({**scope, "path": "/" if path == CONSOLE_PAGE else path}, receive, send)

    return app
