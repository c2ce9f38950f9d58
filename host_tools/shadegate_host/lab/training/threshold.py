"""Choose a threshold from the scores of development people. Higher scores mean live."""

import numpy as np

from shadegate.arrays import Array, Floats

_MAX_DEVELOPMENT_APCER = 0.007  # under the 1% that is promised, to allow for sampling error
_SAMPLING_ERROR = 0.02  # in APCER plus BPCER, between a few people and the next few
_PRIOR_PEOPLE = 4
_CANDIDATES = np.arange(1, 1000) / 1000


def holding_attacks_down(attack_scores: Floats, labels: Array) -> float:
    """Return the lowest threshold that stops every attack. People are not consulted."""
    needed = [
        np.quantile(attack_scores[labels == one], 1 - _MAX_DEVELOPMENT_APCER) for one in set(labels)
    ]
    return round(float(np.clip(max(needed, default=0), 0.5, 0.999)), 3)


def trusted_as_far_as(people: int, threshold: float) -> float:
    """One odd person among a few would drag a threshold far from even odds."""
    return round(0.5 + (threshold - 0.5) * people / (people + _PRIOR_PEOPLE), 3)


def balancing_errors(live_scores: Floats, attack_scores: Floats) -> float:
    """Return the threshold nearest even odds among those that err about as little as any."""
    refused = np.searchsorted(np.sort(live_scores), _CANDIDATES) / len(live_scores)
    accepted = 1 - np.searchsorted(np.sort(attack_scores), _CANDIDATES) / len(attack_scores)
    errors = refused + accepted
    good = _CANDIDATES[errors <= errors.min() + _SAMPLING_ERROR]
    return float(good[np.abs(good - 0.5).argmin()])
