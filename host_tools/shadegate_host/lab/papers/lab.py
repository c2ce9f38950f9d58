"""Trains and tests each model once, through the same path as a site's own."""

import json
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from shadegate.liveness.model_folder import manifest_path, read_manifests
from shadegate_host.lab.dataset.folder import list_recordings
from shadegate_host.lab.evaluation.recorded import recorded_cases
from shadegate_host.lab.evaluation.summary import Figures, summarise
from shadegate_host.lab.evaluation.trials import Case, run_cases
from shadegate_host.lab.papers.sets import write_sets
from shadegate_host.lab.training.recipe import Recipe

log = logging.getLogger(__name__)

TEST_SEED = 30107


@dataclass(frozen=True)
class Lab:
    """Whatever `folder` holds from an earlier run is not made again."""

    folder: Path
    people: int
    portraits: list[Path]
    yale_b: Path | None
    steps: int | None

    def data(self, name: str, part: str) -> Path:
        sets = self.folder / "sets"
        if not (finished := sets / "finished").exists():
            write_sets(sets, self.portraits, self.people)
            finished.touch()
        return sets / name / part

    def model(
        self, name: str, trained_on: str, classifier: Literal["svm", "fc"] | None = None
    ) -> Path:
        # Here, since the workers import this module and need no TensorFlow.
        from shadegate_host.lab.training.train import train

        out = self.folder / "models" / "-".join(filter(None, (name, classifier, trained_on)))
        if not manifest_path(out, name).exists():
            log.info("training %s", out.name)
            out.mkdir(parents=True, exist_ok=True)
            recipe = Recipe(name, classifier, steps=self.steps, data=self.data(trained_on, "train"))
            # The shipped light-cnn has seen these portraits; ib-dnn's pre-training is the paper's.
            recipe = replace(recipe, from_scratch=name != "ib-dnn")
            train(recipe, out, self.folder / "work", vetted=False)
        return out

    def cases(self, model: Path, tested_on: str) -> list[Case]:
        (role,) = read_manifests(model)
        return list(recorded_cases(list_recordings(self.data(tested_on, "test"), role), role))

    def figures(self, model: Path, tested_on: str) -> Figures:
        path = model / f"on-{tested_on}.figures"
        if not path.exists():
            results = run_cases(self.cases(model, tested_on), model, TEST_SEED, "Testing", False)
            path.write_text(json.dumps(summarise(results)), encoding="utf-8")
        return json.loads(path.read_bytes())
