"""The [camera] table of a door's configuration."""

from typing import Annotated, Literal

from pydantic import Field

from shadegate.strict import LocalPath, Strict

Rotation = Literal[0, 90, 180, 270]
TimestampMarks = Literal["exposure_end", "exposure_start"]
_Pixels = Annotated[int, Field(strict=True, ge=480, le=4608, multiple_of=2)]


class CameraSettings(Strict):
    number: int = Field(default=0, ge=0, le=7)
    """Which camera, as `rpicam-hello --list-cameras` numbers them."""
    sensor_size: tuple[_Pixels, _Pixels] | None = Field(default=None, strict=False)
    """The sensor's mode, as `[width, height]`. It is needed only for an unlisted camera."""
    rotation: Rotation = 0
    """Degrees clockwise, to make the picture upright."""
    view_degrees: float = Field(default=68.0, ge=20.0, le=130.0)
    """The view along the sensor's long side, which gives distances. Set it for another lens."""
    frame_period_ms: float | None = Field(default=None, ge=20.0, le=100.0)
    """The least frame period. It is rounded up to suit the mains and the sensor."""
    mains_hz: Literal[50, 60] | None = None
    """Used until the door has measured the lamps' flicker."""
    max_frame_gap_ms: float = Field(default=250.0, ge=100.0, le=1000.0)
    """A longer gap in a burst makes it `unsure`, since it gives a screen time to answer."""
    infrared: bool = False
    """For a near-infrared ring and a NoIR camera. Frames are then grey."""
    timestamp_marks: TimestampMarks = "exposure_end"
    """Which end of the first row's exposure a frame's timestamp marks."""
    timestamp_offset_ms: float = Field(default=0.0, ge=-100.0, le=100.0)
    """Added to each timestamp. It is negative for a ring that answers late."""
    guard_ms: float = Field(default=1.0, ge=1.0, le=40.0)
    """How long the ring must be steady before and after a frame. The doctor measures these
    three."""
    switch_in_gap: bool = True
    """Use the quick burst, once the door has timed its camera against its ring."""
    retries: int = Field(default=2, ge=0, le=5)
    """Further bursts after `unsure`, in one approach."""
    record_to: LocalPath | None = Field(default=None, strict=False)
    """A folder for the latest 200 bursts. They show visitors' faces."""

    def exposure_end_s(self, timestamp_s: float, exposure_s: float) -> float:
        """When the first row stopped gathering light."""
        to_come_s = exposure_s if self.timestamp_marks == "exposure_start" else 0.0
        return timestamp_s + to_come_s + self.timestamp_offset_ms / 1e3
