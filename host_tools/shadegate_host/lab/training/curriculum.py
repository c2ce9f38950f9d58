"""What the network is shown, and how often."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from numpy.random import Generator

from shadegate.liveness.features import Role
from shadegate_host.lab.training import eye_variety
from shadegate_host.synth import busts, outlines, presentations
from shadegate_host.synth.conditions import (
    Conditions,
    door_conditions,
    training_conditions,
    with_one_flash,
)
from shadegate_host.synth.people import WORKING_DISTANCE_MM
from shadegate_host.synth.presentations import ATTACKS, Presenter

# Replays in a guessed order are left to the frame-by-frame check: their relief is partly real.
_TRAINING_ODDS = {
    "live": 46,
    "flat_print": 0.7,
    "curved_print": 0.8,
    "glossy_print": 1.5,
    "crumpled_print": 2,
    "moving_print": 2,
    "patterned_light": 1.5,
    "screen": 0.5,
    "replay_turned": 1.5,
    "folded_nose": 1.5,
    "wrap": 4.5,
    "taut_wrap": 2,
    "embossed_print": 1.5,
    "cut_out": 2.5,
    "half_mask": 5,
    "patch": 29,
}
FAMILIES = {
    "prints": ("flat_print", "curved_print", "glossy_print", "crumpled_print", "moving_print"),
    "screens": ("screen", "replay_turned", "replay_guessed", "replay_late"),
    "wraps": ("wrap", "taut_wrap", "embossed_print"),
    **{
        kind: (kind,)
        for kind in ("patterned_light", "folded_nose", "cut_out", "half_mask", "patch")
    },
}


@dataclass(frozen=True)
class Curriculum:
    odds: dict[str, float]
    presenters: dict[str, Presenter]
    draw_conditions: Callable[[Generator], Conditions]
    distance_range_mm: tuple[float, float] = WORKING_DISTANCE_MM
    detected_share: float = 0.0  # of bursts; the rest bring landmarks, as a recording may


_STANDARD: dict[str, Presenter] = {
    "live": presentations.live,
    "replay_turned": partial(presentations.screen, replay="turned"),
    **ATTACKS,
}

# Wraps, half masks and patches go past what must be stopped, for a margin.
_RELIEF_TRAINING = Curriculum(
    _TRAINING_ODDS,
    {
        **_STANDARD,
        "wrap": partial(presentations.wrap, missed_detail_mm=(3.5, 14)),
        "half_mask": partial(presentations.worn, partial(outlines.half_mask, farthest_hem_mm=36)),
        "patch": partial(presentations.worn, partial(outlines.patches, least_share=0.075)),
    },
    training_conditions,
    distance_range_mm=(330, 1800),
    detected_share=0.7,
)
_RELIEF_DEVELOPMENT = Curriculum(
    {**dict.fromkeys(_TRAINING_ODDS, 1), "live": 10, "half_mask": 2, "patch": 30},
    _STANDARD,
    door_conditions,
    detected_share=1.0,
)

_EYES_TRAINING = Curriculum(
    {
        "live": 45,
        "dull_eyes": 14,
        "bust": 2,
        "catch_lights": 3,
        "bust_in_spectacles": 5,
        "varnished_bust": 11,
        "varnished_all_over": 11,
        "closed_eyes": 2,
        "bead_eyes": 5,
        "ball_eyes": 2,
    },
    {
        **busts.WITHOUT_CORNEAS,
        "live": eye_variety.true_eyes,
        "dull_eyes": eye_variety.dull_eyes,
        "varnished_all_over": eye_variety.varnished_all_over,
        "bead_eyes": busts.bead_eyes,
        "ball_eyes": eye_variety.ball_eyes,
    },
    eye_variety.eye_conditions,
)
_EYES_DEVELOPMENT = Curriculum(
    {**dict.fromkeys(busts.WITHOUT_CORNEAS, 1), "live": 3},
    {**busts.WITHOUT_CORNEAS, "live": presentations.live},
    door_conditions,
)

# One IB map cannot tell patterned light or a timed replay from a face, so it is taught neither.
_SHEETS = (*FAMILIES["prints"], "screen")
STANDARD_ATTACKS: dict[Role, tuple[str, ...]] = {
    "relief": tuple(ATTACKS),
    "eyes": tuple(busts.WITHOUT_CORNEAS),
    "pair": (*_SHEETS, "folded_nose", "wrap", "cut_out"),
}


def _any_flash(rng: Generator) -> Conditions:
    return with_one_flash(training_conditions(rng), rng, beside_odds=0.35)


def plain_door_conditions(rng: Generator) -> Conditions:
    return with_one_flash(door_conditions(rng), rng)


class Curricula(NamedTuple):
    training: Curriculum
    development: Curriculum


CURRICULA: dict[Role, Curricula] = {
    "relief": Curricula(_RELIEF_TRAINING, _RELIEF_DEVELOPMENT),
    "eyes": Curricula(_EYES_TRAINING, _EYES_DEVELOPMENT),
    "pair": Curricula(
        Curriculum(
            {"live": 10, **dict.fromkeys(STANDARD_ATTACKS["pair"], 1), "crumpled_print": 2},
            _STANDARD,
            _any_flash,
            distance_range_mm=(330, 1800),
        ),
        Curriculum({"live": 2, **dict.fromkeys(_SHEETS, 1)}, _STANDARD, plain_door_conditions),
    ),
}
