"""What the page may send to the virtual door."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from shadegate_host.demo.cast import ENROLLED, STRANGER
from shadegate_host.synth.visitors import Shown

Who = Literal["astronaut", "admiral"]
Lighting = Literal["indoors", "dark", "bright", "flickering", "window_behind", "sunlight"]


class Visit(BaseModel):
    visitor: Who = "astronaut"
    attack: Shown = "live"
    light: Lighting = "indoors"


class Light(NamedTuple):
    title: str
    room_lux: float
    backlight_lux: float = 0
    flicker: float = 0

    @property
    def conditions(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in self._fields[1:]}


VISITORS = {ENROLLED: "The astronaut, enrolled", STRANGER: "The admiral, a stranger"}
ATTACKS: dict[Shown, str] = {
    "live": "None: in person",
    "flat_print": "Flat print",
    "curved_print": "Curved print",
    "glossy_print": "Glossy print",
    "crumpled_print": "Crumpled print",
    "folded_nose": "Folded nose",
    "embossed_print": "Embossed print",
    "patterned_light": "Print in patterned light",
    "screen": "Screen",
    "wrap": "Wrapped mannequin",
    "taut_wrap": "Taut wrap",
    "cut_out": "Cut-out mask",
    "half_mask": "Half mask",
    "patch": "Paper patch",
}
LIGHTS: dict[Lighting, Light] = {
    "indoors": Light("Indoors, 150 lux", 150),
    "dark": Light("Dark", 0),
    "bright": Light("Bright, 500 lux", 500),
    "flickering": Light("Flickering lamps", 300, flicker=0.5),
    "window_behind": Light("Window behind", 150, backlight_lux=10_000),
    "sunlight": Light("Sun on the face", 20_000),
}


def choices() -> dict[str, object]:
    lights = {name: light.title for name, light in LIGHTS.items()}
    return {"visitor": VISITORS, "attack": ATTACKS, "light": lights}
