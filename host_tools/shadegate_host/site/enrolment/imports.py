"""Importing a table: first its photos, which are slow and hold nothing up, and then one change."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from shadegate.errors import ShadegateError
from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.days import DateOrder
from shadegate_host.site.editor import Editor, Update
from shadegate_host.site.enrolment.admission import (
    check_cards,
    check_faces,
    check_new_ids,
    erased_among,
    new_cards,
    results_of,
)
from shadegate_host.site.enrolment.from_table import (
    consent_after,
    is_only_a_leaver,
    propose,
    wants_template,
)
from shadegate_host.site.enrolment.photos import (
    PhotoJob,
    add_enrolled_samples,
    add_samples,
    embedder_id,
    find_files,
)
from shadegate_host.site.enrolment.request import EnrolmentRequest, Proposal, RowResult
from shadegate_host.site.history import Actor, Change, gains_first
from shadegate_host.site.person import PersonRecord
from shadegate_host.site.rules import RULES_NAME, read_rules_file
from shadegate_host.site.service import Site
from shadegate_host.site.tables.cells import Conventions
from shadegate_host.site.tables.rows import Table

# A table of the whole staff is taken for a part if it lacks half of them, or more than both these.
PLAUSIBLE_LEAVERS, PLAUSIBLE_SHARE = 5, 0.1


class ImportReport(NamedTuple):
    results: list[RowResult]  # for each of the table's people, and then for those it revokes
    changes: list[Change]  # gains of access first
    notes: list[str]
    revision: str | None  # of the site that the table was compared with


def conventions_of(site: Site, dates: DateOrder | None = None) -> Conventions:
    rules = read_rules_file(site.folder) or site.rules()
    return Conventions(ZoneInfo(rules.time_zone), dates, rules.groups, rules.schedules)


def prepare_import(site: Site, table: Table, photo_folder: Path) -> list[EnrolmentRequest]:
    requests = [EnrolmentRequest(row) for row in table.rows]
    with_photos = [each for each in requests if each.row.values.get("photo") and each.row.id]
    if not with_photos:
        return requests
    find_files(with_photos, photo_folder)
    with site.reading() as records:
        enrolled = records.enrolled_files(model := embedder_id())
    unsettled = add_enrolled_samples(with_photos, enrolled, model)
    with site.reading() as records:
        ids = {each.row.id for each in unsettled}
        people, digests = records.with_ids(ids), records.photo_files() if ids else {}
        erased = erased_among(ids - set(people), site, records)
    jobs = []
    for request in (each for each in unsettled if each.row.id not in erased):
        person = people.get(request.row.id)
        if consent_after(person, request.row) and not is_only_a_leaver(person, request.row):
            jobs.append(PhotoJob(request, partial(wants_template, person)))
    add_samples(jobs, digests)
    return requests


def apply_import(
    site: Site,
    requests: Sequence[EnrolmentRequest],
    actor: Actor,
    dry_run: bool = False,
    whole_staff: bool = False,
    most_leavers: int | None = None,
    expect_revision: str | None = None,
) -> ImportReport:
    """`expect_revision` is a preview's: it stops the import if the site has changed since."""
    with site.editing(actor, dry_run) as editor:
        revision = editor.head().revision
        if expect_revision not in (None, revision):
            raise ShadegateError("the site has changed since the preview; look at it again")
        editor.set_rules(read_rules_file(site.folder) or editor.rules)
        people = {person.id: person for person in editor.everyone()}
        notes = [] if people else _begin(requests, editor)
        missing = _missing(people, requests)
        if whole_staff:
            _require_whole_staff(missing, people, editor, most_leavers)
        elif missing:
            ids = [person.id for person in missing[:50]]
            notes.append(
                f"{len(missing)} who are not in this table keep their access: {ids!r:.200}"
            )
        leavers = missing if whole_staff else []
        proposals = [propose(each, people.get(each.row.id), editor) for each in requests]
        _save(proposals, leavers, people, site, editor)
        results = results_of(proposals, editor)
    changes = {change.id: change for change in editor.changes} if leavers else {}
    results += [RowResult([], x.id, "revoked", None, [], changes[x.id]) for x in leavers]
    return ImportReport(results, gains_first(editor.changes), notes, revision)


