"""`shadegate-host identify`: say whom the doors would see in each photo. It checks no liveness."""

import argparse
import json
from pathlib import Path
from typing import Any

from shadegate.access.roster import Roster
from shadegate.arrays import Floats
from shadegate.errors import ShadegateError
from shadegate.identity.gallery import Gallery
from shadegate_host.commands.options import add_site_argument
from shadegate_host.photos.portraits import PortraitReader, read_each, read_photo
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.enrolment.registry import gallery_of
from shadegate_host.site.service import Site


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="+", metavar="PHOTO")
    add_site_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    roster = Site(arguments.site).roster()
    gallery = gallery_of(roster)
    for photo, result in zip(arguments.photos, read_each(arguments.photos, _embed), strict=True):
        print(json.dumps({"photo": photo} | _finding(result, gallery, roster)))
    if missing := [photo for photo in arguments.photos if not Path(photo).is_file()]:
        raise ShadegateError(f"{missing[0]} is not a file; check its name")
    return 0


def _embed(reader: PortraitReader, photo: str) -> Floats:
    return reader.embed(read_photo(Path(photo)), to_enrol=False)


def _finding(result: Floats | RefusedError, gallery: Gallery, roster: Roster) -> dict[str, Any]:
    if isinstance(result, RefusedError):
        return {"person": None, "distance": None, "reason": result.reason}
    found = gallery.identify(result)
    if found.person:
        reason = "revoked" if roster.by_id[found.person].revoked else None
    else:
        reason = "unknown_person" if gallery.usable else "face_alone_unsafe"
    distance, limit = (value and round(value, 3) for value in (found.distance, found.limit))
    return {
        "person": found.person,
        "distance": distance,
        "limit": limit,
        "near_miss": None if found.person else found.resembles,
        "reason": reason,
    }
