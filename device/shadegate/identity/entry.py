"""The embedder's entry in the manifest: all that differs between one model and another."""

from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from shadegate.errors import ShadegateError, describe_invalid
from shadegate.vision.models import manifest


class _Table(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass


class Input(_Table, frozen=True):
    """The model takes (pixel - mean) * scale, for pixels from 0 to 255."""

    channels: Literal["rgb", "bgr"]
    layout: Literal["hwc", "chw"]
    mean: float
    scale: float = Field(gt=0)


class Alignment(_Table, frozen=True):
    vertices: list[list[int]] = Field(min_length=2)  # of the face mesh; each list is averaged
    points: list[tuple[float, float]]  # where those belong in the chip

    @model_validator(mode="after")
    def _pairs_up(self) -> Self:
        if len(self.vertices) != len(self.points):
            raise ValueError("give one point for each list of vertices")
        return self


class Calibration(_Table, frozen=True):
    # `tail_share` of the pairs of different people are nearer than `tail_distance`. Below that,
    # the share falls with the distance to the power of `tail_exponent`.
    tail_distance: float = Field(gt=0)
    tail_share: float = Field(gt=0, lt=1)
    tail_exponent: float = Field(gt=1)
    card_distance: float = Field(gt=0)  # the limit when a card has named one person
    usable_distance: float = Field(gt=0)  # a tighter limit would refuse too many of the enrolled
    tracking_distance: float = Field(default=0.5, gt=0)
    margin: float = Field(gt=0)  # the lead that a match needs over the runner-up


class EmbedderEntry(BaseModel, frozen=True):
    id: str
    metric: Literal["euclidean", "cosine"]
    input: Input
    alignment: Alignment
    calibration: Calibration


def embedder_entry() -> EmbedderEntry:
    try:
        return EmbedderEntry.model_validate(manifest()["models"]["embedder"])
    except ValidationError as error:
        raise ShadegateError(
            f"[models.embedder] in manifest.toml: {describe_invalid(error)} "
            "(see docs/recognition.md)"
        ) from error
