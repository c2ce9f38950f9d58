"""Signing in and out, and setting a password."""

import asyncio
import math
from typing import Annotated

from fastapi import Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from shadegate_host.web.server.accounts import MAX_PASSWORD, MIN_PASSWORD, SESSION_S, Role
from shadegate_host.web.server.api.bodies import Body, Label
from shadegate_host.web.server.guard import (
    COOKIE,
    Call,
    Caller,
    Served,
    csrf_token,
    guarded_routes,
    needs,
)
from shadegate_host.web.server.services import Services

routes = guarded_routes("Signing in")

Password = Annotated[
    str, Field(max_length=MAX_PASSWORD, description=f"At least {MIN_PASSWORD} characters")
]


class SignIn(Body):
    name: Label = Field(description="The account's, in any letter case")
    password: Password


class SetUp(Body):
    token: Label = Field(description="`setup_token`, or what follows `token=` in a one-time link")
    name: Label | None = Field(default=None, description="Needed for the first administrator")
    password: Password


class NewPassword(Body):
    current_password: Password
    password: Password


class Session(BaseModel):
    name: str
    role: Role
    csrf_token: str | None = Field(description="For the header X-CSRF-Token; null with a token")
    demonstration: bool = Field(description="True under `make building`")


class LinkPurpose(BaseModel):
    account: str | None = Field(description="Null if the link makes the first administrator")


@routes.post("/setup", openapi_extra=needs("anyone"))
async def use_one_time_link(
    body: SetUp, request: Request, response: Response, services: Served
) -> Session:
    """Makes the first administrator, or sets a new or reset account's password, and signs in."""
    work = services.passwords.submit(services.accounts.redeem, body.token, body.name, body.password)
    name = await asyncio.wrap_future(work)
    secret = await _session_for(services, name, body.password)
    return await _begin(secret, "set their password with a link", request, response)


@routes.get("/setup", openapi_extra=needs("anyone"))
def describe_one_time_link(token: Label, services: Served) -> LinkPurpose:
    """Says whose password the link sets, without using it up."""
    return LinkPurpose(account=services.accounts.account_of_link(token))


@routes.post("/session", openapi_extra=needs("anyone"))
async def sign_in(body: SignIn, request: Request, response: Response, services: Served) -> Session:
    """Sets a cookie that lasts 12 hours. After five wrong passwords it answers 429 for a while."""
    secret = await _throttled_session(services, body.name, body.password, request)
    return await _begin(secret, "signed in", request, response)


@routes.get("/session", openapi_extra=needs("viewer"))
def who_am_i(request: Request, call: Caller) -> Session:
    """The account and the role that this session or token stands for."""
    return _described(call, None if call.identity.token else request.cookies[COOKIE], request)


@routes.delete("/session", status_code=204, openapi_extra=needs("viewer"))
def sign_out(request: Request, response: Response, call: Caller) -> None:
    """Ends this session. A token is ended with `DELETE /api/tokens/{id}`."""
    if not call.identity.token:
        call.services.accounts.sign_out(request.cookies[COOKIE])
        call.record("signed out")
        response.delete_cookie(COOKIE)


@routes.put("/session/password", openapi_extra=needs("viewer"))
async def change_own_password(
    body: NewPassword, request: Request, response: Response, call: Caller
) -> Session:
    """Ends every session of this account, and begins a new one."""
    services, name = call.services, call.identity.name
    proof = await _throttled_session(services, name, body.current_password, request)
    await run_in_threadpool(services.accounts.sign_out, proof or "")
    if not proof:
        raise HTTPException(400, "the current password is wrong")
    work = services.passwords.submit(services.accounts.set_password, name, body.password)
    await asyncio.wrap_future(work)
    secret = await _session_for(services, name, body.password)
    return await _begin(secret, "changed their password", request, response)


async def _throttled_session(
    services: Services, name: str, password: str, request: Request
) -> str | None:
    address = _address(request)
    if wait_s := math.ceil(services.throttle.begin(name, address)):
        cause = f"there were too many wrong passwords; try again in {math.ceil(wait_s / 60)} min"
        raise HTTPException(429, cause, {"retry-after": str(wait_s)})
    if secret := await _session_for(services, name, password):
        services.throttle.succeed(name, address)
    else:  # without the name, which may be a password in the wrong box
        failure = {"by": "someone", "act": f"gave a wrong name or password, from {address}"}
        await run_in_threadpool(services.note, "act", **failure)
    return secret


async def _session_for(services: Services, name: str, password: str) -> str | None:
    work = services.passwords.submit(services.accounts.sign_in, name, password)
    return await asyncio.wrap_future(work)


async def _begin(secret: str | None, act: str, request: Request, response: Response) -> Session:
    services: Services = request.app.state.services
    if not (secret and (who := await run_in_threadpool(services.accounts.of_session, secret))):
        raise HTTPException(401, "the name or the password is wrong")
    call = Call(services, who)
    await run_in_threadpool(call.record, f"{act}, from {_address(request)}")
    is_https = request.url.scheme == "https" or request.headers.get("origin", "")[:6] == "https:"
    response.set_cookie(COOKIE, secret, SESSION_S, secure=is_https, httponly=True, samesite="lax")
    return _described(call, secret, request)


def _described(call: Call, secret: str | None, request: Request) -> Session:
    return Session(
        name=call.identity.name,
        role=call.identity.role,
        csrf_token=secret and csrf_token(secret),
        demonstration="/api/demonstration" in request.app.openapi()["paths"],
    )


def _address(request: Request) -> str:
    return request.client.host if request.client else "this computer"
