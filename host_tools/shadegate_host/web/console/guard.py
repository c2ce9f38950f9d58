"""Who may use the console: its own page and local programs, or whoever has the token."""

import html
import os
import re
import secrets

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from shadegate.errors import ShadegateError
from shadegate_host.web.origins import is_from_another_site, is_loopback, with_headers

TOKEN_VARIABLE = "SHADEGATE_CONSOLE_TOKEN"
COOKIE = "shadegate-console"
_REFUSAL_PAGE = """<!doctype html><html lang="en"><title>Shadegate console</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="dark">
<h1>Shadegate console</h1><p>{sentence}</p>"""
_HOST = re.compile(r"(?:\[(?P<bracketed>[0-9a-f:]+)\]|(?P<plain>[^:]+))(?::\d+)?")


def token_for(bind_address: str) -> str | None:
    """The user's token if they set one; else a new one, unless only this machine can connect."""
    if token := os.environ.get(TOKEN_VARIABLE):
        if not re.fullmatch(r"[A-Za-z0-9_-]{16,256}", token):
            raise ShadegateError(f"{TOKEN_VARIABLE} must be 16 to 256 letters, digits, - or _")
        return token
    return None if is_loopback(bind_address) else secrets.token_urlsafe(24)


def refusal(
    request: Request, status: int, cause: str, headers: dict[str, str] | None = None
) -> Response:
    """A sentence for someone who opened the address in a browser, and JSON for any program."""
    if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
        sentence = html.escape(f"{cause[0].upper()}{cause[1:]}.")
        return HTMLResponse(_REFUSAL_PAGE.format(sentence=sentence), status, headers)
    return JSONResponse({"error": cause}, status, headers)


class AccessMiddleware:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        own_answer = self._intercept(Request(scope)) if scope["type"] == "http" else None
        await (own_answer or self._app)(scope, receive, with_headers(send))

    def _intercept(self, request: Request) -> Response | None:
        if is_from_another_site(request):
            return refusal(request, 403, "other sites are refused; use the console's own page")
        if self._token:
            return self._ask_for_token(request)
        # Another site can point its own name at 127.0.0.1, and so become the same origin.
        host = _HOST.fullmatch(request.headers.get("host", "").lower())
        if not (host and is_loopback(host["bracketed"] or host["plain"])):
            return refusal(request, 403, "this host name is refused; use 127.0.0.1 or localhost")
        return None

    def _ask_for_token(self, request: Request) -> Response | None:
        if self._is_token(linked := request.query_params.get("token", "")):
            welcome = RedirectResponse("/", 303)  # takes the token out of the address bar
            is_https = request.scope["scheme"] == "https"
            welcome.set_cookie(COOKIE, linked, httponly=True, secure=is_https)
            return welcome
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(COOKIE, "")):
            return None
        cause = "a token is needed; open the whole address that the console printed when it started"
        return refusal(request, 401, cause, {"www-authenticate": "Bearer"})

    def _is_token(self, offered: str) -> bool:
        return offered.isascii() and secrets.compare_digest(offered, self._token or "")
