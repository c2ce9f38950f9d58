"""Make a model from a recipe, and put it in its folder only once it is whole."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from shadegate.arrays import Array, Floats
from shadegate.errors import ShadegateError
from shadegate.liveness.model_folder import (
    SHIPPED_FOLDER,
    Manifest,
    manifest_path,
    models_in,
    network_path,
    read_manifest,
)
from shadegate.liveness.network import score_views
from shadegate.vision.runner import Model
from shadegate_host.lab.dataset.folder import list_recordings
from shadegate_host.lab.dataset.split import Split, person_tag, split_by_person
from shadegate_host.lab.training.fit import fit, refresh_statistics
from shadegate_host.lab.training.layers import build
from shadegate_host.lab.training.plan import Plan, make_plan
from shadegate_host.lab.training.quantise import to_tflite
from shadegate_host.lab.training.recipe import Recipe
from shadegate_host.lab.training.samples import Samples, views_shape
from shadegate_host.lab.training.storage import install, model_files, private_folder
from shadegate_host.lab.training.threshold import (
    balancing_errors,
    holding_attacks_down,
    trusted_as_far_as,
)
from shadegate_host.lab.training.vetting import vet
from shadegate_host.lab.training.weights import load_network, save_weights

_CALIBRATION_SAMPLES, _CALIBRATION_VALUES = 500, 12_000_000


def train(recipe: Recipe, out: Path, work: Path, vetted: bool = True) -> Manifest:
    """Whatever `work` holds of simulated samples and their checkpoints is not made again."""
    companions = _companions(recipe, out)
    recordings = list_recordings(recipe.data, recipe.role) if recipe.data else None
    if recordings and recipe.model in models_in(SHIPPED_FOLDER) and not recipe.from_scratch:
        # It has seen thousands of people and rooms, and a site has a few.
        recipe = replace(recipe, start=recipe.start or SHIPPED_FOLDER)
    keras.utils.set_random_seed(recipe.seed)
    network = _first_network(recipe)
    earlier = read_manifest(manifest_path(recipe.start, recipe.model)) if recipe.start else None
    learnt = set(earlier.training.get("people_learnt", ()) if earlier else ())
    split = split_by_person(recordings, recipe.seed, learnt) if recordings else None
    with private_folder(work) as private:
        draft = private / "model"
        plan = make_plan(recipe, split, work, private)
        # Beside the simulated samples a checkpoint can be resumed; recordings may have changed.
        home = private if split or recipe.start else plan.stages[-1].pools[0].shards[0].parent
        for stage in plan.stages:
            name = f"{stage.name}-{stage.steps}-{recipe.classifier}-{recipe.leave_out}"
            fit(network, recipe.design, stage, recipe.seed, home / name)
        refresh_statistics(network, recipe.design, plan.stages[-1], recipe.seed)
        manifest = _export(network, recipe, plan, split, earlier, draft)
        if vetted:
            for path in companions:
                shutil.copy(path, draft)
            manifest.vetting = vet(draft, manifest, split)
            _write_manifest(manifest, draft)
        install(recipe.model, draft, out)
    return manifest


def _companions(recipe: Recipe, out: Path) -> list[Path]:
    """Return the files of the models that the new one will work beside."""
    others = [model for model in models_in(out) if model != recipe.model]
    for model in others:
        if read_manifest(manifest_path(out, model)).role == recipe.role:
            raise ShadegateError(
                f"{out} holds {model}, which does the same job; choose another --out"
            )
    return [path for model in others for path in model_files(out, model) if path.exists()]


def _first_network(recipe: Recipe) -> Any:
    if recipe.start:
        return load_network(recipe.start, recipe.model, recipe.design.architecture)
    return build(recipe.design.architecture, views_shape(recipe.model)[1:])


def _export(
    network: Any,
    recipe: Recipe,
    plan: Plan,
    split: Split | None,
    earlier: Manifest | None,
    draft: Path,
) -> Manifest:
    int8, unquantised = to_tflite(network, _calibration(plan))
    facts = {**recipe.facts(), "simulated_people": plan.people, "steps": plan.stages[-1].steps}
    seen = {person_tag(one.person or "") for part in split or () for one in part}
    learnt = {person_tag(one.person or "") for one in (split.training if split else ())}
    if earlier:
        facts["fine_tuned_from"] = earlier.sha256
        seen |= set(earlier.training.get("people", ()))
        learnt |= set(earlier.training.get("people_learnt", ()))
    manifest = Manifest(
        format=1,
        model=recipe.model,
        sha256=hashlib.sha256(int8).hexdigest(),
        float_sha256=hashlib.sha256(unquantised).hexdigest(),
        min_live_score=_threshold(Model(int8), recipe, plan, split),
        simulated=not split and (not earlier or earlier.simulated),
        training={**facts, "people": sorted(seen), "people_learnt": sorted(learnt)},
    )
    draft.mkdir()
    network_path(draft, recipe.model, "int8").write_bytes(int8)
    network_path(draft, recipe.model, "float").write_bytes(unquantised)
    save_weights(network, draft, recipe.model)
    _write_manifest(manifest, draft)
    return manifest


def _calibration(plan: Plan) -> Floats:
    pools = plan.stages[-1].pools
    affordable = _CALIBRATION_VALUES // int(np.prod(views_shape(pools[0].model)[1:]))
    size, rng = min(_CALIBRATION_SAMPLES, affordable) // len(pools), np.random.default_rng(0)
    return np.concatenate(
        [pool.subset(rng.integers(len(pool), size=size)).read()[0] for pool in pools]
    )


def _threshold(model: Model, recipe: Recipe, plan: Plan, split: Split | None) -> float:
    """Where both simulated and recorded people have a say, the stricter wins."""
    thresholds = [recipe.design.threshold] if recipe.design.threshold else []
    if plan.simulated_development:
        live, attacks, labels = _scores(model, plan.simulated_development)
        if recipe.model in ("relief", "ib-dnn") or not (len(live) and len(attacks)):
            thresholds.append(holding_attacks_down(attacks, labels))
        elif not split:
            thresholds.append(balancing_errors(live, attacks))
    if plan.recorded_development and split:
        live, attacks, _ = _scores(model, plan.recorded_development)
        people = len({one.person for one in split.development})
        thresholds.append(trusted_as_far_as(people, balancing_errors(live, attacks)))
    return max(thresholds, default=0.5)


def _scores(model: Model, samples: Samples) -> tuple[Floats, Floats, Array]:
    """Return the scores of live faces and of attacks, and each attack's label."""
    firsts = samples.subset(slice(None, None, views_shape(samples.model)[0]))
    scores = np.array([score_views(model, face.read()[0]) for face in samples.faces()])
    return scores[firsts.is_live], scores[~firsts.is_live], firsts.labels[~firsts.is_live]


def _write_manifest(manifest: Manifest, folder: Path) -> None:
    text = manifest.model_dump_json(indent=2) + "\n"
    manifest_path(folder, manifest.model).write_text(text, encoding="utf-8")
