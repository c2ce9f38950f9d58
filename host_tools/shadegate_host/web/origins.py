"""What keeps other web sites out of Shadegate's pages, and those pages off the internet."""

import ipaddress
from collections.abc import Collection

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import Message, Send

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' data: blob:; media-src blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "cache-control": "no-store",  # answers show faces and names
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "permissions-policy": "camera=(self), microphone=()",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def with_headers(send: Send) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(HEADERS)
        await send(message)

    return send_with_headers


def is_from_another_site(request: Request, further_schemes: Collection[str] = ()) -> bool:
    headers = request.headers
    schemes = request.scope["scheme"], *further_schemes
    own = [f"{scheme}://{headers.get('host')}".lower() for scheme in schemes]
    if headers.get("origin", own[0]).lower() not in own:
        return True
    follows_a_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    site = headers.get("sec-fetch-site", "none")
    return site not in {"none", "same-origin"} and not follows_a_link


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
