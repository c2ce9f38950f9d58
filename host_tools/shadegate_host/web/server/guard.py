"""Every route names the role that it needs, and is guarded before its body is even read."""

import hashlib
import secrets
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import Message

from shadegate_host.site.history import Actor
from shadegate_host.site.service import Site
from shadegate_host.web.origins import is_from_another_site
from shadegate_host.web.server.accounts import ROLES, Identity, Role, may
from shadegate_host.web.server.monitor import SITE
from shadegate_host.web.server.services import Services

COOKIE, CSRF_HEADER = "shadegate-session", "X-CSRF-Token"
MAX_JSON_BYTES = 256 * 1024

SECURITY_SCHEMES = {
    "token": {"type": "http", "scheme": "bearer", "description": "From `POST /api/tokens`"},
    "session": {
        "type": "apiKey",
        "in": "cookie",
        "name": COOKIE,
        "description": f"From `POST /api/session`. All but GET also need the header {CSRF_HEADER}",
    },
}


class Refusal(BaseModel):
    error: str = Field(description="The cause and the remedy, for a person to read")
    reason: str | None = Field(default=None, description="A word for programs, if there is one")


@dataclass(frozen=True)
class Call:
    """Who is asking, and all that a route works with."""

    services: Services
    identity: Identity

    @property
    def site(self) -> Site:
        return self.services.site

    @property
    def actor(self) -> Actor:
        name, _, token = self.identity
        return Actor(name, f"API token {token}" if token else "server")

    def require(self, role: Role) -> None:
        if not may(self.identity.role, role):
            raise HTTPException(403, f"this needs the role {role}; ask an administrator")

    def record(self, act: str, door: str = SITE, **details: Any) -> None:
        """For an act that neither the site's history nor a door's journal keeps."""
        name, _, token = self.identity
        self.services.note("act", door, by=name, token=token, act=act, **details)


async def _services(request: Request) -> Services:
    return request.app.state.services


async def _call(request: Request) -> Call:
    return request.state.call


Served = Annotated[Services, Depends(_services)]
Caller = Annotated[Call, Depends(_call)]


def needs(
    role: Role | Literal["anyone"], max_bytes: int = MAX_JSON_BYTES, **described: Any
) -> dict[str, Any]:
    """A route's `openapi_extra`, which both describes the rule and is what the guard obeys."""
    if role == "anyone":
        return {"x-roles": [], "x-max-bytes": max_bytes, "security": [], **described}
    return {
        "x-roles": list(ROLES[ROLES.index(role) :]),
        "x-max-bytes": max_bytes,
        "security": [{name: []} for name in SECURITY_SCHEMES],
        **described,
    }


def guarded_routes(tag: str) -> APIRouter:
    refusal = {"model": Refusal, "description": "Refused; nothing was changed"}
    failure = {"model": Refusal, "description": "The broker, a door or another service failed"}
    return APIRouter(
        prefix="/api",
        tags=[tag],
        route_class=GuardedRoute,
        responses={"4XX": refusal, "5XX": failure},
        generate_unique_id_function=lambda route: route.name,
    )


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler, rule = super().get_route_handler(), self.openapi_extra or {}
        roles, max_bytes = rule["x-roles"], rule["x-max-bytes"]  # so no route can lack them

        async def guarded(request: Request) -> Response:
            if is_from_another_site(request, ["https"]):  # which a proxy may have ended
                raise HTTPException(403, "other sites are refused; use the server's own pages")
            if roles:
                request.state.call = call = await run_in_threadpool(_authenticate, request)
                call.require(roles[0])
            return await handler(_limited(request, max_bytes))

        return guarded


def csrf_token(session: str) -> str:
    return hashlib.sha256(f"csrf {session}".encode()).hexdigest()


def _authenticate(request: Request) -> Call:
    services: Services = request.app.state.services
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    is_token, session = scheme.lower() == "bearer", request.cookies.get(COOKIE, "")
    accounts = services.accounts
    if not (identity := accounts.of_token(token) if is_token else accounts.of_session(session)):
        cause = "this token is unknown or revoked" if is_token else "sign in first"
        raise HTTPException(401, cause, {"www-authenticate": "Bearer"})
    offered = request.headers.get(CSRF_HEADER, "").encode()
    is_proven = is_token or secrets.compare_digest(offered, csrf_token(session).encode())
    if request.method != "GET" and not is_proven:
        raise HTTPException(403, f"the header {CSRF_HEADER} is missing or wrong; reload the page")
    return Call(services, identity)


def _limited(request: Request, max_bytes: int) -> Request:
    too_large = HTTPException(413, f"the request is over {max_bytes:,} bytes; send a smaller one")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise too_large
        return message

    return Request(request.scope, receive)
