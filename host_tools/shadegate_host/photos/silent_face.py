"""Minivision's Silent-Face: two networks that tell a face from a picture of one, in one photo."""

from pathlib import Path

import cv2
import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.vision.detector import Box
from shadegate.vision.manifest import manifest
from shadegate.vision.models import load_verified
from shadegate.vision.runner import Model

# Each network's name in the manifest, and the size of its crop in face boxes.
NETWORKS = {"silent_face_near": 2.7, "silent_face_wide": 4.0}
CROP_PX = 80
LIVE_CLASS = 1  # the other two are kinds of attack
MIN_LIVE_SCORE = 0.5
# Past these limits the networks begin to call London's real faces spoofs.
MIN_FACE_PX = 70
MIN_PICTURE_IN_BOXES = 1.5
MIN_COLOUR_LEVELS = 3  # between a pixel's channels, somewhere in the face


def is_installed(folder: Path) -> bool:
    entries = manifest()["optional_models"]
    return all((folder / entries[name]["file"]).exists() for name in NETWORKS)


def load_network(name: str, folder: Path) -> Model:
    entry = manifest()["optional_models"][name]
    remedy = "run `shadegate-host models`, or delete it"
    return load_verified(folder / entry["file"], entry["sha256"], remedy)


class SilentFace:
    """Use each from one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self._models = {scale: load_network(name, folder) for name, scale in NETWORKS.items()}

    def score(self, image: Array, box: Box) -> float:
        """Return the evidence of a live face, 0 to 1. `image` is RGB, with the face upright."""
        logits = [model(crop(image, box, scale))[0] for scale, model in self._models.items()]
        return float(np.mean([_softmax(one.ravel())[LIVE_CLASS] for one in logits]))


def obstacle(image: Array, box: Box) -> str | None:
    """Say why a score for this face could not be trusted."""
    box_px = np.subtract(box[2:], box[:2])
    if box_px[0] < MIN_FACE_PX:
        return "This face is too small to judge. Take the picture from closer."
    if min(image.shape[1::-1] / box_px) < MIN_PICTURE_IN_BOXES:
        return "The picture is cut too closely round the face. Take it from further away."
    if np.ptp(crop(image, box, 1), axis=2).max() < MIN_COLOUR_LEVELS:
        return "The picture has no colour, which this model needs."
    return None


def crop(image: Array, box: Box, scale: float) -> Array:
    """Cut out `scale` times the box as BGR, shrunk and shifted to stay inside the picture."""
    corners, last_px = np.reshape(box, (2, 2)), np.subtract(image.shape[1::-1], 1)
    box_px = corners[1] - corners[0]
    size_px = box_px * min(scale, *(last_px / box_px))
    start = np.maximum(np.minimum(corners.mean(axis=0) - size_px / 2, last_px - size_px), 0)
    (left, top), (right, bottom) = start.astype(int), (start + size_px).astype(int)
    # Without smoothing, as in the networks' training.
    small = cv2.resize(image[top : bottom + 1, left : right + 1], (CROP_PX, CROP_PX))
    return cv2.cvtColor(small, cv2.COLOR_RGB2BGR)


def _softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max())
    return powers / powers.sum()
