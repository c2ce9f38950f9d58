import json
import os
import pty

from shadegate.access.roster import Roster
from shadegate_host.site.audit.feed import Feed
from shadegate_host.site.broker import Message
from shadegate_host.site.service import Site
from support.broker import eventually
from support.host import make_site, watching
from support.people import BO, command
from support.rosters import TESTER


def payloads(lines, topic):
    return [line["payload"] for line in lines if line["topic"] == topic]


def test_each_event_shows_once_whatever_else_is_published(site, open_door, building):
    front = open_door()
    start = front.seq
    with watching(site) as watched:
        front.show_card("bo")
        decision = building.expect("decision")
        building.publish("shadegate/front/command", command("replay", from_seq=1).payload())
        building.expect("reply")
        for leaf in ("availability", "state", "decision", "alarm", "audit"):
            for junk in (b"\xff", b"[" * 9000, b"{}", b"1" * 70_000, json.dumps(decision)):
                building.publish(f"shadegate/other/{leaf}", junk)
        front.show_card("stranger")
        eventually(lambda: len(payloads(watched(), "decision")) == 2)
        eventually(lambda: payloads(watched(), "audit")[-1]["seq"] == start + 3)
    assert [each["name"] for each in payloads(watched(), "decision")] == [BO.name, None]
    assert [each["seq"] for each in payloads(watched(), "audit")] == [start + n for n in (1, 2, 3)]
    assert {line["door"] for line in watched()} == {"front"}
    assert "speaks for another door" in (site / "watch.log").read_text()


def test_a_terminal_gets_sentences_and_no_control_codes(tmp_path, broker, open_door):
    hostile = BO.model_copy(update={"name": "\x1b[2J[red]Bo\n\x9b\u202e"})
    site = make_site(tmp_path / "site", broker.port, Roster(version=1, people=(hostile,)))
    front, (screen, terminal), shown = open_door(), pty.openpty(), b""
    with watching(site, "--door", "front", stdout=terminal):
        front.show_card("bo")
        while b"by card" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert rb"front         admitted \x1b[2J[red]Bo\n\x9b\u202e by card" in shown
    assert b"front         online" in shown


def test_names_are_those_that_the_site_has_now(site, open_door):
    front = open_door()
    with watching(site) as watched:
        front.show_card("bo")
        eventually(lambda: payloads(watched(), "audit"))
        Site(site).erase(["bo"], TESTER)
        eventually(lambda: front.show_card("bo") or not payloads(watched(), "decision")[-1]["name"])
    assert payloads(watched(), "decision")[0]["name"] == BO.name


def test_it_outlasts_the_broker(site, mosquitto, open_door):
    front = open_door()
    with watching(site) as watched:
        mosquitto.restart()
        eventually(lambda: payloads(watched(), "availability").count("online") == 2)
        front.show_card("bo")
        eventually(lambda: payloads(watched(), "decision"))
    assert "trying until it is back" in (site / "watch.log").read_text()


def test_missed_events_are_counted_and_retained_ones_are_not_news(open_door, building, caplog):
    open_door()
    feed, record = Feed(None), building.latest("audit")

    def read(seq, retained=False):
        payload = json.dumps(record | {"seq": seq}).encode()
        return feed.read(Message("front", "audit", payload, retained))

    assert read(1) and read(5) and not read(6, retained=True)
    assert "3 events were missed" in caplog.text
