"""`shadegate-host identify`: say whom the doors would see in each photo. It checks no liveness."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

from shadegate.access.roster import Roster
from shadegate.arrays import Floats
from shadegate.errors import ShadegateError
from shadegate.identity.entry import embedder_entry
from shadegate.identity.gallery import Gallery
from shadegate_host.commands.options import add_site_argument
from shadegate_host.photos.portraits import PortraitReader, read_each, read_photo
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.service import Site

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="+", metavar="PHOTO")
    add_site_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    site, model_id = Site(arguments.site), embedder_entry().id
    roster = site.roster()
    gallery = Gallery(roster.templates_for(model_id), roster.admitted_by_face())
    if stale := site.without_template(model_id):
        log.warning("%d people have no template from %s; run `enrol` again", len(stale), model_id)
    if not gallery.usable:
        log.warning("doors refuse entry by face alone, since the roster is too large for it")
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
    elif found.outcome == "look_alike":
        reason = "look_alike"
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
