"""A snapshot as one message: the roster for the doors, and the records for the site's copies."""

import zlib
from base64 import b64decode
from collections.abc import Mapping

from shadegate.link.sealing import SealedRoster, SecretKey, seal_roster
from shadegate_host.site.keys import SiteKey
from shadegate_host.site.snapshot import Snapshot, StoredSnapshot

# The site's own name among a roster's readers, which no door can have. Release 0.1.0 used another,
# so that a copy which still runs it stops, and does not take a narrowed roster for the whole.
SITE_READER = "."


def seal_snapshot(
    snapshot: StoredSnapshot, key: SiteKey, door_keys: Mapping[str, SecretKey]
) -> bytes:
    records = zlib.compress(snapshot.as_json(), 1)
    readers = {**door_keys, SITE_READER: key.records_key}
    sealed_records = key.records_key.seal("records", records)
    return seal_roster(snapshot.roster(), key.signing_key, readers, sealed_records)


def opened_snapshot(sealed: SealedRoster, key: SiteKey) -> Snapshot:
    roster = sealed.open(SITE_READER, key.records_key)
    records = key.records_key.open("records", b64decode(sealed.header.records or ""))
    assert records  # the same key opened the roster, and both are signed
    snapshot = Snapshot.model_validate_json(zlib.decompress(records))
    templates = {
        record.id: {
            face: b64decode(template)
            for model, own in person.templates.items()
            for face, template in zip(
                (face for face in record.faces if face.model == model), own, strict=True
            )
        }
        for record, person in zip(snapshot.people, roster.people, strict=True)
    }
    return snapshot.model_copy(update={"templates": templates})
