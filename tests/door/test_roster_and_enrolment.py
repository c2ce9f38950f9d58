"""What a door does with sealed rosters and orders to enrol, on a clock that the test turns."""

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from shadegate.access.roster import Roster, pack_template, unpack_template
from shadegate.link.sealing import (
    LiveCard,
    LiveTemplate,
    RosterRefusedError,
    SealedRoster,
    enrolment_purpose,
)
from shadegate.link.verifier import CommandRefusedError, CommandSettings, CommandVerifier
from shadegate.store.roster_file import as_format_1, write_private
from support.bench import KEY, SPOOF, UNSURE, Bench, TurnedClock, live, sealed
from support.people import ADA, BO, CY, FACES, MODEL_ID, ROSTER, SIGNING_KEY, SITE_KEY, command
from support.rosters import reissued, revised

FIRST = revised(ROSTER)
SECOND = revised(FIRST, [ADA.model_copy(update={"revoked": True}), BO, CY])
NEWCOMER = "0123456789abcdef"


@pytest.fixture
def bench(bench):
    bench.sync_with_site()
    return bench


THIRD = revised(SECOND, [ADA, BO, CY])
REFUSED = [
    ("older", sealed(FIRST)),
    ("older", sealed(reissued(FIRST, above=1000))),
    ("diverged", sealed(reissued(revised(FIRST, [ADA]), above=1000))),
    ("forged", sealed(THIRD, Ed25519PrivateKey.generate())),
    ("forged", sealed(THIRD)[:-100]),
    ("forged", THIRD.model_dump_json().encode()),
    ("not_addressed", sealed(THIRD, door="back")),
]


@pytest.mark.parametrize(("reason", "payload"), REFUSED, ids=[reason for reason, _ in REFUSED])
def test_a_refused_roster_leaves_the_old_one_whole_across_a_restart(bench, reason, payload):
    assert bench.offer(sealed(SECOND)) is None
    for _ in range(2):
        assert bench.offer(payload) == reason
        assert "roster_rejected" in bench.state.alarms
        assert (bench.face(live("ada")), bench.card("bo")) == ("revoked", "granted")
        bench.restart()
    assert bench.offer(sealed(THIRD)) is None
    assert (bench.face(live("ada")), bench.state.alarms) == ("granted", ())


PAYLOAD = sealed(FIRST)


@given(st.integers(0, len(PAYLOAD) - 1), st.integers(1, 255))
def test_no_changed_byte_changes_what_a_door_reads(place, flip):
    altered = bytearray(PAYLOAD)
    altered[place] ^= flip
    try:
        opened = SealedRoster.verified(bytes(altered), SIGNING_KEY.public_key())
    except RosterRefusedError as refused:
        assert refused.reason == "forged"
    else:  # base64 has spare bits at its end
        assert opened == SealedRoster.verified(PAYLOAD, SIGNING_KEY.public_key())


def test_a_revocation_holds_on_a_failing_disk_but_is_not_reported_as_applied(bench):
    bench.offer(sealed(FIRST))
    (obstacle := bench.roster_file.with_name("roster.sealed")).unlink()
    obstacle.mkdir()
    assert bench.offer(sealed(SECOND)) == "not_stored"
    assert (bench.face(live("ada")), bench.state.roster_revision) == ("revoked", FIRST.revision)
    obstacle.rmdir()
    assert bench.offer(sealed(SECOND)) is None
    assert bench.state.roster_revision == SECOND.revision


def test_a_revocation_is_stored_by_itself_once_the_disk_is_back(bench):
    bench.offer(sealed(FIRST))
    (obstacle := bench.roster_file.with_name("roster.sealed")).unlink()
    obstacle.mkdir()
    bench.offer(sealed(SECOND))
    bench.wait(60)
    bench.refresh_roster()
    assert bench.state.roster_refusal == "not_stored"
    obstacle.rmdir()
    bench.wait(60)
    bench.refresh_roster()
    assert (bench.state.roster_revision, bench.state.alarms) == (SECOND.revision, ())
    bench.restart()
    assert bench.face(live("ada")) == "revoked"


def test_a_revocation_made_at_the_door_outlasts_a_reconnection_and_a_restart(bench):
    bench.offer(sealed(FIRST))
    bench.set_roster(FIRST.model_copy(update={"people": SECOND.people}))
    assert bench.offer(sealed(FIRST)) is None
    bench.restart()
    assert bench.face(live("ada")) == "revoked"


def test_a_look_alike_is_refused_by_face_alone_and_admitted_with_a_card(bench):
    double = {"templates": {MODEL_ID: (pack_template(FACES["ada"] + 0.01),)}}
    bench.set_roster(Roster(version=2, people=(ADA, CY.model_copy(update=double))))
    assert (bench.face(live("ada")), bench.state.face_alone_safe) == ("look_alike", True)
    assert (bench.card("ada"), bench.face(live("ada"))) == (None, "granted")