def _begin(requests: Sequence[EnrolmentRequest], editor: Editor) -> list[str]:
    """Only a first import makes groups. Later, an unknown one is likelier to be a typo."""
    rules = editor.rules
    notes = [f"dates and schedules are in the time zone {rules.time_zone}; {RULES_NAME} sets it"]
    spellings: dict[str, str] = {}
    for row in (each.row for each in requests if each.row.values.get("groups")):
        row.values["groups"] = tuple(
            dict.fromkeys(
                name if name in rules.groups else spellings.setdefault(name.casefold(), name)
                for name in row.values["groups"]
            )
        )
    if new := dict.fromkeys(spellings.values(), ()):
        editor.set_rules(rules.model_copy(update={"groups": rules.groups | new}))
        notes.append(
            f"made the groups {', '.join(new):.500}, with no doors yet. They open nothing until "
            f"you give each its doors in {RULES_NAME}"
        )
    return notes


def _missing(
    people: Mapping[str, PersonRecord], requests: Sequence[EnrolmentRequest]
) -> list[PersonRecord]:
    listed = {each.row.id for each in requests}
    return [x for x in people.values() if not (x.id in listed or x.revoked or x.visitor)]


def _require_whole_staff(
    missing: list[PersonRecord],
    people: Mapping[str, PersonRecord],
    editor: Editor,
    most_leavers: int | None,
) -> None:
    """Those whose last day has passed are expected to go."""
    staff = sum(not (x.revoked or x.visitor or x.has_ended(editor.now)) for x in people.values())
    leavers = sum(not person.has_ended(editor.now) for person in missing)
    if most_leavers is None:
        most_leavers = min(staff // 2, max(PLAUSIBLE_LEAVERS, int(staff * PLAUSIBLE_SHARE)))
    if leavers > most_leavers:
        raise ShadegateError(
            f"nothing was changed, and NOBODY WAS REVOKED: the table lacks {leavers} of the "
            f"{staff} staff, so it may be filtered or cut short. If they have all left, give "
            f"--most-leavers {leavers}"
        )


def _save(
    proposals: list[Proposal],
    leavers: list[PersonRecord],
    people: Mapping[str, PersonRecord],
    site: Site,
    editor: Editor,
) -> None:
    check_new_ids(proposals, site, editor)
    _refuse_cancelled_cards(proposals, people)
    check_faces(proposals, editor)
    updates = check_cards(proposals, editor)
    updates += _noting_former_cards([update for each in proposals if (update := each.update())])
    editor.save(updates + [Update(x, x.replaced(revoked=True)) for x in leavers])
    read = (each for each in proposals if each.request.stamps and not each.refusal)
    editor.remember_photo_files(
        {each.after.id: each.request.stamps for each in read if each.after.faces}
    )


def _refuse_cancelled_cards(proposals: list[Proposal], people: Mapping[str, PersonRecord]) -> None:
    cancelled = {card for person in people.values() for card in person.cancelled_cards}
    for each in proposals:
        if any(card in cancelled or card in each.after.former_cards for card in new_cards(each)):
            each.refuse(
                RefusedError(
                    "card_cancelled",
                    "this card was cancelled, and no table brings it back; if it is in the right "
                    "hands, give it with `shadegate-host people set ID cards=...`",
                )
            )


def _noting_former_cards(updates: list[Update]) -> list[Update]:
    """So that an older table cannot revive a card that was replaced. A swap cancels nothing."""
    in_use = {card for update in updates for card in update.after.cards}
    for at, (before, after, _, _) in enumerate(updates):
        if before and (gone := [card for card in before.cards if card not in in_use]):
            after = after.replaced(former_cards=(*after.former_cards, *gone))
            updates[at] = updates[at]._replace(after=after)
    return updates
