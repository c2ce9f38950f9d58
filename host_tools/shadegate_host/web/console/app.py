"""The console's addresses."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Annotated, Any

import httpx2
from fastapi import APIRouter, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse

from shadegate.camera.assessment import judge_recording
from shadegate.capture.challenge import CHALLENGES, Challenge
from shadegate.liveness.models import LivenessModels
from shadegate_host.demo.cast import ENROLLED, public_portraits
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.web.console.evidence import evidence_of, listed
from shadegate_host.web.console.guard import refusal
from shadegate_host.web.console.outcome import flash_outcome
from shadegate_host.web.console.photo_check import PhotoChecker
from shadegate_host.web.console.pictures import jpeg, preview
from shadegate_host.web.console.screen_flash import Challenges, burst_from_strip, zipped
from shadegate_host.web.console.uploads import Uploads
from shadegate_host.web.console.visit_runner import Event, VisitRunner
from shadegate_host.web.console.visits import CHOICES, Visit
from shadegate_host.web.console.worker import Worker
from shadegate_host.web.static_files import static_routes

PAGE_PACKAGE = "shadegate_host.web.console.static"
HEARTBEAT_S = 2.0  # lets the page tell a slow visit from a console that hangs


def create_app(
    worker: Worker, checker: PhotoChecker, models: LivenessModels, visits: VisitRunner
) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False, lifespan=_warmed_up)
    uploads = Uploads()
    app.include_router(_photo_routes(worker, checker, uploads), prefix="/api")
    app.include_router(_flash_routes(worker, models, uploads), prefix="/api/flash")
    app.include_router(_door_routes(visits), prefix="/api/door")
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


def _photo_routes(worker: Worker, checker: PhotoChecker, uploads: Uploads) -> APIRouter:
    routes = APIRouter()

    @routes.get("/model")
    async def model() -> Response:
        return JSONResponse(checker.describe_models())

    @routes.post("/check")
    async def check(request: Request) -> Response:
        async with uploads.body_of(request) as body:
            return JSONResponse(await worker.run(lambda: checker.check(body)))

    @routes.post("/preview")
    async def shown(request: Request) -> Response:
        async with uploads.body_of(request) as body:
            picture, long_px = await worker.run(lambda: preview(body))
        return Response(picture, headers={"x-long-side": str(long_px)}, media_type="image/jpeg")

    return routes


def _flash_routes(worker: Worker, models: LivenessModels, uploads: Uploads) -> APIRouter:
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
            found = await worker.run(lambda: _judge_flash(body, drawn, models))
        return JSONResponse(found)

    @routes.post("/burst")
    async def burst(
        request: Request, order: Annotated[int, Query(ge=0, lt=len(CHALLENGES))]
    ) -> Response:
        async with uploads.body_of(request) as body:
            archive = await worker.run(lambda: zipped(burst_from_strip(body, CHALLENGES[order])))
        return Response(archive, media_type="application/zip")

    return routes


def _judge_flash(strip: bytes, challenge: Challenge, models: LivenessModels) -> dict[str, Any]:
    burst = burst_from_strip(strip, challenge)
    liveness = judge_recording(burst, models)
    found = {"verdict": liveness.verdict, "reason": liveness.reason}
    return {**found, **flash_outcome(liveness), **evidence_of(burst, liveness)}


def _door_routes(visits: VisitRunner) -> APIRouter:
    routes = APIRouter()

    @routes.get("/choices")
    async def offered() -> Response:
        return JSONResponse(CHOICES)

    @routes.post("/visit")
    async def visit(wanted: Annotated[Visit, Query()]) -> Response:
        events, loop = asyncio.Queue[Event | None](), asyncio.get_running_loop()
        visits.begin(wanted, lambda event: loop.call_soon_threadsafe(events.put_nowait, event))
        return StreamingResponse(_lines(events), media_type="application/x-ndjson")

    return routes


async def _lines(events: asyncio.Queue[Event | None]) -> AsyncIterator[str]:
    while event := await _next_event(events):
        yield json.dumps(event) + "\n"


async def _next_event(events: asyncio.Queue[Event | None]) -> Event | None:
    try:
        async with asyncio.timeout(HEARTBEAT_S):
            return await events.get()
    except TimeoutError:
        return {"event": "heartbeat"}


def _page_routes() -> APIRouter:
    routes, page = static_routes(PAGE_PACKAGE), (files(PAGE_PACKAGE) / "index.html").read_bytes()

    @routes.api_route("/", methods=["GET", "HEAD"])
    async def index() -> Response:
        return HTMLResponse(page)

    return routes


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(request, error.status_code, error.detail, dict(error.headers or {}))
    if isinstance(error, RequestValidationError):
        problems = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors()[:5])
        return refusal(request, 400, "; ".join(problems))
    return refusal(request, 400, f"the image {error}")
