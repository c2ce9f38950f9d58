"""Error rates as ISO/IEC 30107-3 defines them. Higher scores mean live."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from shadegate.arrays import Floats


@dataclass(frozen=True)
class Rate:
    errors: int
    bursts: int
    rate: float
    upper_95: float  # one-sided Clopper-Pearson bound, taking bursts as independent


def rate_of(mistakes: list[bool]) -> Rate:
    if not mistakes:
        # Zero would make an untested attack look defeated.
        raise ValueError("no bursts, so the rate is undefined")
    errors, bursts = sum(mistakes), len(mistakes)
    upper = 1.0 if errors == bursts else float(betaincinv(errors + 1, bursts - errors, 0.95))
    return Rate(errors, bursts, errors / bursts, upper)


def det_curve(live_scores: list[float], attack_scores: list[float]) -> tuple[Floats, Floats]:
    """Return APCER and BPCER at every threshold. A score of zero is refused at all of them."""
    live, attack = np.sort(live_scores), np.sort(attack_scores)
    thresholds = np.unique([*live[live > 0], *attack[attack > 0], np.inf])
    accepted = 1 - np.searchsorted(attack, thresholds) / len(attack)
    return accepted, np.searchsorted(live, thresholds) / len(live)


def equal_error_rate(live_scores: list[float], attack_scores: list[float]) -> float:
    apcer, bpcer = det_curve(live_scores, attack_scores)
    nearest = np.abs(apcer - bpcer).argmin()
    return float(apcer[nearest] + bpcer[nearest]) / 2


def chance_in(attempts: int, rate: float) -> float:
    """Return the chance of one success or more. One artefact's tries are alike, so it is high."""
    return 1 - (1 - rate) ** attempts
