"""Everything that decides which model comes out. The defaults make the shipped ones."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from shadegate.liveness.features import FEATURES, Role

Variety = Literal["none", "relief", "eyes", "ib", "mirror", "camera"]


@dataclass(frozen=True)
class Design:
    """How one model is taught. Unless told otherwise it stops after `epochs` or `max_steps`."""

    architecture: str  # a function in `layers`
    variety: Variety = "none"
    batch: int = 64
    epochs: int = 30
    max_steps: int = 3000
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    renditions: int = 1  # of each recording, with the face's box moved, or its eyes roughened
    people: int = 1000  # to simulate, where no recordings are given
    pretrained: bool = False  # by the first paper's Algorithm 2
    threshold: float | None = None  # or else simulated development people set it

    def steps_for(self, samples: int) -> int:
        least = self.max_steps // 15
        return min(max(math.ceil(self.epochs * samples / self.batch), least), self.max_steps)


_SVM, _FC = Design("svm", learning_rate=3e-3, weight_decay=1.0), Design("fc")
_LBP = replace(_SVM, renditions=2)
_PATCH = Design("patch_dnn", "mirror", batch=32, epochs=1, max_steps=1200, people=300)
DESIGNS = {
    "relief": Design(
        "relief", "relief", epochs=16, max_steps=40_000, learning_rate=4e-3, people=32_000
    ),
    "eyes": Design(
        "eyes",
        "eyes",
        128,
        max_steps=6000,
        learning_rate=8e-3,
        weight_decay=0.1,
        renditions=3,
        people=3600,
        threshold=0.7,
    ),
    "ib-dnn": Design(
        "ib_dnn", "ib", batch=16, epochs=4, max_steps=3000, people=3500, pretrained=True
    ),
    "ib-fc": replace(_FC, pretrained=True),
    "ib-svm": replace(_SVM, learning_rate=1e-3, pretrained=True),
    "flash-lbp": _SVM,
    "flash-lbp-texture": _FC,
    "ib-texture": _FC,
    **dict.fromkeys(("lbp-gray", "lbp-ycbcr", "lbp-hsv", "lbp-ycbcr-hsv"), _LBP),
    "patch-dnn": _PATCH,
    "patch-dnn-lbp": _PATCH,
    # About four samples a second on a core, so this stops long before it has converged.
    "face-dnn": Design(
        "face_dnn", "mirror", 8, epochs=1, max_steps=150, learning_rate=5e-4, people=200
    ),
    "light-cnn": Design(
        "light_cnn", "camera", 32, epochs=12, max_steps=8000, renditions=4, people=2500
    ),
}
WITH_CLASSIFIER = [name for name, design in DESIGNS.items() if design in (_SVM, _LBP)]


@dataclass(frozen=True)
class Recipe:
    model: str
    classifier: Literal["svm", "fc"] | None = None
    seed: int = 1
    people: int | None = None
    steps: int | None = None
    development_people: int | None = None
    leave_out: str | None = None  # an attack family, to measure how an unknown one fares
    data: Path | None = None
    portraits: Path | None = None
    start: Path | None = None  # a folder whose model is fine-tuned
    from_scratch: bool = False  # with `data`, a model that is shipped otherwise starts from that

    @property
    def role(self) -> Role:
        return FEATURES[self.model].role

    @property
    def design(self) -> Design:
        design = DESIGNS[self.model]
        return replace(_FC, renditions=design.renditions) if self.classifier == "fc" else design

    def facts(self) -> dict[str, Any]:
        """What a manifest keeps. It travels to doors, so it names no folder."""
        return {
            "architecture": self.design.architecture,
            "seed": self.seed,
            "leave_out": self.leave_out,
            "with_portraits": bool(self.portraits),
        }
