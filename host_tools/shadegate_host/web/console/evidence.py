"""The frames and maps behind a verdict on a burst, for the page."""

from typing import Any

from shadegate.capture.burst import Burst
from shadegate.liveness.verdict import Liveness
from shadegate.segments import SEGMENTS, Pattern
from shadegate_host.demo.views import frame_pictures, shading_pictures
from shadegate_host.web.console.pictures import data_url
from shadegate_host.web.console.wording import MAPS


def evidence_of(burst: Burst, liveness: Liveness) -> dict[str, Any]:
    maps = shading_pictures(liveness.shading) if liveness.shading else {}
    return {
        "frames": [
            {"lit": listed(frame.lit), "picture": data_url(picture)}
            for frame, picture in zip(burst.frames, frame_pictures(burst), strict=True)
        ],
        "maps": [
            {"title": title, "meaning": MAPS.get(title, ""), "picture": data_url(picture)}
            for title, picture in maps.items()
        ],
    }


def listed(pattern: Pattern) -> list[str]:
    return [segment for segment in SEGMENTS if segment in pattern]
