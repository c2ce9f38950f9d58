"""From a recipe to its samples: the stages of training, and the faces that set the threshold."""

import hashlib
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np

from shadegate.errors import ShadegateError
from shadegate_host.lab.dataset.split import Split
from shadegate_host.lab.training import sources
from shadegate_host.lab.training.curriculum import CURRICULA, FAMILIES
from shadegate_host.lab.training.recipe import Recipe
from shadegate_host.lab.training.samples import Samples, gather_samples, label_code
from shadegate_host.synth.sitters import portraits_in
from shadegate_host.weights.obtain import obtain_models

_PEOPLE_BESIDE_RECORDINGS = 400
_MAX_FINE_TUNING_SAMPLES = {"relief": 64_000, "ib_dnn": 8000}  # a minute or two
_PRETRAINING_SHARE = 0.15


@dataclass(frozen=True)
class Stage:
    name: str
    pools: list[Samples]  # each fills an equal part of every batch
    steps: int
    is_fine_tuning: bool = False  # from a finished model, which small steps leave intact


@dataclass
class Plan:
    stages: list[Stage] = field(default_factory=list)
    simulated_development: Samples | None = None
    recorded_development: Samples | None = None
    people: int = 0  # simulated


def make_plan(recipe: Recipe, split: Split | None, work: Path, private: Path) -> Plan:
    """`work` keeps what is simulated for another run; a site's faces go only to `private`."""
    design, plan, pools = recipe.design, Plan(), list[Samples]()
    simulator = _Simulator(recipe, work / _code_digest() / recipe.model)
    people = recipe.people or (_PEOPLE_BESIDE_RECORDINGS if split else design.people)
    # Shape keeps seeing the simulator's attacks, which few sites could record. Texture must not.
    if not split or recipe.role == "relief" or design.pretrained:
        plan.people = people
        samples = simulator.training(people)
        pools += (
            [samples] if recipe.role in ("relief", "eyes") and not split else _halves(samples, "")
        )
        held_out = recipe.development_people or max(people // 16, min(people, 300))
        if not design.threshold:
            plan.simulated_development = simulator.development(held_out)
    if split:
        training = sources.recorded(split.training, recipe.role)
        samples = gather_samples(
            recipe.model, training, recipe.seed, private / "training", design.renditions
        )
        pools += _halves(samples, f" in {recipe.data}")
        development = sources.recorded(split.development, recipe.role)
        plan.recorded_development = gather_samples(recipe.model, development, 0, private / "held")
        _halves(plan.recorded_development, f" among the people held out of {recipe.data}")
    steps = design.steps_for(len(samples)) if split or recipe.people else design.max_steps
    if recipe.start:
        steps = min(steps, _MAX_FINE_TUNING_SAMPLES.get(design.architecture, 10**9) // design.batch)
    steps = recipe.steps or steps
    if design.pretrained and not recipe.start:
        relit = _halves(simulator.relit(people // 8 + 1), "")
        plan.stages.append(Stage("Pre-training", relit, max(round(steps * _PRETRAINING_SHARE), 2)))
    # Texture has much to unlearn at a new camera; shape has little.
    plan.stages.append(
        Stage("Training", pools, steps, bool(recipe.start) and recipe.role != "texture")
    )
    return plan


@dataclass(frozen=True)
class _Simulator:
    recipe: Recipe
    folder: Path

    def training(self, people: int) -> Samples:
        return self._gather("training", 0, people, self.recipe.design.renditions)

    def development(self, people: int) -> Samples:
        return self._gather("development", 1, people, 1)

    def relit(self, people: int) -> Samples:
        folder = self.folder / f"relit-{self.recipe.seed}-{people}"
        relit = sources.simulated(sources.by_algorithm_2, people)
        return gather_samples(self.recipe.model, relit, self.recipe.seed + 2, folder)

    def _gather(self, name: str, part: int, people: int, renditions: int) -> Samples:
        recipe, portraits = self.recipe, list[Path]()
        if recipe.role == "texture":
            portraits = portraits_in(recipe.portraits) if recipe.portraits else []
            # Two photos of one person have one name, so development takes whole names.
            held_out = sorted({path.stem for path in portraits})[4::5]
            portraits = [path for path in portraits if (path.stem in held_out) == bool(part)]
            simulation = partial(sources.photographed, portraits)
        else:
            curriculum = CURRICULA[recipe.role][part]
            if curriculum.detected_share:
                obtain_models()  # once, before the workers need them
            simulation = partial(sources.at_a_door, curriculum)
        sitters = hashlib.sha256(repr(portraits).encode()).hexdigest()[:6]
        folder = self.folder / f"{name}-{recipe.seed}-{people}-{sitters}"
        samples = gather_samples(
            recipe.model,
            sources.simulated(simulation, people),
            recipe.seed + part,
            folder,
            renditions,
        )
        left_out = FAMILIES[recipe.leave_out] if recipe.leave_out else ()
        return samples.subset(~np.isin(samples.labels, list(map(label_code, left_out))))


def _halves(samples: Samples, where: str) -> list[Samples]:
    """Return the live samples and the attacks, so that neither outweighs the other."""
    halves = [samples.subset(samples.is_live), samples.subset(~samples.is_live)]
    for half, name in zip(halves, ("live face", "attack"), strict=True):
        if not len(half):
            raise ShadegateError(
                f"no {name}{where} is one that {samples.model} can measure; "
                "add people, or see what `shadegate check` says of a few recordings"
            )
    return halves


def _code_digest() -> str:
    """Name the code that samples depend on, so that a changed simulator never resumes old work."""
    packages = (files(name) for name in ("shadegate.liveness", "shadegate_host.synth", __package__))
    texts = sorted((s.name, s.read_bytes()) for p in packages for s in p.iterdir() if s.is_file())
    return hashlib.sha256(b"".join(content for _, content in texts)).hexdigest()[:12]
