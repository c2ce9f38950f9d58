"""The server's addresses: the API, its description, and the pages."""

from importlib import metadata
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from shadegate.errors import ShadegateError
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.broker import BrokerError
from shadegate_host.site.lookup import NotFoundError
from shadegate_host.web.origins import with_headers
from shadegate_host.web.server.accounts import SpentLinkError
from shadegate_host.web.server.api import (
    accounts,
    alerts,
    audit,
    captures,
    doors,
    events,
    imports,
    people,
    reports,
    rules,
    sessions,
    status,
)
from shadegate_host.web.server.guard import COOKIE, SECURITY_SCHEMES, Served
from shadegate_host.web.server.services import Services
from shadegate_host.web.server.wording import for_a_browser
from shadegate_host.web.static_files import static_routes

PAGE_PACKAGE = "shadegate_host.web.server.static"
_PARTS = sessions, status, doors, people, captures, imports, rules, events, reports, audit
_DESCRIPTION = """\
Runs one site's doors and people.

**Getting in.** While there is no administrator, `shadegate-host serve` prints `setup_token`.
Send it to `POST /api/setup` with a name and a password; later, use `POST /api/session`. Either
sets a session cookie and returns `csrf_token`, which every request but GET must then carry in
the header `X-CSRF-Token`. A program is better served by a token from `POST /api/tokens`, sent as
`Authorization: Bearer TOKEN`, which needs no such header.

**Roles.** From least to most: `viewer`, `reception`, `manager`, `administrator`. Each operation
lists in `x-roles` those that may call it, and in `x-max-bytes` the largest body that it takes.
Without credentials the answer is 401, and with too small a role 403.

**Changes** are on disk when they are answered, and are then taken to the doors. A door has them
when its `roster` is `current` in `GET /api/doors`; until then it decides as before.

**Errors** are `{"error": "...", "reason": ...}`: 400 for a refused value, 404 for an unknown
name, 409 for a door that refuses or is offline, 413 for too large a body, 422 for a request of
the wrong shape, 429 for too many attempts, 502 to 504 when the broker, a door or an alert's
destination does not answer.

**Times** are answered in ISO 8601 with the site's offset. They may be given so too, or on the
site's own clock, as `2027-01-31 08:30`, `2027-01-31`, `today` or `monday 9am`.
"""


def create_app(services: Services, *further: APIRouter) -> ASGIApp:
    app = FastAPI(
        title="Shadegate",
        version=metadata.version("shadegate"),
        description=_DESCRIPTION,
        openapi_url="/api/openapi.json",
        docs_url=None,  # these two would load scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.services = services
    for routes in (*(part.routes for part in (*_PARTS, accounts, alerts)), *further):
        app.include_router(routes)
    app.include_router(_page_routes(), include_in_schema=False)
    for kind in (HTTPException, RequestValidationError, ShadegateError, UnicodeError, Exception):
        app.add_exception_handler(kind, _explain)
    _complete(app.openapi())

    async def with_policy(scope: Scope, receive: Receive, send: Send) -> None:
        await app(scope, receive, with_headers(send))

    return with_policy


def _complete(description: dict[str, Any]) -> None:
    description["components"]["securitySchemes"] = SECURITY_SCHEMES
    for operation in (x for path in description["paths"].values() for x in path.values()):
        roles = ", ".join(operation["x-roles"]) or "none is needed"
        operation["description"] = f"{operation.get('description', '')}\n\nRoles: {roles}.".strip()


def _page_routes() -> APIRouter:
    """The pages hold nothing of the site's: they ask the API for all that they show."""
    routes, pages = static_routes(PAGE_PACKAGE), files(PAGE_PACKAGE)
    index, sign_in = ((pages / name).read_bytes() for name in ("index.html", "sign-in.html"))

    @routes.get("/")
    def index_page(request: Request, services: Served) -> Response:
        if services.accounts.of_session(request.cookies.get(COOKIE, "")):
            return HTMLResponse(index)
        return RedirectResponse("/sign-in", 303)

    @routes.get("/sign-in")
    @routes.get("/setup")
    async def sign_in_page() -> Response:
        return HTMLResponse(sign_in)

    return routes


async def _explain(_request: Request, error: Exception) -> Response:
    status, cause, headers = 400, for_a_browser(str(error)), None
    match error:
        case HTTPException():
            status, cause, headers = error.status_code, for_a_browser(error.detail), error.headers
        case RequestValidationError():  # without the values, since one may be a password
            problems = (f"{'.'.join(map(str, x['loc']))}: {x['msg']}" for x in error.errors()[:5])
            status, cause = 422, "; ".join(problems)
        case SpentLinkError():
            status = 403
        case NotFoundError():
            status = 404
        case BrokerError():
            status = 503
        case UnicodeError():
            cause = "the request holds text that is not Unicode"
        case _ if not isinstance(error, ShadegateError):
            status, cause = 500, "something went wrong; the server's log shows the cause"
    reason = error.reason if isinstance(error, RefusedError) else None
    text = cause[:2000].encode(errors="replace").decode()
    return JSONResponse({"error": text, "reason": reason}, status, headers)
