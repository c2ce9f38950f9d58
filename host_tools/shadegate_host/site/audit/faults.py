"""What is wrong with the archived history. A fault stands until someone acknowledges it."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from shadegate.store.journal import MIN_CAPACITY
from shadegate_host.site.audit import digests
from shadegate_host.site.audit.archive import OWN_JOURNAL, Archive, Source
from shadegate_host.site.audit.chain import Flaw, find_flaws
from shadegate_host.site.audit.clocks import correct_times
from shadegate_host.site.audit.schema import from_microseconds, microseconds

MAX_FLAWS = 1000  # more than these are kept of no journal at once
WHOLE_ARCHIVE = ""  # in a door's place

_WORDING = {
    "unreadable": "record {seq} cannot be read",
    "altered": "record {seq} was altered",
    "gap": "records are missing before {seq}",
    "broken_link": "record {seq} does not follow from the one before it",
    "fork": "history was rewritten from record {seq}: {rivals:,} differ from before, as they do "
    "when a card is restored from an older image; both histories are kept",
    "forged": "record {seq} does not bear the door's signature, so it or one before it is forged",
    "unsigned": "records are no longer signed from {seq}: the door was rolled back, or they are "
    "forged",
    "new_key": "records are signed with another key from {seq}: the door made a new one, or they "
    "are forged",
    "too_many": "there are more flaws from record {seq} on",
    "replaced": "its journal was replaced; whatever the old one had after record {number} is lost",
    "edited": "the archive's copy of journal {journal} was edited, cut short or deleted",
    "no_digests": "its .digests file was missing or damaged, so an edit may have gone unseen",
}
_HOLES = "gap", "broken_link"  # these end by themselves, if the records come after all


class Fault(NamedTuple):
    door: str
    journal: str
    kind: str
    seq: int
    found: datetime
    text: str


class Check(NamedTuple):
    """The flaws of one journal from `from_seq` on, among the records up to `last_id`."""

    source: Source
    from_seq: int
    last_id: int
    flaws: list[Flaw]

    @property
    def holes(self) -> list[Flaw]:
        return [flaw for flaw in self.flaws if flaw.kind in _HOLES]


def open_faults(archive: Archive, doors: Collection[str] = ()) -> list[Fault]:
    """Those found so far and not acknowledged. It verifies nothing, and is quick."""
    query = """
        SELECT door, journal, kind, seq, number, found_us, CASE kind WHEN 'fork' THEN (
            SELECT count(*) - count(DISTINCT seq) FROM records WHERE seq >= faults.seq AND source =
                (SELECT id FROM journals WHERE (door, journal) = (faults.door, faults.journal))
        ) END FROM faults WHERE acknowledged_by IS NULL ORDER BY door, found_us, seq"""
    faults = []
    for door, journal, kind, seq, number, found_us, rivals in archive.database.execute(query):
        if not doors or door in doors or door == WHOLE_ARCHIVE:
            text = _WORDING[kind].format(seq=seq, number=number, journal=journal, rivals=rivals)
            faults.append(Fault(door, journal, kind, seq, from_microseconds(found_us), text))
    return faults


def verify(archive: Archive, doors: Collection[str] = (), needs_digests: bool = True) -> int:
    """Every record of these doors, or of all. Returns how many; `open_faults` gives the result."""
    _compare_digests(archive, doors, needs_digests)
    count = 0
    for source in archive.sources():
        if not doors or source.door in doors:
            conclude(archive, check(archive, source, from_seq=1))
            query = "SELECT count(*) FROM records WHERE source = ?"
            count += archive.database.execute(query, (source.id,)).fetchone()[0]
    archive.update_digests()
    return count


def acknowledge(archive: Archive, faults: Iterable[Fault], by: str) -> None:
    """They are reported no more. Who said so is recorded among the door's events."""
    where = "WHERE (door, journal, kind, seq) = (?, ?, ?, ?)"
    for fault in faults:
        with archive.transaction():
            if fault.kind in ("edited", "no_digests"):  # the next edit is a new fault
                _renew_digests(archive, f"{fault.door}/{fault.journal}")
                archive.database.execute(f"DELETE FROM faults {where}", fault[:4])
            else:
                query = f"UPDATE faults SET acknowledged_by = ? {where}"
                archive.database.execute(query, (by, *fault[:4]))
            archive.note(fault.door or "archive", "acknowledged", by=by, fault=fault.text)
    archive.update_digests()


