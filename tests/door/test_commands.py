import hashlib
import json
from base64 import b64encode
from datetime import timedelta
from typing import get_args

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from shadegate.link import verifier
from shadegate.link.commands import Action, Command
from shadegate.link.verifier import CommandRefusedError, CommandSettings, CommandVerifier
from shadegate.store.roster_file import write_private
from support.bench import TurnedClock, live
from support.people import SIGNING_KEY, SITE_KEY, command

NOW = TurnedClock().wall
UNLOCK = command("unlock", NOW)
LOCKDOWN = command("lockdown", NOW, key=None)


def edited(original, **keys):
    return json.dumps(json.loads(original.payload()) | keys)


BAD = [
    (b"", "malformed"),
    (b"\xff\xfe", "malformed"),
    (b"unlock", "malformed"),
    (b"[" * 30_000, "malformed"),
    (LOCKDOWN.payload().ljust(65_537), "too_large"),
    (edited(LOCKDOWN, action="emergency_release"), "malformed"),
    (edited(LOCKDOWN, action="replay"), "malformed"),
    (edited(LOCKDOWN, action="replay", from_seq=2**64), "malformed"),
    (edited(LOCKDOWN, action="replay", from_seq=5, to_seq=4), "malformed"),
    (edited(LOCKDOWN, from_seq=1), "malformed"),
    (edited(LOCKDOWN, id="a\nb"), "malformed"),
    (edited(LOCKDOWN, seconds=600), "malformed"),
    (edited(LOCKDOWN, expires="2027-03-01T12:00:30"), "malformed"),
    (edited(LOCKDOWN, expires="2027-02-31T12:00:30Z"), "malformed"),
    (edited(LOCKDOWN, expires=NOW.timestamp() + 30), "malformed"),
    (edited(LOCKDOWN, expires="2027-03-01T11:59:59Z"), "stale"),
    (edited(LOCKDOWN, expires="0001-01-01T00:00:00+23:00"), "stale"),
    (edited(LOCKDOWN, expires="2027-03-01T12:01:01Z"), "too_far_ahead"),
    (edited(UNLOCK, door=None), "malformed"),
    (edited(UNLOCK, signature=None), "unauthorised"),
    (edited(UNLOCK, signature="é"), "unauthorised"),
    (edited(UNLOCK, id="another"), "unauthorised"),
    (edited(UNLOCK, expires="2027-03-01T12:00:31Z"), "unauthorised"),
    (edited(command("lockdown", NOW), action="unlock"), "unauthorised"),
    (edited(command("unlock", NOW, door="back"), door="front"), "unauthorised"),
    (command("unlock", NOW, door="back").payload(), "wrong_door"),
    (command("unlock", NOW, key=Ed25519PrivateKey.generate()).payload(), "unauthorised"),
    (command("end_lockdown", NOW, key=None).payload(), "unauthorised"),
]


def test_each_bad_command_is_refused_with_its_reason(bench):
    assert [bench.send(payload) for payload, _ in BAD] == [reason for _, reason in BAD]


def test_ten_thousand_bad_commands_change_nothing_and_crowd_out_no_good_one(bench):
    spent = command("lock", NOW).payload()
    bench.send(spent)
    before = bench.records(), bench.memory(), bench.state
    flood = [(payload, False) for payload, _ in BAD] + [(spent, False), (UNLOCK.payload(), True)]
    flood = [(each.encode() if isinstance(each, str) else each, kept) for each, kept in flood]
    replies = [bench.receive(*flood[number % len(flood)]) for number in range(10_000)]
    assert [reply.ok for reply in replies if reply] == [False] * 100
    assert (bench.records(), bench.memory(), bench.state) == before
    assert bench.send(UNLOCK.payload()) is None
    assert [(each["id"], each["signed"]) for each in bench.lock.grants] == [(UNLOCK.id, True)]


JSON = st.recursive(st.none() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3)
ONE_KEY_CHANGED = st.builds(
    lambda key, value: edited(UNLOCK, **{key: value}).encode(),
    st.sampled_from([key for key in Command.model_fields if key in UNLOCK.payload()]),
    JSON,
)


@given(st.binary() | ONE_KEY_CHANGED)
def test_anything_but_the_signed_command_is_refused_cleanly(payload):
    guard = CommandVerifier("front", CommandSettings(site_key=SITE_KEY, unlock=True))
    with pytest.raises(CommandRefusedError):
        guard.admit(payload, False, TurnedClock().now())


@pytest.mark.parametrize(
    "expires",
    ["2027-03-01T12:01:00Z", "2027-03-01t12:00:30.123456789z", "2027-03-01 07:00:30-05:00"],
)
def test_a_command_signed_as_the_docs_say_is_obeyed(bench, expires):
    text = f"shadegate-command-1\nfront\nunlock\nvisit 7\n{expires}"
    signature = b64encode(SIGNING_KEY.sign(text.encode())).decode()
    assert bench.send(edited(UNLOCK, id="visit 7", expires=expires, signature=signature)) is None


