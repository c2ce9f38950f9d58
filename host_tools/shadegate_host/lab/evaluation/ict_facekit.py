"""Scanned heads that training never sees: ICT-FaceKit (USC Institute for Creative Technologies)."""

from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from shadegate.errors import ShadegateError
from shadegate_host.synth.heads import HeadModel, Part, from_y_up, sum_sides

_MM_PER_UNIT = 10
# The iris lies inside the sclera's clear shell, which is all that reflects.
_PARTS = {
    "M_Face": Part.SKIN,
    "M_BackHead": Part.SKIN,
    "M_GumsTongue": Part.SKIN,
    "M_ScleraLeft": Part.EYE,
    "M_ScleraRight": Part.EYE,
    "M_Teeth": Part.TEETH,
}
_ANCHOR_LANDMARKS = ([36, 39], [42, 45], [62, 66], [30])


@cache
def scanned_heads(path: Path) -> HeadModel:
    try:
        with np.load(path) as archive:
            return _model(dict(archive))
    except (OSError, ValueError, KeyError, BadZipFile) as error:
        raise ShadegateError(f"cannot read {path} as ICT-FaceKit's heads: {error}") from error


def _model(arrays: dict[str, np.ndarray]) -> HeadModel:
    parts = np.array([_PARTS.get(name, -1) for name in arrays["part_names"]])[arrays["face_part"]]
    in_front = arrays["mean"][arrays["faces"], 2].max(axis=1) > 0
    kept = (parts >= 0) & in_front
    shapes_mm = from_y_up(arrays["identity_basis"], _MM_PER_UNIT)
    expressions_mm = from_y_up(arrays["expression_basis"], _MM_PER_UNIT)
    return HeadModel(
        mean_mm=from_y_up(arrays["mean"], _MM_PER_UNIT),
        shapes_mm=shapes_mm,
        draw_shape=lambda rng: rng.standard_normal(len(shapes_mm)),
        expressions_mm=sum_sides(
            dict(zip(arrays["expression_names"], expressions_mm, strict=True))
        ),
        triangles=arrays["faces"][kept][:, ::-1],
        parts=parts[kept],
        anchors=tuple(arrays["landmarks68"][group] for group in _ANCHOR_LANDMARKS),
    )
