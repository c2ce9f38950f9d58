"""What a door in front of a panel decides and says, on a turned clock."""

import json

import pytest
from pydantic import ValidationError

from shadegate.access.roster import Roster
from shadegate.config import Config
from shadegate.controller import events
from shadegate_host.site.wording import tell_event
from support.bench import SPOOF, live, spoof
from support.panels import BITS, CARD, OTHER_BITS, OTHER_CARD
from support.people import person

WIEGAND = {"d0_pin": 12, "d1_pin": 13}
ADA = person("ada", cards=("04A1B2C3", "300:1", CARD))
CY = person("cy", entry=("card_and_face",), cards=("7:7", OTHER_CARD))


@pytest.fixture
def bench(bench):
    bench.tables = {name: bench.tables[name] for name in ("door", "cards", "commands")}
    bench.restart(**{"panel.wiegand": WIEGAND})
    bench.set_roster(Roster(version=2, people=(ADA, CY)))
    return bench


def show(bench, assessment):
    bench.door.handle(events.FaceJudged(assessment, bench.clock.mono_s))
    return [order.bits for order in bench.panel.waiting]


def finish(bench, sent):
    bench.door.handle(events.CardSendingEnded(bench.panel.waiting.pop().then, sent))
    return bench.decisions[-1]


@pytest.mark.parametrize(
    ("sent", "event", "cue"), [(True, "card_sent", "card_sent"), (False, "card_not_sent", "denied")]
)
def test_the_card_that_fits_is_sent_and_no_opening_is_claimed(bench, sent, event, cue):
    assert show(bench, live("ada")) == [BITS]
    assert bench.records()[-1]["reason"] == "left_to_panel" and not bench.decisions
    decision = finish(bench, sent)
    assert (decision.granted, decision.card_sent, decision.person) == (False, sent, "ada")
    (result,) = bench.records(event=event)
    assert (result["id"], result["pseudonym"]) == (decision.id, ADA.pseudonym)
    assert (bench.lock.cues, bench.lock.grants, bench.state.lock) == ([cue], [], None)
    story = tell_event("decision", decision.model_dump())
    assert story == "left ada by face to the panel: " + ("card sent" if sent else "CARD NOT SENT")


def test_prints_strangers_the_revoked_and_a_failing_disk_send_nothing(bench):
    for assessment in spoof("ada"), SPOOF, live("stranger"):
        assert not show(bench, assessment)
    bench.set_disk_failing(True)
    assert not show(bench, live("ada"))
    bench.set_disk_failing(False)
    bench.set_roster(Roster(version=3, people=(ADA.model_copy(update={"revoked": True}),)))
    assert not show(bench, live("ada"))
    assert bench.decisions[-1].reason == "revoked"


def test_someone_with_no_card_that_fits_is_refused(bench):
    bench.set_roster(Roster(version=3, people=(person("ada", cards=("256:1", "12345")),)))
    assert not show(bench, live("ada"))
    assert (bench.decisions[-1].reason, bench.lock.cues) == ("no_card", ["denied"])


def test_the_card_that_was_shown_is_passed_on_only_once_the_face_matches(bench):
    bench.card(OTHER_CARD)
    assert not show(bench, live("stranger"))
    bench.card(OTHER_CARD)
    assert not bench.panel.waiting
    assert show(bench, live("cy")) == [OTHER_BITS]


def test_it_cannot_be_unlocked_but_a_lockdown_cancels_its_cards(bench):
    assert bench.order("unlock") == bench.order("hold_open", for_s=5) == "no_lock"
    assert bench.order("lockdown") is None
    assert bench.panel.cancelled and not show(bench, live("ada"))


def test_with_a_lock_too_the_relay_does_not_wait_for_the_panel(bench):
    bench.restart(lock={})
    assert show(bench, live("ada")) == [BITS] and bench.follow_lock() == "grant"
    decision = finish(bench, sent=False)
    assert (decision.granted, decision.card_sent) == (True, False)


def test_a_silent_panel_and_a_tampered_reader_raise_alarms(bench):
    bench.door.handle(events.LockChanged(bench.lock.status, bench.clock.mono_s))
    bench.set_devices(panel="panel_lost", card_reader="reader_tampered")
    assert bench.state.alarms == ("panel_failed", "tamper")
    bench.set_devices(panel="ok", card_reader="ok")
    assert not bench.state.alarms


UART = {"device": "/dev/ttyAMA0"}
CONTACT = {"door_contact": {"pin": 16, "active_when": "open"}}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"panel": {}}, "give one of"),
        ({"panel": {"osdp": UART, "wiegand": WIEGAND}}, "give one of"),
        ({"cards": {"device": "usb", "wiegand": WIEGAND}}, "give one of"),
        ({"panel": {"wiegand": WIEGAND}, "cards": {"wiegand": WIEGAND}}, "both GPIO12"),
        ({"panel": {"osdp": UART}, "feedback": {"red_pin": 14}}, "both GPIO14"),
        (
            {"panel": {"osdp": {"device": "a"}}, "cards": {"osdp": {"device": "a"}}},
            "share a device",
        ),
        ({"panel": {"osdp": UART}, "inputs": CONTACT}, "wire that switch to the panel"),
        ({"panel": {"wiegand": {"d0_pin": 17, "d1_pin": 18}}, "lock": {}}, "both GPIO17"),
    ],
)
def test_tables_that_cannot_work_are_refused(tables, message):
    with pytest.raises(ValidationError, match=message):
        Config.model_validate_json(json.dumps({"door": {"name": "front"}, **tables}))