def test_a_malformed_command_is_answered_under_its_id(bench):
    reply = bench.receive(b'{"id": "mine", "action": "lockdown"}', False)
    assert (reply.id, reply.ok, reply.detail) == ("mine", False, "expires: Field required")


def test_unlock_is_off_unless_configured(bench):
    assert not CommandSettings().unlock
    bench.restart(commands={"unlock": False})
    assert bench.order("unlock") == "disabled"


def test_a_broker_that_may_vouch_stands_in_for_the_signature_but_not_for_the_time(bench):
    bench.restart(commands={"trust_broker": True}, mqtt={"host": "localhost"}, **{"mqtt.tls": {}})
    assert bench.order("unlock", key=None) is None
    assert bench.lock.grants[0]["signed"] is False
    bench.clock.trusted = False
    assert bench.order("unlock", key=None) == "time_untrusted"


def test_a_repeat_is_refused_across_a_restart(bench):
    assert [bench.send(UNLOCK.payload()) for _ in range(2)] == [None, "repeated"]
    bench.restart()
    assert bench.send(UNLOCK.payload()) == "repeated"


def test_a_forgotten_command_stays_refused_when_the_clock_goes_back(bench, monkeypatch):
    monkeypatch.setattr(verifier, "LEDGER_SIZE", 2)
    bench.send(UNLOCK.payload())
    bench.wait(100)
    assert [bench.order("lock") for _ in range(3)] == [None] * 3
    bench.clock.wall = NOW
    bench.restart()
    assert bench.send(UNLOCK.payload()) == "stale"


def test_the_ledger_holds_all_that_the_rate_admits_in_a_commands_life():
    assert (
        len(get_args(Action)) * (verifier.RATE.size + 60 / verifier.RATE.refill_s)
        < verifier.LEDGER_SIZE
    )


def test_each_action_has_its_own_rate(bench):
    assert [bench.order("replay", from_seq=1) for _ in range(21)] == [None] * 20 + ["rate_limited"]
    assert bench.order("lockdown") is None
    bench.wait(1)
    assert bench.order("replay", from_seq=1) is None


def test_a_lockdown_relocks_refuses_everyone_and_outlasts_a_restart(bench):
    assert (bench.send(LOCKDOWN.payload()), bench.lock.cancelled) == (None, 1)
    bench.restart()
    assert {bench.face(live("ada")), bench.card("bo"), bench.order("unlock")} == {"lockdown"}
    assert not bench.lock.grants
    assert bench.order("end_lockdown") is None
    bench.restart()
    assert bench.card("bo") == "granted"


def test_a_lockdown_that_the_journal_could_not_take_outlasts_a_restart(bench):
    bench.set_disk_failing(True)
    assert bench.send(LOCKDOWN.payload()) is None
    bench.restart()
    assert bench.card("bo") == "lockdown"


def test_a_door_that_has_lost_the_time_can_be_locked_down_but_not_opened(bench):
    bench.clock.wall, bench.clock.trusted = NOW - timedelta(days=20_000), False
    assert bench.send(LOCKDOWN.payload()) is None
    assert (bench.order("end_lockdown"), bench.order("unlock")) == ("time_untrusted",) * 2


def test_a_failing_disk_stops_what_loosens_and_not_what_tightens(bench):
    bench.set_disk_failing(True)
    assert (bench.order("unlock"), bench.order("lockdown")) == ("journal_failed", None)
    assert bench.order("end_lockdown") == "journal_failed"
    bench.set_disk_failing(False)
    bench.wait(1)
    bench.restart()
    assert bench.state.mode == "lockdown"


def test_a_command_that_names_its_sender_is_signed_as_the_docs_say(bench):
    keys = {"id": "7", "action": "unlock", "door": "front", "by": "Zoë", "expires": UNLOCK.expires}
    text = f"shadegate-command-2\n{json.dumps(keys, sort_keys=True, separators=(',', ':'))}"
    signature = b64encode(SIGNING_KEY.sign(text.encode())).decode()
    assert bench.send(json.dumps(keys | {"signature": signature})) is None
    assert bench.records(by="Zoë", signed=True)


def test_home_assistants_key_unlocks_and_ends_a_lockdown_but_enrols_nobody(bench, tmp_path):
    def send(action, key="k" * 32, **fields):
        order = command(action, NOW, key=None, **fields)
        lines = ["shadegate-command-1", "front", action, order.id, order.expires, *fields.values()]
        inner = hashlib.sha256((key + "\n".join(lines)).encode()).hexdigest()
        signature = hashlib.sha256((key + inner).encode()).hexdigest()
        return bench.send(edited(order, signature=signature))

    write_private(tmp_path / "shared", b"k" * 32 + b"\n")
    bench.restart(commands={"home_assistant_key_file": "shared"})
    assert [send(action) for action in ("lockdown", "end_lockdown", "unlock")] == [None] * 3
    assert [record["by"] for record in bench.lock.grants] == ["Home Assistant"]
    assert send("unlock", key="j" * 32) == bench.order("unlock", key=None) == "unauthorised"
    assert send("enrol", pseudonym="0123456789abcdef") == "unauthorised"
