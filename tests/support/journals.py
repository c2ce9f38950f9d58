"""Journals and archives as doors write them, and as forgers change them."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from shadegate.store.journal import Journal
from shadegate.store.records import Event, canonical, hash_of, with_signature
from support.people import BO

DOOR_KEY, OTHER_KEY = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()
MONDAY = datetime(2026, 3, 2, tzinfo=UTC)


def decision(hour, start=MONDAY, **details):
    """Bo's entry, unless the details say otherwise."""
    usual = {"event": "decision", "granted": True, "reason": "granted", "method": "card"}
    usual |= {"time": start + timedelta(hours=hour), "time_trusted": True}
    return Event(**usual | {"pseudonym": BO.pseudonym, "id": f"at {hour}"} | details)


def write(path, events, key=DOOR_KEY, door="front"):
    with closing(Journal(path, door, key=key)) as journal:
        journal.commit(list(events), {})
    return path


def edit(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


def rewrite(path, from_seq, sign=dict, **changes):
    """As a careful forger would: every later hash is made to agree."""
    previous = None
    for seq, text in edit(path, "SELECT seq, record FROM records WHERE seq >= ?", from_seq):
        record = sign(json.loads(text) | ({"previous": previous} if previous else changes))
        record["hash"] = previous = hash_of(record)
        edit(path, "UPDATE records SET record = ? WHERE seq = ?", canonical(record), seq)


def unsigned(record):
    return {key: value for key, value in record.items() if key not in ("key", "signature")}


def signed_by_another(record):
    return with_signature(record, OTHER_KEY)
