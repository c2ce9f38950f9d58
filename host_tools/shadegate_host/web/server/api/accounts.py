"""Accounts and API tokens."""

from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field

from shadegate_host.web.server.accounts import Role, Token
from shadegate_host.web.server.api.bodies import Body, Label
from shadegate_host.web.server.api.sessions import Password
from shadegate_host.web.server.guard import Call, Caller, guarded_routes, needs
from shadegate_host.web.server.links import link_to

routes = guarded_routes("Accounts")
_ADMINISTRATOR = needs("administrator")


class Account(BaseModel):
    name: str
    role: Role
    has_password: bool = Field(description="False until its one-time link is used")
    last_sign_in: datetime | None


class AccountList(BaseModel):
    accounts: list[Account]


class NewAccount(Body):
    name: Label
    role: Role
    password: Password | None = Field(default=None, description="Left out, a link is answered")


class NewRole(Body):
    role: Role


class Invitation(BaseModel):
    name: str
    setup_url: str | None = Field(description="Sets the password once, within 24 hours")
    setup_token: str | None = Field(description="The link's token, for `POST /api/setup`")


class NewToken(Body):
    name: Label = Field(description="What it is for")
    role: Role


class ApiToken(BaseModel):
    id: str
    name: str
    role: Role
    account: str = Field(description="It acts under this account, and ends with it")
    made: datetime

    @classmethod
    def of(cls, token: Token, /, **more: str) -> Self:
        return cls(**token._asdict(), made=datetime.fromtimestamp(token.made_s, UTC), **more)


class IssuedToken(ApiToken):
    token: str = Field(description="Shown only now. Send it as `Authorization: Bearer TOKEN`")


class TokenList(BaseModel):
    tokens: list[ApiToken]


@routes.get("/accounts", openapi_extra=_ADMINISTRATOR)
def list_accounts(call: Caller) -> AccountList:
    """Everyone who can sign in to the server."""
    accounts = [
        Account(
            **each._asdict(),
            last_sign_in=datetime.fromtimestamp(at_s, UTC) if (at_s := each.signed_in_s) else None,
        )
        for each in call.services.accounts.listed()
    ]
    return AccountList(accounts=accounts)


@routes.post("/accounts", status_code=201, openapi_extra=_ADMINISTRATOR)
def add_account(body: NewAccount, call: Caller) -> Invitation:
    """With a password, or else with a one-time link at which its owner chooses one."""
    services = call.services
    name = services.passwords.submit(
        services.accounts.add, body.name, body.role, body.password
    ).result()
    call.record(f"made the account {name}, as {body.role}")
    if body.password is None:
        return _invitation(call, name)
    return Invitation(name=name, setup_url=None, setup_token=None)


@routes.post("/accounts/{name:path}/reset", openapi_extra=_ADMINISTRATOR)
def reset_password(name: str, call: Caller) -> Invitation:
    """Its password and sessions end at once, and a one-time link sets a new password."""
    invitation = _invitation(call, name)
    call.record(f"reset the password of {name}")
    return invitation


@routes.patch("/accounts/{name:path}", status_code=204, openapi_extra=_ADMINISTRATOR)
def change_role(name: str, body: NewRole, call: Caller) -> None:
    """At once, for its sessions and tokens too. The last administrator stays one."""
    call.services.accounts.set_role(name, body.role)
    call.record(f"gave {name} the role {body.role}")


@routes.delete("/accounts/{name:path}", status_code=204, openapi_extra=_ADMINISTRATOR)
def remove_account(name: str, call: Caller) -> None:
    """With its sessions and tokens. The last administrator stays."""
    call.services.accounts.remove(name)
    call.record(f"removed the account {name}")


@routes.get("/tokens", openapi_extra=_ADMINISTRATOR)
def list_tokens(call: Caller) -> TokenList:
    """Every account's, without their secrets."""
    return TokenList(tokens=[ApiToken.of(token) for token in call.services.accounts.tokens()])


@routes.post("/tokens", status_code=201, openapi_extra=_ADMINISTRATOR)
def add_token(body: NewToken, call: Caller) -> IssuedToken:
    """For a program. It has the given role until it is revoked."""
    token, secret = call.services.accounts.add_token(call.identity.name, body.name, body.role)
    call.record(f"made the token {token.name}, as {token.role}")
    return IssuedToken.of(token, token=secret)


@routes.delete("/tokens/{id}", status_code=204, openapi_extra=_ADMINISTRATOR)
def revoke_token(id: str, call: Caller) -> None:
    """At once."""
    call.record(f"revoked the token {call.services.accounts.revoke_token(id)}")


def _invitation(call: Call, name: str) -> Invitation:
    token = call.services.accounts.reset(name)
    return Invitation(name=name, setup_url=link_to(call.services.store, token), setup_token=token)
