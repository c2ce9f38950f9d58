"""The embedder's entry in the manifest: all that differs between one model and another."""

import math
from functools import cache
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat, ValidationError, model_validator

from shadegate.errors import ShadegateError, describe_invalid
from shadegate.vision.manifest import manifest


class _Table(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass


class Input(_Table, frozen=True):
    """The model takes (pixel - mean) * scale, for pixels from 0 to 255."""

    channels: Literal["rgb", "bgr", "grey"]  # grey goes to all three of the model's channels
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
    # Shares of the pairs of different people, smallest first, each with the distance within
    # which that share was counted.
    strangers: list[tuple[PositiveFloat, PositiveFloat]] = Field(min_length=3)
    usable_distance: PositiveFloat  # a tighter limit would refuse too many of the enrolled
    margin: PositiveFloat  # the lead that a match needs over the runner-up

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if not (np.diff(self.strangers, axis=0) > 0).all():
            raise ValueError("in strangers, both the shares and the distances must rise")
        return self

    def distance_at(self, share: float) -> float:
        """Below the smallest share that was counted, the trend of the last three goes on."""
        shares, distances = np.transpose(self.strangers)
        logs, wanted = np.log(shares), math.log(share)
        slope = (distances[2] - distances[0]) / (logs[2] - logs[0])
        return float(np.interp(wanted, logs, distances) + slope * min(wanted - logs[0], 0))


class EmbedderEntry(BaseModel, frozen=True):
    id: str
    metric: Literal["euclidean", "cosine"]
    input: Input
    alignment: Alignment
    calibration: Calibration


@cache
def embedder_entry() -> EmbedderEntry:
    try:
        return EmbedderEntry.model_validate(manifest()["models"]["embedder"])
    except ValidationError as error:
        raise ShadegateError(
            f"[models.embedder] in manifest.toml: {describe_invalid(error)} "
            "(see docs/recognition.md)"
        ) from error
