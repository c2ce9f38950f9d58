"""Divide recordings into parts that share no person."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from shadegate.errors import ShadegateError
from shadegate_host.lab.dataset.folder import LIVE, Recording

log = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.2  # for each held-out part


class Split(NamedTuple):
    training: list[Recording]
    development: list[Recording]  # sets thresholds
    validation: list[Recording]  # judges the result; only where a door's bursts allow deploying


def person_tag(person: str) -> str:
    """Stands for a person in a manifest, which travels to doors."""
    return hashlib.sha256(person.encode(errors="surrogateescape")).hexdigest()[:10]


def split_by_person(recordings: list[Recording], seed: int, learnt: Collection[str] = ()) -> Split:
    """`learnt` has the tags of people whom the starting model knows: they would flatter vetting."""
    if loose := sum(recording.person is None for recording in recordings):
        log.warning("passed over %d recordings that lie in no person's folder", loose)
    shown: defaultdict[str, set[bool]] = defaultdict(set)
    for recording in recordings:
        if recording.person is not None:
            shown[recording.person].add(recording.label == LIVE)
    held_out_parts = 2 if any(recording.medium == "burst" for recording in recordings) else 1
    part_of: dict[str | None, int] = {}
    # Dealt by what each person appears in, so that every part gets people and attacks.
    for appears in ({True, False}, {True}, {False}):
        people = [person for person in shown if shown[person] == appears]
        people.sort(key=lambda name: (person_tag(name) in learnt, person_tag(f"{seed}/{name}")))
        size = max(round(_HELD_OUT_SHARE * len(people)), 1)
        for place, person in enumerate(people):
            part = 1 + place // size
            last_part = 1 if person_tag(person) in learnt else held_out_parts
            part_of[person] = part if part <= last_part and place < len(people) - 1 else 0
    split = Split(*([r for r in recordings if part_of.get(r.person) == n] for n in range(3)))
    if not (has_both(split.training) and has_both(split.development)):
        raise ShadegateError(
            "training needs two people or more under live/, and two or more under the attacks, "
            f"each in a folder of their own, so that some can be held out; found {len(shown)}"
        )
    return split


def has_both(recordings: list[Recording]) -> bool:
    return len({recording.label == LIVE for recording in recordings}) == 2
