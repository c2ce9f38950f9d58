"""A liveness network, and how its outputs become one score."""

import math
from pathlib import Path

import numpy as np

from shadegate.arrays import Floats
from shadegate.liveness.burst_features import BurstFeatures
from shadegate.liveness.features import FEATURES
from shadegate.liveness.model_folder import REMEDY, Manifest, Precision, network_path
from shadegate.vision.models import load_verified
from shadegate.vision.runner import Model

WEAKEST_CELLS = 8  # about a twentieth of the face


def score_views(model: Model, views: Floats) -> float:
    """Relief rates each cell. The least lifelike count, so that real skin cannot excuse a patch."""
    weakest = (np.sort(model(view)[0], axis=None)[:WEAKEST_CELLS] for view in views)
    logits = [logit for cells in weakest for logit in cells.tolist()]
    return 0.5 + 0.5 * math.tanh(sum(logits) / len(logits) / 2)


class Network:
    def __init__(self, folder: Path, manifest: Manifest, precision: Precision = "int8") -> None:
        self.manifest = manifest
        sha256 = manifest.sha256 if precision == "int8" else manifest.float_sha256
        self._model = load_verified(network_path(folder, manifest.model, precision), sha256, REMEDY)

    def score(self, features: BurstFeatures) -> float:
        """Return 0 to 1, or NaN, which passes no threshold, if the face cannot be measured."""
        return self.score_views(FEATURES[self.manifest.model].views(features))

    def passes(self, features: BurstFeatures) -> bool:
        return self.score(features) >= self.manifest.min_live_score

    def score_views(self, views: Floats) -> float:
        return score_views(self._model, views) if np.isfinite(views).all() else math.nan