def test_one_live_stranger_is_taken_and_journalled_and_nobody_is_let_in_by_it(bench):
    order = command("enrol", bench.clock.wall, pseudonym=NEWCOMER)
    assert bench.send(order.payload()) is None
    assert bench.face(live("stranger")) == "unknown_person"  # filmed before the order
    bench.wait(1)
    assert bench.order("enrol", pseudonym=ADA.pseudonym) == "busy"
    visits = (
        SPOOF,
        UNSURE,
        live("stranger", np.nan),
        live("ada"),
        live("stranger"),
        live("stranger"),
    )
    seen = [bench.face(visit) for visit in visits]
    assert seen == ["spoof", "unsure", "fault", "granted", "enrolment", "unknown_person"]
    assert len(bench.lock.grants) == 1
    ((_, parcel),) = bench.door.outbox.parcels
    assert KEY.open(enrolment_purpose("another order"), parcel) is None
    opened = LiveTemplate.model_validate_json(KEY.open(enrolment_purpose(order.id), parcel))
    assert np.array_equal(unpack_template(opened.template), FACES["stranger"])
    kinds = [record["event"] for record in bench.records(id=order.id, pseudonym=NEWCOMER)]
    assert kinds == ["command", "enrolment"]


def test_a_colleague_is_not_taken_for_the_newcomer_even_as_a_look_alike(bench):
    double = {"templates": {MODEL_ID: (pack_template(FACES["ada"] + 0.01),)}}
    bench.set_roster(Roster(version=2, people=(ADA, CY.model_copy(update=double))))
    bench.order("enrol", pseudonym=NEWCOMER)
    bench.wait(1)
    assert (bench.face(live("ada")), bench.decisions[-1].person) == ("look_alike", None)
    assert not bench.door.outbox.parcels
    assert (bench.face(live("stranger")), bench.lock.grants) == ("enrolment", [])


@pytest.mark.parametrize(
    "end", [lambda bench: bench.wait(60), Bench.restart, lambda bench: bench.set_disk_failing(True)]
)
def test_no_template_leaves_late_after_a_restart_or_unjournalled(bench, end):
    bench.order("enrol", pseudonym=NEWCOMER)
    bench.wait(1)
    end(bench)
    assert bench.face(live("stranger")) in ("unknown_person", "journal_failed")
    assert not bench.door.outbox.parcels


def test_a_door_that_waits_for_cards_flashes_only_during_the_window(bench):
    bench.restart(door={"entry": ["card_and_face"]})
    assert not bench.may_flash
    bench.order("enrol", pseudonym=NEWCOMER)
    bench.wait(1)
    assert bench.may_flash
    assert bench.face(live("ada")) == "card_required"
    bench.wait(60)
    assert not bench.may_flash


def test_only_the_sites_key_can_order_it_even_where_the_broker_is_trusted():
    gate, now = (
        CommandVerifier("front", CommandSettings(site_key=SITE_KEY, trust_broker=True)),
        TurnedClock().now(),
    )
    signed = command("enrol", now.wall, pseudonym=NEWCOMER)
    for order in (
        command("enrol", now.wall, key=None, pseudonym=NEWCOMER),
        command("return_roster", now.wall, key=None),
        signed.model_copy(update={"pseudonym": ADA.pseudonym}),
    ):
        with pytest.raises(CommandRefusedError, match="sign it"):
            gate.admit(order.payload().encode(), False, now)
    assert gate.admit(signed.payload().encode(), False, now).command == signed


def test_a_card_is_enrolled_by_presenting_it_and_its_number_is_never_in_the_clear(bench, caplog):
    caplog.set_level("INFO")
    order = command("enrol_card", bench.clock.wall, pseudonym=NEWCOMER)
    assert (bench.send(order.payload()), bench.state.enrolling) == (None, "card")
    seen = [bench.card(card) for card in ("bo", "9" * 30 + ":1", "012:0031415", "012:0031415")]
    assert seen == ["granted", "unknown_card", "enrolment", "unknown_card"]
    ((_, parcel),) = bench.door.outbox.parcels
    opened = LiveCard.model_validate_json(KEY.open(enrolment_purpose(order.id), parcel))
    assert opened.card == "12:31415"
    assert "12:31415" not in f"{caplog.text}{bench.records()}{bench.decisions}{parcel}"
    assert bench.records(event="enrolment", pseudonym=NEWCOMER)


def test_while_a_wrong_face_is_replaced_its_real_owner_is_neither_let_in_nor_taken(bench):
    assert bench.order("enrol", pseudonym=ADA.pseudonym, wrong_face=True) is None
    bench.wait(1)
    assert (bench.face(live("ada")), bench.decisions[-1].person) == ("face_mismatch", None)
    assert not (bench.door.outbox.parcels or bench.lock.grants)
    assert bench.face(live("stranger")) == "enrolment"


def test_a_door_that_was_upgraded_takes_the_whole_of_the_roster_that_it_had_narrowed(bench):
    whole = revised(FIRST, [ADA, BO.model_copy(update={"cards": ("12:345",)}), CY])
    write_private(bench.roster_file, as_format_1(whole))
    write_private(bench.folder / "roster.sealed", sealed(whole))
    (bench.folder / "roster.copy").unlink()
    bench.restart()
    assert (bench.card("12:345"), bench.state.alarms) == ("granted", ())
