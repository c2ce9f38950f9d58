"""What the page may send to the virtual door."""

from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel

from shadegate_host.demo.cast import ENROLLED, STRANGER
from shadegate_host.synth.visitors import Shown
from shadegate_host.web.console.wording import ATTACKS, Choice

Who = Literal["astronaut", "admiral"]
Lighting = Literal["indoors", "dark", "bright", "flickering", "window_behind", "sunlight"]


class Light(NamedTuple):
    choice: Choice
    room_lux: float
    backlight_lux: float = 0
    flicker: float = 0

    @property
    def conditions(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in self._fields[1:]}


LIGHTS: dict[Lighting, Light] = {
    "indoors": Light(Choice("Indoors", "A corridor's light: 150 lux."), 150),
    "dark": Light(Choice("Dark", "No light but the door's own ring."), 0),
    "bright": Light(Choice("Bright", "A well-lit office: 500 lux."), 500),
    "flickering": Light(
        Choice("Flickering lamps", "Lamps that pulse with the mains: 300 lux."), 300, flicker=0.5
    ),
    "window_behind": Light(
        Choice("Window behind", "Daylight behind the visitor, which dazzles the camera."),
        150,
        backlight_lux=10_000,
    ),
    "sunlight": Light(Choice("Sun on the face", "20,000 lux, far more than the ring."), 20_000),
}
CHOICES: dict[str, dict[str, Choice]] = {
    "visitor": {
        ENROLLED: Choice("The astronaut", "She is enrolled: the door knows her, and admits her."),
        STRANGER: Choice("The admiral", "She is a stranger to this door."),
    },
    "attack": {
        name: ATTACKS.get(name) or Choice(name.replace("_", " ").capitalize(), "")
        for name in get_args(Shown)
    },
    "light": {name: light.choice for name, light in LIGHTS.items()},
}


class Visit(BaseModel):
    visitor: Who = "astronaut"
    attack: Shown = "live"
    light: Lighting = "indoors"

    @property
    def titles(self) -> dict[str, str]:
        return {kind: CHOICES[kind][name].title for kind, name in self}
