"""When a record was really made, if its door's clock was wrong."""

from datetime import UTC, datetime

from shadegate_host.site.audit.archive import Archive, Source
from shadegate_host.site.audit.schema import microseconds

TOLERANCE_US = 120 * 10**6


def correct_times(archive: Archive, source: Source, last_id: int, behind_us: int | None) -> None:
    """Give each record that is new since the last check the latest time that it can have.

    Going back from the newest, the clock's present error holds until the clock was set. Before
    that a trusted time is taken as right, and an untrusted one is known only to precede the next.
    """
    query = """
        SELECT records.id, time_us, trusted FROM journals JOIN records ON source = journals.id
        WHERE journals.id = ? AND seq >= unchecked_seq AND +records.id BETWEEN checked_id + 1 AND ?
        ORDER BY seq DESC"""
    next_us = microseconds(datetime.now(UTC))
    later: tuple[int, bool] | None = None
    execute = archive.database.execute
    for record_id, time_us, trusted in execute(query, (source.id, last_id)):
        if later and (trusted != later[1] or time_us > later[0] + TOLERANCE_US):
            behind_us = None
        if behind_us is None:
            at_us = time_us if trusted else next_us
        else:
            at_us = min(time_us + behind_us, next_us) if abs(behind_us) > TOLERANCE_US else time_us
        if abs(at_us - time_us) > TOLERANCE_US:
            execute("UPDATE records SET at_us = ? WHERE id = ?", (at_us, record_id))
        later, next_us = (time_us, trusted), at_us
