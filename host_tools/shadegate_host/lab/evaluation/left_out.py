"""How each family of attacks fares against a model that never saw it."""

from dataclasses import replace
from pathlib import Path

from shadegate.errors import ShadegateError
from shadegate.liveness.model_folder import read_manifests
from shadegate_host.lab.evaluation.summary import Figures, summarise
from shadegate_host.lab.evaluation.trials import Case, run_cases
from shadegate_host.lab.training.curriculum import FAMILIES

_MAX_ATTACK_BURSTS, _MAX_LIVE_BURSTS = 200, 25  # of each case, since there are many models


def left_out_figures(folder: Path, cases: list[Case], seed: int) -> list[Figures]:
    """`folder` holds a model's folder for each family."""
    models = sorted(path.parent for path in folder.glob("*/relief.json"))
    if not models:
        raise ShadegateError(f"{folder} holds no models; `make left-out` trains them")
    return [_figures(model, cases, seed) for model in models]


def _figures(model: Path, cases: list[Case], seed: int) -> Figures:
    family = read_manifests(model)["relief"].training.get("leave_out")
    attacks = [c for c in cases if c.role == "attack" and c.name in FAMILIES.get(family or "", ())]
    if not attacks:
        raise ShadegateError(f"{model} left out no attack of this test; train it with --leave-out")
    chosen = [replace(case, bursts=min(case.bursts, _MAX_ATTACK_BURSTS)) for case in attacks]
    chosen += [
        replace(c, bursts=min(c.bursts, _MAX_LIVE_BURSTS)) for c in cases if c.role == "live"
    ]
    figures = summarise(run_cases(chosen, model, seed, f"Without {family}"))
    kept = ("apcer", "apcer_upper_95", "worst_attack", "attack_bursts", "bpcer", "live_bursts")
    return {"family": family, **{key: figures[key] for key in kept}}
