"""The console's addresses."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated

import httpx2
from fastapi import APIRouter, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response, StreamingResponse

from shadegate.capture.challenge import CHALLENGES
from shadegate_host.demo.cast import ENROLLED, public_portraits
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.web.console.doorstep import Doorstep
from shadegate_host.web.console.examiner import Examiner, Json, jpeg, listed, preview
from shadegate_host.web.console.guard import refusal
from shadegate_host.web.console.screen_flash import Challenges, burst_from_strip, zipped
from shadegate_host.web.console.uploads import Uploads
from shadegate_host.web.console.visits import Visit, choices

# Only these kinds of file are served.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def create_app(examiner: Examiner, doorstep: Doorstep) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False, lifespan=_warmed_up)
    uploads = Uploads()
    app.include_router(_photo_routes(examiner, uploads), prefix="/api")
    app.include_router(_flash_routes(examiner, uploads), prefix="/api/flash")
    app.include_router(_door_routes(doorstep), prefix="/api/door")
    app.include_router(_page_routes())
    for kind in (HTTPException, RequestValidationError, RefusedError):
        app.add_exception_handler(kind, _explain)
    return app


@asynccontextmanager
async def _warmed_up(app: FastAPI) -> AsyncIterator[None]:
    """Check one photo in-process, so that a user's first is as quick as the rest."""
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as client:
        await client.post("http://localhost/api/check", content=jpeg(public_portraits()[ENROLLED]))
    yield


def _photo_routes(examiner: Examiner, uploads: Uploads) -> APIRouter:
    routes = APIRouter()

    @routes.get("/model")
    async def model() -> Response:
        return JSONResponse(examiner.texture_model)

    @routes.post("/check")
    async def check(request: Request) -> Response:
        async with uploads.body_of(request) as body:
            return JSONResponse(await examiner.run(lambda: examiner.check_photo(body)))

    @routes.post("/preview")
    async def shown(request: Request) -> Response:
        async with uploads.body_of(request) as body:
            picture, long_px = await examiner.run(lambda: preview(body))
        return Response(picture, headers={"x-long-side": str(long_px)}, media_type="image/jpeg")

    return routes


def _flash_routes(examiner: Examiner, uploads: Uploads) -> APIRouter:
    routes, challenges = APIRouter(), Challenges()

    @routes.post("/challenge")
    async def challenge() -> Response:
        ticket, drawn = challenges.draw()
        order = {"order": CHALLENGES.index(drawn), "patterns": [listed(lit) for lit in drawn]}
        return JSONResponse({"ticket": ticket, **order})

    @routes.post("/verdict")
    async def verdict(request: Request, ticket: str) -> Response:
        drawn = challenges.redeem(ticket)
        async with uploads.body_of(request) as body:
            found = await examiner.run(lambda: examiner.check_burst(burst_from_strip(body, drawn)))
        return JSONResponse(found)

    @routes.post("/burst")
    async def burst(
        request: Request, order: Annotated[int, Query(ge=0, lt=len(CHALLENGES))]
    ) -> Response:
        async with uploads.body_of(request) as body:
            archive = await examiner.run(lambda: zipped(burst_from_strip(body, CHALLENGES[order])))
        return Response(archive, media_type="application/zip")

    return routes


def _door_routes(doorstep: Doorstep) -> APIRouter:
    routes = APIRouter()

    @routes.get("/choices")
    async def offered() -> Response:
        return JSONResponse(choices())

    @routes.post("/visit")
    async def visit(wanted: Annotated[Visit, Query()]) -> Response:
        events, loop = asyncio.Queue[Json | None](), asyncio.get_running_loop()
        doorstep.begin(wanted, lambda event: loop.call_soon_threadsafe(events.put_nowait, event))
        return StreamingResponse(_lines(events), media_type="application/x-ndjson")

    return routes


async def _lines(events: asyncio.Queue[Json | None]) -> AsyncIterator[str]:
    while event := await events.get():
        yield json.dumps(event) + "\n"


def _page_routes() -> APIRouter:
    routes = APIRouter()
    pages = {
        file.name: (file.read_bytes(), media_type)
        for file in files("shadegate_host.web.console.static").iterdir()
        if (media_type := MEDIA_TYPES.get(PurePath(file.name).suffix))
    }

    @routes.api_route("/", methods=["GET", "HEAD"])
    @routes.get("/static/{name}")
    async def page(name: str = "index.html") -> Response:
        if name not in pages:
            raise HTTPException(404)
        content, media_type = pages[name]
        return Response(content, media_type=media_type)

    return routes


async def _explain(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, dict(error.headers or {}))
    if isinstance(error, RequestValidationError):
        problems = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors()[:5])
        return refusal(400, "; ".join(problems))
    return refusal(400, f"the image {error}")
