"""Decide, on people that training never saw, whether a model may go on a door and with what say."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from shadegate.liveness.model_folder import Manifest, Vetting
from shadegate.liveness.models import LivenessModels
from shadegate_host.lab.dataset.folder import LIVE
from shadegate_host.lab.dataset.split import Split
from shadegate_host.lab.training.threshold import balancing_errors
from shadegate_host.lab.training.validation import (
    ValidationResult,
    validate_recordings,
    validate_standard_attacks,
)

MAX_CHANGED_SHARE = 0.005
# Two equally good models differ by a burst or two, since each misses different ones.
SPARE_BURSTS_AN_ATTACK, SPARE_BURSTS_IN_ALL = 1, 2
MAX_ADDED_BPCER = 0.05
MIN_PEOPLE, MIN_STOPPED_BURSTS = 2, 5
MIN_FORGED_BURSTS, MAX_FORGED_APCER, MAX_PLAIN_BPCER = 60, 0.01, 0.1


def vet(folder: Path, manifest: Manifest, split: Split | None) -> Vetting:
    """`folder` holds the new model beside those that it will work with."""
    role, split = manifest.role, split or Split([], [], [])
    held_out = validate_recordings(folder, role, split.validation)
    people = len({one.person for one in split.validation if one.medium == "burst"})
    vetting = Vetting(refusals=[], min_live_score=manifest.min_live_score)
    if role == "texture":
        simulated, veto_score = (
            [],
            fitted_veto(validate_recordings(folder, role, split.development)),
        )
        vetting.refusals += veto_refusals(held_out, people, veto_score)
        vetting.veto_score = None if vetting.refusals else veto_score
    else:
        simulated, veto_score = validate_standard_attacks(folder, role), None
        vetting.refusals += worse_than_shipped(simulated, "standard")
        vetting.refusals += worse_than_shipped(held_out, "held-out")
    changed = sum(result.changed for result in held_out + simulated)
    if changed > MAX_CHANGED_SHARE * len(held_out + simulated):
        vetting.refusals.append(
            f"quantising changed {changed} of {len(held_out + simulated)} verdicts"
        )
    if people >= MIN_PEOPLE and stops_forged_ib(held_out, veto_score):
        vetting.stops_forged_ib_with = LivenessModels(folder).pair.manifest.sha256
    vetting.figures = {"held_out_people": people, "changed_by_quantising": changed}
    vetting.figures |= _figures(held_out, simulated, veto_score)
    return vetting


def _passes(result: ValidationResult, veto_score: float | None) -> bool:
    """As at a door, against an attacker who forges whatever one IB map lets them."""
    if veto_score is None:
        return result.admitted_if_forged
    if result.texture_score is None:
        return result.admitted_if_forged and not result.is_plain
    return result.admitted_if_forged and result.texture_score >= veto_score


def _parted(
    results: list[ValidationResult],
) -> tuple[list[ValidationResult], list[ValidationResult]]:
    return [one for one in results if one.label == LIVE], [
        one for one in results if one.label != LIVE
    ]


def _share(results: list[ValidationResult], veto_score: float | None) -> float:
    return sum(_passes(result, veto_score) for result in results) / len(results)


def fitted_veto(development: list[ValidationResult]) -> float | None:
    """Fit texture's threshold to the bursts that shape lets through."""
    scores = [
        np.array(
            [
                one.texture_score * one.admitted_if_forged
                for one in part
                if one.texture_score is not None
            ]
        )
        for part in _parted(development)
    ]
    return balancing_errors(*scores) if all(map(len, scores)) else None


def veto_refusals(
    held_out: list[ValidationResult], people: int, veto_score: float | None
) -> list[str]:
    live, attacks = _parted(held_out)
    if veto_score is None or people < MIN_PEOPLE or not (live and attacks):
        return [
            f"a veto is earned on a door's own colour bursts of {MIN_PEOPLE} or more held-out "
            "people, so record eight people or more with `shadegate record`"
        ]
    gain, cost = (_share(part, None) - _share(part, veto_score) for part in (attacks, live))
    stopped = round(gain * len(attacks))
    if stopped >= MIN_STOPPED_BURSTS and gain > cost and cost <= MAX_ADDED_BPCER:
        return []
    return [
        f"texture does not help on held-out people: it stops {stopped} of {len(attacks)} attacks "
        f"that shape alone admits, and refuses {round(cost * len(live))} of {len(live)} live bursts"
    ]


def worse_than_shipped(results: list[ValidationResult], kind: str) -> Iterator[str]:
    live, attacks = _parted(results)
    excess = Counter[str]()
    for result in attacks:
        excess[result.label] += result.admitted - result.admitted_by_shipped
    worse = [f"{more} more of {name}" for name, more in excess.most_common(3) if more > 0]
    if (
        excess.total() > SPARE_BURSTS_IN_ALL
        or max(excess.values(), default=0) > SPARE_BURSTS_AN_ATTACK
    ):
        yield f"it is worse than the shipped model on the {kind} attacks ({', '.join(worse)})"
    lost = sum(result.admitted_by_shipped - result.admitted for result in live)
    if lost > max(MAX_ADDED_BPCER * len(live), SPARE_BURSTS_AN_ATTACK):
        yield f"it refuses {lost} more of {len(live)} {kind} live bursts than the shipped model"


def stops_forged_ib(held_out: list[ValidationResult], veto_score: float | None) -> bool:
    live, attacks = _parted([result for result in held_out if result.is_plain])
    # An attacker would only step to where the models do look, so such a refusal proves nothing.
    attacks, names = [one for one in attacks if one.judged_if_forged], {a.label for a in attacks}
    if not live or names != {one.label for one in attacks} or len(attacks) < MIN_FORGED_BURSTS:
        return False
    by_name = ([one for one in attacks if one.label == name] for name in names)
    worst = max(_share(one_attack, veto_score) for one_attack in by_name)
    return worst <= MAX_FORGED_APCER and 1 - _share(live, veto_score) <= MAX_PLAIN_BPCER


def _figures(
    held_out: list[ValidationResult], simulated: list[ValidationResult], veto_score: float | None
) -> dict[str, Any]:
    return {
        name: {
            "bursts": len(part),
            "admitted_by_shipped": sum(result.admitted_by_shipped for result in part),
            "admitted_by_shape": sum(result.admitted for result in part),
            "admitted_with_forging_and_veto": sum(_passes(result, veto_score) for result in part),
        }
        for name, part in zip(
            ("live", "attacks", "standard_live", "standard_attacks"),
            (*_parted(held_out), *_parted(simulated)),
            strict=True,
        )
        if part
    }
