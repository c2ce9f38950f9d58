"""Serve the shared stylesheet, icon and script, with a page's own, under /static/."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter
from starlette.exceptions import HTTPException
from starlette.responses import Response

SHARED_PACKAGE = "shadegate_host.web.static"
# Only these kinds of file are served.
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def static_routes(*packages: str) -> APIRouter:
    routes = APIRouter()
    served = {
        file.name: (file.read_bytes(), media_type)
        for package in (SHARED_PACKAGE, *packages)
        for file in files(package).iterdir()
        if (media_type := MEDIA_TYPES.get(PurePath(file.name).suffix))
    }

    @routes.get("/static/{name}")
    async def static_file(name: str) -> Response:
        if name not in served:
            raise HTTPException(404)
        content, media_type = served[name]
        return Response(content, media_type=media_type)

    return routes
