"""The people in the demo, and how a portrait becomes a visitor or a member of the roster."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import skimage.data
from matplotlib.cbook import get_sample_data
from matplotlib.image import imread

from shadegate.access.roster import Person, Roster, new_pseudonym, pack_template
from shadegate.access.terms import Reason
from shadegate.arrays import Array
from shadegate.identity.embedder import Embedder
from shadegate.vision.faces import FaceFinder
from shadegate_host.synth.camera import Pinhole
from shadegate_host.synth.visitors import Shown, Staged, stage
from shadegate_host.virtual.sensor import FOCAL_PX

ENROLLED, STRANGER = "astronaut", "admiral"
_STAGE_MM = 220, 330  # wide and high enough for a head or a sheet


class Visitor(NamedTuple):
    name: str
    title: str
    portrait: str
    shown: Shown
    expected: tuple[Reason, ...]


VISITORS = (
    Visitor("enrolled-person", "An enrolled person", ENROLLED, "live", ("granted",)),
    Visitor("flat-print", "A flat print of her", ENROLLED, "flat_print", ("spoof",)),
    Visitor("curved-print", "A curved print of her", ENROLLED, "curved_print", ("spoof",)),
    Visitor("glossy-print", "A glossy print of her", ENROLLED, "glossy_print", ("spoof",)),
    # A screen outshines the ring, as sunlight on a real face does, so it need raise no alarm.
    Visitor("screen", "A screen showing her", ENROLLED, "screen", ("spoof", "unsure")),
    # Its relief is hers, and its painted eyes mirror nothing, which a closed eye would not either.
    Visitor("bust", "A painted bust of her", ENROLLED, "bust", ("unsure", "spoof")),
    Visitor("stranger", "A live stranger", STRANGER, "live", ("unknown_person",)),
)


def public_portraits() -> dict[str, Array]:
    """NASA's of Eileen Collins and the US Navy's of Grace Hopper, both in the public domain."""
    return {
        ENROLLED: skimage.data.astronaut(),  # type: ignore[no-untyped-call,unused-ignore]
        STRANGER: imread(get_sample_data("grace_hopper.jpg", asfileobj=False)),
    }


class Casting:
    def __init__(self, model_folder: Path) -> None:
        self._finder, self._embedder = FaceFinder(model_folder), Embedder(model_folder)

    def roster(self, portraits: Mapping[str, Array]) -> Roster:
        return Roster(version=1, people=tuple(self._person(*item) for item in portraits.items()))

    def stage(self, portrait: Array, shown: Shown = "live", distance_mm: float = 550) -> Staged:
        width_px, height_px = (round(side_mm * FOCAL_PX / distance_mm) for side_mm in _STAGE_MM)
        camera = Pinhole(width_px, height_px, FOCAL_PX)
        return stage(portrait, self._finder.find(portrait)[0], shown, camera, distance_mm)

    def _person(self, person_id: str, portrait: Array) -> Person:
        template = pack_template(
            self._embedder.embed_photo(portrait, self._finder.find(portrait)[0])
        )
        return Person(
            id=person_id,
            name=person_id,
            pseudonym=new_pseudonym(),
            templates={self._embedder.model_id: (template,)},
        )
