"""How the virtual Pi is set up, what its camera faces, and what is wrong with it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

# Numbers that no header pin has, under which the board records a WS2812 ring's quadrants.
WS2812_QUADRANTS = (50, 51, 52, 53)


class LedChain(BaseModel):
    """A WS2812 ring on SPI, as a visitor sees it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    leds: int = 24
    first_led_degrees: float = 0.0  # clockwise from the top
    clockwise: bool = True
    clock_share: float = 1.0  # of the SPI clock that was asked for; an idle Pi 4 slows it


class Placed(BaseModel):
    """A subject that `VirtualPi.prepare` stored, and where it stands in the view."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    file: str
    left_px: int  # from the middle of the half-resolution view
    top_px: int
    sway_px: float = 1.0  # nobody stands quite still

    def moved(self, right_px: int, down_px: int = 0) -> "Placed":
        place = {"left_px": self.left_px + right_px, "top_px": self.top_px + down_px}
        return self.model_copy(update=place)


class Conditions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    camera: Literal["working", "stalled", "missing"] = "working"
    pi_model: Literal[4, 5] = 5
    strict_gpiod: bool = True  # as deploying sets it; without it, a released pin stays driven
    clock_offset_s: float = 0.0  # from this computer's wall clock
    clock_synchronised: bool = True
    dropped_share: float = 0.0  # of frames
    exposure_locks: bool = True  # or else the camera keeps hunting for an exposure of its own
    timestamp_early_ms: float = 0.0
    timestamp_at_start: bool = False  # of the first row's exposure
    rotation: Literal[0, 90, 180, 270] = 0  # clockwise, that would make its picture upright
    infrared: bool = False  # a NoIR camera, and all light near-infrared
    room_lux: float = 150.0  # on the visitor
    backlight_lux: float = 0.0  # a window behind, as bright as white paper under so many lux
    mains_hz: float = 50.0
    flicker: float = 0.0  # the room light's swing, as a share of its mean
    segment_lux: float = 60.0  # from one segment at half a metre
    ring_pins: tuple[int, int, int, int] = (22, 23, 24, 25)
    ws2812: LedChain | None = None  # in place of the pins
    segment_shares: tuple[float, float, float, float] = (1, 1, 1, 1)  # of `segment_lux`
    ring_lag_ms: tuple[float, float] = (0, 0)  # in lighting, and in going out
    subjects: tuple[Placed, ...] = ()  # each hides those after it
    arrived_s: float = 0.0  # monotonic; a frame whose exposure began earlier misses the subjects

    @property
    def segment_sources(self) -> tuple[int, ...]:
        return WS2812_QUADRANTS if self.ws2812 else self.ring_pins
