"""Enter applications into a site's roster, and tell the user what came of them."""

import logging
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Literal

from shadegate.access.roster import Roster
from shadegate.errors import ShadegateError
from shadegate.identity.entry import embedder_entry
from shadegate.identity.gallery import Gallery
from shadegate_host.site.enrolment.admission import admit, refuse_erased
from shadegate_host.site.enrolment.applications import Application
from shadegate_host.site.revisions import revised
from shadegate_host.site.rules import ensure_rules_file, read_rules
from shadegate_host.site.service import Site
from shadegate_host.site.wording import json_line, plain

log = logging.getLogger(__name__)

Outcome = Literal["enrolled", "updated", "unchanged", "refused"]


def enter(
    applications: Sequence[Application], site: Site | None, dry_run: bool = False
) -> tuple[Roster, Roster]:
    """In one step, against the roster as it is now. Returns that one, and the next."""
    with site.editing() if site else nullcontext(Roster(version=0)) as before:
        rules = read_rules(site, before)
        refuse_erased(applications, before, site)
        people = admit(applications, before.model_copy(update=dict(rules)), embedder_entry())
        after = revised(before, people.values(), rules)
        if site and not dry_run:
            ensure_rules_file(site, rules)
            if after is not before:
                site.save_roster(after)
    return before, after


def enter_one(application: Application, site: Site) -> None:
    _, after = enter([application], site)
    if application.refusal:
        raise ShadegateError(f"nothing was changed: {application.refusal}")
    _log(application)
    gallery_of(after)


def report(applications: Sequence[Application], before: Roster, after: Roster) -> Counter[Outcome]:
    outcomes = [_outcome(each, before, after) for each in applications]
    for each, outcome in zip(applications, outcomes, strict=True):
        if each.refusal and each.id in before.by_id:
            each.notes.append("keeps the access that they had")
        _log(each)
        if not sys.stdout.isatty():
            line = {"rows": each.rows, "id": each.id, "outcome": outcome, "notes": each.notes}
            refusal = each.refusal
            why = {"reason": refusal and refusal.reason, "detail": refusal and str(refusal)}
            print(json_line(line | why))
    return Counter(outcomes)


def gallery_of(roster: Roster) -> Gallery:
    """As a door of this release builds it. Says so if that leaves anyone out."""
    model = embedder_entry()
    by_face = roster.admitted_by_face()
    gallery = Gallery(roster.templates_for(model.id), by_face)
    if stale := [p.id for p in roster.people if p.templates and model.id not in p.templates]:
        log.warning("%d people have no template from %s; enrol them again", len(stale), model.id)
    if not gallery.usable:
        log.warning(
            "DOORS REFUSE ENTRY BY FACE ALONE: these %d people are too many or too alike. To admit "
            "under 1 stranger in 1,000 the threshold would be %.3f, and under %.2f it turns their "
            "own faces away. Give cards, and set entry to card+face for some or all of them",
            *(len(by_face), gallery.threshold, model.calibration.usable_distance),
        )
    return gallery


def _outcome(application: Application, before: Roster, after: Roster) -> Outcome:
    if application.refusal:
        return "refused"
    if application.id not in before.by_id:
        return "enrolled"
    return "unchanged" if before.by_id[application.id] == after.by_id[application.id] else "updated"


def _log(application: Application) -> None:
    rows = f"row {', '.join(map(str, application.rows[:20]))}, " if application.rows else ""
    refusal = [f"REFUSED: {application.refusal}"] if application.refusal else []
    for remark in refusal + application.notes:
        log.warning("%s", plain(f"{rows}id {application.id[:200]!r}: {remark}"))
