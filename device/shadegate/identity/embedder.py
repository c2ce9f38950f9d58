"""Turn a face into numbers that lie close together for one person."""

from pathlib import Path

import cv2
import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.identity.entry import embedder_entry
from shadegate.vision.alignment import crop_rgb, fit_similarity
from shadegate.vision.faces import Face, vertex_means
from shadegate.vision.models import load_model

MAX_OVERSAMPLING = 4  # enrolment photos have far more pixels than a chip


class Embedder:
    """Use each from one thread at a time."""

    def __init__(self, folder: Path | None = None) -> None:
        model, self._entry = load_model("embedder", folder), embedder_entry()
        self._model = model.for_pixels(self._entry.input.mean, self._entry.input.scale)
        self._points_in_chip = np.array(self._entry.alignment.points)
        self._points_from_mesh = vertex_means(self._entry.alignment.vertices)
        self.model_id = self._entry.id
        self.chip_size_px = model.input_shape[1]  # a side in either layout

    def chip_transform(self, face: Face) -> Floats:
        """The 2x3 transform from the image to the upright square that the model sees."""
        return fit_similarity(self._points_from_mesh @ face.mesh[:, :2], self._points_in_chip)

    def embed_chip(self, chip: Array) -> Floats:
        """Embed a display-encoded uint8 chip, grey or RGB. Compare by Euclidean distance."""
        wanted = self._entry.input
        if wanted.channels == "grey" and chip.ndim == 3:
            chip = cv2.cvtColor(chip, cv2.COLOR_RGB2GRAY)
        if chip.ndim == 2:
            chip = cv2.cvtColor(chip, cv2.COLOR_GRAY2RGB)
        pixels = chip[..., ::-1] if wanted.channels == "bgr" else chip
        if wanted.layout == "chw":
            pixels = pixels.transpose(2, 0, 1)
        return self._scaled(self._model(pixels)[0].ravel())

    def chip(self, image: Array, face: Face, curve: Array | None = None) -> Array:
        transform, size_px = self.chip_transform(face), self.chip_size_px
        return crop_rgb(image, transform, size_px, cv2.BORDER_CONSTANT, MAX_OVERSAMPLING, curve)

    def embed(self, image: Array, face: Face) -> Floats:
        return self.embed_chip(self.chip(image, face))

    def embed_photo(self, image: Array, face: Face) -> Floats:
        """Averaged with its mirror image: a steadier result, where nobody waits at a door."""
        chip = self.chip(image, face)
        return self._scaled((self.embed_chip(chip) + self.embed_chip(cv2.flip(chip, 1))) / 2)

    def _scaled(self, embedding: Floats) -> Floats:
        # Between unit vectors, distance and cosine put pairs in the same order.
        is_cosine = self._entry.metric == "cosine"
        return embedding / np.linalg.norm(embedding) if is_cosine else embedding
