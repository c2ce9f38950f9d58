"""Uploads live in memory, for one request, within limits of size and rate."""

import asyncio
import io
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from PIL import Image
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from shadegate_host.photos.files import FORMATS
from shadegate_host.photos.photo import Photo

MAX_BYTES = 48 << 20
MAX_HELD_BYTES = 256 << 20  # by all requests together
MAX_WAITING = 64
MAX_UPLOAD_S = 120
# A JPEG is decoded at a fraction of its size, so only it may be as large as `Photo` allows.
MAX_WHOLLY_DECODED_PIXELS = 65_000_000
REQUESTS_PER_S, REQUESTS_AT_A_STRETCH = 200, 1000


class RateLimiter:
    """A token bucket."""

    def __init__(self, now_s: Callable[[], float] = time.monotonic) -> None:
        self._now_s, self._last_s = now_s, now_s()
        self._left = float(REQUESTS_AT_A_STRETCH)

    def spend(self) -> None:
        earlier_s, self._last_s = self._last_s, self._now_s()
        earned = (self._last_s - earlier_s) * REQUESTS_PER_S
        self._left = min(self._left + earned, REQUESTS_AT_A_STRETCH)
        if self._left < 1:
            raise _busy(f"over {REQUESTS_PER_S} uploads a second")
        self._left -= 1


class Uploads:
    """Use from the event loop's thread only."""

    def __init__(self) -> None:
        self._rate_limiter = RateLimiter()
        self._held: dict[int, bytearray] = {}

    @asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        _check_size(int(request.headers.get("content-length", 0)))
        self._rate_limiter.spend()
        if len(self._held) >= MAX_WAITING:
            raise _busy(f"{MAX_WAITING} uploads are waiting")
        body = self._held[id(request)] = bytearray()
        try:
            await self._receive(request, body)
            yield bytes(body)
        finally:
            del self._held[id(request)]

    async def _receive(self, request: Request, body: bytearray) -> None:
        try:
            async with asyncio.timeout(MAX_UPLOAD_S):
                async for chunk in request.stream():
                    body += chunk
                    _check_size(len(body))
                    if sum(map(len, self._held.values())) > MAX_HELD_BYTES:
                        raise _busy(f"{MAX_HELD_BYTES >> 20} MiB of uploads are waiting")
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"the upload did not arrive in {MAX_UPLOAD_S} s") from None


def open_photo(body: bytes) -> Photo:
    if not body:
        raise HTTPException(400, "the file is empty; choose a photo")
    if body.startswith(b"--") and b"form-data" in body[:200]:  # which the page never sends
        raise HTTPException(400, "the body is a form; send the image itself: --data-binary @FILE")
    photo = Photo(body)
    if photo.long_px**2 > MAX_WHOLLY_DECODED_PIXELS:
        header = Image.open(io.BytesIO(body), formats=FORMATS)
        too_many = header.width * header.height > MAX_WHOLLY_DECODED_PIXELS
        if too_many and header.format not in {"JPEG", "MPO"}:
            size = f"{header.width} by {header.height} pixels"
            raise HTTPException(413, f"the image is {size}; scale it down or save it as JPEG")
    return photo


def _check_size(length: int) -> None:
    if length > MAX_BYTES:
        raise HTTPException(413, f"the upload is over {MAX_BYTES >> 20} MiB; scale the image down")


def _busy(cause: str) -> HTTPException:
    return HTTPException(429, f"{cause}; try again in a second", {"retry-after": "1"})
