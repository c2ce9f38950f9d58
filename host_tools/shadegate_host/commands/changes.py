"""Changes to a site, in words."""

import json
import logging
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from shadegate_host.site.card_fit import card_misfits
from shadegate_host.site.history import Change, FieldChange, gains_first
from shadegate_host.site.service import Site
from shadegate_host.site.wording import plain

log = logging.getLogger(__name__)

_WITHOUT_FIELDS = {"erased": "erased", "erasure_ended": "an erased id may be enrolled again"}


def show_changes(changes: list[Change]) -> None:
    """On standard error, where a log of cron's has them too."""
    for gains, group in groupby(gains_first(changes), key=lambda change: change.gains):
        heading = "these changes GIVE ACCESS:" if gains else "these changes give no access:"
        log.info("%s", "\n  ".join([heading, *map(tell_change, group)]))


def show_card_misfits(site: Site) -> None:
    for sentence in card_misfits(site):
        log.warning("%s", plain(sentence))


def tell_change(change: Change) -> str:
    who = f"{change.name} ({change.id})" if change.id else ""
    if change.action == "enrolled":
        stated = (f"{x.field} {_told(x.after)}" for x in change.fields if x.field != "name")
        return plain(f"{who}: enrolled, with {'; '.join(stated)}")
    if change.action in _WITHOUT_FIELDS:
        return plain(f"{who or 'someone'}: {_WITHOUT_FIELDS[change.action]}")
    fields = sorted(change.fields, key=lambda field: not field.gains)
    return plain(f"{who or change.action.replace('_', ' ')}: {_told_fields(fields)}")


def _told_fields(fields: Iterable[FieldChange]) -> str:
    return "; ".join(map(_told_field, fields))


def _told_field(change: FieldChange) -> str:
    field, before, after = change[:3]
    if field.startswith(("groups.", "schedules.")) and after is None:
        return f"{field} removed"
    if field.startswith(("groups.", "schedules.")) and before is None:
        return f"{field} made, with {_told(after)}"
    if field != "faces":
        return f"{field} {_told(before)} -> {_told(after)}"
    added = [f"+ {face}" for face in after if face not in before]
    return f"faces {', '.join(added + [f'- {face}' for face in before if face not in after])}"


def _told(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_told, value)) or "none"
    return json.dumps(value) if isinstance(value, dict) else str(value or "none")