def unchecked(archive: Archive, door: str, with_holes: bool) -> list[Check]:
    """Of what has come since the door's last check and, if asked, from its first known hole."""
    query = """
        SELECT id, journal, unchecked_seq, (
            SELECT min(seq) FROM faults WHERE (door, journal) = (journals.door, journals.journal)
            AND kind IN (?, ?) AND acknowledged_by IS NULL AND ?
        ) FROM journals WHERE door = ? ORDER BY id"""
    return [
        check(archive, Source(source_id, door, journal), min(filter(None, starts)))
        for source_id, journal, *starts in archive.database.execute(
            query, (*_HOLES, with_holes, door)
        ).fetchall()
        if any(starts)
    ]


def check(archive: Archive, source: Source, from_seq: int) -> Check:
    execute = archive.database.execute
    (last_id,) = execute("SELECT ifnull(max(id), 0) FROM records").fetchone()
    query = "SELECT ifnull(max(seq), 0) FROM records WHERE source = ? AND seq < ?"
    (after_seq,) = execute(query, (source.id, from_seq)).fetchone()
    query = """
        SELECT seq, CAST(record AS BLOB) FROM records
        WHERE source = ? AND seq >= ? AND +id <= ? ORDER BY seq"""
    found = find_flaws(execute(query, (source.id, after_seq, last_id)), after_seq)
    # A door drops its oldest records only to make room.
    room_seq = archive.head(source.door, source.journal) - MIN_CAPACITY + 1
    found = (each for each in found if each != ("gap", each.seq, 0) or each.seq > room_seq)
    flaws = list(islice(found, MAX_FLAWS + 1))
    return Check(source, from_seq, last_id, flaws)


def conclude(archive: Archive, result: Check, behind_us: int | None = None) -> None:
    """Keep a check's faults. `behind_us` is how far the door's clock is behind now, if known."""
    source, execute = result.source, archive.database.execute
    found: list[tuple[str, int, int]] = list(result.flaws[:MAX_FLAWS])
    if len(result.flaws) > MAX_FLAWS:
        found.append(("too_many", result.flaws[-1].seq, 0))
    older = [each for each in archive.sources(source.door) if each.id < source.id]
    older = [each for each in older if OWN_JOURNAL not in (each.journal, source.journal)]
    with archive.transaction():
        query = "SELECT 1 FROM faults WHERE (door, journal, kind) = (?, ?, 'replaced')"
        if older and not execute(query, source[1:]).fetchone():
            found.append(("replaced", 1, archive.head(source.door, older[-1].journal)))
        query = """
            SELECT kind, seq, number FROM faults
            WHERE (door, journal) = (?, ?) AND kind IN (?, ?) AND seq >= ?"""
        for filled in set(execute(query, (*source[1:], *_HOLES, result.from_seq))) - set(found):
            query = "DELETE FROM faults WHERE (door, journal, kind, seq, number) = (?, ?, ?, ?, ?)"
            execute(query, (*source[1:], *filled))
        _keep(archive, [(source.door, source.journal, *each) for each in found])
        if source.journal != OWN_JOURNAL:
            correct_times(archive, source, result.last_id, behind_us)
        execute(
            """UPDATE journals SET checked_id = max(checked_id, ?2), unchecked_seq = (
                SELECT min(seq) FROM records WHERE id > ?2 AND +source = ?1
            ) WHERE id = ?1""",
            (source.id, result.last_id),
        )


def _keep(archive: Archive, faults: Iterable[tuple[str, str, str, int, int]]) -> None:
    now_us = microseconds(datetime.now(UTC))
    query = "INSERT OR IGNORE INTO faults VALUES (?, ?, ?, ?, ?, ?, NULL)"
    archive.database.executemany(query, ((*fault, now_us) for fault in faults))


def _compare_digests(archive: Archive, doors: Collection[str], needed: bool) -> None:
    if not (file := archive.digests_file):
        return
    if not (held := digests.load(file)):
        if needed:
            _keep(archive, [(WHOLE_ARCHIVE, "", "no_digests", 0, 0)])
        with archive.transaction():
            _renew_digests(archive, None)
        return
    for key, digest in held.journals.items():
        door, _, journal = key.partition("/")
        if doors and door not in doors:
            continue
        if digests.recompute(archive.database, key, held.last_id) != digest:
            _keep(archive, [(door, journal, "edited", 0, 0)])


def _renew_digests(archive: Archive, key: str | None) -> None:
    """Take that journal as it now stands."""
    if file := archive.digests_file:
        held = digests.load(file) or digests.Digests()
        if key and held.journals.pop(key, None) is not None:
            digest = digests.recompute(archive.database, key, held.last_id)
            held.journals |= {} if digest is None else {key: digest}
        digests.save(file, held)
