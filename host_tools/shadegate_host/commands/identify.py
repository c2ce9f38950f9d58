"""`shadegate-host identify`: say whom the doors would see in each photo. It checks no liveness."""

import argparse
import json
from pathlib import Path
from typing import Any

from shadegate.access.roster import Roster
from shadegate.arrays import Floats
from shadegate.errors import ShadegateError
from shadegate.identity.gallery import Gallery
from shadegate_host.enrolment.registry import gallery_of
from shadegate_host.photos.portraits import PortraitReader, read_each, read_photo
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.broker import add_site_argument
from shadegate_host.site.folder import Site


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
    if not (match := gallery.identify(result)):
        reason = "unknown_person" if gallery.usable else "face_alone_unsafe"
        return {"person": None, "distance": None, "reason": reason}
    revoked = "revoked" if roster.by_id[match.person].revoked else None
    return {"person": match.person, "distance": round(match.distance, 3), "reason": revoked}
