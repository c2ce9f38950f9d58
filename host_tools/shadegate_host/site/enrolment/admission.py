"""What must hold between people: each id, card and face has one holder."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from shadegate_host.photos.refusal import RefusedError
from shadegate_host.site.editor import Editor, Update
from shadegate_host.site.enrolment.checks import cautions
from shadegate_host.site.enrolment.from_table import is_leaver
from shadegate_host.site.enrolment.photos import embedder_id
from shadegate_host.site.enrolment.request import Outcome, Proposal, RowResult
from shadegate_host.site.history import Change
from shadegate_host.site.keys import erasure_mark
from shadegate_host.site.lookup import folded, loose_id
from shadegate_host.site.person import PersonRecord
from shadegate_host.site.records import Records
from shadegate_host.site.service import Site


def erased_among(ids: Collection[str], site: Site, records: Records) -> set[str]:
    if not (ids and (erased := records.erased())):
        return set()
    seed = site.erasure_seed(records)
    return {each for each in ids if erasure_mark(seed, each) in erased}


def check_new_ids(proposals: Sequence[Proposal], site: Site, records: Records) -> None:
    """Excel saves 0042 as 42. A second record would escape the first one's revocation."""
    new = {each.after.id: each for each in proposals if not each.before and each.after.id}
    known = {(loose_id(x.id), folded(x.name)): x for x in records.with_ids_like(new)}
    for person_id, proposal in new.items() if known else ():
        if old := known.get((loose_id(person_id), folded(proposal.after.name))):
            proposal.refusal = RefusedError(
                "repeated_id",
                f"this seems to be {old.called}; format the id column as text, and restore its "
                "zeros and letter case",
            )
    for person_id in erased_among(new, site, records):
        new[person_id].refusal = RefusedError(
            "erased",
            "this id was erased; remove the row, or with new consent run "
            "`shadegate-host people reinstate` first",
        )


def new_cards(proposal: Proposal) -> list[str]:
    held = proposal.before.cards if proposal.before else ()
    return [card for card in proposal.after.cards if card not in held]


def check_cards(proposals: Sequence[Proposal], records: Records) -> list[Update]:
    """Returns the passes that have ended and whose cards are wanted, without those cards.

    One pass is enough: whoever is refused keeps no card that their row gives up.
    """
    claims = defaultdict(list)
    for proposal in (each for each in proposals if not each.refusal):
        for card in new_cards(proposal):
            claims[card].append(proposal)
    holder_ids = records.holders_of(claims)
    holders = records.with_ids(holder_ids.values())
    updates = {u.after.id: u for each in proposals if each.before and (u := each.update())}
    for card, claimants in claims.items():
        holder = holders.get(holder_ids.get(card, ""))
        if holder and holder.id in updates:
            holder = after if card in (after := updates[holder.id].after).cards else None
        elif holder and holder.visitor and (holder.revoked or holder.has_ended(records.now)):
            holder = None
        for at, proposal in enumerate(claimants):
            if other := holder or (claimants[at - 1].after if len(claimants) > 1 else None):
                detail = f"{other.called} has the same card; take it from one of them"
                proposal.refuse(RefusedError("card_taken", detail))
    return [
        Update(old, old.replaced(cards=tuple(card for card in old.cards if card not in claims)))
        for old in holders.values()
        if old.id not in updates and _gives_up_a_card(old, claims)
    ]


def _gives_up_a_card(holder: PersonRecord, claims: dict[str, list[Proposal]]) -> bool:
    return any(not each.refusal for card in holder.cards for each in claims.get(card, ()))


def check_faces(proposals: Sequence[Proposal], records: Records, replacing: bool = False) -> None:
    changed = [each for each in proposals if not each.refusal and _needs_comparing(each)]
    if changed:
        from shadegate_host.site.enrolment.likeness import check_look_alikes

        check_look_alikes(changed, records, replacing)


def _needs_comparing(proposal: Proposal) -> bool:
    before, person = proposal.before, proposal.after
    if proposal.templates or not (before and person.faces):
        return bool(proposal.templates)
    gains_face_alone = "face" in person.entry and "face" not in before.entry
    return gains_face_alone and any(face.model == embedder_id() for face in person.faces)


def results_of(proposals: Sequence[Proposal], editor: Editor) -> list[RowResult]:
    """Once they are saved."""
    changes = {change.id: change for change in editor.changes if change.id}
    return [_result(each, changes.get(each.after.id), editor) for each in proposals]


def _result(proposal: Proposal, change: Change | None, records: Records) -> RowResult:
    outcome: Outcome = "updated" if change else "unchanged"
    row, notes = proposal.request.row, proposal.notes
    if not is_leaver(row):  # a table may keep its leavers for years
        notes = notes + cautions(proposal.after, records.rules)
    if proposal.refusal:
        kept = "what the row takes away has applied" if change else "keeps the access that they had"
        outcome, notes = "refused", [kept] if proposal.before else []
    elif not proposal.before:
        outcome = "enrolled"
    if disputed := [] if proposal.after.revoked else proposal.disputed:
        notes = [
            *notes,
            f"NOT TAKEN AWAY: the table's {' and '.join(disputed)} would give less than the record "
            "from before the upgrade, and nothing says which is newer; correct the table, or give "
            "the right value with `shadegate-host people set`",
        ]
    person_id = proposal.after.id
    return RowResult(row.numbers, person_id, outcome, proposal.refusal, notes, change, disputed)
